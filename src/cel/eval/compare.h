/* Order and equality of values, and what is built on those: maps and sorting. */
#pragma once

#include "value.h"

enum order {
    LESS = -1,
    EQUAL,
    GREATER,
    UNORDERED,   /* one is NaN */
    INCOMPARABLE /* their types have no order between them */
};
#define ORDER_OF(a, b) ((enum order)(((a) > (b)) - ((a) < (b))))

/* Numbers compare by value, whatever their types. */
enum order gr_cel_compare(value a, value b);
bool gr_cel_equal(struct gr_cel_run *run, value a, value b);

/* What a long text adds to the cost of a comparison. gr_cel_compare leaves its caller to charge for that. */
static inline size_t gr_cel_cost_of_comparing(value any)
{
    const size_t bytes_per_cost = 256; /* memcmp is that much faster than a step */
    return is_string_or_bytes(any) ? any.len / bytes_per_cost : 0;
}

/* The item under a key, or UNSET. */
value gr_cel_find(struct gr_cel_run *run, value map, value key);

enum repeated_key {
    IS_REFUSED,
    REPLACES_EARLIER, /* if it has the same type: 1 and 1u are still refused */
    IS_DROPPED        /* this is for sets, so a key may have any type */
};

/* The map of a builder's keys and items, which uses the builder up. An error if a key has a type that no key may.
 * A large one is indexed, so that a search takes the same time whatever its size. */
value gr_cel_map(struct builder *builder, enum repeated_key repeated);

/* A map whose keys are a list's distinct items, in their order. It is for searches, and no expression may see it. */
value gr_cel_set(struct gr_cel_run *run, value list);

/* A list's items in the order of their keys, which are another list of the same size. The sort is stable. */
value gr_cel_sort(struct gr_cel_run *run, value list, value keys);
value gr_cel_unorderable(struct gr_cel_run *run);
