/* The life of an engine, and the threads that take work from its queue. */
#include <grapnel/base/clock.h>
#include <grapnel/base/log.h>
#include <grapnel/base/reclaim.h>

#include "internal.h"

struct gr_engine *gr_engine_new(struct gr_setup *setup, struct gr_cluster *cluster, struct gr_engine_options options)
{
    gr_autofree struct gr_engine *engine = gr_new(struct gr_engine);
    if (!engine)
        return NULL;

    engine->queue = gr_queue_new(options.queue_length, options.backoff_ms);
    if (!engine->queue)
        return NULL;

    engine->fights = gr_fights_new();
    if (!engine->fights) {
        gr_queue_free(engine->queue);
        return NULL;
    }

    engine->options = options;
    engine->setup = gr_setup_retain(setup);
    engine->cluster = cluster;
    gr_cluster_retain(cluster);
    pthread_mutex_init(&engine->lock, NULL);
    pthread_cond_init(&engine->changed, NULL);
    return gr_steal(engine);
}

static void log_outcome(struct gr_key key, const struct gr_outcome *outcome)
{
    struct gr_name object = gr_describe_key(key);
    gr_each(action, outcome->actions)
        gr_log(GR_LOG_INFO, "wrote", "object", object.text, "action", gr_describe_action(action).text,
               "cluster", gr_get_str(action, "cluster"), "by", gr_get_str(action, "by"));

    if (outcome->error.kind == GR_OK) {
        gr_log(GR_LOG_DEBUG, "pass done", "object", object.text, "message", outcome->message.data);
        return;
    }

    /* A conflict only means that someone else was quicker. */
    bool is_conflict = outcome->error.kind == GR_CONFLICT;
    gr_log(is_conflict ? GR_LOG_INFO : GR_LOG_ERROR, "pass failed", "object", object.text,
           "error", outcome->error.text);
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

    /* Stopping makes every running pass fail, which is not worth an error in the log. */
    bool was_interrupted = engine->stopping && outcome.error.kind != GR_OK;
    if (!was_interrupted)
        log_outcome(key, &outcome);
    return outcome.next;
}

static void *run_worker(void *argument)
{
    struct gr_engine *engine = argument;
    struct gr_work work;
    while (gr_queue_pop(engine->queue, &work)) {
        gr_memory_begin();

        struct gr_next next;
        if (work.is_check)
            next = gr_run_check(engine, &work);
        else
            next = run_queued_pass(engine, work.key);

        gr_queue_done(engine->queue, &work, next);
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

    /* A dry run did none of the work that may have been waiting for this key. */
    if (dry_run) {
        gr_queue_unclaim(engine->queue, &claim);
        return;
    }

    outcome->next.after_ms = gr_queue_done(engine->queue, &claim, outcome->next);
    if (engine->options.logs_calls)
        log_outcome(key, outcome);
}

static bool start_thread(struct gr_engine *engine, void *(*run)(void *), gr_error *err)
{
    if (!gr_thread_start(&engine->threads[engine->thread_count], run, engine, err))
        return false;

    engine->thread_count++;
    return true;
}

bool gr_engine_start(struct gr_engine *engine, gr_error *err)
{
    size_t workers = engine->options.workers;
    engine->threads = gr_alloc_zeroed(workers + 1, sizeof *engine->threads); /* one more, to sweep */
    if (!engine->threads)
        return gr_fail_memory(err);

    for (size_t i = 0; i < workers; i++)
        if (!start_thread(engine, run_worker, err))
            return false;

    if (engine->options.resync_ms <= 0)
        return true;
    return start_thread(engine, gr_sweep_periodically, err);
}

/* False if the engine was stopping already. */
static bool begin_stopping(struct gr_engine *engine)
{
    gr_hold(&engine->lock);
    if (engine->stopping)
        return false;

    engine->stopping = true;
    pthread_cond_broadcast(&engine->changed);
    return true;
}

void gr_engine_stop(struct gr_engine *engine)
{
    if (!begin_stopping(engine))
        return;

    gr_queue_stop(engine->queue);
    for (size_t i = 0; i < engine->thread_count; i++)
        pthread_join(engine->threads[i], NULL);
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
