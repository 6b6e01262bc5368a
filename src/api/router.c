#include <grapnel/api/status.h>
#include <grapnel/base/cache.h>
#include <grapnel/base/clock.h>
#include <grapnel/json/text.h>

#include "exchange.h"

#include <strings.h>

#define USUAL_REVIEW_TIMEOUT (10 * GR_SECOND)   /* that of a registration, for a caller that names none */
#define LONGEST_REVIEW_TIMEOUT (30 * GR_SECOND) /* the most that Kubernetes allows */
#define TIME_ON_IO_THREAD_MS 10                 /* other connections wait meanwhile */
enum {
    CACHED_CALLERS = 1024,
    LARGEST_BODY_ON_IO_THREAD = 256 << 10 /* the reader cannot be interrupted, and takes milliseconds for this */
};

static bool admit(struct exchange *x, gr_error *err);
static bool observe(struct exchange *x, gr_error *err);
static bool health(struct exchange *x, gr_error *err);
static bool readiness(struct exchange *x, gr_error *err);
static bool metrics(struct exchange *x, gr_error *err);

static const struct route routes[] = {
    {"POST", "/mutate/fail", admit, GR_LOOKUP_LANE, GR_MUTATES, .policies = GR_FAILING},
    {"POST", "/validate/fail", admit, GR_LOOKUP_LANE, GR_VALIDATES, .policies = GR_FAILING},
    {"POST", "/mutate/ignore", admit, GR_LOOKUP_LANE, GR_MUTATES, .policies = GR_IGNORING},
    {"POST", "/validate/ignore", admit, GR_LOOKUP_LANE, GR_VALIDATES, .policies = GR_IGNORING},
    {"POST", "/mutate/fail/*", admit, GR_LOOKUP_LANE, GR_MUTATES, .policies = GR_FAILING},
    {"POST", "/validate/fail/*", admit, GR_LOOKUP_LANE, GR_VALIDATES, .policies = GR_FAILING},
    {"POST", "/mutate/ignore/*", admit, GR_LOOKUP_LANE, GR_MUTATES, .policies = GR_IGNORING},
    {"POST", "/validate/ignore/*", admit, GR_LOOKUP_LANE, GR_VALIDATES, .policies = GR_IGNORING},
    {"POST", "/mutate", admit, GR_LOOKUP_LANE, GR_MUTATES, .policies = GR_ALL_POLICIES},
    {"POST", "/validate", admit, GR_LOOKUP_LANE, GR_VALIDATES, .policies = GR_ALL_POLICIES},
    {"POST", "/observe", observe, .lane = GR_LOOKUP_LANE},
    {"POST", "/v1/reconcile", gr_route_reconcile, .lane = GR_CALL_LANE},
    {"POST", "/v1/patch", gr_route_patch, .lane = GR_CALL_LANE},
    {"POST", "/metacontroller/*/sync", gr_route_metacontroller, .lane = GR_CALL_LANE},
    {"POST", "/metacontroller/*/finalize", gr_route_metacontroller, .lane = GR_CALL_LANE},
    {"GET", "/healthz", health, .lane = GR_NO_LANE},
    {"GET", "/readyz", readiness, .lane = GR_NO_LANE},
    {"GET", "/metrics", metrics, .lane = GR_NO_LANE},
};

static struct gr_metric requests = {
    .name = "grapnel_http_requests_total",
    .help = "Requests answered, by route and class of status.",
    .labels = GR_STRINGS("route"),
    .slot_label = "code",
    .slots = GR_STRINGS("2xx", "4xx", "5xx"),
};
static struct gr_metric durations = {
    .name = "grapnel_http_request_duration_seconds",
    .help = "From a request's last byte to its answer, by route.",
    .type = GR_HISTOGRAM,
    .labels = GR_STRINGS("route"),
};

struct meters {
    struct gr_series *requests, *durations;
};

struct gr_api {
    struct gr_engine *engine;
    struct gr_api_options options;
    struct callers callers;
    atomic_bool draining;
    struct meters meters[GR_COUNT(routes)];
};

/* The exchange is first, so that a route's function can reach the rest. */
struct dispatch {
    struct exchange x;
    struct gr_api *api;
    const struct meters *meters; /* NULL unless the route is in the table */
};

