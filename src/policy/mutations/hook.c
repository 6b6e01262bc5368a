/* The mutating hook: applies a policy's mutations to the object of a review. */
#include <grapnel/engine/change.h>

#include "immutable.h"
#include "policy/findings.h"
#include "policy/run.h"
#include "policy/validations.h"

/* Subresources that carry the parent's own kind. Others carry a Scale, an Eviction or the like. */
static bool has_parents_shape(const struct gr_target *target)
{
    return gr_is_one_of(target->subresource, "", "status", "ephemeralcontainers", "resize", "finalize", "approval");
}

static bool names_resource(const struct gr_match *match, const char *resource)
{
    gr_each_of(rule, match->rules, match->rule_count)
        if (!rule->excludes && gr_list_has(rule->resources, resource))
            return true;
    return false;
}

/* A policy that covers both a resource and its scale has mutations written for the first. */
static bool is_written_for(const struct gr_match *match, const struct gr_target *target)
{
    if (has_parents_shape(target))
        return true;

    struct gr_name subresource;
    gr_print(subresource.text, sizeof subresource.text, "%s/%s", target->resource, target->subresource);
    return names_resource(match, subresource.text) && !names_resource(match, target->resource);
}

/* Keeps the mutations from making an update that the API server would refuse without naming the policy. */
static bool apply_with_care(const struct policy *policy, struct scope *scope, gr_error *err)
{
    struct gr_review *review = scope->review;
    bool is_reported = policy->reports_change && !gr_updates_immutable_kind(review);
    if (is_reported)
        gr_change_begin_reported(review->change, review->object);
    else
        gr_change_begin(review->change, review->object);

    if (!gr_mutations_apply(&policy->mutations, scope, &review->object, err))
        return false;
    gr_restore_immutable_fields(review);
    if (!gr_check_written_metadata(review->object, gr_get(review->request, "object"), policy->touched, err))
        return false;

    if (scope->has_changed)
        gr_change_report(review->change);
    return true;
}

/* Applies all of those, or if one fails and the policy ignores that, none. */
static bool apply_together(const struct policy *policy, const struct mutation *first, size_t count,
                           struct scope *scope, gr_error *err)
{
    struct gr_review *review = scope->review;
    json_auto_t *before = NULL;
    if (policy->ignores_failure)
        before = gr_json_copy(review->object);

    gr_each_of(mutation, first, count) {
        if (gr_mutation_apply(mutation, scope, &review->object, err))
            continue;
        if (before) {
            json_decref(review->object);
            review->object = gr_steal(before);
        }
        return gr_take_error(review, IN_MUTATION, 0, err);
    }
    return true;
}

static bool apply_as_written(const struct policy *policy, struct scope *scope, gr_error *err)
{
    const struct mutations *mutations = &policy->mutations;
    if (!policy->dialect->isolates_mutations)
        return apply_together(policy, mutations->items, mutations->count, scope, err);

    gr_each_of(mutation, mutations->items, mutations->count) {
        gr_scope_forget_variables(scope);
        if (!apply_together(policy, mutation, 1, scope, err))
            return false;
        if (scope->review->code)
            break;
    }
    return true;
}

static bool mutate_once(const struct policy *policy, struct scope *scope, gr_error *err)
{
    struct gr_review *review = scope->review;
    if (review->judgement.exception)
        return true;

    bool applies;
    if (!gr_step_applies(policy, scope, &applies, err))
        return gr_take_error(review, IN_CONDITION, 0, err);
    if (!applies)
        return true;

    if (policy->dialect->spares_controllers)
        return apply_with_care(policy, scope, err);

    gr_change_begin(review->change, review->object);
    if (!apply_as_written(policy, scope, err))
        return false;
    return gr_run_audit_annotations(policy, scope, err);
}

static bool mutate(struct gr_review *review, gr_error *err)
{
    const struct policy *policy = gr_policy_of(review->unit);
    bool is_misplaced = policy->dialect->spares_controllers && !is_written_for(policy->match, &review->target);
    if (!review->object || is_misplaced) {
        review->judgement.is_skipped = true;
        return true;
    }
    return gr_run_binding(review, mutate_once, err);
}

static void project_mutations(const struct policy *policy, struct gr_projection *roots[])
{
    gr_mutations_project(&policy->mutations, roots[NAME_OBJECT], roots);
}

static void project(const struct gr_unit *unit, struct gr_projection *request)
{
    const struct policy *policy = gr_policy_of(unit);
    gr_binding_project(gr_binding_of(unit), request);
    gr_policy_project(policy, request, "object", project_mutations);
    gr_project_all(request, "oldObject", "metadata", "uid"); /* for ownerReference */
    if (policy->dialect->spares_controllers)
        gr_project_immutable_fields(policy, request);
}

/* The actions are for validations. An object that could not be mutated must not be stored. */
static void report_error(struct gr_review *review, const gr_error *err)
{
    gr_report_finding(review, (struct finding){.text = err->text, .is_error = true, .always_denies = true});
}

const struct gr_hook gr_policy_mutates = {
    .role = GR_MUTATES,
    .admit = mutate,
    .project = project,
    .report_error = report_error,
    .begins_change = true,
};
