/* Each kind's own rules at admission. Every check fails with GR_FORBIDDEN to deny. */
#include "mesh.h"

#include <inttypes.h>

enum {
    LOWEST_PORT = 1024
};

/* Of an mTLS mode. -1 if it is unknown. */
static int strength(const char *mode)
{
    return gr_index_of(mode, GR_STRINGS("DISABLED", "PERMISSIVE", "STRICT"));
}

static bool has_exactly_one(const json_t *holder, const char *const keys[])
{
    size_t count = 0;
    for (const char *const *key = keys; *key; key++)
        if (gr_is_set(gr_get(holder, *key)))
            count++;
    return count == 1;
}

/* A parent that is named by its OCID is read from OCI, and then has the remote's form. */
static const json_t *get_parent(struct gr_review *review, bool *is_remote, gr_error *err)
{
    const struct mesh_kind *kind = gr_mesh_kind_of(review->target.resource);
    struct reference parent = gr_mesh_parent_reference(kind, gr_get(review->object, "spec"));
    const char *id = gr_get_text(parent.value, "id");
    *is_remote = *id != '\0';
    if (!*is_remote)
        return gr_kube_get(review->kube, gr_mesh_target(&parent, review->object), err);

    const struct mesh_options *options = review->unit->state;
    struct oci_fault fault;
    return gr_oci_send(review->kube, &options->oci, request_to_get(parent.kind, id), &fault, err);
}

/* A search for a child that the change under review would break. */
struct child_search {
    const struct gr_review *review;
    const struct mesh_kind *child_kind;
    bool (*would_break)(const struct gr_review *review, const json_t *child);
};

static bool is_child_of(const struct mesh_kind *child_kind, const json_t *child, const json_t *parent)
{
    struct reference reference = gr_mesh_parent_reference(child_kind, gr_get(child, "spec"));
    if (gr_streq(gr_get_str(reference.value, "id"), gr_mesh_get_id(parent, reference.kind)))
        return true;

    struct gr_ref named = gr_mesh_target(&reference, child);
    return gr_streq(named.name, gr_name_of(parent)) && gr_streq(named.namespace, gr_namespace_of(parent));
}

static bool check_child(const json_t *child, void *context, gr_error *err)
{
    const struct child_search *search = context;
    if (gr_is_deleting(child) || !is_child_of(search->child_kind, child, search->review->object))
        return true;
    if (search->would_break(search->review, child))
        return gr_fail(err, GR_FORBIDDEN, "%s", gr_describe(gr_ref_of(child)).text);
    return true;
}

/* Looks in all namespaces. The error names the first child that would break. */
static bool check_children(struct gr_review *review, const struct mesh_kind *child_kind,
                           bool (*would_break)(const struct gr_review *, const json_t *), gr_error *err)
{
    struct child_search search = {.review = review, .child_kind = child_kind, .would_break = would_break};
    struct gr_list list = {
        .of = {.api_version = MESH_API, .kind = child_kind->plural},
        .visit = check_child,
        .context = &search,
    };
    return gr_kube_visit(review->kube, &list, err);
}

static bool is_too_weak(const struct gr_review *review, const json_t *service)
{
    const char *mode = gr_get_str(service, "status", "virtualServiceMtls", "mode");
    mode = gr_or(mode, gr_get_str(service, "spec", "mtls", "mode"));
    mode = gr_or(mode, gr_get_str(review->old_object, "status", "meshMtls", "minimum"));
    return strength(mode) >= 0 && strength(mode) < strength(gr_get_str(review->object, "spec", "mtls", "minimum"));
}

static bool check_mesh(struct gr_review *review, gr_error *err)
{
    const char *minimum = gr_get_str(review->object, "spec", "mtls", "minimum");
    const char *in_force = gr_get_str(review->old_object, "status", "meshMtls", "minimum");
    if (!review->old_object || !minimum || gr_streq(minimum, in_force))
        return true;

    if (!check_children(review, &gr_mesh_kinds[VIRTUAL_SERVICE], is_too_weak, err))
        return gr_wrap(err, "spec.mtls.minimum cannot be above the mode of a virtual service");
    return true;
}

