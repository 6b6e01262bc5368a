"""The kkmachine handler, and the Cluster API conventions that it saves by."""
import json
import re
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness.backup import delete_for_move, lose, restore
from harness.base import dig, eventually
from harness.capi import CLUSTER_LABEL, PAUSED, conditions
from harness.cluster import ApiError, new, owner
from harness.grapnel import handler, naming
from harness.kubekey import KK, Quay, host, kk_cluster
from harness.proxy import RESET, status

FINALIZER = "kkmachine.infrastructure.cluster.x-k8s.io"
L = "kkcluster.infrastructure.cluster.x-k8s.io/cluster-name"
MARK = "grapnel/kk-machine"
FULL = "status", "reason", "severity", "message"


@pytest.fixture
def setup(install, proxy):
    return install(handler("kkmachine", reconcile=True), via=proxy)


@pytest.fixture
def quay(capi):
    return Quay(capi)


def instance_ready(cluster, machine):
    return conditions(cluster.get(machine), "status", "reason", "severity").get("InstanceReady")


def connect(capi, workload, url=None):
    token = workload.token_with([{"apiGroups": [""], "resources": ["nodes"], "verbs": ["get", "patch"]}])
    capi.set_kubeconfig("quay", workload.kubeconfig(token, url))
    return token


@pytest.mark.parametrize("capi_version", ["v1beta1", "v1beta2"])
def test_the_whole_life_through_the_webhook(setup, cluster, capi, workload, proxy):
    server = setup.serve("--resync=0", "--backoff=1h", "--log-level=debug")
    quay = Quay(capi, ready=False)
    machine = quay.add_machine(spec={"repository": {"iso": "auto"}})
    eventually(lambda: instance_ready(cluster, machine) == ("False", "WaitingForClusterInfrastructure", "Info"))
    capi.set_infrastructure_ready(quay.capi_cluster)
    eventually(lambda: conditions(cluster.get(machine), *FULL)["Ready"] == (
        "False", "InstanceNotReady", "Warning", "0 of 1 completed"))

    instance, machine = quay.instances()["host-b"], cluster.get(machine)
    assert instance["spec"]["auth"] == {"user": "ops", "port": 2222, "password": "hunter2", "timeout": 30_000_000_000}
    assert instance["spec"]["containerManager"]["type"] == "containerd" and instance["spec"]["repository"]["iso"]
    assert instance["metadata"]["labels"] == {CLUSTER_LABEL: "quay", L: "quay-infra"}
    assert machine["metadata"]["annotations"] == {"note": "kept"}
    assert instance["metadata"]["annotations"] == {"note": "kept", "grapnel/kk-machine": f"{capi.namespace}/w1/host-b"}
    assert instance["metadata"]["ownerReferences"] == [owner(machine, True), owner(quay.infrastructure)]
    assert (machine["spec"]["providerID"], machine["spec"]["instanceID"]) == ("kk:///quay/host-b", "host-b")
    assert (machine["metadata"]["labels"][L], machine["metadata"]["finalizers"]) == ("quay-infra", [FINALIZER])

    connect(capi, workload)
    node = workload.create(new("v1", "Node", "host-b"))
    cluster.set_status(instance, instanceState="running")
    eventually(lambda: dig(cluster.get(machine), "status", "ready"))
    machine = cluster.get(machine)
    assert machine["status"]["addresses"] == [{"type": "InternalIP", "address": "127.2.0.2"}]
    assert list(conditions(machine, *FULL).items()) == [(t, ("True", None, None, None))
                                                        for t in ("Ready", "InstanceReady")]
    assert workload.get(node)["spec"]["providerID"] == "kk:///quay/host-b"
    assert setup.reconcile(machine) == {"message": "running on host-b", "actions": [], "requeueAfterSeconds": 0}

    second = quay.add_machine("w2")
    eventually(lambda: instance_ready(cluster, second) == ("False", "InstanceBootstrapFailed", "Error"))
    assert "failureReason" not in cluster.get(second)["status"]
    assert [(e["reason"], e["message"])
            for e in cluster.events(second)] == [("FailedCreate", "unassigned instance not found")]
    cluster.delete(machine)
    eventually(lambda: not cluster.get(machine) and quay.claims() == {"host-b": "w2"})
    assert "hunter2" not in server.log


