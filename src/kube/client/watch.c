/* A watch: list, then stream the changes since, and begin again when that ends. */
#include <grapnel/base/clock.h>
#include <grapnel/base/encoding.h>
#include <grapnel/base/log.h>
#include <grapnel/json/text.h>
#include <grapnel/kube/watch.h>

#include "internal.h"

#include <inttypes.h>

/* The server is asked to end each stream after about this long. That bounds how long a connection
 * which has died in silence can go unnoticed. */
#define STREAM_LIFE GR_MINUTE
#define TIME_TO_OPEN (2 * GR_SECOND) /* after this, a first try no longer counts as under way */

#define FIRST_RETRY_MS 100
#define LONGEST_RETRY GR_SECOND                   /* for a server that is away: little is lost by asking */
#define LONGEST_RETRY_IF_REFUSED (30 * GR_SECOND) /* for a missing right or CRD, which can last */

enum event {
    EVENT_CHANGE,
    EVENT_LIST,
    EVENT_FAILURE
};

static struct gr_metric events = {
    .name = "grapnel_watch_events_total",
    .help = "What happened to watches: changes that they reported, lists to start from, and failures.",
    .slot_label = "event",
    .slots = GR_STRINGS("change", "list", "failure"),
};
static struct gr_metric open_watches = {
    .name = "grapnel_watches_open",
    .help = "Watches that are receiving changes.",
    .type = GR_GAUGE,
};
static pthread_mutex_t open_count_lock = PTHREAD_MUTEX_INITIALIZER;
static int64_t open_count;

struct gr_watch {
    struct gr_watch_options options;
    pthread_t thread;
    atomic_bool is_cancelled;
    _Atomic int64_t starting_until;
    pthread_mutex_t lock; /* only for the wait between tries */
    pthread_cond_t cancelled;

    /* The rest is the thread's own. */
    struct gr_projection *event_fields;
    struct gr_series *events;
    struct gr_buf version; /* of the last change that was handed over; empty if a list is needed */
    bool is_live;
    bool has_warned;
};

/* One try: a list if one is needed, and a stream. */
struct attempt {
    struct gr_watch *watch;
    struct gr_kube kube;
    struct gr_resource resource;
    struct gr_buf line; /* as much of the next event as has come */
    gr_error stream_error;
};

static void count_open(int64_t change)
{
    gr_hold(&open_count_lock);
    open_count += change;
    gr_series_set(gr_get_series(&open_watches, NULL), open_count);
}

static void set_live(struct attempt *attempt, bool is_live)
{
    struct gr_watch *watch = attempt->watch;
    const struct gr_watch_options *options = &watch->options;
    if (watch->is_live != is_live) {
        watch->is_live = is_live;
        if (options->handler->set_live)
            options->handler->set_live(options->context, &attempt->resource, is_live);
        count_open(is_live ? 1 : -1);
    }
    watch->starting_until = 0;
}

static void on_opened(void *argument)
{
    struct attempt *attempt = argument;
    struct gr_watch *watch = attempt->watch;
    set_live(attempt, true);
    if (watch->has_warned)
        gr_log(GR_LOG_INFO, "watching again", "of", gr_describe(watch->options.of).text);
    watch->has_warned = false;
}

static void hand_over(struct attempt *attempt, json_t *object, bool has_left)
{
    const struct gr_watch_options *options = &attempt->watch->options;
    const struct gr_resource *resource = &attempt->resource;
    gr_set_type(object, resource);

    gr_expire_lookups_of(options->cluster, gr_key_in(resource, gr_namespace_of(object), gr_name_of(object)));
    options->handler->change(options->context, resource, object, has_left);
    gr_series_count(attempt->watch->events, EVENT_CHANGE);
}

static bool handle_event(struct attempt *attempt, const struct gr_buf *line, gr_error *err)
{
    struct gr_watch *watch = attempt->watch;
    gr_memory_begin();
    json_auto_t *event = gr_json_read_new(gr_buf_text(line), line->len, watch->event_fields, err);
    if (!event)
        return false;

    /* The usual error is 410: the server no longer has the changes since our version. */
    const char *type = gr_get_text(event, "type");
    json_t *object = gr_edit(event, "object");
    if (gr_streq(type, "ERROR") || !*gr_version_of(object))
        return gr_fail(err, GR_EXPIRED, "%s", gr_or(gr_get_str(object, "message"), "the stream holds no event"));

    if (!gr_streq(type, "BOOKMARK"))
        hand_over(attempt, object, gr_streq(type, "DELETED"));
    if (gr_memory_failed())
        return gr_fail_memory(err);

    gr_buf_free(&watch->version);
    gr_buf_add_text(&watch->version, gr_version_of(object));
    return true;
}

