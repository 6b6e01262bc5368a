"""The npn handler, and the engine under it, with a management and a workload cluster."""
import pytest

from harness import crds
from harness.backup import lose, restore
from harness.base import eventually
from harness.capi import PAUSED, PROVIDER
from harness.cluster import ApiError, new
from harness.grapnel import handler, on, rule
from harness.proxy import status
from harness.reviews import review

NPN = "oci.oraclecloud.com/v1beta1", "NativePodNetwork"
OCID = "ocid1.instance.oc1.iad.anuwcsample01"
FENCE = "grapnel/creating-npn-until"
both_versions = pytest.mark.parametrize("capi_version", ["v1beta1", "v1beta2"])


class Reef:
    """A Cluster whose workload cluster grapnel may use only as far as the docs say."""

    def __init__(self, capi, workload, workload_proxy, setup):
        self.capi, self.cluster, self.setup = capi, capi.cluster, setup
        self.workload, self.proxy = workload, workload_proxy
        rights = [{"apiGroups": ["apiextensions.k8s.io"], "resources": ["customresourcedefinitions"], "verbs": ["get"]},
                  {"apiGroups": ["oci.oraclecloud.com"], "resources": ["nativepodnetworks"],
                   "verbs": ["get", "create", "delete"]}]
        self.kubeconfig = workload.kubeconfig(workload.token_with(rights), workload_proxy.url)
        self.secret = capi.set_kubeconfig("reef", self.kubeconfig)

    def add_cluster(self, **options):
        self.capi_cluster, self.infrastructure = self.capi.add_oci_cluster("reef", **options)

    def add_machine(self, name="w1", ready=True, **fields):
        if not hasattr(self, "infrastructure"):
            self.add_cluster()
        machine = self.cluster.create(self.capi.oci_machine(name, "reef", **{"instanceId": OCID, **fields}))
        return self.cluster.set_status(machine, ready=True) if ready else machine

    def networks(self):
        return {n["metadata"]["name"]: n["spec"] for n in self.workload.list(*NPN)}

    def finalizers(self, machine):
        return self.cluster.get(machine)["metadata"].get("finalizers", [])

    def add_deleted_machine(self):
        machine = self.add_machine()
        self.setup.reconcile(machine)
        self.cluster.delete(machine)
        return machine


@pytest.fixture
def reef(capi, workload, workload_proxy, proxy, install):
    return Reef(capi, workload, workload_proxy, install(handler("npn"), via=proxy))


def passes(server):
    return server.total("grapnel_hook_results_total", phase="reconcile")


@both_versions
def test_the_whole_life_through_the_webhook(reef, cluster):
    reef.setup.serve("--resync=0")
    machine = reef.add_machine(ready=False, maxPodCount=62, podSubnetIds=["pods1"], podNsgIds=["nsg1"])
    cluster.set_metadata(machine, finalizers=[PROVIDER])
    assert not reef.networks()
    cluster.set_status(machine, ready=True)
    assert eventually(reef.networks) == {"anuwcsample01": {
        "id": OCID, "maxPodCount": 62, "podSubnetIds": ["pods1"], "networkSecurityGroupIds": ["nsg1"],
        "ipFamilies": ["IPv4"]}}
    assert reef.finalizers(machine) == [PROVIDER, "grapnel/npn"]
    assert [e["reason"] for e in eventually(lambda: cluster.events(machine))] == ["NativePodNetworkCreated"]

    cluster.delete(machine)
    assert reef.setup.reconcile(machine)["message"] == "waiting for the instance to be terminated"
    assert reef.networks()
    cluster.set_metadata(machine, finalizers=["grapnel/npn"])
    eventually(lambda: not cluster.get(machine))
    assert not reef.networks()


