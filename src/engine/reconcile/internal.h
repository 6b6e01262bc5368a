/* What the files of this folder share. Each file uses only those that are listed before it:
 *
 *   heap.c, queue.c  the work queue
 *   key.c            from a key in the queue to the object that it names
 *   state.c          the setup and the cluster that work runs against
 *   pass.c           what a hook may call during a pass
 *   reconcilers.c    runs one pass
 *   observe.c        from an admitted write to a pass
 *   sweep.c          queues everything, to catch what was missed
 *   engine.c         the threads that do all this
 */
#pragma once

#include <grapnel/base/thread.h>
#include <grapnel/engine/engine.h>

struct gr_engine {
    struct gr_engine_options options;
    struct gr_cluster *cluster;
    struct gr_queue *queue;
    struct gr_fights *fights;
    atomic_bool stopping;
    pthread_t *threads;
    atomic_size_t thread_count;

    pthread_mutex_t lock;   /* guards what follows */
    pthread_cond_t changed; /* wakes the sweeping thread, for a new setup or to stop */
    struct gr_setup *setup;
    bool sweep_wanted;
};

/* The object of a key, in the version in which a subscription wants it read. A key with an empty name gives the
 * whole collection. The strings are lent by the key and by kube's session. */
struct gr_ref gr_ref_for_key(struct gr_kube *kube, const struct gr_subscription *subscription, struct gr_key key);

/* Runs the reconcilers for a key that the caller has taken from the queue. outcome starts zeroed. */
void gr_run_pass(struct gr_engine *engine, struct gr_key key, bool dry_run, int64_t deadline,
                 struct gr_outcome *outcome);

/* Sees whether an expected write was stored, and if so queues the passes that it calls for. */
struct gr_next gr_run_check(struct gr_engine *engine, struct gr_work *work);

/* The sweeping thread, which ends when the engine stops. Its argument is the engine. */
void *gr_sweep_periodically(void *argument);
