/* Which triggers looked up what in their last pass, so that a change to it can wake them. Any thread may call. */
#pragma once

#include <grapnel/base/map.h>
#include <grapnel/engine/queue.h>

struct gr_readers;
struct gr_readers *gr_readers_new(struct gr_queue *queue);
void gr_readers_free(struct gr_readers *readers);

/* For a pass. It first forgets what its trigger read. It then records each object or collection before reading it,
 * so that no change can fall between the two. That returns whether this is new to the pass. */
void gr_readers_forget(struct gr_readers *readers, struct gr_key trigger);
bool gr_readers_add(struct gr_readers *readers, struct gr_key trigger, struct gr_key read);

/* After a list by a selector, for which the collection was new to the pass. Where it can, this puts something
 * narrower in the collection's place, so that changes to the collection's other objects wake nothing. */
void gr_readers_narrow(struct gr_readers *readers, struct gr_key trigger, struct gr_key collection,
                       const json_t *selector, const json_t *found);

/* Wake the readers of an object that now has those labels, or of anything of a resource. */
void gr_readers_wake(struct gr_readers *readers, struct gr_key object, const json_t *labels);
void gr_readers_wake_all(struct gr_readers *readers, struct gr_key resource);

/* Adds the triggers of that resource that have read anything to a set of keys as text. */
void gr_readers_collect_triggers(struct gr_readers *readers, struct gr_key resource, struct gr_map *keys);
size_t gr_readers_count(struct gr_readers *readers);
