/* The versions in which rules want to see objects. The API server converts a request only if
 * none of a webhook's rules matches it as it is, so one rule that takes any version would keep
 * every other rule of that webhook from getting its own. */
#include <grapnel/engine/match.h>

#define EVENTS_GROUP "events.k8s.io"

static bool concerns_events(const struct gr_resource_rule *rule)
{
    return gr_rule_could_concern(rule, "", "events") || gr_rule_could_concern(rule, EVENTS_GROUP, "events");
}

const char *gr_rule_get_other_events_group(const struct gr_resource_rule *rule)
{
    bool in_core = gr_rule_could_concern(rule, "", "events");
    if (in_core == gr_rule_could_concern(rule, EVENTS_GROUP, "events"))
        return NULL;
    return in_core ? EVENTS_GROUP : "";
}

bool gr_rule_is_core_only(const struct gr_resource_rule *rule)
{
    return json_array_size(rule->groups) == 1 && gr_list_has(rule->groups, "");
}

char *gr_rule_view_new(const struct gr_resource_rule *rule)
{
    const char *other_group = gr_rule_get_other_events_group(rule);
    bool takes_any_version = gr_list_has(rule->versions, "*");
    bool wants_a_version = !takes_any_version && !gr_rule_is_core_only(rule); /* the core group has only v1 */
    if (rule->excludes || (!wants_a_version && !other_group))
        return NULL;

    gr_auto_buf view = {0};
    if (takes_any_version)
        gr_buf_add_text(&view, "any");
    else
        gr_each(version, rule->versions) {
            gr_buf_separate(&view, ".");
            gr_buf_add_text(&view, json_string_value(version));
        }
    if (other_group)
        gr_buf_add_text(&view, *other_group ? ".core-events" : ".events");
    return gr_buf_finish_new(&view);
}

/* Whether each list has a wildcard or a name that the other has. Subresources count as their parent. */
static bool lists_overlap(const json_t *a, const json_t *b)
{
    gr_each(first, a)
        gr_each(second, b) {
            const char *x = json_string_value(first);
            const char *y = json_string_value(second);
            size_t len = strcspn(x, "/");
            if (*x == '*' || *y == '*' || (len == strcspn(y, "/") && strncmp(x, y, len) == 0))
                return true;
        }
    return false;
}

static bool rules_overlap(const struct gr_resource_rule *a, const struct gr_resource_rule *b)
{
    if (a->excludes || b->excludes)
        return false;
    if (concerns_events(a) && concerns_events(b))
        return true;
    return lists_overlap(a->groups, b->groups) && lists_overlap(a->resources, b->resources);
}

bool gr_match_is_shadowed(const struct gr_match *match, const struct gr_match *other)
{
    gr_each_of(rule, match->rules, match->rule_count)
        gr_each_of(rival, other->rules, other->rule_count)
            if (rule->view && !gr_streq(rule->view, rival->view) && rules_overlap(rule, rival))
                return true;
    return false;
}
