#include <grapnel/base/bounds.h>
#include <grapnel/base/clock.h>
#include <grapnel/base/thread.h>
#include <grapnel/net/address.h>
#include <grapnel/net/http.h>

#include "circuit_breaker.h"

#include <curl/curl.h>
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
    curl_easy_cleanup(ending);
}

static void start_library(void)
{
    curl_global_init(CURL_GLOBAL_DEFAULT);
    pthread_key_create(&handle_key, close_handle);
}

static CURL *get_handle(void)
{
    pthread_once(&once, start_library);
    if (!handle) {
        handle = curl_easy_init();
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
    gr_buf_free(&reply->headers);
    gr_buf_free(&reply->body);
    reply->code = 0;
}

static void close_url(CURLU **url)
{
    curl_url_cleanup(*url);
}

/* One part of url, after its host is replaced if new_host is set. */
static char *url_part_new(const char *url, CURLUPart part, const char *new_host)
{
    gr_cleanup(close_url) CURLU *parsed = curl_url();
    char *text = NULL;
    if (!parsed || !url || curl_url_set(parsed, CURLUPART_URL, url, 0) ||
        (new_host && curl_url_set(parsed, CURLUPART_HOST, new_host, 0)) ||
        curl_url_get(parsed, part, &text, 0))
        return NULL;
    char *copy = gr_text_copy(text);
    curl_free(text);
    return copy;
}

char *gr_url_host_new(const char *url)
{
    gr_autofree char *host = url_part_new(url, CURLUPART_HOST, NULL);
    if (host && *host == '[')
        return gr_format_new("%.*s", (int)strlen(host) - 2, host + 1);
    return gr_steal(host);
}

bool gr_url_is_loopback(const char *url)
{
    gr_autofree char *host = gr_url_host_new(url);
    struct gr_address address;
    return gr_is_one_of(host, "localhost", "::1") ||
           (gr_parse_ip(host, &address) && address.family == 4 && address.bytes[0] == 127);
}

static size_t collect(char *data, size_t size, size_t count, void *into)
{
    struct gr_buf *buf = into;
    if (buf->len + size * count > gr_bounds.reply_bytes)
        return 0;
    gr_buf_add(buf, data, size * count);
    return buf->failed ? 0 : size * count;
}

static void set_pem(CURL *curl, CURLoption option, const char *pem)
{
    if (!gr_is_empty(pem))
        curl_easy_setopt(curl, option, (&(struct curl_blob){(void *)pem, strlen(pem), CURL_BLOB_COPY}));
}

static void set_tls(CURL *curl, const struct gr_http_tls *tls)
{
    curl_easy_setopt(curl, CURLOPT_SSLVERSION, (long)CURL_SSLVERSION_TLSv1_2);
    curl_easy_setopt(curl, CURLOPT_SSL_VERIFYPEER, tls->insecure ? 0L : 1L);
    curl_easy_setopt(curl, CURLOPT_SSL_VERIFYHOST, tls->insecure ? 0L : 2L);
    set_pem(curl, CURLOPT_CAINFO_BLOB, tls->ca);
    set_pem(curl, CURLOPT_SSLCERT_BLOB, tls->certificate);
    set_pem(curl, CURLOPT_SSLKEY_BLOB, tls->key);
    curl_easy_setopt(curl, CURLOPT_KEYPASSWD, ""); /* or OpenSSL would prompt */
    if (!gr_is_empty(tls->ca) || tls->insecure) {
        curl_easy_setopt(curl, CURLOPT_CAINFO, NULL);
        curl_easy_setopt(curl, CURLOPT_CAPATH, NULL); /* searched even beside a blob */
    }
}

static void free_lines(struct curl_slist **lines)
{
    curl_slist_free_all(*lines);
}

static bool add_line(struct curl_slist **lines, const char *line)
{
    struct curl_slist *longer = curl_slist_append(*lines, line);
    if (longer)
        *lines = longer;
    return longer != NULL;
}

static bool set_headers(CURL *curl, const char *const *headers, struct curl_slist **lines, gr_error *err)
{
    for (; headers && *headers; headers++) {
        if (strpbrk(*headers, "\r\n"))
            return gr_fail(err, GR_INVALID, "the header %.*s holds a line break",
                           (int)strcspn(*headers, ":"), *headers);
        if (**headers && !add_line(lines, *headers))
            return gr_fail_memory(err);
    }
    if (!add_line(lines, "Expect:"))
        return gr_fail_memory(err);
    curl_easy_setopt(curl, CURLOPT_HTTPHEADER, *lines);
    return true;
}

/* curl verifies the URL's host, so the name to verify goes there, and the real
 * host becomes the place to connect to. */
static bool set_url(CURL *curl, const struct gr_http_call *call, struct curl_slist **route, gr_error *err)
{
    if (gr_is_empty(call->tls.server_name)) {
        curl_easy_setopt(curl, CURLOPT_URL, call->url);
        return true;
    }
    gr_autofree char *host = url_part_new(call->url, CURLUPART_HOST, NULL);
    gr_autofree char *url = url_part_new(call->url, CURLUPART_URL, call->tls.server_name);
    gr_autofree char *target = host ? gr_format_new("::%s:", host) : NULL;
    if (!url || !target || !add_line(route, target))
        return gr_fail(err, GR_INVALID, "cannot use the TLS server name %s", call->tls.server_name);
    curl_easy_setopt(curl, CURLOPT_URL, url);
    curl_easy_setopt(curl, CURLOPT_CONNECT_TO, *route);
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
        curl_easy_setopt(curl, CURLOPT_NOPROXY, ""); /* as in kubectl, NO_PROXY limits only the environment's proxy */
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
    if (!proxy || curl_easy_setopt(curl, CURLOPT_PROXY, proxy) != CURLE_OK)
        return gr_fail_memory(err);
    return true;
}

static void set_transfer(CURL *curl, const struct gr_http_call *call, struct gr_http_reply *reply)
{
    curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L);
    curl_easy_setopt(curl, CURLOPT_PROTOCOLS_STR, "http,https");
    curl_easy_setopt(curl, CURLOPT_HTTP_VERSION, (long)CURL_HTTP_VERSION_1_1);
    curl_easy_setopt(curl, CURLOPT_PATH_AS_IS, 1L);
    curl_easy_setopt(curl, CURLOPT_MAXCONNECTS, (long)KEPT_CONNECTIONS);
    curl_easy_setopt(curl, CURLOPT_TCP_KEEPALIVE, 1L);
    curl_easy_setopt(curl, CURLOPT_USERAGENT, "grapnel/" PACKAGE_VERSION);
    curl_easy_setopt(curl, CURLOPT_CONNECTTIMEOUT_MS,
                     (long)(call->connect_timeout_ms ? call->connect_timeout_ms : CONNECT_TIMEOUT_MS));
    curl_easy_setopt(curl, CURLOPT_CUSTOMREQUEST, call->method);
    if (call->body) {
        curl_easy_setopt(curl, CURLOPT_POSTFIELDSIZE_LARGE, (curl_off_t)call->body->len);
        curl_easy_setopt(curl, CURLOPT_POSTFIELDS, gr_buf_text(call->body));
    }
    curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, collect);
    curl_easy_setopt(curl, CURLOPT_WRITEDATA, &reply->body);
    curl_easy_setopt(curl, CURLOPT_HEADERFUNCTION, collect);
    curl_easy_setopt(curl, CURLOPT_HEADERDATA, &reply->headers);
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

