#include <grapnel/capi/cluster.h>

bool gr_capi_find_owner(struct gr_kube *kube, const json_t *object, const char *kind, const json_t **out, gr_error *err)
{
    const char *name = gr_get_str(gr_get_owner(object, GR_CAPI_GROUP, kind), "name");
    *out = NULL;
    return !name || gr_kube_find(kube, (struct gr_ref){GR_CAPI, kind, gr_namespace_of(object), name}, out, err);
}

bool gr_capi_find_cluster(struct gr_kube *kube, const json_t *object, const json_t **out, gr_error *err)
{
    const char *name = gr_get_label(object, GR_CLUSTER_NAME_LABEL);
    *out = NULL;
    return gr_is_empty(name) ||
           gr_kube_find(kube, (struct gr_ref){GR_CAPI, "Cluster", gr_namespace_of(object), name}, out, err);
}

static int64_t rank(const char *version)
{
    char *rest;
    int64_t major = strtol(version + (*version == 'v'), &rest, 10) % 10000;
    int64_t maturity = gr_starts_with(rest, "alpha") ? 0 : (gr_starts_with(rest, "beta") ? 1 : 2);
    int64_t minor = strtol(rest + strspn(rest, "alphbet"), NULL, 10) % 10000;
    return (maturity * 10000 + major) * 10000 + minor;
}

struct gr_name gr_capi_best_version(const char *versions)
{
    struct gr_name best = {""}, list;
    char *rest = gr_print(list.text, sizeof list.text, "%s", versions);
    for (const char *version; (version = strsep(&rest, "_"));)
        if (*version && (!*best.text || rank(version) > rank(best.text)))
            gr_print(best.text, sizeof best.text, "%s", version);
    return best;
}

bool gr_capi_resolve(struct gr_kube *kube, const json_t *holder, const json_t *reference, struct gr_ref *out,
                     gr_error *err)
{
    *out = (struct gr_ref){
        gr_api_version_of(reference), gr_kind_of(reference), gr_namespace_of(holder), gr_get_text(reference, "name")};
    if (*out->api_version)
        return true;

    const char *group = gr_get_text(reference, "apiGroup");
    struct gr_resource served;
    out->api_version = gr_kube_format(kube, "%s/*", group);
    if (!gr_kube_discover(kube, *out, &served, err))
        return false;
    struct gr_ref definition = {
        "apiextensions.k8s.io/v1", "CustomResourceDefinition",
        .name = gr_kube_format(kube, "%s.%s", served.plural, group)};
    const json_t *crd = gr_kube_get_metadata(kube, definition, err);
    if (!crd) /* never GR_NOT_FOUND, which would be taken for the object's */
        return gr_fail(err, err->kind == GR_NOT_FOUND ? GR_NO_KIND : err->kind, "%s", err->text);
    const char *versions =
        gr_or(gr_get_label(crd, GR_CAPI_GROUP "/v1beta2"), gr_get_label(crd, GR_CAPI_GROUP "/v1beta1"));
    out->api_version = gr_is_empty(versions)
                           ? served.api_version
                           : gr_kube_format(kube, "%s/%s", group, gr_capi_best_version(versions).text);
    return true;
}

json_t *gr_capi_reference_new(const char *capi_version, const json_t *object)
{
    struct gr_ref ref = gr_ref_of(object);
    json_t *reference = json_pack("{s:s, s:s}", "kind", ref.kind, "name", ref.name);
    if (gr_ends_with(capi_version, "/v1beta1")) {
        gr_set_text(reference, ref.api_version, "apiVersion");
        gr_set_text(reference, ref.namespace, "namespace");
    } else {
        gr_set_text(reference, gr_split_api_version(ref.api_version).group, "apiGroup");
    }
    return reference;
}

bool gr_capi_is_paused(const json_t *cluster, const json_t *object)
{
    return gr_get_bool(cluster, "spec", "paused") || gr_get_annotation(object, GR_CAPI_GROUP "/paused");
}

const char *gr_capi_get_cluster_name(const json_t *object)
{
    const char *owner = gr_get_str(gr_get_owner(object, GR_CAPI_GROUP, "Cluster"), "name");
    return gr_or(owner, gr_get_label(object, GR_CLUSTER_NAME_LABEL));
}

bool gr_capi_refers_to(const json_t *reference, const char *group, const char *kind)
{
    const char *v1beta2_group = gr_get_str(reference, "apiGroup");
    if (v1beta2_group)
        return gr_streq(v1beta2_group, group) && gr_streq(gr_kind_of(reference), kind);
    return gr_is_of_kind(reference, group, kind);
}

bool gr_capi_has_infrastructure(const json_t *object, const char *kind)
{
    return gr_capi_refers_to(gr_get(object, "spec", "infrastructureRef"), GR_CAPI_INFRASTRUCTURE, kind);
}

const char *gr_capi_get_infrastructure_name(const json_t *object, const char *kind)
{
    if (!gr_capi_has_infrastructure(object, kind))
        return NULL;
    return gr_get_str(object, "spec", "infrastructureRef", "name");
}

bool gr_capi_is_infrastructure_ready(const json_t *cluster_or_machine)
{
    const json_t *status = gr_get(cluster_or_machine, "status");
    return gr_get_bool(status, "infrastructureReady") ||
           gr_get_bool(status, "initialization", "infrastructureProvisioned");
}

const char *gr_capi_get_instance_id(const char *provider_id)
{
    const char *colon = provider_id ? strchr(provider_id, ':') : NULL;
    if (colon == provider_id || !gr_starts_with(colon, "://") || gr_ends_with(provider_id, "/"))
        return NULL;
    return strrchr(provider_id, '/') + 1;
}
