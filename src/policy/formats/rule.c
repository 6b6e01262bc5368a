/* Loads Rule documents. */
#include <grapnel/capi/cluster.h>

#include "policy/policy.h"

static const struct gr_option options[] = {
    {"failurePolicy", GR_TEXT, false, GR_STRINGS("Fail", "Ignore")},
    {"reinvocationPolicy", GR_TEXT, false, GR_STRINGS("IfNeeded", "Never")},
    {"allowExistingViolations", .shape = GR_FLAG},
    {"driver", GR_TEXT, false, GR_STRINGS("Grapnel", "Metacontroller")},
    {"matchConstraints", .shape = GR_MAP},
    {"matchConditions", .shape = GR_LIST},
    {"lookups", .shape = GR_LIST},
    {"variables", .shape = GR_LIST},
    {"mutations", .shape = GR_LIST},
    {"validations", .shape = GR_LIST},
    {"validationActions", GR_TEXTS, false, GR_STRINGS("Deny", "Warn", "Audit")},
    {"effects", .shape = GR_LIST},
    {0},
};
static const struct gr_option condition_fields[] = {{"name", .shape = GR_TEXT},
                                                    {"expression", GR_TEXT, .required = true},
                                                    {0}};
static const struct gr_option validation_fields[] = {
    {"expression", GR_TEXT, .required = true},
    {"message", .shape = GR_TEXT},
    {"messageExpression", .shape = GR_TEXT},
    {"reason", GR_TEXT, false, GR_STRINGS("Invalid", "Forbidden", "Unauthorized", "RequestEntityTooLarge")},
    {0},
};
static const struct gr_option effect_fields[] = {
    {"create", .shape = GR_MAP},
    {"mutate", .shape = GR_LIST},
    {"condition", .shape = GR_MAP},
    {"when", .shape = GR_TEXT},
    {"sync", GR_TEXT, false, GR_STRINGS("Always", "Once")},
    {"resource", .shape = GR_TEXT},
    {0},
};
static const struct gr_option status_fields[] = {
    {"type", GR_TEXT, .required = true},
    {"status", GR_ANYTHING, .required = true},
    {"reason", .shape = GR_TEXT},
    {"message", .shape = GR_TEXT},
    {"severity", .shape = GR_TEXT},
    {"style", GR_TEXT, false, GR_STRINGS("Standard", "ClusterAPI")},
    {0},
};

static const struct gr_hook reconciles = {GR_RECONCILES, .run = gr_rule_reconcile, .runs_when_gone = true};
static const struct gr_hook reconciles_status = {GR_RECONCILES, .run = gr_rule_reconcile, .runs_when_gone = true,
                                                 .status_condition = "true"};
static const struct gr_hook watches_children = {GR_OBSERVES, .run = gr_child_changed, .for_created = true};

static void load_tests(struct tests *tests, struct gr_node list, const struct gr_option *fields, struct compiler *c)
{
    gr_each_node(source, list) {
        if (!gr_node_check(source, fields, NULL))
            continue;
        struct test *test = gr_append(tests->items, tests->count);
        if (!test)
            return;

        unsigned earlier_needs = c->needs;
        c->needs = 0;
        test->source = source.value;
        test->expression = gr_compile_expression(c, gr_node_field(source, "expression"));
        test->needs = c->needs;
        test->message = gr_compile_expression(c, gr_node_field(source, "messageExpression"));
        c->needs |= earlier_needs;
    }
}

static void load_create(struct gr_node source, struct gr_unit *unit)
{
    struct gr_node object = gr_node_field(source, "create");
    struct gr_name plural = gr_guess_plural(gr_kind_of(object.value));
    const char *resource = gr_or(gr_get_str(source.value, "resource"), plural.text);
    if (!*gr_name_of(object.value))
        gr_mistake(object, "create needs metadata.name");
    if (!unit->is_driven)
        gr_grant_bind(unit, object.value);

    json_auto_t *type = gr_object_new(gr_ref_of(object.value));
    gr_set_text(type, resource, "resource");
    object.value = type;
    gr_grant_kind(unit, object, unit->is_driven ? "get" : "get list create patch delete");
    if (unit->is_driven || !*gr_api_version_of(type))
        return;
    json_t *constraints = gr_constraints_new(gr_api_version_of(type), resource, GR_UPDATE | GR_DELETE);
    gr_put(constraints, json_pack("[{s:s, s:s}]", "key", RULE_LABEL, "operator", "Exists"), "objectSelector",
           "matchExpressions");
    gr_unit_put_subscription(unit, &watches_children, constraints);
}

