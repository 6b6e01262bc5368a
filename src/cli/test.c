#include <grapnel/api/simulation.h>
#include <grapnel/base/file.h>
#include <grapnel/config/files.h>
#include <grapnel/handlers/load.h>
#include <grapnel/json/patch.h>
#include <grapnel/json/text.h>

#include "cli.h"

static const struct flag flags[] = {
    {"junit", 0, TEXT, "FILE", .help = "also write the results there, as JUnit XML"},
    {0},
};

static const struct gr_option suite_fields[] = {
    {"config", .shape = GR_TEXTS},
    {"resources", .shape = GR_LIST},
    {"cases", GR_LIST, .required = true},
    {0},
};
static const struct gr_option case_fields[] = {
    {"name", GR_TEXT, .required = true},
    {"object", .shape = GR_MAP},
    {"oldObject", .shape = GR_MAP},
    {"userInfo", .shape = GR_MAP},
    {"resources", .shape = GR_LIST},
    {"expect", GR_MAP, .required = true},
    {0},
};
static const struct gr_option expect_fields[] = {
    {"allowed", .shape = GR_FLAG},
    {"unchanged", .shape = GR_FLAG},
    {"repeatable", .shape = GR_FLAG},
    {"message", .shape = GR_TEXT},
    {"warnings", .shape = GR_TEXTS},
    {"object", .shape = GR_MAP},
    {"effects", .shape = GR_LIST},
    {0},
};

struct tally {
    size_t passed, failed;
    struct gr_buf junit;
};

static void mismatch(struct gr_buf *out, const char *path, const json_t *wanted, const json_t *got)
{
    gr_buf_printf(out, "    %s: expected ", path);
    gr_json_write(out, wanted);
    gr_buf_add_text(out, ", got ");
    gr_json_write(out, got);
    gr_buf_add_char(out, '\n');
}

/* A map needs only the keys that are expected, and null means absent. A list needs each item, and no more. */
static void compare(struct gr_buf *out, const char *path, const json_t *wanted, const json_t *got)
{
    char inner[256];
    if (json_is_object(wanted) && json_is_object(got)) {
        gr_each_field(field, wanted)
            compare(out, gr_print(inner, sizeof inner, "%s.%s", path, field.key), field.value,
                    gr_get_same(got, &field));
    } else if (json_is_array(wanted) && json_array_size(wanted) == json_array_size(got)) {
        gr_each(item, wanted)
            compare(out, gr_print(inner, sizeof inner, "%s[%zu]", path, gr_index(item)), item,
                    json_array_get(got, gr_index(item)));
    } else if (!gr_json_equal(wanted, got ? got : json_null())) {
        mismatch(out, path, wanted, got);
    }
}

static void judge(struct gr_buf *out, const json_t *expect, const json_t *result)
{
    bool allowed = gr_get(expect, "allowed") ? gr_get_bool(expect, "allowed") : !gr_get(expect, "message"),
         changed = false;
    if (allowed != gr_get_bool(result, "allowed"))
        gr_buf_printf(out, "    it was %s%s\n", allowed ? "denied: " : "allowed", gr_get_text(result, "message"));
    else if (!strstr(gr_get_text(result, "message"), gr_get_text(expect, "message")))
        mismatch(out, "message", gr_get(expect, "message"), gr_get(result, "message"));
    gr_each(warning, gr_get(expect, "warnings"))
        if (!strstr(gr_or(json_string_value(json_array_get(gr_get(result, "warnings"), gr_index(warning))), ""),
                    json_string_value(warning)))
            mismatch(out, "warnings", warning, gr_get(result, "warnings"));
    if (gr_get(expect, "warnings") &&
        json_array_size(gr_get(result, "warnings")) > json_array_size(gr_get(expect, "warnings")))
        mismatch(out, "warnings", gr_get(expect, "warnings"), gr_get(result, "warnings"));
    gr_each(step, gr_get(result, "steps"))
        changed |= gr_get(step, "after") != NULL;
    if (gr_get(expect, "unchanged"))
        compare(out, "unchanged", gr_get(expect, "unchanged"), json_boolean(!changed));
    if (gr_get(expect, "repeatable"))
        compare(out, "repeatable", gr_get(expect, "repeatable"), json_boolean(!gr_get(result, "secondRun")));
    gr_each_text(key, "object", "effects")
        if (gr_get(expect, *key))
            compare(out, *key, gr_get(expect, *key), gr_get(result, *key));
    if (gr_get(result, "error"))
        gr_buf_printf(out, "    its effects failed: %s\n", gr_get_text(result, "error"));
}

static void print_second_run(const json_t *steps)
{
    gr_each(step, steps) {
        gr_auto_buf what = {0};
        if (gr_get(step, "finding")) {
            gr_buf_add_text(&what, gr_get_text(step, "finding"));
        } else {
            gr_buf_add_text(&what, "changes it: ");
            gr_json_patch_write_diff(&what, gr_get(step, "before"), gr_get(step, "after"));
        }
        cli_print_line(stdout, "    on a second run, %s: %s", gr_get_text(step, "by"), gr_buf_text(&what));
    }
    if (steps)
        puts("    note: " CLI_SECOND_RUN_ADVICE);
}

