"""The whole product under faults. ./dev soak runs it for minutes, and ./dev test for seconds."""
import base64
import contextlib
import itertools
import json
import random
import signal
import socket
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness import churn, oci
from harness.base import PATIENCE, SEED, SOAK, eventually, free_port
from harness.capi import conditions
from harness.chaos import FAULTS, Service, Storm, persistent
from harness.client import Reply
from harness.cluster import new, owner
from harness.etcd import Etcd
from harness.grapnel import Server, handler, on, patch_of, rule
from harness.kubekey import Quay
from harness.proxy import LoopbackServer
from harness.reviews import recorded, widget

SECONDS = 240 if SOAK else 20
FLAGS = "--resync=3s", "--backoff=50ms", "--request-timeout=2s"
ETCD = handler("etcd", reconcile=True, healthCheckInterval="1s", retryInterval="500ms", settleTime="0s",
               probeTimeout="2s", removeRetired="WhenReplaced", createWindow="10s")


class Replicas:
    """Two processes behind one port. The lock is held while one is down."""

    def __init__(self, setup, cleanup):
        self.setup, self.ports, self.locks = setup, [free_port(), free_port()], [threading.Lock(), threading.Lock()]
        self.token_file, self.kills = setup.folder / "token", 0
        self.set_token(setup.token)
        kubeconfig = json.loads(setup.kubeconfig.read_text())
        kubeconfig["users"][0]["user"] = {"tokenFile": str(self.token_file)}
        setup.kubeconfig.write_text(json.dumps(kubeconfig))
        self.servers = [self.start(port) for port in self.ports]
        cleanup.enter_context(contextlib.closing(Service(setup.port, self.ports)))
        setup.register()

    def set_token(self, token):
        (draft := self.token_file.with_name("draft")).write_text(token)
        draft.replace(self.token_file)

    def start(self, port):
        server = Server(self.setup.folder, self.setup.config, "--kubeconfig", self.setup.kubeconfig,
                        "--name", self.setup.name, *FLAGS, port=port)
        self.setup.servers.append(server)
        return server

    def kill(self, which):
        with self.locks[which]:
            old = self.servers[which]
            assert old.popen.poll() is None and "Sanitizer" not in old.log, old.log[-6000:]
            old.stop()
            self.setup.servers.remove(old)
            self.servers[which] = self.start(self.ports[which])
            self.kills += 1

    def review(self, which):
        with self.locks[which]:
            assert patch_of(self.servers[which].client.send("POST", "/mutate", recorded("pod-create-mutating")).json)

    def wait_for_sweeps(self, count):
        """By whichever holds the Lease."""
        before = {server: server.total("grapnel_sweeps_total", result="ok") for server in self.servers}
        eventually(lambda: any(s.total("grapnel_sweeps_total", result="ok") >= n + count for s, n in before.items()))


def repeat(step, until, pause):
    while not until.wait(pause()):
        step()


def rage(replicas, storm, cluster, draw):
    """Kills at random. After a third of the time the token expires, and after two the API server restarts."""
    def expire_token():
        old = replicas.token_file.read_text()
        replicas.set_token(persistent(cluster).account_token("grapnel-system", replicas.setup.name))
        storm.expired.add(old)
        eventually(lambda: storm.dealt["expired token"])
    for event in expire_token, cluster.restart_api_server, lambda: None:
        until = time.monotonic() + SECONDS / 3
        while time.monotonic() < until:
            time.sleep(draw.uniform(0.2, 5))
            replicas.kill(draw.randrange(2))
        event()