@both_versions
@pytest.mark.parametrize("cause", ["cluster", "infrastructure", "machine"])
def test_a_change_to_what_it_depends_on_wakes_it(reef, cluster, capi, cause):
    reef.add_cluster(cni="FLANNEL_OVERLAY" if cause == "infrastructure" else "OCI_VCN_IP_NATIVE")
    reef.add_machine()
    cluster.patch(reef.capi_cluster, {"spec": {"paused": cause == "cluster"}})
    if cause == "machine":
        cluster.delete(new(capi.api_version, "Machine", "w1", capi.namespace))
    server = reef.setup.serve()
    eventually(lambda: passes(server))
    assert not reef.proxy.requests
    if cause == "machine":
        capi.oci_machine("w1", "reef")
    cluster.patch(reef.capi_cluster, {"spec": {"paused": False}})
    cluster.patch(reef.infrastructure, {"spec": {"networkSpec": {"cniType": "OCI_VCN_IP_NATIVE"}}})
    eventually(reef.networks)


@pytest.mark.parametrize("capi_version", ["v1beta2"])
def test_a_reference_is_read_in_the_version_of_its_contract(reef, cluster, cleanup):
    definition = new(*crds.CRD, f"ociclusters.{crds.INFRA}")
    cleanup.callback(cluster.set_metadata, definition, labels=None)
    machine = reef.add_machine()
    cluster.set_metadata(definition, labels={"cluster.x-k8s.io/v1beta1": "v1beta2_v7"})
    assert f"{crds.INFRA}/v7" in reef.setup.reconcile(machine, status=1)["message"]
    cluster.set_metadata(definition, labels={"cluster.x-k8s.io/v1beta2": "v1alpha3_v1beta2"})
    reef.setup.reconcile(machine)


def test_annotations_stand_in_and_unset_fields_are_left_out(reef):
    reef.add_cluster(cni=None, kind="OCIManagedCluster", annotations={"grapnel/npn-cni-type": "OCI_VCN_IP_NATIVE"})
    notes = {"grapnel/npn-max-pod-count": "20", "grapnel/npn-pod-subnet-ids": "s1, s2"}
    reef.add_machine("a", instanceId="ocid1.instance.oc1..zz9", annotations=notes)
    reef.add_machine("b", instanceId="plain", annotations=notes, maxPodCount=7)
    reef.add_machine("c", instanceId="bare", maxPodCount=0)
    assert reef.setup.run("sweep").stdout.endswith("3 objects, 15 writes, 0 failed\n")
    common = {"podSubnetIds": ["s1", "s2"], "ipFamilies": ["IPv4"]}
    assert reef.networks() == {"zz9": {"id": "ocid1.instance.oc1..zz9", "maxPodCount": 20, **common},
                               "plain": {"id": "plain", "maxPodCount": 7, **common},
                               "bare": {"id": "bare", "ipFamilies": ["IPv4"]}}


@pytest.mark.parametrize("fields, cause", [
    ({"instanceId": "ocid1.instance."}, "lower-case DNS name"),
    ({"instanceId": "ocid1.instance.Up/../per"}, "lower-case DNS name"),
    ({"annotations": {"grapnel/npn-max-pod-count": "many"}}, "a whole number from 1 to 110"),
    ({"podNsgIds": list("abcdef")}, "more than 5"),
])
def test_a_bad_input_is_reported_and_nothing_is_sent(reef, cluster, fields, cause):
    machine = reef.add_machine(**fields)
    answer = reef.setup.reconcile(machine, status=1)
    assert (answer["code"], answer["requeueAfterSeconds"]) == (422, 0) and cause in answer["message"]
    assert cause in cluster.events(machine)[0]["message"]
    assert not reef.proxy.requests and not reef.finalizers(machine)


def test_validation(reef, cluster, capi):
    stored = reef.add_machine("old", annotations={"grapnel/npn-max-pod-count": "many"})
    reef.setup.serve()
    machine = capi.oci_machine("new", "reef")
    for key, value, cause in [("max-pod-count", "111", "from 1 to 110"), ("max-pod-count", "2.5", "from 1 to 110"),
                              ("pod-subnet-ids", "a,,b", "separated by commas"),
                              ("pod-nsg-ids", "a,b,c,d,e,f", "1 to 5"),
                              ("max-pods-count", "5", "did you mean"), ("cni-type", "FLANNEL_OVERLAY", "belongs on")]:
        machine["metadata"]["annotations"] = {f"grapnel/npn-{key}": value}
        with pytest.raises(ApiError, match=f"^422.*npn-{key}.*{cause}"):
            cluster.create(machine)
    with pytest.raises(ApiError, match="must be OCI_VCN_IP_NATIVE"):
        cluster.set_metadata(reef.infrastructure, annotations={"grapnel/npn-cni-type": "native"})
    assert cluster.set_metadata(stored, labels={"still": "writable"})


