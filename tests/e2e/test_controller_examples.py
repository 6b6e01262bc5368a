"""The example controllers, each with only its own rights, and with no sweep to fall back on."""
import datetime

import pytest

from harness.base import ROOT, dig, eventually, load_yaml
from harness.capi import PROVIDER, conditions
from harness.cluster import ApiError, new, owner
from harness.grapnel import run
from harness.proxy import RESET, status

EXAMPLES = ROOT / "deploy/examples/controllers"
RBAC = "rbac.authorization.k8s.io/v1"
NPN = "oci.oraclecloud.com/v1beta1", "NativePodNetwork"
with_controllers = pytest.mark.controllers


def example(name, **spec):
    rule = load_yaml((EXAMPLES / f"{name}.yaml").read_text())[0]
    return {**rule, "spec": {**rule["spec"], **spec}}


def names(cluster, api_version, kind, namespace=None):
    return {o["metadata"]["name"] for o in cluster.list(api_version, kind, namespace)} - {"kube-root-ca.crt"}


def test_they_pass_their_cases():
    assert run("test", EXAMPLES).stdout.endswith("10 passed, 0 failed\n")
    run("check", "--strict", "-c", EXAMPLES, "--crds", EXAMPLES / "crds")


def start_pods(cluster, namespace):
    """As a kubelet would."""
    for pod in cluster.list("v1", "Pod", namespace):
        if dig(pod, "status", "phase") != "Running":
            cluster.set_status(pod, phase="Running", conditions=[{"type": "Ready", "status": "True"}])


def wait_for_ready(cluster, app, wanted="True"):
    def check():
        if wanted == "True":
            start_pods(cluster, app["metadata"]["namespace"])
        stored = cluster.get(app)
        current = (wanted, stored["metadata"]["generation"])
        return conditions(stored, "status", "observedGeneration").get("Ready") == current and stored
    return eventually(check, ignoring=(ApiError,))


@with_controllers
def test_app(cluster, namespace, install):
    install(example("app")).serve("--resync=0")
    configs = [{"name": "a", "data": {"k": "v"}}, {"name": "b", "data": {"k": "w"}}]
    app = cluster.create(new("example.com/v1", "App", "shop", namespace, spec={"image": "shop:1", "configs": configs}))
    deployment, service = new("apps/v1", "Deployment", "shop", namespace), new("v1", "Service", "shop", namespace)
    wait_for_ready(cluster, app, "False")
    assert names(cluster, "v1", "ConfigMap", namespace) == {"shop-a", "shop-b"} and not cluster.get(service)

    stored = wait_for_ready(cluster, app)
    first_service = cluster.get(service)
    assert (stored["status"]["readyReplicas"], stored["status"]["address"]) == (1, first_service["spec"]["clusterIP"])

    before = cluster.get(deployment)["spec"]["template"]
    cluster.patch(app, {"spec": {"configs": configs[:1], "replicas": 2}})
    wait_for_ready(cluster, app, "False")
    assert cluster.get(deployment)["spec"]["template"]["metadata"] != before["metadata"]
    assert names(cluster, "v1", "ConfigMap", namespace) == {"shop-a"}
    assert wait_for_ready(cluster, app)["status"]["readyReplicas"] == 2
    assert cluster.get(service) == first_service  # waitFor never removed it

    cluster.kubectl("-n", namespace, "scale", "deployment/shop", "--replicas=5")
    eventually(lambda: cluster.get(deployment)["spec"]["replicas"] == 2)

    cluster.patch(app, {"spec": {"image": ""}})
    reason, message = conditions(wait_for_ready(cluster, app, "Unknown"), "reason", "message")["Ready"]
    assert reason == "EffectFailed" and "image: Required value" in message
    assert eventually(lambda: [e["message"] for e in cluster.events(app) if e["type"] == "Warning"]) == [message]
    assert cluster.get(service) == first_service
    cluster.patch(app, {"spec": {"image": "shop:1"}})
    wait_for_ready(cluster, app)

    cluster.delete(app)
    eventually(lambda: not cluster.get(deployment) and not cluster.get(service))


