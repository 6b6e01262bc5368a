/* Probes members. A Machine's annotation holds "COUNT TIME": how many checks in a row have
 * failed, and when the last was counted. A failure counts only a whole interval after
 * that, so neither more replicas nor more calls can hasten a removal. */
#include "etcd.h"

#include <inttypes.h>

enum {
    DEFAULT_RETRIES = 5
};

/* How many checks in a row a member may fail. 0: it is never replaced. */
static int64_t allowed_failures(const struct etcd *etcd, const struct member *member)
{
    if (gr_is_deleting(etcd->cluster))
        return 0;
    /* A voter that has died keeps others from joining, so it always counts. One that has yet to join is left
     * alone while the cluster is first built or rolled: the spec may be at fault, and so would fail the next. */
    bool was_complete = gr_get_bool(etcd->draft, "status", "creationComplete");
    bool is_steady = was_complete && !gr_capi_is(etcd->as_read, UP_TO_DATE, "False");
    if (!has_traits(member, JOINED, 0) && !is_steady)
        return 0;

    int64_t retries = DEFAULT_RETRIES;
    gr_parse_int(gr_get_annotation(etcd->as_read, ETCD_GROUP "/healthcheck-retries"), 0, INT32_MAX, &retries);
    return retries;
}

/* An annotation that is absent or cannot be read counts as no failure. */
static bool read_failures(const json_t *machine, int64_t *count, int64_t *counted_at)
{
    char *rest;
    *count = strtoll(gr_or(gr_get_annotation(machine, FAILURES), ""), &rest, 10);
    return *count >= 1 && *count <= INT32_MAX && *rest == ' ' && gr_parse_time(rest + 1, counted_at, NULL);
}

/* Adds this failure to the Machine's annotation if it is due, and returns the count. */
static int64_t count_failure(const struct etcd *etcd, json_t *machine, int64_t allowed)
{
    int64_t count;
    int64_t counted_at;
    if (!read_failures(machine, &count, &counted_at)) {
        count = 0;
        counted_at = 0;
    }

    bool is_too_soon = (gr_unix_now() - counted_at) * GR_SECOND < etcd->options->check_interval_ms;
    if (count >= allowed || is_too_soon)
        return count;

    /* The time is rounded up, so that whole seconds never shorten an interval. */
    count++;
    json_t *note = gr_string_format_new("%" PRId64 " %s", count, gr_format_time(gr_unix_now() + 1).text);
    gr_put(machine, note, "metadata", "annotations", FAILURES);
    return count;
}

static unsigned trait_of_failures(int64_t count, int64_t allowed)
{
    if (count >= allowed)
        return DEAD;
    return count < 2 ? FALTERING : 0;
}

static bool note_health(struct etcd *etcd, struct member *member, gr_error *err)
{
    json_auto_t *edited = gr_json_copy(member->machine);
    int64_t allowed = allowed_failures(etcd, member);
    if (!has_traits(member, FAILING, 0) || !allowed)
        gr_remove(edited, "metadata", "annotations", FAILURES);
    else
        member->traits |= trait_of_failures(count_failure(etcd, edited, allowed), allowed);

    if (has_traits(member, HEALTHY, 0)) {
        member->traits |= JOINED;
        gr_set_text(edited, "true", "metadata", "labels", ETCD_JOINED_LABEL);
    }
    if (has_traits(member, LEARNER, 0))
        gr_remove(edited, "metadata", "labels", ETCD_JOINED_LABEL);
    if (member->id && !has_traits(member, SEPARATE, 0))
        gr_set_text(edited, member->id, "metadata", "annotations", MEMBER_ID);

    if (gr_kube_replace(etcd->kube, &member->machine, edited, NULL, err))
        return true;
    remove_trait(member, DEAD); /* another pass may have seen it healthy */
    return err->kind == GR_CONFLICT || err->kind == GR_NOT_FOUND;
}

/* /health is also "true" on a learner, and on a Machine that started an etcd cluster of its own.
 * Only a member's status tells those from a voter. Where the gateway refuses us, /health has to do. */
static void probe(struct etcd *etcd, struct member *member, const char *host)
{
    const json_t *status;
    if (!gr_etcd_is_healthy(etcd, host) || !gr_etcd_ask_status(etcd, host, &status)) {
        member->traits |= FAILING;
        return;
    }

    member->id = gr_get_str(status, "header", "member_id");
    member->etcd_id = gr_get_str(status, "header", "cluster_id");
    if (gr_get_bool(status, "isLearner")) {
        remove_trait(member, JOINED);
        member->traits |= LEARNER;
    } else {
        member->traits |= HEALTHY;
    }
}

/* The etcd cluster is the one of the oldest member that has joined and answers. */
static void mark_separate(struct etcd *etcd)
{
    const struct member *reference = gr_etcd_get_oldest(etcd, JOINED | HEALTHY, 0);
    if (reference)
        etcd->etcd_id = reference->etcd_id;

    each_member(member, etcd) {
        if (!has_traits(member, HEALTHY, 0) || !member->etcd_id)
            continue;
        if (!etcd->etcd_id)
            etcd->etcd_id = member->etcd_id;
        if (!gr_streq(member->etcd_id, etcd->etcd_id)) {
            remove_trait(member, HEALTHY);
            member->traits |= SEPARATE;
        }
    }
}

static bool answers_as_listed(struct etcd *etcd, const struct member *member, const json_t *entries)
{
    gr_each(entry, entries) {
        if (!gr_etcd_is_entry_of(entry, member->machine))
            continue;
        gr_autofree char *host = gr_url_host_new(gr_etcd_get_first_url(entry, "clientURLs"));
        return host && gr_etcd_is_host(host) && gr_etcd_is_healthy(etcd, host);
    }
    return false;
}

/* A Machine that lost its status has no address until its provider gives it back, which for a dead host is never.
 * So its member is probed where etcd lists it. If it answers there, the Machine is neither healthy nor failing. */
static void probe_those_without_address(struct etcd *etcd)
{
    const struct member *via = gr_etcd_get_oldest(etcd, HEALTHY, 0);
    if (!via || !gr_etcd_get_oldest(etcd, JOINED, HEALTHY | FAILING | SEPARATE | DELETING))
        return;
    gr_error ignored;
    const json_t *entries = gr_etcd_ask_members(etcd, gr_etcd_get_address(via->machine), &ignored);
    if (!entries)
        return;

    each_member(member, etcd)
        if (has_traits(member, JOINED, HEALTHY | FAILING | SEPARATE | DELETING) &&
            !answers_as_listed(etcd, member, entries))
            member->traits |= FAILING;
}

bool gr_etcd_check_health(struct etcd *etcd, gr_error *err)
{
    each_member(member, etcd) {
        const char *host = gr_etcd_get_address(member->machine);
        if (host && !has_traits(member, DELETING, 0))
            probe(etcd, member, host);
    }
    mark_separate(etcd);
    probe_those_without_address(etcd);

    /* A probe that our own deadline cut short says nothing of the member. */
    int64_t deadline;
    if (!gr_session_next_deadline(etcd->kube->session, &deadline, err))
        return false;
    if (deadline <= gr_now_ms())
        return gr_fail(err, GR_TIMEOUT, "probing the members took the whole pass");
    each_member(member, etcd)
        if (!has_traits(member, DELETING, 0) && !note_health(etcd, member, err))
            return false;
    return true;
}
