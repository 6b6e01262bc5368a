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
        const json_t *names = gr_get(object, "spec", "names");
        if (gr_streq(gr_get_str(object, "spec", "group"), type.group) &&
            gr_is_one_of(ref.kind, gr_kind_of(names), gr_get_text(names, "plural"))) {
            *out = (struct gr_resource){
                out->api_version, gr_kind_of(names), gr_get_text(names, "plural"),
                gr_streq(gr_get_str(object, "spec", "scope"), "Namespaced"), declares_status(object, type.version)};
            return;
        }
        if (gr_is_in_group(gr_api_version_of(object), type.group) &&
            gr_streq(gr_guess_plural(gr_kind_of(object)).text, ref.kind))
            *out = (struct gr_resource){
                gr_api_version_of(object), gr_kind_of(object), gr_kube_format(kube, "%s", ref.kind),
                !gr_is_known_cluster_scoped(type.group, gr_kind_of(object)), true};
    }
}

json_t *gr_offline_list_new(struct gr_kube *kube, struct gr_ref ref, const json_t *selector)
{
    struct gr_resource resource;
    gr_offline_discover(kube, ref, &resource);
    json_t *found = json_array();
    gr_each(object, kube->cluster->offline) {
        const char *namespace = gr_or(gr_namespace_of(object), "default");
        if (!gr_streq(gr_kind_of(object), resource.kind) || (ref.name && !gr_streq(gr_name_of(object), ref.name)) ||
            !gr_is_in_group(gr_api_version_of(object), gr_split_api_version(ref.api_version).group) ||
            (resource.namespaced && !gr_is_empty(ref.namespace) && !gr_streq(namespace, ref.namespace)) ||
            !gr_selector_matches(selector, gr_get(object, "metadata", "labels")))
            continue;
        json_t *stored = gr_json_copy(object);
        gr_put_default(stored, gr_string_format_new("uid-of-%s", gr_name_of(object)), "metadata", "uid");
        gr_set_text(stored, resource.namespaced ? namespace : NULL, "metadata", "namespace");
        json_array_insert_new(found, ref.name ? 0 : json_array_size(found), stored); /* by name, the last wins */
    }
    bool is_namespace = gr_is_in_group(ref.api_version, "") && gr_streq(resource.kind, "Namespace");
    if (ref.name && is_namespace) { /* every namespace exists */
        if (!json_array_size(found))
            json_array_append_new(found, gr_object_new((struct gr_ref){"v1", "Namespace", .name = ref.name}));
        gr_set_text(json_array_get(found, 0), ref.name, "metadata", "labels", "kubernetes.io/metadata.name");
    }
    return found;
}