@with_controllers
def test_tenant(cluster, install, proxy):
    cluster.apply(new("v1", "Namespace", "platform"))
    limits = cluster.apply(new("v1", "ConfigMap", "tenant-quota", "platform", data={"pods": "20", "cpu": "1000m"}))
    install(example("tenant"), via=proxy).serve("--resync=0").wait_for_watches(4)
    tenant = cluster.create(new("example.com/v1", "Tenant", "pay", spec={"group": "g", "environments": ["dev", "qa"]}))
    assert tenant["metadata"]["finalizers"] == ["rules.grapnel/tenant"]
    eventually(lambda: conditions(cluster.get(tenant)) == {"Ready": ("True", "Checked")})
    quota, binding = new("v1", "ResourceQuota", "tenant", "pay-dev"), new(RBAC, "RoleBinding", "tenant-edit", "pay-dev")
    assert cluster.get(quota)["spec"]["hard"] == {"pods": "20", "cpu": "1"} and cluster.get(binding)

    cluster.patch(limits, {"data": {"pods": "30"}})
    eventually(lambda: cluster.get(quota)["spec"]["hard"]["pods"] == "30")
    cluster.patch(tenant, {"spec": {"environments": ["dev"]}})
    eventually(lambda: not cluster.get(new("v1", "Namespace", "pay-qa")))

    cluster.delete(limits)
    eventually(lambda: conditions(cluster.get(tenant)) == {"Ready": ("Unknown", "EffectFailed")})
    cluster.set_metadata(quota, finalizers=["example.com/hold"])
    proxy.requests.clear()
    cluster.delete(tenant)
    eventually(lambda: [e for e in cluster.events(tenant) if "waits for ResourceQuota pay-dev/tenant" in e["message"]])
    assert not cluster.get(binding) and cluster.get(new("v1", "Namespace", "pay-dev"))["status"]["phase"] == "Active"
    cluster.set_metadata(quota, finalizers=None)
    eventually(lambda: not cluster.get(tenant))
    assert not cluster.get(new("v1", "Namespace", "pay-dev"))
    assert [r.path.split("/")[-2] for r in proxy.seen("DELETE") if r.status < 300] == [
        "rolebindings", "resourcequotas", "namespaces"]


@with_controllers
def test_ttl(cluster, namespace, install):
    def made(name, ttl, where=namespace):
        return cluster.create(new("v1", "ConfigMap", name, where, labels={"example.com/ttl": ttl}))
    older, exempt = made("older", "1s"), made(namespace, "1s", "kube-system")
    setup = install(example("ttl", validations=None))
    eventually(lambda: f"delete ConfigMap {namespace}/older" in setup.run("sweep", "--dry-run").stdout)
    setup.serve("--resync=1h")
    short, extended, long = made("short", "4s"), made("extended", "3s"), made("long", "1h")
    cluster.set_metadata(extended, labels={"example.com/ttl": "1h"})
    eventually(lambda: not cluster.get(short))
    born = datetime.datetime.fromisoformat(short["metadata"]["creationTimestamp"])
    assert datetime.datetime.now(datetime.timezone.utc) >= born + datetime.timedelta(seconds=4)
    assert [bool(cluster.get(o)) for o in (older, exempt, extended, long)] == [False, True, True, True]
    assert 3500 < setup.reconcile(long)["requeueAfterSeconds"] <= 3600
    for left in exempt, extended, long:
        cluster.delete(left)


def test_node_resource(cluster, install):
    resource = cluster.create(new("node.katalyst.kubewharf.io/v1alpha1", "CustomNodeResource", "n1",
                                  labels={"agent": "a"}))
    install(example("node-resource")).serve("--resync=0")
    node = cluster.create(new("v1", "Node", "n1", labels={"rack": "a", "old": "x"}))
    metadata = eventually(lambda: "ownerReferences" in (m := cluster.get(resource)["metadata"]) and m)
    assert metadata["uid"] == resource["metadata"]["uid"]
    assert metadata["ownerReferences"] == [{**owner(node), "controller": True}]

    cluster.patch(node, {"metadata": {"labels": {"rack": "b", "old": None}}}, "status")  # as a kubelet does
    eventually(lambda: {k: v for k, v in cluster.get(resource)["metadata"]["labels"].items() if "/" not in k} == {
        "agent": "a", "rack": "b"})


