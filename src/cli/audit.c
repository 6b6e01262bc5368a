/* sweep --audit: the stored objects that fail a validation. */
#include <grapnel/api/simulation.h>
#include <grapnel/base/clock.h>

#include "cli.h"

struct audit {
    struct cli *cli;
    const json_t *titles; /* of the rules and handlers that want objects in the version being read */
    json_t *findings;
};

static bool inspect(const json_t *item, void *context, gr_error *err)
{
    struct audit *audit = context;
    gr_auto_session session = {.call_timeout_ms = cli_number(audit->cli, "request-timeout"),
                               .lookup_life_ms = GR_MINUTE};
    struct gr_kube kube = {audit->cli->cluster, .session = &session};
    json_auto_t *result = gr_simulate_admission_new(audit->cli->setup, &kube,
                                                    (struct gr_simulation){item, .validate_only = true}, err);
    gr_each(step, gr_get(result, "steps")) {
        if (!gr_list_has(audit->titles, gr_get_text(step, "by")))
            continue;
        json_array_append_new(audit->findings,
                              json_pack("{s:s, s:s, s:s, s:s, s:O, s:O}",
                                        "apiVersion", gr_api_version_of(item), "kind", gr_kind_of(item),
                                        "namespace", gr_namespace_of(item), "name", gr_name_of(item),
                                        "by", gr_get(step, "by"), "message", gr_get(step, "finding")));
    }
    return result != NULL;
}

static void print_table(const json_t *findings)
{
    static const char *const columns[] = {"kind", "namespace", "name", "by", "message"};
    json_auto_t *rows = json_pack("[{s:s, s:s, s:s, s:s, s:s}]", "kind", "KIND", "namespace", "NAMESPACE", "name",
                                  "NAME", "by", "BY", "message", "MESSAGE");
    json_array_extend(rows, (json_t *)findings);
    int widths[GR_COUNT(columns)] = {0};
    gr_each(row, rows)
        for (size_t i = 0; i + 1 < GR_COUNT(columns); i++) {
            int width = (int)strlen(gr_get_text(row, columns[i])) + 2;
            widths[i] = width > widths[i] ? width : widths[i];
        }
    gr_each(row, rows)
        cli_print_line(stdout, "%-*s%-*s%-*s%-*s%s", widths[0], gr_get_text(row, columns[0]),
                       widths[1], gr_get_text(row, columns[1]), widths[2], gr_get_text(row, columns[2]),
                       widths[3], gr_get_text(row, columns[3]), gr_get_text(row, columns[4]));
}

/* Objects are read once in each version that is wanted, so that no rule decides what another sees. */
static void audit_plan(struct cli *cli, const struct gr_plan *plan, json_t *findings, gr_error *all)
{
    json_auto_t *titles_by_version = json_object();
    gr_each_of(subscription, plan->subscriptions, plan->subscription_count) {
        struct gr_name api_version = gr_subscription_api_version(*subscription, plan->group, plan->resource);
        gr_list_add_once(gr_edit_list(titles_by_version, api_version.text), gr_unit_title((*subscription)->unit).text);
    }

    gr_each_field(version, titles_by_version) {
        gr_auto_session session = {.call_timeout_ms = cli_number(cli, "request-timeout")};
        struct gr_kube kube = {cli->cluster, .session = &session};
        struct audit audit = {.cli = cli, .titles = version.value, .findings = findings};
        struct gr_list list = {{version.key, .kind = plan->resource}, .visit = inspect, .context = &audit};
        gr_error err;
        if (!gr_kube_visit(&kube, &list, &err) && err.kind != GR_NO_KIND)
            gr_error_join(all, &err);
    }
}

int cli_audit(struct cli *cli)
{
    json_auto_t *findings = json_array();
    const struct gr_plans *plans = &cli->setup->plans[GR_VALIDATES];
    gr_error all = {.kind = GR_OK};
    if (plans->others.subscription_count)
        fputs("grapnel: resources that only a wildcard matches are not audited\n", stderr);
    gr_each_of(plan, plans->named, plans->count)
        audit_plan(cli, plan, findings, &all);
    (cli_text(cli, "output") ? cli_print_json : print_table)(findings);
    if (all.kind)
        return cli_fail(EXIT_FAILED, &all);
    return json_array_size(findings) ? EXIT_FAILED : EXIT_OK;
}
