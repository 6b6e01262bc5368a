/* The functions on lists, and on lists taken as sets. */
#include "arithmetic.h"
#include "cel/eval/compare.h"

enum {
    SHORT_LIST = 32,     /* to search for so few items costs no more than to make a set */
    COST_OF_SET_ITEM = 8 /* roughly, for a short string */
};

static value size(const struct call *call)
{
    return INT((int64_t)gr_cel_size(call->args[0]));
}

/* -1 if the list lacks it. */
static int64_t first_position(struct gr_cel_run *run, value list, value wanted)
{
    each_member(at, list) {
        if (run->stopped)
            break;
        if (gr_cel_equal(run, at.item, wanted))
            return at.key.i;
    }
    return -1;
}

static value index_of(const struct call *call)
{
    return INT(first_position(call->run, call->args[0], call->args[1]));
}

static value last_index_of(const struct call *call)
{
    value list = call->args[0];
    for (size_t i = gr_cel_size(list); i > 0 && !call->run->stopped; i--)
        if (gr_cel_equal(call->run, gr_cel_item(list, i - 1), call->args[1]))
            return INT((int64_t)i - 1);
    return INT(-1);
}

/* A list that is searched for each item of another. Those searches may all end early, so the list is made into a set
 * only once they have cost as much as that will. */
struct searched {
    value list_or_set;
    size_t set_due_at; /* a cost of the run */
};

static struct searched begin_searches(const struct gr_cel_run *run, value list, value others)
{
    struct searched searched = {.list_or_set = list, .set_due_at = SIZE_MAX};
    if (MIN(gr_cel_size(list), gr_cel_size(others)) > SHORT_LIST)
        searched.set_due_at = run->cost + gr_cel_size(list) * COST_OF_SET_ITEM;
    return searched;
}

static bool holds(struct gr_cel_run *run, struct searched *searched, value wanted)
{
    if (searched->list_or_set.type == CEL_LIST && run->cost > searched->set_due_at)
        searched->list_or_set = gr_cel_set(run, searched->list_or_set);

    if (searched->list_or_set.type == CEL_MAP)
        return gr_cel_find(run, searched->list_or_set, wanted).type != CEL_UNSET;
    return first_position(run, searched->list_or_set, wanted) >= 0;
}

static bool holds_all(struct gr_cel_run *run, value list, value others)
{
    struct searched searched = begin_searches(run, list, others);
    each_member(at, others)
        if (!holds(run, &searched, at.item))
            return false;
    return true;
}

static value set_contains(const struct call *call)
{
    return BOOL(holds_all(call->run, call->args[0], call->args[1]));
}

static value sets_are_equivalent(const struct call *call)
{
    value a = call->args[0];
    value b = call->args[1];
    return BOOL(holds_all(call->run, a, b) && holds_all(call->run, b, a));
}

static value sets_intersect(const struct call *call)
{
    struct searched searched = begin_searches(call->run, call->args[0], call->args[1]);
    each_member(at, call->args[1]) {
        if (call->run->stopped)
            break;
        if (holds(call->run, &searched, at.item))
            return BOOL(true);
    }
    return BOOL(false);
}

/* As in Kubernetes, isSorted, min and max ask only this of an item. They pass over a pair such as 80 and 'http'. */
static bool has_ordered_type(value item)
{
    return gr_cel_compare(item, item) != INCOMPARABLE;
}

static value is_sorted(const struct call *call)
{
    value previous = UNSET;
    each_member(at, call->args[0]) {
        if (!gr_cel_charge(call->run, gr_cel_cost_of_comparing(at.item)))
            return STOPPED;
        if (!has_ordered_type(at.item))
            return gr_cel_unorderable(call->run);
        if (gr_cel_compare(previous, at.item) == GREATER)
            return BOOL(false);
        previous = at.item;
    }
    return BOOL(true);
}

/* The variant is how a better item compares with the best so far. */
static value extreme(const struct call *call)
{
    value list = call->args[0];
    if (gr_cel_size(list) == 0)
        return gr_cel_error(call->run, "%s of an empty list", call->function->name);

    value best = gr_cel_item(list, 0);
    each_member(at, list) {
        if (!gr_cel_charge(call->run, gr_cel_cost_of_comparing(at.item)))
            return STOPPED;
        if (!has_ordered_type(at.item))
            return gr_cel_unorderable(call->run);
        if (gr_cel_compare(at.item, best) == call->function->variant)
            best = at.item;
    }
    return best;
}

