/* What a session owns, and its time limits. */
#include <grapnel/base/clock.h>

#include "internal.h"

#define CALL_TIMEOUT (10 * GR_SECOND)

void gr_session_end(struct gr_session *session)
{
    json_decref(gr_steal(session->actions));
    json_decref(gr_steal(session->kept));

    for (size_t i = 0; i < session->cluster_count; i++)
        gr_cluster_release(session->clusters[i]);
    free(gr_steal(session->clusters));
    session->cluster_count = 0;
}

json_t *gr_put_in_session(struct gr_kube *kube, json_t *value)
{
    if (!kube->session->kept)
        kube->session->kept = json_array();
    if (json_array_append_new(kube->session->kept, value) != 0)
        return NULL;
    return value;
}

const json_t *gr_put_complete_in_session(struct gr_kube *kube, json_t *value, gr_error *err)
{
    const json_t *kept = gr_put_in_session(kube, value);
    if (gr_memory_failed()) {
        gr_fail_memory(err);
        return NULL;
    }
    return kept;
}

const char *gr_kube_format(struct gr_kube *kube, const char *fmt, ...)
{
    gr_auto_buf text = {0};
    va_list args;
    va_start(args, fmt);
    gr_buf_vprintf(&text, fmt, args);
    va_end(args);

    const json_t *kept = gr_put_in_session(kube, gr_string_new(text.data));
    return gr_or(json_string_value(kept), "");
}

bool gr_put_cluster_in_session(struct gr_kube *kube, struct gr_cluster *cluster, gr_error *err)
{
    struct gr_cluster **slot = gr_append(kube->session->clusters, kube->session->cluster_count);
    if (!slot)
        return gr_fail_memory(err);

    gr_cluster_retain(cluster);
    *slot = cluster;
    return true;
}

void gr_session_explain(struct gr_session *session, const char *by, const char *text)
{
    if (!session->explanations)
        return;

    json_auto_t *explanation = json_pack("{s:s, s:o}", "by", by, "text", gr_string_new(text));
    if (!gr_list_holds(session->explanations, explanation))
        json_array_append(session->explanations, explanation);
}

/* A time of 0 never comes. */
static bool has_come(int64_t time, int64_t now)
{
    return time && now >= time;
}

bool gr_session_is_overdue(const struct gr_session *session)
{
    return has_come(session->stop_at, gr_now_ms());
}

bool gr_session_check_time(struct gr_session *session, gr_error *err)
{
    int64_t now = gr_now_ms();
    if (has_come(session->stop_at, now))
        return gr_fail(err, GR_TIMEOUT, "the time that the caller allows ran out");
    if (has_come(session->yield_at, now)) {
        session->deferral = GR_NEEDS_TIME;
        return gr_fail(err, GR_UNAVAILABLE, "this needs a thread of its own");
    }
    return true;
}

bool gr_session_next_deadline(struct gr_session *session, int64_t *deadline, gr_error *err)
{
    if (session->must_not_block) {
        session->deferral = GR_NEEDS_NETWORK;
        return gr_fail(err, GR_UNAVAILABLE, "this needs the network");
    }
    if (session->cancelled && *session->cancelled)
        return gr_fail(err, GR_UNAVAILABLE, "grapnel is stopping");

    int64_t timeout_ms = session->call_timeout_ms ? session->call_timeout_ms : CALL_TIMEOUT;
    *deadline = gr_now_ms() + timeout_ms;
    if (session->deadline)
        *deadline = MIN(*deadline, session->deadline);
    return true;
}
