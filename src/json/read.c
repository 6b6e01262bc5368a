/* Builds the projected parts of a JSON text, and passes over the rest. A failure that leaves no problem in the
 * scanner is a lack of memory. */
#include "skip.h"

static json_t *value_new(struct scanner *scanner, const struct gr_projection *projection, int depth);

enum {
    MOST_KEYS_SEARCHED = 100, /* to look for each key among more would cost more than to keep them all */
    ESCAPE_LEN = 6,           /* \uXXXX */
    REPLACEMENT_CHARACTER = 0xfffd
};

/* The UTF-16 code unit of a checked \u escape. */
static uint32_t code_unit(const char *escape)
{
    char digits[] = {escape[2], escape[3], escape[4], escape[5], '\0'};
    return (uint32_t)strtoul(digits, NULL, 16);
}

static bool is_high_surrogate(uint32_t unit)
{
    return unit >= 0xd800 && unit <= 0xdbff;
}

static bool is_low_surrogate(uint32_t unit)
{
    return unit >= 0xdc00 && unit <= 0xdfff;
}

/* Decodes a \u escape, or a surrogate pair of two, and returns what follows. */
static const char *add_unicode_escape(struct gr_buf *out, const char *escape, const char *end)
{
    uint32_t unit = code_unit(escape);
    const char *next = escape + ESCAPE_LEN;
    bool next_is_escape = end - next >= ESCAPE_LEN && next[0] == '\\' && next[1] == 'u';
    if (is_high_surrogate(unit) && next_is_escape && is_low_surrogate(code_unit(next))) {
        gr_buf_add_rune(out, 0x10000 + ((unit & 0x3ff) << 10 | (code_unit(next) & 0x3ff)));
        return next + ESCAPE_LEN;
    }

    bool is_half_a_pair = is_high_surrogate(unit) || is_low_surrogate(unit);
    gr_buf_add_rune(out, is_half_a_pair ? REPLACEMENT_CHARACTER : unit);
    return next;
}

/* Points a checked span at its unescaped text, which storage holds if it differs. */
static bool unescape(struct span *span, struct gr_buf *storage)
{
    static const char LETTERS[] = "\"\\/bfnrt";
    static const char MEANINGS[] = "\"\\/\b\f\n\r\t";
    if (!span->escaped)
        return true;

    const char *at = span->start;
    const char *end = at + span->len;
    gr_buf_truncate(storage, 0);
    for (;;) {
        const char *backslash = memchr(at, '\\', (size_t)(end - at));
        if (!backslash)
            break;
        gr_buf_add(storage, at, (size_t)(backslash - at));
        if (backslash[1] == 'u') {
            at = add_unicode_escape(storage, backslash, end);
        } else {
            gr_buf_add_char(storage, MEANINGS[strchr(LETTERS, backslash[1]) - LETTERS]);
            at = backslash + 2;
        }
    }
    gr_buf_add(storage, at, (size_t)(end - at));

    *span = (struct span){.start = storage->data, .len = storage->len};
    return !storage->failed;
}

static json_t *string_new(struct scanner *scanner)
{
    gr_auto_buf storage = {0};
    struct span text;
    if (!gr_scan_string(scanner, &text) || !unescape(&text, &storage))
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

/* Reads the value after a key into object, or passes over it if the projection does not want it. */
static bool read_field(struct scanner *scanner, json_t *object, const struct span *key,
                       const struct gr_projection *projection, int depth)
{
    const struct gr_projection *field = NULL;
    if (projection) {
        field = get_field(projection, key);
        if (!field)
            return gr_skip_value(scanner, depth);
    }

    json_t *value = value_new(scanner, field, depth);
    return json_object_setn_new_nocheck(object, key->start, key->len, value) == 0;
}

static bool read_fields(struct scanner *scanner, json_t *object, const struct gr_projection *projection, int depth)
{
    if (projection && projection->items) /* someone goes through all that it holds */
        projection = NULL;
    if (projection && projection->field_count > MOST_KEYS_SEARCHED)
        projection = NULL;

    gr_auto_buf storage = {0};
    bool more = !gr_scan_accept(scanner, '}');
    while (more) {
        struct span key;
        if (!gr_scan_key(scanner, &key) || !unescape(&key, &storage))
            return false;
        if (!read_field(scanner, object, &key, projection, depth))
            return false;
        if (!gr_scan_separator(scanner, '}', &more))
            return false;
    }
    return true;
}

static bool read_items(struct scanner *scanner, json_t *array, const struct gr_projection *projection, int depth)
{
    const struct gr_projection *items = projection ? projection->items : NULL;
    bool more = !gr_scan_accept(scanner, ']');
    while (more) {
        if (json_array_append_new(array, value_new(scanner, items, depth)) != 0)
            return false;
        if (!gr_scan_separator(scanner, ']', &more))
            return false;
    }
    return true;
}

static json_t *container_new(struct scanner *scanner, const struct gr_projection *projection, int depth)
{
    if (depth >= gr_bounds.depth) {
        gr_scan_fail(scanner, "nested too deeply (--max-depth)");
        return NULL;
    }
    if (projection && projection->whole)
        projection = NULL;

    json_t *container;
    bool ok;
    char opener = *scanner->at++;
    if (opener == '{') {
        container = json_object();
        ok = container && read_fields(scanner, container, projection, depth + 1);
    } else {
        container = json_array();
        ok = container && read_items(scanner, container, projection, depth + 1);
    }
    if (ok)
        return container;
    json_decref(container);
    return NULL;
}

/* A NULL projection keeps everything. */
static json_t *value_new(struct scanner *scanner, const struct gr_projection *projection, int depth)
{
    char first = gr_scan_peek(scanner);
    if (first == '"')
        return string_new(scanner);
    if (first == '{' || first == '[')
        return container_new(scanner, projection, depth);

    json_t *scalar = NULL;
    if (first == '-' || (first >= '0' && first <= '9'))
        gr_scan_number(scanner, &scalar);
    else
        gr_scan_literal(scanner, &scalar);
    return scalar;
}

/* Sets err, and returns NULL. */
static json_t *explain_failure(const struct scanner *scanner, const char *text, gr_error *err)
{
    if (!scanner->problem)
        return gr_or_no_memory(NULL, err);

    size_t line = 1;
    size_t column = 1;
    for (; text < scanner->at; text++) {
        bool continues_character = (*text & 0xc0) == 0x80;
        if (*text == '\n') {
            line++;
            column = 1;
        } else if (!continues_character) {
            column++;
        }
    }
    gr_fail(err, GR_INVALID, "malformed JSON at line %zu, column %zu: %s", line, column, scanner->problem);
    return NULL;
}

json_t *gr_json_read_new(const char *text, size_t len, const struct gr_projection *projection, gr_error *err)
{
    struct scanner scanner = {.at = text, .end = text + len};
    json_t *value = value_new(&scanner, projection, 0);
    if (!value)
        return explain_failure(&scanner, text, err);
    gr_scan_peek(&scanner);
    if (scanner.at == scanner.end)
        return value;
    json_decref(value);
    gr_scan_fail(&scanner, "more text follows the value");
    return explain_failure(&scanner, text, err);
}

json_t *gr_json_read_first_new(const char *text, size_t len, size_t *used, gr_error *err)
{
    struct scanner scanner = {.at = text, .end = text + len};
    json_t *value = value_new(&scanner, NULL, 0);
    if (!value)
        return explain_failure(&scanner, text, err);
    gr_scan_peek(&scanner);
    *used = (size_t)(scanner.at - text);
    return value;
}