static value sum(const struct call *call)
{
    value list = call->args[0];
    if (gr_cel_size(list) == 0)
        return INT(0);

    /* It starts from the zero of the first item's type, so that even a single item is checked. */
    value total = WIDE(gr_cel_item(list, 0).type, 0);
    each_member(at, list) {
        total = gr_cel_add(call->run, total, at.item);
        if (is_error(total))
            break;
    }
    return total;
}

static value slice(const struct call *call)
{
    value list = call->args[0];
    int64_t start = call->args[1].i;
    int64_t end = call->args[2].i;
    if (start < 0 || start > end || (size_t)end > gr_cel_size(list))
        return gr_cel_error(call->run, "slice: index out of range");

    struct builder items = {.run = call->run};
    for (int64_t i = start; i < end && !call->run->stopped; i++)
        gr_cel_push(&items, gr_cel_item(list, (size_t)i));
    return gr_cel_list(&items);
}

static void push_flattened(struct builder *items, value list, int64_t depth)
{
    each_member(at, list) {
        if (!gr_cel_charge(items->run, 1))
            return;
        if (at.item.type == CEL_LIST && depth > 0)
            push_flattened(items, at.item, depth - 1);
        else
            gr_cel_push(items, at.item);
    }
}

static value flatten(const struct call *call)
{
    int64_t depth = call->count > 1 ? call->args[1].i : 1;
    if (depth < 0)
        return gr_cel_error(call->run, "flatten: the depth is negative");

    struct builder items = {.run = call->run};
    push_flattened(&items, call->args[0], depth);
    return gr_cel_list(&items);
}

static value distinct(const struct call *call)
{
    struct builder items = {.run = call->run};
    each_member(at, gr_cel_set(call->run, call->args[0]))
        gr_cel_push(&items, at.key);
    return gr_cel_list(&items);
}

static value reverse(const struct call *call)
{
    struct builder items = {.run = call->run};
    for (size_t i = gr_cel_size(call->args[0]); i > 0; i--)
        gr_cel_push(&items, gr_cel_item(call->args[0], i - 1));
    return gr_cel_list(&items);
}

static value sort(const struct call *call)
{
    return gr_cel_sort(call->run, call->args[0], call->args[0]);
}

static value first(const struct call *call)
{
    if (gr_cel_size(call->args[0]) == 0)
        return NONE;
    return gr_cel_some(call->run, gr_cel_item(call->args[0], 0));
}

static value last(const struct call *call)
{
    size_t count = gr_cel_size(call->args[0]);
    if (count == 0)
        return NONE;
    return gr_cel_some(call->run, gr_cel_item(call->args[0], count - 1));
}

static value range(const struct call *call)
{
    struct builder numbers = {.run = call->run};
    for (int64_t i = 0; i < call->args[0].i && !call->run->stopped; i++)
        gr_cel_push(&numbers, INT(i));
    return gr_cel_list(&numbers);
}

const struct function gr_cel_lists[] = {
    {"size", "l", "i", size, .pays_as_it_goes = true},
    {"size", ".l", "i", size, .pays_as_it_goes = true},
    {"size", "m", "i", .evaluate = size},
    {"size", ".m", "i", .evaluate = size},
    {"indexOf", ".l*", "i", index_of, .pays_as_it_goes = true},
    {"lastIndexOf", ".l*", "i", last_index_of, .pays_as_it_goes = true},
    {"sets.contains", "ll", "b", .evaluate = set_contains},
    {"sets.equivalent", "ll", "b", .evaluate = sets_are_equivalent},
    {"sets.intersects", "ll", "b", .evaluate = sets_intersect},
    {"isSorted", ".l", "b", .evaluate = is_sorted},
    {"min", ".l", "e", extreme, .variant = LESS},
    {"max", ".l", "e", extreme, .variant = GREATER},
    {"sum", ".l", "e", .evaluate = sum},
    {"slice", ".lii", "1", slice, .pays_as_it_goes = true},
    {"flatten", ".l", "l*", .evaluate = flatten},
    {"flatten", ".li", "l*", .evaluate = flatten},
    {"distinct", ".l", "1", .evaluate = distinct},
    {"reverse", ".l", "1", .evaluate = reverse},
    {"sort", ".l", "1", .evaluate = sort},
    {"first", ".l", "oe", first, .pays_as_it_goes = true},
    {"last", ".l", "oe", last, .pays_as_it_goes = true},
    {"lists.range", "i", "li", .evaluate = range},
    {0},
};
