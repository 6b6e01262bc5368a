/* Equality, order, arithmetic and membership. */
#include <grapnel/net/address.h>

#include "cel/internal.h"

#include <math.h>

#define ORDER(a, b) (((a) > (b)) - ((a) < (b)))

static bool is_number(value v)
{
    return v.type == CEL_INT || v.type == CEL_UINT || v.type == CEL_DOUBLE;
}

static gr_cel_wide whole(value v)
{
    return v.type == CEL_INT ? (gr_cel_wide)v.i : (gr_cel_wide)v.u;
}

double gr_cel_as_double(value number)
{
    return number.type == CEL_DOUBLE ? number.d : (double)whole(number);
}

int gr_cel_compare(value a, value b)
{
    if (is_number(a) && is_number(b) && a.type != CEL_DOUBLE && b.type != CEL_DOUBLE)
        return ORDER(whole(a), whole(b));
    if (is_number(a) && is_number(b)) {
        double x = gr_cel_as_double(a), y = gr_cel_as_double(b);
        return isnan(x) || isnan(y) ? UNORDERED : ORDER(x, y);
    }
    if (a.type != b.type)
        return INCOMPARABLE;
    if (a.type == CEL_STRING || a.type == CEL_BYTES) {
        int order = memcmp(a.text, b.text, a.len < b.len ? a.len : b.len);
        return order ? ORDER(order, 0) : ORDER(a.len, b.len);
    }
    if (a.type == CEL_TIMESTAMP || a.type == CEL_DURATION)
        return ORDER(a.wide, b.wide);
    return a.type == CEL_BOOL ? ORDER(a.b, b.b) : INCOMPARABLE;
}

static bool collections_equal(run *r, value a, value b)
{
    bool same = gr_cel_size(a) == gr_cel_size(b);
    for (struct walk w = {.of = a}; same && gr_cel_next(&w);)
        same = gr_cel_equal(r, w.item, a.type == CEL_LIST ? gr_cel_item(b, w.done - 1) : gr_cel_find(r, b, w.key));
    return same;
}

bool gr_cel_equal(run *r, value a, value b)
{
    bool is_text = a.type == CEL_STRING || a.type == CEL_BYTES || a.type == CEL_URL;
    if (!gr_cel_charge(r, 1 + (is_text ? a.len / 256 : 0)))
        return false;
    if (a.type != b.type)
        return gr_cel_compare(a, b) == 0;
    switch (a.type) {
    case CEL_NULL:
        return true;
    case CEL_LIST:
    case CEL_MAP:
        return collections_equal(r, a, b);
    case CEL_OPTIONAL:
        return a.count == b.count && (!a.count || gr_cel_equal(r, *a.items, *b.items));
    case CEL_QUANTITY:
        return a.wide == b.wide;
    case CEL_IP:
    case CEL_CIDR:
        return a.prefix == b.prefix && gr_streq(a.address->text, b.address->text);
    case CEL_TYPE:
    case CEL_URL:
        return a.len == b.len && memcmp(a.text, b.text, a.len) == 0;
    default:
        return gr_cel_compare(a, b) == 0;
    }
}

static value equality(const struct call *c)
{
    return BOOL(gr_cel_equal(c->run, c->v[0], c->v[1]) == c->function->variant);
}

/* The variant has a bit for each of less, equal and greater. */
static value order(const struct call *c)
{
    int result = gr_cel_compare(c->v[0], c->v[1]);
    if (result == INCOMPARABLE)
        return gr_cel_error(c->run, "no such overload: %s %s %s", gr_cel_type_name(c->v[0].type), c->function->name,
                            gr_cel_type_name(c->v[1].type));
    return BOOL(c->function->variant >> (result + 1) & 1);
}

static value narrow(run *r, enum gr_cel_type type, gr_cel_wide n)
{
    if (type == CEL_INT ? n < INT64_MIN || n > INT64_MAX : n < 0 || n > UINT64_MAX)
        return gr_cel_error(r, "integer overflow");
    return type == CEL_INT ? INT((int64_t)n) : UINT((uint64_t)n);
}

