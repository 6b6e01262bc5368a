#include <grapnel/base/encoding.h>
#include <grapnel/json/text.h>

enum {
    COMPACT = -1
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

static void write_value(struct gr_buf *out, const json_t *value, int level);

static void break_line(struct gr_buf *out, int level)
{
    if (level != COMPACT)
        gr_buf_printf(out, "\n%*s", level * 2, "");
}

static void write_container(struct gr_buf *out, const json_t *value, int level)
{
    int inner = level == COMPACT ? COMPACT : level + 1;
    size_t written = 0;
    gr_buf_add_char(out, json_is_array(value) ? '[' : '{');
    gr_each(item, value) {
        gr_buf_add(out, ",", written++ > 0);
        break_line(out, inner);
        write_value(out, item, inner);
    }
    gr_each_field(field, value) {
        gr_buf_add(out, ",", written++ > 0);
        break_line(out, inner);
        gr_buf_add_quoted(out, field.key, field.key_len);
        gr_buf_add(out, ": ", level == COMPACT ? 1 : 2);
        write_value(out, field.value, inner);
    }
    if (written)
        break_line(out, level);
    gr_buf_add_char(out, json_is_array(value) ? ']' : '}');
}

static void write_value(struct gr_buf *out, const json_t *value, int level)
{
    if (json_is_string(value))
        gr_buf_add_quoted(out, json_string_value(value), json_string_length(value));
    else if (json_is_object(value) || json_is_array(value))
        write_container(out, value, level);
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
    write_value(out, value, COMPACT);
}

void gr_json_write_pretty(struct gr_buf *out, const json_t *value)
{
    write_value(out, value, 0);
}
