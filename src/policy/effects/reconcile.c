/* A pass of a policy's effects over one trigger. It writes children first, then the trigger, then prunes, and sets the
 * status once it is known how all of that went. Deleting the trigger comes last. */
#include <grapnel/capi/cluster.h>
#include <grapnel/engine/finalizers.h>

#include "conditions.h"
#include "effects.h"
#include "finalizer.h"
#include "ownership.h"
#include "trigger.h"

#define HIDDEN_ERROR "an effect failed; the rule handles Secrets, so only grapnel's log has the error"

static const struct policy *policy_of(const struct gr_pass *pass)
{
    return gr_policy_of(pass->unit);
}

static bool has_finalizer(const struct gr_pass *pass)
{
    const struct policy *policy = policy_of(pass);
    return policy->finalizer_use != FINALIZER_UNKNOWN && gr_has_finalizer(pass->object, policy->finalizer.text);
}

/* Whether the policy matches the trigger as the evaluation has it. */
static bool test_match(struct evaluation *run, bool *matches, gr_error *err)
{
    const struct gr_pass *pass = run->pass;
    const struct policy *policy = policy_of(pass);
    struct gr_group_version type = gr_split_api_version(gr_api_version_of(run->trigger));
    struct gr_target target = {
        .group = pass->key.group,
        .version = type.version,
        .resource = pass->key.resource,
        .subresource = "",
        .namespace = pass->key.namespace,
        .name = pass->key.name,
        .operations = GR_ANY_OPERATION,
    };
    *matches = gr_match_target(policy->match, &target);
    if (!*matches) {
        gr_unit_explain(pass->unit, pass->kube, "its resourceRules leave this object out");
        return true;
    }

    if (!gr_match_selectors(policy->match, &target, run->trigger, NULL, pass->kube, matches, err))
        return false;
    if (!*matches) {
        gr_unit_explain(pass->unit, pass->kube, "its %s does not match",
                        gr_match_get_failed_selector(policy->match, run->trigger, NULL));
        return true;
    }
    return gr_policy_applies(policy, &run->scope, matches, err);
}

static bool resolve_as_before(void *context, struct child *child, gr_error *err)
{
    const struct evaluation *first = context;
    return first->placer.resolve(first->placer.context, child, err);
}

static bool place_as_before(void *context, struct child *child, GR_UNUSED gr_error *err)
{
    const struct child *earlier = gr_find_child(context, child->object, child->effect->is_in_workload);
    if (earlier)
        child->stored = earlier->stored;
    return true;
}

/* The inputs of the two runs may differ in children that have yet to be written. Then only a later pass can tell. */
static bool has_same_children(const struct evaluation *run, const struct evaluation *next)
{
    gr_each_of(child, next->children, next->child_count) {
        const struct effect *effect = child->effect;
        if (!effect->children_name || child->waits)
            continue;
        const struct child *earlier = gr_find_child(run, child->object, effect->is_in_workload);
        if (!earlier || earlier->waits)
            return false;
    }
    return true;
}

static bool compare_runs(const struct evaluation *run, const struct evaluation *next, const json_t *written,
                         gr_error *err)
{
    gr_each_of(child, run->children, run->child_count) {
        const struct effect *effect = child->effect;
        if (child->waits || effect->keeps || gr_is_kind_held(next, effect->kind))
            continue;
        if (!gr_find_child(next, child->object, effect->is_in_workload))
            return gr_fail(err, GR_INVALID, "its change to the object would remove the %s that it creates",
                           gr_describe(gr_ref_of(child->object)).text);
    }

    if (!gr_json_equal(next->trigger, written))
        return gr_fail(err, GR_INVALID, "its effects would change the object on every pass, without end");
    return true;
}

/* Writing the trigger starts another pass. This tries the effects on their own result, as that pass would find it,
 * and fails if it would undo or repeat the work of this one. */
static bool check_settles(struct gr_pass *pass, struct evaluation *run, gr_error *err)
{
    json_auto_t *written = gr_json_copy(run->trigger);
    const char *another_version = gr_kube_format(pass->kube, "%s1", gr_version_of(written));
    gr_set_text(written, another_version, "metadata", "resourceVersion");

    gr_auto_evaluation next = {
        .unit = run->unit,
        .kube = run->kube,
        .pass = pass,
        .placer = {.resolve = resolve_as_before, .place = place_as_before, .context = run},
        .now_ms = run->now_ms,
        .looked_up = run->looked_up,
        .creates_nothing = run->creates_nothing,
    };
    bool matches;
    if (!gr_evaluation_begin(&next, written, err) || !test_match(&next, &matches, err))
        return false;
    if (matches)
        gr_run_effects(&next);
    if (!has_same_children(run, &next))
        return true;
    if (next.failures.kind != GR_OK) {
        *err = next.failures;
        return false;
    }

    if (compare_runs(run, &next, written, err))
        return true;
    return gr_pass_give_up(pass);
}

