/* A trigger also changes through its subresources. This works out which of those writes a policy must hear of,
 * from what its passes read and write. No I/O; one thread, while the policy loads. */
#pragma once

#include "policy.h"

/* Which writes to /status to observe. */
enum status_interest {
    NO_STATUS,
    STATUS_THAT_RELABELS, /* built-in kinds let such a write change labels and annotations too */
    ALL_STATUS,
};
enum status_interest gr_status_interest(const struct policy *policy);

/* matchConstraints for the other subresources, or NULL if it needs none. */
json_t *gr_subresource_constraints_new(const struct policy *policy);
