"""An EtcdadmCluster, and a stand-in for the providers that would run its members: real etcd on 127.x."""
import base64
import contextlib
import http.client
import itertools
import json
import threading

from . import pki
from .base import PATIENCE, WORKER, Process, clean_environment, dig, eventually
from .capi import conditions
from .client import Client
from .cluster import ApiError, b64, new, owner
from .crds import INFRA

EC = "etcdcluster.cluster.x-k8s.io/v1beta1", "EtcdadmCluster"
CONFIG = "bootstrap.cluster.x-k8s.io/v1beta1", "EtcdadmConfig"
DOCKER = f"{INFRA}/v1beta1"
INTENT, FAILURES = "grapnel/etcd-intent", "grapnel/etcd-failures"
JOINED = "cluster.x-k8s.io/etcd-ready"
RETRIES = "etcdcluster.cluster.x-k8s.io/healthcheck-retries"
UPGRADE_COMPLETE = "controlplane.cluster.x-k8s.io/upgrade-complete"
QUICK = {"healthCheckInterval": "500ms", "retryInterval": "300ms", "settleTime": "0s", "probeTimeout": "2s"}
NETWORK_ERRORS = OSError, http.client.HTTPException
_addresses = (f"127.{10 + WORKER}.{n // 250}.{n % 250 + 2}" for n in itertools.count())


def annotation(obj, key):
    return dig(obj, "metadata", "annotations", key)


def wait_until_ready(etcd, providers, replicas, members=None):
    def settled():
        ec = etcd.get()
        state = ec.get("status", {})
        assert (state.get("ready"), state.get("replicas")) == (True, replicas), state
        assert state["observedGeneration"] == ec["metadata"]["generation"] and not annotation(ec, INTENT)
        assert etcd.names() == [providers.member_names()] * 3
        return len(etcd.machines()) == (members or replicas)
    eventually(settled, PATIENCE * 3, longest_pause=0.5)  # it takes seconds, and lasts


class Etcd:
    def __init__(self, capi, name="reef", domains="abc"):
        self.capi, self.cluster, self.namespace, self.name = capi, capi.cluster, capi.namespace, name
        spread = {d: {} for d in domains} if capi.version == "v1beta1" else [{"name": d} for d in domains]
        self.capi_cluster = capi.set_infrastructure_ready(capi.add_cluster(name), failureDomains=spread)
        self.template = self.add_template("small")

    def add_template(self, name):
        return self.cluster.create(new(DOCKER, "DockerMachineTemplate", name, self.namespace,
                                       spec={"template": {"spec": {"customImage": f"{name}:1"}}}))

    def manifest(self, replicas=1, template="small", name=None, **annotations):
        return new(*EC, name or f"{self.name[:20]}-etcd", self.namespace, owners=[owner(self.capi_cluster)],
                   annotations=annotations, spec={
            **({} if replicas is None else {"replicas": replicas}),
            "infrastructureTemplate": {"apiVersion": DOCKER, "kind": "DockerMachineTemplate", "name": template},
            "etcdadmConfigSpec": {"etcdadmBuiltin": True, "format": "cloud-config"}})

    def create(self, *args, **options):
        self.object = self.cluster.create(self.manifest(*args, **options))
        return self.object

    def get(self):
        return self.cluster.get(self.object)

    def change(self, **spec):
        self.cluster.patch(self.object, {"spec": spec})

    def intent(self):
        return json.loads(annotation(self.get(), INTENT) or "null")

    def blocked(self):
        """The reason and the message of the condition that says why nothing changes."""
        return conditions(self.get(), "reason", "message").get("EtcdChangesUnblocked")

    def machines(self):
        return {m["metadata"]["name"]: m for m in self.cluster.list(self.capi.api_version, "Machine", self.namespace)}

    def names(self):
        """Of the Machines, the EtcdadmConfigs and the infrastructure objects."""
        return [sorted(o["metadata"]["name"] for o in self.cluster.list(*kind, self.namespace))
                for kind in ((self.capi.api_version, "Machine"), CONFIG, (DOCKER, "DockerMachine"))]

    def secret(self, suffix):
        return new("v1", "Secret", f"{self.name}-{suffix}", self.namespace)

    def data(self, suffix):
        return {k: base64.b64decode(v) for k, v in (dig(self.cluster.get(self.secret(suffix)), "data") or {}).items()}

    def set_data(self, suffix, data):
        self.cluster.apply({**self.secret(suffix), "data": {k: b64(v) for k, v in data.items()}})


