/* From an object to the body of a request. */
#include "mesh.h"

/* A spec's one-of wrappers become their inner fields, and one that says which it was. */
static const struct wrapper {
    const char *key;
    const char *tag;
    const char *value;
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

    gr_each_of(wrapper, wrappers, GR_COUNT(wrappers)) {
        json_auto_t *inner = gr_share_new(gr_get(value, wrapper->key));
        if (!json_is_object(inner))
            continue;
        gr_remove(value, wrapper->key);
        gr_set_text(value, wrapper->value, wrapper->tag);
        gr_set_fields(value, inner);
    }
}

/* ids has an entry for each rule: a map by side for an access rule, and a list for a route rule. */
static const json_t *get_resolved_id(const json_t *ids, const struct reference *reference)
{
    const json_t *of_rule = json_array_get(ids, reference->rule);
    if (reference->side)
        return gr_get(of_rule, reference->side);
    return json_array_get(of_rule, reference->position);
}

/* Replaces each reference in the body's rules with the id that it led to. */
static void fill_in_ids(json_t *body, const json_t *ids)
{
    size_t count;
    gr_autofree struct reference *references = gr_mesh_rule_references_new(body, &count);
    gr_each_of(reference, references, count) {
        json_object_clear(reference->value);
        gr_put(reference->value, gr_share_new(get_resolved_id(ids, reference)),
               gr_mesh_id_field(reference->kind).text);
    }
}

/* The remote's tags stay: the service adds its own. */
static void add_tags(json_t *body, const json_t *spec, const json_t *remote, const char *key)
{
    json_auto_t *tags = json_object();
    gr_set_fields(tags, gr_get(remote, key));
    gr_set_fields(tags, gr_get(spec, key));
    if (json_object_size(tags))
        gr_put(body, gr_steal(tags), key);
}

static void add_deployment_fields(json_t *body, const json_t *spec)
{
    const json_t *listeners = gr_get(spec, "listener");
    gr_put(body, listeners ? gr_json_copy(listeners) : json_array(), "listeners");

    const json_t *discovery = gr_get(spec, "serviceDiscovery");
    if (gr_streq(gr_get_str(discovery, "type"), "DNS"))
        gr_put(body, gr_json_copy(discovery), "serviceDiscovery");
    else
        gr_set_text(body, "DISABLED", "serviceDiscovery", "type");
}

json_t *gr_mesh_remote_name_new(const json_t *object)
{
    const char *given = gr_or(gr_get_str(object, "spec", "name"), gr_get_text(object, "spec", "displayName"));
    if (*given)
        return gr_string_new(given);
    return gr_string_format_new("%s/%s", gr_namespace_of(object), gr_name_of(object));
}

/* An update leaves a field that it omits as it was, so what the spec has dropped is sent as empty. */
static void add_kind_fields(json_t *body, const struct mesh_kind *kind, const json_t *object)
{
    const json_t *spec = gr_get(object, "spec");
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
}

static void add_creation_fields(json_t *body, const struct mesh_kind *kind, const json_t *object)
{
    if (kind->parent)
        gr_put(body, gr_mesh_remote_name_new(object), "name");
    gr_put(body, gr_share_new(gr_get(object, "spec", "compartmentId")), "compartmentId");

    if (kind->parent)
        gr_set_text(body, gr_mesh_get_id(object, kind->parent), gr_mesh_id_field(kind->parent).text);
    else
        gr_put(body, gr_json_copy(gr_get(object, "spec", "certificateAuthorities")), "certificateAuthorities");
}

json_t *gr_mesh_body_new(const struct mesh_kind *kind, const json_t *object, const json_t *remote)
{
    const json_t *spec = gr_get(object, "spec");
    json_t *body = json_object();
    add_kind_fields(body, kind, object);

    gr_put(body, gr_share_new(gr_get(spec, "description")), "description");
    add_tags(body, spec, remote, "freeformTags");
    add_tags(body, spec, remote, "definedTags");
    if (!kind->parent) /* only a mesh can be renamed */
        gr_put(body, gr_mesh_remote_name_new(object), "displayName");

    if (!remote)
        add_creation_fields(body, kind, object);
    return body;
}
