/* Takes a member out of etcd, then deletes its Machine. */
#include "etcd.h"

/* etcd's members, as they bear on removing one Machine. */
struct survey {
    const char *via;               /* the healthy member that was asked */
    const char *id;                /* of the Machine's member; NULL if it has none */
    size_t voters, healthy_voters; /* that would remain */
    const char *doubt;             /* a peer URL that cannot be put down to exactly one Machine */
};

static void survey_member(const struct etcd *e, const struct member *target, const json_t *member, struct survey *s)
{
    const struct member *other = NULL;
    each_member(m, e)
        if (m != target && gr_etcd_is_entry_of(member, m->machine) && (!other || is(other, DELETING, 0)))
            other = m;
    /* An address can pass from a Machine that is going to a new one. */
    bool shared = other && !is(other, DELETING, 0);
    bool ours = gr_etcd_is_entry_of(member, target->machine) && !(shared && is(target, DELETING, 0));
    if ((ours && (shared || s->id)) || (!ours && !other))
        s->doubt = gr_or(json_string_value(json_array_get(gr_get(member, "peerURLs"), 0)), "no URL");
    if (ours && !shared && !s->id) {
        s->id = gr_get_text(member, "ID");
    } else if (!gr_get_bool(member, "isLearner")) {
        s->voters++;
        s->healthy_voters += other && is(other, HEALTHY, 0);
    }
}

/* Only a healthy member is asked: one that has lost touch would answer from the past.
 * s->via stays NULL if there is none. */
static bool take_survey(struct etcd *e, const struct member *target, struct survey *s, gr_error *err)
{
    *s = (struct survey){0};
    each_member(m, e)
        if (m != target && is(m, HEALTHY, 0) && !s->via)
            s->via = gr_etcd_get_address(m->machine);
    const json_t *members = s->via ? gr_etcd_ask_members(e, s->via, err) : NULL;
    gr_each(member, members)
        survey_member(e, target, member, s);
    return members || !s->via;
}

bool gr_etcd_is_still_member(struct etcd *e, const struct member *m)
{
    struct survey s;
    gr_error ignored;
    return take_survey(e, m, &s, &ignored) && s.id;
}

/* If it is not safe, says why in a condition. */
static bool is_safe(struct etcd *e, const struct member *target, const struct survey *s)
{
    const char *name = gr_name_of(target->machine);
    if (e->member_count == 1 && is(target, 0, JOINED) && !gr_get_bool(e->draft, "status", "creationComplete"))
        return true; /* a first member that never came up holds nothing */
    if (!s->via)
        return !gr_etcd_block(e, "NoQuorum", "%s stays, since no other member is healthy", name);
    if (s->id && s->healthy_voters <= s->voters / 2)
        return !gr_etcd_block(e, "NoQuorum", "%s stays, since only %zu of the %zu other voters are healthy", name,
                              s->healthy_voters, s->voters);
    bool is_serving = is(target, HEALTHY, DELETING) || is(target, SEPARATE, DELETING);
    if (!s->id && is_serving)
        return !gr_etcd_block(e, "UnknownMember", "%s stays, since it is healthy but %s does not list it: they may be "
                                                  "two separate etcd clusters",
                              name, s->via);
    if (!s->id && s->doubt)
        return !gr_etcd_block(e, "UnknownMember", "%s stays, since the member at %s may be its own", name, s->doubt);
    return true;
}

static bool take_out_of_etcd(struct etcd *e, const json_t *intent, const struct survey *s, gr_error *err)
{
    if (!gr_etcd_confirm(e, intent, err))
        return false;
    const json_t *left = gr_etcd_ask_removal(e, s->via, s->id, err);
    if (!left)
        return false;
    if (gr_get_item(left, "ID", s->id))
        return gr_fail(err, GR_UNAVAILABLE, "etcd still lists member %s", s->id);
    return true;
}

static bool carry_out(struct etcd *e, struct member *target, const json_t *intent, const struct survey *s,
                      gr_error *err)
{
    if (s->id && !take_out_of_etcd(e, intent, s, err))
        return gr_etcd_report(e, "MemberRemovalFailed", err);
    if (!is(target, DELETING, 0) && !gr_kube_remove(e->kube, target->machine, err) && err->kind != GR_EXPIRED)
        return false;
    target->traits = (target->traits & ~(unsigned)HEALTHY) | DELETING;
    gr_pass_wait(e->pass, 0, "Removed the %s member %s", gr_get_text(intent, "why"), gr_name_of(target->machine));
    gr_kube_event(e->kube, e->as_read, GR_NORMAL, "MemberRemoved", e->pass->message);
    return gr_etcd_drop(e, intent, err);
}

bool gr_etcd_remove(struct etcd *e, struct member *target, const char *why, gr_error *err)
{
    struct survey s;
    if (!take_survey(e, target, &s, err))
        return gr_etcd_report(e, "MemberRemovalFailed", err);
    if (!is_safe(e, target, &s))
        return true;
    const json_t *intent =
        gr_etcd_record(e, json_pack("{s:s, s:s}", "remove", gr_name_of(target->machine), "why", why), err);
    return intent && carry_out(e, target, intent, &s, err);
}

static bool is_still_wanted(const struct etcd *e, const struct member *target, const char *why)
{
    if (is(target, DELETING, 0))
        return true;
    if (gr_streq(why, "surplus"))
        return gr_etcd_count(e, OWNED, DELETING) > e->replicas && gr_etcd_choose_surplus(e) == target;
    if (gr_streq(why, "retired"))
        return is(target, 0, OWNED) && gr_etcd_may_remove_retired(e);
    if (gr_streq(why, "dead"))
        return is(target, FAILING, 0);
    return gr_streq(why, "unjoined") && is(target, 0, JOINED);
}

bool gr_etcd_resume_removal(struct etcd *e, const json_t *intent, gr_error *err)
{
    struct member *target = gr_etcd_get_named(e, gr_get_str(intent, "remove"));
    struct survey s;
    if (!target)
        return gr_etcd_drop(e, intent, err);
    if (!take_survey(e, target, &s, err))
        return gr_etcd_report(e, "MemberRemovalFailed", err);
    /* With nobody to ask, an earlier attempt may or may not have worked: keep the record. */
    if (!is_safe(e, target, &s))
        return !s.via || gr_etcd_drop(e, intent, err);
    /* Once a member is out of etcd there is no way back, and its Machine must follow. */
    bool is_out = !s.id && gr_etcd_get_address(target->machine);
    if (!is_out && !is_still_wanted(e, target, gr_get_str(intent, "why")))
        return gr_etcd_drop(e, intent, err);
    return carry_out(e, target, intent, &s, err);
}
