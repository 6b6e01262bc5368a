/* Signs and sends a request, and classifies the reply. */
#include <grapnel/base/clock.h>
#include <grapnel/base/encoding.h>
#include <grapnel/base/log.h>
#include <grapnel/json/text.h>
#include <grapnel/kube/condition.h>
#include <grapnel/net/http.h>
#include <grapnel/net/pki.h>

#include "oci.h"

#include <ctype.h>
#include <time.h>

#define NEXT_PAGE "opc-next-page"
#define LONGEST_RETRY_AFTER (60 * GR_MINUTE)

enum {
    MAX_PAGES = 100
};

static json_t *date_line_new(void)
{
    time_t now = gr_unix_now();
    struct tm parts;
    char date[48];
    strftime(date, sizeof date, "%a, %d %b %Y %H:%M:%S GMT", gmtime_r(&now, &parts));
    return gr_string_format_new("date: %s", date);
}

/* The header lines that are signed, in order. The first, the request's target, is not sent. */
static json_t *signed_lines_new(const char *method, const char *url, const struct gr_buf *body)
{
    char verb[8];
    gr_print(verb, sizeof verb, "%s", method);
    for (char *c = verb; *c; c++)
        *c = (char)tolower((unsigned char)*c);

    const char *host = strstr(url, "://") + strlen("://");
    const char *path = strchrnul(host, '/');
    json_t *lines = json_pack("[o, o, o]",
                              gr_string_format_new("(request-target): %s %s", verb, path),
                              date_line_new(),
                              gr_string_format_new("host: %.*s", (int)(path - host), host));
    if (!body)
        return lines;

    gr_auto_buf digest = {0};
    gr_buf_add_sha256(&digest, gr_buf_text(body), body->len);
    json_array_append_new(lines, gr_string_format_new("content-length: %zu", body->len));
    json_array_append_new(lines, gr_string_new("content-type: application/json"));
    json_array_append_new(lines, gr_string_format_new("x-content-sha256: %s", gr_buf_text(&digest)));
    return lines;
}

/* Signs the lines, and puts the Authorization header in place of the first. */
static bool sign(json_t *lines, const struct oci_identity *identity, gr_error *err)
{
    gr_auto_buf text = {0};
    gr_auto_buf names = {0};
    gr_each(item, lines) {
        const char *line = json_string_value(item);
        gr_buf_separate(&text, "\n");
        gr_buf_add_text(&text, line);
        gr_buf_separate(&names, " ");
        gr_buf_add(&names, line, strcspn(line, ":"));
    }

    gr_auto_buf signature = {0};
    if (!gr_pki_sign(gr_buf_text(&identity->key), identity->passphrase.data, &text, &signature, err))
        return gr_wrap(err, "key_file");

    json_t *authorization = gr_string_format_new(
        "Authorization: Signature version=\"1\",keyId=\"%s\",algorithm=\"rsa-sha256\",headers=\"%s\",signature=\"%s\"",
        gr_buf_text(&identity->key_id), gr_buf_text(&names), gr_buf_text(&signature));
    json_array_set_new(lines, 0, authorization);
    return true;
}

static bool add_url(struct gr_buf *url, const char *endpoint, const struct oci_request *request, gr_error *err)
{
    if (request->id && !gr_is_path_segment(request->id))
        return gr_fail(err, GR_INVALID, "\"%s\" is not an OCID", request->id);

    gr_buf_printf(url, "%s/%s", endpoint, request->collection);
    if (request->id) {
        gr_buf_add_char(url, '/');
        gr_buf_add_url_part(url, request->id);
    }
    if (request->action)
        gr_buf_printf(url, "/actions/%s", request->action);
    if (request->query)
        gr_buf_printf(url, "?%s", request->query);

    if (!strstr(gr_buf_text(url), "://"))
        return gr_fail_memory(err);
    return true;
}

static bool exchange(struct gr_kube *kube, const struct oci_options *options, const struct oci_request *request,
                     struct gr_http_reply *reply, gr_error *err)
{
    struct gr_http_call call = {.method = request->method, .uses_circuit_breaker = true};
    if (!gr_session_next_deadline(kube->session, &call.deadline, err))
        return false;
    gr_cleanup(gr_oci_identity_free) struct oci_identity identity = {0};
    if (!gr_oci_read_identity(options, &identity, err))
        return false;

    gr_auto_buf url = {0};
    if (!add_url(&url, gr_buf_text(&identity.endpoint), request, err))
        return false;
    call.url = gr_buf_text(&url);

    gr_auto_buf body = {0};
    if (request->body) {
        gr_json_write(&body, request->body);
        call.body = &body;
    }

    json_auto_t *lines = signed_lines_new(call.method, call.url, call.body);
    if (!sign(lines, &identity, err))
        return false;
    json_array_append_new(lines, gr_string_new("accept: application/json"));
    if (request->retry_token)
        json_array_append_new(lines, gr_string_format_new("opc-retry-token: %s", request->retry_token));
    gr_autofree const char **headers = gr_string_list_new(lines);
    call.headers = headers;

    if (!gr_http_send(&call, reply, err))
        return gr_wrap(err, "%s", gr_buf_text(&identity.endpoint));
    return true;
}

static gr_kind kind_of_status(int status)
{
    if (status == 429)
        return GR_THROTTLED;
    return status >= 500 ? GR_UNAVAILABLE : GR_INVALID;
}

/* Fills in both the fault and the error. The service's code becomes a condition's reason, so it must be one. */
static void read_refusal(struct gr_kube *kube, const struct gr_http_reply *reply, const json_t *answer,
                         struct oci_fault *fault, gr_error *err)
{
    const char *code = gr_get_text(answer, "code");
    if (!gr_is_condition_reason(code) || strlen(code) >= sizeof fault->code)
        code = "BadErrorResponse";
    const char *message = gr_or(gr_get_str(answer, "message"), gr_kube_format(kube, "HTTP status %d", reply->code));

