"""The mesh handler's state machine and admission, one pass at a time."""
import contextlib

import pytest
from cryptography.hazmat.primitives import serialization

from harness import oci, pki
from harness.base import eventually
from harness.client import Reply
from harness.cluster import ApiError, new
from harness.grapnel import run
from harness.harbour import ACTIVE, CONF, DEPS, Harbour
from harness.proxy import status

FINALIZER = "finalizers.oci.oracle.com/oci-resources"


def on_post(fault):
    return lambda request: fault if request.method == "POST" else None


@pytest.fixture
def plane(tmp_path, cleanup):
    return cleanup.enter_context(contextlib.closing(oci.ControlPlane(tmp_path, settle_seconds=0)))


@pytest.fixture
def harbour(cluster, namespace, plane, install, proxy):
    return Harbour(cluster, namespace, plane, install(plane.handler(), via=proxy))


def test_a_child_waits_for_its_new_mesh(harbour, plane, namespace, proxy):
    service = harbour.add("VirtualService")
    assert harbour.step(service) == {DEPS: ("False", "DependenciesNotResolved", 1)} and not harbour.sent
    mesh = harbour.add("Mesh")
    assert "ocid1.dryrun" in [a["name"] for a in harbour.setup.reconcile(mesh, "--dry-run")["actions"]]
    assert plane.requests == plane.calls("GET")
    assert harbour.step(mesh) == {DEPS: ("True", "Successful", 1), CONF: ("True", "Successful", 1),
                                  ACTIVE: ("Unknown", "LifecycleStateChanged", 1)}
    search, post = plane.requests
    assert search.method == "GET" and f"displayName={namespace}%2Fharbour" in search.path
    assert post.json["displayName"] == f"{namespace}/harbour" and harbour.answer["requeueAfterSeconds"] == 1
    token_write, id_write = (r.json["status"] for r in proxy.writes[-3:-1])
    assert proxy.writes[-1].json["metadata"]["annotations"] == {
        "grapnel/mesh-remote": f"{namespace}/harbour:{id_write['meshId']}"}
    assert token_write["opcRetryToken"] == post.headers["opc-retry-token"] and len(token_write["opcRetryToken"]) == 32
    assert id_write["opcRetryToken"] is None and id_write["meshId"]
    assert harbour.step(service)[DEPS][0] == "Unknown" and not harbour.sent
    assert harbour.message(DEPS) == "mesh status condition ServiceMeshActive is not yet satisfied"
    assert harbour.step(mesh)[ACTIVE][0] == "True" and harbour.sent == ["GET"]
    assert harbour.answer["requeueAfterSeconds"] == 3600
    harbour.step(mesh)
    assert (harbour.sent, harbour.answer["actions"]) == (["GET"], [])


