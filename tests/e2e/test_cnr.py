"""The cnr handler."""
import pytest

from harness.backup import lose, restore
from harness.base import eventually
from harness.cluster import new, owner
from harness.grapnel import handler
from harness.openapi import call
from harness.proxy import status

GROUP = "node.katalyst.kubewharf.io"
CNR = f"{GROUP}/v1alpha1", "CustomNodeResource"
A, B = {"key": "a", "effect": "NoSchedule"}, {"key": "b", "effect": "NoSchedule"}
LOCKED = {"metadata": {"resourceVersion": "7"}}


def resources(**allocatable):
    return {"status": {"resources": {"allocatable": allocatable}}}


def labelled(**labels):
    return {"metadata": {"labels": labels}}


def zone(cpu, **more):
    return {"status": {"topologyZone": [{"type": "Numa", "name": "0",
                                         "resources": {"capacity": {"cpu": cpu}}, **more}]}}


@pytest.fixture
def server(install, proxy):
    return install(handler("cnr", reconcile=False), via=proxy).start()


@pytest.fixture
def agent(cluster, server):
    return server.caller(cluster.token)


PATCHES = [
    ("spec", {**labelled(a="1", b="2"), **resources(cpu="1")}, labelled(a="1", c="3"), labelled(b=None, c="3")),
    ("status", {**labelled(a="1"), **resources(cpu="8", memory="4Gi")}, resources(cpu="6"),
     resources(cpu="6", memory=None)),
    ("spec", {"spec": {"taints": [A]}}, {"spec": {"taints": [A, B]}}, {"spec": {"taints": [A, B]}, **LOCKED}),
    ("spec", {"spec": {"taints": [A]}}, {"spec": {"taints": []}}, {"spec": {"taints": None}, **LOCKED}),
    ("spec", {"spec": {"taints": [A]}}, {}, {"spec": {"taints": None}, **LOCKED}),
    ("status", {"spec": {"taints": [A]}}, {"spec": {"taints": [B]}}, {}),
    ("spec", {"metadata": {"uid": "u"}}, {"metadata": {"labels": {}, "generation": 9}, "spec": {"taints": []}}, {}),
    ("spec", labelled(last="1"), {}, labelled(last=None)),
    ("spec", labelled(spec="", a=""), labelled(a=""), labelled(spec=None)),
    ("status", {"status": {"topologyPolicy": "x"}}, {"status": {"topologyPolicy": ""}},
     {"status": {"topologyPolicy": None}}),
    ("status", resources(cpu="4000m", memory="1Gi"), resources(cpu=4, memory="1024Mi"), {}),
    ("status", resources(cpu="1"), {}, {"status": {"resources": {"allocatable": None}}}),
    ("status", zone("4000m", attributes=[]), zone("4"), {}),
    ("status", zone("4"), zone("5", future=1), {**zone("5", future=1), **LOCKED}),
    ("status", resources(n=2**53), resources(n=2**53 + 1), resources(n=2**53 + 1)),
    ("spec", {"spec": {"other": "4000m"}}, {"spec": {"other": "4"}}, {"spec": {"other": "4"}}),
]


def test_what_is_sent_for_each_change(agent, proxy):
    proxy.fail("PATCH", "", status(200))
    for part, old, changed, sent in PATCHES:
        old = {**old, "metadata": {"name": "other", "resourceVersion": "7", **old.get("metadata", {})}}
        assert agent.send("POST", f"/v1/cnr/n/{part}", {"old": old, "new": changed}).status == 200
        request = proxy.writes[-1]
        assert request.json == sent, (old, changed)
        assert request.path.partition("?")[0].endswith("customnoderesources/n" + "/status" * (part == "status"))
    assert len(proxy.writes) == len(PATCHES)


