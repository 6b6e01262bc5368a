/* Queues every object that the setup reconciles, to catch whatever was missed. */
#include <grapnel/base/clock.h>
#include <grapnel/base/log.h>
#include <grapnel/base/metrics.h>

#include "internal.h"

static struct gr_metric sweeps = {
    .name = "grapnel_sweeps_total",
    .help = "Sweeps, by whether every kind could be listed.",
    .slot_label = "result",
    .slots = GR_STRINGS("ok", "error"),
};

struct listing {
    struct gr_queue *queue;
    const struct gr_plan *plan;
};

static bool enqueue(const json_t *item, void *context, gr_error *err)
{
    const struct listing *l = context;
    if (!gr_queue_wait_for_room(l->queue))
        return gr_fail(err, GR_UNAVAILABLE, "grapnel is stopping");
    gr_queue_add(l->queue, (struct gr_key){l->plan->group, l->plan->resource, gr_namespace_of(item), gr_name_of(item)},
                 GR_ROUTINE);
    return true;
}

struct sweep {
    struct gr_engine *engine;
    int64_t paused_until; /* the end of the longest Retry-After that failed a list */
};

static void note_pause(struct sweep *sweep, const struct gr_session *session)
{
    int64_t until = gr_now_ms() + session->retry_after_ms;
    if (until > sweep->paused_until)
        sweep->paused_until = until;
}

static bool sweep_kind(struct sweep *sweep, const struct gr_plan *plan, gr_error *err)
{
    struct gr_engine *engine = sweep->engine;
    gr_auto_session session = {.cancelled = &engine->stopping};
    struct gr_kube kube = gr_engine_open(engine, &session);
    struct gr_list list = {
        .of = gr_ref_for(&kube, plan->subscriptions[0], (struct gr_key){plan->group, plan->resource, "", ""}),
        .metadata_only = true,
        .visit = enqueue,
        .context = &(struct listing){engine->queue, plan},
    };
    bool listed = gr_kube_visit(&kube, &list, err);
    note_pause(sweep, &session);
    return listed;
}

struct reminder {
    struct gr_pass pass;
    const struct gr_hook *hook;
};

static bool remind(const json_t *item, void *context, gr_error *err)
{
    struct reminder *r = context;
    r->pass.object = item;
    return gr_get(item, "metadata", "ownerReferences") || !gr_queue_wait_for_room(r->pass.queue) ||
           r->hook->run(&r->pass, err);
}

/* No collector removes a created object that its trigger cannot own, so each wakes its trigger. */
static void sweep_created(struct sweep *sweep, const struct gr_plan *plan, gr_error *all)
{
    struct gr_engine *engine = sweep->engine;
    for (size_t i = 0; i < plan->subscription_count; i++) {
        const struct gr_subscription *subscription = plan->subscriptions[i];
        gr_auto_session session = {.cancelled = &engine->stopping};
        struct gr_kube kube = gr_engine_open(engine, &session);
        struct reminder r = {{&kube, subscription->unit, .queue = engine->queue}, subscription->hook};
        struct gr_ref of = gr_ref_for(&kube, subscription, (struct gr_key){plan->group, plan->resource, "", ""});
        gr_error err;
        if (subscription->hook->for_created &&
            !gr_kube_visit(&kube, &(struct gr_list){of, subscription->match->object_selector, false, remind, &r}, &err))
            gr_error_join(all, &err);
        note_pause(sweep, &session);
    }
}

static bool run_sweep(struct sweep *sweep, bool until_idle, gr_error *err)
{
    struct gr_engine *engine = sweep->engine;
    gr_auto_setup *setup = gr_engine_setup_new(engine);
    const struct gr_plans *plans = &setup->plans[GR_RECONCILES];
    err->kind = GR_OK;
    gr_memory_begin();
    for (size_t i = 0; i < setup->plans[GR_OBSERVES].count; i++)
        sweep_created(sweep, &setup->plans[GR_OBSERVES].named[i], err);
    for (size_t i = 0; i < plans->count; i++) {
        gr_error failure;
        gr_memory_begin();
        if (!sweep_kind(sweep, &plans->named[i], &failure))
            gr_error_join(err, &failure);
        if (until_idle) /* so that a later kind sees what this one's passes made */
            gr_queue_wait_until_idle(engine->queue);
    }
    gr_series_count(gr_get_series(&sweeps, NULL), err->kind != GR_OK);
    return err->kind == GR_OK;
}

bool gr_engine_sweep(struct gr_engine *engine, bool until_idle, gr_error *err)
{
    return run_sweep(&(struct sweep){.engine = engine}, until_idle, err);
}

static void rest(struct gr_engine *engine, int64_t ms)
{
    int64_t until = gr_now_ms() + gr_jitter(ms);
    gr_hold(&engine->lock);
    while (!engine->stopping && !engine->sweep_wanted && gr_wait_until(&engine->changed, &engine->lock, until))
        continue;
    engine->sweep_wanted = false;
}

void *gr_keep_sweeping(void *argument)
{
    struct gr_engine *engine = argument;
    int64_t resync = engine->options.resync_ms;
    int64_t backoff = 0;
    while (!engine->stopping) {
        struct sweep sweep = {.engine = engine};
        gr_error err;
        if (run_sweep(&sweep, false, &err)) {
            backoff = 0;
            rest(engine, resync);
            continue;
        }
        if (!engine->stopping)
            gr_log(GR_LOG_ERROR, "sweep failed", "error", err.text);

        /* Try again soon, then less and less often. Before a pause has ended, another
         * sweep would fail on the same kind, after going through all the others again. */
        backoff = 2 * (backoff ? backoff : engine->options.backoff_ms);
        if (backoff < sweep.paused_until - gr_now_ms())
            backoff = sweep.paused_until - gr_now_ms();
        if (backoff > resync)
            backoff = resync;
        rest(engine, backoff);
    }
    return NULL;
}