def test_bodies_and_status_of_every_kind(harbour, cluster, plane):
    harbour.settle(*list(harbour.samples)[:3], "IngressGateway", "VirtualServiceRouteTable", "IngressGatewayRouteTable",
                   "AccessPolicy")
    stored = {kind: cluster.get(obj) for kind, obj in harbour.samples.items()}
    mesh, service, deployment, routes, gateway, gateway_routes, policy = map(plane.of, stored.values())
    assert routes["routeRules"] == [{
        "type": "HTTP", "path": "/forecast", "pathType": "PREFIX", "isGrpc": False, "destinations": [
            {"type": "VIRTUAL_DEPLOYMENT", "virtualDeploymentId": deployment["id"], "port": 8080, "weight": 100}]}]
    assert policy["rules"] == [
        {"action": "ALLOW", "source": {"type": "INGRESS_GATEWAY", "ingressGatewayId": gateway["id"]},
         "destination": {"type": "VIRTUAL_SERVICE", "virtualServiceId": service["id"]}},
        {"action": "ALLOW", "source": {"type": "ALL_VIRTUAL_SERVICES"}, "destination": {
            "type": "EXTERNAL_SERVICE", "protocol": "HTTPS", "hostnames": ["weather.example"], "ports": [443]}}]
    assert gateway["hosts"][0]["listeners"][0]["tls"]["serverCertificate"] == {"type": "LOCAL_FILE",
                                                                               "secretName": "harbour-tls"}
    assert gateway_routes["routeRules"][0]["ingressGatewayHost"] == {"name": "public", "port": 8443}
    assert deployment["listeners"][0]["port"] == 8080 and deployment["serviceDiscovery"]["type"] == "DNS"
    for kind, expected in {
            "Mesh": {"meshMtls": {"minimum": "PERMISSIVE"}},
            "VirtualService": {"meshId": mesh["id"], "virtualServiceMtls": {"mode": "STRICT"}},
            "VirtualDeployment": {"meshId": mesh["id"], "virtualServiceName": "tides"},
            "VirtualServiceRouteTable": {"virtualDeploymentIdForRules": [[deployment["id"]]]},
            "IngressGatewayRouteTable": {"ingressGatewayName": gateway["name"],
                                         "virtualServiceIdForRules": [[service["id"]]]},
            "AccessPolicy": {"refIdForRules": [{"source": gateway["id"], "destination": service["id"]}, {}]}}.items():
        assert {key: stored[kind]["status"].get(key) for key in expected} == expected

    harbour.step(harbour.add("VirtualDeployment", "bare", listener=None, serviceDiscovery=None, accessLogging={},
                             virtualService={"id": service["id"]}))
    assert {k: plane.of(harbour.stored)[k] for k in ("listeners", "serviceDiscovery", "accessLogging")} == {
        "listeners": [], "serviceDiscovery": {"type": "DISABLED"}, "accessLogging": {"isEnabled": False}}
    for kind, cause in [("VirtualDeployment", "cannot delete virtual deployment when there are virtual service route "
                                              "table resources associated"),
                        ("Mesh", "mesh has pending subresources to be deleted: virtualServices, accessPolicies, "
                                 "ingressGateways")]:
        cluster.delete(stored[kind])
        assert harbour.step(stored[kind])[DEPS][:2] == ("Unknown", "DependenciesNotResolved")
        assert (harbour.message(DEPS), harbour.answer["requeueAfterSeconds"]) == (cause, 120)
        assert len(harbour.stored["metadata"]["finalizers"]) == 2 and not harbour.sent


@pytest.mark.parametrize("fault, conf, keeps_token, retries", [
    ("lost reply", ("Unknown", "ConnectionError"), True, True), ("reset", ("Unknown", "ConnectionError"), True, True),
    ("500", ("Unknown", "InternalError"), True, True), ("429", ("False", "TooManyRequests"), True, True),
    (oci.refusal(401, "NotAuthenticated"), ("False", "NotAuthenticated"), True, True),
    (oci.refusal(409, "IncorrectState"), ("False", "IncorrectState"), True, True),
    (oci.refusal(400, "LimitExceeded"), ("False", "LimitExceeded"), False, True),
    (oci.refusal(400, "InvalidParameter"), ("False", "InvalidParameter"), False, False),
    (oci.refusal(500, "not a reason", "é" * 40000), ("Unknown", "BadErrorResponse"), True, True),
    (Reply(502, {}, b"<html>"), ("Unknown", "BadErrorResponse"), True, True)], ids=lambda value: str(value)[:16])
def test_a_failed_create(harbour, plane, fault, conf, keeps_token, retries):
    mesh = harbour.add("Mesh")
    plane.fault = on_post(fault)
    assert harbour.step(mesh, 1)[CONF][:2] == conf
    # After a reset of the connection that the search left open, libcurl sends the same request once more.
    assert harbour.sent == ["GET"] + ["POST"] * (2 if fault == "reset" else 1)
    assert len({post.headers["opc-retry-token"] for post in plane.calls("POST")}) == 1
    assert ("opc-request-id: " in harbour.message(CONF)) == (conf[1] != "ConnectionError")
    assert ("opcRetryToken" in harbour.stored["status"],
            harbour.answer["requeueAfterSeconds"] > 0) == (keeps_token, retries)
    plane.fault = None
    harbour.step(mesh)
    assert list(plane.resources) == [harbour.stored["status"]["meshId"]]


