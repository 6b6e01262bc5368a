/* Compares what a setup needs with what a cluster has. */
#include "internal.h"

struct survey {
    struct gr_kube *kube;
    const struct gr_setup *setup;
    const struct gr_install *install;
    const char *user;
    json_t *gaps;
};

static void add_gap(const struct survey *s, const char *what, json_t *sentence)
{
    json_auto_t *taken = sentence;
    gr_list_add_once(gr_edit(s->gaps, what), gr_or(json_string_value(taken), ""));
}

static bool includes(const json_t *stored, const json_t *wanted)
{
    bool all = true;
    gr_each(item, wanted)
        all = all && gr_list_holds(stored, item);
    return all || gr_list_has(stored, "*");
}

/* Each rule that grapnel writes has one resource. */
static const char *get_resource(const json_t *rule)
{
    return gr_or(json_string_value(json_array_get(gr_get(rule, "resources"), 0)), "");
}

static bool is_sent(const json_t *stored_rules, const json_t *wanted)
{
    const char *resource = get_resource(wanted);
    gr_each(rule, stored_rules) {
        const json_t *resources = gr_get(rule, "resources");
        bool covers = gr_is_one_of(gr_get_text(rule, "scope"), "*", gr_get_text(wanted, "scope")) &&
                      (gr_list_has(resources, resource) || gr_list_has(resources, "*/*") ||
                       (gr_list_has(resources, "*") && !strchr(resource, '/')));
        gr_each_text(key, "apiGroups", "apiVersions", "operations")
            covers = covers && includes(gr_get(rule, *key), gr_get(wanted, *key));
        if (covers)
            return true;
    }
    return false;
}

/* Whether a stored selector term lets through all that the wanted terms do. */
static bool is_implied(const json_t *stored, const json_t *wanted_terms)
{
    if (gr_list_holds(wanted_terms, stored))
        return true;
    if (!gr_streq(gr_get_str(stored, "operator"), "NotIn"))
        return false;

    gr_each(wanted, wanted_terms) {
        bool is_alike = gr_json_equal(gr_get(wanted, "key"), gr_get(stored, "key")) &&
                        gr_json_equal(gr_get(wanted, "operator"), gr_get(stored, "operator"));
        if (is_alike && includes(gr_get(wanted, "values"), gr_get(stored, "values")))
            return true;
    }
    return false;
}

/* Each term narrows, so the stored ones must all follow from those that the setup would have. */
static bool is_no_narrower(const json_t *stored, const json_t *wanted)
{
    gr_each_text(key, "objectSelector", "namespaceSelector") {
        gr_each(term, gr_get(stored, *key, "matchExpressions"))
            if (!is_implied(term, gr_get(wanted, *key, "matchExpressions")))
                return false;
        gr_each_field(label, gr_get(stored, *key, "matchLabels"))
            if (!gr_json_equal(label.value, gr_get(wanted, *key, "matchLabels", label.key)))
                return false;
    }
    return includes(gr_get(wanted, "matchConditions"), gr_get(stored, "matchConditions"));
}

static void compare_webhook(const struct survey *s, const json_t *stored, const json_t *wanted)
{
    const char *name = gr_get_text(wanted, "name");
    if (!stored) {
        add_gap(s, "registration", gr_string_format_new("webhook %s is not registered", name));
        return;
    }
    gr_each(rule, gr_get(wanted, "rules"))
        if (!is_sent(gr_get(stored, "rules"), rule))
            add_gap(s, "registration",
                    gr_string_format_new("webhook %s is not sent all that it needs of %s", name, get_resource(rule)));
    if (!is_no_narrower(stored, wanted))
        add_gap(s, "registration", gr_string_format_new("webhook %s has other selectors or conditions", name));
    if (gr_streq(gr_get_str(stored, "matchPolicy"), "Exact") && !gr_streq(gr_get_str(wanted, "matchPolicy"), "Exact"))
        add_gap(s, "registration", gr_string_format_new("webhook %s is not sent requests for other versions", name));
    if (gr_get(stored, "clientConfig", "service") && !gr_get(stored, "clientConfig", "caBundle"))
        add_gap(s, "registration", gr_string_format_new("webhook %s has no caBundle", name));
}

static bool survey_registration(const struct survey *s, const char *kind, gr_error *err)
{
    json_auto_t *wanted = gr_object_new((struct gr_ref){GR_REGISTRATION_API, kind, .name = s->install->name});
    gr_fill_registration(wanted, s->setup, s->install);
    const json_t *stored;
    if (!gr_kube_find(s->kube, gr_ref_of(wanted), &stored, err)) {
        if (err->kind == GR_FORBIDDEN)
            add_gap(s, "right", gr_string_format_new("may not get %s %s, to check it", kind, s->install->name));
        return err->kind == GR_FORBIDDEN;
    }
    gr_each(webhook, gr_get(wanted, "webhooks"))
        compare_webhook(s, gr_get_item(gr_get(stored, "webhooks"), "name", gr_get_text(webhook, "name")), webhook);
    return true;
}

static json_t *groups_new(const struct survey *s)
{
    static const char prefix[] = "system:serviceaccount:";
    if (!gr_starts_with(s->user, prefix))
        return json_pack("[s]", "system:authenticated");
    const char *namespace = s->user + strlen(prefix);
    return json_pack("[s, s, o]", "system:authenticated", "system:serviceaccounts",
                     gr_string_format_new("system:serviceaccounts:%.*s", (int)strcspn(namespace, ":"), namespace));
}

