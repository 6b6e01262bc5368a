/* Which objects are an EtcdadmCluster's own when their owner references do not say. Labels get copied, so they
 * only say where to look. */
#include "etcd.h"

enum {
    NAME_PREFIX_MAX = 58, /* as gr_generate_name makes them */
    NAME_SUFFIX_LENGTH = 5
};

static const json_t *get_etcd_owner(const json_t *object)
{
    return gr_get_owner(object, ETCD_GROUP, "EtcdadmCluster");
}

bool gr_etcd_is_anothers(const struct etcd *e, const json_t *object)
{
    const json_t *owner = get_etcd_owner(object);
    if (owner && !gr_streq(gr_get_str(owner, "name"), gr_name_of(e->as_read)))
        return true;
    const json_t *controller = gr_get_controller(object);
    return controller && controller != owner;
}

bool gr_etcd_arrived_restored(const struct etcd *e)
{
    if (e->roster.exists)
        return gr_etcd_is_roster_restored(e);
    /* The finalizer comes with a roster, unless an earlier controller added it. That one also wrote a status. */
    return gr_has_finalizer(e->as_read, ETCD_GROUP) && gr_is_blank(gr_get(e->as_read, "status"));
}

/* grapnel gives a member's three objects one generated name. A copy of a Machine under another name does not fit. */
static bool is_named_as_made(const struct etcd *e, const json_t *machine)
{
    const char *name = gr_name_of(machine);
    const char *base = gr_kube_format(e->kube, "%s-", gr_name_of(e->as_read));
    size_t prefix = strnlen(base, NAME_PREFIX_MAX);
    if (strlen(name) != prefix + NAME_SUFFIX_LENGTH || strncmp(name, base, prefix) != 0)
        return false;

    const json_t *config = gr_get(machine, "spec", "bootstrap", "configRef");
    if (!gr_capi_refers_to(config, ETCD_CONFIG_GROUP, "EtcdadmConfig"))
        return false;
    return gr_streq(gr_get_str(config, "name"), name) &&
           gr_streq(gr_get_str(machine, "spec", "infrastructureRef", "name"), name);
}

enum claim gr_etcd_judge(const struct etcd *e, const json_t *machine)
{
    if (gr_is_owned_by(machine, e->as_read))
        return OURS;
    if (gr_etcd_is_anothers(e, machine))
        return NOT_OURS;

    /* An owner of our name and another uid is this very object before its restore, or else a predecessor. */
    if (get_etcd_owner(machine) && !gr_etcd_arrived_restored(e))
        return NOT_OURS;
    if (gr_etcd_get_recorded_uid(e, machine))
        return OURS;

    json_auto_t *intent = gr_etcd_note_new(e->as_read, INTENT);
    bool is_intended = gr_streq(gr_get_str(intent, "create"), gr_name_of(machine));
    if (is_intended && is_named_as_made(e, machine))
        return OURS;
    if (!gr_etcd_is_roster_empty(e))
        return UNPROVEN;

    if (get_etcd_owner(machine) || is_named_as_made(e, machine))
        return OURS;
    /* Deleted before any pass could draw up a roster: etcdadm-controller's retired Machines must not be left. */
    if (!e->roster.exists && gr_is_deleting(e->as_read))
        return OURS;
    return UNPROVEN;
}

static const json_t *ask_members_of(struct etcd *e, const json_t *machine)
{
    gr_error ignored;
    const char *host = gr_etcd_get_address(machine);
    if (!host)
        return NULL;
    return gr_etcd_ask_members(e, host, &ignored);
}

/* A Machine may speak for itself only where nothing else is known, as after a restore from etcdadm-controller. */
static const json_t *ask_any_member(struct etcd *e)
{
    each_member(m, e) {
        const json_t *entries = ask_members_of(e, m->machine);
        if (entries)
            return entries;
    }
    if (e->member_count || !gr_etcd_is_roster_empty(e))
        return NULL;

    gr_each(machine, e->unproven) {
        const json_t *entries = ask_members_of(e, machine);
        if (entries)
            return entries;
    }
    return NULL;
}

