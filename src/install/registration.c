/* Webhooks that match what a setup needs, and little more. */
#include <grapnel/base/encoding.h>
#include <grapnel/json/text.h>

#include "exclusions.h"
#include "internal.h"
#include "webhooks.h"

enum {
    MAX_CONDITION_BYTES = 16 << 10
}; /* the API server evaluates it for every request */

/* What one webhook must be sent, gathered from its subscriptions. */
struct needs {
    json_t *rules;
    json_t *status_conditions; /* {group: {resource: [CEL]}} */
    json_t *named_groups;
    json_t *object_selector, *namespace_selector; /* the terms that all have */
    struct gr_buf wanted;                         /* CEL */
    bool has_exclusions;
    const struct gr_resource_rule *viewer; /* in a webhook for a view, any one of its rules */
};

static void free_needs(struct needs *needs)
{
    json_decref(needs->rules);
    json_decref(needs->status_conditions);
    json_decref(needs->named_groups);
    json_decref(needs->object_selector);
    json_decref(needs->namespace_selector);
    gr_buf_free(&needs->wanted);
}

/* The API server refuses a list that has anything beside a wildcard. */
static json_t *simplest_new(const json_t *list)
{
    return gr_list_has(list, "*") ? json_pack("[s]", "*") : gr_share_new(list);
}

static void add_rule(struct needs *needs, const struct gr_resource_rule *source, const char *resource,
                     unsigned operations)
{
    json_auto_t *constraints = gr_constraints_new("v1", resource, operations);
    json_t *rule = json_array_get(gr_get(constraints, "resourceRules"), 0);
    gr_put(rule, simplest_new(source->groups), "apiGroups");
    gr_put(rule, simplest_new(source->versions), "apiVersions");
    gr_set_text(rule, source->scope, "scope");
    if (!gr_list_holds(needs->rules, rule))
        json_array_append(needs->rules, rule);
}

static void add_resource(struct needs *needs, const struct gr_hook *hook, const struct gr_resource_rule *rule,
                         const char *resource)
{
    add_rule(needs, rule, resource, hook->admit ? rule->operations : GR_CREATE | GR_UPDATE | GR_DELETE);
    if (!hook->status_condition)
        return;
    struct gr_name status;
    add_rule(needs, rule, gr_print(status.text, sizeof status.text, "%s/status", resource), GR_UPDATE);
    gr_each(group, rule->groups)
        gr_list_add_once(gr_edit_list(needs->status_conditions, json_string_value(group), resource),
                         hook->status_condition);
}

static void keep_common_terms(json_t **common, const json_t *selector)
{
    json_auto_t *so_far = *common ? *common : gr_share_new(selector);
    *common = json_object();
    gr_each_field(label, gr_get(so_far, "matchLabels"))
        if (gr_json_equal(label.value, gr_get(selector, "matchLabels", label.key)))
            gr_put(*common, gr_share_new(label.value), "matchLabels", label.key);
    gr_each(term, gr_get(so_far, "matchExpressions"))
        if (gr_list_holds(gr_get(selector, "matchExpressions"), term))
            json_array_append(gr_edit_list(*common, "matchExpressions"), term);
}

static void add_resource_rule(struct needs *needs, const struct gr_hook *hook, const struct gr_resource_rule *rule)
{
    /* Of the core group, only events can be asked for in another form. */
    if (needs->viewer && gr_rule_is_core_only(rule))
        add_resource(needs, hook, rule, "events");
    else
        gr_each(resource, rule->resources)
            add_resource(needs, hook, rule, json_string_value(resource));

    gr_each(group, rule->groups)
        gr_list_add_once(needs->named_groups, json_string_value(group));
}

/* With a view, only those of its resource rules that have that view. */
static void add_subscription(struct needs *needs, const struct gr_subscription *subscription, const char *view)
{
    const struct gr_match *match = subscription->match;
    bool is_needed = false;
    gr_each_of(rule, match->rules, match->rule_count) {
        if (rule->excludes || (view && !gr_streq(rule->view, view)))
            continue;
        if (view)
            needs->viewer = rule;
        add_resource_rule(needs, subscription->hook, rule);
        is_needed = true;
    }
    if (!is_needed)
        return;

    keep_common_terms(&needs->object_selector, match->object_selector);
    keep_common_terms(&needs->namespace_selector, match->namespace_selector);
    gr_buf_separate(&needs->wanted, " || ");
    needs->has_exclusions |= gr_add_wanted_expression(&needs->wanted, match);
}

static void add_condition(json_t *webhook, const char *name, json_t *expression)
{
    json_array_append_new(gr_edit_list(webhook, "matchConditions"),
                          json_pack("{s:s, s:o}", "name", name, "expression", expression));
}

/* CEL that is true for the requests that must be converted for a rule. The others need no second call. */
static json_t *conversion_test_new(const struct gr_resource_rule *rule)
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
    return gr_string_new(test.data);
}

