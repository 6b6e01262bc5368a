"""A child is put right whatever form an edit took, and nothing is written when there was none."""
import copy
import json

import pytest

from harness.base import eventually
from harness.cluster import new, owner
from harness.grapnel import on, rule
from harness.reviews import widget

pytestmark = pytest.mark.controllers

WIDGETS = on("widgets", group="shop.example.com")
RBAC = "rbac.authorization.k8s.io"
CONTAINER = {"name": "app", "image": "app:1", "env": [{"name": "A", "value": "1"}], "ports": [{"containerPort": 80}],
             "resources": {"limits": {"cpu": "1000m", "memory": 1073741824}}}
DEPLOYMENT = new("apps/v1", "Deployment", "c", spec={
    "replicas": 1, "minReadySeconds": 0, "paused": False, "selector": {"matchLabels": {"app": "a"}},
    "strategy": {"type": "Recreate"},
    "template": {"metadata": {"labels": {"app": "a"}, "creationTimestamp": None},
                 "spec": {"containers": [CONTAINER], "volumes": [{"name": "v", "emptyDir": {}}], "tolerations": []}}})
SERVICE = new("v1", "Service", "c", spec={"selector": {"app": "a"}, "ports": [{"port": 80}]})
DENY = new("networking.k8s.io/v1", "NetworkPolicy", "c", spec={"podSelector": {}, "policyTypes": ["Ingress"]})
CONFIG = new("v1", "ConfigMap", "c", labels={"ours": "a"}, data={"a": "1000m"})
QUOTA = new("v1", "ResourceQuota", "c", spec={"hard": {"pods": 10, "cpu": "1000m"}})
CUSTOM = new("example.com/v1", "App", "c", spec={"only": {"n": 1}, "list": [1, 2]})
POD_SPEC = "/spec/template/spec"


def content(obj):
    return {k: v for k, v in obj.items() if k not in ("metadata", "status")}


def edit(op, path, value=None):
    return {"op": op, "path": path, "value": value}


class Drifting:
    def __init__(self, cluster, namespace, install):
        self.cluster, self.namespace, self.install = cluster, namespace, install
        self.trigger = cluster.create(widget("w", namespace, {"n": "1"}))

    def configure(self, child, **effect):
        self.setup = self.install(rule("r", WIDGETS, effects=[{"create": child, **effect}]))
        self.child = {**child, "metadata": {**child["metadata"], "namespace": self.namespace}}

    def start(self, child, **effect):
        self.configure(child, **effect)
        return self.settle()

    def reconcile(self, **options):
        return self.setup.reconcile(self.trigger, **options)

    def settle(self):
        eventually(lambda: "code" not in self.reconcile(status=None))  # a controller's write may cause a conflict
        assert self.reconcile()["actions"] == []
        return self.cluster.get(self.child)

    def patch(self, *operations):
        self.cluster.call("PATCH", self.cluster.path(self.child) + "?fieldManager=someone", list(operations),
                          "application/json-patch+json")


@pytest.fixture
def drifting(cluster, namespace, install):
    return Drifting(cluster, namespace, install)


@pytest.mark.parametrize("sync", ["Always", "Exact"])
@pytest.mark.parametrize("child, edits", [
    (CONFIG, [edit("replace", "/data/a", "1")]),
    (CONFIG, [edit("remove", "/data")]),
    (CONFIG, [edit("remove", "/metadata/labels")]),
    (CONFIG, [edit("remove", "/metadata/ownerReferences")]),
    (CONFIG, [edit("replace", "/metadata/managedFields", [{}]), edit("replace", "/data/a", "2")]),
    (QUOTA, [edit("replace", "/spec/hard/pods", "11")]),
    (CUSTOM, [edit("replace", "/spec/only/n", 2)]),
    (CUSTOM, [edit("add", "/spec/list/-", 3)]),
    (SERVICE, [edit("replace", "/spec/ports/0/port", 81)]),
    (SERVICE, [edit("add", "/spec/selector/more", "x")]),
    (DEPLOYMENT, [edit("replace", f"{POD_SPEC}/containers/0/name", "other")]),
    (DEPLOYMENT, [edit("replace", f"{POD_SPEC}/containers/0/env/0/name", "B")]),
    (DEPLOYMENT, [edit("replace", f"{POD_SPEC}/containers/0/ports/0/containerPort", 81)]),
    (DEPLOYMENT, [edit("replace", f"{POD_SPEC}/containers/0/env/0",
                       {"name": "A", "valueFrom": {"fieldRef": {"fieldPath": "metadata.name"}}})]),
    (DEPLOYMENT, [edit("replace", f"{POD_SPEC}/volumes/0", {"name": "v", "hostPath": {"path": "/"}})]),
    (DEPLOYMENT, [edit("replace", "/spec/strategy", {"type": "RollingUpdate"})]),
    (DEPLOYMENT, [edit("add", "/spec/paused", True), edit("add", "/spec/minReadySeconds", 5)]),
    (DEPLOYMENT, [edit("add", f"{POD_SPEC}/tolerations", [{"operator": "Exists"}])]),
], ids=lambda value: value["kind"] if "kind" in value else value[0]["path"])
def test_an_edit_to_what_the_rule_sets_is_undone(drifting, child, edits, sync):
    before = drifting.start(child, sync=sync)
    drifting.patch(*edits)
    after = drifting.settle()
    assert content(after) == content(before)
    assert [after["metadata"][key] for key in ("uid", "labels", "ownerReferences")] == [
        before["metadata"][key] for key in ("uid", "labels", "ownerReferences")]


