/* Keeps mutations away from what a Pod's update leaves alone. */
#include <grapnel/json/text.h>

#include "rule.h"

enum {
    MAX_LEVELS = 16 /* a Pod's spec has fewer, and each level compares all that is below it */
};

static json_t *confined_new(const json_t *mutated, const json_t *submitted, const json_t *stored, int level);

/* The item of list that stands for one of submitted's: by name, or else by position. */
static const json_t *get_counterpart(const json_t *list, const json_t *by_name, const json_t *submitted, size_t index)
{
    const char *name = gr_get_str(json_array_get(submitted, index), "name");
    if (name)
        return gr_get(by_name, name);
    return json_array_size(list) == json_array_size(submitted) ? json_array_get(list, index) : NULL;
}

static const char *get_text(const json_t *item, struct gr_buf *text)
{
    gr_buf_truncate(text, 0);
    gr_json_write(text, item);
    return gr_buf_text(text);
}

/* Only the update adds or removes items. The lists are indexed, since a tenant chooses their length. */
static json_t *confined_list_new(const json_t *mutated, const json_t *submitted, const json_t *stored, int level)
{
    json_auto_t *mutated_by_name = gr_list_index_new(mutated, "name");
    json_auto_t *stored_by_name = gr_list_index_new(stored, "name"), *stored_texts = json_object();
    gr_auto_buf text = {0};
    gr_each(item, stored)
        gr_put(stored_texts, json_true(), get_text(item, &text));
    json_t *result = json_array();
    gr_each(item, submitted) {
        const json_t *changed = get_counterpart(mutated, mutated_by_name, submitted, gr_index(item));
        const json_t *before = gr_get(stored_texts, get_text(item, &text))
                                   ? item
                                   : get_counterpart(stored, stored_by_name, submitted, gr_index(item));
        json_array_append_new(result, confined_new(changed ? changed : item, item, before, level + 1));
    }
    return result;
}

static json_t *confined_new(const json_t *mutated, const json_t *submitted, const json_t *stored, int level)
{
    if (level == MAX_LEVELS || gr_json_equal(submitted, stored))
        return gr_json_copy(submitted);
    if (json_is_array(stored) && !submitted)
        return NULL;
    if (json_is_array(stored) && json_is_array(submitted))
        return confined_list_new(mutated, submitted, stored, level);
    if (!json_is_object(mutated) || !json_is_object(submitted) || !json_is_object(stored))
        return gr_json_copy(mutated);
    json_auto_t *keys = json_copy((json_t *)submitted);
    json_t *result = json_object();
    json_object_update(keys, (json_t *)mutated);
    gr_each_field(key, keys)
        gr_put_same(result, &key,
                    confined_new(gr_get_same(mutated, &key), gr_get_same(submitted, &key), gr_get_same(stored, &key),
                                 level + 1));
    return result;
}

json_t *gr_confined_spec_new(const json_t *mutated, const json_t *submitted, const json_t *stored)
{
    return confined_new(mutated, submitted, stored, 0);
}
