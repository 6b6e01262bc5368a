/* The functions on lists and sets. */
#include "cel/internal.h"

static value size(const struct call *c)
{
    return INT((int64_t)gr_cel_size(c->v[0]));
}

static int64_t position(run *r, value list, value wanted, bool last)
{
    int64_t found = -1;
    for (struct walk w = {.of = list}; (last || found < 0) && !r->stopped && gr_cel_next(&w);)
        if (gr_cel_equal(r, w.item, wanted))
            found = w.key.i;
    return found;
}

static value index_of(const struct call *c)
{
    return INT(position(c->run, c->v[0], c->v[1], c->function->variant));
}

static size_t count_shared(run *r, value list, value others)
{
    size_t count = 0;
    for (struct walk w = {.of = others}; gr_cel_next(&w);)
        count += position(r, list, w.item, false) >= 0;
    return count;
}

enum {
    CONTAINS,
    EQUIVALENT,
    INTERSECTS
};

static value compare_sets(const struct call *c)
{
    size_t shared = count_shared(c->run, c->v[0], c->v[1]);
    if (c->function->variant == INTERSECTS)
        return BOOL(shared > 0);
    return BOOL(shared == gr_cel_size(c->v[1]) &&
                (c->function->variant == CONTAINS || count_shared(c->run, c->v[1], c->v[0]) == gr_cel_size(c->v[0])));
}

static value unorderable(run *r)
{
    return gr_cel_error(r, "the list's items cannot be ordered");
}

static value is_sorted(const struct call *c)
{
    for (size_t i = 1; i < gr_cel_size(c->v[0]); i++) {
        int order = gr_cel_compare(gr_cel_item(c->v[0], i - 1), gr_cel_item(c->v[0], i));
        if (order > 0)
            return order == 1 ? BOOL(false) : unorderable(c->run);
    }
    return BOOL(true);
}

static value extreme(const struct call *c)
{
    if (!gr_cel_size(c->v[0]))
        return gr_cel_error(c->run, "%s of an empty list", c->function->name);
    value best = gr_cel_item(c->v[0], 0);
    for (struct walk w = {.of = c->v[0]}; gr_cel_next(&w);) {
        int order = gr_cel_compare(w.item, best);
        if (order == INCOMPARABLE)
            return unorderable(c->run);
        best = order == c->function->variant ? w.item : best;
    }
    return best;
}

static value sum(const struct call *c)
{
    value total = INT(0);
    for (struct walk w = {.of = c->v[0]}; !FAILED(total) && gr_cel_next(&w);)
        total = gr_cel_add(c->run, w.done > 1 ? total : (value){w.item.type, .wide = 0}, w.item);
    return total;
}

static value slice(const struct call *c)
{
    struct builder b = {.run = c->run};
    if (c->v[1].i < 0 || c->v[1].i > c->v[2].i || c->v[2].u > gr_cel_size(c->v[0]))
        return gr_cel_error(c->run, "slice: index out of range");
    for (size_t i = c->v[1].u; i < c->v[2].u; i++)
        gr_cel_push(&b, gr_cel_item(c->v[0], i));
    return gr_cel_list(&b);
}

static void push_flat(struct builder *b, value list, int64_t depth)
{
    for (struct walk w = {.of = list}; gr_cel_charge(b->run, 1) && gr_cel_next(&w);) {
        if (w.item.type == CEL_LIST && depth > 0)
            push_flat(b, w.item, depth - 1);
        else
            gr_cel_push(b, w.item);
    }
}

static value flatten(const struct call *c)
{
    struct builder b = {.run = c->run};
    if (c->count > 1 && c->v[1].i < 0)
        return gr_cel_error(c->run, "flatten: the depth is negative");
    push_flat(&b, c->v[0], c->count > 1 ? c->v[1].i : 1);
    return gr_cel_list(&b);
}

static value distinct(const struct call *c)
{
    struct builder b = {.run = c->run};
    for (struct walk w = {.of = c->v[0]}; gr_cel_next(&w);)
        if (position(c->run, gr_cel_list(&b), w.item, false) < 0)
            gr_cel_push(&b, w.item);
    return gr_cel_list(&b);
}

static value reverse(const struct call *c)
{
    struct builder b = {.run = c->run};
    for (size_t i = gr_cel_size(c->v[0]); i > 0; i--)
        gr_cel_push(&b, gr_cel_item(c->v[0], i - 1));
    return gr_cel_list(&b);
}

static value range(const struct call *c)
{
    struct builder b = {.run = c->run};
    for (int64_t i = 0; i < c->v[0].i && !c->run->stopped; i++)
        gr_cel_push(&b, INT(i));
    return gr_cel_list(&b);
}

static value end_item(const struct call *c)
{
    size_t count = gr_cel_size(c->v[0]);
    return count ? gr_cel_some(c->run, gr_cel_item(c->v[0], c->function->variant ? count - 1 : 0)) : NONE;
}

static int by_key(const void *a, const void *b, void *keys)
{
    size_t x = *(const size_t *)a, y = *(const size_t *)b;
    int order = gr_cel_compare(gr_cel_item(*(value *)keys, x), gr_cel_item(*(value *)keys, y));
    return order ? order : (x > y) - (x < y);
}

value gr_cel_sort(run *r, value list, value keys)
{
    size_t count = gr_cel_size(keys), *order = gr_cel_alloc(r, count, sizeof *order);
    struct builder b = {.run = r};
    for (size_t i = 0; order && i < count; i++) {
        value key = gr_cel_item(keys, i);
        order[i] = i;
        if (key.type != gr_cel_item(keys, 0).type || gr_cel_compare(key, key) != 0 ||
            !gr_cel_charge(r, 16 + (key.type == CEL_STRING ? key.len / 16 : 0)))
            return unorderable(r);
    }
    if (order)
        qsort_r(order, count, sizeof *order, by_key, &keys);
    for (size_t i = 0; order && i < count; i++)
        gr_cel_push(&b, gr_cel_item(list, order[i]));
    return gr_cel_list(&b);
}

static value sort(const struct call *c)
{
    return gr_cel_sort(c->run, c->v[0], c->v[0]);
}

const struct function gr_cel_lists[] = {
    {"size", "l", size, 0},
    {"size", ".l", size, 0},
    {"size", "m", size, 0},
    {"size", ".m", size, 0},
    {"indexOf", ".l*", index_of, 0},
    {"lastIndexOf", ".l*", index_of, 1},
    {"sets.contains", "ll", compare_sets, CONTAINS},
    {"sets.equivalent", "ll", compare_sets, EQUIVALENT},
    {"sets.intersects", "ll", compare_sets, INTERSECTS},
    {"isSorted", ".l", is_sorted, 0},
    {"min", ".l", extreme, -1},
    {"max", ".l", extreme, 1},
    {"sum", ".l", sum, 0},
    {"slice", ".lii", slice, 0},
    {"flatten", ".l", flatten, 0},
    {"flatten", ".li", flatten, 0},
    {"distinct", ".l", distinct, 0},
    {"reverse", ".l", reverse, 0},
    {"sort", ".l", sort, 0},
    {"first", ".l", end_item, 0},
    {"last", ".l", end_item, 1},
    {"lists.range", "i", range, 0},
    {0},
};