static struct meters find_meters(const char *route)
{
    return (struct meters){gr_get_series(&requests, GR_STRINGS(route)), gr_get_series(&durations, GR_STRINGS(route))};
}

/* The variants of a webhook count as that webhook, so a dashboard keeps its series when a rule brings one into use. */
static struct gr_name label_of(const struct route *route)
{
    struct gr_name label;
    size_t len = strlen(route->path);
    if (route->handle == admit && gr_ends_with(route->path, "/*"))
        len -= strlen("/*");
    gr_print(label.text, sizeof label.text, "%.*s", (int)len, route->path);
    return label;
}

struct gr_api *gr_api_new(struct gr_engine *engine, struct gr_api_options options)
{
    struct gr_api *api = gr_new(struct gr_api);
    if (!api)
        return NULL;
    api->engine = engine;
    api->options = options;
    api->callers = (struct callers){gr_json_cache_new(CACHED_CALLERS, 0), options.auth_life_ms};
    for (size_t i = 0; i < GR_COUNT(routes); i++)
        api->meters[i] = find_meters(label_of(&routes[i]).text);
    return api;
}

void gr_api_free(struct gr_api *api)
{
    if (api)
        gr_cache_free(api->callers.answers);
    free(api);
}

void gr_api_begin_drain(struct gr_api *api)
{
    api->draining = true;
}

bool gr_api_is_draining(const struct gr_api *api)
{
    return api->draining;
}

static bool admit(struct exchange *x, gr_error *err)
{
    struct gr_admission admission = {
        .setup = x->setup,
        .kube = &x->kube,
        .webhook = {.role = x->route.role, .policies = x->route.policies},
    };
    if (*x->name && !gr_webhook_parse_variant(&admission.webhook, x->name))
        return gr_fail(err, GR_NOT_FOUND, "no route is at %.200s", x->request->path);
    return gr_admit(&admission, x->request->body, x->request->body_len, &x->response->body, err);
}

static bool observe(struct exchange *x, gr_error *err)
{
    return gr_observe(x->engine, x->request->body, x->request->body_len, &x->response->body, err);
}

static bool health(struct exchange *x, GR_UNUSED gr_error *err)
{
    x->response->content_type = "text/plain";
    gr_buf_add_text(&x->response->body, "ok\n");
    return true;
}

/* The cluster plays no part: reviews that need no lookup are answered without it. */
static bool readiness(struct exchange *x, gr_error *err)
{
    return ((struct dispatch *)x)->api->draining ? gr_fail(err, GR_UNAVAILABLE, "grapnel is stopping") : health(x, err);
}

static bool metrics(struct exchange *x, GR_UNUSED gr_error *err)
{
    x->response->content_type = "text/plain; version=0.0.4; charset=utf-8";
    gr_metrics_write(&x->response->body);
    return true;
}

static bool is_at(struct exchange *x, const char *pattern)
{
    const char *path = x->request->path, *star = strchr(pattern, '*');
    if (!star || strncmp(path, pattern, (size_t)(star - pattern)) != 0)
        return gr_streq(path, pattern);
    path += star - pattern;
    size_t len = strcspn(path, "/");
    if (!len || len >= sizeof x->name || !gr_streq(path + len, star + 1))
        return false;
    *(char *)mempcpy(x->name, path, len) = '\0';
    return true;
}

/* Leaves the route zeroed if there is none. */
static void find_route(struct dispatch *d)
{
    struct exchange *x = &d->x;
    for (size_t i = 0; i < GR_COUNT(routes); i++)
        if (is_at(x, routes[i].path) && (!x->request->probes_only || routes[i].lane == GR_NO_LANE)) {
            x->route = routes[i];
            d->meters = &d->api->meters[i];
            return;
        }
    for (size_t i = 0; x->setup && !x->request->probes_only && i < x->setup->unit_count; i++)
        for (const struct gr_operation_row *row = x->setup->units[i]->handler->operations; row && row->run; row++)
            if (is_at(x, row->route))
                x->route = (struct route){row->method, row->route, gr_route_operation, GR_CALL_LANE, .operation = row};
}

