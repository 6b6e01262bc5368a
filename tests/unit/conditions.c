#include <grapnel/capi/conditions.h>

#include "support.h"

#define TEN "2000-01-01T10:00:00Z"

static void expect_condition(const char *row, const json_t *object, const char *type, const char *want)
{
    json_auto_t *got = gr_json_copy(gr_get_condition(gr_capi_get_conditions(object), type));
    gr_remove(got, "lastTransitionTime");
    gr_remove(got, "type");
    expect_json(row, got, want);
}

TEST(the_two_styles_move_the_time_differently)
{
    const char *stored = "[{'type':'A','status':'False','severity':'Info','reason':'Wait','message':'a',"
                         "'lastTransitionTime':'" TEN "'}]";
    json_auto_t *old = parse_new(stored), *standard = parse_new(stored);
    gr_set_old_condition(old, (struct gr_condition){"A", "False", "Wait", "a", "Info"});
    expect_json("unchanged", old, stored);
    gr_set_old_condition(old, (struct gr_condition){"A", "False", "Wait", "b", "Info"});
    assert_string_not_equal(gr_get_text(json_array_get(old, 0), "lastTransitionTime"), TEN);

    gr_set_standard_condition(standard, (struct gr_condition){"A", "False", "Wait", "b", "Info"}, 3);
    expect_json("standard", standard, "[{'type':'A','status':'False','reason':'Wait','message':'b',"
                                      "'observedGeneration':3,'lastTransitionTime':'" TEN "'}]");
    gr_set_standard_condition(standard, (struct gr_condition){"A", "True", .reason = "Done"}, 3);
    assert_string_not_equal(gr_get_text(json_array_get(standard, 0), "lastTransitionTime"), TEN);
    assert_string_equal(gr_get_str(json_array_get(standard, 0), "message"), "");
    assert_true(gr_is_condition_reason("A_b:c") && !gr_is_condition_reason("Boot @ Machine/m1"));
}

TEST(lists_are_sorted_and_messages_are_cut)
{
    json_auto_t *object = json_object(), *cluster = parse_new("{'apiVersion':'cluster.x-k8s.io/v1beta2'}");
    gr_auto_buf order = {0}, message = {0};
    gr_each_text(type, "Paused", "Z", "Ready", "Available") {
        gr_capi_mark_true(object, *type);
        gr_capi_set_standard(cluster, (struct gr_condition){*type, "True", .reason = "R"});
    }
    gr_each(entry, gr_get(object, "status", "conditions"))
        gr_buf_add(&order, gr_get_text(entry, "type"), 1);
    gr_each(entry, gr_get(cluster, "status", "conditions"))
        gr_buf_add(&order, gr_get_text(entry, "type"), 1);
    assert_string_equal(order.data, "RAPZARZP");

    for (int i = 0; i < 4000; i++)
        gr_buf_add_text(&message, "€");
    gr_capi_mark_false(object, "Z", "R", NULL, "%s", message.data);
    const json_t *entry = gr_get_condition(gr_capi_get_conditions(object), "Z");
    assert_int_equal(json_string_length(gr_get(entry, "message")), 10239);
    assert_string_equal(gr_get_text(entry, "severity"), "Error");
}

TEST(ready_summarizes)
{
    static const struct {
        const char *conditions;
        bool counter;
        const char *ready;
    } cases[] = {
        {"[{'type':'A','status':'True'},{'type':'B','status':'False','severity':'Info','reason':'Slow'},"
         "{'type':'C','status':'False','severity':'Warning','reason':'Disk'}]",
         true, "{'status':'False','severity':'Warning','reason':'Disk','message':'1 of 4 completed'}"},
        {"[{'type':'A','status':'True'},{'type':'B','status':'Unknown'}]", true, "{'status':'True'}"},
        {"[{'type':'A','status':'True'},{'type':'B','status':'False'}]", false,
         "{'status':'False','severity':'Error'}"},
        {"[{'type':'A','status':'False','severity':'Info','reason':'Deleting','message':'draining'}]", false,
         "{'status':'False','severity':'Info','reason':'Deleting','message':'draining'}"},
        {"[{'type':'Unlisted','status':'False'}]", true, NULL},
    };
    for (size_t i = 0; i < GR_COUNT(cases); i++) {
        json_auto_t *object = json_pack("{s:{s:o}}", "status", "conditions", parse_new(cases[i].conditions));
        gr_capi_summarize(object, GR_STRINGS("A", "B", "C", "D"), cases[i].counter);
        expect_condition(cases[i].conditions, object, "Ready", cases[i].ready);
    }
}

TEST(machines_aggregate_in_either_version)
{
#define BOOTING "{'conditions':[{'type':'Ready','status':'False','severity':'Info','reason':'Boot'}]}"
    json_auto_t *object = json_object();
    json_auto_t *machines = parse_new(
        "[{'apiVersion':'cluster.x-k8s.io/v1beta1','kind':'Machine','metadata':{'name':'m2'},'status':" BOOTING "},"
        "{'apiVersion':'cluster.x-k8s.io/v1beta2','kind':'Machine','metadata':{'name':'m1'},"
        "'status':{'deprecated':{'v1beta1':" BOOTING "}}},{'metadata':{'name':'m0'}}]");
    gr_capi_aggregate(object, machines, (struct gr_aggregate){"A", .name_source = true});
    expect_condition("source", object, "A", "{'status':'False','severity':'Info','reason':'Boot @ Machine/m1'}");
    gr_capi_aggregate(object, machines, (struct gr_aggregate){"A", .counter = true});
    expect_condition("counter", object, "A",
                     "{'status':'False','severity':'Info','reason':'Boot','message':'0 of 3 completed'}");
}

TEST(conditions_merge_three_ways)
{
#define IS(status) "[{'type':'A','status':'" status "'}]"
    static const struct {
        const char *before, *after, *latest, *result; /* NULL: disputed */
    } cases[] = {
        {"[]", IS("True"), "[]", IS("True")},
        {"[]", IS("True"), "[{'type':'A','status':'True','lastTransitionTime':'t'}]",
         "[{'type':'A','status':'True','lastTransitionTime':'t'}]"},
        {IS("False"), IS("True"), IS("False"), IS("True")},
        {IS("False"), "[]", IS("False"), "[]"},
        {IS("False"), "[]", "[]", "[]"},
        {IS("False"), IS("False"), IS("Unknown"), IS("Unknown")},
        {IS("False"), IS("True"), "[{'type':'A','status':'False','lastTransitionTime':'t'}]", NULL},
        {"[]", IS("True"), IS("False"), NULL},
        {IS("False"), "[]", IS("True"), NULL},
    };
    for (size_t i = 0; i < GR_COUNT(cases); i++) {
        json_auto_t *before = parse_new(cases[i].before), *after = parse_new(cases[i].after);
        json_auto_t *latest = parse_new(cases[i].latest), *owned = parse_new(cases[i].latest);
        bool disputed = gr_capi_merge_conditions(latest, before, after, (const char *[]){NULL}) != NULL;
        expect_json(cases[i].latest, disputed ? NULL : latest, cases[i].result);
        assert_null(gr_capi_merge_conditions(owned, before, after, GR_STRINGS("A")));
        expect_json(cases[i].latest, owned, gr_or(cases[i].result, cases[i].after));
    }
}

SUITE(conditions, T(the_two_styles_move_the_time_differently), T(lists_are_sorted_and_messages_are_cut),
      T(ready_summarizes), T(machines_aggregate_in_either_version), T(conditions_merge_three_ways))
