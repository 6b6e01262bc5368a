/* A pass of a policy's effects over one trigger. Pruning comes last, so an error never removes anything. */
#include <grapnel/capi/cluster.h>
#include <grapnel/kube/condition.h>

#include "effects.h"

/* Cluster API pauses an object by an annotation, or through the Cluster that it belongs to. */
static bool find_is_paused(struct gr_pass *pass, bool *is_paused, gr_error *err)
{
    const json_t *cluster = NULL;
    if (gr_streq(pass->key.group, GR_CAPI_GROUP) && gr_streq(pass->key.resource, "clusters")) {
        cluster = pass->object;
    } else if (*pass->key.namespace) {
        bool could_look = gr_capi_find_cluster(pass->kube, pass->object, &cluster, err);
        if (!could_look && err->kind != GR_NO_KIND) /* most clusters have no Cluster API */
            return false;
    }

    *is_paused = gr_capi_is_paused(cluster, pass->object);
    return true;
}

static struct gr_target get_target(const struct gr_pass *pass, const char *version)
{
    return (struct gr_target){
        .group = pass->key.group,
        .version = version,
        .resource = pass->key.resource,
        .subresource = "",
        .namespace = pass->key.namespace,
        .name = pass->key.name,
        .operations = GR_ANY_OPERATION,
    };
}

/* Writing the trigger starts another pass. This tries the effects on their own result, as that pass would find it,
 * and fails if it would undo or repeat the work of this one. */
static bool check_settles(struct gr_pass *pass, const struct gr_target *target, const struct gr_desired_state *state,
                          gr_error *err)
{
    if (gr_json_equal(state->trigger, pass->object))
        return true;

    json_auto_t *written = gr_json_copy(state->trigger);
    const char *another_version = gr_kube_format(pass->kube, "%s1", gr_version_of(written));
    gr_set_text(written, another_version, "metadata", "resourceVersion");

    gr_auto_desired_state next = {0};
    if (!gr_compute_desired_state(pass->unit, pass->kube, target, written, &next, err))
        return false;

    gr_each_of(child, state->children, state->child_count) {
        if (gr_is_desired_child(&next, child->object))
            continue;
        gr_fail(err, GR_INVALID, "its change to the object would remove the %s that it creates",
                gr_describe(gr_ref_of(child->object)).text);
        return gr_pass_give_up(pass);
    }

    if (!gr_json_equal(next.trigger, written)) {
        gr_fail(err, GR_INVALID, "its effects would change the object on every pass, without end");
        return gr_pass_give_up(pass);
    }
    return true;
}

static json_t *copy_with_status_of(const json_t *object, const json_t *other)
{
    json_t *copy = gr_json_copy(object);
    gr_put(copy, gr_json_copy(gr_get(other, "status")), "status");
    return copy;
}

/* The server drops whatever a CRD's schema does not describe, and reports success. */
static bool check_conditions_were_kept(const json_t *desired, const json_t *stored, gr_error *err)
{
    gr_each(condition, gr_get(desired, "status", "conditions")) {
        const char *type = gr_get_str(condition, "type");
        if (type && !gr_get_condition(gr_get(stored, "status", "conditions"), type))
            return gr_fail(err, GR_INVALID,
                           "the API server dropped condition %s; add status.conditions to the schema of %s", type,
                           gr_kind_of(stored));
    }
    return true;
}

static bool update_status(struct gr_pass *pass, const json_t *desired, gr_error *err)
{
    struct gr_resource resource;
    if (!gr_kube_discover(pass->kube, gr_ref_of(pass->object), &resource, err))
        return false;
    if (!resource.has_status)
        return gr_fail(err, GR_INVALID, "%s has no status subresource; if it has a CRD, add subresources: {status: {}}",
                       resource.kind);

    json_auto_t *status_part = copy_with_status_of(pass->object, desired);
    if (!gr_kube_replace(pass->kube, &pass->object, status_part, "status", err))
        return false;
    return check_conditions_were_kept(desired, pass->object, err);
}

/* The status is a subresource, so it takes a write of its own. */
static bool update_trigger(struct gr_pass *pass, const json_t *desired, gr_error *err)
{
    const json_t *before = pass->object;
    if (gr_json_equal(desired, before))
        return true;

    json_auto_t *main_part = copy_with_status_of(desired, before);
    if (!gr_kube_replace(pass->kube, &pass->object, main_part, NULL, err))
        return false;
    if (gr_json_equal(gr_get(desired, "status"), gr_get(before, "status")))
        return true;
    return update_status(pass, desired, err);
}

static bool run_effects(struct gr_pass *pass, gr_error *err)
{
    struct gr_group_version type = gr_split_api_version(gr_api_version_of(pass->object));
    struct gr_target target = get_target(pass, type.version);

    gr_auto_desired_state state = {0};
    if (!gr_compute_desired_state(pass->unit, pass->kube, &target, pass->object, &state, err))
        return false;
    if (!check_settles(pass, &target, &state, err))
        return false;

    if (!gr_children_ensure(pass, &state, err))
        return false;
    if (!update_trigger(pass, state.trigger, err))
        return false;
    if (!gr_children_prune(pass, &state, err))
        return false;

    /* Nothing tells us when the owner appears, so look again later. */
    if (state.missing_owner) {
        pass->back_off = true;
        return gr_pass_wait(pass, 0, "%s", state.missing_owner);
    }
    return true;
}

bool gr_policy_reconcile(struct gr_pass *pass, gr_error *err)
{
    /* The garbage collector removes the children that a deleted trigger owned. This is for those that it could not. */
    if (!pass->object) {
        struct gr_desired_state nothing = {0};
        return gr_children_prune(pass, &nothing, err);
    }
    if (pass->exempt || gr_is_deleting(pass->object))
        return true;

    bool is_paused;
    if (!find_is_paused(pass, &is_paused, err))
        return false;
    if (is_paused)
        return gr_pass_wait(pass, 0, "paused");

    return run_effects(pass, err);
}
