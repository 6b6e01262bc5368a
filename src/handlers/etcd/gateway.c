/* etcd's JSON gateway, over mutual TLS. Member ids stay text, since they can exceed int64. */
#include <grapnel/json/text.h>

#include "etcd.h"

#define CONNECT_TIMEOUT (2 * GR_SECOND)

struct question {
    const char *host;
    const char *path;
    const json_t *body; /* makes it a POST */
    bool is_probe;      /* it may take no longer than probeTimeout */
    bool replied;       /* out: the host answered, with any status */
};

/* The reply's JSON, lent by the session, if its status is 200. */
static const json_t *ask(struct etcd *e, struct question *question, gr_error *err)
{
    gr_auto_buf text = {0};
    gr_auto_reply reply = {0};
    gr_json_write(&text, question->body);
    struct gr_http_call call = {
        .method = question->body ? "POST" : "GET",
        .url = gr_kube_format(e->kube, "%s%s", gr_etcd_client_url(question->host).text, question->path),
        .headers = GR_STRINGS("Content-Type: application/json"),
        .body = question->body ? &text : NULL,
        .tls = {e->ca.certificate.data, e->client.certificate.data, .key = e->client.key.data},
        .proxy = "",
        .connect_timeout_ms = CONNECT_TIMEOUT,
    };
    if (!gr_session_next_deadline(e->kube->session, &call.deadline, err))
        return NULL;
    if (question->is_probe && call.deadline > gr_now_ms() + e->options->probe_timeout_ms)
        call.deadline = gr_now_ms() + e->options->probe_timeout_ms;

    question->replied = gr_http_send(&call, &reply, err);
    if (question->replied) {
        const json_t *answer = gr_put_in_session(e->kube, gr_json_read_new(gr_buf_text(&reply.body), reply.body.len, NULL, err));
        if (answer && reply.code == 200)
            return answer;
        gr_fail(err, reply.code == 404 ? GR_NOT_FOUND : GR_UNAVAILABLE, "%d %.200s", reply.code,
                gr_or(gr_get_str(answer, "message"), gr_or(gr_trim(reply.body.data), "")));
    }
    gr_wrap(err, "%s", call.url);
    return NULL;
}

bool gr_etcd_is_healthy(struct etcd *e, const char *host)
{
    gr_error ignored;
    struct question question = {.host = host, .path = "/health", .is_probe = true};
    return gr_streq(gr_get_str(ask(e, &question, &ignored), "health"), "true");
}

bool gr_etcd_ask_status(struct etcd *e, const char *host, const json_t **status)
{
    gr_error ignored;
    json_auto_t *nothing = json_object();
    struct question question = {.host = host, .path = "/v3/maintenance/status", .body = nothing, .is_probe = true};
    *status = ask(e, &question, &ignored);
    return question.replied;
}

const json_t *gr_etcd_ask_members(struct etcd *e, const char *host, gr_error *err)
{
    json_auto_t *nothing = json_object();
    struct question question = {.host = host, .path = "/v3/cluster/member/list", .body = nothing, .is_probe = true};
    const json_t *answer = ask(e, &question, err);
    if (json_array_size(gr_get(answer, "members")))
        return gr_get(answer, "members");
    if (answer)
        gr_fail(err, GR_UNAVAILABLE, "etcd at %s listed no members", host);
    return NULL;
}

const json_t *gr_etcd_ask_removal(struct etcd *e, const char *host, const char *id, gr_error *err)
{
    json_auto_t *body = json_pack("{s:s}", "ID", id);
    bool dry_run = e->kube->session->dry_run;
    struct question question = {.host = host, .path = "/v3/cluster/member/remove", .body = body};
    if (!dry_run && !ask(e, &question, err) && err->kind != GR_NOT_FOUND)
        return NULL;
    gr_record_action(e->kube, "delete", (struct gr_ref){"etcdserverpb/v3", "Member", .name = id}, NULL, NULL);
    /* A gateway that is turned off also answers 404, so only the list is proof. */
    json_t *members = (json_t *)gr_etcd_ask_members(e, host, err);
    if (dry_run)
        gr_list_remove(members, "ID", id);
    return members;
}
