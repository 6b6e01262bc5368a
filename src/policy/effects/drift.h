/* Whether a stored child is still as it was applied, and which of other writers' fields must go.
 *
 * Values cannot tell. The server fills in defaults and respells quantities, and webhooks add their part. But whoever
 * changes a field takes it from its field manager, so managedFields can. No I/O; any thread may call. */
#pragma once

#include "managed_fields.h"

/* drift.c. Whether nobody has touched what desired sets. That holds only if desired is what was last applied. */
bool gr_is_untouched(const json_t *desired, const json_t *stored);

/* Which fields of other writers to remove. None of these reaches into metadata or status. */
enum foreign_fields {
    RENAMED_ITEMS,   /* a list item that is one of ours under another key */
    BESIDE_THE_LOST, /* all that stands beside something that was taken from us, and may be excluding it */
    ALL_FOREIGN,
};

/* foreign_fields.c. Gives such fields of an object to our field manager, and returns whether there were any. The next
 * apply leaves them out, and so removes them in the same write that puts ours back. Two writes would pass through a
 * state that may be invalid, such as a Service with no port. */
bool gr_claim_fields(json_t *object, const json_t *desired, enum foreign_fields which);