static void add_xml(struct gr_buf *out, const char *markup, const char *text)
{
    for (gr_buf_add_text(out, markup); *text; text++) {
        if (strchr("<>&\"\n", *text))
            gr_buf_printf(out, "&#%d;", *text);
        else
            gr_buf_add_char(out, (char)((unsigned char)*text < ' ' ? ' ' : *text));
    }
}

static void run_case(struct gr_setup *setup, const json_t *suite, struct gr_node test, struct tally *tally)
{
    json_auto_t *resources = json_array();
    json_array_extend(resources, (json_t *)gr_get(suite, "spec", "resources"));
    json_array_extend(resources, (json_t *)gr_get(test.value, "resources"));
    struct gr_simulation what = {gr_get(test.value, "object"), gr_get(test.value, "oldObject"),
                                 .user = gr_get(test.value, "userInfo")};
    gr_error err;
    gr_auto_buf failures = {0};
    json_auto_t *result = gr_simulate_new(setup, resources, what, &err);
    if (result)
        judge(&failures, gr_get(test.value, "expect"), result);
    else
        gr_buf_printf(&failures, "    %s\n", err.text);
    const char *name = gr_get_text(test.value, "name");
    if (failures.len)
        printf("FAIL %s: %s (%s:%d)\n%s", gr_name_of(suite), name, test.file, test.line, failures.data);
    else
        printf("ok   %s: %s\n", gr_name_of(suite), name);
    print_second_run(gr_get(result, "secondRun"));
    ++*(failures.len ? &tally->failed : &tally->passed);
    add_xml(&tally->junit, "<testcase classname=\"", gr_name_of(suite));
    add_xml(&tally->junit, "\" name=\"", name);
    add_xml(&tally->junit, failures.len ? "\"><failure>" : "\">", gr_buf_text(&failures));
    gr_buf_add_text(&tally->junit, failures.len ? "</failure></testcase>\n" : "</testcase>\n");
}

static void run_suite(struct gr_node suite, struct tally *tally)
{
    struct gr_node spec = gr_node_field(suite, "spec"), cases = gr_node_field(spec, "cases");
    bool ok = gr_node_check(spec, suite_fields, NULL);
    gr_each_node(test, cases)
        ok &= gr_node_check(test, case_fields, NULL) &&
              gr_node_check(gr_node_field(test, "expect"), expect_fields, NULL);
    json_auto_t *files = json_array();
    gr_each(path, ok ? gr_get(spec.value, "config") : NULL) {
        gr_autofree char *full = gr_path_beside_new(suite.file, json_string_value(path));
        gr_list_add_once(files, full);
    }
    if (!json_array_size(files))
        gr_list_add_once(files, suite.file);
    gr_autofree const char **paths = gr_string_list_new(files);
    gr_auto_setup *setup = ok && paths ? gr_setup_load_new(paths, suite.report) : NULL;
    gr_each_node(test, cases)
        if (setup)
            run_case(setup, suite.value, test, tally);
}

static int run(struct cli *cli)
{
    gr_auto_report report = {0};
    gr_autofree const char **paths = gr_string_list_new(cli->operands);
    json_auto_t *documents = paths ? gr_config_read_new(paths, &report) : NULL;
    struct tally tally = {0};
    gr_each(document, documents)
        if (gr_streq(gr_kind_of(gr_get(document, "value")), "Test"))
            run_suite(gr_config_node(document, &report), &tally);
    gr_autofree char *cases = gr_buf_finish_new(&tally.junit);
    gr_autofree char *xml = gr_format_new(
        "<?xml version=\"1.0\"?>\n<testsuite name=\"grapnel\" tests=\"%zu\" failures=\"%zu\">\n%s</testsuite>\n",
        tally.passed + tally.failed, tally.failed, gr_or(cases, ""));
    gr_error err;
    fputs(gr_buf_text(&report.text), stderr);
    if (report.mistakes)
        return EXIT_USAGE;
    if ((!tally.passed && !tally.failed &&
         !gr_fail(&err, GR_INVALID, "%s: no document of kind Test is here", cli_operand(cli, 0))) ||
        (cli_text(cli, "junit") && !gr_write_file(cli_text(cli, "junit"), xml, 0644, &err)))
        return cli_fail(EXIT_USAGE, &err);
    printf("%zu passed, %zu failed\n", tally.passed, tally.failed);
    return tally.failed ? EXIT_FAILED : EXIT_OK;
}

const struct command test_command = {
    .name = "test",
    .operands = "PATH...",
    .summary = "run test cases for rules",
    .details = "Runs the documents of kind Test in the files or folders. It needs no cluster.",
    .min_operands = 1,
    .max_operands = SIZE_MAX,
    .groups = FLAG_GROUPS(flags, bound_flags),
    .run = run,
};
