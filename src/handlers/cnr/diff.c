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
    return !gr_is_set(value) ||
           (gr_is_blank(value) && (json_is_array(value) || is_always_there(key) || gr_streq(key, "topologyPolicy")));
}

/* Whether two values under key, itself under parent, mean the same. */
static bool equivalent(const json_t *a, const json_t *b, const char *parent, const char *key)
{
    if (counts_as_absent(a, key) && counts_as_absent(b, key))
        return true;
    if ((holds_quantities(parent) || gr_streq(key, "propertyQuantity")) && gr_quantity_equal(a, b))
        return true;
    bool same = json_is_array(a)    ? json_is_array(b) && json_array_size(a) == json_array_size(b)
                : json_is_object(a) ? json_is_object(b)
                                    : gr_json_equal(a, b);
    gr_each(item, a)
        same = same && equivalent(item, json_array_get(b, gr_index(item)), NULL, NULL);
    gr_each_field(field, a)
        same = same && equivalent(field.value, gr_get_same(b, &field), key, field.key);
    gr_each_field(field, b)
        same = same && (gr_get_same(a, &field) || counts_as_absent(field.value, field.key));
    return same;
}

/* Rewrites target so that it differs from old only where the meaning does. */
static void align(json_t *target, const json_t *old, const char *key)
{
    gr_each_field(field, old)
        if (!gr_is_set(gr_get_same(target, &field)))
            gr_put_same(target, &field, is_always_there(field.key) ? json_object() : json_null());
    gr_each_field(field, target) {
        const json_t *before = gr_get_same(old, &field);
        if (before && equivalent(before, field.value, key, field.key)) {
            gr_put_same(target, &field, gr_share_new(before));
            continue;
        }
        align(field.value, before, field.key);
        if (counts_as_absent(field.value, field.key) && !(json_is_object(before) && json_is_object(field.value)))
            json_object_deln(target, field.key, field.key_len);
    }
}

static bool replaces_a_list(const json_t *patch, const json_t *old)
{
    bool found = json_is_array(patch) || json_is_array(old);
    gr_each_field(field, patch)
        found = found || replaces_a_list(field.value, gr_get_same(old, &field));
    return found;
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
