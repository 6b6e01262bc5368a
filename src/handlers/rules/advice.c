/* Warnings about rules that load, but will not do what they seem to. */
#include "rule.h"

static bool selects_only_kube_system(const json_t *selector)
{
    static const char label[] = "kubernetes.io/metadata.name";
    const json_t *term = gr_get_item(gr_get(selector, "matchExpressions"), "key", label);
    return gr_streq(gr_get_str(selector, "matchLabels", label), "kube-system") ||
           (gr_streq(gr_get_str(term, "operator"), "In") && gr_list_has(gr_get(term, "values"), "kube-system"));
}

static bool names(const struct gr_match *match, const char *resource, unsigned operations)
{
    gr_each_of(rule, match->rules, match->rule_count)
        if (!rule->excludes && rule->operations & operations && (!resource || gr_list_has(rule->resources, resource)))
            return true;
    return false;
}

bool gr_mentions(const json_t *value, const char *word)
{
    gr_auto_buf text = {0};
    gr_json_write(&text, value);
    return strstr(gr_buf_text(&text), word) != NULL;
}

static bool is_scalable(const struct gr_match *match)
{
    gr_each_text(resource, "deployments", "statefulsets", "replicasets")
        if (names(match, *resource, GR_CREATE | GR_UPDATE))
            return true;
    return false;
}

static void advise_on_mutations(const struct gr_match *match, struct gr_node mutations)
{
    if (!names(match, NULL, ~(unsigned)GR_DELETE))
        gr_caution(mutations, "a DELETE cannot be mutated; add CREATE or UPDATE to operations");
    if (is_scalable(match) &&
        (gr_mentions(mutations.value, "\"replicas\":") || gr_mentions(mutations.value, "/replicas\"")))
        gr_caution(mutations,
                   "kubectl scale and autoscalers bypass this; give the /scale subresource a rule of its own");
}

static void advise_on_dropped_changes(const struct rule *rule, struct gr_node mutations)
{
    bool sets_status = false, sets_spec = false;
    for (size_t i = 0; i < rule->mutations.count; i++) {
        const json_t *spec = rule->mutations.items[i].spec;
        sets_status |= gr_get(spec, "status") || gr_mentions(spec, "\"/status");
        sets_spec |= gr_get(spec, "spec") || gr_mentions(spec, "\"/spec") || gr_mentions(spec, "\"spec.");
    }
    if (sets_status && !gr_mentions(rule->match->constraints, "/status\""))
        gr_caution(mutations, "the API server drops a status that is set here; use a condition effect");
    if (sets_spec && names(rule->match, "pods", GR_UPDATE))
        gr_caution(mutations,
                   "a stored Pod's spec cannot change, so on UPDATE this does next to nothing; match only CREATE");
}

void gr_rule_advise(const struct rule *rule, struct gr_node spec)
{
    const struct gr_match *match = rule->match;
    struct gr_node validations = gr_node_field(spec, "validations");
    if (is_scalable(match) && gr_mentions(validations.value, "replicas") &&
        !gr_mentions(match->constraints, "/scale\""))
        gr_caution(validations, "kubectl scale and autoscalers bypass this; match the /scale subresource too");
    advise_on_dropped_changes(rule, gr_node_field(spec, "mutations"));
    struct gr_node mutations = gr_node_field(spec, "mutations");
    if (selects_only_kube_system(match->namespace_selector))
        gr_caution(gr_node_field(gr_node_field(spec, "matchConstraints"), "namespaceSelector"),
                   "kube-system is exempt from grapnel's webhooks, so this rule will not run there");
    if (json_array_size(mutations.value))
        advise_on_mutations(match, mutations);
}
