/* Allocation that remembers a failure, and the accounting behind --max-memory.
 *
 * Each unit of work may hold one SHARE of counted blocks freely. Beyond that it borrows whole shares from a
 * budget that all threads have in common. So an ordinary review never touches the shared counter. */
#include <grapnel/base/bounds.h>
#include <grapnel/base/memory.h>

#include <malloc.h>
#include <stdatomic.h>
#include <string.h>

#define SHARE ((size_t)1 << 20)
#define OUT_OF_MEMORY "out of memory"

static atomic_size_t borrowed_by_all;

/* The calling thread's unit of work. Sizes are in bytes. */
static _Thread_local struct {
    size_t held;         /* in counted blocks */
    size_t borrowed;     /* from the common budget */
    size_t allocated;    /* in all, counted or not, and freed or not */
    const char *problem; /* why an allocation failed, or NULL if none has */
} work;

static void *record_allocation(void *block, size_t size)
{
    work.allocated += size;
    if (!block)
        work.problem = OUT_OF_MEMORY;
    return block;
}

static void *refuse_allocation(void)
{
    work.problem = "the work in progress needs more memory than --max-memory allows";
    return NULL;
}

/* malloc may return NULL for a size of 0, which would look like a failure. */
static size_t at_least_one(size_t size)
{
    return size ? size : 1;
}

void *gr_alloc(size_t size)
{
    return record_allocation(malloc(at_least_one(size)), size);
}

void *gr_alloc_zeroed(size_t count, size_t size)
{
    return record_allocation(calloc(at_least_one(count), size), count * size);
}

void *gr_resize(void *block, size_t size)
{
    if (size > gr_bounds.memory_bytes)
        return refuse_allocation();
    return record_allocation(realloc(block, size), size);
}

static void give_back(size_t bytes)
{
    work.borrowed -= bytes;
    borrowed_by_all -= bytes;
}

static bool borrow(size_t bytes)
{
    work.borrowed += bytes;
    size_t total = atomic_fetch_add(&borrowed_by_all, bytes) + bytes;
    if (total <= gr_bounds.memory_bytes)
        return true;

    give_back(bytes);
    return false;
}

/* What a block really takes, with malloc's own header. */
static size_t footprint_of(void *block)
{
    if (!block)
        return 0;
    return malloc_usable_size(block) + sizeof(size_t);
}

void *gr_alloc_counted(size_t size)
{
    if (work.held + size > SHARE + work.borrowed) {
        size_t shares = size / SHARE + 1;
        if (!borrow(shares * SHARE))
            return refuse_allocation();
    }

    void *block = gr_alloc(size);
    work.held += footprint_of(block);
    return block;
}

/* At least half a share stays spare, so that work which hovers at a boundary does not borrow again and again. */
static void give_back_spare_shares(void)
{
    if (work.held + SHARE / 2 >= work.borrowed)
        return;

    size_t shares = (work.borrowed - work.held + SHARE / 2) / SHARE;
    give_back(shares * SHARE);
}

void gr_free_counted(void *block)
{
    size_t size = footprint_of(block);
    free(block);

    /* The block may come from other work, and so never have been counted here. */
    if (size < work.held)
        work.held -= size;
    else
        work.held = 0;

    if (work.borrowed)
        give_back_spare_shares();
}

bool gr_memory_failed(void)
{
    return work.problem != NULL;
}

void gr_memory_mark_failed(void)
{
    work.problem = OUT_OF_MEMORY;
}

const char *gr_memory_problem(void)
{
    if (!work.problem)
        return OUT_OF_MEMORY;
    return work.problem;
}

void gr_memory_begin(void)
{
    /* What earlier work left behind, such as a configuration, has bounds of its own and counts no longer. */
    if (work.borrowed)
        give_back(work.borrowed);
    work.held = 0;
    work.problem = NULL;
}

size_t gr_memory_reset_allocated(void)
{
    size_t allocated = work.allocated;
    work.allocated = 0;
    return allocated;
}

/* An array's capacity is its count rounded up to a power of two, so the capacity needs no field. */
static bool is_full(size_t count)
{
    return (count & (count - 1)) == 0;
}

void *gr_append_item(void *array_address, size_t *count, size_t item_size)
{
    char **array = array_address;
    if (is_full(*count)) {
        size_t capacity = at_least_one(*count * 2);
        char *grown = gr_resize(*array, capacity * item_size);
        if (!grown)
            return NULL;
        *array = grown;
    }

    char *item = *array + *count * item_size;
    memset(item, 0, item_size);
    (*count)++;
    return item;
}
