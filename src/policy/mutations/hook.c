/* The mutating hook: applies a policy's mutations to the object of a review. */
#include "immutable.h"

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

static bool mutate(struct gr_review *review, gr_error *err)
{
    const struct policy *policy = review->unit->state;
    if (!review->object || !is_written_for(policy->match, &review->target))
        return true;

    gr_auto_scope scope = gr_scope_for(review);
    gr_scope_begin(&scope, &policy->definitions);

    bool applies;
    if (!gr_policy_applies(policy, &scope, &applies, err))
        return false;
    if (!applies)
        return true;

    if (!gr_mutations_apply(&policy->mutations, &scope, &review->object, err))
        return false;
    gr_restore_immutable_fields(review);

    if (!policy->mutates_metadata)
        return true;
    return gr_check_labels_and_annotations(review->object, gr_get(review->request, "object"), err);
}

static void project(const struct gr_unit *unit, struct gr_projection *request)
{
    const struct policy *policy = unit->state;
    struct gr_projection *roots[MAX_NAMES] = {0};
    gr_policy_project_shared(policy, request, "object", roots);
    gr_mutations_project(&policy->mutations, roots[NAME_OBJECT], roots);
    gr_project_all(request, "oldObject", "metadata", "uid"); /* for ownerReference */
    gr_project_immutable_fields(policy, request);
}

const struct gr_hook gr_policy_mutates = {
    .role = GR_MUTATES,
    .admit = mutate,
    .project = project,
};
