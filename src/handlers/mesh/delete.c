#include "mesh.h"

struct search {
    const char *field, *id;
    bool found;
};

static bool mentions(const json_t *value, const char *id)
{
    bool found = gr_streq(json_string_value(value), id);
    gr_each(item, value)
        found = found || mentions(item, id);
    gr_each_field(field, value)
        found = found || mentions(field.value, id);
    return found;
}

static bool inspect(const json_t *item, void *context, GR_UNUSED gr_error *err)
{
    struct search *search = context;
    search->found |= mentions(gr_get(item, "status", search->field), search->id);
    return true;
}

/* A Mesh names every kind that blocks it; the others, the first. */
static bool list_blockers(struct mesh *m, struct gr_buf *words, gr_error *err)
{
    const char *id = gr_mesh_get_id(m->draft, m->kind);
    for (const struct blocker *b = m->kind->blockers; id && b && b->plural && !(words->len && m->kind->parent); b++) {
        struct search search = {b->status_field, .id = id};
        struct gr_list list = {{MESH_API, .kind = b->plural}, .visit = inspect, .context = &search};
        if (!gr_kube_visit(m->kube, &list, err) && err->kind != GR_NO_KIND)
            return false;
        if (search.found)
            gr_buf_printf(words, "%s%s", words->len ? ", " : "", b->words);
    }
    return true;
}

static bool check_blockers(struct mesh *m, bool *blocked, gr_error *err)
{
    gr_auto_buf words = {0};
    bool ok = list_blockers(m, &words, err);
    *blocked = words.len > 0;
    if (ok && *blocked && m->kind->parent)
        gr_fail(err, GR_CONFLICT, "cannot delete %s when there are %s resources associated", m->kind->words,
                words.data);
    else if (ok && *blocked)
        gr_fail(err, GR_CONFLICT, "mesh has pending subresources to be deleted: %s", words.data);
    if (ok && !*blocked)
        gr_mesh_set(m, DEPENDENCIES, "True", "Successful", "Dependencies resolved successfully");
    else
        gr_mesh_set(m, DEPENDENCIES, "Unknown", "DependenciesNotResolved", err->text);
    return ok;
}

/* A create whose reply was lost may have made something. The same token says what. */
static bool learn_id(struct mesh *m, gr_error *err)
{
    if (gr_mesh_get_id(m->draft, m->kind) || !gr_get_str(m->draft, "status", TOKEN))
        return true;
    json_auto_t *body = gr_mesh_body_new(m->kind, m->draft, NULL);
    const json_t *remote = gr_mesh_send(m, "POST", NULL, body, err);
    if (!remote)
        return (gr_oci_spends_token(&m->fault) && !gr_oci_is_about_rights(&m->fault)) || gr_mesh_fail(m, ACTIVE, err);
    gr_set_text(m->draft, gr_get_str(remote, "id"), "status", gr_mesh_id_field(m->kind).text);
    gr_remove(m->draft, "status", TOKEN);
    if (!gr_mesh_save(m, err))
        return false;
    return gr_mesh_confirm_identity(m, err); /* the token may have come with a copied status */
}

static bool delete_remote(struct mesh *m, gr_error *err)
{
    if (!gr_mesh_get_id(m->draft, m->kind) || gr_mesh_send(m, "DELETE", NULL, NULL, err))
        return true;
    return gr_oci_is_absent(&m->fault) || gr_mesh_fail(m, ACTIVE, err);
}

static bool release(struct mesh *m, const char *finalizer, gr_error *err)
{
    bool ok = gr_mesh_save(m, err) && gr_kube_remove_finalizer(m->kube, &m->pass->object, finalizer, err);
    m->draft = gr_kube_draft(m->kube, m->pass->object);
    return ok;
}

static bool clean_up(struct mesh *m, bool *blocked, gr_error *err)
{
    /* A copy must not delete the original's remote, and a restored object must not leave its own behind. */
    if (!gr_mesh_confirm_identity(m, err) || !gr_mesh_recover(m, err))
        return false;

    if (gr_has_finalizer(m->draft, m->kind->finalizer)) {
        if (!check_blockers(m, blocked, err) || *blocked)
            return false;
        if (!release(m, m->kind->finalizer, err))
            return false;
    }
    if (!learn_id(m, err) || !delete_remote(m, err))
        return false;
    return release(m, MESH_FINALIZER, err);
}

bool gr_mesh_delete(struct mesh *m, gr_error *err)
{
    if (!gr_has_finalizer(m->draft, MESH_FINALIZER))
        return gr_kube_remove_finalizer(m->kube, &m->pass->object, m->kind->finalizer, err);
    bool blocked = false;
    if (clean_up(m, &blocked, err))
        return true;
    gr_error ignored; /* the cause is in err, and the retry comes either way */
    gr_mesh_save(m, &ignored);
    m->pass->final = false;
    return blocked
               ? gr_pass_wait(m->pass, m->options->retry_ms, "%s", err->text)
               : gr_pass_retry_in(m->pass, m->options->retry_ms);
}
