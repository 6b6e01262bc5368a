"""The CRDs that handlers work on: small ones of our own, or with GRAPNEL_UPSTREAM_DATA, the real ones."""
from pathlib import Path

from .base import ROOT, UPSTREAM, load_yaml
from .cluster import CRD, new

INFRA = "infrastructure.cluster.x-k8s.io"
OPEN = {"type": "object", "x-kubernetes-preserve-unknown-fields": True}

# folder in the upstream data: group, version, kinds
SETS = {
    "cluster-api-v1beta1": ("cluster.x-k8s.io", "v1beta1", ["Cluster", "Machine"]),
    "cluster-api-v1beta2": ("cluster.x-k8s.io", "v1beta2", ["Cluster", "Machine"]),
    "oci": (INFRA, "v1beta2", ["OCICluster", "OCIMachine"]),
    "kubekey": (INFRA, "v1beta1", ["KKCluster", "KKInstance", "KKMachine", "KKMachineTemplate"]),
    "docker": (INFRA, "v1beta1", ["DockerMachine", "DockerMachineTemplate"]),
    "etcdadm": (None, "v1beta1", ["EtcdadmCluster", "EtcdadmConfig"]),
    "servicemesh": ("servicemesh.oci.oracle.com", "v1beta1", [
        "Mesh", "VirtualService", "VirtualDeployment", "VirtualServiceRouteTable", "AccessPolicy", "IngressGateway",
        "IngressGatewayRouteTable"]),
    "katalyst": ("node.katalyst.kubewharf.io", "v1alpha1", ["CustomNodeResource"]),
}


PARTICULARS = {
    "EtcdadmCluster": {"group": "etcdcluster.cluster.x-k8s.io"},
    "EtcdadmConfig": {"group": "bootstrap.cluster.x-k8s.io"},
    "CustomNodeResource": {"scope": "Cluster", "schema": {**OPEN, "properties": {
        "spec": {**OPEN, "properties": {"taints": {"type": "array", "items": OPEN}}},
        "status": {**OPEN, "properties": {"topologyPolicy": {"type": "string", "default": "none"}}}}}},
}


def plural(kind):
    word = kind.lower()
    return word[:-2] + "cies" if word.endswith("cy") else word + ("es" if word.endswith("sh") else "s")


def crd(group, version, kind, scope="Namespaced", schema=OPEN):
    return new(*CRD, f"{plural(kind)}.{group}", spec={
        "group": group, "scope": scope, "names": {"kind": kind, "plural": plural(kind)},
        "versions": [{"name": version, "served": True, "storage": True, "subresources": {"status": {}},
                      "schema": {"openAPIV3Schema": schema}}]})


def load(*sets):
    if UPSTREAM:
        return [load_yaml(path.read_text())[0] for name in sets
                for path in sorted(Path(UPSTREAM, "crds", name).glob("*.yaml"))]
    return [crd(**{"group": group, "version": version, "kind": kind, **PARTICULARS.get(kind, {})})
            for group, version, kinds in map(SETS.get, sets) for kind in kinds]


def examples():
    return load_yaml((ROOT / "deploy/examples/controllers/crds/example.yaml").read_text())


def native_pod_network():
    """A stand-in: Oracle publishes no CRD for it."""
    ids = {"type": "array", "maxItems": 5, "items": {"type": "string"}}
    spec = {"type": "object", "required": ["id"], "properties": {
        "id": {"type": "string", "minLength": 1, "maxLength": 128},
        "maxPodCount": {"type": "integer", "minimum": 1, "maximum": 110},
        "podSubnetIds": ids, "networkSecurityGroupIds": ids, "ipFamilies": ids}}
    return crd("oci.oraclecloud.com", "v1beta1", "NativePodNetwork", "Cluster",
               {"type": "object", "required": ["spec"], "properties": {"spec": spec, "status": OPEN}})


def management(capi_version):
    """Everything that a management cluster on that version of Cluster API has."""
    providers = [name for name in SETS if not name.startswith("cluster-api")]
    return load(f"cluster-api-{capi_version}", *providers) + [
        crd(INFRA, "v1beta2", "OCIManagedCluster"), crd("shop.example.com", "v1", "Widget"),
        crd("shop.example.com", "v1", "Basket"), native_pod_network()]
