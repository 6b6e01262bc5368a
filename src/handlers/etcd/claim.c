/* Which objects are an EtcdadmCluster's own when their owner references do not say. Labels get copied, so they
 * only say where to look. */
#include "etcd.h"

enum {
    NAME_PREFIX_MAX = 58, /* as gr_generate_name makes them */
    NAME_SUFFIX_LENGTH = 5
};

enum claim {
    OURS,
    UNPROVEN,
    NOT_OURS
};

bool gr_etcd_arrived_restored(const struct etcd *etcd)
{
    if (etcd->roster.exists)
        return gr_etcd_is_roster_restored(etcd);
    /* The finalizer comes with a roster, unless an earlier controller added it. That one also wrote a status. */
    return gr_has_finalizer(etcd->as_read, ETCD_GROUP) && gr_is_blank(gr_get(etcd->as_read, "status"));
}

/* grapnel gives a member's three objects one generated name. A copy of a Machine under another name does not fit. */
static bool is_named_as_made(const struct etcd *etcd, const json_t *machine)
{
    const char *name = gr_name_of(machine);
    const char *base = gr_kube_format(etcd->kube, "%s-", gr_name_of(etcd->as_read));
    size_t prefix = strnlen(base, NAME_PREFIX_MAX);
    if (strlen(name) != prefix + NAME_SUFFIX_LENGTH || strncmp(name, base, prefix) != 0)
        return false;

    const json_t *config = gr_get(machine, "spec", "bootstrap", "configRef");
    if (!gr_capi_refers_to(config, ETCD_CONFIG_GROUP, "EtcdadmConfig"))
        return false;
    return gr_streq(gr_get_str(config, "name"), name) &&
           gr_streq(gr_get_str(machine, "spec", "infrastructureRef", "name"), name);
}

/* For a Machine that has our labels. */
static enum claim judge(const struct etcd *etcd, const json_t *machine)
{
    if (gr_is_owned_by(machine, etcd->as_read))
        return OURS;
    if (gr_etcd_is_anothers(etcd, machine))
        return NOT_OURS;

    /* An owner of our name and another uid is this very object before its restore, or else a predecessor. */
    if (get_etcd_owner(machine) && !gr_etcd_arrived_restored(etcd))
        return NOT_OURS;
    if (gr_etcd_get_recorded_uid(etcd, machine))
        return OURS;

    json_auto_t *intent = gr_etcd_note_new(etcd->as_read, INTENT);
    bool is_intended = gr_streq(gr_get_str(intent, "create"), gr_name_of(machine));
    if (is_intended && is_named_as_made(etcd, machine))
        return OURS;
    if (!gr_etcd_is_roster_empty(etcd))
        return UNPROVEN;

    if (get_etcd_owner(machine) || is_named_as_made(etcd, machine))
        return OURS;
    /* Deleted before any pass could draw up a roster: etcdadm-controller's retired Machines must not be left. */
    if (!etcd->roster.exists && gr_is_deleting(etcd->as_read))
        return OURS;
    return UNPROVEN;
}

bool gr_etcd_list_members(struct etcd *etcd, gr_error *err)
{
    json_auto_t *selector = json_pack("{s:o}", "matchLabels", gr_etcd_labels_new(etcd));
    struct gr_ref of = {.api_version = GR_CAPI, .kind = "Machine", .namespace = gr_namespace_of(etcd->as_read)};
    json_t *machines = (json_t *)gr_kube_list(etcd->kube, of, selector, err);
    if (!machines)
        return false;

    etcd->unproven = gr_put_in_session(etcd->kube, json_array());
    gr_list_sort(machines, gr_etcd_compare_age);
    gr_each(machine, machines) {
        enum claim claim = judge(etcd, machine);
        if (claim == UNPROVEN)
            json_array_append(etcd->unproven, machine);
        if (claim == OURS && !gr_etcd_add_member(etcd, machine, err))
            return false;
    }
    return true;
}

static const json_t *ask_members_of(struct etcd *etcd, const json_t *machine)
{
    const char *host = gr_etcd_get_address(machine);
    if (!host)
        return NULL;
    gr_error ignored;
    return gr_etcd_ask_members(etcd, host, &ignored);
}

/* A Machine may speak for itself only where nothing else is known, as after a restore from etcdadm-controller. */
static const json_t *ask_any_member(struct etcd *etcd)
{
    each_member(member, etcd) {
        const json_t *entries = ask_members_of(etcd, member->machine);
        if (entries)
            return entries;
    }
    if (etcd->member_count || !gr_etcd_is_roster_empty(etcd))
        return NULL;

    gr_each(machine, etcd->unproven) {
        const json_t *entries = ask_members_of(etcd, machine);
        if (entries)
            return entries;
    }
    return NULL;
}

