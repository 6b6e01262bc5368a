/* Probes members. A Machine's annotation holds "COUNT TIME": how many checks in a row have
 * failed, and when the last was counted. A failure counts only a whole interval after
 * that, so neither more replicas nor more calls can hasten a removal. */
#include "etcd.h"

#include <inttypes.h>

enum {
    DEFAULT_RETRIES = 5
};

/* 0 turns the check off. */
static int64_t allowed_failures(const struct etcd *e)
{
    int64_t retries = DEFAULT_RETRIES;
    gr_parse_int(gr_get_annotation(e->as_read, ETCD_GROUP "/healthcheck-retries"), 0, INT32_MAX, &retries);
    bool suspended = !gr_get_bool(e->as_read, "status", "creationComplete") || gr_is_deleting(e->cluster) ||
                     gr_capi_is(e->as_read, CERTIFICATES, "False") || gr_capi_is(e->as_read, UP_TO_DATE, "False");
    return suspended ? 0 : retries;
}

static int64_t count_failure(const struct etcd *e, json_t *machine)
{
    char *rest;
    int64_t count = strtoll(gr_or(gr_get_annotation(machine, FAILURES), ""), &rest, 10), last;
    if (count < 1 || count > INT32_MAX || *rest != ' ' || !gr_parse_time(rest + 1, &last, NULL))
        count = last = 0;
    if (count >= allowed_failures(e) || (gr_unix_now() - last) * GR_SECOND < e->options->check_interval_ms)
        return count;
    /* Rounded up, so that whole seconds never shorten an interval. */
    gr_put(machine, gr_string_format_new("%" PRId64 " %s", ++count, gr_format_time(gr_unix_now() + 1).text),
           "metadata", "annotations", FAILURES);
    return count;
}

static bool note_health(struct etcd *e, struct member *m, gr_error *err)
{
    json_auto_t *edited = gr_json_copy(m->machine);
    int64_t allowed = allowed_failures(e);
    if (is(m, FAILING, 0) && allowed)
        m->traits |= count_failure(e, edited) >= allowed ? DEAD : 0U;
    else
        gr_remove(edited, "metadata", "annotations", FAILURES);
    if (is(m, HEALTHY, 0)) {
        m->traits |= JOINED;
        gr_put_text(edited, "true", "metadata", "labels", ETCD_JOINED_LABEL);
    }
    if (gr_kube_replace(e->kube, &m->machine, edited, NULL, err))
        return true;
    m->traits &= ~(unsigned)DEAD; /* another pass may have seen it healthy */
    return err->kind == GR_CONFLICT || err->kind == GR_NOT_FOUND;
}

bool gr_etcd_check_health(struct etcd *e, gr_error *err)
{
    each_member(m, e) {
        const char *host = gr_etcd_get_address(m->machine);
        if (host && !is(m, DELETING, 0))
            m->traits |= gr_etcd_is_healthy(e, host) ? HEALTHY : FAILING;
    }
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
