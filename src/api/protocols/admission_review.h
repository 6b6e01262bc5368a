/* The AdmissionReview's form on the wire. */
#pragma once

#include <grapnel/engine/review.h>

/* Fills in review's target, request and old_object, all borrowed from document. */
bool gr_review_parse(const json_t *document, struct gr_review *review, gr_error *err);

/* The resource that a review's text seems to be for, if it is laid out as the API
 * server lays it out. A guess, to be checked against the parsed review. */
struct guess {
    char group[128], resource[64];
};
bool gr_review_guess(const char *text, size_t len, struct guess *out);

/* patch is a JSON patch as text, or empty for none. */
void gr_review_answer(const struct gr_review *review, const struct gr_buf *patch, struct gr_buf *out);
