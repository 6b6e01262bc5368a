/* grapnel's own format, the Rule. docs/reference/rules.md describes each field. */
#include <grapnel/config/envelope.h>

#include "fields.h"
#include "format.h"
#include "policy/advice/advice.h"
#include "policy/effects/effects.h"
#include "policy/pod_templates.h"
#include "runtime_rule.h"

static const struct gr_option spec_fields[] = {
    FAILURE_POLICY_OPTION,
    REINVOCATION_OPTION,
    {"podTemplates", GR_FLAG, .help = "The validations of a rule on Pods also see the templates of workloads."},
    {"allowExistingViolations", GR_FLAG, .help = "An update is refused only for a new violation."},
    {"driver", GR_TEXT,
     .help = "Who calls the rule: the API server (Grapnel, the default), Metacontroller or Cluster API.",
     .choices = GR_STRINGS("Grapnel", "Metacontroller", "ClusterAPI")},
    {"matchConstraints", GR_MAP, .help = "The requests that the rule is for, as in a ValidatingAdmissionPolicy.",
     .holds = &gr_constraints_form},
    {"matchConditions", GR_LIST, .help = "Expressions that must all be true for the rule to apply.",
     .holds = &gr_match_condition_form},
    {"lookups", GR_LIST, .help = "Other objects that expressions read, as lookups.NAME.", .holds = &gr_lookup_form},
    {"variables", GR_LIST, .help = "Named values that expressions read, as variables.NAME.",
     .holds = &gr_variable_form},
    {"mutations", GR_LIST, .help = "Changes to the object at admission, in order.", .holds = &gr_mutation_form},
    {"validations", GR_LIST, .help = "What must be true of the object at admission.", .holds = &gr_validation_form},
    ACTIONS_OPTION,
    {"effects", GR_LIST, .help = "What follows once the object is stored.", .holds = &gr_effect_form},
    {"finalizer", GR_ANYTHING,
     .help = "true holds a deleted trigger until its children are gone. false takes the finalizer off.",
     .holds = &gr_finalizer_form, .shapes = GR_EITHER(GR_FLAG, GR_MAP)},
    {GR_CREATE_WINDOW, GR_DURATION,
     .help = "How long a create may take to land (2m). Keep it above --pass-timeout plus 60s."},
    {0},
};
const struct gr_form gr_rule_form = {"ruleSpec", .options = spec_fields};

static void add_prefix(struct gr_buf *out, const struct gr_origin *origin, GR_UNUSED enum gr_action action,
                       GR_UNUSED bool is_error)
{
    gr_buf_printf(out, "rule %s: ", origin->name);
}

static const struct dialect dialect = {
    .engine = "",
    .spares_controllers = true,
    .error_code = 500,
    .separator = "; ",
    .add_prefix = add_prefix,
    .word_violation = gr_word_rule_violation,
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
    policy->sees_pod_templates = gr_get_bool(spec, "podTemplates");
}

static void parse_constraints(struct policy *policy, struct gr_node constraints)
{
    if (policy->is_driven) {
        if (gr_is_set(constraints.value))
            gr_mistake(constraints, "Metacontroller chooses this rule's objects; remove matchConstraints");
        return;
    }

    gr_parse_constraints(policy, constraints);
}

/* Returns what they read. */
static unsigned parse_mutations(struct policy *policy, struct gr_node list, struct compiler *compiler)
{
    compiler->inputs = 0;
    gr_mutations_parse(&policy->mutations, list, compiler);
    policy->touched = gr_mutations_touched_new(&policy->mutations);
    policy->reports_change = gr_mutations_report_change(&policy->mutations);
    return compiler->inputs;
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

static void check_pod_templates(const struct policy *policy, struct gr_node node)
{
    if (!policy->sees_pod_templates || node.report->mistakes)
        return;
    if (!policy->validation_count || !policy->match || !gr_matches_new_pods(policy->match))
        gr_mistake(node, "podTemplates is for a rule with validations that matches CREATE of pods");
}

static void parse_spec(struct policy *policy, struct gr_node spec)
{
    gr_node_check(spec, spec_fields, NULL);
    parse_settings(policy, spec.value);
    parse_constraints(policy, gr_node_field(spec, "matchConstraints"));

    policy->trigger_used = gr_projection_new();
    struct compiler compiler = {
        .dialect = &dialect,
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
    unsigned condition_inputs = gr_parse_match_conditions(policy, gr_node_field(spec, "matchConditions"), &compiler);
    gr_finalizer_parse(policy, gr_node_field(spec, "finalizer"), &compiler);

    compiler.object_used = NULL; /* no pass runs these two */
    unsigned mutation_inputs = parse_mutations(policy, gr_node_field(spec, "mutations"), &compiler);
    unsigned validation_inputs = gr_parse_validations(policy, gr_node_field(spec, "validations"), &compiler);
    check_admission_inputs(policy, spec, condition_inputs | mutation_inputs | validation_inputs);

    compiler.object_used = policy->trigger_used;
    gr_effects_parse(policy, gr_node_field(spec, "effects"), &compiler);
    if (gr_policy_has_passes(policy))
        check_matching_suits_effects(policy, spec, condition_inputs);
    check_pod_templates(policy, gr_node_field(spec, "podTemplates"));
    gr_typing_free(compiler.typing);
}

static bool parse_rule(struct gr_policy_set *set, struct gr_node document)
{
    if (!gr_check_envelope(document))
        return false;
    check_name(gr_node_name(document));
    if (gr_streq(gr_get_str(document.value, "spec", "driver"), "ClusterAPI"))
        return gr_parse_runtime_rule(set, document);

    struct policy *policy = gr_set_add_policy(set, document, &dialect);
    if (!policy)
        return false;

    struct gr_node spec = gr_node_field(document, "spec");
    parse_spec(policy, spec);

    /* After a mistake, a part may be missing only because it was misspelt. */
    bool does_nothing = !policy->mutations.count && !policy->validation_count && !gr_policy_has_passes(policy);
    if (does_nothing && !spec.report->mistakes)
        gr_mistake(spec, "rule %s does nothing; give it mutations, validations or effects", gr_name_of(document.value));

    struct binding *binding = gr_set_add_binding(set, policy, document);
    if (!binding)
        return false;
    unsigned actions = gr_actions_named(gr_get(spec.value, "validationActions"));
    binding->actions = actions ? actions : GR_DENY;
    if (policy->match)
        gr_advise(policy, binding->actions, spec);
    return true;
}

const struct policy_format gr_rule_formats[] = {
    {GRAPNEL_GROUP, "Rule", .parse = parse_rule},
    {0},
};
