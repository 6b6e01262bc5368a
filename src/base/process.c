#include <grapnel/base/clock.h>
#include <grapnel/base/process.h>

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    MAX_OUTPUT = 1 << 20
};

static bool is_overridden(const char *entry, const char *const extra_env[])
{
    for (size_t i = 0; extra_env[i]; i++)
        if (strncmp(entry, extra_env[i], strcspn(entry, "=") + 1) == 0)
            return true;
    return false;
}

static const char **environment_new(const char *const extra_env[])
{
    size_t inherited = 0, count = 0;
    while (environ[inherited])
        inherited++;
    while (extra_env[count])
        count++;
    const char **env = gr_alloc_zeroed(inherited + count + 1, sizeof *env);
    if (!env)
        return NULL;
    memcpy(env, extra_env, count * sizeof *env);
    for (size_t i = 0; i < inherited; i++)
        if (!is_overridden(environ[i], extra_env))
            env[count++] = environ[i];
    return env;
}

static bool spawn(const char *const argv[], const char **env, int out_fd, pid_t *pid, gr_error *err)
{
    posix_spawn_file_actions_t actions;
    posix_spawnattr_t attributes;
    sigset_t none;
    sigemptyset(&none);
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, out_fd, STDOUT_FILENO);
    if (!isatty(STDIN_FILENO)) /* a terminal is for prompts; a pipe is our own input */
        posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigmask(&attributes, &none);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK);
    int failure = posix_spawnp(pid, argv[0], &actions, &attributes, (char *const *)argv, (char *const *)env);
    posix_spawn_file_actions_destroy(&actions);
    posix_spawnattr_destroy(&attributes);
    errno = failure;
    return !failure || gr_fail_errno(err, GR_INVALID, argv[0]);
}

static void collect(int fd, int64_t deadline, struct gr_buf *output)
{
    for (int64_t left; (left = deadline - gr_now_ms()) > 0 && output->len < MAX_OUTPUT;) {
        if (poll(&(struct pollfd){.fd = fd, .events = POLLIN}, 1, (int)left) <= 0)
            continue;
        char chunk[4096];
        ssize_t got = read(fd, chunk, sizeof chunk);
        if (got <= 0)
            return;
        gr_buf_add(output, chunk, (size_t)got);
    }
}

static bool reap(const char *name, pid_t pid, int64_t deadline, gr_error *err)
{
    int status = 0;
    while (waitpid(pid, &status, WNOHANG) == 0) {
        if (gr_now_ms() >= deadline) {
            kill(pid, SIGKILL);
            waitpid(pid, &status, 0);
            return gr_fail(err, GR_TIMEOUT, "%s did not finish in time", name);
        }
        gr_sleep_ms(2);
    }
    if (WIFSIGNALED(status))
        return gr_fail(err, GR_UNAVAILABLE, "%s died of signal %d", name, WTERMSIG(status));
    return WEXITSTATUS(status) == 0 ||
           gr_fail(err, GR_UNAVAILABLE, "%s exited with status %d", name, WEXITSTATUS(status));
}

bool gr_run_program(const char *const argv[], const char *const extra_env[], int64_t deadline,
                    struct gr_buf *output, gr_error *err)
{
    gr_autofree const char **env = environment_new(extra_env);
    int ends[2];
    if (!env)
        return gr_fail_memory(err);
    if (pipe2(ends, O_CLOEXEC) != 0)
        return gr_fail_errno(err, GR_INTERNAL, "make a pipe");
    pid_t pid;
    bool started = spawn(argv, env, ends[1], &pid, err);
    close(ends[1]);
    if (started)
        collect(ends[0], deadline, output);
    close(ends[0]);
    return started && reap(argv[0], pid, deadline, err);
}