@pytest.mark.parametrize("state, expected, retry", [
    ("pending", ("False", "InstanceNotReady", "Warning"), 1), ("cleaned", ("False", "InstanceCleaned", "Warning"), 1),
    ("InPlaceUpgrading", ("False", "InstanceInPlaceUpgrading", "Warning"), 15), ("melted", ("Unknown", None, None), 0)])
def test_states(setup, cluster, quay, state, expected, retry):
    machine = quay.add_machine()
    setup.reconcile(machine)
    cluster.set_status(quay.instances()["host-b"], instanceState=state)
    assert setup.reconcile(machine)["requeueAfterSeconds"] == retry
    stored = cluster.get(machine)["status"]
    assert instance_ready(cluster, machine) == expected and (stored["ready"], stored["instanceState"]) == (False, state)
    assert setup.reconcile(machine)["actions"] == []
    if not retry:
        assert stored["failureReason"] == "UpdateError" and "melted" in stored["failureMessage"]
        assert cluster.events(machine)[0]["reason"] == "InstanceUnhandledState"


def test_a_missing_node_changes_no_condition_and_clients_follow_their_secret(
        setup, cluster, capi, quay, workload, workload_proxy):
    machine = quay.add_machine()
    setup.reconcile(machine)
    cluster.set_status(quay.instances()["host-b"], instanceState="running")
    admin = setup.start("--resync=0").caller(cluster.token)
    for _ in range(2):
        token = connect(capi, workload, workload_proxy.url)
        for _ in range(2):
            assert admin.send("POST", "/v1/reconcile", naming(machine)).json["requeueAfterSeconds"] == 5
        assert workload_proxy.requests[-1].headers["authorization"] == f"Bearer {token}"
    assert [r.path for r in workload_proxy.requests].count("/api/v1") == 2  # discovery, once for each client
    assert instance_ready(cluster, machine) == ("False", "InstanceNotReady", "Warning")


def test_what_it_waits_for(setup, cluster, quay, capi):
    unbooted = quay.add_machine("a", bootstrap={"configRef": capi.reference("b.io/v1", "Config", "c")})
    setup.reconcile(unbooted)
    assert instance_ready(cluster, unbooted) == ("False", "WaitingForBootstrapData", "Info")
    versionless = quay.add_machine("b", version=None)
    setup.reconcile(versionless, status=1)
    assert cluster.get(versionless)["status"]["failureReason"] == "CreateError"
    assert setup.reconcile(versionless)["message"] == "it has failed"
    for name, provider_id in ("c", "kk:///quay/lost"), ("d", "kk:///quay/"):
        lost = quay.add_machine(name, spec={"providerID": provider_id})
        setup.reconcile(lost, status=1)
        assert instance_ready(cluster, lost) == ("Unknown", "InstanceNotFound", None)
    paused = cluster.set_metadata(quay.add_machine("e"), annotations={PAUSED: ""})
    assert setup.reconcile(paused)["actions"] == [] and not quay.instances()


def test_a_name_too_long_for_a_label_is_reported(setup, cluster, capi):
    machine = Quay(capi, name="x" * 64).add_machine()
    assert "too long for a label" in setup.reconcile(machine, status=1)["message"]
    assert instance_ready(cluster, machine) == ("False", "InstanceBootstrapFailed", "Error")


