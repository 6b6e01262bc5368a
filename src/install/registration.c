/* Writes the two registrations. Each webhook is sent the requests that its hooks need, and few others:
 * every request that is sent costs a call, and may be refused while grapnel is down. */
#include <grapnel/base/encoding.h>
#include <grapnel/engine/exemptions.h>
#include <grapnel/json/text.h>

#include "exclusions.h"
#include "parts.h"
#include "registration.h"

enum {
    MAX_CONDITION_BYTES = 16 << 10, /* the API server evaluates a condition for every request */
    MAX_CONDITIONS = 64,            /* that it takes in one webhook */
    ADMISSION_TIMEOUT_S = 10,
    OBSERVE_TIMEOUT_S = 2
};

/* When a hook needs to hear of a write to a resource's status. The strings are borrowed from the setup. */
struct status_condition {
    const char *group;
    const char *resource;
    const char *expression; /* CEL */
};

/* Which requests one webhook must be sent, gathered from its subscriptions. */
struct needs {
    json_t *rules;        /* the webhook's rules */
    json_t *named_groups; /* their apiGroups, with the names that a wildcard beside them would hide */

    /* The terms that all subscriptions have. NULL until the first is added. */
    json_t *object_selector;
    json_t *namespace_selector;

    struct status_condition *status_conditions;
    size_t status_condition_count;

    struct gr_buf wanted; /* CEL that is true for the requests that some subscription could want */
    bool has_exclusions;

    const struct gr_resource_rule *view_rule; /* in a webhook for a view, any one of its rules */
};

static void free_needs(struct needs *needs)
{
    json_decref(needs->rules);
    json_decref(needs->named_groups);
    json_decref(needs->object_selector);
    json_decref(needs->namespace_selector);
    free(needs->status_conditions);
    gr_buf_free(&needs->wanted);
}

/* The API server refuses a list that has anything beside a wildcard. */
static json_t *simplified_list_new(const json_t *list)
{
    if (gr_list_has(list, "*"))
        return json_pack("[s]", "*");
    return gr_share_new(list);
}

/* Each rule that grapnel writes has one resource. */
static void add_rule(struct needs *needs, const struct gr_resource_rule *source, const char *resource,
                     unsigned operations)
{
    json_auto_t *constraints = gr_constraints_new("v1", resource, operations);
    json_t *rule = json_array_get(gr_get(constraints, "resourceRules"), 0);
    gr_put(rule, simplified_list_new(source->groups), "apiGroups");
    gr_put(rule, simplified_list_new(source->versions), "apiVersions");
    gr_set_text(rule, source->scope, "scope");

    if (!gr_list_holds(needs->rules, rule))
        json_array_append(needs->rules, rule);
}

static bool is_same_resource(const struct status_condition *first, const struct status_condition *second)
{
    return gr_streq(first->group, second->group) && gr_streq(first->resource, second->resource);
}

static void add_status_condition(struct needs *needs, struct status_condition condition)
{
    gr_each_of(known, needs->status_conditions, needs->status_condition_count)
        if (is_same_resource(known, &condition) && gr_streq(known->expression, condition.expression))
            return;

    struct status_condition *slot = gr_append(needs->status_conditions, needs->status_condition_count);
    if (slot)
        *slot = condition;
}

static void add_resource(struct needs *needs, const struct gr_hook *hook, const struct gr_resource_rule *rule,
                         const char *resource)
{
    /* A hook that reconciles must hear of every write, whichever operations its rule names. */
    unsigned operations = hook->admit ? rule->operations : GR_CREATE | GR_UPDATE | GR_DELETE;
    add_rule(needs, rule, resource, operations);
    if (!hook->status_condition)
        return;

    struct gr_name status;
    gr_print(status.text, sizeof status.text, "%s/status", resource);
    add_rule(needs, rule, status.text, GR_UPDATE);
    gr_each(group, rule->groups) {
        struct status_condition condition = {
            .group = json_string_value(group),
            .resource = resource,
            .expression = hook->status_condition,
        };
        add_status_condition(needs, condition);
    }
}

static void add_resource_rule(struct needs *needs, const struct gr_hook *hook, const struct gr_resource_rule *rule)
{
    /* Of the core group, only events can be asked for in another form. */
    if (needs->view_rule && gr_rule_is_core_only(rule)) {
        add_resource(needs, hook, rule, "events");
    } else {
        gr_each(resource, rule->resources)
            add_resource(needs, hook, rule, json_string_value(resource));
    }

    gr_each(group, rule->groups)
        gr_list_add_once(needs->named_groups, json_string_value(group));
}

/* A webhook has one selector for all its subscriptions, so it can have only the terms that they share. */
static void keep_common_terms(json_t **common, const json_t *selector)
{
    json_auto_t *so_far = *common;
    if (!so_far)
        so_far = gr_share_new(selector);

    *common = json_object();
    gr_each_field(label, gr_get(so_far, "matchLabels"))
        if (gr_json_equal(label.value, gr_get(selector, "matchLabels", label.key)))
            gr_put(*common, gr_share_new(label.value), "matchLabels", label.key);
    gr_each(term, gr_get(so_far, "matchExpressions"))
        if (gr_list_holds(gr_get(selector, "matchExpressions"), term))
            json_array_append(gr_edit_list(*common, "matchExpressions"), term);
}

