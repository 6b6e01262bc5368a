/* Answers discovery and reads for a cluster that is only a set of objects. */
#include <grapnel/kube/offline.h>

#include "internal.h"

struct gr_cluster *gr_cluster_offline_new(const struct gr_schemas *schemas, const json_t *objects)
{
    gr_auto_cluster *cluster = gr_cluster_new(NULL, NULL);
    if (!cluster)
        return NULL;
    cluster->offline = gr_new(struct offline);
    if (!cluster->offline)
        return NULL;

    cluster->offline->schemas = schemas;
    gr_index_begin(&cluster->offline->index);
    gr_each(object, objects)
        gr_offline_add(cluster, object);
    return gr_steal(cluster);
}

bool gr_cluster_is_offline(const struct gr_cluster *cluster)
{
    return cluster->offline != NULL;
}

const struct gr_schemas *gr_offline_get_schemas(const struct gr_cluster *cluster)
{
    return cluster->offline->schemas;
}

void gr_offline_add(struct gr_cluster *cluster, const json_t *object)
{
    gr_index_add(&cluster->offline->index, object);
}

size_t gr_offline_count(const struct gr_cluster *cluster)
{
    return json_array_size(cluster->offline->index.objects);
}

void gr_offline_truncate(struct gr_cluster *cluster, size_t count)
{
    while (gr_offline_count(cluster) > count)
        gr_index_remove_last(&cluster->offline->index);
}

bool gr_offline_has_namespace(const struct gr_cluster *cluster, const char *name)
{
    struct object_query query = {.group = "", .kind = "Namespace", .name = name};
    json_auto_t *found = gr_index_find_new(&cluster->offline->index, query);
    return json_array_size(found) > 0;
}

/* The handler cnr works on this kind, so its scope is known even without its CRD. */
static bool is_node_resource(const char *group, const char *kind)
{
    return gr_streq(group, "node.katalyst.kubewharf.io") && gr_streq(kind, "CustomNodeResource");
}

bool gr_is_known_cluster_scoped(const char *group, const char *kind)
{
    struct gr_kind known;
    if (gr_find_kind(NULL, group, NULL, kind, &known))
        return !known.namespaced;
    return is_node_resource(group, kind);
}

static bool find_in_version(const struct gr_schemas *schemas, const char *group, const char *version,
                            const char *kind_or_plural, struct gr_kind *out)
{
    if (gr_find_kind(schemas, group, version, kind_or_plural, out))
        return true;
    return gr_find_resource(schemas, group, version, kind_or_plural, out);
}

/* A version that is not known gets the benefit of the doubt. */
static bool describe(struct gr_kube *kube, struct gr_ref ref, struct gr_resource *out)
{
    const struct gr_schemas *schemas = kube->cluster->offline->schemas;
    struct gr_group_version type = gr_split_api_version(ref.api_version);
    struct gr_kind known;
    bool is_known_version = find_in_version(schemas, type.group, type.version, ref.kind, &known);
    if (!is_known_version && !find_in_version(schemas, type.group, NULL, ref.kind, &known))
        return false;

    const char *version = is_known_version ? known.version : type.version;
    *out = (struct gr_resource){
        .api_version = gr_kube_format(kube, "%s", gr_join_api_version(type.group, version).text),
        .kind = known.kind,
        .plural = known.plural,
        .namespaced = known.namespaced,
        .has_status = !is_known_version || gr_has_subresource(schemas, &known, "status"),
    };
    return true;
}

static void guess(struct gr_kube *kube, struct gr_ref ref, struct gr_resource *out)
{
    /* If the reference gave a plural, an object shows which kind that is. */
    struct gr_group_version type = gr_split_api_version(ref.api_version);
    const json_t *example = gr_index_get_by_plural(&kube->cluster->offline->index, type.group, ref.kind);
    if (example)
        ref = gr_ref_of(example);

    *out = (struct gr_resource){
        .api_version = gr_kube_format(kube, "%s", ref.api_version),
        .kind = gr_kube_format(kube, "%s", ref.kind),
        .plural = gr_kube_format(kube, "%s", gr_guess_plural(ref.kind).text),
        .namespaced = !is_node_resource(type.group, ref.kind),
        .has_status = true,
    };
}

/* Every kind is taken to be served. */
void gr_offline_discover(struct gr_kube *kube, struct gr_ref ref, struct gr_resource *out)
{
    if (!describe(kube, ref, out))
        guess(kube, ref, out);
}

static json_t *as_stored_new(const json_t *object, const struct gr_resource *resource)
{
    json_t *stored = gr_json_copy(object);
    gr_put_default(stored, gr_string_format_new("uid-of-%s", gr_name_of(object)), "metadata", "uid");
    gr_set_text(stored, resource->namespaced ? gr_index_namespace_of(object) : NULL, "metadata", "namespace");
    return stored;
}

/* Every namespace exists, with the label that the API server gives it. */
static void complete_namespace(json_t *found, const char *name)
{
    struct gr_ref namespace = {.api_version = "v1", .kind = "Namespace", .name = name};
    if (json_array_size(found) == 0)
        json_array_append_new(found, gr_object_new(namespace));
    gr_set_text(json_array_get(found, 0), name, "metadata", "labels", GR_NAMESPACE_NAME_LABEL);
}

json_t *gr_offline_list_new(struct gr_kube *kube, struct gr_ref ref, const json_t *selector)
{
    struct gr_resource resource;
    gr_offline_discover(kube, ref, &resource);

    struct gr_group_version type = gr_split_api_version(ref.api_version);
    struct object_query query = {.group = type.group, .kind = resource.kind, .name = ref.name, .selector = selector};
    if (resource.namespaced && !gr_is_empty(ref.namespace))
        query.namespace = ref.namespace;

    json_auto_t *matches = gr_index_find_new(&kube->cluster->offline->index, query);
    json_t *found = json_array();
    gr_each(object, matches) {
        if (ref.name) /* of several with that name, the last one counts */
            json_array_clear(found);
        json_array_append_new(found, as_stored_new(object, &resource));
    }

    if (ref.name && !*type.group && gr_streq(resource.kind, "Namespace"))
        complete_namespace(found, ref.name);
    return found;
}
