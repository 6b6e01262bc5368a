/* Compares a registered webhook's rules, selectors and conditions with those that a setup needs. */
#include "compare.h"

static bool includes(const json_t *list, const json_t *items)
{
    if (gr_list_has(list, "*"))
        return true;
    gr_each(item, items)
        if (!gr_list_holds(list, item))
            return false;
    return true;
}

/* Each rule that grapnel writes has one resource. */
static const char *get_resource(const json_t *rule)
{
    const json_t *first = json_array_get(gr_get(rule, "resources"), 0);
    return gr_or(json_string_value(first), "");
}

/* A lone star stands for every resource, but for none of their subresources. */
static bool covers_resource(const json_t *patterns, const char *resource)
{
    if (gr_list_has(patterns, resource) || gr_list_has(patterns, "*/*"))
        return true;
    return gr_list_has(patterns, "*") && !strchr(resource, '/');
}

static bool covers_rule(const json_t *stored, const json_t *wanted)
{
    if (!gr_is_one_of(gr_get_text(stored, "scope"), "*", gr_get_text(wanted, "scope")))
        return false;
    gr_each_text(key, "apiGroups", "apiVersions", "operations")
        if (!includes(gr_get(stored, *key), gr_get(wanted, *key)))
            return false;
    return covers_resource(gr_get(stored, "resources"), get_resource(wanted));
}

static bool has_covering_rule(const json_t *stored_webhook, const json_t *wanted_rule)
{
    gr_each(rule, gr_get(stored_webhook, "rules"))
        if (covers_rule(rule, wanted_rule))
            return true;
    return false;
}

/* Whether a stored selector term lets through all that the wanted terms do. */
static bool is_implied(const json_t *stored, const json_t *wanted_terms)
{
    if (gr_list_holds(wanted_terms, stored))
        return true;
    if (!gr_streq(gr_get_str(stored, "operator"), "NotIn"))
        return false;

    gr_each(wanted, wanted_terms) {
        bool is_alike = gr_json_equal(gr_get(wanted, "key"), gr_get(stored, "key")) &&
                        gr_json_equal(gr_get(wanted, "operator"), gr_get(stored, "operator"));
        if (is_alike && includes(gr_get(wanted, "values"), gr_get(stored, "values")))
            return true;
    }
    return false;
}

json_t *gr_aks_terms_new(void)
{
    return json_pack("[{s:s, s:s, s:[s]}, {s:s, s:s, s:[s]}]",
                     "key", "control-plane", "operator", "NotIn", "values", "true",
                     "key", "kubernetes.azure.com/managedby", "operator", "NotIn", "values", "aks");
}

/* AKS puts its terms back whenever they are removed, so reporting them would ask for what no apply can do. */
static bool is_added_by_aks(const char *selector, const json_t *term)
{
    if (!gr_streq(selector, "namespaceSelector"))
        return false;

    json_auto_t *terms = gr_aks_terms_new();
    json_auto_t *older_term = json_pack("{s:s, s:s}", "key", "control-plane", "operator", "DoesNotExist");
    return gr_list_holds(terms, term) || gr_json_equal(older_term, term);
}

/* Each term and condition narrows, so the stored ones must all follow from those that the setup would have. */
static bool is_no_narrower(const json_t *stored, const json_t *wanted)
{
    gr_each_text(selector, "objectSelector", "namespaceSelector") {
        gr_each(term, gr_get(stored, *selector, "matchExpressions"))
            if (!is_implied(term, gr_get(wanted, *selector, "matchExpressions")) && !is_added_by_aks(*selector, term))
                return false;
        gr_each_field(label, gr_get(stored, *selector, "matchLabels"))
            if (!gr_json_equal(label.value, gr_get(wanted, *selector, "matchLabels", label.key)))
                return false;
    }
    return includes(gr_get(wanted, "matchConditions"), gr_get(stored, "matchConditions"));
}

static bool is_exact(const json_t *webhook)
{
    return gr_streq(gr_get_str(webhook, "matchPolicy"), "Exact");
}

void gr_compare_webhooks(const json_t *stored, const json_t *wanted, struct gr_findings *findings)
{
    const char *name = gr_get_text(stored, "name");
    gr_each(rule, gr_get(wanted, "rules"))
        if (!has_covering_rule(stored, rule))
            gr_findings_add(findings, "webhook %s is not sent all that it needs of %s", name, get_resource(rule));

    if (!is_no_narrower(stored, wanted))
        gr_findings_add(findings, "webhook %s has other selectors or conditions", name);
    if (is_exact(stored) && !is_exact(wanted))
        gr_findings_add(findings, "webhook %s is not sent requests for other versions", name);

    /* A URL needs no caBundle if the API server's own roots verify its certificate. */
    if (gr_get(stored, "clientConfig", "service") && !gr_get(stored, "clientConfig", "caBundle"))
        gr_findings_add(findings, "webhook %s has no caBundle (a ready replica or cert-manager adds it)", name);
}
