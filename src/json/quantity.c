#include <grapnel/json/quantity.h>
#include <grapnel/json/text.h>

#include <ctype.h>

static gr_quantity times(gr_quantity value, int factor)
{
    return value > GR_QUANTITY_MAX / factor ? GR_QUANTITY_MAX : value * factor;
}

/* What a suffix multiplies by: 10^*tens times 1024^*kibis. */
static bool parse_suffix(const char *suffix, int64_t *tens, int *kibis)
{
    int decimal = gr_index_of(suffix, GR_STRINGS("n", "u", "m", "", "k", "M", "G", "T", "P", "E"));
    *kibis = 1 + gr_index_of(suffix, GR_STRINGS("Ki", "Mi", "Gi", "Ti", "Pi", "Ei"));
    *tens = decimal < 0 ? 0 : (decimal - 3) * 3;
    return decimal >= 0 || *kibis ||
           ((*suffix == 'e' || *suffix == 'E') && gr_parse_int(suffix + 1, -9999, 9999, tens));
}

bool gr_quantity_parse(const char *text, gr_quantity *out)
{
    if (!text)
        return false;
    bool negative = *text == '-', in_fraction = false, has_digits = false;
    gr_quantity value = 0;
    int64_t scale = 9, tens;
    int kibis;
    for (text += negative || *text == '+'; isdigit((unsigned char)*text) || (*text == '.' && !in_fraction); text++) {
        in_fraction |= *text == '.';
        has_digits |= *text != '.';
        if (*text != '.' && value < GR_QUANTITY_MAX / 1000000) {
            value = value * 10 + (*text - '0');
            scale -= in_fraction;
        } else if (*text != '.') { /* past 31 digits, only the magnitude is kept */
            scale += !in_fraction;
        }
    }
    if (!has_digits || !parse_suffix(text, &tens, &kibis))
        return false;
    for (; kibis; kibis--)
        value = times(value, 1024);
    for (scale += tens; scale > 0 && value && value < GR_QUANTITY_MAX; scale--)
        value = times(value, 10);
    for (; scale < 0 && value > 1; scale++)
        value = (value + 9) / 10;
    *out = negative ? -value : value;
    return true;
}

static bool parse_value(const json_t *value, gr_quantity *out)
{
    gr_auto_buf number = {0};
    if (json_is_number(value))
        gr_json_write(&number, value);
    return gr_quantity_parse(json_is_number(value) ? number.data : json_string_value(value), out) &&
           *out != GR_QUANTITY_MAX && *out != -GR_QUANTITY_MAX;
}

bool gr_quantity_equal(const json_t *a, const json_t *b)
{
    gr_quantity x, y;
    return parse_value(a, &x) && parse_value(b, &y) && x == y;
}
