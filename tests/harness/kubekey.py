"""KubeKey's objects."""
from .capi import CLUSTER_LABEL
from .cluster import new, owner
from .crds import INFRA

KK = f"{INFRA}/v1beta1"


def host(name, number, *roles, **more):
    return {"name": name, "address": f"127.1.0.{number}", "internalAddress": f"127.2.0.{number}", "arch": "amd64",
            "roles": list(roles or ["worker"]), **more}


def kk_cluster(namespace, hosts, name="quay-infra"):
    return new(KK, "KKCluster", name, namespace, labels={CLUSTER_LABEL: "quay"}, spec={
        "distribution": "kubernetes", "controlPlaneLoadBalancer": {"host": "127.1.0.100"},
        "nodes": {"auth": {"user": "ops", "port": 22, "password": "hunter2"}, "instances": hosts}})


class Quay:
    def __init__(self, capi, hosts=None, ready=True, name="quay-infra"):
        self.capi, self.cluster = capi, capi.cluster
        hosts = hosts or [host("host-a", 1, "control-plane"), host("host-b", 2, auth={"port": 2222})]
        self.infrastructure = self.cluster.create(kk_cluster(capi.namespace, hosts, name))
        self.capi_cluster = capi.add_cluster("quay", KK, "KKCluster", name)
        if ready:
            capi.set_infrastructure_ready(self.capi_cluster)

    def add_machine(self, name="w1", spec=None, **machine_spec):
        machine = self.capi.add_machine(name, "quay", KK, "KKMachine", **{"version": "v1.24.3", **machine_spec})
        return self.cluster.create(new(KK, "KKMachine", name, self.capi.namespace, annotations={"note": "kept"},
                                       owners=[owner(machine, True)], spec={"roles": ["worker"], **(spec or {})}))

    def instances(self):
        return {i["metadata"]["name"]: i for i in self.cluster.list(KK, "KKInstance", self.capi.namespace)}

    def claims(self):
        """Each claimed host, with the machine that controls it."""
        return {name: i["metadata"]["ownerReferences"][0]["name"] for name, i in self.instances().items()}
