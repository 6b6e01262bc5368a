#include <grapnel/base/clock.h>
#include <grapnel/base/log.h>

#include "acceptor.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <sys/resource.h>
#include <unistd.h>

enum {
    TICK_MS = 200,
    MAX_LINGERING = 32,
    LINGER_MS = 2000,
    ARRIVAL_GRACE_MS = 1000,
    ACCEPT_BATCH = 64,
    SPARE_FILES = 256
};

struct door {
    struct door_options options;
    int listener;
    pthread_t thread;
    bool running;
    atomic_bool closing, done;

    pthread_mutex_t lock; /* guards what follows */
    struct visitor ring;
    unsigned visitors;
    int64_t next_crowd_warning, next_delay_warning;
    struct {
        int fd;
        int64_t until;
    } lingering[MAX_LINGERING];
    size_t linger_count;
};

void gr_visitor_become(struct visitor *visitor, enum visit_state state, int64_t timeout_ms)
{
    int64_t now = gr_now_ms();
    atomic_store_explicit(&visitor->since, now, memory_order_relaxed);
    atomic_store_explicit(&visitor->deadline, now + timeout_ms, memory_order_relaxed);
    atomic_store_explicit(&visitor->state, state, memory_order_release);
}

/* Out of descriptors, no connection could be accepted, so none would be closed to make room. */
static unsigned fit_to_file_limit(unsigned wanted)
{
    struct rlimit files;
    if (getrlimit(RLIMIT_NOFILE, &files) != 0)
        return wanted;
    rlim_t half = files.rlim_cur / 2, room = half > SPARE_FILES ? files.rlim_cur - SPARE_FILES : half;
    if (room >= wanted)
        return wanted;
    gr_log(GR_LOG_WARN, "lowering --max-connections to fit the limit on open files");
    return (unsigned)room;
}

struct door *gr_door_new(struct door_options options, gr_error *err)
{
    if (options.listener.fd < 0)
        return NULL;
    struct door *door = gr_or_no_memory(gr_new(struct door), err);
    if (!door) {
        close(options.listener.fd);
        return NULL;
    }
    door->options = options;
    door->options.max_visitors = fit_to_file_limit(options.max_visitors);
    door->listener = options.listener.fd;
    door->ring.next = door->ring.previous = &door->ring;
    pthread_mutex_init(&door->lock, NULL);
    return door;
}

static void cut_off(struct visitor *visitor)
{
    shutdown(visitor->fd, SHUT_RDWR);
    visitor->deadline = INT64_MAX;
}

/* At the limit, room is made at the cost of whoever has been idle, or on one request, for longest. */
void gr_door_enter(struct door *door, struct visitor *visitor)
{
    gr_hold(&door->lock);
    if (++door->visitors > door->options.max_visitors) {
        struct visitor *victim = NULL;
        for (struct visitor *v = door->ring.next; v != &door->ring; v = v->next)
            if (v->state != WORKING && v->deadline != INT64_MAX && (!victim || v->since < victim->since))
                victim = v;
        cut_off(victim ? victim : visitor);
        if (gr_log_is_due(&door->next_crowd_warning))
            gr_log(GR_LOG_WARN, "closing connections to make room (--max-connections)");
    }
    visitor->next = &door->ring;
    visitor->previous = door->ring.previous;
    visitor->previous->next = visitor->next->previous = visitor;
}

void gr_door_leave(struct door *door, struct visitor *visitor)
{
    gr_hold(&door->lock);
    door->visitors--;
    visitor->previous->next = visitor->next;
    visitor->next->previous = visitor->previous;
}

void gr_door_linger(struct door *door, int fd)
{
    gr_hold(&door->lock);
    int copy = door->linger_count < MAX_LINGERING ? fcntl(fd, F_DUPFD_CLOEXEC, 0) : -1;
    if (copy < 0)
        return;
    door->lingering[door->linger_count].fd = copy;
    door->lingering[door->linger_count++].until = gr_now_ms() + LINGER_MS;
}

