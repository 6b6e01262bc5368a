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

/* A member that has to leave, before any other is made. */
struct removal {
    struct member *target; /* NULL if there is none */
    const char *why;
};

/* Someone else deleted its Machine, which would leave a dead voter. */
static struct member *get_deleted(struct etcd *e)
{
    each_member(m, e)
        if (is(m, DELETING, 0) && gr_etcd_is_still_member(e, m))
            return m;
    return NULL;
}

/* A voter that has died comes before a replacement, which cannot join until it is gone. */
static struct member *get_dead(const struct etcd *e)
{
    struct member *voter = gr_etcd_get_oldest(e, DEAD | JOINED, DELETING);
    if (voter || count_owned(e) < e->replicas)
        return voter;
    return gr_etcd_get_oldest(e, OWNED | DEAD, DELETING);
}

static struct member *get_removable_retired(const struct etcd *e)
{
    if (!gr_etcd_may_remove_retired(e))
        return NULL;
    struct member *unhealthy = gr_etcd_get_oldest(e, 0, OWNED | DELETING | HEALTHY);
    if (unhealthy)
        return unhealthy;
    return gr_etcd_get_oldest(e, 0, OWNED | DELETING);
}

static struct removal find_removal(struct etcd *e)
{
    const struct removal by_urgency[] = {
        {.target = get_deleted(e), .why = "deleted"},
        {.target = get_dead(e), .why = "dead"},
        {.target = gr_etcd_get_latecomer(e), .why = "unjoined"},
        {.target = get_removable_retired(e), .why = "retired"},
    };
    gr_each_of(removal, &by_urgency[0], GR_COUNT(by_urgency))
        if (removal->target)
            return *removal;
    return (struct removal){0};
}

static bool replace_dead(struct etcd *e, struct member *dead, gr_error *err)
{
    const char *name = gr_name_of(dead->machine);
    size_t voters = gr_etcd_count(e, JOINED, DELETING);
    size_t failing = gr_etcd_count(e, JOINED | FAILING, DELETING);
    if (voters - failing <= voters / 2)
        return gr_etcd_block(e, "NoQuorum", "%s stays, since %zu of %zu members are failing", name, failing, voters);

    /* Probes run in turn. If an outage of all members ended between two of them, the first only looks dead. */
    const char *host = gr_etcd_get_address(dead->machine);
    if (host && gr_etcd_is_healthy(e, host))
        return gr_etcd_block(e, "WaitingForMember", "%s stays, since it answers again", name);
    return gr_etcd_remove(e, dead, "dead", err);
}

