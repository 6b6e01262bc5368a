/* kubectl's typing of plain scalars: YAML 1.1, less dates and base 60. */
#include "scalar.h"

#include <ctype.h>
#include <errno.h>
#include <math.h>

static json_t *integer_new(const char *text)
{
    bool negative = *text == '-';
    text += negative || *text == '+';
    int base = *text == '0' ? 8 : 10;
    if (*text == '0' && text[1] && strchr("xXoObB", text[1])) {
        char letter = (char)tolower((unsigned char)text[1]);
        base = letter == 'x' ? 16 : (letter == 'o' ? 8 : 2);
        text += 2;
    }
    if (!*text || text[strspn(text, "0123456789abcdefABCDEF")])
        return NULL;
    char *end;
    errno = 0;
    unsigned long long size = strtoull(text, &end, base);
    if (errno || *end)
        return NULL;
    if (size > (unsigned long long)INT64_MAX + negative)
        return json_real(negative ? -(double)size : (double)size);
    return json_integer((json_int_t)(negative ? 0 - size : size));
}

static json_t *real_new(const char *text)
{
    if (text[strspn(text, "0123456789+-.eE")])
        return NULL;
    char *end;
    double value = strtod(text, &end);
    if (end == text || *end || isinf(value))
        return NULL;
    /* On its way through JSON, 1.0 becomes 1. */
    return fabs(value) < 0x1p53 && value == trunc(value) ? json_integer((json_int_t)value) : json_real(value);
}

static json_t *number_new(const char *text)
{
    if (*text == '.')
        return real_new(text);
    if (!isdigit((unsigned char)*text) && *text != '+' && *text != '-')
        return NULL;
    gr_auto_buf bare = {0};
    for (; *text; text++)
        gr_buf_add(&bare, text, *text != '_');
    json_t *integer = integer_new(gr_buf_text(&bare));
    return integer ? integer : real_new(gr_buf_text(&bare));
}

json_t *gr_yaml_scalar_new(const char *text)
{
    if (gr_is_one_of(text, "", "~", "null", "Null", "NULL"))
        return json_null();
    if (gr_is_one_of(text, "true", "True", "TRUE", "yes", "Yes", "YES", "y", "Y", "on", "On", "ON"))
        return json_true();
    if (gr_is_one_of(text, "false", "False", "FALSE", "no", "No", "NO", "n", "N", "off", "Off", "OFF"))
        return json_false();
    if (gr_is_one_of(text + (*text == '+' || *text == '-'), ".inf", ".Inf", ".INF") ||
        gr_is_one_of(text, ".nan", ".NaN", ".NAN"))
        return NULL;
    json_t *number = number_new(text);
    return number ? number : gr_string_new(text);
}
