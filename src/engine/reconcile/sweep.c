/* Queues every object that the setup reconciles, to catch whatever was missed: a write that was never observed, work
 * that a full queue dropped, or a rule that is new. It lists in pages, and waits for room in the queue. */
#include <grapnel/base/clock.h>
#include <grapnel/base/log.h>
#include <grapnel/base/metrics.h>

#include "internal.h"

enum {
    SLOT_OK,
    SLOT_ERROR
};

enum {
    WATCH_POLL_MS = 10,
    SPARE_READERS = 1000
};

static struct gr_metric sweeps = {
    .name = "grapnel_sweeps_total",
    .help = "Sweeps, by whether every kind could be listed.",
    .slot_label = "result",
    .slots = GR_STRINGS("ok", "error"),
};

struct sweep {
    struct gr_engine *engine;
    gr_error failures;    /* of all lists so far; one that fails does not hold the others back */
    bool knows_children;  /* the index has every child, so a trigger that has none there has none */
    int64_t paused_until; /* the end of the longest Retry-After that failed a list */
};

static void note_failure(struct sweep *sweep, const struct gr_session *session, const gr_error *err)
{
    gr_error_join(&sweep->failures, err);
    sweep->paused_until = MAX(sweep->paused_until, gr_now_ms() + session->retry_after_ms);
}

/* One that no rule selects may still have to be cleaned up after, for which it has a finalizer or children. */
static bool is_selected(const struct gr_plan *plan, const json_t *item)
{
    gr_each_of(subscription, plan->subscriptions, plan->subscription_count)
        if (gr_selector_matches((*subscription)->match->object_selector, gr_get(item, "metadata", "labels")))
            return true;
    return gr_get(item, "metadata", "finalizers") != NULL;
}

struct walk {
    struct gr_queue *queue;
    const struct gr_plan *plan;
    bool skips_unselected;
    struct gr_map indexed; /* the triggers that the indexes have, and that have not been queued yet */
};

static struct gr_key key_of(const struct gr_plan *plan, const json_t *item)
{
    return (struct gr_key){plan->group, plan->resource, gr_namespace_of(item), gr_name_of(item)};
}

static bool enqueue(struct gr_queue *queue, struct gr_key key, gr_error *err)
{
    if (!gr_queue_wait_for_room(queue))
        return gr_fail(err, GR_UNAVAILABLE, "grapnel is stopping");

    gr_queue_add(queue, key, GR_ROUTINE);
    return true;
}

static bool enqueue_item(const json_t *item, void *argument, gr_error *err)
{
    struct walk *walk = argument;
    if (walk->skips_unselected && !is_selected(walk->plan, item))
        return true;

    struct gr_key key = key_of(walk->plan, item);
    void *indexed = gr_map_find(&walk->indexed, gr_key_to_text(key).text);
    if (indexed)
        gr_map_remove(&walk->indexed, indexed);
    return enqueue(walk->queue, key, err);
}

/* No list finds a trigger that is gone. Yet it may have left children that the garbage collector never removes,
 * because it could not own them, or because the collector missed its deletion. */
static bool enqueue_rest_of_index(struct walk *walk, gr_error *err)
{
    gr_each_in_map(void, trigger, &walk->indexed) {
        struct gr_key_text text;
        struct gr_key key;
        if (gr_key_parse(gr_map_get_name(trigger), &text, &key) && !enqueue(walk->queue, key, err))
            return false;
    }
    return true;
}

