"""The etcd handler, where no member has to run."""
import datetime
import json
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import rsa

from harness import pki
from harness.base import BINARY, Process, sample
from harness.capi import CLUSTER_LABEL, PAUSED, conditions
from harness.cluster import ApiError, new, owner
from harness.etcd import CONFIG, DOCKER, INTENT, Etcd
from harness.grapnel import handler
from harness.proxy import RESET, status

both_versions = pytest.mark.parametrize("capi_version", ["v1beta1", "v1beta2"])


@pytest.fixture
def etcd(capi):
    return Etcd(capi)


@pytest.fixture
def setup(install, proxy):
    return install(handler("etcd", reconcile=True, infrastructureKinds=["DockerMachine"]), via=proxy)


def notes(etcd):
    annotations = etcd.get()["metadata"].get("annotations", {})
    return {key: json.loads(text) for key, text in annotations.items() if "etcd-abandoned" in key}


def assert_one_member(etcd):
    machines, configs, infrastructure = etcd.names()
    assert len(machines) == 1 and machines == configs == infrastructure
    assert INTENT not in etcd.get()["metadata"].get("annotations", {})


def test_admission(install, cluster, etcd):
    install(handler("etcd", reconcile=False)).serve()
    spec = etcd.create(None)["spec"]
    assert (spec["replicas"], spec["infrastructureTemplate"]["namespace"]) == (1, etcd.namespace)
    for change, message in [
            ({"replicas": 0}, "spec.replicas: Forbidden: cannot be less than or equal to 0"),
            ({"replicas": 2, "infrastructureTemplate": {"namespace": "x"}},
             "spec.replicas: Forbidden: etcd cluster cannot have an even number of nodes; "
             'spec.infrastructureTemplate.namespace: Invalid value: \\\\"x\\\\": must match metadata.namespace')]:
        with pytest.raises(ApiError, match=f"^422.*{message}"):
            etcd.change(**change)
    with pytest.raises(ApiError, match="at most 63"):
        etcd.create(name="x" * 64)


@both_versions
def test_the_first_member_is_generated(setup, cluster, capi, etcd, proxy):
    ec = etcd.create(None)
    rehearsed = setup.reconcile(ec, "--dry-run")["actions"]
    assert "Machine" in [a["kind"] for a in rehearsed] and not proxy.writes
    assert {v for a in rehearsed if a["kind"] == "Secret" for v in a["patch"]["data"].values()} == {"(hidden)"}
    setup.reconcile(ec)
    assert_one_member(etcd)
    (name, machine), = etcd.machines().items()
    config, clone = (cluster.get(new(*kind, name, etcd.namespace)) for kind in (CONFIG, (DOCKER, "DockerMachine")))
    for made in machine, config, clone:
        assert made["metadata"]["labels"] == {CLUSTER_LABEL: "reef", "cluster.x-k8s.io/etcd-cluster": "reef-etcd"}
        assert made["metadata"]["ownerReferences"] == [owner(ec, controller=made is machine)]
    assert (config["spec"], clone["spec"]["customImage"]) == (ec["spec"]["etcdadmConfigSpec"], "small:1")
    assert clone["metadata"]["annotations"]["cluster.x-k8s.io/cloned-from-name"] == "small"
    assert capi.reference(DOCKER, "DockerMachine", name).items() <= machine["spec"]["infrastructureRef"].items()
    assert capi.reference(*CONFIG, name).items() <= machine["spec"]["bootstrap"]["configRef"].items()
    assert machine["spec"]["failureDomain"] == "a" and "version" not in machine["spec"]
    assert cluster.get(etcd.template)["metadata"]["ownerReferences"] == [owner(etcd.capi_cluster)]
    assert conditions(etcd.get())["Ready"] == ("False", "ScalingUp")
    assert conditions(etcd.get())["Initialized"] == ("False", "WaitingForEtcdadmInit")
    assert setup.reconcile(ec)["actions"] == []


