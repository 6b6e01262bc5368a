/* grapnel test: runs the cases of Test documents through a simulation, and hands the tests of other engines to
 * their formats. */
#include <grapnel/api/simulation.h>
#include <grapnel/base/clock.h>
#include <grapnel/base/file.h>
#include <grapnel/config/files.h>
#include <grapnel/handlers/load.h>
#include <grapnel/json/patch.h>
#include <grapnel/kube/offline.h>

#include "call_case.h"
#include "commands.h"
#include "conversion_case.h"
#include "expect.h"
#include "inputs.h"
#include "other_tests.h"
#include "output.h"
#include "prepare.h"
#include "schemas.h"

static const struct flag flags[] = {
    {"junit", 0, TEXT, "FILE", .help = "also write the results there, as JUnit XML"},
    RECURSIVE_FLAG,
    {0},
};

static const struct gr_form expect_form = {"expect", .options = cli_expect_fields};

static const struct gr_option case_fields[] = {
    {"name", GR_TEXT, .help = "What the results call this case.", .required = true},
    {"object", GR_MAP, .help = "The object that is written. Without oldObject, the request is a CREATE."},
    {"oldObject", GR_MAP, .help = "The stored object. With object, the request is an UPDATE, and without it a DELETE."},
    {"convertTo", GR_TEXT, .help = "Tests a Conversion: the version to convert the object to."},
    {"userInfo", GR_MAP, .help = "Who asks, as username and groups."},
    {"now", GR_TEXT, .help = "The time that the case goes by, such as 2026-01-31T12:00:00Z."},
    {"rule", GR_TEXT, .help = "The name of a rule with a driver, which the case calls as its controller would."},
    {"request", GR_MAP, .help = "With rule: fields of the controller's request."},
    {"topology", GR_MAP, .help = "With rule: the values of the ClusterClass's variables."},
    {"resources", GR_LIST, .help = "More objects for lookups to find in this case."},
    {"expect", GR_MAP, .help = "What must come of it.", .required = true, .holds = &expect_form},
    {0},
};
static const struct gr_form case_form = {"testCase", .options = case_fields};

static const struct gr_option suite_fields[] = {
    {"config", GR_TEXTS, .help = "The files or folders to test, as paths from this file. The default is this file."},
    {"resources", GR_LIST, .help = "The objects that lookups find."},
    {"cases", GR_LIST, .help = "The requests to try, each with what must come of it.", .required = true,
     .holds = &case_form},
    {0},
};
const struct gr_form cli_test_form = {"testSpec", .options = suite_fields};

static const struct test_format *const other_formats[] = {
    &kyverno_test_format,
    &gator_suite_format,
};

/* One run of the command. */
struct test_run {
    const struct cli *cli;
    const json_t *documents;
    struct gr_schemas schemas; /* from --crds and the documents */
    struct gr_coverage coverage;
    struct outcomes outcomes;
};

static void end_run(struct test_run *run)
{
    gr_schemas_free(&run->schemas);
    gr_coverage_free(&run->coverage);
    cli_outcomes_free(&run->outcomes);
}

/* One Test document, while its cases run. */
struct suite {
    struct test_run *run;
    const json_t *document;
    struct gr_setup *setup;
    json_t *crds;  /* those in its configuration */
    json_t *notes; /* those printed so far, since most hold for many cases */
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

static void print_new_notes(const struct suite *suite, const json_t *notes)
{
    gr_each(note, notes) {
        if (gr_list_holds(suite->notes, note))
            continue;
        json_array_append(suite->notes, note);
        cli_print_line(stdout, "    note: %s", json_string_value(note));
    }
}

static bool add_common_schemas(const struct test_run *run, struct gr_schemas *schemas, gr_error *err)
{
    if (!cli_read_crds(run->cli, schemas, err))
        return false;
    gr_each(item, run->documents)
        gr_schemas_add(schemas, gr_get(item, "value"));
    return true;
}

/* The CRDs of one suite or case must not reach the others, so a case that has some gets a set of its own. */
static const struct gr_schemas *get_schemas(const struct suite *suite, const json_t *resources,
                                            struct gr_schemas *own, gr_error *err)
{
    if (json_array_size(suite->crds) == 0 && !gr_get_item(resources, "kind", GR_CRD_KIND))
        return &suite->run->schemas;