/* With a view, adds only those of the subscription's resource rules that have that view. */
static void add_subscription(struct needs *needs, const struct gr_subscription *subscription, const char *view)
{
    const struct gr_match *match = subscription->match;
    bool is_needed = false;
    gr_each_of(rule, match->rules, match->rule_count) {
        if (rule->excludes || (view && !gr_streq(rule->view, view)))
            continue;
        if (view)
            needs->view_rule = rule;
        add_resource_rule(needs, subscription->hook, rule);
        is_needed = true;
    }
    if (!is_needed)
        return;

    keep_common_terms(&needs->object_selector, match->object_selector);
    keep_common_terms(&needs->namespace_selector, match->namespace_selector);

    gr_buf_separate(&needs->wanted, " || ");
    if (gr_add_wanted_expression(&needs->wanted, match))
        needs->has_exclusions = true;
}

static void add_match_condition(json_t *webhook, const char *name, const char *expression)
{
    json_t *condition = json_pack("{s:s, s:o}", "name", name, "expression", gr_string_new(expression));
    json_array_append_new(gr_edit_list(webhook, "matchConditions"), condition);
}

/* Lets through the requests that must be converted for a rule. The others need no second call. */
static void add_conversion_condition(json_t *webhook, const struct gr_resource_rule *rule)
{
    gr_auto_buf test = {0};
    if (!gr_list_has(rule->versions, "*")) {
        gr_buf_add_text(&test, "!(request.requestResource.version in ");
        gr_json_write(&test, rule->versions);
        gr_buf_add_char(&test, ')');
    }

    const char *other_group = gr_rule_get_other_events_group(rule);
    if (other_group) {
        gr_buf_separate(&test, " || ");
        gr_buf_printf(&test, "request.requestResource.group == '%s' && request.requestResource.resource == 'events'",
                      other_group);
    }
    add_match_condition(webhook, "converted", test.data);
}

/* To grapnel, a wildcard leaves out access and token reviews (see match.h). To the API server it does not. */
static void add_review_group_conditions(json_t *webhook, const json_t *named_groups)
{
    if (!gr_list_has(named_groups, "*"))
        return;

    for (const char *const *group = gr_review_groups; *group; group++) {
        if (gr_list_has(named_groups, *group))
            continue;
        gr_autofree char *test = gr_format_new("request.resource.group != '%s'", *group);
        add_match_condition(webhook, *group, test);
    }
}

/* Lets through a write to the status of first's resource only if one of the hooks needs it. */
static void add_status_filter(json_t *webhook, const struct needs *needs, const struct status_condition *first)
{
    gr_auto_buf test = {0};
    gr_buf_printf(&test,
                  "request.resource.group != '%s' || request.resource.resource != '%s' || "
                  "!has(request.subResource) || request.subResource != 'status'",
                  first->group, first->resource);

    gr_each_of(condition, needs->status_conditions, needs->status_condition_count) {
        if (!is_same_resource(condition, first))
            continue;
        if (gr_streq(condition->expression, "true")) /* that hook needs them all */
            return;
        gr_buf_printf(&test, " || (%s)", condition->expression);
    }

    /* The API server wants the names to differ, and two groups may have the same plural. */
    struct gr_name name;
    if (gr_get_item(gr_get(webhook, "matchConditions"), "name", first->resource))
        gr_print(name.text, sizeof name.text, "%s/%s", gr_or(first->group, "core"), first->resource);
    else
        gr_print(name.text, sizeof name.text, "%s", first->resource);
    add_match_condition(webhook, name.text, test.data);
}

static bool is_first_for_its_resource(const struct needs *needs, const struct status_condition *condition)
{
    for (const struct status_condition *earlier = needs->status_conditions; earlier < condition; earlier++)
        if (is_same_resource(earlier, condition))
            return false;
    return true;
}

static void add_filters(json_t *webhook, const struct needs *needs)
{
    if (needs->view_rule)
        add_conversion_condition(webhook, needs->view_rule);
    add_review_group_conditions(webhook, needs->named_groups);

    /* These only save calls, so those that do not fit can be left out. */
    gr_each_of(condition, needs->status_conditions, needs->status_condition_count) {
        bool has_room = json_array_size(gr_get(webhook, "matchConditions")) < MAX_CONDITIONS;
        if (has_room && is_first_for_its_resource(needs, condition))
            add_status_filter(webhook, needs, condition);
    }
}

static json_t *namespace_selector_new(const struct needs *needs, const struct gr_install *install)
{
    json_t *selector = gr_json_copy(needs->namespace_selector);
    json_array_append_new(gr_edit_list(selector, "matchExpressions"), gr_exemption_term_new(install->namespace));
    return selector;
}

