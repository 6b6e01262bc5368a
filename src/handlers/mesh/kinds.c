/* The seven kinds. mesh.h says what each field means. */
#include "mesh.h"

#define KIND_FINALIZER(lower) "finalizers." MESH_GROUP "/" lower "-resources"

static const struct blocker mesh_blockers[] = {
    {"virtualservices", "meshId", "virtualServices"},
    {"accesspolicies", "meshId", "accessPolicies"},
    {"ingressgateways", "meshId", "ingressGateways"},
    {0},
};

static const struct blocker service_blockers[] = {
    {"virtualserviceroutetables", "virtualServiceId", "virtual service route table"},
    {"ingressgatewayroutetables", "virtualServiceIdForRules", "ingress gateway route table"},
    {"accesspolicies", "refIdForRules", "access policy"},
    {"virtualdeployments", "virtualServiceId", "virtual deployment"},
    {0},
};

static const struct blocker deployment_blockers[] = {
    {"virtualdeploymentbindings", "virtualDeploymentId", "virtual deployment binding"},
    {"virtualserviceroutetables", "virtualDeploymentIdForRules", "virtual service route table"},
    {0},
};

static const struct blocker gateway_blockers[] = {
    {"ingressgatewaydeployments", "ingressGatewayId", "ingress gateway deployment"},
    {"ingressgatewayroutetables", "ingressGatewayId", "ingress gateway route table"},
    {"accesspolicies", "refIdForRules", "access policy"},
    {0},
};

const struct mesh_kind gr_mesh_kinds[KIND_COUNT] = {
    [MESH] = {
        .kind = "Mesh",
        .plural = "meshes",
        .collection = "meshes",
        .words = "mesh",
        .field = "mesh",
        .finalizer = KIND_FINALIZER("mesh"),
        .copied = GR_STRINGS("mtls"),
        .mtls_status = "meshMtls",
        .mtls_fields = GR_STRINGS("minimum"),
        .blockers = mesh_blockers,
    },
    [VIRTUAL_SERVICE] = {
        .kind = "VirtualService",
        .plural = "virtualservices",
        .collection = "virtualServices",
        .words = "virtual service",
        .field = "virtualService",
        .finalizer = KIND_FINALIZER("virtualservice"),
        .parent = &gr_mesh_kinds[MESH],
        .copied = GR_STRINGS("hosts", "defaultRoutingPolicy", "mtls"),
        .mtls_status = "virtualServiceMtls",
        .mtls_fields = GR_STRINGS("mode", "certificateId"),
        .blockers = service_blockers,
    },
    [VIRTUAL_DEPLOYMENT] = {
        .kind = "VirtualDeployment",
        .plural = "virtualdeployments",
        .collection = "virtualDeployments",
        .words = "virtual deployment",
        .field = "virtualDeployment",
        .finalizer = KIND_FINALIZER("virtualdeployment"),
        .parent = &gr_mesh_kinds[VIRTUAL_SERVICE],
        .copied = GR_STRINGS("accessLogging"),
        .blockers = deployment_blockers,
    },
    [SERVICE_ROUTES] = {
        .kind = "VirtualServiceRouteTable",
        .plural = "virtualserviceroutetables",
        .collection = "virtualServiceRouteTables",
        .words = "virtual service route table",
        .field = "virtualServiceRouteTable",
        .finalizer = KIND_FINALIZER("virtualserviceroutetable"),
        .parent = &gr_mesh_kinds[VIRTUAL_SERVICE],
        .copied = GR_STRINGS("priority", "routeRules"),
        .rule_ids = "virtualDeploymentIdForRules",
    },
    [ACCESS_POLICY] = {
        .kind = "AccessPolicy",
        .plural = "accesspolicies",
        .collection = "accessPolicies",
        .words = "access policy",
        .field = "accessPolicy",
        .finalizer = KIND_FINALIZER("accesspolicy"),
        .parent = &gr_mesh_kinds[MESH],
        .copied = GR_STRINGS("rules"),
        .rule_ids = "refIdForRules",
    },
    [INGRESS_GATEWAY] = {
        .kind = "IngressGateway",
        .plural = "ingressgateways",
        .collection = "ingressGateways",
        .words = "ingress gateway",
        .field = "ingressGateway",
        .finalizer = KIND_FINALIZER("ingressgateway"),
        .parent = &gr_mesh_kinds[MESH],
        .copied = GR_STRINGS("hosts", "accessLogging"),
        .mtls_status = "ingressGatewayMtls",
        .mtls_fields = GR_STRINGS("certificateId"),
        .blockers = gateway_blockers,
    },
    [GATEWAY_ROUTES] = {
        .kind = "IngressGatewayRouteTable",
        .plural = "ingressgatewayroutetables",
        .collection = "ingressGatewayRouteTables",
        .words = "ingress gateway route table",
        .field = "ingressGatewayRouteTable",
        .finalizer = KIND_FINALIZER("ingressgatewayroutetable"),
        .parent = &gr_mesh_kinds[INGRESS_GATEWAY],
        .copied = GR_STRINGS("priority", "routeRules"),
        .rule_ids = "virtualServiceIdForRules",
    },
};

const struct mesh_kind *gr_mesh_kind_of(const char *plural)
{
    /* The handler's hooks run only for these kinds, so what is none of the others is the last. */
    for (size_t i = 0; i + 1 < KIND_COUNT; i++)
        if (gr_streq(gr_mesh_kinds[i].plural, plural))
            return &gr_mesh_kinds[i];
    return &gr_mesh_kinds[KIND_COUNT - 1];
}

struct gr_name gr_mesh_id_field(const struct mesh_kind *kind)
{
    struct gr_name field;
    gr_print(field.text, sizeof field.text, "%sId", kind->field);
    return field;
}
