/* Kubernetes' quantity library. */
#include <grapnel/json/quantity.h>

#include "cel/internal.h"

static value parse(const struct call *c)
{
    gr_quantity q;
    bool ok = gr_quantity_parse(gr_cel_c_string(c->run, c->v[0]), &q);
    if (c->function->variant)
        return BOOL(ok);
    return ok ? NUMBER(CEL_QUANTITY, wide, q) : gr_cel_error(c->run, "a quantity looks like 500m or 4Gi");
}

static value as_integer(const struct call *c)
{
    gr_quantity whole = c->v[0].wide / GR_QUANTITY_ONE;
    bool fits = c->v[0].wide % GR_QUANTITY_ONE == 0 && whole >= INT64_MIN && whole <= INT64_MAX;
    if (c->function->variant)
        return BOOL(fits);
    return fits ? INT((int64_t)whole) : gr_cel_error(c->run, "the quantity is not an integer");
}

static value as_float(const struct call *c)
{
    return DOUBLE((double)c->v[0].wide / 1e9);
}

/* With a variant, whether the order is that. */
static value compare(const struct call *c)
{
    gr_quantity a = c->v[0].wide, b = c->count > 1 ? c->v[1].wide : 0;
    int order = (a > b) - (a < b);
    return c->function->variant ? BOOL(order == c->function->variant) : INT(order);
}

static value add(const struct call *c)
{
    gr_quantity other = c->v[1].type == CEL_INT ? c->v[1].i * GR_QUANTITY_ONE : c->v[1].wide;
    gr_quantity sum = c->v[0].wide + other * c->function->variant;
    bool fits = sum <= GR_QUANTITY_MAX && sum >= -GR_QUANTITY_MAX;
    return fits ? NUMBER(CEL_QUANTITY, wide, sum) : gr_cel_error(c->run, "quantity overflow");
}

const struct function gr_cel_quantities[] = {
    {"quantity", "s", parse, 0},
    {"isQuantity", "s", parse, 1},
    {"asInteger", ".q", as_integer, 0},
    {"isInteger", ".q", as_integer, 1},
    {"asApproximateFloat", ".q", as_float, 0},
    {"sign", ".q", compare, 0},
    {"sign", "q", compare, 0},
    {"compareTo", ".qq", compare, 0},
    {"isGreaterThan", ".qq", compare, 1},
    {"isLessThan", ".qq", compare, -1},
    {"add", ".qq", add, 1},
    {"add", ".qi", add, 1},
    {"sub", ".qq", add, -1},
    {"sub", ".qi", add, -1},
    {0},
};
