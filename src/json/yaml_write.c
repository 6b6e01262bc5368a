/* Writes a value as block YAML through libyaml, choosing for each scalar a style that reads back the same. */
#include <grapnel/base/encoding.h>
#include <grapnel/json/document.h>
#include <grapnel/json/text.h>

#include "scalar.h"

#include <ctype.h>
#include <yaml.h>

enum {
    IMPLICIT = 1 /* libyaml writes no tag or marker */
};

static int collect(void *out, unsigned char *data, size_t len)
{
    gr_buf_add(out, data, len);
    return 1;
}

/* Other readers also see dates, times and base 60 in what starts with a digit. */
static bool could_be_mistyped(const char *text)
{
    json_auto_t *reread = gr_yaml_scalar_new(text);
    const char *unsigned_part = text + (*text == '+' || *text == '-');
    return !json_is_string(reread) || gr_is_one_of(text, "<<", "=") ||
           (isdigit((unsigned char)*unsigned_part) && strpbrk(text, ":-"));
}

static bool emit_scalar(yaml_emitter_t *emitter, const char *text, size_t len, yaml_scalar_style_t style)
{
    yaml_event_t event;
    const yaml_char_t *bytes = (const yaml_char_t *)text;
    if (!yaml_scalar_event_initialize(&event, NULL, NULL, bytes, (int)len, IMPLICIT, IMPLICIT, style))
        return false;
    return yaml_emitter_emit(emitter, &event);
}

static yaml_scalar_style_t choose_style(const char *text, size_t len)
{
    /* Only double quotes have escapes. Elsewhere libyaml writes some of these as line breaks,
     * and readers of YAML 1.1 and 1.2 disagree on what those mean. */
    if (gr_find_unsafe_in_yaml(text, text + len) < text + len)
        return YAML_DOUBLE_QUOTED_SCALAR_STYLE;
    if (memchr(text, '\n', len))
        return YAML_LITERAL_SCALAR_STYLE;
    if (could_be_mistyped(text))
        return YAML_DOUBLE_QUOTED_SCALAR_STYLE;
    return YAML_ANY_SCALAR_STYLE;
}

static bool emit_string(yaml_emitter_t *emitter, const char *text, size_t len)
{
    return emit_scalar(emitter, text, len, choose_style(text, len));
}

/* A number, true, false or null. */
static bool emit_literal(yaml_emitter_t *emitter, const json_t *value)
{
    gr_auto_buf json = {0};
    gr_json_write(&json, value);
    const char *text = gr_buf_text(&json);

    /* A strict reader of YAML 1.1 takes 1e+21 for a string, since it has no point. */
    char with_point[48];
    const char *exponent = strchr(text, 'e');
    if (json_is_real(value) && exponent && !strchr(text, '.'))
        text = gr_print(with_point, sizeof with_point, "%.*s.0%s", (int)(exponent - text), text, exponent);
    return emit_scalar(emitter, text, strlen(text), YAML_PLAIN_SCALAR_STYLE);
}

static bool emit_value(yaml_emitter_t *emitter, const json_t *value);

static bool emit_array(yaml_emitter_t *emitter, const json_t *array)
{
    yaml_event_t event;
    yaml_sequence_start_event_initialize(&event, NULL, NULL, IMPLICIT, YAML_BLOCK_SEQUENCE_STYLE);
    if (!yaml_emitter_emit(emitter, &event))
        return false;

    gr_each(item, array)
        if (!emit_value(emitter, item))
            return false;

    yaml_sequence_end_event_initialize(&event);
    return yaml_emitter_emit(emitter, &event);
}

static bool emit_object(yaml_emitter_t *emitter, const json_t *object)
{
    yaml_event_t event;
    yaml_mapping_start_event_initialize(&event, NULL, NULL, IMPLICIT, YAML_BLOCK_MAPPING_STYLE);
    if (!yaml_emitter_emit(emitter, &event))
        return false;

    gr_each_field(field, object)
        if (!emit_string(emitter, field.key, field.key_len) || !emit_value(emitter, field.value))
            return false;

    yaml_mapping_end_event_initialize(&event);
    return yaml_emitter_emit(emitter, &event);
}

static bool emit_value(yaml_emitter_t *emitter, const json_t *value)
{
    if (json_is_object(value))
        return emit_object(emitter, value);
    if (json_is_array(value))
        return emit_array(emitter, value);
    if (json_is_string(value))
        return emit_string(emitter, json_string_value(value), json_string_length(value));
    return emit_literal(emitter, value);
}

static bool emit_document(yaml_emitter_t *emitter, const json_t *value)
{
    yaml_event_t event;
    yaml_stream_start_event_initialize(&event, YAML_UTF8_ENCODING);
    if (!yaml_emitter_emit(emitter, &event))
        return false;
    yaml_document_start_event_initialize(&event, NULL, NULL, NULL, IMPLICIT);
    if (!yaml_emitter_emit(emitter, &event))
        return false;

    if (!emit_value(emitter, value))
        return false;

    yaml_document_end_event_initialize(&event, IMPLICIT);
    if (!yaml_emitter_emit(emitter, &event))
        return false;
    return yaml_emitter_flush(emitter);
}

bool gr_yaml_write(struct gr_buf *out, const json_t *value, gr_error *err)
{
    yaml_emitter_t emitter;
    if (!yaml_emitter_initialize(&emitter))
        return gr_fail_memory(err);
    yaml_emitter_set_output(&emitter, collect, out);
    yaml_emitter_set_unicode(&emitter, 1);
    yaml_emitter_set_width(&emitter, -1); /* never fold a line */

    bool ok = emit_document(&emitter, value);
    if (!ok)
        gr_fail(err, GR_INTERNAL, "cannot write YAML: %s", gr_or(emitter.problem, "the text is not UTF-8"));
    yaml_emitter_delete(&emitter);
    if (ok && out->failed)
        return gr_fail_memory(err);
    return ok;
}
