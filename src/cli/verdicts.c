/* The output of `try`, as text or as data. No result is kept, so a long run takes no more memory for it. */
#include <grapnel/json/document.h>

#include "output.h"
#include "verdicts.h"

static bool has_denied_pods(const json_t *result)
{
    return json_is_false(gr_get(result, "pods", "allowed"));
}

/* A rule that only warns or audits finds violations too. */
static bool is_violation(const json_t *result)
{
    if (!gr_get_bool(result, "allowed") || gr_get(result, "error") || has_denied_pods(result))
        return true;
    gr_each(step, gr_get(result, "steps"))
        if (gr_get(step, "finding"))
            return true;
    return json_array_size(gr_get(result, "pods", "warnings")) > 0 || gr_get(result, "pods", "audited");
}

static void print_steps(const json_t *steps, const char *prefix, bool only_findings)
{
    gr_each(step, steps) {
        const char *finding = gr_get_str(step, "finding");
        if (only_findings && !finding)
            continue;
        cli_print_line(stdout, "  %s%s: %s", prefix, gr_get_text(step, "by"), gr_or(finding, "changes it"));
        cli_print_diff(gr_get(step, "before"), gr_get(step, "after"));
    }
}

static void print_consequences(const json_t *result)
{
    if (gr_get(result, "secondRun"))
        puts("  note: " CLI_SECOND_RUN_ADVICE);
    gr_each(effect, gr_get(result, "effects")) {
        cli_print_line(stdout, "  %s: would %s", gr_get_text(effect, "by"), gr_describe_action(effect).text);
        cli_print_diff(NULL, gr_get(effect, "patch"));
    }
    if (gr_get(result, "note"))
        cli_print_line(stdout, "  note: %s", gr_get_text(result, "note"));
}

static const char *get_verdict(const json_t *result)
{
    if (gr_get(result, "exempt"))
        return "exempt";
    return gr_get_bool(result, "allowed") ? "allowed" : "DENIED";
}

static void print_text(const json_t *result, bool only_violations)
{
    cli_print_line(stdout, "%s: %s", gr_get_text(result, "name"), get_verdict(result));
    print_steps(gr_get(result, "steps"), "", only_violations);
    print_steps(gr_get(result, "secondRun"), "on a second run, ", only_violations);
    if (!only_violations)
        print_consequences(result);

    if (gr_get(result, "error"))
        cli_print_line(stdout, "  error: %s", gr_get_text(result, "error"));
    gr_each(explanation, gr_get(result, "explanations"))
        cli_print_line(stdout, "  %s: %s", gr_get_text(explanation, "by"), gr_get_text(explanation, "text"));
    gr_each(note, gr_get(result, "notes"))
        cli_print_line(stdout, "  note: %s", json_string_value(note));
}

static bool print_yaml(const json_t *result, bool is_first, gr_error *err)
{
    gr_auto_buf text = {0};
    if (!gr_yaml_write(&text, result, err))
        return false;
    printf("%s%s", is_first ? "" : "---\n", gr_buf_text(&text));
    return true;
}

static void count(struct verdicts *verdicts, const json_t *result)
{
    if (gr_get(result, "exempt"))
        verdicts->exempt++;
    else if (gr_get_bool(result, "allowed"))
        verdicts->allowed++;
    else
        verdicts->denied++;

    if (has_denied_pods(result))
        verdicts->with_denied_pods++;
    if (gr_get(result, "undecided"))
        verdicts->undecided++;
    if (gr_get(result, "unconverted"))
        verdicts->unconverted++;
    if (gr_get(result, "error")) {
        gr_error failure;
        gr_error_set(&failure, GR_INVALID, "%s: %s", gr_get_text(result, "name"), gr_get_text(result, "error"));
        gr_error_join(&verdicts->failures, &failure);
        verdicts->failed++;
    }
}

void cli_verdicts_begin(struct verdicts *verdicts)
{
    if (verdicts->report.format)
        cli_report_begin(&verdicts->report);
}

bool cli_verdicts_add(struct verdicts *verdicts, const json_t *result, struct report_entry entry, gr_error *err)
{
    count(verdicts, result);
    if (verdicts->only_violations && !verdicts->report.format && !is_violation(result))
        return true;

    bool is_first = verdicts->printed == 0;
    verdicts->printed++;
    if (gr_streq(verdicts->format, "yaml"))
        return print_yaml(result, is_first, err);
    if (verdicts->report.format)
        cli_report_add(&verdicts->report, entry);
    else if (gr_streq(verdicts->format, "json"))
        cli_print_json_item(result, is_first);
    else
        print_text(result, verdicts->only_violations);

    if (gr_memory_failed())
        return gr_fail_memory(err);
    return true;
}

static void add_if_any(struct gr_buf *line, const char *separator, size_t count, const char *what)
{
    if (count)
        gr_buf_printf(line, "%s%zu %s", separator, count, what);
}

void cli_verdicts_finish(struct verdicts *verdicts, const struct gr_coverage *coverage)
{
    if (gr_streq(verdicts->format, "json"))
        cli_end_json_items(verdicts->printed);
    if (verdicts->report.format)
        cli_report_end(&verdicts->report, verdicts->failed ? verdicts->failures.text : NULL);

    gr_auto_buf line = {0};
    size_t total = verdicts->allowed + verdicts->denied + verdicts->exempt;
    gr_buf_printf(&line, "%zu object%s: %zu allowed, %zu denied", total, cli_plural(total), verdicts->allowed,
                  verdicts->denied);
    add_if_any(&line, ", ", verdicts->exempt, "exempt");
    add_if_any(&line, "; ", verdicts->with_denied_pods, "whose Pods would be denied");
    add_if_any(&line, "; ", verdicts->failed, "whose effects failed");
    add_if_any(&line, "; ", verdicts->undecided, "with a namespaceSelector that cannot be decided");
    add_if_any(&line, "; ", verdicts->unconverted, "that a cluster would convert for a rule");
    gr_coverage_add_unmatched(coverage, "; no object matched ", &line);

    bool has_own_output = verdicts->format || verdicts->only_violations;
    fflush(stdout);
    fprintf(has_own_output ? stderr : stdout, "%s\n", gr_buf_text(&line));
}
