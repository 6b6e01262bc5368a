/* One pass over a mesh object: resolve its references, then create its remote or bring that up to date.
 * The observedGeneration of the ACTIVE condition is the last generation that the remote was sent. */
#include <grapnel/engine/finalizers.h>
#include <grapnel/net/pki.h>

#include "mesh.h"

#define RECHECK (60 * GR_MINUTE)
#define TOKEN_ALPHABET "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789"
#define TOKEN_LENGTH 32

static int64_t generation_of(const struct mesh *mesh)
{
    return gr_get_int(mesh->draft, "metadata", "generation");
}

static void mirror_mtls(struct mesh *mesh, const json_t *remote)
{
    if (!mesh->kind->mtls_fields || !gr_is_set(gr_get(remote, "mtls")))
        return;
    for (const char *const *key = mesh->kind->mtls_fields; *key; key++)
        gr_set_text(mesh->draft, gr_get_str(remote, "mtls", *key), "status", mesh->kind->mtls_status, *key);
}

/* Records in the draft that the remote has this generation's spec, and is in that state. */
static void note_remote(struct mesh *mesh, const json_t *remote, const char *state)
{
    gr_remove(mesh->draft, "status", TOKEN);
    gr_set_text(mesh->draft, gr_get_str(remote, "id"), "status", gr_mesh_id_field(mesh->kind).text);
    gr_mesh_set_related(mesh, mesh->resolved);

    int64_t updated;
    if (gr_parse_time(gr_get_str(remote, "timeUpdated"), &updated, NULL))
        gr_set_text(mesh->draft, gr_format_time(updated).text, "status", "lastUpdatedTime");
    mirror_mtls(mesh, remote);

    gr_mesh_set(mesh, CONFIGURED, "True", "Successful", "Resource configured successfully");
    gr_mesh_set_active(mesh, state);
    gr_mesh_set_observed(mesh, ACTIVE, generation_of(mesh));
    if (gr_streq(state, "ACTIVE"))
        mesh->pass->requeue_after_ms = RECHECK;
}

/* Under resourceVersion, so that two passes share one token. The ids go with it: they keep
 * the parent from being deleted, and let a deletion replay the create. */
static bool store_token(struct mesh *mesh, gr_error *err)
{
    if (!gr_get_str(mesh->draft, "status", TOKEN)) {
        char token[TOKEN_LENGTH + 1];
        if (!gr_random_text(token, sizeof token, TOKEN_ALPHABET, err))
            return false;
        gr_set_text(mesh->draft, token, "status", TOKEN);
    }

    gr_mesh_set_related(mesh, mesh->resolved);
    return gr_mesh_store_status(mesh, err);
}

/* The token stays unless the refusal proves that no attempt with it has made anything. */
static bool fail_to_create(struct mesh *mesh, bool is_replay, gr_error *err)
{
    bool earlier_may_have_worked = is_replay && gr_oci_is_about_rights(&mesh->fault);
    if (gr_oci_spends_token(&mesh->fault) && !earlier_may_have_worked) {
        gr_remove(mesh->draft, "status", TOKEN);
        gr_mesh_set_related(mesh, NULL);
    }
    return gr_mesh_fail(mesh, CONFIGURED, err);
}

static bool create(struct mesh *mesh, gr_error *err)
{
    bool is_replay = gr_get_str(mesh->draft, "status", TOKEN) != NULL;
    if (!store_token(mesh, err))
        return false;

    json_auto_t *body = gr_mesh_body_new(mesh->kind, mesh->draft, NULL);
    const json_t *remote = gr_mesh_send(mesh, "POST", NULL, body, err);
    if (!remote)
        return fail_to_create(mesh, is_replay, err);
    note_remote(mesh, remote, gr_get_str(remote, "lifecycleState"));

    /* The attempt that worked may have had an older spec, so an update has to follow. */
    if (is_replay && generation_of(mesh) > 1) {
        gr_mesh_set_observed(mesh, ACTIVE, 0);
        mesh->pass->back_off = true;
    }
    return true;
}

/* Whether someone else has changed the remote since we last saw it active. */
static bool has_drifted(const struct mesh *mesh, const json_t *remote)
{
    if (gr_mesh_is(mesh->draft, ACTIVE, "False") || gr_mesh_is(mesh->draft, ACTIVE, "Unknown"))
        return false;

    int64_t known;
    if (!gr_parse_time(gr_get_str(mesh->draft, "status", "lastUpdatedTime"), &known, NULL))
        return false;
    int64_t actual;
    return !gr_parse_time(gr_get_str(remote, "timeUpdated"), &actual, NULL) || actual != known;
}

