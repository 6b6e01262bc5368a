"""etcd and kube-apiserver on loopback."""
import base64
import json
import secrets
import subprocess
from urllib.parse import quote

from . import pki
from .base import WORKER, Process, clean_environment, eventually, free_port
from .client import Client

CRD = "apiextensions.k8s.io/v1", "CustomResourceDefinition"
STRICT_OWNERS = "--enable-admission-plugins=OwnerReferencesPermissionEnforcement"  # as on OpenShift
SERVICE_ADDRESSES = f"127.99.{WORKER}.0/24"  # tests listen on them, so each worker has its own


class ApiError(Exception):
    def __init__(self, reply):
        super().__init__(f"{reply.status} {reply.body.decode()}")
        self.status = reply.status
        self.message = reply.json.get("message", "") if reply.body.startswith(b"{") else ""


def b64(data):
    return base64.b64encode(data if isinstance(data, bytes) else data.encode()).decode()


def new(api_version, kind, name, namespace=None, labels=None, annotations=None, owners=None, **fields):
    metadata = {"name": name, "namespace": namespace, "labels": labels, "annotations": annotations,
                "ownerReferences": owners}
    return {"apiVersion": api_version, "kind": kind, "metadata": {k: v for k, v in metadata.items() if v}, **fields}


def owner(obj, controller=False):
    flags = {"controller": True, "blockOwnerDeletion": True} if controller else {}
    return {"apiVersion": obj["apiVersion"], "kind": obj["kind"], "name": obj["metadata"]["name"],
            "uid": obj["metadata"]["uid"], **flags}


def pod(name, namespace, **metadata):
    return new("v1", "Pod", name, namespace, **metadata, spec={"containers": [{"name": "app", "image": "app:1"}]})


