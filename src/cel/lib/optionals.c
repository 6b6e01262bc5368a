/* The functions on optionals. or(), orValue() and optMap() are not among them, but part of the syntax. */
#include "arithmetic.h"
#include "cel/eval/compare.h"

static bool is_zero(value any)
{
    if (is_collection(any))
        return gr_cel_size(any) == 0;
    if (is_string_or_bytes(any))
        return any.len == 0;
    if (is_number(any))
        return gr_cel_compare(any, INT(0)) == EQUAL;
    if (any.type == CEL_DURATION)
        return any.wide == 0;
    if (any.type == CEL_TIMESTAMP)
        return any.wide == START_OF_YEAR_1;
    if (any.type == CEL_BOOL)
        return !any.b;
    return any.type == CEL_NULL;
}

static value none(GR_UNUSED const struct call *call)
{
    return NONE;
}

static value of(const struct call *call)
{
    return gr_cel_some(call->run, call->args[0]);
}

static value of_non_zero_value(const struct call *call)
{
    if (is_zero(call->args[0]))
        return NONE;
    return of(call);
}

static value has_value(const struct call *call)
{
    return BOOL(call->args[0].count > 0);
}

static value get_value(const struct call *call)
{
    if (call->args[0].count == 0)
        return gr_cel_error(call->run, "the optional has no value");
    return call->args[0].items[0];
}

static value unwrap(const struct call *call)
{
    struct builder present = {.run = call->run};
    each_member(at, call->args[0]) {
        if (at.item.type != CEL_OPTIONAL)
            return gr_cel_error(call->run, "%s needs a list of optionals", call->function->name);
        if (at.item.count)
            gr_cel_push(&present, at.item.items[0]);
    }
    return gr_cel_list(&present);
}

const struct function gr_cel_optionals[] = {
    {"optional.none", "", "o*", .evaluate = none},
    {"optional.of", "*", "o1", of, .pays_as_it_goes = true},
    {"optional.ofNonZeroValue", "*", "o1", .evaluate = of_non_zero_value},
    {"hasValue", ".o", "b", .evaluate = has_value},
    {"value", ".o", "e", .evaluate = get_value},
    {"optional.unwrap", "l", "l*", .evaluate = unwrap},
    {"unwrapOpt", ".l", "l*", .evaluate = unwrap},
    {0},
};