/* Discards what has come, and lists the sockets that are still open. */
static nfds_t tend_lingering(struct door *door, struct pollfd *out, int64_t now)
{
    gr_hold(&door->lock);
    for (size_t i = door->linger_count; i > 0; i--) {
        ssize_t got = recv(door->lingering[i - 1].fd, NULL, 1 << 20, MSG_TRUNC | MSG_DONTWAIT);
        if (now < door->lingering[i - 1].until && (got > 0 || (got < 0 && errno == EAGAIN)))
            continue;
        close(door->lingering[i - 1].fd);
        door->lingering[i - 1] = door->lingering[--door->linger_count];
    }
    for (size_t i = 0; i < door->linger_count; i++)
        out[i] = (struct pollfd){.fd = door->lingering[i].fd, .events = POLLIN};
    return door->linger_count;
}

static void cut_off_late(struct door *door, int64_t now)
{
    gr_hold(&door->lock);
    for (struct visitor *v = door->ring.next; v != &door->ring; v = v->next)
        if (v->state != WORKING && v->deadline <= now) {
            if (v->state == READING && gr_log_is_due(&door->next_delay_warning))
                gr_log(GR_LOG_WARN, "closing a connection whose request is too slow (--read-timeout)");
            cut_off(v);
        }
}

/* False once no more are waiting. */
static bool accept_some(struct door *door)
{
    for (int i = 0; i < ACCEPT_BATCH; i++) {
        struct sockaddr_storage peer;
        socklen_t len = sizeof peer;
        int fd = accept4(door->listener, (struct sockaddr *)&peer, &len, SOCK_NONBLOCK | SOCK_CLOEXEC);
        if (fd < 0 && (errno == EMFILE || errno == ENFILE || errno == ENOMEM))
            gr_sleep_ms(10); /* the listener stays readable, and would spin */
        if (fd < 0)
            return false;
        door->options.admit(door->options.context, fd, (struct sockaddr *)&peer, len);
    }
    return true;
}

static void *keep_watch(void *argument)
{
    struct door *door = argument;
    for (int64_t next_round = 0; !door->done;) {
        int64_t now = gr_now_ms();
        struct pollfd sockets[MAX_LINGERING + 1] = {{.fd = door->closing ? -1 : door->listener, .events = POLLIN}};
        poll(sockets, 1 + tend_lingering(door, sockets + 1, now), door->closing ? 5 : TICK_MS);
        if (sockets[0].revents)
            accept_some(door);
        if (now >= next_round) {
            cut_off_late(door, now);
            next_round = now + TICK_MS;
        }
    }
    return NULL;
}

bool gr_door_open(struct door *door, gr_error *err)
{
    return door->running = gr_thread_start(&door->thread, keep_watch, door, err);
}

static bool is_busy(struct door *door, bool counting_arrivals)
{
    gr_hold(&door->lock);
    for (struct visitor *v = door->ring.next; v != &door->ring; v = v->next)
        if (v->state == READING || v->state == WORKING || (v->state == ARRIVED && counting_arrivals))
            return true;
    return false;
}

void gr_door_close(struct door *door, int64_t timeout_ms)
{
    door->closing = true;
    if (!door->options.listener.inherited) {
        while (door->running && accept_some(door)) /* those in the backlog think they are connected */
            continue;
        shutdown(door->listener, SHUT_RDWR);
    }
    /* Quiet twice in a row, since a socket takes a moment to reach its thread. */
    int64_t start = gr_now_ms();
    for (int quiet = 0; door->running && quiet < 2 && gr_now_ms() < start + timeout_ms;) {
        gr_sleep_ms(10);
        quiet = is_busy(door, gr_now_ms() < start + ARRIVAL_GRACE_MS) ? 0 : quiet + 1;
    }
    door->done = true;
    if (door->running)
        pthread_join(door->thread, NULL);
    if (gr_now_ms() >= start + timeout_ms)
        cut_off_late(door, INT64_MAX);
}

void gr_door_free(struct door *door)
{
    if (!door)
        return;
    while (door->linger_count)
        close(door->lingering[--door->linger_count].fd);
    close(door->listener);
    free(door);
}
