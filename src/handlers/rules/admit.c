/* A rule at admission. */
#include "rule.h"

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

static bool is_pod_update(const struct gr_target *target)
{
    return target->operations == GR_UPDATE && !*target->group && gr_streq(target->resource, "pods") &&
           gr_is_one_of(target->subresource, "", "ephemeralcontainers", "resize");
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
    json_auto_t *submitted = is_pod_update(target) ? gr_json_copy(gr_get(review->object, "spec")) : NULL;
    if (!gr_mutations_apply(&rule->mutations, &scope, &review->object, err))
        return false;
    const json_t *stored = gr_get(review->old_object, "spec");
    if (submitted)
        gr_put(review->object, gr_confined_spec_new(gr_get(review->object, "spec"), submitted, stored), "spec");
    return !rule->writes_metadata || gr_check_mutated(review->object, gr_get(review->request, "object"), err);
}

static bool may_update_pods(const struct gr_match *match)
{
    gr_each_of(rule, match->rules, match->rule_count)
        if (rule->operations & GR_UPDATE && gr_rule_could_concern(rule, "", "pods"))
            return true;
    return false;
}

static void project_mutations(const struct gr_unit *unit, struct gr_projection *request)
{
    const struct rule *rule = unit->state;
    struct gr_projection *roots[MAX_NAMES] = {0};
    gr_rule_project_common(rule, request, roots);
    gr_mutations_project(&rule->mutations, roots[OBJECT], roots);
    gr_project_all(request, "oldObject", "metadata", "uid");
    if (may_update_pods(rule->match)) {
        gr_project_all(request, "object", "spec");
        gr_project_all(request, "oldObject", "spec");
    }
}

const struct gr_hook gr_rule_mutates = {GR_MUTATES, .admit = mutate, .project = project_mutations};
