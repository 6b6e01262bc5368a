/* Fills in the template of a child, checks it, and spells it as the server would. */
#include <grapnel/kube/secret.h>

#include "template.h"

/* An expression may give a number or a boolean, where the API server takes only strings. */
static void convert_metadata_to_text(json_t *child)
{
    gr_each_text(map, "labels", "annotations") {
        gr_each_field(entry, gr_get(child, "metadata", *map)) {
            if (gr_is_set(entry.value))
                gr_put(child, gr_as_text_new(entry.value), "metadata", *map, entry.key);
            else
                gr_remove(child, "metadata", *map, entry.key);
        }
    }
}

/* The server stores only data, so that is what to compare. */
static bool encode_string_data(json_t *secret, gr_error *err)
{
    gr_each_field(entry, gr_get(secret, "stringData")) {
        json_auto_t *text = gr_as_text_new(entry.value);
        if (!gr_is_set(text))
            continue;
        if (!json_is_string(text))
            return gr_fail(err, GR_INVALID, "stringData.%s must be text, not %s", entry.key, gr_json_type_name(text));
        gr_secret_set_string(secret, entry.key, text);
    }
    gr_remove(secret, "stringData");
    return true;
}

static bool normalize_child(json_t *child, const struct scope *scope, gr_error *err)
{
    if (!gr_check_names(gr_get(child, "metadata"), GR_STRINGS("name", "namespace"), err))
        return false;
    if (!gr_is_path_segment(gr_name_of(child)))
        return gr_fail(err, GR_INVALID, "metadata.name must come out as a name");

    convert_metadata_to_text(child);
    if (gr_is_of_kind(child, "", "Secret") && !encode_string_data(child, err))
        return false;
    gr_put_default(child, gr_text_or_absent_new(gr_scope_default_namespace(scope)), "metadata", "namespace");
    return gr_check_labels_and_annotations(child, NULL, err);
}

json_t *gr_child_new(const struct effect *effect, struct scope *scope, gr_error *err)
{
    json_auto_t *filled = gr_template_fill_new(&scope->run, effect->template, err);
    if (!filled)
        return NULL;

    json_auto_t *child = gr_or_no_memory(gr_json_copy(filled), err); /* parts of filled are the template's own */
    if (!child || !normalize_child(child, scope, err))
        return NULL;
    return gr_steal(child);
}

json_t *gr_child_identity_new(const struct effect *effect, struct scope *scope, gr_error *err)
{
    json_auto_t *metadata = gr_template_fill_new(&scope->run, effect->identity, err);
    if (!metadata)
        return NULL;

    json_auto_t *child = gr_object_new((struct gr_ref){effect->child.api_version, effect->child.kind, NULL, NULL});
    gr_put(child, gr_json_copy(metadata), "metadata");
    if (!normalize_child(child, scope, err))
        return NULL;
    return gr_steal(child);
}
