/* Recovery after a restore or a move. Objects come back in any order, with new uids, no status and often no
 * owners. Each gets its owner back as it arrives, but membership does not change until all have. */
#include "etcd.h"

#define WAITING "WaitingForRestore"

static bool was_retired(const struct etcd *etcd, const struct member *member)
{
    return gr_get(etcd->roster.retired, gr_name_of(member->machine)) != NULL;
}

/* The Machines alone can be restored, under an EtcdadmCluster that was never away. */
static bool were_machines_restored(const struct etcd *etcd)
{
    /* A roll never retires the last owned Machine. */
    bool owns_none = !gr_etcd_count(etcd, OWNED, 0);
    each_member(member, etcd) {
        const char *recorded = gr_etcd_get_recorded_uid(etcd, member->machine);
        if (recorded && !gr_streq(recorded, gr_uid_of(member->machine)))
            return true;
        if (owns_none && !was_retired(etcd, member) && !has_traits(member, DELETING, 0))
            return true;
    }
    return false;
}

static bool is_restored(const struct etcd *etcd)
{
    if (gr_etcd_arrived_restored(etcd) || were_machines_restored(etcd))
        return true;
    /* Some tools restore status too. Without a roster, that is then the only sign of Machines yet to come. */
    return !etcd->roster.exists && !etcd->member_count && gr_get_bool(etcd->as_read, "status", "initialized");
}

/* It has no owner, and nothing records whether a roll had retired it. */
static bool is_undecided(const struct etcd *etcd, const struct member *member)
{
    return has_traits(member, 0, OWNED | DELETING) && !was_retired(etcd, member);
}

static bool was_owned(const struct etcd *etcd, const struct member *member)
{
    if (gr_get(etcd->roster.owned, gr_name_of(member->machine)) || get_etcd_owner(member->machine))
        return true;
    return has_traits(member, 0, OUTDATED | INCOMPLETE); /* a roll retires only what is outdated */
}

static bool adopt_machine(struct etcd *etcd, struct member *member, gr_error *err)
{
    if (!gr_etcd_adopt(etcd, &member->machine, etcd->as_read, GR_CONTROLLER, err))
        return false;
    member->traits |= OWNED;
    return true;
}

/* Otherwise they could not be withdrawn, should the member no longer be wanted. */
static bool adopt_intended_parts(struct etcd *etcd, gr_error *err)
{
    const json_t *intent = gr_etcd_get_intent(etcd);
    if (!gr_get_str(intent, "create"))
        return true;

    struct gr_ref clone = gr_etcd_clone_ref(etcd, intent);
    const struct gr_ref refs[] = {clone, config_ref_beside(clone)};
    for (size_t i = 0; i < GR_COUNT(refs); i++) {
        const json_t *part;
        gr_error ignored; /* resuming the intent reads it again, and reports this */
        if (gr_kube_find(etcd->kube, refs[i], &part, &ignored) && !gr_etcd_adopt_part(etcd, &part, err))
            return false;
    }
    return true;
}

bool gr_etcd_rejoin_cluster(struct etcd *etcd, gr_error *err)
{
    if (gr_is_deleting(etcd->cluster))
        return true;

    /* A stale owner on an object that was not restored is a deleted Cluster, with which it is about to go. */
    bool has_owner = gr_get_owner(etcd->pass->object, GR_CAPI_GROUP, "Cluster") != NULL;
    bool is_astray = !has_owner || gr_etcd_arrived_restored(etcd);
    if (is_astray && !gr_is_owned_by(etcd->pass->object, etcd->cluster) &&
        !gr_kube_add_owner(etcd->kube, &etcd->pass->object, etcd->cluster, err))
        return false;

    /* At once: a Machine that had not booted by the backup would start an etcd cluster of its own. */
    if (gr_etcd_is_roster_restored(etcd) && (etcd->roster.was_complete || etcd->roster.etcd_id))
        return gr_etcd_tell_cluster(etcd, true, err);
    return true;
}

