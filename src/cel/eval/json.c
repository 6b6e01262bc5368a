/* Values that outlive what they borrow from: as JSON, or as copies in the run. */
#include <grapnel/base/encoding.h>

#include "compare.h"

#include <math.h>

enum {
    COST_OF_JSON_VALUE = 4
};

static json_t *list_new(struct gr_cel_run *run, value list, gr_error *err)
{
    json_auto_t *array = json_array();
    each_member(at, list) {
        json_t *item = gr_cel_json_new(run, at.item, err);
        if (!item)
            return NULL;
        json_array_append_new(array, item);
    }
    return gr_or_no_memory(gr_steal(array), err);
}

static json_t *map_new(struct gr_cel_run *run, value map, gr_error *err)
{
    json_auto_t *object = json_object();
    each_member(at, map) {
        gr_auto_buf key = {0};
        if (!gr_cel_add_text(&key, at.key, err) || !gr_cel_charge(run, key.len / BYTES_PER_COST))
            return NULL;
        json_t *item = gr_cel_json_new(run, at.item, err);
        if (!item)
            return NULL;
        json_object_setn_new_nocheck(object, gr_buf_text(&key), key.len, item);
    }
    return gr_or_no_memory(gr_steal(object), err);
}

static json_t *number_new(value number, gr_error *err)
{
    if (number.type == CEL_DOUBLE && !isfinite(number.d)) {
        gr_fail(err, GR_INVALID, "JSON has no infinity or NaN");
        return NULL;
    }
    if (number.type == CEL_DOUBLE || widen(number) > INT64_MAX)
        return gr_or_no_memory(json_real(as_double(number)), err);
    return gr_or_no_memory(json_integer(number.i), err);
}

static json_t *string_new(value any, gr_error *err)
{
    gr_auto_buf text = {0};
    if (any.type == CEL_BYTES)
        gr_buf_add_base64(&text, any.text, any.len);
    else if (!gr_cel_add_text(&text, any, err))
        return NULL;
    return gr_or_no_memory(json_stringn_nocheck(gr_buf_text(&text), text.len), err);
}

/* This is charged for too, since a value can share its parts, and so be far larger than what it has cost so far. */
json_t *gr_cel_json_new(struct gr_cel_run *run, value any, gr_error *err)
{
    run->fatal = err;
    size_t len = is_string_or_bytes(any) ? any.len : 0;
    if (!gr_cel_charge(run, COST_OF_JSON_VALUE + len / BYTES_PER_COST))
        return NULL;

    if (any.type == CEL_LIST)
        return list_new(run, any, err);
    if (any.type == CEL_MAP)
        return map_new(run, any, err);
    if (any.json)
        return gr_share_new(any.json);

    if (any.type == CEL_OPTIONAL && any.count)
        return gr_cel_json_new(run, any.items[0], err);
    if (any.type == CEL_OPTIONAL || any.type == CEL_NULL)
        return json_null();
    if (any.type == CEL_BOOL)
        return json_boolean(any.b);
    if (is_number(any))
        return number_new(any, err);
    return string_new(any, err);
}

/* The copy is not charged to the budget. It is bounded as all JSON values are (see base/memory.h). */
static value detach_json(struct gr_cel_run *run, const json_t *json)
{
    if (!run->kept)
        run->kept = json_array();
    json_t *copy = gr_json_copy(json);
    if (json_array_append_new(run->kept, copy) != 0)
        return NULL_VALUE;
    return gr_cel_of_json(copy);
}

value gr_cel_detach(struct gr_cel_run *run, value any)
{
    if (any.json)
        return detach_json(run, any.json);
    if (is_string_or_bytes(any))
        return gr_cel_copy_text(run, any.type, any.text, any.len);
    if (!is_collection(any) && !is_parsed_text(any) && any.type != CEL_OPTIONAL)
        return any;

    struct builder copies = {.run = run};
    for (size_t i = 0; i < any.count && !run->stopped; i++)
        gr_cel_push(&copies, gr_cel_detach(run, any.items[i]));
    if (run->stopped)
        return STOPPED;
    if (any.type == CEL_MAP && any.is_indexed)
        return gr_cel_map(&copies, IS_REFUSED);
    return (value){.type = any.type, .items = copies.items, .count = copies.count};
}