static void evaluate(struct gr_pass *pass, struct evaluation *run, const json_t *before)
{
    gr_run_effects(run);
    if (run->failures.kind != GR_OK || gr_json_equal(run->trigger, before))
        return;

    /* What stops an effect in that second run has stopped none. */
    struct gr_session *session = pass->kube->session;
    json_t *explanations = gr_steal(session->explanations);
    gr_error err;
    if (!check_settles(pass, run, &err))
        gr_abandon(run, &err);
    session->explanations = explanations;
}

/* An error can quote what the rule read, and a trigger has more readers than a Secret does. */
static const char *get_public_message(struct gr_pass *pass, const gr_error *err)
{
    bool is_secret = !*pass->key.group && gr_streq(pass->key.resource, "secrets");
    bool is_hidden = is_secret || policy_of(pass)->effects_touch_secrets;
    return gr_kube_format(pass->kube, "%s: %s", gr_unit_title(pass->unit).text, is_hidden ? HIDDEN_ERROR : err->text);
}

/* A failure that passes says nothing new about the trigger, so the conditions then stay as they are. */
static void put_outcome_in_conditions(struct gr_pass *pass, struct evaluation *run)
{
    if (run->failures.kind == GR_OK) {
        gr_conditions_remove_failed(&run->scope);
        return;
    }

    gr_conditions_restore(&run->scope, pass->object);
    if (run->lasting_failures.kind == GR_OK)
        return;

    /* Effects that never settle, and that read the status, would only go round again because of the mark. */
    const struct policy *policy = policy_of(pass);
    if (pass->final && gr_projection_reaches(policy->trigger_used, "status"))
        return;

    const char *message = get_public_message(pass, &run->lasting_failures);
    for (size_t i = 0; i < policy->effect_count; i++)
        if (policy->effects[i].type == EFFECT_CONDITION && run->statuses[i] != NOT_WANTED)
            gr_condition_mark_failed(&policy->effects[i], &run->scope, message);
}

static void start_from(struct evaluation *run, const json_t *trigger)
{
    json_decref(run->trigger);
    run->trigger = gr_json_copy(trigger);
}

/* run has no children if the trigger does not match, and then it is not passed on to the pruning. */
static void write_outcome(struct clusters *clusters, struct evaluation *run, const json_t *before, bool matches)
{
    struct gr_pass *pass = clusters->pass;
    gr_error err;
    gr_place_children(run);

    /* A fence has changed the trigger meanwhile. The next pass starts from the new one, and has no create left. */
    bool is_outdated = pass->object != before;
    if (run->is_abandoned || is_outdated) {
        start_from(run, pass->object);
    } else if (!gr_update_trigger(pass, run->trigger, &err)) {
        gr_note_failure(run, &err);
        start_from(run, pass->object);
        run->is_incomplete = true;
    }
    if (is_outdated && run->failures.kind == GR_OK) {
        pass->requeue_after_ms = MAX(pass->requeue_after_ms, 1);
        return;
    }

    if (!run->is_incomplete && !gr_prune_children(clusters, matches ? run : NULL, &err))
        gr_note_failure(run, &err);

    put_outcome_in_conditions(pass, run);
    bool changes_status = !gr_json_equal(gr_get(run->trigger, "status"), gr_get(before, "status"));
    if (changes_status && !gr_update_trigger_status(pass, run->trigger, &err))
        gr_note_failure(run, &err);

    if (!run->deletes_trigger || run->failures.kind != GR_OK)
        return;
    if (gr_kube_remove_unchanged(pass->kube, pass->object, &err))
        pass->object = NULL;
    else
        gr_note_failure(run, &err);
}

static bool say_what_is_awaited(struct gr_pass *pass, const struct evaluation *run)
{
    int64_t delay_ms = pass->requeue_after_ms;
    if (run->wait_until_ms && (!delay_ms || run->wait_until_ms - pass->now_ms < delay_ms))
        delay_ms = run->wait_until_ms - pass->now_ms;

    /* Nothing tells us when the owner appears, so look again later. */
    if (run->scope.missing_owner) {
        pass->back_off = true;
        return gr_pass_wait(pass, 0, "%s", run->scope.missing_owner);
    }
    if (run->creates_nothing)
        return gr_pass_wait(pass, delay_ms, "rule %s led to this object, so it creates nothing for it",
                            pass->unit->name);
    if (!*pass->message)
        return gr_pass_wait(pass, delay_ms, "%s", run->waiting);

    pass->requeue_after_ms = delay_ms;
    return true;
}

