/* Warns of rules that are never sent what they match, and of those that are sent more than is safe. */
#include "advice.h"
#include "text.h"

#include <ctype.h>

/* The one operation under which the API server sends each subresource; 0 for those that are only read. */
static const struct {
    const char *name;
    bool is_core_only;
    unsigned operation;
} subresources[] = {
    {"approval", false, GR_UPDATE},
    {"attach", true, GR_CONNECT},
    {"binding", true, GR_CREATE},
    {"ephemeralcontainers", true, GR_UPDATE},
    {"eviction", true, GR_CREATE},
    {"exec", true, GR_CONNECT},
    {"finalize", true, GR_UPDATE},
    {"log", true, 0},
    {"portforward", true, GR_CONNECT},
    {"proxy", true, GR_CONNECT},
    {"resize", true, GR_UPDATE},
    {"scale", false, GR_UPDATE},
    {"status", false, GR_UPDATE},
    {"token", true, GR_CREATE},
};

/* Writes without which no node, and so no Pod of grapnel's, comes back. No exempt namespace covers them. */
static const struct gr_target needed_to_recover[] = {
    {"", "v1", "nodes", "", "", "", .operations = GR_CREATE | GR_UPDATE},
    {"", "v1", "nodes", "status", "", "", .operations = GR_UPDATE},
    {"authentication.k8s.io", "v1", "tokenreviews", "", "", "", .operations = GR_CREATE},
    {"authorization.k8s.io", "v1", "subjectaccessreviews", "", "", "", .operations = GR_CREATE},
    {"certificates.k8s.io", "v1", "certificatesigningrequests", "", "", "", .operations = GR_CREATE},
    {"certificates.k8s.io", "v1", "certificatesigningrequests", "approval", "", "", .operations = GR_UPDATE},
    {"coordination.k8s.io", "v1", "leases", "", "any", "", .operations = GR_CREATE | GR_UPDATE},
    {"storage.k8s.io", "v1", "csinodes", "", "", "", .operations = GR_CREATE | GR_UPDATE},

    /* The API server's own writes as it starts, which publish its address as the Service default/kubernetes. */
    {"", "v1", "endpoints", "", "default", "kubernetes", .operations = GR_CREATE | GR_UPDATE},
    {"discovery.k8s.io", "v1", "endpointslices", "", "default", "kubernetes", .operations = GR_CREATE | GR_UPDATE},
    {"networking.k8s.io", "v1", "ipaddresses", "", "", "", .operations = GR_CREATE},
};

static void advise_on_subresource(struct gr_node item, const json_t *groups, unsigned operations)
{
    const char *resource = json_string_value(item.value);
    const char *name = strchr(resource, '/') + 1;
    gr_each_of(known, subresources, GR_COUNT(subresources)) {
        if (!gr_streq(known->name, name) || (known->is_core_only && !gr_list_has(groups, "")))
            continue;
        if (operations & known->operation)
            return;

        json_auto_t *needed = gr_operation_names_new(known->operation);
        if (known->operation)
            gr_caution(item, "the API server sends %s only as %s; add that to operations", resource,
                       json_string_value(json_array_get(needed, 0)));
        else
            gr_caution(item, "the API server never sends %s to webhooks, since it is only read; use RBAC", resource);
    }
}

static bool names_admission_configuration(const json_t *rule)
{
    const json_t *groups = gr_get(rule, "apiGroups");
    if (gr_list_has(groups, "admissionregistration.k8s.io"))
        return true;
    if (!gr_list_has(groups, "*"))
        return false;

    struct gr_kind kind;
    gr_each(resource, gr_get(rule, "resources"))
        if (gr_find_resource(NULL, "admissionregistration.k8s.io", NULL, json_string_value(resource), &kind))
            return true;
    return false;
}

static void advise_on_resource_rule(struct gr_node rule)
{
    const json_t *groups = gr_get(rule.value, "apiGroups");
    unsigned operations = 0;
    gr_each(operation, gr_get(rule.value, "operations"))
        operations |= gr_operation_named(json_string_value(operation));

    if (names_admission_configuration(rule.value))
        gr_caution(gr_node_field(rule, "apiGroups"),
                   "the API server never sends webhook configurations or admission policies to webhooks; "
                   "only a sweep sees them, so guard them with RBAC");

    gr_each_node(item, gr_node_field(rule, "resources")) {
        const char *resource = json_string_value(item.value);
        if (strchr(resource, '/'))
            advise_on_subresource(item, groups, operations);
        else if (operations == GR_CONNECT)
            gr_caution(item, "the API server never sends a CONNECT for %s; name a subresource, such as pods/exec",
                       resource);
    }
}

