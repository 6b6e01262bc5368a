#include <grapnel/base/clock.h>
#include <grapnel/base/log.h>
#include <grapnel/base/reclaim.h>

#include "internal.h"

struct gr_engine *gr_engine_new(struct gr_setup *setup, struct gr_cluster *cluster, struct gr_engine_options options)
{
    struct gr_engine *engine = gr_new(struct gr_engine);
    struct gr_queue *queue = engine ? gr_queue_new(options.queue_length, options.backoff_ms) : NULL;
    struct gr_fights *fights = queue ? gr_fights_new() : NULL;
    if (!fights) {
        gr_queue_free(queue);
        free(engine);
        return NULL;
    }
    engine->options = options;
    engine->queue = queue;
    engine->fights = fights;
    engine->setup = gr_setup_retain(setup);
    gr_cluster_retain(engine->cluster = cluster);
    pthread_mutex_init(&engine->lock, NULL);
    pthread_cond_init(&engine->changed, NULL);
    return engine;
}

void gr_engine_free(struct gr_engine *engine)
{
    if (!engine)
        return;
    gr_engine_stop(engine);
    gr_queue_free(engine->queue);
    gr_fights_free(engine->fights);
    gr_setup_release(engine->setup);
    gr_cluster_release(engine->cluster);
    free(engine->threads);
    free(engine);
}

struct gr_setup *gr_engine_setup_new(struct gr_engine *engine)
{
    gr_hold(&engine->lock);
    return gr_setup_retain(engine->setup);
}

void gr_engine_replace_setup(struct gr_engine *engine, struct gr_setup *setup)
{
    GR_UNUSED gr_auto_setup *old = NULL; /* freed after the lock is let go */
    gr_hold(&engine->lock);
    old = engine->setup;
    engine->setup = gr_setup_retain(setup);
    engine->sweep_wanted = true;
    pthread_cond_broadcast(&engine->changed);
}

struct gr_kube gr_engine_open(struct gr_engine *engine, struct gr_session *session)
{
    session->call_timeout_ms = engine->options.request_timeout_ms;
    session->lookup_life_ms = engine->options.lookup_life_ms;
    session->must_not_block |= gr_cluster_is_offline(engine->cluster); /* nor may it reach anything else */
    return (struct gr_kube){.cluster = engine->cluster, .session = session};
}

struct gr_name gr_describe_key(struct gr_key key)
{
    struct gr_name kind;
    gr_print(kind.text, sizeof kind.text, "%s%s%s", key.resource, *key.group ? "." : "", key.group);
    return gr_describe((struct gr_ref){.kind = kind.text, .namespace = key.namespace, .name = key.name});
}

static void log_outcome(struct gr_key key, const struct gr_outcome *outcome)
{
    struct gr_name object = gr_describe_key(key);
    gr_each(action, outcome->actions)
        gr_log(GR_LOG_INFO, "wrote", "object", object.text, "action", gr_describe_action(action).text,
               "cluster", gr_get_str(action, "cluster"), "by", gr_get_str(action, "by"));
    /* A conflict only means that someone else was quicker. */
    if (outcome->error.kind)
        gr_log(outcome->error.kind == GR_CONFLICT ? GR_LOG_INFO : GR_LOG_ERROR, "pass failed",
               "object", object.text, "error", outcome->error.text);
    else
        gr_log(GR_LOG_DEBUG, "pass done", "object", object.text, "message", outcome->message.data);
}

static struct gr_next run_queued_pass(struct gr_engine *engine, struct gr_key key)
{
    const struct gr_engine_options *options = &engine->options;
    gr_auto_outcome outcome = {0};
    gr_run_pass(engine, key, options->dry_run, gr_now_ms() + options->pass_timeout_ms, &outcome);
    if (options->report) {
        options->report(key, &outcome, options->context);
        return (struct gr_next){0};
    }
    if (!engine->stopping || !outcome.error.kind)
        log_outcome(key, &outcome);
    return outcome.next;
}

static void *work(void *argument)
{
    struct gr_engine *engine = argument;
    for (struct gr_work job; gr_queue_pop(engine->queue, &job);) {
        gr_memory_begin();
        gr_queue_done(engine->queue, &job,
                      job.is_check ? gr_run_check(engine, &job) : run_queued_pass(engine, job.key));
        gr_reclaim_after_work();
    }
    return NULL;
}

void gr_engine_reconcile(struct gr_engine *engine, struct gr_key key, bool dry_run, int64_t deadline,
                         struct gr_outcome *outcome)
{
    struct gr_work claim;
    if (!gr_queue_claim(engine->queue, key, deadline, &claim, &outcome->error))
        return;
    gr_run_pass(engine, key, dry_run, deadline, outcome);
    if (dry_run) {
        gr_queue_unclaim(engine->queue, &claim);
        return;
    }
    outcome->next.after_ms = gr_queue_done(engine->queue, &claim, outcome->next);
    if (engine->options.logs_calls)
        log_outcome(key, outcome);
}

bool gr_engine_start(struct gr_engine *engine, gr_error *err)
{
    size_t wanted = engine->options.workers + (engine->options.resync_ms > 0);
    engine->threads = gr_alloc_zeroed(wanted, sizeof *engine->threads);
    if (!engine->threads)
        return gr_fail_memory(err);
    for (size_t i = 0; i < wanted; i++, engine->thread_count++)
        if (!gr_thread_start(&engine->threads[i], i < engine->options.workers ? work : gr_keep_sweeping, engine, err))
            return false;
    return true;
}

static bool begin_stopping(struct gr_engine *engine)
{
    gr_hold(&engine->lock);
    pthread_cond_broadcast(&engine->changed);
    return !atomic_exchange(&engine->stopping, true);
}

void gr_engine_stop(struct gr_engine *engine)
{
    if (!begin_stopping(engine))
        return;
    gr_queue_stop(engine->queue);
    for (size_t i = 0; i < engine->thread_count; i++)
        pthread_join(engine->threads[i], NULL);
}