static const char *get_minimum(const json_t *mesh, bool is_remote)
{
    if (is_remote)
        return gr_get_str(mesh, "mtls", "minimum");
    const char *in_force = gr_get_str(mesh, "status", "meshMtls", "minimum");
    return gr_or(in_force, gr_or(gr_get_str(mesh, "spec", "mtls", "minimum"), "STRICT"));
}

/* A Mesh that is missing passes, so that objects may arrive in any order. */
static bool check_mode(struct gr_review *review, const char *mode, gr_error *err)
{
    bool is_remote;
    const json_t *mesh = get_parent(review, &is_remote, err);
    if (!mesh && is_remote)
        return gr_fail(err, GR_FORBIDDEN, "cannot read the mesh: %s", err->text);
    if (!mesh)
        return true;

    const char *minimum = get_minimum(mesh, is_remote);
    if (strength(mode) < strength(minimum))
        return gr_fail(err, GR_FORBIDDEN, "spec.mtls.mode must reach the mesh's minimum, %s", minimum);
    return true;
}

static bool has_listeners(GR_UNUSED const struct gr_review *review, const json_t *deployment)
{
    return !gr_is_blank(gr_get(deployment, "spec", "listener"));
}

static bool check_service(struct gr_review *review, gr_error *err)
{
    const char *mode = gr_get_str(review->object, "spec", "mtls", "mode");
    const char *in_force = gr_get_str(review->old_object, "status", "virtualServiceMtls", "mode");
    if (mode && !gr_streq(mode, in_force) && !check_mode(review, mode, err))
        return false;

    bool had_hosts = !gr_is_blank(gr_get(review->old_object, "spec", "hosts"));
    bool loses_hosts = had_hosts && gr_is_blank(gr_get(review->object, "spec", "hosts"));
    if (loses_hosts && !check_children(review, &gr_mesh_kinds[VIRTUAL_DEPLOYMENT], has_listeners, err))
        return gr_wrap(err, "spec.hosts cannot be empty while a virtual deployment has listeners");
    return true;
}

static bool check_deployment(struct gr_review *review, gr_error *err)
{
    const json_t *discovery = gr_get(review->object, "spec", "serviceDiscovery");
    bool has_hostname = *gr_get_text(discovery, "hostname") != '\0';
    if (has_hostname != gr_streq(gr_get_str(discovery, "type"), "DNS"))
        return gr_fail(err, GR_FORBIDDEN,
                       "spec.serviceDiscovery needs a hostname for DNS, and must have none for DISABLED");
    if (has_hostname != has_listeners(review, review->object))
        return gr_fail(err, GR_FORBIDDEN, "a DNS hostname and listeners come together or not at all");
    if (!has_hostname)
        return true;

    bool is_remote;
    const json_t *service = get_parent(review, &is_remote, err);
    const json_t *service_fields = is_remote ? service : gr_get(service, "spec");
    if (service && gr_is_blank(gr_get(service_fields, "hosts")))
        return gr_fail(err, GR_FORBIDDEN, "with listeners, its virtual service needs a host");
    return true;
}

static bool check_route_type(const json_t *rule, size_t index, gr_error *err)
{
    if (!has_exactly_one(rule, gr_mesh_route_types))
        return gr_fail(err, GR_FORBIDDEN, "spec.routeRules[%zu] must have exactly one route type", index);
    return true;
}

/* A service's route splits its traffic among its destinations. */
static bool check_split(struct gr_review *review, const json_t *rule, size_t index, gr_error *err)
{
    const json_t *destinations = gr_mesh_get_destinations(rule);
    const json_t *first_port = gr_get(json_array_get(destinations, 0), "port");
    uint64_t total = 0;
    gr_each(destination, destinations) {
        if (!gr_json_equal(gr_get(destination, "port"), first_port))
            return gr_fail(err, GR_FORBIDDEN,
                           "the destinations of spec.routeRules[%zu] must all have the same port, or none", index);
        total += (uint64_t)gr_get_int(destination, "weight");
    }

    if (total != 100)
        gr_review_warn(review, "the weights of spec.routeRules[%zu] total %" PRIu64 ", not 100", index, total);
    return true;
}

static bool check_service_routes(struct gr_review *review, gr_error *err)
{
    gr_each(rule, gr_get(review->object, "spec", "routeRules"))
        if (!check_route_type(rule, gr_index(rule), err) || !check_split(review, rule, gr_index(rule), err))
            return false;
    return true;
}

