/* Makes a member's three objects. They share one name, recorded first, so that any pass
 * can finish what another began. */
#include <grapnel/capi/template.h>

#include "etcd.h"

static struct gr_ref template_of(const struct etcd *etcd, const json_t *intent)
{
    const json_t *template = gr_get(intent, "template");
    return (struct gr_ref){
        .api_version = gr_api_version_of(template),
        .kind = gr_kind_of(template),
        .namespace = gr_namespace_of(etcd->as_read),
        .name = gr_get_text(template, "name"),
    };
}

static json_t *clone_new(struct etcd *etcd, struct gr_ref template_ref, const char *name, gr_error *err)
{
    const json_t *template = gr_kube_get(etcd->kube, template_ref, err);
    if (!template)
        return NULL;

    json_auto_t *labels = gr_etcd_labels_new(etcd);
    struct gr_clone how = {
        .namespace = template_ref.namespace,
        .name = name,
        .cluster_name = etcd->cluster_name,
        .owner = etcd->as_read,
        .labels = labels,
    };
    return gr_capi_clone_new(template, how, err);
}

static json_t *labelled_new(const struct etcd *etcd, const char *api_version, const char *kind, const char *name,
                            enum gr_ownership ownership)
{
    json_t *object = gr_object_new((struct gr_ref){api_version, kind, gr_namespace_of(etcd->as_read), name});
    gr_put(object, gr_etcd_labels_new(etcd), "metadata", "labels");
    gr_put_owner(object, gr_owner_reference_new(etcd->as_read, ownership));
    return object;
}

/* Takes object. One that exists will do, if it is ours. */
static const json_t *ensure(struct etcd *etcd, json_t *object, gr_error *err)
{
    json_auto_t *wanted = object;
    const json_t *stored = gr_kube_create(etcd->kube, wanted, err);
    if (!stored && err->kind == GR_CONFLICT)
        stored = gr_kube_get(etcd->kube, gr_ref_of(wanted), err);
    if (!stored || gr_etcd_has_our_labels(etcd, stored))
        return stored;
    gr_fail(err, GR_INVALID, "%s exists and is not ours", gr_describe(gr_ref_of(stored)).text);
    return NULL;
}

static json_t *config_new(const struct etcd *etcd, const char *name)
{
    /* A plain owner, since Cluster API makes the Machine its controller. */
    json_t *config = labelled_new(etcd, ETCD_CONFIG_API, "EtcdadmConfig", name, GR_PLAIN_OWNER);
    const json_t *spec = gr_get(etcd->as_read, "spec", "etcdadmConfigSpec");
    gr_put(config, spec ? gr_json_copy(spec) : json_object(), "spec");
    return config;
}

static json_t *machine_new(const struct etcd *etcd, const json_t *intent, const json_t *clone, const json_t *config)
{
    const char *api_version = gr_api_version_of(etcd->cluster);
    json_t *machine = labelled_new(etcd, api_version, "Machine", gr_get_text(intent, "create"), GR_CONTROLLER);
    gr_set_text(machine, etcd->cluster_name, "spec", "clusterName");
    gr_put(machine, gr_capi_reference_new(api_version, clone), "spec", "infrastructureRef");
    gr_put(machine, gr_capi_reference_new(api_version, config), "spec", "bootstrap", "configRef");
    gr_set_text(machine, gr_get_str(intent, "failureDomain"), "spec", "failureDomain");
    return machine;
}

static bool create_config_and_machine(struct etcd *etcd, const json_t *intent, const json_t *clone, gr_error *err)
{
    const json_t *config = ensure(etcd, config_new(etcd, gr_get_text(intent, "create")), err);
    if (!config)
        return false;
    const json_t *machine = ensure(etcd, machine_new(etcd, intent, clone, config), err);
    if (!machine)
        return false;

    return gr_etcd_add_member(etcd, machine, err); /* so that this pass puts it in the roster */
}

/* Chooses a name for a new member, and records the intent to create it. */
static const json_t *record_intent(struct etcd *etcd, gr_error *err)
{
    struct gr_name name;
    if (!gr_generate_name(gr_kube_format(etcd->kube, "%s-", gr_name_of(etcd->as_read)), &name, err))
        return NULL;

    /* This clone is not stored. It shows that the template is usable, and what kind it makes. */
    struct gr_ref template = gr_etcd_template_ref(etcd);
    json_auto_t *clone = clone_new(etcd, template, name.text, err);
    if (!clone) {
        gr_etcd_report(etcd, "TemplateUnusable", err);
        return NULL;
    }

    json_t *intent = json_pack("{s:s, s:{s:s, s:s, s:s}, s:{s:s, s:s}, s:s*}",
                               "create", name.text,
                               "template", "apiVersion", template.api_version, "kind", template.kind,
                               "name", template.name,
                               "clone", "apiVersion", gr_api_version_of(clone), "kind", gr_kind_of(clone),
                               "failureDomain", gr_etcd_choose_domain(etcd));
    return gr_etcd_record(etcd, intent, err);
}

