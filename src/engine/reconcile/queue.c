#include <grapnel/base/clock.h>
#include <grapnel/base/log.h>
#include <grapnel/base/metrics.h>
#include <grapnel/base/thread.h>
#include <grapnel/engine/queue.h>

enum {
    BUCKETS = 1024,
    LITTLE_WORK = 64,
    MAX_BACKOFF_FACTOR = 120
};
#define NEVER INT64_MAX
#define FIRST_CHECK_MS 4 /* about how long a write takes to be stored */
#define PATIENCE GR_MINUTE

static struct gr_metric depth = {
    .name = "grapnel_queue_depth",
    .help = "Objects in the queue, those that wait for a later retry included.",
    .type = GR_GAUGE,
};
static struct gr_metric dropped = {
    .name = "grapnel_queue_dropped_total",
    .help = "Work dropped because the queue was full. The next sweep makes up for it.",
};

struct gr_entry {
    struct gr_entry *next_in_bucket;
    size_t position; /* in the heap, unless running */
    int64_t due;     /* while running, the wait that a claim interrupted */
    unsigned attempts;
    bool is_check, running, firm;
    bool asked_again, asked_urgently; /* while running */

    struct gr_expectation expected;
    struct gr_state seen;
    int64_t give_up_at;

    struct gr_key key;
    size_t id_len;
    char id[]; /* the kind of work, then the key's strings */
};

struct gr_queue {
    pthread_mutex_t lock;
    pthread_cond_t work_came, work_left;
    size_t capacity, waiting, running;
    int64_t first_backoff_ms, next_warning;
    bool stopped;
    struct gr_series *depth, *dropped;
    struct gr_entry *buckets[BUCKETS];
    struct gr_entry *heap[]; /* soonest first */
};

struct gr_state gr_state_of(const json_t *object)
{
    struct gr_state state = {0};
    gr_print(state.uid, sizeof state.uid, "%s", gr_uid_of(object));
    gr_print(state.version, sizeof state.version, "%s", gr_version_of(object));
    return state;
}

struct gr_queue *gr_queue_new(size_t capacity, int64_t first_backoff_ms)
{
    struct gr_queue *q = gr_alloc_zeroed(1, sizeof *q + capacity * sizeof(struct gr_entry *));
    if (!q)
        return NULL;
    pthread_mutex_init(&q->lock, NULL);
    pthread_cond_init(&q->work_came, NULL);
    pthread_cond_init(&q->work_left, NULL);
    q->capacity = capacity;
    q->first_backoff_ms = first_backoff_ms;
    q->depth = gr_get_series(&depth, NULL);
    q->dropped = gr_get_series(&dropped, NULL);
    return q;
}

static void place(struct gr_queue *q, struct gr_entry *entry, size_t position)
{
    q->heap[position] = entry;
    entry->position = position;
}

/* Moves an entry from position to where its time belongs. */
static void settle(struct gr_queue *q, struct gr_entry *entry, size_t position)
{
    for (; position && q->heap[(position - 1) / 2]->due > entry->due; position = (position - 1) / 2)
        place(q, q->heap[(position - 1) / 2], position);
    for (size_t child; (child = position * 2 + 1) < q->waiting; position = child) {
        child += child + 1 < q->waiting && q->heap[child + 1]->due < q->heap[child]->due;
        if (q->heap[child]->due >= entry->due)
            break;
        place(q, q->heap[child], position);
    }
    place(q, entry, position);
}

static void leave_heap(struct gr_queue *q, struct gr_entry *entry)
{
    struct gr_entry *last = q->heap[--q->waiting];
    if (last != entry)
        settle(q, last, entry->position);
    gr_series_set(q->depth, (int64_t)q->waiting);
}

static struct gr_entry **find_link(struct gr_queue *q, const char *id, size_t id_len)
{
    struct gr_entry **link = &q->buckets[gr_hash(id, id_len) % BUCKETS];
    while (*link && ((*link)->id_len != id_len || memcmp((*link)->id, id, id_len) != 0))
        link = &(*link)->next_in_bucket;
    return link;
}

static void forget(struct gr_queue *q, struct gr_entry *entry)
{
    *find_link(q, entry->id, entry->id_len) = entry->next_in_bucket;
    json_decref(entry->expected.metadata);
    free(entry);
}

