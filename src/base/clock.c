/* Reads the clocks, sleeps, and spreads delays at random. */
#include <grapnel/base/clock.h>

#include <errno.h>
#include <sys/random.h>
#include <time.h>

#define NS_PER_SECOND INT64_C(1000000000)

static int64_t read_ns(clockid_t clock)
{
    struct timespec now = {0};
    clock_gettime(clock, &now);
    return now.tv_sec * NS_PER_SECOND + now.tv_nsec;
}

int64_t gr_now_ns(void)
{
    return read_ns(CLOCK_MONOTONIC);
}

int64_t gr_thread_time_ns(void)
{
    return read_ns(CLOCK_THREAD_CPUTIME_ID);
}

int64_t gr_now_ms(void)
{
    return gr_now_ns() / GR_NS_PER_MS;
}

int64_t gr_unix_now(void)
{
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    return now.tv_sec;
}

int64_t gr_unix_now_ms(void)
{
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    return now.tv_sec * GR_SECOND + now.tv_nsec / GR_NS_PER_MS;
}

void gr_sleep_ms(int64_t ms)
{
    struct timespec left = {.tv_sec = ms / GR_SECOND, .tv_nsec = ms % GR_SECOND * GR_NS_PER_MS};
    while (nanosleep(&left, &left) != 0 && errno == EINTR)
        continue;
}

int64_t gr_jitter(int64_t ms)
{
    uint32_t random;
    if (getrandom(&random, sizeof random, GRND_NONBLOCK) != sizeof random)
        return ms;

    int64_t shortest = ms - ms / 10;
    int64_t spread = ms / 5;
    return shortest + random % (spread + 1);
}
