/* One request to the API server: credentials, throttling, and Status as an error. */
#include <grapnel/base/bounds.h>
#include <grapnel/base/clock.h>
#include <grapnel/base/encoding.h>
#include <grapnel/base/log.h>
#include <grapnel/base/metrics.h>
#include <grapnel/json/text.h>
#include <grapnel/net/http.h>

#include "internal.h"
#include "throttle.h"

enum {
    MAX_ATTEMPTS = 4
};

static struct gr_metric requests = {
    .name = "grapnel_kube_requests_total",
    .help = "Requests to API servers, by method and status (0: no reply).",
    .labels = GR_STRINGS("method", "code"),
};

static bool add_segment(struct gr_buf *path, const char *what, const char *text, gr_error *err)
{
    if (!gr_is_path_segment(text))
        return gr_fail(err, GR_INVALID, "\"%s\" cannot be a %s", gr_or(text, ""), what);
    gr_buf_add_char(path, '/');
    gr_buf_add_url_part(path, text);
    return true;
}

struct gr_name gr_api_root(const char *api_version)
{
    struct gr_name root;
    bool is_core = !strchr(api_version, '/');
    gr_print(root.text, sizeof root.text, "/%s/%s", is_core ? "api" : "apis", api_version);
    return root;
}

bool gr_kube_add_path(struct gr_buf *path, const struct gr_resource *resource, const char *namespace,
                      const char *name, gr_error *err)
{
    gr_buf_add_text(path, gr_api_root(resource->api_version).text);

    bool spans_namespaces = !name && gr_is_empty(namespace);
    if (resource->namespaced && !spans_namespaces) {
        gr_buf_add_text(path, "/namespaces");
        if (!add_segment(path, "namespace", namespace, err))
            return false;
    }

    if (!add_segment(path, "resource", resource->plural, err))
        return false;
    if (!name)
        return true;
    return add_segment(path, "name", name, err);
}

/* In a field selector, these three characters would end the value. */
static void add_field_value(struct gr_buf *path, const char *text)
{
    gr_auto_buf escaped = {0};
    for (const char *at = text; *at; at++) {
        if (strchr("\\,=", *at))
            gr_buf_add_char(&escaped, '\\');
        gr_buf_add_char(&escaped, *at);
    }
    gr_buf_add_url_part(path, gr_buf_text(&escaped));
}

bool gr_kube_add_selectors(struct gr_buf *path, const char *name, const json_t *selector, gr_error *err)
{
    gr_auto_buf labels = {0};
    if (!gr_selector_print(&labels, selector, err))
        return false;

    if (labels.len) {
        gr_buf_add_text(path, "&labelSelector=");
        gr_buf_add_url_part(path, labels.data);
    }
    if (!gr_is_empty(name)) {
        gr_buf_add_text(path, "&fieldSelector=metadata.name%3D");
        add_field_value(path, name);
    }
    return true;
}

bool gr_check_reply_size(size_t bytes, gr_error *err)
{
    if (bytes <= gr_bounds.reply_bytes)
        return true;
    return gr_fail(err, GR_UNAVAILABLE, "the reply is over %zu bytes (--max-reply)", gr_bounds.reply_bytes);
}

static gr_kind kind_of_status(int code, const json_t *status)
{
    switch (code) {
    case 401:
        return GR_UNAUTHORIZED;
    case 403:
        return GR_FORBIDDEN;
    case 404: /* Only a reply that names an object says that it is absent. */
        return *gr_get_text(status, "details", "name") ? GR_NOT_FOUND : GR_NO_KIND;
    case 409:
        return GR_CONFLICT;
    case 410:
        return GR_EXPIRED;
    case 429:
        return GR_THROTTLED;
    case 504:
        return GR_TIMEOUT;
    default:
        return code >= 400 && code < 500 ? GR_INVALID : GR_UNAVAILABLE;
    }
}

static void count_request(const struct gr_kube_request *request, int code)
{
    char text[12];
    gr_print(text, sizeof text, "%d", code);
    gr_series_count(gr_get_series(&requests, GR_STRINGS(request->method, text)), 0);
    gr_log(GR_LOG_DEBUG, "request", "method", request->method, "path", request->path, "code", text);
}

/* call comes with its body and deadline. */
static bool send_once(const struct gr_login *login, const struct gr_kube_request *request, struct gr_http_call call,
                      struct gr_http_reply *reply, gr_error *err)
{
    json_auto_t *lines = json_pack(
        "[o, o]",
        gr_string_format_new("Accept: %s", gr_or(request->accept, "application/json")),
        gr_string_format_new("Content-Type: %s", gr_or(request->content_type, "application/json")));
    json_array_extend(lines, login->headers);
    gr_autofree const char **headers = gr_string_list_new(lines);
    gr_autofree char *url = gr_format_new("%s%s", login->server, request->path);

