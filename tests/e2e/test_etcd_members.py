"""The etcd handler, against real etcd members."""
import base64
import contextlib
import json
import signal
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness.base import eventually
from harness.capi import conditions
from harness.cluster import b64, new, owner
from harness.etcd import (CONFIG, FAILURES, INTENT, JOINED, QUICK, RETRIES, UPGRADE_COMPLETE, Etcd, Providers,
                          annotation, wait_until_ready)
from harness.grapnel import handler, naming
from harness.proxy import status

MENDED = {"preEtcdadmCommands": ["true"]}


@pytest.fixture
def etcd(capi):
    return Etcd(capi)


@pytest.fixture
def providers(etcd, tmp_path, cleanup):
    return cleanup.enter_context(contextlib.closing(Providers(etcd, tmp_path)))


@contextlib.contextmanager
def writing(providers):
    """A client writes throughout. Every key that was acknowledged must be there at the end."""
    acknowledged, done = set(), threading.Event()

    def write():
        while not done.wait(0.02):
            key = f"k{time.monotonic_ns()}"
            if providers.ask("/v3/kv/put", {"key": b64(key), "value": b64("v")}):
                acknowledged.add(key)
    with ThreadPoolExecutor(1) as pool:
        writer = pool.submit(write)
        try:
            yield
        finally:
            done.set()
        writer.result()
    stored = eventually(lambda: providers.ask("/v3/kv/range", {"key": b64("k"), "range_end": b64("l")}))["kvs"]
    assert len(acknowledged) > 20 and acknowledged <= {base64.b64decode(kv["key"]).decode() for kv in stored}


def test_scaling_and_rolling_lose_no_key(install, cluster, etcd, providers):
    setup = install(handler("etcd", reconcile=True, **QUICK))
    setup.serve()
    ec = etcd.create(1)
    wait_until_ready(etcd, providers, 1)
    with writing(providers):
        for replicas in 3, 5, 3:
            etcd.change(replicas=replicas)
            wait_until_ready(etcd, providers, replicas)
        old, certificate = etcd.machines(), etcd.data("apiserver-etcd-client")
        assert sorted(m["spec"]["failureDomain"] for m in old.values()) == list("abc")
        bystander = owner(etcd.capi_cluster)
        for machine in old.values():
            cluster.set_metadata(machine, ownerReferences=[*machine["metadata"]["ownerReferences"], bystander])

        etcd.add_template("large")
        etcd.change(infrastructureTemplate={"name": "large"})
        wait_until_ready(etcd, providers, 3, members=6)
        assert conditions(etcd.get())["Ready"] == ("False", "EtcdClusterHasOutdatedMachines")
        assert [cluster.get(m)["metadata"]["ownerReferences"] for m in old.values()] == [[bystander]] * 3
        assert etcd.data("apiserver-etcd-client") != certificate
        cluster.set_metadata(ec, annotations={UPGRADE_COMPLETE: "true"})
        wait_until_ready(etcd, providers, 3)
    eventually(lambda: conditions(etcd.get())["Ready"][0] == "True" and not annotation(etcd.get(), UPGRADE_COMPLETE))
    current = etcd.machines()
    assert not current.keys() & old.keys() and sorted(m["spec"]["failureDomain"]
                                                      for m in current.values()) == list("abc")
    urls = sorted(f"https://{providers.addresses[name]}:2379" for name in current)
    assert etcd.get()["status"]["endpoints"] == ",".join(urls)
    assert etcd.data("etcd-init") == {"clientUrls": ",".join(urls).encode(), "address": urls[0][8:-5].encode()}
    assert setup.reconcile(ec)["actions"] == []


