/* Lists, in pages. A page is cut down to the fields that are wanted while it arrives, and is kept as text until its
 * items are visited. So pages of metadata can be long. That matters, because for each page the API server's cache
 * goes through all that is left of the collection. */
#include <grapnel/base/encoding.h>
#include <grapnel/json/split.h>
#include <grapnel/json/text.h>

#include "internal.h"

enum {
    PAGE_OF_OBJECTS = 100,
    PAGE_OF_METADATA = 2500,
    MAX_RESTARTS = 3
};

/* Set fields, and zero the rest. */
struct page {
    const struct gr_projection *fields; /* of each item; NULL for all */
    struct gr_splitter splitter;
    struct gr_buf items; /* the text of each, with its NUL */
    gr_error error;

    json_t *outline;  /* has the list's own metadata */
    bool has_expired; /* so outline is the server's Status, which brings a token with which to go on */
};

static void free_page(struct page *page)
{
    gr_splitter_free(&page->splitter);
    gr_buf_free(&page->items);
    json_decref(page->outline);
}

void gr_project_metadata(struct gr_projection *object)
{
    struct gr_projection *metadata = gr_project(object, "metadata");
    gr_each_text(key, "name", "namespace", "uid", "resourceVersion", "labels", "ownerReferences", "finalizers",
                 "deletionTimestamp")
        gr_project_all(metadata, *key);
    gr_each_text(key, GR_TRIGGER_ANNOTATION, GR_CHILD_ANNOTATION)
        gr_project_all(metadata, "annotations", *key);
}

static bool keep_item(void *argument, const struct gr_buf *text)
{
    struct page *page = argument;
    if (page->fields) {
        json_auto_t *item = gr_json_read_new(text->data, text->len, page->fields, &page->error);
        if (!item)
            return false;
        gr_json_write(&page->items, item);
    } else {
        gr_buf_add(&page->items, text->data, text->len);
    }
    gr_buf_add_char(&page->items, '\0');
    return true;
}

static bool receive(void *argument, const char *data, size_t len)
{
    struct page *page = argument;
    if (!gr_splitter_feed(&page->splitter, data, len))
        return false;
    return gr_check_reply_size(page->items.len + gr_splitter_size(&page->splitter), &page->error);
}

static bool read_outline(struct page *page, gr_error *err)
{
    if (gr_memory_failed())
        return gr_fail_memory(err);
    if (page->error.kind != GR_OK && page->error.kind != GR_INVALID) {
        *err = page->error;
        return false;
    }

    const struct gr_buf *text = &page->splitter.outline;
    if (page->error.kind == GR_OK)
        page->outline = gr_json_read_new(gr_buf_text(text), text->len, NULL, err);
    if (!json_is_object(page->outline))
        return gr_fail(err, GR_UNAVAILABLE, "200 with a reply that is not from Kubernetes");
    return true;
}

/* Reads the page that token leads to, which is "" for the first. */
static bool read_page(struct gr_kube *kube, bool metadata_only, const char *query, const char *token,
                      struct page *page, gr_error *err)
{
    gr_auto_buf path = {0};
    gr_buf_add_text(&path, query);
    if (*token) {
        gr_buf_add_text(&path, "&continue=");
        gr_buf_add_url_part(&path, token);
    }

    page->splitter = (struct gr_splitter){.receive_item = keep_item, .context = page};
    struct gr_http_stream stream = {.receive = receive, .context = page};
    struct gr_kube_request request = {.method = "GET", .path = gr_buf_text(&path), .stream = &stream};
    if (metadata_only)
        request.accept = AS_METADATA("PartialObjectMetadataList");

    json_auto_t *refusal = NULL;
    json_auto_t *accepted = gr_kube_request_new(kube, &request, &refusal, err);
    if (accepted)
        return read_outline(page, err);

    page->has_expired = err->kind == GR_EXPIRED && *gr_get_text(refusal, "metadata", "continue");
    page->outline = gr_steal(refusal);
    return page->has_expired;
}

static bool visit_items(const struct page *page, const struct gr_resource *resource, const struct gr_list *list,
                        gr_error *err)
{
    for (size_t at = 0; at < page->items.len; at += strlen(page->items.data + at) + 1) {
        const char *text = page->items.data + at;
        json_auto_t *item = gr_json_read_new(text, strlen(text), NULL, err);
        if (!item)
            return false;

        gr_set_type(item, resource);
        if (!list->visit(item, list->context, err))
            return false;
    }
    return true;
}

