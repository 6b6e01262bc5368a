#include <grapnel/kube/scope.h>

static void take_metadata(json_t *target, const json_t *new, const char *key, bool is_map)
{
    const json_t *wanted = gr_get(new, "metadata", key);
    if (!gr_is_blank(wanted))
        gr_put(target, gr_json_copy(wanted), "metadata", key);
    else if (!gr_is_blank(gr_get(target, "metadata", key)))
        gr_put(target, is_map ? json_object() : NULL, "metadata", key);
}

json_t *gr_scoped_change_new(const json_t *old, const json_t *new, enum gr_scope scope)
{
    if (scope == GR_SCOPE_ALL)
        return gr_json_copy(new);
    json_t *target = gr_json_copy(old);
    const char *part = scope == GR_SCOPE_SPEC ? "spec" : "status";
    gr_put(target, gr_json_copy(gr_get(new, part)), part);
    if (scope == GR_SCOPE_SPEC) {
        take_metadata(target, new, "labels", true);
        take_metadata(target, new, "annotations", true);
        take_metadata(target, new, "ownerReferences", false);
        take_metadata(target, new, "finalizers", false);
    }
    return target;
}
