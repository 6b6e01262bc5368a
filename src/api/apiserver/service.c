/* Which of a Service's fields go with which type, and what becomes of them in a create and an update. */
#include "service.h"
#include "defaults.h"

enum {
    FIRST_NODE_PORT = 30000,
    LAST_NODE_PORT = 32767
};

static bool has_cluster_address(const json_t *spec)
{
    return !has_type(spec, "ExternalName");
}

static bool is_load_balancer(const json_t *spec)
{
    return has_type(spec, "LoadBalancer");
}

static bool may_have_node_ports(const json_t *spec)
{
    return has_type(spec, "NodePort") || is_load_balancer(spec);
}

static bool has_health_check(const json_t *spec)
{
    return is_load_balancer(spec) && gr_streq(gr_get_str(spec, "externalTrafficPolicy"), "Local");
}

bool gr_service_is_external(const json_t *spec)
{
    return may_have_node_ports(spec) || (has_type(spec, "ClusterIP") && gr_get(spec, "externalIPs"));
}

void gr_prepare_new_service(json_t *service)
{
    json_t *spec = gr_edit(service, "spec");
    if (!has_cluster_address(spec)) {
        gr_remove(spec, "internalTrafficPolicy");
        return;
    }

    const char *address = gr_get_str(spec, "clusterIP");
    if (address)
        gr_fill(spec, json_pack("[s]", address), "clusterIPs");
    bool has_any_family = gr_streq(address, "None") && !gr_get(spec, "selector");
    gr_fill(spec, gr_string_new(has_any_family ? "RequireDualStack" : "SingleStack"), "ipFamilyPolicy");
}

static const struct dependent_field {
    const char *key;
    bool (*belongs_in)(const json_t *spec);
    bool is_handed_out; /* so an update that leaves it out keeps it */
} dependent_fields[] = {
    {"clusterIP", has_cluster_address, .is_handed_out = true},
    {"clusterIPs", has_cluster_address, .is_handed_out = true},
    {"ipFamilies", has_cluster_address, .is_handed_out = true},
    {"ipFamilyPolicy", has_cluster_address, .is_handed_out = true},
    {"healthCheckNodePort", has_health_check, .is_handed_out = true},
    {"allocateLoadBalancerNodePorts", is_load_balancer, .is_handed_out = false},
    {"loadBalancerClass", is_load_balancer, .is_handed_out = false},
    {"externalTrafficPolicy", gr_service_is_external, .is_handed_out = false},
};

/* A value that the update itself changes stays, for the server to refuse. */
static void update_field(const struct dependent_field *field, json_t *spec, const json_t *old_spec)
{
    if (!field->belongs_in(old_spec))
        return;

    const json_t *old_value = gr_get(old_spec, field->key);
    if (field->belongs_in(spec) && field->is_handed_out)
        gr_fill(spec, gr_json_copy(old_value), field->key);
    if (!field->belongs_in(spec) && gr_json_equal(gr_get(spec, field->key), old_value))
        gr_remove(spec, field->key);
}

static void update_node_ports(json_t *spec, const json_t *old_spec)
{
    json_auto_t *old_ports = json_object(); /* by name, which a sole port may lack */
    gr_each(port, gr_get(old_spec, "ports"))
        gr_put(old_ports, gr_share_new(gr_get(port, "nodePort")), gr_get_text(port, "name"));

    gr_each(port, gr_get(spec, "ports")) {
        const json_t *old_port = gr_get(old_ports, gr_get_text(port, "name"));
        if (may_have_node_ports(spec))
            gr_fill(port, gr_share_new(old_port), "nodePort");
        else if (gr_json_equal(gr_get(port, "nodePort"), old_port))
            gr_remove(port, "nodePort");
    }
}

void gr_prepare_updated_service(json_t *service, const json_t *old_service)
{
    json_t *spec = gr_edit(service, "spec");
    const json_t *old_spec = gr_get(old_service, "spec");
    gr_each_of(field, dependent_fields, GR_COUNT(dependent_fields))
        update_field(field, spec, old_spec);
    if (may_have_node_ports(old_spec))
        update_node_ports(spec, old_spec);
}

void gr_allocate_for_service(json_t *spec)
{
    if (!has_cluster_address(spec))
        return;

    gr_fill(spec, gr_string_new("192.0.2.1"), "clusterIP");
    gr_fill(spec, json_pack("[O]", gr_get(spec, "clusterIP")), "clusterIPs");
    gr_fill(spec, json_pack("[s]", "IPv4"), "ipFamilies");
    if (has_health_check(spec))
        gr_fill(spec, json_integer(LAST_NODE_PORT), "healthCheckNodePort");

    if (!has_type(spec, "NodePort") && !gr_get_bool(spec, "allocateLoadBalancerNodePorts"))
        return;
    gr_each(port, gr_get(spec, "ports"))
        gr_fill(port, json_integer(FIRST_NODE_PORT + (json_int_t)gr_index(port)), "nodePort");
}
