#include <grapnel/base/file.h>
#include <grapnel/json/text.h>
#include <grapnel/json/yaml.h>

#include "scalar.h"

#include <yaml.h>

enum {
    MAX_DEPTH = 200 /* libyaml takes quadratic time in the depth */
};

struct reader {
    yaml_parser_t parser;
    yaml_event_t event; /* the current one */
    const char *text;
    struct gr_yaml_options options;
    json_t *anchors; /* name: [value, place] */
    long alias_budget;
    gr_error *err;
};

struct node {
    json_t *value, *place;
};

static void free_node(struct node *node)
{
    json_decref(node->value);
    json_decref(node->place);
}

static bool read_node(struct reader *r, int depth, struct node *out);

static size_t line_of(const struct reader *r)
{
    return r->event.start_mark.line + 1;
}

static bool fail_at(struct reader *r, size_t line, const char *problem, const char *detail)
{
    return gr_fail(r->err, GR_INVALID, "%s:%zu: %s%s", r->options.name, line, problem, detail);
}

static bool report_syntax(struct reader *r)
{
    const yaml_parser_t *p = &r->parser;
    if (p->error == YAML_MEMORY_ERROR)
        return gr_fail_memory(r->err);
    if (p->error == YAML_READER_ERROR) {
        size_t line = 1;
        for (size_t i = 0; i < p->problem_offset; i++)
            line += r->text[i] == '\n';
        return fail_at(r, line, p->problem, "; save the file as UTF-8 text");
    }
    char hint[160] = "";
    if (p->buffer.pointer < p->buffer.last && *p->buffer.pointer == '\t')
        gr_print(hint, sizeof hint, "; indent with spaces, not tabs");
    else if (gr_is_one_of(p->context, "while scanning an anchor", "while scanning an alias", "while scanning a tag",
                          "while scanning a block scalar"))
        gr_print(hint, sizeof hint, "; quote a value that starts with !, &, *, | or >");
    else if (p->context)
        gr_print(hint, sizeof hint, " (%s from line %zu)", p->context, p->context_mark.line + 1);
    return fail_at(r, p->problem_mark.line + 1, p->problem, hint);
}

static bool advance(struct reader *r)
{
    yaml_event_delete(&r->event);
    return yaml_parser_parse(&r->parser, &r->event) || report_syntax(r);
}

static bool read_scalar(struct reader *r, json_t **out)
{
    const char *text = (const char *)r->event.data.scalar.value, *tag = (const char *)r->event.data.scalar.tag;
    bool typed = tag ? gr_is_one_of(tag, YAML_INT_TAG, YAML_FLOAT_TAG, YAML_BOOL_TAG, YAML_NULL_TAG)
                     : r->event.data.scalar.style == YAML_PLAIN_SCALAR_STYLE;
    /* `expression: !has(x) && y` would lose its first word, and with it its meaning. */
    if (tag && !gr_starts_with(tag, "tag:yaml.org,"))
        return fail_at(r, line_of(r), "quote a value that starts with !, or YAML takes it for a tag: ", tag);
    *out = typed ? gr_yaml_scalar_new(text) : json_stringn_nocheck(text, r->event.data.scalar.length);
    return *out || fail_at(r, line_of(r), "JSON has no such number; quote it if it is text: ", text);
}

static bool charge(struct reader *r, const json_t *value, int depth)
{
    r->alias_budget -= 1 + (long)(json_string_length(value) / 256);
    bool within = r->alias_budget >= 0 && depth <= MAX_DEPTH;
    gr_each(item, value)
        within = within && charge(r, item, depth + 1);
    gr_each_field(field, value)
        within = within && charge(r, field.value, depth + 1);
    return within;
}

static bool read_alias(struct reader *r, int depth, struct node *out)
{
    const char *name = (const char *)r->event.data.alias.anchor;
    const json_t *anchored = gr_get(r->anchors, name);
    if (!anchored)
        return fail_at(r, line_of(r), "no anchor is named ", name);
    if (!charge(r, json_array_get(anchored, 0), depth))
        return gr_fail(r->err, GR_INVALID, "%s:%zu: aliases expand to over %zu values (--max-aliases) or %d levels",
                       r->options.name, line_of(r), gr_bounds.aliases, MAX_DEPTH);
    out->value = gr_json_copy(json_array_get(anchored, 0));
    out->place = gr_json_copy(json_array_get(anchored, 1));
    return true;
}

