/* Counts the CPUs that this process may use. A container's CPU limit does not show in its affinity,
 * only in the quota of its cgroup. */
#include <grapnel/base/file.h>
#include <grapnel/base/thread.h>

#include <sched.h>

/* A cgroup may run for quota_us in every period_us. Without a limit, one of them is not positive. */
struct cpu_limit {
    long quota_us;
    long period_us;
};

static long apply_limit(long cpus, struct cpu_limit limit)
{
    if (limit.quota_us <= 0 || limit.period_us <= 0)
        return cpus;

    long rounded_up = (limit.quota_us + limit.period_us - 1) / limit.period_us;
    return rounded_up < cpus ? rounded_up : cpus;
}

/* Returns the text of the file, which `text` holds, or "" if it cannot be read. */
static const char *read_cgroup_file(const char *cgroup, const char *name, struct gr_buf *text)
{
    gr_autofree char *path = gr_format_new("/sys/fs/cgroup%s/%s", cgroup, name);
    gr_error ignored;
    if (!gr_read_file(path, text, &ignored))
        return "";
    return gr_buf_text(text);
}

static struct cpu_limit read_v1_limit(void)
{
    gr_auto_buf text = {0};
    struct cpu_limit limit;
    limit.quota_us = strtol(read_cgroup_file("/cpu", "cpu.cfs_quota_us", &text), NULL, 10);
    limit.period_us = strtol(read_cgroup_file("/cpu", "cpu.cfs_period_us", &text), NULL, 10);
    return limit;
}

/* cpu.max holds "QUOTA PERIOD". Without a limit the quota is "max", which reads as 0. */
static struct cpu_limit read_v2_limit(const char *cgroup)
{
    gr_auto_buf text = {0};
    const char *quota = read_cgroup_file(cgroup, "cpu.max", &text);
    const char *period = strchrnul(quota, ' ');
    return (struct cpu_limit){.quota_us = strtol(quota, NULL, 10), .period_us = strtol(period, NULL, 10)};
}

/* Under cgroup v2, the line "0::PATH" names this process's cgroup, and any ancestor of it may hold the limit. */
static long apply_v2_limits(long cpus)
{
    gr_auto_buf memberships = {0};
    gr_error ignored;
    if (!gr_read_file("/proc/self/cgroup", &memberships, &ignored))
        return cpus;

    char *line = strstr(gr_buf_text(&memberships), "0::/");
    if (!line)
        return cpus;

    /* The path is cut at the end of its line, and then at each slash from the right. */
    char *cgroup = line + strlen("0::");
    for (char *end = strchrnul(cgroup, '\n'); end; end = strrchr(cgroup, '/')) {
        *end = '\0';
        cpus = apply_limit(cpus, read_v2_limit(cgroup));
    }
    return cpus;
}

unsigned gr_cpu_count(void)
{
    long cpus = 1;
    cpu_set_t affinity;
    if (sched_getaffinity(0, sizeof affinity, &affinity) == 0)
        cpus = CPU_COUNT(&affinity);

    cpus = apply_v2_limits(cpus);
    cpus = apply_limit(cpus, read_v1_limit());
    return (unsigned)cpus;
}
