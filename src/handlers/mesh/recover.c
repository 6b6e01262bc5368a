/* Finds the remote of an object that has no id in its status, as after a restore, so that no second one is made. */
#include <grapnel/base/encoding.h>
#include <grapnel/engine/finalizers.h>

#include "mesh.h"

#define ALLOW_SAME_NAME "grapnel/mesh-allow-same-name"

static const char *name_field_of(const struct mesh_kind *kind)
{
    return kind->parent ? "name" : "displayName";
}

static const char *get_wanted_name(struct mesh *m)
{
    return json_string_value(gr_put_in_session(m->kube, gr_mesh_remote_name_new(m->draft)));
}

static bool is_gone(const json_t *remote)
{
    return gr_is_one_of(gr_get_str(remote, "lifecycleState"), "DELETING", "DELETED");
}

/* A deletion resolves no references, so there the parent is not known. */
static bool has_other_parent(const struct mesh *m, const json_t *remote)
{
    const struct mesh_kind *parent = m->kind->parent;
    if (!parent || !m->resolved)
        return false;
    return !gr_streq(gr_get_str(remote, gr_mesh_id_field(parent).text), gr_mesh_get_id(m->resolved, parent));
}

/* Whoever may edit the object can write its record, so the remote must also be one that the object could have made.
 * Sets *objection to why it is not, or to NULL. */
static bool examine_recorded(struct mesh *m, const json_t *remote, const char **objection, gr_error *err)
{
    const json_t *holder;
    if (!gr_mesh_find_holder(m, gr_get_str(remote, "id"), &holder, err))
        return false;

    *objection = NULL;
    if (holder)
        *objection = gr_kube_format(m->kube, "belongs to %s", gr_describe(gr_ref_of(holder)).text);
    else if (has_other_parent(m, remote))
        *objection = gr_kube_format(m->kube, "is in another %s", m->kind->parent->words);
    else if (m->kind->parent && !gr_streq(gr_get_str(remote, "name"), get_wanted_name(m)))
        *objection = "has another name"; /* only a mesh can be renamed */
    return true;
}

bool gr_mesh_find_recorded(struct mesh *m, const json_t **remote, gr_error *err)
{
    *remote = NULL;
    struct mesh_record record = gr_mesh_record_of(m->pass->object);
    if (!record.is_own || !gr_is_path_segment(record.id))
        return true;

    struct oci_request request = {
        .method = "GET", .kind = m->kind->kind, .collection = m->kind->collection, .id = record.id};
    const json_t *found = gr_oci_send(m->kube, &m->options->oci, request, &m->fault, err);
    if (!found && gr_oci_is_absent(&m->fault))
        return true;
    if (!found)
        return gr_mesh_fail(m, CONFIGURED, err);
    if (is_gone(found))
        return true;

    const char *objection;
    if (!examine_recorded(m, found, &objection, err))
        return false;
    if (!objection) {
        *remote = found;
        return true;
    }
    if (gr_is_deleting(m->draft))
        return true; /* the object can go, and that remote stays */
    gr_error_set(err, GR_CONFLICT, "the annotation " MESH_RECORD " names %s, which %s; correct it or remove it",
                 record.id, objection);
    return gr_mesh_stop_in_doubt(m, err);
}

/* A new object has no trace of an earlier life. Velero rewrites managedFields, but it leaves a label. */
static bool was_restored(const json_t *object)
{
    return gr_mesh_record_of(object).is_own || gr_others_wrote_finalizer(object, MESH_FINALIZER) ||
           gr_get_label(object, "velero.io/restore-name");
}

/* Whether a copy under another name or namespace would have wanted another remote name, or another parent. */
static bool name_identifies_object(struct mesh *m)
{
    const char *namespace = gr_namespace_of(m->draft);
    const char *name = gr_name_of(m->draft);
    const char *wanted = get_wanted_name(m);
    if (gr_streq(wanted, gr_kube_format(m->kube, "%s/%s", namespace, name)))
        return true;
    if (!m->kind->parent || !gr_streq(wanted, name))
        return false;

    struct reference parent = gr_mesh_parent_reference(m->kind, gr_get(m->draft, "spec"));
    struct gr_ref target = gr_mesh_target(&parent, m->draft);
    return *target.name && gr_streq(target.namespace, namespace);
}

