/* The client, on libcurl's easy interface. A thread's handle is reset after each call, which keeps its connections. */
#include <grapnel/base/bounds.h>
#include <grapnel/base/clock.h>
#include <grapnel/base/thread.h>
#include <grapnel/net/http.h>
#include <grapnel/net/libcurl.h>

#include "circuit_breaker.h"

#include <strings.h>

enum {
    CONNECT_TIMEOUT_MS = 5000,
    KEPT_CONNECTIONS = 8
};

#define NO_REPLY "no reply in time"

static pthread_once_t once = PTHREAD_ONCE_INIT;
static pthread_key_t handle_key;
static _Thread_local CURL *handle;

static void close_handle(void *ending)
{
    libcurl()->curl_easy_cleanup(ending);
}

static void start_library(void)
{
    libcurl()->curl_global_init(CURL_GLOBAL_DEFAULT);
    pthread_key_create(&handle_key, close_handle);
}

static CURL *get_handle(void)
{
    pthread_once(&once, start_library);
    if (!handle) {
        handle = libcurl()->curl_easy_init();
        pthread_setspecific(handle_key, handle);
    }
    return handle;
}

void gr_http_close(void)
{
    if (!handle)
        return;
    pthread_setspecific(handle_key, NULL);
    close_handle(gr_steal(handle));
}

void gr_http_reply_free(struct gr_http_reply *reply)
{
    gr_each_of(header, reply->headers, reply->header_count) {
        free(header->name);
        free(header->value);
    }
    free(reply->headers);
    gr_buf_free(&reply->body);
    *reply = (struct gr_http_reply){0};
}

/* What libcurl's callbacks share. */
struct receiver {
    CURL *curl;
    const struct gr_http_call *call;
    struct gr_buf *body;
    bool is_streaming;
    bool has_had_enough;
};

static void notice_stream(struct receiver *receiver)
{
    const struct gr_http_stream *stream = receiver->call->stream;
    if (!stream || receiver->is_streaming)
        return;

    long code = 0;
    libcurl()->curl_easy_getinfo(receiver->curl, CURLINFO_RESPONSE_CODE, &code);
    if (code != 200)
        return;
    receiver->is_streaming = true;
    if (stream->opened)
        stream->opened(stream->context);
}

/* To return less than was given makes libcurl end the transfer with CURLE_WRITE_ERROR. */
static size_t receive(char *data, size_t size, size_t count, void *argument)
{
    struct receiver *receiver = argument;
    size_t len = size * count;
    notice_stream(receiver);
    if (receiver->is_streaming) {
        const struct gr_http_stream *stream = receiver->call->stream;
        receiver->has_had_enough = !stream->receive(stream->context, data, len);
        return receiver->has_had_enough ? 0 : len;
    }

    if (receiver->body->len + len > gr_bounds.reply_bytes)
        return 0;
    gr_buf_add(receiver->body, data, len);
    return receiver->body->failed ? 0 : len;
}

/* libcurl calls this as data comes, and otherwise once a second. Any result but 0 ends the transfer. */
static int check_progress(void *argument, GR_UNUSED curl_off_t to_receive, GR_UNUSED curl_off_t received,
                          GR_UNUSED curl_off_t to_send, GR_UNUSED curl_off_t sent)
{
    struct receiver *receiver = argument;
    notice_stream(receiver);
    return receiver->call->cancelled && *receiver->call->cancelled;
}

static void set_pem(CURL *curl, CURLoption option, const char *pem)
{
    if (gr_is_empty(pem))
        return;
    struct curl_blob blob = {.data = (void *)pem, .len = strlen(pem), .flags = CURL_BLOB_COPY};
    libcurl()->curl_easy_setopt(curl, option, &blob);
}

