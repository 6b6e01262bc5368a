/* Gives an unquoted YAML scalar the type that kubectl gives it: YAML 1.1's, less dates and base 60. */
#include "scalar.h"

#include <ctype.h>
#include <errno.h>
#include <math.h>

static const char *skip_sign(const char *text)
{
    return *text == '+' || *text == '-' ? text + 1 : text;
}

/* Moves *digits past a prefix such as 0x. A bare leading zero means octal. */
static int read_base(const char **digits)
{
    static const struct {
        char letter;
        int base;
    } PREFIXES[] = {{'x', 16}, {'o', 8}, {'b', 2}};
    if (**digits != '0')
        return 10;

    for (size_t i = 0; i < GR_COUNT(PREFIXES); i++) {
        if (tolower((unsigned char)(*digits)[1]) == PREFIXES[i].letter) {
            *digits += 2;
            return PREFIXES[i].base;
        }
    }
    return 8;
}

static json_t *integer_new(const char *text)
{
    const char *digits = skip_sign(text);
    int base = read_base(&digits);
    if (!*digits || digits[strspn(digits, "0123456789abcdefABCDEF")])
        return NULL;

    char *end;
    errno = 0;
    unsigned long long magnitude = strtoull(digits, &end, base);
    if (errno || *end)
        return NULL;

    if (*text != '-') {
        if (magnitude > INT64_MAX)
            return json_real((double)magnitude);
        return json_integer((json_int_t)magnitude);
    }
    if (magnitude > (unsigned long long)INT64_MAX + 1)
        return json_real(-(double)magnitude);
    return json_integer((json_int_t)(0 - magnitude));
}

json_t *gr_number_as_sent_new(double value)
{
    if (fabs(value) < 0x1p53 && value == trunc(value))
        return json_integer((json_int_t)value);
    return json_real(value);
}

static json_t *real_new(const char *text)
{
    if (text[strspn(text, "0123456789+-.eE")])
        return NULL;

    char *end;
    double value = strtod(text, &end);
    if (end == text || *end || isinf(value))
        return NULL;
    return gr_number_as_sent_new(value);
}

/* NULL if text is no number. */
static json_t *number_new(const char *text)
{
    if (*text == '.')
        return real_new(text);
    if (!isdigit((unsigned char)*text) && *text != '+' && *text != '-')
        return NULL;

    gr_auto_buf without_underscores = {0};
    for (; *text; text++)
        if (*text != '_')
            gr_buf_add_char(&without_underscores, *text);

    json_t *integer = integer_new(gr_buf_text(&without_underscores));
    if (integer)
        return integer;
    return real_new(gr_buf_text(&without_underscores));
}

json_t *gr_yaml_scalar_new(const char *text)
{
    /* Most scalars are longer than any word below, and do not start as a number does. */
    if (isalpha((unsigned char)*text) && strlen(text) > strlen("false"))
        return gr_string_new(text);

    if (gr_is_one_of(text, "", "~", "null", "Null", "NULL"))
        return json_null();
    if (gr_is_one_of(text, "true", "True", "TRUE", "yes", "Yes", "YES", "y", "Y", "on", "On", "ON"))
        return json_true();
    if (gr_is_one_of(text, "false", "False", "FALSE", "no", "No", "NO", "n", "N", "off", "Off", "OFF"))
        return json_false();
    if (gr_is_one_of(skip_sign(text), ".inf", ".Inf", ".INF") || gr_is_one_of(text, ".nan", ".NaN", ".NAN"))
        return NULL;

    json_t *number = number_new(text);
    if (number)
        return number;
    return gr_string_new(text);
}
