#include "plan.h"

static int compare_plans(const void *a, const void *b)
{
    const struct gr_plan *x = a, *y = b;
    int order = strcmp(x->resource, y->resource);
    return order ? order : strcmp(x->group, y->group);
}

const struct gr_plan *gr_get_plan(const struct gr_setup *setup, enum gr_role role, const char *group,
                                  const char *resource)
{
    const struct gr_plans *plans = &setup->plans[role];
    struct gr_plan key = {.group = (char *)group, .resource = (char *)resource};
    const struct gr_plan *plan =
        plans->count ? bsearch(&key, plans->named, plans->count, sizeof key, compare_plans) : NULL;
    return plan ? plan : &plans->others;
}

struct gr_name gr_subscription_api_version(const struct gr_subscription *subscription, const char *group, const char *resource)
{
    const struct gr_match *match = subscription->match;
    gr_each_of(rule, match->rules, match->rule_count)
        if (!rule->excludes && gr_list_has(rule->groups, group) && gr_list_has(rule->resources, resource))
            return gr_join_api_version(group, json_string_value(json_array_get(rule->versions, 0)));
    return gr_join_api_version(group, "*");
}

static void add_subscription(struct gr_plan *plan, const struct gr_subscription *subscription)
{
    if (plan->subscription_count && plan->subscriptions[plan->subscription_count - 1] == subscription)
        return;
    const struct gr_subscription **slot = gr_append(plan->subscriptions, plan->subscription_count);
    if (slot)
        *slot = subscription;
}

static void add_named_plan(struct gr_plans *plans, json_t *seen, const char *group, const char *resource)
{
    gr_autofree char *parent = gr_format_new("%.*s", (int)strcspn(resource, "/"), resource);
    gr_autofree char *own_group = gr_text_copy(group);
    if (!parent || !own_group || gr_get(seen, group, parent))
        return;
    gr_put(seen, json_true(), group, parent);
    struct gr_plan *plan = gr_append(plans->named, plans->count);
    if (plan)
        *plan = (struct gr_plan){.group = gr_steal(own_group), .resource = gr_steal(parent)};
}

static void add_plans_for(struct gr_plans *plans, json_t *seen, const struct gr_subscription *subscription)
{
    const struct gr_match *match = subscription->match;
    gr_each_of(rule, match->rules, match->rule_count)
        gr_each(group, rule->excludes ? NULL : rule->groups)
            gr_each(resource, rule->resources) {
                if (*json_string_value(group) == '*' || *json_string_value(resource) == '*')
                    add_subscription(&plans->others, subscription);
                else
                    add_named_plan(plans, seen, json_string_value(group), json_string_value(resource));
            }
}

static void join_plans(struct gr_plans *plans, GR_UNUSED json_t *seen, const struct gr_subscription *subscription)
{
    gr_each_of(plan, plans->named, plans->count)
        if (gr_match_could_concern(subscription->match, plan->group, plan->resource))
            add_subscription(plan, subscription);
}

static void project_subscription(const struct gr_subscription *subscription, struct gr_projection *request)
{
    const struct gr_match *match = subscription->match;
    if (match->object_selector || match->namespace_selector) {
        gr_project_all(request, "object", "metadata", "labels");
        gr_project_all(request, "oldObject", "metadata", "labels");
    }
    if (match->exact)
        gr_project_all(request, "requestResource");
    if (subscription->hook->project) {
        subscription->hook->project(subscription->unit, request);
    } else {
        gr_project_all(request, "object");
        gr_project_all(request, "oldObject");
    }
}

static void project_plan(struct gr_plan *plan)
{
    plan->projection = gr_projection_new();
    gr_project_all(plan->projection, "apiVersion");
    gr_project_all(plan->projection, "kind");
    struct gr_projection *request = gr_project(plan->projection, "request");
    gr_each_text(key, "uid", "resource", "subResource", "name", "namespace", "operation")
        gr_project_all(request, *key);
    gr_each_text(side, "object", "oldObject") { /* enough to count them */
        gr_project_items(gr_project(request, *side, "metadata", "finalizers"));
        gr_project_items(gr_project(request, *side, "metadata", "ownerReferences"));
    }
    gr_project_all(request, "oldObject", "metadata", "deletionTimestamp");
    gr_project_all(request, "oldObject", "metadata", "name"); /* a collection delete has no other */
    for (size_t i = 0; i < plan->subscription_count; i++)
        project_subscription(plan->subscriptions[i], request);
}

static void for_each_subscription(struct gr_setup *setup,
                                  void (*visit)(struct gr_plans *plans, json_t *seen, const struct gr_subscription *subscription))
{
    json_auto_t *seen = json_pack("[{}, {}, {}, {}]");
    for (size_t u = 0; u < setup->unit_count && !gr_memory_failed(); u++)
        for (size_t b = 0; b < setup->units[u]->subscription_count; b++) {
            const struct gr_subscription *subscription = &setup->units[u]->subscriptions[b];
            visit(&setup->plans[subscription->hook->role], json_array_get(seen, subscription->hook->role), subscription);
        }
}

void gr_plans_build(struct gr_setup *setup)
{
    for_each_subscription(setup, add_plans_for);
    for_each_subscription(setup, join_plans);
    for (int role = 0; role < GR_ROLE_COUNT; role++) {
        struct gr_plans *plans = &setup->plans[role];
        if (plans->count)
            qsort(plans->named, plans->count, sizeof *plans->named, compare_plans);
        for (size_t i = 0; role <= GR_VALIDATES && i <= plans->count; i++)
            project_plan(i < plans->count ? &plans->named[i] : &plans->others);
    }
}

static void free_plan(struct gr_plan *plan)
{
    free(plan->group);
    free(plan->resource);
    free(plan->subscriptions);
    gr_projection_free(plan->projection);
}

void gr_plans_free(struct gr_setup *setup)
{
    for (struct gr_plans *plans = setup->plans; plans < setup->plans + GR_ROLE_COUNT; plans++) {
        for (size_t i = 0; i < plans->count; i++)
            free_plan(&plans->named[i]);
        free_plan(&plans->others);
        free(plans->named);
    }
}
