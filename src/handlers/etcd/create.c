/* Makes a member's three objects. They share one name, recorded first, so that any pass
 * can finish what another began. */
#include <grapnel/capi/template.h>

#include "etcd.h"

static struct gr_ref template_of(const struct etcd *e, const json_t *intent)
{
    const json_t *template = gr_get(intent, "template");
    return (struct gr_ref){
        gr_api_version_of(template), gr_kind_of(template), gr_namespace_of(e->as_read), gr_get_text(template, "name")};
}

static json_t *clone_new(struct etcd *e, struct gr_ref ref, const char *name, gr_error *err)
{
    const json_t *template = gr_kube_get(e->kube, ref, err);
    json_auto_t *labels = gr_etcd_labels_new(e);
    struct gr_clone how = {ref.namespace, name, e->cluster_name, e->as_read, .labels = labels};
    return template ? gr_capi_clone_new(template, how, err) : NULL;
}

static json_t *labelled_new(const struct etcd *e, const char *api_version, const char *kind, const char *name,
                            enum gr_ownership ownership)
{
    json_t *object = gr_object_new((struct gr_ref){api_version, kind, gr_namespace_of(e->as_read), name});
    gr_put(object, gr_etcd_labels_new(e), "metadata", "labels");
    gr_put_owner(object, gr_owner_reference_new(e->as_read, ownership));
    return object;
}

/* Takes object. One that exists will do, if it is ours. */
static const json_t *ensure(struct etcd *e, json_t *object, gr_error *err)
{
    json_auto_t *wanted = object;
    const json_t *stored = gr_kube_create(e->kube, wanted, err);
    if (!stored && err->kind == GR_CONFLICT)
        stored = gr_kube_get(e->kube, gr_ref_of(wanted), err);
    if (!stored || gr_etcd_has_our_labels(e, stored))
        return stored;
    gr_fail(err, GR_INVALID, "%s exists and is not ours", gr_describe(gr_ref_of(stored)).text);
    return NULL;
}

static bool create_the_rest(struct etcd *e, const json_t *intent, const json_t *infrastructure, gr_error *err)
{
    const char *name = gr_get_text(intent, "create"), *capi = gr_api_version_of(e->cluster);
    const json_t *spec = gr_get(e->as_read, "spec", "etcdadmConfigSpec");
    /* Plain owners, since Cluster API makes the Machine their controller. */
    json_t *wanted = labelled_new(e, ETCD_CONFIG_API, "EtcdadmConfig", name, GR_PLAIN_OWNER);
    gr_put(wanted, spec ? gr_json_copy(spec) : json_object(), "spec");
    const json_t *config = ensure(e, wanted, err);
    if (!config)
        return false;
    json_t *machine = labelled_new(e, capi, "Machine", name, GR_CONTROLLER);
    gr_set_text(machine, e->cluster_name, "spec", "clusterName");
    gr_put(machine, gr_capi_reference_new(capi, infrastructure), "spec", "infrastructureRef");
    gr_put(machine, gr_capi_reference_new(capi, config), "spec", "bootstrap", "configRef");
    gr_set_text(machine, gr_get_str(intent, "failureDomain"), "spec", "failureDomain");
    const json_t *stored = ensure(e, machine, err);
    if (!stored)
        return false;
    return gr_etcd_add_member(e, stored, err); /* so that this pass puts it in the roster */
}

static const json_t *begin(struct etcd *e, gr_error *err)
{
    struct gr_ref template = gr_etcd_template_ref(e);
    struct gr_name name;
    if (!gr_generate_name(gr_kube_format(e->kube, "%s-", gr_name_of(e->as_read)), &name, err))
        return NULL;
    json_auto_t *clone = clone_new(e, template, name.text, err);
    if (!clone && !gr_etcd_report(e, "TemplateUnusable", err))
        return NULL;
    return gr_etcd_record(e,
                          json_pack("{s:s, s:{s:s, s:s, s:s}, s:{s:s, s:s}, s:s*}",
                                    "create", name.text,
                                    "template", "apiVersion", template.api_version, "kind", template.kind, "name",
                                    template.name,
                                    "clone", "apiVersion", gr_api_version_of(clone), "kind", gr_kind_of(clone),
                                    "failureDomain", gr_etcd_choose_domain(e)),
                          err);
}

