/* grapnel test: runs the cases of Test documents through a simulation. */
#include <grapnel/api/simulation.h>
#include <grapnel/base/clock.h>
#include <grapnel/base/file.h>
#include <grapnel/config/files.h>
#include <grapnel/handlers/load.h>
#include <grapnel/json/patch.h>

#include "commands.h"
#include "expect.h"
#include "junit.h"
#include "output.h"
#include "prepare.h"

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
    {"now", .shape = GR_TEXT},
    {"resources", .shape = GR_LIST},
    {"expect", GR_MAP, .required = true},
    {0},
};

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

static json_t *simulate_case_new(struct gr_setup *setup, const json_t *suite, const json_t *test, gr_error *err)
{
    json_auto_t *resources = json_array();
    json_array_extend(resources, (json_t *)gr_get(suite, "spec", "resources"));
    json_array_extend(resources, (json_t *)gr_get(test, "resources"));

    struct gr_simulation what = {
        .object = gr_get(test, "object"),
        .old_object = gr_get(test, "oldObject"),
        .user = gr_get(test, "userInfo"),
    };
    gr_parse_time_ms(gr_get_str(test, "now"), &what.now_ms);
    return gr_simulate_new(setup, resources, what, err);
}

static void run_case(struct gr_setup *setup, const json_t *suite, struct gr_node test, struct test_results *results)
{
    gr_error err;
    gr_auto_buf failures = {0};
    json_auto_t *result = simulate_case_new(setup, suite, test.value, &err);
    if (result)
        cli_check_expectations(&failures, gr_get(test.value, "expect"), result);
    else
        gr_buf_printf(&failures, "    %s\n", err.text);

    const char *name = gr_get_text(test.value, "name");
    if (failures.len)
        printf("FAIL %s: %s (%s:%d)\n%s", gr_name_of(suite), name, test.file, test.line, failures.data);
    else
        printf("ok   %s: %s\n", gr_name_of(suite), name);
    print_second_run(gr_get(result, "secondRun"));
    cli_results_add(results, gr_name_of(suite), name, gr_buf_text(&failures));
}

static bool check_time(struct gr_node now)
{
    int64_t unused;
    if (!gr_is_set(now.value) || gr_parse_time_ms(json_string_value(now.value), &unused))
        return true;
    return gr_mistake(now, "now is a time such as 2026-01-31T12:00:00Z");
}

/* Reports every mistake, and not only the first. */
static bool check_suite(struct gr_node spec)
{
    bool is_sound = gr_node_check(spec, suite_fields, NULL);
    struct gr_node cases = gr_node_field(spec, "cases");
    gr_each_node(test, cases) {
        if (!gr_node_check(test, case_fields, NULL) || !check_time(gr_node_field(test, "now")) ||
            !gr_node_check(gr_node_field(test, "expect"), cli_expect_fields, NULL))
            is_sound = false;
    }
    return is_sound;
}

/* A suite tests the files that it names, or else the one that it is in. */
static struct gr_setup *tested_setup_new(struct gr_node suite)
{
    json_auto_t *files = json_array();
    gr_each(path, gr_get(suite.value, "spec", "config")) {
        gr_autofree char *full_path = gr_path_beside_new(suite.file, json_string_value(path));
        gr_list_add_once(files, full_path);
    }
    if (json_array_size(files) == 0)
        gr_list_add_once(files, suite.file);

    gr_autofree const char **paths = gr_string_list_new(files);
    if (!paths)
        return NULL;
    return gr_setup_load_new(paths, GR_TOP_LEVEL, suite.report);
}

static void run_suite(struct gr_node suite, struct test_results *results)
{
    struct gr_node spec = gr_node_field(suite, "spec");
    if (!check_suite(spec))
        return;
    gr_auto_setup *setup = tested_setup_new(suite);
    if (!setup)
        return;

    struct gr_node cases = gr_node_field(spec, "cases");
    gr_each_node(test, cases)
        run_case(setup, suite.value, test, results);
}

static int run(struct cli *cli)
{
    gr_auto_report report = {0};
    gr_cleanup(cli_results_free) struct test_results results = {0};
    json_auto_t *documents = gr_config_read_new(cli_operands(cli), GR_TOP_LEVEL, &report);
    gr_each(item, documents) {
        struct gr_node document = gr_config_node(item, &report);
        if (gr_streq(gr_kind_of(document.value), "Test"))
            run_suite(document, &results);
    }

    fputs(gr_buf_text(&report.text), stderr);
    if (report.mistakes)
        return EXIT_USAGE;

    gr_error err;
    if (results.passed + results.failed == 0) {
        gr_fail(&err, GR_INVALID, "%s: no document of kind Test is here", cli_operand(cli, 0));
        return cli_fail(EXIT_USAGE, &err);
    }
    const char *junit_path = cli_text(cli, "junit");
    if (junit_path && !cli_results_write_junit(&results, junit_path, &err))
        return cli_fail(EXIT_USAGE, &err);

    printf("%zu passed, %zu failed\n", results.passed, results.failed);
    return results.failed ? EXIT_FAILED : EXIT_OK;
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