static void sweep_resource(struct sweep *sweep, const struct gr_plan *plan)
{
    struct gr_engine *engine = sweep->engine;
    gr_auto_session session = {.cancelled = &engine->stopping};
    struct gr_kube kube = gr_engine_open(engine, &session);

    /* Whoever asked for a report hears of every object. */
    struct walk walk = {
        .queue = engine->queue,
        .plan = plan,
        .skips_unselected = sweep->knows_children && !engine->options.report,
    };
    struct gr_key everything = {.group = plan->group, .resource = plan->resource, .namespace = "", .name = ""};
    gr_child_index_begin_sweep(engine->children, everything, &walk.indexed);
    gr_readers_collect_triggers(engine->readers, everything, &walk.indexed);

    struct gr_list list = {
        .of = gr_ref_for_key(&kube, plan->subscriptions[0], everything),
        .metadata_only = true,
        .visit = enqueue_item,
        .context = &walk,
    };
    gr_error err;
    if (!gr_kube_visit(&kube, &list, &err) || !enqueue_rest_of_index(&walk, &err))
        note_failure(sweep, &session, &err);
    gr_map_clear(&walk.indexed);
}

static bool index_children(struct gr_engine *engine, struct gr_kube *kube, const struct gr_watched *children,
                           gr_error *err)
{
    struct gr_ref kind = {.api_version = children->api_version, .kind = children->kind};
    struct gr_resource resource;
    if (!gr_kube_discover(kube, kind, &resource, err))
        return false;

    struct gr_key everything = gr_key_in(&resource, NULL, NULL);
    if (gr_child_index_is_complete(engine->children, everything))
        return true;
    if (!gr_child_index_list(engine->children, kube, &resource, NULL, err))
        return false;

    /* With a report, the engine runs each pass once and then ends. One listing is recent enough for those. */
    if (engine->options.report)
        gr_child_index_set_complete(engine->children, everything, true);
    return true;
}

/* Lists the kinds of children that no watch is following. */
static void sweep_children(struct sweep *sweep, const struct gr_setup *setup)
{
    gr_each_of(watched, setup->watched.items, setup->watched.count) {
        if (watched->purpose != GR_FOR_CHILDREN)
            continue;

        gr_auto_session session = {.cancelled = &sweep->engine->stopping};
        struct gr_kube kube = gr_engine_open(sweep->engine, &session);
        gr_error err;

        /* A rule may create a kind only where its CRD is installed. A pass that needs it says so. */
        if (!index_children(sweep->engine, &kube, watched, &err) && err.kind != GR_NO_KIND)
            note_failure(sweep, &session, &err);
    }
    sweep->knows_children = sweep->failures.kind == GR_OK;
}

static bool run_sweep(struct sweep *sweep, bool until_idle)
{
    /* Passes that run before the watches have filled the index would each have to list their children. */
    while (!sweep->engine->stopping && gr_watches_are_starting(sweep->engine))
        gr_sleep_ms(WATCH_POLL_MS);

    gr_auto_setup *setup = gr_engine_setup_new(sweep->engine);
    gr_memory_begin();
    sweep_children(sweep, setup);

    const struct gr_plans *reconciled = &setup->plans[GR_RECONCILES];
    gr_each_of(plan, reconciled->named, reconciled->count) {
        gr_memory_begin();
        sweep_resource(sweep, plan);

        /* This lets the list of a later resource see what the passes over this one created. */
        if (until_idle)
            gr_queue_wait_until_idle(sweep->engine->queue);
    }

    bool succeeded = sweep->failures.kind == GR_OK;
    gr_series_count(gr_get_series(&sweeps, NULL), succeeded ? SLOT_OK : SLOT_ERROR);
    return succeeded;
}

bool gr_engine_sweep(struct gr_engine *engine, bool until_idle, gr_error *err)
{
    struct sweep sweep = {.engine = engine};
    bool succeeded = run_sweep(&sweep, until_idle);
    *err = sweep.failures;
    return succeeded;
}

static bool wake_item(const json_t *item, void *argument, GR_UNUSED gr_error *err)
{
    const struct walk *walk = argument;
    if (is_selected(walk->plan, item))
        gr_queue_add(walk->queue, key_of(walk->plan, item), GR_URGENT);
    return true;
}

