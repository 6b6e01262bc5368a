/* Hides the differences between Cluster API's v1beta1 and v1beta2: in references, owners, pause and readiness. */
#include <grapnel/capi/cluster.h>

/* The Cluster API object of that kind and name in another object's namespace. Without a name there is none. */
static bool find_beside(struct gr_kube *kube, const json_t *object, const char *kind, const char *name,
                        const json_t **out, gr_error *err)
{
    *out = NULL;
    if (gr_is_empty(name))
        return true;
    struct gr_ref ref = {.api_version = GR_CAPI, .kind = kind, .namespace = gr_namespace_of(object), .name = name};
    return gr_kube_find(kube, ref, out, err);
}

bool gr_capi_find_owner(struct gr_kube *kube, const json_t *object, const char *kind, const json_t **out, gr_error *err)
{
    const char *name = gr_get_str(gr_get_owner(object, GR_CAPI_GROUP, kind), "name");
    return find_beside(kube, object, kind, name, out, err);
}

bool gr_capi_find_cluster(struct gr_kube *kube, const json_t *object, const json_t **out, gr_error *err)
{
    return find_beside(kube, object, "Cluster", gr_get_label(object, GR_CLUSTER_NAME_LABEL), out, err);
}

/* A number that is higher for a better version. v1beta2 has the major 1, the maturity BETA and the minor 2. */
static int64_t rank(const char *version)
{
    enum {
        ALPHA,
        BETA,
        STABLE
    };
    const int64_t base = 10000; /* each part is one digit in this base, and is cut to fit */

    if (*version == 'v')
        version++;
    char *rest;
    int64_t major = strtol(version, &rest, 10) % base;

    int64_t maturity = STABLE;
    if (gr_starts_with(rest, "alpha")) {
        maturity = ALPHA;
        rest += strlen("alpha");
    } else if (gr_starts_with(rest, "beta")) {
        maturity = BETA;
        rest += strlen("beta");
    }

    int64_t minor = strtol(rest, NULL, 10) % base;
    return (maturity * base + major) * base + minor;
}

struct gr_name gr_capi_best_version(const char *versions)
{
    struct gr_name copy;
    gr_print(copy.text, sizeof copy.text, "%s", versions);

    struct gr_name best = {""};
    for (char *rest = copy.text; rest;) {
        const char *version = strsep(&rest, "_");
        if (*version && (!*best.text || rank(version) > rank(best.text)))
            gr_print(best.text, sizeof best.text, "%s", version);
    }
    return best;
}

/* A provider's CRD says in a label which of its versions follow each version of Cluster API's contract. */
static bool find_contract_versions(struct gr_kube *kube, const char *group, const char *plural, const char **versions,
                                   gr_error *err)
{
    struct gr_ref ref = {
        .api_version = "apiextensions.k8s.io/v1",
        .kind = "CustomResourceDefinition",
        .name = gr_kube_format(kube, "%s.%s", plural, group),
    };
    const json_t *crd = gr_kube_get_metadata(kube, ref, err);
    if (!crd) {
        /* A caller would take GR_NOT_FOUND to mean that the object itself is gone. */
        gr_kind kind = err->kind == GR_NOT_FOUND ? GR_NO_KIND : err->kind;
        return gr_fail(err, kind, "%s", err->text);
    }

    *versions = gr_or(gr_get_label(crd, GR_CAPI_GROUP "/v1beta2"), gr_get_label(crd, GR_CAPI_GROUP "/v1beta1"));
    return true;
}

bool gr_capi_resolve(struct gr_kube *kube, const json_t *holder, const json_t *reference, struct gr_ref *out,
                     gr_error *err)
{
    /* Cluster API allows no reference across namespaces, so one that the reference names is ignored. */
    *out = (struct gr_ref){
        .api_version = gr_api_version_of(reference),
        .kind = gr_kind_of(reference),
        .namespace = gr_namespace_of(holder),
        .name = gr_get_text(reference, "name"),
    };
    if (*out->api_version)
        return true;

    const char *group = gr_get_text(reference, "apiGroup");
    out->api_version = gr_kube_format(kube, "%s/*", group); /* a star is the best version that is served */
    struct gr_resource served;
    if (!gr_kube_discover(kube, *out, &served, err))
        return false;

    const char *versions;
    if (!find_contract_versions(kube, group, served.plural, &versions, err))
        return false;
    if (gr_is_empty(versions))
        out->api_version = served.api_version;
    else
        out->api_version = gr_kube_format(kube, "%s/%s", group, gr_capi_best_version(versions).text);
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
    if (gr_is_empty(provider_id) || gr_ends_with(provider_id, "/"))
        return NULL;

    size_t scheme_len = strcspn(provider_id, ":");
    if (scheme_len == 0 || !gr_starts_with(provider_id + scheme_len, "://"))
        return NULL;
    return strrchr(provider_id, '/') + 1;
}
