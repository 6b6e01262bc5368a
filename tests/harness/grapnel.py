"""Running grapnel: as a command, and as a server registered in a cluster."""
import base64
import functools
import json
import re
import secrets
import signal
import subprocess
import time
from pathlib import Path

from .base import BINARY, Process, clean_environment, eventually, free_port, load_yaml
from .client import Client

RBAC_ROLE = {"apiVersion": "rbac.authorization.k8s.io/v1", "kind": "ClusterRole"}


@functools.cache
def is_sanitized():
    return b"san_init" in Path(BINARY).read_bytes()


def prlimit():
    """The kernel ends a capped process at 1 GiB of heap and stacks, the Pod's limit, or after 20 s of CPU.
    A sanitizer reserves terabytes, and takes ten times as long."""
    return ["prlimit", "--cpu=200"] if is_sanitized() else ["prlimit", "--cpu=20", f"--data={1 << 30}"]


def run(*words, stdin=None, status=0, cwd=None, capped=False, **env):
    done = subprocess.run([*(prlimit() if capped else []), BINARY, *map(str, words)], input=stdin, capture_output=True,
                          text=True, timeout=300, env=clean_environment(**env), cwd=cwd)
    assert done.returncode in ((0, 1, 2) if status is None else (status,)), (
        f"exit {done.returncode}\n{done.stdout}{done.stderr}")
    return done


def handler(name, **spec):
    return {"apiVersion": "grapnel/v1", "kind": "Handler", "metadata": {"name": name}, "spec": spec}


def on(*resources, group="", operations=("CREATE", "UPDATE"), **more):
    return {"apiGroups": [group], "apiVersions": ["*"], "resources": list(resources), "operations": list(operations),
            **more}


def rule(name, target, *mutations, match=None, **spec):
    constraints = {"resourceRules": target if isinstance(target, list) else [target], **(match or {})}
    return {"apiVersion": "grapnel/v1", "kind": "Rule", "metadata": {"name": name},
            "spec": {"matchConstraints": constraints, **({"mutations": list(mutations)} if mutations else {}), **spec}}


def write_config(path, documents):
    draft = path.with_name(".draft")
    draft.write_text("\n---\n".join(json.dumps(document, indent=1, ensure_ascii=False) for document in documents))
    return draft.replace(path)


def naming(obj, **more):
    """The body of a call to /v1/reconcile."""
    return {"apiVersion": obj["apiVersion"], "kind": obj["kind"], "name": obj["metadata"]["name"],
            "namespace": obj["metadata"].get("namespace", ""), **more}


def patch_of(answer):
    return json.loads(base64.b64decode(answer["response"].get("patch", "W10=")))


def parse_metrics(text):
    return {name: float(value) for name, value in re.findall(r"^([^#\n].*) (\S+)$", text, re.M)}


class Daemon(Process):
    """`grapnel serve`, however it was started."""

    def __init__(self, argv, folder, env=None, **options):
        super().__init__(argv, folder / f"grapnel-{secrets.token_hex(3)}.log", env, **options)

    def wait_until_ready(self):
        self.wait_for(lambda: re.search(r'msg"?[=:]"?ready', self.log))
        return self

    def cap(self):
        subprocess.run([*prlimit(), f"--pid={self.pid}"], check=True)
        return self

    def events(self):
        """With --log-format=json. What the configuration's check says at the start is plain text."""
        return [json.loads(line) for line in self.log.splitlines() if line.startswith("{")]

    def metrics(self):
        return parse_metrics(self.client.send("GET", "/metrics").body.decode())

    def total(self, name, **labels):
        return sum(value for key, value in self.metrics().items()
                   if key.partition("{")[0] == name and all(f'{k}="{v}"' in key for k, v in labels.items()))

    def wait_for_watches(self, count):
        eventually(lambda: self.total("grapnel_watches_open") == count)
        return self

    def passes(self):
        return self.total("grapnel_hook_results_total", phase="reconcile")

    def wait_until_quiet(self):
        """Nothing is queued, and for half a second no pass has ended."""
        def is_quiet():
            before = self.passes()
            time.sleep(0.5)
            return self.passes() == before and not self.total("grapnel_queue_depth")
        eventually(is_quiet)

    def reload(self):
        self.popen.send_signal(signal.SIGHUP)

    def finish(self):
        """Stops it as Kubernetes would. A sanitizer's finding shows in the status."""
        if self.popen.poll() != -signal.SIGKILL:
            assert self.stop(signal.SIGTERM) == 0, self.log[-6000:]


