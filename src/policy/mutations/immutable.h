/* The fields of built-in kinds that cannot change once they are stored, or hardly. A mutation there would make
 * the API server refuse every update to an object that is older than the policy. No I/O; any thread may call. */
#pragma once

#include "policy/policy.h"

struct immutable_field {
    const char *group;
    const char *resource;
    const char *kind; /* for messages */
    const char *const *path;
    bool (*is_immutable_in)(const json_t *stored); /* NULL if it is so in every object of the kind */
};
extern const struct immutable_field gr_immutable_fields[]; /* it ends with a zeroed row */

/* Whether the review updates an object that has any of those fields. */
bool gr_updates_immutable_kind(const struct gr_review *review);

/* Undoes, in the review's object, mutations to whatever of those fields the update itself leaves alone. */
void gr_restore_immutable_fields(struct gr_review *review);

/* Marks what that reads. */
void gr_project_immutable_fields(const struct policy *policy, struct gr_projection *request);
