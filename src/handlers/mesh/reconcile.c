/* Create or update. */
#include <grapnel/engine/finalizers.h>
#include <grapnel/net/pki.h>

#include "mesh.h"

#define RECHECK (60 * GR_MINUTE)

static int64_t generation_of(const struct mesh *m)
{
    return gr_get_int(m->draft, "metadata", "generation");
}

static void note_remote(struct mesh *m, const json_t *remote, const char *state)
{
    int64_t updated;
    gr_remove(m->draft, "status", TOKEN);
    gr_set_text(m->draft, gr_get_str(remote, "id"), "status", gr_mesh_id_field(m->kind).text);
    gr_mesh_set_related(m, m->resolved);
    if (gr_parse_time(gr_get_str(remote, "timeUpdated"), &updated, NULL))
        gr_set_text(m->draft, gr_format_time(updated).text, "status", "lastUpdatedTime");
    for (const char *const *key = m->kind->mtls_fields; key && *key && gr_is_set(gr_get(remote, "mtls")); key++)
        gr_set_text(m->draft, gr_get_str(remote, "mtls", *key), "status", m->kind->mtls_status, *key);
    gr_mesh_set(m, CONFIGURED, "True", "Successful", "Resource configured successfully");
    gr_mesh_set_active(m, state);
    gr_mesh_set_observed(m, ACTIVE, generation_of(m));
    if (gr_streq(state, "ACTIVE"))
        m->pass->requeue_after_ms = RECHECK;
}

/* Under resourceVersion, so that two passes share one token. The ids go with it: they keep
 * the parent from being deleted, and let a deletion replay the create. */
