/* A view is the versions in which a resource rule wants to see objects. The API server converts a request only if
 * none of a webhook's rules matches it as it is. So one rule that takes any version would keep every other rule of
 * that webhook from getting its own, and such rules need separate webhooks. */
#include "resource_rule.h"

#define CORE_GROUP ""
#define EVENTS_GROUP "events.k8s.io"

static bool concerns_events(const struct gr_resource_rule *rule)
{
    return gr_rule_could_concern(rule, CORE_GROUP, "events") || gr_rule_could_concern(rule, EVENTS_GROUP, "events");
}

const char *gr_rule_get_other_events_group(const struct gr_resource_rule *rule)
{
    bool in_core_group = gr_rule_could_concern(rule, CORE_GROUP, "events");
    bool in_events_group = gr_rule_could_concern(rule, EVENTS_GROUP, "events");
    if (in_core_group == in_events_group)
        return NULL;
    return in_core_group ? EVENTS_GROUP : CORE_GROUP;
}

bool gr_rule_is_core_only(const struct gr_resource_rule *rule)
{
    return json_array_size(rule->groups) == 1 && gr_list_has(rule->groups, CORE_GROUP);
}

char *gr_rule_view_new(const struct gr_resource_rule *rule)
{
    if (rule->excludes)
        return NULL;

    const char *other_events_group = gr_rule_get_other_events_group(rule);
    bool takes_any_version = gr_list_has(rule->versions, "*");
    bool wants_a_version = !takes_any_version && !gr_rule_is_core_only(rule); /* the core group has only v1 */
    if (!wants_a_version && !other_events_group)
        return NULL;

    gr_auto_buf view = {0};
    if (takes_any_version) {
        gr_buf_add_text(&view, "any");
    } else {
        gr_each(version, rule->versions) {
            gr_buf_separate(&view, ".");
            gr_buf_add_text(&view, json_string_value(version));
        }
    }

    /* The suffix names the group that the rule does want. */
    if (gr_streq(other_events_group, EVENTS_GROUP))
        gr_buf_add_text(&view, ".core-events");
    else if (gr_streq(other_events_group, CORE_GROUP))
        gr_buf_add_text(&view, ".events");
    return gr_buf_finish_new(&view);
}

/* A subresource counts as its parent. */
static bool names_overlap(const char *left, const char *right)
{
    if (*left == '*' || *right == '*')
        return true;

    size_t len = strcspn(left, "/");
    return len == strcspn(right, "/") && strncmp(left, right, len) == 0;
}

static bool lists_overlap(const json_t *left, const json_t *right)
{
    gr_each(left_name, left)
        gr_each(right_name, right)
            if (names_overlap(json_string_value(left_name), json_string_value(right_name)))
                return true;
    return false;
}

static bool rules_overlap(const struct gr_resource_rule *left, const struct gr_resource_rule *right)
{
    if (left->excludes || right->excludes)
        return false;
    if (concerns_events(left) && concerns_events(right))
        return true;
    return lists_overlap(left->groups, right->groups) && lists_overlap(left->resources, right->resources);
}

bool gr_match_is_shadowed(const struct gr_match *match, const struct gr_match *other)
{
    gr_each_of(rule, match->rules, match->rule_count) {
        if (!rule->view)
            continue;
        gr_each_of(other_rule, other->rules, other->rule_count)
            if (!gr_streq(rule->view, other_rule->view) && rules_overlap(rule, other_rule))
                return true;
    }
    return false;
}
