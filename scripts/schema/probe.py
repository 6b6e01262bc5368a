"""Learns what OpenAPI does not say: which zero values a server drops, and most of its defaults.

It sends sparse objects as dry runs, and looks at what reaches a mutating webhook, which comes before validation."""
import contextlib
import http.server
import json
import ssl
import threading
from collections import defaultdict
from typing import Any, Iterator

from harness.base import eventually
from harness.cluster import b64, new

from .model import ABSENT, Field, Json, Model, Resource

# The admission plugins that would add to an object, or refuse it, before a webhook sees it.
PLUGINS = ("DefaultIngressClass,DefaultStorageClass,DefaultTolerationSeconds,LimitRanger,Priority,RuntimeClass,"
           "ServiceAccount,StorageObjectInUseProtection,TaintNodesByCondition")
ZEROS: dict[str, Json] = {"BOOL": False, "INTEGER": 0, "NUMBER": 0, "STRING": "", "BYTES": ""}
OTHERS: dict[str, list[Json]] = {"BOOL": [True], "INTEGER": [7], "NUMBER": [7], "STRING": ["x", "x:1"]}
Path = tuple[Field, ...]


class Recorder(http.server.BaseHTTPRequestHandler):
    """A webhook that refuses each request with the object as its message."""
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self) -> None:
        review = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        request = review.pop("request")
        review["response"] = {"uid": request["uid"], "allowed": False,
                              "status": {"message": "saw " + json.dumps(request["object"])}}
        body = json.dumps(review).encode()
        self.send_response(200)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *arguments: Any) -> None:
        pass


@contextlib.contextmanager
def recording(cluster: Any) -> Iterator[None]:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(*cluster.serving)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Recorder) as server:
        server.socket = context.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, daemon=True).start()
        cluster.create(new("admissionregistration.k8s.io/v1", "MutatingWebhookConfiguration", "probe", webhooks=[{
            "name": "probe.schema.grapnel", "admissionReviewVersions": ["v1"], "sideEffects": "None",
            "clientConfig": {"url": f"https://127.0.0.1:{server.server_port}",
                             "caBundle": b64(cluster.ca.read_bytes())},
            "matchConditions": [{"name": "probes", "expression": "request.dryRun"}],
            "rules": [{"apiGroups": ["*"], "apiVersions": ["*"], "resources": ["*"], "operations": ["CREATE"]}]}]))
        eventually(lambda: hand_over(cluster, new("v1", "ConfigMap", "probe", "default")))
        try:
            yield
        finally:
            server.shutdown()


def hand_over(cluster: Any, sent: Json) -> Json:
    """None if the request did not reach the webhook."""
    reply = cluster.client.send("POST", cluster.path(sent, named=False) + "?dryRun=All", sent)
    _, found, text = reply.json.get("message", "").partition("denied the request: saw ")
    return json.loads(text) if found else None


def observe(cluster: Any, resource: Resource, path: Path, content: Json) -> Json:
    """What becomes of an object with that content at that path, when nothing else is set."""
    sent = content
    for step in reversed(path):
        for wrapper in reversed(step.wrappers):
            sent = [sent] if wrapper == "l" else {"k": sent}
        sent = {step.name: sent}
    sent = {**sent, "apiVersion": resource.api_version, "kind": resource.kind}
    sent["metadata"] = {**sent.get("metadata", {}), "name": "probe", "namespace": "default"}

    seen = hand_over(cluster, sent)
    try:
        for step in path:
            seen = seen[step.name]
            for wrapper in step.wrappers:
                seen = seen[0 if wrapper == "l" else "k"]
    except (KeyError, IndexError, TypeError):
        return None
    return seen


def paths_from(model: Model, name: str, path: Path = ()) -> Iterator[tuple[str, Path]]:
    """Each object inside that one, with the way to it. The server fills in a kind's own metadata, so not that."""
    yield name, path
    for field in model.objects[name]:
        is_own_metadata = field.name == "metadata" and not path
        is_recursive = any(step.target == field.target for step in path)
        if field.target in model.objects and not is_own_metadata and not is_recursive:
            yield from paths_from(model, field.target, (*path, field))


def zero_of(field: Field) -> Json:
    if field.wrappers:
        return [] if field.wrappers[0] == "l" else {}
    return ZEROS.get(field.target, ABSENT)


def variations(model: Model, fields: list[Field]) -> Iterator[Json]:
    """Contents with one field set, to show which defaults depend on another field."""
    for field in fields:
        if field.target in model.objects and field.wrappers in ("", "l"):
            yield {field.name: [{}] if field.wrappers else {}}
        elif not field.wrappers:
            for value in field.choices or OTHERS.get(field.target, []):
                yield {field.name: value}


def probe(cluster: Any, model: Model) -> None:
    """A default counts only if it is the same wherever the object stands, and whatever stands beside it."""
    filled: dict[tuple[str, str], list[Json]] = defaultdict(list)
    zeroed: dict[str, Json] = {}
    served = {(group["name"], version["version"]) for group in cluster.call("GET", "/apis")["groups"]
              for version in group["versions"]} | {("", "v1")}

    for resource in model.resources:
        if "/" in resource.name or not resource.can_be_created or (resource.group, resource.version) not in served:
            continue
        for name, path in paths_from(model, resource.target):
            fields = [field for field in model.objects[name] if path or field.name not in ("apiVersion", "kind")]
            contents: list[Json] = [{}]
            if zeroed.get(name) is None:
                zeros = {field.name: zero_of(field) for field in fields if zero_of(field) is not ABSENT}
                zeroed[name] = observe(cluster, resource, path, zeros)
                contents += variations(model, fields)

            for content in contents:
                seen = observe(cluster, resource, path, content)
                for field in fields:
                    if seen is not None and field.name not in content:
                        filled[name, field.name].append(seen.get(field.name, ABSENT))

    for name, fields in model.objects.items():
        for field in fields:
            learn(field, filled[name, field.name], zeroed.get(name), field.target in model.objects)


def learn(field: Field, filled: list[Json], zeroed: Json, holds_objects: bool) -> None:
    if zeroed is not None and zero_of(field) is not ABSENT:
        field.drops_zero = zeroed.get(field.name, ABSENT) != zero_of(field)
    if not filled:
        return

    if holds_objects and not field.wrappers and all(isinstance(value, dict) for value in filled):
        field.default = {}  # its own fields' defaults say the rest
    elif field.target == "TIME" and any(isinstance(value, str) for value in filled):
        field.default = ABSENT  # the present, which may have stood still for as long as the probes took
    elif all(value == filled[0] for value in filled):
        field.default = filled[0]
    else:
        field.default = ABSENT