static bool run_effects(struct clusters *clusters, struct evaluation *run, gr_error *err)
{
    struct gr_pass *pass = clusters->pass;
    const struct policy *policy = policy_of(pass);
    bool matches = false;
    if (!test_match(run, &matches, err))
        gr_abandon(run, err);
    else if (!matches && has_finalizer(pass))
        return gr_clean_up(clusters, run, err);

    if (matches && !run->is_abandoned && policy->finalizer_use == FINALIZER_HOLDS) {
        if (!gr_hold_trigger(pass, err))
            gr_abandon(run, err);
        start_from(run, pass->object);
    }

    /* Otherwise a rule that matches its own children would create more of them without end. */
    const json_t *before = pass->object;
    if (matches && !run->is_abandoned) {
        run->creates_nothing = policy->child_kind_count && gr_policy_created_trigger(pass);
        evaluate(pass, run, before);
    }
    write_outcome(clusters, run, before, matches);

    if (run->failures.kind == GR_OK)
        return say_what_is_awaited(pass, run);
    *err = run->failures;

    /* The retry backs off, but not past the time that another effect waits for. */
    pass->back_off = !pass->final;
    pass->requeue_after_ms = run->wait_until_ms ? run->wait_until_ms - pass->now_ms : 0;
    return false;
}

/* A conflict is part of ordinary work, and a server that is overloaded or away needs no Event on top. */
static void report_failure(struct gr_pass *pass, const struct evaluation *run, const gr_error *err)
{
    if (run->lasting_failures.kind != GR_OK)
        err = &run->lasting_failures;
    if (gr_is_lasting(err) || (err->kind == GR_UNAVAILABLE && err->code >= 500))
        gr_kube_notify(pass->kube, pass->object, GR_WARNING, EFFECT_FAILED, get_public_message(pass, err));
}

static bool act_on_trigger(struct clusters *clusters, bool is_leaving, gr_error *err)
{
    struct gr_pass *pass = clusters->pass;
    json_auto_t *looked_up = json_object();
    gr_auto_evaluation run = {
        .unit = pass->unit,
        .kube = pass->kube,
        .pass = pass,
        .placer = gr_writing_placer(clusters),
        .now_ms = pass->now_ms,
        .looked_up = looked_up,
    };
    if (!gr_evaluation_begin(&run, pass->object, err))
        return false;

    bool succeeded;
    if (is_leaving)
        succeeded = gr_clean_up(clusters, &run, err);
    else
        succeeded = run_effects(clusters, &run, err);
    if (!succeeded)
        report_failure(pass, &run, err);
    return succeeded;
}

static bool leave_alone(struct gr_pass *pass, const char *reason)
{
    gr_unit_explain(pass->unit, pass->kube, "no effect runs, because %s", reason);
    return true;
}

bool gr_policy_reconcile(struct gr_pass *pass, gr_error *err)
{
    /* The garbage collector removes the children that a deleted trigger owned. This is for those that it leaves. */
    struct clusters clusters = {.pass = pass};
    if (!pass->object)
        return gr_prune_children(&clusters, NULL, err);

    const struct policy *policy = policy_of(pass);
    if (policy->finalizer_use == FINALIZER_RELEASES && has_finalizer(pass)) {
        if (!gr_kube_remove_finalizer(pass->kube, &pass->object, policy->finalizer.text, err))
            return false;
    }

    bool is_held = policy->finalizer_use == FINALIZER_HOLDS && has_finalizer(pass);
    bool is_exempt = gr_pass_is_exempt(pass, pass->key);
    bool is_deleting = gr_is_deleting(pass->object);
    if (!is_held && (is_exempt || is_deleting))
        return leave_alone(pass, is_exempt ? "its namespace is exempt" : "it is being deleted");

    /* Cluster API pauses an object by an annotation, or through the Cluster that it belongs to. */
    const json_t *cluster;
    if (!gr_find_cluster_of(pass, &cluster, err))
        return false;
    if (gr_capi_is_paused(cluster, pass->object)) {
        leave_alone(pass, "it is paused");
        return gr_pass_wait(pass, 0, "paused");
    }
    if (is_held && gr_is_moving_away(pass->object))
        return gr_pass_let_move(pass, err);

    return act_on_trigger(&clusters, is_exempt || is_deleting, err);
}
