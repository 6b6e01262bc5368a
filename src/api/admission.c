/* Runs the hooks of one webhook on one AdmissionReview. */
#include <grapnel/api/admission.h>
#include <grapnel/cel/cel.h>
#include <grapnel/engine/change.h>
#include <grapnel/json/patch.h>
#include <grapnel/json/text.h>

#include "api/protocols/admission_review.h"
#include "outcomes.h"

struct run {
    struct gr_review review;
    struct gr_admission *admission;
    struct outcomes outcomes;
    bool writes_patch;

    const struct gr_unit **mutators; /* the units that have changed the object */
    size_t mutator_count;
    bool has_one_hook; /* so the patch alone tells whether that changed the object */

    /* The update only removes finalizers or owners. Controllers do that to finish a Job or a deletion, and
     * cannot mend the rest of the object, so only a hook that guards those very fields may refuse it. */
    bool only_releases;
};

static void end_run(struct run *run)
{
    json_decref(run->review.object);
    gr_review_free_verdict(&run->review);
    free(run->mutators);
    gr_outcomes_free(&run->outcomes);
}

/* How far the verdict had come before a hook ran. */
struct verdict_mark {
    size_t denial_len;
    size_t warning_count;
    int code;
};

static struct verdict_mark mark_verdict(const struct gr_review *review)
{
    return (struct verdict_mark){
        .denial_len = review->denial.len,
        .warning_count = json_array_size(review->warnings),
        .code = review->code,
    };
}

/* Many messages start with the unit's title, which a finding leaves out. */
static void find_in_text(struct gr_review *review, enum gr_action action, const char *text)
{
    struct gr_name title = gr_unit_title(review->unit);
    if (gr_starts_with(text, title.text) && gr_starts_with(text + strlen(title.text), ": "))
        text += strlen(title.text) + strlen(": ");
    gr_review_find(review, (struct gr_finding){.actions = action}, text);
}

/* A handler only denies and warns. Its findings are worked out here, so that the rest need only read judgements. */
static void find_in_verdict(struct gr_review *review, struct verdict_mark before)
{
    if (review->denial.len > before.denial_len) {
        size_t separator_len = before.denial_len ? strlen("; ") : 0;
        find_in_text(review, GR_DENY, review->denial.data + before.denial_len + separator_len);
    }
    for (size_t i = before.warning_count; i < json_array_size(review->warnings); i++)
        find_in_text(review, GR_WARN, json_string_value(json_array_get(review->warnings, i)));
}

static void note_failure(struct gr_review *review, const struct gr_hook *hook, const gr_error *err)
{
    struct gr_name title = gr_unit_title(review->unit);
    if (review->unit->ignores_failure) {
        gr_autofree char *text = gr_format_new("%s was skipped: %s", title.text, err->text);
        gr_review_warn(review, "%s", gr_or(text, ""));
        gr_review_find(review, (struct gr_finding){.is_error = true}, text);
    } else if (hook->report_error) {
        hook->report_error(review, err);
    } else {
        gr_review_deny(review, 500, "%s: %s", title.text, err->text);
        gr_review_find(review, (struct gr_finding){.actions = GR_DENY, .is_error = true}, err->text);
    }
}

static void withdraw_denial(struct gr_review *review, struct verdict_mark before)
{
    gr_buf_truncate(&review->denial, before.denial_len);
    review->code = before.code;
    gr_each_of(finding, review->judgement.findings, review->judgement.finding_count)
        finding->actions &= ~(unsigned)GR_DENY;
}

/* Denies for each finding that only warned or audited, and takes back the warnings that those led to. */
static void enforce(struct gr_review *review, struct verdict_mark before)
{
    gr_each_of(finding, review->judgement.findings, review->judgement.finding_count) {
        if (!finding->actions || (finding->actions & GR_DENY))
            continue;

        finding->actions = GR_DENY;
        gr_review_deny(review, 422, "%s: %s", gr_unit_title(review->unit).text, finding->message);
        for (size_t count = json_array_size(review->warnings); count > before.warning_count; count--)
            json_array_remove(review->warnings, count - 1);
    }
}

/* A mutation may put back what the update removes. After any other change, even a new finalizer, validations
 * would no longer see an update that only releases. */
static void keep_only_holds(struct gr_review *review)
{
    json_t *kept = gr_json_copy(gr_get(review->request, "object"));
    gr_each_text(key, "finalizers", "ownerReferences", "managedFields")
        gr_put(kept, gr_share_new(gr_get(review->object, "metadata", *key)), "metadata", *key);
    gr_remove_new_holds(kept, review->old_object);
    json_decref(review->object);
    review->object = kept;
}

