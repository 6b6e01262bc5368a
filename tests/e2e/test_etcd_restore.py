"""The etcd handler when objects lose their owners: by a restore, by a move, or by `--cascade=orphan`.
The members are real, and run on while their objects are away."""
import contextlib
import copy
import json

import pytest

from harness.base import eventually
from harness.capi import conditions
from harness.cluster import b64, new, owner
from harness.etcd import (CONFIG, DOCKER, EC, QUICK, RETRIES, UPGRADE_COMPLETE, Etcd, Providers, annotation,
                          wait_until_ready)
from harness.grapnel import handler

MENDED = {"preEtcdadmCommands": ["true"]}
CA = "Secret", "reef-managed-etcd"
ROSTER = "grapnel/etcd-roster"
NOT_IN_THE_FIRST_RELEASE = ROSTER, "grapnel/etcd-member-id", "grapnel/etcd-secret"
OWNERS_FIRST = ("Cluster", "DockerMachineTemplate", "EtcdadmCluster", "Secret", "Machine", "EtcdadmConfig",
                "DockerMachine")


@pytest.fixture
def etcd(capi):
    return Etcd(capi)


@pytest.fixture
def providers(etcd, tmp_path, cleanup):
    return cleanup.enter_context(contextlib.closing(Providers(etcd, tmp_path)))


@pytest.fixture
def setup(install, proxy):
    return install(handler("etcd", reconcile=True, **QUICK), via=proxy)


@contextlib.contextmanager
def running(setup):
    server = setup.start()
    yield
    server.finish()
    server.finish = lambda: None


def build(setup, etcd, providers, replicas):
    """Healthy members that hold one key, and no grapnel running."""
    etcd.create(replicas, **{RETRIES: "2"})
    with running(setup):
        wait_until_ready(etcd, providers, replicas)
    eventually(lambda: providers.ask("/v3/kv/put", {"key": b64("k"), "value": b64("v")}))
    return providers.member_names()


def assert_every_member_has_the_key(providers):
    for name in providers.running():
        client = providers.client(providers.addresses[name])
        assert eventually(lambda: client.send("POST", "/v3/kv/range", {"key": b64("k")}).json.get("kvs"))


def objects(etcd):
    capi = etcd.capi.api_version
    kinds = [(capi, "Cluster"), (DOCKER, "DockerMachineTemplate"), EC, ("v1", "Secret"), (capi, "Machine"), CONFIG,
             (DOCKER, "DockerMachine")]
    return [obj for kind in kinds for obj in etcd.cluster.list(*kind, etcd.namespace)]


def key(obj):
    return obj["kind"], obj["metadata"]["name"]


def ownership(etcd):
    """Each object's owners, with a live owner's kind and name in place of its uid."""
    present = objects(etcd)
    live = {obj["metadata"]["uid"]: key(obj) for obj in present}
    return {key(obj): [{**o, "uid": live.get(o["uid"])} for o in obj["metadata"].get("ownerReferences", [])]
            for obj in present}


def make_as_the_first_release_left_it(etcd):
    for obj in objects(etcd):
        etcd.cluster.set_metadata(obj, annotations=dict.fromkeys(NOT_IN_THE_FIRST_RELEASE))


class Backup:
    """`owners` is what a restore does with owner references: "dropped" as Velero does, "stale" as a replay of
    `kubectl get -o yaml` does, or "mended" as clusterctl does."""

    def __init__(self, etcd, owners="dropped"):
        self.etcd, self.cluster, self.owners = etcd, etcd.cluster, owners
        self.objects, self.ownership, self.uids = objects(etcd), ownership(etcd), {}

    def lose(self, *kinds):
        for obj in objects(self.etcd):
            if obj["kind"] in kinds:
                self.cluster.set_metadata(obj, finalizers=None)
                self.cluster.delete(obj)

    def restore(self, *kinds, without=()):
        for kind in kinds:
            for obj in self.objects:
                if obj["kind"] == kind and obj["metadata"]["name"] not in without and not self.cluster.get(obj):
                    self.restore_one(copy.deepcopy(obj))

    def restore_one(self, obj):
        metadata, old_uid = obj["metadata"], obj["metadata"]["uid"]
        obj.pop("status", None)
        for field in "uid", "resourceVersion", "creationTimestamp", "generation", "managedFields":
            metadata.pop(field, None)
        if self.owners == "dropped":
            metadata.pop("ownerReferences", None)
        if self.owners == "mended":
            for reference in metadata.get("ownerReferences", []):
                reference["uid"] = self.uids[reference["uid"]]
        created = self.cluster.create(obj)
        self.uids[old_uid] = created["metadata"]["uid"]
        if obj["kind"] == "Cluster":  # as Cluster API soon does
            self.etcd.capi.set_infrastructure_ready(created)

    def lose_and_restore(self, providers):
        with providers.paused:
            self.lose(*OWNERS_FIRST)
            self.restore(*OWNERS_FIRST)

    def assert_owners_are_back(self, made_by="this release"):
        expected = self.ownership
        if (made_by, self.owners) == ("the first release", "dropped"):  # its CA cannot be told from a user's
            expected = {**expected, CA: []}
            assert "SecretNotAdopted" in {event["reason"] for event in self.cluster.events(self.etcd.get())}
        assert ownership(self.etcd) == expected


