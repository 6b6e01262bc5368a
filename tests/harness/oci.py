"""A strict stand-in for the OCI Service Mesh control plane, and the objects that use it."""
import base64
import copy
import datetime
import email.utils
import functools
import hashlib
import json
import re
import secrets
import threading
import time
from urllib.parse import parse_qsl

from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import padding, rsa

from . import pki
from .base import DATA, dig, load_yaml
from .client import Reply
from .grapnel import handler
from .proxy import RESET, LoopbackServer

KEY_ID = "ocid1.tenancy.oc1..t/ocid1.user.oc1..u/00:11"
SESSION = "a.security.token"
PROFILE = "[DEFAULT]\ntenancy=ocid1.tenancy.oc1..t\nuser=ocid1.user.oc1..u\nfingerprint=00:11\nregion=us-ashburn-1\n"
COMMON = {"description", "freeformTags", "definedTags"}
# collection: required on create, also allowed on create and update
SHAPES = {
    "meshes": ({"displayName", "certificateAuthorities"}, {"displayName", "mtls"}),
    "virtualServices": ({"name", "meshId"}, {"hosts", "defaultRoutingPolicy", "mtls"}),
    "virtualDeployments": ({"name", "virtualServiceId"}, {"listeners", "serviceDiscovery", "accessLogging"}),
    "virtualServiceRouteTables": ({"name", "virtualServiceId", "routeRules"}, {"routeRules", "priority"}),
    "accessPolicies": ({"name", "meshId", "rules"}, {"rules"}),
    "ingressGateways": ({"name", "meshId", "hosts"}, {"hosts", "accessLogging"}),
    "ingressGatewayRouteTables": ({"name", "ingressGatewayId", "routeRules"}, {"routeRules", "priority"}),
}
SUMMARY = COMMON | {"id", "name", "displayName", "compartmentId", "meshId", "virtualServiceId", "ingressGatewayId",
                    "lifecycleState", "timeUpdated"}
FAULTS = "500", "429", "reset", "timeout", "lost reply"


@functools.cache
def private_key():
    return rsa.generate_private_key(65537, 2048)


def samples(namespace):
    """One object of each kind, parents first."""
    objects = load_yaml((DATA / "samples/mesh.yaml").read_text())
    return {o["kind"]: {**o, "metadata": {**o["metadata"], "namespace": namespace}} for o in objects}


def reply(status, body=None):
    return Reply(status, {"opc-request-id": secrets.token_hex(8), "Content-Type": "application/json"},
                 b"" if body is None else json.dumps(body).encode())


def refusal(status, code, message="refused"):
    return reply(status, {"code": code, "message": message})


def is_signed(request):
    fields = dict(re.findall(r'(\w+)="([^"]*)"', request.headers.get("authorization", "")))
    names = fields.get("headers", "").lower().split()
    values = {**request.headers, "(request-target)": f"{request.method.lower()} {request.path}"}
    date = "x-date" if "x-date" in names else "date"
    needed = {date, "(request-target)", "host"}
    if request.method in ("POST", "PUT"):
        needed |= {"content-length", "content-type", "x-content-sha256"}
        if values.get("x-content-sha256") != base64.b64encode(hashlib.sha256(request.body).digest()).decode():
            return False
    if (not needed <= set(names) or fields["keyId"] not in (KEY_ID, f"ST${SESSION}") or
            (fields["version"], fields["algorithm"]) != ("1", "rsa-sha256") or
            abs(email.utils.parsedate_to_datetime(values[date]).timestamp() - time.time()) > 300):
        return False
    try:
        private_key().public_key().verify(base64.b64decode(fields["signature"]),
                                          "\n".join(f"{name}: {values[name]}" for name in names).encode(),
                                          padding.PKCS1v15(), hashes.SHA256())
    except InvalidSignature:
        return False
    return True


def ids_in(body):
    return set(re.findall(r'"(?:mesh|virtualService|virtualDeployment|ingressGateway)Id": "([^"]*)"', json.dumps(body)))