def test_a_replay_that_is_not_authorized_keeps_the_token(harbour, plane):
    mesh = harbour.add("Mesh", displayName="港" * 255)
    for fault in "lost reply", oci.refusal(403, "NotAuthorized"), None:
        plane.fault = on_post(fault)
        harbour.step(mesh, 1 if fault else 0)
    assert [r["displayName"] for r in plane.resources.values()] == ["港" * 255]


def test_a_late_refusal_does_not_undo_another_pass(harbour, cluster, plane):
    mesh = harbour.add("Mesh")

    def overtake(request):
        if request.method != "POST":
            return None
        plane.fault = None
        harbour.setup.reconcile(mesh)
        return oci.refusal(400, "LimitExceeded")
    plane.fault = overtake
    assert harbour.step(mesh, 1)[CONF][0] == "True"


def test_nothing_is_posted_until_the_token_is_stored(harbour, proxy):
    proxy.fail("PATCH", "/status", status(500))
    harbour.step(harbour.add("Mesh"), 1)
    assert harbour.sent == ["GET"]


def test_a_spec_changed_before_a_replay_still_gets_through(harbour, cluster, plane):
    mesh = harbour.add("Mesh")
    plane.fault = on_post("lost reply")
    harbour.step(mesh, 1)
    plane.fault = None
    cluster.patch(mesh, {"spec": {"description": "newer"}})
    assert harbour.step(mesh)[CONF] == ("True", "Successful", 2)
    harbour.step(mesh)
    assert plane.of(harbour.stored)["description"] == "newer"


def test_changes_drift_and_moves(harbour, cluster, plane):
    mesh = harbour.settle("Mesh")
    remote = plane.of(mesh)
    remote.update(timeUpdated=remote["timeUpdated"].replace(".123", ".900"), freeformTags={"theirs": "x"})
    assert harbour.step(mesh)[ACTIVE][0] == "True" and harbour.sent == ["GET"]

    def expect(*steps):
        for sent, active, generation in steps:
            found = harbour.step(mesh)[ACTIVE]
            assert (harbour.sent[1:], found[0], found[2]) == (sent, active, generation)
    cluster.patch(mesh, {"spec": {"description": "second"}})
    expect((["PUT"], "Unknown", 2), ([], "True", 2))
    assert (remote["description"], remote["freeformTags"]) == ("second", {"theirs": "x", "team": "quay"})
    plane.touch(remote, "ACTIVE", "ACTIVE")
    expect((["PUT"], "Unknown", 2), ([], "True", 2))
    remote["compartmentId"] = "elsewhere"
    plane.touch(remote, "ACTIVE", "ACTIVE")
    expect((["POST"], "Unknown", 1), (["PUT"], "Unknown", 2), ([], "True", 2))

    remote.update(lifecycleState="UPDATING", description="theirs")
    expect(([], "Unknown", 1))
    remote["lifecycleState"] = "ACTIVE"
    expect((["PUT"], "Unknown", 2), ([], "True", 2))
    remote["compartmentId"] = "elsewhere"
    plane.touch(remote, "ACTIVE", "ACTIVE")
    cluster.set_status(mesh, conditions=None)
    expect((["POST"], "Unknown", 0), (["PUT"], "Unknown", 2), ([], "True", 2))

    remote["lifecycleState"] = "FAILED"
    expect(([], "False", 2))
    assert harbour.answer["requeueAfterSeconds"] == 0
    plane.resources.clear()
    assert harbour.step(mesh, 1)[CONF][:2] == ("False", "NotAuthorizedOrNotFound") and harbour.sent == ["GET"]
    cluster.delete(mesh)
    assert harbour.step(mesh) == {} and harbour.sent == ["DELETE"]


def test_a_dead_reference_leaves_the_object_editable(harbour, plane):
    remote = plane.of(harbour.settle("Mesh"))
    remote["lifecycleState"] = "DELETED"
    assert harbour.step(harbour.add("VirtualService", mesh={"id": remote["id"]}), 1)[DEPS][0] == "False"
    assert (harbour.message(DEPS), harbour.answer["requeueAfterSeconds"]) == ("mesh is deleted or failed", 0)


