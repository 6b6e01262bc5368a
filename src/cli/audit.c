/* grapnel sweep --audit: lists the stored objects that fail a validation. */
#include <grapnel/api/simulation.h>
#include <grapnel/base/clock.h>
#include <grapnel/schema/kinds.h>

#include "commands.h"
#include "output.h"

enum {
    COLUMN_GAP = 2
};

/* One run of the command. */
struct audit {
    struct cli *cli;
    const json_t *titles; /* of the rules and handlers that want objects in the version being read */
    json_t *findings;     /* as --output json prints them */
    json_t *served;       /* by title and then by plural, the groups in which that was read */
    json_t *never_stored; /* the plurals among those that have no objects to read */
    size_t audited;       /* how many of the rules' resources could be judged */
    struct gr_coverage coverage;
    gr_error failures;

    /* Of the objects, each counted once. They are told apart by uid, since one may be read in several versions. */
    struct gr_map seen;
    size_t exempt;
};

static void end_audit(struct audit *audit)
{
    json_decref(audit->findings);
    json_decref(audit->served);
    json_decref(audit->never_stored);
    gr_coverage_free(&audit->coverage);
    gr_map_clear(&audit->seen);
}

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
    struct gr_simulation what = {
        .object = object,
        .own_namespace = cli_text(audit->cli, "own-namespace"),
        .coverage = &audit->coverage,
    };
    json_auto_t *result = gr_simulate_validation_new(audit->cli->setup, &kube, what, err);
    if (!result)
        return false;

    const char *identity = gr_or(gr_uid_of(object), gr_get_text(result, "name"));
    if (gr_get(result, "exempt") && !gr_map_find(&audit->seen, identity))
        audit->exempt++;
    gr_map_ensure(&audit->seen, identity);

    gr_each(step, gr_get(result, "steps"))
        if (gr_list_has(audit->titles, gr_get_text(step, "by")))
            json_array_append_new(audit->findings, finding_new(object, step));
    return true;
}

/* Discovery also finds a kind or a short name, which a rule would never match. Any failure but a missing kind is left
 * for the list to report. */
static bool may_be_served(const struct audit *audit, const char *api_version, const char *plural)
{
    gr_auto_session session = {.call_timeout_ms = cli_number(audit->cli, "request-timeout")};
    struct gr_kube kube = {.cluster = audit->cli->cluster, .session = &session};
    struct gr_resource resource;
    gr_error err;
    if (!gr_kube_discover(&kube, (struct gr_ref){.api_version = api_version, .kind = plural}, &resource, &err))
        return err.kind != GR_NO_KIND;
    return gr_streq(resource.plural, plural);
}

static void audit_version(struct audit *audit, const struct gr_plan *plan, const char *api_version)
{
    gr_auto_session session = {.call_timeout_ms = cli_number(audit->cli, "request-timeout")};
    struct gr_kube kube = {.cluster = audit->cli->cluster, .session = &session};
    struct gr_list list = {
        .of = {.api_version = api_version, .kind = plan->resource},
        .visit = audit_object,
        .context = audit,
    };

    gr_error err;
    struct gr_resource resource;
    if (gr_kube_discover(&kube, list.of, &resource, &err) && resource.is_never_stored)
        gr_list_add_once(audit->never_stored, plan->resource);
    else if (!gr_kube_visit(&kube, &list, &err))
        gr_error_join(&audit->failures, &err);
    gr_each(title, audit->titles)
        gr_list_add_once(gr_edit_list(audit->served, json_string_value(title), plan->resource), plan->group);
}

/* The first of a subscription's versions that the cluster serves, or "" if there is none. */
static struct gr_name version_to_read(const struct audit *audit, const struct gr_plan *plan,
                                      const struct gr_subscription *subscription)
{
    gr_each_of(rule, subscription->match->rules, subscription->match->rule_count) {
        if (rule->excludes || !gr_rule_could_concern(rule, plan->group, plan->resource))
            continue;
        gr_each(version, rule->versions) {
            struct gr_name api_version = gr_join_api_version(plan->group, json_string_value(version));
            if (may_be_served(audit, api_version.text, plan->resource))
                return api_version;
        }
    }
    return (struct gr_name){""};
}

/* Objects are read once in each version that is wanted, so that no rule decides what another sees. */
static void audit_plan(struct audit *audit, const struct gr_plan *plan)
{
    json_auto_t *titles_by_version = json_object();
    gr_each_of(subscription, plan->subscriptions, plan->subscription_count) {
        struct gr_name api_version = version_to_read(audit, plan, *subscription);
        struct gr_name title = gr_unit_title((*subscription)->unit);
        if (*api_version.text)
            gr_list_add_once(gr_edit_list(titles_by_version, api_version.text), title.text);
    }

    gr_each_field(version, titles_by_version) {
        audit->titles = version.value;
        audit_version(audit, plan, version.key);
    }
}

static bool was_read(const struct audit *audit, const char *title, const json_t *groups, const char *plural)
{
    gr_each(group, gr_get(audit->served, title, plural))
        if (gr_list_holds(groups, group))
            return true;
    return false;
}