static bool visit_pages(struct gr_kube *kube, const struct gr_resource *resource, const struct gr_list *list,
                        const char *query, gr_error *err)
{
    gr_auto_buf token = {0};
    int restarts = 0;
    do {
        gr_cleanup(free_page) struct page page = {.fields = list->fields};
        bool is_read = read_page(kube, list->metadata_only, query, gr_buf_text(&token), &page, err);
        if (page.has_expired)
            restarts++;
        if (!is_read || restarts > MAX_RESTARTS)
            return gr_kube_explain(kube, "list", list->of, err);

        /* After an expired token the later pages are newer, and a watch from the first misses nothing of them. */
        if (list->version && !token.len)
            gr_buf_add_text(list->version, gr_version_of(page.outline));
        if (!visit_items(&page, resource, list, err))
            return false;

        gr_buf_truncate(&token, 0);
        gr_buf_add_text(&token, gr_get_str(page.outline, "metadata", "continue"));
    } while (token.len);

    /* A token that could not be copied looks like the end of the list. */
    if (token.failed)
        return gr_fail_memory(err);
    return true;
}

static bool add_query(struct gr_buf *query, const struct gr_resource *resource, struct gr_ref of,
                      const json_t *selector, int limit, gr_error *err)
{
    if (!gr_kube_add_path(query, resource, of.namespace, NULL, err))
        return false;
    gr_buf_printf(query, "?limit=%d", limit);
    return gr_kube_add_selectors(query, of.name, selector, err);
}

bool gr_kube_visit(struct gr_kube *kube, const struct gr_list *list, gr_error *err)
{
    struct gr_resource resource;
    if (!gr_kube_discover(kube, list->of, &resource, err))
        return false;

    struct gr_list narrowed = *list;
    narrowed.of.name = NULL;
    gr_auto_buf query = {0};
    int limit = list->metadata_only ? PAGE_OF_METADATA : PAGE_OF_OBJECTS;
    if (!add_query(&query, &resource, narrowed.of, list->selector, limit, err))
        return gr_kube_explain(kube, "list", list->of, err);

    struct gr_projection *metadata = NULL;
    if (list->metadata_only) {
        metadata = gr_projection_new();
        gr_project_metadata(metadata);
        narrowed.fields = metadata;
    }
    bool succeeded = visit_pages(kube, &resource, &narrowed, gr_buf_text(&query), err);
    gr_projection_free(metadata);
    return succeeded;
}

static bool collect(const json_t *item, void *items, gr_error *err)
{
    if (json_array_append_new(items, gr_share_new(item)) != 0)
        return gr_fail_memory(err);
    return true;
}

json_t *gr_kube_collect(struct gr_kube *kube, struct gr_list list, gr_error *err)
{
    list.of.name = NULL;
    if (kube->cluster->offline)
        return (json_t *)gr_put_complete_in_session(kube, gr_offline_list_new(kube, list.of, list.selector), err);

    json_auto_t *items = json_array();
    list.visit = collect;
    list.context = items;
    if (!gr_kube_visit(kube, &list, err))
        return NULL;
    return (json_t *)gr_put_complete_in_session(kube, gr_steal(items), err);
}

const json_t *gr_kube_list(struct gr_kube *kube, struct gr_ref of, const json_t *selector, gr_error *err)
{
    return gr_kube_collect(kube, (struct gr_list){.of = of, .selector = selector}, err);
}

bool gr_kube_read_list_version(struct gr_kube *kube, struct gr_ref of, struct gr_buf *version, gr_error *err)
{
    struct gr_resource resource;
    if (!gr_kube_discover(kube, of, &resource, err))
        return false;

    gr_auto_buf query = {0};
    gr_cleanup(free_page) struct page page = {0};
    if (!add_query(&query, &resource, of, NULL, 1, err) || !read_page(kube, true, gr_buf_text(&query), "", &page, err))
        return gr_kube_explain(kube, "list", of, err);
    gr_buf_add_text(version, gr_version_of(page.outline));
    return true;
}