def test_a_dry_run_shows_no_auth(setup, quay, proxy):
    answer = setup.reconcile(quay.add_machine(), "--dry-run")
    created, = (a["patch"] for a in answer["actions"] if (a["verb"], a["kind"]) == ("create", "KKInstance"))
    assert created["spec"]["auth"]["password"] == "(hidden)" and "hunter2" not in json.dumps(
        answer) and not proxy.writes


@pytest.mark.parametrize("machines, hosts", [(6, 5), (1, 5)])
def test_two_processes_race_for_hosts(setup, cluster, capi, machines, hosts):
    quay = Quay(capi, [host(f"h{i}", i + 1) for i in range(hosts)])
    racing = [quay.add_machine(f"w{i}") for i in range(machines)]
    callers = [setup.start("--resync=0", "--backoff=20ms", replica=True).caller(cluster.token) for _ in range(2)]
    with ThreadPoolExecutor(12) as pool:
        list(pool.map(lambda pair: pair[0].send("POST", "/v1/reconcile", naming(pair[1])),
                      [(caller, machine) for _ in range(3) for machine in racing for caller in callers]))
    claimed = min(machines, hosts)
    eventually(lambda: sorted(instance_ready(cluster, m)[1] for m in racing) ==
               ["InstanceBootstrapFailed"] * (machines - claimed) + ["InstanceNotReady"] * claimed)
    stored = [cluster.get(m) for m in racing]
    assert quay.claims() == {m["spec"]["instanceID"]: m["metadata"]["name"] for m in stored
                             if "providerID" in m["spec"]}
    assert len(quay.claims()) == claimed


@pytest.mark.parametrize("then", ["resumes", "is deleted"])
def test_a_crash_after_the_create_claims_no_second_host(setup, cluster, capi, proxy, then):
    quay = Quay(capi, [host("h1", 1), host("h2", 2)])
    machine = quay.add_machine()
    proxy.fault = lambda *_: RESET if quay.instances() else None
    setup.reconcile(machine, status=1)
    proxy.fault = None
    assert "providerID" not in cluster.get(machine)["spec"]
    if then == "is deleted":
        cluster.delete(machine)
    setup.reconcile(machine)
    assert quay.claims() == ({"h1": "w1"} if then == "resumes" else {})


@pytest.mark.parametrize("failed_deletes", [0, 1])
def test_a_slow_claim_gives_back_a_host_that_is_no_longer_needed(setup, cluster, capi, proxy, failed_deletes):
    quay = Quay(capi, [host("h1", 1), host("h2", 2)])
    machine = quay.add_machine()

    def overtake(request, _):
        if request.method == "POST" and "kkinstances" in request.path:
            proxy.fault = None
            squatter = cluster.create(new(KK, "KKInstance", "h1", capi.namespace, spec={}))
            setup.reconcile(machine)
            cluster.delete(squatter)
            proxy.fail("DELETE", "", status(500), times=failed_deletes)
    proxy.fault = overtake
    assert setup.reconcile(machine, status=1)["code"] == 409
    assert len(quay.claims()) == 1 + failed_deletes
    setup.reconcile(machine)
    assert quay.claims() == {"h2": "w1"} and cluster.get(machine)["spec"]["instanceID"] == "h2"


def test_a_create_that_lands_after_its_machine_has_gone_leaks_no_host(setup, cluster, quay, proxy, cleanup):
    machine = quay.add_machine()
    proxy.fail("POST", "kkinstances", status(504), times=1)
    setup.reconcile(machine, status=1)
    cluster.delete(machine)
    setup.reconcile(machine)
    assert not cluster.get(machine)
    cluster.create(proxy.seen("POST", "kkinstances")[0].json)
    cluster.start_collector()
    cleanup.callback(cluster.stop_collector)
    eventually(lambda: not quay.instances())


def test_the_kkcluster_becomes_an_owner_even_after_a_failure(setup, cluster, quay, proxy):
    machine = quay.add_machine()
    proxy.fail("PATCH", "kkinstances", status(500), times=1)
    setup.reconcile(machine, status=1)
    assert instance_ready(cluster, machine) == ("False", "InstanceNotReady", "Warning")
    setup.reconcile(machine)
    assert quay.instances()["host-b"]["metadata"]["ownerReferences"] == [owner(machine, True),
                                                                         owner(quay.infrastructure)]