class Providers(threading.Thread):
    """For each Machine, starts or joins a member with certificates from grapnel's CA, and writes its address.
    etcd's own guard on reconfiguration is off, so that only grapnel stands between a test and a lost quorum."""

    def __init__(self, etcd, folder):
        super().__init__(daemon=True)
        self.etcd, self.cluster, self.folder = etcd, etcd.cluster, folder
        self.members, self.addresses, self.clients, self.unbooted = {}, {}, {}, set()
        self.ending, self.failure = threading.Event(), None
        self.boots, self.as_learner = True, False  # what becomes of a new Machine
        self.paused = threading.Lock()  # while a test holds it, members run on whatever happens to their Machines
        self.start()

    def run(self):
        try:
            while not self.ending.wait(0.25):
                with self.paused, contextlib.suppress(ApiError, *NETWORK_ERRORS):
                    self.follow(self.etcd.machines())
        except BaseException as failure:
            self.failure = failure

    def follow(self, machines):
        for name in machines.keys() - self.members.keys():
            with contextlib.suppress(ApiError, *NETWORK_ERRORS):
                if self.boots:
                    self.boot(name)
                else:
                    self.unbooted.add(name)
        for name in (self.members.keys() | self.unbooted) - machines.keys():
            if name in self.members:
                self.members[name].stop()
            for kind in CONFIG, (DOCKER, "DockerMachine"):
                self.cluster.delete(new(*kind, name, self.etcd.namespace))
            self.members.pop(name, None)
            self.unbooted.discard(name)

    def reserve_address(self, name):
        return self.addresses.setdefault(name, next(_addresses))

    def report_address(self, name):
        machine = new(self.etcd.capi.api_version, "Machine", name, self.etcd.namespace)
        self.cluster.set_status(machine, addresses=[{"type": "InternalIP", "address": self.addresses[name]}])

    def client(self, address):
        if address not in self.clients:
            self.clients[address] = Client(f"https://{address}:2379", self.folder / "etcd-ca.crt",
                                           certificate=self.identity)
        return self.clients[address]

    def is_initialized(self):
        status = self.cluster.get(self.etcd.capi_cluster).get("status", {})
        return any(c["type"] == "ManagedEtcdInitialized" and c["status"] == "True" for c in status.get("conditions",
                                                                                                       []))

    def add_member(self, name, peer_url):
        via = self.client(self.etcd.data("etcd-init")["address"].decode())
        via.send("POST", "/v3/cluster/member/add", {"peerURLs": [peer_url], "isLearner": self.as_learner})
        members = via.send("POST", "/v3/cluster/member/list", {}).json.get("members", [])
        if not any(m["peerURLs"] == [peer_url] for m in members):
            raise OSError("not added yet")
        return ",".join(f"{m.get('name', name)}={m['peerURLs'][0]}" for m in members)

    def boot(self, name):
        ca = self.folder / "etcd-ca.crt", self.folder / "etcd-ca.key"
        if not self.members:
            for path, key in zip(ca, ("tls.crt", "tls.key")):
                path.write_bytes(self.etcd.data("managed-etcd")[key])
            self.identity = pki.issue(self.folder, "tests", ca)
        address = self.reserve_address(name)
        peer_url, url, joining = f"https://{address}:2380", f"https://{address}:2379", self.is_initialized()
        peers = self.add_member(name, peer_url) if joining else f"{name}={peer_url}"
        # Peers connect from 127.0.0.1, which etcd looks for in their certificates.
        certificate, key = pki.issue(self.folder, name, ca, ips=[address, "127.0.0.1"], usages=[pki.SERVER, pki.CLIENT])
        tls = [f"--{side}{flag}" for side in ("", "peer-") for flag in (
            f"cert-file={certificate}", f"key-file={key}", f"trusted-ca-file={ca[0]}", "client-cert-auth")]
        self.members[name] = Process(
            ["etcd", "--name", name, "--data-dir", self.folder / name, "--unsafe-no-fsync", *tls,
             "--listen-client-urls", url, "--advertise-client-urls", url, "--listen-peer-urls", peer_url,
             "--initial-advertise-peer-urls", peer_url, "--initial-cluster", peers, "--strict-reconfig-check=false",
             "--initial-cluster-state", "existing" if joining else "new"],
            self.folder / f"{name}.log", clean_environment(ETCD_UNSUPPORTED_ARCH="arm64"))
        eventually(lambda: not self.report_address(name), ignoring=(ApiError, *NETWORK_ERRORS))

    def running(self):
        assert not self.failure, self.failure
        return [name for name, process in list(self.members.items()) if process.popen.poll() is None]

    def ask(self, path, body):
        """The first member to answer."""
        for name in self.running():
            with contextlib.suppress(*NETWORK_ERRORS):
                reply = self.client(self.addresses[name]).send("POST", path, body)
                if reply.status == 200:
                    return reply.json

    def promote(self, name):
        member, = (m for m in eventually(lambda: self.ask("/v3/cluster/member/list", {}))["members"]
                   if m.get("name") == name)
        eventually(lambda: self.ask("/v3/cluster/member/promote", {"ID": member["ID"]}))

    def member_names(self):
        return sorted(m.get("name", "") for m in eventually(lambda: self.ask("/v3/cluster/member/list", {}))["members"])

    def close(self):
        self.ending.set()
        self.join()
        for process in self.members.values():
            process.stop()
        assert not self.failure, self.failure
