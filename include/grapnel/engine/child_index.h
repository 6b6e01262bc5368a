/* Which children each trigger has, by name. Watches and passes keep it up to date, and a change that no pass has seen
 * wakes the trigger. It spares a pass its LISTs, and remembers a child that has lost its marks.
 *
 * The index may lag behind the cluster. So it only says where to look: a pass still reads whatever it changes, and
 * writes under preconditions. Any thread may call. */
#pragma once

#include <grapnel/base/map.h>
#include <grapnel/engine/queue.h>

#define GR_RULE_LABEL "grapnel/rule" /* on every child; client.h has the annotations that are read with it */

/* What GR_CHILD_ANNOTATION holds on that very object, and on no copy of it. */
struct gr_key_text gr_child_identity(const json_t *object);

/* A LabelSelector for the children of all rules. */
json_t *gr_any_child_selector_new(void);

struct gr_child_index;
struct gr_child_index *gr_child_index_new(struct gr_queue *queue);
void gr_child_index_free(struct gr_child_index *index);

/* For watches and sweeps. */

/* Lists the resource's children, and wakes the triggers of those that have changed. version may be NULL. */
bool gr_child_index_list(struct gr_child_index *index, struct gr_kube *kube, const struct gr_resource *resource,
                         struct gr_buf *version, gr_error *err);
void gr_child_index_observe(struct gr_child_index *index, const struct gr_resource *resource, const json_t *object,
                            bool has_left);

/* Whether the index has all children of a resource, or soon will. Only the key's group and resource count. */
void gr_child_index_set_complete(struct gr_child_index *index, struct gr_key resource, bool is_complete);
bool gr_child_index_is_complete(struct gr_child_index *index, struct gr_key resource);

/* Forgets all children of a resource that no rule creates any more. */
void gr_child_index_drop(struct gr_child_index *index, struct gr_key resource);

/* Adds the triggers of that resource that have children to a set of keys as text, and marks them as swept. */
void gr_child_index_begin_sweep(struct gr_child_index *index, struct gr_key resource, struct gr_map *keys);

/* For passes. */

/* Changes that arrive between these wake the trigger only if the pass did not see them, so its own writes do not. */
void gr_child_index_begin_pass(struct gr_child_index *index, struct gr_key trigger);
void gr_child_index_end_pass(struct gr_child_index *index, struct gr_key trigger, bool trigger_is_gone);

/* Returns whether the trigger is marked as swept, and clears that mark. */
bool gr_child_index_take_sweep_mark(struct gr_child_index *index, struct gr_key trigger);

struct gr_recollection {
    bool is_known;    /* something of that name is a child, or was one lately */
    bool has_left;    /* it was deleted, or lost its label */
    uint64_t uid;     /* a hash of its uid, if it has been proved to be this rule's child for this trigger; else 0 */
    uint64_t content; /* what the last pass noted, if the child has not changed since; else 0 */
};
struct gr_recollection gr_child_index_recall(struct gr_child_index *index, const struct gr_pass *pass,
                                             struct gr_key child);
bool gr_recollection_is_of(struct gr_recollection recollection, const json_t *stored);

/* Records an object that the pass has proved to be its child, in the state that it last saw.
 * content identifies what the pass wanted and found it to have, or is 0. */
void gr_child_index_note(struct gr_child_index *index, const struct gr_pass *pass, struct gr_key child,
                         const json_t *stored, uint64_t content);

/* Drops a child that the pass has no more to do with, unless it changed during the pass. */
void gr_child_index_forget(struct gr_child_index *index, const struct gr_pass *pass, struct gr_key child);

/* The keys, as an array of text, of the children of one resource that the pass's rule has for its trigger. */
json_t *gr_child_index_keys_new(struct gr_child_index *index, const struct gr_pass *pass, struct gr_key resource);

/* Wakes the trigger of a known child, for news that came by another way than a watch. */
void gr_child_index_wake(struct gr_child_index *index, struct gr_key child);