/* Each event is one line. */
static bool on_data(void *argument, const char *data, size_t len)
{
    struct attempt *attempt = argument;
    gr_error *err = &attempt->stream_error;
    const char *end = data + len;
    for (;;) {
        const char *line_end = memchr(data, '\n', (size_t)(end - data));
        gr_buf_add(&attempt->line, data, (size_t)((line_end ? line_end : end) - data));
        if (!gr_check_reply_size(attempt->line.len, err))
            return false;
        if (!line_end)
            return true;

        if (!handle_event(attempt, &attempt->line, err))
            return false;
        gr_buf_free(&attempt->line);
        data = line_end + 1;
    }
}

static bool list(struct attempt *attempt, gr_error *err)
{
    struct gr_watch *watch = attempt->watch;
    const struct gr_watch_options *options = &watch->options;
    gr_auto_buf version = {0};
    if (!options->handler->list(options->context, &attempt->kube, &attempt->resource, &version, err))
        return false;
    if (!version.len)
        return gr_fail(err, GR_INVALID, "its list has no resourceVersion");

    gr_expire_all_lookups(options->cluster);
    gr_buf_add_text(&watch->version, version.data);
    gr_series_count(watch->events, EVENT_LIST);
    return true;
}

static bool stream_changes(struct attempt *attempt, gr_error *err)
{
    struct gr_watch *watch = attempt->watch;
    const struct gr_watch_options *options = &watch->options;
    int64_t life_ms = gr_jitter(STREAM_LIFE);
    attempt->kube.session->call_timeout_ms = life_ms + options->request_timeout_ms;

    gr_auto_buf path = {0};
    if (!gr_kube_add_path(&path, &attempt->resource, options->of.namespace, NULL, err))
        return false;
    gr_buf_printf(&path, "?watch=true&allowWatchBookmarks=true&timeoutSeconds=%" PRId64 "&resourceVersion=",
                  life_ms / GR_SECOND);
    gr_buf_add_url_part(&path, gr_buf_text(&watch->version));
    if (!gr_kube_add_selectors(&path, options->of.name, options->selector, err))
        return false;

    struct gr_http_stream stream = {.opened = on_opened, .receive = on_data, .context = attempt};
    struct gr_kube_request request = {
        .method = "GET",
        .path = gr_buf_text(&path),
        .accept = AS_METADATA("PartialObjectMetadata"),
        .stream = &stream,
    };
    json_auto_t *ended = gr_kube_send_new(&attempt->kube, &request, err);
    gr_buf_free(&attempt->line);
    if (attempt->stream_error.kind != GR_OK)
        *err = attempt->stream_error;
    else if (ended)
        return true;
    return gr_kube_explain(&attempt->kube, "watch", options->of, err);
}

/* Returns once the watch has failed or was cancelled. */
static void run_attempt(struct attempt *attempt, gr_error *err)
{
    struct gr_watch *watch = attempt->watch;
    if (!gr_kube_discover(&attempt->kube, watch->options.of, &attempt->resource, err))
        return;
    if (!watch->version.len && !list(attempt, err))
        return;
    if (watch->starting_until)
        watch->starting_until = gr_now_ms() + TIME_TO_OPEN;

    /* A server that ends each stream at once must not be asked without a pause. */
    for (;;) {
        int64_t began_at = gr_now_ms();
        if (!stream_changes(attempt, err))
            return;
        if (gr_now_ms() - began_at < GR_SECOND) {
            gr_fail(err, GR_UNAVAILABLE, "the server ended the watch at once");
            return;
        }
    }
}

/* A server that was away may come back from a backup, and would then wait in silence for a version that it has yet
 * to reach. So only a mere drop, a refusal or a request to slow down is resumed from. */
