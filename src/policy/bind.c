/* The last step of loading. Each binding becomes a unit, with a hook for each thing that it does,
 * and with the rights that those hooks need on the resources that it matches. */
#include <grapnel/capi/cluster.h>
#include <grapnel/engine/child_index.h>

#include "pod_templates.h"
#include "policy/conversion/conversion.h"
#include "policy/effects/effects.h"
#include "policy/mutations/writes.h"
#include "set.h"
#include "subresources.h"

#define RECONCILES .role = GR_RECONCILES, .run = gr_policy_reconcile, .runs_when_gone = true
#define RELABELS \
    "object.metadata.?labels != oldObject.metadata.?labels || " \
    "object.metadata.?annotations != oldObject.metadata.?annotations"

static const struct gr_hook reconciles[] = {
    [NO_STATUS] = {RECONCILES},
    [STATUS_THAT_RELABELS] = {RECONCILES, .status_condition = RELABELS},
    [ALL_STATUS] = {RECONCILES, .status_condition = "true"},
};

static const struct gr_hook observes_children = {
    .role = GR_OBSERVES,
    .run = gr_wake_trigger_of_child,
    .feed = GR_CHILDREN,
};

static const struct gr_hook observes_subresources = {
    .role = GR_OBSERVES,
    .feed = GR_SUBRESOURCES,
};

/* So that a child that someone edits or deletes is put right at once, even while no watch is running. */
static void observe_children(struct gr_unit *unit, const struct effect *effect)
{
    json_t *constraints =
        gr_constraints_new(effect->child.api_version, effect->child_resource.text, GR_UPDATE | GR_DELETE);
    gr_put(constraints, gr_any_child_selector_new(), "objectSelector");
    gr_unit_put_subscription(unit, &observes_children, constraints);
}

static void subscribe(struct gr_unit *unit, const struct gr_hook *hook)
{
    gr_unit_put_subscription(unit, hook, gr_share_new(gr_binding_of(unit)->constraints));
}

static void bind_effects(struct gr_unit *unit)
{
    const struct policy *policy = gr_policy_of(unit);
    unit->reconciles = true;
    gr_unit_grant(unit, (struct gr_right){GR_CAPI_GROUP, "clusters", .verbs = "get"}); /* to honour its pause */
    gr_unit_grant(unit, (struct gr_right){"", "events", .verbs = "create"});
    subscribe(unit, &reconciles[gr_status_interest(policy)]);

    json_t *subresources = gr_subresource_constraints_new(policy);
    if (subresources)
        gr_unit_put_subscription(unit, &observes_subresources, subresources);
}

/* Like effects, the finalizer ignores the rule's operations. */
static void bind_finalizer(struct gr_unit *unit)
{
    const struct policy *policy = gr_policy_of(unit);
    json_t *constraints = gr_json_copy(policy->match->constraints);
    gr_each(rule, gr_get(constraints, "resourceRules"))
        gr_put(rule, gr_operation_names_new(GR_CREATE | GR_UPDATE), "operations");
    gr_unit_put_subscription(unit, &gr_policy_adds_finalizer, constraints);
}

static bool may_write_status(const struct effect *effect)
{
    if (effect->type == EFFECT_MUTATE)
        return gr_mutations_may_write(&effect->mutations, "status");
    return effect->type == EFFECT_CONDITION;
}

static void add_if_literal(json_t *names, const json_t *value)
{
    const char *text = json_string_value(value);
    if (text && !gr_is_templated(text))
        gr_list_add_once(names, text);
}

static void collect_finalizers(const struct write *write, void *names)
{
    if (!gr_write_is_within(write, "metadata.finalizers"))
        return;

    add_if_literal(names, write->value);
    gr_each(item, write->value)
        add_if_literal(names, item);
}

/* Those that the policy's mutations add, as far as their text shows. `uninstall` removes them. */
static json_t *finalizers_new(const struct policy *policy)
{
    json_t *names = json_array();
    gr_visit_writes(&policy->mutations, collect_finalizers, names);
    gr_each_of(effect, policy->effects, policy->effect_count)
        gr_visit_writes(&effect->mutations, collect_finalizers, names);
    return names;
}

