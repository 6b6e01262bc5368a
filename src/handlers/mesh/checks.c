/* Each kind's own rules at admission. */
#include "mesh.h"

#include <inttypes.h>

enum {
    LOWEST_PORT = 1024
};
#define deny(...) gr_fail(err, GR_FORBIDDEN, __VA_ARGS__)

/* -1 if it is unknown. */
static int strength(const char *mode)
{
    return gr_index_of(mode, GR_STRINGS("DISABLED", "PERMISSIVE", "STRICT"));
}

static size_t count_set(const json_t *holder, const char *const keys[])
{
    size_t count = 0;
    for (; *keys; keys++)
        count += gr_is_set(gr_get(holder, *keys));
    return count;
}

/* The parent as Kubernetes has it, or by OCID, as the remote does. */
static const json_t *get_parent(struct gr_review *review, bool *is_remote, gr_error *err)
{
    const struct mesh_options *options = review->unit->state;
    struct reference parent = gr_mesh_parent_reference(gr_mesh_kind_of(review->target.resource),
                                                       gr_get(review->object, "spec"));
    struct oci_request request = {"GET", parent.kind->kind, parent.kind->collection,
                                  .id = gr_get_text(parent.value, "id")};
    struct oci_fault fault;
    *is_remote = *request.id;
    return *is_remote ? gr_oci_send(review->kube, &options->oci, request, &fault, err)
                      : gr_kube_get(review->kube, gr_mesh_target(&parent, review->object), err);
}

struct family {
    const struct gr_review *review;
    const struct mesh_kind *child_kind;
    bool (*objects)(const struct gr_review *review, const json_t *child);
};

static bool ask_child(const json_t *child, void *context, gr_error *err)
{
    const struct family *f = context;
    const json_t *parent = f->review->object;
    struct reference r = gr_mesh_parent_reference(f->child_kind, gr_get(child, "spec"));
    struct gr_ref ref = gr_mesh_target(&r, child);
    bool is_ours = gr_streq(gr_get_str(r.value, "id"), gr_mesh_get_id(parent, r.kind)) ||
                   (gr_streq(ref.name, gr_name_of(parent)) && gr_streq(ref.namespace, gr_namespace_of(parent)));
    return !is_ours || gr_is_deleting(child) || !f->objects(f->review, child) ||
           deny("%s", gr_describe(gr_ref_of(child)).text);
}

/* Asks the object's children in all namespaces. err names the first that objects. */
static bool ask_children(struct gr_review *review, int kind, bool (*objects)(const struct gr_review *, const json_t *),
                         gr_error *err)
{
    struct family family = {review, &gr_mesh_kinds[kind], objects};
    struct gr_list list = {{MESH_API, .kind = family.child_kind->plural}, .visit = ask_child, .context = &family};
    return gr_kube_visit(review->kube, &list, err);
}

static bool is_too_weak(const struct gr_review *review, const json_t *service)
{
    const char *inherited = gr_get_str(review->old_object, "status", "meshMtls", "minimum");
    int mode = strength(gr_or(gr_get_str(service, "status", "virtualServiceMtls", "mode"),
                              gr_or(gr_get_str(service, "spec", "mtls", "mode"), inherited)));
    return mode >= 0 && mode < strength(gr_get_str(review->object, "spec", "mtls", "minimum"));
}

bool gr_mesh_check_mesh(struct gr_review *review, gr_error *err)
{
    const char *minimum = gr_get_str(review->object, "spec", "mtls", "minimum");
    return !review->old_object || !minimum ||
           gr_streq(minimum, gr_get_str(review->old_object, "status", "meshMtls", "minimum")) ||
           ask_children(review, VIRTUAL_SERVICE, is_too_weak, err) ||
           gr_wrap(err, "spec.mtls.minimum cannot be above the mode of a virtual service");
}

static bool check_mode(struct gr_review *review, const char *mode, gr_error *err)
{
    bool is_remote;
    const json_t *mesh = get_parent(review, &is_remote, err);
    if (!mesh)
        return !is_remote || deny("cannot read the mesh: %s", err->text);
    const char *minimum = is_remote ? gr_get_str(mesh, "mtls", "minimum")
                                    : gr_or(gr_get_str(mesh, "status", "meshMtls", "minimum"),
                                            gr_or(gr_get_str(mesh, "spec", "mtls", "minimum"), "STRICT"));
    return strength(mode) >= strength(minimum) || deny("spec.mtls.mode must reach the mesh's minimum, %s", minimum);
}

static bool has_listeners(GR_UNUSED const struct gr_review *review, const json_t *deployment)
{
    return !gr_is_blank(gr_get(deployment, "spec", "listener"));
}

