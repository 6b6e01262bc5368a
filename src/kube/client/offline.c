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
    cluster->offline->kinds.value_size = sizeof(struct gr_served_kind);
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
    return json_array_size(cluster->offline->index.entries);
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

static struct gr_served_kind search_schemas(const struct gr_schemas *schemas, const char *api_version,
                                            const char *kind_or_plural)
{
    struct gr_group_version type = gr_split_api_version(api_version);
    struct gr_kind kind;
    if (!gr_find_kind(schemas, type.group, type.version, kind_or_plural, &kind) &&
        !gr_find_resource(schemas, type.group, type.version, kind_or_plural, &kind))
        return (struct gr_served_kind){0};

    return (struct gr_served_kind){
        .is_described = true,
        .has_status = gr_has_subresource(schemas, &kind, "status"),
        .kind = kind,
    };
}

/* A search reads the whole table, and every object needs several. */
static struct gr_served_kind find_served(struct offline *offline, const char *api_version, const char *kind_or_plural)
{
    gr_auto_buf key = {0};
    gr_buf_add_text(&key, api_version);
    gr_buf_add_char(&key, ' ');
    gr_buf_add_text(&key, kind_or_plural);
    const struct gr_served_kind *known = gr_map_find(&offline->kinds, gr_buf_text(&key));
    if (known)
        return *known;

    struct gr_served_kind found = search_schemas(offline->schemas, api_version, kind_or_plural);
    if (key.failed)
        return found;
    struct gr_served_kind *slot = gr_map_ensure(&offline->kinds, key.data);
    if (slot)
        *slot = found;
    return found;
}

struct gr_served_kind gr_served_kind_of(const struct gr_cluster *cluster, const json_t *object)
{
    struct gr_served_kind served = find_served(cluster->offline, gr_api_version_of(object), gr_kind_of(object));
    if (!gr_streq(served.kind.kind, gr_kind_of(object)))
        return (struct gr_served_kind){0};
    return served;
}

static bool describe(struct gr_kube *kube, struct gr_ref ref, struct gr_resource *out)
{
    struct gr_group_version type = gr_split_api_version(ref.api_version);
    struct gr_served_kind served = find_served(kube->cluster->offline, ref.api_version, ref.kind);
    const char *version = served.kind.version;

    /* A version that is not known gets the benefit of the doubt. */
    if (!served.is_described) {
        served = find_served(kube->cluster->offline, gr_join_api_version(type.group, "*").text, ref.kind);
        served.has_status = true;
        version = type.version;
    }
    if (!served.is_described)
        return false;

    *out = (struct gr_resource){
        .api_version = gr_kube_format(kube, "%s", gr_join_api_version(type.group, version).text),
        .kind = served.kind.kind,
        .plural = served.kind.plural,
        .namespaced = served.kind.namespaced,
        .has_status = served.has_status,
    };
    return true;
}

static void guess(struct gr_kube *kube, struct gr_ref ref, struct gr_resource *out)
{
    /* If the reference gave a plural, an object shows which kind that is. */
    struct gr_group_version type = gr_split_api_version(ref.api_version);
    struct gr_ref example = gr_index_get_by_plural(&kube->cluster->offline->index, type.group, ref.kind);
    if (*example.kind)
        ref = example;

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

static void complete(json_t *object, const struct gr_resource *resource)
{
    gr_put_default(object, gr_string_format_new("uid-of-%s", gr_name_of(object)), "metadata", "uid");
    gr_set_text(object, resource->namespaced ? gr_index_namespace_of(object) : NULL, "metadata", "namespace");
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
        complete(object, &resource);
        json_array_append(found, object);
    }

    if (ref.name && !*type.group && gr_streq(resource.kind, "Namespace"))
        complete_namespace(found, ref.name);
    return found;
}
