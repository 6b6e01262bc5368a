/* What a handler adds to its unit while it loads. */
#include <grapnel/base/metrics.h>
#include <grapnel/engine/setup.h>

static struct gr_metric results = {
    .name = "grapnel_hook_results_total",
    .help = "How often each handler and rule ran, by phase and result.",
    .labels = GR_STRINGS("handler", "rule", "phase"),
    .slot_label = "result",
    .slots = GR_STRINGS("ok", "denied", "error"),
};

struct gr_name gr_unit_title(const struct gr_unit *unit)
{
    struct gr_name title;
    gr_print(title.text, sizeof title.text, "%s %s", unit->handler->runs_policies ? "rule" : "handler", unit->name);
    return title;
}

json_t *gr_constraints_new(const char *api_version, const char *resource, unsigned operations)
{
    struct gr_group_version type = gr_split_api_version(api_version);
    json_t *names = gr_operation_names_new(operations);
    return json_pack("{s:[{s:[s], s:[s], s:[s], s:o}]}",
                     "resourceRules",
                     "apiGroups", type.group, "apiVersions", type.version, "resources", resource, "operations", names);
}

void gr_unit_grant(struct gr_unit *unit, struct gr_right right)
{
    gr_permissions_grant(&unit->needs.permissions, right);
}

static const char *get_only(const json_t *choices)
{
    return json_array_size(choices) == 1 ? json_string_value(json_array_get(choices, 0)) : "*";
}

static void note_kinds(struct gr_unit *unit, const struct gr_resource_rule *rule)
{
    const char *version = get_only(rule->versions);
    const char *group = get_only(rule->groups); /* with several, each resource is usually in just one of them */
    struct gr_name api_version = gr_join_api_version(group, *group ? version : "v1");
    gr_each(resource, rule->excludes ? NULL : rule->resources)
        gr_resource_set_add(&unit->needs.served, api_version.text, json_string_value(resource), NULL);
}

void gr_handler_list_finalizers(const struct gr_handler *handler, struct gr_resource_set *held)
{
    for (const struct gr_hook *hook = handler->hooks; hook && hook->resource; hook++)
        for (const char *const *name = hook->finalizers; name && *name; name++)
            gr_resource_set_add(held, hook->api_version, hook->resource, *name);
    if (handler->list_finalizers)
        handler->list_finalizers(held);
}

/* The engine reads what it observes, and lists what it sweeps. */
static void grant_reading(struct gr_unit *unit, const struct gr_match *match, enum gr_role role)
{
    if (match->reads_namespace)
        gr_unit_grant(unit, (struct gr_right){"", "namespaces", .verbs = "get"});
    const char *verbs = role == GR_RECONCILES ? "get list" : "get";
    for (size_t i = 0; role >= GR_OBSERVES && i < match->rule_count; i++)
        gr_each(group, match->rules[i].excludes ? NULL : match->rules[i].groups)
            gr_each(resource, match->rules[i].resources)
                gr_unit_grant(unit, (struct gr_right){json_string_value(group), json_string_value(resource),
                                                      .verbs = verbs});
}

void gr_unit_put_subscription(struct gr_unit *unit, const struct gr_hook *hook, json_t *constraints)
{
    static const char *const phases[] = {"mutate", "validate", "observe", "reconcile"};
    struct gr_match *match = gr_match_new(constraints);
    struct gr_subscription *subscription = match ? gr_append(unit->subscriptions, unit->subscription_count) : NULL;
    if (!subscription) {
        gr_match_free(match);
        return;
    }
    const char *rule = unit->handler->runs_policies ? unit->name : "";
    *subscription = (struct gr_subscription){
        hook, unit, match, gr_get_series(&results, GR_STRINGS(unit->handler->name, rule, phases[hook->role]))};
    grant_reading(unit, match, hook->role);
    for (size_t i = 0; i < match->rule_count; i++)
        note_kinds(unit, &match->rules[i]);
}
