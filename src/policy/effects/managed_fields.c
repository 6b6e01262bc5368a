/* Finds the parts of a FieldsV1, and the values that they stand for. */
#include <grapnel/json/quantity.h>
#include <grapnel/json/text.h>

#include "managed_fields.h"

const json_t *gr_get_applied_fields(const json_t *stored)
{
    const json_t *entry = gr_get_item(gr_get(stored, "metadata", "managedFields"), "manager", FIELD_MANAGER);
    return gr_get(entry, "fieldsV1");
}

const json_t *gr_get_managed_field(const json_t *fields, const char *name)
{
    gr_autofree char *key = gr_format_new("f:%s", name);
    return gr_get(fields, key);
}

json_t *gr_managed_key_new(const struct gr_field *part)
{
    gr_error ignored;
    if (!gr_starts_with(part->key, "k:"))
        return NULL;
    return gr_json_read_new(part->key + 2, part->key_len - 2, NULL, &ignored);
}

bool gr_item_has_key(const json_t *item, const json_t *key)
{
    gr_each_field(part, key)
        if (gr_get_same(item, &part) && !gr_json_equal(gr_get_same(item, &part), part.value))
            return false;
    return key != NULL;
}

const json_t *gr_find_keyed_item(const json_t *list, const json_t *key)
{
    gr_each(item, list)
        if (gr_item_has_key(item, key))
            return item;
    return NULL;
}

bool gr_is_zero(const json_t *value)
{
    return gr_is_blank(value) || (json_is_number(value) && json_number_value(value) == 0);
}

bool gr_is_subset(const json_t *desired, const json_t *stored, bool may_be_respelt)
{
    if (!json_is_object(desired) && !json_is_array(desired)) {
        if (!stored)
            return gr_is_zero(desired);
        return gr_json_equal(desired, stored) || (may_be_respelt && gr_quantity_equal(desired, stored));
    }

    if (json_array_size(desired) != json_array_size(stored))
        return false;
    gr_each(item, desired)
        if (!gr_is_subset(item, json_array_get(stored, gr_index(item)), may_be_respelt))
            return false;

    gr_each_field(field, desired)
        if (gr_is_set(field.value) && !gr_is_subset(field.value, gr_get_same(stored, &field), may_be_respelt))
            return false;
    return true;
}

bool gr_needs_no_manager(const json_t *desired)
{
    return json_is_null(desired) || (json_is_array(desired) && json_array_size(desired) == 0);
}
