/* Writes a match's resource rules as a CEL expression over the admission request. */
#include <grapnel/json/text.h>

#include "exclusions.h"

/* A request about a Namespace carries that Namespace's name as its own namespace, though the kind is cluster-wide. */
#define IS_NAMESPACED \
    "(has(request.namespace) && (request.resource.group != '' || request.resource.resource != 'namespaces'))"

static void add_membership_test(struct gr_buf *out, const char *field, const json_t *list)
{
    bool allows_any = gr_list_has(list, "*") || !json_array_size(list);
    if (allows_any)
        return;

    gr_buf_printf(out, " && %s in ", field);
    gr_json_write(out, list); /* a JSON list of strings is also a CEL one */
}

/* pattern is RESOURCE or RESOURCE/SUBRESOURCE, and either may be a star. */
static void add_resource_test(struct gr_buf *out, const char *pattern)
{
    const char *slash = strchrnul(pattern, '/');
    if (*pattern == '*')
        gr_buf_add_text(out, "true");
    else
        gr_buf_printf(out, "request.resource.resource == '%.*s'", (int)(slash - pattern), pattern);

    const char *subresource = *slash ? slash + 1 : "";
    if (*subresource != '*')
        gr_buf_printf(out, " && request.?subResource.orValue('') == '%s'", subresource);
}

static void add_resources_test(struct gr_buf *out, const json_t *patterns)
{
    gr_buf_add_char(out, '(');
    gr_each(pattern, patterns) {
        if (gr_index(pattern) > 0)
            gr_buf_add_text(out, " || ");
        add_resource_test(out, json_string_value(pattern));
    }
    gr_buf_add_char(out, ')');
}

/* This test may be true for more requests than the rule matches, so it leaves out most of the rule. */
static void add_inclusion(struct gr_buf *out, const struct gr_resource_rule *rule)
{
    gr_buf_separate(out, " || ");
    add_resources_test(out, rule->resources);

    /* Conditions see a request before its conversion, when an Event may still be of the other group. */
    if (!gr_rule_get_other_events_group(rule))
        add_membership_test(out, "request.resource.group", rule->groups);
}

/* This test must be true only for what the rule excludes, so it has all of the rule. */
static void add_exclusion(struct gr_buf *out, const struct gr_resource_rule *rule)
{
    json_auto_t *operations = gr_operation_names_new(rule->operations);
    gr_buf_separate(out, " || ");
    add_resources_test(out, rule->resources);
    add_membership_test(out, "request.resource.group", rule->groups);
    add_membership_test(out, "request.resource.version", rule->versions);
    add_membership_test(out, "request.operation", operations);
    add_membership_test(out, "request.?name.orValue('')", rule->names);

    if (gr_streq(rule->scope, "Namespaced"))
        gr_buf_add_text(out, " && " IS_NAMESPACED);
    else if (gr_streq(rule->scope, "Cluster"))
        gr_buf_add_text(out, " && !" IS_NAMESPACED);
}

bool gr_add_wanted_expression(struct gr_buf *out, const struct gr_match *match)
{
    gr_auto_buf included = {0};
    gr_auto_buf excluded = {0};
    gr_each_of(rule, match->rules, match->rule_count) {
        if (rule->excludes)
            add_exclusion(&excluded, rule);
        else
            add_inclusion(&included, rule);
    }

    if (!excluded.len) {
        gr_buf_add_text(out, gr_buf_text(&included));
        return false;
    }
    gr_buf_printf(out, "(%s) && !(%s)", gr_buf_text(&included), gr_buf_text(&excluded));
    return true;
}
