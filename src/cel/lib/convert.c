/* Conversions between types, to text and to JSON, and the functions on optionals. */
#include <grapnel/base/clock.h>
#include <grapnel/base/encoding.h>
#include <grapnel/json/text.h>
#include <grapnel/net/address.h>

#include "cel/internal.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <math.h>

#define BILLION 1000000000

void gr_cel_add_fixed(struct gr_buf *out, gr_cel_wide billionths)
{
    char digits[64], *at = digits + sizeof digits;
    bool significant = false;
    gr_cel_wide rest = billionths < 0 ? -billionths : billionths;
    for (int place = -9; rest || place <= 0; place++, rest /= 10) {
        if (place == 0 && significant)
            *--at = '.';
        significant |= rest % 10 || place >= 0;
        if (significant)
            *--at = (char)('0' + (int)(rest % 10));
    }
    gr_buf_add(out, "-", billionths < 0);
    gr_buf_add(out, at, (size_t)(digits + sizeof digits - at));
}

static bool is_utf8(value text)
{
    size_t at = 0;
    for (size_t width = 1; at < text.len && width; at += width)
        width = gr_utf8_width(text.text + at, text.text + text.len);
    return at == text.len;
}

bool gr_cel_add_text(struct gr_buf *out, value v, gr_error *err)
{
    if (v.type == CEL_STRING || v.type == CEL_URL || v.type == CEL_TYPE || (v.type == CEL_BYTES && is_utf8(v))) {
        gr_buf_add(out, v.text, v.len);
    } else if (v.type == CEL_BOOL) {
        gr_buf_add_text(out, v.b ? "true" : "false");
    } else if (v.type == CEL_INT || v.type == CEL_UINT) {
        gr_cel_add_fixed(out, (v.type == CEL_INT ? (gr_cel_wide)v.i : (gr_cel_wide)v.u) * BILLION);
    } else if (v.type == CEL_DOUBLE && isfinite(v.d)) {
        gr_json_write_real(out, v.d);
    } else if (v.type == CEL_DOUBLE) {
        gr_buf_add_text(out, isnan(v.d) ? "NaN" : (v.d > 0 ? "Infinity" : "-Infinity"));
    } else if (v.type == CEL_TIMESTAMP) {
        gr_cel_add_timestamp(out, v.wide);
    } else if (v.type == CEL_DURATION || v.type == CEL_QUANTITY) {
        gr_cel_add_fixed(out, v.wide);
        gr_buf_add(out, "s", v.type == CEL_DURATION);
    } else if (v.type == CEL_IP || v.type == CEL_CIDR) {
        gr_buf_printf(out, v.type == CEL_IP ? "%s" : "%s/%d", v.address->text, v.prefix);
    } else {
        return gr_fail(err, GR_INVALID, "a value of type %s cannot be text%s", gr_cel_type_name(v.type),
                       v.type == CEL_BYTES ? " unless it is UTF-8" : "");
    }
    return true;
}

static json_t *collection_new(run *r, value v, gr_error *err)
{
    json_auto_t *result = v.type == CEL_LIST ? json_array() : json_object();
    for (struct walk w = {.of = v}; gr_cel_next(&w);) {
        gr_auto_buf key = {0};
        bool has_key = v.type == CEL_LIST || (gr_cel_add_text(&key, w.key, err) && gr_cel_charge(r, key.len / 16));
        json_t *item = has_key ? gr_cel_json_new(r, w.item, err) : NULL;
        if (!item)
            return NULL;
        if (v.type == CEL_LIST)
            json_array_append_new(result, item);
        else
            json_object_setn_new_nocheck(result, gr_buf_text(&key), key.len, item);
    }
    return gr_or_no_memory(json_incref(result), err);
}

/* A value can share its parts, and so be far larger than what it has cost so far. */
json_t *gr_cel_json_new(run *r, value v, gr_error *err)
{
    r->fatal = err;
    if (!gr_cel_charge(r, 4 + (v.type == CEL_STRING || v.type == CEL_BYTES ? v.len / 16 : 0)))
        return NULL;
    if (v.type == CEL_LIST || v.type == CEL_MAP)
        return collection_new(r, v, err);
    if (v.json)
        return gr_share_new(v.json);
    if (v.type == CEL_NULL || v.type == CEL_OPTIONAL)
        return v.type == CEL_OPTIONAL && v.count ? gr_cel_json_new(r, *v.items, err) : json_null();
    if (v.type == CEL_BOOL)
        return json_boolean(v.b);
    if (v.type == CEL_INT || (v.type == CEL_UINT && v.u <= INT64_MAX))
        return gr_or_no_memory(json_integer(v.i), err);
    if (v.type == CEL_DOUBLE && !isfinite(v.d) && !gr_fail(err, GR_INVALID, "JSON has no infinity or NaN"))
        return NULL;
    if (v.type == CEL_UINT || v.type == CEL_DOUBLE)
        return gr_or_no_memory(json_real(v.type == CEL_UINT ? (double)v.u : v.d), err);
    gr_auto_buf text = {0};
    if (v.type == CEL_BYTES)
        gr_buf_add_base64(&text, v.text, v.len);
    else if (!gr_cel_add_text(&text, v, err))
        return NULL;
    return gr_or_no_memory(json_stringn_nocheck(gr_buf_text(&text), text.len), err);
}

