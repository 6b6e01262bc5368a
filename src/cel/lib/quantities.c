/* Kubernetes' quantity library. A quantity is held in billionths of its unit (see json/quantity.h). */
#include <grapnel/json/quantity.h>

#include "cel/eval/compare.h"
#include "library.h"

#include <ctype.h>

/* Kubernetes reads a quantity that has no digits, such as Gi or +, as zero. */
static bool parse_argument(const struct call *call, gr_quantity *quantity)
{
    const char *text = gr_cel_c_string(call->run, call->args[0]);
    if (!*text)
        return false;
    if (gr_quantity_parse(text, quantity))
        return true;

    if (*text == '+' || *text == '-')
        text++;
    if (isdigit((unsigned char)*text))
        return false;
    gr_autofree char *with_zero = gr_format_new("0%s", text);
    return gr_quantity_parse(with_zero, quantity);
}

static value to_quantity(const struct call *call)
{
    gr_quantity quantity;
    if (!parse_argument(call, &quantity))
        return gr_cel_error(call->run, "a quantity looks like 500m or 4Gi");
    return WIDE(CEL_QUANTITY, quantity);
}

static value is_quantity(const struct call *call)
{
    gr_quantity quantity;
    return BOOL(parse_argument(call, &quantity));
}

static value is_integer(const struct call *call)
{
    gr_quantity quantity = call->args[0].wide;
    gr_quantity whole = quantity / GR_QUANTITY_ONE;
    return BOOL(quantity % GR_QUANTITY_ONE == 0 && whole >= INT64_MIN && whole <= INT64_MAX);
}

static value as_integer(const struct call *call)
{
    if (!is_integer(call).b)
        return gr_cel_error(call->run, "the quantity is not an integer");
    return INT((int64_t)(call->args[0].wide / GR_QUANTITY_ONE));
}

static value as_approximate_float(const struct call *call)
{
    return DOUBLE((double)call->args[0].wide / (double)GR_QUANTITY_ONE);
}

static value sign(const struct call *call)
{
    return INT(ORDER_OF(call->args[0].wide, 0));
}

static value compare_to(const struct call *call)
{
    return INT(ORDER_OF(call->args[0].wide, call->args[1].wide));
}

static value is_greater_than(const struct call *call)
{
    return BOOL(call->args[0].wide > call->args[1].wide);
}

static value is_less_than(const struct call *call)
{
    return BOOL(call->args[0].wide < call->args[1].wide);
}

/* The variant is the sign with which the argument is added. */
static value add(const struct call *call)
{
    value argument = call->args[1];
    gr_quantity amount = argument.type == CEL_INT ? argument.i * GR_QUANTITY_ONE : argument.wide;
    gr_quantity sum = call->args[0].wide + amount * call->function->variant;
    if (sum > GR_QUANTITY_MAX || sum < -GR_QUANTITY_MAX)
        return gr_cel_error(call->run, "quantity overflow");
    return WIDE(CEL_QUANTITY, sum);
}

const struct function gr_cel_quantities[] = {
    {"quantity", "s", "q", .evaluate = to_quantity},
    {"isQuantity", "s", "b", .evaluate = is_quantity},
    {"asInteger", ".q", "i", .evaluate = as_integer},
    {"isInteger", ".q", "b", .evaluate = is_integer},
    {"asApproximateFloat", ".q", "d", .evaluate = as_approximate_float},
    {"sign", ".q", "i", .evaluate = sign},
    {"sign", "q", "i", .evaluate = sign},
    {"compareTo", ".qq", "i", .evaluate = compare_to},
    {"isGreaterThan", ".qq", "b", .evaluate = is_greater_than},
    {"isLessThan", ".qq", "b", .evaluate = is_less_than},
    {"add", ".qq", "q", add, .variant = 1},
    {"add", ".qi", "q", add, .variant = 1},
    {"sub", ".qq", "q", add, .variant = -1},
    {"sub", ".qi", "q", add, .variant = -1},
    {0},
};
