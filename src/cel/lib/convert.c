/* Conversions between types, and base64. */
#include <grapnel/base/encoding.h>

#include "library.h"

#include <ctype.h>
#include <errno.h>
#include <math.h>

static value cannot_convert(const struct call *call)
{
    return gr_cel_error(call->run, "this %s cannot be converted to %s", gr_cel_type_name(call->args[0].type),
                        call->function->name);
}

static value to_int(const struct call *call)
{
    value from = call->args[0];
    if (from.type == CEL_INT || (from.type == CEL_UINT && from.u <= INT64_MAX))
        return INT(from.i);
    if (from.type == CEL_DOUBLE && from.d > -0x1p63 && from.d < 0x1p63)
        return INT((int64_t)from.d);
    if (from.type == CEL_TIMESTAMP)
        return INT(whole_seconds(from.wide));
    if (from.type == CEL_DURATION)
        return INT((int64_t)from.wide);

    int64_t number;
    if (from.type == CEL_STRING && gr_parse_int(gr_cel_c_string(call->run, from), INT64_MIN, INT64_MAX, &number))
        return INT(number);
    return cannot_convert(call);
}

/* strtoull alone would also take spaces and a sign. */
static bool parse_uint(const char *text, uint64_t *number)
{
    char *end;
    errno = 0;
    *number = strtoull(text, &end, 10);
    return isdigit((unsigned char)*text) && !*end && !errno;
}

static value to_uint(const struct call *call)
{
    value from = call->args[0];
    if (from.type == CEL_UINT || (from.type == CEL_INT && from.i >= 0))
        return UINT(from.u);
    if (from.type == CEL_DOUBLE && from.d >= 0 && from.d < 0x1p64)
        return UINT((uint64_t)from.d);

    uint64_t number;
    if (from.type == CEL_STRING && parse_uint(gr_cel_c_string(call->run, from), &number))
        return UINT(number);
    return cannot_convert(call);
}

static value number_to_double(const struct call *call)
{
    return DOUBLE(as_double(call->args[0]));
}

/* Go lets an underscore stand between two digits, or after 0x. False if one stands anywhere else. */
static bool drop_underscores(const char *text, bool is_hex, struct gr_buf *out)
{
    int (*is_digit)(int c) = is_hex ? isxdigit : isdigit;
    for (const char *at = text; *at; at++) {
        if (*at != '_') {
            gr_buf_add_char(out, *at);
            continue;
        }
        if (at == text || !is_digit((unsigned char)at[1]))
            return false;
        if (!is_digit((unsigned char)at[-1]) && tolower((unsigned char)at[-1]) != 'x')
            return false;
    }
    return true;
}

/* As Go does. strtod alone would also take spaces, hexadecimal with no exponent, -nan and nan(1). */
static bool parse_double(const char *text, double *number)
{
    bool is_hex = strpbrk(text, "xX") != NULL;
    if (!*text || isspace((unsigned char)*text) || (is_hex && !strpbrk(text, "pP")))
        return false;
    gr_auto_buf plain = {0};
    if (!drop_underscores(text, is_hex, &plain))
        return false;

    char *end;
    errno = 0;
    *number = strtod(gr_buf_text(&plain), &end);
    if (isnan(*number))
        return strcasecmp(text, "nan") == 0;
    bool is_too_large = errno && isinf(*number); /* "Infinity" itself is fine */
    return !*end && !is_too_large;
}

static value string_to_double(const struct call *call)
{
    double number;
    if (!parse_double(gr_cel_c_string(call->run, call->args[0]), &number))
        return cannot_convert(call);
    return DOUBLE(number);
}

static value string_to_bool(const struct call *call)
{
    const char *text = gr_cel_c_string(call->run, call->args[0]);
    if (gr_is_one_of(text, "1", "t", "T", "true", "TRUE", "True"))
        return BOOL(true);
    if (gr_is_one_of(text, "0", "f", "F", "false", "FALSE", "False"))
        return BOOL(false);
    return cannot_convert(call);
}

static value to_string(const struct call *call)
{
    gr_auto_buf text = {0};
    gr_error ignored;
    if (!gr_cel_add_text(&text, call->args[0], &ignored))
        return cannot_convert(call);
    return gr_cel_take_text(call->run, CEL_STRING, &text);
}

/* As in Kubernetes, a timestamp keeps the offset with which it was written. */
static value timestamp_to_string(const struct call *call)
{
    value timestamp = call->args[0];
    if (timestamp.utc_offset == 0)
        return to_string(call);

    gr_auto_buf text = {0};
    gr_error ignored;
    value local = WIDE(CEL_TIMESTAMP, timestamp.wide + (gr_cel_wide)timestamp.utc_offset * BILLION);
    gr_cel_add_text(&text, local, &ignored);
    if (gr_ends_with(text.data, "Z"))
        gr_buf_truncate(&text, text.len - 1);

    int minutes = abs(timestamp.utc_offset) / 60;
    gr_buf_printf(&text, "%c%02d:%02d", timestamp.utc_offset < 0 ? '-' : '+', minutes / 60, minutes % 60);
    return gr_cel_take_text(call->run, CEL_STRING, &text);
}

static value string_to_bytes(const struct call *call)
{
    return SPAN(CEL_BYTES, call->args[0].text, call->args[0].len);
}

static value identity(const struct call *call)
{
    return call->args[0];
}

static value type_of(const struct call *call)
{
    const char *name = gr_cel_type_name(call->args[0].type);
    return SPAN(CEL_TYPE, name, strlen(name));
}

static value encode_base64(const struct call *call)
{
    gr_auto_buf text = {0};
    gr_buf_add_base64(&text, call->args[0].text, call->args[0].len);
    return gr_cel_take_text(call->run, CEL_STRING, &text);
}

static value decode_base64(const struct call *call)
{
    gr_auto_buf bytes = {0};
    if (!gr_buf_add_unbase64(&bytes, gr_cel_c_string(call->run, call->args[0])))
        return gr_cel_error(call->run, "the text is not base64");
    return gr_cel_take_text(call->run, CEL_BYTES, &bytes);
}

const struct function gr_cel_conversions[] = {
    {"int", "*", "i", .evaluate = to_int},
    {"uint", "*", "u", .evaluate = to_uint},
    {"double", "#", "d", .evaluate = number_to_double},
    {"double", "s", "d", .evaluate = string_to_double},
    {"bool", "b", "b", .evaluate = identity},
    {"bool", "s", "b", .evaluate = string_to_bool},
    {"string", "t", "s", .evaluate = timestamp_to_string},
    {"string", "*", "s", .evaluate = to_string},
    {"bytes", "s", "y", .evaluate = string_to_bytes},
    {"bytes", "y", "y", .evaluate = identity},
    {"timestamp", "t", "t", .evaluate = identity},
    {"duration", "r", "r", .evaluate = identity},
    {"dyn", "*", "*", identity, .pays_as_it_goes = true},
    {"type", "*", "T", type_of, .pays_as_it_goes = true},
    {"base64.encode", "y", "s", .evaluate = encode_base64},
    {"base64.decode", "s", "y", .evaluate = decode_base64},
    {0},
};
