"""Which objects a rule's effects may touch, and how often, beside the controllers that touch them too."""
import json
import re

import pytest

from harness.base import dig, eventually
from harness.cluster import new, owner
from harness.crds import crd
from harness.grapnel import on, rule, run
from harness.reviews import widget

pytestmark = pytest.mark.controllers

WIDGETS = on("widgets", group="shop.example.com")
WANTED = {"objectSelector": {"matchLabels": {"wanted": "yes"}}}
RBAC = "rbac.authorization.k8s.io"
POD_TEMPLATE = {"metadata": {"labels": {"app": "a"}},
                "spec": {"restartPolicy": "Never", "containers": [{"name": "app", "image": "app:1"}]}}


def creating(*objects, name="r", **effect):
    return rule(name, WIDGETS, match=WANTED, effects=[{"create": obj, **effect} for obj in objects])


def config_map(namespace=None, name="c"):
    return new("v1", "ConfigMap", name, namespace, data={"n": "${string(object.spec.n)}"})


@pytest.fixture
def trigger(cluster, namespace):
    return cluster.create(widget("w", namespace, {"n": 1}, labels={"wanted": "yes"}))


def restore(cluster, stored, **changes):
    """As Velero does it: no uid and no owners, and the managedFields put back afterwards."""
    kept = {key: stored["metadata"][key] for key in ("name", "namespace", "labels", "annotations")
            if key in stored["metadata"]}
    made = cluster.create({**stored, "metadata": {**kept, **changes}})
    return cluster.set_metadata(made, managedFields=stored["metadata"]["managedFields"])


def as_the_first_release_left_it(cluster, child):
    return cluster.set_metadata(child, annotations={"grapnel/child": None})


@pytest.mark.parametrize("place", ["namespace", "name"])
def test_a_copy_of_a_child_is_left_alone(cluster, trigger, install, place):
    far = cluster.namespace()
    setup = install(creating(config_map(far)))
    setup.reconcile(trigger)
    child = cluster.get(config_map(far))
    copy = restore(cluster, child, **{place: cluster.namespace()})
    setup.run("sweep")
    assert cluster.get(copy) == copy
    cluster.delete(trigger)
    setup.run("sweep")
    assert (cluster.get(child), cluster.get(copy)) == (None, copy)


def test_what_controllers_make_with_a_childs_labels_is_left_alone(cluster, namespace, trigger, install):
    slices = "discovery.k8s.io/v1", "EndpointSlice"
    setup = install(creating(new("v1", "Service", "s", spec={"selector": {"app": "a"}, "ports": [{"port": 80}]}),
                             new(*slices, "own", addressType="IPv4", endpoints=[]), new("v1", "Endpoints", "own")))
    setup.reconcile(trigger)
    for kind in slices, ("v1", "Endpoints"):
        theirs = eventually(lambda: [o for o in cluster.list(*kind, namespace) if o["metadata"]["name"] != "own"])
        assert theirs[0]["metadata"]["labels"]["grapnel/rule"] == "r"
    assert [a for a in setup.reconcile(trigger)["actions"] if a["verb"] == "delete"] == []
    cluster.set_metadata(trigger, labels=None)
    removed = {(a["kind"], a["name"]) for a in setup.reconcile(trigger)["actions"]}
    assert removed == {("Service", "s"), ("EndpointSlice", "own"), ("Endpoints", "own")}


@pytest.mark.parametrize("sync", ["Always", "Once"])
def test_children_of_the_first_release_are_recognised(cluster, namespace, trigger, install, sync):
    far = cluster.namespace()
    setup = install(creating(config_map(), config_map(far), sync=sync))
    children = config_map(namespace), config_map(far)
    setup.reconcile(trigger)
    uids = [as_the_first_release_left_it(cluster, child)["metadata"]["uid"] for child in children]
    setup.reconcile(trigger)
    assert [(c["metadata"]["uid"], c["metadata"]["annotations"]["grapnel/child"]) for c in map(cluster.get, children)
            ] == [(uids[0], f"/ConfigMap/{namespace}/c"), (uids[1], f"/ConfigMap/{far}/c")]

    near, distant = (as_the_first_release_left_it(cluster, child) for child in children)
    by_hand = cluster.create(new("v1", "ConfigMap", "c", cluster.namespace(), distant["metadata"]["labels"],
                                 distant["metadata"]["annotations"]))
    copies = by_hand, restore(cluster, near, name="restored")
    cluster.set_metadata(trigger, labels=None)
    setup.reconcile(trigger)
    assert not any(map(cluster.get, children)) and all(map(cluster.get, copies))