def test_it_stops_where_there_is_nothing_to_do(reef, cluster, proxy):
    reef.add_cluster(cni="FLANNEL_OVERLAY")
    machine = reef.add_machine()
    assert "does not use" in reef.setup.reconcile(machine)["message"]
    cluster.set_metadata(machine, annotations={PAUSED: ""})
    assert reef.setup.reconcile(machine)["message"] == "paused"
    cluster.set_metadata(machine, annotations=None)
    cluster.delete(reef.capi_cluster)
    assert reef.setup.reconcile(machine)["message"] == "waiting for its Cluster"
    assert not proxy.writes and not reef.proxy.requests
    reef.capi.add_cluster("reef", "example.com/v1", "Other", "x")
    assert "not OCICluster" in reef.setup.reconcile(machine, status=1)["message"]


def test_a_missing_crd_and_an_outage_are_told_apart(reef):
    machine = reef.add_machine()
    reef.proxy.fail("GET", "customresourcedefinitions/", status(404, details={"name": "x"}))
    answer = reef.setup.reconcile(machine)
    assert (answer["requeueAfterSeconds"], answer["message"]) == (60,
                                                                  "the workload cluster has no NativePodNetwork CRD")
    assert reef.finalizers(machine) == ["grapnel/npn"]
    reef.proxy.fault = lambda *_: reef.proxy.stall()
    answer = eventually(lambda: (answer := reef.setup.reconcile(machine, "--request-timeout=2s", status=1)) and
                        reef.proxy.url in answer["message"] and answer)  # our own cluster may be as slow
    assert answer["requeueAfterSeconds"] == 60 and "no reply in time" in answer["message"]
    assert not reef.proxy.writes


@pytest.mark.parametrize("code", [403, 500])
def test_only_a_404_leads_to_a_post(reef, code):
    reef.proxy.fail("GET", "nativepodnetworks/", status(code))
    assert reef.setup.reconcile(reef.add_machine(), status=1)["requeueAfterSeconds"] == 120
    assert not reef.proxy.writes


def test_an_existing_network_is_kept_even_after_a_race(reef, workload, proxy):
    workload.create(new(*NPN, "anuwcsample01", spec={"id": "theirs"}))
    machine = reef.add_machine()
    reef.proxy.fail("GET", "nativepodnetworks/", status(404, details={"name": "x"}), times=1)
    reef.setup.reconcile(machine)
    assert [r.status for r in reef.proxy.writes] == [409]
    assert reef.setup.reconcile(machine)["actions"] == []
    assert (len(proxy.writes), len(reef.proxy.writes)) == (3, 1)  # the finalizer, and the fence up and down
    assert reef.networks() == {"anuwcsample01": {"id": "theirs"}}


def test_the_secret_may_be_named_after_the_infrastructure(reef, cluster, capi):
    reef.add_cluster(infrastructure_name="infra")
    machine = reef.add_machine()
    cluster.delete(reef.secret)
    answer = reef.setup.reconcile(machine, status=1)
    assert answer["requeueAfterSeconds"] == 60 and "reef-kubeconfig" in answer["message"]
    capi.set_kubeconfig("infra", reef.kubeconfig)
    reef.setup.reconcile(machine)
    assert reef.networks()


@pytest.mark.parametrize("part, field", [("user", "exec"), ("user", "tokenFile"), ("user", "client-key"),
                                         ("cluster", "certificate-authority"), ("cluster", "proxy-url")])
def test_a_workload_kubeconfig_gets_no_files_or_plugins(reef, capi, tmp_path, part, field):
    value = {"command": "touch", "args": [str(tmp_path / "ran")]} if field == "exec" else str(tmp_path / "file")
    reef.kubeconfig[part + "s"][0][part][field] = value
    capi.set_kubeconfig("reef", reef.kubeconfig)
    assert f"it uses {field};" in reef.setup.reconcile(reef.add_machine(), status=1)["message"]
    assert not reef.proxy.requests and not (tmp_path / "ran").exists()