def report_addresses(providers):
    """As an infrastructure provider does, for hosts that are still there."""
    for name in providers.running():
        providers.report_address(name)


def passes(setup, etcd, count=2):
    for _ in range(count):
        setup.reconcile(etcd.object, status=None)


@pytest.mark.parametrize("capi_version, owners, made_by", [
    ("v1beta1", "dropped", "this release"), ("v1beta1", "stale", "this release"),
    ("v1beta1", "mended", "this release"), ("v1beta2", "dropped", "the first release"),
    ("v1beta1", "stale", "the first release"), ("v1beta1", "mended", "the first release")])
def test_a_restored_cluster_gets_its_members_and_owners_back(setup, etcd, providers, owners, made_by):
    members = build(setup, etcd, providers, 3)
    if made_by == "the first release":
        make_as_the_first_release_left_it(etcd)
    backup, authority = Backup(etcd, owners), etcd.data("managed-etcd")
    backup.lose_and_restore(providers)

    passes(setup, etcd)
    assert etcd.names() == [members] * 3 and etcd.blocked()[0] == "WaitingForRestore"
    report_addresses(providers)
    with running(setup):
        wait_until_ready(etcd, providers, 3)
    assert providers.member_names() == members and etcd.data("managed-etcd") == authority
    backup.assert_owners_are_back(made_by)
    assert setup.reconcile(etcd.object)["actions"] == []

    etcd.change(replicas=5)
    with running(setup):
        wait_until_ready(etcd, providers, 5)
    assert_every_member_has_the_key(providers)


@pytest.mark.parametrize("made_by, address", [
    ("this release", "comes back"), ("this release", "is lost"), ("the first release", "comes back"),
    ("the first release", "is lost")])
def test_a_member_that_was_dead_before_the_restore_is_replaced(setup, etcd, providers, made_by, address):
    dead, *alive = build(setup, etcd, providers, 3)
    providers.members[dead].stop()
    if made_by == "the first release":
        make_as_the_first_release_left_it(etcd)
    Backup(etcd).lose_and_restore(providers)
    report_addresses(providers)
    if address == "comes back":
        providers.report_address(dead)

    with running(setup):
        eventually(lambda: dead not in etcd.machines())
        wait_until_ready(etcd, providers, 3)
    assert set(alive) < etcd.machines().keys() and len(providers.addresses) == 4
    assert_every_member_has_the_key(providers)


@pytest.mark.parametrize("made_by", ["this release", "the first release"])
@pytest.mark.parametrize("order", [
    OWNERS_FIRST, OWNERS_FIRST[::-1],
    ("Cluster", "EtcdadmCluster", "DockerMachineTemplate", "Machine", "DockerMachine", "EtcdadmConfig", "Secret")],
    ids=["owners first", "owners last", "secrets last"])
def test_passes_during_a_restore_make_nothing(setup, etcd, providers, proxy, order, made_by):
    members = build(setup, etcd, providers, 3)
    if made_by == "the first release":
        make_as_the_first_release_left_it(etcd)
    backup = Backup(etcd)
    proxy.requests.clear()
    with providers.paused:
        backup.lose(*OWNERS_FIRST)
        for kind in order:
            for name in members:  # one at a time
                backup.restore(kind, without=members[members.index(name) + 1:])
                if kind == "Machine":
                    providers.report_address(name)
                passes(setup, etcd, 1)
    with running(setup):
        wait_until_ready(etcd, providers, 3)
    assert [(r.method, r.path) for r in proxy.writes if r.method != "PATCH"] == []
    backup.assert_owners_are_back(made_by)


