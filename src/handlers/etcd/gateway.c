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

static const json_t *read_answer(struct etcd *etcd, struct gr_http_reply *reply, gr_error *err)
{
    json_t *parsed = gr_json_read_new(gr_buf_text(&reply->body), reply->body.len, NULL, err);
    const json_t *answer = gr_put_in_session(etcd->kube, parsed);
    if (answer && reply->code == 200)
        return answer;

    const char *message = gr_or(gr_get_str(answer, "message"), gr_trim(reply->body.data));
    gr_fail(err, reply->code == 404 ? GR_NOT_FOUND : GR_UNAVAILABLE, "%d %.200s", reply->code, gr_or(message, ""));
    return NULL;
}

/* The reply's JSON, lent by the session, if its status is 200. */
static const json_t *ask(struct etcd *etcd, struct question *question, gr_error *err)
{
    struct gr_http_call call = {
        .method = "GET",
        .url = gr_kube_format(etcd->kube, "%s%s", gr_etcd_client_url(question->host).text, question->path),
        .headers = GR_STRINGS("Content-Type: application/json"),
        .tls.ca = etcd->ca.certificate.data,
        .tls.certificate = etcd->client.certificate.data,
        .tls.key = etcd->client.key.data,
        .proxy = "",
        .connect_timeout_ms = CONNECT_TIMEOUT,
    };
    gr_auto_buf body = {0};
    if (question->body) {
        gr_json_write(&body, question->body);
        call.method = "POST";
        call.body = &body;
    }

    if (!gr_session_next_deadline(etcd->kube->session, &call.deadline, err))
        return NULL;
    int64_t probe_deadline = gr_now_ms() + etcd->options->probe_timeout_ms;
    if (question->is_probe)
        call.deadline = MIN(call.deadline, probe_deadline);

    gr_auto_reply reply = {0};
    const json_t *answer = NULL;
    question->replied = gr_http_send(&call, &reply, err);
    if (question->replied)
        answer = read_answer(etcd, &reply, err);
    if (!answer)
        gr_wrap(err, "%s", call.url);
    return answer;
}

bool gr_etcd_is_healthy(struct etcd *etcd, const char *host)
{
    gr_error ignored;
    struct question question = {.host = host, .path = "/health", .is_probe = true};
    return gr_streq(gr_get_str(ask(etcd, &question, &ignored), "health"), "true");
}

bool gr_etcd_ask_status(struct etcd *etcd, const char *host, const json_t **status)
{
    gr_error ignored;
    json_auto_t *nothing = json_object();
    struct question question = {.host = host, .path = "/v3/maintenance/status", .body = nothing, .is_probe = true};
    *status = ask(etcd, &question, &ignored);
    return question.replied;
}

const json_t *gr_etcd_ask_members(struct etcd *etcd, const char *host, gr_error *err)
{
    json_auto_t *nothing = json_object();
    struct question question = {.host = host, .path = "/v3/cluster/member/list", .body = nothing, .is_probe = true};
    const json_t *answer = ask(etcd, &question, err);
    if (!answer)
        return NULL;

    if (json_array_size(gr_get(answer, "members")) == 0) {
        gr_fail(err, GR_UNAVAILABLE, "etcd at %s listed no members", host);
        return NULL;
    }
    return gr_get(answer, "members");
}

const json_t *gr_etcd_ask_removal(struct etcd *etcd, const char *host, const char *id, gr_error *err)
{
    bool dry_run = etcd->kube->session->dry_run;
    if (!dry_run) {
        json_auto_t *body = json_pack("{s:s}", "ID", id);
        struct question question = {.host = host, .path = "/v3/cluster/member/remove", .body = body};
        if (!ask(etcd, &question, err) && err->kind != GR_NOT_FOUND)
            return NULL;
    }

    struct gr_ref removed = {.api_version = "etcdserverpb/v3", .kind = "Member", .name = id};
    gr_record_action(etcd->kube, "delete", removed, NULL, NULL);

    /* A gateway that is turned off also answers 404, so only the list is proof. */
    json_t *members = (json_t *)gr_etcd_ask_members(etcd, host, err);
    if (dry_run)
        gr_list_remove(members, "ID", id);
    return members;
}
