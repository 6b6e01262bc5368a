/* One admission request, as hooks see it. It belongs to one thread at a time.
 * Hooks cause no side effects: a review may be run again from the start, and an
 * admitted object may never be stored. */
#pragma once

#include <grapnel/engine/handler.h>

struct gr_cel_field_cache;
struct gr_change;
struct gr_schemas;

/* What a finding leads to. Bits. */
enum gr_action {
    GR_DENY = 1,
    GR_WARN = 2,
    GR_AUDIT = 4,
};

/* One thing that a policy has against an object, apart from how its format words that in an answer. */
struct gr_finding {
    char *message;    /* without the policy's name */
    unsigned actions; /* none if it is waived, or is an error that the policy ignores */
    bool is_error;    /* the policy could not judge */
    bool is_waived;   /* by the judgement's exception */
};

/* What the running hook has made of the review. It starts zeroed for each hook. Handlers leave it so: they only deny
 * and warn. */
struct gr_judgement {
    bool is_skipped; /* a match condition, a binding or an exception kept the policy from running */
    struct gr_finding *findings;
    size_t finding_count;

    /* The exception that covers the object, or NULL. Both last as long as the unit. */
    const char *exception;
    const char *exception_reason;
};
void gr_judgement_free(struct gr_judgement *judgement); /* leaves it zeroed */

struct gr_review {
    struct gr_target target;
    const json_t *request;      /* only the projected parts */
    json_t *object;             /* NULL on DELETE. A mutating hook edits or replaces it */
    const json_t *old_object;   /* NULL on CREATE and CONNECT */
    struct gr_kube *kube;       /* for reading only */
    const struct gr_unit *unit; /* whose hook is running */
    bool may_lack_old_object;   /* even on UPDATE, as the reviews in gator's suites do */

    const struct gr_schemas *schemas; /* the setup's */
    int64_t now_ms;                   /* the Unix time in a simulation; 0 for the clock's */
    const json_t *params;             /* outside admission, what the protocol itself gives a policy; or NULL */
    struct gr_change *change;         /* for a hook that begins_change itself; may be NULL */
    struct gr_judgement judgement;

    /* Shared by validations, while the objects are the request's own. May be NULL. */
    struct gr_cel_field_cache *field_cache;

    /* The verdict so far. */
    struct gr_buf denial;
    int code;         /* the HTTP status of the denial; 0 while the request is allowed */
    json_t *warnings; /* as in the answer; NULL until there is one */
    json_t *audit;    /* the answer's auditAnnotations, likewise */

    json_t *notes; /* borrowed. In a simulation, sentences for the rule's author; otherwise NULL */
};

/* Frees the judgement and the verdict. */
void gr_review_free_verdict(struct gr_review *review);

/* Denials add up; the first one's code stands. */
void gr_review_deny(struct gr_review *review, int code, const char *fmt, ...) GR_PRINTF(3, 4);
void gr_review_add_denial(struct gr_review *review, int code, const char *separator, const char *text);
void gr_review_warn(struct gr_review *review, const char *fmt, ...) GR_PRINTF(2, 3);

/* Adds to the judgement a finding with a copy of that message. The verdict is for the two functions above. */
void gr_review_find(struct gr_review *review, struct gr_finding finding, const char *message);

/* For a fault of the running unit that leaves the verdict as it is, and that the caller need not hear of. */
void gr_review_note(struct gr_review *review, const char *fmt, ...) GR_PRINTF(2, 3);