@pytest.mark.parametrize("capi_version", ["v1beta2"])
def test_a_single_member_rolls_and_goes_as_soon_as_it_is_replaced(install, etcd, providers):
    install(handler("etcd", reconcile=True, removeRetired="WhenReplaced", **QUICK)).serve()
    etcd.create(1)
    wait_until_ready(etcd, providers, 1)
    first = list(etcd.machines())
    etcd.change(etcdadmConfigSpec={"preEtcdadmCommands": [], "cipherSuites": ""})
    wait_until_ready(etcd, providers, 1)
    assert list(etcd.machines()) == first
    etcd.change(etcdadmConfigSpec={"preEtcdadmCommands": ["true"]})
    eventually(lambda: first[0] not in etcd.machines())
    wait_until_ready(etcd, providers, 1)


def test_two_processes_and_fifty_calls_make_each_member_once(install, cluster, etcd, providers):
    setup = install(handler("etcd", reconcile=True, **QUICK))
    flags = "--resync=0", "--pass-timeout=1m"  # the last call waits for all the others
    callers = [setup.start(*flags, replica=True).caller(cluster.token) for _ in range(2)]
    ec = etcd.create(3)
    with ThreadPoolExecutor(50) as pool:
        replies = list(pool.map(lambda caller: caller.send("POST", "/v1/reconcile", naming(ec)), callers * 25))
    assert {reply.status for reply in replies} <= {200, 409}
    wait_until_ready(etcd, providers, 3)
    assert len(providers.addresses) == 3


@pytest.fixture
def three(install, etcd, providers, proxy):
    """Three healthy members, and no grapnel running."""
    setup = install(handler("etcd", reconcile=True, **QUICK), via=proxy)
    etcd.create(3, **{RETRIES: "2"})
    server = setup.start()
    wait_until_ready(etcd, providers, 3)
    server.finish()
    server.finish = lambda: None
    return setup


def test_one_dead_member_is_replaced_but_two_are_not(three, cluster, etcd, providers, proxy):
    victim = providers.running()[0]
    providers.members[victim].stop()
    server = three.start()
    eventually(lambda: victim not in etcd.machines())
    wait_until_ready(etcd, providers, 3)

    server.stop()
    first, second, _ = before = providers.member_names()
    providers.members[first].stop()

    def stop_before_removing(request, forward):
        if annotation(etcd.get(), INTENT):
            return status(503)
    proxy.fault = stop_before_removing
    eventually(lambda: three.reconcile(etcd.object, status=None) and annotation(etcd.get(), INTENT))
    assert json.loads(annotation(etcd.get(), INTENT)) == {"remove": first, "why": "dead"}
    proxy.fault = None
    providers.members[second].stop()
    eventually(lambda: "no other member is healthy" in three.reconcile(etcd.object)["message"])
    cluster.set_metadata(etcd.object, annotations={INTENT: None})
    eventually(lambda: "3 of 3 members are failing" in three.reconcile(etcd.object)["message"])
    assert conditions(etcd.get())["EtcdChangesUnblocked"] == ("False", "NoQuorum")
    assert providers.member_names() == before == sorted(etcd.machines()) and not etcd.get()["status"]["ready"]


