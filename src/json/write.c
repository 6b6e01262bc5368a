/* Writes values as JSON text. jansson's own writer would print numbers differently from Go. */
#include <grapnel/base/encoding.h>
#include <grapnel/json/text.h>

enum {
    /* YAML looks no further than 1,024 characters for the colon after a key, and an escape
     * makes six characters of one byte. */
    LONGEST_IMPLICIT_KEY = 1000 / 6
};

enum style {
    COMPACT,
    INDENTED,
    FLOW_YAML,
};

static void add_zeros(struct gr_buf *out, int count)
{
    for (; count > 0; count--)
        gr_buf_add_char(out, '0');
}

/* Writes 1234 with exponent 1 as 12.34, with 5 as 123400, and with -2 as 0.01234. */
static void add_decimal(struct gr_buf *out, const char *digits, int count, int exponent)
{
    int before_point = exponent + 1;
    if (before_point <= 0) {
        gr_buf_add_text(out, "0.");
        add_zeros(out, -before_point);
        gr_buf_add(out, digits, (size_t)count);
    } else if (before_point >= count) {
        gr_buf_add(out, digits, (size_t)count);
        add_zeros(out, before_point - count);
    } else {
        gr_buf_printf(out, "%.*s.%.*s", before_point, digits, count - before_point, digits + before_point);
    }
}

void gr_json_write_real(struct gr_buf *out, double value)
{
    /* Find the fewest digits that read back as the same number. */
    char text[40];
    for (int precision = 0; precision <= 16; precision++) {
        gr_print(text, sizeof text, "%.*e", precision, value);
        if (strtod(text, NULL) == value)
            break;
    }

    /* Go writes an exponent only outside this range. */
    const char *mark = strchr(text, 'e');
    int exponent = 0;
    if (mark)
        exponent = (int)strtol(mark + 1, NULL, 10);
    if (!mark || exponent < -6 || exponent >= 21) {
        gr_buf_printf(out, "%.*se%+d", (int)strcspn(text, "e"), text, exponent);
        return;
    }

    char digits[20];
    int count = 0;
    for (const char *c = text; c < mark; c++)
        if (*c >= '0' && *c <= '9')
            digits[count++] = *c;
    if (*text == '-')
        gr_buf_add_char(out, '-');
    add_decimal(out, digits, count, exponent);
}

static void write_value(struct gr_buf *out, const json_t *value, enum style style, int level);

static void break_line(struct gr_buf *out, enum style style, int level)
{
    if (style == INDENTED)
        gr_buf_printf(out, "\n%*s", level * 2, "");
}

static void write_string(struct gr_buf *out, const char *text, size_t len, enum style style)
{
    if (style == FLOW_YAML)
        gr_buf_add_quoted_for_yaml(out, text, len);
    else
        gr_buf_add_quoted(out, text, len);
}

static void write_key(struct gr_buf *out, const char *key, size_t len, enum style style)
{
    if (style == FLOW_YAML && len > LONGEST_IMPLICIT_KEY)
        gr_buf_add_text(out, "? ");
    write_string(out, key, len, style);
    gr_buf_add_char(out, ':');
    if (style == INDENTED)
        gr_buf_add_char(out, ' ');
}

static void write_array(struct gr_buf *out, const json_t *array, enum style style, int level)
{
    gr_buf_add_char(out, '[');
    gr_each(item, array) {
        if (gr_index(item) > 0)
            gr_buf_add_char(out, ',');
        break_line(out, style, level + 1);
        write_value(out, item, style, level + 1);
    }
    if (json_array_size(array))
        break_line(out, style, level);
    gr_buf_add_char(out, ']');
}

static void write_object(struct gr_buf *out, const json_t *object, enum style style, int level)
{
    bool is_first = true;
    gr_buf_add_char(out, '{');
    gr_each_field(field, object) {
        if (!is_first)
            gr_buf_add_char(out, ',');
        is_first = false;
        break_line(out, style, level + 1);
        write_key(out, field.key, field.key_len, style);
        write_value(out, field.value, style, level + 1);
    }
    if (json_object_size(object))
        break_line(out, style, level);
    gr_buf_add_char(out, '}');
}

static void write_value(struct gr_buf *out, const json_t *value, enum style style, int level)
{
    if (json_is_string(value))
        write_string(out, json_string_value(value), json_string_length(value), style);
    else if (json_is_object(value))
        write_object(out, value, style, level);
    else if (json_is_array(value))
        write_array(out, value, style, level);
    else if (json_is_integer(value))
        gr_buf_printf(out, "%" JSON_INTEGER_FORMAT, json_integer_value(value));
    else if (json_is_real(value))
        gr_json_write_real(out, json_real_value(value));
    else if (json_is_boolean(value))
        gr_buf_add_text(out, json_is_true(value) ? "true" : "false");
    else
        gr_buf_add_text(out, "null");
}

void gr_json_write(struct gr_buf *out, const json_t *value)
{
    write_value(out, value, COMPACT, 0);
}

void gr_json_write_pretty(struct gr_buf *out, const json_t *value)
{
    write_value(out, value, INDENTED, 0);
}

void gr_json_write_flow_yaml(struct gr_buf *out, const json_t *value)
{
    write_value(out, value, FLOW_YAML, 0);
}
