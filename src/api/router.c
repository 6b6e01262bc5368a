#include <grapnel/api/admission.h>
#include <grapnel/api/router.h>
#include <grapnel/api/status.h>
#include <grapnel/base/clock.h>
#include <grapnel/json/text.h>

#include <strings.h>

/* Under the 10 s that a registration allows, so that the cause reaches the user. */
#define REVIEW_TIMEOUT (8 * GR_SECOND)

struct route;
struct exchange {
    struct gr_api *api;
    const struct route *route;
    const struct gr_request *request;
    struct gr_response *response;
};

struct route {
    const char *method, *path;
    bool (*handle)(const struct exchange *x, gr_error *err);
    enum gr_role role;
    enum gr_policies policies;
};

static bool admit(const struct exchange *x, gr_error *err);
static bool observe(const struct exchange *x, gr_error *err);
static bool health(const struct exchange *x, gr_error *err);
static bool readiness(const struct exchange *x, gr_error *err);
static bool metrics(const struct exchange *x, gr_error *err);

static const struct route routes[] = {
    {"POST", "/mutate/fail", admit, GR_MUTATES, GR_FAILING},
    {"POST", "/validate/fail", admit, GR_VALIDATES, GR_FAILING},
    {"POST", "/mutate/ignore", admit, GR_MUTATES, GR_IGNORING},
    {"POST", "/validate/ignore", admit, GR_VALIDATES, GR_IGNORING},
    {"POST", "/mutate", admit, GR_MUTATES, GR_ALL_POLICIES},
    {"POST", "/validate", admit, GR_VALIDATES, GR_ALL_POLICIES},
    {"POST", "/observe", .handle = observe},
    {"GET", "/healthz", .handle = health},
    {"GET", "/readyz", .handle = readiness},
    {"GET", "/metrics", .handle = metrics},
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

struct gr_api {
    struct gr_engine *engine;
    atomic_bool draining;
    struct {
        struct gr_series *requests, *durations;
    } series[GR_COUNT(routes) + 1]; /* the last is for unknown routes */
};

struct gr_api *gr_api_new(struct gr_engine *engine)
{
    struct gr_api *api = gr_new(struct gr_api);
    for (size_t i = 0; api && i < GR_COUNT(api->series); i++) {
        const char *const *labels = GR_STRINGS(i < GR_COUNT(routes) ? routes[i].path : "unknown");
        api->series[i].requests = gr_get_series(&requests, labels);
        api->series[i].durations = gr_get_series(&durations, labels);
        api->engine = engine;
    }
    return api;
}

void gr_api_free(struct gr_api *api)
{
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

static bool admit(const struct exchange *x, gr_error *err)
{
    gr_auto_setup *setup = gr_engine_setup_new(x->api->engine);
    gr_auto_session session = {
        .must_not_block = !x->request->may_block, .deadline = x->request->received_ns / 1000000 + REVIEW_TIMEOUT};
    struct gr_kube kube = gr_engine_open(x->api->engine, &session);
    struct gr_admission admission = {setup, &kube, x->route->role, .policies = x->route->policies};
    return gr_admit(&admission, x->request->body, x->request->body_len, &x->response->body, err);
}

static bool observe(const struct exchange *x, gr_error *err)
{
    return gr_observe(x->api->engine, x->request->body, x->request->body_len, &x->response->body, err);
}

static bool health(const struct exchange *x, GR_UNUSED gr_error *err)
{
    x->response->content_type = "text/plain";
    gr_buf_add_text(&x->response->body, "ok\n");
    return true;
}

/* The cluster plays no part: reviews that need no lookup are answered without it. */
static bool readiness(const struct exchange *x, gr_error *err)
{
    return x->api->draining ? gr_fail(err, GR_UNAVAILABLE, "grapnel is stopping") : health(x, err);
}

static bool metrics(const struct exchange *x, GR_UNUSED gr_error *err)
{
    x->response->content_type = "text/plain; version=0.0.4; charset=utf-8";
    gr_metrics_write(&x->response->body);
    return true;
}

static const struct route *get_route(const struct gr_request *request)
{
    for (const struct route *route = routes; route < routes + GR_COUNT(routes); route++)
        if (gr_streq(route->path, request->path) && (!request->probes_only || gr_streq(route->method, "GET")))
            return route;
    return NULL;
}

static void count(struct gr_api *api, const struct route *route, const struct gr_request *request, int code)
{
    size_t index = route ? (size_t)(route - routes) : GR_COUNT(routes);
    gr_series_count(api->series[index].requests, code >= 500 ? 2 : code >= 400);
    gr_series_observe(api->series[index].durations, gr_now_ns() - request->received_ns);
}

void gr_api_refuse(struct gr_api *api, const struct gr_request *request, struct gr_response *response, int code,
                   const char *fmt, ...)
{
    char message[sizeof(gr_error)];
    va_list args;
    va_start(args, fmt);
    gr_vprint(message, sizeof message, fmt, args);
    va_end(args);

    const struct route *route = get_route(request);
    json_auto_t *status = gr_status_new(code, message);
    gr_buf_free(&response->body);
    *response = (struct gr_response){.code = code, .content_type = "application/json"};
    response->header = code == 405 ? "Allow" : code == 429 ? "Retry-After"
                                                           : NULL;
    response->header_value = code == 405 && route ? route->method : "1";
    gr_json_write(&response->body, status);
    gr_buf_add_char(&response->body, '\n');
    count(api, route, request, code);
}

static bool is_json(const char *content_type)
{
    static const char wanted[] = "application/json";
    return content_type && strncasecmp(content_type, wanted, sizeof wanted - 1) == 0 &&
           strchr("; ", content_type[sizeof wanted - 1]);
}

static bool takes_method(const struct route *route, const char *method)
{
    return gr_streq(route->method, method) || (gr_streq(method, "HEAD") && gr_streq(route->method, "GET"));
}

enum gr_lane gr_api_handle(struct gr_api *api, const struct gr_request *request, struct gr_response *response)
{
    const struct route *route = get_route(request);
    gr_error err;
    gr_memory_begin();
    gr_buf_free(&response->body);
    *response = (struct gr_response){.code = 200, .content_type = "application/json"};
    if (!route)
        gr_api_refuse(api, request, response, 404, "no route is at %.200s", request->path);
    else if (!takes_method(route, request->method))
        gr_api_refuse(api, request, response, 405, "%s takes %s, not %.20s", route->path, route->method,
                      request->method);
    else if (gr_streq(route->method, "POST") && !is_json(request->content_type))
        gr_api_refuse(api, request, response, 415, "Content-Type must be application/json, not \"%.100s\"",
                      gr_or(request->content_type, ""));
    else if (route->handle(&(struct exchange){api, route, request, response}, &err) &&
             (!gr_memory_failed() || gr_fail_memory(&err)))
        count(api, route, request, response->code);
    else if (err.kind == GR_WOULD_BLOCK)
        return GR_LOOKUP_LANE;
    else
        gr_api_refuse(api, request, response, gr_status_code(err.kind), "%s", err.text);
    return GR_NO_LANE;
}
