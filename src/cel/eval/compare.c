/* Maps are here beside equality because each needs the other: equal maps have equal keys. */
#include <grapnel/net/address.h>

#include "compare.h"
#include "index.h"

#include <math.h>

enum {
    MOST_KEYS_WITHOUT_INDEX = 16
};

static enum order compare_numbers(value a, value b)
{
    if (a.type != CEL_DOUBLE && b.type != CEL_DOUBLE)
        return ORDER_OF(widen(a), widen(b));

    double x = as_double(a);
    double y = as_double(b);
    if (isnan(x) || isnan(y))
        return UNORDERED;
    return ORDER_OF(x, y);
}

static enum order compare_texts(value a, value b)
{
    int difference = memcmp(a.text, b.text, MIN(a.len, b.len));
    if (difference)
        return ORDER_OF(difference, 0);
    return ORDER_OF(a.len, b.len);
}

enum order gr_cel_compare(value a, value b)
{
    if (is_number(a) && is_number(b))
        return compare_numbers(a, b);
    if (a.type != b.type)
        return INCOMPARABLE;

    switch (a.type) {
    case CEL_STRING:
    case CEL_BYTES:
        return compare_texts(a, b);
    case CEL_TIMESTAMP:
    case CEL_DURATION:
        return ORDER_OF(a.wide, b.wide);
    case CEL_BOOL:
        return ORDER_OF(a.b, b.b);
    default:
        return INCOMPARABLE;
    }
}

static bool collections_are_equal(struct gr_cel_run *run, value a, value b)
{
    if (gr_cel_size(a) != gr_cel_size(b))
        return false;

    each_member(at, a) {
        value counterpart;
        if (a.type == CEL_LIST)
            counterpart = gr_cel_item(b, at.key.u);
        else
            counterpart = gr_cel_find(run, b, at.key);
        if (!gr_cel_equal(run, at.item, counterpart))
            return false;
    }
    return true;
}

bool gr_cel_equal(struct gr_cel_run *run, value a, value b)
{
    if (!gr_cel_charge(run, 1 + gr_cel_cost_of_comparing(a)))
        return false;
    if (a.type != b.type)
        return gr_cel_compare(a, b) == EQUAL;

    switch (a.type) {
    case CEL_NULL:
        return true;
    case CEL_LIST:
    case CEL_MAP:
        return collections_are_equal(run, a, b);
    case CEL_OPTIONAL:
        if (a.count == 0 || b.count == 0)
            return a.count == b.count;
        return gr_cel_equal(run, a.items[0], b.items[0]);
    case CEL_QUANTITY:
        return a.wide == b.wide;
    case CEL_IP:
    case CEL_CIDR:
        return a.prefix == b.prefix && gr_streq(a.address->text, b.address->text);
    case CEL_URL:
    case CEL_SEMVER:
    case CEL_IMAGE:
        return gr_cel_equal(run, a.items[NORMAL_FORM], b.items[NORMAL_FORM]);
    case CEL_FORMAT:
        return a.u == b.u;
    case CEL_TYPE:
        return compare_texts(a, b) == EQUAL;
    default:
        return gr_cel_compare(a, b) == EQUAL;
    }
}

static value find_in_json(struct gr_cel_run *run, const json_t *object, value key)
{
    if (key.type != CEL_STRING)
        return UNSET;
    const json_t *found = gr_cel_find_field(run, object, key.text, key.len);
    if (!found)
        return UNSET;
    return gr_cel_of_json(found);
}

/* The position of that key among the items of a map that is not JSON, or their count if it has none.
 * hash is the key's, and is used only if there is an index. */
static size_t find_position(struct gr_cel_run *run, value map, const struct gr_cel_index *index, uint32_t hash,
                            value key)
{
    if (index) {
        each_candidate(at, index, hash) if (gr_cel_equal(run, map.items[at.position], key)) return at.position;
        return map.count;
    }

    size_t position = 0;
    while (position < map.count && !gr_cel_equal(run, map.items[position], key))
        position += 2;
    return position;
}

value gr_cel_find(struct gr_cel_run *run, value map, value key)
{
    if (map.json)
        return find_in_json(run, map.json, key);

    const struct gr_cel_index *index = map.is_indexed ? map.items[map.count].index : NULL;
    uint32_t hash = index ? gr_cel_hash(run, key) : 0;
    size_t position = find_position(run, map, index, hash, key);
    if (position == map.count)
        return UNSET;
    return map.items[position + 1];
}

