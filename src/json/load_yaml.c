/* The YAML syntax of a document: turns libyaml's events into a tree. */
#include <grapnel/base/encoding.h>
#include <grapnel/json/text.h>

#include "scalar.h"
#include "tree.h"

#include <yaml.h>

enum {
    MAX_DEPTH = 200,       /* libyaml takes quadratic time in the depth */
    BYTES_PER_VALUE = 256, /* a long string counts as several values against --max-aliases */
};

struct reader {
    const struct loader *loader;
    const char *text;
    yaml_parser_t parser;
    yaml_event_t event; /* the current one */

    json_t *anchored_values; /* by the anchor's name, as are the places */
    json_t *anchored_places;
    long alias_budget; /* how many more values aliases may add */
};

static bool read_node(struct reader *reader, int depth, struct tree *out);

static size_t current_line(const struct reader *reader)
{
    return reader->event.start_mark.line + 1;
}

static bool fail_at(const struct reader *reader, size_t line, const char *problem, const char *detail)
{
    const struct loader *loader = reader->loader;
    return gr_fail(loader->err, GR_INVALID, "%s:%zu: %s%s", loader->options.name, line, problem, detail);
}

/* libyaml's message, with the likely cure. */
static bool fail_syntax(const struct reader *reader)
{
    const yaml_parser_t *parser = &reader->parser;
    if (parser->error == YAML_MEMORY_ERROR)
        return gr_fail_memory(reader->loader->err);
    if (parser->error == YAML_READER_ERROR) {
        size_t line = 1;
        for (size_t i = 0; i < parser->problem_offset; i++)
            if (reader->text[i] == '\n')
                line++;
        return fail_at(reader, line, parser->problem, "; save the file as UTF-8 text");
    }

    char hint[160] = "";
    if (parser->buffer.pointer < parser->buffer.last && *parser->buffer.pointer == '\t')
        gr_print(hint, sizeof hint, "; indent with spaces, not tabs");
    else if (gr_is_one_of(parser->context, "while scanning an anchor", "while scanning an alias",
                          "while scanning a tag", "while scanning a block scalar"))
        gr_print(hint, sizeof hint, "; quote a value that starts with !, &, *, | or >");
    else if (parser->context)
        gr_print(hint, sizeof hint, " (%s from line %zu)", parser->context, parser->context_mark.line + 1);
    return fail_at(reader, parser->problem_mark.line + 1, parser->problem, hint);
}

static bool next_event(struct reader *reader)
{
    yaml_event_delete(&reader->event);
    if (!yaml_parser_parse(&reader->parser, &reader->event))
        return fail_syntax(reader);
    return true;
}

static bool read_binary(struct reader *reader, const char *base64, struct tree *out)
{
    gr_auto_buf bytes = {0};
    if (!gr_buf_add_unbase64(&bytes, base64))
        return fail_at(reader, current_line(reader), "what follows !!binary must be base64", "");

    *out = gr_tree_take(reader->loader, json_stringn_nocheck(gr_buf_text(&bytes), bytes.len), current_line(reader));
    return true;
}

static bool read_scalar(struct reader *reader, struct tree *out)
{
    const char *text = (const char *)reader->event.data.scalar.value;
    const char *tag = (const char *)reader->event.data.scalar.tag;
    size_t line = current_line(reader);

    /* `expression: !has(x) && y` would lose its first word, and with it its meaning. */
    if (tag && !gr_starts_with(tag, "tag:yaml.org,") && !reader->loader->options.is_lenient)
        return fail_at(reader, line, "quote a value that starts with !, or YAML takes it for a tag: ", tag);
    if (gr_streq(tag, "tag:yaml.org,2002:binary"))
        return read_binary(reader, text, out);

    bool is_string = reader->event.data.scalar.style != YAML_PLAIN_SCALAR_STYLE;
    if (tag)
        is_string = !gr_is_one_of(tag, YAML_INT_TAG, YAML_FLOAT_TAG, YAML_BOOL_TAG, YAML_NULL_TAG);

    json_t *value;
    if (is_string)
        value = json_stringn_nocheck(text, reader->event.data.scalar.length);
    else
        value = gr_yaml_scalar_new(text);
    if (!value)
        return fail_at(reader, line, "JSON has no such number; quote it if it is text: ", text);

    *out = gr_tree_take(reader->loader, value, line);
    return true;
}

/* Charges a copy of value to the budget. A few lines of aliases could otherwise expand to gigabytes. */
static bool charge_for_copy(struct reader *reader, const json_t *value, int depth)
{
    reader->alias_budget -= 1 + (long)(json_string_length(value) / BYTES_PER_VALUE);
    if (reader->alias_budget < 0 || depth > MAX_DEPTH)
        return false;

    gr_each(item, value)
        if (!charge_for_copy(reader, item, depth + 1))
            return false;
    gr_each_field(field, value) {
        reader->alias_budget -= (long)(field.key_len / BYTES_PER_VALUE);
        if (!charge_for_copy(reader, field.value, depth + 1))
            return false;
    }
    return true;
}

static bool read_alias(struct reader *reader, int depth, struct tree *out)
{
    const char *name = (const char *)reader->event.data.alias.anchor;
    const json_t *value = gr_get(reader->anchored_values, name);
    if (!value)
        return fail_at(reader, current_line(reader), "no anchor is named ", name);
    if (!charge_for_copy(reader, value, depth))
        return gr_fail(reader->loader->err, GR_INVALID,
                       "%s:%zu: aliases expand to over %zu values (--max-aliases) or %d levels",
                       reader->loader->options.name, current_line(reader), gr_bounds.aliases, MAX_DEPTH);

    out->value = gr_json_copy(value);
    out->place = gr_json_copy(gr_get(reader->anchored_places, name));
    return true;
}

