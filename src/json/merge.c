/* Applies and computes RFC 7386 merge patches. */
#include <grapnel/json/patch.h>

void gr_merge_patch_apply(json_t **document, const json_t *patch)
{
    if (!json_is_object(patch) || !json_is_object(*document)) {
        json_decref(*document);
        *document = json_is_object(patch) ? json_object() : gr_json_copy(patch);
    }
    gr_each_field(field, patch) {
        if (json_is_null(field.value)) {
            json_object_deln(*document, field.key, field.key_len);
            continue;
        }
        json_t *value = json_incref(gr_get_same(*document, &field));
        gr_merge_patch_apply(&value, field.value);
        gr_put_same(*document, &field, value);
    }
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
