#include <grapnel/base/clock.h>
#include <grapnel/capi/save.h>

#include "kkmachine.h"

#define SHORT_WAIT (5 * GR_SECOND)
#define BOOTSTRAP_FAILED "InstanceBootstrapFailed"

/* The states in which an instance is known not to be ready. A delay of 0 is a backoff. */
static const struct {
    const char *state, *reason;
    int64_t retry_ms;
} unready_states[] = {
    {"", "InstanceNotReady", 0},
    {"pending", "InstanceNotReady", 0},
    {"bootstrapping", "InstanceNotReady", 0},
    {"cleaning", "InstanceCleaned", 0},
    {"cleaned", "InstanceCleaned", 0},
    {"InPlaceUpgrading", "InstanceInPlaceUpgrading", 15 * GR_SECOND},
};

bool gr_kk_save(struct kk_scope *s, gr_error *err)
{
    gr_capi_summarize(s->draft, GR_STRINGS(INSTANCE_READY), !gr_is_deleting(s->draft));
    return gr_capi_save(s->kube, &s->pass->object, &s->draft, GR_STRINGS("Ready", INSTANCE_READY), err);
}

static void mark_unready(struct kk_scope *s, const char *reason, const char *severity, const char *message)
{
    gr_capi_set(s->draft, (struct gr_condition){INSTANCE_READY, "False", reason, message, severity});
}

static bool wait_for(struct kk_scope *s, const char *reason)
{
    mark_unready(s, reason, "Info", NULL);
    return gr_pass_wait(s->pass, 0, "%s", reason);
}

static void set_failure(struct kk_scope *s, const char *reason, const char *message)
{
    gr_set_text(s->draft, reason, "status", "failureReason");
    gr_set_text(s->draft, message, "status", "failureMessage");
}

static bool set_node_provider_id(struct kk_scope *s, const json_t *instance, gr_error *err)
{
    struct gr_kube workload;
    const json_t *node = gr_capi_connect(s->kube, s->cluster, gr_name_of(s->cluster), &workload, err)
                             ? gr_kube_get(&workload, (struct gr_ref){"v1", "Node", .name = gr_name_of(instance)}, err)
                             : NULL;
    const json_t *wanted = gr_get(s->draft, "spec", "providerID");
    if (!node || gr_json_equal(gr_get(node, "spec", "providerID"), wanted))
        return node != NULL;
    json_auto_t *patch = json_pack("{s:{s:O}}", "spec", "providerID", wanted);
    return gr_kube_patch(&workload, node, NULL, patch, err) != NULL;
}

static bool mirror_running(struct kk_scope *s, const json_t *instance, gr_error *err)
{
    if (!set_node_provider_id(s, instance, err)) {
        gr_wrap(err, "set the workload Node's provider ID");
        return gr_pass_retry_in(s->pass, SHORT_WAIT);
    }
    gr_put(s->draft, json_true(), "status", "ready");
    gr_put(s->draft,
           json_pack("[{s:s, s:s}]", "type", "InternalIP", "address", gr_get_text(instance, "spec", "internalAddress")),
           "status", "addresses");
    gr_capi_mark_true(s->draft, INSTANCE_READY);
    return gr_pass_wait(s->pass, 0, "running on %s", gr_name_of(instance));
}

static bool mirror(struct kk_scope *s, const json_t *instance, gr_error *err)
{
    const char *state = gr_get_text(instance, "status", "instanceState");
    gr_set_text(s->draft, gr_name_of(instance), "spec", "instanceID");
    gr_set_text(s->draft, state, "status", "instanceState");
    if (gr_streq(state, "running"))
        return mirror_running(s, instance, err);
    gr_put(s->draft, json_false(), "status", "ready");
    for (size_t i = 0; i < GR_COUNT(unready_states); i++) {
        if (!gr_streq(state, unready_states[i].state))
            continue;
        mark_unready(s, unready_states[i].reason, "Warning", NULL);
        s->pass->back_off = !unready_states[i].retry_ms;
        return gr_pass_wait(s->pass, unready_states[i].retry_ms, "%s is %s", gr_name_of(instance), gr_or(state, "new"));
    }
    const char *message = gr_kube_format(s->kube, "KKInstance state \"%s\" is unknown", state);
    gr_capi_set(s->draft, (struct gr_condition){INSTANCE_READY, .status = "Unknown"});
    set_failure(s, "UpdateError", message);
    gr_kube_event(s->kube, s->draft, GR_WARNING, "InstanceUnhandledState", message);
    return gr_pass_wait(s->pass, 0, "%s", message);
}

static const json_t *claim(struct kk_scope *s, gr_error *err)
{
    const json_t *current = gr_get_condition(gr_capi_get_conditions(s->draft), INSTANCE_READY);
    if (!gr_streq(gr_get_str(current, "reason"), BOOTSTRAP_FAILED))
        mark_unready(s, "InstanceBootstrapStarted", "Info", NULL);
    const json_t *instance = NULL;
    if (*gr_get_text(s->machine, "spec", "version")) {
        instance = gr_kk_claim(s, err);
    } else {
        gr_fail(err, GR_INVALID, "Machine %s has no spec.version", gr_name_of(s->machine));
        set_failure(s, "CreateError", err->text);
        gr_pass_give_up(s->pass);
    }
    if (!instance && err->kind != GR_CONFLICT) {
        mark_unready(s, BOOTSTRAP_FAILED, "Error", err->text);
        gr_kube_event(s->kube, s->draft, GR_WARNING, "FailedCreate", err->text);
    }
    return instance;
}

