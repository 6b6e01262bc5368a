/* Which Machines there are, and what is true of each. */
#include <grapnel/capi/template.h>

#include "etcd.h"

json_t *gr_etcd_labels_new(const struct etcd *etcd)
{
    return json_pack("{s:s*, s:s}", GR_CLUSTER_NAME_LABEL, etcd->cluster_name, ETCD_LABEL, gr_name_of(etcd->as_read));
}

bool gr_etcd_has_our_labels(const struct etcd *etcd, const json_t *object)
{
    return gr_streq(gr_get_label(object, ETCD_LABEL), gr_name_of(etcd->as_read)) &&
           gr_streq(gr_get_label(object, GR_CLUSTER_NAME_LABEL), etcd->cluster_name);
}

bool gr_etcd_is_anothers(const struct etcd *etcd, const json_t *object)
{
    const json_t *owner = get_etcd_owner(object);
    if (owner && !gr_streq(gr_get_str(owner, "name"), gr_name_of(etcd->as_read)))
        return true;
    const json_t *controller = gr_get_controller(object);
    return controller && controller != owner;
}

struct gr_ref gr_etcd_template_ref(const struct etcd *etcd)
{
    const json_t *reference = gr_get(etcd->as_read, "spec", "infrastructureTemplate");
    return (struct gr_ref){
        .api_version = gr_api_version_of(reference),
        .kind = gr_kind_of(reference),
        .namespace = gr_namespace_of(etcd->as_read),
        .name = gr_get_text(reference, "name"),
    };
}

/* The API server writes timestamps in one form, so they sort as text. */
int gr_etcd_compare_age(const json_t *a, const json_t *b)
{
    const char *a_created = gr_get_text(a, "metadata", "creationTimestamp");
    const char *b_created = gr_get_text(b, "metadata", "creationTimestamp");
    if (!gr_streq(a_created, b_created))
        return strcmp(a_created, b_created);
    return strcmp(gr_name_of(a), gr_name_of(b));
}

static int oldest_first(const void *a, const void *b)
{
    const struct member *a_member = a;
    const struct member *b_member = b;
    return gr_etcd_compare_age(a_member->machine, b_member->machine);
}

/* Those that the Machine itself shows. Later steps of the pass add the rest. */
static unsigned traits_of(const struct etcd *etcd, const json_t *machine)
{
    unsigned traits = 0;
    if (gr_is_owned_by(machine, etcd->as_read))
        traits |= OWNED;
    if (gr_is_deleting(machine))
        traits |= DELETING;
    if (gr_get_label(machine, ETCD_JOINED_LABEL))
        traits |= JOINED;
    if (gr_get_annotation(machine, GR_CAPI_GROUP "/delete-machine"))
        traits |= MARKED;
    return traits;
}

bool gr_etcd_add_member(struct etcd *etcd, const json_t *machine, gr_error *err)
{
    struct member *member = gr_append(etcd->members, etcd->member_count);
    if (!member)
        return gr_fail_memory(err);
    *member = (struct member){.machine = machine, .traits = traits_of(etcd, machine)};
    qsort(etcd->members, etcd->member_count, sizeof *etcd->members, oldest_first);
    return true;
}

/* Reads the EtcdadmConfig and the clone that a Machine refers to. */
static bool read_parts(struct etcd *etcd, struct member *member, gr_error *err)
{
    const char *namespace = gr_namespace_of(member->machine);
    const char *config_name = gr_get_str(member->machine, "spec", "bootstrap", "configRef", "name");
    struct gr_ref config = {ETCD_CONFIG_API, "EtcdadmConfig", namespace, config_name};
    if (config_name && !gr_kube_find(etcd->kube, config, &member->config, err))
        return false;

    const json_t *reference = gr_get(member->machine, "spec", "infrastructureRef");
    struct gr_ref clone = {
        .api_version = gr_api_version_of(reference),
        .kind = gr_kind_of(reference),
        .namespace = namespace,
        .name = gr_get_text(reference, "name"),
    };
    if (gr_is_empty(clone.api_version)) /* v1beta2 names only the group */
        clone.api_version = gr_kube_format(etcd->kube, "%s/*", gr_get_text(reference, "apiGroup"));
    return gr_kube_find(etcd->kube, clone, &member->clone, err);
}