class Cluster:
    """Methods take an object, of which they use only what identifies it."""

    def __init__(self, folder, flags=(STRICT_OWNERS,)):
        folder.mkdir(parents=True, exist_ok=True)
        self.folder, self.flags, self.port = folder, flags, free_port()
        self.url = f"https://127.0.0.1:{self.port}"
        self.token = secrets.token_hex(16)
        self.authority = pki.issue(folder, "ca")
        self.ca = self.authority[0]
        self.serving = pki.issue(folder, "server", self.authority, ips=["127.0.0.1"], usages=[pki.SERVER])
        pki.issue(folder, "accounts")
        (folder / "tokens.csv").write_text(f'{self.token},admin,1,"system:masters"\n')
        self.client = Client(self.url, self.ca, self.token)
        self.admin_kubeconfig = self.write_kubeconfig("admin", self.token)
        self.resources, self.collector, self.controllers = {}, None, None
        self.etcd_url, peer_url = (f"http://127.0.0.1:{free_port()}" for _ in range(2))
        self.etcd = Process(
            ["etcd", "--data-dir", folder / "etcd", "--unsafe-no-fsync", "--listen-client-urls", self.etcd_url,
             "--advertise-client-urls", self.etcd_url, "--listen-peer-urls", peer_url,
             "--initial-advertise-peer-urls", peer_url, "--initial-cluster", f"default={peer_url}"],
            folder / "etcd.log", clean_environment(ETCD_UNSUPPORTED_ARCH="arm64"))
        self.etcd_client = Client(self.etcd_url)
        self.start_api_server()

    def start_api_server(self):
        folder = self.folder
        self.server = Process(
            ["kube-apiserver", f"--etcd-servers={self.etcd_url}", f"--secure-port={self.port}",
             "--bind-address=127.0.0.1", "--advertise-address=127.0.0.1", "--endpoint-reconciler-type=none",
             f"--tls-cert-file={self.serving[0]}", f"--tls-private-key-file={self.serving[1]}",
             f"--client-ca-file={self.ca}", f"--token-auth-file={folder}/tokens.csv", "--authorization-mode=RBAC",
             f"--service-account-key-file={folder}/accounts.key",
             f"--service-account-signing-key-file={folder}/accounts.key",
             "--service-account-issuer=https://localhost", f"--service-cluster-ip-range={SERVICE_ADDRESSES}",
             "--feature-gates=ImageVolume=true", *self.flags],
            folder / "apiserver.log")

    def restart_api_server(self, meanwhile=lambda: None):
        self.server.stop()
        meanwhile()
        self.start_api_server()
        self.wait()

    def wait(self):
        self.server.wait_for(lambda: self.client.send("GET", "/readyz").status == 200)
        for namespace in "default", "kube-system":
            eventually(lambda: self.get(new("v1", "Namespace", namespace)))
            self.allow_pods(namespace)
        return self

    def allow_pods(self, namespace):
        """The ServiceAccount plugin refuses a Pod until its account exists."""
        self.apply(new("v1", "ServiceAccount", "default", namespace))

    def start_controllers(self):
        """Every controller that is on by default, each under its own service account, as kubeadm runs them."""
        self.controllers = Process(
            ["kube-controller-manager", f"--kubeconfig={self.admin_kubeconfig}", "--leader-elect=false",
             "--use-service-account-credentials", "--secure-port=0", "--controller-start-interval=0",
             "--kube-api-qps=200", "--kube-api-burst=400", f"--flex-volume-plugin-dir={self.folder}/volumes"],
            self.folder / "controllers.log")
        gone = {"apiVersion": "v1", "kind": "ConfigMap", "name": "gone", "uid": "00000000-0000-0000-0000-000000000001"}
        garbage = self.create(new("v1", "ConfigMap", "garbage", "default", owners=[gone]))
        self.controllers.wait_for(lambda: not self.get(garbage), timeout=180)

    def wait_for_collector(self):
        """Returns once the garbage collector has dealt with an owner's deletion that comes after all earlier writes."""
        parent = self.create(new("v1", "ConfigMap", f"m{secrets.token_hex(4)}", "default"))
        child = self.create(new("v1", "ConfigMap", f"m{secrets.token_hex(4)}", "default", owners=[owner(parent)]))
        self.delete(parent)
        eventually(lambda: not self.get(child))

    def start_collector(self):
        self.collector = Process(
            ["kube-controller-manager", f"--kubeconfig={self.admin_kubeconfig}", "--leader-elect=false",
             "--controllers=garbagecollector,namespace", "--secure-port=0"], self.folder / "collector.log")

    def stop_collector(self):
        if self.collector:
            self.collector.stop()

    def stop(self):
        self.stop_collector()
        if self.controllers:
            self.controllers.stop()
        self.server.stop()
        self.etcd.stop()

    def kubeconfig(self, token, url=None):
        return {"apiVersion": "v1", "kind": "Config", "current-context": "x",
                "clusters": [{"name": "c", "cluster": {"server": url or self.url,
                                                       "certificate-authority-data": b64(self.ca.read_bytes())}}],
                "users": [{"name": "u", "user": {"token": token}}],
                "contexts": [{"name": "x", "context": {"cluster": "c", "user": "u"}}]}

    def write_kubeconfig(self, name, token, url=None):
        path = self.folder / f"{name}.kubeconfig"
        path.write_text(json.dumps(self.kubeconfig(token, url)))
        return path

    def kubectl(self, *words, stdin=None, check=True):
        done = subprocess.run(["kubectl", f"--kubeconfig={self.admin_kubeconfig}", f"--cache-dir={self.folder}/cache",
                               *map(str, words)], input=stdin, capture_output=True, text=True, timeout=120)
        assert not check or done.returncode == 0, done.stderr
        return done

    def call(self, method, path, body=None, content_type="application/json"):
        reply = self.client.send(method, path, body, {"Content-Type": content_type})
        if reply.status >= 300:
            raise ApiError(reply)
        self.warnings = reply.headers.get_all("Warning") or []
        return reply.json

    def path(self, obj, named=True):
        version, metadata = obj["apiVersion"], obj.get("metadata", {})
        root = f"/apis/{version}" if "/" in version else f"/api/{version}"
        if (version, obj["kind"]) not in self.resources:
            self.resources.update({(version, r["kind"]): r for r in self.call("GET", root)["resources"]
                                   if "/" not in r["name"]})
        resource = self.resources[version, obj["kind"]]
        if resource["namespaced"] and metadata.get("namespace"):
            root += f"/namespaces/{metadata['namespace']}"
        return f"{root}/{resource['name']}" + (f"/{quote(metadata['name'])}" if named else "")

    def create(self, obj, dry_run=False):
        return self.call("POST", self.path(obj, False) + ("?dryRun=All" if dry_run else ""), obj)

    def apply(self, obj):
        return self.call("PATCH", self.path(obj) + "?fieldManager=tests&force=true", obj,
                         "application/apply-patch+yaml")

    def get(self, obj):
        reply = self.client.send("GET", self.path(obj))
        if reply.status not in (200, 404):
            raise ApiError(reply)
        return reply.json if reply.status == 200 else None

    def list(self, api_version, kind, namespace=None):
        items = self.call("GET", self.path(new(api_version, kind, None, namespace), False))["items"]
        return [{"apiVersion": api_version, "kind": kind, **item} for item in items]

    def patch(self, obj, patch, subresource=None):
        path = self.path(obj) + (f"/{subresource}" if subresource else "")
        return self.call("PATCH", path, patch, "application/merge-patch+json")

    def set_status(self, obj, **status):
        return self.patch(obj, {"status": status}, "status")

    def set_metadata(self, obj, **metadata):
        return self.patch(obj, {"metadata": metadata})

    def delete(self, obj):
        reply = self.client.send("DELETE", self.path(obj))
        if reply.status >= 300 and reply.status != 404:
            raise ApiError(reply)

    def purge(self, api_version, kind):
        """Removes every object of a kind, finalizers and all."""
        for obj in self.list(api_version, kind):
            if obj["metadata"].get("finalizers"):
                self.set_metadata(obj, finalizers=None)
            self.delete(obj)

    def having_objects(self, crds):
        """Those of the CRDs that have any object. etcd counts them all for the price of one list."""
        prefixes = ["/registry/{group}/{names[plural]}".format(**crd["spec"]) for crd in crds]
        counts = [{"request_range": {"key": b64(f"{prefix}/"), "range_end": b64(f"{prefix}0"), "count_only": True}}
                  for prefix in prefixes]  # 0 is the character after /
        answers = self.etcd_client.send("POST", "/v3/kv/txn", {"success": counts}).json["responses"]
        return [crd for crd, answer in zip(crds, answers, strict=True) if "count" in answer["response_range"]]

    def namespace(self, **labels):
        name = self.create(new("v1", "Namespace", f"t-{secrets.token_hex(4)}", labels=labels))["metadata"]["name"]
        self.allow_pods(name)
        return name

    def events(self, obj):
        return [e for e in self.list("v1", "Event", obj["metadata"].get("namespace", "default"))
                if e["involvedObject"].get("uid") == obj["metadata"]["uid"]]

    def install_crds(self, crds):
        for crd in crds:
            self.create(crd)
        for crd in crds:
            spec = crd["spec"]
            for version in (v["name"] for v in spec["versions"] if v["served"]):
                eventually(lambda: self.list(f"{spec['group']}/{version}", spec["names"]["kind"]) is not None,
                           ignoring=(ApiError, KeyError))

    def account_token(self, namespace, name):
        path = f"/api/v1/namespaces/{namespace}/serviceaccounts/{name}/token"
        return self.call("POST", path, {"spec": {"expirationSeconds": 86400}})["status"]["token"]

    def grant(self, user, rules):
        name, rbac = f"r{secrets.token_hex(4)}", "rbac.authorization.k8s.io"
        self.create(new(f"{rbac}/v1", "ClusterRole", name, rules=rules))
        self.create(new(f"{rbac}/v1", "ClusterRoleBinding", name, subjects=[{"kind": "User", "name": user}],
                        roleRef={"apiGroup": rbac, "kind": "ClusterRole", "name": name}))
        self.wait_for_right(user, rules[0])

    def token_with(self, rules):
        name = self.create(new("v1", "ServiceAccount", f"a{secrets.token_hex(4)}", "default"))["metadata"]["name"]
        if rules:
            self.grant(f"system:serviceaccount:default:{name}", rules)
        return self.account_token("default", name)

    def wait_for_right(self, user, rule, allowed=True):
        if "nonResourceURLs" in rule:
            asked = {"nonResourceAttributes": {"path": rule["nonResourceURLs"][0], "verb": rule["verbs"][0]}}
        else:
            resource, _, subresource = rule["resources"][0].partition("/")
            asked = {"resourceAttributes": {"group": rule["apiGroups"][0], "resource": resource,
                                            "subresource": subresource, "verb": rule["verbs"][0],
                                            "name": rule.get("resourceNames", [""])[0]}}
        review = {"apiVersion": "authorization.k8s.io/v1", "kind": "SubjectAccessReview",
                  "spec": {"user": user, **asked}}
        eventually(lambda: self.create(review)["status"]["allowed"] == allowed)

    def mark_registrations(self, kind):
        """Fails unless a new marker comes into force soon."""
        mark = f"m{secrets.token_hex(4)}"
        self.apply(new("admissionregistration.k8s.io/v1", kind, "0-marker", webhooks=[{
            "name": "marker.tests.grapnel", "admissionReviewVersions": ["v1"], "sideEffects": "None",
            "clientConfig": {"url": self.url}, "objectSelector": {"matchLabels": {"marker": mark}},
            "matchConditions": [{"name": "fails", "expression": f"object.{mark} == 1"}],
            "rules": [{"apiGroups": [""], "apiVersions": ["v1"], "resources": ["configmaps"],
                       "operations": ["CREATE"]}]}]))
        probe = new("v1", "ConfigMap", "probe", labels={"marker": mark})
        return eventually(lambda: f"object.{mark}".encode() in self.client.send(
            "POST", "/api/v1/namespaces/kube-system/configmaps?dryRun=All", probe).body, 3)

    def wait_for_registrations(self):
        """The server sees registrations in order, so once a later one is in force, so are all before it.
        Rarely it goes on using the previous marker until the next change, so then there is another."""
        for kind in ("MutatingWebhookConfiguration", "ValidatingWebhookConfiguration"):
            eventually(lambda: self.mark_registrations(kind))