class Machines:
    def __init__(self, capi, workload, workload_proxy, install):
        self.capi, self.cluster, self.workload = capi, capi.cluster, workload
        rights = [{"apiGroups": ["oci.oraclecloud.com"], "resources": ["nativepodnetworks"],
                   "verbs": ["get", "list", "create", "patch", "delete"]}]
        self.secret = capi.set_kubeconfig("reef", workload.kubeconfig(workload.token_with(rights), workload_proxy.url))
        self.capi_cluster, self.infrastructure = capi.add_oci_cluster("reef")
        self.setup = install(example("native-pod-network", createWindow="3s"))

    def add(self, name="w1", **spec):
        machine = self.capi.oci_machine(name, "reef", instanceId=f"ocid1.instance.{name}", **spec)
        machine["metadata"]["finalizers"] = [PROVIDER]
        return self.cluster.set_status(self.cluster.create(machine), ready=True)

    def terminate(self, machine):
        self.cluster.delete(machine)
        self.cluster.set_metadata(machine, finalizers=["rules.grapnel/native-pod-network"])

    def networks(self):
        return names(self.workload, *NPN)


@pytest.fixture
def machines(capi, workload, workload_proxy, install):
    return Machines(capi, workload, workload_proxy, install)


on_v1beta2 = pytest.mark.parametrize("capi_version", ["v1beta2"])


@on_v1beta2
def test_native_pod_network(cluster, workload, machines):
    cluster.patch(machines.infrastructure, {"spec": {"networkSpec": {"cniType": "FLANNEL_OVERLAY"}}})
    server = machines.setup.serve("--resync=0")
    machine = machines.add()
    eventually(server.passes)
    assert not machines.networks()
    cluster.patch(machines.infrastructure, {"spec": {"networkSpec": {"cniType": "OCI_VCN_IP_NATIVE"}}})
    network = eventually(lambda: workload.get(new(*NPN, "w1")))
    assert network["spec"] == {"id": "ocid1.instance.w1"} and "ownerReferences" not in network["metadata"]

    cluster.delete(machine)
    eventually(lambda: [e for e in cluster.events(machine) if e["reason"] == "CleanUpWaits"])
    assert machines.networks() == {"w1"}
    machines.terminate(machine)
    eventually(lambda: not cluster.get(machine))
    assert not machines.networks()


@on_v1beta2
@pytest.mark.parametrize("what", ["unreachable", "no kubeconfig", "no Cluster"])
def test_only_a_workload_cluster_that_is_gone_releases_the_finalizer(cluster, machines, workload_proxy, what):
    machine = machines.add()
    machines.setup.reconcile(machine)
    machines.terminate(machine)
    workload_proxy.fault = lambda *_: RESET
    if what != "unreachable":
        cluster.delete(machines.secret if what == "no kubeconfig" else machines.capi_cluster)
    machines.setup.reconcile(machine, status=int(what == "unreachable"))
    assert bool(cluster.get(machine)) == (what == "unreachable") and machines.networks() == {"w1"}


@on_v1beta2
def test_a_create_that_lands_late_in_a_workload_cluster_is_cleaned_up(cluster, machines, workload_proxy):
    machine, late = machines.add(), []

    def delay(request, _):
        if request.method == "PATCH":
            late.append(request)
            return status(504)
    workload_proxy.fault = delay
    machines.setup.reconcile(machine, status=1)
    machines.terminate(machine)
    answer = machines.setup.reconcile(machine)
    assert "an earlier create may land" in answer["message"] and cluster.get(machine)
    assert workload_proxy.forward(late[0]).status == 201
    eventually(lambda: machines.setup.reconcile(machine) and not cluster.get(machine))
    assert not machines.networks()


@on_v1beta2
def test_a_mistake_in_a_workload_child_raises_no_fence(cluster, machines):
    machine = machines.add()
    cluster.patch(machine, {"spec": {"instanceId": "x" * 200 + ".long"}})
    assert "422" in machines.setup.reconcile(machine, status=1)["message"]
    assert "annotations" not in cluster.get(machine)["metadata"]
    assert [e["reason"] for e in cluster.events(machine)] == ["EffectFailed"]