static void finish(const struct dispatch *d)
{
    struct gr_response *response = d->x.response;
    struct meters meters = d->meters ? *d->meters : find_meters(gr_or(d->x.route.path, "unknown"));
    int code = response->code;
    /* A caller that came back before our own pause has ended would only be refused again. */
    int64_t pause_ms = d->x.kube.session ? d->x.kube.session->retry_after_ms : 0;
    if (code >= 400)
        gr_print(response->retry_after, sizeof response->retry_after, "%d", (int)((pause_ms - 1) / GR_SECOND + 1));
    const struct {
        int code;
        const char *name, *value;
    } headers[] = {
        {401, "WWW-Authenticate", "Bearer"},
        {405, "Allow", d->x.route.method},
        {429, "Retry-After", response->retry_after},
        {503, pause_ms ? "Retry-After" : NULL, response->retry_after},
    };
    response->header = NULL;
    for (size_t i = 0; i < GR_COUNT(headers); i++)
        if (headers[i].code == code) {
            response->header = headers[i].name;
            response->header_value = headers[i].value;
        }
    gr_series_count(meters.requests, code >= 500 ? 2 : code >= 400);
    gr_series_observe(meters.durations, gr_now_ns() - d->x.request->received_ns);
}

static void refuse(struct dispatch *d, int code, const char *message)
{
    gr_buf_free(&d->x.response->body);
    d->x.response->content_type = "application/json";
    gr_respond(&d->x, code, gr_status_new(code, message));
    finish(d);
}

static void refuse_for_memory(struct dispatch *d)
{
    const char *problem = gr_memory_problem();
    gr_session_end(d->x.kube.session); /* which leaves room for the answer */
    gr_memory_begin();
    refuse(d, 500, problem);
}

void gr_api_refuse(struct gr_api *api, const struct gr_request *request, struct gr_response *response, int code,
                   const char *fmt, ...)
{
    char message[256];
    va_list args;
    va_start(args, fmt);
    gr_vprint(message, sizeof message, fmt, args);
    va_end(args);
    struct dispatch d = {.x = {.request = request, .response = response}, .api = api};
    find_route(&d);
    refuse(&d, code, message);
}

static bool fail_with(gr_error *err, int code)
{
    err->code = code;
    return false;
}

static bool check_form(const struct exchange *x, gr_error *err)
{
    static const char json[] = "application/json";
    const char *method = x->request->method, *type = gr_or(x->request->content_type, "");
    if (!x->route.path)
        return gr_fail(err, GR_NOT_FOUND, "no route is at %.200s", x->request->path);
    if (!gr_streq(x->route.method, gr_streq(method, "HEAD") ? "GET" : method))
        return gr_fail(err, GR_INVALID, "%s takes %s, not %.20s", x->route.path, x->route.method, method) ||
               fail_with(err, 405);
    if (gr_streq(method, "POST") &&
        (strncasecmp(type, json, sizeof json - 1) != 0 || !strchr("; ", type[sizeof json - 1])))
        return gr_fail(err, GR_INVALID, "Content-Type must be %s, not \"%.100s\"", json, type) || fail_with(err, 415);
    return true;
}

static bool check_reviewer(struct dispatch *d, gr_error *err)
{
    const char *const *names = d->api->options.admission_clients;
    if (!names || !*names)
        return true;
    const char *name = gr_get_str(gr_authenticate(d->x.callers, &d->x.kube, d->x.request, err), "username");
    return name && (gr_index_of(name, names) >= 0 ||
                    gr_fail(err, GR_FORBIDDEN, "user \"%s\" is not the --admission-client-name", name));
}

/* An unknown parameter is refused: a misspelt dryRun would otherwise write. */
static bool read_query(struct exchange *x, gr_error *err)
{
    struct gr_session *session = x->kube.session;
    gr_autofree char *query = gr_text_copy(x->request->query);
    for (char *rest = query, *pair; (pair = strsep(&rest, "&"));) {
        int64_t ns;
        if (gr_streq(pair, "dryRun=All")) {
            session->dry_run = true;
        } else if (gr_starts_with(pair, "timeout=") && gr_parse_duration(pair + strlen("timeout="), &ns) && ns > 0) {
            int64_t asked = x->request->received_ns / 1000000 + ns / 1000000;
            session->deadline = asked < session->deadline ? asked : session->deadline;
        } else if (*pair) {
            return gr_fail(err, GR_INVALID, "the query takes dryRun=All and timeout=DURATION, not \"%.100s\"", pair);
        }
    }
    return true;
}

