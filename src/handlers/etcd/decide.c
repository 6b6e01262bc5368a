/* Chooses the one change of membership that comes next, most urgent first. */
#include "etcd.h"

static size_t count_owned(const struct etcd *etcd)
{
    return gr_etcd_count(etcd, OWNED, DELETING);
}

/* A member that has to leave, before any other is made. */
struct removal {
    struct member *target; /* NULL if there is none */
    const char *why;
};

/* Someone else deleted its Machine, which would leave a dead voter. */
static struct member *get_deleted(struct etcd *etcd)
{
    each_member(member, etcd)
        if (has_traits(member, DELETING, 0) && gr_etcd_is_still_member(etcd, member))
            return member;
    return NULL;
}

/* A voter that has died comes before a replacement, which cannot join until it is gone. */
static struct member *get_dead(const struct etcd *etcd)
{
    struct member *voter = gr_etcd_get_oldest(etcd, DEAD | JOINED, DELETING);
    if (voter || count_owned(etcd) < etcd->replicas)
        return voter;
    return gr_etcd_get_oldest(etcd, OWNED | DEAD, DELETING);
}

static struct member *get_removable_retired(const struct etcd *etcd)
{
    if (!gr_etcd_may_remove_retired(etcd))
        return NULL;
    struct member *unhealthy = gr_etcd_get_oldest(etcd, 0, OWNED | DELETING | HEALTHY);
    if (unhealthy)
        return unhealthy;
    return gr_etcd_get_oldest(etcd, 0, OWNED | DELETING);
}

static struct removal find_removal(struct etcd *etcd)
{
    const struct removal by_urgency[] = {
        {.target = get_deleted(etcd), .why = "deleted"},
        {.target = get_dead(etcd), .why = "dead"},
        {.target = gr_etcd_get_latecomer(etcd), .why = "unjoined"},
        {.target = get_removable_retired(etcd), .why = "retired"},
    };
    gr_each_of(removal, &by_urgency[0], GR_COUNT(by_urgency))
        if (removal->target)
            return *removal;
    return (struct removal){0};
}

/* Probes run in turn. If an outage of all members ended between two of them, the first only looks to be failing. */
static bool answers_again(struct etcd *etcd, const struct member *member)
{
    const char *host = gr_etcd_get_address(member->machine);
    return host && gr_etcd_is_healthy(etcd, host);
}

static bool replace_dead(struct etcd *etcd, struct member *dead, gr_error *err)
{
    const char *name = gr_name_of(dead->machine);
    size_t voters = gr_etcd_count(etcd, JOINED, DELETING);
    size_t failing = gr_etcd_count(etcd, JOINED | FAILING, DELETING);
    if (voters - failing <= voters / 2)
        return gr_etcd_block(etcd, "NoQuorum", "%s stays, since %zu of %zu members are failing", name, failing, voters);
    if (answers_again(etcd, dead))
        return gr_etcd_block(etcd, "WaitingForMember", "%s stays, since it answers again", name);
    return gr_etcd_remove(etcd, dead, "dead", err);
}

static bool remove_member(struct etcd *etcd, struct removal removal, gr_error *err)
{
    if (gr_streq(removal.why, "dead"))
        return replace_dead(etcd, removal.target, err);
    return gr_etcd_remove(etcd, removal.target, removal.why, err);
}

static bool retire(struct etcd *etcd, gr_error *err)
{
    struct member *leaver = gr_etcd_choose_leaver(etcd);
    json_auto_t *edited = gr_json_copy(leaver->machine);
    gr_remove_owner(edited, gr_uid_of(etcd->as_read));
    if (!gr_kube_replace(etcd->kube, &leaver->machine, edited, NULL, err))
        return false;
    remove_trait(leaver, OWNED);
    etcd->changed = true;
    return gr_pass_wait(etcd->pass, 0, "retired Machine %s", gr_name_of(leaver->machine));
}

static void mark_rolling(struct etcd *etcd, size_t outdated)
{
    gr_each_text(type, UP_TO_DATE, CERTIFICATES)
        gr_capi_mark_false(etcd->draft, *type, ROLLING, "Warning",
                           "Rolling %zu replicas with outdated spec (%zu replicas up to date)",
                           outdated, count_owned(etcd) - outdated);
}

/* Only where removing the retired members is both possible and enough. Otherwise the wait would never end. */
static bool is_crowded(const struct etcd *etcd)
{
    return gr_etcd_count(etcd, 0, OUTDATED) > etcd->replicas && count_owned(etcd) >= etcd->replicas &&
           gr_etcd_count(etcd, OWNED, OUTDATED | DELETING) <= etcd->replicas;
}

/* A member that the roll has made, and that cannot be relied on yet. */
static bool is_settling(const struct etcd *etcd, const struct member *member)
{
    if (!has_traits(member, OWNED, OUTDATED | DELETING))
        return false;
    return !has_traits(member, HEALTHY, 0) || !gr_etcd_has_settled(etcd, member);
}