void gr_queue_free(struct gr_queue *q)
{
    while (q && q->waiting)
        forget(q, q->heap[--q->waiting]);
    free(q);
}

/* Puts an entry that is not in the heap there, or forgets whichever is due last. */
static void schedule(struct gr_queue *q, struct gr_entry *entry, int64_t due)
{
    entry->due = due;
    if (q->waiting == q->capacity) {
        struct gr_entry *last = entry;
        for (size_t i = q->waiting / 2; i < q->waiting; i++)
            last = q->heap[i]->due > last->due ? q->heap[i] : last;
        gr_series_count(q->dropped, 0);
        if (gr_log_is_due(&q->next_warning))
            gr_log(GR_LOG_WARN, "the queue is full (--queue-length); what is due last waits for the next sweep");
        if (last == entry) {
            forget(q, entry);
            return;
        }
        leave_heap(q, last);
        forget(q, last);
    }
    settle(q, entry, q->waiting++);
    gr_series_set(q->depth, (int64_t)q->waiting);
    pthread_cond_signal(&q->work_came);
}

/* The entry for a key. A new one is due NEVER, and not yet in the heap. */
static struct gr_entry *find_or_add(struct gr_queue *q, struct gr_key key, bool is_check)
{
    gr_auto_buf id = {0};
    gr_buf_printf(&id, "%d%s%c%s%c%s%c%s", is_check, key.group, 0, key.resource, 0, key.namespace, 0, key.name);
    if (id.failed)
        return NULL;
    struct gr_entry **link = find_link(q, id.data, id.len);
    if (*link)
        return *link;
    struct gr_entry *entry = gr_alloc_zeroed(1, sizeof *entry + id.len + 1);
    if (!entry)
        return NULL;
    *entry = (struct gr_entry){.due = NEVER, .is_check = is_check, .id_len = id.len};
    memcpy(entry->id, id.data, id.len);
    entry->key.group = entry->id + 1;
    entry->key.resource = strchr(entry->key.group, 0) + 1;
    entry->key.namespace = strchr(entry->key.resource, 0) + 1;
    entry->key.name = strchr(entry->key.namespace, 0) + 1;
    return *link = entry;
}

static void hasten(struct gr_queue *q, struct gr_entry *entry, int64_t due, enum gr_urgency urgency)
{
    if (entry->running) {
        entry->asked_again = true;
        entry->asked_urgently |= urgency == GR_URGENT;
    } else if (due < entry->due && (urgency == GR_URGENT || !entry->firm)) {
        if (entry->due != NEVER)
            leave_heap(q, entry);
        schedule(q, entry, due);
    }
}

void gr_queue_add(struct gr_queue *q, struct gr_key key, enum gr_urgency urgency)
{
    gr_hold(&q->lock);
    struct gr_entry *entry = find_or_add(q, key, false);
    if (entry)
        hasten(q, entry, gr_now_ms(), urgency);
}

void gr_queue_expect(struct gr_queue *q, struct gr_key key, const struct gr_expectation *expected)
{
    gr_hold(&q->lock);
    struct gr_entry *entry = find_or_add(q, key, true);
    if (!entry)
        return;
    /* Only the newest write is awaited. An earlier one still shows, as a change from `seen`. */
    bool is_new = !entry->give_up_at;
    bool status_only = expected->status_only && (is_new || entry->expected.status_only);
    if (is_new)
        entry->seen = expected->before;
    json_decref(entry->expected.metadata);
    entry->expected = *expected;
    entry->expected.status_only = status_only;
    json_incref(expected->metadata);
    entry->attempts = 0;
    entry->give_up_at = gr_now_ms() + PATIENCE;
    hasten(q, entry, gr_now_ms() + FIRST_CHECK_MS, GR_URGENT);
}

static void start(struct gr_queue *q, struct gr_entry *entry, struct gr_work *work)
{
    if (entry->due != NEVER)
        leave_heap(q, entry);
    entry->running = true;
    q->running++;
    *work = (struct gr_work){entry->key, entry->is_check, entry->expected, entry->seen, entry->give_up_at, entry};
    json_incref(work->expected.metadata);
}