@both_versions
@pytest.mark.parametrize("flavour", ["stock", "eks-anywhere"])
def test_who_hands_over(install, cluster, etcd, flavour):
    setup, ec = install(handler("etcd", reconcile=True, clusterAPI=flavour)), etcd.create(3)
    setup.reconcile(ec)
    machine, = etcd.machines().values()
    cluster.set_status(machine, addresses=[{"type": "InternalIP", "address": "127.9.0.1"}])
    setup.reconcile(ec)
    stock = flavour == "stock"
    assert etcd.data("etcd-init") == ({"address": b"127.9.0.1"} if stock else {})
    assert etcd.get()["status"].get("initMachineAddress") == ("reef-etcd-init" if stock else None)
    assert conditions(cluster.get(etcd.capi_cluster), "status") == ({"ManagedEtcdInitialized": ("True",)}
                                                                    if stock else {})
    cluster.set_status(ec, initialized=True)
    assert setup.reconcile(ec)["message"] == f"waiting for {machine['metadata']['name']} to join"
    assert conditions(etcd.get())["Initialized"][0] == "True" and len(etcd.machines()) == 1


def test_certificates(setup, capi, tmp_path):
    etcd = Etcd(capi, "a-cluster-whose-name-is-over-thirty-seven-long")
    setup.reconcile(etcd.create())
    authority, client = etcd.data("managed-etcd"), etcd.data("apiserver-etcd-client")
    ca, issued = (x509.load_pem_x509_certificate(pair["tls.crt"]) for pair in (authority, client))
    assert etcd.data("etcd") == {"tls.crt": authority["tls.crt"]}
    assert ca.subject.rfc4514_string() == "CN=kubernetes" and ca.public_key().key_size == 2048
    assert ca.extensions.get_extension_for_class(x509.BasicConstraints).value.path_length == 0
    assert ca.not_valid_after - ca.not_valid_before == datetime.timedelta(days=3650, minutes=5)
    assert b"BEGIN RSA PRIVATE KEY" in client["tls.key"] and issued.issuer == ca.subject
    assert list(issued.extensions.get_extension_for_class(x509.ExtendedKeyUsage).value) == [pki.CLIENT]
    assert f"{etcd.name}-kube-apiserver-etcd-client".encode() in issued.tbs_certificate_bytes

    paths = tmp_path / "ca.crt", tmp_path / "ca.key"
    paths[0].write_bytes(authority["tls.crt"])
    paths[1].write_bytes(pki.key_pem(serialization.load_pem_private_key(authority["tls.key"], None)))
    etcd.set_data("managed-etcd", {"tls.crt": paths[0].read_bytes(), "tls.key": paths[1].read_bytes()})  # as PKCS#8
    for days_left, renewed in (4, False), (2, True):  # each has had three
        pair = [path.read_bytes() for path in pki.issue(tmp_path, "client", paths, days=days_left)]
        etcd.set_data("apiserver-etcd-client", dict(zip(("tls.crt", "tls.key"), pair)))
        setup.reconcile(etcd.object)
        now = x509.load_pem_x509_certificate(etcd.data("apiserver-etcd-client")["tls.crt"])
        assert isinstance(now.public_key(), rsa.RSAPublicKey) == renewed


@pytest.mark.parametrize("fault, cause", [
    ("no template", '"absent" not found'), ("empty template", "has no spec.template"),
    ("bad CA", "reef-managed-etcd is unreadable: the certificate is not valid PEM"),
    ("lost CA", "reef-managed-etcd is gone")])
def test_what_is_unusable_is_named(setup, cluster, etcd, proxy, fault, cause):
    ec = etcd.create(template="absent" if fault == "no template" else "small")
    if fault == "empty template":  # which the real CRD would not store
        proxy.fault = lambda request, forward: (
            status(200, **{**forward().json, "spec": {}}) if "dockermachinetemplates/" in request.path else None)
    elif fault == "bad CA":
        etcd.set_data("managed-etcd", {"tls.crt": "junk", "tls.key": "junk"})
    elif fault == "lost CA":
        setup.reconcile(ec)
        cluster.delete(etcd.secret("managed-etcd"))
    setup.reconcile(ec, status=1)
    blocked = conditions(etcd.get(), "status", "message")["EtcdChangesUnblocked"]
    assert blocked[0] == "False" and cause in blocked[1]
    assert [e["message"] for e in cluster.events(ec) if e["type"] == "Warning"] == [blocked[1]]
    assert len(etcd.machines()) == (fault == "lost CA")
    assert setup.reconcile(ec, status=1)["actions"] == []


