/* Chooses the one change of membership that comes next, most urgent first. */
#include "etcd.h"

static size_t count_owned(const struct etcd *e)
{
    return gr_etcd_count(e, OWNED, DELETING);
}

bool gr_etcd_may_remove_retired(const struct etcd *e)
{
    bool replaced = gr_etcd_count(e, OWNED | HEALTHY, DELETING) >= e->replicas;
    return replaced && (e->options->removes_when_replaced || gr_get_annotation(e->as_read, UPGRADE_COMPLETE));
}

/* A voter that has died comes before a replacement, which cannot join until it is gone. */
static struct member *get_dead(const struct etcd *e)
{
    struct member *voter = gr_etcd_get_oldest(e, OWNED | DEAD | JOINED, DELETING);
    return voter ? voter : gr_etcd_get_oldest(e, OWNED | DEAD, DELETING);
}

static bool replace_dead(struct etcd *e, struct member *dead, gr_error *err)
{
    size_t members = gr_etcd_count(e, 0, DELETING), failing = gr_etcd_count(e, FAILING, 0);
    if (members - failing < members / 2 + 1)
        return gr_etcd_block(e, "NoQuorum", "%s stays, since %zu of %zu members are failing", gr_name_of(dead->machine),
                             failing, members);
    return gr_etcd_remove(e, dead, "dead", err);
}

static bool retire(struct etcd *e, gr_error *err)
{
    struct member *leaver = gr_etcd_choose_leaver(e);
    json_auto_t *edited = gr_json_copy(leaver->machine);
    gr_remove_owner(edited, gr_uid_of(e->as_read));
    if (!gr_kube_replace(e->kube, &leaver->machine, edited, NULL, err))
        return false;
    leaver->traits &= ~(unsigned)OWNED;
    e->changed = true;
    return gr_pass_wait(e->pass, 0, "retired Machine %s", gr_name_of(leaver->machine));
}

static void mark_rolling(struct etcd *e, size_t outdated)
{
    gr_each_text(type, UP_TO_DATE, CERTIFICATES)
        gr_capi_mark_false(e->draft, *type, ROLLING, "Warning",
                           "Rolling %zu replicas with outdated spec (%zu replicas up to date)",
                           outdated, count_owned(e) - outdated);
}

/* Only where removing the retired members is both possible and enough. Otherwise the wait would never end. */
static bool is_crowded(const struct etcd *e)
{
    return gr_etcd_count(e, 0, OUTDATED) > e->replicas && count_owned(e) >= e->replicas &&
           gr_etcd_count(e, OWNED, OUTDATED | DELETING) <= e->replicas;
}

static bool roll(struct etcd *e, gr_error *err)
{
    size_t owned = count_owned(e);
    if (is_crowded(e)) {
        gr_capi_mark_false(e->draft, UP_TO_DATE, "MaxNumberOfEtcdMachinesReached", "Warning",
                           "Etcd cluster has %zu total machines, maximum number of machines is %zu", e->member_count,
                           2 * e->replicas);
        return gr_etcd_block(e, "TooManyMachines", "retired members must be removed before the update goes on");
    }
    /* A roll suspends the replacement of dead members, and none can join beside one. */
    const struct member *failing = gr_etcd_get_oldest(e, OWNED | JOINED | FAILING, 0);
    if (failing && owned >= e->replicas && !gr_capi_is(e->as_read, UP_TO_DATE, "False"))
        return gr_etcd_block(e, "WaitingForMember", "the update waits for %s to recover or be replaced",
                             gr_name_of(failing->machine));
    mark_rolling(e, gr_etcd_count(e, OWNED | OUTDATED, DELETING));

    struct member *stray = gr_etcd_get_oldest(e, OWNED | OUTDATED, JOINED | DELETING);
    if (stray && gr_etcd_has_settled(e, stray)) /* made from a spec that did not work, and was mended */
        return gr_etcd_remove(e, stray, "unjoined", err);
    each_member(m, e)
        if (m == stray || (is(m, OWNED, OUTDATED | DELETING) && !(is(m, HEALTHY, 0) && gr_etcd_has_settled(e, m))))
            return gr_etcd_block(e, "WaitingForMember", "waiting for %s to be healthy and settle",
                                 gr_name_of(m->machine));
    bool room_for_another = e->replicas == 1 ? owned == 1 : owned < e->replicas;
    if (!room_for_another && gr_get_annotation(e->as_read, UPGRADE_COMPLETE)) /* it must not cover later retirees */
        return gr_etcd_block(e, "WaitingForDeletion", "the last update's retired members are not yet gone");
    return room_for_another ? gr_etcd_create(e, NULL, err) : retire(e, err);
}

static bool scale(struct etcd *e, gr_error *err)
{
    size_t owned = count_owned(e);
    const struct member *leaving = gr_etcd_get_oldest(e, DELETING, 0);
    if (leaving && (owned > e->replicas || !gr_etcd_count(e, 0, DELETING)))
        return gr_etcd_block(e, "WaitingForDeletion", "waiting for %s to be deleted", gr_name_of(leaving->machine));
    if (owned > e->replicas)
        return gr_etcd_remove(e, gr_etcd_choose_leaver(e), "surplus", err);
    if (owned == e->replicas)
        return true;
    if (e->member_count && !gr_get_bool(e->draft, "status", "initialized"))
        return gr_etcd_block(e, "WaitingForMember", "waiting for the first member to be initialised");
    return gr_etcd_create(e, NULL, err);
}

bool gr_etcd_decide(struct etcd *e, gr_error *err)
{
    const json_t *intent = gr_etcd_get_intent(e);
    if (gr_get_str(intent, "create"))
        return gr_etcd_create(e, intent, err);
    if (gr_get_str(intent, "remove"))
        return gr_etcd_resume_removal(e, intent, err);
    if (gr_get_annotation(e->as_read, INTENT))
        return gr_etcd_block(e, "UnreadableIntent", "the annotation " INTENT " is not understood; remove it");

    each_member(m, e) /* someone else deleted its Machine, which would leave a dead voter */
        if (is(m, DELETING, 0) && gr_etcd_is_still_member(e, m))
            return gr_etcd_remove(e, m, "deleted", err);
    struct member *dead = get_dead(e), *retired = gr_etcd_get_oldest(e, 0, OWNED | DELETING | HEALTHY);
    if (dead && count_owned(e) >= e->replicas)
        return replace_dead(e, dead, err);
    retired = retired ? retired : gr_etcd_get_oldest(e, 0, OWNED | DELETING);
    if (retired && gr_etcd_may_remove_retired(e))
        return gr_etcd_remove(e, retired, "retired", err);
    return gr_etcd_count(e, OWNED | OUTDATED, DELETING) ? roll(e, err) : scale(e, err);
}