    call.method = request->method;
    call.url = url;
    call.headers = headers;
    call.stream = request->stream;
    call.proxy = login->proxy;
    call.tls = (struct gr_http_tls){
        .ca = login->ca.data,
        .certificate = login->certificate.data,
        .key = login->key.data,
        .server_name = login->server_name,
        .insecure = login->insecure,
    };
    if (!gr_http_send(&call, reply, err)) {
        count_request(request, 0);
        return gr_wrap(err, "%s", login->server);
    }
    count_request(request, reply->code);
    return true;
}

/* Sends the request, and once more if a 401 brings new credentials. */
static bool send_with_login(struct gr_kube *kube, const struct gr_kube_request *request, struct gr_http_reply *reply,
                            gr_error *err)
{
    gr_auto_login *login = gr_cluster_login_new(kube->cluster, NULL, err);
    if (!login)
        return false;

    gr_auto_buf body = {0};
    if (gr_ends_with(request->content_type, "+yaml"))
        gr_json_write_flow_yaml(&body, request->body);
    else if (request->body)
        gr_json_write(&body, request->body);

    /* All work needs our own cluster, so to fail fast there would free threads for nothing else. */
    bool is_workload_cluster = kube->name != NULL;
    struct gr_http_call call = {.body = request->body ? &body : NULL, .uses_circuit_breaker = is_workload_cluster};

    /* A write is left to finish, so that its outcome is known. */
    if (gr_streq(request->method, "GET"))
        call.cancelled = kube->session->cancelled;

    /* The time starts here, since a plugin may have taken long, waiting for a person. */
    if (!gr_session_next_deadline(kube->session, &call.deadline, err))
        return false;
    if (!send_once(login, request, call, reply, err))
        return false;
    if (reply->code != 401)
        return true;

    gr_auto_login *fresh_login = gr_cluster_login_new(kube->cluster, login, err);
    if (!fresh_login)
        return false;
    if (gr_login_has_same_credentials(fresh_login, login))
        return true;
    return send_once(fresh_login, request, call, reply, err);
}

/* The object in a reply; or else an error, and the Status in *refusal unless that is NULL. */
static json_t *answer_new(const struct gr_kube_request *request, const struct gr_http_reply *reply, json_t **refusal,
                          gr_error *err)
{
    bool is_accepted = reply->code >= 200 && reply->code < 300;
    if (is_accepted && request->stream)
        return gr_or_no_memory(json_object(), err);

    const struct gr_projection *projection = is_accepted ? request->projection : NULL;
    json_auto_t *answer = gr_json_read_new(gr_buf_text(&reply->body), reply->body.len, projection, err);
    if (is_accepted && json_is_object(answer))
        return gr_steal(answer);

    /* An overloaded API server refuses in plain text. */
    const char *no_message = reply->code == 429 ? "too many requests" : "with a reply that is not from Kubernetes";
    const char *message = gr_or(gr_get_str(answer, "message"), no_message);
    gr_fail(err, kind_of_status(reply->code, answer), "%d %s", reply->code, message);
    err->code = reply->code;
    gr_print(err->reason, sizeof err->reason, "%s", gr_get_text(answer, "reason"));

    if (refusal) {
        json_decref(*refusal);
        *refusal = gr_steal(answer);
    }
    return NULL;
}

/* After a 429 the server has done nothing. After a 5xx a write may have landed. */
static bool is_safe_to_repeat(const struct gr_kube_request *request, const struct gr_http_reply *reply)
{
    return reply->code == 429 || gr_streq(request->method, "GET");
}

json_t *gr_kube_request_new(struct gr_kube *kube, const struct gr_kube_request *request, json_t **refusal,
                            gr_error *err)
{
    struct gr_throttle *throttle = kube->cluster->throttle;
    int64_t wait_until; /* bounds all of this request's pauses together */
    if (!gr_session_next_deadline(kube->session, &wait_until, err))
        return NULL;

    for (int attempt = 1;; attempt++) {
        gr_auto_reply reply = {0};
        if (!gr_throttle_wait(throttle, request, kube->session, wait_until, err))
            return NULL;
        if (!send_with_login(kube, request, &reply, err))
            return NULL;
        json_t *answer = answer_new(request, &reply, refusal, err);
        int64_t pause_ms = gr_pause_asked_ms(&reply);
        if (pause_ms < 0)
            return answer;

        gr_throttle_pause(throttle, request, pause_ms, err);
        if (attempt == MAX_ATTEMPTS || !is_safe_to_repeat(request, &reply)) {
            kube->session->retry_after_ms = pause_ms;
            return NULL;
        }
    }
}

json_t *gr_kube_send_new(struct gr_kube *kube, const struct gr_kube_request *request, gr_error *err)
{
    return gr_kube_request_new(kube, request, NULL, err);
}
