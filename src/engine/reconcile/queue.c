/* The work queue. A hash table holds every entry, so that duplicates merge. Those that are not running are also in
 * a heap, by due time. One lock guards both: each public function takes it, and the static ones expect it held. */
#include <grapnel/base/clock.h>
#include <grapnel/base/log.h>
#include <grapnel/base/metrics.h>
#include <grapnel/base/thread.h>

#include "heap.h"

#define NEVER INT64_MAX            /* the due time of an entry that has no place in the heap */
#define FIRST_CHECK_MS 4           /* about how long a write takes to be stored */
#define CHECK_TIMEOUT_MS GR_MINUTE /* how long an admitted write is awaited */
#define IDLE_WAIT_MS (60 * GR_MINUTE)

enum {
    BUCKET_COUNT = 1024,
    MAX_DUE_IN_SWEEP = 64, /* a sweep waits while this much is due, so that other work does not queue behind it */
    MAX_BACKOFF_FACTOR = 120,
    MAX_DOUBLINGS = 16 /* far past the longest backoff, and far from an overflow */
};

static struct gr_metric depth = {
    .name = "grapnel_queue_depth",
    .help = "Objects in the queue, those that wait for a later retry included.",
    .type = GR_GAUGE,
};

static struct gr_metric dropped = {
    .name = "grapnel_queue_dropped_total",
    .help = "Work dropped because the queue was full. The next sweep makes up for it.",
};

struct gr_queue {
    pthread_mutex_t lock;
    pthread_cond_t work_added;
    pthread_cond_t work_finished;
    bool stopped;

    size_t capacity; /* of the heap */
    int64_t first_backoff_ms;
    struct heap waiting;
    size_t running_count;
    struct gr_entry *buckets[BUCKET_COUNT];

    struct gr_series *depth;
    struct gr_series *dropped;
    int64_t next_warning;
};

struct gr_object_state gr_object_state_of(const json_t *object)
{
    struct gr_object_state state = {0};
    gr_print(state.uid, sizeof state.uid, "%s", gr_uid_of(object));
    gr_print(state.version, sizeof state.version, "%s", gr_version_of(object));
    return state;
}

struct gr_queue *gr_queue_new(size_t capacity, int64_t first_backoff_ms)
{
    gr_autofree struct gr_queue *queue = gr_new(struct gr_queue);
    if (!queue)
        return NULL;
    queue->waiting.entries = gr_alloc_zeroed(capacity, sizeof(struct gr_entry *));
    if (!queue->waiting.entries)
        return NULL;

    pthread_mutex_init(&queue->lock, NULL);
    pthread_cond_init(&queue->work_added, NULL);
    pthread_cond_init(&queue->work_finished, NULL);
    queue->capacity = capacity;
    queue->first_backoff_ms = first_backoff_ms;
    queue->depth = gr_get_series(&depth, NULL);
    queue->dropped = gr_get_series(&dropped, NULL);
    return gr_steal(queue);
}

/* The pointer to the entry with that id, or else the NULL that ends its bucket. */
static struct gr_entry **find_link(struct gr_queue *queue, const char *id, size_t id_len)
{
    struct gr_entry **link = &queue->buckets[gr_hash(id, id_len) % BUCKET_COUNT];
    for (; *link; link = &(*link)->next_in_bucket)
        if ((*link)->id_len == id_len && memcmp((*link)->id, id, id_len) == 0)
            break;
    return link;
}

static struct gr_entry *entry_new(const struct gr_buf *id, bool is_check)
{
    struct gr_entry *entry = gr_alloc_zeroed(1, sizeof *entry + id->len + 1);
    if (!entry)
        return NULL;

    entry->due = NEVER;
    entry->is_check = is_check;
    entry->id_len = id->len;
    memcpy(entry->id, id->data, id->len);

    entry->key.group = entry->id + 1;
    entry->key.resource = strchr(entry->key.group, '\0') + 1;
    entry->key.namespace = strchr(entry->key.resource, '\0') + 1;
    entry->key.name = strchr(entry->key.namespace, '\0') + 1;
    return entry;
}

/* A new entry is due NEVER, and is not yet in the heap. NULL if memory failed. */
static struct gr_entry *find_or_add(struct gr_queue *queue, struct gr_key key, bool is_check)
{
    gr_auto_buf id = {0};
    gr_buf_printf(&id, "%d%s%c%s%c%s%c%s", is_check, key.group, '\0', key.resource, '\0', key.namespace, '\0',
                  key.name);
    if (id.failed)
        return NULL;

    struct gr_entry **link = find_link(queue, id.data, id.len);
    if (!*link)
        *link = entry_new(&id, is_check);
    return *link;
}

