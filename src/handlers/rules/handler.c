/* Loads Rule documents. */
#include "rule.h"

static const struct gr_option options[] = {
    {"failurePolicy", GR_TEXT, false, GR_STRINGS("Fail", "Ignore")},
    {"matchConstraints", GR_MAP, .required = true},
    {"mutations", .shape = GR_LIST},
    {0},
};

static void load(struct gr_unit *unit, struct gr_node spec)
{
    struct rule *rule = unit->state = gr_new(struct rule);
    if (!rule)
        return;
    struct gr_node constraints = gr_node_field(spec, "matchConstraints");
    bool matchable = json_object_size(constraints.value) && gr_match_check(constraints);
    unit->ignores_failure = gr_streq(gr_get_str(spec.value, "failurePolicy"), "Ignore");
    gr_mutations_load(&rule->mutations, gr_node_field(spec, "mutations"), unit);
    if (matchable && rule->mutations.count)
        gr_unit_bind(unit, &gr_rule_mutates, gr_share(constraints.value));
    if (unit->binding_count)
        gr_rule_advise(unit, spec);
    else if (!spec.report->mistakes)
        gr_mistake(spec, "rule %s does nothing; give it mutations", unit->name);
}

static void unload(void *state)
{
    struct rule *rule = state;
    gr_mutations_free(&rule->mutations);
    free(rule);
}

const struct gr_handler gr_rules_handler = {
    .name = "rules",
    .summary = "whatever Rule documents describe",
    .document_kind = "Rule",
    .options = options,
    .load = load,
    .unload = unload,
};
