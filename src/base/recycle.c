#include <grapnel/base/recycle.h>

#include <malloc.h>
#include <pthread.h>

/* Bin n holds blocks of at least n * STEP + SLACK bytes, which are the sizes that glibc hands out. */
enum {
    STEP = 16,
    SLACK = 8,
    BINS = 9,
    BLOCKS_PER_BIN = 240
};

struct spare {
    struct spare *next;
};

static _Thread_local struct {
    struct spare *first[BINS];
    unsigned room[BINS];
    bool on;
} bins;

static pthread_key_t thread_end;

void gr_recycle_free_kept(void)
{
    for (size_t bin = 0; bin < BINS; bin++) {
        while (bins.first[bin]) {
            struct spare *block = bins.first[bin];
            bins.first[bin] = block->next;
            bins.room[bin]++;
            gr_free_counted(block);
        }
    }
}

static void empty_bins(GR_UNUSED void *unused)
{
    gr_recycle_free_kept();
    for (size_t bin = 0; bin < BINS; bin++)
        bins.room[bin] = 0;
}

static void make_key(void)
{
    pthread_key_create(&thread_end, empty_bins);
}

void gr_recycle_on_this_thread(void)
{
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
    bins.on = true; /* with no room, since a kept block would hide a use after free */
#endif
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    if (bins.on || pthread_once(&once, make_key) != 0 || pthread_setspecific(thread_end, &bins) != 0)
        return;
    bins.on = true;
    for (size_t bin = 1; bin < BINS; bin++)
        bins.room[bin] = BLOCKS_PER_BIN;
}

void *gr_recycled_alloc(size_t size)
{
    size_t bin = size <= STEP + SLACK ? 1 : (size - SLACK - 1) / STEP + 1;
    struct spare *block = bin < BINS ? bins.first[bin] : NULL;
    if (!block)
        return gr_alloc_counted(size);
    bins.first[bin] = block->next;
    bins.room[bin]++;
    return block;
}

void gr_recycled_free(void *block)
{
    size_t bin = bins.on ? (malloc_usable_size(block) - SLACK) / STEP : BINS;
    if (bin >= BINS || !bins.room[bin]) {
        gr_free_counted(block);
        return;
    }
    ((struct spare *)block)->next = bins.first[bin];
    bins.first[bin] = block;
    bins.room[bin]--;
}
