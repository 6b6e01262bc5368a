/* The entries of the work queue, and the heap that orders those that wait. The caller holds the queue's lock. */
#pragma once

#include <grapnel/engine/queue.h>

/* The work of one kind for one key. Either it waits in the heap, or it is running. */
struct gr_entry {
    struct gr_entry *next_in_bucket;
    size_t position;   /* in the heap, while it waits */
    int64_t due;       /* while it runs, this keeps the time that it was waiting for, for gr_queue_unclaim */
    unsigned attempts; /* backoffs in a row */
    bool is_running;
    bool firm;           /* only urgent work shortens its wait */
    bool asked_again;    /* while it was running */
    bool asked_urgently; /* likewise */

    /* As in struct gr_work. */
    bool is_check;
    struct gr_expectation expected;
    struct gr_object_state seen;
    int64_t give_up_at;
    struct gr_key key; /* points into id */

    size_t id_len;
    char id[]; /* one character for the kind of work, and then the key's strings, each with its NUL */
};

struct heap {
    struct gr_entry **entries; /* the first is due soonest */
    size_t count;
};

/* The caller sees to it that there is room. An entry's due time must not change while it is in the heap. */
void gr_heap_add(struct heap *heap, struct gr_entry *entry);
void gr_heap_remove(struct heap *heap, struct gr_entry *entry);

/* The entry that is due last, or NULL if there is none. This takes linear time. */
struct gr_entry *gr_heap_get_latest(const struct heap *heap);

/* How many entries are due by now. It counts no further than limit. */
size_t gr_heap_count_due(const struct heap *heap, int64_t now, size_t limit);
