/* Get, list and cached lookup. */
#include <grapnel/base/encoding.h>
#include <grapnel/json/text.h>

#include "internal.h"

#define AS_METADATA(kind) "application/json;as=" kind ";g=meta.k8s.io;v=v1,application/json"

enum {
    PAGE_OF_OBJECTS = 100,
    PAGE_OF_METADATA = 250,
    MAX_RESTARTS = 3
};

bool gr_kube_explain(struct gr_kube *kube, const char *verb, struct gr_ref ref, gr_error *err)
{
    if (err->kind == GR_NO_KIND) /* discovery may be out of date */
        gr_cache_clear(kube->cluster->discovery);
    return gr_wrap(err, "%s %s", verb, gr_describe(ref).text);
}

const json_t *gr_kube_lend(struct gr_kube *kube, json_t *value, gr_error *err)
{
    const json_t *kept = gr_put_in_session(kube, value);
    return !gr_memory_failed() || gr_fail_memory(err) ? kept : NULL;
}

static void set_type(json_t *object, const struct gr_resource *resource)
{
    gr_set_text(object, resource->api_version, "apiVersion");
    gr_set_text(object, resource->kind, "kind");
}

static const json_t *get_as(struct gr_kube *kube, struct gr_ref ref, const char *accept, gr_error *err)
{
    if (kube->cluster->offline) {
        json_auto_t *found = gr_offline_list_new(kube, ref, NULL);
        return json_array_size(found) || gr_fail(err, GR_NOT_FOUND, "%s does not exist", gr_describe(ref).text)
                   ? gr_kube_lend(kube, json_incref(json_array_get(found, 0)), err)
                   : NULL;
    }
    struct gr_resource resource;
    gr_auto_buf path = {0};
    if (!gr_kube_discover(kube, ref, &resource, err))
        return NULL;
    json_t *object = NULL;
    if (gr_kube_add_path(&path, &resource, ref.namespace, gr_or(ref.name, ""), err))
        object = gr_kube_send_new(kube, &(struct gr_kube_request){"GET", gr_buf_text(&path), .accept = accept}, err);
    if (!object) {
        ref.namespace = resource.namespaced ? ref.namespace : NULL;
        gr_kube_explain(kube, "get", ref, err);
        return NULL;
    }
    set_type(object, &resource);
    return gr_kube_lend(kube, object, err);
}

const json_t *gr_kube_get(struct gr_kube *kube, struct gr_ref ref, gr_error *err)
{
    return get_as(kube, ref, NULL, err);
}

const json_t *gr_kube_get_metadata(struct gr_kube *kube, struct gr_ref ref, gr_error *err)
{
    return get_as(kube, ref, AS_METADATA("PartialObjectMetadata"), err);
}

bool gr_kube_find(struct gr_kube *kube, struct gr_ref ref, const json_t **out, gr_error *err)
{
    *out = gr_kube_get(kube, ref, err);
    return *out || err->kind == GR_NOT_FOUND;
}

bool gr_kube_reread(struct gr_kube *kube, const json_t **object, gr_error *err)
{
    const json_t *latest = gr_kube_get(kube, gr_ref_of(*object), err);
    if (!latest)
        return false;
    if (!gr_streq(gr_uid_of(latest), gr_uid_of(*object)))
        return gr_fail(err, GR_NOT_FOUND, "%s was deleted and made anew", gr_describe(gr_ref_of(latest)).text);
    *object = latest;
    return true;
}

static struct gr_projection *metadata_page_new(void)
{
    struct gr_projection *page = gr_projection_new();
    struct gr_projection *metadata = gr_project(gr_project_items(gr_project(page, "items")), "metadata");
    gr_each_text(key, "name", "namespace", "uid", "labels", "ownerReferences", "finalizers", "deletionTimestamp")
        gr_project_all(metadata, *key);
    gr_project_all(page, "metadata");
    return page;
}

