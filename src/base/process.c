/* Runs another program, such as a kubeconfig's credential plugin, and collects what it prints. */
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
    MAX_OUTPUT_BYTES = 1 << 20,
    EXIT_POLL_MS = 2
};

static bool is_overridden(const char *entry, const char *const extra_env[])
{
    size_t len_with_equals_sign = strcspn(entry, "=") + 1;
    for (size_t i = 0; extra_env[i]; i++)
        if (strncmp(entry, extra_env[i], len_with_equals_sign) == 0)
            return true;
    return false;
}

static size_t count_entries(const char *const entries[])
{
    size_t count = 0;
    while (entries[count])
        count++;
    return count;
}

/* Only the list is new. It borrows its entries. */
static const char **environment_new(const char *const extra_env[])
{
    size_t inherited = count_entries((const char *const *)environ);
    size_t count = count_entries(extra_env);
    const char **env = gr_alloc_zeroed(inherited + count + 1, sizeof *env);
    if (!env)
        return NULL;

    memcpy(env, extra_env, count * sizeof *env);
    for (size_t i = 0; i < inherited; i++)
        if (!is_overridden(environ[i], extra_env))
            env[count++] = environ[i];
    return env;
}

static void init_file_actions(posix_spawn_file_actions_t *actions, int output_fd)
{
    posix_spawn_file_actions_init(actions);
    posix_spawn_file_actions_adddup2(actions, output_fd, STDOUT_FILENO);

    /* The program may prompt on a terminal. Any other stdin is our own input, which it must not consume. */
    if (!isatty(STDIN_FILENO))
        posix_spawn_file_actions_addopen(actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
}

/* The program would otherwise inherit the signals that this thread blocks. */
static void init_attributes(posix_spawnattr_t *attributes)
{
    sigset_t no_signals;
    sigemptyset(&no_signals);
    posix_spawnattr_init(attributes);
    posix_spawnattr_setsigmask(attributes, &no_signals);
    posix_spawnattr_setflags(attributes, POSIX_SPAWN_SETSIGMASK);
}

static bool spawn(const char *const argv[], const char **env, int output_fd, pid_t *pid, gr_error *err)
{
    posix_spawn_file_actions_t actions;
    posix_spawnattr_t attributes;
    init_file_actions(&actions, output_fd);
    init_attributes(&attributes);

    int failure = posix_spawnp(pid, argv[0], &actions, &attributes, (char *const *)argv, (char *const *)env);
    posix_spawn_file_actions_destroy(&actions);
    posix_spawnattr_destroy(&attributes);
    if (failure) {
        errno = failure;
        return gr_fail_errno(err, GR_INVALID, argv[0]);
    }
    return true;
}

/* Reads until the output ends, grows too long, or the deadline passes. */
static void collect_output(int fd, int64_t deadline, struct gr_buf *output)
{
    while (output->len < MAX_OUTPUT_BYTES) {
        int64_t left_ms = deadline - gr_now_ms();
        if (left_ms <= 0)
            return;

        struct pollfd readable = {.fd = fd, .events = POLLIN};
        if (poll(&readable, 1, (int)left_ms) <= 0)
            continue;

        char chunk[4096];
        ssize_t got = read(fd, chunk, sizeof chunk);
        if (got <= 0)
            return;
        gr_buf_add(output, chunk, (size_t)got);
    }
}

static bool wait_for_success(const char *name, pid_t pid, int64_t deadline, gr_error *err)
{
    int status = 0;
    while (waitpid(pid, &status, WNOHANG) == 0) {
        if (gr_now_ms() >= deadline) {
            kill(pid, SIGKILL);
            waitpid(pid, &status, 0);
            return gr_fail(err, GR_TIMEOUT, "%s did not finish in time", name);
        }
        gr_sleep_ms(EXIT_POLL_MS);
    }

    if (WIFSIGNALED(status))
        return gr_fail(err, GR_UNAVAILABLE, "%s died of signal %d", name, WTERMSIG(status));
    if (WEXITSTATUS(status) != 0)
        return gr_fail(err, GR_UNAVAILABLE, "%s exited with status %d", name, WEXITSTATUS(status));
    return true;
}

bool gr_run_program(const char *const argv[], const char *const extra_env[], int64_t deadline,
                    struct gr_buf *output, gr_error *err)
{
    gr_autofree const char **env = environment_new(extra_env);
    if (!env)
        return gr_fail_memory(err);

    int ends[2];
    if (pipe2(ends, O_CLOEXEC) != 0)
        return gr_fail_errno(err, GR_INTERNAL, "make a pipe");
    int read_end = ends[0];
    int write_end = ends[1];

    pid_t pid;
    bool started = spawn(argv, env, write_end, &pid, err);
    close(write_end); /* the output ends only when every copy of this end is closed */
    if (!started) {
        close(read_end);
        return false;
    }

    collect_output(read_end, deadline, output);
    close(read_end);
    return wait_for_success(argv[0], pid, deadline, err);
}
