/* Starts threads with our stack size, and waits for conditions by the monotonic clock. */
#include <grapnel/base/thread.h>

#include <errno.h>

bool gr_wait_until(pthread_cond_t *condition, pthread_mutex_t *mutex, int64_t deadline)
{
    struct timespec until = {.tv_sec = deadline / 1000, .tv_nsec = deadline % 1000 * 1000000};
    return pthread_cond_clockwait(condition, mutex, CLOCK_MONOTONIC, &until) == 0;
}

bool gr_thread_start(pthread_t *thread, void *(*run)(void *), void *argument, gr_error *err)
{
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, GR_STACK_SIZE);
    int failure = pthread_create(thread, &attributes, run, argument);
    pthread_attr_destroy(&attributes);

    if (failure) {
        errno = failure;
        return gr_fail_errno(err, GR_INTERNAL, "start a thread");
    }
    return true;
}