/* The page, or if its token has expired, the Status that brings another. */
static json_t *page_new(struct gr_kube *kube, const struct gr_list *list, const char *query, const char *token,
                        bool *expired, gr_error *err)
{
    gr_auto_buf path = {0};
    gr_buf_printf(&path, "%s%s", query, *token ? "&continue=" : "");
    gr_buf_add_url_part(&path, token);
    struct gr_projection *projection = list->metadata_only ? metadata_page_new() : NULL;
    struct gr_kube_request request = {
        "GET", gr_buf_text(&path),
        .accept = list->metadata_only ? AS_METADATA("PartialObjectMetadataList") : NULL,
        .projection = projection};
    json_auto_t *refusal = NULL;
    json_t *page = gr_kube_request_new(kube, &request, &refusal, err);
    gr_projection_free(projection);
    *expired = !page && err->kind == GR_EXPIRED;
    return *expired && *gr_get_text(refusal, "metadata", "continue") ? json_incref(refusal) : page;
}

static bool add_query(struct gr_buf *path, const struct gr_list *list, gr_error *err)
{
    gr_auto_buf selector = {0};
    if (!gr_selector_print(&selector, list->selector, err))
        return false;
    gr_buf_printf(path, "?limit=%d%s", list->metadata_only ? PAGE_OF_METADATA : PAGE_OF_OBJECTS,
                  selector.len ? "&labelSelector=" : "");
    gr_buf_add_url_part(path, selector.data);
    return true;
}

bool gr_kube_visit(struct gr_kube *kube, const struct gr_list *list, gr_error *err)
{
    struct gr_resource resource;
    gr_auto_buf query = {0}, token = {0};
    if (!gr_kube_discover(kube, list->of, &resource, err))
        return false;
    if (!gr_kube_add_path(&query, &resource, list->of.namespace, NULL, err) || !add_query(&query, list, err))
        return gr_kube_explain(kube, "list", list->of, err);
    int restarts = 0;
    do {
        bool expired;
        json_auto_t *page = page_new(kube, list, gr_buf_text(&query), gr_buf_text(&token), &expired, err);
        if (!page || (expired && ++restarts > MAX_RESTARTS))
            return gr_kube_explain(kube, "list", list->of, err);
        gr_each(item, gr_get(page, "items")) {
            set_type(item, &resource);
            if (!list->visit(item, list->context, err))
                return false;
        }
        gr_buf_truncate(&token, 0);
        gr_buf_add_text(&token, gr_get_str(page, "metadata", "continue"));
    } while (token.len);
    return !gr_memory_failed() || gr_fail_memory(err);
}

static bool collect(const json_t *item, void *items, gr_error *err)
{
    return json_array_append_new(items, gr_share_new(item)) == 0 || gr_fail_memory(err);
}

const json_t *gr_kube_list(struct gr_kube *kube, struct gr_ref of, const json_t *selector, gr_error *err)
{
    json_t *items = gr_put_in_session(kube, json_array());
    of.name = NULL;
    if (kube->cluster->offline)
        return gr_kube_lend(kube, gr_offline_list_new(kube, of, selector), err);
    struct gr_list list = {.of = of, .selector = selector, .visit = collect, .context = items};
    return gr_kube_visit(kube, &list, err) ? items : NULL;
}

static json_t *look_up_now(struct gr_kube *kube, struct gr_ref ref, const json_t *selector, gr_error *err)
{
    json_t *found = (json_t *)(ref.name ? gr_kube_get(kube, ref, err) : gr_kube_list(kube, ref, selector, err));
    if (!found)
        return err->kind == GR_NOT_FOUND ? json_null() : NULL;
    gr_remove(found, "metadata", "managedFields");
    gr_each(item, found)
        gr_remove(item, "metadata", "managedFields");
    return found;
}

const json_t *gr_kube_lookup(struct gr_kube *kube, struct gr_ref ref, const json_t *selector, gr_error *err)
{
    if (!kube->session->lookup_life_ms)
        return look_up_now(kube, ref, selector, err);
    gr_auto_buf key = {0}, text = {0};
    gr_each_text(part, ref.api_version, ref.kind, gr_or(ref.namespace, ""), ref.name)
        gr_buf_add_quoted(&key, *part, strlen(*part));
    gr_json_write(&key, selector);
    json_t *found = key.failed ? NULL : gr_cache_find_new(kube->cluster->lookups, key.data);
    if (found)
        return gr_kube_lend(kube, found, err);
    found = look_up_now(kube, ref, selector, err);
    gr_json_write(&text, found);
    gr_cache_store(kube->cluster->lookups, key.data, found, text.len + key.len, kube->session->lookup_life_ms);
    return found;
}
