/* Takes a member out of etcd, and then deletes its Machine. Before that, etcd's own list of members must show that
 * the rest keep a quorum. */
#include "etcd.h"

/* etcd's members, as they bear on removing one Machine, the target. */
struct survey {
    const char *via;       /* the host of the healthy member that was asked; NULL if there is none */
    const char *id;        /* of the target's member; NULL if etcd does not list it */
    size_t voters;         /* that would remain */
    size_t healthy_voters; /* among those */
    const char *doubt;     /* a peer URL that cannot be put down to exactly one Machine */
};

/* The Machine other than the target that an entry belongs to. One that stays is preferred to one that is going. */
static const struct member *find_other_holder(const struct etcd *etcd, const struct member *target,
                                              const json_t *entry)
{
    const struct member *holder = NULL;
    each_member(member, etcd) {
        if (member == target || !gr_etcd_is_entry_of(entry, member->machine))
            continue;
        if (!has_traits(member, DELETING, 0))
            return member;
        holder = member;
    }
    return holder;
}

static void survey_entry(const struct etcd *etcd, const struct member *target, const json_t *entry,
                         struct survey *survey)
{
    const struct member *other = find_other_holder(etcd, target, entry);
    bool other_stays = other && !has_traits(other, DELETING, 0);

    /* An address can pass from a Machine that is going to a new one, and the entry is then the new one's. */
    bool has_passed_on = other_stays && has_traits(target, DELETING, 0);
    bool fits_target = gr_etcd_is_entry_of(entry, target->machine) && !has_passed_on;
    if (fits_target && !other_stays && !survey->id) {
        survey->id = gr_get_text(entry, "ID");
        return;
    }

    /* It fits two Machines, or it is a second entry for the target, or it fits none. */
    if (fits_target || !other)
        survey->doubt = gr_or(gr_etcd_get_first_url(entry, "peerURLs"), "no URL");

    if (gr_get_bool(entry, "isLearner"))
        return;
    survey->voters++;
    if (other && has_traits(other, HEALTHY, 0))
        survey->healthy_voters++;
}

/* Only a healthy member is asked, since one that has lost touch would answer from the past. */
static bool take_survey(struct etcd *etcd, const struct member *target, struct survey *survey, gr_error *err)
{
    *survey = (struct survey){0};
    each_member(member, etcd)
        if (!survey->via && member != target && has_traits(member, HEALTHY, 0))
            survey->via = gr_etcd_get_address(member->machine);
    if (!survey->via)
        return true;

    const json_t *entries = gr_etcd_ask_members(etcd, survey->via, err);
    if (!entries)
        return false;
    gr_each(entry, entries)
        survey_entry(etcd, target, entry, survey);
    return true;
}

bool gr_etcd_is_still_member(struct etcd *etcd, const struct member *member)
{
    struct survey survey;
    gr_error ignored;
    return take_survey(etcd, member, &survey, &ignored) && survey.id;
}

/* Returns whether removing the target would be unsafe, and then says why in a condition. */
static bool must_stay(struct etcd *etcd, const struct member *target, const struct survey *survey)
{
    /* A first member that never came up holds nothing. */
    bool was_complete = gr_get_bool(etcd->draft, "status", "creationComplete");
    if (etcd->member_count == 1 && has_traits(target, 0, JOINED) && !was_complete)
        return false;

    const char *name = gr_name_of(target->machine);
    if (!survey->via)
        return gr_etcd_block(etcd, "NoQuorum", "%s stays, since no other member is healthy", name);
    if (survey->id && survey->healthy_voters <= survey->voters / 2)
        return gr_etcd_block(etcd, "NoQuorum", "%s stays, since only %zu of the %zu other voters are healthy", name,
                             survey->healthy_voters, survey->voters);
    if (survey->id)
        return false;

    bool is_serving = has_traits(target, HEALTHY, DELETING) || has_traits(target, SEPARATE, DELETING);
    if (is_serving)
        return gr_etcd_block(etcd, "UnknownMember",
                             "%s stays, since it is healthy but %s does not list it: they may be two separate etcd "
                             "clusters",
                             name, survey->via);
    if (survey->doubt)
        return gr_etcd_block(etcd, "UnknownMember", "%s stays, since the member at %s may be its own", name,
                             survey->doubt);
    return false;
}

