/* Runs a binding. */
#include "run.h"
#include "findings.h"
#include "patterns.h"
#include "workloads.h"

/* One run of a binding, on one review. */
struct binding_run {
    struct gr_review *review;
    const struct binding *binding;
    policy_step *step;

    const struct exception *exception; /* the first that frees the object from the whole policy */
    json_t *allowed_images;            /* from the others, if the dialect has these */
    json_t *allowed_values;
};

static void end_run(struct binding_run *run)
{
    json_decref(run->allowed_images);
    json_decref(run->allowed_values);
}

static bool selects(const struct binding *binding, struct gr_review *review, bool *is_selected, gr_error *err)
{
    bool is_replica_set = gr_streq(review->target.resource, "replicasets"); /* spares others the search for an owner */
    if (is_replica_set && binding->policy->copy_count && gr_is_of_a_deployment(gr_review_get_subject(review))) {
        gr_unit_explain(review->unit, review->kube, "it runs on the Deployment, and not on its ReplicaSets");
        *is_selected = false;
        return true;
    }

    const char *failed_test = gr_filter_get_failed_test(&binding->filter, review);
    if (failed_test) {
        gr_unit_explain(review->unit, review->kube, "its match leaves the object out, by %s", failed_test);
        *is_selected = false;
        return true;
    }

    const struct gr_match *further = binding->further;
    *is_selected = !further || gr_match_target(further, &review->target);
    if (further && *is_selected &&
        !gr_match_selectors(further, &review->target, review->object, review->old_object, review->kube, is_selected,
                            err))
        return false;
    if (!*is_selected)
        gr_unit_explain(review->unit, review->kube, "the policy and its binding do not both match");
    return true;
}

/* An exception that cannot be decided matters only if no other frees the object. */
static bool find_exceptions(struct binding_run *run, gr_error *err)
{
    if (run->binding->exception_count && run->binding->policy->dialect->has_exception_values) {
        run->allowed_images = json_array();
        run->allowed_values = json_array();
    }

    bool are_decided = true;
    gr_each_of(exception, run->binding->exceptions, run->binding->exception_count) {
        bool covers;
        if (!gr_exception_covers(*exception, run->review, &covers, err)) {
            are_decided = false;
        } else if (covers && (*exception)->effect == EXCEPTION_WIDENS) {
            json_array_extend(run->allowed_images, (json_t *)(*exception)->allowed_images);
            json_array_extend(run->allowed_values, (json_t *)(*exception)->allowed_values);
        } else if (covers) {
            run->exception = *exception;
            return true;
        }
    }
    return are_decided;
}

static bool run_step(const struct binding_run *run, const json_t *params, gr_error *err)
{
    const struct policy *policy = gr_policy_for_target(run->binding->policy, &run->review->target);
    gr_auto_scope scope = gr_scope_for(run->review);
    scope.params = params;
    scope.allowed_images = run->allowed_images;
    scope.allowed_values = run->allowed_values;
    if (policy == run->binding->policy)
        scope.constants = run->binding->constants.values;
    gr_scope_begin(&scope, &policy->definitions);
    return run->step(policy, &scope, err);
}

static bool run_for_each_param(const struct binding_run *run, gr_error *err)
{
    const struct params *params = &run->binding->params;
    if (!params->reference)
        return run_step(run, params->constant ? params->constant : run->review->params, err);

    json_auto_t *found = gr_params_find_new(params, run->review, err);
    if (!found)
        return gr_take_error(run->review, IN_CONFIGURATION, 0, err);
    if (json_array_size(found) == 0)
        gr_unit_explain(run->review->unit, run->review->kube, "its paramRef finds nothing, which the binding allows");

    gr_each(object, found)
        if (!run_step(run, object, err))
            return false;
    return true;
}

static bool run_under_exception(const struct binding_run *run, gr_error *err)
{
    const struct exception *exception = run->exception;
    struct gr_judgement *judgement = &run->review->judgement;
    judgement->exception = exception->name;
    judgement->exception_reason = exception->reason;
    gr_unit_explain(run->review->unit, run->review->kube, "the exception %s covers the object", exception->name);
    if (exception->effect == EXCEPTION_PASSES) {
        judgement->is_skipped = false;
        return true;
    }

    bool succeeded = run_for_each_param(run, err);
    if (exception->effect == EXCEPTION_SKIPS)
        judgement->is_skipped = true;
    return succeeded;
}

static bool run_if_selected(struct binding_run *run, gr_error *err)
{
    bool is_selected;
    if (!selects(run->binding, run->review, &is_selected, err))
        return false;
    if (!is_selected)
        return true;

    if (!find_exceptions(run, err))
        return gr_take_error(run->review, IN_CONDITION, 0, err);
    if (run->exception)
        return run_under_exception(run, err);
    return run_for_each_param(run, err);
}

static bool has_finding_that_counts(const struct gr_judgement *judgement)
{
    gr_each_of(finding, judgement->findings, judgement->finding_count)
        if (finding->actions)
            return true;
    return false;
}

bool gr_run_binding(struct gr_review *review, policy_step *step, gr_error *err)
{
    gr_cleanup(end_run) struct binding_run run = {
        .review = review,
        .binding = gr_binding_of(review->unit),
        .step = step,
    };
    review->judgement.is_skipped = true;
    bool succeeded = run_if_selected(&run, err);
    if (!succeeded || has_finding_that_counts(&review->judgement))
        review->judgement.is_skipped = false;
    return succeeded;
}

bool gr_step_applies(const struct policy *policy, struct scope *scope, bool *applies, gr_error *err)
{
    if (!gr_policy_applies(policy, scope, applies, err))
        return false;
    if (*applies)
        scope->review->judgement.is_skipped = false;
    return true;
}
