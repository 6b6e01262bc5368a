"""Rules behind a real API server, registered by `manifests`."""
import copy
import json
import re

import pytest

from harness.base import dig, eventually
from harness.cluster import ApiError, new, owner, pod
from harness.grapnel import on, rule
from harness.reviews import widget

pytestmark = pytest.mark.controllers

WIDGETS = on("widgets", group="shop.example.com")
LABEL = {"labels": {"a": "b"}}
SIDECAR = [{"listItem": {"list": "spec.containers", "key": "name", "item": {"name": "side", "image": "side:1"}}},
           {"listItem": {"list": "spec.volumes", "key": "name", "item": {"name": "tmp", "emptyDir": {}}}}]
ENV = {"forEach": {"list": "spec.containers", "mutations": [
    {"listItem": {"list": "env", "key": "name", "item": {"name": "A", "value": "1"}}}]}}


def labels(obj):
    return obj["metadata"].get("labels", {})


def without_random_names(spec):
    return re.sub(r"kube-api-access-\w+", "kube-api-access", json.dumps(spec))


def test_patches_apply_and_leave_the_rest_alone(cluster, namespace, install):
    install(rule("r", WIDGETS, LABEL, {"annotations": {"example.com/x": "y"}},
                 {"mergePatch": {"spec": {"a~/b": 1, "l": ["a", "d"], "n": 2**53 + 1}}})).serve()
    deep = {}
    for _ in range(200):
        deep = {"d": deep}
    untouched = {"max": 2**63 - 1, "future": {"x": [], "y": None}, "k\0": "a\0b", "f": 0.1, "deep": deep}
    stored = cluster.create(widget("w", namespace, {"l": list("abcd"), "n": 2**53, **untouched}))
    assert labels(stored) == {"a": "b"} and stored["metadata"]["annotations"] == {"example.com/x": "y"}
    assert stored["spec"] == {"a~/b": 1, "l": ["a", "d"], "n": 2**53 + 1, **untouched}


def test_the_largest_review_is_answered(cluster, namespace, install):
    install(rule("r", WIDGETS, LABEL)).with_longest_timeout().serve()
    assert labels(cluster.create(widget("w", namespace, {"html": "<" * 3_000_000}), dry_run=True)) == {"a": "b"}


def test_deletes_and_generated_names_pass(cluster, namespace, install):
    server = install(rule("r", on("configmaps", operations=["*"]), LABEL),
                     rule("named", on("configmaps", operations=["DELETE"], resourceNames=["a"]), LABEL)).serve()
    made = cluster.create({"apiVersion": "v1", "kind": "ConfigMap",
                           "metadata": {"generateName": "web-", "namespace": namespace}})
    assert labels(made) == {"a": "b"} and made["metadata"]["name"].startswith("web-")
    cluster.create(new("v1", "ConfigMap", "a", namespace))
    cluster.call("DELETE", cluster.path(made, named=False))
    assert {c["metadata"]["name"] for c in cluster.list("v1", "ConfigMap", namespace)} <= {"kube-root-ca.crt"}
    assert server.total("grapnel_hook_results_total", rule="named", result="ok") == 1


def test_a_sidecar_is_added_once_and_a_dry_run_agrees(cluster, namespace, install):
    install(rule("r", on("pods"), *SIDECAR)).serve()
    rehearsed = cluster.create(pod("p", namespace), dry_run=True)
    stored = cluster.create(pod("p", namespace))
    assert [c["name"] for c in stored["spec"]["containers"]] == ["app", "side"]
    assert without_random_names(rehearsed["spec"]) == without_random_names(stored["spec"])
    assert cluster.create(new("v1", "Pod", "again", namespace, spec=stored["spec"]))["spec"] == stored["spec"]


