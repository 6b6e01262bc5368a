/* Finds the remote of an object that has no id in its status, as after a restore, so that no second one is made. */
#include <grapnel/base/encoding.h>
#include <grapnel/engine/finalizers.h>

#include "mesh.h"

#define ALLOW_SAME_NAME "grapnel/mesh-allow-same-name"

static const char *name_field_of(const struct mesh_kind *kind)
{
    return kind->parent ? "name" : "displayName";
}

/* A new object has no trace of an earlier life. Velero rewrites managedFields, but it leaves a label. */
static bool was_restored(const json_t *object)
{
    return gr_mesh_record_of(object).is_own || gr_others_wrote_finalizer(object, MESH_FINALIZER) ||
           gr_get_label(object, "velero.io/restore-name");
}

/* Whether a copy under another name or namespace would have wanted another remote name, or another parent. */
static bool name_identifies_object(struct mesh *mesh)
{
    const char *namespace = gr_namespace_of(mesh->draft);
    const char *name = gr_name_of(mesh->draft);
    const char *wanted = gr_mesh_get_remote_name(mesh, mesh->draft);
    if (gr_streq(wanted, gr_kube_format(mesh->kube, "%s/%s", namespace, name)))
        return true;
    if (!mesh->kind->parent || !gr_streq(wanted, name))
        return false;

    struct reference parent = gr_mesh_parent_reference(mesh->kind, gr_get(mesh->draft, "spec"));
    struct gr_ref target = gr_mesh_target(&parent, mesh->draft);
    return *target.name && gr_streq(target.namespace, namespace);
}

static const json_t *list_same_name(struct mesh *mesh, gr_error *err)
{
    gr_auto_buf query = {0};
    gr_buf_add_text(&query, "compartmentId=");
    gr_buf_add_url_part(&query, gr_get_text(mesh->draft, "spec", "compartmentId"));
    gr_buf_printf(&query, "&%s=", name_field_of(mesh->kind));
    gr_buf_add_url_part(&query, gr_mesh_get_remote_name(mesh, mesh->draft));
    if (mesh->kind->parent) {
        gr_buf_printf(&query, "&%s=", gr_mesh_id_field(mesh->kind->parent).text);
        gr_buf_add_url_part(&query, gr_mesh_get_id(mesh->resolved, mesh->kind->parent));
    }

    struct oci_request request = {
        .method = "GET", .kind = mesh->kind->kind, .collection = mesh->kind->collection, .query = gr_buf_text(&query)};
    return gr_oci_list(mesh->kube, &mesh->options->oci, request, &mesh->fault, err);
}

static bool could_be_own(struct mesh *mesh, const json_t *remote)
{
    if (is_gone(remote) || gr_mesh_has_other_parent(mesh, remote))
        return false;
    struct mesh_record record = gr_mesh_record_of(mesh->draft);
    if (!record.is_own && gr_streq(record.id, gr_get_str(remote, "id")))
        return false; /* it is the original's, and this is a copy */
    return gr_streq(gr_get_str(remote, name_field_of(mesh->kind)), gr_mesh_get_remote_name(mesh, mesh->draft));
}

/* Adds the remotes that have the name and parent that this object's would have, and that no other object holds. */
static bool add_candidates(struct mesh *mesh, json_t *candidates, gr_error *err)
{
    const json_t *listed = list_same_name(mesh, err);
    if (!listed && gr_oci_is_about_rights(&mesh->fault) && !was_restored(mesh->draft))
        return true; /* a new object needs only the right to create */
    if (!listed)
        return gr_mesh_fail(mesh, CONFIGURED, err);

    gr_each(remote, listed) {
        if (!could_be_own(mesh, remote))
            continue;
        const json_t *holder;
        if (!gr_mesh_find_holder(mesh, gr_get_text(remote, "id"), &holder, err))
            return false;
        if (!holder)
            json_array_append(candidates, remote);
    }
    return true;
}

static bool ask_for_a_choice(struct mesh *mesh, const json_t *candidates, gr_error *err)
{
    gr_auto_buf ids = {0};
    gr_each(remote, candidates) {
        gr_buf_separate(&ids, ", ");
        gr_buf_add_text(&ids, gr_get_text(remote, "id"));
    }
    gr_error_set(err, GR_CONFLICT,
                 "annotate it with " MESH_RECORD "=%s/%s:OCID to take one over, or with " ALLOW_SAME_NAME "=true "
                 "to make a new one; these have its name, and no object here holds them: %s",
                 gr_namespace_of(mesh->draft), gr_name_of(mesh->draft), gr_buf_text(&ids));
    return gr_mesh_stop_in_doubt(mesh, err);
}

/* For an object that was backed up before it had a record. A name alone proves nothing: another cluster may have
 * been given the same manifest. */
static bool find_by_name(struct mesh *mesh, const json_t **remote, gr_error *err)
{
    *remote = NULL;
    if (gr_streq(gr_get_annotation(mesh->draft, ALLOW_SAME_NAME), "true"))
        return true;

    json_t *candidates = gr_put_in_session(mesh->kube, json_array());
    if (!add_candidates(mesh, candidates, err))
        return false;
    if (!json_array_size(candidates))
        return true;
    if (json_array_size(candidates) > 1 || !was_restored(mesh->draft) || !name_identifies_object(mesh))
        return ask_for_a_choice(mesh, candidates, err);
    *remote = json_array_get(candidates, 0);
    return true;
}

bool gr_mesh_recover(struct mesh *mesh, gr_error *err)
{
    /* A token means that a create is under way, and replaying it gives the id. */
    if (gr_mesh_get_id(mesh->draft, mesh->kind) || gr_get_str(mesh->draft, "status", TOKEN))
        return true;

    const json_t *remote;
    if (!gr_mesh_find_recorded(mesh, &remote, err))
        return false;
    if (!remote && !gr_is_deleting(mesh->draft) && !find_by_name(mesh, &remote, err))
        return false;
    if (!remote)
        return true;

    const char *id = gr_get_text(remote, "id");
    gr_set_text(mesh->draft, id, "status", gr_mesh_id_field(mesh->kind).text);
    gr_mesh_set_related(mesh, mesh->resolved);
    if (!gr_mesh_store_status(mesh, err))
        return false;
    gr_kube_event(mesh->kube, mesh->draft, GR_NORMAL, "Recovered",
                  gr_kube_format(mesh->kube, "Found its remote, %s", id));
    return true;
}
