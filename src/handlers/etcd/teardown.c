/* The deletion of an EtcdadmCluster. Its finalizer is there for retired Machines, which have no owner and so would
 * outlive it. Machines that `kubectl delete --cascade=orphan` let go look the same, and those must stay. */
#include "etcd.h"

#define WAIT_FOR_DELETION (30 * GR_SECOND)

/* Whether a Machine that has no owner now had one at the last pass. */
static bool has_lost_its_owner(const struct etcd *e, const struct member *m)
{
    if (e->roster.exists)
        return gr_streq(gr_get_str(e->roster.owned, gr_name_of(m->machine)), gr_uid_of(m->machine));
    /* An earlier controller left no roster, but its status says whether any Machine was retired. */
    return !gr_capi_is(e->as_read, NO_RETIRED, "False");
}

static bool was_orphaned(const struct etcd *e)
{
    if (gr_has_finalizer(e->as_read, "orphan"))
        return true;

    /* The garbage collector may have finished, and taken its finalizer off again. A Machine that has not joined
     * proves nothing by having an owner: a pass that raced the deletion may have made it since. */
    if (gr_etcd_arrived_restored(e) || gr_etcd_count(e, OWNED | JOINED, 0))
        return false;
    each_member(m, e)
        if (is(m, 0, OWNED | DELETING) && has_lost_its_owner(e, m))
            return true;
    return false;
}

static bool release(struct etcd *e, gr_error *err)
{
    return gr_kube_remove_finalizer(e->kube, &e->pass->object, ETCD_GROUP, err);
}

bool gr_etcd_tear_down(struct etcd *e, gr_error *err)
{
    if (!gr_has_finalizer(e->as_read, ETCD_GROUP))
        return true;
    if (!gr_etcd_list_members(e, err))
        return false;
    if (was_orphaned(e))
        return release(e, err);

    if (!e->member_count) {
        if (!gr_etcd_tell_cluster(e, false, err))
            return false;
        return release(e, err);
    }

    each_member(m, e)
        if (!is(m, DELETING, 0) && !gr_kube_remove(e->kube, m->machine, err))
            return false;
    gr_capi_mark_false(e->draft, RESIZED, "Deleting", "Info", "%s", "");
    if (!gr_etcd_save(e, err))
        return false;
    return gr_pass_wait(e->pass, WAIT_FOR_DELETION, "waiting for its Machines to be deleted");
}
