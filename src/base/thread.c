#include <grapnel/base/file.h>
#include <grapnel/base/thread.h>

#include <errno.h>
#include <sched.h>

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
    errno = failure;
    return !failure || gr_fail_errno(err, GR_INTERNAL, "start a thread");
}

/* The positive number that is the given word (0 or 1) of a file, or 0. */
static long read_number(const char *folder, const char *name, int word)
{
    gr_autofree char *path = gr_format_new("/sys/fs/cgroup%s/%s", folder, name);
    gr_auto_buf text = {0};
    gr_error ignored;
    if (!gr_read_file(path, &text, &ignored))
        return 0;
    const char *start = gr_buf_text(&text);
    long number = strtol(start + (word ? strcspn(start, " ") : 0), NULL, 10);
    return number > 0 ? number : 0;
}

static long apply_quota(long cpus, long quota, long period)
{
    long allowed = quota && period ? (quota + period - 1) / period : cpus;
    return allowed < cpus ? allowed : cpus;
}

/* Under cgroup v2 any ancestor may hold the quota. */
static long apply_unified_quotas(long cpus)
{
    gr_auto_buf groups = {0};
    gr_error ignored;
    char *folder = gr_read_file("/proc/self/cgroup", &groups, &ignored) && groups.len
                       ? strstr(groups.data, "0::/")
                       : NULL;
    if (!folder)
        return cpus;
    folder += strlen("0::");
    for (char *end = strchrnul(folder, '\n'); end; end = strrchr(folder, '/')) {
        *end = '\0';
        cpus = apply_quota(cpus, read_number(folder, "cpu.max", 0), read_number(folder, "cpu.max", 1));
    }
    return cpus;
}

unsigned gr_cpu_count(void)
{
    cpu_set_t set;
    long cpus = sched_getaffinity(0, sizeof set, &set) == 0 ? CPU_COUNT(&set) : 1;
    return (unsigned)apply_quota(apply_unified_quotas(cpus), read_number("/cpu", "cpu.cfs_quota_us", 0),
                                 read_number("/cpu", "cpu.cfs_period_us", 0));
}
