/* The life of an engine, and the threads that take work from its queue. */
#include <grapnel/base/clock.h>
#include <grapnel/base/log.h>
#include <grapnel/base/reclaim.h>

#include "internal.h"

static void free_parts(struct gr_engine *engine)
{
    gr_readers_free(engine->readers);
    gr_child_index_free(engine->children);
    gr_fights_free(engine->fights);
    gr_queue_free(engine->queue);
}

struct gr_engine *gr_engine_new(struct gr_setup *setup, struct gr_cluster *cluster, struct gr_engine_options options)
{
    gr_autofree struct gr_engine *engine = gr_new(struct gr_engine);
    if (!engine)
        return NULL;

    engine->queue = gr_queue_new(options.queue_length, options.backoff_ms);
    if (!engine->queue)
        return NULL;

    engine->fights = gr_fights_new();
    engine->children = gr_child_index_new(engine->queue);
    engine->readers = gr_readers_new(engine->queue);
    if (!engine->fights || !engine->children || !engine->readers) {
        free_parts(engine);
        return NULL;
    }

    engine->options = options;
    engine->setup = gr_setup_retain(setup);
    engine->cluster = cluster;
    gr_cluster_retain(cluster);
    pthread_mutex_init(&engine->lock, NULL);
    pthread_mutex_init(&engine->watches_lock, NULL);
    pthread_cond_init(&engine->changed, NULL);
    return gr_steal(engine);
}

/* Returns the engine's reference to the setup that was in force. */
static struct gr_setup *swap_setup_new(struct gr_engine *engine, struct gr_setup *setup)
{
    gr_hold(&engine->lock);
    struct gr_setup *previous = engine->setup;
    engine->setup = gr_setup_retain(setup);
    return previous;
}

void gr_engine_replace_setup(struct gr_engine *engine, struct gr_setup *setup)
{
    /* Every request takes the lock, so the previous setup is freed outside it. */
    gr_setup_release(swap_setup_new(engine, setup));
    gr_update_watches(engine);
    gr_engine_ask_for_sweep(engine);
}

void gr_engine_ask_for_sweep(struct gr_engine *engine)
{
    gr_hold(&engine->lock);
    engine->sweep_wanted = true;
    pthread_cond_broadcast(&engine->changed);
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

static struct gr_next run_queued_pass(struct gr_engine *engine, struct gr_key key, const json_t *object)
{
    const struct gr_engine_options *options = &engine->options;
    struct pass_request request = {
        .key = key,
        .object = object,
        .deadline = gr_now_ms() + options->pass_timeout_ms,
        .dry_run = options->dry_run,
        .is_queued = true,
    };
    gr_auto_outcome outcome = {0};
    gr_run_pass(engine, request, &outcome);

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

/* A check reads the object that the pass after it needs. So if that pass is free, it is taken first and run here,
 * which saves reading the object twice. A change of status goes by the queue, since it must respect a backoff. */
static void run_check(struct gr_engine *engine, struct gr_work *check)
{
    struct gr_work pass;
    gr_error ignored;
    if (check->expected.status_only || !gr_queue_claim(engine->queue, check->key, gr_now_ms(), &pass, &ignored)) {
        gr_queue_done(engine->queue, check, gr_run_check(engine, check, NULL));
        return;
    }

    struct handover handover = {0};
    gr_queue_done(engine->queue, check, gr_run_check(engine, check, &handover));
    if (handover.is_due)
        gr_queue_done(engine->queue, &pass, run_queued_pass(engine, pass.key, handover.object));
    else
        gr_queue_unclaim(engine->queue, &pass);
    json_decref(handover.object);
}

static void *run_worker(void *argument)
{
    struct gr_engine *engine = argument;
    struct gr_work work;
    while (gr_queue_pop(engine->queue, &work)) {
        gr_memory_begin();
        if (work.is_check)
            run_check(engine, &work);
        else if (!*work.key.name)
            gr_queue_done(engine->queue, &work, gr_wake_collection(engine, work.key));
        else
            gr_queue_done(engine->queue, &work, run_queued_pass(engine, work.key, NULL));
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

    gr_run_pass(engine, (struct pass_request){.key = key, .deadline = deadline, .dry_run = dry_run}, outcome);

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

static void allow_watches(struct gr_engine *engine)
{
    gr_hold(&engine->watches_lock);
    engine->is_watching = engine->options.watches;
}

bool gr_engine_start(struct gr_engine *engine, gr_error *err)
{
    allow_watches(engine);
    gr_update_watches(engine);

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
    gr_update_watches(engine);
    for (size_t i = 0; i < engine->thread_count; i++)
        pthread_join(engine->threads[i], NULL);
}

void gr_engine_free(struct gr_engine *engine)
{
    if (!engine)
        return;

    gr_engine_stop(engine);
    free_parts(engine);
    gr_setup_release(engine->setup);
    gr_cluster_release(engine->cluster);
    free(engine->threads);
    free(engine);
}