@pytest.mark.parametrize("sync", ["Always", "Once"])
def test_a_child_that_is_restored_in_place_gets_its_owner_back(cluster, namespace, trigger, install, sync):
    setup = install(creating(config_map(), sync=sync))
    setup.reconcile(trigger)
    child = cluster.patch(config_map(namespace), {"data": {"theirs": "x"}})
    cluster.delete(trigger)
    eventually(lambda: not cluster.get(child))
    child = restore(cluster, child)
    setup.run("sweep")
    assert cluster.get(child) == child
    trigger = restore(cluster, trigger)
    setup.run("sweep")
    stored = cluster.get(child)
    assert (stored["metadata"]["ownerReferences"], stored["data"]["theirs"]) == ([owner(trigger)], "x")


@pytest.mark.parametrize("sync", ["Always", "Once"])
def test_a_child_that_is_orphaned_during_a_pass_stays(cluster, namespace, trigger, install, proxy, sync):
    setup = install(creating(config_map(), sync=sync), via=proxy)
    setup.reconcile(trigger)

    def orphan(request, _):
        if request.method == "GET" and request.path.endswith("/configmaps/c"):
            proxy.fault = None
            cluster.kubectl("delete", "widget/w", "-n", namespace, "--cascade=orphan")
    proxy.fault = orphan
    assert setup.reconcile(trigger, status=None)["actions"] == [] and proxy.fault is None
    setup.run("sweep")
    cluster.wait_for_collector()
    assert "ownerReferences" not in cluster.get(config_map(namespace))["metadata"]

    unrelated = cluster.create(widget("w", namespace))
    setup.reconcile(unrelated)
    assert cluster.get(config_map(namespace))


@pytest.mark.parametrize("change, stays", [("orphaned", True), ("unlabelled", True), ("edited", False)])
def test_a_child_that_changes_as_it_is_pruned_is_judged_again(cluster, namespace, trigger, install, proxy, change,
                                                              stays):
    setup = install(creating(config_map()), via=proxy)
    setup.reconcile(trigger)
    cluster.set_metadata(trigger, labels=None)

    def interfere(request, _):
        if request.method != "DELETE":
            return
        proxy.fault = None
        if change == "orphaned":
            cluster.kubectl("delete", "widget/w", "-n", namespace, "--cascade=orphan")
        else:
            cluster.set_metadata(config_map(namespace), labels=None if change == "unlabelled" else {"a": "b"})
    proxy.fault = interfere
    setup.reconcile(trigger)
    assert proxy.fault is None and bool(cluster.get(config_map(namespace))) == stays


@pytest.mark.parametrize("child", [
    new("batch/v1", "Job", "j", spec={"template": POD_TEMPLATE}),
    new("v1", "ReplicationController", "j", spec={"template": {
        **POD_TEMPLATE, "spec": {**POD_TEMPLATE["spec"], "restartPolicy": "Always"}}})], ids=lambda c: c["kind"])
def test_a_removed_child_takes_its_pods_along(cluster, namespace, trigger, install, child):
    setup = install(creating(child))
    setup.reconcile(trigger)
    eventually(lambda: cluster.list("v1", "Pod", namespace))
    cluster.set_metadata(trigger, labels=None)
    setup.reconcile(trigger)
    eventually(lambda: not cluster.list("v1", "Pod", namespace))


