/* What the files of this folder share. Each file uses only those that are listed before it:
 *
 *   heap.c, queue.c  the work queue
 *   child_index.c    each trigger's children
 *   readers.c        what each trigger looked up
 *   key.c            from a key in the queue to the object that it names
 *   state.c          the setup and the cluster that work runs against
 *   pass.c           what a hook may call during a pass
 *   reconcilers.c    runs one pass
 *   observe.c        from an admitted write to a pass
 *   watches.c        from a change that a watch reports to a pass
 *   sweep.c          queues everything, to catch what was missed
 *   engine.c         the threads that do all this
 */
#pragma once

#include <grapnel/base/thread.h>
#include <grapnel/engine/child_index.h>
#include <grapnel/engine/engine.h>
#include <grapnel/engine/readers.h>

#include <sys/queue.h>

struct gr_engine {
    struct gr_engine_options options;
    struct gr_cluster *cluster;
    struct gr_queue *queue;
    struct gr_fights *fights;
    atomic_bool stopping;
    pthread_t *threads;
    atomic_size_t thread_count;
    struct gr_child_index *children;
    struct gr_readers *readers;

    pthread_mutex_t watches_lock; /* guards these two. It is never taken on a watch's own thread */
    LIST_HEAD(, running_watch)
    watches;
    bool is_watching;

    pthread_mutex_t lock;   /* guards what follows */
    pthread_cond_t changed; /* wakes the sweeping thread, for a new setup or to stop */
    struct gr_setup *setup;
    bool sweep_wanted;
};

/* The object of a key, in the version in which a subscription wants it read. A key with an empty name gives the
 * whole collection. The strings are lent by the key and by kube's session. */
struct gr_ref gr_ref_for_key(struct gr_kube *kube, const struct gr_subscription *subscription, struct gr_key key);

struct pass_request {
    struct gr_key key;
    const json_t *object; /* as it was read since the key was taken from the queue; or NULL */
    int64_t deadline;
    bool dry_run;
    bool is_queued; /* otherwise a caller waits for the outcome, and may just have changed something */
};

/* Runs the reconcilers for a key that the caller has taken from the queue. outcome starts zeroed. */
void gr_run_pass(struct gr_engine *engine, struct pass_request request, struct gr_outcome *outcome);

/* What a check has found, for a caller that has taken the key's pass too and will run it at once. */
struct handover {
    bool is_due;
    json_t *object; /* the caller's; NULL if it has vanished */
};

/* Sees whether an expected write was stored, and if so queues the passes that it calls for. With a handover,
 * it leaves the object's own pass to the caller. */
struct gr_next gr_run_check(struct gr_engine *engine, struct gr_work *work, struct handover *handover);

/* Starts and ends watches so that they are those of the setup in force, or none once the engine is stopping. */
void gr_update_watches(struct gr_engine *engine);
bool gr_watches_are_starting(struct gr_engine *engine);

/* The work for a key with no name: it queues a pass over each object of that collection. */
struct gr_next gr_wake_collection(struct gr_engine *engine, struct gr_key collection);

/* The sweeping thread, which ends when the engine stops. Its argument is the engine. */
void *gr_sweep_periodically(void *argument);
