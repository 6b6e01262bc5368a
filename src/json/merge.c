/* Applies and computes RFC 7386 merge patches. */
#include <grapnel/json/patch.h>

static bool merge_field(json_t *object, const struct gr_field *field)
{
    if (json_is_null(field->value))
        return json_object_deln(object, field->key, field->key_len) == 0;

    json_t *present = gr_get_same(object, field);
    if (json_is_object(present) && json_is_object(field->value))
        return gr_merge_patch_apply(&present, field->value); /* which works in place */

    json_t *value = json_incref(present);
    bool is_changed = gr_merge_patch_apply(&value, field->value);
    gr_put_same(object, field, value);
    return is_changed;
}

bool gr_merge_patch_apply(json_t **document, const json_t *patch)
{
    bool is_changed = false;
    if (!json_is_object(patch) || !json_is_object(*document)) {
        is_changed = !gr_json_equal(*document, patch);
        json_decref(*document);
        *document = json_is_object(patch) ? json_object() : gr_json_copy(patch);
    }
    gr_each_field(field, patch)
        is_changed |= merge_field(*document, &field);
    return is_changed;
}

json_t *gr_merge_patch_diff_new(const json_t *a, const json_t *b)
{
    if (!json_is_object(a) || !json_is_object(b))
        return gr_json_copy(b);
    json_t *patch = json_object();
    gr_each_field(field, a)
        if (!gr_get_same(b, &field))
            gr_put_same(patch, &field, json_null());
    gr_each_field(field, b) {
        const json_t *old = gr_get_same(a, &field);
        bool nested = json_is_object(old) && json_is_object(field.value);
        if (!nested && gr_json_equal(old, field.value))
            continue;
        json_auto_t *change = gr_merge_patch_diff_new(old, field.value);
        if (!nested || json_object_size(change))
            gr_put_same(patch, &field, json_incref(change));
    }
    return patch;
}

bool gr_merge_patch_is_exact(const json_t *a, const json_t *b, const json_t *patch)
{
    json_auto_t *result = gr_json_copy(a);
    gr_merge_patch_apply(&result, patch);
    return gr_json_equal(result, b);
}
