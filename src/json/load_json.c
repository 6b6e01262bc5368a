/* The JSON syntax of a document. libyaml refuses some JSON that kubectl takes: surrogate pairs, long keys, deep
 * nesting, and one value after another. Unlike the reader of requests, this one keeps track of lines. */
#include "scalar.h"
#include "scan.h"
#include "tree.h"

struct reader {
    const struct loader *loader;
    struct scanner scanner;
    const char *counted; /* how far `line` has been counted */
    size_t line;
};

static bool read_value(struct reader *reader, int depth, struct tree *out);

static size_t line_of_next_token(struct reader *reader)
{
    gr_scan_peek(&reader->scanner);
    for (; reader->counted < reader->scanner.at; reader->counted++)
        if (*reader->counted == '\n')
            reader->line++;
    return reader->line;
}

static bool fail_not_json(const struct reader *reader)
{
    return gr_fail(reader->loader->err, GR_INVALID, "the text is not JSON");
}

static json_t *scalar_new(struct reader *reader)
{
    struct scanner *scanner = &reader->scanner;
    size_t used = 0;
    json_auto_t *scalar =
        gr_json_read_first_new(scanner->at, (size_t)(scanner->end - scanner->at), &used, reader->loader->err);
    scanner->at += used;
    if (json_is_real(scalar))
        return gr_number_as_sent_new(json_real_value(scalar));
    return json_incref(scalar);
}

static bool read_field(struct reader *reader, int depth, struct tree *object, json_t *written)
{
    size_t line = line_of_next_token(reader);
    if (gr_scan_peek(&reader->scanner) != '"')
        return fail_not_json(reader);
    json_auto_t *text = scalar_new(reader);
    if (!text || !gr_scan_accept(&reader->scanner, ':'))
        return fail_not_json(reader);

    gr_auto_tree value = {0};
    if (!read_value(reader, depth + 1, &value))
        return false;
    struct gr_field key = {.key = json_string_value(text), .key_len = json_string_length(text)};
    return gr_tree_add_field(reader->loader, object, written, &key, line, &value);
}

static bool read_object(struct reader *reader, int depth, struct tree *object)
{
    json_auto_t *written = json_object();
    bool more = !gr_scan_accept(&reader->scanner, '}');
    while (more) {
        if (!read_field(reader, depth, object, written))
            return false;
        if (!gr_scan_separator(&reader->scanner, '}', &more))
            return fail_not_json(reader);
    }
    return true;
}

static bool read_array(struct reader *reader, int depth, struct tree *array)
{
    bool more = !gr_scan_accept(&reader->scanner, ']');
    while (more) {
        gr_auto_tree item = {0};
        if (!read_value(reader, depth + 1, &item))
            return false;
        gr_tree_add_item(array, &item);
        if (!gr_scan_separator(&reader->scanner, ']', &more))
            return fail_not_json(reader);
    }
    return true;
}

static bool read_value(struct reader *reader, int depth, struct tree *out)
{
    size_t line = line_of_next_token(reader);
    char first = gr_scan_peek(&reader->scanner);
    if (first != '{' && first != '[') {
        *out = gr_tree_take(reader->loader, scalar_new(reader), line);
        return out->value != NULL;
    }
    if (depth >= gr_bounds.depth)
        return fail_not_json(reader);

    reader->scanner.at++;
    if (first == '{') {
        *out = gr_tree_take(reader->loader, json_object(), line);
        return read_object(reader, depth, out);
    }
    *out = gr_tree_take(reader->loader, json_array(), line);
    return read_array(reader, depth, out);
}

bool gr_load_json(const struct loader *loader, const char *text, size_t len)
{
    struct reader reader = {.loader = loader, .scanner = {.at = text, .end = text + len}, .counted = text, .line = 1};
    for (bool is_first = true;; is_first = false) {
        gr_auto_tree document = {0};
        if (!read_value(&reader, 0, &document))
            return false;
        gr_scan_peek(&reader.scanner);
        bool is_last = reader.scanner.at == reader.scanner.end;

        /* `1 2` is one string to YAML, so only objects and arrays may follow one another. A null may
         * come among them, as jq writes one. */
        bool is_container = json_is_object(document.value) || json_is_array(document.value);
        bool is_gap = json_is_null(document.value) && !is_first;
        if (!is_container && !is_gap && !(is_first && is_last))
            return fail_not_json(&reader);

        gr_tree_add_document(loader, &document);
        if (is_last)
            return true;
    }
}
