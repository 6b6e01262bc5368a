/* The acceptor's thread polls the listening socket, and between accepts looks over the tracked connections. It never
 * closes one, since another thread owns it. It shuts the socket down, and the owner then sees the end of its input. */
#include <grapnel/base/clock.h>
#include <grapnel/base/log.h>

#include "acceptor.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <sys/resource.h>
#include <unistd.h>

#define ALREADY_CUT_OFF INT64_MAX /* as a deadline */

enum {
    TICK_MS = 200,
    STOPPING_TICK_MS = 5,
    PAUSE_MS = 10,
    MAX_LINGERING = 32,
    LINGER_MS = 2000,
    DISCARD_BYTES = 1 << 20,
    FIRST_REQUEST_GRACE_MS = 1000, /* how long a stop waits for a new connection to send something */
    ACCEPT_BATCH = 64,
    SPARE_FILES = 256
};

struct lingering_socket {
    int fd;
    int64_t until;
};

struct acceptor {
    struct acceptor_options options;
    pthread_t thread;
    bool has_thread;
    atomic_bool is_stopping; /* the thread accepts no more */
    atomic_bool must_exit;

    pthread_mutex_t lock;           /* guards what follows */
    struct tracked_connection ring; /* the head of a circular list */
    unsigned connection_count;
    int64_t next_full_warning;
    int64_t next_slow_warning;
    struct lingering_socket lingering[MAX_LINGERING];
    size_t lingering_count;
};

#define each_connection(connection, acceptor) \
    for (struct tracked_connection * (connection) = (acceptor)->ring.next; (connection) != &(acceptor)->ring; \
         (connection) = (connection)->next)

void gr_connection_set_state(struct tracked_connection *connection, enum connection_state state, int64_t timeout_ms)
{
    /* The state is stored last, so that the acceptor never sees it with the previous state's deadline. */
    int64_t now = gr_now_ms();
    atomic_store_explicit(&connection->since, now, memory_order_relaxed);
    atomic_store_explicit(&connection->deadline, now + timeout_ms, memory_order_relaxed);
    atomic_store_explicit(&connection->state, state, memory_order_release);
}

/* Out of descriptors, no connection could be accepted, so none would be closed to make room. */
static unsigned fit_to_file_limit(unsigned wanted)
{
    struct rlimit files;
    if (getrlimit(RLIMIT_NOFILE, &files) != 0)
        return wanted;

    rlim_t room = files.rlim_cur / 2;
    if (room > SPARE_FILES)
        room = files.rlim_cur - SPARE_FILES;
    if (room >= wanted)
        return wanted;

    gr_log(GR_LOG_WARN, "lowering --max-connections to fit the limit on open files");
    return (unsigned)room;
}

struct acceptor *gr_acceptor_new(struct acceptor_options options, gr_error *err)
{
    struct acceptor *acceptor = gr_or_no_memory(gr_new(struct acceptor), err);
    if (!acceptor) {
        close(options.listener.fd);
        return NULL;
    }

    acceptor->options = options;
    acceptor->options.max_connections = fit_to_file_limit(options.max_connections);
    acceptor->ring.next = &acceptor->ring;
    acceptor->ring.previous = &acceptor->ring;
    pthread_mutex_init(&acceptor->lock, NULL);
    return acceptor;
}

static void cut_off(struct tracked_connection *connection)
{
    shutdown(connection->fd, SHUT_RDWR);
    connection->deadline = ALREADY_CUT_OFF;
}

/* The connection that has been idle, or on one transfer, for longest. NULL if all are working or already cut off. */
static struct tracked_connection *find_stalest(struct acceptor *acceptor)
{
    struct tracked_connection *stalest = NULL;
    each_connection(connection, acceptor) {
        if (connection->state == WORKING || connection->deadline == ALREADY_CUT_OFF)
            continue;
        if (!stalest || connection->since < stalest->since)
            stalest = connection;
    }
    return stalest;
}

void gr_acceptor_track(struct acceptor *acceptor, struct tracked_connection *connection)
{
    gr_hold(&acceptor->lock);
    acceptor->connection_count++;
    if (acceptor->connection_count > acceptor->options.max_connections) {
        struct tracked_connection *stalest = find_stalest(acceptor);
        cut_off(stalest ? stalest : connection);
        if (gr_log_is_due(&acceptor->next_full_warning))
            gr_log(GR_LOG_WARN, "closing connections to make room (--max-connections)");
    }

    connection->next = &acceptor->ring;
    connection->previous = acceptor->ring.previous;
    connection->previous->next = connection;
    connection->next->previous = connection;
}

void gr_acceptor_untrack(struct acceptor *acceptor, struct tracked_connection *connection)
{
    gr_hold(&acceptor->lock);
    acceptor->connection_count--;
    connection->previous->next = connection->next;
    connection->next->previous = connection->previous;
}

void gr_acceptor_linger(struct acceptor *acceptor, int fd)
{
    gr_hold(&acceptor->lock);
    if (acceptor->lingering_count == MAX_LINGERING)
        return;
    int copy = fcntl(fd, F_DUPFD_CLOEXEC, 0);
    if (copy < 0)
        return;

    acceptor->lingering[acceptor->lingering_count] = (struct lingering_socket){copy, gr_now_ms() + LINGER_MS};
    acceptor->lingering_count++;
}

