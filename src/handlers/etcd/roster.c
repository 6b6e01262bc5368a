/* The roster: what an EtcdadmCluster must remember through a backup, which keeps annotations and loses uids,
 * status and often owners. It is JSON in an annotation:
 *   {"name": NAME, "uid": UID, "cluster": NAME, "etcdID": ID, "wasComplete": true,
 *    "owned": {MACHINE: UID}, "retired": {MACHINE: UID}}
 * A uid that is absent, or not the EtcdadmCluster's own, means that it is being restored. */
#include "etcd.h"

#define ROSTER "grapnel/etcd-roster"

/* A roster that was copied along with a manifest, to make another cluster, says nothing of the copy. */
static bool is_copied(const json_t *stored, const json_t *object)
{
    const char *cluster = gr_get_str(gr_get_owner(object, GR_CAPI_GROUP, "Cluster"), "name");
    if (cluster && !gr_streq(cluster, gr_get_str(stored, "cluster")))
        return true;
    return !gr_streq(gr_get_str(stored, "name"), gr_name_of(object));
}

void gr_etcd_read_roster(struct etcd *etcd)
{
    const json_t *stored = gr_put_in_session(etcd->kube, gr_etcd_note_new(etcd->pass->object, ROSTER));
    etcd->roster = (struct roster){0};
    if (!json_is_object(stored) || is_copied(stored, etcd->pass->object))
        return;

    etcd->roster = (struct roster){
        .exists = true,
        .uid = gr_get_str(stored, "uid"),
        .cluster_name = gr_get_str(stored, "cluster"),
        .etcd_id = gr_get_str(stored, "etcdID"),
        .was_complete = gr_get_bool(stored, "wasComplete"),
        .owned = gr_get(stored, "owned"),
        .retired = gr_get(stored, "retired"),
    };
}

static void put_roster(json_t *object, const struct roster *roster)
{
    json_auto_t *stored = json_object();
    gr_set_text(stored, gr_name_of(object), "name");
    gr_set_text(stored, roster->uid, "uid");
    gr_set_text(stored, roster->cluster_name, "cluster");
    gr_set_text(stored, roster->etcd_id, "etcdID");
    if (roster->was_complete)
        gr_put(stored, json_true(), "wasComplete");
    gr_put(stored, gr_share_new(roster->owned), "owned");
    gr_put(stored, gr_share_new(roster->retired), "retired");

    json_auto_t *before = gr_etcd_note_new(object, ROSTER);
    if (!gr_json_equal(before, stored))
        gr_etcd_put_note(object, ROSTER, stored);
}

static void begin_roster(json_t *object, const void *cluster_name)
{
    json_auto_t *stored = gr_etcd_note_new(object, ROSTER);
    bool is_new = !gr_has_finalizer(object, ETCD_GROUP);
    if (json_is_object(stored))
        is_new = is_copied(stored, object);
    if (is_new)
        put_roster(object, &(struct roster){.uid = gr_uid_of(object), .cluster_name = cluster_name});
    gr_add_finalizer(object, ETCD_GROUP);
}

bool gr_etcd_add_finalizer(struct etcd *etcd, gr_error *err)
{
    if (!gr_kube_edit(etcd->kube, &etcd->pass->object, (struct gr_edit){begin_roster, .argument = etcd->cluster_name},
                      err))
        return false;
    gr_etcd_read_roster(etcd);
    return true;
}

bool gr_etcd_record_restore(struct etcd *etcd, gr_error *err)
{
    if (gr_etcd_is_roster_restored(etcd))
        return true;
    etcd->roster.exists = true;
    etcd->roster.uid = NULL;
    etcd->roster.cluster_name = etcd->cluster_name;

    json_auto_t *edited = gr_json_copy(etcd->as_read);
    put_roster(edited, &etcd->roster);
    if (!gr_kube_replace(etcd->kube, &etcd->pass->object, edited, NULL, err))
        return false;
    etcd->as_read = etcd->pass->object;
    etcd->draft = gr_kube_draft(etcd->kube, etcd->as_read);
    return true;
}

void gr_etcd_update_roster(struct etcd *etcd)
{
    /* With no Machine left of a cluster that held data, the names are kept for their restore. */
    bool was_complete = gr_get_bool(etcd->draft, "status", "creationComplete");
    if (etcd->awaits_restore || (was_complete && !etcd->member_count))
        return;

    json_auto_t *owned = json_object();
    json_auto_t *retired = json_object();
    each_member(member, etcd) {
        json_t *group = has_traits(member, OWNED, 0) ? owned : retired;
        gr_put(group, gr_string_new(gr_uid_of(member->machine)), gr_name_of(member->machine));
    }
    struct roster roster = {
        .uid = gr_uid_of(etcd->as_read),
        .cluster_name = etcd->cluster_name,
        .etcd_id = etcd->etcd_id,
        .was_complete = was_complete,
        .owned = owned,
        .retired = retired,
    };
    put_roster(etcd->draft, &roster);
}

bool gr_etcd_is_roster_restored(const struct etcd *etcd)
{
    return etcd->roster.exists && !gr_streq(etcd->roster.uid, gr_uid_of(etcd->pass->object));
}

bool gr_etcd_is_roster_empty(const struct etcd *etcd)
{
    return !json_object_size(etcd->roster.owned) && !json_object_size(etcd->roster.retired);
}

const char *gr_etcd_get_recorded_uid(const struct etcd *etcd, const json_t *machine)
{
    const char *name = gr_name_of(machine);
    return gr_or(gr_get_str(etcd->roster.owned, name), gr_get_str(etcd->roster.retired, name));
}