static bool read_sequence(struct reader *reader, int depth, struct tree *out)
{
    *out = gr_tree_take(reader->loader, json_array(), current_line(reader));
    while (next_event(reader)) {
        if (reader->event.type == YAML_SEQUENCE_END_EVENT)
            return true;
        gr_auto_tree item = {0};
        if (!read_node(reader, depth + 1, &item))
            return false;
        gr_tree_add_item(out, &item);
    }
    return false;
}

/* `<<` overrides the keys before it. In a list of maps, the earlier one wins. */
static bool merge_into(struct tree *object, const json_t *from, const json_t *from_place)
{
    const json_t *parts = json_array_get(from_place, GR_PLACE_PARTS);
    if (json_is_array(from)) {
        for (size_t i = json_array_size(from); i > 0; i--)
            if (!merge_into(object, json_array_get(from, i - 1), json_array_get(parts, i - 1)))
                return false;
        return true;
    }

    gr_set_fields(object->value, from);
    gr_set_fields(json_array_get(object->place, GR_PLACE_PARTS), parts);
    return json_is_object(from);
}

/* JSON's keys are strings, so `1:` and `on:` become "1" and "true", as they do for kubectl. */
static bool read_key(struct reader *reader, int depth, struct gr_buf *out)
{
    gr_auto_tree key = {0};
    size_t line = current_line(reader);
    if (!read_node(reader, depth + 1, &key))
        return false;

    if (json_is_string(key.value))
        gr_buf_add(out, json_string_value(key.value), json_string_length(key.value));
    else if (json_is_number(key.value) || json_is_boolean(key.value))
        gr_json_write(out, key.value);
    else
        return fail_at(reader, line, "a key must be text, not ", gr_json_type_name(key.value));
    return true;
}

static bool read_field(struct reader *reader, int depth, struct tree *object, json_t *written)
{
    size_t line = current_line(reader);
    bool is_unquoted = reader->event.type == YAML_SCALAR_EVENT && reader->event.data.scalar.plain_implicit;
    gr_auto_buf text = {0};
    if (!read_key(reader, depth, &text))
        return false;

    gr_auto_tree value = {0};
    if (!next_event(reader) || !read_node(reader, depth + 1, &value))
        return false;

    struct gr_field key = {.key = gr_buf_text(&text), .key_len = text.len};
    if (!is_unquoted || !gr_streq(key.key, "<<"))
        return gr_tree_add_field(reader->loader, object, written, &key, line, &value);
    if (!merge_into(object, value.value, value.place))
        return fail_at(reader, line, "<< needs a map, or a list of maps", "");
    return true;
}

static bool read_mapping(struct reader *reader, int depth, struct tree *out)
{
    *out = gr_tree_take(reader->loader, json_object(), current_line(reader));
    json_auto_t *written = json_object();
    while (next_event(reader)) {
        if (reader->event.type == YAML_MAPPING_END_EVENT)
            return true;
        if (!read_field(reader, depth, out, written))
            return false;
    }
    return false;
}

static const char *get_anchor(const yaml_event_t *event)
{
    if (event->type == YAML_SCALAR_EVENT)
        return (const char *)event->data.scalar.anchor;
    if (event->type == YAML_MAPPING_START_EVENT)
        return (const char *)event->data.mapping_start.anchor;
    return (const char *)event->data.sequence_start.anchor;
}

static bool read_content(struct reader *reader, int depth, struct tree *out)
{
    if (reader->event.type == YAML_SCALAR_EVENT)
        return read_scalar(reader, out);
    if (reader->event.type == YAML_MAPPING_START_EVENT)
        return read_mapping(reader, depth, out);
    return read_sequence(reader, depth, out);
}

/* Starts on a node's first event, and ends on its last. */
static bool read_node(struct reader *reader, int depth, struct tree *out)
{
    if (depth > MAX_DEPTH)
        return fail_at(reader, current_line(reader), "nested more than 200 levels deep", "");
    if (reader->event.type == YAML_ALIAS_EVENT)
        return read_alias(reader, depth, out);

    gr_autofree char *anchor = gr_text_copy(get_anchor(&reader->event));
    if (!read_content(reader, depth, out))
        return false;
    if (anchor) {
        gr_put(reader->anchored_values, json_incref(out->value), anchor);
        gr_put(reader->anchored_places, json_incref(out->place), anchor);
    }
    return true;
}

static bool read_stream(struct reader *reader)
{
    while (next_event(reader)) {
        if (reader->event.type == YAML_STREAM_END_EVENT)
            return true;
        if (reader->event.type != YAML_DOCUMENT_START_EVENT)
            continue;

        json_object_clear(reader->anchored_values);
        json_object_clear(reader->anchored_places);
        gr_auto_tree document = {0};
        if (!next_event(reader) || !read_node(reader, 0, &document))
            return false;
        if (gr_is_set(document.value))
            gr_tree_add_document(reader->loader, &document);
    }
    return false;
}

bool gr_load_yaml(const struct loader *loader, const char *text, size_t len)
{
    json_auto_t *anchored_values = json_object();
    json_auto_t *anchored_places = json_object();
    struct reader reader = {
        .loader = loader,
        .text = text,
        .anchored_values = anchored_values,
        .anchored_places = anchored_places,
        .alias_budget = (long)gr_bounds.aliases,
    };
    if (!yaml_parser_initialize(&reader.parser))
        return gr_fail_memory(loader->err);

    yaml_parser_set_input_string(&reader.parser, (const unsigned char *)text, len);
    bool ok = read_stream(&reader);
    yaml_event_delete(&reader.event);
    yaml_parser_delete(&reader.parser);
    return ok;
}
