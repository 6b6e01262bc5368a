/* The work queue: bounded, ordered by when work is due, with one entry for each key
 * and kind of work, which runs on one thread at a time. There are two kinds: a pass,
 * and a check of whether an admitted write was stored. Any thread may call. */
#pragma once

#include <grapnel/engine/pass.h>

#define GR_UID_SIZE 48

/* Enough to tell whether a stored object has changed. Both strings are "" if it is absent. */
struct gr_object_state {
    char uid[GR_UID_SIZE];
    char version[32]; /* its resourceVersion */
};
struct gr_object_state gr_object_state_of(const json_t *object);

/* A write that was admitted, and may or may not get stored. */
struct gr_expectation {
    struct gr_object_state before; /* for a create: absent */
    char new_uid[GR_UID_SIZE];     /* for a create */
    bool status_only;
    bool is_binding;       /* of a Pod to a Node, which is stored once the Pod names one */
    bool is_eviction;      /* which is stored once the Pod is being deleted */
    json_t *metadata_text; /* a string: what the object had, as JSON text, in case it vanishes; may be NULL */
};

/* Work that a thread has taken, until it gives it back. */
struct gr_work {
    struct gr_key key;
    bool is_check; /* see whether an expected write was stored; otherwise run a pass */

    /* For a check. */
    struct gr_expectation expected;
    struct gr_object_state seen; /* the state that was last acted on */
    int64_t give_up_at;

    struct gr_entry *entry; /* private */
};

/* What is to happen next to work that is given back. */
struct gr_next {
    int64_t after_ms; /* 0: nothing, unless back_off */
    int64_t timer_ms; /* if not 0, a backoff waits no longer than this */
    bool back_off;    /* wait longer than last time, and at least after_ms */
    bool firm;        /* only GR_URGENT shortens after_ms; a backoff is always firm */
};

enum gr_urgency {
    GR_ROUTINE, /* a sweep, or the object's own status: never cuts a firm wait short */
    GR_URGENT,
};

struct gr_queue;

/* Backoff starts at first_backoff_ms and doubles up to 120 times that. */
struct gr_queue *gr_queue_new(size_t capacity, int64_t first_backoff_ms);
void gr_queue_free(struct gr_queue *queue);

/* These queue a pass and a check. When full, both drop the work that is due last, which a sweep will find again. */
void gr_queue_add(struct gr_queue *queue, struct gr_key key, enum gr_urgency urgency);
void gr_queue_expect(struct gr_queue *queue, struct gr_key key, const struct gr_expectation *expected);

/* An urgent pass, for the key of one object as text. */
void gr_queue_add_by_text(struct gr_queue *queue, const char *key_text);

/* Blocks until work is due. False once the queue is stopped. */
bool gr_queue_pop(struct gr_queue *queue, struct gr_work *work);

/* Takes the pass for a key now, waiting until deadline for one that is running. */
bool gr_queue_claim(struct gr_queue *queue, struct gr_key key, int64_t deadline, struct gr_work *work, gr_error *err);

/* Gives work back. Returns the wait that it was given, or 0. */
int64_t gr_queue_done(struct gr_queue *queue, struct gr_work *work, struct gr_next next);

/* Gives a claim back as if it had not been made. */
void gr_queue_unclaim(struct gr_queue *queue, struct gr_work *work);

/* Block until little is due, or until nothing is due or running. False once the queue is stopped. */
bool gr_queue_wait_for_room(struct gr_queue *queue);
bool gr_queue_wait_until_idle(struct gr_queue *queue);

void gr_queue_stop(struct gr_queue *queue);
