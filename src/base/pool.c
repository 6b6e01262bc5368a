#include <grapnel/base/thread.h>

struct gr_pool {
    pthread_mutex_t lock;
    pthread_cond_t changed;
    struct gr_job *first, **last;
    unsigned waiting, max_waiting, idle, started, max_threads;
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
    pool->last = &pool->first;
    pool->max_threads = threads;
    pool->max_waiting = max_waiting;
    return pool;
}

static struct gr_job *next_job(struct gr_pool *pool)
{
    gr_hold(&pool->lock);
    pool->idle++;
    while (!pool->first && !pool->stopping)
        pthread_cond_wait(&pool->changed, &pool->lock);
    pool->idle--;
    struct gr_job *job = pool->first;
    if (!job)
        return NULL;
    pool->waiting--;
    pool->first = job->next;
    if (!pool->first)
        pool->last = &pool->first;
    return job;
}

static void *work(void *pool)
{
    for (struct gr_job *job; (job = next_job(pool));)
        job->run(job);
    return NULL;
}

bool gr_pool_submit(struct gr_pool *pool, struct gr_job *job)
{
    gr_hold(&pool->lock);
    if (pool->stopping || pool->waiting >= pool->max_waiting)
        return false;
    gr_error ignored;
    if (pool->waiting >= pool->idle && pool->started < pool->max_threads)
        pool->started += gr_thread_start(&pool->threads[pool->started], work, pool, &ignored);
    if (!pool->started)
        return false;
    job->next = NULL;
    *pool->last = job;
    pool->last = &job->next;
    pool->waiting++;
    pthread_cond_signal(&pool->changed);
    return true;
}

static unsigned begin_stopping(struct gr_pool *pool)
{
    gr_hold(&pool->lock);
    unsigned running = pool->stopping ? 0 : pool->started;
    pool->stopping = true;
    pthread_cond_broadcast(&pool->changed);
    return running;
}

void gr_pool_stop(struct gr_pool *pool)
{
    for (unsigned i = pool ? begin_stopping(pool) : 0; i > 0; i--)
        pthread_join(pool->threads[i - 1], NULL);
}

void gr_pool_free(struct gr_pool *pool)
{
    gr_pool_stop(pool);
    free(pool);
}
