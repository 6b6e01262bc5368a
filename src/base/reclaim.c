/* Returns the unused pages of stacks and heaps to the kernel, after work that was large enough to pay for it. */
#include <grapnel/base/reclaim.h>
#include <grapnel/base/recycle.h>

#include <malloc.h>
#include <pthread.h>
#include <sys/mman.h>
#include <unistd.h>

/* How much a piece of work must have allocated for each step to be worth its cost. */
#define RELEASE_STACK_AFTER ((size_t)128 << 10) /* a value nested a thousand deep takes that much */
#define EMPTY_BINS_AFTER ((size_t)1 << 20)
#define RELEASE_HEAPS_AFTER ((size_t)16 << 20)

/* How much of the stack below the current frame stays in memory. */
#define KEPT_STACK ((size_t)128 << 10)

/* The lowest address of the calling thread's stack. NULL for the main thread, whose stack has no fixed end. */
static char *find_stack_end(void)
{
    bool is_main_thread = gettid() == getpid();
    if (is_main_thread)
        return NULL;

    pthread_attr_t attributes;
    if (pthread_getattr_np(pthread_self(), &attributes) != 0)
        return NULL;

    void *end = NULL;
    size_t size;
    pthread_attr_getstack(&attributes, &end, &size);
    pthread_attr_destroy(&attributes);
    return end;
}

/* Recursion through a deeply nested value touches megabytes of stack, which stay resident after it returns. */
static void release_stack(void)
{
    static _Thread_local char *stack_end;
    if (!stack_end)
        stack_end = find_stack_end();
    if (!stack_end)
        return;

    size_t unused = (uintptr_t)__builtin_frame_address(0) - (uintptr_t)stack_end;
    size_t page = (size_t)sysconf(_SC_PAGESIZE);
    if (unused > KEPT_STACK)
        madvise(stack_end, (unused - KEPT_STACK) / page * page, MADV_DONTNEED);
}

void gr_reclaim_heaps(void)
{
    malloc_trim(0);
}

void gr_reclaim_after_work(void)
{
    size_t allocated = gr_memory_reset_allocated();
    if (allocated >= RELEASE_STACK_AFTER)
        release_stack();

    /* The blocks that this thread kept may be strewn over the heap, each holding a page. */
    if (allocated >= EMPTY_BINS_AFTER)
        gr_recycle_free_kept();

    /* This cannot wait, since the next large review may come to another thread, with a heap of its own. */
    if (allocated >= RELEASE_HEAPS_AFTER)
        gr_reclaim_heaps();
}
