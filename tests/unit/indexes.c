/* The orders in which a pass and a watch can learn of a change, which a real cluster gives only by chance. */
#include <grapnel/base/clock.h>
#include <grapnel/engine/child_index.h>
#include <grapnel/engine/readers.h>

#include "support.h"

static const struct gr_key TRIGGER = {"g", "widgets", "n", "w"};
static const struct gr_key CHILD = {"", "configmaps", "n", "c"};
static const struct gr_resource CONFIG_MAPS = {"v1", "", "ConfigMap", "configmaps", .namespaced = true};

/* Empties the queue, and returns whether it held anything. It sees that by a marker, which comes out last. */
static bool was_woken(struct gr_queue *queue)
{
    gr_sleep_ms(2);
    gr_queue_add(queue, (struct gr_key){"", "", "", "marker"}, GR_URGENT);
    for (bool woken = false;; woken = true) {
        struct gr_work work;
        assert_true(gr_queue_pop(queue, &work));
        bool is_marker = gr_streq(work.key.name, "marker");
        gr_queue_done(queue, &work, (struct gr_next){0});
        if (is_marker)
            return woken;
    }
}

static json_t *child_new(char version)
{
    json_t *child = parse_new("{'apiVersion':'v1','kind':'ConfigMap','metadata':{'name':'c','namespace':'n','uid':'u',"
                              "'labels':{'grapnel/rule':'r'},'annotations':{'grapnel/trigger':'g/widgets/n/w',"
                              "'grapnel/child':'/ConfigMap/n/c'}}}");
    gr_put(child, gr_string_format_new("%c", version), "metadata", "resourceVersion");
    return child;
}

/* ( and ) are a pass, in which n notes a version and f forgets the child. e is an event, and d a deletion. */
static void play(struct gr_child_index *index, const struct gr_pass *pass, const char *steps)
{
    for (const char *step = steps; *step; step++) {
        json_auto_t *child = child_new(step[1]);
        if (*step == '(')
            gr_child_index_begin_pass(index, TRIGGER);
        else if (*step == ')')
            gr_child_index_end_pass(index, TRIGGER, false);
        else if (*step == 'n')
            gr_child_index_note(index, pass, CHILD, child, 1);
        else if (*step == 'f')
            gr_child_index_forget(index, pass, CHILD);
        else if (*step == 'e' || *step == 'd')
            gr_child_index_observe(index, &CONFIG_MAPS, child, *step == 'd');
    }
}

TEST(only_a_change_that_no_pass_saw_wakes_the_trigger)
{
    static const struct {
        const char *steps;
        bool wakes;
        bool is_known;
    } cases[] = {
        {"(n1)e1", false, true},
        {"(e1n1)", false, true},
        {"(n2)e1e2", false, true},
        {"e1", true, true},
        {"(n1)e2", true, true},
        {"(n1e2)", true, true},
        {"(e2n1)", true, true},
        {"(n1)d1", true, true},
        {"(n3)d2", false, true},
        {"(n1)(f)", false, false},
        {"(n1)(e2f)", true, true},
        {"(n1)(f)d2", true, false},
    };
    const struct gr_unit unit = {.name = "r"};
    const struct gr_pass pass = {.unit = &unit, .key = TRIGGER};
    for (size_t i = 0; i < GR_COUNT(cases); i++) {
        struct gr_queue *queue = gr_queue_new(8, 1);
        struct gr_child_index *index = gr_child_index_new(queue);
        play(index, &pass, cases[i].steps);

        struct gr_recollection known = gr_child_index_recall(index, &pass, CHILD);
        bool woken = was_woken(queue);
        if (woken != cases[i].wakes || known.is_known != cases[i].is_known || (woken && known.content))
            fail_msg("%s", cases[i].steps);
        gr_child_index_free(index);
        gr_queue_free(queue);
    }
}

TEST(a_list_is_followed_by_its_label_and_its_items)
{
    struct gr_queue *queue = gr_queue_new(8, 1);
    struct gr_readers *readers = gr_readers_new(queue);
    const struct gr_key collection = {"", "configmaps", "n", ""};
    const struct gr_key other = {"", "configmaps", "n", "other"};
    json_auto_t *selector = parse_new("{'matchLabels':{'a':'b'}}");
    json_auto_t *found = json_pack("[o]", child_new('1'));

    assert_true(gr_readers_add(readers, TRIGGER, collection));
    gr_readers_wake(readers, other, NULL);
    assert_true(was_woken(queue));

    gr_readers_narrow(readers, TRIGGER, collection, selector, found);
    gr_readers_wake(readers, other, NULL);
    gr_readers_wake(readers, (struct gr_key){"", "configmaps", "far", "c"}, gr_get(selector, "matchLabels"));
    assert_false(was_woken(queue));
    gr_readers_wake(readers, other, gr_get(selector, "matchLabels"));
    assert_true(was_woken(queue));
    gr_readers_wake(readers, CHILD, NULL);
    assert_true(was_woken(queue));

    gr_readers_forget(readers, TRIGGER);
    gr_readers_wake_all(readers, collection);
    assert_false(was_woken(queue));
    gr_readers_free(readers);
    gr_queue_free(queue);
}

SUITE(indexes, T(only_a_change_that_no_pass_saw_wakes_the_trigger), T(a_list_is_followed_by_its_label_and_its_items))
