/* Builds the target of a patch that may touch only the spec, or only the status. */
#include <grapnel/kube/scope.h>

/* Takes emptied, which is what the key becomes if the new object has nothing there and the old one had. */
static void copy_metadata(json_t *target, const json_t *new, const char *key, json_t *emptied)
{
    json_auto_t *when_emptied = emptied;
    const json_t *wanted = gr_get(new, "metadata", key);
    if (!gr_is_blank(wanted))
        gr_put(target, gr_json_copy(wanted), "metadata", key);
    else if (!gr_is_blank(gr_get(target, "metadata", key)))
        gr_put(target, gr_steal(when_emptied), "metadata", key);
}

json_t *gr_scoped_change_new(const json_t *old, const json_t *new, enum gr_scope scope)
{
    if (scope == GR_SCOPE_ALL)
        return gr_json_copy(new);

    json_t *target = gr_json_copy(old);
    if (scope == GR_SCOPE_STATUS) {
        gr_put(target, gr_json_copy(gr_get(new, "status")), "status");
        return target;
    }

    gr_put(target, gr_json_copy(gr_get(new, "spec")), "spec");
    copy_metadata(target, new, "labels", json_object());
    copy_metadata(target, new, "annotations", json_object());
    copy_metadata(target, new, "ownerReferences", NULL);
    copy_metadata(target, new, "finalizers", NULL);
    return target;
}