class ControlPlane(LoopbackServer):
    """Set `fault` to a function of the request that returns one of FAULTS, a Reply, or None."""

    def __init__(self, folder, settle_seconds=0.05):
        self.lock, self.resources, self.tokens, self.due = threading.RLock(), {}, {}, {}
        self.fault, self.settle_seconds, self.clock = None, settle_seconds, 1_900_000_000
        self.config = folder / "oci-config"
        (folder / "oci.pem").write_bytes(pki.key_pem(private_key()))
        self.config.write_text(f"{PROFILE}key_file={folder}/oci.pem\n")
        super().__init__()

    def handler(self, **options):
        return handler("mesh", **{"reconcile": True, "ociConfig": str(self.config), "endpoint": self.url, **options})

    def answer(self, request):
        fault = self.fault and self.fault(request)
        if isinstance(fault, Reply):
            return fault
        if fault in ("500", "429"):
            return refusal(int(fault), "InternalError" if fault == "500" else "TooManyRequests")
        if fault in ("reset", "timeout"):
            return RESET if fault == "reset" else self.stall()
        with self.lock:
            result = self.serve(request) if is_signed(request) else refusal(401, "NotAuthenticated")
        return Reply(200, {}, b"{") if fault == "lost reply" else result

    def touch(self, resource, state, then):
        self.clock += 7
        stamp = datetime.datetime.fromtimestamp(self.clock, datetime.timezone.utc)
        resource.update(lifecycleState=state, timeUpdated=stamp.strftime("%Y-%m-%dT%H:%M:%S.123Z"))
        self.due[resource["id"]] = time.monotonic() + self.settle_seconds, then

    def live(self):
        """Moves resources on through their states, and returns those that are not deleted."""
        with self.lock:
            for key, (when, state) in list(self.due.items()):
                if when <= time.monotonic():
                    self.touch(self.resources[key], state, None)
                    del self.due[key]
            return {key: r for key, r in self.resources.items() if r["lifecycleState"] != "DELETED"}

    def check(self, body, required, allowed):
        if missing := required - body.keys():
            return refusal(400, "MissingParameter", f"missing {sorted(missing)}")
        if unknown := body.keys() - required - allowed - COMMON:
            return refusal(400, "InvalidParameter", f"unknown {sorted(unknown)}")
        if not ids_in(body) <= {k for k, r in self.live().items() if r["lifecycleState"] != "DELETING"}:
            return refusal(400, "RelatedResourceNotAuthorizedOrNotFound")

    def create(self, collection, body, token):
        if token in self.tokens:
            made = self.live().get(self.tokens[token])
            return reply(200, made) if made else refusal(409, "InvalidatedRetryToken")
        required, allowed = SHAPES[collection]
        if problem := self.check(body, required | {"compartmentId"}, allowed):
            return problem
        made = {**body, "id": f"ocid1.{collection}.oc1..{len(self.resources)}"}
        if parent := self.resources.get(body.get("virtualServiceId")):
            made["meshId"] = parent["meshId"]
        self.resources[made["id"]] = made
        self.tokens[token or object()] = made["id"]
        self.touch(made, "CREATING", "ACTIVE")
        return reply(200, made)

    def list(self, collection, query):
        """Deleted resources are listed too. Pages hold one item, after a first that is empty."""
        filters = dict(parse_qsl(query))
        page = int(filters.pop("page", "p/0 =").strip("p/ ="))
        if "compartmentId" not in filters:
            return refusal(400, "MissingParameter", "missing compartmentId")
        if unknown := filters.keys() - SHAPES[collection][0] - {"compartmentId"}:
            return refusal(400, "InvalidParameter", f"unknown {sorted(unknown)}")
        found = [{key: value for key, value in r.items() if key in SUMMARY} for r in self.resources.values()
                 if f".{collection}." in r["id"] and all(r.get(key) == value for key, value in filters.items())]
        answer = reply(200, {"items": found[page - 1:page] if page else []})
        if page < len(found):
            answer.headers["opc-next-page"] = f"p/{page + 1} ="
        return answer

    def serve(self, request):
        route = re.fullmatch(r"/20220615/(\w+)(?:/([\w.]+)(/actions/changeCompartment)?)?", request.path)
        live = self.live()
        listing = re.fullmatch(r"/20220615/(\w+)\?(.*)", request.path)
        if listing and listing[1] in SHAPES and request.method == "GET":
            return self.list(*listing.groups())
        if route and route[1] in SHAPES and not route[2] and request.method == "POST":
            return self.create(route[1], request.json, request.headers.get("opc-retry-token"))
        resource = route and f".{route[1]}." in (route[2] or "") and self.resources.get(route[2])
        if resource and request.method == "GET":
            return reply(200, resource)
        if not resource or resource["id"] not in live:
            return refusal(404, "NotAuthorizedOrNotFound")
        if resource["lifecycleState"] not in ("ACTIVE", "FAILED"):
            return refusal(409, "IncorrectState")
        if request.method == "DELETE":
            if any(resource["id"] in ids_in(other) for other in live.values()):
                return refusal(409, "Conflict", "it is in use")
            self.touch(resource, "DELETING", "DELETED")
            return reply(202)
        assert (request.method, bool(route[3])) in (("PUT", False), ("POST", True))
        shape = ({"compartmentId"}, set()) if route[3] else (set(), SHAPES[route[1]][1])
        if problem := self.check(request.json, *shape):
            return problem
        resource.update(copy.deepcopy(request.json))
        self.touch(resource, "UPDATING", "ACTIVE")
        return reply(202)

    def calls(self, method=None):
        return [r for r in self.requests if method in (None, r.method)]

    def of(self, obj):
        kind = obj["kind"]
        return self.resources[dig(obj, "status", f"{kind[0].lower()}{kind[1:]}Id")]
