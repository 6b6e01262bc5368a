/* From an object to the body of a request. */
#include "mesh.h"

/* A spec's one-of wrappers become their inner fields, and one that says which it was. */
static const struct wrapper {
    const char *key, *tag, *value;
} wrappers[] = {
    {"httpRoute", "type", "HTTP"},
    {"tcpRoute", "type", "TCP"},
    {"tlsPassthroughRoute", "type", "TLS_PASSTHROUGH"},
    {"virtualDeployment", "type", "VIRTUAL_DEPLOYMENT"},
    {"virtualService", "type", "VIRTUAL_SERVICE"},
    {"ingressGateway", "type", "INGRESS_GATEWAY"},
    {"allVirtualServices", "type", "ALL_VIRTUAL_SERVICES"},
    {"externalService", "type", "EXTERNAL_SERVICE"},
    {"httpExternalService", "protocol", "HTTP"},
    {"httpsExternalService", "protocol", "HTTPS"},
    {"tcpExternalService", "protocol", "TCP"},
    {"ociTlsCertificate", "type", "OCI_CERTIFICATES"},
    {"ociCaBundle", "type", "OCI_CERTIFICATES"},
    {"kubeSecretTlsCertificate", "type", "LOCAL_FILE"},
    {"kubeSecretCaBundle", "type", "LOCAL_FILE"},
};

static void flatten(json_t *value)
{
    gr_each(item, value)
        flatten(item);
    gr_each_field(field, value)
        flatten(field.value);
    for (const struct wrapper *w = wrappers; w < wrappers + GR_COUNT(wrappers); w++) {
        json_auto_t *inner = gr_share_new(gr_get(value, w->key));
        if (!json_is_object(inner))
            continue;
        gr_remove(value, w->key);
        gr_set_text(value, w->value, w->tag);
        gr_set_fields(value, inner);
    }
}

static void fill_in_ids(json_t *body, const json_t *ids)
{
    size_t count;
    gr_autofree struct reference *references = gr_mesh_rule_references_new(body, &count);
    for (size_t i = 0; i < count; i++) {
        const struct reference *r = &references[i];
        const json_t *of_rule = json_array_get(ids, r->rule);
        json_object_clear(r->value);
        gr_put(r->value, gr_share_new(r->side ? gr_get(of_rule, r->side) : json_array_get(of_rule, r->position)),
               gr_mesh_id_field(r->kind).text);
    }
}

/* The remote's tags stay: the service adds its own. */
static void add_tags(json_t *body, const json_t *spec, const json_t *remote, const char *key)
{
    json_auto_t *tags = json_object();
    gr_set_fields(tags, gr_get(remote, key));
    gr_set_fields(tags, gr_get(spec, key));
    gr_put(body, json_object_size(tags) ? json_incref(tags) : NULL, key);
}

static void add_deployment_fields(json_t *body, const json_t *spec)
{
    const json_t *listeners = gr_get(spec, "listener"), *discovery = gr_get(spec, "serviceDiscovery");
    gr_put(body, listeners ? gr_json_copy(listeners) : json_array(), "listeners");
    bool by_dns = gr_streq(gr_get_str(discovery, "type"), "DNS");
    gr_put(body, by_dns ? gr_json_copy(discovery) : json_pack("{s:s}", "type", "DISABLED"), "serviceDiscovery");
}

json_t *gr_mesh_remote_name_new(const json_t *object)
{
    const char *given = gr_or(gr_get_str(object, "spec", "name"), gr_get_text(object, "spec", "displayName"));
    return *given ? gr_string_new(given) : gr_string_format_new("%s/%s", gr_namespace_of(object), gr_name_of(object));
}

json_t *gr_mesh_body_new(const struct mesh_kind *kind, const json_t *object, const json_t *remote)
{
    const json_t *spec = gr_get(object, "spec");
    json_t *body = json_object();
    for (const char *const *key = kind->copied; *key; key++)
        gr_put(body, gr_json_copy(gr_get(spec, *key)), *key);
    if (kind->rule_ids)
        fill_in_ids(body, gr_get(object, "status", kind->rule_ids));
    flatten(body);
    if (gr_get(body, "accessLogging"))
        gr_put_default(body, json_false(), "accessLogging", "isEnabled");
    if (kind == &gr_mesh_kinds[VIRTUAL_SERVICE])
        gr_put_default(body, json_array(), "hosts");
    if (kind == &gr_mesh_kinds[VIRTUAL_DEPLOYMENT])
        add_deployment_fields(body, spec);

    gr_put(body, gr_share_new(gr_get(spec, "description")), "description");
    add_tags(body, spec, remote, "freeformTags");
    add_tags(body, spec, remote, "definedTags");
    if (!remote || !kind->parent)
        gr_put(body, gr_mesh_remote_name_new(object), kind->parent ? "name" : "displayName");
    if (remote)
        return body;
    gr_put(body, gr_share_new(gr_get(spec, "compartmentId")), "compartmentId");
    if (kind->parent)
        gr_set_text(body, gr_mesh_get_id(object, kind->parent), gr_mesh_id_field(kind->parent).text);
    else
        gr_put(body, gr_json_copy(gr_get(spec, "certificateAuthorities")), "certificateAuthorities");
    return body;
}
