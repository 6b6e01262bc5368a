/* Which Machines there are, and what is true of each. */
#include <grapnel/capi/template.h>

#include "etcd.h"

json_t *gr_etcd_labels_new(const struct etcd *e)
{
    return json_pack("{s:s*, s:s}", GR_CLUSTER_NAME_LABEL, e->cluster_name, ETCD_LABEL, gr_name_of(e->as_read));
}

bool gr_etcd_has_our_labels(const struct etcd *e, const json_t *object)
{
    return gr_streq(gr_get_label(object, ETCD_LABEL), gr_name_of(e->as_read)) &&
           gr_streq(gr_get_label(object, GR_CLUSTER_NAME_LABEL), e->cluster_name);
}

struct gr_ref gr_etcd_template_ref(const struct etcd *e)
{
    const json_t *reference = gr_get(e->as_read, "spec", "infrastructureTemplate");
    return (struct gr_ref){
        gr_api_version_of(reference), gr_kind_of(reference), gr_namespace_of(e->as_read),
        gr_get_text(reference, "name")};
}

static int compare_age(const json_t *a, const json_t *b)
{
    int order = strcmp(gr_get_text(a, "metadata", "creationTimestamp"),
                       gr_get_text(b, "metadata", "creationTimestamp"));
    return order ? order : strcmp(gr_name_of(a), gr_name_of(b));
}

static int oldest_first(const void *a, const void *b)
{
    return compare_age(((const struct member *)a)->machine, ((const struct member *)b)->machine);
}

static unsigned traits_of(const struct etcd *e, const json_t *machine)
{
    return (gr_is_owned_by(machine, e->as_read) ? OWNED : 0U) | (gr_is_deleting(machine) ? DELETING : 0U) |
           (gr_get_label(machine, ETCD_JOINED_LABEL) ? JOINED : 0U) |
           (gr_get_annotation(machine, GR_CAPI_GROUP "/delete-machine") ? MARKED : 0U);
}

bool gr_etcd_add_member(struct etcd *e, const json_t *machine, gr_error *err)
{
    struct member *m = gr_append(e->members, e->member_count);
    if (!m)
        return gr_fail_memory(err);
    *m = (struct member){.machine = machine, .traits = traits_of(e, machine)};
    qsort(e->members, e->member_count, sizeof *e->members, oldest_first);
    return true;
}

bool gr_etcd_list_members(struct etcd *e, gr_error *err)
{
    json_auto_t *selector = json_pack("{s:o}", "matchLabels", gr_etcd_labels_new(e));
    struct gr_ref of = {GR_CAPI, "Machine", .namespace = gr_namespace_of(e->as_read)};
    json_t *machines = (json_t *)gr_kube_list(e->kube, of, selector, err);
    if (!machines)
        return false;

    e->unproven = gr_put_in_session(e->kube, json_array());
    gr_list_sort(machines, compare_age);
    gr_each(machine, machines) {
        enum claim claim = gr_etcd_judge(e, machine);
        if (claim == UNPROVEN)
            json_array_append(e->unproven, machine);
        if (claim == OURS && !gr_etcd_add_member(e, machine, err))
            return false;
    }
    return true;
}

/* Reads the EtcdadmConfig and the clone that a Machine refers to. */
static bool read_parts(struct etcd *e, struct member *m, gr_error *err)
{
    const char *namespace = gr_namespace_of(m->machine);
    const char *config_name = gr_get_str(m->machine, "spec", "bootstrap", "configRef", "name");
    struct gr_ref config = {ETCD_CONFIG_API, "EtcdadmConfig", namespace, config_name};
    if (config_name && !gr_kube_find(e->kube, config, &m->config, err))
        return false;

    const json_t *reference = gr_get(m->machine, "spec", "infrastructureRef");
    struct gr_ref clone = {
        .api_version = gr_api_version_of(reference),
        .kind = gr_kind_of(reference),
        .namespace = namespace,
        .name = gr_get_text(reference, "name"),
    };
    if (gr_is_empty(clone.api_version)) /* v1beta2 names only the group */
        clone.api_version = gr_kube_format(e->kube, "%s/*", gr_get_text(reference, "apiGroup"));
    return gr_kube_find(e->kube, clone, &m->clone, err);
}

static bool mark_if_outdated(struct etcd *e, struct member *m, gr_error *err)
{
    if (!read_parts(e, m, err))
        return false;
    if (!m->config || !m->clone)
        m->traits |= INCOMPLETE;

    const json_t *wanted = gr_get(e->as_read, "spec", "etcdadmConfigSpec");
    if (m->config && !gr_json_means_the_same(gr_get(m->config, "spec"), wanted))
        m->traits |= OUTDATED;
    if (gr_capi_is_cloned_from_other(m->clone, gr_etcd_template_ref(e)))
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

struct member *gr_etcd_get_named(const struct etcd *e, const char *name)
{
    each_member(m, e)
        if (gr_streq(gr_name_of(m->machine), name))
            return m;
    return NULL;
}

const struct member *gr_etcd_get_member_of(const struct etcd *e, const json_t *entry)
{
    each_member(m, e)
        if (gr_etcd_is_entry_of(entry, m->machine))
            return m;
    return NULL;
}

bool gr_etcd_holds_data(const struct etcd *e)
{
    return gr_get_bool(e->draft, "status", "creationComplete") || gr_etcd_count(e, JOINED, 0);
}

bool gr_etcd_is_rolling(const struct etcd *e)
{
    return gr_etcd_count(e, OWNED | OUTDATED, DELETING) > 0;
}

bool gr_etcd_needs_member(const struct etcd *e)
{
    size_t owned = gr_etcd_count(e, OWNED, DELETING);
    if (owned < e->replicas)
        return true;
    /* A single member cannot be retired before its replacement is there. */
    return owned == 1 && gr_etcd_is_rolling(e);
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

const char *gr_etcd_join_endpoints(const struct etcd *e)
{
    json_auto_t *urls = gr_etcd_endpoints_new(e);
    gr_auto_buf joined = {0};
    gr_each(url, urls)
        gr_buf_printf(&joined, "%s%s", gr_index(url) ? "," : "", json_string_value(url));
    return gr_kube_format(e->kube, "%s", gr_buf_text(&joined));
}