class Server(Daemon):
    def __init__(self, folder, config, *flags, port=None, host="127.0.0.1", tls_dir=None, env=None, wrapper=()):
        self.tls_dir = tls_dir or folder / "tls"
        if not self.tls_dir.exists():
            run("certs", "--dir", self.tls_dir, "--host", "127.0.0.1", "::1")
        self.port, self.ca = port or free_port(), self.tls_dir / "ca.crt"
        self.url = f"https://{host}:{self.port}"
        super().__init__([*wrapper, BINARY, "serve", "-c", config, "--listen", f"{host}:{self.port}",
                          "--tls-dir", self.tls_dir, "--drain-delay=0", "--check-interval=0", *flags], folder, env)
        self.client = Client(self.url, self.ca)
        self.wait_until_ready()

    def caller(self, token=None, certificate=None):
        return Client(self.url, self.ca, token, certificate)


class Install:
    """A configuration with the service account and the rights that `manifests` prints for it, and no others."""

    def __init__(self, cluster, folder, documents, *manifest_flags, api_url=None, prefix=""):
        self.name = f"g{secrets.token_hex(4)}"
        self.cluster, self.folder, self.port = cluster, folder / self.name, free_port()
        self.folder.mkdir()
        self.config = write_config(self.folder / "config.yaml", documents)
        run("certs", "--dir", self.folder / "tls", "--host", "127.0.0.1")
        self.manifests = run("manifests", "-c", self.config, "--name", self.name, "--ca", self.folder / "tls/ca.crt",
                             "--url", f"https://127.0.0.1:{self.port}{prefix}", *manifest_flags).stdout
        objects = load_yaml(self.manifests)
        self.registrations = [o for o in objects if "Webhook" in o["kind"]]
        for obj in (o for o in objects if o not in self.registrations):
            cluster.apply(obj)
        for right in next(o for o in objects if o["kind"] == "ClusterRole")["rules"][:1]:
            cluster.wait_for_right(f"system:serviceaccount:grapnel-system:{self.name}", right)
        self.token = cluster.account_token("grapnel-system", self.name)
        self.kubeconfig = cluster.write_kubeconfig(self.name, self.token, api_url)
        self.servers, self.registered = [], False

    def revoke(self, verb):
        role = self.cluster.get({**RBAC_ROLE, "metadata": {"name": self.name}})
        taken = next(rule for rule in role["rules"] if verb in rule["verbs"])
        self.cluster.patch(role, {"rules": [{**rule, "verbs": kept} for rule in role["rules"]
                                            if (kept := [v for v in rule["verbs"] if v != verb])]})
        self.cluster.wait_for_right(f"system:serviceaccount:grapnel-system:{self.name}", {**taken, "verbs": [verb]},
                                    allowed=False)

    def start(self, *flags, replica=False):
        """A server on the registered port, or a replica on another."""
        server = Server(self.folder, self.config, "--kubeconfig", self.kubeconfig, "--name", self.name, *flags,
                        port=None if replica else self.port)
        self.servers.append(server)
        return server

    def with_longest_timeout(self):
        """For reviews of megabytes, on a machine that other tests are using."""
        for registration in self.registrations:
            for webhook in registration["webhooks"]:
                webhook["timeoutSeconds"] = 30
        return self

    def register(self):
        self.registered = True
        for registration in self.registrations:
            self.cluster.apply(registration)
        self.cluster.wait_for_registrations()

    def serve(self, *flags):
        server = self.start(*flags)
        self.register()
        return server

    def run(self, command, *words, **options):
        return run(command, "-c", self.config, "--kubeconfig", self.kubeconfig, *words, **options)

    def reconcile(self, obj, *flags, status=0):
        metadata = obj["metadata"]
        return json.loads(self.run("reconcile", obj["kind"], metadata["name"], "-n", metadata.get("namespace", "x"),
                                   *flags, status=status).stdout)

    def unregister(self):
        if self.registered:
            for registration in self.registrations:
                self.cluster.delete(registration)
            self.cluster.wait_for_registrations()
        self.registered = False

    def close(self):
        self.unregister()
        for server in self.servers:
            print(server.log[-5000:])
            server.finish()