static void require_for_resource(struct gr_unit *unit, const char *group, const char *resource,
                                 const json_t *finalizers)
{
    /* A wildcard or a subresource has no objects that could be listed. A policy with effects matches neither. */
    if (*group == '*' || strpbrk(resource, "*/"))
        return;

    struct gr_name api_version = gr_join_api_version(group, "*");
    gr_each(finalizer, finalizers)
        gr_resource_set_add(&unit->needs.marked, api_version.text, resource, json_string_value(finalizer));

    struct gr_name status;
    gr_print(status.text, sizeof status.text, "%s/status", resource);

    const struct policy *policy = gr_policy_of(unit);
    if (policy->finalizer_use != FINALIZER_UNKNOWN) {
        gr_resource_set_add(&unit->needs.held, api_version.text, resource, policy->finalizer.text);
        gr_unit_grant(unit, (struct gr_right){group, resource, .verbs = "patch"});
    }

    gr_each_of(effect, policy->effects, policy->effect_count) {
        if (effect->type == EFFECT_DELETE)
            gr_unit_grant(unit, (struct gr_right){group, resource, .verbs = "delete"});
        if (effect->type == EFFECT_MUTATE)
            gr_unit_grant(unit, (struct gr_right){group, resource, .verbs = "patch"});
        if (may_write_status(effect))
            gr_unit_grant(unit, (struct gr_right){group, status.text, .verbs = "patch"});
        if (effect->type == EFFECT_CONDITION)
            gr_resource_set_add(&unit->needs.conditioned, api_version.text, resource, NULL);
    }
}

static void require_for_matched_resources(struct gr_unit *unit)
{
    const struct policy *policy = gr_policy_of(unit);
    json_auto_t *finalizers = finalizers_new(policy);
    gr_each_of(rule, policy->match->rules, policy->match->rule_count) {
        if (rule->excludes)
            continue;
        gr_each(group, rule->groups)
            gr_each(resource, rule->resources)
                require_for_resource(unit, json_string_value(group), json_string_value(resource), finalizers);
    }
}

static void bind_hooks(struct gr_unit *unit)
{
    const struct policy *policy = gr_policy_of(unit);
    gr_each_of(effect, policy->effects, policy->effect_count)
        if (effect->type == EFFECT_CREATE && !effect->is_in_workload)
            observe_children(unit, effect);

    if (policy->mutations.count)
        subscribe(unit, &gr_policy_mutates);
    if (policy->finalizer_use == FINALIZER_HOLDS)
        bind_finalizer(unit);
    if (policy->validation_count || (policy->audit_annotation_count && !policy->mutations.count))
        subscribe(unit, &gr_policy_validates);
    if (policy->sees_pod_templates)
        gr_unit_put_subscription(unit, &gr_policy_validates_templates, gr_template_constraints_new(policy->match));

    if (policy->match)
        require_for_matched_resources(unit);
    if (gr_policy_has_passes(policy))
        bind_effects(unit);
}

static void put_binding(struct gr_unit *unit, struct binding *binding)
{
    const struct policy *policy = binding->policy;
    binding->name = gr_text_copy(gr_binding_name(binding).text);
    unit->state = binding;
    unit->name = gr_or(binding->name, "");
    unit->origin = binding->origin;
    unit->ignores_failure = policy->ignores_failure;
    unit->only_advises = !(binding->actions & GR_DENY) && !policy->mutations.count;
    unit->mutates_once = policy->mutates_once;
    unit->mutates_twice = policy->mutates_twice;
    unit->is_driven = policy->is_driven;
    unit->reveals_secrets = policy->reveals_secrets || binding->reveals_secrets;
    unit->skips_admission = binding->skips_admission;
    unit->skips_audit = binding->skips_audit;

    const json_t *fixed_params = binding->params.reference ? NULL : binding->params.constant;
    gr_constants_work_out(&binding->constants, &policy->definitions, fixed_params);

    gr_requirements_merge(&unit->needs, &policy->needs);
    gr_requirements_merge(&unit->needs, &binding->needs);

    if (policy->runtime_handler.hook)
        gr_unit_count_calls(unit, "cluster-api");

    /* A driven policy matches nothing itself: its driver calls it by name. */
    if (binding->constraints)
        bind_hooks(unit);
}

void gr_policy_bind(struct gr_policy_set *set, struct gr_setup *setup)
{
    gr_each_of(binding, set->bindings, set->binding_count) {
        struct gr_unit *unit = gr_setup_add_unit(setup, &gr_policy_handler, (*binding)->policy->source.value);
        if (unit)
            put_binding(unit, gr_steal(*binding));
    }
    gr_each_of(conversion, set->conversions, set->conversion_count)
        gr_put_conversion(setup, gr_steal(*conversion));

    gr_each_of(document, set->documents, set->document_count)
        if (document->is_needed)
            json_array_append(setup->documents, (json_t *)document->node.value);
}

static void unload(void *binding)
{
    gr_binding_free(binding);
}

const struct gr_handler gr_policy_handler = {
    .name = "rules",
    .summary = "whatever Rules and other engines' policies describe",
    .runs_policies = true,
    .unload = unload,
};