def test_a_pod_older_than_a_rule_can_still_be_updated(cluster, namespace, install):
    old = cluster.create(pod("old", namespace))
    install(rule("r", on("pods"), LABEL, ENV, *SIDECAR)).serve()
    updated = cluster.set_metadata(old, labels={"x": "y"})
    assert labels(updated) == {"a": "b", "x": "y"} and updated["spec"] == old["spec"]
    spec = copy.deepcopy(old["spec"])
    spec["containers"][0]["image"] = "app:2"
    assert cluster.patch(old, {"spec": spec})["spec"] == spec
    assert cluster.create(pod("new", namespace))["spec"]["containers"][0]["env"] == [{"name": "A", "value": "1"}]


def test_a_deployments_patch_never_reaches_its_scale(cluster, namespace, install):
    install(rule("r", on("deployments", "deployments/scale", group="apps"),
                 {"jsonPatch": [{"op": "add", "path": "/spec/template/spec/hostname", "value": "h"}]})).serve()
    cluster.kubectl("create", "deployment", "d", "--image=app:1", "-n", namespace)
    cluster.kubectl("scale", "deployment/d", "--replicas=9", "-n", namespace)
    spec = cluster.get(new("apps/v1", "Deployment", "d", namespace))["spec"]
    assert (spec["replicas"], spec["template"]["spec"]["hostname"]) == (9, "h")


def test_namespace_selectors_follow_the_namespace(cluster, install):
    install(rule("gold", on("configmaps", "namespaces"), LABEL,
                 match={"namespaceSelector": {"matchLabels": {"t": "g"}}}),
            rule("all", on("configmaps"), {"labels": {"all": "y"}})).serve("--lookup-ttl=200ms")
    gold, plain = cluster.namespace(t="g"), cluster.namespace()
    assert labels(cluster.get(new("v1", "Namespace", gold)))["a"] == "b"

    def labels_in(namespace):
        return labels(cluster.create(new("v1", "ConfigMap", "c", namespace), dry_run=True))
    assert (labels_in(gold), labels_in(plain)) == ({"a": "b", "all": "y"}, {"all": "y"})
    cluster.set_metadata(new("v1", "Namespace", plain), labels={"t": "g"})
    eventually(lambda: "a" in labels_in(plain))


def owned_by(**fields):
    return {"ownerReference": {"apiVersion": "v1", "kind": "ConfigMap", "name": "team", **fields}}


def test_an_owners_uid_is_always_current(cluster, namespace, install):
    install(rule("r", WIDGETS, owned_by(controller=True))).serve()
    assert "ownerReferences" not in cluster.create(widget("early", namespace))["metadata"]
    assert "cannot be the owner: it does not exist" in cluster.warnings[0]
    for name in "first", "second":
        team = cluster.create(new("v1", "ConfigMap", "team", namespace))
        assert cluster.create(widget(name, namespace))["metadata"]["ownerReferences"] == [
            {**owner(team), "controller": True}]
        cluster.delete(team)

    team = cluster.create(new("v1", "ConfigMap", "team", namespace))
    other = owner(cluster.create(new("v1", "Secret", "s", namespace)), True)
    assert cluster.create(widget("taken", namespace, ownerReferences=[other]))["metadata"]["ownerReferences"] == [other]
    cluster.set_metadata(team, finalizers=["example.com/hold"])
    cluster.delete(team)
    assert "ownerReferences" not in cluster.create(widget("late", namespace))["metadata"]
    assert "being deleted" in cluster.warnings[0]


def test_an_owner_out_of_reach_is_reported_and_not_written(cluster, namespace, install):
    home = cluster.namespace()
    cluster.create(new("v1", "ConfigMap", "team", home))
    install(rule("r", [WIDGETS, on("nodes")], owned_by(namespace=home))).serve()
    for dependent in widget("w", namespace), new("v1", "Node", "n"):
        assert "ownerReferences" not in cluster.create(dependent)["metadata"]
        assert "only objects in its own namespace" in cluster.warnings[0]
    assert cluster.create(widget("w", home))["metadata"]["ownerReferences"]


def test_a_missing_owner_can_deny_but_never_holds_a_deletion(cluster, namespace, install):
    held = cluster.create(widget("held", namespace, finalizers=["example.com/hold"]))
    install(rule("r", WIDGETS, owned_by(ifMissing="Deny"))).serve()
    with pytest.raises(ApiError, match="403.*rule r: ConfigMap .*/team cannot be the owner"):
        cluster.create(widget("w", namespace))
    cluster.delete(held)
    cluster.set_metadata(held, finalizers=None)
    assert not cluster.get(held)