static const json_t *list_same_name(struct mesh *m, gr_error *err)
{
    gr_auto_buf query = {0};
    gr_buf_add_text(&query, "compartmentId=");
    gr_buf_add_url_part(&query, gr_get_text(m->draft, "spec", "compartmentId"));
    gr_buf_printf(&query, "&%s=", name_field_of(m->kind));
    gr_buf_add_url_part(&query, get_wanted_name(m));
    if (m->kind->parent) {
        gr_buf_printf(&query, "&%s=", gr_mesh_id_field(m->kind->parent).text);
        gr_buf_add_url_part(&query, gr_mesh_get_id(m->resolved, m->kind->parent));
    }

    struct oci_request request = {
        .method = "GET", .kind = m->kind->kind, .collection = m->kind->collection, .query = gr_buf_text(&query)};
    return gr_oci_list(m->kube, &m->options->oci, request, &m->fault, err);
}

static bool could_be_own(struct mesh *m, const json_t *remote)
{
    if (is_gone(remote) || has_other_parent(m, remote))
        return false;
    struct mesh_record record = gr_mesh_record_of(m->draft);
    if (!record.is_own && gr_streq(record.id, gr_get_str(remote, "id")))
        return false; /* it is the original's, and this is a copy */
    return gr_streq(gr_get_str(remote, name_field_of(m->kind)), get_wanted_name(m));
}

/* Adds the remotes that have the name and parent that this object's would have, and that no other object holds. */
static bool add_candidates(struct mesh *m, json_t *candidates, gr_error *err)
{
    const json_t *listed = list_same_name(m, err);
    if (!listed && gr_oci_is_about_rights(&m->fault) && !was_restored(m->draft))
        return true; /* a new object needs only the right to create */
    if (!listed)
        return gr_mesh_fail(m, CONFIGURED, err);

    gr_each(remote, listed) {
        if (!could_be_own(m, remote))
            continue;
        const json_t *holder;
        if (!gr_mesh_find_holder(m, gr_get_text(remote, "id"), &holder, err))
            return false;
        if (!holder)
            json_array_append(candidates, remote);
    }
    return true;
}

static bool ask_for_a_choice(struct mesh *m, const json_t *candidates, gr_error *err)
{
    gr_auto_buf ids = {0};
    gr_each(remote, candidates) {
        gr_buf_separate(&ids, ", ");
        gr_buf_add_text(&ids, gr_get_text(remote, "id"));
    }
    gr_error_set(err, GR_CONFLICT,
                 "annotate it with " MESH_RECORD "=%s/%s:OCID to take one over, or with " ALLOW_SAME_NAME "=true "
                 "to make a new one; these have its name, and no object here holds them: %s",
                 gr_namespace_of(m->draft), gr_name_of(m->draft), gr_buf_text(&ids));
    return gr_mesh_stop_in_doubt(m, err);
}

/* For an object that was backed up before it had a record. A name alone proves nothing: another cluster may have
 * been given the same manifest. */
static bool find_by_name(struct mesh *m, const json_t **remote, gr_error *err)
{
    *remote = NULL;
    if (gr_streq(gr_get_annotation(m->draft, ALLOW_SAME_NAME), "true"))
        return true;

    json_t *candidates = gr_put_in_session(m->kube, json_array());
    if (!add_candidates(m, candidates, err))
        return false;
    if (!json_array_size(candidates))
        return true;
    if (json_array_size(candidates) > 1 || !was_restored(m->draft) || !name_identifies_object(m))
        return ask_for_a_choice(m, candidates, err);
    *remote = json_array_get(candidates, 0);
    return true;
}

bool gr_mesh_recover(struct mesh *m, gr_error *err)
{
    /* A token means that a create is under way, and replaying it gives the id. */
    if (gr_mesh_get_id(m->draft, m->kind) || gr_get_str(m->draft, "status", TOKEN))
        return true;

    const json_t *remote;
    if (!gr_mesh_find_recorded(m, &remote, err))
        return false;
    if (!remote && !gr_is_deleting(m->draft) && !find_by_name(m, &remote, err))
        return false;
    if (!remote)
        return true;

    const char *id = gr_get_text(remote, "id");
    gr_set_text(m->draft, id, "status", gr_mesh_id_field(m->kind).text);
    gr_mesh_set_related(m, m->resolved);
    if (!gr_mesh_store_status(m, err))
        return false;
    gr_kube_event(m->kube, m->draft, GR_NORMAL, "Recovered", gr_kube_format(m->kube, "Found its remote, %s", id));
    return true;
}
