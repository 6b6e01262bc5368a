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
    struct mesh *m;
    const char *id;
    const json_t *holder;
};

static bool keep_best_holder(const json_t *item, void *context, GR_UNUSED gr_error *err)
{
    struct holder_search *search = context;
    if (gr_streq(gr_uid_of(item), gr_uid_of(search->m->draft)) || is_copy_of_holder(item, search->id))
        return true;
    if (!records_as_own(item, search->id) && !gr_streq(gr_mesh_get_id(item, search->m->kind), search->id))
        return true;

    if (!search->holder || has_better_claim(item, search->holder, search->id))
        search->holder = gr_put_in_session(search->m->kube, gr_share_new(item));
    return true;
}

bool gr_mesh_find_holder(struct mesh *m, const char *id, const json_t **holder, gr_error *err)
{
    struct holder_search search = {.m = m, .id = id};
    struct gr_list list = {
        .of = {.api_version = MESH_API, .kind = m->kind->plural},
        .visit = keep_best_holder,
        .context = &search,
    };
    if (!gr_kube_visit(m->kube, &list, err))
        return false;
    *holder = search.holder;
    return true;
}

bool gr_mesh_stop_in_doubt(struct mesh *m, gr_error *err)
{
    gr_error_wrap(err, "cannot tell which remote is its own");
    gr_mesh_set(m, CONFIGURED, "False", "RemoteNotIdentified", err->text);

    /* Saved first: after a conflict, the remote in doubt may be one that another pass has just made. */
    gr_error saving;
    if (!gr_mesh_save(m, &saving)) {
        *err = saving;
        return false;
    }
    gr_kube_event(m->kube, m->draft, GR_WARNING, "RemoteNotIdentified", err->text);
    return gr_pass_give_up(m->pass);
}

static bool write_record(struct mesh *m, const char *id, gr_error *err)
{
    json_t *recorded = gr_kube_draft(m->kube, m->pass->object);
    const char *record = gr_kube_format(m->kube, "%s/%s:%s", gr_namespace_of(recorded), gr_name_of(recorded), id);
    gr_set_text(recorded, record, "metadata", "annotations", MESH_RECORD);
    if (!gr_kube_replace(m->kube, &m->pass->object, recorded, NULL, err))
        return gr_wrap(err, "record its remote");
    m->draft = gr_kube_draft(m->kube, m->pass->object);
    return true;
}

/* All of it describes the other remote: the ids of parents, and the conditions too. */
static bool drop_status(struct mesh *m, const char *id, gr_error *err)
{
    const char *message = gr_kube_format(m->kube, "Dropped a status that named %s, which is not its own remote", id);
    gr_put(m->draft, json_object(), "status");
    if (!gr_mesh_store_status(m, err))
        return false;
    gr_kube_event(m->kube, m->draft, GR_WARNING, "StatusDropped", message);
    return true;
}

bool gr_mesh_confirm_identity(struct mesh *m, gr_error *err)
{
    const char *id = gr_mesh_get_id(m->pass->object, m->kind);
    if (!id || records_as_own(m->draft, id))
        return true;
    if (is_copy_of_holder(m->draft, id))
        return drop_status(m, id, err);

    /* A restore writes status last, and by then the object may have been given a remote of its own. */
    const json_t *recorded;
    if (!gr_mesh_find_recorded(m, &recorded, err))
        return false;
    if (recorded)
        return drop_status(m, id, err);

    const json_t *holder;
    if (!gr_mesh_find_holder(m, id, &holder, err))
        return false;
    if (!holder || has_better_claim(m->draft, holder, id))
        return write_record(m, id, err);
    if (has_better_claim(holder, m->draft, id))
        return drop_status(m, id, err);

    gr_error_set(err, GR_CONFLICT, "%s has %s in its status too; give the original the annotation " MESH_RECORD,
                 gr_describe(gr_ref_of(holder)).text, id);
    return gr_mesh_stop_in_doubt(m, err);
}
