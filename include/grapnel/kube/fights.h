/* Notices when something else keeps undoing or answering grapnel's writes to an object, and
 * slows those writes down. Two things show a fight: the very same change is needed again and
 * again, or changes follow each other faster than any person or pipeline edits. Only the
 * object in dispute waits, and a different change to it ends the first kind of fight at once.
 * Any thread may call. */
#pragma once

#include <grapnel/base/memory.h>

/* Hashes that tell writes apart. */
struct gr_write_id {
    uint64_t target;  /* who writes which part of which object */
    uint64_t content; /* what they want it to be */
};

struct gr_fights;
struct gr_fights *gr_fights_new(void);
void gr_fights_free(struct gr_fights *fights);

/* For how many more milliseconds this write must be held back; 0 if it may go. */
int64_t gr_fights_wait_ms(struct gr_fights *fights, struct gr_write_id write, int64_t now_ms);

/* Records a write that changed the stored object. */
void gr_fights_record(struct gr_fights *fights, struct gr_write_id write, int64_t now_ms);