/* Those of a custom kind are not known here, and get the benefit of the doubt. */
static bool lacks_subresource(const json_t *groups, const char *plural, const char *pattern)
{
    struct gr_kind kind;
    gr_each(group, groups)
        if (gr_find_resource(NULL, json_string_value(group), NULL, plural, &kind))
            return !gr_ends_with(pattern, "*") && !gr_find_resource(NULL, kind.group, NULL, pattern, &kind);
    return false;
}

/* NULL if stored objects can be judged by that part of the entry. */
static const char *why_not_audited(const struct audit *audit, const struct gr_resource_rule *rule, const char *pattern)
{
    if (strchr(pattern, '/') && !gr_ends_with(pattern, "/*"))
        return "a subresource has no stored objects";
    if (gr_list_has(audit->never_stored, pattern))
        return "they are never stored";
    if (!(rule->operations & GR_CREATE))
        return "an audit judges objects as if they were created, and the operations leave out CREATE";
    return NULL;
}

/* Of several groups in one entry, one is enough: each of its resources is usually in just one of them. */
static void check_served(struct audit *audit, const struct gr_unit *unit, const struct gr_resource_rule *rule)
{
    struct gr_name title = gr_unit_title(unit);
    gr_each(resource, rule->resources) {
        struct gr_name plural;
        const char *pattern = json_string_value(resource);
        gr_print(plural.text, sizeof plural.text, "%.*s", (int)strcspn(pattern, "/"), pattern);

        if (gr_list_has(rule->groups, "*") || gr_streq(plural.text, "*")) {
            cli_print_line(stderr, "grapnel: %s: resources that only a wildcard matches are not audited", title.text);
        } else if (!was_read(audit, title.text, rule->groups, plural.text) ||
                   lacks_subresource(rule->groups, plural.text, pattern)) {
            struct gr_name api_version = gr_join_api_version(json_string_value(json_array_get(rule->groups, 0)),
                                                             json_string_value(json_array_get(rule->versions, 0)));
            gr_error err;
            gr_error_set(&err, GR_NO_KIND, "%s: %s in %s is not served; install its CRD, or mend its name", title.text,
                         pattern, api_version.text);
            gr_error_join(&audit->failures, &err);
        } else if (why_not_audited(audit, rule, pattern)) {
            cli_print_line(stderr, "grapnel: %s: %s is not audited: %s", title.text, pattern,
                           why_not_audited(audit, rule, pattern));
        } else {
            audit->audited++;
        }
    }
}

static void check_unit(struct audit *audit, const struct gr_unit *unit)
{
    gr_each_of(subscription, unit->subscriptions, unit->subscription_count) {
        if (subscription->hook->role != GR_VALIDATES)
            continue;
        gr_each_of(rule, subscription->match->rules, subscription->match->rule_count)
            if (!rule->excludes)
                check_served(audit, unit, rule);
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

/* On stderr, which leaves stdout to the findings. */
static void print_totals(const struct audit *audit)
{
    gr_auto_buf line = {0};
    size_t objects = audit->seen.count;
    size_t findings = json_array_size(audit->findings);
    gr_buf_printf(&line, "%zu object%s: %zu finding%s", objects, objects == 1 ? "" : "s", findings,
                  findings == 1 ? "" : "s");
    if (audit->exempt)
        gr_buf_printf(&line, ", %zu exempt", audit->exempt);
    gr_coverage_add_unmatched(&audit->coverage, "; no object matched ", &line);
    fprintf(stderr, "%s\n", gr_buf_text(&line));
}

int cli_audit(struct cli *cli)
{
    const struct gr_setup *setup = cli->setup;
    const struct gr_plans *plans = &setup->plans[GR_VALIDATES];
    gr_cleanup(end_audit) struct audit audit = {
        .cli = cli,
        .findings = json_array(),
        .served = json_object(),
        .never_stored = json_array(),
    };
    if (plans->count == 0) {
        gr_fail(&audit.failures, GR_INVALID, "there is nothing to audit: no validation names a resource and its group");
        return cli_fail(EXIT_USAGE, &audit.failures);
    }

    gr_each_of(unit, setup->units, setup->unit_count)
        gr_each_of(subscription, (*unit)->subscriptions, (*unit)->subscription_count)
            if (subscription->hook->role == GR_VALIDATES)
                gr_coverage_expect(&audit.coverage, *unit);
    gr_each_of(plan, plans->named, plans->count)
        audit_plan(&audit, plan);

    if (cli_text(cli, "output"))
        cli_print_json(audit.findings);
    else
        print_table(audit.findings);
    fflush(stdout);

    gr_each_of(unit, setup->units, setup->unit_count)
        check_unit(&audit, *unit);
    if (!audit.failures.kind && !audit.audited && !json_array_size(audit.findings)) {
        gr_fail(&audit.failures, GR_INVALID, "there is nothing to audit");
        return cli_fail(EXIT_USAGE, &audit.failures);
    }
    if (audit.failures.kind)
        cli_fail(EXIT_FAILED, &audit.failures);
    print_totals(&audit);
    return audit.failures.kind || json_array_size(audit.findings) ? EXIT_FAILED : EXIT_OK;
}
