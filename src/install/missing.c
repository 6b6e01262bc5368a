/* Finds the registrations, rights and CRDs that a setup needs and a cluster lacks. Each check_ function adds what
 * it finds to the result, and fails only if it could not find out. */
#include <grapnel/api/users.h>
#include <grapnel/install/cluster.h>
#include <grapnel/install/extension.h>

#include "compare.h"
#include "conversions.h"
#include "parts.h"
#include "registration.h"

struct check {
    struct gr_kube *kube;
    const struct gr_setup *setup;
    const struct gr_install *install;
    const char *user; /* NULL for the client itself */
    struct gr_missing *missing;
};

/* Something that the user must be allowed to do. */
struct access {
    const char *verb;
    const char *group;
    const char *resource;  /* a plural, perhaps with a subresource */
    const char *namespace; /* NULL for all */
    const char *name;      /* NULL for all */
};

size_t gr_missing_count(const struct gr_missing *missing)
{
    return missing->registrations.count + missing->rights.count + missing->crds.count;
}

void gr_missing_free(struct gr_missing *missing)
{
    gr_findings_free(&missing->registrations);
    gr_findings_free(&missing->rights);
    gr_findings_free(&missing->crds);
}

static struct gr_ref registration_ref(const struct check *check, const char *kind)
{
    return (struct gr_ref){.api_version = GR_REGISTRATION_API, .kind = kind, .name = check->install->name};
}

static void check_webhook(const struct check *check, const json_t *registration, const struct planned_webhook *planned)
{
    json_auto_t *wanted = gr_webhook_entry_new(check->setup, planned, check->install);
    if (!wanted)
        return;

    const char *name = gr_get_text(wanted, "name");
    const json_t *webhooks = gr_get(registration, "webhooks");
    const json_t *stored = gr_get_item(webhooks, "name", name);
    if (!gr_get(stored, "rules")) /* it may be a spare */
        stored = gr_get_item(webhooks, "name", gr_webhook_former_name(planned, check->install->name).text);

    if (stored)
        gr_compare_webhooks(stored, wanted, &check->missing->registrations);
    else
        gr_findings_add(&check->missing->registrations, "webhook %s is not registered", name);
}

static bool check_registration(const struct check *check, const char *kind, gr_error *err)
{
    const json_t *registration;
    if (!gr_kube_find(check->kube, registration_ref(check, kind), &registration, err)) {
        if (err->kind != GR_FORBIDDEN)
            return false;
        gr_findings_add(&check->missing->rights, "may not get %s %s, to check it", kind, check->install->name);
        return true;
    }

    gr_auto_planned_webhooks plan = gr_planned_webhooks_new(check->setup, kind);
    gr_each_of(planned, plan.items, plan.count)
        check_webhook(check, registration, planned);
    return true;
}

/* One that is left over matters too, since the manager would go on calling handlers that are gone. */
static bool check_extension(const struct check *check, gr_error *err)
{
    bool is_needed = gr_extension_stamp(check->setup) != 0;
    if (!is_needed && !check->user)
        return true;

    const json_t *extension = NULL;
    if (!gr_kube_find(check->kube, gr_extension_ref(check->install), &extension, err)) {
        if (err->kind == GR_NO_KIND && is_needed)
            gr_findings_add(&check->missing->crds, "extensionconfigs in " GR_EXTENSION_GROUP " is not served");
        return err->kind == GR_NO_KIND || err->kind == GR_FORBIDDEN; /* the check of rights reports that */
    }

    struct gr_findings *findings = &check->missing->registrations;
    const char *name = check->install->name;
    if (!extension && is_needed)
        gr_findings_add(findings, "ExtensionConfig %s does not exist", name);
    else if (extension && !is_needed && json_array_size(gr_get(extension, "status", "handlers")))
        gr_findings_add(findings, "ExtensionConfig %s has handlers that no rule serves; delete it", name);
    else if (extension && !gr_extension_is_discovered(extension, check->setup))
        gr_findings_add(findings, "Cluster API has not discovered these rules (see the status of ExtensionConfig %s)",
                        name);
    return true;
}

