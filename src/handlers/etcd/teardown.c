/* The deletion of an EtcdadmCluster. Its finalizer is there for retired Machines, which have no owner and so would
 * outlive it. Machines that `kubectl delete --cascade=orphan` let go look the same, and those must stay. */
#include "etcd.h"

#define WAIT_FOR_DELETION (30 * GR_SECOND)

/* Whether a Machine that has no owner now had one at the last pass. */
static bool has_lost_its_owner(const struct etcd *etcd, const struct member *member)
{
    if (etcd->roster.exists)
        return gr_streq(gr_get_str(etcd->roster.owned, gr_name_of(member->machine)), gr_uid_of(member->machine));
    /* An earlier controller left no roster, but its status says whether any Machine was retired. */
    return !gr_capi_is(etcd->as_read, NO_RETIRED, "False");
}

static bool was_orphaned(const struct etcd *etcd)
{
    if (gr_has_finalizer(etcd->as_read, "orphan"))
        return true;

    /* The garbage collector may have finished, and taken its finalizer off again. A Machine that has not joined
     * proves nothing by having an owner: a pass that raced the deletion may have made it since. */
    if (gr_etcd_arrived_restored(etcd) || gr_etcd_count(etcd, OWNED | JOINED, 0))
        return false;
    each_member(member, etcd)
        if (has_traits(member, 0, OWNED | DELETING) && has_lost_its_owner(etcd, member))
            return true;
    return false;
}

static bool release(struct etcd *etcd, gr_error *err)
{
    return gr_kube_remove_finalizer(etcd->kube, &etcd->pass->object, ETCD_GROUP, err);
}

bool gr_etcd_tear_down(struct etcd *etcd, gr_error *err)
{
    if (!gr_has_finalizer(etcd->as_read, ETCD_GROUP))
        return true;
    if (!gr_etcd_list_members(etcd, err))
        return false;
    if (was_orphaned(etcd))
        return release(etcd, err);

    if (!etcd->member_count) {
        if (!gr_etcd_tell_cluster(etcd, false, err))
            return false;
        return release(etcd, err);
    }

    each_member(member, etcd)
        if (!has_traits(member, DELETING, 0) && !gr_kube_remove(etcd->kube, member->machine, err))
            return false;
    gr_capi_mark_false(etcd->draft, RESIZED, "Deleting", "Info", "%s", "");
    if (!gr_etcd_save(etcd, err))
        return false;
    return gr_pass_wait(etcd->pass, WAIT_FOR_DELETION, "waiting for its Machines to be deleted");
}
