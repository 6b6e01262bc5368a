/* AdmissionReview v1: from a request's text to the answer's. Any thread may call. */
#pragma once

#include <grapnel/engine/engine.h>
#include <grapnel/engine/review.h>
#include <grapnel/engine/webhook.h>

struct gr_admission {
    const struct gr_setup *setup;
    struct gr_kube *kube;
    struct gr_webhook webhook;
    bool read_whole; /* no projection; the answer is the same */
    bool is_served;  /* for gr_admit: the review is a real one, so its results are counted and its findings logged */

    /* For gr_admit; may be NULL. It is called, with allowed and has_error set, if a hook has denied or had an error,
     * even one that its rule ignores. If it returns true, the verdict is dropped: no answer is appended, and nothing is
     * counted. */
    bool (*drops_verdict)(const struct gr_admission *admission);

    /* For simulations. */
    bool enforces;              /* a policy's Warn and Audit count as Deny */
    const struct gr_plan *plan; /* for gr_admit_document: the hooks to run, in place of the setup's; may be NULL */

    /* Called after each hook, unless it is NULL. By then the judgement holds all that the hook has against the object,
     * even if the hook is a handler's. */
    void (*trace)(void *context, const struct gr_review *review);
    void *context;  /* for that, or for drops_verdict */
    json_t *notes;  /* see review.h; may be NULL */
    int64_t now_ms; /* likewise; may be 0 */

    bool allowed; /* out, as are the next */
    bool has_error;
    bool is_dropped;
};

/* The audit annotation of a patch, which lists the titles of the units that changed the object. */
#define GR_MUTATED_BY_ANNOTATION "mutated-by"

/* Appends the answer. An error in a hook is a denial, unless the hook or its unit says otherwise.
 * Fails with GR_INVALID if text is not a review. It also fails, having done nothing,
 * once the session is deferred (see session.h). */
bool gr_admit(struct gr_admission *admission, const char *text, size_t len, struct gr_buf *answer, gr_error *err);

/* The same for a review that has been read whole already. The answer has no patch: the trace shows the changes. */
bool gr_admit_document(struct gr_admission *admission, const json_t *document, struct gr_buf *answer, gr_error *err);

/* Tells the engine of the write, and appends an answer that allows it. */
bool gr_observe(struct gr_engine *engine, const char *text, size_t len, struct gr_buf *answer, gr_error *err);
