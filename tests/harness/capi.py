"""Cluster API objects in whichever version a cluster serves."""
import json

from .cluster import b64, new, owner
from .crds import INFRA

CLUSTER_LABEL = "cluster.x-k8s.io/cluster-name"
PROVIDER = "ocimachine.infrastructure.cluster.x-k8s.io"  # the finalizer of OCI's provider
PAUSED = "cluster.x-k8s.io/paused"


def conditions(obj, *fields):
    """Each condition's type, with those of its fields."""
    return {c["type"]: tuple(c.get(f) for f in fields or ("status", "reason"))
            for c in obj.get("status", {}).get("conditions", [])}


class ClusterAPI:
    """One namespace of a management cluster."""

    def __init__(self, cluster, version, namespace=None):
        self.cluster, self.version = cluster, version
        self.api_version = f"cluster.x-k8s.io/{version}"
        self.namespace = namespace or cluster.namespace()

    def reference(self, api_version, kind, name):
        where = {"apiVersion": api_version} if self.version == "v1beta1" else {"apiGroup": api_version.split("/")[0]}
        return {**where, "kind": kind, "name": name}

    def add_cluster(self, name, *infrastructure):
        spec = {"infrastructureRef": self.reference(*infrastructure)} if infrastructure else {}
        return self.cluster.create(new(self.api_version, "Cluster", name, self.namespace,
                                       spec={"paused": False, **spec}))

    def set_infrastructure_ready(self, cluster, **more):
        ready = ({"infrastructureReady": True} if self.version == "v1beta1"
                 else {"initialization": {"infrastructureProvisioned": True}})
        return self.cluster.set_status(cluster, **ready, **more)

    def add_machine(self, name, cluster_name, api_version, kind, labels=None, **spec):
        spec = {"clusterName": cluster_name, "bootstrap": {"dataSecretName": "boot"},
                "infrastructureRef": self.reference(api_version, kind, name), **spec}
        return self.cluster.create(new(self.api_version, "Machine", name, self.namespace,
                                       labels={CLUSTER_LABEL: cluster_name, **(labels or {})}, spec=spec))

    def set_kubeconfig(self, name, kubeconfig):
        return self.cluster.apply(new("v1", "Secret", f"{name}-kubeconfig", self.namespace,
                                      data={"value": b64(json.dumps(kubeconfig))}))

    def add_oci_cluster(self, name, cni="OCI_VCN_IP_NATIVE", kind="OCICluster", infrastructure_name=None, **metadata):
        infrastructure = self.cluster.create(new(
            f"{INFRA}/v1beta2", kind, infrastructure_name or name, self.namespace, labels={CLUSTER_LABEL: name},
            spec={"networkSpec": {"cniType": cni} if cni else {}}, **metadata))
        return self.add_cluster(name, f"{INFRA}/v1beta2", kind, infrastructure_name or name), infrastructure

    def oci_machine(self, name, cluster_name, annotations=None, **spec):
        """Creates its Machine, and returns the OCIMachine to create."""
        machine = self.add_machine(name, cluster_name, f"{INFRA}/v1beta2", "OCIMachine")
        return new(f"{INFRA}/v1beta2", "OCIMachine", name, self.namespace, labels={CLUSTER_LABEL: cluster_name},
                   annotations=annotations, owners=[owner(machine, True)], spec=spec)
