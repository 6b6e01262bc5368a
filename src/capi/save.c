/* Each of the three writes is an edit that can be made again on a newer object, because it applies the difference
 * between before and after, and not after itself. */
#include <grapnel/capi/conditions.h>
#include <grapnel/capi/save.h>
#include <grapnel/json/patch.h>

struct change {
    const json_t *before;
    const json_t *after;
    const char *const *owned;
    const char **disputed; /* out: a condition's type */
};

static void change_conditions(json_t *latest, const void *argument)
{
    const struct change *change = argument;
    const json_t *stored = gr_capi_get_conditions(latest);
    json_auto_t *merged = json_is_array(stored) ? gr_json_copy(stored) : json_array();
    *change->disputed = gr_capi_merge_conditions(merged, gr_capi_get_conditions(change->before),
                                                 gr_capi_get_conditions(change->after), change->owned);
    if (*change->disputed)
        return;

    if (stored || json_array_size(merged))
        gr_put_at(latest, gr_steal(merged), gr_path_of(gr_capi_conditions_path(latest)));
}

/* An entry is a finalizer or an owner reference. */
static void remove_entry(json_t *list, const json_t *entry)
{
    if (json_is_string(entry))
        gr_list_remove(list, NULL, json_string_value(entry));
    else
        gr_list_remove(list, "uid", gr_get_str(entry, "uid"));
}

/* A merge patch would replace the whole list, and so drop what others have added to it. */
static void change_metadata_list(json_t *latest, const char *name, const struct change *change)
{
    const json_t *before = gr_get(change->before, "metadata", name);
    const json_t *after = gr_get(change->after, "metadata", name);
    json_t *list = gr_edit_list(latest, "metadata", name);

    gr_each(entry, before)
        if (!gr_list_holds(after, entry))
            remove_entry(list, entry);
    gr_each(entry, after)
        if (!gr_list_holds(before, entry) && !gr_list_holds(list, entry))
            json_array_append_new(list, gr_json_copy(entry));

    if (json_array_size(list) == 0)
        gr_remove(latest, "metadata", name);
}

static void change_all_but_status(json_t *latest, const void *argument)
{
    const struct change *change = argument;
    json_auto_t *patch = gr_merge_patch_diff_new(change->before, change->after);
    gr_remove(patch, "status");

    gr_each_text(name, "finalizers", "ownerReferences") {
        if (gr_get(patch, "metadata", *name)) {
            gr_remove(patch, "metadata", *name);
            change_metadata_list(latest, *name, change);
        }
    }
    if (patch)
        gr_merge_patch_apply(&latest, patch);
}

static void change_rest_of_status(json_t *latest, const void *argument)
{
    const struct change *change = argument;
    json_auto_t *patch = gr_merge_patch_diff_new(change->before, change->after);
    gr_put_at(patch, NULL, gr_path_of(gr_capi_conditions_path(latest)));
    if (gr_is_blank(gr_get(patch, "status")))
        return;

    json_auto_t *status_patch = json_pack("{s:O}", "status", gr_get(patch, "status"));
    if (status_patch)
        gr_merge_patch_apply(&latest, status_patch);
}

bool gr_capi_save(struct gr_kube *kube, const json_t **object, json_t **draft, const char *const owned[], gr_error *err)
{
    if (!*draft)
        return gr_fail_memory(err);

    const char *disputed = NULL;
    struct change change = {.before = *object, .after = *draft, .owned = owned, .disputed = &disputed};
    const struct gr_edit steps[] = {
        {.apply = change_conditions, .argument = &change, .subresource = "status"},
        {.apply = change_all_but_status, .argument = &change},
        {.apply = change_rest_of_status, .argument = &change, .subresource = "status"},
    };

    /* An object that loses its last finalizer in one step is gone by the next. */
    bool is_released = gr_is_deleting(*draft) && gr_is_blank(gr_get(*draft, "metadata", "finalizers"));
    gr_error failures = {.kind = GR_OK};
    gr_error failure;
    for (size_t i = 0; i < GR_COUNT(steps); i++) {
        if (gr_kube_edit(kube, object, steps[i], &failure))
            continue;
        if (!is_released || failure.kind != GR_NOT_FOUND)
            gr_error_join(&failures, &failure);
    }
    if (disputed) {
        gr_fail(&failure, GR_CONFLICT, "someone else also changed condition %s", disputed);
        gr_error_join(&failures, &failure);
    }

    *draft = gr_kube_draft(kube, *object);
    if (failures.kind == GR_OK)
        return true;
    *err = failures;
    return false;
}