static bool complete(struct etcd *e, const json_t *intent, const json_t *infrastructure, gr_error *err)
{
    const char *name = gr_get_text(intent, "create");
    /* Of two passes, one giving the member up and one going on with it, only the first to write succeeds. */
    json_t *marked = gr_kube_draft(e->kube, intent);
    gr_put(marked, json_true(), "cloned");
    if (!gr_get_bool(intent, "cloned") && !gr_etcd_exchange(e, intent, INTENT, marked, err))
        return false;
    if (!gr_etcd_confirm(e, marked, err)) {
        if (err->kind != GR_CONFLICT)
            return false;
        /* Another pass made the Machine or gave up before our clone came, or the EtcdadmCluster is going. */
        return gr_etcd_withdraw(e, gr_ref_of(infrastructure), err);
    }

    if (!create_the_rest(e, marked, infrastructure, err))
        return gr_etcd_report(e, "MachineCreationFailed", err);
    gr_kube_event(e->kube, e->as_read, GR_NORMAL, "MachineCreated",
                  gr_kube_format(e->kube, "Created Machine %s", name));
    if (!gr_etcd_drop(e, marked, err))
        return false;
    return gr_pass_wait(e->pass, 0, "created Machine %s", name);
}

static bool has_template_changed(const struct etcd *e, const json_t *intent)
{
    return !gr_is_same_object(template_of(e, intent), gr_etcd_template_ref(e));
}

static bool finish(struct etcd *e, const json_t *intent, gr_error *err)
{
    struct gr_ref ref = gr_etcd_clone_ref(e, intent);
    const json_t *clone;
    if (!gr_kube_find(e->kube, ref, &clone, err)) {
        bool is_lasting = err->kind == GR_NO_KIND || err->kind == GR_FORBIDDEN;
        if (is_lasting && has_template_changed(e, intent))
            return gr_etcd_abandon(e, intent, err);
        return gr_etcd_report(e, "MachineCreationFailed", err);
    }
    if (clone && !gr_etcd_has_our_labels(e, clone)) /* the intent was copied from another EtcdadmCluster */
        return gr_etcd_abandon(e, intent, err);
    if (clone)
        return complete(e, intent, clone, err);
    if (has_template_changed(e, intent))
        return gr_etcd_abandon(e, intent, err);

    json_t *wanted = clone_new(e, template_of(e, intent), ref.name, err);
    if (wanted)
        clone = ensure(e, wanted, err);
    if (!clone)
        return gr_etcd_report(e, "MachineCreationFailed", err);
    return complete(e, intent, clone, err);
}

/* Every new member comes through here, whether for a scale, a roll or a resumed intent.
 * Returns whether it has to wait, and then says why in a condition. */
static bool must_wait(struct etcd *e)
{
    const struct member *joining = gr_etcd_get_oldest(e, OWNED, JOINED | DELETING);
    if (joining)
        return gr_etcd_block(e, "WaitingForMember", "waiting for %s to join", gr_name_of(joining->machine));

    size_t members = gr_etcd_count(e, 0, DELETING);
    if (members && gr_etcd_count(e, HEALTHY, 0) <= members / 2)
        return gr_etcd_block(e, "NoQuorum", "no member can join while a majority is not healthy");

    /* A member votes from the moment it is added. Beside a voter that is down, a slow start would cost the quorum. */
    const struct member *down = gr_etcd_get_oldest(e, JOINED, HEALTHY | DELETING);
    if (down)
        return gr_etcd_block(e, "WaitingForMember", "no member can join until %s is healthy or has been removed",
                             gr_name_of(down->machine));

    if (e->member_count && !gr_etcd_is_handed_over(e))
        return gr_etcd_block(e, "WaitingForHandOver", "a new member would start an etcd cluster of its own, "
                                                      "since the Cluster's etcd is not marked as initialised");
    return false;
}

bool gr_etcd_create(struct etcd *e, const json_t *intent, gr_error *err)
{
    if (must_wait(e))
        return true;

    /* An EtcdadmCluster that is applied anew looks like a new one, though its Machines may be about to be restored. */
    const char *running = NULL;
    if (!e->member_count && !gr_etcd_find_published(e, &running, err))
        return false;
    if (running)
        return gr_etcd_block(e, "EtcdExists", "this Cluster's etcd still answers at %s; restore its Machines, "
                                              "or delete Secret %s-etcd-init to start an empty one",
                             running, e->cluster_name);

    if (!intent)
        intent = begin(e, err);
    if (!intent)
        return false;
    return finish(e, intent, err);
}
