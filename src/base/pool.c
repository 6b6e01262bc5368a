/* A pool of worker threads that run jobs from a bounded queue. */
#include <grapnel/base/thread.h>

struct gr_pool {
    unsigned max_waiting;
    unsigned max_threads;

    pthread_mutex_t lock;   /* guards what follows */
    pthread_cond_t changed; /* a job has come, or the pool is stopping */
    struct gr_job *first;
    struct gr_job **last_link; /* where the next job will be linked in */
    unsigned waiting_jobs;
    unsigned idle_threads;
    unsigned started_threads;
    bool stopping;
    pthread_t threads[];
};

struct gr_pool *gr_pool_new(unsigned threads, unsigned max_waiting)
{
    struct gr_pool *pool = gr_alloc_zeroed(1, sizeof *pool + threads * sizeof(pthread_t));
    if (!pool)
        return NULL;

    pthread_mutex_init(&pool->lock, NULL);
    pthread_cond_init(&pool->changed, NULL);
    pool->last_link = &pool->first;
    pool->max_threads = threads;
    pool->max_waiting = max_waiting;
    return pool;
}

static void enqueue(struct gr_pool *pool, struct gr_job *job)
{
    job->next = NULL;
    *pool->last_link = job;
    pool->last_link = &job->next;
    pool->waiting_jobs++;
}

static struct gr_job *dequeue(struct gr_pool *pool)
{
    struct gr_job *job = pool->first;
    if (!job)
        return NULL;

    pool->first = job->next;
    if (!pool->first)
        pool->last_link = &pool->first;
    pool->waiting_jobs--;
    return job;
}

/* NULL once the pool is stopping and its queue is empty. */
static struct gr_job *wait_for_job(struct gr_pool *pool)
{
    gr_hold(&pool->lock);
    pool->idle_threads++;
    while (!pool->first && !pool->stopping)
        pthread_cond_wait(&pool->changed, &pool->lock);
    pool->idle_threads--;
    return dequeue(pool);
}

static void *run_worker(void *pool)
{
    for (;;) {
        struct gr_job *job = wait_for_job(pool);
        if (!job)
            return NULL;
        job->run(job);
    }
}

/* If the thread cannot start, the job waits for one of those that already run. */
static void add_thread_if_needed(struct gr_pool *pool)
{
    bool has_spare_thread = pool->idle_threads > pool->waiting_jobs;
    if (has_spare_thread || pool->started_threads >= pool->max_threads)
        return;

    gr_error ignored;
    if (gr_thread_start(&pool->threads[pool->started_threads], run_worker, pool, &ignored))
        pool->started_threads++;
}

bool gr_pool_submit(struct gr_pool *pool, struct gr_job *job)
{
    gr_hold(&pool->lock);
    if (pool->stopping || pool->waiting_jobs >= pool->max_waiting)
        return false;

    add_thread_if_needed(pool);
    if (pool->started_threads == 0)
        return false;

    enqueue(pool, job);
    pthread_cond_signal(&pool->changed);
    return true;
}

/* Returns how many threads the caller must join. A pool may be stopped twice, but a thread is joined only once. */
static unsigned begin_stopping(struct gr_pool *pool)
{
    gr_hold(&pool->lock);
    if (pool->stopping)
        return 0;

    pool->stopping = true;
    pthread_cond_broadcast(&pool->changed);
    return pool->started_threads;
}

void gr_pool_stop(struct gr_pool *pool)
{
    if (!pool)
        return;

    unsigned running = begin_stopping(pool);
    for (unsigned i = 0; i < running; i++)
        pthread_join(pool->threads[i], NULL);
}

void gr_pool_free(struct gr_pool *pool)
{
    gr_pool_stop(pool);
    free(pool);
}