/* This runs on a worker, and so cannot wait for room in the queue as a sweep does. */
struct gr_next gr_wake_collection(struct gr_engine *engine, struct gr_key collection)
{
    gr_auto_setup *setup = gr_engine_setup_new(engine);
    const struct gr_plan *plan = gr_get_plan(setup, GR_RECONCILES, collection.group, collection.resource);
    if (plan->subscription_count == 0)
        return (struct gr_next){0};

    gr_auto_session session = {.cancelled = &engine->stopping};
    struct gr_kube kube = gr_engine_open(engine, &session);
    struct walk walk = {.queue = engine->queue, .plan = plan};
    struct gr_list list = {
        .of = gr_ref_for_key(&kube, plan->subscriptions[0], collection),
        .metadata_only = true,
        .visit = wake_item,
        .context = &walk,
    };

    gr_error err;
    struct gr_resource resource;
    bool succeeded = gr_kube_discover(&kube, list.of, &resource, &err);
    if (succeeded && resource.namespaced)
        succeeded = gr_kube_visit(&kube, &list, &err);
    return (struct gr_next){.back_off = !succeeded && err.kind != GR_NO_KIND, .after_ms = session.retry_after_ms};
}

/* Asking for a sweep, or stopping the engine, ends the wait early. Returns whether one was asked for. */
static bool wait_for_next_sweep(struct gr_engine *engine, int64_t delay_ms)
{
    int64_t deadline = gr_now_ms() + gr_jitter(delay_ms);
    gr_hold(&engine->lock);
    while (!engine->stopping && !engine->sweep_wanted)
        if (!gr_wait_until(&engine->changed, &engine->lock, deadline))
            break;

    bool is_wanted = engine->sweep_wanted;
    engine->sweep_wanted = false;
    return is_wanted;
}

static bool takes_periodic_sweep(struct gr_engine *engine)
{
    if (!engine->options.takes_sweep)
        return true;

    gr_memory_begin();
    gr_auto_session session = {.cancelled = &engine->stopping};
    struct gr_kube kube = gr_engine_open(engine, &session);
    return engine->options.takes_sweep(&kube, engine->options.context);
}

/* Only the replica that hears of a trigger's deletion forgets what it read. The others find out in a sweep, so
 * one that leaves those to another still makes its own whenever its readers have doubled. */
static void wait_for_own_turn(struct gr_engine *engine)
{
    size_t most_readers = 2 * gr_readers_count(engine->readers) + SPARE_READERS;
    while (!wait_for_next_sweep(engine, engine->options.resync_ms) && !engine->stopping)
        if (takes_periodic_sweep(engine) || gr_readers_count(engine->readers) > most_readers)
            return;
}

/* A sweep that failed is tried again soon, and then less and less often. */
static int64_t next_backoff_ms(const struct sweep *failed, int64_t previous_ms)
{
    const struct gr_engine_options *options = &failed->engine->options;
    int64_t backoff_ms = 2 * previous_ms;
    if (backoff_ms == 0)
        backoff_ms = 2 * options->backoff_ms;

    /* Until a Retry-After has ended, another sweep would list all the other resources again, only to fail on the
     * same one. */
    int64_t pause_ms = failed->paused_until - gr_now_ms();
    if (backoff_ms < pause_ms)
        backoff_ms = pause_ms;

    if (backoff_ms > options->resync_ms)
        return options->resync_ms;
    return backoff_ms;
}

void *gr_sweep_periodically(void *argument)
{
    struct gr_engine *engine = argument;
    gr_get_series(&sweeps, NULL); /* Prometheus sees no increase in a counter's first sample */
    int64_t backoff_ms = 0;
    while (!engine->stopping) {
        struct sweep sweep = {.engine = engine};
        if (run_sweep(&sweep, false)) {
            backoff_ms = 0;
            wait_for_own_turn(engine);
            continue;
        }

        if (!engine->stopping)
            gr_log(GR_LOG_ERROR, "sweep failed", "error", sweep.failures.text);
        backoff_ms = next_backoff_ms(&sweep, backoff_ms);
        wait_for_next_sweep(engine, backoff_ms);
    }
    return NULL;
}