static const json_t *get_own_instance(struct kk_scope *s, const char *provider_id, gr_error *err)
{
    const char *name = gr_capi_get_instance_id(provider_id);
    if (!name) {
        gr_error_set(err, GR_INVALID, "the provider ID \"%s\" is malformed", provider_id);
        return NULL;
    }
    const json_t *instance = gr_kube_get(s->kube, gr_kk_instance_ref(s, name), err);
    bool is_own;
    if (!instance || !gr_kk_is_own(s, instance, &is_own, err))
        return NULL;
    if (!is_own) {
        gr_kk_fail_as_not_own(instance, err);
        return NULL;
    }
    return instance;
}

/* Once a machine has a provider ID, its instance is never made again. */
static const json_t *get_claimed(struct kk_scope *s, const char *provider_id, gr_error *err)
{
    const json_t *instance = get_own_instance(s, provider_id, err);
    if (instance)
        return instance;
    gr_capi_set(s->draft, (struct gr_condition){INSTANCE_READY, "Unknown", "InstanceNotFound", .message = err->text});
    return NULL;
}

static bool provision(struct kk_scope *s, gr_error *err)
{
    if (gr_is_set(gr_get(s->draft, "status", "failureReason")) ||
        gr_is_set(gr_get(s->draft, "status", "failureMessage")))
        return gr_pass_wait(s->pass, 0, "it has failed");
    if (!gr_is_label_value(gr_name_of(s->kk_cluster))) {
        gr_fail(err, GR_INVALID, "the name of KKCluster %s is too long for a label", gr_name_of(s->kk_cluster));
        mark_unready(s, BOOTSTRAP_FAILED, "Error", err->text);
        return gr_pass_give_up(s->pass);
    }
    gr_set_text(s->draft, gr_name_of(s->kk_cluster), "metadata", "labels", KK_CLUSTER_LABEL);
    if (!gr_capi_is_infrastructure_ready(s->cluster))
        return wait_for(s, "WaitingForClusterInfrastructure");
    if (!*gr_get_text(s->machine, "spec", "bootstrap", "dataSecretName"))
        return wait_for(s, "WaitingForBootstrapData");

    const char *provider_id = gr_get_text(s->draft, "spec", "providerID");
    const json_t *instance = *provider_id ? get_claimed(s, provider_id, err) : NULL;
    if (*provider_id && !(instance && gr_kk_give_back_others(s, instance, err)))
        return false;
    gr_add_finalizer(s->draft, KK_FINALIZER);
    instance = instance ? instance : claim(s, err);
    if (!instance)
        return false;
    gr_error owning;
    bool is_owned = gr_kk_add_cluster_owner(s, instance, &owning);
    return gr_error_also(mirror(s, instance, err), err, is_owned, &owning);
}

static bool release(struct kk_scope *s, gr_error *err)
{
    if (!gr_has_finalizer(s->draft, KK_FINALIZER))
        return true;
    const json_t *instances = gr_kk_list_own(s, err);
    if (!instances)
        return false;
    mark_unready(s, json_array_size(instances) ? "Deleting" : "Deleted", "Info", NULL);
    gr_each(instance, instances) {
        if (gr_is_deleting(instance))
            continue;
        if (!gr_kube_remove(s->kube, instance, err)) {
            mark_unready(s, "DeletingFailed", "Warning", err->text);
            gr_kube_event(s->kube, s->draft, GR_WARNING, "FailedDelete", err->text);
            return gr_pass_retry_in(s->pass, SHORT_WAIT);
        }
        gr_kube_event(s->kube, s->draft, GR_NORMAL, "SuccessfulCleaned",
                      gr_kube_format(s->kube, "Deleted KKInstance %s", gr_name_of(instance)));
    }
    if (json_array_size(instances))
        return gr_pass_wait(s->pass, SHORT_WAIT, "waiting for its KKInstance to go");
    gr_remove_finalizer(s->draft, KK_FINALIZER);
    return true;
}

static bool find_relatives(struct kk_scope *s, gr_error *err)
{
    const json_t *object = s->pass->object;
    if (!gr_capi_find_owner(s->kube, object, "Machine", &s->machine, err) ||
        !gr_capi_find_cluster(s->kube, s->machine ? s->machine : object, &s->cluster, err))
        return false;
    if (gr_is_deleting(object) || !gr_capi_has_infrastructure(s->cluster, "KKCluster"))
        return true;

    const char *name = gr_get_text(s->cluster, "spec", "infrastructureRef", "name");
    struct gr_ref ref = {
        .api_version = KK_API, .kind = "KKCluster", .namespace = gr_namespace_of(object), .name = name};
    return gr_kube_find(s->kube, ref, &s->kk_cluster, err);
}

bool gr_kk_reconcile(struct gr_pass *pass, gr_error *err)
{
    if (!gr_pass_manage_finalizers(pass, err))
        return false;

    struct kk_scope s = {.pass = pass, .kube = pass->kube, .draft = gr_kube_draft(pass->kube, pass->object)};
    if (!find_relatives(&s, err))
        return false;
    if (gr_capi_is_paused(s.cluster, pass->object))
        return gr_pass_wait(pass, 0, "paused");
    if (gr_is_moving_away(pass->object))
        return gr_pass_let_move(pass, err);

    /* Before any waiting: the collector deletes an instance whose owners have stale uids. */
    bool deleting = gr_is_deleting(pass->object);
    if (!deleting && !gr_kk_recover_instances(&s, err))
        return false;
    if (!deleting && !s.machine)
        return gr_pass_wait(pass, 0, "waiting for its owner Machine");
    if (!deleting && !s.kk_cluster)
        return gr_pass_wait(pass, 0, "waiting for its %s", s.cluster ? "KKCluster" : "Cluster");

    bool ok = deleting ? release(&s, err) : provision(&s, err);
    gr_error saving;
    return gr_error_also(ok, err, gr_kk_save(&s, &saving), &saving);
}