def test_what_holds_a_removal_back(three, install, cluster, etcd, providers, proxy):
    ec, (dead, second, third) = etcd.object, providers.member_names()
    machine = etcd.machines()[dead]

    def failures():
        return int((annotation(cluster.get(machine), FAILURES) or "0").split()[0])

    def blocked():
        three.reconcile(ec)
        return conditions(etcd.get())["EtcdChangesUnblocked"][1]

    # A failed write of the Secret is made good, and scaling down says so.
    etcd.set_data("etcd-init", {"clientUrls": "stale"})
    three.reconcile(ec)
    assert etcd.data("etcd-init")["clientUrls"].decode() == etcd.get()["status"]["endpoints"]
    etcd.change(replicas=1)
    rehearsed = three.reconcile(ec, "--dry-run")["actions"]
    assert [a["kind"] for a in rehearsed if a["verb"] == "delete"] == ["Member", "Machine"]
    assert "Scaling down etcd cluster to 1 replicas" in json.dumps(rehearsed) and len(providers.member_names()) == 3

    # Scaling down would leave one healthy voter of two.
    providers.members[dead].stop()

    def refuses_a_recorded_removal():
        cluster.set_metadata(ec, annotations={RETRIES: "0", INTENT: json.dumps({"remove": second, "why": "surplus"})})
        return "only 1 of the 2 other voters" in three.reconcile(ec)["message"]
    eventually(refuses_a_recorded_removal)
    assert failures() == 0 and len(providers.member_names()) == 3
    etcd.change(replicas=3)

    # Failures count time, not passes; a bad limit is the default of five.
    slow = install(handler("etcd", reconcile=True, healthCheckInterval="1h"))
    cluster.set_metadata(ec, annotations={RETRIES: "-1"})
    for _ in range(7):
        slow.reconcile(ec)
    assert failures() == 1
    cluster.set_metadata(machine, annotations={FAILURES: "3 2000-01-01T00:00:00Z"})
    slow.reconcile(ec)
    assert failures() == 4 and len(providers.member_names()) == 3

    # It is due, but its Cluster is paused, or it cannot be told which member is its own.
    cluster.set_metadata(ec, annotations={RETRIES: "4"})
    cluster.patch(etcd.capi_cluster, {"spec": {"paused": True}})
    assert three.reconcile(ec)["actions"] == []
    cluster.patch(etcd.capi_cluster, {"spec": {"paused": False}})
    elsewhere = {"type": "ExternalIP", "address": "127.9.0.9"}
    cluster.set_status(machine, addresses=[elsewhere])
    assert blocked() == "UnknownMember" and len(providers.member_names()) == 3

    # Any of its addresses identifies it.
    cluster.set_status(machine, addresses=[elsewhere, {"type": "InternalIP", "address": providers.addresses[dead]}])
    three.reconcile(ec)
    assert providers.member_names() == [second, third] == sorted(etcd.machines())


def test_a_machine_deleted_by_hand_leaves_no_dead_voter(three, cluster, capi, etcd, providers):
    leaving, *staying = providers.member_names()
    machine = cluster.set_metadata(new(capi.api_version, "Machine", leaving, etcd.namespace),
                                   finalizers=["example.com/x"])
    cluster.delete(machine)
    three.reconcile(etcd.object)
    eventually(lambda: providers.member_names() == staying)
    etcd.change(replicas=1)
    assert three.reconcile(etcd.object)["message"] == f"waiting for {leaving} to be deleted"


def test_a_member_of_another_etcd_is_no_replacement(install, etcd, providers):
    install(handler("etcd", reconcile=True, removeRetired="WhenReplaced", **QUICK)).serve()
    etcd.create(1)
    wait_until_ready(etcd, providers, 1)
    providers.is_initialized = lambda: False
    etcd.change(etcdadmConfigSpec={"preEtcdadmCommands": ["true"]})
    eventually(lambda: conditions(etcd.get())["EtcdChangesUnblocked"] == ("False", "UnknownMember"))
    assert len(etcd.machines()) == 2


def outdate(etcd, name):
    etcd.cluster.patch(new(*CONFIG, name, etcd.namespace), {"spec": {"preEtcdadmCommands": ["true"]}})


def test_replicas_may_drop_below_what_a_roll_has_already_made(three, cluster, etcd, providers):
    old = next(iter(etcd.machines()))
    outdate(etcd, old)
    etcd.change(replicas=1)
    three.start()
    wait_until_ready(etcd, providers, 1, members=2)
    cluster.set_metadata(etcd.object, annotations={UPGRADE_COMPLETE: ""})
    wait_until_ready(etcd, providers, 1)
    assert old not in etcd.machines()


def test_a_roll_waits_for_retired_members_that_crowd_it(three, cluster, etcd, providers):
    old, *retired = etcd.machines().values()
    outdate(etcd, old["metadata"]["name"])
    for machine in retired:
        cluster.set_metadata(machine, ownerReferences=None)
    etcd.change(replicas=1)
    three.start()
    eventually(lambda: conditions(etcd.get()).get("EtcdChangesUnblocked") == ("False", "TooManyMachines"))
    assert len(providers.addresses) == 3
    cluster.set_metadata(etcd.object, annotations={UPGRADE_COMPLETE: ""})
    eventually(lambda: not etcd.machines().keys() & {m["metadata"]["name"] for m in retired})
    eventually(lambda: len(providers.addresses) == 4)