/* The API server says in the query how long it will wait. */
static int64_t review_timeout_ms(const struct gr_request *request)
{
    const char *parameter = strstr(gr_or(request->query, ""), "timeout=");
    if (!parameter)
        return USUAL_REVIEW_TIMEOUT;

    char text[32];
    const char *value = parameter + strlen("timeout=");
    size_t len = strcspn(value, "&");
    if (len >= sizeof text)
        return USUAL_REVIEW_TIMEOUT;
    *(char *)mempcpy(text, value, len) = '\0';

    int64_t ns;
    if (!gr_parse_duration(text, &ns) || ns <= 0)
        return USUAL_REVIEW_TIMEOUT;
    int64_t ms = ns / 1000000;
    return ms < LONGEST_REVIEW_TIMEOUT ? ms : LONGEST_REVIEW_TIMEOUT;
}

/* A review ends a little before its caller gives up, so that the cause reaches the user. Its lookups end
 * earlier still, which leaves time for the rules that need none. */
static void limit_review(struct gr_session *session, const struct gr_request *request)
{
    int64_t received_ms = request->received_ns / 1000000;
    int64_t timeout_ms = review_timeout_ms(request);
    session->deadline = received_ms + timeout_ms * 8 / 10;
    session->stop_at = received_ms + timeout_ms * 9 / 10;
    if (!request->may_block)
        session->yield_at = received_ms + TIME_ON_IO_THREAD_MS;
}

static bool open_call(struct exchange *x, gr_error *err)
{
    const struct gr_request *request = x->request;
    if (!request->may_block && (request->peer || request->authorization)) {
        x->kube.session->deferral = GR_NEEDS_NETWORK;
        return gr_fail(err, GR_UNAVAILABLE, "calls have their own threads");
    }
    if (!read_query(x, err))
        return false;
    x->user = gr_authenticate(x->callers, &x->kube, request, err);
    if (x->user && request->body_len)
        x->body = gr_put_in_session(&x->kube, gr_json_read_new(request->body, request->body_len, NULL, err));
    return gr_memory_failed() ? gr_fail_memory(err) : x->user && (x->body || !request->body_len);
}

enum gr_lane gr_api_handle(struct gr_api *api, const struct gr_request *request, struct gr_response *response)
{
    gr_memory_begin();
    gr_buf_free(&response->body);
    *response = (struct gr_response){.code = 200, .content_type = "application/json"};
    gr_auto_setup *setup = gr_engine_setup_new(api->engine);
    gr_auto_session session = {.must_not_block = !request->may_block};
    struct dispatch d = {
        .x = {request, response, .engine = api->engine, .setup = setup, .callers = &api->callers},
        .api = api,
    };
    d.x.kube = gr_engine_open(api->engine, &session);
    find_route(&d);
    enum gr_lane lane = d.x.route.lane;
    if (lane == GR_CALL_LANE)
        session.deadline = request->received_ns / 1000000 + api->options.call_timeout_ms;
    else
        limit_review(&session, request);
    if (lane == GR_LOOKUP_LANE && !request->may_block && request->body_len > LARGEST_BODY_ON_IO_THREAD) {
        response->code = 0;
        return GR_COSTLY_LANE;
    }

    gr_error err;
    bool ok = check_form(&d.x, &err) && (lane != GR_LOOKUP_LANE || check_reviewer(&d, &err)) &&
              (lane != GR_CALL_LANE || open_call(&d.x, &err)) && d.x.route.handle(&d.x, &err);
    if (gr_memory_failed()) {
        refuse_for_memory(&d);
    } else if (session.deferral != GR_NOT_DEFERRED && !request->may_block) {
        response->code = 0;
        return session.deferral == GR_NEEDS_TIME ? GR_COSTLY_LANE : lane;
    } else if (ok) {
        finish(&d);
    } else {
        refuse(&d, err.code ? err.code : gr_status_code(err.kind), err.text);
    }
    return GR_NO_LANE;
}
