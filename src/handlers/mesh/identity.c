/* Which remote is an object's own. The id is in status, which a restore drops and a copy may carry along. So an
 * annotation records it too, as NAMESPACE/NAME:OCID. Restored in place, the record leads back to the remote.
 * Under any other name, it shows that the object is a copy. */
#include "mesh.h"

struct mesh_record gr_mesh_record_of(const json_t *object)
{
    const char *text = gr_or(gr_get_annotation(object, MESH_RECORD), "");
    const char *colon = strchr(text, ':');
    if (!colon || !colon[1])
        return (struct mesh_record){0};

    struct gr_name own;
    gr_print(own.text, sizeof own.text, "%s/%s:", gr_namespace_of(object), gr_name_of(object));
    return (struct mesh_record){.id = colon + 1, .is_own = gr_starts_with(text, own.text)};
}

static bool records_as_own(const json_t *object, const char *id)
{
    struct mesh_record record = gr_mesh_record_of(object);
    return record.is_own && gr_streq(record.id, id);
}

static bool is_copy_of_holder(const json_t *object, const char *id)
{
    struct mesh_record record = gr_mesh_record_of(object);
    return !record.is_own && gr_streq(record.id, id);
}

/* Of two objects that have one id, the original is the one that recorded it, or else the older. */
static bool has_better_claim(const json_t *object, const json_t *other, const char *id)
{
    bool has_record = records_as_own(object, id);
    if (has_record != records_as_own(other, id))
        return has_record;
    return strcmp(gr_get_text(object, "metadata", "creationTimestamp"),
                  gr_get_text(other, "metadata", "creationTimestamp")) < 0;
}

struct holder_search {
    struct mesh *mesh;
    const char *id;
    const json_t *holder;
};

static bool keep_best_holder(const json_t *item, void *context, GR_UNUSED gr_error *err)
{
    struct holder_search *search = context;
    if (gr_streq(gr_uid_of(item), gr_uid_of(search->mesh->draft)) || is_copy_of_holder(item, search->id))
        return true;
    if (!records_as_own(item, search->id) && !gr_streq(gr_mesh_get_id(item, search->mesh->kind), search->id))
        return true;

    if (!search->holder || has_better_claim(item, search->holder, search->id))
        search->holder = gr_put_in_session(search->mesh->kube, gr_share_new(item));
    return true;
}

bool gr_mesh_find_holder(struct mesh *mesh, const char *id, const json_t **holder, gr_error *err)
{
    struct holder_search search = {.mesh = mesh, .id = id};
    struct gr_list list = {
        .of = {.api_version = MESH_API, .kind = mesh->kind->plural},
        .visit = keep_best_holder,
        .context = &search,
    };
    if (!gr_kube_visit(mesh->kube, &list, err))
        return false;
    *holder = search.holder;
    return true;
}

bool gr_mesh_stop_in_doubt(struct mesh *mesh, gr_error *err)
{
    gr_error_wrap(err, "cannot tell which remote is its own");
    gr_mesh_set(mesh, CONFIGURED, "False", "RemoteNotIdentified", err->text);

    /* Saved first: after a conflict, the remote in doubt may be one that another pass has just made. */
    gr_error saving;
    if (!gr_mesh_save(mesh, &saving)) {
        *err = saving;
        return false;
    }
    gr_kube_event(mesh->kube, mesh->draft, GR_WARNING, "RemoteNotIdentified", err->text);
    return gr_pass_give_up(mesh->pass);
}

/* A deletion resolves no references, so there the parent is not known. */
bool gr_mesh_has_other_parent(const struct mesh *mesh, const json_t *remote)
{
    const struct mesh_kind *parent = mesh->kind->parent;
    if (!parent || !mesh->resolved)
        return false;
    return !gr_streq(gr_get_str(remote, gr_mesh_id_field(parent).text), gr_mesh_get_id(mesh->resolved, parent));
}

/* Whoever may edit the object can write its record, so the remote must also be one that the object could have made.
 * Sets *objection to why it is not, or to NULL. */
