/* Keeps the small blocks that a thread frees in bins by size, and hands them out again without calling malloc. */
#include <grapnel/base/recycle.h>

#include <malloc.h>
#include <pthread.h>

/* Bin n holds blocks of at least n * STEP + SLACK bytes, which are the sizes that glibc hands out.
 * Its smallest block belongs in bin 1, so bin 0 is never used. */
enum {
    STEP = 16,
    SLACK = 8,
    FIRST_BIN = 1,
    BINS = 9,
    MOST_KEPT = 256 << 10 /* bytes, in all bins together */
};

/* A kept block holds the link to the next one in its own first bytes. */
struct kept_block {
    struct kept_block *next;
};

static _Thread_local struct {
    struct kept_block *first[BINS];
    size_t room; /* how many more bytes they may keep */
    bool is_on;
} bins;

/* This key exists only for its destructor, which runs when a thread ends. */
static pthread_key_t thread_end_key;

/* With malloc's own header. */
static size_t footprint_in(size_t bin)
{
    return (bin + 1) * STEP;
}

/* The bin must not be empty. */
static void *pop_block(size_t bin)
{
    struct kept_block *block = bins.first[bin];
    bins.first[bin] = block->next;
    bins.room += footprint_in(bin);
    return block;
}

static void put_block(size_t bin, struct kept_block *block)
{
    block->next = bins.first[bin];
    bins.first[bin] = block;
    bins.room -= footprint_in(bin);
}

void gr_recycle_free_kept(void)
{
    for (size_t bin = 0; bin < BINS; bin++)
        while (bins.first[bin])
            gr_free_counted(pop_block(bin));
}

/* The bins are left without room, so that nothing is kept of what later destructors free. */
static void on_thread_end(GR_UNUSED void *value)
{
    gr_recycle_free_kept();
    bins.room = 0;
}

static void create_thread_end_key(void)
{
    pthread_key_create(&thread_end_key, on_thread_end);
}

static bool watch_for_thread_end(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    if (pthread_once(&once, create_thread_end_key) != 0)
        return false;
    return pthread_setspecific(thread_end_key, &bins) == 0;
}

void gr_recycle_on_this_thread(void)
{
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
    bins.is_on = true; /* with no room, since a kept block would hide a use after free */
#endif
    if (bins.is_on)
        return;
    if (!watch_for_thread_end())
        return;

    bins.is_on = true;
    bins.room = MOST_KEPT;
}

/* The first bin whose blocks are all large enough. It may lie beyond the last. */
static size_t bin_for_size(size_t size)
{
    if (size <= FIRST_BIN * STEP + SLACK)
        return FIRST_BIN;
    return (size - SLACK - 1) / STEP + 1;
}

void *gr_recycled_alloc(size_t size)
{
    size_t bin = bin_for_size(size);
    if (bin < BINS && bins.first[bin])
        return pop_block(bin);
    return gr_alloc_counted(size);
}

void gr_recycled_free(void *block)
{
    if (!bins.is_on || !block) {
        gr_free_counted(block);
        return;
    }

    size_t bin = (malloc_usable_size(block) - SLACK) / STEP;
    if (bin < BINS && bins.room >= footprint_in(bin))
        put_block(bin, block);
    else
        gr_free_counted(block);
}
