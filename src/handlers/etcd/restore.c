/* Recovery after a restore or a move. Objects come back in any order, with new uids, no status and often no
 * owners. Each gets its owner back as it arrives, but membership does not change until all have. */
#include "etcd.h"

#define WAITING "WaitingForRestore"

static bool was_retired(const struct etcd *e, const struct member *m)
{
    return gr_get(e->roster.retired, gr_name_of(m->machine)) != NULL;
}

/* The Machines alone can be restored, under an EtcdadmCluster that was never away. */
static bool were_machines_restored(const struct etcd *e)
{
    /* A roll never retires the last owned Machine. */
    bool owns_none = !gr_etcd_count(e, OWNED, 0);
    each_member(m, e) {
        const char *recorded = gr_etcd_get_recorded_uid(e, m->machine);
        if (recorded && !gr_streq(recorded, gr_uid_of(m->machine)))
            return true;
        if (owns_none && !was_retired(e, m) && !is(m, DELETING, 0))
            return true;
    }
    return false;
}

static bool is_restored(const struct etcd *e)
{
    if (gr_etcd_arrived_restored(e) || were_machines_restored(e))
        return true;
    /* Some tools restore status too. Without a roster, that is then the only sign of Machines yet to come. */
    return !e->roster.exists && !e->member_count && gr_get_bool(e->as_read, "status", "initialized");
}

/* It has no owner, and nothing records whether a roll had retired it. */
static bool is_undecided(const struct etcd *e, const struct member *m)
{
    return is(m, 0, OWNED | DELETING) && !was_retired(e, m);
}

static bool was_owned(const struct etcd *e, const struct member *m)
{
    if (gr_get(e->roster.owned, gr_name_of(m->machine)) || gr_get_owner(m->machine, ETCD_GROUP, "EtcdadmCluster"))
        return true;
    return is(m, 0, OUTDATED | INCOMPLETE); /* a roll retires only what is outdated */
}

static bool adopt_machine(struct etcd *e, struct member *m, gr_error *err)
{
    if (!gr_etcd_adopt(e, &m->machine, e->as_read, GR_CONTROLLER, err))
        return false;
    m->traits |= OWNED;
    return true;
}

/* Otherwise they could not be withdrawn, should the member no longer be wanted. */
static bool adopt_intended_parts(struct etcd *e, gr_error *err)
{
    const json_t *intent = gr_etcd_get_intent(e);
    if (!gr_get_str(intent, "create"))
        return true;

    struct gr_ref clone = gr_etcd_clone_ref(e, intent);
    const struct gr_ref refs[] = {clone, {ETCD_CONFIG_API, "EtcdadmConfig", clone.namespace, clone.name}};
    for (size_t i = 0; i < GR_COUNT(refs); i++) {
        const json_t *part;
        gr_error ignored; /* resuming the intent reads it again, and reports this */
        if (gr_kube_find(e->kube, refs[i], &part, &ignored) && !gr_etcd_adopt_part(e, &part, err))
            return false;
    }
    return true;
}

bool gr_etcd_rejoin_cluster(struct etcd *e, gr_error *err)
{
    if (gr_is_deleting(e->cluster))
        return true;

    /* A stale owner on an object that was not restored is a deleted Cluster, with which it is about to go. */
    bool has_owner = gr_get_owner(e->pass->object, GR_CAPI_GROUP, "Cluster") != NULL;
    bool is_astray = !has_owner || gr_etcd_arrived_restored(e);
    if (is_astray && !gr_is_owned_by(e->pass->object, e->cluster) &&
        !gr_kube_add_owner(e->kube, &e->pass->object, e->cluster, err))
        return false;

    /* At once: a Machine that had not booted by the backup would start an etcd cluster of its own. */
    if (gr_etcd_is_roster_restored(e) && (e->roster.was_complete || e->roster.etcd_id))
        return gr_etcd_tell_cluster(e, true, err);
    return true;
}