def test_a_slow_pass_gives_no_second_owner_to_a_create_that_landed_late(setup, cluster, quay, proxy):
    machine = quay.add_machine()
    setup.reconcile(machine)

    def overtake(request, _):
        if request.path.endswith("kkinstances/host-b"):
            proxy.fault = None
            cluster.delete(machine)
            for _ in range(2):
                setup.reconcile(machine)
            cluster.create(proxy.seen("POST", "kkinstances")[0].json)
    proxy.fault = overtake
    setup.reconcile(machine, "--request-timeout=30s", status=None)
    assert not cluster.get(machine)
    assert quay.instances()["host-b"]["metadata"]["ownerReferences"] == [owner(machine, True)]


def test_a_name_held_by_another_cluster_causes_no_writes(setup, cluster, capi, quay):
    cluster.create(new(KK, "KKInstance", "host-b", capi.namespace, spec={}))
    machine = quay.add_machine()
    setup.reconcile(machine, status=1)
    assert setup.reconcile(machine, status=1)["actions"] == []


def test_a_paused_cluster_holds_deletion_until_it_is_unpaused(setup, cluster, quay):
    machine = quay.add_machine()
    setup.reconcile(machine)
    cluster.patch(quay.capi_cluster, {"spec": {"paused": True}})
    cluster.delete(machine)
    assert setup.reconcile(machine)["message"] == "paused" and quay.claims()
    setup.serve("--resync=0")
    cluster.patch(quay.capi_cluster, {"spec": {"paused": False}})
    eventually(lambda: not cluster.get(machine))


def test_hosts_in_use_are_found_by_one_label_and_a_failed_save_stops_the_claim(setup, cluster, capi, proxy):
    quay = Quay(capi, [host("h1", 1), host("h2", 2)])
    cluster.create(new(KK, "KKInstance", "renamed", capi.namespace, labels={L: "quay-infra"}, spec=host("renamed", 1)))
    machine = quay.add_machine()
    proxy.fail("PATCH", "/status", status(500))
    setup.reconcile(machine, status=1)
    assert list(quay.instances()) == ["renamed"]
    proxy.fault = None
    setup.reconcile(machine)
    assert list(quay.instances()) == ["h2", "renamed"]


def test_other_writers_survive_a_save(setup, cluster, quay, proxy):
    machine = quay.add_machine()
    theirs = {"type": "Theirs", "status": "True", "lastTransitionTime": "2030-01-01T00:00:00Z"}
    races = [lambda: cluster.set_status(machine, conditions=[theirs]), lambda: None,
             lambda: cluster.set_metadata(machine, finalizers=["example.com/theirs"])]
    proxy.fault = lambda request, _: races.pop(0)() and None if request.is_write and races else None
    setup.reconcile(machine)
    stored = cluster.get(machine)
    assert [r.status for r in proxy.writes[:4]] == [409, 200, 409, 200]
    assert stored["status"]["conditions"][2] == theirs and list(conditions(stored)) == ["Ready",
                                                                                        "InstanceReady", "Theirs"]
    assert stored["metadata"]["finalizers"] == ["example.com/theirs", FINALIZER]


