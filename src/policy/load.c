/* The table of policy formats, and the steps of loading that are the same for all of them. */
#include <grapnel/config/envelope.h>
#include <grapnel/policy/load.h>

#include "policy/formats/format.h"

static const struct policy_format *const formats[] = {
    &gr_rule_format,
};

/* By kind alone, so that the format can name a wrong apiVersion and still check the rest. */
static const struct policy_format *find_format(const json_t *document)
{
    gr_each_of(format, formats, GR_COUNT(formats))
        if (gr_streq((*format)->kind, gr_kind_of(document)))
            return *format;
    return NULL;
}

bool gr_is_policy_document(const json_t *document)
{
    return find_format(document) != NULL;
}

void gr_policy_parse(struct gr_policy_set *set, struct gr_node document)
{
    document.report->expected_warnings = gr_get_annotation(document.value, GR_EXPECTED_WARNINGS);
    struct policy *policy = find_format(document.value)->parse_new(document);
    document.report->expected_warnings = NULL;
    if (!policy)
        return;

    struct policy **slot = gr_append(set->items, set->count);
    if (slot)
        *slot = policy;
    else
        gr_policy_free(policy);
}

/* No format has documents that refer to each other, so all that ties policies together is their names. */
void gr_policy_link(struct gr_policy_set *set)
{
    json_auto_t *seen = json_object();
    gr_each_of(policy, set->items, set->count)
        gr_check_name_is_unique((*policy)->source, seen);
}

void gr_policy_set_free(struct gr_policy_set *set)
{
    gr_each_of(policy, set->items, set->count)
        gr_policy_free(*policy);
    free(set->items);
}
