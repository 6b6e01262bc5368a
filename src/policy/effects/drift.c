/* Whether our field manager still has all that a template sets. */
#include <grapnel/json/text.h>

#include "drift.h"

static bool manages(const json_t *ours, const json_t *desired, const json_t *stored);

/* A list with keys, indexed so that a long one takes linear time. Items that may be the same share a bucket. */
struct keyed_list {
    json_t *names;  /* of the key's fields that every desired item sets; a bucket is for one value of each */
    json_t *ours;   /* by bucket, that part of our FieldsV1 */
    json_t *stored; /* by bucket, an array of items */
};

static void free_keyed_list(struct keyed_list *list)
{
    json_decref(list->names);
    json_decref(list->ours);
    json_decref(list->stored);
}

static bool all_items_set(const json_t *list, const struct gr_field *field)
{
    gr_each(item, list)
        if (!gr_get_same(item, field))
            return false;
    return true;
}

static json_t *shared_key_names_new(const json_t *ours, const json_t *desired)
{
    json_t *names = json_array();
    gr_each_field(part, ours) {
        json_auto_t *key = gr_managed_key_new(&part);
        gr_each_field(field, key)
            if (all_items_set(desired, &field))
                gr_list_add_once(names, field.key);
        if (key)
            break;
    }
    return names;
}

/* For an item or a key. A zero counts as absent, since the server may have dropped it. */
static char *bucket_of_new(const struct keyed_list *list, const json_t *item)
{
    gr_auto_buf text = {0};
    gr_buf_add_char(&text, '[');
    gr_each(name, list->names) {
        const json_t *value = gr_get(item, json_string_value(name));
        gr_json_write(&text, gr_is_zero(value) ? NULL : value);
        gr_buf_add_char(&text, ',');
    }
    return gr_buf_finish_new(&text);
}

static struct keyed_list index_items(const json_t *ours, const json_t *desired, const json_t *stored)
{
    struct keyed_list list = {
        .names = shared_key_names_new(ours, desired),
        .ours = json_object(),
        .stored = json_object(),
    };
    gr_each_field(part, ours) {
        json_auto_t *key = gr_managed_key_new(&part);
        gr_autofree char *bucket = bucket_of_new(&list, key);
        gr_put(list.ours, gr_share_new(part.value), bucket, part.key);
    }
    gr_each(item, stored) {
        gr_autofree char *bucket = bucket_of_new(&list, item);
        json_array_append(gr_edit_list(list.stored, bucket), item);
    }
    return list;
}

static bool manages_item(const struct keyed_list *list, const json_t *item)
{
    gr_autofree char *bucket = bucket_of_new(list, item);
    const json_t *stored = gr_get(list->stored, bucket);
    gr_each_field(part, gr_get(list->ours, bucket)) {
        json_auto_t *key = gr_managed_key_new(&part);
        if (gr_item_has_key(item, key) && manages(part.value, item, gr_find_keyed_item(stored, key)))
            return true;
    }
    return false;
}

static bool is_of_a_set(const json_t *fields)
{
    gr_each_field(part, fields)
        if (gr_starts_with(part.key, "v:"))
            return true;
    return false;
}

static bool holds_all(const json_t *set, const json_t *members)
{
    gr_each(member, members)
        if (!gr_list_holds(set, member))
            return false;
    return true;
}

static bool manages_items(const json_t *ours, const json_t *desired, const json_t *stored)
{
    if (is_of_a_set(ours))
        return holds_all(stored, desired);

    gr_cleanup(free_keyed_list) struct keyed_list list = index_items(ours, desired, stored);
    gr_each(item, desired)
        if (!manages_item(&list, item))
            return false;
    return true;
}

static bool manages(const json_t *ours, const json_t *desired, const json_t *stored)
{
    if (json_is_null(desired))
        return true;
    if (!ours)
        return gr_needs_no_manager(desired) && gr_is_zero(stored);
    if (!stored) /* a restore can bring managedFields that claim more than it brought */
        return gr_is_zero(desired);

    /* A map that has lost its last field looks just like one that is managed as a whole. */
    bool is_collection = json_is_object(desired) || json_is_array(desired);
    if (json_object_size(ours) == 0)
        return !is_collection || gr_is_subset(desired, stored, true);

    if (json_is_array(desired))
        return manages_items(ours, desired, stored);

    gr_each_field(field, desired)
        if (!manages(gr_get_managed_field(ours, field.key), field.value, gr_get_same(stored, &field)))
            return false;
    return true;
}

bool gr_is_untouched(const json_t *desired, const json_t *stored)
{
    if (!gr_get(stored, "metadata", "managedFields"))
        return gr_is_subset(desired, stored, false);

    /* Nobody manages an object's identity, and its status is not ours to set. */
    json_auto_t *managed_part = gr_json_copy(desired);
    gr_each_text(key, "apiVersion", "kind", "status")
        gr_remove(managed_part, *key);
    gr_each_text(key, "name", "namespace", "creationTimestamp", "uid", "generation", "resourceVersion")
        gr_remove(managed_part, "metadata", *key);
    return manages(gr_get_applied_fields(stored), managed_part, stored);
}