def test_odd_deletions(harbour, cluster, plane):
    never_made, lost = harbour.add("VirtualService", "never"), harbour.add("Mesh", "lost")
    harbour.step(never_made)
    harbour.step(harbour.add("VirtualDeployment"))
    plane.fault = on_post("lost reply")
    harbour.step(lost, 1)
    plane.fault = None
    leftover = cluster.set_metadata(harbour.add("Mesh", "leftover"),
                                    finalizers=["finalizers.servicemesh.oci.oracle.com/mesh-resources"])
    for obj, sent in (never_made, []), (leftover, []), (lost, ["POST", "DELETE"]):
        cluster.delete(obj)
        assert harbour.step(obj) == {} and harbour.sent == sent
    assert not plane.live()


def test_profiles_as_people_write_them(harbour, plane, install, tmp_path):
    mesh = harbour.settle("Mesh")
    (tmp_path / "token").write_text(oci.SESSION + "\n")
    for name, form in ("old", serialization.PrivateFormat.TraditionalOpenSSL), ("new",
                                                                                serialization.PrivateFormat.PKCS8):
        (tmp_path / f"{name}.pem").write_bytes(pki.key_pem(oci.private_key(), form, b"a=b #c") + b"OCI_API_KEY\n")
    plane.config.write_bytes((
        "# mine\n" + oci.PROFILE.replace("user=", "USER = ") + 'key_file="~/old.pem" # mine\npass_phrase = a=b #c\n\n'
        "[work]\nkey_file=new.pem\n[session]\nsecurity_token_file=~/token\n[wrong]\npassphrase=x\n"
    ).replace("\n", "\r\n").encode("utf-8-sig"))
    for profile, cause in [("DEFAULT", "Active"), ("work", "Active"), ("session", "Active"),
                           ("wrong", "passphrase"), ("absent", "has no profile [absent]")]:
        setup = install(plane.handler(profile=profile))
        assert cause in setup.run("reconcile", "mesh", "harbour", "-n", mesh["metadata"]["namespace"], status=None,
                                  HOME=tmp_path).stdout
        assert ("unusable" in run("check", "-c", setup.config, HOME=tmp_path).stderr) == (cause != "Active")
    assert f'keyId="ST${oci.SESSION}"' in plane.requests[-1].headers["authorization"]


def test_plain_http_is_for_loopback_only(config, plane):
    assert "loopback only" in run("check", "-c", config(plane.handler(endpoint="http://a.example")), status=2).stderr


def ref(name, **more):
    return {"ref": {"name": name, **more}}


def route(*destinations, **types):
    return [{"tcpRoute": {"destinations": [{"virtualDeployment": ref("d"), "weight": 50, **d} for d in destinations]},
             **types}]


def gateway(hostnames=("a.example",), **listener):
    return {"hosts": [{"name": "h", **({"hostnames": hostnames} if hostnames else {}),
                       "listeners": [{"protocol": "HTTP", "port": 8443, **listener}]}]}


def policy(source, destination):
    return {"rules": [{"action": "ALLOW", "source": source, "destination": destination}]}


ALL = {"allVirtualServices": {}}
CERTIFICATE = {"serverCertificate": {"ociTlsCertificate": {"certificateId": "c"}}}


