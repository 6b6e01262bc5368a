/* A binary min-heap of queue entries, by due time. Each entry knows its position, so any one can be removed. */
#include "heap.h"

static size_t first_child_of(size_t position)
{
    return 2 * position + 1;
}

static void place(struct heap *heap, struct gr_entry *entry, size_t position)
{
    heap->entries[position] = entry;
    entry->position = position;
}

/* Moves a vacant position up past the entries that are due later, and returns where it ends. */
static size_t sift_up(struct heap *heap, size_t vacant, int64_t due)
{
    while (vacant > 0) {
        size_t parent = (vacant - 1) / 2;
        if (heap->entries[parent]->due <= due)
            break;

        place(heap, heap->entries[parent], vacant);
        vacant = parent;
    }
    return vacant;
}

/* Moves a vacant position down past the entries that are due sooner, and returns where it ends. */
static size_t sift_down(struct heap *heap, size_t vacant, int64_t due)
{
    while (first_child_of(vacant) < heap->count) {
        size_t child = first_child_of(vacant);
        size_t sibling = child + 1;
        if (sibling < heap->count && heap->entries[sibling]->due < heap->entries[child]->due)
            child = sibling;
        if (heap->entries[child]->due >= due)
            break;

        place(heap, heap->entries[child], vacant);
        vacant = child;
    }
    return vacant;
}

void gr_heap_add(struct heap *heap, struct gr_entry *entry)
{
    size_t position = sift_up(heap, heap->count, entry->due);
    place(heap, entry, position);
    heap->count++;
}

void gr_heap_remove(struct heap *heap, struct gr_entry *entry)
{
    heap->count--;
    struct gr_entry *last = heap->entries[heap->count];
    if (last == entry)
        return;

    /* The last entry fills the position that is now vacant, and may belong above it or below it. */
    size_t position = sift_up(heap, entry->position, last->due);
    position = sift_down(heap, position, last->due);
    place(heap, last, position);
}

struct gr_entry *gr_heap_get_latest(const struct heap *heap)
{
    /* It is a leaf, and the leaves are the second half. */
    struct gr_entry *latest = NULL;
    for (size_t i = heap->count / 2; i < heap->count; i++)
        if (!latest || heap->entries[i]->due > latest->due)
            latest = heap->entries[i];
    return latest;
}

static size_t count_due_from(const struct heap *heap, size_t position, int64_t now, size_t limit)
{
    if (limit == 0 || position >= heap->count || heap->entries[position]->due > now)
        return 0;

    size_t count = 1;
    count += count_due_from(heap, first_child_of(position), now, limit - count);
    count += count_due_from(heap, first_child_of(position) + 1, now, limit - count);
    return count;
}

size_t gr_heap_count_due(const struct heap *heap, int64_t now, size_t limit)
{
    return count_due_from(heap, 0, now, limit);
}