@pytest.mark.parametrize("first, second", [
    (config_map(), {**config_map("${object.metadata.namespace}"), "data": {"n": "other"}}),
    (new("v1", "Namespace", "twice", "a"), new("v1", "Namespace", "twice", "b", labels={"a": "b"}))])
def test_two_effects_for_one_object_write_nothing(trigger, install, first, second):
    answer = install(creating(config_map(name="earlier"), first, second)).reconcile(trigger, status=1)
    assert "two effects create" in answer["message"] and answer["actions"] == []


def wait_for_fight(cluster, server, trigger, count):
    eventually(lambda: server.total("grapnel_fights_total") >= count)
    return eventually(lambda: [e["message"] for e in cluster.events(trigger) if e["reason"] == "Fight"])[0]


def test_a_fight_over_a_child_is_slowed_and_reported(cluster, namespace, trigger, install, proxy, cleanup):
    part = cluster.create(new(f"{RBAC}/v1", "ClusterRole", f"{namespace}-part", labels={"part-of": namespace},
                              rules=[{"apiGroups": [""], "resources": ["pods"], "verbs": ["get"]}]))
    whole = new(f"{RBAC}/v1", "ClusterRole", namespace, rules=[],
                aggregationRule={"clusterRoleSelectors": [{"matchLabels": {"part-of": namespace}}]})
    for role in part, whole:
        cleanup.callback(cluster.delete, role)
    setup = install(creating(whole, config_map()), via=proxy)
    cluster.grant(f"system:serviceaccount:grapnel-system:{setup.name}",
                  [{"apiGroups": [RBAC], "resources": ["clusterroles"], "verbs": ["escalate"]}])
    setup.register()
    server = setup.start()
    assert f"keeps changing ClusterRole {namespace} back" in wait_for_fight(cluster, server, trigger, 3)
    assert len([r for r in proxy.seen("PATCH", "/clusterroles/") if r.status < 300]) < 20
    assert "fight is slowed down" in server.log

    cluster.patch(trigger, {"spec": {"n": 2}})
    eventually(lambda: cluster.get(config_map(namespace))["data"] == {"n": "2"})


@pytest.mark.parametrize("first, second", [("1", "2"), ("${object.spec.m + 1}", "${object.spec.n + 1}")])
def test_rules_that_fight_over_their_trigger_are_slowed_and_reported(cluster, namespace, install, first, second):
    trigger = cluster.create(widget("w", namespace, {"n": 0, "m": 0}))
    patches = {"a": {"n": first}, "b": {"m" if "$" in second else "n": second}}
    setup = install(*(rule(name, WIDGETS, effects=[{"mutate": [{"mergePatch": {"spec": patch}}]}])
                      for name, patch in patches.items()))
    setup.register()
    assert f"Widget {namespace}/w" in wait_for_fight(cluster, setup.start(), trigger, 1)


def test_ordinary_edits_are_no_fight(cluster, namespace, trigger, install):
    """Each edit also takes the rule's label away, as `kubectl replace` does, so the same patch follows each."""
    server = install(rule("r", WIDGETS, effects=[
        {"create": config_map()}, {"mutate": [{"labels": {"seen": "yes"}}]},
        {"condition": {"type": "Ready", "status": True, "reason": "Done"}}])).serve()
    for edit in range(14):
        n = 2 + edit % 2
        generation = cluster.patch(trigger, {"metadata": {"labels": None}, "spec": {"n": n}})["metadata"]["generation"]
        eventually(lambda: (dig(cluster.get(trigger), "status", "conditions") or [{}])[0].get(
            "observedGeneration") == generation)
        assert cluster.get(config_map(namespace))["data"] == {"n": str(n)}
    assert server.total("grapnel_fights_total") == 0