def test_deletion_needs_nothing_else(setup, cluster, capi, quay, proxy):
    machine = quay.add_machine()
    setup.reconcile(machine)
    instance = cluster.set_metadata(quay.instances()["host-b"], finalizers=["example.com/ssh"])
    for obj in machine, quay.capi_cluster, quay.infrastructure, new(capi.api_version, "Machine", "w1", capi.namespace):
        cluster.delete(obj)
    proxy.fail("DELETE", "", status(500), times=1)
    assert setup.reconcile(machine, status=1)["requeueAfterSeconds"] == 5
    ready = conditions(cluster.get(machine), *FULL)["Ready"]
    assert ready[:3] == ("False", "DeletingFailed", "Warning") and "500 injected" in ready[3]
    assert setup.reconcile(machine)["requeueAfterSeconds"] == 5
    assert conditions(cluster.get(machine), *FULL)["Ready"] == ("False", "Deleting", "Info", None)
    assert {e["reason"] for e in cluster.events(machine)} == {"FailedDelete", "SuccessfulCleaned"}
    cluster.set_metadata(instance, finalizers=None)
    setup.reconcile(machine)
    assert not cluster.get(machine)


def test_a_host_that_another_machine_now_has_is_not_released(setup, cluster, quay):
    first, second = quay.add_machine("w1"), quay.add_machine("w2")
    setup.reconcile(first)
    cluster.delete(quay.instances()["host-b"])
    setup.reconcile(second)
    assert "now belongs to w2" in setup.reconcile(first, status=1)["message"]
    cluster.delete(first)
    setup.reconcile(first)
    assert not cluster.get(first) and quay.claims() == {"host-b": "w2"}


@pytest.fixture
def roomy(capi):
    """With a host to spare, so that a second claim would show."""
    return Quay(capi, [host("h1", 1), host("h2", 2)])


def claim_and_lose(setup, cluster, quay, marked=True):
    """Returns the backups of a KKMachine and its KKInstance."""
    machine = quay.add_machine()
    setup.reconcile(machine)
    if not marked:
        cluster.set_metadata(quay.instances()["h1"], annotations={MARK: None})
    return lose(cluster, machine, quay.instances()["h1"])


def owners_of_instances(quay):
    return {name: i["metadata"].get("ownerReferences") for name, i in quay.instances().items()}


@pytest.mark.parametrize("marked", [True, False], ids=["marked", "first release"])
@pytest.mark.parametrize("owners", ["dropped", "stale"])
@pytest.mark.parametrize("claim", ["settled", "under way"])
def test_a_restored_instance_gets_its_owners_back(setup, cluster, roomy, marked, owners, claim):
    machine, instance = claim_and_lose(setup, cluster, roomy, marked)
    infrastructure = restore(cluster, *lose(cluster, roomy.infrastructure))
    if claim == "under way":
        del machine["spec"]["providerID"], machine["spec"]["instanceID"]
        machine["metadata"]["annotations"]["grapnel/kk-host"] = "h1"
    restore(cluster, instance, *(["ownerReferences"] if owners == "stale" else []))
    restored = restore(cluster, machine)
    assert setup.reconcile(restored)["message"] == "waiting for its owner Machine"
    assert owner(restored, True) in owners_of_instances(roomy)["h1"]

    cluster.set_metadata(restored, ownerReferences=machine["metadata"]["ownerReferences"])  # as Cluster API does
    setup.reconcile(restored)
    assert owners_of_instances(roomy) == {"h1": [owner(restored, True), owner(infrastructure)]}
    assert cluster.get(restored)["spec"]["providerID"] == "kk:///quay/h1"
    assert roomy.instances()["h1"]["metadata"]["annotations"][MARK].endswith("/w1/h1")
    assert setup.reconcile(restored)["actions"] == []


def test_a_machine_restored_before_its_instance_keeps_its_host(setup, cluster, roomy):
    machine, instance = claim_and_lose(setup, cluster, roomy)
    setup.serve("--resync=0", "--backoff=1h")
    restored = restore(cluster, machine, "ownerReferences")
    eventually(lambda: instance_ready(cluster, restored) == ("Unknown", "InstanceNotFound", None))
    roomy.add_machine("w2")
    assert eventually(roomy.claims) == {"h2": "w2"}
    restore(cluster, instance)
    eventually(lambda: instance_ready(cluster, restored) == ("False", "InstanceNotReady", "Warning"))
    assert roomy.claims() == {"h1": "w1", "h2": "w2"}


