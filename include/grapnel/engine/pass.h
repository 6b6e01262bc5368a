/* One pass over one stored object. A pass reads, decides, compares, and writes only
 * what differs. It never sleeps, and it is safe to repeat, also in two processes at
 * once. It returns true when done or waiting, and false with an error, which is
 * retried with backoff unless the pass says otherwise. */
#pragma once

#include <grapnel/engine/setup.h>

struct gr_pass {
    const struct gr_setup *setup;
    struct gr_kube *kube;
    const struct gr_unit *unit;
    struct gr_key key;
    const json_t *object; /* as stored; the client's edits advance it */
    bool gone;            /* when observing: object is only the metadata that it last had */

    const char *own_namespace; /* may be NULL */
    int64_t now_ms;            /* the Unix time at which the pass began, or that a simulation was given */

    struct gr_child_index *children;
    bool trusts_index;          /* so it may go by the index where that is complete, and not look for itself */
    bool follows_sweep;         /* it is the first since a sweep found children of this object in the index */
    struct gr_readers *readers; /* NULL if nothing is watched */

    int64_t requeue_after_ms; /* out; 0 waits for the next change */
    bool back_off;            /* out; come back after a delay that grows, though nothing failed */
    bool final;               /* out; the error will last until something changes */
    char message[512];        /* out; why it stopped where it did */

    struct gr_queue *queue; /* private; NULL if the pass may wake nothing */
};

/* Whether an object is in a system namespace or grapnel's own, or is one of them. */
bool gr_pass_is_exempt(const struct gr_pass *pass, struct gr_key key);

/* Ends a pass that has nothing more to do now, saying why. Returns true. */
bool gr_pass_wait(struct gr_pass *pass, int64_t requeue_after_ms, const char *fmt, ...) GR_PRINTF(3, 4);

/* Ends a pass with the error already set, to be retried after a fixed delay, or not
 * until something changes. Both return false. */
bool gr_pass_retry_in(struct gr_pass *pass, int64_t ms);
bool gr_pass_give_up(struct gr_pass *pass);

/* A create that timed out may still land. This is the Unix time by which that of any pass now running, in any
 * process, has landed or never will. A handler that calls it lists this option, a duration. */
#define GR_CREATE_WINDOW "createWindow"
int64_t gr_pass_landing_time(const struct gr_pass *pass);

/* Queues a pass over another object. ref.kind must be a plural. An empty name is ignored. */
void gr_pass_wake(struct gr_pass *pass, struct gr_ref ref);

/* Wakes every object of a collection that has the label; a NULL value wakes none. */
bool gr_pass_wake_labelled(struct gr_pass *pass, struct gr_ref of, const char *label, const char *value,
                           gr_error *err);
