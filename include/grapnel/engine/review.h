/* One admission request, as hooks see it. It belongs to one thread at a time.
 * Hooks cause no side effects: a review may be run again from the start, and an
 * admitted object may never be stored. */
#pragma once

#include <grapnel/engine/handler.h>

struct gr_review {
    struct gr_target target;
    const json_t *request;      /* only the projected parts */
    json_t *object;             /* NULL on DELETE. A mutating hook edits or replaces it */
    const json_t *old_object;   /* NULL on CREATE and CONNECT */
    struct gr_kube *kube;       /* for reading only */
    const struct gr_unit *unit; /* whose hook is running */

    /* The verdict so far. */
    struct gr_buf denial;
    int code;         /* the HTTP status of the denial; 0 while the request is allowed */
    json_t *warnings; /* as in the answer; NULL until there is one */
    json_t *audit;    /* the answer's auditAnnotations, likewise */

    json_t *notes; /* borrowed. In a simulation, sentences for the rule's author; otherwise NULL */
};

/* Denials add up; the first one's code stands. */
void gr_review_deny(struct gr_review *review, int code, const char *fmt, ...) GR_PRINTF(3, 4);
void gr_review_warn(struct gr_review *review, const char *fmt, ...) GR_PRINTF(2, 3);

/* For a fault of the running unit that leaves the verdict as it is, and that the caller need not hear of. */
void gr_review_note(struct gr_review *review, const char *fmt, ...) GR_PRINTF(2, 3);