static bool is_listed(const struct etcd *etcd, const json_t *machine, const json_t *entries)
{
    gr_each(entry, entries)
        if (gr_etcd_is_entry_of(entry, machine) && !gr_etcd_get_member_of(etcd, entry))
            return true;
    return false;
}

bool gr_etcd_claim_listed(struct etcd *etcd, gr_error *err)
{
    gr_error ignored; /* unusable certificates are reported later in the pass */
    if (!json_array_size(etcd->unproven) || !gr_etcd_ensure_certificates(etcd, false, &ignored))
        return true;

    const json_t *entries = ask_any_member(etcd);
    json_t *left = gr_put_in_session(etcd->kube, json_array());
    gr_each(machine, etcd->unproven) {
        if (!is_listed(etcd, machine, entries))
            json_array_append(left, machine);
        else if (!gr_etcd_add_member(etcd, machine, err))
            return false;
    }
    etcd->unproven = left;
    return true;
}

/* The one Cluster that the Machines with our label name. *name is NULL if they name none, or several. */
static bool find_machines_cluster(struct etcd *etcd, const char **name, gr_error *err)
{
    json_auto_t *selector = json_pack("{s:{s:s}}", "matchLabels", ETCD_LABEL, etcd->pass->key.name);
    struct gr_ref of = {GR_CAPI, "Machine", .namespace = etcd->pass->key.namespace};
    const json_t *machines = gr_kube_list(etcd->kube, of, selector, err);
    if (!machines)
        return false;

    *name = gr_get_label(json_array_get(machines, 0), GR_CLUSTER_NAME_LABEL);
    gr_each(machine, machines)
        if (!gr_streq(gr_get_label(machine, GR_CLUSTER_NAME_LABEL), *name))
            *name = NULL;
    return true;
}

bool gr_etcd_find_cluster(struct etcd *etcd, gr_error *err)
{
    const json_t *object = etcd->pass->object;
    etcd->cluster_name = gr_get_str(gr_get_owner(object, GR_CAPI_GROUP, "Cluster"), "name");
    if (!etcd->cluster_name)
        etcd->cluster_name = etcd->roster.cluster_name;

    /* The finalizer shows that it once had an owner. */
    bool lost_owner = !etcd->cluster_name && gr_has_finalizer(object, ETCD_GROUP);
    if (lost_owner && gr_is_label_value(etcd->pass->key.name) && !find_machines_cluster(etcd, &etcd->cluster_name, err))
        return false;

    if (gr_is_empty(etcd->cluster_name))
        return true;
    struct gr_ref ref = {GR_CAPI, "Cluster", gr_namespace_of(object), etcd->cluster_name};
    return gr_kube_find(etcd->kube, ref, &etcd->cluster, err);
}

bool gr_etcd_adopt(struct etcd *etcd, const json_t **object, const json_t *owner, enum gr_ownership ownership,
                   gr_error *err)
{
    if (!gr_kube_confirm_owner(etcd->kube, owner, err))
        return false;

    json_auto_t *edited = gr_json_copy(*object);
    gr_put_owner(edited, gr_owner_reference_new(owner, ownership));
    if (gr_kube_replace(etcd->kube, object, edited, NULL, err))
        return true;
    return gr_wrap(err, "give %s its owner back", gr_describe(gr_ref_of(*object)).text);
}

bool gr_etcd_adopt_part(struct etcd *etcd, const json_t **part, gr_error *err)
{
    if (!*part || gr_is_deleting(*part) || gr_is_owned_by(*part, etcd->as_read) || !gr_etcd_has_our_labels(etcd, *part))
        return true;
    const json_t *owner = get_etcd_owner(*part);
    if (owner && !gr_streq(gr_get_str(owner, "name"), gr_name_of(etcd->as_read)))
        return true;
    /* Cluster API may drop other owners from what a Machine controls. That is not for us to fight over. */
    if (!owner && gr_get_controller(*part) && !etcd->is_restored)
        return true;
    return gr_etcd_adopt(etcd, part, etcd->as_read, GR_PLAIN_OWNER, err);
}

bool gr_etcd_adopt_parts(struct etcd *etcd, gr_error *err)
{
    each_member(member, etcd) {
        if (has_traits(member, DELETING, 0))
            continue;
        if (!gr_etcd_adopt_part(etcd, &member->config, err) || !gr_etcd_adopt_part(etcd, &member->clone, err))
            return false;
    }
    return true;
}