static bool take_out_of_etcd(struct etcd *etcd, const json_t *intent, const struct survey *survey, gr_error *err)
{
    if (!gr_etcd_confirm(etcd, intent, err))
        return false;

    const json_t *remaining = gr_etcd_ask_removal(etcd, survey->via, survey->id, err);
    if (!remaining)
        return false;
    if (gr_get_item(remaining, "ID", survey->id))
        return gr_fail(err, GR_UNAVAILABLE, "etcd still lists member %s", survey->id);
    return true;
}

static bool delete_machine(struct etcd *etcd, struct member *target, gr_error *err)
{
    /* A 410 says that it is gone, as a 404 does. */
    bool is_deleting = has_traits(target, DELETING, 0);
    if (!is_deleting && !gr_kube_remove(etcd->kube, target->machine, err) && err->kind != GR_EXPIRED)
        return false;

    remove_trait(target, HEALTHY);
    target->traits |= DELETING;
    return true;
}

static bool carry_out(struct etcd *etcd, struct member *target, const json_t *intent, const struct survey *survey,
                      gr_error *err)
{
    if (survey->id && !take_out_of_etcd(etcd, intent, survey, err))
        return gr_etcd_report(etcd, "MemberRemovalFailed", err);
    if (!delete_machine(etcd, target, err))
        return false;

    gr_pass_wait(etcd->pass, 0, "Removed the %s member %s", gr_get_text(intent, "why"), gr_name_of(target->machine));
    gr_kube_event(etcd->kube, etcd->as_read, GR_NORMAL, "MemberRemoved", etcd->pass->message);
    return gr_etcd_drop(etcd, intent, err);
}

bool gr_etcd_remove(struct etcd *etcd, struct member *target, const char *why, gr_error *err)
{
    struct survey survey;
    if (!take_survey(etcd, target, &survey, err))
        return gr_etcd_report(etcd, "MemberRemovalFailed", err);
    if (must_stay(etcd, target, &survey))
        return true;

    json_t *wanted = json_pack("{s:s, s:s}", "remove", gr_name_of(target->machine), "why", why);
    const json_t *intent = gr_etcd_record(etcd, wanted, err);
    if (!intent)
        return false;
    return carry_out(etcd, target, intent, &survey, err);
}

/* Whether the reason in an intent to remove still holds. */
static bool is_still_wanted(const struct etcd *etcd, const struct member *target, const char *why)
{
    if (has_traits(target, DELETING, 0))
        return true;
    if (gr_streq(why, "surplus"))
        return gr_etcd_count(etcd, OWNED, DELETING) > etcd->replicas && gr_etcd_choose_surplus(etcd) == target;
    if (gr_streq(why, "retired"))
        return has_traits(target, 0, OWNED) && gr_etcd_may_remove_retired(etcd);
    if (gr_streq(why, "dead"))
        return has_traits(target, FAILING, 0);
    return gr_streq(why, "unjoined") && has_traits(target, 0, JOINED);
}

bool gr_etcd_resume_removal(struct etcd *etcd, const json_t *intent, gr_error *err)
{
    struct member *target = gr_etcd_get_named(etcd, gr_get_str(intent, "remove"));
    if (!target)
        return gr_etcd_drop(etcd, intent, err);

    struct survey survey;
    if (!take_survey(etcd, target, &survey, err))
        return gr_etcd_report(etcd, "MemberRemovalFailed", err);
    if (must_stay(etcd, target, &survey)) {
        /* With nobody to ask, an earlier attempt may or may not have worked, so its record is kept. */
        if (!survey.via)
            return true;
        return gr_etcd_drop(etcd, intent, err);
    }

    /* Once a member is out of etcd there is no way back, and its Machine must follow. */
    bool is_out = !survey.id && gr_etcd_get_address(target->machine);
    if (!is_out && !is_still_wanted(etcd, target, gr_get_str(intent, "why")))
        return gr_etcd_drop(etcd, intent, err);
    return carry_out(etcd, target, intent, &survey, err);
}