static bool store_token(struct mesh *m, gr_error *err)
{
    char token[33];
    if (!gr_get_str(m->draft, "status", TOKEN)) {
        if (!gr_random_text(token, sizeof token, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789", err))
            return false;
        gr_set_text(m->draft, token, "status", TOKEN);
    }
    gr_mesh_set_related(m, m->resolved);
    return gr_mesh_store_status(m, err);
}

static bool create(struct mesh *m, gr_error *err)
{
    bool replaying = gr_get_str(m->draft, "status", TOKEN);
    if (!store_token(m, err))
        return false;
    json_auto_t *body = gr_mesh_body_new(m->kind, m->draft, NULL);
    const json_t *remote = gr_mesh_send(m, "POST", NULL, body, err);
    if (!remote && gr_oci_spends_token(&m->fault) && !(replaying && gr_oci_is_about_rights(&m->fault))) {
        gr_remove(m->draft, "status", TOKEN);
        gr_mesh_set_related(m, NULL);
    }
    if (!remote)
        return gr_mesh_fail(m, CONFIGURED, err);
    note_remote(m, remote, gr_get_str(remote, "lifecycleState"));
    if (replaying && generation_of(m) > 1) { /* the attempt that took may have had an older spec */
        gr_mesh_set_observed(m, ACTIVE, 0);
        m->pass->back_off = true;
    }
    return true;
}

static bool has_drifted(const struct mesh *m, const json_t *remote)
{
    int64_t known, actual;
    bool was_active = !gr_mesh_is(m->draft, ACTIVE, "False") && !gr_mesh_is(m->draft, ACTIVE, "Unknown");
    return was_active && gr_parse_time(gr_get_str(m->draft, "status", "lastUpdatedTime"), &known, NULL) &&
           !(gr_parse_time(gr_get_str(remote, "timeUpdated"), &actual, NULL) && actual == known);
}

static bool update(struct mesh *m, const json_t *remote, gr_error *err)
{
    int64_t sent = gr_mesh_observed(m, ACTIVE);
    bool drifted = has_drifted(m, remote);
    if (sent == generation_of(m) && !drifted) {
        note_remote(m, remote, "ACTIVE");
        return true;
    }
    const char *compartment = gr_get_text(m->draft, "spec", "compartmentId");
    bool moves = !gr_streq(compartment, gr_get_str(remote, "compartmentId"));
    json_auto_t *body = moves
                            ? json_pack("{s:s}", "compartmentId", compartment)
                            : gr_mesh_body_new(m->kind, m->resolved, remote);
    if (!gr_mesh_send(m, moves ? "POST" : "PUT", moves ? "changeCompartment" : NULL, body, err))
        return gr_mesh_fail(m, CONFIGURED, err);
    note_remote(m, remote, "UPDATING");
    if (moves) { /* the older generation brings a PUT once the move is done */
        gr_mesh_set(m, ACTIVE, "Unknown", "LifecycleStateChanged",
                    "Changing Compartment of the resource and verifying updates");
        gr_mesh_set_observed(m, ACTIVE, sent - drifted);
    }
    return true;
}

static bool follow_remote(struct mesh *m, gr_error *err)
{
    const json_t *remote = gr_mesh_send(m, "GET", NULL, NULL, err);
    const char *state = gr_get_str(remote, "lifecycleState");
    if (!remote)
        return gr_mesh_fail(m, CONFIGURED, err);
    if (gr_streq(state, "ACTIVE"))
        return update(m, remote, err);
    bool was_active = gr_mesh_is(m->draft, ACTIVE, "True");
    gr_mesh_set_active(m, state);
    if (was_active && gr_mesh_is(m->draft, ACTIVE, "Unknown")) /* someone else is changing it: undo that after */
        gr_mesh_set_observed(m, ACTIVE, gr_mesh_observed(m, ACTIVE) - 1);
    return true;
}

static void add_finalizers(json_t *object, const void *kind)
{
    gr_add_finalizer(object, ((const struct mesh_kind *)kind)->finalizer);
    gr_add_finalizer(object, MESH_FINALIZER);
}

static bool create_or_update(struct mesh *m, gr_error *err)
{
    if (!gr_mesh_resolve(m, err))
        return m->pass->back_off;
    if (!gr_mesh_recover(m, err))
        return false;

    bool was_active = gr_mesh_is(m->draft, ACTIVE, "True");
    bool ok = gr_mesh_get_id(m->draft, m->kind) ? follow_remote(m, err) : create(m, err);
    if (ok && !was_active && gr_mesh_is(m->draft, ACTIVE, "True"))
        gr_kube_event(m->kube, m->draft, GR_NORMAL, "Success", m->pass->message);
    return ok;
}

static bool hold(struct mesh *m, gr_error *err)
{
    if (!gr_pass_manage_finalizers(m->pass, err))
        return false;
    if (gr_is_deleting(m->pass->object))
        return true;
    struct gr_edit edit = {.apply = add_finalizers, .argument = m->kind};
    return gr_kube_edit(m->kube, &m->pass->object, edit, err);
}

static bool keep_in_step(struct mesh *m, gr_error *err)
{
    bool ok = gr_mesh_confirm_identity(m, err);
    if (ok)
        ok = create_or_update(m, err);

    gr_error saving;
    bool saved = gr_mesh_save(m, &saving);
    if (ok && saved) /* a new remote is recorded at once, for the next backup */
        saved = gr_mesh_confirm_identity(m, &saving);
    if (!saved)
        m->pass->requeue_after_ms = 0;
    return gr_error_also(ok, err, saved, &saving);
}

bool gr_mesh_reconcile(struct gr_pass *pass, gr_error *err)
{
    if (gr_is_moving_away(pass->object))
        return gr_pass_let_move(pass, err);

    struct mesh m = {
        .pass = pass,
        .kube = pass->kube,
        .options = pass->unit->state,
        .kind = gr_mesh_kind_of(pass->key.resource),
    };
    if (!hold(&m, err))
        return gr_pass_retry_in(pass, m.options->retry_ms);

    m.draft = gr_kube_draft(m.kube, pass->object);
    if (gr_is_deleting(pass->object))
        return gr_mesh_delete(&m, err);
    return keep_in_step(&m, err);
}