def test_a_machine_applied_again_finds_its_instance_by_the_mark(setup, cluster, roomy):
    machine, instance = claim_and_lose(setup, cluster, roomy)
    restore(cluster, instance)
    machine["spec"] = {"roles": ["worker"]}
    setup.reconcile(restore(cluster, machine, "ownerReferences"))
    assert roomy.claims() == {"h1": "w1"}


def test_a_restored_machine_that_is_deleted_at_once_releases_its_host(setup, cluster, roomy):
    machine, instance = claim_and_lose(setup, cluster, roomy)
    restore(cluster, instance, "ownerReferences")
    cluster.delete(restore(cluster, machine))
    setup.reconcile(machine)
    assert not roomy.instances()


@pytest.mark.parametrize("marked, why", [(True, "is another machine's"), (False, "another KKMachine names it too")])
def test_a_copy_of_a_machine_neither_takes_nor_deletes_the_instance(setup, cluster, roomy, marked, why):
    machine, instance = claim_and_lose(setup, cluster, roomy, marked)
    restore(cluster, instance)
    restored = restore(cluster, machine, "ownerReferences")
    twin = restore(cluster, machine, "ownerReferences", name="twin")
    assert why in setup.reconcile(twin, status=1)["message"]
    cluster.delete(twin)
    setup.reconcile(twin)
    assert not cluster.get(twin) and owners_of_instances(roomy) == {"h1": None}
    setup.reconcile(restored)
    assert roomy.claims() == {"h1": "w1"}


def test_a_copy_of_a_namespace_does_not_clean_the_originals_host(setup, cluster, roomy):
    elsewhere = cluster.namespace()
    machine, instance = (restore(cluster, o, namespace=elsewhere) for o in claim_and_lose(setup, cluster, roomy))
    setup.reconcile(machine)
    cluster.delete(machine)
    setup.reconcile(machine)
    assert not cluster.get(machine) and cluster.get(instance) == instance


def test_a_move_changes_nothing_at_either_end(setup, cluster, capi, roomy):
    machine = roomy.add_machine()
    setup.reconcile(machine)
    cluster.patch(roomy.capi_cluster, {"spec": {"paused": True}})
    setup.serve("--resync=0")
    parent = new(capi.api_version, "Machine", "w1", capi.namespace)
    source = [cluster.get(o) for o in (roomy.capi_cluster, roomy.infrastructure, parent, machine)]
    source.append(roomy.instances()["h1"])
    target, moved = cluster.namespace(), {}
    for obj in source:
        owners = [{**o, "uid": moved[o["uid"]]["metadata"]["uid"]} for o in obj["metadata"].get("ownerReferences", [])]
        moved[obj["metadata"]["uid"]] = restore(cluster, obj, namespace=target, ownerReferences=owners)
    for obj in reversed(source):
        delete_for_move(cluster, obj)
        assert not cluster.get(obj)

    capi_cluster, _, _, machine, instance = moved.values()
    cluster.patch(capi.set_infrastructure_ready(capi_cluster), {"spec": {"paused": False}})
    eventually(lambda: instance_ready(cluster, machine) == ("False", "InstanceNotReady", "Warning"))
    stored, = cluster.list(KK, "KKInstance", target)
    assert [stored["metadata"][key] for key in ("uid", "ownerReferences")] == [
        instance["metadata"][key] for key in ("uid", "ownerReferences")]
    assert stored["metadata"]["annotations"][MARK] == f"{target}/w1/h1"


@pytest.mark.parametrize("capi_version", ["v1beta1", "v1beta2"])
def test_a_kkcluster_of_another_group_is_not_kubekeys(setup, cluster, capi, quay):
    cluster.patch(quay.capi_cluster,
                  {"spec": {"infrastructureRef": capi.reference("example.com/v1", "KKCluster", "quay-infra")}})
    assert setup.reconcile(quay.add_machine())["message"] == "waiting for its KKCluster" and not quay.instances()


