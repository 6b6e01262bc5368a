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

void gr_json_write_real(struct gr_buf *out, double value)
{
    char text[40];
    for (int precision = 0; precision <= 16; precision++)
        if (strtod(gr_print(text, sizeof text, "%.*e", precision, value), NULL) == value)
            break;
    char *mark = strchr(text, 'e');
    int exponent = mark ? (int)strtol(mark + 1, NULL, 10) : 0;
    if (!mark || exponent < -6 || exponent >= 21) {
        gr_buf_printf(out, "%.*se%+d", (int)strcspn(text, "e"), text, exponent);
        return;
    }

    char digits[20];
    int count = 0;
    for (const char *c = text; c < mark; c++)
        if (*c >= '0' && *c <= '9')
            digits[count++] = *c;
    int whole = exponent < 0 ? 0 : exponent + 1, shown = whole < count ? whole : count;
    gr_buf_add_text(out, *text == '-' ? "-" : "");
    gr_buf_add(out, digits, (size_t)shown);
    add_zeros(out, whole ? whole - shown : 1);
    if (shown == count)
        return;
    gr_buf_add_char(out, '.');
    add_zeros(out, -exponent - 1);
    gr_buf_add(out, digits + shown, (size_t)(count - shown));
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

static void write_container(struct gr_buf *out, const json_t *value, enum style style, int level)
{
    size_t written = 0;
    gr_buf_add_char(out, json_is_array(value) ? '[' : '{');
    gr_each(item, value) {
        gr_buf_add(out, ",", written++ > 0);
        break_line(out, style, level + 1);
        write_value(out, item, style, level + 1);
    }
    gr_each_field(field, value) {
        gr_buf_add(out, ",", written++ > 0);
        break_line(out, style, level + 1);
        write_key(out, field.key, field.key_len, style);
        write_value(out, field.value, style, level + 1);
    }
    if (written)
        break_line(out, style, level);
    gr_buf_add_char(out, json_is_array(value) ? ']' : '}');
}

static void write_value(struct gr_buf *out, const json_t *value, enum style style, int level)
{
    if (json_is_string(value))
        write_string(out, json_string_value(value), json_string_length(value), style);
    else if (json_is_object(value) || json_is_array(value))
        write_container(out, value, style, level);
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
