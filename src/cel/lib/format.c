/* string.format(). */
#include "cel/internal.h"

#include <ctype.h>
#include <math.h>

static bool add_plainly(run *r, struct gr_buf *out, value v);

/* A map's entries come out sorted. */
static bool add_collection(run *r, struct gr_buf *out, value v)
{
    struct builder parts = {.run = r};
    for (struct walk w = {.of = v}; gr_cel_next(&w);) {
        gr_auto_buf part = {0};
        if (v.type == CEL_MAP && add_plainly(r, &part, w.key))
            gr_buf_add_text(&part, ": ");
        if (!add_plainly(r, &part, w.item))
            return false;
        gr_cel_push(&parts, gr_cel_take_text(r, CEL_STRING, &part));
    }
    value list = v.type == CEL_MAP ? gr_cel_sort(r, gr_cel_list(&parts), gr_cel_list(&parts)) : gr_cel_list(&parts);
    gr_buf_add_char(out, v.type == CEL_MAP ? '{' : '[');
    for (size_t i = 0; !r->stopped && i < list.count; i++) {
        gr_buf_add(out, ", ", i ? 2 : 0);
        gr_buf_add(out, list.items[i].text, list.items[i].len);
    }
    gr_buf_add_char(out, v.type == CEL_MAP ? '}' : ']');
    return !r->stopped;
}

static bool add_plainly(run *r, struct gr_buf *out, value v)
{
    gr_error ignored;
    if (v.type == CEL_LIST || v.type == CEL_MAP)
        return add_collection(r, out, v);
    gr_buf_add_text(out, v.type == CEL_NULL ? "null" : "");
    return !r->stopped && (v.type == CEL_NULL || gr_cel_add_text(out, v, &ignored));
}

static bool add_in_base(struct gr_buf *out, value v, char verb)
{
    const char *digits = verb == 'X' ? "0123456789ABCDEF" : "0123456789abcdef";
    unsigned base = verb == 'b' ? 2 : (verb == 'o' ? 8 : 16);
    if (base == 16 && (v.type == CEL_STRING || v.type == CEL_BYTES)) {
        for (size_t i = 0; i < v.len; i++)
            gr_buf_add(out, (char[]){digits[(unsigned char)v.text[i] >> 4], digits[v.text[i] & 15]}, 2);
        return true;
    }
    if (v.type != CEL_INT && v.type != CEL_UINT && !(v.type == CEL_BOOL && base == 2))
        return false;
    bool negative = v.type == CEL_INT && v.i < 0;
    char text[64], *at = text + sizeof text;
    uint64_t rest = v.type == CEL_BOOL ? v.b : (negative ? 0 - v.u : v.u);
    do
        *--at = digits[rest % base];
    while (rest /= base);
    gr_buf_add(out, "-", negative);
    gr_buf_add(out, at, (size_t)(text + sizeof text - at));
    return true;
}

static bool add_clause(run *r, struct gr_buf *out, value v, char verb, int precision)
{
    bool is_number = v.type == CEL_INT || v.type == CEL_UINT || v.type == CEL_DOUBLE;
    double d = is_number ? gr_cel_as_double(v) : 0;
    if (verb == 's' || (is_number && (verb == 'd' || ((verb == 'f' || verb == 'e') && !isfinite(d)))))
        return add_plainly(r, out, v);
    if (is_number && (verb == 'f' || verb == 'e')) {
        gr_buf_printf(out, verb == 'f' ? "%.*f" : "%.*e", precision, d);
        return true;
    }
    return verb && strchr("boxX", verb) && add_in_base(out, v, verb);
}

value gr_cel_format(const struct call *c)
{
    gr_auto_buf out = {0};
    size_t used = 0;
    for (const char *at = c->v[0].text, *end = at + c->v[0].len; at < end; at++) {
        if (*at != '%' || (++at < end && *at == '%')) {
            gr_buf_add_char(&out, *at);
            continue;
        }
        int precision = 6;
        if (at < end && *at == '.')
            for (precision = 0; ++at < end && isdigit((unsigned char)*at) && precision < 100;)
                precision = precision * 10 + (*at - '0');
        size_t before = out.len;
        if (at == end || used == gr_cel_size(c->v[1]))
            return gr_cel_error(c->run, "format: clause %zu is incomplete, or has no argument", used + 1);
        if (!add_clause(c->run, &out, gr_cel_item(c->v[1], used++), *at, precision) ||
            !gr_cel_charge(c->run, (out.len - before) / 16))
            return gr_cel_error(c->run, "format: clause %zu does not suit its argument", used);
    }
    return gr_cel_take_text(c->run, CEL_STRING, &out);
}