static bool check_gateway_routes(struct gr_review *review, gr_error *err)
{
    gr_each(rule, gr_get(review->object, "spec", "routeRules"))
        if (!check_route_type(rule, gr_index(rule), err))
            return false;
    return true;
}

/* barred is the type of target that this side of a rule cannot have. */
static bool check_side(const json_t *rule, size_t index, const char *side, const char *barred, gr_error *err)
{
    const json_t *target = gr_get(rule, side);
    const char *const *types = GR_STRINGS("allVirtualServices", "virtualService", "externalService", "ingressGateway");
    if (!has_exactly_one(target, types))
        return gr_fail(err, GR_FORBIDDEN, "spec.rules[%zu].%s must have exactly one target type", index, side);
    if (gr_is_set(gr_get(target, barred)))
        return gr_fail(err, GR_FORBIDDEN, "spec.rules[%zu].%s cannot be an %s", index, side, barred);

    const json_t *external = gr_get(target, "externalService");
    const char *const *protocols = GR_STRINGS("httpExternalService", "httpsExternalService", "tcpExternalService");
    if (gr_is_set(external) && !has_exactly_one(external, protocols))
        return gr_fail(err, GR_FORBIDDEN, "spec.rules[%zu].%s.externalService must have exactly one type", index, side);
    return true;
}

static bool check_policy(struct gr_review *review, gr_error *err)
{
    gr_each(rule, gr_get(review->object, "spec", "rules")) {
        if (!check_side(rule, gr_index(rule), "source", "externalService", err))
            return false;
        if (!check_side(rule, gr_index(rule), "destination", "ingressGateway", err))
            return false;
    }
    return true;
}

static bool check_tls(const json_t *tls, gr_error *err)
{
    const char *mode = gr_get_str(tls, "mode");
    const json_t *certificate = gr_get(tls, "serverCertificate");
    bool serves_tls = gr_is_one_of(mode, "TLS", "PERMISSIVE", "MUTUAL_TLS");
    if (serves_tls && !has_exactly_one(certificate, GR_STRINGS("ociTlsCertificate", "kubeSecretTlsCertificate")))
        return gr_fail(err, GR_FORBIDDEN, "TLS mode %s needs exactly one source of serverCertificate", mode);

    const json_t *bundle = gr_get(tls, "clientValidation", "trustedCaBundle");
    if (gr_streq(mode, "MUTUAL_TLS") && !has_exactly_one(bundle, GR_STRINGS("ociCaBundle", "kubeSecretCaBundle")))
        return gr_fail(err, GR_FORBIDDEN, "MUTUAL_TLS needs exactly one source of clientValidation.trustedCaBundle");
    return true;
}

static bool check_listener(const json_t *host, const json_t *listener, gr_error *err)
{
    bool routes_by_name = gr_is_one_of(gr_get_str(listener, "protocol"), "HTTP", "TLS_PASSTHROUGH");
    if (routes_by_name && gr_is_blank(gr_get(host, "hostnames")))
        return gr_fail(err, GR_FORBIDDEN, "a host with an HTTP or TLS_PASSTHROUGH listener needs hostnames");
    if (gr_get_int(listener, "port") < LOWEST_PORT)
        return gr_fail(err, GR_FORBIDDEN, "listener port must be greater than or equal to %d", LOWEST_PORT);
    return check_tls(gr_get(listener, "tls"), err);
}

static bool check_gateway(struct gr_review *review, gr_error *err)
{
    gr_each(host, gr_get(review->object, "spec", "hosts"))
        gr_each(listener, gr_get(host, "listeners"))
            if (!check_listener(host, listener, err))
                return false;
    return true;
}

bool gr_mesh_check_kind(struct gr_review *review, const struct mesh_kind *kind, gr_error *err)
{
    static bool (*const checks[KIND_COUNT])(struct gr_review *, gr_error *) = {
        [MESH] = check_mesh,
        [VIRTUAL_SERVICE] = check_service,
        [VIRTUAL_DEPLOYMENT] = check_deployment,
        [SERVICE_ROUTES] = check_service_routes,
        [ACCESS_POLICY] = check_policy,
        [INGRESS_GATEWAY] = check_gateway,
        [GATEWAY_ROUTES] = check_gateway_routes,
    };
    return checks[kind - gr_mesh_kinds](review, err);
}