static bool perform(CURL *curl, int64_t timeout_ms, struct gr_http_reply *reply, gr_error *err)
{
    char detail[CURL_ERROR_SIZE] = "";
    long code = 0;
    curl_easy_setopt(curl, CURLOPT_TIMEOUT_MS, (long)timeout_ms);
    curl_easy_setopt(curl, CURLOPT_ERRORBUFFER, detail);
    CURLcode result = curl_easy_perform(curl);
    curl_easy_setopt(curl, CURLOPT_ERRORBUFFER, NULL);
    curl_easy_getinfo(curl, CURLINFO_RESPONSE_CODE, &code);
    reply->code = (int)code;
    /* For the usual failures curl's own words count milliseconds. These end up in
     * conditions, which must not change from one attempt to the next. */
    switch (result) {
    case CURLE_OK:
        return true;
    case CURLE_OPERATION_TIMEDOUT:
        return gr_fail(err, GR_TIMEOUT, NO_REPLY);
    case CURLE_COULDNT_CONNECT:
        return gr_fail(err, GR_UNAVAILABLE, "cannot connect");
    case CURLE_WRITE_ERROR:
        if (gr_memory_failed())
            return gr_fail_memory(err);
        return gr_fail(err, GR_UNAVAILABLE, "the reply is over %zu bytes (--max-reply)", gr_bounds.reply_bytes);
    default:
        return gr_fail(err, GR_UNAVAILABLE, "%s", gr_or(detail, curl_easy_strerror(result)));
    }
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
    struct turn turn = {0};
    if (call->yields && !gr_turn_begin(call->url, &turn))
        return gr_fail(err, GR_TIMEOUT, NO_REPLY);

    gr_cleanup(free_lines) struct curl_slist *headers = NULL;
    gr_cleanup(free_lines) struct curl_slist *route = NULL;
    set_transfer(curl, call, reply);
    bool ok = set_options(curl, call, &headers, &route, err);
    if (ok)
        ok = perform(curl, timeout_ms, reply, err);
    curl_easy_reset(curl); /* keeps the connections */
    if (call->yields)
        gr_turn_end(turn, !ok && err->kind == GR_TIMEOUT);
    return ok;
}

const char *gr_http_header(const struct gr_http_reply *reply, const char *name, char *out, size_t size)
{
    size_t len = strlen(name);
    *out = '\0';
    for (const char *line = gr_buf_text(&reply->headers); (line = strchr(line, '\n'));) {
        line++;
        if (strncasecmp(line, name, len) != 0 || line[len] != ':')
            continue;
        const char *value = line + len + 1 + strspn(line + len + 1, " \t");
        gr_print(out, size, "%.*s", (int)strcspn(value, "\r\n"), value);
    }
    return out;
}

int64_t gr_http_retry_after_ms(const struct gr_http_reply *reply)
{
    char header[64];
    gr_http_header(reply, "Retry-After", header, sizeof header);
    int64_t seconds;
    if (gr_parse_int(header, 0, INT64_MAX / GR_SECOND, &seconds))
        return seconds * GR_SECOND;

    time_t date = curl_getdate(header, NULL);
    if (date < 0)
        return -1;
    seconds = date - gr_unix_now();
    return seconds > 0 ? seconds * GR_SECOND : 0;
}