static bool names_namespace(const json_t *selector, const char *name)
{
    gr_each(term, gr_get(selector, "matchExpressions")) {
        bool lists_names = gr_streq(gr_get_str(term, "key"), GR_NAMESPACE_NAME_LABEL) &&
                           gr_streq(gr_get_str(term, "operator"), "In");
        if (lists_names && gr_list_has(gr_get(term, "values"), name))
            return true;
    }
    return gr_streq(gr_get_str(selector, "matchLabels", GR_NAMESPACE_NAME_LABEL), name);
}

static void advise_on_selector(struct gr_node selector)
{
    for (const char *const *exempt = gr_system_namespaces; *exempt; exempt++)
        if (names_namespace(selector.value, *exempt))
            gr_caution(selector, "%s is exempt from grapnel's webhooks, so this rule will not run there", *exempt);
}

static void advise_on_recovery(const struct gr_match *match, struct gr_node constraints)
{
    gr_auto_buf names = {0};
    gr_each_of(target, needed_to_recover, GR_COUNT(needed_to_recover)) {
        if (!gr_match_target(match, target))
            continue;
        gr_buf_separate(&names, ", ");
        gr_buf_add_text(&names, target->resource);
        if (*target->subresource)
            gr_buf_printf(&names, "/%s", target->subresource);
    }
    if (names.len)
        gr_caution(constraints, "while grapnel is down this blocks %s, which could keep the cluster from recovering; "
                                "exclude them, or set failurePolicy: Ignore",
                   names.data);
}

/* Whether an expression has `object.` other than at the end of a longer name. */
static bool reads_object(const json_t *tests)
{
    gr_each(test, tests) {
        const char *text = gr_get_text(test, "expression");
        for (const char *at = strstr(text, "object."); at; at = strstr(at + 1, "object."))
            if (at == text || !(isalnum((unsigned char)at[-1]) || at[-1] == '.'))
                return true;
    }
    return false;
}

static bool allows_for_deletes(const json_t *spec)
{
    gr_each_text(sign, "request.operation", "object == null", "object != null")
        if (gr_mentions(spec, *sign))
            return true;
    return false;
}

static bool goes_with_the_namespace(struct gr_node lookup)
{
    const char *namespace = gr_get_str(lookup.value, "namespace");
    if (namespace && !gr_is_templated(namespace))
        return false;

    struct gr_group_version type = gr_split_api_version(gr_api_version_of(lookup.value));
    struct gr_kind kind;
    return !gr_find_called(lookup.report->schemas, type.group, NULL, gr_kind_of(lookup.value), &kind) ||
           kind.namespaced;
}

/* A namespace's objects are deleted in no set order, and it stays Terminating while one of them cannot be. */
static void advise_on_deletes(struct gr_node spec)
{
    gr_each_node(lookup, gr_node_field(spec, "lookups")) {
        bool is_required = gr_get(lookup.value, "objectName") && !gr_get_bool(lookup.value, "optional");
        if (is_required && goes_with_the_namespace(lookup))
            gr_caution(lookup, "if this object is deleted first, every DELETE is refused and the namespace stays "
                               "Terminating; set optional: true, and allow for null");
    }

    gr_each_text(key, "matchConditions", "variables", "validations")
        if (reads_object(gr_get(spec.value, *key)) && !allows_for_deletes(spec.value))
            gr_caution(gr_node_field(spec, *key), "object is null on DELETE, so this refuses every deletion and the "
                                                  "namespace stays Terminating; use oldObject, or drop DELETE");
}

static bool matches_deletes(const struct gr_match *match)
{
    gr_each_of(rule, match->rules, match->rule_count)
        if (!rule->excludes && (rule->operations & GR_DELETE))
            return true;
    return false;
}

void gr_advise_on_reach(struct gr_node constraints)
{
    struct gr_node rules = gr_node_field(constraints, "resourceRules");
    if (json_array_size(rules.value) == 0)
        gr_caution(constraints, "this matches no request that the API server sends, so it does nothing");
    gr_each_node(resource_rule, rules)
        advise_on_resource_rule(resource_rule);
    advise_on_selector(gr_node_field(constraints, "namespaceSelector"));
}

void gr_advise_on_matching(const struct policy *policy, unsigned actions, struct gr_node spec)
{
    struct gr_node constraints = gr_node_field(spec, "matchConstraints");
    gr_advise_on_reach(constraints);

    struct gr_node validations = gr_node_field(spec, "validations");
    if (gr_match_names_scalable(policy->match) && gr_mentions(validations.value, "replicas") &&
        !gr_mentions(constraints.value, "/scale\""))
        gr_caution(validations, "kubectl scale and autoscalers bypass this; match the /scale subresource too");

    /* The rest is about writes that the rule blocks when it fails. */
    if (policy->ignores_failure)
        return;
    bool denies = (actions & GR_DENY) && policy->validation_count;
    if (denies || policy->mutations.count)
        advise_on_recovery(policy->match, constraints);
    if (denies && matches_deletes(policy->match))
        advise_on_deletes(spec);
}