def test_a_running_server_recovers_a_paused_cluster_once_it_is_unpaused(setup, cluster, etcd, providers, proxy):
    members = build(setup, etcd, providers, 3)
    cluster.patch(etcd.capi_cluster, {"spec": {"paused": True}})
    backup = Backup(etcd)
    with providers.paused:
        backup.lose(*OWNERS_FIRST)
        setup.serve("--resync=0")
        proxy.requests.clear()
        backup.restore(*OWNERS_FIRST)
    report_addresses(providers)
    assert setup.reconcile(etcd.object)["message"] == "paused" and not proxy.writes

    cluster.patch(etcd.capi_cluster, {"spec": {"paused": False}})
    wait_until_ready(etcd, providers, 3)
    assert providers.member_names() == members
    backup.assert_owners_are_back()


def test_machines_are_restored_under_an_etcdadmcluster_that_stayed(setup, etcd, providers):
    members = build(setup, etcd, providers, 3)
    backup = Backup(etcd)
    with providers.paused:
        backup.lose("Machine")
        passes(setup, etcd)
        assert not etcd.machines() and etcd.blocked()[0] == "MembersLost"
        backup.restore("Machine")
    report_addresses(providers)
    with running(setup):
        wait_until_ready(etcd, providers, 3)
    assert providers.member_names() == members
    backup.assert_owners_are_back()


@pytest.mark.parametrize("made_by", ["this release", "the first release"])
def test_a_retired_machine_stays_retired_through_a_restore(setup, cluster, etcd, providers, made_by):
    retired, = build(setup, etcd, providers, 1)
    etcd.change(etcdadmConfigSpec=MENDED)
    with running(setup):
        wait_until_ready(etcd, providers, 1, members=2)
    if made_by == "the first release":
        make_as_the_first_release_left_it(etcd)
    backup = Backup(etcd)
    backup.lose_and_restore(providers)
    report_addresses(providers)

    with running(setup):
        wait_until_ready(etcd, providers, 1, members=2)
        backup.assert_owners_are_back(made_by)
        cluster.set_metadata(etcd.object, annotations={UPGRADE_COMPLETE: "true"})
        wait_until_ready(etcd, providers, 1)
    assert retired not in etcd.machines() and len(providers.addresses) == 2


def test_a_member_that_the_backup_lacks_is_named(setup, etcd, providers):
    first, = build(setup, etcd, providers, 1)
    backup = Backup(etcd)
    etcd.change(replicas=3)
    with running(setup):
        wait_until_ready(etcd, providers, 3)
    with providers.paused:
        backup.lose(*OWNERS_FIRST)
        backup.restore(*OWNERS_FIRST)
        providers.report_address(first)
        etcd.change(replicas=3)
        passes(setup, etcd)
        reason, message = etcd.blocked()
        assert reason == "WaitingForRestore" and ":2380 has no Machine" in message
        assert list(etcd.machines()) == [first] and len(providers.member_names()) == 3


def test_a_copy_of_a_machine_is_neither_adopted_nor_deleted(setup, cluster, etcd, providers):
    name, = build(setup, etcd, providers, 1)
    original = etcd.machines()[name]
    with providers.paused:
        stranger = cluster.create(new(original["apiVersion"], "Machine", "copy", etcd.namespace, spec=original["spec"],
                                      labels=original["metadata"]["labels"]))
        cluster.set_metadata(etcd.object, annotations={UPGRADE_COMPLETE: "true"})
        passes(setup, etcd)
        assert "MachineNotAdopted" in {event["reason"] for event in cluster.events(etcd.get())}
        cluster.delete(etcd.object)
        passes(setup, etcd)
        assert not etcd.get() and etcd.machines() == {"copy": stranger}


def test_a_ca_that_a_user_brought_gets_no_owner_from_a_restore(setup, cluster, etcd, providers):
    build(setup, etcd, providers, 1)
    cluster.set_metadata(etcd.secret("managed-etcd"), ownerReferences=None, annotations=None)
    Backup(etcd).lose_and_restore(providers)
    report_addresses(providers)
    with running(setup):
        wait_until_ready(etcd, providers, 1)
    assert ownership(etcd)[CA] == []


def test_no_empty_etcd_is_started_beside_one_that_still_answers(setup, etcd, providers):
    members = build(setup, etcd, providers, 1)
    backup = Backup(etcd)
    with providers.paused:
        backup.lose("EtcdadmCluster", "Machine")
        etcd.create(1)  # from its manifest, so it remembers nothing
        passes(setup, etcd)
        assert not etcd.machines() and etcd.blocked()[0] == "EtcdExists"
        backup.restore("Machine")
    report_addresses(providers)
    with running(setup):
        wait_until_ready(etcd, providers, 1)
    assert providers.member_names() == members
    backup.assert_owners_are_back()


