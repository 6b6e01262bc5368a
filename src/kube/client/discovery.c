#include <grapnel/base/clock.h>

#include "internal.h"

#include <strings.h>

#define DISCOVERY_LIFE (5 * GR_MINUTE)

struct search {
    struct gr_kube *kube;
    const char *kind;
    bool fresh; /* bypass the cache */
    struct gr_resource *out;
};

/* A discovery document; empty if the server has none at that path. */
static const json_t *get_document(const struct search *s, const char *path, gr_error *err)
{
    struct gr_cache *cache = s->kube->cluster->discovery;
    json_t *document = s->fresh ? NULL : gr_cache_find_new(cache, path);
    if (document)
        return gr_put_in_session(s->kube, document);

    struct gr_projection *needed = gr_projection_new();
    struct gr_projection *resource = gr_project_items(gr_project(needed, "resources"));
    gr_each_text(key, "name", "kind", "namespaced", "shortNames")
        gr_project_all(resource, *key);
    gr_project_all(needed, "versions");
    gr_project_all(needed, "groups");
    document = gr_kube_send_new(s->kube, &(struct gr_kube_request){"GET", path, .projection = needed}, err);
    gr_projection_free(needed);
    if (!document && err->kind == GR_NO_KIND)
        return gr_put_in_session(s->kube, json_object());
    gr_cache_store(cache, path, document, 0, DISCOVERY_LIFE);
    return gr_put_in_session(s->kube, document);
}

static bool answers_to(const json_t *resource, const char *kind)
{
    const char *plural = gr_get_text(resource, "name");
    return !strchr(plural, '/') &&
           (strcasecmp(plural, kind) == 0 || strcasecmp(gr_kind_of(resource), kind) == 0 ||
            gr_list_has(gr_get(resource, "shortNames"), kind));
}

/* The searches succeed with s->out->kind still NULL where the kind is absent. */
static bool search_version(const struct search *s, const char *api_version, gr_error *err)
{
    const char *root = strchr(api_version, '/') ? "apis" : "api";
    const json_t *document = get_document(s, gr_kube_format(s->kube, "/%s/%s", root, api_version), err);
    const json_t *resources = gr_get(document, "resources");
    gr_each(resource, resources) {
        if (!answers_to(resource, s->kind))
            continue;
        const char *plural = gr_get_text(resource, "name");
        *s->out = (struct gr_resource){
            .api_version = gr_kube_format(s->kube, "%s", api_version),
            .kind = gr_kind_of(resource),
            .plural = plural,
            .namespaced = gr_get_bool(resource, "namespaced"),
            .has_status = gr_get_item(resources, "name", gr_kube_format(s->kube, "%s/status", plural)),
        };
        break;
    }
    return document != NULL;
}

/* The server lists a group's versions best first. */
static bool search_versions(const struct search *s, const json_t *group, gr_error *err)
{
    gr_each(version, gr_get(group, "versions"))
        if (!s->out->kind && !search_version(s, gr_get_text(version, "groupVersion"), err))
            return false;
    return group != NULL;
}

static bool search_everywhere(const struct search *s, gr_error *err)
{
    const json_t *index = search_version(s, "v1", err) ? get_document(s, "/apis", err) : NULL;
    gr_error ignored; /* one broken extension must not hide the other groups */
    gr_each(group, gr_get(index, "groups"))
        search_versions(s, group, &ignored);
    return index != NULL;
}

static bool search(const struct search *s, const char *api_version, gr_error *err)
{
    if (gr_is_empty(api_version))
        return search_everywhere(s, err);
    struct gr_group_version type = gr_split_api_version(api_version);
    bool any_version = gr_streq(type.version, "*");
    if ((*type.group && !gr_is_dns_name(type.group)) || (!any_version && !gr_is_dns_label(type.version)))
        return gr_fail(err, GR_INVALID, "\"%s\" is not an apiVersion", api_version);
    if (!any_version || !*type.group)
        return search_version(s, gr_join_api_version(type.group, any_version ? "v1" : type.version).text, err);
    return search_versions(s, get_document(s, gr_kube_format(s->kube, "/apis/%s", type.group), err), err);
}

bool gr_kube_discover(struct gr_kube *kube, struct gr_ref ref, struct gr_resource *out, gr_error *err)
{
    *out = (struct gr_resource){0};
    if (kube->cluster->offline)
        gr_offline_discover(kube, ref, out);
    struct search s = {.kube = kube, .kind = gr_or(ref.kind, ""), .out = out};
    for (int attempt = 0; attempt < 2 && !out->kind; attempt++, s.fresh = true)
        if (!search(&s, ref.api_version, err) && !gr_memory_failed())
            return gr_wrap(err, "discover %s", s.kind);
    if (gr_memory_failed())
        return gr_fail_memory(err);
    return out->kind || gr_fail(err, GR_NO_KIND, "the cluster does not serve %s%s%s", s.kind,
                                gr_is_empty(ref.api_version) ? "" : " in ", gr_or(ref.api_version, ""));
}