bool gr_etcd_recover(struct etcd *etcd, gr_error *err)
{
    etcd->is_restored = is_restored(etcd);
    etcd->awaits_restore = etcd->is_restored;
    if (etcd->is_restored && !gr_etcd_record_restore(etcd, err))
        return false;

    if (etcd->roster.was_complete)
        gr_put(etcd->draft, json_true(), "status", "creationComplete");
    if (etcd->is_restored || gr_etcd_holds_data(etcd))
        etcd->etcd_id = etcd->roster.etcd_id;
    if (!etcd->is_restored)
        return true;

    each_member(member, etcd)
        if (is_undecided(etcd, member) && was_owned(etcd, member) && !adopt_machine(etcd, member, err))
            return false;
    if (gr_etcd_holds_data(etcd) && !gr_etcd_tell_cluster(etcd, true, err))
        return false;
    return adopt_intended_parts(etcd, err);
}

/* A backup is not made in one instant, so it may lack what the roster names. That is awaited for createWindow. */
static bool may_more_arrive(const struct etcd *etcd)
{
    int64_t created;
    if (!gr_parse_time(gr_get_str(etcd->as_read, "metadata", "creationTimestamp"), &created, NULL))
        return false;
    int64_t now = gr_unix_now();
    return now - created < gr_pass_landing_time(etcd->pass) - now;
}

static const char *get_absent(const struct etcd *etcd, const json_t *machines)
{
    gr_each_field(machine, machines)
        if (!gr_etcd_get_named(etcd, machine.key))
            return machine.key;
    return NULL;
}

/* This and the next return whether the pass has to wait, and then say why in a condition. */
static bool awaits_objects(struct etcd *etcd)
{
    if (!may_more_arrive(etcd))
        return false;

    const char *absent = gr_or(get_absent(etcd, etcd->roster.owned), get_absent(etcd, etcd->roster.retired));
    if (absent)
        return gr_etcd_block(etcd, WAITING, "waiting for Machine %s to be restored", absent);
    if (!etcd->roster.uid && gr_etcd_is_roster_empty(etcd) && !gr_etcd_count(etcd, JOINED, 0))
        return gr_etcd_block(etcd, WAITING, "waiting for its Machines to be restored");
    each_member(member, etcd)
        if (is_undecided(etcd, member) && has_traits(member, INCOMPLETE, 0))
            return gr_etcd_block(etcd, WAITING, "waiting for the objects of %s to be restored",
                                 gr_name_of(member->machine));
    return false;
}

/* etcd has the last word: it also knows the members that were made after the backup. */
static bool awaits_members(struct etcd *etcd)
{
    if (!etcd->member_count || !gr_etcd_holds_data(etcd))
        return false;
    const struct member *via = gr_etcd_get_oldest(etcd, HEALTHY, 0);
    if (!via)
        return gr_etcd_block(etcd, WAITING, "waiting for a restored Machine to have an address and be healthy");

    gr_error err;
    const json_t *entries = gr_etcd_ask_members(etcd, gr_etcd_get_address(via->machine), &err);
    if (!entries && gr_etcd_count(etcd, HEALTHY, 0) < etcd->replicas)
        return gr_etcd_block(etcd, WAITING, "the members cannot be listed: %s", err.text);
    gr_each(entry, entries) {
        const char *url = gr_etcd_get_first_url(entry, "peerURLs");
        if (!gr_etcd_get_member_of(etcd, entry))
            return gr_etcd_block(etcd, WAITING, "the member at %s has no Machine; restore that, or remove the member",
                                 gr_or(url, "no URL"));
    }
    return false;
}

bool gr_etcd_finish_restore(struct etcd *etcd, gr_error *err)
{
    if (!etcd->awaits_restore || awaits_objects(etcd) || awaits_members(etcd))
        return true;

    /* Outdated Machines beyond `replicas` are taken to have been retired. */
    each_member(member, etcd)
        if (is_undecided(etcd, member) && gr_etcd_count(etcd, OWNED, DELETING) < etcd->replicas &&
            !adopt_machine(etcd, member, err))
            return false;
    if (gr_etcd_count(etcd, JOINED, 0) >= etcd->replicas)
        gr_put(etcd->draft, json_true(), "status", "creationComplete");

    etcd->awaits_restore = false;
    gr_kube_event(etcd->kube, etcd->as_read, GR_NORMAL, "Restored",
                  gr_kube_format(etcd->kube, "Recovered %zu Machines", etcd->member_count));
    return true;
}
