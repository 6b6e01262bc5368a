/* Compares what a test case expects with what happened. */
#include <grapnel/json/text.h>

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

/* A map needs only the keys that are expected, and null means absent. A list needs each item, and no more. */
static void compare(struct gr_buf *failures, const char *path, const json_t *wanted, const json_t *got)
{
    char inner_path[256];
    if (json_is_object(wanted) && json_is_object(got)) {
        gr_each_field(field, wanted) {
            gr_print(inner_path, sizeof inner_path, "%s.%s", path, field.key);
            compare(failures, inner_path, field.value, gr_get_same(got, &field));
        }
    } else if (json_is_array(wanted) && json_array_size(wanted) == json_array_size(got)) {
        gr_each(item, wanted) {
            gr_print(inner_path, sizeof inner_path, "%s[%zu]", path, gr_index(item));
            compare(failures, inner_path, item, json_array_get(got, gr_index(item)));
        }
    } else if (!gr_json_equal(wanted, got ? got : json_null())) {
        add_mismatch(failures, path, wanted, got);
    }
}

static void compare_if_expected(struct gr_buf *failures, const json_t *expect, const char *key, const json_t *got)
{
    const json_t *wanted = gr_get(expect, key);
    if (wanted)
        compare(failures, key, wanted, got);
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

void cli_check_expectations(struct gr_buf *failures, const json_t *expect, const json_t *result)
{
    check_verdict(failures, expect, result);
    check_warnings(failures, gr_get(expect, "warnings"), gr_get(result, "warnings"));
    compare_if_expected(failures, expect, "unchanged", json_boolean(!changed_object(result)));
    compare_if_expected(failures, expect, "repeatable", json_boolean(!gr_get(result, "secondRun")));
    compare_if_expected(failures, expect, "object", gr_get(result, "object"));
    compare_if_expected(failures, expect, "effects", gr_get(result, "effects"));

    const char *error = gr_get_str(result, "error");
    const char *expected_error = gr_get_str(expect, "error");
    if (expected_error && (!error || !strstr(error, expected_error)))
        add_mismatch(failures, "error", gr_get(expect, "error"), gr_get(result, "error"));
    else if (error && !expected_error)
        gr_buf_printf(failures, "    its effects failed: %s\n", error);
}
