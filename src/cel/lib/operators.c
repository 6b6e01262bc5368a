/* The operators other than arithmetic: equality, order, membership, negation, and + on texts and lists. */
#include "cel/eval/compare.h"
#include "library.h"

static bool is_of_kubernetes(value any)
{
    switch (any.type) {
    case CEL_QUANTITY:
    case CEL_URL:
    case CEL_IP:
    case CEL_CIDR:
    case CEL_SEMVER:
    case CEL_IMAGE:
    case CEL_FORMAT:
        return true;
    default:
        return false;
    }
}

/* Kubernetes' own types refuse to be compared with another, but only on the left of ==, and not with null. */
static value equals(const struct call *call)
{
    value a = call->args[0];
    value b = call->args[1];
    if (a.type != b.type && b.type != CEL_NULL && is_of_kubernetes(a))
        return gr_cel_error(call->run, "no such overload: %s == %s", gr_cel_type_name(a.type),
                            gr_cel_type_name(b.type));
    return BOOL(gr_cel_equal(call->run, a, b));
}

static value differs(const struct call *call)
{
    return BOOL(!gr_cel_equal(call->run, call->args[0], call->args[1]));
}

/* The orders that an operator accepts, as bits. */
enum {
    IF_LESS = 1,
    IF_EQUAL = 2,
    IF_GREATER = 4
};

static value has_order(const struct call *call)
{
    value a = call->args[0];
    value b = call->args[1];
    int accepted = call->function->variant;
    switch (gr_cel_compare(a, b)) {
    case LESS:
        return BOOL(accepted & IF_LESS);
    case EQUAL:
        return BOOL(accepted & IF_EQUAL);
    case GREATER:
        return BOOL(accepted & IF_GREATER);
    case UNORDERED:
        return gr_cel_error(call->run, "NaN cannot be ordered");
    default:
        return gr_cel_error(call->run, "no such overload: %s %s %s", gr_cel_type_name(a.type), call->function->name,
                            gr_cel_type_name(b.type));
    }
}

static value is_in_list(const struct call *call)
{
    each_member(at, call->args[1])
        if (gr_cel_equal(call->run, call->args[0], at.item))
            return BOOL(true);
    return BOOL(false);
}

static value is_in_map(const struct call *call)
{
    return BOOL(gr_cel_find(call->run, call->args[1], call->args[0]).type != CEL_UNSET);
}

static value logical_not(const struct call *call)
{
    return BOOL(!call->args[0].b);
}

static value join_texts(const struct call *call)
{
    value a = call->args[0];
    value b = call->args[1];
    char *joined = gr_cel_alloc(call->run, a.len + b.len, 1);
    if (!joined)
        return STOPPED;

    memcpy(joined, a.text, a.len);
    memcpy(joined + a.len, b.text, b.len);
    return SPAN(a.type, joined, a.len + b.len);
}

static value join_lists(const struct call *call)
{
    value a = call->args[0];
    value b = call->args[1];
    if (gr_cel_size(b) == 0)
        return a;
    if (gr_cel_size(a) == 0)
        return b;

    struct builder joined = {.run = call->run};
    gr_cel_reserve(&joined, gr_cel_size(a) + gr_cel_size(b));
    each_member(at, a)
        gr_cel_push(&joined, at.item);
    each_member(at, b)
        gr_cel_push(&joined, at.item);
    return gr_cel_list(&joined);
}

const struct function gr_cel_operators[] = {
    {"==", "**", "b", equals, .pays_as_it_goes = true},
    {"!=", "**", "b", differs, .pays_as_it_goes = true},
    {"<", "**", "b", has_order, .variant = IF_LESS},
    {"<=", "**", "b", has_order, .variant = IF_LESS | IF_EQUAL},
    {">", "**", "b", has_order, .variant = IF_GREATER},
    {">=", "**", "b", has_order, .variant = IF_GREATER | IF_EQUAL},
    {"in", "*l", "b", is_in_list, .pays_as_it_goes = true},
    {"in", "*m", "b", .evaluate = is_in_map},
    {"!", "b", "b", .evaluate = logical_not},
    {"+", "ss", "s", .evaluate = join_texts},
    {"+", "yy", "y", .evaluate = join_texts},
    {"+", "ll", "l*", join_lists, .pays_as_it_goes = true},
    {0},
};