static bool is_listed(const struct etcd *e, const json_t *machine, const json_t *entries)
{
    gr_each(entry, entries)
        if (gr_etcd_is_entry_of(entry, machine) && !gr_etcd_get_member_of(e, entry))
            return true;
    return false;
}

bool gr_etcd_claim_listed(struct etcd *e, gr_error *err)
{
    gr_error ignored; /* unusable certificates are reported later in the pass */
    if (!json_array_size(e->unproven) || !gr_etcd_ensure_certificates(e, false, &ignored))
        return true;

    const json_t *entries = ask_any_member(e);
    json_t *left = gr_put_in_session(e->kube, json_array());
    gr_each(machine, e->unproven) {
        if (!is_listed(e, machine, entries))
            json_array_append(left, machine);
        else if (!gr_etcd_add_member(e, machine, err))
            return false;
    }
    e->unproven = left;
    return true;
}

/* The one Cluster that the Machines with our label name. *name is NULL if they name none, or several. */
static bool find_machines_cluster(struct etcd *e, const char **name, gr_error *err)
{
    json_auto_t *selector = json_pack("{s:{s:s}}", "matchLabels", ETCD_LABEL, e->pass->key.name);
    struct gr_ref of = {GR_CAPI, "Machine", .namespace = e->pass->key.namespace};
    const json_t *machines = gr_kube_list(e->kube, of, selector, err);
    if (!machines)
        return false;

    *name = gr_get_label(json_array_get(machines, 0), GR_CLUSTER_NAME_LABEL);
    gr_each(machine, machines)
        if (!gr_streq(gr_get_label(machine, GR_CLUSTER_NAME_LABEL), *name))
            *name = NULL;
    return true;
}

bool gr_etcd_find_cluster(struct etcd *e, gr_error *err)
{
    const json_t *object = e->pass->object;
    e->cluster_name = gr_get_str(gr_get_owner(object, GR_CAPI_GROUP, "Cluster"), "name");
    if (!e->cluster_name)
        e->cluster_name = e->roster.cluster_name;

    /* The finalizer shows that it once had an owner. */
    bool lost_owner = !e->cluster_name && gr_has_finalizer(object, ETCD_GROUP);
    if (lost_owner && gr_is_label_value(e->pass->key.name) && !find_machines_cluster(e, &e->cluster_name, err))
        return false;

    if (gr_is_empty(e->cluster_name))
        return true;
    struct gr_ref ref = {GR_CAPI, "Cluster", gr_namespace_of(object), e->cluster_name};
    return gr_kube_find(e->kube, ref, &e->cluster, err);
}

bool gr_etcd_adopt(struct etcd *e, const json_t **object, const json_t *owner, enum gr_ownership ownership,
                   gr_error *err)
{
    if (!gr_kube_confirm_owner(e->kube, owner, err))
        return false;

    json_auto_t *edited = gr_json_copy(*object);
    gr_put_owner(edited, gr_owner_reference_new(owner, ownership));
    if (gr_kube_replace(e->kube, object, edited, NULL, err))
        return true;
    return gr_wrap(err, "give %s its owner back", gr_describe(gr_ref_of(*object)).text);
}

bool gr_etcd_adopt_part(struct etcd *e, const json_t **part, gr_error *err)
{
    if (!*part || gr_is_deleting(*part) || gr_is_owned_by(*part, e->as_read) || !gr_etcd_has_our_labels(e, *part))
        return true;
    const json_t *owner = get_etcd_owner(*part);
    if (owner && !gr_streq(gr_get_str(owner, "name"), gr_name_of(e->as_read)))
        return true;
    /* Cluster API may drop other owners from what a Machine controls. That is not for us to fight over. */
    if (!owner && gr_get_controller(*part) && !e->is_restored)
        return true;
    return gr_etcd_adopt(e, part, e->as_read, GR_PLAIN_OWNER, err);
}

bool gr_etcd_adopt_parts(struct etcd *e, gr_error *err)
{
    each_member(m, e) {
        if (is(m, DELETING, 0))
            continue;
        if (!gr_etcd_adopt_part(e, &m->config, err) || !gr_etcd_adopt_part(e, &m->clone, err))
            return false;
    }
    return true;
}
