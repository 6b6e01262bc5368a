"""The call API, and who may use it."""
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness import pki
from harness.base import eventually
from harness.client import Reply
from harness.cluster import new
from harness.grapnel import handler, naming, on, rule
from harness.openapi import call
from harness.proxy import status
from harness.reviews import recorded

CNR = "node.katalyst.kubewharf.io/v1alpha1", "CustomNodeResource"
PATCH_NODE = [{"apiGroups": [""], "resources": ["nodes"], "verbs": ["patch"], "resourceNames": ["n"]}]
POST_PATCH = [{"nonResourceURLs": ["/v1/patch"], "verbs": ["post"]}]


@pytest.fixture
def node(cluster):
    return cluster.create(new("v1", "Node", "n"))


@pytest.fixture
def start(install, proxy):
    return lambda *flags: install(handler("cnr", reconcile=True), via=proxy).start("--resync=0", *flags)


def reconcile(client, obj, status=200, query="", **more):
    return call(client, "POST", "/v1/reconcile" + query, naming(obj, **more), status)


def test_a_token_needs_the_right_to_patch_that_very_object(cluster, start, node, proxy):
    server, other = start("--auth-ttl=1h"), cluster.create(new("v1", "Node", "other"))
    reconcile(server.client, node, 401)
    reconcile(server.caller("wrong"), node, 401)
    caller = server.caller(cluster.token_with(PATCH_NODE))
    assert "cannot patch nodes other" in reconcile(caller, other, 403)["message"]
    assert not proxy.writes

    rehearsed = reconcile(caller, node, dryRun=True)
    assert reconcile(caller, node, query="?dryRun=All") == rehearsed and not proxy.writes
    assert reconcile(caller, node) == rehearsed
    assert [(a["verb"], a["kind"], a["name"]) for a in rehearsed["actions"]] == [("create", CNR[1], "n")]
    assert reconcile(caller, node)["actions"] == [] and len(cluster.list(*CNR)) == 1
    assert [r.json["spec"].get("audiences") for r in proxy.seen("POST", "tokenreviews")] == [None, ["grapnel"], None]
    assert len(proxy.seen("POST", "subjectaccessreviews")) == 2


def test_a_token_is_for_grapnel_or_for_the_api_server(cluster, namespace, start, node):
    server = start()
    account = cluster.create(new("v1", "ServiceAccount", "agent", namespace))
    cluster.grant(f"system:serviceaccount:{namespace}:agent", PATCH_NODE)

    def caller(*audiences):
        made = cluster.call("POST", cluster.path(account) + "/token", {"spec": {"audiences": audiences}})
        return server.caller(made["status"]["token"])
    for accepted in caller(), caller("grapnel"), caller("vault", "grapnel"):
        assert reconcile(accepted, node, dryRun=True)["actions"]
        reconcile(accepted, new("v1", "Node", "other"), 403)
    for refused in caller("vault"), caller("grapnel-2"):
        assert "audience" in reconcile(refused, node, 401)["message"]


def test_a_review_that_ignores_the_audience_proves_nothing(start, node, proxy):
    unaware = Reply(201, {}, b'{"status": {"authenticated": true, "user": {"username": "admin"}}}')
    proxy.fault = lambda request, _: unaware if b'"audiences"' in request.body else None
    reconcile(start().caller("made-for-another-service"), node, 401)
    assert [r.status for r in proxy.seen("POST")] == [201, 201]


def test_bad_calls(cluster, start, node, proxy):
    admin = start().caller(cluster.token)
    assert 'did you mean "dryRun"' in reconcile(admin, node, 400, dryrun=True)["message"]
    assert "dryRun=All" in reconcile(admin, node, 400, query="?dryRun=true")["message"]
    assert "no object can be named" in reconcile(admin, new("v1", "Node", "../x"), 400)["message"]
    assert "line 1" in call(admin, "POST", "/v1/reconcile", "{", 400)["message"]
    assert "does not exist" in reconcile(admin, new("v1", "Node", "absent"), 404)["message"]
    assert "Pod is not a kind" in reconcile(admin, new("v1", "Pod", "p", "x"), 404)["message"]
    assert not proxy.writes


@pytest.mark.parametrize("broken", ["tokenreviews", "subjectaccessreviews"])
@pytest.mark.parametrize("code", [403, 500])
def test_a_server_that_cannot_be_asked_means_503(cluster, start, node, proxy, broken, code):
    proxy.fail("POST", broken, status(code))
    reconcile(start().caller(cluster.token), node, 503)
    assert not proxy.seen("GET", "nodes/n")


