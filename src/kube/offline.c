/* A cluster that is only a list of objects, for trying rules without one. */
#include "internal.h"

#include <strings.h>

static bool is_cluster_scoped(const char *kind)
{
    return gr_is_one_of(kind, "Namespace", "Node", "PersistentVolume", "ClusterRole", "ClusterRoleBinding",
                        "CustomResourceDefinition", "StorageClass", "PriorityClass", "IngressClass", "RuntimeClass",
                        "APIService", "CSIDriver", "CertificateSigningRequest", "CustomNodeResource");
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

void gr_offline_discover(struct gr_kube *kube, struct gr_ref ref, struct gr_resource *out)
{
    struct gr_group_version type = gr_split_api_version(ref.api_version);
    *out = (struct gr_resource){
        gr_keep_format(kube, "%s", ref.api_version), gr_keep_format(kube, "%s", ref.kind),
        gr_keep_format(kube, "%s", gr_guess_plural(ref.kind).text), !is_cluster_scoped(ref.kind), true};
    gr_each(object, kube->cluster->offline) {
        const json_t *names = gr_get(object, "spec", "names");
        if (gr_streq(gr_get_str(object, "spec", "group"), type.group) &&
            gr_is_one_of(ref.kind, gr_kind_of(names), gr_get_text(names, "plural"))) {
            *out = (struct gr_resource){
                out->api_version, gr_kind_of(names), gr_get_text(names, "plural"),
                gr_streq(gr_get_str(object, "spec", "scope"), "Namespaced"), true};
            return;
        }
        if (gr_is_in_group(gr_api_version_of(object), type.group) &&
            gr_streq(gr_guess_plural(gr_kind_of(object)).text, ref.kind))
            *out = (struct gr_resource){
                gr_api_version_of(object), gr_kind_of(object), gr_keep_format(kube, "%s", ref.kind),
                !is_cluster_scoped(gr_kind_of(object)), true};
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
        gr_put_text(stored, resource.namespaced ? namespace : NULL, "metadata", "namespace");
        json_array_insert_new(found, ref.name ? 0 : json_array_size(found), stored); /* by name, the last wins */
    }
    if (ref.name && gr_streq(resource.kind, "Namespace")) { /* every namespace exists */
        if (!json_array_size(found))
            json_array_append_new(found, gr_object_new((struct gr_ref){"v1", "Namespace", .name = ref.name}));
        gr_put_text(json_array_get(found, 0), ref.name, "metadata", "labels", "kubernetes.io/metadata.name");
    }
    return found;
}