static bool roll(struct etcd *etcd, gr_error *err)
{
    if (is_crowded(etcd)) {
        gr_capi_mark_false(etcd->draft, UP_TO_DATE, "MaxNumberOfEtcdMachinesReached", "Warning",
                           "Etcd cluster has %zu total machines, maximum number of machines is %zu", etcd->member_count,
                           2 * etcd->replicas);
        return gr_etcd_block(etcd, "TooManyMachines", "retired members must be removed before the update goes on");
    }
    const struct member *down = gr_etcd_get_oldest(etcd, JOINED, HEALTHY | DELETING);
    if (down)
        return gr_etcd_block(etcd, "WaitingForMember", "the update waits for %s to recover or be replaced",
                             gr_name_of(down->machine));
    mark_rolling(etcd, gr_etcd_count(etcd, OWNED | OUTDATED, DELETING));

    struct member *stray = gr_etcd_get_oldest(etcd, OWNED | OUTDATED, JOINED | DELETING);
    if (stray && gr_etcd_has_settled(etcd, stray)) /* made from a spec that did not work, and was mended */
        return gr_etcd_remove(etcd, stray, "unjoined", err);
    each_member(member, etcd)
        if (member == stray || is_settling(etcd, member))
            return gr_etcd_block(etcd, "WaitingForMember", "waiting for %s to be healthy and settle",
                                 gr_name_of(member->machine));
    if (gr_etcd_needs_member(etcd))
        return gr_etcd_create(etcd, NULL, err);
    if (gr_get_annotation(etcd->as_read, UPGRADE_COMPLETE)) /* it must not cover later retirees */
        return gr_etcd_block(etcd, "WaitingForDeletion", "the last update's retired members are not yet gone");
    return retire(etcd, err);
}

/* Removing the leader starts an election, during which a sound member fails its probe. If that made it the next to
 * go, its failure domain could be left empty for good. */
static bool remove_surplus(struct etcd *etcd, gr_error *err)
{
    struct member *surplus = gr_etcd_choose_surplus(etcd);
    bool is_chosen_for_failing = has_traits(surplus, JOINED | FAILING, 0);
    if (is_chosen_for_failing && (has_traits(surplus, FALTERING, 0) || answers_again(etcd, surplus)))
        return gr_etcd_block(etcd, "WaitingForMember", "scaling down waits to see whether %s recovers",
                             gr_name_of(surplus->machine));
    return gr_etcd_remove(etcd, surplus, "surplus", err);
}

static bool scale(struct etcd *etcd, gr_error *err)
{
    size_t owned = count_owned(etcd);
    const struct member *leaving = gr_etcd_get_oldest(etcd, DELETING, 0);
    if (leaving && (owned > etcd->replicas || !gr_etcd_count(etcd, 0, DELETING)))
        return gr_etcd_block(etcd, "WaitingForDeletion", "waiting for %s to be deleted", gr_name_of(leaving->machine));
    if (owned > etcd->replicas)
        return remove_surplus(etcd, err);
    if (owned < etcd->replicas)
        return gr_etcd_create(etcd, NULL, err);
    return true;
}

/* A roll waits for each new member to join, so one that `replicas` no longer asks for has to go first. */
static bool has_unjoined_surplus(const struct etcd *etcd)
{
    size_t allowed = etcd->replicas;
    if (etcd->replicas == 1 && gr_etcd_is_rolling(etcd))
        allowed = 2; /* a single member, and its replacement */
    return count_owned(etcd) > allowed && gr_etcd_get_oldest(etcd, OWNED, JOINED | DELETING);
}

/* An intent is no permission. One that cannot be finished, as under a quota, must not stand in the way for ever. */
static bool resume_creation(struct etcd *etcd, const json_t *intent, gr_error *err)
{
    if (gr_etcd_get_named(etcd, gr_get_str(intent, "create")))
        return gr_etcd_drop(etcd, intent, err);
    if (!gr_etcd_needs_member(etcd) || find_removal(etcd).target)
        return gr_etcd_abandon(etcd, intent, err);
    return gr_etcd_create(etcd, intent, err);
}

static bool block_on_separate(struct etcd *etcd, const struct member *member)
{
    return gr_etcd_block(etcd, "UnknownMember", "%s runs another etcd cluster than the older members; "
                                                "delete the Machines of the one that is not in use",
                         gr_name_of(member->machine));
}

static bool change_size_or_spec(struct etcd *etcd, gr_error *err)
{
    const struct member *separate = gr_etcd_get_oldest(etcd, SEPARATE, 0);
    if (separate)
        return block_on_separate(etcd, separate);
    if (has_unjoined_surplus(etcd))
        return scale(etcd, err);

    const struct member *learner = gr_etcd_get_oldest(etcd, OWNED | LEARNER, OUTDATED);
    if (learner)
        return gr_etcd_block(etcd, "WaitingForMember", "waiting for the learner %s to be promoted",
                             gr_name_of(learner->machine));
    if (gr_etcd_is_rolling(etcd))
        return roll(etcd, err);
    return scale(etcd, err);
}

bool gr_etcd_decide(struct etcd *etcd, gr_error *err)
{
    /* Members of two etcd clusters have been given to clients. Only a person can know which holds the data. */
    const struct member *rival = gr_etcd_get_oldest(etcd, SEPARATE | JOINED, 0);
    if (rival)
        return block_on_separate(etcd, rival);

    const json_t *intent = gr_etcd_get_intent(etcd);
    if (gr_get_str(intent, "create"))
        return resume_creation(etcd, intent, err);
    if (gr_get_str(intent, "remove"))
        return gr_etcd_resume_removal(etcd, intent, err);
    if (gr_get_annotation(etcd->as_read, INTENT))
        return gr_etcd_block(etcd, "UnreadableIntent", "the annotation " INTENT " is not understood; remove it");

    struct removal removal = find_removal(etcd);
    if (removal.target)
        return remove_member(etcd, removal, err);
    return change_size_or_spec(etcd, err);
}