static void set_tls(CURL *curl, const struct gr_http_tls *tls)
{
    libcurl()->curl_easy_setopt(curl, CURLOPT_SSLVERSION, (long)CURL_SSLVERSION_TLSv1_2);
    if (tls->insecure) {
        libcurl()->curl_easy_setopt(curl, CURLOPT_SSL_VERIFYPEER, 0L);
        libcurl()->curl_easy_setopt(curl, CURLOPT_SSL_VERIFYHOST, 0L);
    }

    set_pem(curl, CURLOPT_CAINFO_BLOB, tls->ca);
    set_pem(curl, CURLOPT_SSLCERT_BLOB, tls->certificate);
    set_pem(curl, CURLOPT_SSLKEY_BLOB, tls->key);
    libcurl()->curl_easy_setopt(curl, CURLOPT_KEYPASSWD, ""); /* or OpenSSL would prompt */

    /* libcurl would search the system's CAs even beside a blob. */
    if (!gr_is_empty(tls->ca) || tls->insecure) {
        libcurl()->curl_easy_setopt(curl, CURLOPT_CAINFO, NULL);
        libcurl()->curl_easy_setopt(curl, CURLOPT_CAPATH, NULL);
    }
}

static void free_lines(struct curl_slist **lines)
{
    libcurl()->curl_slist_free_all(*lines);
}

static bool add_line(struct curl_slist **lines, const char *line)
{
    struct curl_slist *longer = libcurl()->curl_slist_append(*lines, line);
    if (longer)
        *lines = longer;
    return longer != NULL;
}

static bool set_headers(CURL *curl, const char *const *headers, struct curl_slist **lines, gr_error *err)
{
    for (size_t i = 0; headers && headers[i]; i++) {
        const char *header = headers[i];
        if (strpbrk(header, "\r\n"))
            return gr_fail(err, GR_INVALID, "the header %.*s holds a line break", (int)strcspn(header, ":"), header);
        if (*header && !add_line(lines, header))
            return gr_fail_memory(err);
    }

    /* Otherwise libcurl waits for a 100 Continue before it sends a large body. */
    if (!add_line(lines, "Expect:"))
        return gr_fail_memory(err);
    libcurl()->curl_easy_setopt(curl, CURLOPT_HTTPHEADER, *lines);
    return true;
}

/* A line for CURLOPT_CONNECT_TO that sends every connection to the URL's host, on the usual port. */
static char *connect_to_new(const char *url)
{
    gr_autofree char *host = gr_url_host_new(url);
    if (!host)
        return NULL;
    if (strchr(host, ':'))
        return gr_format_new("::[%s]:", host);
    return gr_format_new("::%s:", host);
}

/* curl verifies the URL's host, so the name to verify goes there, and the real
 * host becomes the place to connect to. */
static bool set_url(CURL *curl, const struct gr_http_call *call, struct curl_slist **route, gr_error *err)
{
    if (gr_is_empty(call->tls.server_name)) {
        libcurl()->curl_easy_setopt(curl, CURLOPT_URL, call->url);
        return true;
    }

    gr_autofree char *url = gr_url_with_host_new(call->url, call->tls.server_name);
    gr_autofree char *connect_to = connect_to_new(call->url);
    if (!url || !connect_to || !add_line(route, connect_to))
        return gr_fail(err, GR_INVALID, "cannot use the TLS server name %s", call->tls.server_name);

    libcurl()->curl_easy_setopt(curl, CURLOPT_URL, url);
    libcurl()->curl_easy_setopt(curl, CURLOPT_CONNECT_TO, *route);
    return true;
}

/* The variables that libcurl would read by itself, in its order. */
static const char *get_proxy_from_environment(const char *url)
{
    const char *for_scheme = getenv("http_proxy");
    if (strncasecmp(url, "https:", strlen("https:")) == 0)
        for_scheme = gr_or(getenv("https_proxy"), getenv("HTTPS_PROXY"));
    const char *for_all = gr_or(getenv("all_proxy"), getenv("ALL_PROXY"));
    return gr_or(for_scheme, gr_or(for_all, ""));
}

