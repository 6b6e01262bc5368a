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

static void set_type(json_t *object, const struct gr_resource *resource)
{
    gr_set_text(object, resource->api_version, "apiVersion");
    gr_set_text(object, resource->kind, "kind");
}

static const json_t *get_offline(struct gr_kube *kube, struct gr_ref ref, gr_error *err)
{
    json_auto_t *found = gr_offline_list_new(kube, ref, NULL);
    if (json_array_size(found) == 0) {
        gr_fail(err, GR_NOT_FOUND, "%s does not exist", gr_describe(ref).text);
        return NULL;
    }
    return gr_put_complete_in_session(kube, json_incref(json_array_get(found, 0)), err);
}

static json_t *fetch_new(struct gr_kube *kube, const struct gr_resource *resource, struct gr_ref ref,
                         const char *accept, gr_error *err)
{
    gr_auto_buf path = {0};
    if (!gr_kube_add_path(&path, resource, ref.namespace, gr_or(ref.name, ""), err))
        return NULL;
    struct gr_kube_request request = {.method = "GET", .path = gr_buf_text(&path), .accept = accept};
    return gr_kube_send_new(kube, &request, err);
}

static const json_t *get_as(struct gr_kube *kube, struct gr_ref ref, const char *accept, gr_error *err)
{
    if (kube->cluster->offline)
        return get_offline(kube, ref, err);

    struct gr_resource resource;
    if (!gr_kube_discover(kube, ref, &resource, err))
        return NULL;
    if (!resource.namespaced)
        ref.namespace = NULL;

    json_t *object = fetch_new(kube, &resource, ref, accept, err);
    if (!object) {
        gr_kube_explain(kube, "get", ref, err);
        return NULL;
    }
    set_type(object, &resource); /* a reply of only metadata calls itself PartialObjectMetadata */
    return gr_put_complete_in_session(kube, object, err);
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

/* The page that token leads to, which is "" for the first. If the token has expired, this sets *has_expired and
 * returns the server's Status, provided that it brings a token with which to go on. */
static json_t *page_new(struct gr_kube *kube, const struct gr_list *list, const char *query, const char *token,
                        bool *has_expired, gr_error *err)
{
    gr_auto_buf path = {0};
    gr_buf_add_text(&path, query);
    if (*token) {
        gr_buf_add_text(&path, "&continue=");
        gr_buf_add_url_part(&path, token);
    }

    struct gr_kube_request request = {.method = "GET", .path = gr_buf_text(&path)};
    struct gr_projection *projection = NULL;
    if (list->metadata_only) {
        projection = metadata_page_new();
        request.projection = projection;
        request.accept = AS_METADATA("PartialObjectMetadataList");
    }

    json_auto_t *refusal = NULL;
    json_t *page = gr_kube_request_new(kube, &request, &refusal, err);
    gr_projection_free(projection);

    *has_expired = !page && err->kind == GR_EXPIRED;
    if (*has_expired && *gr_get_text(refusal, "metadata", "continue"))
        return gr_steal(refusal);
    return page;
}

static bool add_query(struct gr_buf *path, const struct gr_list *list, gr_error *err)
{
    gr_auto_buf selector = {0};
    if (!gr_selector_print(&selector, list->selector, err))
        return false;

    gr_buf_printf(path, "?limit=%d", list->metadata_only ? PAGE_OF_METADATA : PAGE_OF_OBJECTS);
    if (selector.len) {
        gr_buf_add_text(path, "&labelSelector=");
        gr_buf_add_url_part(path, selector.data);
    }
    return true;
}

bool gr_kube_visit(struct gr_kube *kube, const struct gr_list *list, gr_error *err)
{
    struct gr_resource resource;
    if (!gr_kube_discover(kube, list->of, &resource, err))
        return false;
    gr_auto_buf query = {0};
    if (!gr_kube_add_path(&query, &resource, list->of.namespace, NULL, err) || !add_query(&query, list, err))
        return gr_kube_explain(kube, "list", list->of, err);

    gr_auto_buf token = {0};
    int restarts = 0;
    do {
        bool has_expired;
        json_auto_t *page = page_new(kube, list, gr_buf_text(&query), gr_buf_text(&token), &has_expired, err);
        if (has_expired)
            restarts++;
        if (!page || restarts > MAX_RESTARTS)
            return gr_kube_explain(kube, "list", list->of, err);

        gr_each(item, gr_get(page, "items")) {
            set_type(item, &resource);
            if (!list->visit(item, list->context, err))
                return false;
        }

        gr_buf_truncate(&token, 0);
        gr_buf_add_text(&token, gr_get_str(page, "metadata", "continue"));
    } while (token.len);

    /* A token that could not be copied looks like the end of the list. */
    if (token.failed)
        return gr_fail_memory(err);
    return true;
}

static bool collect(const json_t *item, void *items, gr_error *err)
{
    if (json_array_append_new(items, gr_share_new(item)) != 0)
        return gr_fail_memory(err);
    return true;
}

const json_t *gr_kube_list(struct gr_kube *kube, struct gr_ref of, const json_t *selector, gr_error *err)
{
    of.name = NULL;
    if (kube->cluster->offline)
        return gr_put_complete_in_session(kube, gr_offline_list_new(kube, of, selector), err);

    json_auto_t *items = json_array();
    struct gr_list list = {.of = of, .selector = selector, .visit = collect, .context = items};
    if (!gr_kube_visit(kube, &list, err))
        return NULL;
    return gr_put_complete_in_session(kube, gr_steal(items), err);
}

/* What was just read is nobody else's yet, so it may be edited. */
static json_t *look_up_now(struct gr_kube *kube, struct gr_ref ref, const json_t *selector, gr_error *err)
{
    json_t *found;
    if (ref.name)
        found = (json_t *)gr_kube_get(kube, ref, err);
    else
        found = (json_t *)gr_kube_list(kube, ref, selector, err);
    if (!found)
        return err->kind == GR_NOT_FOUND ? json_null() : NULL;

    gr_remove(found, "metadata", "managedFields");
    gr_each(item, found)
        gr_remove(item, "metadata", "managedFields");
    return found;
}

/* Each part is quoted, so that no two lookups can have one key. A list's key ends before the name. */
static void add_cache_key(struct gr_buf *key, struct gr_ref ref, const json_t *selector)
{
    gr_each_text(part, ref.api_version, ref.kind, gr_or(ref.namespace, ""), ref.name)
        gr_buf_add_quoted(key, *part, strlen(*part));
    gr_json_write(key, selector);
}

const json_t *gr_kube_lookup(struct gr_kube *kube, struct gr_ref ref, const json_t *selector, gr_error *err)
{
    int64_t life_ms = kube->session->lookup_life_ms;
    if (!life_ms)
        return look_up_now(kube, ref, selector, err);

    gr_auto_buf key = {0};
    add_cache_key(&key, ref, selector);
    json_t *found = gr_cache_find_new(kube->cluster->lookups, gr_buf_text(&key));
    if (found)
        return gr_put_complete_in_session(kube, found, err);

    found = look_up_now(kube, ref, selector, err);
    if (!found)
        return NULL;

    gr_auto_buf text = {0}; /* only to weigh it */
    gr_json_write(&text, found);
    gr_cache_store(kube->cluster->lookups, gr_buf_text(&key), found, text.len + key.len, life_ms);
    return found;
}
