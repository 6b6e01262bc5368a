/* A pause covers the reads of one resource, or its writes, and not the whole cluster. An API
 * server throttles a single resource for as long as it cannot fill its cache of it, as when a
 * conversion webhook is down. That must not fail the lookups of every review. A server that
 * refuses everything pauses each resource at its first request. */
#include <grapnel/base/clock.h>
#include <grapnel/base/log.h>
#include <grapnel/base/thread.h>

#include "throttle.h"

#define PAUSE_WITHOUT_HEADER GR_SECOND
/* Any admission webhook can make the server send Retry-After, so it is not trusted without limit. */
#define LONGEST_PAUSE (10 * GR_MINUTE)
enum {
    MAX_PAUSES = 256,
    CANCEL_POLL_MS = 100
};

struct scope {
    char text[384];
};

struct pause {
    struct scope scope;
    int64_t until;
    gr_error refusal;
};

struct gr_throttle {
    pthread_mutex_t lock;
    struct pause *pauses;
    size_t count;
    int64_t next_warning;

    int64_t interval_ns;  /* between requests at the limit; 0 for no limit */
    int64_t next_turn_ns; /* when the next request may go; up to a second in the past, which allows a burst */
};

struct gr_throttle *gr_throttle_new(void)
{
    struct gr_throttle *throttle = gr_new(struct gr_throttle);
    if (throttle)
        pthread_mutex_init(&throttle->lock, NULL);
    return throttle;
}

void gr_throttle_free(struct gr_throttle *throttle)
{
    if (throttle)
        free(throttle->pauses);
    free(throttle);
}

void gr_throttle_limit(struct gr_throttle *throttle, int64_t per_second)
{
    gr_hold(&throttle->lock);
    throttle->interval_ns = per_second ? GR_SECOND * GR_NS_PER_MS / per_second : 0;
}

int64_t gr_pause_asked_ms(const struct gr_http_reply *reply)
{
    /* As in client-go. On a 409 the header concerns only that one name. */
    if (reply->code != 429 && reply->code < 500)
        return -1;
    int64_t asked = gr_http_retry_after_ms(reply);
    if (asked < 0 && reply->code == 429)
        return PAUSE_WITHOUT_HEADER;
    return MIN(asked, LONGEST_PAUSE);
}

/* Passes over up to count segments of a path, and never into its query. */
static const char *skip_segments(const char *path, int count)
{
    for (; count > 0 && *path == '/'; count--)
        path += 1 + strcspn(path + 1, "/?");
    return path;
}

/* Such as "reads of /apis/apps/v1/deployments": the path without its namespace, name and query. */
static struct scope scope_of(const struct gr_kube_request *request)
{
    const char *path = request->path;
    const char *version_end = skip_segments(path, gr_starts_with(path, "/apis/") ? 3 : 2);
    const char *resource = version_end;
    const char *after_namespace = skip_segments(version_end, 2);
    if (gr_starts_with(version_end, "/namespaces/") && *after_namespace == '/')
        resource = after_namespace;
    const char *resource_end = skip_segments(resource, 1);

    struct scope scope;
    gr_print(scope.text, sizeof scope.text, "%s of %.*s%.*s", gr_streq(request->method, "GET") ? "reads" : "writes",
             (int)(version_end - path), path, (int)(resource_end - resource), resource);
    return scope;
}

static struct pause *find(const struct gr_throttle *throttle, const struct scope *scope)
{
    gr_each_of(pause, throttle->pauses, throttle->count)
        if (gr_streq(pause->scope.text, scope->text))
            return pause;
    return NULL;
}

/* A place for a new pause: that of one which has ended, or when all are taken, which ends first. */
static struct pause *make_room(struct gr_throttle *throttle)
{
    struct pause *first_to_end = throttle->pauses;
    gr_each_of(pause, throttle->pauses, throttle->count)
        if (pause->until < first_to_end->until)
            first_to_end = pause;
    if (first_to_end && (first_to_end->until <= gr_now_ms() || throttle->count == MAX_PAUSES))
        return first_to_end;
    return gr_append(throttle->pauses, throttle->count);
}

void gr_throttle_pause(struct gr_throttle *throttle, const struct gr_kube_request *request, int64_t pause_ms,
                       const gr_error *refusal)
{
    if (!pause_ms)
        return;
    struct scope scope = scope_of(request);
    int64_t until = gr_now_ms() + pause_ms + 1; /* the clock rounds down */

    gr_hold(&throttle->lock);
    struct pause *pause = find(throttle, &scope);
    if (pause && pause->until >= until)
        return;
    if (!pause)
        pause = make_room(throttle);
    if (pause)
        *pause = (struct pause){.scope = scope, .until = until, .refusal = *refusal};
    if (gr_log_is_due(&throttle->next_warning))
        gr_log(GR_LOG_WARN, "an API server asked for a pause", "in", scope.text, "error", refusal->text);
}

/* When the request's pause ends, with its refusal; or 0 if there is none. */
static int64_t get_pause_end(struct gr_throttle *throttle, const struct gr_kube_request *request, gr_error *refusal)
{
    gr_hold(&throttle->lock);
    if (!throttle->count)
        return 0;
    struct scope scope = scope_of(request);
    const struct pause *pause = find(throttle, &scope);
    if (!pause)
        return 0;
    *refusal = pause->refusal;
    return pause->until;
}

/* When a request may go under the limit. A turn that comes after the deadline is left for another. */
static int64_t take_turn(struct gr_throttle *throttle, int64_t deadline)
{
    gr_hold(&throttle->lock);
    int64_t turn_ns = MAX(throttle->next_turn_ns, gr_now_ns() - GR_SECOND * GR_NS_PER_MS);
    if (turn_ns / GR_NS_PER_MS < deadline)
        throttle->next_turn_ns = turn_ns + throttle->interval_ns;
    return turn_ns / GR_NS_PER_MS;
}

/* The wait is short, since each thread has at most one turn waiting. */
static bool wait_for_turn(struct gr_throttle *throttle, int64_t deadline, gr_error *err)
{
    int64_t turn = take_turn(throttle, deadline);
    int64_t left = MIN(turn, deadline) - gr_now_ms();
    if (left <= 0)
        return true;

    gr_sleep_ms(left);
    if (turn >= deadline)
        return gr_fail(err, GR_TIMEOUT, "the request's turn did not come in time (--kube-api-qps)");
    return true;
}

static bool wait_for_pause(struct gr_throttle *throttle, const struct gr_kube_request *request,
                           struct gr_session *session, int64_t deadline, gr_error *err)
{
    for (;;) {
        gr_error refusal;
        int64_t until = get_pause_end(throttle, request, &refusal);
        int64_t left = until - gr_now_ms();
        if (left <= 0)
            return true;

        /* The same words as the server's, so that a condition that quotes them does not change. */
        if (until >= deadline || session->must_not_pause) {
            session->retry_after_ms = left;
            *err = refusal;
            return false;
        }
        if (session->cancelled && *session->cancelled)
            return gr_fail(err, GR_UNAVAILABLE, "grapnel is stopping");
        gr_sleep_ms(MIN(left, CANCEL_POLL_MS));
    }
}

bool gr_throttle_wait(struct gr_throttle *throttle, const struct gr_kube_request *request, struct gr_session *session,
                      int64_t deadline, gr_error *err)
{
    if (!wait_for_pause(throttle, request, session, deadline, err))
        return false;
    return wait_for_turn(throttle, deadline, err);
}