static void delete_entry(struct gr_queue *queue, struct gr_entry *entry)
{
    struct gr_entry **link = find_link(queue, entry->id, entry->id_len);
    *link = entry->next_in_bucket;
    json_decref(entry->expected.metadata_text);
    free(entry);
}

void gr_queue_free(struct gr_queue *queue)
{
    if (!queue)
        return;

    for (size_t i = 0; i < queue->waiting.count; i++)
        delete_entry(queue, queue->waiting.entries[i]);
    free(queue->waiting.entries);
    free(queue);
}

static void unschedule(struct gr_queue *queue, struct gr_entry *entry)
{
    if (entry->due == NEVER)
        return;

    gr_heap_remove(&queue->waiting, entry);
    gr_series_set(queue->depth, (int64_t)queue->waiting.count);
}

/* Puts an entry that is not in the heap there. If the heap is full, whichever is due last is deleted. */
static void schedule(struct gr_queue *queue, struct gr_entry *entry, int64_t due)
{
    if (queue->waiting.count == queue->capacity) {
        gr_series_count(queue->dropped, 0);
        if (gr_log_is_due(&queue->next_warning))
            gr_log(GR_LOG_WARN, "the queue is full (--queue-length); what is due last waits for the next sweep");

        struct gr_entry *latest = gr_heap_get_latest(&queue->waiting);
        if (!latest || latest->due <= due) {
            delete_entry(queue, entry);
            return;
        }
        unschedule(queue, latest);
        delete_entry(queue, latest);
    }

    entry->due = due;
    gr_heap_add(&queue->waiting, entry);
    gr_series_set(queue->depth, (int64_t)queue->waiting.count);
    pthread_cond_signal(&queue->work_added);
}

/* Asks for an entry to run no later than due. One that is running is run again afterwards. */
static void request_run(struct gr_queue *queue, struct gr_entry *entry, int64_t due, enum gr_urgency urgency)
{
    if (entry->is_running) {
        entry->asked_again = true;
        if (urgency == GR_URGENT)
            entry->asked_urgently = true;
        return;
    }

    if (entry->due <= due)
        return;
    if (entry->firm && urgency != GR_URGENT)
        return;

    unschedule(queue, entry);
    schedule(queue, entry, due);
}

void gr_queue_add(struct gr_queue *queue, struct gr_key key, enum gr_urgency urgency)
{
    gr_hold(&queue->lock);
    struct gr_entry *entry = find_or_add(queue, key, false);
    if (entry)
        request_run(queue, entry, gr_now_ms(), urgency);
}

void gr_queue_add_by_text(struct gr_queue *queue, const char *key_text)
{
    struct gr_key_text copy;
    struct gr_key key;
    if (gr_key_parse(key_text, &copy, &key))
        gr_queue_add(queue, key, GR_URGENT);
}

void gr_queue_expect(struct gr_queue *queue, struct gr_key key, const struct gr_expectation *expected)
{
    gr_hold(&queue->lock);
    struct gr_entry *entry = find_or_add(queue, key, true);
    if (!entry)
        return;

    /* Only the newest write is awaited. An earlier one still shows, as a change from `seen`. */
    bool is_first_write = entry->give_up_at == 0;
    bool earlier_were_status_only = is_first_write || entry->expected.status_only;
    if (is_first_write)
        entry->seen = expected->before;

    json_decref(entry->expected.metadata_text);
    entry->expected = *expected;
    entry->expected.metadata_text = gr_share_new(expected->metadata_text);
    entry->expected.status_only = expected->status_only && earlier_were_status_only;

    entry->attempts = 0;
    entry->give_up_at = gr_now_ms() + CHECK_TIMEOUT_MS;
    request_run(queue, entry, gr_now_ms() + FIRST_CHECK_MS, GR_URGENT);
}

/* The work has a copy of the expectation, because another write may replace the entry's while it runs. */
static void start_work(struct gr_queue *queue, struct gr_entry *entry, struct gr_work *work)
{
    unschedule(queue, entry);
    entry->is_running = true;
    queue->running_count++;

    *work = (struct gr_work){
        .key = entry->key,
        .is_check = entry->is_check,
        .expected = entry->expected,
        .seen = entry->seen,
        .give_up_at = entry->give_up_at,
        .entry = entry,
    };
    json_incref(work->expected.metadata_text);
}