static value cannot_convert(const struct call *c)
{
    return gr_cel_error(c->run, "this %s cannot be converted to %s", gr_cel_type_name(c->v[0].type), c->function->name);
}

static value to_int(const struct call *c)
{
    value v = c->v[0];
    int64_t n;
    if (v.type == CEL_INT || (v.type == CEL_UINT && v.u <= INT64_MAX))
        return INT(v.i);
    if (v.type == CEL_DOUBLE && v.d > -0x1p63 && v.d < 0x1p63)
        return INT((int64_t)v.d);
    if (v.type == CEL_TIMESTAMP)
        return INT((int64_t)(v.wide / BILLION - (v.wide % BILLION < 0)));
    if (v.type == CEL_DURATION)
        return INT((int64_t)v.wide);
    bool parsed = v.type == CEL_STRING && gr_parse_int(gr_cel_c_string(c->run, v), INT64_MIN, INT64_MAX, &n);
    return parsed ? INT(n) : cannot_convert(c);
}

static value to_uint(const struct call *c)
{
    value v = c->v[0];
    if (v.type == CEL_UINT || (v.type == CEL_INT && v.i >= 0))
        return UINT(v.u);
    if (v.type == CEL_DOUBLE && v.d >= 0 && v.d < 0x1p64)
        return UINT((uint64_t)v.d);
    const char *text = v.type == CEL_STRING ? gr_cel_c_string(c->run, v) : "";
    char *end;
    errno = 0;
    uint64_t n = strtoull(text, &end, 10);
    return isdigit((unsigned char)*text) && !*end && !errno ? UINT(n) : cannot_convert(c);
}

static value to_double(const struct call *c)
{
    value v = c->v[0];
    if (v.type != CEL_STRING)
        return DOUBLE(gr_cel_as_double(v));
    const char *text = gr_cel_c_string(c->run, v);
    char *end;
    errno = 0;
    double d = strtod(text, &end);
    return *text && !isspace((unsigned char)*text) && !*end && !(errno && isinf(d)) ? DOUBLE(d) : cannot_convert(c);
}

static value to_bool(const struct call *c)
{
    const char *text = gr_cel_c_string(c->run, c->v[0]);
    bool yes = gr_is_one_of(text, "1", "t", "T", "true", "TRUE", "True");
    return yes || gr_is_one_of(text, "0", "f", "F", "false", "FALSE", "False") ? BOOL(yes) : cannot_convert(c);
}

static value to_string(const struct call *c)
{
    struct gr_buf text = {0};
    gr_error err;
    return gr_cel_add_text(&text, c->v[0], &err) ? gr_cel_take_text(c->run, CEL_STRING, &text) : cannot_convert(c);
}

static value to_bytes(const struct call *c)
{
    return SPAN(CEL_BYTES, c->v[0].text, c->v[0].len);
}

static value itself(const struct call *c)
{
    return c->v[0];
}

static value type_of(const struct call *c)
{
    const char *name = gr_cel_type_name(c->v[0].type);
    return SPAN(CEL_TYPE, name, strlen(name));
}

static bool is_zero(value v)
{
    if (v.type == CEL_LIST || v.type == CEL_MAP)
        return !gr_cel_size(v);
    if (v.type == CEL_STRING || v.type == CEL_BYTES || v.type == CEL_DURATION)
        return v.type == CEL_DURATION ? !v.wide : !v.len;
    return v.type == CEL_NULL || (v.type == CEL_BOOL ? !v.b : gr_cel_compare(v, INT(0)) == 0);
}

static value optional_of(const struct call *c)
{
    return !c->count || (c->function->variant && is_zero(c->v[0])) ? NONE : gr_cel_some(c->run, c->v[0]);
}

static value has_value(const struct call *c)
{
    return BOOL(c->v[0].count);
}

static value the_value(const struct call *c)
{
    return c->v[0].count ? *c->v[0].items : gr_cel_error(c->run, "the optional has no value");
}

static value base64(const struct call *c)
{
    gr_auto_buf text = {0};
    if (c->v[0].type == CEL_BYTES)
        gr_buf_add_base64(&text, c->v[0].text, c->v[0].len);
    else if (!gr_buf_add_unbase64(&text, gr_cel_c_string(c->run, c->v[0])))
        return gr_cel_error(c->run, "the text is not base64");
    return gr_cel_take_text(c->run, c->v[0].type == CEL_BYTES ? CEL_STRING : CEL_BYTES, &text);
}

const struct function gr_cel_conversions[] = {
    {"int", "*", to_int, 0},
    {"uint", "*", to_uint, 0},
    {"double", "#", to_double, 0},
    {"double", "s", to_double, 0},
    {"bool", "b", itself, 0},
    {"bool", "s", to_bool, 0},
    {"string", "*", to_string, 0},
    {"bytes", "s", to_bytes, 0},
    {"bytes", "y", itself, 0},
    {"timestamp", "t", itself, 0},
    {"duration", "r", itself, 0},
    {"dyn", "*", itself, 0},
    {"type", "*", type_of, 0},
    {"optional.none", "", optional_of, 0},
    {"optional.of", "*", optional_of, 0},
    {"optional.ofNonZeroValue", "*", optional_of, 1},
    {"hasValue", ".o", has_value, 0},
    {"value", ".o", the_value, 0},
    {"base64.encode", "y", base64, 0},
    {"base64.decode", "s", base64, 0},
    {0},
};