def test_the_finalizer_stays_until_the_network_is_gone(reef, cluster):
    machine = reef.add_deleted_machine()
    cluster.patch(reef.infrastructure, {"spec": {"networkSpec": {"cniType": "FLANNEL_OVERLAY"}}})
    reef.proxy.fail("DELETE", "", status(500), times=1)
    assert reef.setup.reconcile(machine, status=1)["requeueAfterSeconds"] == 60
    cluster.set_metadata(machine, annotations={PAUSED: "x"})
    reef.setup.reconcile(machine)
    assert reef.finalizers(machine) and reef.networks()
    cluster.set_metadata(machine, annotations=None)
    reef.setup.reconcile(machine)
    assert not cluster.get(machine) and not reef.networks()


@pytest.mark.parametrize("gone", ["network", "cluster", "secret"])
def test_deletion_is_not_held_by_what_is_gone(reef, cluster, workload, gone):
    machine = reef.add_deleted_machine()
    if gone == "network":
        workload.purge(*NPN)
    else:
        cluster.delete(reef.secret if gone == "secret" else reef.capi_cluster)
    reef.proxy.requests.clear()
    reef.setup.reconcile(machine)
    assert not cluster.get(machine)
    assert [(r.method, r.status) for r in reef.proxy.writes] == ([("DELETE", 404)] if gone == "network" else [])


@pytest.mark.parametrize("method", ["GET", "POST"])
def test_a_slow_pass_leaves_no_network_behind_a_deleted_machine(reef, cluster, method):
    machine, overtaken = reef.add_machine(), []

    def overtake(request, _):
        if request.method == method and "/nativepodnetworks" in request.path.rpartition("v1beta1")[2]:
            reef.proxy.fault = None
            cluster.delete(machine)
            overtaken.append(reef.setup.reconcile(machine))
    reef.proxy.fault = overtake
    reef.setup.reconcile(machine, "--request-timeout=30s", status=None)
    reef.setup.run("sweep")
    assert overtaken and not cluster.get(machine) and not reef.networks()


def test_a_create_of_unknown_outcome_is_waited_out(reef, cluster, workload):
    machine = reef.add_machine()
    reef.proxy.fail("POST", "", status(504), times=1)
    assert reef.setup.reconcile(machine, status=1)["requeueAfterSeconds"] == 120
    for change in lambda: None, lambda: cluster.delete(machine):
        change()
        answer = reef.setup.reconcile(machine)
        assert FENCE in answer["message"] and not answer["actions"] and 0 < answer["requeueAfterSeconds"] <= 121
    workload.create(reef.proxy.writes[0].json)  # it lands late
    cluster.set_metadata(machine, annotations={FENCE: "2020-01-01T00:00:00Z"})
    reef.setup.reconcile(machine)
    assert not cluster.get(machine) and not reef.networks()


@pytest.mark.parametrize("changes", [{}, {"finalizers": None}], ids=["whole", "without finalizers"])
def test_a_restored_machine_keeps_its_network(reef, cluster, workload, changes):
    machine = reef.add_machine()
    reef.setup.reconcile(machine)
    before = workload.list(*NPN)
    saved, = lose(cluster, machine)
    restore(cluster, saved, **changes)
    assert reef.setup.reconcile(machine)["message"] == "waiting for its owner Machine"
    cluster.set_metadata(machine, ownerReferences=saved["metadata"]["ownerReferences"])  # as Cluster API does
    reef.setup.reconcile(cluster.set_status(machine, ready=True))
    assert workload.list(*NPN) == before and len(reef.proxy.writes) == 1
    cluster.delete(machine)
    reef.setup.reconcile(machine)
    assert not cluster.get(machine) and not reef.networks()


@pytest.mark.parametrize("where", ["name", "namespace"])
def test_deleting_a_copy_leaves_the_network_to_the_original(reef, cluster, where):
    machine = reef.add_machine()
    reef.setup.reconcile(machine)
    place = {where: cluster.namespace()}
    if where == "namespace":
        for obj in reef.capi_cluster, reef.secret:
            restore(cluster, obj, **place)
    twin = restore(cluster, cluster.get(machine), **place)
    for obj, left in (twin, ["anuwcsample01"]), (machine, []):
        cluster.delete(obj)
        reef.setup.reconcile(obj)
        assert not cluster.get(obj) and list(reef.networks()) == left