static void add_conditions(json_t *webhook, const struct needs *needs)
{
    if (needs->viewer)
        add_condition(webhook, "converted", conversion_test_new(needs->viewer));
    for (const char *const *group = gr_review_groups; *group; group++)
        if (gr_list_has(needs->named_groups, "*") && !gr_list_has(needs->named_groups, *group))
            add_condition(webhook, *group, gr_string_format_new("request.resource.group != '%s'", *group));
    gr_each_field(group, needs->status_conditions)
        gr_each_field(resource, group.value) {
            if (gr_list_has(resource.value, "true"))
                continue;
            gr_auto_buf text = {0};
            gr_buf_printf(&text, "request.resource.group != '%s' || request.resource.resource != '%s' || "
                                 "!has(request.subResource) || request.subResource != 'status'",
                          group.key, resource.key);
            gr_each(condition, resource.value)
                gr_buf_printf(&text, " || (%s)", json_string_value(condition));
            add_condition(webhook, resource.key, gr_string_new(text.data));
        }
}

/* Were grapnel down, its own Pods and the network's must still be able to start, and nodes to send heartbeats. */
static json_t *namespace_selector_new(const struct needs *needs, const struct gr_install *install)
{
    json_t *selector = gr_json_copy(needs->namespace_selector);
    json_t *exempt = gr_strings_new(gr_system_namespaces);
    gr_list_add_once(exempt, install->namespace);
    json_array_append_new(gr_edit_list(selector, "matchExpressions"),
                          json_pack("{s:s, s:s, s:o}",
                                    "key", "kubernetes.io/metadata.name", "operator", "NotIn", "values", exempt));
    return selector;
}

static json_t *client_config_new(const char *path, const struct gr_install *install)
{
    if (!install->url)
        return json_pack("{s:{s:s, s:s, s:i, s:s}}", "service", "namespace", install->namespace, "name", install->name,
                         "port", GR_SERVICE_PORT, "path", path);
    json_t *config = json_object();
    int len = (int)strlen(install->url) - gr_ends_with(install->url, "/");
    gr_put(config, gr_string_format_new("%.*s%s", len, install->url, path), "url");
    gr_auto_buf bundle = {0};
    gr_buf_add_base64(&bundle, install->ca_bundle, strlen(gr_or(install->ca_bundle, "")));
    gr_set_text(config, bundle.data, "caBundle");
    return config;
}

/* NULL if nothing needs it. */
static json_t *webhook_new(const struct gr_setup *setup, const struct planned_webhook *planned,
                           const struct gr_install *install)
{
    gr_cleanup(free_needs) struct needs needs = {json_array(), json_object(), .named_groups = json_array()};
    gr_each_of(unit, setup->units, setup->unit_count)
        gr_each_of(subscription, (*unit)->subscriptions, (*unit)->subscription_count)
            if (gr_is_sent_to(planned, subscription))
                add_subscription(&needs, subscription, planned->hooks.view);
    bool observes = planned->hooks.role == GR_OBSERVES;
    if (!json_array_size(needs.rules) || (observes && install->cgi))
        return NULL;

    json_t *name = gr_string_format_new("%s.%s.grapnel", gr_webhook_name(planned).text, install->name);
    json_t *webhook = json_pack("{s:o, s:[s], s:o, s:s, s:s, s:s, s:i, s:O, s:o}",
                                "name", name,
                                "admissionReviewVersions", "v1",
                                "clientConfig", client_config_new(gr_webhook_path(planned).text, install),
                                "failurePolicy", gr_webhook_ignores_failure(planned) ? "Ignore" : "Fail",
                                "matchPolicy", planned->is_exact ? "Exact" : "Equivalent",
                                "sideEffects", observes ? "NoneOnDryRun" : "None",
                                "timeoutSeconds", observes ? 2 : 10,
                                "rules", needs.rules,
                                "namespaceSelector", namespace_selector_new(&needs, install));
    if (!gr_is_blank(needs.object_selector))
        gr_put(webhook, gr_share_new(needs.object_selector), "objectSelector");
    if (!observes && needs.has_exclusions && needs.wanted.len <= MAX_CONDITION_BYTES)
        add_condition(webhook, "not-excluded", gr_string_new(needs.wanted.data));
    if (planned->hooks.role == GR_MUTATES)
        gr_set_text(webhook, planned->hooks.share == GR_ONCE ? "Never" : "IfNeeded", "reinvocationPolicy");
    add_conditions(webhook, &needs);
    return webhook;
}

/* A registration is there even with no webhooks, so that applying it drops those no longer needed. */
void gr_fill_registration(json_t *object, const struct gr_setup *setup, const struct gr_install *install)
{
    bool mutating = gr_streq(gr_kind_of(object), gr_registration_kinds[0]);
    if (install->cert_manager)
        gr_put(object, gr_string_format_new("%s/%s", install->namespace, install->name), "metadata", "annotations",
               "cert-manager.io/inject-ca-from");

    json_t *list = gr_edit_list(object, "webhooks");
    struct planned_webhooks plan = gr_plan_webhooks(setup, mutating);
    gr_each_of(planned, plan.items, plan.count)
        json_array_append_new(list, webhook_new(setup, planned, install));
    free(plan.items);
}
