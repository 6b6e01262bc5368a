#include <grapnel/capi/conditions.h>
#include <grapnel/capi/save.h>
#include <grapnel/json/patch.h>

struct change {
    const json_t *before, *after;
    const char *const *owned;
    const char **disputed; /* out: a condition's type */
};

static void change_conditions(json_t *latest, const void *argument)
{
    const struct change *c = argument;
    const json_t *stored = gr_capi_get_conditions(latest);
    json_auto_t *list = json_is_array(stored) ? gr_json_copy(stored) : json_array();
    *c->disputed =
        gr_capi_merge_conditions(list, gr_capi_get_conditions(c->before), gr_capi_get_conditions(c->after), c->owned);
    if (!*c->disputed && (stored || json_array_size(list)))
        gr_put_at(latest, json_incref(list), gr_path_of(gr_capi_conditions_path(latest)));
}

/* Makes our additions and removals in a list of metadata, whose entries key identifies. */
static void merge_list(json_t *latest, json_t *patch, const char *name, const char *key, const struct change *c)
{
    const json_t *before = gr_get(c->before, "metadata", name), *after = gr_get(c->after, "metadata", name);
    if (!gr_get(patch, "metadata", name))
        return;
    gr_remove(patch, "metadata", name);
    json_t *list = gr_edit_list(latest, "metadata", name);
    gr_each(entry, before)
        if (!gr_list_holds(after, entry))
            gr_list_remove(list, key, key ? gr_get_str(entry, key) : json_string_value(entry));
    gr_each(entry, after)
        if (!gr_list_holds(before, entry) && !gr_list_holds(list, entry))
            json_array_append_new(list, gr_json_copy(entry));
    if (!json_array_size(list))
        gr_remove(latest, "metadata", name);
}

static void change_main(json_t *latest, const void *argument)
{
    const struct change *c = argument;
    json_auto_t *patch = gr_merge_patch_diff_new(c->before, c->after);
    gr_remove(patch, "status");
    merge_list(latest, patch, "finalizers", NULL, c);
    merge_list(latest, patch, "ownerReferences", "uid", c);
    if (patch)
        gr_merge_patch_apply(&latest, patch);
}

static void change_status(json_t *latest, const void *argument)
{
    const struct change *c = argument;
    json_auto_t *patch = gr_merge_patch_diff_new(c->before, c->after);
    gr_put_at(patch, NULL, gr_path_of(gr_capi_conditions_path(latest)));
    json_auto_t *status_only = json_pack("{s:O}", "status", gr_get(patch, "status"));
    if (!gr_is_blank(gr_get(status_only, "status")))
        gr_merge_patch_apply(&latest, status_only);
}

bool gr_capi_save(struct gr_kube *kube, const json_t **object, json_t **draft, const char *const owned[], gr_error *err)
{
    const char *disputed = NULL;
    struct change c = {*object, *draft, owned, &disputed};
    const struct gr_edit steps[] = {
        {change_conditions, &c, "status"},
        {change_main, &c, NULL},
        {change_status, &c, "status"},
    };
    bool released = gr_is_deleting(*draft) && gr_is_blank(gr_get(*draft, "metadata", "finalizers"));
    gr_error all = {.kind = GR_OK}, one;
    if (gr_memory_failed())
        return gr_fail_memory(err);
    for (size_t i = 0; i < GR_COUNT(steps); i++)
        if (!gr_kube_edit(kube, object, steps[i], &one) && !(released && one.kind == GR_NOT_FOUND))
            gr_error_join(&all, &one);
    if (disputed && !gr_fail(&one, GR_CONFLICT, "someone else also changed condition %s", disputed))
        gr_error_join(&all, &one);
    *draft = gr_kube_draft(kube, *object);
    if (all.kind)
        *err = all;
    return !all.kind;
}