@both_versions
def test_an_ocicluster_of_another_group_is_refused(reef, cluster, capi):
    machine = reef.add_machine()
    cluster.patch(reef.capi_cluster,
                  {"spec": {"infrastructureRef": capi.reference("example.com/v1", "OCICluster", "reef")}})
    answer = reef.setup.reconcile(machine, status=1)
    assert answer["code"] == 422 and 'kind "OCICluster" in "example.com' in answer["message"]


def test_a_finalizer_added_meanwhile_survives_ours(reef, cluster, proxy):
    machine = reef.add_machine()

    def race(request, _):
        if request.method == "PATCH":
            proxy.fault = None
            cluster.set_metadata(machine, finalizers=[PROVIDER])
    proxy.fault = race
    reef.setup.reconcile(machine)
    assert reef.finalizers(machine) == [PROVIDER, "grapnel/npn"]


def test_a_dry_run_lists_the_writes_and_makes_none(reef, proxy):
    machine = reef.add_machine()
    actions = reef.setup.reconcile(machine, "--dry-run")["actions"]
    assert [(a["verb"], a["kind"], a.get("cluster")) for a in actions] == [
        ("patch", "OCIMachine", None), ("patch", "OCIMachine", None), ("create", "NativePodNetwork", "reef"),
        ("create", "Event", None), ("patch", "OCIMachine", None)]
    assert "1 objects, 5 writes (dry run)" in reef.setup.run("sweep", "--dry-run").stdout
    assert {r.method for r in proxy.requests + reef.proxy.requests} == {"GET"}
    assert reef.setup.reconcile(machine)["actions"][:3:2] == actions[:3:2]  # the fence between them holds a time


def test_reconcile_names_what_it_cannot_find(reef, namespace):
    assert '"code": 404' in reef.setup.run("reconcile", "ocimachines", "absent", "-n", namespace, status=1).stdout
    assert "(ocimachines)" in reef.setup.run("reconcile", "Pod", "p", status=2).stderr


def test_the_sweep_catches_what_was_missed(reef, workload):
    reef.add_machine()
    reef.setup.start("--resync=300ms")
    eventually(reef.networks)
    workload.purge(*NPN)
    eventually(reef.networks)


def test_a_failing_pass_is_retried(reef, proxy):
    reef.add_machine()
    proxy.fail("GET", "/clusters/", status(500), times=3)
    server = reef.setup.start("--backoff=10ms")
    eventually(reef.networks)
    assert server.total("grapnel_hook_results_total", phase="reconcile", result="error") == 3


def test_a_pass_waits_until_the_write_is_stored(reef, cluster, proxy):
    machine = reef.add_machine(ready=False)
    server = reef.setup.start("--resync=0")
    text = review({**machine, "status": {"ready": True}}, machine, "ocimachines", subResource="status")
    assert server.client.send("POST", "/observe", text).json["response"]["allowed"]
    eventually(lambda: len(proxy.seen("GET", "ocimachines/w1")) >= 3)
    assert passes(server) == 0
    cluster.set_status(machine, ready=True)
    eventually(reef.networks)


def test_a_write_that_is_not_stored_causes_no_pass(reef, cluster, capi, install, proxy):
    machine = reef.add_machine()
    server = reef.setup.serve("--resync=0")
    cluster.create(capi.oci_machine("rehearsed", "reef"), dry_run=True)
    cluster.patch(machine, {})
    assert server.total("grapnel_http_requests_total", route="/observe") == 3
    install(rule("r", on("ocimachines", group=crds.INFRA), {"jsonPatch": [{"op": "remove", "path": "/x"}]})).serve()
    with pytest.raises(ApiError):
        cluster.set_metadata(machine, labels={"a": "b"})
    eventually(lambda: server.total("grapnel_queue_depth") == 0 and passes(server))  # the new Machine's wake
    assert not proxy.seen("GET", "ocimachines/w1") and not reef.networks()
