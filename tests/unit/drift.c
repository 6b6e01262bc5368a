/* Telling from managedFields whether a child is still as it was applied. */
#include "policy/effects/drift.h"
#include "support.h"

static json_t *stored_new(json_t *ports, json_t *fields)
{
    return json_pack("{s:o, s:{s:[{s:s, s:{s:o}}]}}",
                     "ports", ports,
                     "metadata", "managedFields", "manager", FIELD_MANAGER, "fieldsV1", "f:ports", fields);
}

/* The protocol is part of the key, and a template may leave it to its default. */
static void add_port(json_t *desired, json_t *stored, json_t *fields, int port, const char *protocol)
{
    json_array_append_new(desired, json_pack("{s:i, s:s*}", "port", port, "protocol", protocol));
    json_array_append_new(stored, json_pack("{s:i, s:s}", "port", port, "protocol", gr_or(protocol, "TCP")));

    char key[64];
    gr_print(key, sizeof key, "k:{\"port\":%d,\"protocol\":\"%s\"}", port, gr_or(protocol, "TCP"));
    gr_put(fields, parse_new(protocol ? "{'.':{},'f:port':{},'f:protocol':{}}" : "{'.':{},'f:port':{}}"), key);
}

/* At this length, comparing each item with each would take many minutes. */
TEST(a_long_list_takes_linear_time)
{
    json_auto_t *desired = parse_new("{'ports':[]}");
    json_t *ports = json_array();
    json_t *fields = json_object();
    for (int port = 1; port <= 10000; port++) {
        add_port(gr_edit(desired, "ports"), ports, fields, port, "UDP");
        add_port(gr_edit(desired, "ports"), ports, fields, port, NULL);
    }
    json_auto_t *stored = stored_new(ports, fields);
    assert_true(gr_is_untouched(desired, stored));

    gr_remove(fields, "k:{\"port\":7,\"protocol\":\"UDP\"}", "f:protocol");
    assert_false(gr_is_untouched(desired, stored));
}

TEST(an_item_that_is_gone_or_has_another_key_is_drift)
{
    json_auto_t *desired = parse_new("{'ports':[]}");
    json_t *ports = json_array();
    json_t *fields = json_object();
    add_port(gr_edit(desired, "ports"), ports, fields, 53, "UDP");
    add_port(gr_edit(desired, "ports"), ports, fields, 80, NULL);
    json_auto_t *stored = stored_new(ports, fields);
    assert_true(gr_is_untouched(desired, stored));

    gr_set_text(json_array_get(ports, 0), "TCP", "protocol");
    assert_false(gr_is_untouched(desired, stored));
    gr_set_text(json_array_get(ports, 0), "UDP", "protocol");
    json_array_remove(ports, 1);
    assert_false(gr_is_untouched(desired, stored));
}

SUITE(drift, T(a_long_list_takes_linear_time), T(an_item_that_is_gone_or_has_another_key_is_drift))
