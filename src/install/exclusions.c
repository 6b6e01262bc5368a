#include <grapnel/json/text.h>

#include "exclusions.h"

/* A JSON list of strings is also a CEL one. */
static void add_membership(struct gr_buf *out, const char *field, const json_t *list)
{
    if (gr_list_has(list, "*") || !json_array_size(list))
        return;
    gr_buf_printf(out, " && %s in ", field);
    gr_json_write(out, list);
}

static void add_resources(struct gr_buf *out, const json_t *resources)
{
    gr_buf_add_char(out, '(');
    gr_each(item, resources) {
        const char *text = json_string_value(item), *slash = strchrnul(text, '/'), *sub = *slash ? slash + 1 : "";
        gr_buf_add_text(out, gr_index(item) ? " || " : "");
        if (*text == '*')
            gr_buf_add_text(out, "true");
        else
            gr_buf_printf(out, "request.resource.resource == '%.*s'", (int)(slash - text), text);
        if (*sub != '*')
            gr_buf_printf(out, " && request.?subResource.orValue('') == '%s'", sub);
    }
    gr_buf_add_char(out, ')');
}

static void add_rule(struct gr_buf *out, const struct gr_resource_rule *rule)
{
    add_resources(out, rule->resources);
    add_membership(out, "request.resource.group", rule->groups);
    if (!rule->excludes)
        return;
    json_auto_t *operations = gr_operation_names_new(rule->operations);
    add_membership(out, "request.resource.version", rule->versions);
    add_membership(out, "request.operation", operations);
    add_membership(out, "request.?name.orValue('')", rule->names);
    if (*rule->scope != '*')
        gr_buf_printf(out, " && %s(has(request.namespace) && "
                           "(request.resource.group != '' || request.resource.resource != 'namespaces'))",
                      *rule->scope == 'N' ? "" : "!");
}

bool gr_add_wanted_expression(struct gr_buf *out, const struct gr_match *match)
{
    gr_auto_buf included = {0}, excluded = {0};
    gr_each_of(rule, match->rules, match->rule_count) {
        gr_buf_separate(rule->excludes ? &excluded : &included, " || ");
        add_rule(rule->excludes ? &excluded : &included, rule);
    }
    gr_buf_printf(out, excluded.len ? "(%s) && !(%s)" : "%s%s", gr_buf_text(&included), gr_buf_text(&excluded));
    return excluded.len > 0;
}