static bool read_sequence(struct reader *r, int depth, json_t *array, json_t *places)
{
    while (advance(r)) {
        if (r->event.type == YAML_SEQUENCE_END_EVENT)
            return true;
        gr_cleanup(free_node) struct node item = {0};
        if (!read_node(r, depth + 1, &item))
            return false;
        json_array_append(array, item.value);
        json_array_append(places, item.place);
    }
    return false;
}

/* `<<` overrides the keys before it. In a list of maps, the earlier one wins. */
static bool merge_into(json_t *object, json_t *places, const json_t *from, const json_t *from_place)
{
    const json_t *parts = json_array_get(from_place, 1);
    if (json_is_array(from)) {
        for (size_t i = json_array_size(from); i > 0; i--)
            if (!merge_into(object, places, json_array_get(from, i - 1), json_array_get(parts, i - 1)))
                return false;
        return true;
    }
    gr_set_fields(object, from);
    gr_set_fields(places, parts);
    return json_is_object(from);
}

static bool read_key(struct reader *r, int depth, struct gr_buf *out)
{
    gr_cleanup(free_node) struct node key = {0};
    size_t line = line_of(r);
    if (!read_node(r, depth + 1, &key))
        return false;
    if (json_is_string(key.value))
        gr_buf_add(out, json_string_value(key.value), json_string_length(key.value));
    else if (json_is_number(key.value) || json_is_boolean(key.value))
        gr_json_write(out, key.value);
    else
        return fail_at(r, line, "a key must be text, not ", gr_json_type_name(key.value));
    return true;
}

static bool read_mapping(struct reader *r, int depth, json_t *object, json_t *places)
{
    json_auto_t *written = r->options.refuse_duplicates ? json_object() : NULL;
    while (advance(r)) {
        if (r->event.type == YAML_MAPPING_END_EVENT)
            return true;
        size_t line = line_of(r);
        bool plain = r->event.type == YAML_SCALAR_EVENT && r->event.data.scalar.plain_implicit;
        gr_auto_buf key = {0};
        gr_cleanup(free_node) struct node node = {0};
        if (!read_key(r, depth, &key) || !advance(r) || !read_node(r, depth + 1, &node))
            return false;
        struct gr_field field = {.key = gr_buf_text(&key), .key_len = key.len};
        if (plain && gr_streq(field.key, "<<")) {
            if (!merge_into(object, places, node.value, node.place))
                return fail_at(r, line, "<< needs a map, or a list of maps", "");
            continue;
        }
        if (gr_get_same(written, &field))
            return gr_fail(r->err, GR_CONFLICT, "%s:%zu: the key %s is repeated; keep one of them",
                           r->options.name, line, field.key);
        gr_put_same(written, &field, json_true());
        gr_put_same(object, &field, json_incref(node.value));
        if (places)
            json_array_set_new(node.place, 0, json_integer((json_int_t)line));
        gr_put_same(places, &field, json_incref(node.place));
    }
    return false;
}

static const char *get_anchor(const yaml_event_t *event)
{
    if (event->type == YAML_SCALAR_EVENT)
        return (const char *)event->data.scalar.anchor;
    return (const char *)(event->type == YAML_MAPPING_START_EVENT ? event->data.mapping_start.anchor
                                                                  : event->data.sequence_start.anchor);
}

static bool read_content(struct reader *r, int depth, struct node *out)
{
    if (r->options.places)
        out->place = json_pack("[I]", (json_int_t)line_of(r));
    if (r->event.type == YAML_SCALAR_EVENT)
        return read_scalar(r, &out->value);
    bool mapping = r->event.type == YAML_MAPPING_START_EVENT;
    out->value = mapping ? json_object() : json_array();
    if (out->place)
        json_array_append_new(out->place, mapping ? json_object() : json_array());
    return (mapping ? read_mapping : read_sequence)(r, depth, out->value, json_array_get(out->place, 1));
}

