/* Were grapnel down, its own Pods and the network's must still be able to start, and nodes to send heartbeats. */
#include <grapnel/engine/exemptions.h>

const char *const gr_system_namespaces[] = {"kube-system", "kube-node-lease", NULL};

json_t *gr_exemption_term_new(const char *own_namespace)
{
    json_t *exempt = gr_strings_new(gr_system_namespaces);
    if (own_namespace)
        gr_list_add_once(exempt, own_namespace);
    return json_pack("{s:s, s:s, s:o}", "key", GR_NAMESPACE_NAME_LABEL, "operator", "NotIn", "values", exempt);
}

bool gr_is_exempt_namespace(const char *name, const char *own_namespace)
{
    return gr_index_of(name, gr_system_namespaces) >= 0 || gr_streq(name, own_namespace);
}

struct gr_name gr_describe_exemption(const struct gr_target *target, const char *own_namespace)
{
    struct gr_name reason = {""};
    const char *namespace = gr_target_is_namespace(target) ? target->name : target->namespace;
    if (gr_is_exempt_namespace(namespace, own_namespace))
        gr_print(reason.text, sizeof reason.text, "the namespace %s is exempt from grapnel's webhooks", namespace);

    /* This one is the API server's own, so that a broken webhook can always be removed. */
    if (gr_streq(target->group, "admissionregistration.k8s.io"))
        gr_print(reason.text, sizeof reason.text, "the API server never sends %s to webhooks", target->resource);
    return reason;
}