def test_failed_creates_leave_no_orphans(setup, etcd, proxy):
    ec = etcd.create()
    proxy.fail("POST", "/machines", status(500), times=2)
    for exit_status in 1, 1, 0:
        setup.reconcile(ec, status=exit_status)
    assert_one_member(etcd)


GENERATION_WRITES = 14


@pytest.mark.parametrize("fatal_write", sample(range(1, GENERATION_WRITES + 1), 14))
def test_killed_after_any_write(setup, etcd, proxy, fatal_write):
    ec, started = etcd.create(), threading.Event()

    def kill(request, forward):
        if request.is_write and len([r for r in proxy.writes if r.status != 409]) == fatal_write:
            reply = forward()
            if reply.status == 409:
                return reply
            started.wait()
            process.stop()
            return RESET
    proxy.fault = kill
    process = Process([BINARY, "reconcile", "-c", setup.config, "--kubeconfig", setup.kubeconfig, "etcdadmclusters",
                       "reef-etcd", "-n", etcd.namespace], setup.folder / "killed.log")
    started.set()
    assert process.popen.wait(60) == -9
    proxy.fault = None
    setup.reconcile(ec)
    assert_one_member(etcd)


def test_the_matrix_above_covers_every_write(setup, etcd):
    assert len([a for a in setup.reconcile(etcd.create())["actions"] if a["kind"] != "Event"]) == GENERATION_WRITES


def test_it_waits_and_pauses(setup, cluster, capi, etcd, proxy):
    ec = etcd.create(**{PAUSED: ""})
    assert setup.reconcile(ec)["message"] == "paused"
    cluster.set_metadata(ec, annotations=None)
    cluster.set_status(etcd.capi_cluster, infrastructureReady=False)
    assert setup.reconcile(ec)["requeueAfterSeconds"] == 5
    cluster.set_metadata(ec, ownerReferences=None)
    assert setup.reconcile(ec)["message"] == "waiting for an owner Cluster" and not proxy.writes


def test_an_intent_that_is_not_understood_blocks(setup, etcd):
    setup.reconcile(etcd.create(**{INTENT: json.dumps({"future": 1})}))
    assert conditions(etcd.get())["EtcdChangesUnblocked"] == ("False", "UnreadableIntent") and not etcd.machines()


def test_only_pause_holds_deletion(setup, cluster, etcd):
    ec = etcd.create()
    setup.reconcile(ec)
    cluster.patch(etcd.capi_cluster, {"spec": {"paused": True}})
    cluster.delete(ec)
    setup.reconcile(ec)
    assert etcd.machines()
    cluster.delete(etcd.capi_cluster)
    assert setup.reconcile(ec)["requeueAfterSeconds"] == 30 and not etcd.machines()
    assert conditions(etcd.get())["EtcdClusterResizeCompleted"] == ("False", "Deleting")
    setup.reconcile(ec)
    assert not etcd.get()


def test_a_first_member_that_never_came_up_is_replaced_once_the_spec_is_mended(install, cluster, etcd):
    setup, ec = install(handler("etcd", reconcile=True, settleTime="0s")), etcd.create()
    setup.reconcile(ec)
    (name, broken), = etcd.machines().items()
    cluster.set_status(broken, addresses=[{"type": "InternalIP", "address": "127.9.0.1"}])
    etcd.change(etcdadmConfigSpec={"preEtcdadmCommands": ["true"]})
    for _ in range(2):
        setup.reconcile(ec)
    assert len(etcd.machines()) == 1 and name not in etcd.machines()
    assert conditions(cluster.get(etcd.capi_cluster))["ManagedEtcdInitialized"][0] == "False"


def test_the_hand_over_is_kept_up_and_ends_with_the_cluster(setup, cluster, etcd):
    ec = etcd.create()
    setup.reconcile(ec)
    cluster.set_status(*etcd.machines().values(), addresses=[{"type": "InternalIP", "address": "127.9.0.1"}])
    for _ in range(2):
        cluster.set_status(etcd.capi_cluster, conditions=None)
        setup.reconcile(ec)
        assert conditions(cluster.get(etcd.capi_cluster))["ManagedEtcdInitialized"][0] == "True"
    cluster.delete(ec)
    for _ in range(2):
        setup.reconcile(ec)
    assert conditions(cluster.get(etcd.capi_cluster))["ManagedEtcdInitialized"][0] == "False"