def test_upgrade_complete_does_not_cover_the_next_roll(install, cluster, etcd, providers):
    install(handler("etcd", reconcile=True, **QUICK)).serve()
    ec = etcd.create(1)
    wait_until_ready(etcd, providers, 1)
    first, = etcd.machines()
    etcd.change(etcdadmConfigSpec={"preEtcdadmCommands": ["true"]})
    wait_until_ready(etcd, providers, 1, members=2)
    second, = etcd.machines().keys() - {first}
    cluster.patch(ec, {"metadata": {"annotations": {UPGRADE_COMPLETE: ""}},
                       "spec": {"etcdadmConfigSpec": {"preEtcdadmCommands": None}}})
    wait_until_ready(etcd, providers, 1, members=2)
    assert first not in etcd.machines() and second in etcd.machines()
    assert annotation(etcd.get(), UPGRADE_COMPLETE) is None


def wait_for_new_machine(etcd, known):
    name, = eventually(lambda: not etcd.intent() and etcd.machines().keys() - set(known))
    return name


@pytest.mark.parametrize("fourth", ["has no address", "has an address", "was added and never started"])
def test_a_surplus_takes_the_member_that_never_joined(three, cluster, etcd, providers, fourth):
    voters, providers.boots = providers.member_names(), False
    cluster.set_metadata(etcd.machines()[voters[0]], annotations={"cluster.x-k8s.io/delete-machine": ""})
    cluster.set_metadata(etcd.object, annotations={RETRIES: "0"})
    etcd.change(replicas=5)
    three.start()
    name = wait_for_new_machine(etcd, voters)
    eventually(lambda: name in providers.unbooted)
    if fourth != "has no address":
        providers.reserve_address(name)
        providers.report_address(name)
    if fourth == "was added and never started":
        providers.add_member(name, f"https://{providers.addresses[name]}:2380")

    etcd.change(replicas=3)
    eventually(lambda: len(etcd.machines()) == 3)
    assert sorted(etcd.machines()) == voters
    wait_until_ready(etcd, providers, 3)


def test_a_surplus_takes_a_failing_member_before_a_healthy_one(three, cluster, etcd, providers):
    marked, _, failing = etcd.machines().values()
    cluster.set_metadata(marked, annotations={"cluster.x-k8s.io/delete-machine": ""})
    cluster.set_metadata(etcd.object, annotations={RETRIES: "0"})
    providers.members[failing["metadata"]["name"]].stop()
    etcd.change(replicas=1)
    eventually(lambda: three.reconcile(etcd.object, status=None) and len(etcd.machines()) == 2)
    assert not cluster.get(failing)
    three.start()
    wait_until_ready(etcd, providers, 1)
    assert not cluster.get(marked)


def test_a_member_that_fails_one_check_is_not_taken_for_the_surplus(three, install, etcd, providers):
    """It is in the last failure domain, so it is the one that should stay."""
    name, = (name for name, machine in etcd.machines().items() if machine["spec"]["failureDomain"] == "c")
    patient = install(handler("etcd", reconcile=True, **{**QUICK, "healthCheckInterval": "1h"}))
    etcd.change(replicas=1)
    providers.members[name].popen.send_signal(signal.SIGSTOP)
    try:
        eventually(lambda: f"whether {name} recovers" in patient.reconcile(etcd.object)["message"])
        assert len(etcd.machines()) == 3
    finally:
        providers.members[name].popen.send_signal(signal.SIGCONT)
    eventually(lambda: patient.reconcile(etcd.object, status=None) and list(etcd.machines()) == [name])


def test_a_roll_does_not_wait_for_a_surplus_member_to_join(three, etcd, providers):
    voters, providers.boots = providers.member_names(), False
    etcd.change(replicas=5, etcdadmConfigSpec=MENDED)
    three.start()
    name = wait_for_new_machine(etcd, voters)
    etcd.change(replicas=3)
    eventually(lambda: name not in etcd.machines())
    assert providers.member_names() == voters