    if (!add_common_schemas(suite->run, own, err))
        return NULL;
    gr_each(crd, suite->crds)
        gr_schemas_add(own, crd);
    gr_each(resource, resources)
        gr_schemas_add(own, resource);
    return own;
}

static json_t *call_result_new(const struct suite *suite, struct gr_cluster *cluster, const json_t *test,
                               int64_t now_ms, gr_error *err)
{
    gr_auto_session session = {.dry_run = true};
    struct gr_kube kube = {.cluster = cluster, .session = &session};
    struct gr_hook_call call = {
        .setup = suite->setup,
        .kube = &kube,
        .now_ms = now_ms,
        .coverage = &suite->run->coverage,
    };
    return cli_run_call_case_new(call, test, err);
}

/* Gives the simulation's result, and appends how that falls short of what is expected. */
static json_t *simulate_case_new(const struct suite *suite, const json_t *test, struct gr_buf *failures, gr_error *err)
{
    json_auto_t *resources = json_array();
    json_array_extend(resources, (json_t *)gr_get(suite->document, "spec", "resources"));
    json_array_extend(resources, (json_t *)gr_get(test, "resources"));

    gr_auto_schemas own_schemas = {0};
    const struct gr_schemas *schemas = get_schemas(suite, resources, &own_schemas, err);
    if (!schemas)
        return NULL;
    if (gr_is_set(gr_get(test, "convertTo"))) {
        cli_run_conversion_case(suite->setup, schemas, test, &suite->run->coverage, failures);
        return gr_or_no_memory(json_object(), err);
    }

    gr_auto_cluster *cluster = gr_or_no_memory(gr_cluster_offline_new(schemas, NULL), err);
    if (!cluster)
        return NULL;
    gr_each(resource, resources)
        gr_simulate_existing(cluster, resource);

    struct gr_simulation what = {
        .object = gr_get(test, "object"),
        .old_object = gr_get(test, "oldObject"),
        .user = gr_get(test, "userInfo"),
        .own_namespace = cli_text(suite->run->cli, "own-namespace"),
        .coverage = &suite->run->coverage,
    };
    gr_parse_time_ms(gr_get_str(test, "now"), &what.now_ms);
    json_t *result;
    if (gr_get(test, "rule"))
        result = call_result_new(suite, cluster, test, what.now_ms, err);
    else
        result = gr_simulate_new(suite->setup, cluster, what, err);
    if (result)
        cli_check_expectations(failures, test, result, schemas);
    return result;
}

static void run_case(const struct suite *suite, struct gr_node test)
{
    gr_error err;
    gr_auto_buf failures = {0};
    json_auto_t *result = simulate_case_new(suite, test.value, &failures, &err);
    if (!result)
        gr_buf_printf(&failures, "    %s\n", err.text);

    struct test_case name = {gr_name_of(suite->document), gr_get_text(test.value, "name"), .place = test};
    cli_case_ran(&suite->run->outcomes, name, gr_buf_text(&failures));
    if (failures.len)
        json_array_clear(suite->notes); /* any of them may be the cause */
    print_second_run(gr_get(result, "secondRun"));
    print_new_notes(suite, gr_get(result, "notes"));
}

static bool check_time(struct gr_node now)
{
    int64_t unused;
    if (!gr_is_set(now.value) || gr_parse_time_ms(json_string_value(now.value), &unused))
        return true;
    return gr_mistake(now, "now is a time such as 2026-01-31T12:00:00Z");
}

/* Without its rule, a case for a controller would be taken for a write, which that rule never sees. */
static bool check_names_its_rule(struct gr_node test)
{
    bool is_call = gr_get(test.value, "request") || gr_get(test.value, "topology") ||
                   gr_get(test.value, "expect", "answer");
    if (is_call && !gr_get(test.value, "rule"))
        return gr_mistake(test, "request, topology and expect.answer are for a case that names a rule with a driver");
    return true;
}

/* A review says oldObject: null for a CREATE, and a case may be written likewise. */
static void drop_nulls(json_t *test)
{
    gr_each_field(field, test)
        if (json_is_null(field.value))
            json_object_deln(test, field.key, field.key_len);
}

static bool check_case(struct gr_node test)
{
    if (!gr_node_check(test, case_fields, NULL))
        return false;

    drop_nulls((json_t *)test.value);
    return check_time(gr_node_field(test, "now")) &&
           gr_node_check(gr_node_field(test, "expect"), cli_expect_fields, NULL) && check_names_its_rule(test) &&
           cli_check_conversion_case(test);
}

/* Reports every mistake, and not only the first. */
static bool check_suite(struct gr_node spec)
{
    bool is_sound = gr_node_check(spec, suite_fields, NULL);
    gr_each_node(test, gr_node_field(spec, "cases"))
        if (!check_case(test))
            is_sound = false;
    return is_sound;
}

/* A suite tests the files that it names, or else the one that it is in. Their CRDs are appended to crds. */
static struct gr_setup *tested_setup_new(struct gr_node suite, enum gr_reach reach, json_t *crds)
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