static value calculate(run *r, char sign, value a, value b)
{
    if (a.type == CEL_DOUBLE && (sign == '+' || sign == '-'))
        return DOUBLE(sign == '+' ? a.d + b.d : a.d - b.d);
    if (a.type == CEL_DOUBLE)
        return DOUBLE(sign == '*' ? a.d * b.d : a.d / b.d);
    gr_cel_wide x = whole(a), y = whole(b), product;
    if (sign == '+' || sign == '-')
        return narrow(r, a.type, sign == '+' ? x + y : x - y);
    if (sign == '*')
        return narrow(r, a.type, __builtin_mul_overflow(x, y, &product) ? -1 : product);
    if (!y)
        return gr_cel_error(r, "%s by zero", sign == '/' ? "division" : "modulus");
    value quotient = narrow(r, a.type, x / y);
    return sign == '/' || FAILED(quotient) ? quotient : narrow(r, a.type, x % y);
}

static value arithmetic(const struct call *c)
{
    return calculate(c->run, *c->function->name, c->v[0], c->v[1]);
}

static value time_arithmetic(const struct call *c)
{
    gr_cel_wide a = c->v[0].wide, b = c->v[1].wide;
    return gr_cel_time(c->run, (enum gr_cel_type)c->function->variant, *c->function->name == '+' ? a + b : a - b);
}

value gr_cel_add(run *r, value a, value b)
{
    if (a.type != b.type || !(is_number(a) || a.type == CEL_DURATION))
        return gr_cel_error(r, "no such overload: %s + %s", gr_cel_type_name(a.type), gr_cel_type_name(b.type));
    return a.type == CEL_DURATION ? gr_cel_time(r, a.type, a.wide + b.wide) : calculate(r, '+', a, b);
}

static value negate(const struct call *c)
{
    value v = c->v[0];
    if (v.type == CEL_DURATION)
        return gr_cel_time(c->run, v.type, -v.wide);
    return v.type == CEL_BOOL ? BOOL(!v.b) : (v.type == CEL_DOUBLE ? DOUBLE(-v.d) : narrow(c->run, CEL_INT, -whole(v)));
}

static value join_texts(const struct call *c)
{
    value a = c->v[0], b = c->v[1];
    char *text = gr_cel_alloc(c->run, a.len + b.len, 1);
    if (!text)
        return a;
    memcpy(mempcpy(text, a.text, a.len), b.text, b.len);
    return SPAN(a.type, text, a.len + b.len);
}

static value join_lists(const struct call *c)
{
    struct builder b = {.run = c->run};
    for (size_t side = 0; side < 2; side++)
        for (struct walk w = {.of = c->v[side]}; gr_cel_next(&w);)
            gr_cel_push(&b, w.item);
    return gr_cel_list(&b);
}

static value membership(const struct call *c)
{
    if (c->v[1].type == CEL_MAP)
        return BOOL(gr_cel_find(c->run, c->v[1], c->v[0]).type != CEL_UNSET);
    for (struct walk w = {.of = c->v[1]}; gr_cel_next(&w);)
        if (gr_cel_equal(c->run, c->v[0], w.item))
            return BOOL(true);
    return BOOL(false);
}

#define ARITHMETIC(name) \
    {name, "ii", arithmetic, 0}, {name, "uu", arithmetic, 0}, \
    { \
        name, "dd", arithmetic, 0 \
    }

const struct function gr_cel_operators[] = {
    {"==", "**", equality, true},
    {"!=", "**", equality, false},
    {"<", "**", order, 1},
    {"<=", "**", order, 3},
    {">", "**", order, 4},
    {">=", "**", order, 6},
    {"in", "*l", membership, 0},
    {"in", "*m", membership, 0},
    {"!", "b", negate, 0},
    {"-", "i", negate, 0},
    {"-", "d", negate, 0},
    {"-", "r", negate, 0},
    {"+", "ss", join_texts, 0},
    {"+", "yy", join_texts, 0},
    {"+", "ll", join_lists, 0},
    ARITHMETIC("+"),
    ARITHMETIC("-"),
    ARITHMETIC("*"),
    ARITHMETIC("/"),
    {"%", "ii", arithmetic, 0},
    {"%", "uu", arithmetic, 0},
    {"+", "tr", time_arithmetic, CEL_TIMESTAMP},
    {"+", "rt", time_arithmetic, CEL_TIMESTAMP},
    {"+", "rr", time_arithmetic, CEL_DURATION},
    {"-", "tr", time_arithmetic, CEL_TIMESTAMP},
    {"-", "tt", time_arithmetic, CEL_DURATION},
    {"-", "rr", time_arithmetic, CEL_DURATION},
    {0},
};
