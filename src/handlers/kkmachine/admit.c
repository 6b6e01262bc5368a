/* Defaults and checks for KKMachine, KKMachineTemplate and KKCluster. Messages never quote auth. */
#include <grapnel/capi/template.h>
#include <grapnel/net/address.h>

#include "kkmachine.h"

#include <ctype.h>

#define SSH_PORT 22
#define SSH_TIMEOUT_NS INT64_C(30000000000)

/* KubeKey's own defaults. The first is the default runtime. */
static const struct runtime {
    const char *type;
    const char *version;
    const char *socket;
    const char *cri_dockerd_version;
} runtimes[] = {
    {"containerd", "1.6.4", "unix:///var/run/containerd/containerd.sock", NULL},
    {"docker", "20.10.8", "unix:///run/cri-dockerd.sock", "0.2.6"},
};

static const struct runtime *get_runtime(const char *type)
{
    for (size_t i = 0; i < GR_COUNT(runtimes); i++)
        if (gr_streq(runtimes[i].type, type))
            return &runtimes[i];
    return NULL;
}

static bool is_template(const struct gr_review *review)
{
    return gr_streq(review->target.resource, "kkmachinetemplates");
}

static const json_t *get_machine_spec(const struct gr_review *review)
{
    if (is_template(review))
        return gr_get(review->object, "spec", "template", "spec");
    return gr_get(review->object, "spec");
}

static void default_text(json_t *map, const char *key, const char *text)
{
    gr_put_default(map, gr_text_or_absent_new(text), key);
}

static json_t *defaulted_manager_new(const json_t *given)
{
    json_t *manager = json_object();
    gr_set_fields(manager, given);
    default_text(manager, "type", runtimes[0].type);
    default_text(manager, "crictlVersion", "v1.24.0");

    const struct runtime *runtime = get_runtime(gr_get_str(manager, "type"));
    if (runtime) {
        default_text(manager, "version", runtime->version);
        default_text(manager, "criSocket", runtime->socket);
        default_text(manager, "criDockerdVersion", runtime->cri_dockerd_version);
    }

    /* KubeKey builds download URLs from these, and wants a v before one but not before the other. */
    const char *version = gr_get_text(manager, "version");
    if (gr_starts_with(version, "v"))
        gr_set_text(manager, version + 1, "version");
    const char *crictl_version = gr_get_text(manager, "crictlVersion");
    if (!gr_starts_with(crictl_version, "v"))
        gr_put(manager, gr_string_format_new("v%s", crictl_version), "crictlVersion");
    return manager;
}

bool gr_kk_default_machine(struct gr_review *review, GR_UNUSED gr_error *err)
{
    /* A socket means that the host brings its own runtime. */
    const json_t *given = gr_get(get_machine_spec(review), "containerManager");
    if (*gr_get_text(given, "criSocket"))
        return true;

    json_t *manager = defaulted_manager_new(given);
    if (is_template(review))
        gr_put(review->object, manager, "spec", "template", "spec", "containerManager");
    else
        gr_put(review->object, manager, "spec", "containerManager");
    return true;
}

bool gr_kk_validate_machine(struct gr_review *review, GR_UNUSED gr_error *err)
{
    const json_t *spec = get_machine_spec(review);
    const char *type = gr_or(gr_get_str(spec, "containerManager", "type"), runtimes[0].type);
    if (!*gr_get_text(spec, "containerManager", "criSocket") && !get_runtime(type))
        gr_review_warn(review, "containerManager.type \"%s\" is unknown, so it has no criSocket; set one", type);
    if (gr_is_blank(gr_get(spec, "roles")))
        gr_review_warn(review, "roles is empty, so no host will match");
    return true;
}

/* A manifest that is applied again keeps the names that its hosts were given. */
static bool name_host(const json_t *old_by_address, json_t *host, gr_error *err)
{
    default_text(host, "name", gr_get_str(old_by_address, gr_get_text(host, "address"), "name"));
    if (*gr_get_text(host, "name"))
        return true;

    struct gr_name name;
    if (!gr_generate_name("kk-instance-", &name, err))
        return false;
    default_text(host, "name", name.text);
    return true;
}

