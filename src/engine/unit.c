/* What a handler adds to its unit while it loads: subscriptions, and what those need of the cluster. */
#include <grapnel/base/metrics.h>
#include <grapnel/engine/setup.h>

static struct gr_metric fights = {
    .name = "grapnel_fights_total",
    .help = "Passes that held a write back because something else keeps undoing it.",
    .labels = GR_STRINGS("handler", "rule"),
};
static struct gr_metric results = {
    .name = "grapnel_hook_results_total",
    .help = "How often each handler and rule ran, by phase and result.",
    .labels = GR_STRINGS("handler", "rule", "phase"),
    .slot_label = "result",
    .slots = GR_STRINGS("ok", "denied", "error", "warned", "audited", "excepted"),
};

static const char *const phase_labels[GR_ROLE_COUNT] = {
    [GR_MUTATES] = "mutate",
    [GR_VALIDATES] = "validate",
    [GR_OBSERVES] = "observe",
    [GR_RECONCILES] = "reconcile",
};

static const char *get_noun(const struct gr_unit *unit)
{
    if (*unit->origin.engine)
        return unit->origin.kind;
    if (unit->converts)
        return "conversion";
    return unit->handler->runs_policies ? "rule" : "handler";
}

struct gr_name gr_unit_title(const struct gr_unit *unit)
{
    struct gr_name title;
    gr_print(title.text, sizeof title.text, "%s %s", get_noun(unit), unit->name);
    return title;
}

void gr_unit_add_title(const struct gr_unit *unit, struct gr_buf *out)
{
    gr_buf_add_text(out, get_noun(unit));
    gr_buf_add_char(out, ' ');
    gr_buf_add_text(out, unit->name);
}

void gr_unit_finish(struct gr_unit *unit)
{
    gr_each_of(subscription, unit->subscriptions, unit->subscription_count) {
        if (subscription->hook->role != GR_MUTATES || !subscription->hook->project)
            continue;
        subscription->reach = gr_projection_new();
        subscription->hook->project(unit, subscription->reach);
    }
}

void gr_unit_explain(const struct gr_unit *unit, struct gr_kube *kube, const char *fmt, ...)
{
    if (!kube->session->explanations)
        return;

    char text[1024];
    va_list args;
    va_start(args, fmt);
    gr_vprint(text, sizeof text, fmt, args);
    va_end(args);
    gr_session_explain(kube->session, gr_unit_title(unit).text, gr_trim(gr_blank_controls(text)));
}

json_t *gr_constraints_new(const char *api_version, const char *resource, unsigned operations)
{
    struct gr_group_version type = gr_split_api_version(api_version);
    return json_pack("{s:[{s:[s], s:[s], s:[s], s:o}]}",
                     "resourceRules",
                     "apiGroups", type.group,
                     "apiVersions", type.version,
                     "resources", resource,
                     "operations", gr_operation_names_new(operations));
}

void gr_unit_grant(struct gr_unit *unit, struct gr_right right)
{
    gr_permissions_grant(&unit->needs.permissions, right);
}

void gr_handler_list_finalizers(const struct gr_handler *handler, struct gr_resource_set *held)
{
    for (const struct gr_hook *hook = handler->hooks; hook && hook->resource; hook++)
        for (const char *const *name = hook->finalizers; name && *name; name++)
            gr_resource_set_add(held, hook->api_version, hook->resource, *name);

    if (handler->list_finalizers)
        handler->list_finalizers(held);
}

static const char *get_only_item_or_wildcard(const json_t *choices)
{
    if (json_array_size(choices) != 1)
        return "*";
    return json_string_value(json_array_get(choices, 0));
}

/* A rule with several groups requires nothing, because each of its resources is usually in just one of them. */
static void require_served(struct gr_unit *unit, const struct gr_resource_rule *rule)
{
    const char *group = get_only_item_or_wildcard(rule->groups);
    const char *version = get_only_item_or_wildcard(rule->versions);
    if (!*group)
        version = "v1"; /* the core group has no other */

    struct gr_name api_version = gr_join_api_version(group, version);
    gr_each(resource, rule->resources)
        gr_resource_set_add(&unit->needs.served, api_version.text, json_string_value(resource), NULL);
}

static void grant_on_rule(struct gr_unit *unit, const struct gr_resource_rule *rule, const char *verbs)
{
    gr_each(group, rule->groups) {
        gr_each(resource, rule->resources) {
            struct gr_right right = {
                .group = json_string_value(group),
                .resources = json_string_value(resource),
                .verbs = verbs,
            };
            gr_unit_grant(unit, right);
        }
    }
}

static void add_requirements(struct gr_unit *unit, const struct gr_match *match, const struct gr_hook *hook)
{
    /* The hook that reconciles the same objects brings all that these need. */
    if (hook->feed == GR_SUBRESOURCES)
        return;

    enum gr_role role = hook->role;
    if (match->reads_namespace)
        gr_require_namespaces(&unit->needs, role == GR_RECONCILES);

    gr_each_of(rule, match->rules, match->rule_count) {
        if (rule->excludes)
            continue;
        require_served(unit, rule);

        /* The engine reads what it observes, and also lists what it sweeps. Admission is sent its objects. */
        if (role == GR_OBSERVES)
            grant_on_rule(unit, rule, "get");
        else if (role == GR_RECONCILES)
            grant_on_rule(unit, rule, "get list");
    }
}

static const char *get_rule_label(const struct gr_unit *unit)
{
    return unit->handler->runs_policies ? unit->name : "";
}

static struct gr_series *results_new(const struct gr_unit *unit, const char *phase, enum gr_result last)
{
    return gr_series_new(&results, GR_STRINGS(unit->handler->name, get_rule_label(unit), phase), last + 1);
}

void gr_unit_count_calls(struct gr_unit *unit, const char *phase)
{
    unit->calls = results_new(unit, phase, GR_RESULT_EXCEPTED);
}

struct gr_series *gr_get_conversion_results(struct gr_unit *unit)
{
    if (!unit->calls)
        unit->calls = results_new(unit, "convert", GR_RESULT_WARNED);
    return unit->calls;
}

void gr_unit_release_metrics(struct gr_unit *unit)
{
    gr_each_of(subscription, unit->subscriptions, unit->subscription_count)
        gr_series_release(subscription->results);
    gr_series_release(unit->calls);
    gr_series_release(unit->fights);
}

void gr_unit_put_subscription(struct gr_unit *unit, const struct gr_hook *hook, json_t *constraints)
{
    struct gr_match *match = gr_match_new(constraints);
    if (!match)
        return;

    struct gr_subscription *subscription = gr_append(unit->subscriptions, unit->subscription_count);
    if (!subscription) {
        gr_match_free(match);
        return;
    }

    bool admits = hook->role == GR_MUTATES || hook->role == GR_VALIDATES;
    *subscription = (struct gr_subscription){
        .hook = hook,
        .unit = unit,
        .match = match,
        .results = results_new(unit, phase_labels[hook->role], admits ? GR_RESULT_EXCEPTED : GR_RESULT_ERROR),
    };
    add_requirements(unit, match, hook);

    /* The series exists from the start, because Prometheus sees no increase in a counter's first sample. */
    if (hook->role == GR_RECONCILES && !unit->fights)
        unit->fights = gr_series_new(&fights, GR_STRINGS(unit->handler->name, get_rule_label(unit)), 1);
}