static bool examine_recorded(struct mesh *mesh, const json_t *remote, const char **objection, gr_error *err)
{
    const json_t *holder;
    if (!gr_mesh_find_holder(mesh, gr_get_str(remote, "id"), &holder, err))
        return false;

    *objection = NULL;
    if (holder)
        *objection = gr_kube_format(mesh->kube, "belongs to %s", gr_describe(gr_ref_of(holder)).text);
    else if (gr_mesh_has_other_parent(mesh, remote))
        *objection = gr_kube_format(mesh->kube, "is in another %s", mesh->kind->parent->words);
    else if (mesh->kind->parent && !gr_streq(gr_get_str(remote, "name"), gr_mesh_get_remote_name(mesh, mesh->draft)))
        *objection = "has another name"; /* only a mesh can be renamed */
    return true;
}

bool gr_mesh_find_recorded(struct mesh *mesh, const json_t **remote, gr_error *err)
{
    *remote = NULL;
    struct mesh_record record = gr_mesh_record_of(mesh->pass->object);
    if (!record.is_own || !gr_is_path_segment(record.id))
        return true;

    struct oci_request request = request_to_get(mesh->kind, record.id);
    const json_t *found = gr_oci_send(mesh->kube, &mesh->options->oci, request, &mesh->fault, err);
    if (!found && gr_oci_is_absent(&mesh->fault))
        return true;
    if (!found)
        return gr_mesh_fail(mesh, CONFIGURED, err);
    if (is_gone(found))
        return true;

    const char *objection;
    if (!examine_recorded(mesh, found, &objection, err))
        return false;
    if (!objection) {
        *remote = found;
        return true;
    }
    if (gr_is_deleting(mesh->draft))
        return true; /* the object can go, and that remote stays */
    gr_error_set(err, GR_CONFLICT, "the annotation " MESH_RECORD " names %s, which %s; correct it or remove it",
                 record.id, objection);
    return gr_mesh_stop_in_doubt(mesh, err);
}

static bool write_record(struct mesh *mesh, const char *id, gr_error *err)
{
    json_t *recorded = gr_kube_draft(mesh->kube, mesh->pass->object);
    const char *record = gr_kube_format(mesh->kube, "%s/%s:%s", gr_namespace_of(recorded), gr_name_of(recorded), id);
    gr_set_text(recorded, record, "metadata", "annotations", MESH_RECORD);
    if (!gr_kube_replace(mesh->kube, &mesh->pass->object, recorded, NULL, err))
        return gr_wrap(err, "record its remote");
    mesh->draft = gr_kube_draft(mesh->kube, mesh->pass->object);
    return true;
}

/* All of it describes the other remote: the ids of parents, and the conditions too. */
static bool drop_status(struct mesh *mesh, const char *id, gr_error *err)
{
    const char *message = gr_kube_format(mesh->kube, "Dropped a status that named %s, which is not its own remote", id);
    gr_put(mesh->draft, json_object(), "status");
    if (!gr_mesh_store_status(mesh, err))
        return false;
    gr_kube_event(mesh->kube, mesh->draft, GR_WARNING, "StatusDropped", message);
    return true;
}

bool gr_mesh_confirm_identity(struct mesh *mesh, gr_error *err)
{
    const char *id = gr_mesh_get_id(mesh->pass->object, mesh->kind);
    if (!id || records_as_own(mesh->draft, id))
        return true;
    if (is_copy_of_holder(mesh->draft, id))
        return drop_status(mesh, id, err);

    /* A restore writes status last, and by then the object may have been given a remote of its own. */
    const json_t *recorded;
    if (!gr_mesh_find_recorded(mesh, &recorded, err))
        return false;
    if (recorded)
        return drop_status(mesh, id, err);

    const json_t *holder;
    if (!gr_mesh_find_holder(mesh, id, &holder, err))
        return false;
    if (!holder || has_better_claim(mesh->draft, holder, id))
        return write_record(mesh, id, err);
    if (has_better_claim(holder, mesh->draft, id))
        return drop_status(mesh, id, err);

    gr_error_set(err, GR_CONFLICT, "%s has %s in its status too; give the original the annotation " MESH_RECORD,
                 gr_describe(gr_ref_of(holder)).text, id);
    return gr_mesh_stop_in_doubt(mesh, err);
}
