/* The one loader of what users write: rules, tests, manifests and kubeconfigs. */
#include <grapnel/base/file.h>

#include "tree.h"

static bool load(const struct loader *loader, const char *text, size_t len)
{
    if (gr_load_json(loader, text, len))
        return true;
    if (loader->err->kind != GR_INVALID)
        return false;

    /* YAML also gives the message for a text that is neither. */
    json_array_clear(loader->documents);
    if (loader->options.places)
        json_array_clear(*loader->options.places);
    return gr_load_yaml(loader, text, len);
}

json_t *gr_documents_read_new(const char *text, size_t len, struct gr_document_options options, gr_error *err)
{
    json_auto_t *documents = json_array();
    if (options.places)
        *options.places = json_array();

    bool ok = load(&(struct loader){.options = options, .documents = documents, .err = err}, text, len);
    if (gr_memory_failed()) /* a document that lacks a part could still look whole */
        return gr_or_no_memory(NULL, err);
    return ok ? gr_steal(documents) : NULL;
}

json_t *gr_documents_load_new(const char *path, gr_error *err)
{
    gr_auto_buf text = {0};
    if (!gr_read_file(path, &text, err))
        return NULL;
    return gr_documents_read_new(gr_buf_text(&text), text.len, (struct gr_document_options){.name = path}, err);
}

json_t *gr_document_load_new(const char *path, gr_error *err)
{
    json_auto_t *documents = gr_documents_load_new(path, err);
    if (!documents)
        return NULL;
    if (json_array_size(documents) != 1) {
        gr_fail(err, GR_INVALID, "%s: expected one document, found %zu", path, json_array_size(documents));
        return NULL;
    }
    return json_incref(json_array_get(documents, 0));
}