/* A move changes nothing else. It leaves an older generation in the condition, which brings an update afterwards. */
static bool move_to_compartment(struct mesh *mesh, const json_t *remote, int64_t older_generation, gr_error *err)
{
    json_auto_t *body = json_pack("{s:s}", "compartmentId", gr_get_text(mesh->draft, "spec", "compartmentId"));
    if (!gr_mesh_send(mesh, "POST", "changeCompartment", body, err))
        return gr_mesh_fail(mesh, CONFIGURED, err);

    note_remote(mesh, remote, "UPDATING");
    gr_mesh_set(mesh, ACTIVE, "Unknown", "LifecycleStateChanged",
                "Changing Compartment of the resource and verifying updates");
    gr_mesh_set_observed(mesh, ACTIVE, older_generation);
    return true;
}

static bool update(struct mesh *mesh, const json_t *remote, gr_error *err)
{
    /* A remote that has drifted counts as being a generation behind. */
    int64_t sent = gr_mesh_observed(mesh, ACTIVE);
    if (has_drifted(mesh, remote)) {
        sent--;
    } else if (sent == generation_of(mesh)) {
        note_remote(mesh, remote, "ACTIVE");
        return true;
    }

    if (!gr_streq(gr_get_text(mesh->draft, "spec", "compartmentId"), gr_get_str(remote, "compartmentId")))
        return move_to_compartment(mesh, remote, sent, err);

    json_auto_t *body = gr_mesh_body_new(mesh->kind, mesh->resolved, remote);
    if (!gr_mesh_send(mesh, "PUT", NULL, body, err))
        return gr_mesh_fail(mesh, CONFIGURED, err);
    note_remote(mesh, remote, "UPDATING");
    return true;
}

static bool follow_remote(struct mesh *mesh, gr_error *err)
{
    const json_t *remote = gr_mesh_send(mesh, "GET", NULL, NULL, err);
    if (!remote)
        return gr_mesh_fail(mesh, CONFIGURED, err);
    const char *state = gr_get_str(remote, "lifecycleState");
    if (gr_streq(state, "ACTIVE"))
        return update(mesh, remote, err);

    /* If it was active, someone else is changing it. The older generation has that undone afterwards. */
    bool was_active = gr_mesh_is(mesh->draft, ACTIVE, "True");
    gr_mesh_set_active(mesh, state);
    if (was_active && gr_mesh_is(mesh->draft, ACTIVE, "Unknown"))
        gr_mesh_set_observed(mesh, ACTIVE, gr_mesh_observed(mesh, ACTIVE) - 1);
    return true;
}

static void add_finalizers(json_t *object, const void *kind)
{
    gr_add_finalizer(object, ((const struct mesh_kind *)kind)->finalizer);
    gr_add_finalizer(object, MESH_FINALIZER);
}

static bool create_or_update(struct mesh *mesh, gr_error *err)
{
    if (!gr_mesh_resolve(mesh, err)) {
        bool is_only_waiting = mesh->pass->back_off;
        return is_only_waiting;
    }
    if (!gr_mesh_recover(mesh, err))
        return false;

    bool was_active = gr_mesh_is(mesh->draft, ACTIVE, "True");
    bool succeeded;
    if (gr_mesh_get_id(mesh->draft, mesh->kind))
        succeeded = follow_remote(mesh, err);
    else
        succeeded = create(mesh, err);

    if (succeeded && !was_active && gr_mesh_is(mesh->draft, ACTIVE, "True"))
        gr_kube_event(mesh->kube, mesh->draft, GR_NORMAL, "Success", mesh->pass->message);
    return succeeded;
}

static bool ensure_finalizers(struct mesh *mesh, gr_error *err)
{
    if (!gr_pass_manage_finalizers(mesh->pass, err))
        return false;
    if (gr_is_deleting(mesh->pass->object))
        return true;
    struct gr_edit edit = {.apply = add_finalizers, .argument = mesh->kind};
    return gr_kube_edit(mesh->kube, &mesh->pass->object, edit, err);
}

static bool keep_in_step(struct mesh *mesh, gr_error *err)
{
    bool ok = gr_mesh_confirm_identity(mesh, err);
    if (ok)
        ok = create_or_update(mesh, err);

    gr_error saving;
    bool saved = gr_mesh_save(mesh, &saving);
    if (ok && saved) /* a new remote is recorded at once, for the next backup */
        saved = gr_mesh_confirm_identity(mesh, &saving);
    if (!saved)
        mesh->pass->requeue_after_ms = 0;
    return gr_error_also(ok, err, saved, &saving);
}

bool gr_mesh_reconcile(struct gr_pass *pass, gr_error *err)
{
    if (gr_is_moving_away(pass->object))
        return gr_pass_let_move(pass, err);

    struct mesh mesh = {
        .pass = pass,
        .kube = pass->kube,
        .options = pass->unit->state,
        .kind = gr_mesh_kind_of(pass->key.resource),
    };
    if (!ensure_finalizers(&mesh, err))
        return gr_pass_retry_in(pass, mesh.options->retry_ms);

    mesh.draft = gr_kube_draft(mesh.kube, pass->object);
    if (gr_is_deleting(pass->object))
        return gr_mesh_delete(&mesh, err);
    return keep_in_step(&mesh, err);
}