bool gr_mesh_check_service(struct gr_review *review, gr_error *err)
{
    const char *mode = gr_get_str(review->object, "spec", "mtls", "mode");
    if (mode && !gr_streq(mode, gr_get_str(review->old_object, "status", "virtualServiceMtls", "mode")) &&
        !check_mode(review, mode, err))
        return false;
    bool emptied = gr_is_blank(gr_get(review->object, "spec", "hosts")) &&
                   !gr_is_blank(gr_get(review->old_object, "spec", "hosts"));
    return !emptied || ask_children(review, VIRTUAL_DEPLOYMENT, has_listeners, err) ||
           gr_wrap(err, "spec.hosts cannot be empty while a virtual deployment has listeners");
}

bool gr_mesh_check_deployment(struct gr_review *review, gr_error *err)
{
    const json_t *discovery = gr_get(review->object, "spec", "serviceDiscovery");
    bool named = *gr_get_text(discovery, "hostname"), is_remote;
    if (named != gr_streq(gr_get_str(discovery, "type"), "DNS"))
        return deny("spec.serviceDiscovery needs a hostname for DNS, and must have none for DISABLED");
    if (named != has_listeners(review, review->object))
        return deny("a DNS hostname and listeners come together or not at all");
    if (!named)
        return true;
    const json_t *service = get_parent(review, &is_remote, err);
    if (!service)
        return true;
    return !gr_is_blank(gr_get(is_remote ? service : gr_get(service, "spec"), "hosts")) ||
           deny("with listeners, its virtual service needs a host");
}

bool gr_mesh_check_routes(struct gr_review *review, gr_error *err)
{
    bool splits_traffic = gr_mesh_kind_of(review->target.resource) == &gr_mesh_kinds[SERVICE_ROUTES];
    gr_each(rule, gr_get(review->object, "spec", "routeRules")) {
        size_t types;
        uint64_t total = 0;
        const json_t *targets = gr_get(gr_mesh_get_route(rule, &types), "destinations");
        if (types != 1)
            return deny("spec.routeRules[%zu] must have exactly one route type", gr_index(rule));
        gr_each(target, splits_traffic ? targets : NULL) {
            total += (uint64_t)gr_get_int(target, "weight");
            if (!gr_json_equal(gr_get(target, "port"), gr_get(json_array_get(targets, 0), "port")))
                return deny("the destinations of spec.routeRules[%zu] must all have the same port, or none",
                            gr_index(rule));
        }
        if (splits_traffic && total != 100)
            gr_review_warn(review, "the weights of spec.routeRules[%zu] total %" PRIu64 ", not 100",
                           gr_index(rule), total);
    }
    return true;
}

static bool check_side(const json_t *rule, size_t index, const char *side, const char *barred, gr_error *err)
{
    const json_t *target = gr_get(rule, side), *external = gr_get(target, "externalService");
    if (count_set(target, GR_STRINGS("allVirtualServices", "virtualService", "externalService", "ingressGateway")) != 1)
        return deny("spec.rules[%zu].%s must have exactly one target type", index, side);
    if (gr_is_set(gr_get(target, barred)))
        return deny("spec.rules[%zu].%s cannot be an %s", index, side, barred);
    return !gr_is_set(external) ||
           count_set(external, GR_STRINGS("httpExternalService", "httpsExternalService", "tcpExternalService")) == 1 ||
           deny("spec.rules[%zu].%s.externalService must have exactly one type", index, side);
}

bool gr_mesh_check_policy(struct gr_review *review, gr_error *err)
{
    gr_each(rule, gr_get(review->object, "spec", "rules"))
        if (!check_side(rule, gr_index(rule), "source", "externalService", err) ||
            !check_side(rule, gr_index(rule), "destination", "ingressGateway", err))
            return false;
    return true;
}

static bool check_listener(const json_t *host, const json_t *listener, gr_error *err)
{
    const json_t *tls = gr_get(listener, "tls");
    const char *mode = gr_get_str(tls, "mode");
    if (gr_is_one_of(gr_get_str(listener, "protocol"), "HTTP", "TLS_PASSTHROUGH") &&
        gr_is_blank(gr_get(host, "hostnames")))
        return deny("a host with an HTTP or TLS_PASSTHROUGH listener needs hostnames");
    if (gr_get_int(listener, "port") < LOWEST_PORT)
        return deny("listener port must be greater than or equal to %d", LOWEST_PORT);
    if (gr_is_one_of(mode, "TLS", "PERMISSIVE", "MUTUAL_TLS") &&
        count_set(gr_get(tls, "serverCertificate"), GR_STRINGS("ociTlsCertificate", "kubeSecretTlsCertificate")) != 1)
        return deny("TLS mode %s needs exactly one source of serverCertificate", mode);
    return !gr_streq(mode, "MUTUAL_TLS") ||
           count_set(gr_get(tls, "clientValidation", "trustedCaBundle"),
                     GR_STRINGS("ociCaBundle", "kubeSecretCaBundle")) == 1 ||
           deny("MUTUAL_TLS needs exactly one source of clientValidation.trustedCaBundle");
}

bool gr_mesh_check_gateway(struct gr_review *review, gr_error *err)
{
    gr_each(host, gr_get(review->object, "spec", "hosts"))
        gr_each(listener, gr_get(host, "listeners"))
            if (!check_listener(host, listener, err))
                return false;
    return true;
}