bool gr_queue_pop(struct gr_queue *q, struct gr_work *work)
{
    gr_hold(&q->lock);
    while (!q->stopped) {
        int64_t now = gr_now_ms(), due = q->waiting ? q->heap[0]->due : now + 60 * GR_MINUTE;
        if (due > now) {
            gr_wait_until(&q->work_came, &q->lock, due);
            continue;
        }
        start(q, q->heap[0], work);
        if (q->waiting) /* another thread must take over the wait for the next */
            pthread_cond_signal(&q->work_came);
        return true;
    }
    return false;
}

bool gr_queue_claim(struct gr_queue *q, struct gr_key key, int64_t deadline, struct gr_work *work, gr_error *err)
{
    gr_hold(&q->lock);
    for (;;) {
        struct gr_entry *entry = find_or_add(q, key, false);
        if (!entry)
            return gr_fail_memory(err);
        if (!entry->running) {
            start(q, entry, work);
            return true;
        }
        if (!gr_wait_until(&q->work_left, &q->lock, deadline))
            return gr_fail(err, GR_TIMEOUT, "another pass over this object is still running");
    }
}

static int64_t backoff_ms(const struct gr_queue *q, struct gr_entry *entry)
{
    int64_t first = entry->is_check ? FIRST_CHECK_MS : q->first_backoff_ms;
    int64_t longest = entry->is_check ? PATIENCE : first * MAX_BACKOFF_FACTOR;
    int64_t wait = first << (entry->attempts < 16 ? entry->attempts++ : 16);
    return wait < longest ? wait : longest;
}

static void give_back(struct gr_queue *q, struct gr_work *work, int64_t due)
{
    struct gr_entry *entry = work->entry;
    if (entry->asked_urgently || (entry->asked_again && !entry->firm))
        due = gr_now_ms();
    entry->running = entry->asked_again = entry->asked_urgently = false;
    entry->seen = work->seen;
    json_decref(work->expected.metadata);
    q->running--;
    if (due == NEVER)
        forget(q, entry);
    else
        schedule(q, entry, due);
    pthread_cond_broadcast(&q->work_left);
}

int64_t gr_queue_done(struct gr_queue *q, struct gr_work *work, struct gr_next next)
{
    gr_hold(&q->lock);
    struct gr_entry *entry = work->entry;
    int64_t wait = next.back_off ? backoff_ms(q, entry) : 0;
    wait = next.after_ms > wait ? next.after_ms : wait;
    if (!next.back_off)
        entry->attempts = 0;
    entry->firm = wait && (next.back_off || next.firm);
    give_back(q, work, wait ? gr_now_ms() + wait : NEVER);
    return wait;
}

void gr_queue_unclaim(struct gr_queue *q, struct gr_work *work)
{
    gr_hold(&q->lock);
    give_back(q, work, work->entry->due);
}

/* Counts no further than limit. */
static size_t count_due(const struct gr_queue *q, size_t position, int64_t now, size_t limit)
{
    if (!limit || position >= q->waiting || q->heap[position]->due > now)
        return 0;
    size_t count = 1 + count_due(q, position * 2 + 1, now, limit - 1);
    return count + count_due(q, position * 2 + 2, now, limit - count);
}

static bool wait_for_less_than(struct gr_queue *q, size_t limit, bool counting_running)
{
    gr_hold(&q->lock);
    while (!q->stopped && count_due(q, 0, gr_now_ms(), limit) + (counting_running ? q->running : 0) >= limit)
        pthread_cond_wait(&q->work_left, &q->lock);
    return !q->stopped;
}

bool gr_queue_wait_for_room(struct gr_queue *q)
{
    return wait_for_less_than(q, q->capacity / 2 < LITTLE_WORK ? q->capacity / 2 + 1 : LITTLE_WORK, false);
}

bool gr_queue_wait_until_idle(struct gr_queue *q)
{
    return wait_for_less_than(q, 1, true);
}

void gr_queue_stop(struct gr_queue *q)
{
    gr_hold(&q->lock);
    q->stopped = true;
    pthread_cond_broadcast(&q->work_came);
    pthread_cond_broadcast(&q->work_left);
}
