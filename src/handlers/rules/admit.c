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
    for (const struct gr_resource_rule *rule = match->rules; rule < match->rules + match->rule_count; rule++) {
        named |= !rule->excludes && gr_list_has(rule->resources, full.text);
        parent_too |= !rule->excludes && gr_list_has(rule->resources, target->resource);
    }
    return named && !parent_too;
}

static json_t *confined_new(const json_t *mutated, const json_t *submitted, const json_t *stored);

/* The item of list that stands for one of submitted's: by name, or else by position. */
static const json_t *get_counterpart(const json_t *list, const json_t *submitted, size_t index)
{
    const char *name = gr_get_str(json_array_get(submitted, index), "name");
    if (name)
        return gr_get_item(list, "name", name);
    return json_array_size(list) == json_array_size(submitted) ? json_array_get(list, index) : NULL;
}

/* Only the update adds or removes items. */
static json_t *confined_list_new(const json_t *mutated, const json_t *submitted, const json_t *stored)
{
    json_t *result = json_array();
    gr_each(item, submitted) {
        const json_t *changed = get_counterpart(mutated, submitted, gr_index(item));
        const json_t *before = gr_list_holds(stored, item) ? item : get_counterpart(stored, submitted, gr_index(item));
        json_array_append_new(result, confined_new(changed ? changed : item, item, before));
    }
    return result;
}

/* Most of a stored Pod's spec cannot change, so a Pod older than a rule could never be
 * updated again. Returns mutated, with all that the update leaves alone put back. */
static json_t *confined_new(const json_t *mutated, const json_t *submitted, const json_t *stored)
{
    if (gr_json_equal(submitted, stored))
        return gr_json_copy(submitted);
    if (json_is_array(stored) && !submitted)
        return NULL;
    if (json_is_array(stored) && json_is_array(submitted))
        return confined_list_new(mutated, submitted, stored);
    if (!json_is_object(mutated) || !json_is_object(submitted) || !json_is_object(stored))
        return gr_json_copy(mutated);
    json_auto_t *keys = json_copy((json_t *)submitted);
    json_t *result = json_object();
    json_object_update(keys, (json_t *)mutated);
    gr_each_field(key, keys)
        gr_put_same(result, &key,
                    confined_new(gr_get_same(mutated, &key), gr_get_same(submitted, &key), gr_get_same(stored, &key)));
    return result;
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
    if (submitted)
        gr_put(review->object,
               confined_new(gr_get(review->object, "spec"), submitted, gr_get(review->old_object, "spec")), "spec");
    return !rule->writes_metadata || gr_check_mutated(review->object, gr_get(review->request, "object"), err);
}

static bool may_update_pods(const struct gr_match *match)
{
    for (const struct gr_resource_rule *rule = match->rules; rule < match->rules + match->rule_count; rule++)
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