@pytest.mark.parametrize("others", [0, 32])
def test_the_filters_for_status_writes_are_accepted_whatever_the_groups_and_however_many(install, others):
    resources = on("deployments", "jobs", *(f"things{i}" for i in range(others)), apiGroups=["apps", "batch"])
    setup = install(rule("r", resources, effects=[{"create": new("v1", "ConfigMap", "c")}],
                         match={"objectSelector": {"matchLabels": {"a": "b"}}}))
    setup.register()
    observer, = (w for w in setup.registrations[1]["webhooks"] if w["name"].startswith("observe."))
    assert len(observer["matchConditions"]) == (64 if others else 4)


def test_while_grapnel_is_down_only_fail_closed_rules_block_and_never_the_system(cluster, namespace, install):
    install(rule("closed", on("pods"), LABEL), rule("open", on("configmaps"), LABEL, failurePolicy="Ignore")).register()
    with pytest.raises(ApiError, match="failed calling webhook"):
        cluster.create(pod("p", namespace))
    assert cluster.create(new("v1", "ConfigMap", "c", namespace))
    for exempt in "kube-system", "grapnel-system":
        cluster.allow_pods(exempt)
        assert cluster.create(pod("p", exempt), dry_run=True)


def test_a_wildcard_registration_spares_access_reviews(cluster, namespace, install):
    setup = install(rule("r", on("*", "pods", group="*", operations=["*", "CREATE"]), LABEL))
    setup.register()
    with pytest.raises(ApiError, match="failed calling webhook"):
        cluster.create(new("v1", "ConfigMap", "c", namespace))
    review = cluster.create({"apiVersion": "authorization.k8s.io/v1", "kind": "SelfSubjectAccessReview",
                             "spec": {"nonResourceAttributes": {"path": "/", "verb": "get"}}})
    assert dig(review, "status", "allowed")


def test_what_a_rule_excludes_does_not_fail_while_grapnel_is_down(cluster, namespace, install):
    install(rule("r", on("*"), LABEL, match={"excludeResourceRules": [on("secrets", "pods", scope="Namespaced")]}),
            rule("pods", on("pods"), LABEL)).register()
    assert cluster.create(new("v1", "Secret", "s", namespace))
    for blocked in pod("p", namespace), new("v1", "ConfigMap", "c", namespace):
        with pytest.raises(ApiError, match="failed calling webhook"):
            cluster.create(blocked)


def test_an_older_pods_lists_can_still_grow_and_shrink(cluster, namespace, install):
    def debuggers(*containers):
        return cluster.patch(old, {"spec": {"ephemeralContainers": containers}}, "ephemeralcontainers")["spec"]
    old = pod("old", namespace)
    old["spec"]["schedulingGates"] = [{"name": "a"}, {"name": "b"}]
    cluster.create(old)
    first, = debuggers({"name": "d1", "image": "d"})["ephemeralContainers"]
    install(rule("r", on("pods", "pods/ephemeralcontainers"),
                 {"forEach": {**ENV["forEach"], "list": "spec.ephemeralContainers"}},
                 {"listItem": {"list": "spec.schedulingGates", "key": "name", "item": {"name": "c"}}})).serve()
    assert ["env" in c for c in debuggers(first, {"name": "d2", "image": "d"})["ephemeralContainers"]] == [False, True]
    for gates in [{"name": "b"}], None:
        assert cluster.patch(old, {"spec": {"schedulingGates": gates}})["spec"].get("schedulingGates") == gates


def test_an_object_never_owns_itself(cluster, namespace, install):
    team = new("v1", "ConfigMap", "team", namespace)
    cluster.create(team)
    install(rule("r", on("configmaps"), owned_by())).serve()
    assert "ownerReferences" not in cluster.call("PUT", cluster.path(team), team)["metadata"]