static json_t *access_review_new(const char *kind, const char *user, struct access access)
{
    const char *slash = strchrnul(access.resource, '/');
    const char *subresource = *slash ? slash + 1 : "";
    json_t *attributes = json_pack("{s:s, s:s%, s:s, s:s, s:s*, s:s*}",
                                   "group", access.group,
                                   "resource", access.resource, (size_t)(slash - access.resource),
                                   "subresource", subresource,
                                   "verb", access.verb,
                                   "namespace", access.namespace,
                                   "name", access.name);

    json_t *review = gr_object_new((struct gr_ref){.api_version = "authorization.k8s.io/v1", .kind = kind});
    gr_put(review, attributes, "spec", "resourceAttributes");
    if (user) {
        /* A SubjectAccessReview does not work out a user's groups. */
        json_auto_t *info = gr_user_info_new(user, NULL);
        gr_set_text(review, user, "spec", "user");
        gr_put(review, gr_share_new(gr_get(info, "groups")), "spec", "groups");
    }
    return review;
}

static bool check_access(const struct check *check, struct access access, gr_error *err)
{
    const char *kind = check->user ? "SubjectAccessReview" : "SelfSubjectAccessReview";
    json_auto_t *review = access_review_new(kind, check->user, access);
    struct gr_kube_request request = {
        .method = "POST",
        .path = gr_kube_format(check->kube, "/apis/authorization.k8s.io/v1/%s",
                               gr_plural_of("authorization.k8s.io", kind).text),
        .body = review,
    };
    json_auto_t *answer = gr_kube_send_new(check->kube, &request, err);
    if (!answer)
        return gr_wrap(err, "create a %s", kind);
    if (gr_get_bool(answer, "status", "allowed"))
        return true;

    struct gr_ref target = {.kind = access.resource, .namespace = access.namespace, .name = access.name};
    if (!gr_is_empty(access.group))
        target.kind = gr_kube_format(check->kube, "%s in %s", access.resource, access.group);
    gr_findings_add(&check->missing->rights, "may not %s %s", access.verb, gr_describe(target).text);
    return true;
}

static bool check_access_to_object(const struct check *check, const char *verb, struct gr_ref object, gr_error *err)
{
    struct gr_group_version type = gr_split_api_version(object.api_version);
    struct gr_name plural = gr_plural_of(type.group, object.kind);
    struct access access = {
        .verb = verb,
        .group = type.group,
        .resource = plural.text,
        .namespace = object.namespace,
        .name = object.name,
    };
    return check_access(check, access, err);
}

static bool check_permissions(const struct check *check, gr_error *err)
{
    gr_cleanup(gr_permissions_free) struct gr_permissions needed =
        gr_install_permissions_new(check->setup, check->install);
    gr_each_of(permission, needed.items, needed.count) {
        struct access access = {
            .verb = permission->verb,
            .group = permission->group,
            .resource = permission->resource,
            .name = permission->name,
        };
        if (!check_access(check, access, err))
            return false;
    }
    return true;
}

static bool check_lease(const struct check *check, gr_error *err)
{
    if (!gr_install_uses_lease(check->setup, check->install))
        return true;

    json_auto_t *lease = gr_install_lease_new(check->install);
    gr_each_text(verb, "create", "get", "patch")
        if (!check_access_to_object(check, *verb, gr_ref_of(lease), err))
            return false;
    return true;
}

static bool check_ca_bundles(const struct check *check, const char *kind, const json_t *secret, gr_error *err)
{
    struct gr_ref ref = registration_ref(check, kind);
    const json_t *registration;
    if (!gr_kube_find(check->kube, ref, &registration, err))
        return false;

    gr_each(webhook, gr_get(registration, "webhooks")) {
        const json_t *bundle = gr_get(webhook, "clientConfig", "caBundle");
        if (bundle && !gr_json_equal(bundle, gr_get(secret, "data", "ca.crt")))
            gr_findings_add(&check->missing->registrations, "webhook %s lacks the Secret's CA",
                            gr_get_text(webhook, "name"));
    }
    return check_access_to_object(check, "patch", ref, err);
}

static bool check_ca_in_crds(const struct check *check, const json_t *secret, gr_error *err)
{
    gr_each_of(unit, check->setup->units, check->setup->unit_count) {
        if (!(*unit)->converts)
            continue;
        gr_each_text(verb, "get", "patch")
            if (!check_access_to_object(check, *verb, gr_crd_ref((*unit)->name), err))
                return false;
    }

    const json_t *bundle = gr_get(secret, "data", "ca.crt");
    return gr_check_crd_registrations(check->kube, check->setup, check->install, bundle, check->missing, err);
}

