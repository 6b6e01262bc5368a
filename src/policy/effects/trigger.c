/* The two writes to a trigger. */
#include <grapnel/kube/condition.h>

#include "trigger.h"

static json_t *copy_with_status_of(const json_t *object, const json_t *other)
{
    json_t *copy = gr_json_copy(object);
    gr_put(copy, gr_json_copy(gr_get(other, "status")), "status");
    return copy;
}

/* The server drops whatever a CRD's schema does not describe, and reports success. */
static bool check_conditions_were_kept(const json_t *desired, const json_t *stored, gr_error *err)
{
    gr_each(condition, gr_get(desired, "status", "conditions")) {
        const char *type = gr_get_str(condition, "type");
        if (type && !gr_get_condition(gr_get(stored, "status", "conditions"), type))
            return gr_fail(err, GR_INVALID,
                           "the API server dropped condition %s; add status.conditions to the schema of %s", type,
                           gr_kind_of(stored));
    }
    return true;
}

bool gr_update_trigger_status(struct gr_pass *pass, const json_t *desired, gr_error *err)
{
    struct gr_resource resource;
    if (!gr_kube_discover(pass->kube, gr_ref_of(pass->object), &resource, err))
        return false;
    if (!resource.has_status)
        return gr_fail(err, GR_INVALID, "%s has no status subresource; if it has a CRD, add subresources: {status: {}}",
                       resource.kind);

    json_auto_t *status_part = copy_with_status_of(pass->object, desired);
    if (!gr_kube_replace(pass->kube, &pass->object, status_part, "status", err))
        return false;
    return check_conditions_were_kept(desired, pass->object, err);
}

bool gr_update_trigger(struct gr_pass *pass, const json_t *desired, gr_error *err)
{
    json_auto_t *main_part = copy_with_status_of(desired, pass->object);
    return gr_kube_replace(pass->kube, &pass->object, main_part, NULL, err);
}
