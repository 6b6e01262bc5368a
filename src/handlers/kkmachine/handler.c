/* The kkmachine handler's row, and the hooks that wake a KKMachine when something that it depends on changes. */
#include "kkmachine.h"

static struct gr_ref machines_beside(const struct gr_pass *pass, const char *name)
{
    return (struct gr_ref){KK_API, "kkmachines", pass->key.namespace, name};
}

static bool machine_changed(struct gr_pass *pass, GR_UNUSED gr_error *err)
{
    gr_pass_wake(pass, machines_beside(pass, gr_capi_get_infrastructure_name(pass->object, "KKMachine")));
    return true;
}

/* A KKMachine need not carry its cluster's label before its first pass, so ask its Machine. */
static bool wake_machines_of(struct gr_pass *pass, const char *cluster, gr_error *err)
{
    if (!gr_is_label_value(cluster))
        return true;

    json_auto_t *selector = json_pack("{s:{s:s}}", "matchLabels", GR_CLUSTER_NAME_LABEL, cluster);
    struct gr_ref of = {.api_version = GR_CAPI, .kind = "Machine", .namespace = pass->key.namespace};
    const json_t *machines = gr_kube_list(pass->kube, of, selector, err);
    if (!machines)
        return false;

    gr_each(machine, machines)
        gr_pass_wake(pass, machines_beside(pass, gr_capi_get_infrastructure_name(machine, "KKMachine")));
    return true;
}

static bool cluster_changed(struct gr_pass *pass, gr_error *err)
{
    if (!gr_capi_has_infrastructure(pass->object, "KKCluster"))
        return true;
    return wake_machines_of(pass, pass->key.name, err);
}

static bool wake_labelled(struct gr_pass *pass, const char *kk_cluster, gr_error *err)
{
    return gr_pass_wake_labelled(pass, machines_beside(pass, NULL), KK_CLUSTER_LABEL, kk_cluster, err);
}

static bool kk_cluster_changed(struct gr_pass *pass, gr_error *err)
{
    const char *cluster = gr_capi_get_cluster_name(pass->object);
    if (cluster)
        return wake_machines_of(pass, cluster, err);
    return wake_labelled(pass, pass->key.name, err);
}

/* A host that has come free concerns every machine that waits for one. So does a restored instance with no owner. */
static bool instance_changed(struct gr_pass *pass, gr_error *err)
{
    const json_t *owner = gr_get_owner(pass->object, GR_CAPI_INFRASTRUCTURE, "KKMachine");
    gr_pass_wake(pass, machines_beside(pass, gr_get_str(owner, "name")));
    if (owner && !pass->gone)
        return true;
    return wake_labelled(pass, gr_get_label(pass->object, KK_CLUSTER_LABEL), err);
}

static bool mutate_machine(struct gr_review *review, gr_error *err)
{
    if (!gr_review_add_finalizers(review, err))
        return false;
    return gr_kk_default_machine(review, err);
}

static const struct gr_hook hooks[] = {
    {GR_MUTATES, KK_API, "kkmachines", .admit = mutate_machine, .project = gr_project_for_finalizers},
    {GR_MUTATES, KK_API, "kkmachinetemplates", .admit = gr_kk_default_machine},
    {GR_MUTATES, KK_API, "kkclusters", .admit = gr_kk_default_cluster},
    {GR_VALIDATES, KK_API, "kkmachines", .admit = gr_kk_validate_machine},
    {GR_VALIDATES, KK_API, "kkmachinetemplates", .admit = gr_kk_validate_machine},
    {GR_VALIDATES, KK_API, "kkclusters", .admit = gr_kk_validate_cluster},
    {GR_RECONCILES, KK_API, "kkmachines", .run = gr_kk_reconcile, .status_condition = "true",
     .finalizers = GR_STRINGS(KK_FINALIZER)},
    {GR_OBSERVES, GR_CAPI, "machines", .run = machine_changed},
    {GR_OBSERVES, GR_CAPI, "clusters", .run = cluster_changed, .status_condition = GR_CAPI_BECAME_READY},
    {GR_OBSERVES, KK_API, "kkclusters", .run = kk_cluster_changed},
    {GR_OBSERVES, KK_API, "kkinstances", .run = instance_changed, .status_condition = "true"},
    {0},
};

static const struct gr_right rights[] = {
    {GR_CAPI_GROUP, "machines", .verbs = "list"},
    {GR_CAPI_INFRASTRUCTURE, "kkmachines kkmachines/status", .verbs = "patch"},
    {GR_CAPI_INFRASTRUCTURE, "kkmachines/finalizers", .verbs = "update"},
    {GR_CAPI_INFRASTRUCTURE, "kkinstances", .verbs = "list create patch delete"},
    {"", "secrets", .verbs = "get"},
    {"", "events", .verbs = "create"},
    {0},
};

const struct gr_handler gr_kkmachine_handler = {
    .name = "kkmachine",
    .summary = "a host of its KKCluster for each KubeKey KKMachine",
    .hooks = hooks,
    .rights = rights,
};
