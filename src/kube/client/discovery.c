/* Finds a kind's plural, scope and version in the API server's discovery documents. */
#include <grapnel/base/clock.h>

#include "internal.h"

#include <strings.h>

#define DISCOVERY_LIFE (5 * GR_MINUTE)

/* The functions that take this succeed also where the kind is absent. found->kind is then still NULL. */
struct search {
    struct gr_kube *kube;
    const char *kind;
    bool bypasses_cache;
    struct gr_resource *found;
};

static json_t *fetch_document_new(struct gr_kube *kube, const char *path, gr_error *err)
{
    struct gr_projection *needed = gr_projection_new();
    struct gr_projection *resource = gr_project_items(gr_project(needed, "resources"));
    gr_each_text(key, "name", "kind", "namespaced", "shortNames", "verbs")
        gr_project_all(resource, *key);
    gr_project_all(needed, "versions");
    gr_project_all(needed, "groups");

    struct gr_kube_request request = {.method = "GET", .path = path, .projection = needed};
    json_t *document = gr_kube_send_new(kube, &request, err);
    gr_projection_free(needed);
    return document;
}

/* A discovery document, lent by the session. It is empty if the server has none at that path. */
static const json_t *get_document(const struct search *search, const char *path, gr_error *err)
{
    struct gr_cache *cache = search->kube->cluster->discovery;
    json_t *document = NULL;
    if (!search->bypasses_cache)
        document = gr_cache_find_new(cache, path);
    if (document)
        return gr_put_complete_in_session(search->kube, document, err);

    document = fetch_document_new(search->kube, path, err);
    if (document)
        gr_cache_store(cache, path, document, 0, DISCOVERY_LIFE);
    else if (err->kind == GR_NO_KIND)
        document = json_object();
    else
        return NULL;
    return gr_put_complete_in_session(search->kube, document, err);
}

static bool is_called(const json_t *resource, const char *kind)
{
    const char *plural = gr_get_text(resource, "name");
    bool is_subresource = strchr(plural, '/') != NULL;
    if (is_subresource)
        return false;
    return strcasecmp(plural, kind) == 0 || strcasecmp(gr_kind_of(resource), kind) == 0 ||
           gr_list_has(gr_get(resource, "shortNames"), kind);
}

static bool search_version(const struct search *search, const char *api_version, gr_error *err)
{
    const json_t *document = get_document(search, gr_api_root(api_version).text, err);
    if (!document)
        return false;

    const json_t *resources = gr_get(document, "resources");
    gr_each(resource, resources) {
        if (!is_called(resource, search->kind))
            continue;
        const char *plural = gr_get_text(resource, "name");
        *search->found = (struct gr_resource){
            .api_version = gr_kube_format(search->kube, "%s", api_version),
            .kind = gr_kind_of(resource),
            .plural = plural,
            .namespaced = gr_get_bool(resource, "namespaced"),
            .has_status = gr_get_item(resources, "name", gr_kube_format(search->kube, "%s/status", plural)) != NULL,
            .is_never_stored = !gr_list_has(gr_get(resource, "verbs"), "list"),
        };
        break;
    }
    return true;
}

/* The server lists a group's versions best first. */
static bool search_group(const struct search *search, const json_t *group, gr_error *err)
{
    gr_each(version, gr_get(group, "versions")) {
        if (search->found->kind)
            break;
        if (!search_version(search, gr_get_text(version, "groupVersion"), err))
            return false;
    }
    return true;
}

static bool search_everywhere(const struct search *search, gr_error *err)
{
    if (!search_version(search, "v1", err))
        return false;
    const json_t *index = get_document(search, "/apis", err);
    if (!index)
        return false;

    gr_error ignored; /* one broken extension must not hide the other groups */
    gr_each(group, gr_get(index, "groups"))
        search_group(search, group, &ignored);
    return true;
}

static bool search_in(const struct search *search, const char *api_version, gr_error *err)
{
    if (gr_is_empty(api_version))
        return search_everywhere(search, err);

    /* Both parts go into a URL. */
    struct gr_group_version type = gr_split_api_version(api_version);
    bool is_any_version = gr_streq(type.version, "*");
    if ((*type.group && !gr_is_dns_name(type.group)) || (!is_any_version && !gr_is_dns_label(type.version)))
        return gr_fail(err, GR_INVALID, "\"%s\" is not an apiVersion", api_version);

    if (!is_any_version)
        return search_version(search, gr_join_api_version(type.group, type.version).text, err);
    if (!*type.group)
        return search_version(search, "v1", err);

    const json_t *group = get_document(search, gr_kube_format(search->kube, "/apis/%s", type.group), err);
    if (!group)
        return false;
    return search_group(search, group, err);
}

/* A kind that the cached documents lack may have been installed since, so that is asked once more. */
static bool search_cache_then_server(struct search *search, const char *api_version, gr_error *err)
{
    if (!search_in(search, api_version, err))
        return false;
    if (search->found->kind)
        return true;

    search->bypasses_cache = true;
    return search_in(search, api_version, err);
}

bool gr_kube_discover(struct gr_kube *kube, struct gr_ref ref, struct gr_resource *out, gr_error *err)
{
    *out = (struct gr_resource){0};
    struct search search = {.kube = kube, .kind = gr_or(ref.kind, ""), .found = out};
    if (kube->cluster->offline)
        gr_offline_discover(kube, ref, out);
    else if (!search_cache_then_server(&search, ref.api_version, err))
        return gr_wrap(err, "discover %s", search.kind);

    out->group = gr_kube_format(kube, "%s", gr_split_api_version(gr_or(out->api_version, "")).group);

    /* Callers act on GR_NO_KIND, so a search that was cut short must not give it. */
    if (gr_memory_failed())
        return gr_fail_memory(err);
    if (out->kind)
        return true;
    if (gr_is_empty(ref.api_version))
        return gr_fail(err, GR_NO_KIND, "the cluster does not serve %s", search.kind);
    return gr_fail(err, GR_NO_KIND, "the cluster does not serve %s in %s", search.kind, ref.api_version);
}

struct gr_key gr_key_in(const struct gr_resource *resource, const char *namespace, const char *name)
{
    return (struct gr_key){
        .group = resource->group,
        .resource = resource->plural,
        .namespace = resource->namespaced ? gr_or(namespace, "") : "",
        .name = gr_or(name, ""),
    };
}