/* What a Deployment needs in order to keep its own CA in a Secret, and to publish it. */
static bool check_own_ca(const struct check *check, struct gr_ref secret_ref, gr_error *err)
{
    const json_t *secret;
    if (!gr_kube_find(check->kube, secret_ref, &secret, err))
        return false;
    if (!secret)
        gr_findings_add(&check->missing->registrations, "%s does not exist", gr_describe(secret_ref).text);

    gr_each_text(verb, "get", "patch")
        if (!check_access_to_object(check, *verb, secret_ref, err))
            return false;
    gr_each_text(kind, GR_MUTATING_REGISTRATION, GR_VALIDATING_REGISTRATION)
        if (!check_ca_bundles(check, *kind, secret, err))
            return false;
    return check_ca_in_crds(check, secret, err);
}

static struct gr_ref namespaced_ref(const struct check *check, const char *api_version, const char *kind,
                                    const char *suffix)
{
    return (struct gr_ref){
        .api_version = api_version,
        .kind = kind,
        .namespace = check->install->namespace,
        .name = gr_kube_format(check->kube, "%s%s", check->install->name, suffix),
    };
}

static const json_t *get_arguments(const json_t *deployment)
{
    const json_t *containers = gr_get(deployment, "spec", "template", "spec", "containers");
    return gr_get(gr_get_item(containers, "name", CONTAINER_NAME), "args");
}

/* An interval of 0 counts too: it is how an install gets the rights for `sweep --audit` alone. */
static bool is_set_up_to_audit(const json_t *deployment)
{
    gr_each(argument, get_arguments(deployment))
        if (gr_starts_with(json_string_value(argument), AUDIT_FLAG))
            return true;
    return false;
}

/* What a Deployment needs for itself. */
static bool check_workload(const struct check *check, const json_t *deployment, gr_error *err)
{
    if (!check_access_to_object(check, "get", namespaced_ref(check, "v1", "ConfigMap", ""), err))
        return false;

    /* Its arguments tell whether it has its own CA, or uses cert-manager. */
    struct gr_ref secret = namespaced_ref(check, "v1", "Secret", OWN_CA_SECRET_SUFFIX);
    const char *own_ca_argument = gr_kube_format(check->kube, "--tls-secret=%s/%s", secret.namespace, secret.name);
    if (!gr_list_has(get_arguments(deployment), own_ca_argument))
        return true;
    return check_own_ca(check, secret, err);
}

static bool check_crds(const struct check *check, gr_error *err)
{
    gr_cleanup(gr_resource_set_free) struct gr_resource_set needed = {0};
    gr_each_of(unit, check->setup->units, check->setup->unit_count)
        gr_resource_set_merge(&needed, &(*unit)->needs.served);

    gr_each_of(resource, needed.items, needed.count) {
        struct gr_ref ref = {.api_version = resource->api_version, .kind = resource->plural};

        /* Discovery also finds a kind or a short name, which a rule would never match. */
        struct gr_resource found;
        bool is_found = gr_kube_discover(check->kube, ref, &found, err);
        if (is_found && gr_streq(found.plural, resource->plural))
            continue;
        if (!is_found && err->kind != GR_NO_KIND && err->kind != GR_INVALID)
            return false;
        gr_findings_add(&check->missing->crds, "%s in %s is not served", ref.kind, ref.api_version);
    }
    return true;
}

bool gr_install_find_missing(struct gr_kube *kube, const struct gr_setup *setup, const struct gr_install *install,
                             const char *user, struct gr_missing *missing, gr_error *err)
{
    struct gr_install as_deployed = *install;
    struct check check = {.kube = kube, .setup = setup, .install = &as_deployed, .user = user, .missing = missing};

    /* A running server, which asks about itself, finds out what its workload lacks by failing at it. */
    const json_t *deployment = NULL;
    if (user && !gr_kube_find(kube, namespaced_ref(&check, "apps/v1", "Deployment", ""), &deployment, err))
        return false;
    if (is_set_up_to_audit(deployment))
        as_deployed.with_audit = true;

    gr_each_text(kind, GR_MUTATING_REGISTRATION, GR_VALIDATING_REGISTRATION)
        if (!check_registration(&check, *kind, err))
            return false;
    if (user && !gr_check_for_abandoned_crds(kube, setup, install, &missing->registrations, err))
        return false;
    if (!check_extension(&check, err))
        return false;
    if (!check_permissions(&check, err) || !check_lease(&check, err))
        return false;
    if (deployment && !check_workload(&check, deployment, err))
        return false;
    if (!check_crds(&check, err) || !gr_check_crd_registrations(kube, setup, install, NULL, missing, err))
        return false;

    /* A finding that was lost would pass for good news. */
    if (gr_memory_failed())
        return gr_fail_memory(err);
    return true;
}
