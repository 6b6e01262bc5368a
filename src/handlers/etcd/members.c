/* Which Machines there are, and what is true of each. */
#include <grapnel/capi/template.h>

#include "etcd.h"

json_t *gr_etcd_labels_new(const struct etcd *e)
{
    return json_pack("{s:s*, s:s}", GR_CLUSTER_NAME_LABEL, e->cluster_name, ETCD_LABEL, gr_name_of(e->as_read));
}

struct gr_ref gr_etcd_template_ref(const struct etcd *e)
{
    const json_t *reference = gr_get(e->as_read, "spec", "infrastructureTemplate");
    return (struct gr_ref){
        gr_api_version_of(reference), gr_kind_of(reference), gr_namespace_of(e->as_read),
        gr_get_text(reference, "name")};
}

static int oldest_first(const json_t *a, const json_t *b)
{
    int order = strcmp(gr_get_text(a, "metadata", "creationTimestamp"),
                       gr_get_text(b, "metadata", "creationTimestamp"));
    return order ? order : strcmp(gr_name_of(a), gr_name_of(b));
}

static unsigned traits_of(const struct etcd *e, const json_t *machine)
{
    return (gr_is_owned_by(machine, e->as_read) ? OWNED : 0U) | (gr_is_deleting(machine) ? DELETING : 0U) |
           (gr_get_label(machine, ETCD_JOINED_LABEL) ? JOINED : 0U) |
           (gr_get_annotation(machine, GR_CAPI_GROUP "/delete-machine") ? MARKED : 0U);
}

bool gr_etcd_list_members(struct etcd *e, gr_error *err)
{
    json_auto_t *selector = json_pack("{s:o}", "matchLabels", gr_etcd_labels_new(e));
    struct gr_ref of = {GR_CAPI, "Machine", .namespace = gr_namespace_of(e->as_read)};
    json_t *machines = (json_t *)gr_kube_list(e->kube, of, selector, err);
    if (!machines)
        return false;
    gr_list_sort(machines, oldest_first);
    gr_each(machine, machines) {
        if (gr_get_owner(machine, ETCD_GROUP, "EtcdadmCluster") && !gr_is_owned_by(machine, e->as_read))
            continue; /* a predecessor's, of the same name */
        struct member *m = gr_append(e->members, e->member_count);
        if (!m)
            return gr_fail_memory(err);
        *m = (struct member){machine, traits_of(e, machine)};
    }
    return true;
}

static bool mark_if_outdated(struct etcd *e, struct member *m, gr_error *err)
{
    const char *namespace = gr_namespace_of(m->machine);
    const char *config_name = gr_get_str(m->machine, "spec", "bootstrap", "configRef", "name");
    const json_t *config = NULL, *reference = gr_get(m->machine, "spec", "infrastructureRef");
    if (config_name &&
        !gr_kube_find(e->kube, (struct gr_ref){ETCD_CONFIG_API, "EtcdadmConfig", namespace, config_name}, &config, err))
        return false;
    struct gr_ref ref = {
        gr_or(gr_api_version_of(reference), gr_keep_format(e->kube, "%s/*", gr_get_text(reference, "apiGroup"))),
        gr_kind_of(reference), namespace, gr_get_text(reference, "name")};
    const json_t *infrastructure = gr_kube_get_metadata(e->kube, ref, err);
    if (!infrastructure && err->kind != GR_NOT_FOUND)
        return false;
    const json_t *wanted = gr_get(e->as_read, "spec", "etcdadmConfigSpec");
    if ((config && !gr_json_means_the_same(gr_get(config, "spec"), wanted)) ||
        gr_capi_is_cloned_from_other(infrastructure, gr_etcd_template_ref(e)))
        m->traits |= OUTDATED;
    return true;
}

bool gr_etcd_find_outdated(struct etcd *e, gr_error *err)
{
    each_member(m, e)
        if (!mark_if_outdated(e, m, err))
            return false;
    return true;
}

size_t gr_etcd_count(const struct etcd *e, unsigned with, unsigned without)
{
    size_t count = 0;
    each_member(m, e)
        count += is(m, with, without);
    return count;
}

struct member *gr_etcd_get_oldest(const struct etcd *e, unsigned with, unsigned without)
{
    each_member(m, e)
        if (is(m, with, without))
            return m;
    return NULL;
}

bool gr_etcd_has_settled(const struct etcd *e, const struct member *m)
{
    int64_t created;
    return gr_parse_time(gr_get_str(m->machine, "metadata", "creationTimestamp"), &created, NULL) &&
           (gr_unix_now() - created) * GR_SECOND >= e->options->settle_ms;
}

json_t *gr_etcd_endpoints_new(const struct etcd *e)
{
    json_t *urls = json_array();
    each_member(m, e)
        if (is(m, OWNED | HEALTHY, DELETING))
            gr_list_add_once(urls, gr_etcd_client_url(gr_etcd_get_address(m->machine)).text);
    gr_list_sort(urls, gr_compare_strings);
    return urls;
}