static void load_effect(struct rule *rule, struct gr_node source, struct compiler *c)
{
    static const char *const types[] = {"create", "mutate", "condition"};
    int count = 0, type = 0;
    for (int i = 0; i < (int)GR_COUNT(types); i++)
        if (gr_is_set(gr_get(source.value, types[i])) && ++count)
            type = i;
    if (!gr_node_check(source, effect_fields, NULL) ||
        (count != 1 && !gr_mistake(source, "each effect is exactly one of create, mutate and condition")))
        return;
    struct effect *e = gr_append(rule->effects, rule->effect_count);
    struct gr_node body = gr_node_field(source, types[type]);
    if (!e)
        return;
    c->needs = 0;
    *e = (struct effect){(__typeof__(e->type))type, source.value,
                         .when = gr_compile_expression(c, gr_node_field(source, "when"))};
    if (type == MUTATE)
        gr_mutations_load(&e->mutations, body, c);
    else
        e->template = gr_compile_template(c, body);
    if (type == CREATE)
        load_create(source, c->unit);
    if (type == CONDITION && gr_node_check(body, status_fields, NULL) && !gr_get(body.value, "reason") &&
        !gr_streq(gr_get_str(body.value, "style"), "ClusterAPI"))
        gr_mistake(body, "a standard condition needs a reason, such as Checked");
    if (c->needs & NEEDS_REQUEST)
        gr_mistake(source, "an effect runs on the stored object, with no request; it cannot use request or oldObject");
}

static void grant_on_trigger(struct gr_unit *unit, const struct rule *rule, const char *group, const char *resource)
{
    struct gr_name status;
    gr_print(status.text, sizeof status.text, "%s/status", resource);
    each_effect(e, rule) {
        if (e->type == MUTATE)
            gr_unit_grant(unit, (struct gr_right){group, resource, .verbs = "patch"});
        if (e->type == CONDITION || (e->type == MUTATE && gr_mutations_may_write(&e->mutations, "status")))
            gr_unit_grant(unit, (struct gr_right){group, status.text, .verbs = "patch"});
    }
}

static void bind_effects(struct gr_unit *unit, const struct rule *rule, struct gr_node spec)
{
    const struct gr_match *match = rule->match;
    gr_each_of(r, match->rules, match->rule_count)
        gr_each(group, r->excludes ? NULL : r->groups)
            gr_each(resource, r->resources) {
                if (*json_string_value(group) == '*' || strpbrk(json_string_value(resource), "*/"))
                    gr_mistake(gr_node_field(spec, "matchConstraints"), "a rule with effects must name its groups and "
                                                                        "resources, with no wildcard or subresource");
                grant_on_trigger(unit, rule, json_string_value(group), json_string_value(resource));
            }
    gr_unit_grant(unit, (struct gr_right){GR_CAPI_GROUP, "clusters", .verbs = "get"}); /* to honour its pause */
    gr_unit_grant(unit, (struct gr_right){"", "events", .verbs = "create"});
    bool reads_status = gr_mentions(spec.value, ".status") || gr_mentions(spec.value, "?status");
    gr_unit_put_subscription(unit, reads_status ? &reconciles_status : &reconciles, gr_share_new(match->constraints));
    unit->reconciles = true;
}

static void bind_hooks(struct gr_unit *unit, const struct rule *rule, struct gr_node spec)
{
    if (rule->mutations.count)
        gr_unit_put_subscription(unit, &gr_rule_mutates, gr_share_new(rule->match->constraints));
    if (rule->validations.count)
        gr_unit_put_subscription(unit, &gr_rule_validates, gr_share_new(rule->match->constraints));
    if (rule->effect_count)
        bind_effects(unit, rule, spec);
    gr_note_writes(unit, spec);
    gr_rule_advise(unit, spec);
}

