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

static struct gr_metric sweeps = {
    .name = "grapnel_sweeps_total",
    .help = "Sweeps, by whether every kind could be listed.",
    .slot_label = "result",
    .slots = GR_STRINGS("ok", "error"),
};

struct sweep {
    struct gr_engine *engine;
    gr_error failures;    /* of all lists so far; one that fails does not hold the others back */
    int64_t paused_until; /* the end of the longest Retry-After that failed a list */
};

static struct gr_ref collection_of(struct gr_kube *kube, const struct gr_plan *plan,
                                   const struct gr_subscription *subscription)
{
    struct gr_key everything = {.group = plan->group, .resource = plan->resource, .namespace = "", .name = ""};
    return gr_ref_for_key(kube, subscription, everything);
}

static void visit_list(struct sweep *sweep, struct gr_kube *kube, const struct gr_list *list)
{
    gr_error err;
    if (!gr_kube_visit(kube, list, &err))
        gr_error_join(&sweep->failures, &err);

    int64_t paused_until = gr_now_ms() + kube->session->retry_after_ms;
    if (paused_until > sweep->paused_until)
        sweep->paused_until = paused_until;
}

struct enqueue_context {
    struct gr_queue *queue;
    const struct gr_plan *plan;
};

static bool enqueue_item(const json_t *item, void *argument, gr_error *err)
{
    const struct enqueue_context *context = argument;
    if (!gr_queue_wait_for_room(context->queue))
        return gr_fail(err, GR_UNAVAILABLE, "grapnel is stopping");

    struct gr_key key = {
        .group = context->plan->group,
        .resource = context->plan->resource,
        .namespace = gr_namespace_of(item),
        .name = gr_name_of(item),
    };
    gr_queue_add(context->queue, key, GR_ROUTINE);
    return true;
}

static void sweep_resource(struct sweep *sweep, const struct gr_plan *plan)
{
    struct gr_engine *engine = sweep->engine;
    gr_auto_session session = {.cancelled = &engine->stopping};
    struct gr_kube kube = gr_engine_open(engine, &session);

    struct enqueue_context context = {.queue = engine->queue, .plan = plan};
    struct gr_list list = {
        .of = collection_of(&kube, plan, plan->subscriptions[0]),
        .metadata_only = true,
        .visit = enqueue_item,
        .context = &context,
    };
    visit_list(sweep, &kube, &list);
}

struct child_context {
    struct gr_pass pass;
    const struct gr_hook *hook;
};

static bool wake_trigger_if_unowned(const json_t *child, void *argument, gr_error *err)
{
    struct child_context *context = argument;
    if (gr_get(child, "metadata", "ownerReferences"))
        return true;
    if (!gr_queue_wait_for_room(context->pass.queue))
        return true; /* the engine is stopping */

    context->pass.object = child;
    return context->hook->run(&context->pass, err);
}

/* The garbage collector never removes a child that its trigger cannot own, and no list finds a trigger that is gone.
 * So each such child wakes its trigger, whose pass then removes it. */
static void sweep_children(struct sweep *sweep, const struct gr_plan *plan, const struct gr_subscription *subscription)
{
    struct gr_engine *engine = sweep->engine;
    gr_auto_session session = {.cancelled = &engine->stopping};
    struct gr_kube kube = gr_engine_open(engine, &session);

    struct child_context context = {
        .pass = {.kube = &kube, .unit = subscription->unit, .queue = engine->queue},
        .hook = subscription->hook,
    };
    struct gr_list list = {
        .of = collection_of(&kube, plan, subscription),
        .selector = subscription->match->object_selector,
        .visit = wake_trigger_if_unowned,
        .context = &context,
    };
    visit_list(sweep, &kube, &list);
}

static bool run_sweep(struct sweep *sweep, bool until_idle)
{
    gr_auto_setup *setup = gr_engine_setup_new(sweep->engine);
    gr_memory_begin();

    const struct gr_plans *observed = &setup->plans[GR_OBSERVES];
    gr_each_of(plan, observed->named, observed->count)
        for (size_t i = 0; i < plan->subscription_count; i++)
            if (plan->subscriptions[i]->hook->for_created)
                sweep_children(sweep, plan, plan->subscriptions[i]);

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

/* A new setup, or stopping the engine, ends the wait early. */
static void wait_for_next_sweep(struct gr_engine *engine, int64_t delay_ms)
{
    int64_t deadline = gr_now_ms() + gr_jitter(delay_ms);
    gr_hold(&engine->lock);
    while (!engine->stopping && !engine->sweep_wanted)
        if (!gr_wait_until(&engine->changed, &engine->lock, deadline))
            break;
    engine->sweep_wanted = false;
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
    int64_t backoff_ms = 0;
    while (!engine->stopping) {
        struct sweep sweep = {.engine = engine};
        if (run_sweep(&sweep, false)) {
            backoff_ms = 0;
            wait_for_next_sweep(engine, engine->options.resync_ms);
            continue;
        }

        if (!engine->stopping)
            gr_log(GR_LOG_ERROR, "sweep failed", "error", sweep.failures.text);
        backoff_ms = next_backoff_ms(&sweep, backoff_ms);
        wait_for_next_sweep(engine, backoff_ms);
    }
    return NULL;
}