static bool remove_member(struct etcd *e, struct removal removal, gr_error *err)
{
    if (gr_streq(removal.why, "dead"))
        return replace_dead(e, removal.target, err);
    return gr_etcd_remove(e, removal.target, removal.why, err);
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

/* A member that the roll has made, and that cannot be relied on yet. */
static bool is_settling(const struct etcd *e, const struct member *m)
{
    if (!is(m, OWNED, OUTDATED | DELETING))
        return false;
    return !is(m, HEALTHY, 0) || !gr_etcd_has_settled(e, m);
}

static bool roll(struct etcd *e, gr_error *err)
{
    if (is_crowded(e)) {
        gr_capi_mark_false(e->draft, UP_TO_DATE, "MaxNumberOfEtcdMachinesReached", "Warning",
                           "Etcd cluster has %zu total machines, maximum number of machines is %zu", e->member_count,
                           2 * e->replicas);
        return gr_etcd_block(e, "TooManyMachines", "retired members must be removed before the update goes on");
    }
    const struct member *down = gr_etcd_get_oldest(e, JOINED, HEALTHY | DELETING);
    if (down)
        return gr_etcd_block(e, "WaitingForMember", "the update waits for %s to recover or be replaced",
                             gr_name_of(down->machine));
    mark_rolling(e, gr_etcd_count(e, OWNED | OUTDATED, DELETING));

    struct member *stray = gr_etcd_get_oldest(e, OWNED | OUTDATED, JOINED | DELETING);
    if (stray && gr_etcd_has_settled(e, stray)) /* made from a spec that did not work, and was mended */
        return gr_etcd_remove(e, stray, "unjoined", err);
    each_member(m, e)
        if (m == stray || is_settling(e, m))
            return gr_etcd_block(e, "WaitingForMember", "waiting for %s to be healthy and settle",
                                 gr_name_of(m->machine));
    if (gr_etcd_needs_member(e))
        return gr_etcd_create(e, NULL, err);
    if (gr_get_annotation(e->as_read, UPGRADE_COMPLETE)) /* it must not cover later retirees */
        return gr_etcd_block(e, "WaitingForDeletion", "the last update's retired members are not yet gone");
    return retire(e, err);
}

static bool scale(struct etcd *e, gr_error *err)
{
    size_t owned = count_owned(e);
    const struct member *leaving = gr_etcd_get_oldest(e, DELETING, 0);
    if (leaving && (owned > e->replicas || !gr_etcd_count(e, 0, DELETING)))
        return gr_etcd_block(e, "WaitingForDeletion", "waiting for %s to be deleted", gr_name_of(leaving->machine));
    if (owned > e->replicas)
        return gr_etcd_remove(e, gr_etcd_choose_surplus(e), "surplus", err);
    if (owned < e->replicas)
        return gr_etcd_create(e, NULL, err);
    return true;
}

/* A roll waits for each new member to join, so one that `replicas` no longer asks for has to go first. */
static bool has_unjoined_surplus(const struct etcd *e)
{
    size_t allowed = e->replicas;
    if (e->replicas == 1 && gr_etcd_is_rolling(e))
        allowed = 2; /* a single member, and its replacement */
    return count_owned(e) > allowed && gr_etcd_get_oldest(e, OWNED, JOINED | DELETING);
}

/* An intent is no permission. One that cannot be finished, as under a quota, must not stand in the way for ever. */
static bool resume_creation(struct etcd *e, const json_t *intent, gr_error *err)
{
    if (gr_etcd_get_named(e, gr_get_str(intent, "create")))
        return gr_etcd_drop(e, intent, err);
    if (!gr_etcd_needs_member(e) || find_removal(e).target)
        return gr_etcd_abandon(e, intent, err);
    return gr_etcd_create(e, intent, err);
}

static bool block_on_separate(struct etcd *e, const struct member *m)
{
    return gr_etcd_block(e, "UnknownMember", "%s runs another etcd cluster than the older members; "
                                             "delete the Machines of the one that is not in use",
                         gr_name_of(m->machine));
}

static bool change_size_or_spec(struct etcd *e, gr_error *err)
{
    const struct member *separate = gr_etcd_get_oldest(e, SEPARATE, 0);
    if (separate)
        return block_on_separate(e, separate);
    if (has_unjoined_surplus(e))
        return scale(e, err);

    const struct member *learner = gr_etcd_get_oldest(e, OWNED | LEARNER, OUTDATED);
    if (learner)
        return gr_etcd_block(e, "WaitingForMember", "waiting for the learner %s to be promoted",
                             gr_name_of(learner->machine));
    if (gr_etcd_is_rolling(e))
        return roll(e, err);
    return scale(e, err);
}

bool gr_etcd_decide(struct etcd *e, gr_error *err)
{
    /* Members of two etcd clusters have been given to clients. Only a person can know which holds the data. */
    const struct member *rival = gr_etcd_get_oldest(e, SEPARATE | JOINED, 0);
    if (rival)
        return block_on_separate(e, rival);

    const json_t *intent = gr_etcd_get_intent(e);
    if (gr_get_str(intent, "create"))
        return resume_creation(e, intent, err);
    if (gr_get_str(intent, "remove"))
        return gr_etcd_resume_removal(e, intent, err);
    if (gr_get_annotation(e->as_read, INTENT))
        return gr_etcd_block(e, "UnreadableIntent", "the annotation " INTENT " is not understood; remove it");

    struct removal removal = find_removal(e);
    if (removal.target)
        return remove_member(e, removal, err);
    return change_size_or_spec(e, err);
}
