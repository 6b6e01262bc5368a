/* Compares what a test case expects with what happened. */
#include <grapnel/api/server_additions.h>
#include <grapnel/base/encoding.h>
#include <grapnel/json/quantity.h>
#include <grapnel/json/text.h>
#include <grapnel/kube/object.h>

#include "expect.h"

const struct gr_option cli_expect_fields[] = {
    {"allowed", .shape = GR_FLAG},
    {"unchanged", .shape = GR_FLAG},
    {"repeatable", .shape = GR_FLAG},
    {"message", .shape = GR_TEXT},
    {"warnings", .shape = GR_TEXTS},
    {"object", .shape = GR_MAP},
    {"effects", .shape = GR_LIST},
    {"error", .shape = GR_TEXT},
    {0},
};

static void add_mismatch(struct gr_buf *failures, const char *path, const json_t *wanted, const json_t *got)
{
    gr_buf_printf(failures, "    %s: expected ", path);
    gr_json_write(failures, wanted);
    gr_buf_add_text(failures, ", got ");
    gr_json_write(failures, got);
    gr_buf_add_char(failures, '\n');
}

static struct gr_property property_of(struct gr_type parent, const char *key)
{
    struct gr_property property;
    if (gr_type_find_property(parent, key, &property))
        return property;
    return (struct gr_property){.type = gr_type_of_items(parent)};
}

/* A case is about what rules do, so a list need not mention what the API server adds to every such list. */
static json_t *comparable_new(struct gr_type type, const json_t *wanted, const json_t *got)
{
    if (type.kind != GR_TYPE_LIST || json_array_size(got) <= json_array_size(wanted))
        return gr_share_new(got);

    json_t *rest = json_array();
    gr_each(item, got)
        if (!gr_is_server_addition(item))
            json_array_append(rest, item);
    return rest;
}

static bool is_zero(const json_t *value)
{
    return gr_is_blank(value) || (json_is_number(value) && json_number_value(value) == 0);
}

/* Whether the API server would make no difference between the two. */
static bool is_stored_alike(const struct gr_property *property, const json_t *wanted, const json_t *got)
{
    if (gr_json_equal(wanted, got ? got : json_null()))
        return true;
    if (property->type.kind == GR_TYPE_QUANTITY && gr_quantity_equal(wanted, got))
        return true;
    if (!is_zero(wanted) || !is_zero(got))
        return false;
    if (property->drops_zero)
        return true;

    /* A field that is always written cannot be absent, and so is empty instead. */
    json_auto_t *when_absent = gr_property_default_new(property);
    return json_is_null(wanted) && gr_json_equal(when_absent, got);
}

/* A map needs only the keys that are expected, and null means absent. A list needs each item, and no more. */
static void compare(struct gr_buf *failures, const char *path, struct gr_property property, const json_t *wanted,
                    const json_t *stored)
{
    json_auto_t *got = comparable_new(property.type, wanted, stored);
    bool is_map = json_is_object(got) || (!got && property.drops_zero);
    char inner_path[256];
    if (json_is_object(wanted) && is_map) {
        gr_each_field(field, wanted) {
            gr_print(inner_path, sizeof inner_path, "%s.%s", path, field.key);
            compare(failures, inner_path, property_of(property.type, field.key), field.value, gr_get_same(got, &field));
        }
    } else if (json_is_array(wanted) && json_array_size(wanted) == json_array_size(got)) {
        struct gr_property of_items = {.type = gr_type_of_items(property.type)};
        gr_each(item, wanted) {
            gr_print(inner_path, sizeof inner_path, "%s[%zu]", path, gr_index(item));
            compare(failures, inner_path, of_items, item, json_array_get(got, gr_index(item)));
        }
    } else if (!is_stored_alike(&property, wanted, got)) {
        add_mismatch(failures, path, wanted, got);
    }
}

static void compare_if_expected(struct gr_buf *failures, const json_t *expect, const char *key, const json_t *got)
{
    const json_t *wanted = gr_get(expect, key);
    if (wanted)
        compare(failures, key, (struct gr_property){0}, wanted, got);
}