static const struct gr_projection *get_reach(const struct run *run, const struct gr_subscription *subscription)
{
    if (run->admission->read_whole)
        return NULL;
    return gr_projection_get(subscription->reach, "object");
}

/* A unit's hooks run one after another, so unless it runs twice, it can only be the last that was noted. */
static bool is_noted_as_mutator(const struct run *run)
{
    const struct gr_unit *unit = run->review.unit;
    if (!unit->mutates_twice)
        return run->mutator_count && run->mutators[run->mutator_count - 1] == unit;

    gr_each_of(known, run->mutators, run->mutator_count)
        if (*known == unit)
            return true;
    return false;
}

static void note_mutator(struct run *run)
{
    if (is_noted_as_mutator(run))
        return;

    const struct gr_unit **slot = gr_append(run->mutators, run->mutator_count);
    if (slot)
        *slot = run->review.unit;
}

static bool check_selectors(struct run *run, const struct gr_subscription *subscription, bool *matches, gr_error *err)
{
    struct gr_review *review = &run->review;
    if (!gr_match_selectors(subscription->match, &review->target, review->object, review->old_object, review->kube,
                            matches, err))
        return false;
    if (!*matches && review->kube->session->explanations)
        gr_unit_explain(review->unit, review->kube, "its %s does not match",
                        gr_match_get_failed_selector(subscription->match, review->object, review->old_object));
    return true;
}

static bool call_hook(struct gr_review *review, const struct gr_hook *hook, struct gr_change *change, gr_error *err)
{
    if (!gr_session_check_time(review->kube->session, err))
        return false;

    if (!hook->begins_change)
        gr_change_begin(change, review->object);
    review->change = change;
    bool succeeded = hook->admit(review, err);
    review->change = NULL;

    /* What a skipped hook had done before it failed must not stay. */
    if (!succeeded)
        gr_change_undo(change, &review->object);
    return succeeded;
}

/* Completes the judgement of a hook that has run, and passes it on. */
static void finish_hook(struct run *run, const struct gr_subscription *subscription, struct verdict_mark before)
{
    struct gr_review *review = &run->review;
    const struct gr_admission *admission = run->admission;
    if (admission->enforces)
        enforce(review, before);
    if (!review->judgement.finding_count)
        find_in_verdict(review, before);

    gr_each_of(finding, review->judgement.findings, review->judgement.finding_count)
        run->admission->has_error |= finding->is_error;

    if (admission->trace)
        admission->trace(admission->context, review);
    if (admission->is_served)
        gr_outcomes_take(&run->outcomes, subscription, &review->judgement);
    else
        gr_judgement_free(&review->judgement);
}

/* A hook's own failure becomes a denial or a warning. This is false only if the whole review cannot go on. */
static bool run_subscription(struct run *run, const struct gr_subscription *subscription, gr_error *err)
{
    struct gr_review *review = &run->review;
    review->unit = subscription->unit;
    bool matches;
    bool succeeded = check_selectors(run, subscription, &matches, err);
    if (succeeded && !matches)
        return true;

    bool mutates = subscription->hook->role == GR_MUTATES;
    bool may_refuse = !run->only_releases || subscription->hook->guards_releases;
    bool may_patch = mutates && run->writes_patch;
    gr_cleanup(gr_change_free) struct gr_change change = {
        .reach = get_reach(run, subscription),
        .is_compared = may_patch && !run->has_one_hook,
        .may_be_undone = mutates && (subscription->unit->ignores_failure || !may_refuse),
        .doubts_reports = run->only_releases,
    };
    struct verdict_mark before = mark_verdict(review);
    if (succeeded)
        succeeded = call_hook(review, subscription->hook, &change, err);

    /* Neither of these is the hook's fault, so a failure policy must not turn them into a verdict. */
    if (gr_memory_failed())
        return gr_fail_memory(err);
    if (review->kube->session->deferral != GR_NOT_DEFERRED)
        return gr_fail(err, GR_UNAVAILABLE, "this needs the network");

    if (!succeeded)
        note_failure(review, subscription->hook, err);
    if (!may_refuse)
        withdraw_denial(review, before);
    if (run->only_releases && mutates)
        keep_only_holds(review);
    if (may_patch && (run->has_one_hook || gr_change_is_made(&change, review->object)))
        note_mutator(run);

    finish_hook(run, subscription, before);
    return true;
}

