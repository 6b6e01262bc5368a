/* The three conditions, and saving status. */
#include <grapnel/json/patch.h>

#include "mesh.h"

static json_t *edit_condition(const struct mesh *mesh, const char *type)
{
    return (json_t *)gr_get_condition(gr_get(mesh->draft, "status", "conditions"), type);
}

int64_t gr_mesh_observed(const struct mesh *mesh, const char *type)
{
    return gr_get_int(edit_condition(mesh, type), "observedGeneration");
}

void gr_mesh_set_observed(struct mesh *mesh, const char *type, int64_t generation)
{
    gr_put(edit_condition(mesh, type), json_integer(MAX(generation, 0)), "observedGeneration");
}

/* Active's generation is the last that the remote was sent, so Unknown must not advance it. */
void gr_mesh_set(struct mesh *mesh, const char *type, const char *status, const char *reason, const char *message)
{
    int64_t generation = gr_get_int(mesh->draft, "metadata", "generation");
    if (gr_streq(status, "Unknown") && (edit_condition(mesh, type) || gr_streq(type, ACTIVE)))
        generation = gr_mesh_observed(mesh, type);

    struct gr_condition condition = {.type = type, .status = status, .reason = reason, .message = message};
    gr_set_standard_condition(gr_edit_list(mesh->draft, "status", "conditions"), condition, generation);
}

/* The last row is for any other state. */
static const struct lifecycle_state {
    const char *name;
    const char *status;
    const char *words;
} lifecycle_states[] = {
    {"ACTIVE", "True", "Active, successfully reconciled"},
    {"CREATING", "Unknown", "Creating, about to reconcile"},
    {"UPDATING", "Unknown", "Updating, about to reconcile"},
    {"DELETING", "Unknown", "Deleting, about to reconcile"},
    {"DELETED", "False", "Deleted"},
    {"FAILED", "False", "Failed"},
    {NULL, "Unknown", "Failed"},
};

void gr_mesh_set_active(struct mesh *mesh, const char *state)
{
    const struct lifecycle_state *row = lifecycle_states;
    while (row->name && !gr_streq(row->name, state))
        row++;

    const char *reason = gr_streq(state, "ACTIVE") ? "Successful" : "LifecycleStateChanged";
    gr_pass_wait(mesh->pass, 0, "Resource in the control plane is %s", row->words);
    gr_mesh_set(mesh, ACTIVE, row->status, reason, mesh->pass->message);
    mesh->pass->back_off = gr_streq(row->status, "Unknown");
}

/* Whether a fault shows that the condition is False. Otherwise it is Unknown. */
static bool is_conclusive(const struct oci_fault *fault, const char *type)
{
    if (gr_streq(type, CONFIGURED))
        return fault->status != 0 && fault->status < 500;
    return fault->status == 404;
}

bool gr_mesh_fail(struct mesh *mesh, const char *type, const gr_error *err)
{
    const struct oci_fault *fault = &mesh->fault;
    gr_mesh_set(mesh, type, is_conclusive(fault, type) ? "False" : "Unknown", fault->code, err->text);
    gr_kube_event(mesh->kube, mesh->draft, GR_WARNING, "Failed", fault->message);
    mesh->pass->final = gr_oci_is_final(fault);
    return false;
}

void gr_mesh_set_related(struct mesh *mesh, const json_t *from)
{
    const struct mesh_kind *parent = mesh->kind->parent;
    if (!parent)
        return;
    struct gr_name id = gr_mesh_id_field(parent);
    const char *name = gr_kube_format(mesh->kube, "%sName", parent->field);
    gr_each_text(key, id.text, name, "meshId", mesh->kind->rule_ids)
        gr_put(mesh->draft, gr_json_copy(gr_get(from, "status", *key)), "status", *key);
}

bool gr_mesh_store_status(struct mesh *mesh, gr_error *err)
{
    bool stored = gr_kube_replace(mesh->kube, &mesh->pass->object, mesh->draft, "status", err);
    mesh->draft = gr_kube_draft(mesh->kube, mesh->pass->object);
    return stored;
}

static void apply_patch(json_t *object, const void *patch)
{
    gr_merge_patch_apply(&object, patch);
}

static bool store_even_after_conflict(struct mesh *mesh, gr_error *err)
{
    json_auto_t *patch = gr_merge_patch_diff_new(mesh->pass->object, mesh->draft);
    if (!patch)
        return gr_fail_memory(err);
    struct gr_edit edit = {.apply = apply_patch, .argument = patch, .subresource = "status"};
    return gr_kube_edit(mesh->kube, &mesh->pass->object, edit, err);
}

/* It is one write, so that the id is stored as the token goes. What a remote said is still true after a conflict.
 * That a create failed may not be, since another pass may have got further. */
bool gr_mesh_save(struct mesh *mesh, gr_error *err)
{
    bool saved;
    if (gr_mesh_get_id(mesh->draft, mesh->kind))
        saved = store_even_after_conflict(mesh, err);
    else
        saved = gr_kube_replace(mesh->kube, &mesh->pass->object, mesh->draft, "status", err);

    if (!saved) {
        mesh->pass->final = false; /* the user has yet to be told */
        return false;
    }
    mesh->draft = gr_kube_draft(mesh->kube, mesh->pass->object);
    return true;
}

const json_t *gr_mesh_send(struct mesh *mesh, const char *method, const char *action, const json_t *body, gr_error *err)
{
    const char *id = gr_mesh_get_id(mesh->draft, mesh->kind);
    struct oci_request request = {
        .method = method,
        .kind = mesh->kind->kind,
        .collection = mesh->kind->collection,
        .id = id,
        .action = action,
        .retry_token = id ? NULL : gr_get_str(mesh->draft, "status", TOKEN),
        .body = body,
    };
    return gr_oci_send(mesh->kube, &mesh->options->oci, request, &mesh->fault, err);
}