def refuse(proxy, plural):
    """As a ResourceQuota does."""
    proxy.fail("POST", f"/{plural}", status(403, reason="Forbidden", message="exceeded quota: objects"))


@pytest.mark.parametrize("refused", ["machines", "etcdadmconfigs", "dockermachines"])
def test_a_member_that_a_quota_refused_is_given_up_with_its_objects(three, etcd, providers, proxy, refused):
    voters = providers.member_names()
    refuse(proxy, refused)
    etcd.change(replicas=5)
    three.reconcile(etcd.object, status=1)
    assert etcd.intent()["create"] and "exceeded quota" in etcd.blocked()[1]

    etcd.change(replicas=3)
    three.reconcile(etcd.object)
    assert not etcd.intent() and etcd.names() == [voters] * 3

    providers.members[voters[0]].stop()
    three.start()
    eventually(lambda: voters[0] not in etcd.machines())
    proxy.fault = None
    wait_until_ready(etcd, providers, 3)


@pytest.mark.parametrize("obstacle", ["a quota", "a missing template", "a member that never boots", "a roll"])
def test_a_dead_voter_is_removed_while_a_change_is_stuck(three, cluster, etcd, providers, proxy, obstacle):
    dead, *alive = providers.member_names()
    providers.boots = False
    if obstacle == "a quota":
        refuse(proxy, "machines")
    if obstacle == "a missing template":
        cluster.delete(etcd.template)
    etcd.change(**({"etcdadmConfigSpec": MENDED} if obstacle == "a roll" else {"replicas": 5}))
    three.start()
    eventually(lambda: etcd.blocked()[0])
    providers.members[dead].stop()
    eventually(lambda: dead not in etcd.machines())
    assert providers.member_names() == alive


def test_no_member_is_added_beside_a_voter_that_is_down(three, cluster, etcd, providers):
    down = providers.member_names()[0]
    cluster.set_metadata(etcd.object, annotations={RETRIES: "0"})
    providers.members[down].stop()
    etcd.change(replicas=5)
    eventually(lambda: f"until {down} is healthy" in three.reconcile(etcd.object)["message"] or
               len(etcd.machines()) > 3)
    assert len(etcd.machines()) == 3


def test_two_dead_members_of_five_are_replaced(install, etcd, providers):
    install(handler("etcd", reconcile=True, **QUICK)).serve()
    etcd.create(5, **{RETRIES: "3"})
    wait_until_ready(etcd, providers, 5)
    dead = set(providers.member_names()[:2])
    for name in dead:
        providers.members[name].stop()
    eventually(lambda: not dead & etcd.machines().keys())
    wait_until_ready(etcd, providers, 5)


@pytest.mark.parametrize("then", ["it is promoted", "it is surplus"])
def test_a_learner_is_no_usable_member(install, cluster, etcd, providers, then):
    setup = install(handler("etcd", reconcile=True, **QUICK))
    setup.serve()
    etcd.create(1)
    wait_until_ready(etcd, providers, 1)
    first, = etcd.machines()
    providers.as_learner = True
    etcd.change(replicas=3)
    learner = wait_for_new_machine(etcd, [first])
    eventually(lambda: etcd.blocked()[1] == f"waiting for the learner {learner} to be promoted")
    cluster.set_metadata(etcd.machines()[learner], labels={JOINED: "true"})  # as a check of /health alone would
    eventually(lambda: JOINED not in etcd.machines()[learner]["metadata"]["labels"])
    assert len(etcd.machines()) == 2 and etcd.get()["status"]["replicas"] == 1
    assert etcd.data("etcd-init")["clientUrls"].decode() == f"https://{providers.addresses[first]}:2379"

    providers.as_learner = False
    if then == "it is promoted":
        providers.promote(learner)
        wait_until_ready(etcd, providers, 3)
        assert learner in etcd.machines()
    else:
        etcd.change(replicas=1)
        wait_until_ready(etcd, providers, 1)
        assert list(etcd.machines()) == [first]