/* Of the object, only its namespace and name are used, and may be NULL. */
static bool survey_right(const struct survey *s, const char *group, const char *resource, const char *verb,
                         struct gr_ref object, gr_error *err)
{
    const char *kind = s->user ? "SubjectAccessReview" : "SelfSubjectAccessReview", *slash = strchrnul(resource, '/');
    json_auto_t *review = gr_object_new((struct gr_ref){"authorization.k8s.io/v1", .kind = kind});
    json_t *asked = json_pack("{s:s, s:s%, s:s, s:s, s:s*, s:s*}",
                              "group", group, "resource", resource, (size_t)(slash - resource),
                              "subresource", *slash ? slash + 1 : "", "verb", verb,
                              "namespace", object.namespace, "name", object.name);
    gr_put(review, asked, "spec", "resourceAttributes");
    gr_set_text(review, s->user, "spec", "user");
    gr_put(review, s->user ? groups_new(s) : NULL, "spec", "groups");
    const char *path = gr_kube_format(s->kube, "/apis/authorization.k8s.io/v1/%s", gr_guess_plural(kind).text);
    json_auto_t *answer = gr_kube_send_new(s->kube, &(struct gr_kube_request){"POST", path, .body = review}, err);
    object.kind = gr_kube_format(s->kube, "%s%s%s", resource, *group ? " in " : "", group);
    if (answer && !gr_get_bool(answer, "status", "allowed"))
        add_gap(s, "right", gr_string_format_new("may not %s %s", verb, gr_describe(object).text));
    return answer || gr_wrap(err, "create a %s", kind);
}

static bool survey_permissions(const struct survey *s, gr_error *err)
{
    gr_cleanup(gr_permissions_free) struct gr_permissions needed = gr_install_permissions_new(s->setup, s->install);
    gr_each_of(permission, needed.items, needed.count) {
        struct gr_ref object = {.name = permission->name};
        if (!survey_right(s, permission->group, permission->resource, permission->verb, object, err))
            return false;
    }
    return true;
}

static bool survey_bundles(const struct survey *s, const char *kind, const json_t *secret, gr_error *err)
{
    struct gr_ref ref = {GR_REGISTRATION_API, kind, .name = s->install->name};
    const json_t *stored;
    if (!gr_kube_find(s->kube, ref, &stored, err))
        return false;
    gr_each(webhook, gr_get(stored, "webhooks")) {
        const json_t *bundle = gr_get(webhook, "clientConfig", "caBundle");
        if (bundle && !gr_json_equal(bundle, gr_get(secret, "data", "ca.crt")))
            add_gap(s, "registration",
                    gr_string_format_new("webhook %s lacks the Secret's CA", gr_get_text(webhook, "name")));
    }
    return survey_right(s, gr_split_api_version(ref.api_version).group, gr_guess_plural(kind).text, "patch", ref, err);
}

/* What a Deployment needs for itself. A running server finds these out by failing at them. */
static bool survey_workload(const struct survey *s, gr_error *err)
{
    const char *namespace = s->install->namespace, *name = s->install->name;
    struct gr_ref place = {"v1", "Secret", namespace, gr_kube_format(s->kube, "%s-tls", name)};
    const json_t *deployment, *secret;
    if (!gr_kube_find(s->kube, (struct gr_ref){"apps/v1", "Deployment", namespace, name}, &deployment, err))
        return false;
    if (deployment && !survey_right(s, "", "configmaps", "get", gr_ref_of(deployment), err))
        return false;
    const json_t *container = gr_get_item(gr_get(deployment, "spec", "template", "spec", "containers"), "name",
                                          "grapnel");
    if (!gr_list_has(gr_get(container, "args"), gr_kube_format(s->kube, "--tls-secret=%s/%s", namespace, place.name)))
        return true;
    if (!gr_kube_find(s->kube, place, &secret, err))
        return false;
    if (!secret)
        add_gap(s, "registration", gr_string_format_new("%s does not exist", gr_describe(place).text));
    return survey_right(s, "", "secrets", "get", place, err) && survey_right(s, "", "secrets", "patch", place, err) &&
           survey_bundles(s, gr_registration_kinds[0], secret, err) &&
           survey_bundles(s, gr_registration_kinds[1], secret, err);
}

static bool survey_kinds(const struct survey *s, gr_error *err)
{
    gr_cleanup(gr_resource_set_free) struct gr_resource_set needed = {0};
    gr_each_of(unit, s->setup->units, s->setup->unit_count)
        gr_resource_set_merge(&needed, &(*unit)->needs.served);

    gr_each_of(resource, needed.items, needed.count) {
        struct gr_ref ref = {resource->api_version, .kind = resource->plural};
        if (gr_kube_discover(s->kube, ref, &(struct gr_resource){0}, err))
            continue;
        if (err->kind != GR_NO_KIND && err->kind != GR_INVALID)
            return false;
        add_gap(s, "crd", gr_string_format_new("%s in %s is not served", ref.kind, ref.api_version));
    }
    return true;
}

json_t *gr_install_missing_new(struct gr_kube *kube, const struct gr_setup *setup, const struct gr_install *install,
                               const char *user, gr_error *err)
{
    json_auto_t *gaps = json_pack("{s:[], s:[], s:[]}", "registration", "right", "crd");
    struct survey s = {kube, setup, install, user, gaps};
    for (const char *const *kind = gr_registration_kinds; *kind; kind++)
        if (!survey_registration(&s, *kind, err))
            return NULL;
    if (!survey_permissions(&s, err))
        return NULL;
    if (user && !survey_workload(&s, err))
        return NULL;
    if (!survey_kinds(&s, err))
        return NULL;
    return gr_or_no_memory(json_incref(gaps), err);
}
