/* One CustomNodeResource for each Node. */
#include "cnr.h"

/* A Node that was made anew leaves its predecessor as an owner, and an object can have only one controller. */
static void remove_other_nodes(json_t *cnr, const json_t *node)
{
    json_t *owners = gr_edit_list(cnr, "metadata", "ownerReferences");
    for (size_t i = json_array_size(owners); i > 0; i--) {
        const json_t *owner = json_array_get(owners, i - 1);
        if (gr_is_of_kind(owner, "", "Node") && !gr_streq(gr_get_str(owner, "uid"), gr_uid_of(node)))
            json_array_remove(owners, i - 1);
    }
}

/* Labels that only the CNR has stay: the node agent sets its own. */
static void follow_node(json_t *cnr, const void *argument)
{
    const json_t *node = argument;
    gr_each_field(label, gr_get(node, "metadata", "labels"))
        gr_put(cnr, gr_share_new(label.value), "metadata", "labels", label.key);

    remove_other_nodes(cnr, node);
    gr_put_owner(cnr, gr_owner_reference_new(node, GR_CONTROLLER));
}

/* The node's agent may create it first. */
static const json_t *create_or_get(struct gr_pass *pass, const json_t *node, gr_error *err)
{
    json_auto_t *wanted = gr_object_new(cnr_named(pass->key.name));
    follow_node(wanted, node);
    const json_t *created = gr_kube_create(pass->kube, wanted, err);
    if (created || err->kind != GR_CONFLICT)
        return created;
    return gr_kube_get(pass->kube, gr_ref_of(wanted), err);
}

/* *cnr is NULL if there is none. */
static bool keep_in_step(struct gr_pass *pass, const json_t *node, const json_t **cnr, gr_error *err)
{
    if (gr_is_deleting(node) || gr_is_deleting(*cnr))
        return gr_pass_wait(pass, 0, "being deleted");
    if (!*cnr)
        *cnr = create_or_get(pass, node, err);
    if (!*cnr)
        return false;

    struct gr_edit edit = {.apply = follow_node, .argument = node};
    return gr_kube_edit(pass->kube, cnr, edit, err);
}

static bool reconcile_node(struct gr_pass *pass, gr_error *err)
{
    const json_t *cnr;
    if (!gr_kube_find(pass->kube, cnr_named(pass->key.name), &cnr, err))
        return false;
    return keep_in_step(pass, pass->object, &cnr, err);
}

/* The Node is read after the CNR, so its absence is newer than what gets deleted. */
static bool reconcile_cnr(struct gr_pass *pass, gr_error *err)
{
    struct gr_ref node_ref = {.api_version = "v1", .kind = "Node", .name = pass->key.name};
    const json_t *node;
    if (!gr_kube_find(pass->kube, node_ref, &node, err))
        return false;
    if (node)
        return keep_in_step(pass, node, &pass->object, err);

    if (!pass->object || gr_is_deleting(pass->object))
        return true;
    return gr_kube_remove(pass->kube, pass->object, err);
}

static bool node_changed(struct gr_pass *pass, GR_UNUSED gr_error *err)
{
    if (pass->gone)
        gr_pass_wake(pass, (struct gr_ref){CNR_API, CNR_PLURAL, .name = pass->key.name});
    return true;
}

static const struct gr_hook hooks[] = {
    /* Heartbeats come through nodes/status too, and must not reach us. */
    {GR_RECONCILES, "v1", "nodes", .run = reconcile_node,
     .status_condition = "object.metadata.?labels.orValue({}) != oldObject.metadata.?labels.orValue({})"},
    {GR_OBSERVES, "v1", "nodes", .run = node_changed},
    {GR_RECONCILES, CNR_API, CNR_PLURAL, .run = reconcile_cnr, .runs_when_gone = true},
    {0},
};

static const struct gr_right rights[] = {
    /* Delete too, since some clusters demand it of whoever sets an object's owners. */
    {CNR_GROUP, CNR_PLURAL, .verbs = "create patch delete"},
    {"", "nodes/finalizers", .verbs = "update"},
    {0},
};

const struct gr_handler gr_cnr_handler = {
    .name = "cnr",
    .summary = "a Katalyst CustomNodeResource for each Node, and calls for node agents",
    .hooks = hooks,
    .rights = rights,
    .operations = gr_cnr_operations,
};