static bool set_proxy(CURL *curl, const struct gr_http_call *call, gr_error *err)
{
    const char *proxy = "";
    if (call->proxy) {
        proxy = call->proxy;
        /* As in kubectl, NO_PROXY limits only the environment's proxy. */
        libcurl()->curl_easy_setopt(curl, CURLOPT_NOPROXY, "");
    } else if (!gr_url_is_loopback(call->url)) {
        proxy = get_proxy_from_environment(call->url);
    }

    /* kubectl lets a SOCKS5 proxy resolve the server's name, which often exists only behind it.
     * libcurl calls that socks5h, and under socks5 resolves the name here. */
    static const char socks5[] = "socks5://";
    gr_autofree char *resolving_proxy = NULL;
    if (strncasecmp(proxy, socks5, strlen(socks5)) == 0) {
        resolving_proxy = gr_format_new("socks5h://%s", proxy + strlen(socks5));
        proxy = resolving_proxy;
    }
    if (!proxy || libcurl()->curl_easy_setopt(curl, CURLOPT_PROXY, proxy) != CURLE_OK)
        return gr_fail_memory(err);
    return true;
}

static void set_transfer(CURL *curl, const struct gr_http_call *call, struct receiver *receiver)
{
    libcurl()->curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L);
    libcurl()->curl_easy_setopt(curl, CURLOPT_PROTOCOLS_STR, "http,https");
    libcurl()->curl_easy_setopt(curl, CURLOPT_HTTP_VERSION, (long)CURL_HTTP_VERSION_1_1);
    libcurl()->curl_easy_setopt(curl, CURLOPT_PATH_AS_IS, 1L);
    libcurl()->curl_easy_setopt(curl, CURLOPT_MAXCONNECTS, (long)KEPT_CONNECTIONS);
    libcurl()->curl_easy_setopt(curl, CURLOPT_TCP_KEEPALIVE, 1L);
    libcurl()->curl_easy_setopt(curl, CURLOPT_USERAGENT, "grapnel/" PACKAGE_VERSION);
    libcurl()->curl_easy_setopt(curl, CURLOPT_CONNECTTIMEOUT_MS,
                                (long)(call->connect_timeout_ms ? call->connect_timeout_ms : CONNECT_TIMEOUT_MS));
    libcurl()->curl_easy_setopt(curl, CURLOPT_CUSTOMREQUEST, call->method);
    if (call->body) {
        libcurl()->curl_easy_setopt(curl, CURLOPT_POSTFIELDSIZE_LARGE, (curl_off_t)call->body->len);
        libcurl()->curl_easy_setopt(curl, CURLOPT_POSTFIELDS, gr_buf_text(call->body));
    }
    libcurl()->curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, receive);
    libcurl()->curl_easy_setopt(curl, CURLOPT_WRITEDATA, receiver);
    libcurl()->curl_easy_setopt(curl, CURLOPT_XFERINFOFUNCTION, check_progress);
    libcurl()->curl_easy_setopt(curl, CURLOPT_XFERINFODATA, receiver);
    libcurl()->curl_easy_setopt(curl, CURLOPT_NOPROGRESS, 0L);
}

/* libcurl borrows the two lists, so they must outlive the transfer. */
static bool set_options(CURL *curl, const struct gr_http_call *call, struct curl_slist **headers,
                        struct curl_slist **route, gr_error *err)
{
    set_tls(curl, &call->tls);
    if (!set_url(curl, call, route, err))
        return false;
    if (!set_proxy(curl, call, err))
        return false;
    return set_headers(curl, call->headers, headers, err);
}

static void copy_headers(CURL *curl, struct gr_http_reply *reply)
{
    const int last_request = -1;
    struct curl_header *received = libcurl()->curl_easy_nextheader(curl, CURLH_HEADER, last_request, NULL);
    while (received) {
        struct gr_http_header *header = gr_append(reply->headers, reply->header_count);
        if (!header)
            return;
        header->name = gr_text_copy(received->name);
        header->value = gr_text_copy(received->value);
        received = libcurl()->curl_easy_nextheader(curl, CURLH_HEADER, last_request, received);
    }
}

/* For the usual failures libcurl's own words count milliseconds. Errors end up in conditions, which must not change
 * from one attempt to the next, so those get fixed words. */