static bool mark_if_outdated(struct etcd *etcd, struct member *member, gr_error *err)
{
    if (!read_parts(etcd, member, err))
        return false;
    if (!member->config || !member->clone)
        member->traits |= INCOMPLETE;

    const json_t *wanted = gr_get(etcd->as_read, "spec", "etcdadmConfigSpec");
    if (member->config && !gr_json_means_the_same(gr_get(member->config, "spec"), wanted))
        member->traits |= OUTDATED;
    if (gr_capi_is_cloned_from_other(member->clone, gr_etcd_template_ref(etcd)))
        member->traits |= OUTDATED;
    return true;
}

bool gr_etcd_find_outdated(struct etcd *etcd, gr_error *err)
{
    each_member(member, etcd)
        if (!mark_if_outdated(etcd, member, err))
            return false;
    return true;
}

struct member *gr_etcd_get_named(const struct etcd *etcd, const char *name)
{
    each_member(member, etcd)
        if (gr_streq(gr_name_of(member->machine), name))
            return member;
    return NULL;
}

const struct member *gr_etcd_get_member_of(const struct etcd *etcd, const json_t *entry)
{
    each_member(member, etcd)
        if (gr_etcd_is_entry_of(entry, member->machine))
            return member;
    return NULL;
}

bool gr_etcd_holds_data(const struct etcd *etcd)
{
    return gr_get_bool(etcd->draft, "status", "creationComplete") || gr_etcd_count(etcd, JOINED, 0);
}

bool gr_etcd_is_rolling(const struct etcd *etcd)
{
    return gr_etcd_count(etcd, OWNED | OUTDATED, DELETING) > 0;
}

bool gr_etcd_needs_member(const struct etcd *etcd)
{
    size_t owned = gr_etcd_count(etcd, OWNED, DELETING);
    if (owned < etcd->replicas)
        return true;
    /* A single member cannot be retired before its replacement is there. */
    return owned == 1 && gr_etcd_is_rolling(etcd);
}

bool gr_etcd_may_remove_retired(const struct etcd *etcd)
{
    bool are_replaced = gr_etcd_count(etcd, OWNED | HEALTHY, DELETING) >= etcd->replicas;
    bool are_unused = etcd->options->removes_when_replaced || gr_get_annotation(etcd->as_read, UPGRADE_COMPLETE);
    return are_replaced && are_unused;
}

size_t gr_etcd_count(const struct etcd *etcd, unsigned with, unsigned without)
{
    size_t count = 0;
    each_member(member, etcd)
        if (has_traits(member, with, without))
            count++;
    return count;
}

struct member *gr_etcd_get_oldest(const struct etcd *etcd, unsigned with, unsigned without)
{
    each_member(member, etcd)
        if (has_traits(member, with, without))
            return member;
    return NULL;
}

bool gr_etcd_has_settled(const struct etcd *etcd, const struct member *member)
{
    int64_t created;
    if (!gr_parse_time(gr_get_str(member->machine, "metadata", "creationTimestamp"), &created, NULL))
        return false;
    return (gr_unix_now() - created) * GR_SECOND >= etcd->options->settle_ms;
}

json_t *gr_etcd_endpoints_new(const struct etcd *etcd)
{
    json_t *urls = json_array();
    each_member(member, etcd)
        if (has_traits(member, OWNED | HEALTHY, DELETING))
            gr_list_add_once(urls, gr_etcd_client_url(gr_etcd_get_address(member->machine)).text);
    gr_list_sort(urls, gr_compare_strings);
    return urls;
}

const char *gr_etcd_join_endpoints(const struct etcd *etcd)
{
    json_auto_t *urls = gr_etcd_endpoints_new(etcd);
    gr_auto_buf joined = {0};
    gr_each(url, urls) {
        gr_buf_separate(&joined, ",");
        gr_buf_add_text(&joined, json_string_value(url));
    }
    return gr_kube_format(etcd->kube, "%s", gr_buf_text(&joined));
}
