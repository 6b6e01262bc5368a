/* A cluster that is only a list of objects, for trying rules without one. */
#include "internal.h"

#include <strings.h>

static const struct {
    const char *group;
    const char *const *kinds;
} cluster_scoped[] = {
    {"", GR_STRINGS("Namespace", "Node", "PersistentVolume")},
    {"apiextensions.k8s.io", GR_STRINGS("CustomResourceDefinition")},
    {"apiregistration.k8s.io", GR_STRINGS("APIService")},
    {"certificates.k8s.io", GR_STRINGS("CertificateSigningRequest")},
    {"networking.k8s.io", GR_STRINGS("IngressClass")},
    {"node.k8s.io", GR_STRINGS("RuntimeClass")},
    {"node.katalyst.kubewharf.io", GR_STRINGS("CustomNodeResource")},
    {"rbac.authorization.k8s.io", GR_STRINGS("ClusterRole", "ClusterRoleBinding")},
    {"scheduling.k8s.io", GR_STRINGS("PriorityClass")},
    {"storage.k8s.io", GR_STRINGS("CSIDriver", "StorageClass")},
};

bool gr_is_known_cluster_scoped(const char *group, const char *kind)
{
    for (size_t i = 0; i < GR_COUNT(cluster_scoped); i++)
        if (gr_streq(cluster_scoped[i].group, group))
            return gr_index_of(kind, cluster_scoped[i].kinds) >= 0;
    return false;
}

struct gr_cluster *gr_cluster_offline_new(json_t *objects)
{
    struct gr_cluster *cluster = gr_cluster_new(NULL, NULL);
    if (cluster)
        cluster->offline = json_incref(objects);
    return cluster;
}

bool gr_cluster_is_offline(const struct gr_cluster *cluster)
{
    return cluster->offline != NULL;
}

/* A version that the CRD does not list gets the benefit of the doubt. */
static bool declares_status(const json_t *crd, const char *version)
{
    const json_t *declared = gr_get_item(gr_get(crd, "spec", "versions"), "name", version);
    return !declared || gr_is_set(gr_get(declared, "subresources", "status"));
}

static bool defines(const json_t *crd, const char *group, const char *kind_or_plural)
{
    const json_t *names = gr_get(crd, "spec", "names");
    return gr_streq(gr_get_str(crd, "spec", "group"), group) &&
           gr_is_one_of(kind_or_plural, gr_kind_of(names), gr_get_text(names, "plural"));
}

static bool has_plural(const json_t *object, const char *group, const char *plural)
{
    return gr_is_in_group(gr_api_version_of(object), group) &&
           gr_streq(gr_guess_plural(gr_kind_of(object)).text, plural);
}

/* Every kind is taken to be served. A CRD among the objects says the rest, and without one it is guessed. */
void gr_offline_discover(struct gr_kube *kube, struct gr_ref ref, struct gr_resource *out)
{
    struct gr_group_version type = gr_split_api_version(ref.api_version);
    *out = (struct gr_resource){
        .api_version = gr_kube_format(kube, "%s", ref.api_version),
        .kind = gr_kube_format(kube, "%s", ref.kind),
        .plural = gr_kube_format(kube, "%s", gr_guess_plural(ref.kind).text),
        .namespaced = !gr_is_known_cluster_scoped(type.group, ref.kind),
        .has_status = true,
    };

    gr_each(object, kube->cluster->offline) {
        if (defines(object, type.group, ref.kind)) {
            out->kind = gr_get_text(object, "spec", "names", "kind");
            out->plural = gr_get_text(object, "spec", "names", "plural");
            out->namespaced = gr_streq(gr_get_str(object, "spec", "scope"), "Namespaced");
            out->has_status = declares_status(object, type.version);
            return;
        }

        /* The reference gave a plural, and this object shows which kind that is. */
        if (has_plural(object, type.group, ref.kind)) {
            out->api_version = gr_api_version_of(object);
            out->kind = gr_kind_of(object);
            out->plural = gr_kube_format(kube, "%s", ref.kind);
            out->namespaced = !gr_is_known_cluster_scoped(type.group, out->kind);
        }
    }
}

static const char *get_namespace(const json_t *object)
{
    return gr_or(gr_namespace_of(object), "default");
}

static bool is_selected(const json_t *object, struct gr_ref ref, const struct gr_resource *resource,
                        const json_t *selector)
{
    if (!gr_is_of_kind(object, gr_split_api_version(ref.api_version).group, resource->kind))
        return false;
    if (ref.name && !gr_streq(gr_name_of(object), ref.name))
        return false;
    if (resource->namespaced && !gr_is_empty(ref.namespace) && !gr_streq(get_namespace(object), ref.namespace))
        return false;
    return gr_selector_matches(selector, gr_get(object, "metadata", "labels"));
}

static json_t *as_stored_new(const json_t *object, const struct gr_resource *resource)
{
    json_t *stored = gr_json_copy(object);
    gr_put_default(stored, gr_string_format_new("uid-of-%s", gr_name_of(object)), "metadata", "uid");
    gr_set_text(stored, resource->namespaced ? get_namespace(object) : NULL, "metadata", "namespace");
    return stored;
}

/* Every namespace exists, with the label that the API server gives it. */
static void complete_namespace(json_t *found, const char *name)
{
    struct gr_ref namespace = {.api_version = "v1", .kind = "Namespace", .name = name};
    if (json_array_size(found) == 0)
        json_array_append_new(found, gr_object_new(namespace));
    gr_set_text(json_array_get(found, 0), name, "metadata", "labels", "kubernetes.io/metadata.name");
}

json_t *gr_offline_list_new(struct gr_kube *kube, struct gr_ref ref, const json_t *selector)
{
    struct gr_resource resource;
    gr_offline_discover(kube, ref, &resource);

    json_t *found = json_array();
    gr_each(object, kube->cluster->offline) {
        if (!is_selected(object, ref, &resource, selector))
            continue;
        if (ref.name) /* of several with that name, the last one counts */
            json_array_clear(found);
        json_array_append_new(found, as_stored_new(object, &resource));
    }

    if (ref.name && gr_is_in_group(ref.api_version, "") && gr_streq(resource.kind, "Namespace"))
        complete_namespace(found, ref.name);
    return found;
}