def test_a_learner_does_not_replace_the_only_voter(install, etcd, providers):
    install(handler("etcd", reconcile=True, removeRetired="WhenReplaced", **QUICK)).serve()
    ec = etcd.create(1)
    wait_until_ready(etcd, providers, 1)
    first, = etcd.machines()
    providers.as_learner = True
    etcd.change(etcdadmConfigSpec=MENDED)
    learner = wait_for_new_machine(etcd, [first])
    eventually(lambda: "learner" in (etcd.blocked()[1] or ""))
    assert etcd.machines()[first]["metadata"]["ownerReferences"] == [owner(ec, controller=True)]
    providers.promote(learner)
    eventually(lambda: first not in etcd.machines())
    wait_until_ready(etcd, providers, 1)


@pytest.mark.parametrize("flavour", ["stock", "eks-anywhere"])
@pytest.mark.parametrize("change", [{"etcdadmConfigSpec": MENDED}, {"replicas": 3}], ids=["roll", "scale"])
def test_no_member_is_made_before_the_hand_over(install, cluster, etcd, providers, flavour, change):
    stock, ec = install(handler("etcd", reconcile=True, **QUICK)), etcd.create(1)
    eventually(lambda: stock.reconcile(ec) and etcd.get()["status"]["ready"])
    (first, machine), = etcd.machines().items()
    for lost in ec, machine:
        cluster.patch(lost, {"status": None}, "status")
    cluster.set_status(etcd.capi_cluster, conditions=None)
    etcd.change(**change)

    setup = install(handler("etcd", reconcile=True, clusterAPI=flavour, **QUICK))
    for _ in range(3):
        setup.reconcile(ec)
    assert list(etcd.machines()) == [first] and not etcd.get()["status"]["ready"]

    providers.report_address(first)
    if flavour == "eks-anywhere":  # its Cluster API marks the EtcdadmCluster, and then the Cluster
        for initialized in False, True:
            cluster.set_status(ec, initialized=initialized)
            setup.reconcile(ec)
            assert list(etcd.machines()) == [first] and etcd.blocked()[0] == "WaitingForHandOver"
        cluster.set_status(etcd.capi_cluster, conditions=[
            {"type": "ManagedEtcdInitialized", "status": "True", "lastTransitionTime": "2020-01-01T00:00:00Z"}])
    setup.start()
    wait_until_ready(etcd, providers, change.get("replicas", 1), members=change.get("replicas", 2))
    assert first in providers.member_names()


def test_a_roll_after_lost_status_waits_for_the_oldest_machine_and_joins_it(three, cluster, etcd, providers):
    voters = providers.member_names()
    oldest = min(etcd.machines().values(), key=lambda m: (m["metadata"]["creationTimestamp"], m["metadata"]["name"]))
    for lost in etcd.object, oldest:
        cluster.patch(lost, {"status": None}, "status")
    cluster.set_status(etcd.capi_cluster, conditions=None)
    etcd.change(etcdadmConfigSpec=MENDED)
    for _ in range(4):
        three.reconcile(etcd.object)
    assert sorted(etcd.machines()) == voters and not etcd.get()["status"]["ready"]

    providers.report_address(oldest["metadata"]["name"])
    three.start()
    wait_until_ready(etcd, providers, 3, members=6)
    assert set(voters) < set(providers.member_names())


def test_a_machine_that_starts_its_own_etcd_is_not_counted(install, etcd, providers):
    install(handler("etcd", reconcile=True, **QUICK)).serve()
    etcd.create(1)
    wait_until_ready(etcd, providers, 1)
    before = etcd.get()["status"]["endpoints"]
    providers.is_initialized = lambda: False
    etcd.change(replicas=3)
    eventually(lambda: etcd.blocked()[0] == "UnknownMember")
    state = etcd.get()["status"]
    assert (state["ready"], state["replicas"], state["endpoints"], len(etcd.machines())) == (False, 1, before, 2)
    assert etcd.data("etcd-init")["clientUrls"].decode() == before
