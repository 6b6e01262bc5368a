/* What the files of this folder share. */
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

    pthread_mutex_t lock; /* guards what follows */
    pthread_cond_t changed;
    struct gr_setup *setup;
    bool sweep_wanted;
};

/* Runs the reconcilers for a key that the caller has taken from the queue. */
void gr_run_pass(struct gr_engine *engine, struct gr_key key, bool dry_run, int64_t deadline,
                 struct gr_outcome *outcome);

/* Sees whether an expected write was stored, and acts on it. */
struct gr_next gr_run_check(struct gr_engine *engine, struct gr_work *work);

/* The sweeping thread. Its argument is the engine. */
void *gr_keep_sweeping(void *argument);

/* The object of a key, as a subscription wants it read. */
struct gr_ref gr_ref_for(struct gr_kube *kube, const struct gr_subscription *subscription, struct gr_key key);
