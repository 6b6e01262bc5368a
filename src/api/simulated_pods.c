/* Plays a workload's controller: makes one Pod from its template, and has that admitted. A rule on Pods does not stop
 * a Deployment, which is then stored and never runs. */
#include <grapnel/api/users.h>

#include "api/apiserver/apiserver.h"
#include "simulated_request.h"

#define CONTROLLERS_NAMESPACE "kube-system"

/* What a controller makes from a template, as the owner's child. */
static json_t *from_template_new(const json_t *owner, const json_t *template, const char *api_version, const char *kind)
{
    json_t *object = json_pack("{s:s, s:s}", "apiVersion", api_version, "kind", kind);
    gr_put(object, gr_string_format_new("%s-", gr_name_of(owner)), "metadata", "generateName");
    gr_set_text(object, gr_namespace_of(owner), "metadata", "namespace");
    gr_each_text(key, "labels", "annotations", "finalizers")
        gr_put(object, gr_json_copy(gr_get(template, "metadata", *key)), "metadata", *key);
    gr_put_owner(object, gr_owner_reference_new(owner, GR_CONTROLLER));
    gr_put(object, gr_json_copy(gr_get(template, "spec")), "spec");
    return object;
}

static json_t *plain_pod_new(const json_t *owner)
{
    return from_template_new(owner, gr_get(owner, "spec", "template"), "v1", "Pod");
}

static void set_label(json_t *object, const char *key, const char *value)
{
    gr_set_text(object, value, "metadata", "labels", key);
}

static json_t *replica_set_new(const json_t *deployment)
{
    json_t *set = from_template_new(deployment, deployment, "apps/v1", "ReplicaSet");
    gr_set_text(set, RANDOM_SUFFIX, "spec", "template", "metadata", "labels", "pod-template-hash");
    return set;
}

static json_t *job_new(const json_t *cron_job)
{
    return from_template_new(cron_job, gr_get(cron_job, "spec", "jobTemplate"), "batch/v1", "Job");
}

static json_t *daemon_pod_new(const json_t *set)
{
    json_t *pod = plain_pod_new(set);
    set_label(pod, "controller-revision-hash", RANDOM_SUFFIX);
    set_label(pod, "pod-template-generation", "1");
    return pod;
}

static json_t *stateful_pod_new(const json_t *set)
{
    struct gr_name index;
    gr_print(index.text, sizeof index.text, "%lld", (long long)gr_get_int(set, "spec", "ordinals", "start"));
    json_t *pod = plain_pod_new(set);
    gr_put(pod, gr_string_format_new("%s-%s", gr_name_of(set), index.text), "metadata", "name");
    set_label(pod, "apps.kubernetes.io/pod-index", index.text);
    set_label(pod, "controller-revision-hash", RANDOM_SUFFIX);
    set_label(pod, "statefulset.kubernetes.io/pod-name", gr_name_of(pod));
    gr_set_text(pod, gr_name_of(pod), "spec", "hostname");
    gr_set_text(pod, gr_get_str(set, "spec", "serviceName"), "spec", "subdomain");

    gr_each(claim, gr_get(set, "spec", "volumeClaimTemplates")) {
        json_t *volume = json_pack("{s:s, s:{s:o}}", "name", gr_name_of(claim), "persistentVolumeClaim", "claimName",
                                   gr_string_format_new("%s-%s", gr_name_of(claim), gr_name_of(pod)));
        json_t *volumes = gr_edit_list(pod, "spec", "volumes");
        gr_list_remove(volumes, "name", gr_name_of(claim));
        json_array_append_new(volumes, volume);
    }
    return pod;
}

static const struct controller {
    const char *group;
    const char *kind;
    const char *account; /* as which it writes */
    json_t *(*child_new)(const json_t *owner);
} controllers[] = {
    {"", "ReplicationController", "replication-controller", plain_pod_new},
    {"apps", "DaemonSet", "daemon-set-controller", daemon_pod_new},
    {"apps", "Deployment", "deployment-controller", replica_set_new},
    {"apps", "ReplicaSet", "replicaset-controller", plain_pod_new},
    {"apps", "StatefulSet", "statefulset-controller", stateful_pod_new},
    {"batch", "CronJob", "cronjob-controller", job_new},
    {"batch", "Job", "job-controller", plain_pod_new},
};

static const struct controller *get_controller(const json_t *object)
{
    gr_each_of(controller, controllers, GR_COUNT(controllers))
        if (gr_is_of_kind(object, controller->group, controller->kind))
            return controller;
    return NULL;
}

static json_t *user_new(const struct controller *controller)
{
    struct gr_name name;
    gr_print(name.text, sizeof name.text, GR_ACCOUNT_PREFIX CONTROLLERS_NAMESPACE ":%s", controller->account);
    return gr_user_info_new(name.text, NULL);
}