@pytest.mark.parametrize("sync", ["Always", "Exact"])
@pytest.mark.parametrize("child, addition", [
    (DENY, edit("add", "/spec/ingress", [{}])),
    (CONFIG, edit("add", "/data/b", "x")),
    (DEPLOYMENT, edit("add", f"{POD_SPEC}/containers/0", {"name": "side", "image": "side:1"})),
    (DEPLOYMENT, edit("add", f"{POD_SPEC}/hostPID", True)),
    (SERVICE, edit("add", "/spec/externalIPs", ["192.0.2.1"]))], ids=lambda value: value.get("kind", ""))
def test_only_exact_removes_additions(cluster, drifting, child, addition, sync):
    before = drifting.start(child, sync=sync)
    drifting.patch(addition, edit("add", "/metadata/annotations/theirs", "x"))
    added = cluster.get(drifting.child)
    after = drifting.settle()
    assert content(after) == content(before if sync == "Exact" else added) and content(added) != content(before)
    assert after["metadata"]["annotations"]["theirs"] == "x"


def test_exact_sees_additions_where_managed_fields_were_cleared(drifting):
    before = drifting.start(DENY, sync="Exact")
    drifting.patch(edit("replace", "/metadata/managedFields", [{}]))
    drifting.patch(edit("add", "/spec/ingress", [{}]))
    assert content(drifting.settle()) == content(before)


def test_what_a_webhook_rewrites_is_no_drift(drifting, install):
    mirror = {"forEach": {"list": "spec.template.spec.containers",
                          "mutations": [{"mergePatch": {"image": "mirror:1"}}]}}
    install(rule("mirror", on("deployments", group="apps"), mirror)).serve()
    assert drifting.start(DEPLOYMENT)["spec"]["template"]["spec"]["containers"][0]["image"] == "mirror:1"


@pytest.mark.parametrize("may_watch", [True, False])
@pytest.mark.parametrize("sync", ["Always", "Once"])
def test_a_replaced_child_is_known_by_its_uid(cluster, drifting, sync, may_watch):
    closed = {**DENY, "spec": {"podSelector": {}, "ingress": [{"from": [{"podSelector": {}}]}]}}
    drifting.configure(closed, sync=sync)
    if not may_watch:
        drifting.setup.revoke("watch")
    drifting.setup.serve("--resync=1h")
    before = eventually(lambda: cluster.get(drifting.child))
    wide_open = {**drifting.child, "spec": {"podSelector": {}, "ingress": [{}]}}
    cluster.kubectl("replace", "-f", "-", stdin=json.dumps(wide_open))
    after = eventually(lambda: "labels" in (stored := cluster.get(drifting.child))["metadata"] and stored)
    assert after["spec"]["ingress"] == (closed if sync == "Always" else wide_open)["spec"]["ingress"]
    assert (after["metadata"]["uid"], after["metadata"]["ownerReferences"]) == (
        before["metadata"]["uid"], [owner(drifting.trigger)])


def test_a_namesake_of_a_deleted_child_is_not_taken_for_it(cluster, drifting, proxy, install):
    setup = install(rule("r", WIDGETS, effects=[{"create": CONFIG}]), via=proxy)
    setup.serve("--resync=1h").wait_for_watches(1)
    child = eventually(lambda: cluster.get(new("v1", "ConfigMap", "c", drifting.namespace)))
    proxy.held = True
    cluster.delete(child)
    theirs = cluster.create(new("v1", "ConfigMap", "c", drifting.namespace, data={"a": "theirs"}))
    proxy.held = False
    eventually(lambda: [e for e in cluster.events(drifting.trigger) if "is not this rule's" in e["message"]])
    assert cluster.get(theirs) == theirs


def binding(role, **subject):
    return new(f"{RBAC}/v1", "RoleBinding", "c", roleRef={"apiGroup": RBAC, "kind": "ClusterRole", "name": role},
               subjects=[{"kind": "Group", "name": "g", **subject}])


def job(image):
    return new("batch/v1", "Job", "c", spec={"suspend": True, "template": {"spec": {
        "restartPolicy": "Never", "containers": [{"name": "app", "image": image}]}}})


@pytest.mark.parametrize("old, wanted, effect, is_made_anew", [
    (binding("admin"), binding("view"), {}, True),
    (binding("admin"), binding("view", kind="Nonsense"), {}, False),
    (binding("admin"), binding("view"), {"keep": True}, False),
    ({**CONFIG, "immutable": True}, {**CONFIG, "immutable": True, "data": {"a": "2"}}, {}, True),
    (new("v1", "Secret", "c"), new("v1", "Secret", "c", type="example.com/other"), {}, True),
    (job("a:1"), job("a:2"), {}, False),
    (job("a:1"), job("a:2"), {"recreate": True}, True),
    (job("a:1"), job(""), {"recreate": True}, False)])
def test_a_child_is_made_anew_only_where_that_is_safe(cluster, drifting, old, wanted, effect, is_made_anew):
    before = drifting.start(old, **effect)
    drifting.configure(copy.deepcopy(wanted), **effect)
    if is_made_anew:
        assert drifting.settle()["metadata"]["uid"] != before["metadata"]["uid"]
    else:
        eventually(lambda: "422" in drifting.reconcile(status=1)["message"])
        assert content(cluster.get(drifting.child)) == content(before)