def test_a_controller_of_another_group_keeps_its_instance(setup, cluster, roomy):
    machine, instance = claim_and_lose(setup, cluster, roomy)
    theirs = [{**owner(machine, True), "apiVersion": "example.com/v1"}]
    restore(cluster, instance, ownerReferences=theirs)
    setup.reconcile(restore(cluster, machine, "ownerReferences"), status=1)
    assert owners_of_instances(roomy) == {"h1": theirs}


def test_machine_admission(install, cluster, namespace):
    install(handler("kkmachine", reconcile=False)).serve()

    def admitted(manager, roles=("worker",)):
        spec = {"roles": list(roles), "containerManager": manager}
        template = cluster.create(new(KK, "KKMachineTemplate", "t", namespace, spec={"template": {"spec": spec}}), True)
        machine = cluster.create(new(KK, "KKMachine", "m", namespace, spec=spec), True)
        assert template["spec"]["template"]["spec"] == machine["spec"]
        return machine["spec"]["containerManager"]
    assert admitted({"type": "docker", "version": "v23.0.1"}) == {
        "type": "docker", "version": "23.0.1", "criSocket": "unix:///run/cri-dockerd.sock",
        "criDockerdVersion": "0.2.6", "crictlVersion": "v1.24.0"}
    assert admitted({"crictlVersion": "1.25.0"}) == {
        "type": "containerd", "version": "1.6.4", "criSocket": "unix:///var/run/containerd/containerd.sock",
        "crictlVersion": "v1.25.0"}
    assert admitted({"criSocket": "unix:///x", "version": "v2"}) == {"criSocket": "unix:///x", "version": "v2"}
    assert not cluster.warnings
    assert "criSocket" not in admitted({"type": "crio"}, roles=())
    assert "is unknown" in cluster.warnings[0] and "roles is empty" in cluster.warnings[1]


def test_cluster_admission(install, cluster, namespace):
    install(handler("kkmachine", reconcile=False)).serve()
    bare = kk_cluster(namespace, [{"address": "127.1.0.1"}])
    bare["spec"].update(distribution="k8s", nodes={**bare["spec"]["nodes"], "auth": {"secret": "s"}})
    spec = cluster.create(bare)["spec"]
    assert spec["distribution"] == "kubernetes"
    assert spec["nodes"]["auth"] == {"secret": "s", "user": "root", "port": 22, "timeout": 30_000_000_000}
    assert cluster.patch(bare, bare)["spec"] == spec
    named, = spec["nodes"]["instances"]
    assert re.fullmatch(r"kk-instance-\w{5}", named.pop("name")) and named == {
        "address": "127.1.0.1", "internalAddress": "127.1.0.1", "arch": "amd64", "roles": ["control-plane", "worker"]}
    with pytest.raises(ApiError, match="^422.*immutable"):
        cluster.patch(bare, {"spec": {"controlPlaneLoadBalancer": {"host": "other"}}})

    for keys, value, cause in [
            (["controlPlaneLoadBalancer"], None, "controlPlaneLoadBalancer.host: Required"),
            (["distribution"], "rke", "kubernetes or k3s"), (["nodes", "auth"], {}, "auth: Required"),
            (["nodes", "instances"], [host("Up", 1)], "lower case"),
            (["nodes", "instances"], [host("a", 1, address="a.example")], r"\[0\].address.*must be an IP"),
            (["nodes", "instances"], [host("a", 1), host("a", 1)],
             r"\[1\].name.*\[1\].address.*\[1\].internalAddress")]:
        bad = kk_cluster(namespace, [host("a", 1)], "bad")
        dig(bad["spec"], *keys[:-1])[keys[-1]] = value
        with pytest.raises(ApiError, match=f"^422.*{cause}"):
            cluster.create(bad)