static bool fail_transfer(CURLcode result, const char *detail, gr_error *err)
{
    switch (result) {
    case CURLE_OPERATION_TIMEDOUT:
        return gr_fail(err, GR_TIMEOUT, NO_REPLY);
    case CURLE_COULDNT_CONNECT:
        return gr_fail(err, GR_UNAVAILABLE, "cannot connect");
    case CURLE_ABORTED_BY_CALLBACK:
        return gr_fail(err, GR_UNAVAILABLE, "grapnel is stopping");
    case CURLE_WRITE_ERROR:
        return gr_fail(err, GR_UNAVAILABLE, "the reply is over %zu bytes (--max-reply)", gr_bounds.reply_bytes);
    default:
        return gr_fail(err, GR_UNAVAILABLE, "%s", gr_or(detail, libcurl()->curl_easy_strerror(result)));
    }
}

static bool perform(CURL *curl, int64_t timeout_ms, struct gr_http_reply *reply, gr_error *err)
{
    char detail[CURL_ERROR_SIZE] = "";
    libcurl()->curl_easy_setopt(curl, CURLOPT_TIMEOUT_MS, (long)timeout_ms);
    libcurl()->curl_easy_setopt(curl, CURLOPT_ERRORBUFFER, detail);
    CURLcode result = libcurl()->curl_easy_perform(curl);
    libcurl()->curl_easy_setopt(curl, CURLOPT_ERRORBUFFER, NULL);

    long code = 0;
    libcurl()->curl_easy_getinfo(curl, CURLINFO_RESPONSE_CODE, &code);
    reply->code = (int)code;
    copy_headers(curl, reply);

    if (reply->body.failed)
        return gr_fail_memory(err);
    if (result != CURLE_OK)
        return fail_transfer(result, detail, err);
    return true;
}

static bool transfer(CURL *curl, const struct gr_http_call *call, int64_t timeout_ms, struct gr_http_reply *reply,
                     gr_error *err)
{
    gr_cleanup(free_lines) struct curl_slist *headers = NULL;
    gr_cleanup(free_lines) struct curl_slist *route = NULL;
    struct receiver receiver = {.curl = curl, .call = call, .body = &reply->body};
    set_transfer(curl, call, &receiver);

    bool succeeded = set_options(curl, call, &headers, &route, err);
    if (succeeded)
        succeeded = perform(curl, timeout_ms, reply, err);
    libcurl()->curl_easy_reset(curl);
    return succeeded || receiver.has_had_enough;
}

bool gr_http_send(const struct gr_http_call *call, struct gr_http_reply *reply, gr_error *err)
{
    gr_http_reply_free(reply);
    int64_t timeout_ms = call->deadline - gr_now_ms();
    if (timeout_ms <= 0)
        return gr_fail(err, GR_TIMEOUT, "the deadline has passed");

    CURL *curl = get_handle();
    if (!curl || gr_memory_failed())
        return gr_fail_memory(err);
    if (!call->uses_circuit_breaker)
        return transfer(curl, call, timeout_ms, reply, err);

    struct breaker_permit permit;
    if (!gr_breaker_allow(call->url, &permit))
        return gr_fail(err, GR_TIMEOUT, NO_REPLY);
    bool succeeded = transfer(curl, call, timeout_ms, reply, err);
    gr_breaker_record(permit, !succeeded && err->kind == GR_TIMEOUT);
    return succeeded;
}

const char *gr_http_get_header(const struct gr_http_reply *reply, const char *name)
{
    const char *value = NULL;
    gr_each_of(header, reply->headers, reply->header_count)
        if (strcasecmp(gr_or(header->name, ""), name) == 0)
            value = header->value;
    return gr_or(value, "");
}

/* libcurl has CURLINFO_RETRY_AFTER, but that cannot tell an absent header from one that says 0. */
int64_t gr_http_retry_after_ms(const struct gr_http_reply *reply)
{
    const char *header = gr_http_get_header(reply, "Retry-After");
    int64_t seconds;
    if (gr_parse_int(header, 0, INT64_MAX / GR_SECOND, &seconds))
        return seconds * GR_SECOND;

    time_t date = libcurl()->curl_getdate(header, NULL);
    if (date < 0)
        return -1;
    seconds = date - gr_unix_now();
    return MAX(seconds, 0) * GR_SECOND;
}