def test_the_four_operations(agent, cluster):
    def patch(part, old, change, status=200):
        return call(agent, "POST", f"/v1/cnr/n/{part}", {"old": old, "new": {**old, **change}}, status)
    first = call(agent, "POST", "/v1/cnr", {"metadata": {"name": "n"}, **resources(cpu="1")}, 201)
    assert "status" not in first
    assert call(agent, "POST", "/v1/cnr", {"metadata": {"name": "n"}}, 409)["reason"] == "AlreadyExists"
    tainted = patch("spec", first, {"spec": {"taints": [A]}, **resources(cpu="1")})
    assert tainted["spec"]["taints"] == [A] and "status" not in tainted
    assert patch("spec", first, {"spec": {"taints": [B]}}, 409)["reason"] == "Conflict"
    assert patch("spec", tainted, {"spec": {"taints": "wrong"}}, 422)["reason"] == "Invalid"
    assert patch("status", tainted, {"spec": {}}) == tainted

    reported = patch("status", tainted, {"spec": {}, "status": {"topologyPolicy": "x"}})
    assert patch("status", reported, {"status": {}})["status"]["topologyPolicy"] == "none"
    assert cluster.get(first)["spec"]["taints"] == [A]
    call(agent, "DELETE", "/v1/cnr/n")
    assert call(agent, "DELETE", "/v1/cnr/n", status=404)["reason"] == "NotFound"


def test_nulls_and_dry_runs_send_nothing(agent, proxy):
    for path, body in ("/v1/cnr", "null"), ("/v1/cnr/n/spec", {"old": None, "new": {}}), ("/v1/cnr/n/status",
                                                                                          {"old": {}}):
        assert "nil" in call(agent, "POST", path, body, 400)["message"]
        assert call(agent, "POST", path + "?dryRun=All", body)["actions"] == []
    assert "must be a CustomNodeResource" in call(agent, "POST", "/v1/cnr", new("v1", "Node", "n"), 400)["message"]
    assert call(agent, "DELETE", "/v1/cnr/n?dryRun=All")["actions"][0]["verb"] == "delete"
    rehearsed = call(agent, "POST", "/v1/cnr/n/spec?dryRun=All", {"old": {}, "new": labelled(a="b")})
    assert rehearsed["actions"][0]["patch"] == labelled(a="b") and rehearsed["kind"] == "Status"
    assert not proxy.writes


WRITES = [("POST", "/v1/cnr", {"metadata": {"name": "n"}}),
          ("POST", "/v1/cnr/n/spec", {"old": {}, "new": labelled(a="b")}),
          ("POST", "/v1/cnr/n/status", {"old": {}, "new": resources(cpu="1")}),
          ("DELETE", "/v1/cnr/n", {"apiVersion": "v1", "kind": "DeleteOptions"})]


def test_the_body_can_ask_for_a_dry_run(agent, proxy):
    for method, path, body in WRITES:
        by_query = call(agent, method, path + "?dryRun=All", {**body, "dryRun": False})
        assert call(agent, method, path, {**body, "dryRun": True}) == by_query and len(by_query["actions"]) == 1
    assert not proxy.writes

    for method, path, body in WRITES:
        call(agent, method, path, {**body, "dryRun": False}, status=None)
    assert [request.status for request in proxy.writes] == [201, 200, 200, 200]
    assert "dryRun" not in proxy.writes[0].json


def test_what_may_have_meant_a_dry_run_is_refused(agent, proxy):
    slips = [{"dryrun": True}, {"dry_run": True}, {"DryRun": True}, {"dryRun": "true"}, {"dryRun": "All"},
             {"dryRun": ["All"]}, {"dryRun": 1}, {"options": {"dryRun": True}}, {"preconditions": {"uid": "other"}}]
    for method, path, body in WRITES:
        for slip in slips:
            assert next(iter(slip)) in call(agent, method, path, {**body, **slip}, 400)["message"]
        call(agent, method, path, [{**body, "dryRun": True}], 400)
        for query in "?dryRun", "?dryRun=true", "?dryrun=All":
            call(agent, method, path + query, body, 400)
    assert not proxy.writes


def test_each_operation_needs_its_own_right(cluster, server):
    cluster.create(new(*CNR, "n"))
    reporter = server.caller(cluster.token_with(
        [{"apiGroups": [GROUP], "resources": ["customnoderesources/status"], "verbs": ["patch"],
          "resourceNames": ["n"]}]))
    change = {"old": {}, "new": {}}
    call(reporter, "POST", "/v1/cnr/n/status", change)
    for method, path in ("POST", "/m/status"), ("POST", "/n/spec"), ("POST", "?dryRun=All"), ("DELETE", "/n"):
        call(reporter, method, "/v1/cnr" + path, change, 403)


@pytest.fixture
def lifecycle(install, proxy):
    return install(handler("cnr", reconcile=True), via=proxy)