    gr_memory_begin();
    json_auto_t *documents = gr_config_read_new(paths, reach, suite.report);
    gr_each(item, documents)
        if (gr_is_of_kind(gr_get(item, "value"), GR_CRD_GROUP, GR_CRD_KIND))
            json_array_append(crds, gr_edit(item, "value"));
    return gr_setup_parse_new(documents, paths[0], suite.report);
}

static void run_suite(struct test_run *run, struct gr_node document)
{
    struct gr_node spec = gr_node_field(document, "spec");
    if (!check_suite(spec))
        return;
    json_auto_t *crds = json_array();
    gr_auto_setup *setup = tested_setup_new(document, cli_reach(run->cli), crds);
    if (!setup)
        return;
    gr_each_of(unit, setup->units, setup->unit_count)
        gr_coverage_expect(&run->coverage, *unit);

    json_auto_t *notes = json_array();
    struct suite suite = {.run = run, .document = document.value, .setup = setup, .crds = crds, .notes = notes};
    struct gr_node cases = gr_node_field(spec, "cases");
    gr_each_node(test, cases)
        run_case(&suite, test);
}

/* Other tools have a kind Test too. And cases under a misspelt kind must not be passed over. */
static void run_document(struct test_run *run, struct gr_node document)
{
    gr_each_of(format, other_formats, GR_COUNT(other_formats)) {
        if ((*format)->recognises(document)) {
            struct test_context context = {.cli = run->cli, .schemas = &run->schemas, .outcomes = &run->outcomes};
            (*format)->run(&context, document);
            return;
        }
    }

    bool is_test = gr_streq(gr_kind_of(document.value), "Test");
    bool has_cases = gr_get(document.value, "spec", "cases") != NULL;
    struct gr_group_version type = gr_split_api_version(gr_api_version_of(document.value));
    bool is_of_another_tool = !has_cases && *type.group && !gr_streq(type.group, "grapnel");

    if (is_test && is_of_another_tool)
        cli_print_line(stderr, "%s:%d: note: skipped, since this Test is of %s", document.file, document.line,
                       type.group);
    else if (is_test)
        run_suite(run, document);
    else if (has_cases && gr_streq(type.group, "grapnel"))
        gr_mistake(gr_node_field(document, "kind"), "only a Test has cases; write kind: Test");
}

static void print_totals(const struct test_run *run)
{
    gr_auto_buf unmatched = {0};
    gr_coverage_add_unmatched(&run->coverage, "; no case matched ", &unmatched);
    gr_auto_buf totals = {0};
    cli_add_totals(&totals, &run->outcomes);
    printf("%s%s\n", gr_buf_text(&totals), gr_buf_text(&unmatched));
}

static int run(struct cli *cli)
{
    gr_auto_report report = {0};
    json_auto_t *documents = cli_test_documents_new(cli_operands(cli), &report);
    gr_cleanup(end_run) struct test_run tests = {.cli = cli, .documents = documents};
    gr_error err;
    if (!add_common_schemas(&tests, &tests.schemas, &err))
        return cli_fail(EXIT_USAGE, &err);

    gr_each(item, documents)
        run_document(&tests, gr_config_node(item, &report));
    fflush(stdout);
    fputs(gr_buf_text(&report.text), stderr);
    if (report.mistakes)
        return EXIT_USAGE;

    const struct test_results *results = &tests.outcomes.results;
    if (results->passed + results->failed + results->skipped == 0) {
        gr_fail(&err, GR_INVALID, "%s: no document of kind Test or Suite is here", cli_operand(cli, 0));
        return cli_fail(EXIT_USAGE, &err);
    }
    const char *junit_path = cli_text(cli, "junit");
    if (junit_path && !cli_results_write_junit(results, junit_path, &err))
        return cli_fail(EXIT_USAGE, &err);

    print_totals(&tests);
    return results->failed || !results->passed ? EXIT_FAILED : EXIT_OK;
}

const struct command test_command = {
    .name = "test",
    .operands = "PATH...",
    .summary = "run test cases for rules and policies",
    .details = "Runs the documents of kind Test in the files, or in the folders and their\n"
               "subfolders. It also runs Kyverno's kyverno-test.yaml and gator's suites.\n"
               "It needs no cluster.",
    .min_operands = 1,
    .max_operands = SIZE_MAX,
    .groups = FLAG_GROUPS(flags, schema_flags, exemption_flags, bound_flags),
    .run = run,
};