static bool can_resume_after(const gr_error *err, bool was_live)
{
    if (err->kind == GR_UNAVAILABLE || err->kind == GR_TIMEOUT)
        return was_live;
    return err->kind == GR_FORBIDDEN || err->kind == GR_UNAUTHORIZED || err->kind == GR_THROTTLED;
}

static void note_failure(struct gr_watch *watch, const gr_error *err, bool was_live)
{
    gr_series_count(watch->events, EVENT_FAILURE);
    if (!can_resume_after(err, was_live))
        gr_buf_free(&watch->version);

    /* Streams do end, and versions do expire. Only a watch that cannot start again is worth a warning. */
    if (was_live || err->kind == GR_EXPIRED || watch->has_warned)
        return;
    watch->has_warned = true;
    gr_log(GR_LOG_WARN, "cannot watch, so some changes wait for the next sweep", "error", err->text);
}

static int64_t next_retry_ms(int64_t last_ms, const gr_error *err)
{
    bool is_away = err->kind == GR_UNAVAILABLE || err->kind == GR_TIMEOUT;
    int64_t longest_ms = is_away ? LONGEST_RETRY : LONGEST_RETRY_IF_REFUSED;
    int64_t retry_ms = MAX(2 * last_ms, FIRST_RETRY_MS);
    return MIN(retry_ms, longest_ms);
}

static void wait_unless_cancelled(struct gr_watch *watch, int64_t ms)
{
    int64_t deadline = gr_now_ms() + gr_jitter(ms);
    gr_hold(&watch->lock);
    while (!watch->is_cancelled)
        if (!gr_wait_until(&watch->cancelled, &watch->lock, deadline))
            break;
}

static void *run(void *argument)
{
    struct gr_watch *watch = argument;
    int64_t retry_ms = 0;
    while (!watch->is_cancelled) {
        gr_memory_begin();
        gr_auto_session session = {
            .cancelled = &watch->is_cancelled,
            .call_timeout_ms = watch->options.request_timeout_ms,
        };
        struct attempt attempt = {.watch = watch, .kube = {.cluster = watch->options.cluster, .session = &session}};
        int64_t began_at = gr_now_ms();
        gr_error err;
        run_attempt(&attempt, &err);

        bool was_live = watch->is_live;
        set_live(&attempt, false);
        if (watch->is_cancelled)
            break;
        note_failure(watch, &err, was_live);

        if (was_live && gr_now_ms() - began_at >= GR_SECOND)
            retry_ms = 0;
        retry_ms = next_retry_ms(retry_ms, &err);
        wait_unless_cancelled(watch, retry_ms);
    }
    return NULL;
}

static void free_memory(struct gr_watch *watch)
{
    gr_projection_free(watch->event_fields);
    gr_buf_free(&watch->version);
    free(watch);
}

struct gr_watch *gr_watch_new(struct gr_watch_options options, gr_error *err)
{
    struct gr_watch *watch = gr_or_no_memory(gr_new(struct gr_watch), err);
    if (!watch)
        return NULL;

    watch->options = options;
    watch->starting_until = INT64_MAX;
    watch->events = gr_get_series(&events, NULL);
    pthread_mutex_init(&watch->lock, NULL);
    pthread_cond_init(&watch->cancelled, NULL);
    count_open(0);

    watch->event_fields = gr_projection_new();
    gr_project_all(watch->event_fields, "type");
    gr_project_all(watch->event_fields, "object", "message");
    gr_project_metadata(gr_project(watch->event_fields, "object"));

    bool is_complete = !gr_memory_failed();
    if (!is_complete)
        gr_fail_memory(err);
    if (is_complete && gr_thread_start(&watch->thread, run, watch, err))
        return watch;
    free_memory(watch);
    return NULL;
}

bool gr_watch_is_starting(const struct gr_watch *watch)
{
    return gr_now_ms() < watch->starting_until;
}

void gr_watch_cancel(struct gr_watch *watch)
{
    if (!watch)
        return;

    gr_hold(&watch->lock);
    watch->is_cancelled = true;
    pthread_cond_signal(&watch->cancelled);
}

void gr_watch_free(struct gr_watch *watch)
{
    if (!watch)
        return;

    gr_watch_cancel(watch);
    pthread_join(watch->thread, NULL);
    free_memory(watch);
}