    fault->status = reply->code;
    gr_print(fault->code, sizeof fault->code, "%s", code);
    gr_print(fault->message, sizeof fault->message, "%s", message);
    gr_fail(err, kind_of_status(reply->code), "%s (opc-request-id: %s )", fault->message,
            gr_http_get_header(reply, "opc-request-id"));

    int64_t asked_ms = gr_http_retry_after_ms(reply);
    if (asked_ms > 0)
        kube->session->retry_after_ms = MIN(asked_ms, LONGEST_RETRY_AFTER);
}

/* The header that leads to the next page is handed on as a field of this one. */
static const json_t *with_next_page(json_t *page, const struct gr_http_reply *reply)
{
    gr_set_text(page, gr_http_get_header(reply, NEXT_PAGE), NEXT_PAGE);
    return page;
}

static const json_t *send_now(struct gr_kube *kube, const struct oci_options *options,
                              const struct oci_request *request, struct oci_fault *fault, gr_error *err)
{
    gr_auto_reply reply = {0};
    if (!exchange(kube, options, request, &reply, err))
        return NULL;
    gr_log(GR_LOG_DEBUG, "OCI request", "method", request->method, "collection", request->collection, "id", request->id,
           "opc-request-id", gr_http_get_header(&reply, "opc-request-id"));

    json_t *answer = gr_put_in_session(kube, gr_json_read_new(gr_buf_text(&reply.body), reply.body.len, NULL, err));
    if (reply.code < 200 || reply.code >= 300) {
        read_refusal(kube, &reply, answer, fault, err);
        return NULL;
    }

    /* An update, a move and a delete have no body in their reply. */
    if (request->id && !gr_streq(request->method, "GET"))
        return gr_or_no_memory(gr_put_in_session(kube, json_object()), err);
    if (request->query && json_is_array(gr_get(answer, "items")))
        return with_next_page(answer, &reply);
    if (!request->query && *gr_get_text(answer, "id"))
        return answer;

    gr_fail(err, GR_UNAVAILABLE, "the reply to %s /%s is unreadable", request->method, request->collection);
    return NULL;
}

static const char *verb_of(const struct oci_request *request)
{
    if (!request->id)
        return "create";
    if (request->action)
        return "move";
    return request->body ? "update" : "delete";
}

static const json_t *pretend(struct gr_kube *kube, gr_error *err)
{
    json_t *answer = json_pack("{s:s, s:s}", "id", "ocid1.dryrun", "lifecycleState", "CREATING");
    return gr_or_no_memory(gr_put_in_session(kube, answer), err);
}

const json_t *gr_oci_send(struct gr_kube *kube, const struct oci_options *options, struct oci_request request,
                          struct oci_fault *fault, gr_error *err)
{
    *fault = (struct oci_fault){.code = "ConnectionError"};
    bool writes = !gr_streq(request.method, "GET");
    const json_t *answer;
    if (writes && kube->session->dry_run)
        answer = pretend(kube, err);
    else
        answer = send_now(kube, options, &request, fault, err);

    if (!answer && !fault->status)
        gr_print(fault->message, sizeof fault->message, "%s", err->text);
    if (answer && writes) {
        struct gr_ref written = {
            .api_version = "servicemesh.oci/20220615",
            .kind = request.kind,
            .name = gr_or(request.id, gr_get_str(answer, "id")),
        };
        gr_record_action(kube, verb_of(&request), written, NULL, request.body);
    }
    return answer;
}

const json_t *gr_oci_list(struct gr_kube *kube, const struct oci_options *options, struct oci_request request,
                          struct oci_fault *fault, gr_error *err)
{
    const char *filter = request.query;
    json_t *items = gr_put_in_session(kube, json_array());
    for (int pages = 0; pages < MAX_PAGES; pages++) {
        const json_t *page = gr_oci_send(kube, options, request, fault, err);
        if (!page)
            return NULL;
        gr_each(item, gr_get(page, "items"))
            json_array_append(items, item);

        /* Only the lack of a next page ends a list: an empty page does not. */
        const char *next = gr_get_str(page, NEXT_PAGE);
        if (!next)
            return gr_or_no_memory(items, err);
        gr_auto_buf encoded = {0};
        gr_buf_add_url_part(&encoded, next);
        request.query = gr_kube_format(kube, "%s&page=%s", filter, gr_buf_text(&encoded));
    }
    gr_error_set(err, GR_UNAVAILABLE, "the list of /%s has more than %d pages", request.collection, MAX_PAGES);
    gr_print(fault->message, sizeof fault->message, "%s", err->text);
    return NULL;
}

bool gr_oci_is_absent(const struct oci_fault *fault)
{
    return fault->status == 404 && gr_oci_spends_token(fault);
}

bool gr_oci_is_final(const struct oci_fault *fault)
{
    return fault->status == 400 &&
           gr_is_one_of(fault->code, "InvalidParameter", "InvalidParameters", "MissingParameter",
                        "MissingParameters", "CannotParseRequest");
}

bool gr_oci_spends_token(const struct oci_fault *fault)
{
    /* A proxy's refusal proves nothing. */
    int status = fault->status;
    if (status < 400 || status >= 500 || gr_streq(fault->code, "BadErrorResponse"))
        return false;

    /* Nor do those that come before the token is looked at, or while an earlier attempt is still at work. */
    bool is_still_at_work = status == 409 && gr_ends_with(fault->code, "IncorrectState");
    return status != 401 && status != 408 && status != 429 && !is_still_at_work;
}
