/* Keeps the setup before the present one for as long as other replicas, or the registrations, may still go by it.
 * api/transition.h says what reviews do with it. One thread at a time, except where a function says otherwise. */
#pragma once

#include <grapnel/base/clock.h>

#include "reload.h"

#include <pthread.h>

/* For reads that a review may be waiting behind. */
#define SHORT_READ_TIMEOUT_MS (2 * GR_SECOND)

/* Initialise the lock, and zero the rest. */
struct overlap {
    pthread_mutex_t lock;              /* held to replace previous, and to take a reference to it */
    struct gr_setup *_Atomic previous; /* a reference; NULL between overlaps */
    int64_t began_at;
    int64_t ends_at;
    bool has_registrations; /* those for the present setup have come, or are no longer awaited */
};
void gr_overlap_free(struct overlap *overlap);

/* Call it just before another setup replaces old. */
void gr_overlap_begin(struct overlap *overlap, const struct running_server *server, struct gr_setup *old);

/* Call it often. It may read the registrations, and reports the present setup as in force once the overlap ends. */
void gr_overlap_advance(struct overlap *overlap, const struct running_server *server);

/* NULL between overlaps. Any thread may call. */
struct gr_setup *gr_previous_setup_new(struct overlap *overlap);