/* A Secret is stored with its stringData in its data. */
static json_t *with_encoded_strings_new(const json_t *secret)
{
    json_t *encoded = gr_json_copy(secret);
    gr_remove(encoded, "stringData");
    gr_each_field(entry, gr_get(secret, "stringData")) {
        if (!json_is_string(entry.value))
            continue;
        gr_auto_buf text = {0};
        gr_buf_add_base64(&text, json_string_value(entry.value), json_string_length(entry.value));
        gr_put(encoded, gr_string_new(gr_buf_text(&text)), "data", entry.key);
    }
    return encoded;
}

static void check_object(struct gr_buf *failures, const json_t *expected, const json_t *got,
                         const struct gr_schemas *schemas)
{
    if (!expected)
        return;

    struct gr_group_version type = gr_split_api_version(gr_api_version_of(got));
    struct gr_kind kind = {0};
    bool is_described = gr_find_kind(schemas, type.group, type.version, gr_kind_of(got), &kind);
    if (!is_described) /* this has little but the metadata that every kind has */
        gr_find_kind(NULL, "", "v1", "Binding", &kind);

    json_auto_t *wanted = NULL;
    if (gr_is_of_kind(got, "", "Secret"))
        wanted = with_encoded_strings_new(expected);
    else
        wanted = gr_share_new(expected);
    compare(failures, "object", (struct gr_property){.type = kind.type}, wanted, got);
}

/* A case that expects a message, and does not say more, expects a denial. */
static bool expects_allowed(const json_t *expect)
{
    if (gr_get(expect, "allowed"))
        return gr_get_bool(expect, "allowed");
    return !gr_get(expect, "message");
}

static void check_verdict(struct gr_buf *failures, const json_t *expect, const json_t *result)
{
    bool was_allowed = gr_get_bool(result, "allowed");
    const char *message = gr_get_text(result, "message");
    if (was_allowed && !expects_allowed(expect))
        gr_buf_add_text(failures, "    it was allowed\n");
    else if (!was_allowed && expects_allowed(expect))
        gr_buf_printf(failures, "    it was denied: %s\n", message);
    else if (!strstr(message, gr_get_text(expect, "message")))
        add_mismatch(failures, "message", gr_get(expect, "message"), gr_get(result, "message"));
}

/* Each warning must contain the expected text at its position, and there must be no more of them. */
static void check_warnings(struct gr_buf *failures, const json_t *wanted, const json_t *got)
{
    gr_each(part, wanted) {
        const char *warning = json_string_value(json_array_get(got, gr_index(part)));
        if (!strstr(gr_or(warning, ""), json_string_value(part)))
            add_mismatch(failures, "warnings", part, got);
    }
    if (wanted && json_array_size(got) > json_array_size(wanted))
        add_mismatch(failures, "warnings", wanted, got);
}

static bool changed_object(const json_t *result)
{
    gr_each(step, gr_get(result, "steps"))
        if (gr_get(step, "after"))
            return true;
    return false;
}

void cli_check_expectations(struct gr_buf *failures, const json_t *expect, const json_t *result,
                            const struct gr_schemas *schemas)
{
    check_verdict(failures, expect, result);
    check_warnings(failures, gr_get(expect, "warnings"), gr_get(result, "warnings"));
    compare_if_expected(failures, expect, "unchanged", json_boolean(!changed_object(result)));
    compare_if_expected(failures, expect, "repeatable", json_boolean(!gr_get(result, "secondRun")));
    check_object(failures, gr_get(expect, "object"), gr_get(result, "object"), schemas);
    compare_if_expected(failures, expect, "effects", gr_get(result, "effects"));

    const char *error = gr_get_str(result, "error");
    const char *expected_error = gr_get_str(expect, "error");
    if (expected_error && (!error || !strstr(error, expected_error)))
        add_mismatch(failures, "error", gr_get(expect, "error"), gr_get(result, "error"));
    else if (error && !expected_error)
        gr_buf_printf(failures, "    its effects failed: %s\n", error);
}
