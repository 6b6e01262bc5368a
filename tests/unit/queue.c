#include <grapnel/base/clock.h>
#include <grapnel/engine/queue.h>

#include "support.h"

#define KEY(name) ((struct gr_key){"g", "things", "ns", name})
#define HOUR (60 * GR_MINUTE)

/* Takes the next work, which must be that object's, and gives it back. Returns the wait. */
static int64_t run_next(struct gr_queue *queue, const char *name, struct gr_next next)
{
    struct gr_work work;
    assert_true(gr_queue_pop(queue, &work));
    assert_string_equal(work.key.name, name);
    return gr_queue_done(queue, &work, next);
}

/* Work that was due before a new marker would come out ahead of it. */
static void expect_nothing_due(struct gr_queue *queue)
{
    gr_queue_add(queue, KEY("marker"), GR_URGENT);
    run_next(queue, "marker", (struct gr_next){0});
}

TEST(duplicates_merge)
{
    struct gr_queue *queue = gr_queue_new(8, HOUR);
    gr_queue_add(queue, KEY("a"), GR_URGENT);
    gr_queue_add(queue, KEY("a"), GR_ROUTINE);
    run_next(queue, "a", (struct gr_next){0});
    expect_nothing_due(queue);
    gr_queue_free(queue);
}

TEST(a_key_runs_once_at_a_time_and_again_if_asked_meanwhile)
{
    struct gr_queue *queue = gr_queue_new(8, HOUR);
    struct gr_work first, second;
    gr_error err;
    assert_true(gr_queue_claim(queue, KEY("a"), gr_now_ms(), &first, &err));
    gr_queue_add(queue, KEY("a"), GR_ROUTINE);
    expect_nothing_due(queue);
    assert_false(gr_queue_claim(queue, KEY("a"), gr_now_ms(), &second, &err));
    assert_int_equal(err.kind, GR_TIMEOUT);
    gr_queue_done(queue, &first, (struct gr_next){0});
    run_next(queue, "a", (struct gr_next){0});
    gr_queue_free(queue);
}

TEST(backoff_doubles_and_only_urgent_work_shortens_it)
{
    struct gr_queue *queue = gr_queue_new(8, HOUR);
    static const int factors[] = {1, 2, 4, 8, 16, 32, 64, 120, 120};
    for (size_t i = 0; i < GR_COUNT(factors); i++) {
        gr_queue_add(queue, KEY("a"), GR_URGENT);
        assert_int_equal(run_next(queue, "a", (struct gr_next){.back_off = true}), factors[i] * HOUR);
        gr_queue_add(queue, KEY("a"), GR_ROUTINE);
        expect_nothing_due(queue);
    }
    gr_queue_add(queue, KEY("a"), GR_URGENT);
    run_next(queue, "a", (struct gr_next){.after_ms = HOUR});
    gr_queue_add(queue, KEY("a"), GR_ROUTINE); /* a plain timer does give way */
    assert_int_equal(run_next(queue, "a", (struct gr_next){.back_off = true}), HOUR);
    gr_queue_free(queue);
}

TEST(a_full_queue_drops_what_is_due_last)
{
    struct gr_queue *queue = gr_queue_new(2, HOUR);
    gr_queue_add(queue, KEY("late"), GR_URGENT);
    run_next(queue, "late", (struct gr_next){.back_off = true});
    gr_queue_add(queue, KEY("a"), GR_URGENT);
    gr_queue_add(queue, KEY("b"), GR_URGENT);
    gr_queue_add(queue, KEY("c"), GR_URGENT);
    for (int i = 0; i < 2; i++) {
        struct gr_work work;
        assert_true(gr_queue_pop(queue, &work));
        assert_true(gr_is_one_of(work.key.name, "a", "b"));
        gr_queue_done(queue, &work, (struct gr_next){0});
    }
    gr_queue_add(queue, KEY("late"), GR_ROUTINE); /* were it still waiting, this would not wake it */
    run_next(queue, "late", (struct gr_next){0});
    gr_queue_free(queue);
}

SUITE(queue, T(duplicates_merge), T(a_key_runs_once_at_a_time_and_again_if_asked_meanwhile),
      T(backoff_doubles_and_only_urgent_work_shortens_it), T(a_full_queue_drops_what_is_due_last))