bool gr_etcd_recover(struct etcd *e, gr_error *err)
{
    e->is_restored = is_restored(e);
    e->awaits_restore = e->is_restored;
    if (e->is_restored && !gr_etcd_record_restore(e, err))
        return false;

    if (e->roster.was_complete)
        gr_put(e->draft, json_true(), "status", "creationComplete");
    if (e->is_restored || gr_etcd_holds_data(e))
        e->etcd_id = e->roster.etcd_id;
    if (!e->is_restored)
        return true;

    each_member(m, e)
        if (is_undecided(e, m) && was_owned(e, m) && !adopt_machine(e, m, err))
            return false;
    if (gr_etcd_holds_data(e) && !gr_etcd_tell_cluster(e, true, err))
        return false;
    return adopt_intended_parts(e, err);
}

/* A backup is not made in one instant, so it may lack what the roster names. That is awaited for createWindow. */
static bool may_more_arrive(const struct etcd *e)
{
    int64_t created;
    if (!gr_parse_time(gr_get_str(e->as_read, "metadata", "creationTimestamp"), &created, NULL))
        return false;
    int64_t now = gr_unix_now();
    return now - created < gr_pass_landing_time(e->pass) - now;
}

static const char *get_absent(const struct etcd *e, const json_t *machines)
{
    gr_each_field(machine, machines)
        if (!gr_etcd_get_named(e, machine.key))
            return machine.key;
    return NULL;
}

/* This and the next return whether the pass has to wait, and then say why in a condition. */
static bool awaits_objects(struct etcd *e)
{
    if (!may_more_arrive(e))
        return false;

    const char *absent = gr_or(get_absent(e, e->roster.owned), get_absent(e, e->roster.retired));
    if (absent)
        return gr_etcd_block(e, WAITING, "waiting for Machine %s to be restored", absent);
    if (!e->roster.uid && gr_etcd_is_roster_empty(e) && !gr_etcd_count(e, JOINED, 0))
        return gr_etcd_block(e, WAITING, "waiting for its Machines to be restored");
    each_member(m, e)
        if (is_undecided(e, m) && is(m, INCOMPLETE, 0))
            return gr_etcd_block(e, WAITING, "waiting for the objects of %s to be restored", gr_name_of(m->machine));
    return false;
}

/* etcd has the last word: it also knows the members that were made after the backup. */
static bool awaits_members(struct etcd *e)
{
    if (!e->member_count || !gr_etcd_holds_data(e))
        return false;
    const struct member *via = gr_etcd_get_oldest(e, HEALTHY, 0);
    if (!via)
        return gr_etcd_block(e, WAITING, "waiting for a restored Machine to have an address and be healthy");

    gr_error err;
    const json_t *entries = gr_etcd_ask_members(e, gr_etcd_get_address(via->machine), &err);
    if (!entries && gr_etcd_count(e, HEALTHY, 0) < e->replicas)
        return gr_etcd_block(e, WAITING, "the members cannot be listed: %s", err.text);
    gr_each(entry, entries) {
        const char *url = json_string_value(json_array_get(gr_get(entry, "peerURLs"), 0));
        if (!gr_etcd_get_member_of(e, entry))
            return gr_etcd_block(e, WAITING, "the member at %s has no Machine; restore that, or remove the member",
                                 gr_or(url, "no URL"));
    }
    return false;
}

bool gr_etcd_finish_restore(struct etcd *e, gr_error *err)
{
    if (!e->awaits_restore || awaits_objects(e) || awaits_members(e))
        return true;

    /* Outdated Machines beyond `replicas` are taken to have been retired. */
    each_member(m, e)
        if (is_undecided(e, m) && gr_etcd_count(e, OWNED, DELETING) < e->replicas && !adopt_machine(e, m, err))
            return false;
    if (gr_etcd_count(e, JOINED, 0) >= e->replicas)
        gr_put(e->draft, json_true(), "status", "creationComplete");

    e->awaits_restore = false;
    gr_kube_event(e->kube, e->as_read, GR_NORMAL, "Restored",
                  gr_kube_format(e->kube, "Recovered %zu Machines", e->member_count));
    return true;
}