bool gr_queue_pop(struct gr_queue *queue, struct gr_work *work)
{
    gr_hold(&queue->lock);
    while (!queue->stopped) {
        if (queue->waiting.count == 0) {
            gr_wait_until(&queue->work_added, &queue->lock, gr_now_ms() + IDLE_WAIT_MS);
            continue;
        }

        struct gr_entry *soonest = queue->waiting.entries[0];
        if (soonest->due > gr_now_ms()) {
            gr_wait_until(&queue->work_added, &queue->lock, soonest->due);
            continue;
        }

        /* This may be the only thread that was waiting for a due time, so another must take that over. */
        start_work(queue, soonest, work);
        if (queue->waiting.count)
            pthread_cond_signal(&queue->work_added);
        return true;
    }
    return false;
}

bool gr_queue_claim(struct gr_queue *queue, struct gr_key key, int64_t deadline, struct gr_work *work, gr_error *err)
{
    gr_hold(&queue->lock);
    for (;;) {
        /* The entry is looked up each time, because the pass that was running may have deleted it. */
        struct gr_entry *entry = find_or_add(queue, key, false);
        if (!entry)
            return gr_fail_memory(err);

        if (!entry->is_running) {
            start_work(queue, entry, work);
            return true;
        }
        if (!gr_wait_until(&queue->work_finished, &queue->lock, deadline))
            return gr_fail(err, GR_TIMEOUT, "another pass over this object is still running");
    }
}

static int64_t next_backoff_ms(const struct gr_queue *queue, struct gr_entry *entry)
{
    int64_t first_ms = queue->first_backoff_ms;
    int64_t longest_ms = first_ms * MAX_BACKOFF_FACTOR;
    if (entry->is_check) {
        first_ms = FIRST_CHECK_MS;
        longest_ms = CHECK_TIMEOUT_MS;
    }

    int64_t wait_ms = first_ms << entry->attempts;
    if (entry->attempts < MAX_DOUBLINGS)
        entry->attempts++;
    return wait_ms < longest_ms ? wait_ms : longest_ms;
}

static void finish_work(struct gr_queue *queue, struct gr_work *work, int64_t due)
{
    struct gr_entry *entry = work->entry;
    if (entry->asked_urgently || (entry->asked_again && !entry->firm))
        due = gr_now_ms();

    entry->is_running = false;
    entry->asked_again = false;
    entry->asked_urgently = false;
    entry->seen = work->seen;
    json_decref(work->expected.metadata_text);
    queue->running_count--;

    if (due == NEVER)
        delete_entry(queue, entry);
    else
        schedule(queue, entry, due);
    pthread_cond_broadcast(&queue->work_finished);
}

int64_t gr_queue_done(struct gr_queue *queue, struct gr_work *work, struct gr_next next)
{
    gr_hold(&queue->lock);
    struct gr_entry *entry = work->entry;
    int64_t wait_ms = 0;
    if (next.back_off)
        wait_ms = next_backoff_ms(queue, entry);
    else
        entry->attempts = 0;
    if (next.timer_ms && wait_ms > next.timer_ms)
        wait_ms = next.timer_ms;
    if (wait_ms < next.after_ms)
        wait_ms = next.after_ms;

    if (wait_ms == 0) {
        entry->firm = false;
        finish_work(queue, work, NEVER);
    } else {
        entry->firm = next.back_off || next.firm;
        finish_work(queue, work, gr_now_ms() + wait_ms);
    }
    return wait_ms;
}

void gr_queue_unclaim(struct gr_queue *queue, struct gr_work *work)
{
    gr_hold(&queue->lock);
    finish_work(queue, work, work->entry->due);
}

static bool has_room(const struct gr_queue *queue)
{
    /* A sweep leaves about half of a small queue to other work. */
    size_t limit = queue->capacity / 2 + 1;
    if (limit > MAX_DUE_IN_SWEEP)
        limit = MAX_DUE_IN_SWEEP;
    return gr_heap_count_due(&queue->waiting, gr_now_ms(), limit) < limit;
}

bool gr_queue_wait_for_room(struct gr_queue *queue)
{
    gr_hold(&queue->lock);
    while (!queue->stopped && !has_room(queue))
        pthread_cond_wait(&queue->work_finished, &queue->lock);
    return !queue->stopped;
}

static bool is_idle(const struct gr_queue *queue)
{
    return queue->running_count == 0 && gr_heap_count_due(&queue->waiting, gr_now_ms(), 1) == 0;
}

bool gr_queue_wait_until_idle(struct gr_queue *queue)
{
    gr_hold(&queue->lock);
    while (!queue->stopped && !is_idle(queue))
        pthread_cond_wait(&queue->work_finished, &queue->lock);
    return !queue->stopped;
}

void gr_queue_stop(struct gr_queue *queue)
{
    gr_hold(&queue->lock);
    queue->stopped = true;
    pthread_cond_broadcast(&queue->work_added);
    pthread_cond_broadcast(&queue->work_finished);
}
