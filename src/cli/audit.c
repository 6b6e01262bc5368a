/* grapnel sweep --audit: prints what an audit finds, as it finds it. */
#include <grapnel/api/audit.h>
#include <grapnel/base/clock.h>

#include "commands.h"
#include "output.h"
#include "report.h"
#include "table.h"

/* One run of the command. */
struct listing {
    bool is_json;
    struct report report; /* if it has a format */
    struct table table;   /* otherwise */
    size_t findings;
    size_t excepted;
};

static void print_as_json(const json_t *object, const struct gr_check *check, bool is_first)
{
    gr_auto_buf by = {0};
    gr_unit_add_title(check->unit, &by);
    json_auto_t *item = json_pack("{s:s, s:s, s:s, s:s, s:o, s:o}",
                                  "apiVersion", gr_api_version_of(object),
                                  "kind", gr_kind_of(object),
                                  "namespace", gr_namespace_of(object),
                                  "name", gr_name_of(object),
                                  "by", gr_string_new(by.data),
                                  "message", gr_string_new(gr_or(check->message, "")));
    gr_set_text(item, check->exception, "exception");
    gr_set_text(item, check->exception_reason, "reason");
    cli_print_json_item(item, is_first);
}

static void print_as_row(struct table *table, const json_t *object, const struct gr_check *check)
{
    gr_auto_buf by = {0};
    gr_auto_buf message = {0};
    gr_unit_add_title(check->unit, &by);
    gr_check_add_description(check, &message);
    cli_table_add(table, GR_STRINGS(gr_kind_of(object), gr_namespace_of(object), gr_name_of(object), gr_buf_text(&by),
                                    gr_buf_text(&message)));
}

static void print_checks(const struct gr_checks *checks, void *context)
{
    struct listing *listing = context;
    if (listing->report.format)
        cli_report_add(&listing->report, (struct report_entry){.checks = checks});

    gr_each_of(check, checks->items, checks->count) {
        if (check->result < GR_CHECK_EXCEPTED)
            continue;

        if (listing->is_json)
            print_as_json(checks->object, check, listing->findings + listing->excepted == 0);
        else if (!listing->report.format)
            print_as_row(&listing->table, checks->object, check);

        if (gr_check_is_finding(check))
            listing->findings++;
        else
            listing->excepted++;
    }
}

static void print_note(const char *sentence, GR_UNUSED void *context)
{
    cli_print_line(stderr, "grapnel: %s", sentence);
}

static void begin_listing(struct listing *listing)
{
    if (listing->report.format)
        cli_report_begin(&listing->report);
    else if (!listing->is_json)
        cli_table_add(&listing->table, GR_STRINGS("KIND", "NAMESPACE", "NAME", "BY", "MESSAGE"));
}

static void end_listing(struct listing *listing, const gr_error *failures)
{
    if (listing->report.format)
        cli_report_end(&listing->report, failures->kind ? failures->text : NULL);
    else if (listing->is_json)
        cli_end_json_items(listing->findings + listing->excepted);
    else
        cli_table_flush(&listing->table);
    fflush(stdout);
}

/* On stderr, which leaves stdout to the findings. */
static void print_totals(const struct gr_audit *audit, const struct listing *listing)
{
    gr_auto_buf line = {0};
    gr_buf_printf(&line, "%zu object%s: %zu finding%s", audit->objects, cli_plural(audit->objects),
                  listing->findings, cli_plural(listing->findings));
    if (listing->excepted)
        gr_buf_printf(&line, ", %zu excepted", listing->excepted);
    if (audit->exempt)
        gr_buf_printf(&line, ", %zu exempt", audit->exempt);
    if (audit->unlisted)
        gr_buf_printf(&line, "; %zu resource%s could not be listed", audit->unlisted, cli_plural(audit->unlisted));
    gr_coverage_add_unmatched(audit->coverage, "; no object matched ", &line);
    fprintf(stderr, "%s\n", gr_buf_text(&line));
}

int cli_audit(struct cli *cli)
{
    gr_error err = {.kind = GR_OK};
    if (!gr_has_anything_to_audit(cli->setup)) {
        gr_fail(&err, GR_INVALID, "there is nothing to audit: no validation judges stored objects");
        return cli_fail(EXIT_USAGE, &err);
    }

    const char *output = cli_text(cli, "output");
    struct listing listing = {
        .is_json = gr_streq(output, "json"),
        .report = {.format = cli_find_report_format(output), .setup = cli->setup, .unix_s = gr_unix_now()},
    };
    gr_cleanup(gr_coverage_free) struct gr_coverage coverage = {0};
    struct gr_audit audit = {
        .setup = cli->setup,
        .cluster = cli->cluster,
        .own_namespace = cli_text(cli, "own-namespace"),
        .call_timeout_ms = cli_number(cli, "request-timeout"),
        .lookup_life_ms = GR_MINUTE,
        .coverage = &coverage,
        .visit = print_checks,
        .note = print_note,
        .context = &listing,
    };
    begin_listing(&listing);
    gr_audit_run(&audit);

    if (audit.failures.kind)
        gr_error_join(&err, &audit.failures);
    if (audit.unserved.kind)
        gr_error_join(&err, &audit.unserved);
    bool had_nothing_to_do = !err.kind && !audit.lists;
    if (had_nothing_to_do)
        gr_fail(&err, GR_INVALID, "there is nothing to audit");
    end_listing(&listing, &err);

    if (had_nothing_to_do)
        return cli_fail(EXIT_USAGE, &err);
    if (err.kind)
        cli_fail(EXIT_FAILED, &err);
    print_totals(&audit, &listing);
    return err.kind || listing.findings ? EXIT_FAILED : EXIT_OK;
}
