"""In place of a kubelet: runs a Deployment's own command line as a process, with its mounted files."""
import base64
import json
import secrets
import subprocess

from .base import BINARY, clean_environment, free_port, load_yaml
from .client import Client
from .cluster import new
from .grapnel import Daemon, run, write_config

# Each replica gets its own /run, in a mount namespace.
WITH_OWN_RUN = ["unshare", "--map-root-user", "--mount", "sh", "-c", 'mount --bind "$0" /run && exec "$@"']


def can_unshare():
    return subprocess.run([*WITH_OWN_RUN, "/tmp", "true"], capture_output=True).returncode == 0


class InCluster:
    def __init__(self, cluster, folder, documents, *flags):
        self.cluster, self.folder, self.flags = cluster, folder, flags
        self.name, self.namespace = f"g{secrets.token_hex(4)}", f"n{secrets.token_hex(4)}"
        self.naming = "--name", self.name, "--namespace", self.namespace
        self.replicas, self.objects = [], []
        self.configure(documents)

    def configure(self, documents):
        self.config = write_config(self.folder / f"{self.name}.yaml", documents)

    def run(self, command, *words, **options):
        return run(command, "-c", self.config, *self.naming, "--kubeconfig", self.cluster.admin_kubeconfig, *words,
                   **options)

    def apply(self, *words, without=()):
        text = run("manifests", "-c", self.config, *self.naming, *self.flags).stdout
        self.objects = load_yaml(text)
        if without:
            text = "".join(json.dumps(o) for o in self.objects if o["kind"] not in without)
        # kubectl has the merge keys of these kinds built in. To parse them from OpenAPI takes it a second.
        return self.cluster.kubectl("apply", "--openapi-patch=false", *words, "-f", "-", stdin=text)

    def stored(self, kind):
        return self.cluster.get(next(o for o in self.objects if o["kind"] == kind))

    def secret(self):
        return {k: base64.b64decode(v).decode() for k, v in self.stored("Secret").get("data", {}).items()}

    def bundles(self):
        return {base64.b64decode(w["clientConfig"].get("caBundle", "")).decode()
                for o in self.objects if "Webhook" in o["kind"] for w in self.cluster.get(o).get("webhooks", [])}

    def mount(self, root):
        spec = self.stored("Deployment")["spec"]["template"]["spec"]
        token = self.cluster.account_token(self.namespace, spec["serviceAccountName"])
        folders = {"/run/secrets/kubernetes.io/serviceaccount": {
            "token": token.encode(), "namespace": self.namespace.encode(), "ca.crt": self.cluster.ca.read_bytes()}}
        for mount in spec["containers"][0]["volumeMounts"]:
            volume = next(v for v in spec["volumes"] if v["name"] == mount["name"])
            kind, name, decode = (("Secret", volume["secret"]["secretName"], base64.b64decode) if "secret" in volume
                                  else ("ConfigMap", volume["configMap"]["name"], str.encode))
            data = self.cluster.get(new("v1", kind, name, self.namespace))["data"]
            folders[mount["mountPath"]] = {k: decode(v) for k, v in data.items()}
        for path, files in folders.items():
            folder = root / path.removeprefix("/")
            folder.mkdir(parents=True, exist_ok=True)
            for name, content in files.items():
                (folder / ".draft").write_bytes(content)
                (folder / ".draft").replace(folder / name)

    def start(self, behind_service=True, image=None, mounted=None, api_port=None):
        """One replica can have the Service's address. With an image, that folder is its root.
        mounted is a folder that mount() has filled before."""
        root = mounted or image or self.folder / secrets.token_hex(4)
        if not mounted:
            self.mount(root)
        service, probe_port = self.stored("Service")["spec"], free_port()
        address = f"{service['clusterIP']}:{service['ports'][0]['port'] if behind_service else free_port()}"
        program = (["unshare", "--map-user=65532", "--map-group=65532", f"--root={image}", "/usr/local/bin/grapnel"]
                   if image else [*WITH_OWN_RUN, root / "run", BINARY])
        arguments = self.stored("Deployment")["spec"]["template"]["spec"]["containers"][0]["args"]
        replica = Daemon([*program, *arguments, f"--listen={address}", f"--probe-listen=127.0.0.1:{probe_port}",
                          "--drain-delay=0"], self.folder,
                         clean_environment(KUBERNETES_SERVICE_HOST="127.0.0.1",
                                           KUBERNETES_SERVICE_PORT=api_port or self.cluster.port))
        replica.root, replica.address, replica.client = root, address, Client(f"http://127.0.0.1:{probe_port}")
        self.replicas.append(replica)
        return replica

    def close(self):
        for obj in self.objects:
            if "Webhook" in obj["kind"]:
                self.cluster.delete(obj)
        self.cluster.wait_for_registrations()
        for replica in self.replicas:
            print(replica.log[-5000:])
            replica.finish()
