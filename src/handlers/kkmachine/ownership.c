/* Which KKInstance is a machine's own. The controller's uid says so until a restore changes every uid, and most
 * often drops the owners too. So each instance also carries a mark, NAMESPACE/MACHINE/HOST, which a restore in place
 * keeps true, and a copy under any other name does not. */
#include "kkmachine.h"

static const char *mark_for(const struct kk_scope *scope, const json_t *instance)
{
    return gr_kube_format(scope->kube, "%s/%s/%s", scope->pass->key.namespace, scope->pass->key.name,
                          gr_name_of(instance));
}

void gr_kk_make_own(const struct kk_scope *scope, json_t *instance)
{
    gr_set_text(instance, mark_for(scope, instance), "metadata", "annotations", KK_MARK);
    if (!gr_is_controlled_by(instance, scope->pass->object))
        gr_put_owner(instance, gr_owner_reference_new(scope->pass->object, GR_CONTROLLER));
}

const char *gr_kk_get_host(const json_t *machine)
{
    return gr_capi_get_instance_id(gr_get_str(machine, "spec", "providerID"));
}

const json_t *gr_kk_list_machines(struct kk_scope *scope, gr_error *err)
{
    struct gr_ref machines = {.api_version = KK_API, .kind = "KKMachine", .namespace = scope->pass->key.namespace};
    return gr_kube_list(scope->kube, machines, NULL, err);
}

static bool has_our_name(const struct kk_scope *scope, const json_t *reference)
{
    return gr_is_of_kind(reference, GR_CAPI_INFRASTRUCTURE, "KKMachine") &&
           gr_streq(gr_get_str(reference, "name"), scope->pass->key.name);
}

/* By its provider ID, or if it was backed up in the middle of its claim, by its intent. */
static bool machine_names(const json_t *machine, const json_t *instance)
{
    const char *host = gr_kk_get_host(machine);
    if (host)
        return gr_streq(host, gr_name_of(instance));
    return gr_streq(gr_get_annotation(machine, KK_INTENT), gr_name_of(instance)) &&
           gr_streq(gr_get_label(machine, KK_CLUSTER_LABEL), gr_get_label(instance, KK_CLUSTER_LABEL));
}

static bool is_only_one_to_name(struct kk_scope *scope, const json_t *instance, bool *is_only, gr_error *err)
{
    const json_t *machines = gr_kk_list_machines(scope, err);
    if (!machines)
        return false;

    *is_only = true;
    gr_each(other, machines)
        if (!gr_streq(gr_name_of(other), scope->pass->key.name) &&
            gr_streq(gr_kk_get_host(other), gr_name_of(instance)))
            *is_only = false;
    return true;
}

bool gr_kk_is_own(struct kk_scope *scope, const json_t *instance, bool *is_own, gr_error *err)
{
    *is_own = gr_is_controlled_by(instance, scope->pass->object);
    if (*is_own)
        return true;
    const json_t *controller = gr_get_controller(instance);
    if (controller && !has_our_name(scope, controller))
        return true;

    const char *mark = gr_get_annotation(instance, KK_MARK);
    if (mark) {
        *is_own = gr_streq(mark, mark_for(scope, instance));
        return true;
    }

    /* KubeKey and the first release left no mark. */
    if (!machine_names(scope->pass->object, instance))
        return true;
    if (controller) {
        *is_own = true;
        return true;
    }
    return is_only_one_to_name(scope, instance, is_own, err);
}

bool gr_kk_fail_as_not_own(const json_t *instance, gr_error *err)
{
    const char *name = gr_name_of(instance);
    const char *mark = gr_get_annotation(instance, KK_MARK);
    const json_t *controller = gr_get_controller(instance);
    if (controller)
        return gr_fail(err, GR_NOT_FOUND, "KKInstance %s now belongs to %s", name, gr_get_text(controller, "name"));
    if (mark)
        return gr_fail(err, GR_NOT_FOUND, "KKInstance %s is another machine's: its " KK_MARK " is %s", name, mark);
    return gr_fail(err, GR_NOT_FOUND, "KKInstance %s has no owner, and another KKMachine names it too", name);
}

const json_t *gr_kk_keep_own(struct kk_scope *scope, const json_t *instances, gr_error *err)
{
    json_t *own = gr_put_in_session(scope->kube, json_array());
    gr_each(instance, instances) {
        bool is_own;
        if (!gr_kk_is_own(scope, instance, &is_own, err))
            return NULL;
        if (is_own)
            json_array_append(own, instance);
    }
    return gr_or_no_memory(own, err);
}

const json_t *gr_kk_list_own(struct kk_scope *scope, gr_error *err)
{
    const json_t *all = gr_kube_list(scope->kube, gr_kk_instance_ref(scope, NULL), NULL, err);
    if (!all)
        return NULL;
    return gr_kk_keep_own(scope, all, err);
}

bool gr_kk_recover_instances(struct kk_scope *scope, gr_error *err)
{
    scope->own_instances = gr_kk_list_own(scope, err);
    if (!scope->own_instances)
        return false;

    gr_each(listed, scope->own_instances) {
        const json_t *instance = listed;
        if (gr_is_deleting(instance))
            continue;
        json_auto_t *owned = gr_json_copy(instance);
        gr_kk_make_own(scope, owned);
        if (!gr_kube_replace(scope->kube, &instance, owned, NULL, err))
            return gr_wrap(err, "take back its KKInstance");
    }
    return true;
}