def test_labels_and_owner_follow_the_node(cluster, lifecycle, proxy):
    node = cluster.create(new("v1", "Node", "dock-1", labels={"rack": "r2"}))
    other = owner(cluster.get(new("v1", "Namespace", "default")))
    stale = {**owner(node, True), "uid": "a-node-of-the-same-name"}
    before = cluster.create(new(*CNR, "dock-1", labels={"rack": "r1", "agent": "installed"}, owners=[stale, other],
                                spec={"nodeResourceProperties": [{"propertyName": "numa", "propertyQuantity": "2"}]}))
    lifecycle.reconcile(node)
    after = cluster.get(before)
    assert after["metadata"]["labels"] == {"rack": "r2", "agent": "installed"} and after["spec"] == before["spec"]
    assert after["metadata"]["ownerReferences"] == [other, owner(node, True)]
    lifecycle.run("sweep")
    assert len(proxy.writes) == 1


def test_heartbeats_do_not_reach_the_webhook_but_label_changes_do(cluster, lifecycle):
    server = lifecycle.serve("--resync=0")
    node = cluster.create(new("v1", "Node", "n", labels={"role/a": ""}))
    cnr = eventually(lambda: cluster.get(new(*CNR, "n")))
    observed = server.total("grapnel_http_requests_total", route="/observe")
    for second in range(3):
        cluster.set_status(node, conditions=[{"type": "Ready", "status": "True",
                                              "lastHeartbeatTime": f"2030-01-01T00:00:0{second}Z"}])
    assert server.total("grapnel_http_requests_total", route="/observe") == observed

    cluster.patch(node, labelled(**{"role/a": None, "role/b": ""}), "status")
    eventually(lambda: cluster.get(cnr)["metadata"]["labels"] == {"role/a": "", "role/b": ""})
    cluster.delete(cnr)
    assert eventually(lambda: cluster.get(cnr))["metadata"]["uid"] != cnr["metadata"]["uid"]
    cluster.delete(node)
    eventually(lambda: not cluster.get(cnr))


def test_a_racing_create_is_adopted(cluster, lifecycle, proxy):
    node = cluster.create(new("v1", "Node", "n"))
    cnr = cluster.create(new(*CNR, "n"))
    proxy.fail("GET", "customnoderesources/n", status(404, details={"name": "n"}), times=1)
    lifecycle.reconcile(node)
    assert [r.status for r in proxy.writes] == [409, 200] and cluster.get(cnr)["metadata"]["ownerReferences"]


def test_an_orphan_goes_only_on_a_sure_404(cluster, lifecycle, proxy):
    ghost = cluster.create(new(*CNR, "ghost"))
    for unsure in status(500), status(404):
        proxy.fail("GET", "nodes/ghost", unsure)
        lifecycle.run("sweep", status=1)
    assert cluster.get(ghost)
    proxy.fault = None
    lifecycle.run("sweep")
    assert not cluster.get(ghost) and "resourceVersion" not in proxy.seen("GET", "nodes/ghost")[-1].path
    assert proxy.writes[0].json == {"preconditions": {"uid": ghost["metadata"]["uid"]},
                                    "propagationPolicy": "Background"}


@pytest.mark.parametrize("owners", ["dropped", "stale"])
def test_a_restored_cnr_keeps_its_spec_and_gets_its_owner_back(cluster, lifecycle, owners):
    node = cluster.create(new("v1", "Node", "n"))
    cnr = cluster.create(new(*CNR, "n", owners=[owner(node, True)], spec={"taints": [A]}))
    node, cnr = lose(cluster, node, cnr)
    node = restore(cluster, node)
    restored = restore(cluster, cnr, *(["ownerReferences"] if owners == "stale" else []))
    restore(cluster, cnr, name="no-such-node")
    lifecycle.run("sweep")
    stored, = cluster.list(*CNR)
    assert (stored["metadata"]["uid"], stored["spec"]) == (restored["metadata"]["uid"], {"taints": [A]})
    assert stored["metadata"]["ownerReferences"] == [owner(node, True)]


def test_the_garbage_collector_removes_it_with_its_node(cluster, lifecycle, cleanup):
    cluster.start_collector()
    cleanup.callback(cluster.stop_collector)
    nodes = [cluster.create(new("v1", "Node", name)) for name in ("goes", "stays")]
    lifecycle.run("sweep")
    assert len(cluster.list(*CNR)) == 2
    cluster.delete(nodes[0])
    eventually(lambda: [c["metadata"]["name"] for c in cluster.list(*CNR)] == ["stays"], timeout=90)
