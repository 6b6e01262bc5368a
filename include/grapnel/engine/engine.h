/* The running product below its routes: the setup in force, the cluster, the work queue,
 * and the threads that run passes. Any thread may call, except to start, stop or free. */
#pragma once

#include <grapnel/engine/queue.h>
#include <grapnel/engine/setup.h>

/* What came of running every reconciler for one object. */
struct gr_outcome {
    json_t *actions;      /* the writes, as the session recorded them and an answer shows them */
    json_t *explanations; /* as a session collects them; NULL unless the engine explains */
    struct gr_next next;
    struct gr_buf message; /* why the reconcilers stopped where they did */
    gr_error error;        /* GR_OK if none failed */
    bool absent;           /* the object does not exist */
    bool final;            /* no error is worth retrying */
};
void gr_outcome_free(struct gr_outcome *outcome);
#define gr_auto_outcome gr_cleanup(gr_outcome_free) struct gr_outcome

struct gr_engine_options {
    const char *own_namespace; /* borrowed */
    unsigned workers;
    size_t queue_length;
    int64_t resync_ms;  /* between sweeps; 0 for no sweeps */
    int64_t backoff_ms; /* before the first retry of a pass */
    int64_t pass_timeout_ms;
    int64_t request_timeout_ms; /* for each request to a cluster */
    int64_t lookup_life_ms;     /* how old a cached lookup may be, in admission */

    /* If set, each queued pass runs once, wakes nothing, and is reported here and not logged. */
    void (*report)(struct gr_key key, const struct gr_outcome *outcome, void *context);
    void *context;

    /* If set, it is asked before each periodic sweep, so that replicas can leave those to one of them. */
    bool (*takes_sweep)(struct gr_kube *kube, void *context);

    int64_t now_ms;  /* if not 0, the Unix time that passes go by */
    bool watches;    /* once it is started, it follows what the setup depends on */
    bool explains;   /* outcomes say what kept each rule from acting */
    bool dry_run;    /* for queued passes */
    bool logs_calls; /* log the passes that are run on request, as well as queued ones */
};

struct gr_engine;

/* Keeps its own references to setup and cluster. No thread runs until it is started. */
struct gr_engine *gr_engine_new(struct gr_setup *setup, struct gr_cluster *cluster, struct gr_engine_options options);
void gr_engine_free(struct gr_engine *engine);

static inline void gr_engine_freep(struct gr_engine **engine)
{
    gr_engine_free(*engine);
}
#define gr_auto_engine gr_cleanup(gr_engine_freep) struct gr_engine

/* Starts the workers and any watches and, if resync_ms is set, sweeps now and that often. */
bool gr_engine_start(struct gr_engine *engine, gr_error *err);

/* Ends running passes at their next call, and returns when they have. */
void gr_engine_stop(struct gr_engine *engine);

/* A new reference to the setup in force. */
struct gr_setup *gr_engine_setup_new(struct gr_engine *engine);

/* Puts another setup in force, and watches and sweeps for it. Work under way keeps the old one. */
void gr_engine_replace_setup(struct gr_engine *engine, struct gr_setup *setup);

/* Has a started engine sweep now, whoever's turn it is, unless it never sweeps. */
void gr_engine_ask_for_sweep(struct gr_engine *engine);

/* Fills in a session's time limits, and returns a client in it. */
struct gr_kube gr_engine_open(struct gr_engine *engine, struct gr_session *session);

/* Tells of an admitted write. Once it is stored, its object and those that depend on it get a pass.
 * Either object may be NULL. Does not block. */
void gr_engine_observe(struct gr_engine *engine, const struct gr_target *target, const json_t *object,
                       const json_t *old_object);

/* Runs a pass on the calling thread, never together with another for the same object. outcome starts zeroed. */
void gr_engine_reconcile(struct gr_engine *engine, struct gr_key key, bool dry_run, int64_t deadline,
                         struct gr_outcome *outcome);

/* Queues every object that the setup reconciles, as there is room, and returns when
 * the queue is idle if asked to. Goes on past a kind that fails. */
bool gr_engine_sweep(struct gr_engine *engine, bool until_idle, gr_error *err);
