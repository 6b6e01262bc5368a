#include <grapnel/base/clock.h>
#include <grapnel/kube/fights.h>

#include "support.h"

/* Writes to one object for ten minutes, each as soon as it may. Returns how many were made. */
static int count_writes(struct gr_fights *fights, int64_t gap_ms, bool same_content)
{
    int count = 0;
    for (int64_t now = 0; now < 10 * GR_MINUTE; now += gap_ms) {
        struct gr_write_id write = {.target = 1, .content = same_content ? 0 : (uint64_t)count};
        now += gr_fights_wait_ms(fights, write, now);
        gr_fights_record(fights, write, now);
        count++;
    }
    return count;
}

TEST(only_fights_are_slowed)
{
    static const struct {
        int64_t gap_ms;
        bool same_content;
        int least, most;
    } cases[] = {
        {10, true, 20, 30},            /* a controller undoes each write */
        {5 * GR_SECOND, true, 20, 30}, /* so does a GitOps tool */
        {10, false, 300, 500},         /* two writers chase each other */
        {400, false, 1500, 1500},      /* someone edits without a break */
        {GR_MINUTE, true, 10, 10},
    };
    for (size_t i = 0; i < GR_COUNT(cases); i++) {
        struct gr_fights *fights = gr_fights_new();
        assert_in_range(count_writes(fights, cases[i].gap_ms, cases[i].same_content), cases[i].least, cases[i].most);
        gr_fights_free(fights);
    }
}

TEST(a_fight_holds_back_nothing_else_and_outlasts_other_writes)
{
    struct gr_fights *fights = gr_fights_new();
    struct gr_write_id disputed = {.target = 1, .content = 1};
    for (int i = 0; i < 11; i++)
        gr_fights_record(fights, disputed, 0);
    for (uint64_t other = 2; other < 5000; other++)
        gr_fights_record(fights, (struct gr_write_id){.target = other}, 1);

    assert_int_equal(gr_fights_wait_ms(fights, disputed, 1), GR_SECOND - 1);
    assert_int_equal(gr_fights_wait_ms(fights, (struct gr_write_id){.target = 1, .content = 2}, 1), 0);
    assert_int_equal(gr_fights_wait_ms(fights, (struct gr_write_id){.target = 2, .content = 1}, 1), 0);
    gr_fights_free(fights);
}

SUITE(fights, T(only_fights_are_slowed), T(a_fight_holds_back_nothing_else_and_outlasts_other_writes))
