/* grapnel sweep --audit: lists the stored objects that fail a validation. */
#include <grapnel/api/simulation.h>
#include <grapnel/base/clock.h>

#include "commands.h"
#include "output.h"

enum {
    COLUMN_GAP = 2
};

struct audit {
    struct cli *cli;
    const json_t *titles; /* of the rules and handlers that want objects in the version being read */
    json_t *findings;     /* as --output json prints them */
};

static json_t *finding_new(const json_t *object, const json_t *step)
{
    return json_pack("{s:s, s:s, s:s, s:s, s:O, s:O}",
                     "apiVersion", gr_api_version_of(object),
                     "kind", gr_kind_of(object),
                     "namespace", gr_namespace_of(object),
                     "name", gr_name_of(object),
                     "by", gr_get(step, "by"),
                     "message", gr_get(step, "finding"));
}

/* Each object has its own session, so that what its lookups read is freed before the next. */
static bool audit_object(const json_t *object, void *context, gr_error *err)
{
    struct audit *audit = context;
    gr_auto_session session = {
        .call_timeout_ms = cli_number(audit->cli, "request-timeout"),
        .lookup_life_ms = GR_MINUTE,
    };
    struct gr_kube kube = {.cluster = audit->cli->cluster, .session = &session};
    struct gr_simulation what = {.object = object, .validate_only = true};
    json_auto_t *result = gr_simulate_admission_new(audit->cli->setup, &kube, what, err);
    if (!result)
        return false;

    gr_each(step, gr_get(result, "steps"))
        if (gr_list_has(audit->titles, gr_get_text(step, "by")))
            json_array_append_new(audit->findings, finding_new(object, step));
    return true;
}

/* Objects are read once in each version that is wanted, so that no rule decides what another sees. */
static void audit_plan(struct cli *cli, const struct gr_plan *plan, json_t *findings, gr_error *failures)
{
    json_auto_t *titles_by_version = json_object();
    gr_each_of(subscription, plan->subscriptions, plan->subscription_count) {
        struct gr_name api_version = gr_subscription_api_version(*subscription, plan->group, plan->resource);
        gr_list_add_once(gr_edit_list(titles_by_version, api_version.text), gr_unit_title((*subscription)->unit).text);
    }

    gr_each_field(version, titles_by_version) {
        gr_auto_session session = {.call_timeout_ms = cli_number(cli, "request-timeout")};
        struct gr_kube kube = {.cluster = cli->cluster, .session = &session};
        struct audit audit = {.cli = cli, .titles = version.value, .findings = findings};
        struct gr_list list = {
            .of = {.api_version = version.key, .kind = plan->resource},
            .visit = audit_object,
            .context = &audit,
        };
        gr_error err;
        if (!gr_kube_visit(&kube, &list, &err) && err.kind != GR_NO_KIND)
            gr_error_join(failures, &err);
    }
}

static int column_width(const json_t *rows, const char *column)
{
    size_t widest = 0;
    gr_each(row, rows)
        widest = MAX(widest, strlen(gr_get_text(row, column)));
    return (int)widest + COLUMN_GAP;
}

static void print_table(json_t *findings)
{
    json_auto_t *rows = json_pack("[{s:s, s:s, s:s, s:s, s:s}]", "kind", "KIND", "namespace", "NAMESPACE",
                                  "name", "NAME", "by", "BY", "message", "MESSAGE");
    json_array_extend(rows, findings);

    int kind_width = column_width(rows, "kind");
    int namespace_width = column_width(rows, "namespace");
    int name_width = column_width(rows, "name");
    int by_width = column_width(rows, "by");
    gr_each(row, rows)
        cli_print_line(stdout, "%-*s%-*s%-*s%-*s%s",
                       kind_width, gr_get_text(row, "kind"),
                       namespace_width, gr_get_text(row, "namespace"),
                       name_width, gr_get_text(row, "name"),
                       by_width, gr_get_text(row, "by"),
                       gr_get_text(row, "message"));
}

int cli_audit(struct cli *cli)
{
    const struct gr_plans *plans = &cli->setup->plans[GR_VALIDATES];
    if (plans->others.subscription_count)
        fputs("grapnel: resources that only a wildcard matches are not audited\n", stderr);

    json_auto_t *findings = json_array();
    gr_error failures = {.kind = GR_OK};
    gr_each_of(plan, plans->named, plans->count)
        audit_plan(cli, plan, findings, &failures);

    if (cli_text(cli, "output"))
        cli_print_json(findings);
    else
        print_table(findings);

    if (failures.kind)
        return cli_fail(EXIT_FAILED, &failures);
    return json_array_size(findings) ? EXIT_FAILED : EXIT_OK;
}
