/* The one loader of what users write: rules, tests, manifests and kubeconfigs. */
#include <grapnel/base/file.h>

#include "tree.h"

#define SEPARATOR "---"
#define REPLACEMENT_CHARACTER 0xfffd

static bool has_prefix(const char *at, const char *end, const char *prefix)
{
    return (size_t)(end - at) >= strlen(prefix) && memcmp(at, prefix, strlen(prefix)) == 0;
}

/* kubectl cuts a text at each line that starts with ---, and only then reads the parts as YAML. So a comment may
 * touch the dashes, as in what some charts render, and each part may have a byte order mark, as in files that were
 * joined. To YAML, the first would merge two documents. Returns whether out has a mended copy, with the same lines. */
static bool mend_separators(const char *text, size_t len, struct gr_buf *out)
{
    const char *end = text + len;
    const char *copied = text;
    bool follows_separator = false;
    for (const char *line = text; line < end;) {
        if (follows_separator && has_prefix(line, end, GR_BYTE_ORDER_MARK)) {
            gr_buf_add(out, copied, (size_t)(line - copied));
            line += strlen(GR_BYTE_ORDER_MARK);
            copied = line;
        }
        if (has_prefix(line, end, SEPARATOR "#")) {
            gr_buf_add(out, copied, (size_t)(line - copied));
            gr_buf_add_text(out, SEPARATOR " ");
            copied = line + strlen(SEPARATOR);
        }

        follows_separator = has_prefix(line, end, SEPARATOR);
        const char *line_break = memchr(line, '\n', (size_t)(end - line));
        line = line_break ? line_break + 1 : end;
    }
    if (copied == text)
        return false;

    gr_buf_add(out, copied, (size_t)(end - copied));
    return true;
}

/* Returns whether the text has bytes that are not UTF-8. If so, out has a copy with U+FFFD for each. */
static bool mend_encoding(const char *text, size_t len, struct gr_buf *out)
{
    const char *end = text + len;
    const char *copied = text;
    for (const char *at = text; at < end;) {
        size_t width = gr_utf8_width(at, end);
        if (!width) {
            gr_buf_add(out, copied, (size_t)(at - copied));
            gr_buf_add_rune(out, REPLACEMENT_CHARACTER);
            width = 1;
            copied = at + 1;
        }
        at += width;
    }
    if (copied == text)
        return false;

    gr_buf_add(out, copied, (size_t)(end - copied));
    return true;
}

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
    json_array_clear(loader->options.lines);

    gr_auto_buf mended = {0};
    if (mend_separators(text, len, &mended))
        return gr_load_yaml(loader, gr_buf_text(&mended), mended.len);
    return gr_load_yaml(loader, text, len);
}

json_t *gr_documents_read_new(const char *text, size_t len, struct gr_document_options options, gr_error *err)
{
    json_auto_t *documents = json_array();
    if (options.places)
        *options.places = json_array();

    gr_auto_buf mended = {0};
    if (options.is_lenient && mend_encoding(text, len, &mended)) {
        text = gr_buf_text(&mended);
        len = mended.len;
    }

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
