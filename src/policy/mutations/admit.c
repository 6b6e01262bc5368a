/* A rule at admission. */
#include "policy/policy.h"

/* Subresources that carry the parent's own kind. Others carry a Scale, an Eviction or the like. */
static bool has_parents_shape(const struct gr_target *target)
{
    return gr_is_one_of(target->subresource, "", "status", "ephemeralcontainers", "resize", "finalize", "approval");
}

/* A rule that covers both a resource and its scale has mutations written for the first. */
static bool is_written_for(const struct gr_match *match, const struct gr_target *target)
{
    if (has_parents_shape(target))
        return true;
    struct gr_name full;
    bool named = false, parent_too = false;
    gr_print(full.text, sizeof full.text, "%s/%s", target->resource, target->subresource);
    gr_each_of(rule, match->rules, match->rule_count) {
        named |= !rule->excludes && gr_list_has(rule->resources, full.text);
        parent_too |= !rule->excludes && gr_list_has(rule->resources, target->resource);
    }
    return named && !parent_too;
}

static bool mutate(struct gr_review *review, gr_error *err)
{
    const struct rule *rule = review->unit->state;
    const struct gr_target *target = &review->target;
    if (!review->object || !is_written_for(rule->match, target))
        return true;
    gr_cleanup(gr_scope_end) struct scope scope = gr_scope_for(review);
    gr_scope_begin(&scope, &rule->definitions);
    bool applies;
    if (!gr_rule_applies(rule, &scope, &applies, err))
        return false;
    if (!applies)
        return true;
    if (!gr_mutations_apply(&rule->mutations, &scope, &review->object, err))
        return false;
    gr_confine_mutations(review);
    return !rule->writes_metadata || gr_check_mutated(review->object, gr_get(review->request, "object"), err);
}

static void project_mutations(const struct gr_unit *unit, struct gr_projection *request)
{
    const struct rule *rule = unit->state;
    struct gr_projection *roots[MAX_NAMES] = {0};
    gr_rule_project_common(rule, request, "object", roots);
    gr_mutations_project(&rule->mutations, roots[OBJECT], roots);
    gr_project_all(request, "oldObject", "metadata", "uid");
    gr_project_fixed_parts(rule, request);
}

const struct gr_hook gr_rule_mutates = {GR_MUTATES, .admit = mutate, .project = project_mutations};
