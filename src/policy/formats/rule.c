/* grapnel's own format, the Rule. docs/reference/rules.md describes each field. */
#include <grapnel/config/envelope.h>

#include "format.h"
#include "policy/advice/advice.h"
#include "policy/effects/effects.h"

static const struct gr_option spec_fields[] = {
    {"failurePolicy", GR_TEXT, .choices = GR_STRINGS("Fail", "Ignore")},
    {"reinvocationPolicy", GR_TEXT, .choices = GR_STRINGS("IfNeeded", "Never")},
    {"allowExistingViolations", .shape = GR_FLAG},
    {"driver", GR_TEXT, .choices = GR_STRINGS("Grapnel", "Metacontroller")},
    {"matchConstraints", .shape = GR_MAP},
    {"matchConditions", .shape = GR_LIST},
    {"lookups", .shape = GR_LIST},
    {"variables", .shape = GR_LIST},
    {"mutations", .shape = GR_LIST},
    {"validations", .shape = GR_LIST},
    {"validationActions", GR_TEXTS, .choices = GR_STRINGS("Deny", "Warn", "Audit")},
    {"effects", .shape = GR_LIST},
    {"finalizer", .shape = GR_ANYTHING},
    {GR_CREATE_WINDOW, .shape = GR_DURATION},
    {0},
};

static const struct gr_option match_condition_fields[] = {
    {"name", .shape = GR_TEXT},
    {"expression", GR_TEXT, .required = true},
    {0},
};

static const struct gr_option validation_fields[] = {
    {"expression", GR_TEXT, .required = true},
    {"message", .shape = GR_TEXT},
    {"messageExpression", .shape = GR_TEXT},
    {"reason", GR_TEXT, .choices = GR_STRINGS("Invalid", "Forbidden", "Unauthorized", "RequestEntityTooLarge")},
    {0},
};

/* The name becomes a label's value, and the key of an audit annotation. */
static void check_name(struct gr_node node)
{
    const char *name = json_string_value(node.value);
    if (!gr_is_dns_name(name) || strlen(name) > 63)
        gr_mistake(node, "\"%s\" cannot be a name; use at most 63 lower-case letters, digits, - and .", name);
}

static void parse_settings(struct policy *policy, const json_t *spec)
{
    policy->ignores_failure = gr_streq(gr_get_str(spec, "failurePolicy"), "Ignore");
    policy->mutates_once = gr_streq(gr_get_str(spec, "reinvocationPolicy"), "Never");
    policy->is_driven = gr_streq(gr_get_str(spec, "driver"), "Metacontroller");
    policy->allows_existing_violations = gr_get_bool(spec, "allowExistingViolations");

    const json_t *actions = gr_get(spec, "validationActions");
    policy->denies = json_array_size(actions) == 0 || gr_list_has(actions, "Deny");
    policy->warns = gr_list_has(actions, "Warn");
    policy->audits = gr_list_has(actions, "Audit");
}

static void parse_constraints(struct policy *policy, struct gr_node constraints)
{
    if (policy->is_driven) {
        if (gr_is_set(constraints.value))
            gr_mistake(constraints, "Metacontroller chooses this rule's objects; remove matchConstraints");
        return;
    }

    if (gr_match_check(constraints))
        policy->match = gr_match_new(gr_share_new(constraints.value));
}

/* Returns what they read. */
static unsigned parse_match_conditions(struct policy *policy, struct gr_node list, struct compiler *compiler)
{
    unsigned inputs = 0;
    gr_each_node(source, list) {
        if (!gr_node_check(source, match_condition_fields, NULL))
            continue;
        struct match_condition *condition = gr_append(policy->conditions, policy->condition_count);
        if (!condition)
            break;

        compiler->inputs = 0;
        condition->name = gr_get_str(source.value, "name");
        condition->text = gr_get_text(source.value, "expression");
        condition->expression = gr_compile_expression_new(compiler, gr_node_field(source, "expression"), WANTS_BOOL);
        condition->inputs = compiler->inputs;
        inputs |= compiler->inputs;
    }
    return inputs;
}

/* Returns what they read. */
static unsigned parse_mutations(struct policy *policy, struct gr_node list, struct compiler *compiler)
{
    compiler->inputs = 0;
    gr_mutations_parse(&policy->mutations, list, compiler);
    policy->mutates_metadata = gr_mutations_may_write(&policy->mutations, "metadata");
    return compiler->inputs;
}

static int get_status_code(const char *reason)
{
    if (gr_streq(reason, "Unauthorized"))
        return 401;
    if (gr_streq(reason, "Forbidden"))
        return 403;
    if (gr_streq(reason, "RequestEntityTooLarge"))
        return 413;
    return 422;
}

