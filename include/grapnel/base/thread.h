/* Threads, scoped locks, and a bounded pool of workers. */
#pragma once

#include <grapnel/base/memory.h>

#include <pthread.h>

/* Room to recurse through the deepest value that the reader builds. Only the pages
 * that are touched cost memory. */
#define GR_STACK_SIZE ((size_t)16 << 20)

static inline pthread_mutex_t *gr_lock(pthread_mutex_t *mutex)
{
    pthread_mutex_lock(mutex);
    return mutex;
}

static inline void gr_unlockp(pthread_mutex_t **mutex)
{
    pthread_mutex_unlock(*mutex);
}

/* Locks mutex until the end of the block. */
#define gr_hold(mutex) gr_cleanup(gr_unlockp) GR_UNUSED pthread_mutex_t *gr_held = gr_lock(mutex)

/* Waits for a signal, or for deadline (see clock.h); false once that has passed. */
bool gr_wait_until(pthread_cond_t *condition, pthread_mutex_t *mutex, int64_t deadline);

/* The thread gets a stack of GR_STACK_SIZE. */
bool gr_thread_start(pthread_t *thread, void *(*run)(void *), void *argument, gr_error *err);

/* The CPUs this process may use: its affinity, capped by its cgroup's quota. */
unsigned gr_cpu_count(void);

/* Runs jobs in order on up to `threads` threads, each started when first needed. */
struct gr_pool;
struct gr_job {
    void (*run)(struct gr_job *job);
    struct gr_job *next; /* private */
};
struct gr_pool *gr_pool_new(unsigned threads, unsigned max_waiting);

/* False if too many jobs wait, or the pool is stopping. The job stays the caller's
 * and must live until it has run. Any thread may call. */
bool gr_pool_submit(struct gr_pool *pool, struct gr_job *job);

/* Both refuse new jobs, and return when all accepted ones have run. Both accept NULL. */
void gr_pool_stop(struct gr_pool *pool);
void gr_pool_free(struct gr_pool *pool);