static bool continue_from_clone(struct etcd *etcd, const json_t *intent, const json_t *clone, gr_error *err)
{
    /* Of two passes, one giving the member up and one going on with it, only the first to write succeeds. */
    json_t *marked = gr_kube_draft(etcd->kube, intent);
    gr_put(marked, json_true(), "cloned");
    if (!gr_get_bool(intent, "cloned") && !gr_etcd_exchange(etcd, intent, INTENT, marked, err))
        return false;

    if (!gr_etcd_confirm(etcd, marked, err)) {
        if (err->kind != GR_CONFLICT)
            return false;
        /* Another pass made the Machine or gave up before our clone came, or the EtcdadmCluster is going. */
        return gr_etcd_withdraw(etcd, gr_ref_of(clone), err);
    }

    if (!create_config_and_machine(etcd, marked, clone, err))
        return gr_etcd_report(etcd, "MachineCreationFailed", err);

    const char *name = gr_get_text(intent, "create");
    gr_kube_event(etcd->kube, etcd->as_read, GR_NORMAL, "MachineCreated",
                  gr_kube_format(etcd->kube, "Created Machine %s", name));
    if (!gr_etcd_drop(etcd, marked, err))
        return false;
    return gr_pass_wait(etcd->pass, 0, "created Machine %s", name);
}

static bool has_template_changed(const struct etcd *etcd, const json_t *intent)
{
    return !gr_is_same_object(template_of(etcd, intent), gr_etcd_template_ref(etcd));
}

static bool carry_out_intent(struct etcd *etcd, const json_t *intent, gr_error *err)
{
    struct gr_ref ref = gr_etcd_clone_ref(etcd, intent);
    const json_t *clone;
    if (!gr_kube_find(etcd->kube, ref, &clone, err)) {
        bool is_lasting = err->kind == GR_NO_KIND || err->kind == GR_FORBIDDEN;
        if (is_lasting && has_template_changed(etcd, intent))
            return gr_etcd_abandon(etcd, intent, err);
        return gr_etcd_report(etcd, "MachineCreationFailed", err);
    }
    if (clone && !gr_etcd_has_our_labels(etcd, clone)) /* the intent was copied from another EtcdadmCluster */
        return gr_etcd_abandon(etcd, intent, err);
    if (clone)
        return continue_from_clone(etcd, intent, clone, err);
    if (has_template_changed(etcd, intent))
        return gr_etcd_abandon(etcd, intent, err);

    json_t *wanted = clone_new(etcd, template_of(etcd, intent), ref.name, err);
    if (wanted)
        clone = ensure(etcd, wanted, err);
    if (!clone)
        return gr_etcd_report(etcd, "MachineCreationFailed", err);
    return continue_from_clone(etcd, intent, clone, err);
}

/* Every new member comes through here, whether for a scale, a roll or a resumed intent.
 * Returns whether it has to wait, and then says why in a condition. */
static bool must_wait(struct etcd *etcd)
{
    const struct member *joining = gr_etcd_get_oldest(etcd, OWNED, JOINED | DELETING);
    if (joining)
        return gr_etcd_block(etcd, "WaitingForMember", "waiting for %s to join", gr_name_of(joining->machine));

    size_t members = gr_etcd_count(etcd, 0, DELETING);
    if (members && gr_etcd_count(etcd, HEALTHY, 0) <= members / 2)
        return gr_etcd_block(etcd, "NoQuorum", "no member can join while a majority is not healthy");

    /* A member votes from the moment it is added. Beside a voter that is down, a slow start would cost the quorum. */
    const struct member *down = gr_etcd_get_oldest(etcd, JOINED, HEALTHY | DELETING);
    if (down)
        return gr_etcd_block(etcd, "WaitingForMember", "no member can join until %s is healthy or has been removed",
                             gr_name_of(down->machine));

    if (etcd->member_count && !gr_etcd_is_handed_over(etcd))
        return gr_etcd_block(etcd, "WaitingForHandOver", "a new member would start an etcd cluster of its own, "
                                                         "since the Cluster's etcd is not marked as initialised");
    return false;
}

bool gr_etcd_create(struct etcd *etcd, const json_t *intent, gr_error *err)
{
    if (must_wait(etcd))
        return true;

    /* An EtcdadmCluster that is applied anew looks like a new one, though its Machines may be about to be restored. */
    const char *running = NULL;
    if (!etcd->member_count && !gr_etcd_find_published(etcd, &running, err))
        return false;
    if (running)
        return gr_etcd_block(etcd, "EtcdExists", "this Cluster's etcd still answers at %s; restore its Machines, "
                                                 "or delete Secret %s-etcd-init to start an empty one",
                             running, etcd->cluster_name);

    if (!intent)
        intent = record_intent(etcd, err);
    if (!intent)
        return false;
    return carry_out_intent(etcd, intent, err);
}