/* A rule that judges both a workload and its Pods would say the same of each. */
static void take_new_objections(struct gr_checks *checks, struct gr_checks *of_child)
{
    gr_each_of(check, of_child->items, of_child->count) {
        if (check->result < GR_CHECK_EXCEPTED || gr_checks_have_objection(checks, check->unit))
            continue;
        check->is_of_pods = true;
        gr_checks_take(checks, check);
    }
}

static json_t *child_result_new(const struct gr_setup *setup, struct gr_kube *kube, struct gr_simulation what,
                                gr_error *err)
{
    struct gr_checks *of_workload = what.checks;
    gr_auto_checks of_child = {0};
    if (of_workload)
        what.checks = &of_child;

    unsigned roles = ROLE_BIT(GR_MUTATES) | ROLE_BIT(GR_VALIDATES);
    json_t *result = gr_simulate_admission_new(setup, kube, what, roles, err);
    if (of_workload)
        take_new_objections(of_workload, &of_child);
    return result;
}

/* Admits the workload's child, and that one's child, down to a Pod. The result is the last one's. */
static json_t *descendant_result_new(const struct gr_setup *setup, struct gr_kube *kube, struct gr_simulation what,
                                     const json_t *workload, gr_error *err)
{
    const struct controller *controller = get_controller(workload);
    struct gr_served_kind kind = gr_served_kind_of(kube->cluster, workload);
    json_auto_t *owner = gr_with_placeholders_new(&kind, workload, true, what.now_ms);

    json_auto_t *child = controller->child_new(owner);
    json_auto_t *user = user_new(controller);
    what.object = child;
    what.old_object = NULL;
    what.user = user;
    json_auto_t *result = child_result_new(setup, kube, what, err);
    if (!gr_get_bool(result, "allowed") || !get_controller(gr_get(result, "object")))
        return gr_steal(result);
    return descendant_result_new(setup, kube, what, gr_get(result, "object"), err);
}

static bool has_template(const json_t *workload)
{
    const json_t *spec = gr_get(workload, "spec", "jobTemplate", "spec");
    if (!spec)
        spec = gr_get(workload, "spec");
    return json_array_size(gr_get(spec, "template", "spec", "containers")) > 0;
}

static bool is_in_answer(const json_t *descendant, const char *finding)
{
    gr_each(warning, gr_get(descendant, "warnings"))
        if (strstr(json_string_value(warning), finding))
            return true;
    return strstr(gr_get_text(descendant, "message"), finding) != NULL;
}

/* What a rule only audits is in neither the denial nor the warnings. */
static void note_audited(const json_t *descendant, const char *kind, json_t *result)
{
    gr_each(step, gr_get(descendant, "steps")) {
        const char *finding = gr_get_str(step, "finding");
        if (!finding || is_in_answer(descendant, finding))
            continue;
        json_array_append(gr_edit_list(result, "pods", "audited"), step);
        gr_add_note(gr_edit_list(result, "notes"), "its %ss would be audited: %s: %s", kind, gr_get_text(step, "by"),
                    finding);
    }
}

static void add_to_result(const json_t *descendant, json_t *result)
{
    gr_each_text(key, "allowed", "message", "warnings")
        gr_put(result, gr_share_new(gr_get(descendant, *key)), "pods", *key);
    gr_each(title, gr_get(descendant, "undecided"))
        gr_list_add_once(gr_edit_list(result, "undecided"), json_string_value(title));

    json_t *notes = gr_edit_list(result, "notes");
    const char *kind = gr_kind_of(gr_get(descendant, "object"));
    if (!gr_get_bool(descendant, "allowed"))
        gr_add_note(notes, "its %ss would be denied: %s", kind, gr_get_text(descendant, "message"));
    gr_each(warning, gr_get(descendant, "warnings"))
        gr_add_note(notes, "its %ss would draw a warning: %s", kind, json_string_value(warning));
    note_audited(descendant, kind, result);
    gr_each(note, gr_get(descendant, "notes"))
        if (!gr_list_holds(notes, note) && !gr_starts_with(json_string_value(note), REFUSAL_NOTE))
            gr_add_note(notes, "for its %ss, %s", kind, json_string_value(note));
}

bool gr_simulate_pods(const struct gr_setup *setup, struct gr_kube *kube, struct gr_simulation what, json_t *result,
                      gr_error *err)
{
    const json_t *workload = gr_get(result, "object");
    if (!gr_get_bool(result, "allowed") || gr_get(result, "exempt"))
        return true;
    if (!get_controller(workload) || !has_template(workload))
        return true;

    /* Explanations are about the object itself. */
    json_t *explanations = gr_steal(kube->session->explanations);
    json_auto_t *descendant = descendant_result_new(setup, kube, what, workload, err);
    kube->session->explanations = explanations;
    if (!descendant)
        return false;

    add_to_result(descendant, result);
    return true;
}