/* Returns what they and their messages read. */
static unsigned parse_validations(struct policy *policy, struct gr_node list, struct compiler *compiler)
{
    unsigned inputs = 0;
    gr_each_node(source, list) {
        if (!gr_node_check(source, validation_fields, NULL))
            continue;
        struct validation *validation = gr_append(policy->validations, policy->validation_count);
        if (!validation)
            break;

        compiler->inputs = 0;
        validation->text = gr_get_text(source.value, "expression");
        validation->expression = gr_compile_expression_new(compiler, gr_node_field(source, "expression"), WANTS_BOOL);
        validation->inputs = compiler->inputs;

        validation->message = gr_get_str(source.value, "message");
        gr_type_plain_message(compiler->typing, gr_node_field(source, "message"));
        validation->message_expression =
            gr_compile_expression_new(compiler, gr_node_field(source, "messageExpression"), WANTS_STRING);
        if (validation->message_expression)
            gr_type_message_expression(compiler->typing, gr_node_field(source, "messageExpression"));
        validation->status_code = get_status_code(gr_get_str(source.value, "reason"));
        inputs |= compiler->inputs;
    }
    return inputs;
}

static void check_admission_inputs(struct policy *policy, struct gr_node spec, unsigned inputs)
{
    if (policy->is_driven) {
        if (policy->validation_count || (inputs & READS_REQUEST))
            gr_mistake(spec, "Metacontroller sends no request, so this rule cannot have validations, "
                             "or use request or oldObject");
        return;
    }

    /* Whoever can send a review could read a Secret out of the patch or the message. */
    bool admits = policy->mutations.count || policy->validation_count || policy->finalizer_use == FINALIZER_HOLDS;
    policy->reveals_secrets = admits && (inputs & READS_SECRETS);
    if (policy->reveals_secrets)
        gr_caution(spec, "a lookup of Secrets feeds admission here, so serve needs --admission-client-name");
}

/* A sweep has to list the triggers, which it cannot do for a wildcard or a subresource. */
static void check_triggers_can_be_listed(const struct gr_match *match, struct gr_node constraints)
{
    gr_each_of(rule, match->rules, match->rule_count) {
        if (rule->excludes)
            continue;
        gr_each(group, rule->groups)
            gr_each(resource, rule->resources)
                if (*json_string_value(group) == '*' || strpbrk(json_string_value(resource), "*/"))
                    gr_mistake(constraints, "a rule with effects must name its groups and resources, "
                                            "with no wildcard or subresource");
    }
}

static void check_matching_suits_effects(struct policy *policy, struct gr_node spec, unsigned condition_inputs)
{
    if (condition_inputs & READS_REQUEST)
        gr_mistake(gr_node_field(spec, "matchConditions"),
                   "effects run with no request, so these cannot use request or oldObject; "
                   "move that test into a mutation's when");
    if (condition_inputs & READS_NAMESPACE)
        policy->needs.passes_read_namespace = true;
    if (condition_inputs & READS_SECRETS)
        policy->effects_touch_secrets = true;
    if (policy->match)
        check_triggers_can_be_listed(policy->match, gr_node_field(spec, "matchConstraints"));
}

static void parse_spec(struct policy *policy, struct gr_node spec)
{
    gr_node_check(spec, spec_fields, NULL);
    parse_settings(policy, spec.value);
    parse_constraints(policy, gr_node_field(spec, "matchConstraints"));

    policy->trigger_used = gr_projection_new();
    struct compiler compiler = {
        .definitions = &policy->definitions,
        .needs = &policy->needs,
        .object_used = policy->trigger_used,
    };
    compiler.typing = gr_typing_new(spec, compiler.names);
    if (policy->match)
        gr_type_object(compiler.typing, gr_type_matched(compiler.typing, gr_node_field(spec, "matchConstraints")));
    else if (policy->is_driven && compiler.typing)
        gr_note(spec, "Metacontroller chooses this rule's objects, so only their metadata is checked");

    gr_compiler_begin(&compiler, gr_node_field(spec, "lookups"), gr_node_field(spec, "variables"));
    unsigned condition_inputs = parse_match_conditions(policy, gr_node_field(spec, "matchConditions"), &compiler);
    gr_finalizer_parse(policy, gr_node_field(spec, "finalizer"), &compiler);

    compiler.object_used = NULL; /* no pass runs these two */
    unsigned mutation_inputs = parse_mutations(policy, gr_node_field(spec, "mutations"), &compiler);
    unsigned validation_inputs = parse_validations(policy, gr_node_field(spec, "validations"), &compiler);
    check_admission_inputs(policy, spec, condition_inputs | mutation_inputs | validation_inputs);

    compiler.object_used = policy->trigger_used;
    gr_effects_parse(policy, gr_node_field(spec, "effects"), &compiler);
    if (gr_policy_has_passes(policy))
        check_matching_suits_effects(policy, spec, condition_inputs);
    gr_typing_free(compiler.typing);
}

static struct policy *parse_rule_new(struct gr_node document)
{
    if (!gr_check_envelope(document))
        return NULL;
    check_name(gr_node_name(document));

    struct policy *policy = gr_new(struct policy);
    if (!policy)
        return NULL;
    policy->source = document;

    struct gr_node spec = gr_node_field(document, "spec");
    parse_spec(policy, spec);

    /* After a mistake, a part may be missing only because it was misspelt. */
    bool does_nothing = !policy->mutations.count && !policy->validation_count && !gr_policy_has_passes(policy);
    if (does_nothing && !spec.report->mistakes)
        gr_mistake(spec, "rule %s does nothing; give it mutations, validations or effects", gr_name_of(document.value));

    if (policy->match)
        gr_advise(policy, spec);
    return policy;
}

const struct policy_format gr_rule_format = {
    .kind = "Rule",
    .parse_new = parse_rule_new,
};
