/* Builds the projected parts of a JSON text. A failure with no problem set is a lack of memory. */
#include "scan.h"

static json_t *value_new(struct scanner *s, const struct gr_projection *projection, int depth);

static uint32_t hex_unit(const char *digits)
{
    return (uint32_t)strtoul((char[]){digits[0], digits[1], digits[2], digits[3], '\0'}, NULL, 16);
}

/* at is on the u of an escape. Returns what follows it, or its pair. */
static const char *add_unicode_escape(struct gr_buf *out, const char *at, const char *end)
{
    uint32_t rune = hex_unit(at + 1);
    at += 5;
    if (rune >> 10 == 0x36 && end - at >= 6 && at[0] == '\\' && at[1] == 'u' &&
        hex_unit(at + 2) >> 10 == 0x37) {
        rune = 0x10000 + ((rune & 0x3ff) << 10 | (hex_unit(at + 2) & 0x3ff));
        at += 6;
    }
    gr_buf_add_rune(out, rune >> 11 == 0x1b ? 0xfffd : rune);
    return at;
}

/* Points a checked span at its unescaped text, which storage holds if it differs. */
static bool unescape(struct span *span, struct gr_buf *storage)
{
    static const char letters[] = "\"\\/bfnrt", meanings[] = "\"\\/\b\f\n\r\t";
    if (!span->escaped)
        return true;
    const char *at = span->start, *end = at + span->len;
    gr_buf_truncate(storage, 0);
    for (const char *slash; (slash = memchr(at, '\\', (size_t)(end - at)));) {
        gr_buf_add(storage, at, (size_t)(slash - at));
        if (slash[1] == 'u') {
            at = add_unicode_escape(storage, slash + 1, end);
        } else {
            gr_buf_add_char(storage, meanings[strchr(letters, slash[1]) - letters]);
            at = slash + 2;
        }
    }
    gr_buf_add(storage, at, (size_t)(end - at));
    *span = (struct span){.start = storage->data, .len = storage->len};
    return !storage->failed;
}

static json_t *string_new(struct scanner *s)
{
    gr_auto_buf storage = {0};
    struct span text;
    if (!gr_scan_string(s, &text) || !unescape(&text, &storage))
        return NULL;
    return json_stringn_nocheck(text.start, text.len);
}

static const struct gr_projection *get_field(const struct gr_projection *projection, const struct span *key)
{
    const struct gr_projection *field = projection->fields;
    while (field && (field->key_len != key->len || memcmp(field->key, key->start, key->len) != 0))
        field = field->sibling;
    return field;
}

static bool read_fields(struct scanner *s, json_t *object, const struct gr_projection *projection, int depth)
{
    gr_auto_buf storage = {0};
    for (bool more = !gr_scan_take(s, '}'); more;) {
        struct span key;
        if (!gr_scan_key(s, &key) || !unescape(&key, &storage))
            return false;
        const struct gr_projection *field = projection ? get_field(projection, &key) : NULL;
        if (projection && !field) {
            if (!gr_scan_value(s, depth))
                return false;
        } else if (json_object_setn_new_nocheck(object, key.start, key.len, value_new(s, field, depth))) {
            return false;
        }
        if (!gr_scan_separator(s, '}', &more))
            return false;
    }
    return true;
}

static bool read_items(struct scanner *s, json_t *array, const struct gr_projection *projection, int depth)
{
    for (bool more = !gr_scan_take(s, ']'); more;)
        if (json_array_append_new(array, value_new(s, projection ? projection->items : NULL, depth)) ||
            !gr_scan_separator(s, ']', &more))
            return false;
    return true;
}

static json_t *container_new(struct scanner *s, const struct gr_projection *projection, int depth)
{
    if (depth >= gr_bounds.depth) {
        gr_scan_fail(s, "nested too deeply (--max-depth)");
        return NULL;
    }
    bool is_object = *s->at++ == '{';
    if (is_object && projection && projection->items) /* someone goes through all that it holds */
        projection = NULL;
    json_t *container = is_object ? json_object() : json_array();
    if (container && (is_object ? read_fields : read_items)(s, container, projection, depth + 1))
        return container;
    json_decref(container);
    return NULL;
}

static json_t *value_new(struct scanner *s, const struct gr_projection *projection, int depth)
{
    char first = gr_scan_peek(s);
    if (first == '"')
        return string_new(s);
    if (first == '{' || first == '[')
        return container_new(s, projection && !projection->whole ? projection : NULL, depth);
    json_t *scalar = NULL;
    (first == '-' || (first >= '0' && first <= '9') ? gr_scan_number : gr_scan_literal)(s, &scalar);
    return scalar;
}

static json_t *report(const struct scanner *s, const char *text, gr_error *err)
{
    size_t line = 1, column = 1;
    for (; text < s->at; text++) {
        line += *text == '\n';
        column = *text == '\n' ? 1 : column + ((*text & 0xc0) != 0x80);
    }
    if (s->problem)
        gr_fail(err, GR_INVALID, "malformed JSON at line %zu, column %zu: %s", line, column, s->problem);
    else
        gr_fail_memory(err);
    return NULL;
}

json_t *gr_json_read_new(const char *text, size_t len, const struct gr_projection *projection, gr_error *err)
{
    struct scanner s = {.at = text, .end = text + len};
    json_t *value = value_new(&s, projection, 0);
    if (!value)
        return report(&s, text, err);
    gr_scan_peek(&s);
    if (s.at == s.end)
        return value;
    json_decref(value);
    gr_scan_fail(&s, "more text follows the value");
    return report(&s, text, err);
}

json_t *gr_json_read_first_new(const char *text, size_t len, size_t *used, gr_error *err)
{
    struct scanner s = {.at = text, .end = text + len};
    json_t *value = value_new(&s, NULL, 0);
    if (!value)
        return report(&s, text, err);
    gr_scan_peek(&s);
    *used = (size_t)(s.at - text);
    return value;
}
