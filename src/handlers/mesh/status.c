/* The three conditions, and saving status. */
#include <grapnel/json/patch.h>

#include "mesh.h"

static json_t *edit_condition(const struct mesh *m, const char *type)
{
    return (json_t *)gr_get_condition(gr_get(m->draft, "status", "conditions"), type);
}

int64_t gr_mesh_observed(const struct mesh *m, const char *type)
{
    return gr_get_int(edit_condition(m, type), "observedGeneration");
}

void gr_mesh_set_observed(struct mesh *m, const char *type, int64_t generation)
{
    gr_put(edit_condition(m, type), json_integer(generation < 0 ? 0 : generation), "observedGeneration");
}

/* Active's generation is the last that the remote was sent, so Unknown must not advance it. */
void gr_mesh_set(struct mesh *m, const char *type, const char *status, const char *reason, const char *message)
{
    bool keeps = gr_streq(status, "Unknown") && (edit_condition(m, type) || gr_streq(type, ACTIVE));
    int64_t generation = keeps ? gr_mesh_observed(m, type) : gr_get_int(m->draft, "metadata", "generation");
    gr_set_standard_condition(gr_edit_list(m->draft, "status", "conditions"),
                              (struct gr_condition){type, status, reason, .message = message}, generation);
}

void gr_mesh_set_active(struct mesh *m, const char *state)
{
    static const struct {
        const char *state, *status, *ending;
    } states[] = {
        {"ACTIVE", "True", "Active, successfully reconciled"},
        {"CREATING", "Unknown", "Creating, about to reconcile"},
        {"UPDATING", "Unknown", "Updating, about to reconcile"},
        {"DELETING", "Unknown", "Deleting, about to reconcile"},
        {"DELETED", "False", "Deleted"},
        {"FAILED", "False", "Failed"},
        {NULL, "Unknown", "Failed"},
    };
    size_t i = 0;
    while (states[i].state && !gr_streq(states[i].state, state))
        i++;
    gr_pass_wait(m->pass, 0, "Resource in the control plane is %s", states[i].ending);
    gr_mesh_set(m, ACTIVE, states[i].status, i ? "LifecycleStateChanged" : "Successful", m->pass->message);
    m->pass->back_off = gr_streq(states[i].status, "Unknown");
}

bool gr_mesh_fail(struct mesh *m, const char *type, const gr_error *err)
{
    int status = m->fault.status;
    bool certain = gr_streq(type, CONFIGURED) ? status && status < 500 : status == 404;
    gr_mesh_set(m, type, certain ? "False" : "Unknown", m->fault.code, err->text);
    gr_kube_event(m->kube, m->draft, GR_WARNING, "Failed", m->fault.message);
    m->pass->final = gr_oci_is_final(&m->fault);
    return false;
}

void gr_mesh_set_related(struct mesh *m, const json_t *from)
{
    const struct mesh_kind *parent = m->kind->parent;
    if (!parent)
        return;
    struct gr_name id = gr_mesh_id_field(parent);
    const char *name = gr_kube_format(m->kube, "%sName", parent->field);
    gr_each_text(key, id.text, name, "meshId", m->kind->rule_ids)
        gr_put(m->draft, gr_json_copy(gr_get(from, "status", *key)), "status", *key);
}

bool gr_mesh_store_status(struct mesh *m, gr_error *err)
{
    bool stored = gr_kube_replace(m->kube, &m->pass->object, m->draft, "status", err);
    m->draft = gr_kube_draft(m->kube, m->pass->object);
    return stored;
}

static void apply_patch(json_t *object, const void *patch)
{
    gr_merge_patch_apply(&object, patch);
}

/* One write, so that the id is stored as the token goes. What a remote said is still so
 * after a conflict; a failed create is not, since another pass may have got further. */
bool gr_mesh_save(struct mesh *m, gr_error *err)
{
    json_auto_t *patch = gr_merge_patch_diff_new(m->pass->object, m->draft);
    if (!patch)
        return gr_fail_memory(err);
    bool has_remote = gr_mesh_get_id(m->draft, m->kind);
    if (has_remote ? !gr_kube_edit(m->kube, &m->pass->object, (struct gr_edit){apply_patch, patch, "status"}, err)
                   : !gr_kube_replace(m->kube, &m->pass->object, m->draft, "status", err))
        return m->pass->final = false;
    m->draft = gr_kube_draft(m->kube, m->pass->object);
    return true;
}

const json_t *gr_mesh_send(struct mesh *m, const char *method, const char *action, const json_t *body, gr_error *err)
{
    const char *id = gr_mesh_get_id(m->draft, m->kind);
    struct oci_request request = {
        .method = method,
        .kind = m->kind->kind,
        .collection = m->kind->collection,
        .id = id,
        .action = action,
        .retry_token = id ? NULL : gr_get_str(m->draft, "status", TOKEN),
        .body = body,
    };
    return gr_oci_send(m->kube, &m->options->oci, request, &m->fault, err);
}