/* A Service's caBundle is left out: the server or cert-manager fills it in, and another apply then leaves it alone. */
json_t *gr_client_config_new(const char *path, const struct gr_install *install)
{
    if (!install->url)
        return json_pack("{s:{s:s, s:s, s:i, s:s}}", "service",
                         "namespace", install->namespace, "name", install->name, "port", SERVICE_PORT, "path", path);

    int base_len = (int)strlen(install->url);
    if (gr_ends_with(install->url, "/"))
        base_len--;
    json_t *config = json_object();
    gr_put(config, gr_string_format_new("%.*s%s", base_len, install->url, path), "url");

    if (install->ca_bundle) {
        gr_auto_buf bundle = {0};
        gr_buf_add_base64(&bundle, install->ca_bundle, strlen(install->ca_bundle));
        gr_set_text(config, bundle.data, "caBundle");
    }
    return config;
}

/* The fields that say how the webhook is called, whichever requests it is sent. */
static json_t *settings_new(const struct planned_webhook *planned, const struct gr_install *install)
{
    json_t *webhook = json_object();
    gr_set_text(webhook, gr_webhook_name(planned, install->name).text, "name");
    gr_list_add_once(gr_edit_list(webhook, "admissionReviewVersions"), "v1");
    gr_put(webhook, gr_client_config_new(gr_webhook_path(planned).text, install), "clientConfig");
    gr_set_text(webhook, gr_webhook_ignores_failure(planned) ? "Ignore" : "Fail", "failurePolicy");
    gr_set_text(webhook, planned->is_exact ? "Exact" : "Equivalent", "matchPolicy");

    if (planned->hooks.role == GR_OBSERVES) {
        gr_set_text(webhook, "NoneOnDryRun", "sideEffects"); /* it queues a pass */
        gr_put(webhook, json_integer(OBSERVE_TIMEOUT_S), "timeoutSeconds");
    } else {
        gr_set_text(webhook, "None", "sideEffects");
        gr_put(webhook, json_integer(ADMISSION_TIMEOUT_S), "timeoutSeconds");
    }
    return webhook;
}

json_t *gr_webhook_entry_new(const struct gr_setup *setup, const struct planned_webhook *planned,
                             const struct gr_install *install)
{
    bool observes = planned->hooks.role == GR_OBSERVES;
    if (observes && install->cgi)
        return NULL;

    gr_cleanup(free_needs) struct needs needs = {.rules = json_array(), .named_groups = json_array()};
    gr_each_of(unit, setup->units, setup->unit_count)
        gr_each_of(subscription, (*unit)->subscriptions, (*unit)->subscription_count)
            if (gr_is_sent_to(planned, subscription))
                add_subscription(&needs, subscription, planned->hooks.view);
    if (!json_array_size(needs.rules))
        return NULL;

    json_t *webhook = settings_new(planned, install);
    gr_put(webhook, gr_share_new(needs.rules), "rules");
    gr_put(webhook, namespace_selector_new(&needs, install), "namespaceSelector");
    if (!gr_is_blank(needs.object_selector))
        gr_put(webhook, gr_share_new(needs.object_selector), "objectSelector");
    if (!observes && needs.has_exclusions && needs.wanted.len <= MAX_CONDITION_BYTES)
        add_match_condition(webhook, "not-excluded", needs.wanted.data);
    if (planned->hooks.role == GR_MUTATES)
        gr_set_text(webhook, planned->hooks.share == GR_ONCE ? "Never" : "IfNeeded", "reinvocationPolicy");
    add_filters(webhook, &needs);
    return webhook;
}

/* An apply cannot bring the CA of a server in the cluster, so a webhook that it adds would fail until a replica or
 * cert-manager has filled that in. One that is there already, with no rules, keeps its caBundle when it gets some. */
static void add_spare_webhooks(json_t *webhooks, const struct planned_webhooks *possible,
                               const struct gr_install *install)
{
    gr_each_of(planned, possible->items, possible->count) {
        json_t *spare = settings_new(planned, install);
        gr_set_text(spare, "Ignore", "failurePolicy");
        if (gr_get_item(webhooks, "name", gr_get_text(spare, "name")))
            json_decref(spare);
        else
            json_array_append_new(webhooks, spare);
    }
}

void gr_fill_registration(json_t *object, const struct gr_setup *setup, const struct gr_install *install)
{
    if (install->cert_manager) {
        json_t *certificate = gr_string_format_new("%s/%s", install->namespace, install->name);
        gr_put(object, certificate, "metadata", "annotations", INJECT_CA_ANNOTATION);
    }

    /* The list is there even with no webhooks, so that applying it drops those that are no longer needed. */
    json_t *webhooks = gr_edit_list(object, "webhooks");
    gr_auto_planned_webhooks plan = gr_planned_webhooks_new(setup, gr_kind_of(object));
    gr_each_of(planned, plan.items, plan.count) {
        if (!install->url)
            planned->hooks.layout = setup->plans[planned->hooks.role].layout;
        json_t *webhook = gr_webhook_entry_new(setup, planned, install);
        if (webhook)
            json_array_append_new(webhooks, webhook);
    }
    if (install->url)
        return;

    gr_auto_planned_webhooks possible = gr_possible_webhooks_new(setup, gr_kind_of(object));
    add_spare_webhooks(webhooks, &possible, install);
}