static bool can_be_key(value key)
{
    return key.type == CEL_STRING || key.type == CEL_INT || key.type == CEL_UINT || key.type == CEL_BOOL;
}

/* The map grows one entry at a time, in the builder's own memory, so each key is looked for among those before it. */
value gr_cel_map(struct builder *builder, enum repeated_key repeated)
{
    struct gr_cel_run *run = builder->run;
    size_t given_count = builder->count;
    struct gr_cel_index *index = NULL;
    if (given_count / 2 > MOST_KEYS_WITHOUT_INDEX) {
        index = gr_cel_index(run, given_count / 2);
        gr_cel_push(builder, UNSET); /* so that there is room for the index, even if no key is repeated */
    }

    value *entries = builder->items;
    value map = {.type = CEL_MAP, .items = entries};
    for (size_t i = 0; i + 1 < given_count && !run->stopped; i += 2) {
        value key = entries[i];
        if (repeated != IS_DROPPED && !can_be_key(key))
            return gr_cel_error(run, "a map's key cannot be of type %s", gr_cel_type_name(key.type));

        uint32_t hash = index ? gr_cel_hash(run, key) : 0;
        size_t position = find_position(run, map, index, hash, key);
        if (position == map.count) {
            map.count += 2;
            if (index)
                gr_cel_index_add(index, hash, position);
        } else if (repeated == IS_DROPPED) {
            continue;
        } else if (repeated == IS_REFUSED || entries[position].type != key.type) {
            return gr_cel_error(run, "a map's key is repeated");
        }
        entries[position] = key;
        entries[position + 1] = entries[i + 1];
    }

    if (index && !run->stopped) {
        entries[map.count].index = index;
        map.is_indexed = true;
    }
    return map;
}

value gr_cel_set(struct gr_cel_run *run, value list)
{
    struct builder entries = {.run = run};
    gr_cel_reserve(&entries, gr_cel_size(list) * 2 + 1);
    each_member(at, list) {
        gr_cel_push(&entries, at.item);
        gr_cel_push(&entries, NULL_VALUE);
    }
    return gr_cel_map(&entries, IS_DROPPED);
}

value gr_cel_unorderable(struct gr_cel_run *run)
{
    return gr_cel_error(run, "the list's items cannot be ordered");
}

/* Compares two indexes by the keys there. Equal keys keep their order. */
static int compare_indexes(const void *a, const void *b, void *context)
{
    const value *keys = context;
    size_t a_index = *(const size_t *)a;
    size_t b_index = *(const size_t *)b;
    enum order order = gr_cel_compare(gr_cel_item(*keys, a_index), gr_cel_item(*keys, b_index));
    if (order != EQUAL)
        return order;
    return ORDER_OF(a_index, b_index);
}

/* qsort cannot be stopped, so each key is checked and paid for beforehand. */
static bool prepare_keys(struct gr_cel_run *run, value keys)
{
    const size_t comparisons_per_key = 16;
    each_member(at, keys) {
        value key = at.item;
        if (key.type != gr_cel_item(keys, 0).type || gr_cel_compare(key, key) != EQUAL)
            return false;

        size_t len = is_string_or_bytes(key) ? key.len : 0;
        if (!gr_cel_charge(run, comparisons_per_key + len / BYTES_PER_COST))
            return false;
    }
    return true;
}

value gr_cel_sort(struct gr_cel_run *run, value list, value keys)
{
    size_t count = gr_cel_size(keys);
    size_t *indexes = gr_cel_alloc(run, count, sizeof *indexes);
    if (!indexes)
        return STOPPED;
    if (!prepare_keys(run, keys))
        return gr_cel_unorderable(run);

    for (size_t i = 0; i < count; i++)
        indexes[i] = i;
    qsort_r(indexes, count, sizeof *indexes, compare_indexes, &keys);

    struct builder sorted = {.run = run};
    for (size_t i = 0; i < count; i++)
        gr_cel_push(&sorted, gr_cel_item(list, indexes[i]));
    return gr_cel_list(&sorted);
}