def test_a_cluster_of_the_first_release_gains_a_roster_and_nothing_else(setup, etcd, providers):
    members = build(setup, etcd, providers, 3)
    make_as_the_first_release_left_it(etcd)
    before = ownership(etcd), etcd.get()["status"]
    passes(setup, etcd)
    assert (ownership(etcd), etcd.get()["status"]) == before
    assert sorted(json.loads(annotation(etcd.get(), ROSTER))["owned"]) == members


@pytest.fixture
def orphan(cluster, cleanup):
    """Deletes an object with --cascade=orphan, and returns once the real garbage collector has done its part."""
    def delete(obj):
        cluster.kubectl("delete", obj["kind"], obj["metadata"]["name"], "-n", obj["metadata"]["namespace"],
                        "--cascade=orphan", "--wait=false")
        eventually(lambda: "orphan" not in (cluster.get(obj) or {"metadata": {}})["metadata"].get("finalizers", []))
    cluster.start_collector()
    cleanup.callback(cluster.stop_collector)
    cluster.wait_for_collector()
    return delete


def before_request(proxy, method, part, action):
    def fault(request, _):
        if request.method == method and part in request.path:
            proxy.fault = None
            action()
    proxy.fault = fault


def assert_nothing_was_collected(etcd, before, gone):
    etcd.cluster.wait_for_collector()
    assert ownership(etcd) == {name: [o for o in owners if o["uid"] != key(gone)]
                               for name, owners in before.items() if name != key(gone)}


@pytest.mark.parametrize("moment", ["/machines?", "/etcdadmconfigs/", "/secrets/reef-managed", "/secrets/reef-api"])
def test_what_is_orphaned_during_a_pass_stays(setup, etcd, providers, proxy, orphan, moment):
    build(setup, etcd, providers, 1)
    before = ownership(etcd)
    before_request(proxy, "GET", moment, lambda: orphan(etcd.object))
    passes(setup, etcd)
    assert proxy.fault is None
    assert_nothing_was_collected(etcd, before, etcd.object)


@pytest.mark.parametrize("moment", ["/dockermachinetemplates/", "/secrets/reef-etcd-init"])
def test_what_its_cluster_orphans_during_a_pass_stays(setup, etcd, providers, proxy, orphan, moment):
    build(setup, etcd, providers, 1)
    before = ownership(etcd)
    before_request(proxy, "GET", moment, lambda: orphan(etcd.capi_cluster))
    passes(setup, etcd)
    assert proxy.fault is None
    assert_nothing_was_collected(etcd, before, etcd.capi_cluster)


@pytest.mark.parametrize("moment", ["/dockermachines", "/machines"])
def test_orphaning_during_a_scale_up_keeps_the_members(setup, cluster, etcd, providers, proxy, orphan, moment):
    members = build(setup, etcd, providers, 1)
    providers.boots = False
    etcd.change(replicas=3)
    before_request(proxy, "POST", moment, lambda: orphan(etcd.object))
    passes(setup, etcd)
    assert proxy.fault is None and not etcd.get()
    cluster.wait_for_collector()
    eventually(lambda: len(etcd.machines()) <= 1)
    assert list(etcd.machines()) == members


@pytest.mark.parametrize("made_by", ["this release", "the first release"])
def test_a_new_etcdadmcluster_takes_up_what_its_namesake_orphaned(setup, cluster, etcd, providers, orphan, made_by):
    members = build(setup, etcd, providers, 1)
    if made_by == "the first release":
        make_as_the_first_release_left_it(etcd)
    orphan(etcd.object)
    passes(setup, etcd, 1)
    assert not etcd.get() and list(etcd.machines()) == members
    assert conditions(cluster.get(etcd.capi_cluster))["ManagedEtcdInitialized"][0] == "True"

    ec = etcd.create(3)
    with running(setup):
        wait_until_ready(etcd, providers, 3)
    assert etcd.machines()[members[0]]["metadata"]["ownerReferences"] == [owner(ec, controller=True)]
    assert_every_member_has_the_key(providers)


def test_an_ordinary_deletion_takes_retired_machines_too(setup, cluster, etcd, providers):
    build(setup, etcd, providers, 1)
    etcd.change(etcdadmConfigSpec=MENDED)
    with running(setup):
        wait_until_ready(etcd, providers, 1, members=2)
    cluster.delete(etcd.object)
    passes(setup, etcd)
    assert not etcd.get() and not etcd.machines()
