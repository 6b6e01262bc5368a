/* A rule's effects, in a pass. An error never removes anything. */
#include <grapnel/capi/cluster.h>
#include <grapnel/kube/condition.h>

#include "policy/policy.h"

static bool find_paused(struct gr_pass *pass, bool *paused, gr_error *err)
{
    bool is_cluster = gr_streq(pass->key.group, GR_CAPI_GROUP) && gr_streq(pass->key.resource, "clusters");
    const json_t *cluster = is_cluster ? pass->object : NULL;
    bool ok = is_cluster || !*pass->key.namespace || gr_capi_find_cluster(pass->kube, pass->object, &cluster, err) ||
              err->kind == GR_NO_KIND;
    *paused = gr_capi_is_paused(cluster, pass->object);
    return ok;
}

static json_t *with_status_new(const json_t *object, const json_t *from)
{
    json_t *mixed = gr_json_copy(object);
    gr_put(mixed, gr_json_copy(gr_get(from, "status")), "status");
    return mixed;
}

/* Tries the effects again on their own result, as the next pass would find it. */
static bool check_settles(struct gr_pass *pass, const struct gr_target *target, const struct wishes *wishes,
                          gr_error *err)
{
    if (gr_json_equal(wishes->object, pass->object))
        return true;
    json_auto_t *next = gr_json_copy(wishes->object);
    gr_set_text(next, gr_kube_format(pass->kube, "%s1", gr_version_of(next)), "metadata", "resourceVersion");
    gr_cleanup(gr_wishes_free) struct wishes again = {0};
    if (!gr_rule_wishes(pass->unit, pass->kube, target, next, &again, err))
        return false;
    gr_each(wish, wishes->children)
        if (!gr_is_among_children(gr_get(wish, "object"), again.children))
            return gr_fail(err, GR_INVALID, "its change to the object would remove the %s that it creates",
                           gr_describe(gr_ref_of(gr_get(wish, "object"))).text) ||
                   gr_pass_give_up(pass);
    return gr_json_equal(again.object, next) ||
           gr_fail(err, GR_INVALID, "its effects would change the object on every pass, without end") ||
           gr_pass_give_up(pass);
}

/* The server drops whatever a CRD's schema does not describe, and reports success. */
static bool check_conditions_were_kept(const json_t *wanted, const json_t *stored, gr_error *err)
{
    gr_each(condition, gr_get(wanted, "status", "conditions")) {
        const char *type = gr_get_str(condition, "type");
        if (type && !gr_get_condition(gr_get(stored, "status", "conditions"), type))
            return gr_fail(err, GR_INVALID, "the API server dropped condition %s; add status.conditions to the "
                                            "schema of %s",
                           type, gr_kind_of(stored));
    }
    return true;
}

static bool change_status(struct gr_pass *pass, const json_t *wanted, gr_error *err)
{
    struct gr_resource resource;
    if (!gr_kube_discover(pass->kube, gr_ref_of(pass->object), &resource, err))
        return false;
    if (!resource.has_status)
        return gr_fail(err, GR_INVALID, "%s has no status subresource; if it has a CRD, add subresources: {status: {}}",
                       resource.kind);

    json_auto_t *status_part = with_status_new(pass->object, wanted);
    if (!gr_kube_replace(pass->kube, &pass->object, status_part, "status", err))
        return false;
    return check_conditions_were_kept(wanted, pass->object, err);
}

static bool change_trigger(struct gr_pass *pass, const json_t *wanted, gr_error *err)
{
    const json_t *before = pass->object;
    if (gr_json_equal(wanted, before))
        return true;

    json_auto_t *main_part = with_status_new(wanted, before);
    if (!gr_kube_replace(pass->kube, &pass->object, main_part, NULL, err))
        return false;
    if (gr_json_equal(gr_get(wanted, "status"), gr_get(before, "status")))
        return true;
    return change_status(pass, wanted, err);
}

bool gr_rule_reconcile(struct gr_pass *pass, gr_error *err)
{
    if (!pass->object)
        return gr_children_prune(pass, NULL, err);
    if (pass->exempt || gr_is_deleting(pass->object))
        return true;
    struct gr_group_version type = gr_split_api_version(gr_api_version_of(pass->object));
    struct gr_key key = pass->key;
    struct gr_target target = {key.group, type.version, key.resource, "", key.namespace, key.name,
                               .operations = GR_ANY_OPERATION};
    gr_cleanup(gr_wishes_free) struct wishes wishes = {0};
    bool paused;
    if (!find_paused(pass, &paused, err))
        return false;
    if (paused)
        return gr_pass_wait(pass, 0, "paused");
    if (!gr_rule_wishes(pass->unit, pass->kube, &target, pass->object, &wishes, err) ||
        !check_settles(pass, &target, &wishes, err) || !gr_children_ensure(pass, wishes.children, err) ||
        !change_trigger(pass, wishes.object, err) || !gr_children_prune(pass, wishes.children, err))
        return false;
    pass->back_off = wishes.obstacle != NULL;
    return !wishes.obstacle || gr_pass_wait(pass, 0, "%s", wishes.obstacle);
}