/* A subscription that matches the request as the client made it runs in the webhook that converts nothing. */
static bool needs_this_view(const struct run *run, const struct gr_match *match)
{
    const json_t *asked_for = gr_get(run->review.request, "requestResource");
    struct gr_target original = run->review.target;
    if (!original.converted)
        return false;

    original.group = gr_get_text(asked_for, "group");
    original.version = gr_get_text(asked_for, "version");
    original.converted = false;
    return !gr_match_target(match, &original) &&
           gr_streq(gr_match_get_view(match, &run->review.target), run->admission->webhook.view);
}

static bool is_called_for(const struct run *run, const struct gr_subscription *subscription)
{
    const struct gr_webhook *webhook = &run->admission->webhook;
    if (!gr_webhook_includes(webhook, subscription))
        return false;
    if (webhook->view)
        return needs_this_view(run, subscription->match);
    return gr_match_target(subscription->match, &run->review.target);
}

static bool has_final_verdict(const struct run *run)
{
    if (!run->review.code)
        return false;

    /* Validations go on after a denial, so that the user hears of all failures at once. */
    return run->admission->webhook.role == GR_MUTATES || gr_session_is_overdue(run->review.kube->session);
}

/* The API server runs its own IfNeeded policies again even after their own change. It does not do so for a webhook. */
static bool run_again_if_changed(struct run *run, const struct gr_plan *plan, gr_error *err)
{
    bool is_known_to_differ = false;
    gr_each_of(subscription, plan->subscriptions, plan->subscription_count) {
        if (!(*subscription)->unit->mutates_twice || !is_called_for(run, *subscription) || has_final_verdict(run))
            continue;
        if (!is_known_to_differ && gr_json_equal(run->review.object, gr_get(run->review.request, "object")))
            return true;
        is_known_to_differ = true;
        if (!run_subscription(run, *subscription, err))
            return false;
    }
    return true;
}

static bool run_each(struct run *run, const struct gr_plan *plan, gr_error *err)
{
    gr_each_of(subscription, plan->subscriptions, plan->subscription_count) {
        if (has_final_verdict(run))
            break;
        if (is_called_for(run, *subscription) && !run_subscription(run, *subscription, err))
            return false;
    }
    return true;
}

static bool run_plan(struct run *run, const struct gr_plan *plan, gr_error *err)
{
    run->has_one_hook = plan->subscription_count == 1;
    if (run->admission->webhook.role == GR_MUTATES) {
        if (!run_each(run, plan, err))
            return false;
        return run_again_if_changed(run, plan, err);
    }
    if (plan->subscription_count <= 1)
        return run_each(run, plan, err);

    struct gr_cel_field_cache field_cache = {0};
    run->review.field_cache = &field_cache;
    bool succeeded = run_each(run, plan, err);
    run->review.field_cache = NULL;
    return succeeded;
}

/* The plan says which parts of the review to read, but only the review says which plan applies. So this reads by
 * a guess, and in the rare case that the guess was wrong, reads again. */
static json_t *document_new(const struct gr_admission *admission, const char *text, size_t len,
                            struct gr_review *review, const struct gr_plan **plan, gr_error *err)
{
    enum gr_role role = admission->webhook.role;
    struct resource_guess guess = gr_review_guess(text, len);
    const struct gr_plan *guessed = gr_get_plan(admission->setup, role, guess.group, guess.resource);
    const struct gr_projection *projection = guess.is_create ? guessed->create_projection : guessed->projection;
    if (admission->read_whole || admission->webhook.view)
        projection = NULL;

    for (;;) {
        json_auto_t *document = gr_json_read_new(text, len, projection, err);
        if (!document || !gr_review_parse(document, review, err))
            return NULL;

        *plan = gr_get_plan(admission->setup, role, review->target.group, review->target.resource);
        if (!projection || (projection == (*plan)->create_projection && !review->old_object))
            return json_incref(document);

        /* Whether an update does nothing but release the object shows only in the whole of both objects. */
        if (projection != (*plan)->projection)
            projection = (*plan)->projection;
        else if (gr_loses_finalizer_or_owner(gr_get(review->request, "object"), review->old_object))
            projection = NULL;
        else
            return json_incref(document);
    }
}

