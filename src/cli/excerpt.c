/* Every field takes at least a line, so the context of a change is within the last few fields before it. */
#include "excerpt.h"

static json_t *excerpt_new(const json_t *value, const json_t *other, bool needs_end);

/* The keys of a map that are kept, each with whether it is followed by something that is printed. */
static void keep(json_t *kept, const struct gr_field *field, bool is_followed)
{
    if (field->value && !json_is_true(gr_get_same(kept, field)))
        gr_put_same(kept, field, json_boolean(is_followed));
}

static void keep_recent(json_t *kept, const struct gr_field recent[CONTEXT_LINES])
{
    gr_each_of(field, recent, CONTEXT_LINES)
        keep(kept, field, true);
}

static void choose_fields(const json_t *map, const json_t *other, bool needs_end, json_t *kept)
{
    /* In a list, the first field has the dash. */
    struct gr_field first = gr_first_field(map);
    keep(kept, &first, false);

    struct gr_field recent[CONTEXT_LINES] = {0};
    size_t position = 0;
    gr_each_field(field, map) {
        if (!gr_json_equal(field.value, gr_get_same(other, &field))) {
            keep_recent(kept, recent);
            keep(kept, &field, false);
        }
        recent[position % CONTEXT_LINES] = field;
        position++;
    }
    if (needs_end)
        keep_recent(kept, recent);
}

static json_t *map_excerpt_new(const json_t *map, const json_t *counterpart, bool needs_end)
{
    json_auto_t *kept = json_object();
    choose_fields(map, counterpart, needs_end, kept);
    choose_fields(counterpart, map, needs_end, kept);

    json_t *excerpt = json_object();
    gr_each_field(field, map) {
        const json_t *is_followed = gr_get_same(kept, &field);
        const json_t *other = gr_get_same(counterpart, &field);
        if (is_followed)
            gr_put_same(excerpt, &field, excerpt_new(field.value, other, json_is_true(is_followed)));
    }
    return excerpt;
}

/* Where items have come or gone, the others may have moved, and only their whole text shows which is which. */
static json_t *list_excerpt_new(const json_t *list, const json_t *other)
{
    bool is_aligned = json_array_size(list) == json_array_size(other);
    json_t *excerpt = json_array();
    gr_each(item, list) {
        const json_t *counterpart = json_array_get(other, gr_index(item));
        if (is_aligned || gr_json_equal(item, counterpart))
            json_array_append_new(excerpt, excerpt_new(item, counterpart, true));
        else
            json_array_append(excerpt, item);
    }
    return excerpt;
}

static json_t *excerpt_new(const json_t *value, const json_t *other, bool needs_end)
{
    if (json_is_object(value) && json_is_object(other))
        return map_excerpt_new(value, other, needs_end);
    if (json_is_array(value) && json_is_array(other))
        return list_excerpt_new(value, other);
    return gr_share_new(value);
}

json_t *cli_excerpt_new(const json_t *value, const json_t *other)
{
    return excerpt_new(value, other, false);
}