def test_a_kind_is_its_group_and_its_name(cluster, namespace, install, cleanup):
    kinds = [crd("other.example.com", "v1", kind) for kind in ("Namespace", "Secret", "SecretStore", "ConfigMap")]
    cluster.install_crds(kinds)
    for kind in kinds:
        cleanup.callback(cluster.delete, kind)

    def theirs(kind, name, **fields):
        return new("other.example.com/v1", kind, name, namespace, **fields)
    victim = cluster.namespace()
    secret = new("other.example.com/v1", "Secret", "s", stringData={"a": "b"}, data={"c": "d"}, auth={"user": "ada"})
    setup = install(
        rule("effects", on("namespaces", group="other.example.com"), effects=[{"create": secret}]),
        rule("store", WIDGETS, {"ownerReference": {"apiVersion": "v1", "kind": "ConfigMap", "name": "c",
                                                   "controller": True}},
             lookups=[{"name": kind, "apiVersion": "other.example.com/v1", "kind": kind, "labelSelector": {}}
                      for kind in ("SecretStore", "Secret")],
             validations=[{"expression": "size(lookups.SecretStore) + size(lookups.Secret) >= 0"}]))
    manifest = theirs("Namespace", victim)
    action, = setup.reconcile(cluster.create(manifest))["actions"]
    tried, = json.loads(run("try", "-c", setup.config, "-o", "json", "-", stdin=json.dumps(manifest)).stdout)
    for shown in action, tried["effects"][0]:
        assert shown["namespace"] == namespace
        assert {key: shown["patch"][key] for key in ("stringData", "data", "auth")} == {
            "stringData": {"a": "b"}, "data": {"c": "d"}, "auth": {"user": "ada"}}

    setup.serve()
    cluster.create(new("v1", "ConfigMap", "c", namespace))
    controller = owner(cluster.create(theirs("ConfigMap", "c")), True)
    owned = cluster.create(widget("w", namespace, ownerReferences=[controller]))
    assert owned["metadata"]["ownerReferences"] == [controller] and "already has a controller" in cluster.warnings[0]


def test_an_object_whose_kind_ends_in_list_is_one_object(config):
    manifest = new("example.com/v1", "AccessList", "a", items=["ada"])
    assert re.match("AccessList default/a: allowed", run("try", "-c", config(creating(config_map())), "-",
                                                         stdin=json.dumps(manifest)).stdout)


LAST_APPLIED = "metacontroller.k8s.io/last-applied-configuration"


@pytest.mark.parametrize("recorded", [True, False], ids=["dynamic-apply", "server-side-apply"])
@pytest.mark.parametrize("how", ["paused", "once"])
def test_metacontroller_is_never_told_that_others_fields_are_the_rules(cluster, namespace, install, how, recorded):
    """It erases whatever one answer had and the next has not."""
    wanted = new("v1", "Service", "s", namespace, labels={"ours": "a"},
                 spec={"ports": [{"port": 80}], "externalIPs": ["127.0.0.2"]})
    server = install(new("grapnel/v1", "Rule", "r", spec={"driver": "Metacontroller", "effects": [
        {"create": wanted, "sync": "Once" if how == "once" else "Always"}]})).start()
    observed = new("v1", "Service", "s", namespace, labels={"ours": "edited", "theirs": "b"},
                   annotations={"theirs": "c", **({LAST_APPLIED: json.dumps(wanted)} if recorded else {})},
                   spec={"ports": [{"port": 9}, {"port": 80, "name": "theirs"}], "type": "ClusterIP",
                         "externalIPs": ["127.0.0.2", "127.0.0.3"]})
    namesake = {**observed, "apiVersion": "serving.example.com/v1"}
    parent = widget("w", namespace, annotations={"cluster.x-k8s.io/paused": ""} if how == "paused" else {})
    answer = server.caller(cluster.token).send("POST", "/metacontroller/r/sync", {"parent": parent, "children": {
        "Service.v1": {"s": observed}, "Service.serving.example.com/v1": {"s": namesake}}}).json
    assert answer["children"][0] == new("v1", "Service", "s", namespace, labels={"ours": "edited"}, spec={
        "ports": [{"port": 80}], "externalIPs": ["127.0.0.2", "127.0.0.3"]})
    assert len(answer["children"]) == (2 if how == "paused" else 1)