/* Nothing is gained by holding an object that is on its way out. A Namespace has its finalizers in its spec. */
static bool completes_a_deletion(const struct run *run)
{
    const struct gr_target *target = &run->review.target;
    if (!gr_is_deleting(run->review.old_object))
        return false;
    return run->only_releases || (gr_target_is_namespace(target) && gr_streq(target->subresource, "finalize"));
}

static void write_patch(struct gr_review *review, const json_t *submitted, struct gr_buf *patch)
{
    if (gr_is_deleting(review->old_object)) /* a finalizer put back would hold it for ever */
        gr_put(review->object, gr_json_copy(gr_get(submitted, "metadata", "finalizers")), "metadata", "finalizers");
    gr_json_patch_write_diff(patch, submitted, review->object);
}

static void annotate_patch(struct run *run)
{
    gr_auto_buf titles = {0};
    gr_each_of(unit, run->mutators, run->mutator_count) {
        gr_buf_separate(&titles, ", ");
        gr_unit_add_title(*unit, &titles);
    }
    if (!titles.len)
        return;

    if (!run->review.audit)
        run->review.audit = json_object();
    gr_set_text(run->review.audit, titles.data, GR_MUTATED_BY_ANNOTATION);
}

static bool run_review(struct gr_admission *admission, struct run *run, const struct gr_plan *plan,
                       struct gr_buf *answer, gr_error *err)
{
    struct gr_review *review = &run->review;
    review->kube = admission->kube;
    review->notes = admission->notes;
    review->schemas = &admission->setup->schemas;
    review->now_ms = admission->now_ms;
    admission->has_error = false;

    const json_t *submitted = gr_get(review->request, "object");
    bool mutating = admission->webhook.role == GR_MUTATES;
    if (gr_is_set(submitted) && review->target.operations != GR_DELETE)
        review->object = mutating ? gr_json_copy(submitted) : gr_share_new(submitted);
    run->only_releases = gr_only_removes_finalizers_or_owners(review->object, review->old_object);
    if (!completes_a_deletion(run) && !run_plan(run, plan, err))
        return false;

    admission->allowed = !review->code;
    bool is_in_doubt = review->code || admission->has_error;
    admission->is_dropped = is_in_doubt && admission->drops_verdict && admission->drops_verdict(admission);
    if (admission->is_dropped)
        return true;

    gr_auto_buf patch = {0};
    if (run->writes_patch && mutating && review->object && !review->code)
        write_patch(review, submitted, &patch);
    if (patch.len)
        annotate_patch(run);
    gr_review_answer(review, &patch, answer);
    if (gr_memory_failed())
        return gr_fail_memory(err);
    return true;
}

bool gr_admit(struct gr_admission *admission, const char *text, size_t len, struct gr_buf *answer, gr_error *err)
{
    gr_cleanup(end_run) struct run run = {.admission = admission, .writes_patch = true};
    const struct gr_plan *plan;
    json_auto_t *document = document_new(admission, text, len, &run.review, &plan, err);
    if (!document || !run_review(admission, &run, plan, answer, err))
        return false;

    /* A review that was deferred is run again, and counts then. */
    if (admission->is_served && !admission->is_dropped && admission->kube->session->deferral == GR_NOT_DEFERRED)
        gr_outcomes_publish(&run.outcomes, &run.review, text, len);
    return true;
}

bool gr_admit_document(struct gr_admission *admission, const json_t *document, struct gr_buf *answer, gr_error *err)
{
    gr_cleanup(end_run) struct run run = {.admission = admission};
    run.review.may_lack_old_object = admission->webhook.is_simulated;
    if (!gr_review_parse(document, &run.review, err))
        return false;

    const struct gr_target *target = &run.review.target;
    enum gr_role role = admission->webhook.role;
    const struct gr_plan *plan = admission->plan;
    if (!plan)
        plan = gr_get_plan(admission->setup, role, target->group, target->resource);
    return run_review(admission, &run, plan, answer, err);
}

bool gr_observe(struct gr_engine *engine, const char *text, size_t len, struct gr_buf *answer, gr_error *err)
{
    struct gr_review review = {0};
    json_auto_t *document = gr_json_read_new(text, len, NULL, err);
    if (!document || !gr_review_parse(document, &review, err))
        return false;

    const json_t *object = gr_get(review.request, "object");
    if (!gr_get_bool(review.request, "dryRun"))
        gr_engine_observe(engine, &review.target, gr_is_set(object) ? object : NULL, review.old_object);

    const struct gr_buf no_patch = {0};
    gr_review_answer(&review, &no_patch, answer);
    return true;
}