def test_all_converges_once_the_faults_stop(cluster, workload, proxy, workload_proxy, install, tmp_path, cleanup):
    draw, storm = random.Random(SEED), Storm(SEED)
    plane = cleanup.enter_context(contextlib.closing(oci.ControlPlane(tmp_path)))
    setup = install(handler("npn", createWindow="10s"), ETCD, handler("kkmachine", reconcile=True),
                    handler("cnr", reconcile=True), plane.handler(retryInterval="500ms"), churn.EFFECTS,
                    churn.CONTROLLER, rule("plain", on("pods"), {"labels": {"a": "b"}}), via=proxy)
    replicas = Replicas(setup, cleanup)
    cluster.start_collector()
    cleanup.callback(cluster.stop_collector)

    def common():
        return (persistent(cluster), workload, workload.kubeconfig(workload.token, workload_proxy.url),
                random.Random(draw.random()))
    users = [kind(*common()) for kind in (churn.Nodes, churn.Widgets, churn.Baskets, churn.OciMachines,
                                          churn.KkMachines)]
    users += [churn.Meshes(plane, *common()), churn.EtcdCluster(tmp_path, *common())]
    cleanup.callback(users[-1].providers.close)

    proxy.fault = proxy.lease_fault = storm
    proxy.watch_fault, workload_proxy.fault = storm.on_watch, Storm(SEED + 1)
    plane.fault = lambda _: draw.choice(oci.FAULTS) if draw.random() < 0.1 else None
    calm, done, turns = threading.Event(), threading.Event(), itertools.count()
    with ThreadPoolExecutor(len(users) + 2) as pool:
        pool.submit(repeat, proxy.cut_watches, calm, lambda: draw.uniform(0.5, 5))
        working = [pool.submit(repeat, user.step, calm, lambda: draw.uniform(0.1, 1.5)) for user in users]
        asking = pool.submit(repeat, lambda: replicas.review(next(turns) % 2), done, lambda: 0.02)
        try:
            rage(replicas, storm, cluster, random.Random(SEED))
            proxy.fault = proxy.watch_fault = proxy.lease_fault = workload_proxy.fault = plane.fault = None
            calm.set()
            if not SOAK:  # npn waits up to two minutes after a failure, unless it is restarted
                replicas.kill(0)
            for user in working:
                user.result()
            for user in users:
                eventually(lambda: not user.check(), PATIENCE * 4)
        finally:
            calm.set()
            done.set()
        asking.result()

    def is_quiet():
        for server in proxy, workload_proxy, plane:
            server.requests.clear()
        replicas.wait_for_sweeps(2)
        assert not [(r.method, r.path) for r in proxy.requests + workload_proxy.requests + plane.requests
                    if r.method != "GET"]
        return True
    eventually(is_quiet)
    for user in users:
        user.check()
    assert not SOAK or set(storm.dealt) == {*FAULTS, "expired token"}
    print(f"soak: {replicas.kills} kills, {sum(u.steps for u in users)} changes, {next(turns)} reviews, {storm.dealt}")