static void load_parts(struct rule *rule, struct gr_node spec, struct compiler *c)
{
    gr_compiler_begin(c, spec);
    load_tests(&rule->conditions, gr_node_field(spec, "matchConditions"), condition_fields, c);
    unsigned matching_needs = c->needs;
    gr_mutations_load(&rule->mutations, gr_node_field(spec, "mutations"), c);
    rule->writes_metadata = gr_mutations_may_write(&rule->mutations, "metadata");
    load_tests(&rule->validations, gr_node_field(spec, "validations"), validation_fields, c);
    if (c->unit->is_driven && (rule->validations.count || c->needs & NEEDS_REQUEST))
        gr_mistake(
            spec, "Metacontroller sends no request, so this rule cannot have validations, or use request or oldObject");
    c->unit->reveals_secrets = c->needs & NEEDS_SECRET && (rule->mutations.count || rule->validations.count) &&
                               !c->unit->is_driven;
    if (c->unit->reveals_secrets)
        gr_caution(spec, "a lookup of Secrets feeds admission here, so serve needs --admission-client-name");
    gr_each_node(source, gr_node_field(spec, "effects"))
        load_effect(rule, source, c);
    if (rule->effect_count && matching_needs & NEEDS_REQUEST)
        gr_mistake(gr_node_field(spec, "matchConditions"),
                   "effects run with no request, so these cannot use request or "
                   "oldObject; move that test into a mutation's when");
}

static void load(struct gr_unit *unit, struct gr_node spec)
{
    struct rule *rule = unit->state = gr_new(struct rule);
    if (!rule)
        return;
    size_t earlier_mistakes = spec.report->mistakes;
    struct gr_node constraints = gr_node_field(spec, "matchConstraints");
    const json_t *actions = gr_get(spec.value, "validationActions");
    unit->ignores_failure = gr_streq(gr_get_str(spec.value, "failurePolicy"), "Ignore");
    unit->is_driven = gr_streq(gr_get_str(spec.value, "driver"), "Metacontroller");
    rule->denies = !json_array_size(actions) || gr_list_has(actions, "Deny");
    rule->warns = gr_list_has(actions, "Warn");
    rule->audits = gr_list_has(actions, "Audit");
    rule->allows_existing_violations = gr_get_bool(spec.value, "allowExistingViolations");
    unit->mutates_once = gr_streq(gr_get_str(spec.value, "reinvocationPolicy"), "Never");
    unit->only_advises = !rule->denies && !json_array_size(gr_get(spec.value, "mutations"));
    if (unit->is_driven && gr_is_set(constraints.value))
        gr_mistake(constraints, "Metacontroller chooses this rule's objects; remove matchConstraints");
    else if (!unit->is_driven && gr_match_check(constraints))
        rule->match = gr_match_new(gr_share_new(constraints.value));
    load_parts(rule, spec, &(struct compiler){unit, .definitions = &rule->definitions});
    if (!earlier_mistakes && !spec.report->mistakes && !rule->mutations.count && !rule->validations.count &&
        !rule->effect_count)
        gr_mistake(spec, "rule %s does nothing; give it mutations, validations or effects", unit->name);
    if (rule->match)
        bind_hooks(unit, rule, spec);
}

static void free_tests(struct tests *tests)
{
    for (size_t i = 0; i < tests->count; i++) {
        gr_cel_free(tests->items[i].expression);
        gr_cel_free(tests->items[i].message);
    }
    free(tests->items);
}

static void unload(void *state)
{
    struct rule *rule = state;
    for (size_t i = 0; i < rule->effect_count; i++) {
        gr_cel_free(rule->effects[i].when);
        gr_template_free(rule->effects[i].template);
        gr_mutations_free(&rule->effects[i].mutations);
    }
    free(rule->effects);
    free_tests(&rule->conditions);
    free_tests(&rule->validations);
    gr_mutations_free(&rule->mutations);
    gr_definitions_free(&rule->definitions);
    gr_match_free(rule->match);
    free(rule);
}

const struct gr_handler gr_rules_handler = {
    .name = "rules",
    .summary = "whatever Rule documents describe",
    .document_kind = "Rule",
    .options = options,
    .load = load,
    .unload = unload,
    .describe = gr_rule_describe_new,
};
