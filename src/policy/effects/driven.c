/* The effects of a policy that Metacontroller drives. Its request has the children, and its answer is all that it
 * keeps, so any failure fails the whole. */
#include <grapnel/base/clock.h>
#include <grapnel/policy/desired_state.h>

#include "evaluate.h"

void gr_desired_state_free(struct gr_desired_state *state)
{
    json_decref(state->trigger);
    gr_each_of(child, state->children, state->child_count)
        json_decref(child->object);
    free(state->children);
}

/* A cluster-scoped child is desired with its parent's namespace, and observed with none. */
static bool is_same_child(const json_t *desired, const json_t *observed)
{
    struct gr_ref desired_ref = gr_ref_of(desired);
    struct gr_ref observed_ref = gr_ref_of(observed);
    if (!*desired_ref.namespace || !*observed_ref.namespace)
        desired_ref.namespace = observed_ref.namespace;
    return gr_is_same_object(desired_ref, observed_ref);
}

static json_t *index_by_name_new(const json_t *observed)
{
    json_t *by_name = json_object();
    gr_each(child, observed)
        json_array_append(gr_edit_list(by_name, gr_name_of(child)), child);
    return by_name;
}

static bool find_observed(void *by_name, struct child *child, GR_UNUSED gr_error *err)
{
    gr_each(candidate, gr_get(by_name, gr_name_of(child->object))) {
        if (is_same_child(child->object, candidate)) {
            child->stored = candidate;
            break;
        }
    }
    return true;
}

static void add(struct gr_desired_state *state, struct gr_desired_child child)
{
    struct gr_desired_child *slot = gr_append(state->children, state->child_count);
    if (!slot)
        return;
    *slot = child;
    json_incref(child.object);
}

static bool is_desired(const struct evaluation *run, const json_t *observed)
{
    gr_each_of(child, run->children, run->child_count)
        if (!child->waits && child->stored == observed)
            return true;
    return false;
}

static bool is_held(const struct evaluation *run, const json_t *observed)
{
    const struct policy *policy = gr_policy_of(run->unit);
    for (size_t i = 0; i < policy->child_kind_count; i++) {
        struct gr_ref type = policy->child_kinds[i].type;
        if (gr_is_of_kind(observed, gr_split_api_version(type.api_version).group, type.kind))
            return run->is_incomplete || gr_is_kind_held(run, i);
    }
    return false;
}

static void evaluate(struct evaluation *run)
{
    const struct policy *policy = gr_policy_of(run->unit);
    gr_error err;
    bool applies;
    if (!gr_policy_applies(policy, &run->scope, &applies, &err)) {
        gr_abandon(run, &err);
        return;
    }
    if (!applies)
        return;

    /* A driven policy has no admission, so its mutations run here. */
    if (!gr_mutations_apply(&policy->mutations, &run->scope, &run->trigger, &err)) {
        gr_abandon(run, &err);
        return;
    }
    gr_run_effects(run);
    gr_place_children(run);
}

bool gr_policy_describe(const struct gr_unit *unit, struct gr_kube *kube, const json_t *trigger,
                        const json_t *observed, int64_t now_ms, struct gr_desired_state *state, gr_error *err)
{
    json_auto_t *by_name = index_by_name_new(observed);
    gr_auto_evaluation run = {
        .unit = unit,
        .kube = kube,
        .placer = {.place = find_observed, .context = by_name},
        .now_ms = now_ms ? now_ms : gr_unix_now_ms(),
    };
    if (!gr_evaluation_begin(&run, trigger, err))
        return false;
    evaluate(&run);
    if (run.failures.kind != GR_OK) {
        *err = run.failures;
        return false;
    }

    state->trigger = gr_share_new(run.trigger);
    if (run.wait_until_ms)
        state->wait_ms = run.wait_until_ms - run.now_ms;
    gr_each_of(child, run.children, run.child_count)
        if (!child->waits)
            add(state, (struct gr_desired_child){child->object, child->stored, child->effect->sync == SYNC_ONCE});
    gr_each(present, observed)
        if (is_held(&run, present) && !is_desired(&run, present))
            add(state, (struct gr_desired_child){.observed = present});
    return gr_check_labels_and_annotations(run.trigger, trigger, err);
}
