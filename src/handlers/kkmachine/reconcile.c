/* One pass over a KKMachine: it claims a host or finds the one that it has, and copies that instance's state into
 * its own status. When the machine is deleted, it gives the host back. Reasons and states are KubeKey's. */
#include <grapnel/base/clock.h>

#include "kkmachine.h"

#define SHORT_WAIT (5 * GR_SECOND)
#define BOOTSTRAP_FAILED "InstanceBootstrapFailed"

/* The states in which an instance is known not to be ready. A delay of 0 is a backoff. */
static const struct {
    const char *state;
    const char *reason;
    int64_t retry_ms;
} unready_states[] = {
    {"", "InstanceNotReady", 0},
    {"pending", "InstanceNotReady", 0},
    {"bootstrapping", "InstanceNotReady", 0},
    {"cleaning", "InstanceCleaned", 0},
    {"cleaned", "InstanceCleaned", 0},
    {"InPlaceUpgrading", "InstanceInPlaceUpgrading", 15 * GR_SECOND},
};

static void mark_unready(struct kk_scope *scope, const char *reason, const char *severity, const char *message)
{
    gr_capi_mark_false(scope->draft, INSTANCE_READY, reason, severity, "%s", gr_or(message, ""));
}

static bool wait_for(struct kk_scope *scope, const char *reason)
{
    mark_unready(scope, reason, "Info", NULL);
    return gr_pass_wait(scope->pass, 0, "%s", reason);
}

static void set_failure(struct kk_scope *scope, const char *reason, const char *message)
{
    gr_set_text(scope->draft, reason, "status", "failureReason");
    gr_set_text(scope->draft, message, "status", "failureMessage");
}

/* No cloud controller does this for KubeKey, and Cluster API finds a Machine's Node by it. */
static bool set_node_provider_id(struct kk_scope *scope, const json_t *instance, gr_error *err)
{
    struct gr_kube workload;
    if (!gr_capi_connect(scope->kube, scope->cluster, gr_name_of(scope->cluster), &workload, err))
        return false;
    struct gr_ref ref = {.api_version = "v1", .kind = "Node", .name = gr_name_of(instance)};
    const json_t *node = gr_kube_get(&workload, ref, err);
    if (!node)
        return false;

    const json_t *wanted = gr_get(scope->draft, "spec", "providerID");
    if (gr_json_equal(gr_get(node, "spec", "providerID"), wanted))
        return true;
    json_auto_t *patch = json_pack("{s:{s:O}}", "spec", "providerID", wanted);
    return gr_kube_patch(&workload, node, NULL, patch, err) != NULL;
}

static bool mirror_running(struct kk_scope *scope, const json_t *instance, gr_error *err)
{
    if (!set_node_provider_id(scope, instance, err)) {
        gr_wrap(err, "set the workload Node's provider ID");
        return gr_pass_retry_in(scope->pass, SHORT_WAIT);
    }

    const char *address = gr_get_text(instance, "spec", "internalAddress");
    gr_put(scope->draft, json_true(), "status", "ready");
    gr_put(scope->draft, json_pack("[{s:s, s:s}]", "type", "InternalIP", "address", address), "status", "addresses");
    gr_capi_mark_true(scope->draft, INSTANCE_READY);
    return gr_pass_wait(scope->pass, 0, "running on %s", gr_name_of(instance));
}

static bool mirror_unknown(struct kk_scope *scope, const char *state)
{
    const char *message = gr_kube_format(scope->kube, "KKInstance state \"%s\" is unknown", state);
    gr_capi_set(scope->draft, (struct gr_condition){.type = INSTANCE_READY, .status = "Unknown"});
    set_failure(scope, "UpdateError", message);
    gr_kube_event(scope->kube, scope->draft, GR_WARNING, "InstanceUnhandledState", message);
    return gr_pass_wait(scope->pass, 0, "%s", message);
}

