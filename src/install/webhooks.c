/* Divides a setup's hooks among webhooks. */
#include "webhooks.h"

struct subscription_list {
    const struct gr_subscription **items;
    size_t count;
};

static struct subscription_list list_subscriptions(const struct gr_setup *setup, const struct gr_webhook *hooks)
{
    struct subscription_list list = {0};
    gr_each_of(unit, setup->units, setup->unit_count)
        gr_each_of(subscription, (*unit)->subscriptions, (*unit)->subscription_count) {
            if (!gr_webhook_includes(hooks, subscription))
                continue;
            const struct gr_subscription **slot = gr_append(list.items, list.count);
            if (slot)
                *slot = subscription;
        }
    return list;
}

static bool has_hooks(const struct gr_setup *setup, struct gr_webhook hooks)
{
    struct subscription_list list = list_subscriptions(setup, &hooks);
    free(list.items);
    return list.count > 0;
}

static bool has_shadowed_subscription(const struct subscription_list *list)
{
    gr_each_of(subscription, list->items, list->count)
        gr_each_of(other, list->items, list->count)
            if (subscription != other && gr_match_is_shadowed((*subscription)->match, (*other)->match))
                return true;
    return false;
}

static void add_webhook(struct planned_webhooks *plan, struct planned_webhook webhook)
{
    struct planned_webhook *slot = gr_append(plan->items, plan->count);
    if (slot)
        *slot = webhook;
}

static void add_views(struct planned_webhooks *plan, struct gr_webhook hooks, const struct subscription_list *list)
{
    json_auto_t *seen = json_object();
    gr_each_of(subscription, list->items, list->count)
        gr_each_of(rule, (*subscription)->match->rules, (*subscription)->match->rule_count) {
            if (!rule->view || gr_get(seen, rule->view))
                continue;
            gr_put(seen, json_true(), rule->view);
            hooks.view = rule->view;
            add_webhook(plan, (struct planned_webhook){.hooks = hooks});
        }
}

static void add_share(struct planned_webhooks *plan, const struct gr_setup *setup, struct gr_webhook hooks)
{
    struct subscription_list list = list_subscriptions(setup, &hooks);
    bool needs_views = has_shadowed_subscription(&list);
    add_webhook(plan, (struct planned_webhook){.hooks = hooks, .is_exact = needs_views});
    if (needs_views)
        add_views(plan, hooks, &list);
    free(list.items);
}

/* The usual share goes under the whole webhook's path for as long as nothing needs the special one. */
static void add_shares(struct planned_webhooks *plan, const struct gr_setup *setup, struct gr_webhook whole,
                       enum gr_webhook_share usual, enum gr_webhook_share special)
{
    struct gr_webhook usual_hooks = whole;
    struct gr_webhook special_hooks = whole;
    usual_hooks.share = usual;
    special_hooks.share = special;
    if (!has_hooks(setup, special_hooks)) {
        add_share(plan, setup, whole);
        return;
    }
    add_share(plan, setup, usual_hooks);
    add_share(plan, setup, special_hooks);
}

struct planned_webhooks gr_plan_webhooks(const struct gr_setup *setup, bool mutating)
{
    struct planned_webhooks plan = {0};
    if (mutating) {
        add_shares(&plan, setup, (struct gr_webhook){GR_MUTATES, .policies = GR_FAILING}, GR_REPEATABLE, GR_ONCE);
        add_shares(&plan, setup, (struct gr_webhook){GR_MUTATES, .policies = GR_IGNORING}, GR_REPEATABLE, GR_ONCE);
        return plan;
    }

    add_shares(&plan, setup, (struct gr_webhook){GR_VALIDATES, .policies = GR_FAILING}, GR_DENYING, GR_ADVISING);
    add_share(&plan, setup, (struct gr_webhook){GR_VALIDATES, .policies = GR_IGNORING});
    add_webhook(&plan, (struct planned_webhook){.hooks.role = GR_OBSERVES});
    add_webhook(&plan, (struct planned_webhook){.hooks.role = GR_OBSERVES, .for_created = true});
    return plan;
}

bool gr_is_sent_to(const struct planned_webhook *webhook, const struct gr_subscription *subscription)
{
    if (webhook->hooks.role == GR_OBSERVES)
        return subscription->hook->role >= GR_OBSERVES && subscription->hook->for_created == webhook->for_created;
    return gr_webhook_includes(&webhook->hooks, subscription);
}

static struct gr_name join_parts(const char *prefix, struct gr_webhook hooks, const char *separator)
{
    const char *phase = hooks.role == GR_MUTATES ? "mutate" : "validate";
    const char *policy = hooks.policies == GR_IGNORING ? "ignore" : "fail";
    struct gr_name variant = gr_webhook_variant(&hooks);
    struct gr_name joined;
    gr_print(joined.text, sizeof joined.text, "%s%s%s%s%s%s", prefix, phase, separator, policy,
             *variant.text ? separator : "", variant.text);
    return joined;
}

struct gr_name gr_webhook_name(const struct planned_webhook *webhook)
{
    if (webhook->for_created)
        return (struct gr_name){"observe-created"};
    if (webhook->hooks.role == GR_OBSERVES)
        return (struct gr_name){"observe"};

    /* The usual share keeps the name by which messages and the API server's metrics know it. */
    struct gr_webhook hooks = webhook->hooks;
    if (hooks.share == GR_REPEATABLE || hooks.share == GR_DENYING)
        hooks.share = GR_ALL_SHARES;
    return join_parts("", hooks, "-");
}

struct gr_name gr_webhook_path(const struct planned_webhook *webhook)
{
    if (webhook->hooks.role == GR_OBSERVES)
        return (struct gr_name){"/observe"};
    return join_parts("/", webhook->hooks, "/");
}

bool gr_webhook_ignores_failure(const struct planned_webhook *webhook)
{
    const struct gr_webhook *hooks = &webhook->hooks;
    return hooks->role == GR_OBSERVES || hooks->policies == GR_IGNORING || hooks->share == GR_ADVISING;
}