static bool read_node(struct reader *r, int depth, struct node *out)
{
    if (depth > MAX_DEPTH)
        return fail_at(r, line_of(r), "nested more than 200 levels deep", "");
    if (r->event.type == YAML_ALIAS_EVENT)
        return read_alias(r, depth, out);
    gr_autofree char *anchor = gr_text_copy(get_anchor(&r->event));
    if (!read_content(r, depth, out))
        return false;
    if (gr_memory_failed())
        return gr_fail_memory(r->err);
    if (anchor)
        gr_put(r->anchors, json_pack("[O, O?]", out->value, out->place), anchor);
    return true;
}

static bool read_stream(struct reader *r, json_t *documents, json_t *places)
{
    while (advance(r)) {
        if (r->event.type == YAML_STREAM_END_EVENT)
            return true;
        if (r->event.type != YAML_DOCUMENT_START_EVENT)
            continue;
        gr_cleanup(free_node) struct node document = {0};
        json_object_clear(r->anchors);
        if (!advance(r) || !read_node(r, 0, &document))
            return false;
        if (!gr_is_set(document.value))
            continue;
        json_array_append(documents, document.value);
        json_array_append(places, document.place);
    }
    return false;
}

static json_t *yaml_documents_new(const char *text, size_t len, struct gr_yaml_options options, gr_error *err)
{
    json_auto_t *anchors = json_object(), *documents = json_array();
    struct reader r = {
        .text = text, .options = options, .anchors = anchors, .alias_budget = (long)gr_bounds.aliases, .err = err};
    if (!yaml_parser_initialize(&r.parser)) {
        gr_fail_memory(err);
        return NULL;
    }
    yaml_parser_set_input_string(&r.parser, (const unsigned char *)text, len);
    bool ok = read_stream(&r, documents, options.places ? *options.places : NULL);
    yaml_event_delete(&r.event);
    yaml_parser_delete(&r.parser);
    return ok ? json_incref(documents) : NULL;
}

/* JSON that libyaml refuses: surrogate pairs, long keys, deep nesting, one value after another. */
static json_t *json_documents_new(const char *text, size_t len, json_t *places)
{
    json_auto_t *documents = json_array();
    json_int_t line = 1;
    json_array_clear(places);
    for (size_t at = 0, used; at < len;) {
        gr_error ignored;
        json_t *document = gr_json_read_first_new(text + at, len - at, &used, &ignored);
        bool container = json_is_object(document) || json_is_array(document);
        json_array_append_new(documents, document);
        if (!container)
            return NULL;
        json_array_append_new(places, json_pack("[I]", line));
        for (; used; used--)
            line += text[at++] == '\n';
    }
    return json_array_size(documents) ? json_incref(documents) : NULL;
}

json_t *gr_yaml_read_new(const char *text, size_t len, struct gr_yaml_options options, gr_error *err)
{
    json_t *places = options.places ? *options.places = json_array() : NULL;
    json_auto_t *documents = places ? NULL : json_documents_new(text, len, NULL);
    if (!documents) {
        documents = yaml_documents_new(text, len, options, err);
        if (!documents && places && err->kind != GR_CONFLICT)
            documents = json_documents_new(text, len, places);
    }
    if (gr_memory_failed()) {
        gr_fail_memory(err);
        return NULL;
    }
    return json_incref(documents);
}

json_t *gr_yaml_load_new(const char *path, gr_error *err)
{
    gr_auto_buf text = {0};
    if (!gr_read_file(path, &text, err))
        return NULL;
    gr_error not_json;
    json_t *only = gr_json_read_new(gr_buf_text(&text), text.len, NULL, &not_json);
    if (only) /* even null, which YAML takes for an empty document */
        return json_pack("[o]", only);
    return gr_yaml_read_new(gr_buf_text(&text), text.len, (struct gr_yaml_options){.name = path}, err);
}

json_t *gr_yaml_load_one_new(const char *path, gr_error *err)
{
    json_auto_t *documents = gr_yaml_load_new(path, err);
    if (json_array_size(documents) == 1)
        return json_incref(json_array_get(documents, 0));
    if (documents)
        gr_fail(err, GR_INVALID, "%s: expected one document, found %zu", path, json_array_size(documents));
    return NULL;
}