def test_what_a_create_is_denied_for(harbour, cluster, plane, install):
    remote = plane.of(harbour.settle("Mesh"))
    harbour.add("VirtualService", "hostless", hosts=None)
    cluster.delete(cluster.set_metadata(harbour.add("IngressGateway", "going"), finalizers=["example.com/x"]))
    install(plane.handler(reconcile=False)).serve()
    for kind, spec, cause in [
            ("VirtualService", {"mesh": {"id": "x", **ref("m")}}, "spec.mesh cannot contain both ref and id"),
            ("VirtualService", {"mesh": {}}, "spec.mesh cannot be empty, should contain one of ref or id"),
            ("Mesh", {"name": "x" * 191}, "should not exceed 190"),
            ("VirtualService", {"mtls": {"mode": "DISABLED"}}, "minimum, PERMISSIVE"),
            ("VirtualService", {"mtls": {"mode": "DISABLED"}, "mesh": {"id": remote["id"]}}, "minimum, PERMISSIVE"),
            ("VirtualService", {"mesh": {"id": "ocid1.absent"}}, "cannot read the mesh"),
            ("VirtualDeployment", {"serviceDiscovery": {"type": "DNS"}}, "needs a hostname"),
            ("VirtualDeployment", {"listener": None}, "together or not at all"),
            ("VirtualDeployment", {"virtualService": ref("hostless")}, "needs a host"),
            ("VirtualServiceRouteTable", {"routeRules": route({"port": 1}, {})}, "same port"),
            ("VirtualServiceRouteTable", {"routeRules": route({}, httpRoute=route({})[0]["tcpRoute"])},
             "one route type"),
            ("AccessPolicy", policy({**ALL, "virtualService": ref("s")}, ALL), "exactly one target"),
            ("AccessPolicy", policy(ALL, {"ingressGateway": ref("g")}), "cannot be an ingressGateway"),
            ("AccessPolicy", policy({"externalService": {}}, ALL), "cannot be an externalService"),
            ("AccessPolicy", policy(ALL, {"externalService": {}}), "exactly one type"),
            ("IngressGatewayRouteTable", {"ingressGateway": ref("going")}, "spec.ingressGateway is being deleted"),
            ("IngressGateway", gateway(port=443), "greater than or equal to 1024"),
            ("IngressGateway", gateway(None), "needs hostnames"),
            ("IngressGateway", gateway(tls={"mode": "TLS"}), "one source of serverCertificate"),
            ("IngressGateway", gateway(tls={"mode": "MUTUAL_TLS", **CERTIFICATE}), "trustedCaBundle")]:
        with pytest.raises(ApiError, match=f"^403.*Failed to create Resource for Kind: {kind}, Name: .*{cause}"):
            cluster.create(harbour.variant(kind, **{"name": "n", **spec}), dry_run=True)
    harbour.add("VirtualServiceRouteTable", routeRules=route({}))
    assert "total 50, not 100" in cluster.warnings[0]


def test_what_an_update_or_delete_is_denied_for(harbour, cluster, plane, install):
    service = harbour.settle("Mesh", "VirtualService")
    mesh, creating = harbour.samples["Mesh"], harbour.add("IngressGateway")
    harbour.step(creating)
    unrelated = harbour.add("VirtualDeployment", "unrelated", virtualService=ref("other"))
    fresh = harbour.add("Mesh", "fresh")
    install(plane.handler(reconcile=False)).serve()

    def denied(obj, cause, **spec):
        with pytest.raises(ApiError, match=f"^403.*{cause}"):
            cluster.patch(obj, {"spec": spec}) if spec else cluster.delete(obj)
    cluster.set_metadata(creating, labels={"a": "b"})
    denied(creating, "update cannot be applied as the state is not Active", description="x")
    denied(creating, "delete cannot be applied as the status is unknown")
    denied(service, "spec.name is immutable", name=None)
    denied(service, "spec.mesh is immutable", mesh=ref("other"))
    denied(mesh, "spec.certificateAuthorities is immutable", certificateAuthorities=[{"id": "other"}])
    harbour.add("VirtualDeployment")
    denied(service, "spec.hosts cannot be empty", hosts=None)
    cluster.delete(harbour.samples["VirtualDeployment"])
    assert cluster.patch(service, {"spec": {"hosts": None}}) and cluster.get(unrelated)

    far = cluster.create(new(service["apiVersion"], "VirtualService", "far", cluster.namespace(), spec={
        "compartmentId": "c", "mesh": ref("harbour", namespace=mesh["metadata"]["namespace"])}))
    denied(mesh, "above the mode of a virtual service: VirtualService .*/far", mtls={"minimum": "STRICT"})
    assert cluster.patch(fresh, {"spec": {"mtls": {"minimum": "STRICT"}}})
    cluster.delete(far)
    eventually(lambda: cluster.patch(mesh, {"spec": {"mtls": {"minimum": "STRICT"}}}))
