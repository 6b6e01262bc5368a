/* Katalyst's client decodes both objects into Go structs before it compares them, which erases some differences:
 * "1000m" and "1", an empty list and none. A patch made here must leave those out too. */
#include <grapnel/json/patch.h>
#include <grapnel/json/quantity.h>

#include "cnr.h"

static bool holds_quantities(const char *key)
{
    return gr_is_one_of(key, "allocatable", "capacity", "requests", "usage", "genericUsage");
}

/* Go's structs have these whether or not the JSON does. */
static bool is_always_there(const char *key)
{
    return gr_is_one_of(key, "spec", "status", "resources");
}

static bool counts_as_absent(const json_t *value, const char *key)
{
    if (!gr_is_set(value))
        return true;
    bool is_dropped_if_blank = json_is_array(value) || is_always_there(key) || gr_streq(key, "topologyPolicy");
    return is_dropped_if_blank && gr_is_blank(value);
}

/* Whether two values mean the same. They are under key, in an object that is itself under parent. */
static bool are_equivalent(const json_t *a, const json_t *b, const char *parent, const char *key);

static bool lists_are_equivalent(const json_t *a, const json_t *b)
{
    if (json_array_size(a) != json_array_size(b))
        return false;
    gr_each(item, a)
        if (!are_equivalent(item, json_array_get(b, gr_index(item)), NULL, NULL))
            return false;
    return true;
}

static bool objects_are_equivalent(const json_t *a, const json_t *b, const char *key)
{
    gr_each_field(field, a)
        if (!are_equivalent(field.value, gr_get_same(b, &field), key, field.key))
            return false;
    gr_each_field(field, b)
        if (!gr_get_same(a, &field) && !counts_as_absent(field.value, field.key))
            return false;
    return true;
}

static bool are_equivalent(const json_t *a, const json_t *b, const char *parent, const char *key)
{
    if (counts_as_absent(a, key) && counts_as_absent(b, key))
        return true;
    bool are_quantities = holds_quantities(parent) || gr_streq(key, "propertyQuantity");
    if (are_quantities && gr_quantity_equal(a, b))
        return true;

    if (json_is_array(a) && json_is_array(b))
        return lists_are_equivalent(a, b);
    if (json_is_object(a) && json_is_object(b))
        return objects_are_equivalent(a, b, key);
    return gr_json_equal(a, b);
}

/* Rewrites target so that it differs from old only where the meaning does. */
static void align(json_t *target, const json_t *old, const char *key)
{
    /* First give target every key of old, so that the loop below compares those too. */
    gr_each_field(field, old)
        if (!gr_is_set(gr_get_same(target, &field)))
            gr_put_same(target, &field, is_always_there(field.key) ? json_object() : json_null());

    gr_each_field(field, target) {
        const json_t *before = gr_get_same(old, &field);
        if (before && are_equivalent(before, field.value, key, field.key)) {
            gr_put_same(target, &field, gr_share_new(before));
            continue;
        }

        /* An emptied object stays, so that the patch removes its keys one by one. */
        align(field.value, before, field.key);
        bool is_still_an_object = json_is_object(before) && json_is_object(field.value);
        if (counts_as_absent(field.value, field.key) && !is_still_an_object)
            json_object_deln(target, field.key, field.key_len);
    }
}

static bool replaces_a_list(const json_t *patch, const json_t *old)
{
    gr_each_field(field, patch)
        if (replaces_a_list(field.value, gr_get_same(old, &field)))
            return true;
    return json_is_array(patch) || json_is_array(old);
}

json_t *gr_cnr_patch_new(const json_t *old, const json_t *new, enum gr_scope scope)
{
    json_auto_t *target = gr_scoped_change_new(old, new, scope);
    /* Labels are not Katalyst's fields, whatever their keys are called. */
    json_t *metadata = json_incref(gr_edit(target, "metadata"));
    gr_put(target, gr_share_new(gr_get(old, "metadata")), "metadata");
    align(target, old, NULL);
    gr_put(target, metadata, "metadata");

    json_t *patch = gr_merge_patch_diff_new(old, target);
    if (replaces_a_list(patch, old))
        gr_set_text(patch, gr_version_of(old), "metadata", "resourceVersion");
    return patch;
}