def test_a_slow_create_that_another_pass_gave_up_is_withdrawn(setup, etcd, proxy):
    ec = etcd.create()

    def overtake(request, _):
        if request.method == "POST" and "dockermachines" in request.path:
            proxy.fault = None
            etcd.add_template("large")
            etcd.change(infrastructureTemplate={"name": "large"})
            for _ in range(2):
                setup.reconcile(ec)
    proxy.fault = overtake
    setup.reconcile(ec)
    assert_one_member(etcd)


@pytest.mark.parametrize("arrival", ["its clone", "another's", "one in use", "nothing"])
def test_a_create_that_lands_after_it_was_given_up_is_withdrawn(setup, cluster, etcd, proxy, arrival):
    ec = etcd.create()
    proxy.fail("POST", "dockermachines", status(504), times=1)
    setup.reconcile(ec, status=1)
    etcd.add_template("large")
    etcd.change(infrastructureTemplate={"name": "large"})
    for _ in range(2):
        setup.reconcile(ec)
    assert_one_member(etcd)
    late = proxy.seen("POST", "dockermachines")[0].json
    if arrival == "another's":
        del late["metadata"]["ownerReferences"]
    if arrival == "one in use":  # etcdadm-controller names a clone apart from its Machine
        late["metadata"]["ownerReferences"] += [owner(machine, True) for machine in etcd.machines().values()]
    if arrival != "nothing":
        cluster.create(late)
    setup.reconcile(ec)
    assert bool(cluster.get(late)) == (arrival != "nothing")  # its time is not up

    (key, note), = notes(etcd).items()
    cluster.set_metadata(ec, annotations={key: json.dumps({**note, "until": "2020-01-01T00:00:00Z"})})
    setup.reconcile(ec)
    assert bool(cluster.get(late)) == (arrival in ("another's", "one in use")) and not notes(etcd)


def test_a_member_is_not_given_up_once_another_pass_has_gone_on_with_it(setup, etcd, proxy):
    ec, giving_up, gone_on, other = etcd.create(), threading.Event(), threading.Event(), []
    patient = "--request-timeout=2m", "--pass-timeout=2m"

    def race(request, _):
        if request.method == "POST" and "dockermachines" in request.path:
            etcd.add_template("large")
            etcd.change(infrastructureTemplate={"name": "large"})
            other.append(pool.submit(setup.reconcile, ec, *patient, status=None))
            giving_up.wait(60)
        elif b"etcd-abandoned" in request.body:
            giving_up.set()
            gone_on.wait(60)
        elif request.method == "POST" and "/machines" in request.path:
            return status(504)
    with ThreadPoolExecutor(1) as pool:
        proxy.fault = race
        setup.reconcile(ec, *patient, status=1)
        gone_on.set()
    proxy.fault = None
    assert giving_up.is_set() and other[0].result() and not notes(etcd)
    setup.reconcile(ec)
    assert_one_member(etcd)


def test_a_machine_that_lands_after_its_clone_was_withdrawn_is_removed(setup, cluster, etcd, proxy):
    ec = etcd.create()
    proxy.fail("POST", "/machines", status(504), times=1)
    setup.reconcile(ec, status=1)
    late = proxy.seen("POST", "/machines")[0].json
    name = late["metadata"]["name"]

    # Another Machine takes its place, so that it is given up.
    other = cluster.create({**late, "metadata": {**late["metadata"], "name": "other"}})
    setup.reconcile(ec)
    assert etcd.names() == [["other"], [], []] and not etcd.intent()
    cluster.delete(other)
    cluster.create(late)
    for _ in range(2):
        setup.reconcile(ec)
    assert_one_member(etcd)
    assert name not in etcd.machines()


def test_a_note_that_cannot_be_followed_up_is_reported_once(setup, cluster, etcd):
    note = {"apiVersion": DOCKER, "kind": "KKMachine", "name": "z", "until": "2020-01-01T00:00:00Z"}
    ec = etcd.create(**{"grapnel/etcd-abandoned-x": json.dumps(note)})
    setup.reconcile(ec)
    assert "CloneMayRemain" in [event["reason"] for event in cluster.events(ec)] and not notes(etcd)