@contextlib.contextmanager
def slow_delete(cluster, obj):
    """The API server has read the object for a DELETE, and another webhook keeps it waiting until the block ends."""
    def answer(request):
        webhook.released.wait(PATIENCE)
        verdict = {"uid": request.json["request"]["uid"], "allowed": True}
        return Reply(200, {"Content-Type": "application/json"}, json.dumps(
            {"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "response": verdict}).encode())
    with contextlib.ExitStack() as stack:
        webhook = stack.enter_context(contextlib.closing(LoopbackServer(cluster.serving)))
        webhook.answer = answer
        stack.callback(cluster.wait_for_registrations)
        stack.callback(cluster.delete, cluster.create(new(
            "admissionregistration.k8s.io/v1", "ValidatingWebhookConfiguration", "slow", webhooks=[{
                "name": "slow.example.com", "admissionReviewVersions": ["v1"], "sideEffects": "None",
                "timeoutSeconds": 30, "failurePolicy": "Ignore",
                "clientConfig": {"url": webhook.url, "caBundle": base64.b64encode(cluster.ca.read_bytes()).decode()},
                "rules": [{"apiGroups": [obj["apiVersion"].partition("/")[0]], "apiVersions": ["*"],
                           "resources": ["*"], "operations": ["DELETE"]}]}])))
        cluster.wait_for_registrations()
        deleting = stack.enter_context(ThreadPoolExecutor(1)).submit(cluster.delete, obj)
        stack.callback(webhook.released.set)
        eventually(lambda: webhook.requests)
        yield
    deleting.result()


@pytest.mark.parametrize("name", ["mesh", "kkmachine"])
def test_a_delete_that_races_the_first_pass_leaves_nothing(install, cluster, capi, proxy, tmp_path, cleanup, name):
    """A DELETE that found no finalizer removes the object, even if one has been added since."""
    plane, quay = cleanup.enter_context(contextlib.closing(oci.ControlPlane(tmp_path))), Quay(capi)
    begun = threading.Event()
    cleanup.callback(begun.set)
    proxy.fault = lambda request, _: request.is_write and begun.wait(PATIENCE) and None
    install(plane.handler(retryInterval="100ms"), handler("kkmachine", reconcile=True), via=proxy).serve(
        "--backoff=50ms")
    obj = cluster.create(oci.samples(capi.namespace)["Mesh"]) if name == "mesh" else quay.add_machine()
    with slow_delete(cluster, obj):
        begun.set()
        eventually(lambda: {"ServiceMeshActive": ("True", "Successful"), "InstanceReady": ("False", "InstanceNotReady")}
                   .items() & conditions(cluster.get(obj)).items())
    eventually(lambda: not cluster.get(obj) and not plane.live() and not quay.instances())


def follows_a_new_node(cluster):
    cluster.create(new("v1", "Node", "n"))
    return eventually(lambda: cluster.list("node.katalyst.kubewharf.io/v1alpha1", "CustomNodeResource"))


def test_a_silent_workload_cluster_holds_one_worker(install, cluster, capi, workload, workload_proxy):
    """Were each of its machines to wait its turn to time out, the Node would wait for two minutes."""
    workload_proxy.fault = lambda *_: workload_proxy.stall()
    capi.set_kubeconfig("reef", workload.kubeconfig(workload.token, workload_proxy.url))
    capi.add_oci_cluster("reef")
    machines = [cluster.set_status(cluster.create(capi.oci_machine(f"m{i}", "reef", instanceId=f"i{i}")), ready=True)
                for i in range(50)]
    server = install(handler("npn"), handler("cnr", reconcile=True)).serve("--workers=2", "--request-timeout=5s")
    eventually(lambda: workload_proxy.requests)
    assert follows_a_new_node(cluster)
    eventually(lambda: server.total("grapnel_hook_results_total", handler="npn", result="error") >= len(machines))
    assert len(workload_proxy.requests) < 10

    workload_proxy.fault = None
    workload_proxy.released.set()
    eventually(lambda: [cluster.set_metadata(m, labels={"at": str(time.time())}) for m in machines[:3]] and
               len(workload.list("oci.oraclecloud.com/v1beta1", "NativePodNetwork")) >= 3)


def test_a_silent_etcd_holds_one_worker(install, cluster, capi, cleanup):
    silent = cleanup.enter_context(socket.create_server(("127.9.0.2", 2379)))
    silent.settimeout(PATIENCE)
    etcd = Etcd(capi)
    setup = install(handler("etcd", reconcile=True, probeTimeout="1h", retryInterval="10ms"),
                    handler("cnr", reconcile=True))
    setup.serve("--workers=2", "--request-timeout=1h", "--pass-timeout=1h", "--resync=100ms")
    etcd.create(1)
    for machine in eventually(etcd.machines).values():
        cluster.set_status(machine, addresses=[{"type": "InternalIP", "address": "127.9.0.2"}])
    cleanup.enter_context(silent.accept()[0])
    cleanup.callback(silent.close)
    assert follows_a_new_node(cluster)


NUMBERED = rule("numbered", on("widgets", group="shop.example.com"), effects=[
    {"create": new("v1", "ConfigMap", "${object.metadata.name}-${object.spec.n}")}])


def config_maps(cluster, namespace):
    return sorted(churn.by_name(cluster.list("v1", "ConfigMap", namespace)))


def test_children_go_though_the_collector_missed_their_triggers_replacement(cluster, namespace, install, cleanup):
    setup = install(NUMBERED)
    cluster.start_collector()
    cleanup.callback(cluster.stop_collector)
    first, witness = (cluster.create(widget(name, namespace, {"n": 1})) for name in ("w", "witness"))
    setup.run("sweep")
    cluster.wait_for_collector()

    cluster.collector.popen.send_signal(signal.SIGSTOP)
    cluster.restart_api_server()
    cluster.delete(first)
    cluster.delete(witness)
    cluster.create(widget("w", namespace, {"n": 2}))
    cluster.collector.popen.send_signal(signal.SIGCONT)
    eventually(lambda: "witness-1" not in config_maps(cluster, namespace))
    cluster.wait_for_collector()
    assert config_maps(cluster, namespace) == ["w-1"]

    setup.run("sweep")
    assert config_maps(cluster, namespace) == ["w-2"]


def test_a_server_remembers_a_deleted_triggers_children_for_its_successor(cluster, namespace, install):
    server = install(NUMBERED).serve().wait_for_watches(1)
    first = cluster.create(widget("w", namespace, {"n": 1}))
    eventually(lambda: config_maps(cluster, namespace) == ["w-1"])
    server.wait_until_quiet()
    passes = server.passes()
    cluster.delete(first)
    eventually(lambda: server.passes() > passes)
    assert config_maps(cluster, namespace) == ["w-1"]
    cluster.create(widget("w", namespace, {"n": 2}))
    eventually(lambda: config_maps(cluster, namespace) == ["w-2"])


def test_a_sweep_removes_what_the_collector_left_of_a_deleted_trigger(cluster, namespace, install, proxy):
    setup = install(NUMBERED, via=proxy)
    triggers = [cluster.create(widget(name, namespace, {"n": 1})) for name in ("gone", "back", "orphaning")]
    setup.run("sweep")
    cluster.set_metadata(new("v1", "ConfigMap", "orphaning-1", namespace), ownerReferences=None)
    for trigger in triggers:
        cluster.delete(trigger)
    assert f"delete ConfigMap {namespace}/gone-1" in setup.run("sweep", "--dry-run").stdout

    def bring_back(request, _):
        if request.method == "GET" and request.path.endswith("/configmaps/back-1"):
            proxy.fault = None
            setup.reconcile(cluster.create(widget("back", namespace, {"n": 1})))
    proxy.fault = bring_back
    setup.run("sweep", status=None)
    assert proxy.fault is None and config_maps(cluster, namespace) == ["back-1", "orphaning-1"]


def test_an_earlier_triggers_child_stays_if_it_has_another_owner(cluster, namespace, install):
    setup = install(NUMBERED)
    first = cluster.create(widget("w", namespace, {"n": 1}))
    setup.reconcile(first)
    other = cluster.create(new("v1", "Secret", "other", namespace))
    cluster.set_metadata(new("v1", "ConfigMap", "w-1", namespace), ownerReferences=[owner(first), owner(other)])
    cluster.delete(first)
    setup.reconcile(cluster.create(widget("w", namespace, {"n": 2})))
    assert config_maps(cluster, namespace) == ["w-1", "w-2"]


def test_a_slow_pass_leaves_the_children_of_its_triggers_successor(cluster, namespace, install, proxy):
    setup = install(NUMBERED, via=proxy)
    first = cluster.create(widget("w", namespace, {"n": 1}))
    setup.reconcile(first)

    def replace(request, _):
        if request.method == "GET" and request.path.endswith("/configmaps/w-1"):
            proxy.fault = None
            cluster.delete(first)
            setup.reconcile(cluster.create(widget("w", namespace, {"n": 2})))
    proxy.fault = replace
    setup.reconcile(first, status=None)
    assert proxy.fault is None and "w-2" in config_maps(cluster, namespace)