static bool mirror(struct kk_scope *scope, const json_t *instance, gr_error *err)
{
    const char *state = gr_get_text(instance, "status", "instanceState");
    gr_set_text(scope->draft, gr_name_of(instance), "spec", "instanceID");
    gr_set_text(scope->draft, state, "status", "instanceState");
    if (gr_streq(state, "running"))
        return mirror_running(scope, instance, err);

    gr_put(scope->draft, json_false(), "status", "ready");
    gr_each_of(known, unready_states, GR_COUNT(unready_states)) {
        if (!gr_streq(state, known->state))
            continue;
        mark_unready(scope, known->reason, "Warning", NULL);
        scope->pass->back_off = known->retry_ms == 0;
        return gr_pass_wait(scope->pass, known->retry_ms, "%s is %s", gr_name_of(instance), gr_or(state, "new"));
    }
    return mirror_unknown(scope, state);
}

static const json_t *claim(struct kk_scope *scope, gr_error *err)
{
    const json_t *current = gr_get_condition(gr_capi_get_conditions(scope->draft), INSTANCE_READY);
    if (!gr_streq(gr_get_str(current, "reason"), BOOTSTRAP_FAILED))
        mark_unready(scope, "InstanceBootstrapStarted", "Info", NULL);
    const json_t *instance = NULL;
    if (*gr_get_text(scope->machine, "spec", "version")) {
        instance = gr_kk_claim(scope, err);
    } else {
        gr_fail(err, GR_INVALID, "Machine %s has no spec.version", gr_name_of(scope->machine));
        set_failure(scope, "CreateError", err->text);
        gr_pass_give_up(scope->pass);
    }
    if (!instance && err->kind != GR_CONFLICT) {
        mark_unready(scope, BOOTSTRAP_FAILED, "Error", err->text);
        gr_kube_event(scope->kube, scope->draft, GR_WARNING, "FailedCreate", err->text);
    }
    return instance;
}

static const json_t *get_own_instance(struct kk_scope *scope, const char *provider_id, gr_error *err)
{
    const char *name = gr_capi_get_instance_id(provider_id);
    if (!name) {
        gr_error_set(err, GR_INVALID, "the provider ID \"%s\" is malformed", provider_id);
        return NULL;
    }
    const json_t *instance = gr_kube_get(scope->kube, gr_kk_instance_ref(scope, name), err);
    bool is_own;
    if (!instance || !gr_kk_is_own(scope, instance, &is_own, err))
        return NULL;
    if (!is_own) {
        gr_kk_fail_as_not_own(instance, err);
        return NULL;
    }
    return instance;
}

/* Once a machine has a provider ID, its instance is never made again. */
static const json_t *get_claimed(struct kk_scope *scope, const char *provider_id, gr_error *err)
{
    const json_t *instance = get_own_instance(scope, provider_id, err);
    if (instance)
        return instance;
    gr_capi_set(scope->draft,
                (struct gr_condition){INSTANCE_READY, "Unknown", "InstanceNotFound", .message = err->text});
    return NULL;
}

/* A machine that has a provider ID also gives back any other host that it holds. */
static const json_t *find_or_claim(struct kk_scope *scope, gr_error *err)
{
    const char *provider_id = gr_get_text(scope->draft, "spec", "providerID");
    if (!*provider_id) {
        gr_add_finalizer(scope->draft, KK_FINALIZER);
        return claim(scope, err);
    }

    const json_t *instance = get_claimed(scope, provider_id, err);
    if (!instance || !gr_kk_give_back_others(scope, instance, err))
        return NULL;
    gr_add_finalizer(scope->draft, KK_FINALIZER);
    return instance;
}

static bool has_failed(const json_t *machine)
{
    const json_t *status = gr_get(machine, "status");
    return gr_is_set(gr_get(status, "failureReason")) || gr_is_set(gr_get(status, "failureMessage"));
}

static bool provision(struct kk_scope *scope, gr_error *err)
{
    if (has_failed(scope->draft))
        return gr_pass_wait(scope->pass, 0, "it has failed");

    const char *kk_cluster_name = gr_name_of(scope->kk_cluster);
    if (!gr_is_label_value(kk_cluster_name)) {
        gr_fail(err, GR_INVALID, "the name of KKCluster %s is too long for a label", kk_cluster_name);
        mark_unready(scope, BOOTSTRAP_FAILED, "Error", err->text);
        return gr_pass_give_up(scope->pass);
    }
    gr_set_text(scope->draft, kk_cluster_name, "metadata", "labels", KK_CLUSTER_LABEL);

    if (!gr_capi_is_infrastructure_ready(scope->cluster))
        return wait_for(scope, "WaitingForClusterInfrastructure");
    if (!*gr_get_text(scope->machine, "spec", "bootstrap", "dataSecretName"))
        return wait_for(scope, "WaitingForBootstrapData");

    const json_t *instance = find_or_claim(scope, err);
    if (!instance)
        return false;

    gr_error owning;
    bool is_owned = gr_kk_add_cluster_owner(scope, instance, &owning);
    bool is_mirrored = mirror(scope, instance, err);
    return gr_error_also(is_mirrored, err, is_owned, &owning);
}

