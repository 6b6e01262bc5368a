/* The recent history of writes to each object, and the pauses that follow from it. */
#include <grapnel/base/clock.h>
#include <grapnel/base/thread.h>
#include <grapnel/kube/fights.h>

enum {
    MAX_HISTORIES = 4096,
    FREE_REPEATS = 10,
    FREE_HASTY_WRITES = 30,
    HASTY_GAP_MS = 200
};
#define FIRST_PAUSE GR_SECOND
#define LONGEST_PAUSE GR_MINUTE
#define MEMORY (30 * GR_SECOND) /* a fight that is slower than this harms no server */

struct history {
    struct gr_write_id last;
    int64_t written_at;
    int64_t pause_ms; /* the latest; it doubles */
    int64_t paused_until;
    unsigned repeats;
    unsigned hasty_writes;
};

struct gr_fights {
    pthread_mutex_t lock;
    size_t count;
    struct history histories[MAX_HISTORIES];
};

struct gr_fights *gr_fights_new(void)
{
    /* Not zeroed, so that only the histories in use cost memory. */
    struct gr_fights *fights = gr_alloc(sizeof *fights);
    if (!fights)
        return NULL;

    pthread_mutex_init(&fights->lock, NULL);
    fights->count = 0;
    return fights;
}

void gr_fights_free(struct gr_fights *fights)
{
    free(fights);
}

static int64_t expiry_of(const struct history *history)
{
    return history->paused_until + MEMORY;
}

static struct history *find_history(struct gr_fights *fights, uint64_t target, int64_t now_ms)
{
    for (size_t i = 0; i < fights->count; i++) {
        struct history *history = &fights->histories[i];
        if (history->last.target == target && now_ms < expiry_of(history))
            return history;
    }
    return NULL;
}

/* A full table gives up the history that would expire first, so fights outlast ordinary writes. */
static struct history *find_room(struct gr_fights *fights, int64_t now_ms)
{
    struct history *stalest = fights->histories;
    for (size_t i = 1; i < fights->count; i++)
        if (expiry_of(&fights->histories[i]) < expiry_of(stalest))
            stalest = &fights->histories[i];

    if (fights->count == MAX_HISTORIES || (fights->count > 0 && expiry_of(stalest) <= now_ms))
        return stalest;
    return &fights->histories[fights->count++];
}

int64_t gr_fights_wait_ms(struct gr_fights *fights, struct gr_write_id write, int64_t now_ms)
{
    gr_hold(&fights->lock);
    const struct history *history = find_history(fights, write.target, now_ms);
    if (!history || history->paused_until <= now_ms)
        return 0;

    bool wants_something_new = write.content != history->last.content;
    if (wants_something_new && history->hasty_writes < FREE_HASTY_WRITES)
        return 0;
    return history->paused_until - now_ms;
}

static int64_t next_pause_ms(int64_t last_pause_ms)
{
    if (last_pause_ms == 0)
        return FIRST_PAUSE;
    if (last_pause_ms * 2 > LONGEST_PAUSE)
        return LONGEST_PAUSE;
    return last_pause_ms * 2;
}

void gr_fights_record(struct gr_fights *fights, struct gr_write_id write, int64_t now_ms)
{
    gr_hold(&fights->lock);
    struct history *history = find_history(fights, write.target, now_ms);
    if (!history) {
        *find_room(fights, now_ms) = (struct history){.last = write, .written_at = now_ms, .paused_until = now_ms};
        return;
    }

    if (write.content == history->last.content)
        history->repeats++;
    else
        history->repeats = 0;

    if (now_ms - history->written_at < HASTY_GAP_MS)
        history->hasty_writes++;
    else
        history->hasty_writes = 0;

    history->last = write;
    history->written_at = now_ms;
    history->paused_until = now_ms;
    if (history->repeats >= FREE_REPEATS || history->hasty_writes >= FREE_HASTY_WRITES) {
        history->pause_ms = next_pause_ms(history->pause_ms);
        history->paused_until += history->pause_ms;
    }
}
