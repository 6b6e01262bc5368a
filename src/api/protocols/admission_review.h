/* The AdmissionReview's form on the wire. Any thread may call. */
#pragma once

#include <grapnel/engine/review.h>

/* Fills in review's target, request and old_object, all borrowed from document. */
bool gr_review_parse(const json_t *document, struct gr_review *review, gr_error *err);

/* What a review's text seems to be for, if it is laid out as the API server lays it out. Otherwise the
 * strings are empty. Check it against the parsed review. */
struct resource_guess {
    char group[128];
    char resource[64];
    bool is_create;
};
struct resource_guess gr_review_guess(const char *text, size_t len);

/* patch is a JSON patch as text, or empty for none. */
void gr_review_answer(const struct gr_review *review, const struct gr_buf *patch, struct gr_buf *out);
