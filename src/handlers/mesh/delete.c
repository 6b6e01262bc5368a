/* Deleting an object's remote. Two finalizers mark the progress: the kind's own goes once nothing refers to the
 * object any more, and the shared one once the remote is deleted. */
#include "mesh.h"

struct search {
    const char *field;
    const char *id;
    bool found;
};

static bool mentions(const json_t *value, const char *id)
{
    gr_each(item, value)
        if (mentions(item, id))
            return true;
    gr_each_field(field, value)
        if (mentions(field.value, id))
            return true;
    return gr_streq(json_string_value(value), id);
}

static bool inspect(const json_t *item, void *context, GR_UNUSED gr_error *err)
{
    struct search *search = context;
    if (mentions(gr_get(item, "status", search->field), search->id))
        search->found = true;
    return true;
}

/* A Mesh names every kind that blocks it. The other kinds name only the first. */
static bool list_blockers(struct mesh *mesh, struct gr_buf *words, gr_error *err)
{
    const char *id = gr_mesh_get_id(mesh->draft, mesh->kind);
    if (!id || !mesh->kind->blockers)
        return true;

    for (const struct blocker *blocker = mesh->kind->blockers; blocker->plural; blocker++) {
        struct search search = {.field = blocker->status_field, .id = id};
        struct gr_list list = {
            .of = {.api_version = MESH_API, .kind = blocker->plural},
            .visit = inspect,
            .context = &search,
        };
        if (!gr_kube_visit(mesh->kube, &list, err) && err->kind != GR_NO_KIND)
            return false;
        if (!search.found)
            continue;

        gr_buf_separate(words, ", ");
        gr_buf_add_text(words, blocker->words);
        if (mesh->kind->parent)
            break;
    }
    return true;
}

static bool fail_as_blocked(const struct mesh_kind *kind, const char *blockers, gr_error *err)
{
    if (!kind->parent)
        return gr_fail(err, GR_CONFLICT, "mesh has pending subresources to be deleted: %s", blockers);
    return gr_fail(err, GR_CONFLICT, "cannot delete %s when there are %s resources associated", kind->words, blockers);
}

/* Succeeds only if nothing refers to the object. *is_blocked tells such objects from a failure to look for them. */
static bool check_blockers(struct mesh *mesh, bool *is_blocked, gr_error *err)
{
    gr_auto_buf words = {0};
    bool is_free = list_blockers(mesh, &words, err);
    *is_blocked = words.len > 0;
    if (is_free && *is_blocked)
        is_free = fail_as_blocked(mesh->kind, words.data, err);

    if (is_free)
        gr_mesh_set(mesh, DEPENDENCIES, "True", "Successful", "Dependencies resolved successfully");
    else
        gr_mesh_set(mesh, DEPENDENCIES, "Unknown", "DependenciesNotResolved", err->text);
    return is_free;
}

/* A create whose reply was lost may have made something. Repeating it with the same token says what. */
static bool learn_id(struct mesh *mesh, gr_error *err)
{
    if (gr_mesh_get_id(mesh->draft, mesh->kind) || !gr_get_str(mesh->draft, "status", TOKEN))
        return true;

    json_auto_t *body = gr_mesh_body_new(mesh->kind, mesh->draft, NULL);
    const json_t *remote = gr_mesh_send(mesh, "POST", NULL, body, err);
    if (!remote) {
        bool nothing_was_made = gr_oci_spends_token(&mesh->fault) && !gr_oci_is_about_rights(&mesh->fault);
        if (nothing_was_made)
            return true;
        return gr_mesh_fail(mesh, ACTIVE, err);
    }

    gr_set_text(mesh->draft, gr_get_str(remote, "id"), "status", gr_mesh_id_field(mesh->kind).text);
    gr_remove(mesh->draft, "status", TOKEN);
    if (!gr_mesh_save(mesh, err))
        return false;
    return gr_mesh_confirm_identity(mesh, err); /* the token may have come with a copied status */
}

static bool delete_remote(struct mesh *mesh, gr_error *err)
{
    if (!gr_mesh_get_id(mesh->draft, mesh->kind))
        return true;
    if (!gr_mesh_send(mesh, "DELETE", NULL, NULL, err) && !gr_oci_is_absent(&mesh->fault))
        return gr_mesh_fail(mesh, ACTIVE, err);
    return true;
}

static bool release(struct mesh *mesh, const char *finalizer, gr_error *err)
{
    bool released = gr_mesh_save(mesh, err);
    if (released)
        released = gr_kube_remove_finalizer(mesh->kube, &mesh->pass->object, finalizer, err);
    mesh->draft = gr_kube_draft(mesh->kube, mesh->pass->object);
    return released;
}

static bool clean_up(struct mesh *mesh, bool *is_blocked, gr_error *err)
{
    /* A copy must not delete the original's remote, and a restored object must not leave its own behind. */
    if (!gr_mesh_confirm_identity(mesh, err) || !gr_mesh_recover(mesh, err))
        return false;

    if (gr_has_finalizer(mesh->draft, mesh->kind->finalizer)) {
        if (!check_blockers(mesh, is_blocked, err) || !release(mesh, mesh->kind->finalizer, err))
            return false;
    }

    if (!learn_id(mesh, err) || !delete_remote(mesh, err))
        return false;
    return release(mesh, MESH_FINALIZER, err);
}

bool gr_mesh_delete(struct mesh *mesh, gr_error *err)
{
    if (!gr_has_finalizer(mesh->draft, MESH_FINALIZER))
        return gr_kube_remove_finalizer(mesh->kube, &mesh->pass->object, mesh->kind->finalizer, err);

    bool is_blocked = false;
    if (clean_up(mesh, &is_blocked, err))
        return true;

    /* A deletion never gives up. The cause is in err, and the retry comes whether or not the status was saved. */
    gr_error ignored;
    gr_mesh_save(mesh, &ignored);
    mesh->pass->final = false;
    if (is_blocked)
        return gr_pass_wait(mesh->pass, mesh->options->retry_ms, "%s", err->text);
    return gr_pass_retry_in(mesh->pass, mesh->options->retry_ms);
}
