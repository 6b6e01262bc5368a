#include <grapnel/base/bounds.h>
#include <grapnel/base/memory.h>

#include <malloc.h>
#include <stdatomic.h>
#include <string.h>

#define SHARE ((size_t)1 << 20)

static atomic_size_t all_borrowed;

/* The calling thread's unit of work. It has one SHARE of its own, and borrows more. */
static _Thread_local struct {
    size_t held, borrowed;
    size_t allocated; /* in all, counted or not */
    const char *problem;
} work;

static void *checked(void *block, size_t size)
{
    work.allocated += size;
    if (!block)
        work.problem = "out of memory";
    return block;
}

static void *refuse(void)
{
    work.problem = "the work in progress needs more memory than --max-memory allows";
    return NULL;
}

void *gr_alloc(size_t size)
{
    return checked(malloc(size ? size : 1), size);
}

void *gr_alloc_zeroed(size_t count, size_t size)
{
    return checked(calloc(count ? count : 1, size), count * size);
}

void *gr_resize(void *block, size_t size)
{
    if (size > gr_bounds.memory_bytes)
        return refuse();
    return checked(realloc(block, size), size);
}

static void give_back(size_t bytes)
{
    work.borrowed -= bytes;
    all_borrowed -= bytes;
}

static bool borrow(size_t bytes)
{
    work.borrowed += bytes;
    if (atomic_fetch_add(&all_borrowed, bytes) + bytes <= gr_bounds.memory_bytes)
        return true;
    give_back(bytes);
    return false;
}

/* With malloc's own header. */
static size_t weigh(void *block)
{
    return block ? malloc_usable_size(block) + sizeof(size_t) : 0;
}

void *gr_alloc_counted(size_t size)
{
    if (work.held + size > SHARE + work.borrowed && !borrow((size / SHARE + 1) * SHARE))
        return refuse();
    void *block = gr_alloc(size);
    work.held += weigh(block);
    return block;
}

void gr_free_counted(void *block)
{
    size_t size = weigh(block);
    free(block);
    work.held -= size < work.held ? size : work.held; /* it may be from other work */
    if (work.borrowed && work.held + SHARE / 2 < work.borrowed)
        give_back((work.borrowed - work.held + SHARE / 2) / SHARE * SHARE);
}

bool gr_memory_failed(void)
{
    return work.problem != NULL;
}

const char *gr_memory_problem(void)
{
    return work.problem ? work.problem : "out of memory";
}

void gr_memory_begin(void)
{
    if (work.borrowed) /* what earlier work left behind, such as a configuration, is bounded otherwise */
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

void *gr_append_item(void *array_address, size_t *count, size_t item_size)
{
    char **array = array_address;
    /* The capacity is the count rounded up to a power of two, so it needs no field. */
    if ((*count & (*count - 1)) == 0) {
        char *grown = gr_resize(*array, (*count ? *count * 2 : 1) * item_size);
        if (!grown)
            return NULL;
        *array = grown;
    }
    return memset(*array + (*count)++ * item_size, 0, item_size);
}