/* Returns whether the client may send more. */
static bool discard_input(int fd)
{
    ssize_t got = recv(fd, NULL, DISCARD_BYTES, MSG_TRUNC | MSG_DONTWAIT);
    return got > 0 || (got < 0 && errno == EAGAIN);
}

/* Discards what has come on the lingering sockets, and lists those that stay open. Returns how many do. */
static nfds_t drain_lingering(struct acceptor *acceptor, struct pollfd *still_open, int64_t now)
{
    gr_hold(&acceptor->lock);
    size_t kept = 0;
    for (size_t i = 0; i < acceptor->lingering_count; i++) {
        struct lingering_socket socket = acceptor->lingering[i];
        if (!discard_input(socket.fd) || now >= socket.until) {
            close(socket.fd);
            continue;
        }
        acceptor->lingering[kept] = socket;
        still_open[kept] = (struct pollfd){.fd = socket.fd, .events = POLLIN};
        kept++;
    }
    acceptor->lingering_count = kept;
    return kept;
}

static void cut_off_overdue(struct acceptor *acceptor, int64_t now)
{
    gr_hold(&acceptor->lock);
    each_connection(connection, acceptor) {
        if (connection->state == WORKING || connection->deadline > now)
            continue;
        if (connection->state == TRANSFERRING && gr_log_is_due(&acceptor->next_slow_warning))
            gr_log(GR_LOG_WARN, "closing a connection whose request is too slow (--read-timeout)");
        cut_off(connection);
    }
}

/* Returns whether more may be waiting. */
static bool accept_batch(struct acceptor *acceptor)
{
    const struct acceptor_options *options = &acceptor->options;
    for (int i = 0; i < ACCEPT_BATCH; i++) {
        struct sockaddr_storage peer;
        socklen_t peer_len = sizeof peer;
        int fd = accept4(options->listener.fd, (struct sockaddr *)&peer, &peer_len, SOCK_NONBLOCK | SOCK_CLOEXEC);
        if (fd < 0) {
            /* After these the listener stays readable, and the thread would spin. */
            if (errno == EMFILE || errno == ENFILE || errno == ENOMEM)
                gr_sleep_ms(PAUSE_MS);
            return false;
        }
        options->on_accept(options->context, fd, (struct sockaddr *)&peer, peer_len);
    }
    return true;
}

static void *run(void *argument)
{
    struct acceptor *acceptor = argument;
    int64_t next_look = 0;
    while (!acceptor->must_exit) {
        int64_t now = gr_now_ms();
        struct pollfd sockets[1 + MAX_LINGERING] = {{.fd = acceptor->options.listener.fd, .events = POLLIN}};
        int timeout_ms = TICK_MS;
        if (acceptor->is_stopping) {
            sockets[0].fd = -1; /* which poll ignores */
            timeout_ms = STOPPING_TICK_MS;
        }

        nfds_t lingering = drain_lingering(acceptor, sockets + 1, now);
        poll(sockets, 1 + lingering, timeout_ms);
        if (sockets[0].revents)
            accept_batch(acceptor);

        if (now >= next_look) {
            cut_off_overdue(acceptor, now);
            next_look = now + TICK_MS;
        }
    }
    return NULL;
}

bool gr_acceptor_start(struct acceptor *acceptor, gr_error *err)
{
    acceptor->has_thread = gr_thread_start(&acceptor->thread, run, acceptor, err);
    return acceptor->has_thread;
}

static bool is_busy(struct acceptor *acceptor, bool counts_new_connections)
{
    gr_hold(&acceptor->lock);
    each_connection(connection, acceptor) {
        enum connection_state state = connection->state;
        if (state == TRANSFERRING || state == WORKING || (state == NEW && counts_new_connections))
            return true;
    }
    return false;
}

/* It must be quiet twice in a row, since an accepted socket takes a moment to reach its thread and be tracked. */
static void wait_until_quiet(struct acceptor *acceptor, int64_t deadline)
{
    int64_t grace_ends = gr_now_ms() + FIRST_REQUEST_GRACE_MS;
    int quiet_looks = 0;
    while (quiet_looks < 2 && gr_now_ms() < deadline) {
        gr_sleep_ms(PAUSE_MS);
        if (is_busy(acceptor, gr_now_ms() < grace_ends))
            quiet_looks = 0;
        else
            quiet_looks++;
    }
}

void gr_acceptor_stop(struct acceptor *acceptor, int64_t timeout_ms)
{
    if (!acceptor->has_thread)
        return;
    acceptor->is_stopping = true;

    /* Clients in the backlog think that they are connected. An inherited socket keeps them for the next process. */
    if (!acceptor->options.listener.inherited) {
        while (accept_batch(acceptor))
            continue;
        shutdown(acceptor->options.listener.fd, SHUT_RDWR);
    }

    int64_t deadline = gr_now_ms() + timeout_ms;
    wait_until_quiet(acceptor, deadline);
    acceptor->must_exit = true;
    pthread_join(acceptor->thread, NULL);
    if (gr_now_ms() >= deadline)
        cut_off_overdue(acceptor, INT64_MAX);
}

void gr_acceptor_free(struct acceptor *acceptor)
{
    if (!acceptor)
        return;

    for (size_t i = 0; i < acceptor->lingering_count; i++)
        close(acceptor->lingering[i].fd);
    close(acceptor->options.listener.fd);
    free(acceptor);
}
