/* What the kinds of advice share. */
#include <grapnel/json/text.h>
#include <grapnel/schema/kinds.h>

#include "text.h"

bool gr_mentions(const json_t *value, const char *word)
{
    gr_auto_buf text = {0};
    gr_json_write(&text, value);
    return strstr(gr_buf_text(&text), word) != NULL;
}

bool gr_match_names(const struct gr_match *match, const char *group, const char *resource, unsigned operations)
{
    gr_each_of(rule, match->rules, match->rule_count) {
        bool is_named = gr_list_has(rule->resources, resource) &&
                        (gr_list_has(rule->groups, group) || gr_list_has(rule->groups, "*"));
        if (is_named && !rule->excludes && (rule->operations & operations))
            return true;
    }
    return false;
}

bool gr_match_names_scalable(const struct gr_match *match)
{
    gr_each_kind(kind, NULL)
        if (gr_streq(kind.subresource, "scale") &&
            gr_match_names(match, kind.group, kind.plural, GR_CREATE | GR_UPDATE))
            return true;
    return false;
}
