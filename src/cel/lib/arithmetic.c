/* Arithmetic on numbers and times. Integers are worked out in 128 bits, and then checked against their own range. */
#include "arithmetic.h"

value gr_cel_time(struct gr_cel_run *run, enum gr_cel_type type, gr_cel_wide ns)
{
    if (type == CEL_DURATION && (ns < INT64_MIN || ns > INT64_MAX))
        return gr_cel_error(run, "duration overflow");
    if (type == CEL_TIMESTAMP && (ns < START_OF_YEAR_1 || ns >= START_OF_YEAR_10000))
        return gr_cel_error(run, "timestamp overflow");
    return WIDE(type, ns);
}

static value overflow(struct gr_cel_run *run)
{
    return gr_cel_error(run, "integer overflow");
}

static value narrow(struct gr_cel_run *run, enum gr_cel_type type, gr_cel_wide number)
{
    if (type == CEL_INT && number >= INT64_MIN && number <= INT64_MAX)
        return INT((int64_t)number);
    if (type == CEL_UINT && number >= 0 && number <= UINT64_MAX)
        return UINT((uint64_t)number);
    return overflow(run);
}

value gr_cel_add(struct gr_cel_run *run, value a, value b)
{
    if (a.type != b.type || !(is_number(a) || a.type == CEL_DURATION))
        return gr_cel_error(run, "no such overload: %s + %s", gr_cel_type_name(a.type), gr_cel_type_name(b.type));

    if (a.type == CEL_DURATION)
        return gr_cel_time(run, CEL_DURATION, a.wide + b.wide);
    if (a.type == CEL_DOUBLE)
        return DOUBLE(a.d + b.d);
    return narrow(run, a.type, widen(a) + widen(b));
}

static value add(const struct call *call)
{
    return gr_cel_add(call->run, call->args[0], call->args[1]);
}

static value subtract(const struct call *call)
{
    value a = call->args[0];
    value b = call->args[1];
    if (a.type == CEL_DOUBLE)
        return DOUBLE(a.d - b.d);
    return narrow(call->run, a.type, widen(a) - widen(b));
}

static value multiply(const struct call *call)
{
    value a = call->args[0];
    value b = call->args[1];
    if (a.type == CEL_DOUBLE)
        return DOUBLE(a.d * b.d);

    /* The product of two large uints does not fit even in 128 signed bits. */
    gr_cel_wide product;
    if (__builtin_mul_overflow(widen(a), widen(b), &product))
        return overflow(call->run);
    return narrow(call->run, a.type, product);
}

static value divide(const struct call *call)
{
    value a = call->args[0];
    value b = call->args[1];
    if (a.type == CEL_DOUBLE)
        return DOUBLE(a.d / b.d);
    if (widen(b) == 0)
        return gr_cel_error(call->run, "division by zero");
    return narrow(call->run, a.type, widen(a) / widen(b));
}

static value modulo(const struct call *call)
{
    value a = call->args[0];
    value b = call->args[1];
    if (widen(b) == 0)
        return gr_cel_error(call->run, "modulus by zero");

    /* CEL makes this an error because the quotient overflows. */
    if (widen(a) == INT64_MIN && widen(b) == -1)
        return overflow(call->run);
    return narrow(call->run, a.type, widen(a) % widen(b));
}

static value negate(const struct call *call)
{
    value operand = call->args[0];
    if (operand.type == CEL_DURATION)
        return gr_cel_time(call->run, CEL_DURATION, -operand.wide);
    if (operand.type == CEL_DOUBLE)
        return DOUBLE(-operand.d);
    return narrow(call->run, CEL_INT, -widen(operand));
}

/* The variant is the type of the result. A timestamp that is moved keeps its offset, and a duration has none. */
static value time_result(const struct call *call, gr_cel_wide ns)
{
    value result = gr_cel_time(call->run, (enum gr_cel_type)call->function->variant, ns);
    if (result.type == CEL_TIMESTAMP)
        result.utc_offset = call->args[0].utc_offset + call->args[1].utc_offset;
    return result;
}

static value add_times(const struct call *call)
{
    return time_result(call, call->args[0].wide + call->args[1].wide);
}

static value subtract_times(const struct call *call)
{
    return time_result(call, call->args[0].wide - call->args[1].wide);
}

const struct function gr_cel_arithmetic[] = {
    {"+", "ii", "i", .evaluate = add},
    {"+", "uu", "u", .evaluate = add},
    {"+", "dd", "d", .evaluate = add},
    {"+", "tr", "t", add_times, .variant = CEL_TIMESTAMP},
    {"+", "rt", "t", add_times, .variant = CEL_TIMESTAMP},
    {"+", "rr", "r", add_times, .variant = CEL_DURATION},
    {"-", "ii", "i", .evaluate = subtract},
    {"-", "uu", "u", .evaluate = subtract},
    {"-", "dd", "d", .evaluate = subtract},
    {"-", "tr", "t", subtract_times, .variant = CEL_TIMESTAMP},
    {"-", "tt", "r", subtract_times, .variant = CEL_DURATION},
    {"-", "rr", "r", subtract_times, .variant = CEL_DURATION},
    {"*", "ii", "i", .evaluate = multiply},
    {"*", "uu", "u", .evaluate = multiply},
    {"*", "dd", "d", .evaluate = multiply},
    {"/", "ii", "i", .evaluate = divide},
    {"/", "uu", "u", .evaluate = divide},
    {"/", "dd", "d", .evaluate = divide},
    {"%", "ii", "i", .evaluate = modulo},
    {"%", "uu", "u", .evaluate = modulo},
    {"-", "i", "i", .evaluate = negate},
    {"-", "d", "d", .evaluate = negate},
    {"-", "r", "r", .evaluate = negate},
    {0},
};