static bool delete_instance(struct kk_scope *scope, const json_t *instance, gr_error *err)
{
    if (!gr_kube_remove(scope->kube, instance, err)) {
        mark_unready(scope, "DeletingFailed", "Warning", err->text);
        gr_kube_event(scope->kube, scope->draft, GR_WARNING, "FailedDelete", err->text);
        return gr_pass_retry_in(scope->pass, SHORT_WAIT);
    }

    gr_kube_event(scope->kube, scope->draft, GR_NORMAL, "SuccessfulCleaned",
                  gr_kube_format(scope->kube, "Deleted KKInstance %s", gr_name_of(instance)));
    return true;
}

/* The finalizer stays until the instances are gone, which is once KubeKey has cleaned their hosts. */
static bool release(struct kk_scope *scope, gr_error *err)
{
    if (!gr_has_finalizer(scope->draft, KK_FINALIZER))
        return true;
    const json_t *instances = gr_kk_list_own(scope, err);
    if (!instances)
        return false;

    if (json_array_size(instances) == 0) {
        mark_unready(scope, "Deleted", "Info", NULL);
        gr_remove_finalizer(scope->draft, KK_FINALIZER);
        return true;
    }

    mark_unready(scope, "Deleting", "Info", NULL);
    gr_each(instance, instances)
        if (!gr_is_deleting(instance) && !delete_instance(scope, instance, err))
            return false;
    return gr_pass_wait(scope->pass, SHORT_WAIT, "waiting for its KKInstance to go");
}

/* Reads the Machine, the Cluster and the KKCluster, as far as they exist. */
static bool find_relatives(struct kk_scope *scope, gr_error *err)
{
    const json_t *object = scope->pass->object;
    if (!gr_capi_find_owner(scope->kube, object, "Machine", &scope->machine, err))
        return false;
    const json_t *labelled = scope->machine ? scope->machine : object;
    if (!gr_capi_find_cluster(scope->kube, labelled, &scope->cluster, err))
        return false;
    if (gr_is_deleting(object) || !gr_capi_has_infrastructure(scope->cluster, "KKCluster"))
        return true;

    struct gr_ref ref = {
        .api_version = KK_API,
        .kind = "KKCluster",
        .namespace = gr_namespace_of(object),
        .name = gr_get_text(scope->cluster, "spec", "infrastructureRef", "name"),
    };
    return gr_kube_find(scope->kube, ref, &scope->kk_cluster, err);
}

/* The draft is saved after a failure too, since its conditions say what failed. */
static bool save_after(struct kk_scope *scope, bool succeeded, gr_error *err)
{
    gr_error saving;
    bool saved = gr_kk_save(scope, &saving);
    return gr_error_also(succeeded, err, saved, &saving);
}

bool gr_kk_reconcile(struct gr_pass *pass, gr_error *err)
{
    if (!gr_pass_manage_finalizers(pass, err))
        return false;

    struct kk_scope scope = {.pass = pass, .kube = pass->kube, .draft = gr_kube_draft(pass->kube, pass->object)};
    if (!find_relatives(&scope, err))
        return false;
    if (gr_capi_is_paused(scope.cluster, pass->object))
        return gr_pass_wait(pass, 0, "paused");
    if (gr_is_moving_away(pass->object))
        return gr_pass_let_move(pass, err);
    if (gr_is_deleting(pass->object))
        return save_after(&scope, release(&scope, err), err);

    /* This comes before any waiting, because the collector deletes an instance whose owners have stale uids. */
    if (!gr_kk_recover_instances(&scope, err))
        return false;
    if (!scope.machine)
        return gr_pass_wait(pass, 0, "waiting for its owner Machine");
    if (!scope.kk_cluster)
        return gr_pass_wait(pass, 0, "waiting for its %s", scope.cluster ? "KKCluster" : "Cluster");
    return save_after(&scope, provision(&scope, err), err);
}