bool gr_kk_default_cluster(struct gr_review *review, gr_error *err)
{
    json_t *cluster = review->object;
    if (gr_is_one_of(gr_get_text(cluster, "spec", "distribution"), "", "k8s"))
        gr_set_text(cluster, "kubernetes", "spec", "distribution");
    gr_put_default(cluster, gr_string_new("root"), "spec", "nodes", "auth", "user");
    gr_put_default(cluster, json_integer(SSH_PORT), "spec", "nodes", "auth", "port");
    gr_put_default(cluster, json_integer(SSH_TIMEOUT_NS), "spec", "nodes", "auth", "timeout");
    json_auto_t *old_hosts = gr_list_index_new(gr_get(review->old_object, "spec", "nodes", "instances"), "address");
    gr_each(host, gr_get(cluster, "spec", "nodes", "instances")) {
        if (!name_host(old_hosts, host, err))
            return false;
        default_text(host, "internalAddress", gr_get_str(host, "address"));
        default_text(host, "arch", "amd64");
        gr_put_default(host, json_pack("[s, s]", "control-plane", "worker"), "roles");
    }
    return true;
}

static bool has_upper_case(const char *text)
{
    for (const char *c = text; *c; c++)
        if (isupper((unsigned char)*c))
            return true;
    return false;
}

/* Returns what is wrong with one field of a host, or NULL. seen remembers that field of the hosts before it. */
static const char *check_host_field(const json_t *host, const char *field, json_t *seen)
{
    const char *value = gr_get_text(host, field);
    struct gr_address address;
    if (gr_streq(field, "name")) {
        if (has_upper_case(value))
            return "must be in lower case";
    } else {
        if (!gr_parse_ip(value, &address))
            return "must be an IP address";
        value = address.text; /* in one spelling */
    }

    if (gr_get(seen, value))
        return "another host has it too";
    gr_put(seen, json_true(), value);
    return NULL;
}

static void validate_hosts(struct gr_review *review, const json_t *hosts, const char *field)
{
    json_auto_t *seen = json_object();
    gr_each(host, hosts) {
        const char *problem = check_host_field(host, field, seen);
        if (problem)
            gr_review_deny(review, 422, "spec.nodes.instances[%zu].%s: Invalid value: \"%s\": %s", gr_index(host),
                           field, gr_get_text(host, field), problem);
    }
}

static bool can_log_in(const json_t *auth)
{
    gr_each_text(way, "password", "privateKey", "privateKeyPath", "secret")
        if (*gr_get_text(auth, *way))
            return true;
    return false;
}

bool gr_kk_validate_cluster(struct gr_review *review, GR_UNUSED gr_error *err)
{
    const json_t *spec = gr_get(review->object, "spec");
    const json_t *old_spec = gr_get(review->old_object, "spec");
    bool is_new = !review->old_object;
    if (!is_new && (gr_json_equal(spec, old_spec) || gr_is_deleting(review->object)))
        return true;

    if (!can_log_in(gr_get(spec, "nodes", "auth")))
        gr_review_deny(review, 422, "spec.nodes.auth: Required value: password, privateKey, privateKeyPath or secret");
    gr_each_text(field, "name", "address", "internalAddress")
        validate_hosts(review, gr_get(spec, "nodes", "instances"), *field);

    if (is_new && !gr_is_one_of(gr_get_str(spec, "distribution"), "kubernetes", "k3s"))
        gr_review_deny(review, 422, "spec.distribution: Unsupported value: \"%s\": must be kubernetes or k3s",
                       gr_get_text(spec, "distribution"));

    const json_t *balancer = gr_get(spec, "controlPlaneLoadBalancer");
    const json_t *old_balancer = gr_get(old_spec, "controlPlaneLoadBalancer");
    if (is_new && !*gr_get_text(balancer, "host"))
        gr_review_deny(review, 422, "spec.controlPlaneLoadBalancer.host: Required value");
    if (*gr_get_text(old_balancer, "host") && !gr_json_equal(balancer, old_balancer))
        gr_review_deny(review, 422, "spec.controlPlaneLoadBalancer: Forbidden: is immutable");
    return true;
}