def test_client_certificates_are_verified_and_their_ca_reloads(cluster, start, node, tmp_path):
    first, second, trusted = pki.issue(tmp_path, "first"), pki.issue(tmp_path, "second"), tmp_path / "clients.crt"
    trusted.write_text(first[0].read_text())
    server = start("--client-ca", trusted)
    cluster.grant("ada", PATCH_NODE)

    def caller(name, issuer=first, **options):
        return server.caller(certificate=pki.issue(tmp_path, name, issuer, **options))
    ada = caller("ada")
    reconcile(ada, node)
    reconcile(caller("root", groups=["other", "system:masters"]), node)
    reconcile(caller("bob"), node, 403)
    cluster.grant("ada+ops, é", PATCH_NODE)
    reconcile(caller("odd", common_name="ada+ops, é"), node)
    for refused in caller("ada", second), caller("ada", usages=[pki.SERVER]), caller("ada", days=-1), server.client:
        reconcile(refused, node, 401)

    trusted.write_text(second[0].read_text())
    eventually(lambda: reconcile(ada, node, 401))  # over the connection that it already had
    reconcile(caller("ada", second), node)


def test_reviews_can_be_limited_to_one_client(cluster, install, tmp_path):
    authority = pki.issue(tmp_path, "ca")
    server = install(rule("r", on("pods"), {"labels": {"a": "b"}}), flags=["--calls"]).start(
        "--client-ca", authority[0], "--admission-client-name=apiserver", "--admission-client-name=admin")
    callers = [server.client, server.caller(certificate=pki.issue(tmp_path, "other", authority)),
               server.caller(certificate=pki.issue(tmp_path, "apiserver", authority)), server.caller(cluster.token)]
    for path in "/mutate", "/validate/ignore", "/observe":
        assert [c.send("POST", path, recorded("pod-create-mutating")).status for c in callers] == [401, 403, 200, 200]
    assert server.client.send("GET", "/readyz").status == 200


def test_patches_keep_to_their_scope(cluster, start):
    server = start()
    old = {"metadata": {"resourceVersion": "1", "labels": {"a": "1"}}, "spec": {"n": 2**53}, "status": {"s": 1}}
    body = {"type": "merge", "old": old, "new": {"metadata": {}, "spec": {"n": 2**53 + 1}, "status": {"s": 2}}}
    call(server.caller(cluster.token_with(PATCH_NODE)), "POST", "/v1/patch", body, 403)
    caller = server.caller(cluster.token_with(POST_PATCH))

    def patch(status=200, **fields):
        return call(caller, "POST", "/v1/patch", {**body, **fields}, status)
    assert patch(scope="spec") == {"metadata": {"labels": {"a": None}}, "spec": {"n": 2**53 + 1}}
    assert patch(scope="status", type="json") == [{"op": "replace", "path": "/status/s", "value": 2}]
    assert set(patch()) == {"metadata", "spec", "status"}
    assert "old is required" in patch(400, old=None)["message"]


def test_a_late_call_gets_504_and_can_be_repeated(cluster, start, node, proxy):
    admin = start("--backoff=1h").caller(cluster.token)
    reconcile(admin, node, dryRun=True)
    proxy.fault = lambda request, forward: (forward(), proxy.stall())[1] if request.is_write else None
    eventually(lambda: reconcile(admin, node, 504, "?timeout=2s") and cluster.list(*CNR))
    proxy.fault = None
    assert reconcile(admin, node)["actions"] == [] and len(cluster.list(*CNR)) == 1


def test_a_call_waits_for_a_queued_pass_over_its_object(cluster, install, node, proxy):
    proxy.fault = lambda request, _: proxy.stall() if request.is_write else None
    server = install(handler("cnr", reconcile=True), via=proxy).start("--request-timeout=1h", "--pass-timeout=1h")
    eventually(lambda: proxy.writes)
    answer = eventually(lambda: reconcile(server.caller(cluster.token), node, 504, "?timeout=1s"))  # 503 until checked
    assert "still running" in answer["message"]
    assert len(proxy.seen("GET", "nodes/n")) == 1
    proxy.fault = None
    proxy.released.set()


def test_excess_calls_get_429_while_reviews_go_on(cluster, start, node, proxy):
    server = start("--lane-threads=1", "--threads=1")
    held = threading.Event()
    proxy.fault = lambda request, _: held.wait(60) and None
    admin = server.caller(cluster.token)
    with ThreadPoolExecutor(12) as pool:
        replies = [pool.submit(admin.send, "POST", "/v1/reconcile", naming(node)) for _ in range(12)]
        try:
            eventually(lambda: sum(reply.done() for reply in replies) >= 3)
            assert server.client.send("POST", "/mutate", recorded("pod-create-mutating")).status == 200
        finally:
            held.set()
    assert {(r.result().status, r.result().headers["Retry-After"]) for r in replies} == {(200, None), (429, "1")}
