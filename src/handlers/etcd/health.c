/* Probes members. A Machine's annotation holds "COUNT TIME": how many checks in a row have
 * failed, and when the last was counted. A failure counts only a whole interval after
 * that, so neither more replicas nor more calls can hasten a removal. */
#include "etcd.h"

#include <inttypes.h>

enum {
    DEFAULT_RETRIES = 5
};

/* How many checks in a row a member may fail. 0: it is never replaced. */
static int64_t allowed_failures(const struct etcd *e, const struct member *m)
{
    if (gr_is_deleting(e->cluster))
        return 0;
    /* A voter that has died keeps others from joining, so it always counts. One that has yet to join is left
     * alone while the cluster is first built or rolled: the spec may be at fault, and so would fail the next. */
    bool was_complete = gr_get_bool(e->draft, "status", "creationComplete");
    bool is_steady = was_complete && !gr_capi_is(e->as_read, UP_TO_DATE, "False");
    if (!is(m, JOINED, 0) && !is_steady)
        return 0;

    int64_t retries = DEFAULT_RETRIES;
    gr_parse_int(gr_get_annotation(e->as_read, ETCD_GROUP "/healthcheck-retries"), 0, INT32_MAX, &retries);
    return retries;
}

static int64_t count_failure(const struct etcd *e, json_t *machine, int64_t allowed)
{
    char *rest;
    int64_t count = strtoll(gr_or(gr_get_annotation(machine, FAILURES), ""), &rest, 10), last;
    if (count < 1 || count > INT32_MAX || *rest != ' ' || !gr_parse_time(rest + 1, &last, NULL))
        count = last = 0;
    if (count >= allowed || (gr_unix_now() - last) * GR_SECOND < e->options->check_interval_ms)
        return count;
    /* Rounded up, so that whole seconds never shorten an interval. */
    gr_put(machine, gr_string_format_new("%" PRId64 " %s", ++count, gr_format_time(gr_unix_now() + 1).text),
           "metadata", "annotations", FAILURES);
    return count;
}

static bool note_health(struct etcd *e, struct member *m, gr_error *err)
{
    json_auto_t *edited = gr_json_copy(m->machine);
    int64_t allowed = allowed_failures(e, m);
    if (!is(m, FAILING, 0) || !allowed)
        gr_remove(edited, "metadata", "annotations", FAILURES);
    else if (count_failure(e, edited, allowed) >= allowed)
        m->traits |= DEAD;

    if (is(m, HEALTHY, 0)) {
        m->traits |= JOINED;
        gr_set_text(edited, "true", "metadata", "labels", ETCD_JOINED_LABEL);
    }
    if (is(m, LEARNER, 0))
        gr_remove(edited, "metadata", "labels", ETCD_JOINED_LABEL);
    if (m->id && !is(m, SEPARATE, 0))
        gr_set_text(edited, m->id, "metadata", "annotations", MEMBER_ID);

    if (gr_kube_replace(e->kube, &m->machine, edited, NULL, err))
        return true;
    m->traits &= ~(unsigned)DEAD; /* another pass may have seen it healthy */
    return err->kind == GR_CONFLICT || err->kind == GR_NOT_FOUND;
}

/* /health is also "true" on a learner, and on a Machine that started an etcd cluster of its own.
 * Only a member's status tells those from a voter. Where the gateway refuses us, /health has to do. */
static void probe(struct etcd *e, struct member *m, const char *host)
{
    const json_t *status;
    if (!gr_etcd_is_healthy(e, host) || !gr_etcd_ask_status(e, host, &status)) {
        m->traits |= FAILING;
        return;
    }

    m->id = gr_get_str(status, "header", "member_id");
    m->etcd_id = gr_get_str(status, "header", "cluster_id");
    if (gr_get_bool(status, "isLearner"))
        m->traits = (m->traits & ~(unsigned)JOINED) | LEARNER;
    else
        m->traits |= HEALTHY;
}

/* The etcd cluster is the one of the oldest member that has joined and answers. */
static void mark_separate(struct etcd *e)
{
    const struct member *reference = gr_etcd_get_oldest(e, JOINED | HEALTHY, 0);
    if (reference)
        e->etcd_id = reference->etcd_id;

    each_member(m, e) {
        if (!is(m, HEALTHY, 0) || !m->etcd_id)
            continue;
        if (!e->etcd_id)
            e->etcd_id = m->etcd_id;
        if (!gr_streq(m->etcd_id, e->etcd_id))
            m->traits = (m->traits & ~(unsigned)HEALTHY) | SEPARATE;
    }
}

static bool answers_as_listed(struct etcd *e, const struct member *m, const json_t *entries)
{
    gr_each(entry, entries) {
        if (!gr_etcd_is_entry_of(entry, m->machine))
            continue;
        gr_autofree char *host = gr_url_host_new(json_string_value(json_array_get(gr_get(entry, "clientURLs"), 0)));
        return host && gr_etcd_is_host(host) && gr_etcd_is_healthy(e, host);
    }
    return false;
}

/* A Machine that lost its status has no address until its provider gives it back, which for a dead host is never.
 * So its member is probed where etcd lists it. If it answers there, the Machine is neither healthy nor failing. */
static void probe_those_without_address(struct etcd *e)
{
    const struct member *via = gr_etcd_get_oldest(e, HEALTHY, 0);
    if (!via || !gr_etcd_get_oldest(e, JOINED, HEALTHY | FAILING | SEPARATE | DELETING))
        return;
    gr_error ignored;
    const json_t *entries = gr_etcd_ask_members(e, gr_etcd_get_address(via->machine), &ignored);
    if (!entries)
        return;

    each_member(m, e)
        if (is(m, JOINED, HEALTHY | FAILING | SEPARATE | DELETING) && !answers_as_listed(e, m, entries))
            m->traits |= FAILING;
}

bool gr_etcd_check_health(struct etcd *e, gr_error *err)
{
    each_member(m, e) {
        const char *host = gr_etcd_get_address(m->machine);
        if (host && !is(m, DELETING, 0))
            probe(e, m, host);
    }
    mark_separate(e);
    probe_those_without_address(e);

    /* A probe that our own deadline cut short says nothing of the member. */
    int64_t deadline;
    if (!gr_session_next_deadline(e->kube->session, &deadline, err))
        return false;
    if (deadline <= gr_now_ms())
        return gr_fail(err, GR_TIMEOUT, "probing the members took the whole pass");
    each_member(m, e)
        if (!is(m, DELETING, 0) && !note_health(e, m, err))
            return false;
    return true;
}
