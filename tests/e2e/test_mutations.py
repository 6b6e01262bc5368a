"""What rules match and what they patch, through `grapnel review`."""
import json

import pytest

from harness.grapnel import on, patch_of, rule, run
from harness.reviews import recorded, review, widget

WIDGETS = on("widgets", group="shop.example.com")
LABEL = {"labels": {"a": "b"}}


@pytest.fixture
def answer(config):
    return lambda text, *rules, status=0: json.loads(
        run("review", "-c", config(*rules), "mutate", "-", stdin=text, status=status).stdout)


def add(path, value):
    return {"op": "add", "path": path, "value": value}


def item(**fields):
    return {"listItem": {"list": "spec.l", "key": "name", "item": {"name": "x", "v": 2}, **fields}}


@pytest.mark.parametrize("obj, mutation, patch", [
    (widget(), LABEL, [add("/metadata/labels", {"a": "b"})]),
    (widget(labels=None), LABEL, [{"op": "replace", "path": "/metadata/labels", "value": {"a": "b"}}]),
    (widget(labels={"a": "b", "z": "z"}), {"labels": {"a": None}}, [{"op": "remove", "path": "/metadata/labels/a"}]),
    (widget(), {"labels": {"a": None}}, []),
    (widget(annotations={}), {"annotations": {"example.com/x": "y"}},
     [add("/metadata/annotations/example.com~1x", "y")]),
    (widget(), {"mergePatch": {"spec": {"a~/b": 1}}}, [add("/spec/a~0~1b", 1)]),
    (widget(spec={"l": list("abcd")}), {"mergePatch": {"spec": {"l": ["a", "d"]}}},
     [{"op": "remove", "path": "/spec/l/2"}, {"op": "remove", "path": "/spec/l/1"}]),
    (widget(spec={"n": 2**53, "max": 2**63 - 1}), {"jsonPatch": [add("/spec/n", 2**53 + 1)]},
     [{"op": "replace", "path": "/spec/n", "value": 2**53 + 1}]),
    (widget(spec={"future": {"x": [], "y": None}}, labels={}), LABEL, [add("/metadata/labels/a", "b")]),
    (widget(spec={"a": False, "o": {"k": 0}}), {"defaults": {"spec": {"a": True, "o": {"k": 1, "j": 2}}}},
     [add("/spec/o/j", 2)]),
    (widget(), item(), [add("/spec/l", [{"name": "x", "v": 2}])]),
    (widget(spec={"l": [{"name": "z"}]}), item(position="First"), [add("/spec/l/0", {"name": "x", "v": 2})]),
    (widget(spec={"l": [{"name": "x", "k": 1}]}), item(), []),
    (widget(spec={"l": [{"name": "x", "k": 1}]}), item(ifPresent="Merge"), [add("/spec/l/0/v", 2)]),
    (widget(spec={"l": [{"name": "x", "k": 1}]}), item(ifPresent="Replace"),
     [{"op": "remove", "path": "/spec/l/0/k"}, add("/spec/l/0/v", 2)]),
    (widget(spec={"l": ["a"]}), {"listItem": {"list": "/spec/l", "item": "b"}}, [add("/spec/l/1", "b")]),
    (widget(spec={"l": [{"k": 1}, {"v": 1}]}),
     {"forEach": {"list": ["spec.missing", "spec.l"], "mutations": [{"defaults": {"v": 2}}]}}, [add("/spec/l/0/v", 2)]),
    (widget(spec={"o": {"deep": [1]}}), {"jsonPatch": [{"op": "move", "from": "/spec/o", "path": "/spec/p"}]},
     [{"op": "remove", "path": "/spec/o"}, add("/spec/p", {"deep": [1]})]),
])
def test_patch(answer, obj, mutation, patch):
    assert patch_of(answer(review(obj), rule("r", WIDGETS, mutation))) == patch


ANY = ["*"]


@pytest.mark.parametrize("name, target, match, patched", [
    ("pod-create-mutating", on("pods"), {}, True),
    ("pod-create-mutating", on("pods", operations=["UPDATE"]), {}, False),
    ("pod-create-mutating", on("pods", group="apps"), {}, False),
    ("pod-create-mutating", on("pods", apiVersions=["v2"]), {}, False),
    ("pod-create-mutating", on("pods", scope="Cluster"), {}, False),
    ("pod-create-mutating", on("*", group="*", scope="Namespaced"), {}, True),
    ("pod-create-mutating", on("pods", resourceNames=["checkout-7c9d5b6f48-"]), {}, False),
    ("pod-create-mutating", on("*"), {"excludeResourceRules": [on("pods")]}, False),
    ("pod-create-mutating", on("pods"), {"objectSelector": {"matchLabels": {"team": "payments"}}}, True),
    ("pod-create-mutating", on("pods"), {"objectSelector": {"matchLabels": {"team": "other"}}}, False),
    ("pod-create-mutating", on("pods"),
     {"namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": "shop-prod"}}}, True),
    ("pod-create-mutating", on("pods"), {"namespaceSelector": {"matchExpressions": [
        {"key": "kubernetes.io/metadata.name", "operator": "NotIn", "values": ["shop-prod"]}]}}, False),
    ("deployment-update", on("deployments", group="apps", resourceNames=["checkout"]), {}, True),
    ("deployment-status-update", on("*", group="apps"), {}, False),
    ("deployment-status-update", on("*/status", group="apps"), {}, True),
    ("deployment-scale-update", on("deployments", "deployments/scale", group="apps"), {}, False),
    ("deployment-scale-update", on("deployments/scale", group="apps"), {}, True),
    ("deployment-scale-update", on("*/*", group="apps"), {"excludeResourceRules": [on("*", group="apps")]}, False),
    ("pod-eviction-create", on("pods/*"), {}, False),
    ("pod-exec-connect", on("*/*", operations=ANY), {}, False),
    ("deployment-delete", on("*/*", group="*", operations=ANY), {}, False),
    ("configmap-deletecollection", on("configmaps", operations=ANY, resourceNames=["a"]), {}, False),
    ("configmap-create-dryrun", on("configmaps"), {}, True),
    ("widget-create-edge-values", WIDGETS, {}, True),
])
def test_matching(answer, name, target, match, patched):
    got = answer(recorded(name), rule("r", target, LABEL, match=match))
    assert got["response"]["allowed"] and got["response"]["uid"] == json.loads(recorded(name))["request"]["uid"]
    assert ("patch" in got["response"]) == ("patchType" in got["response"]) == patched


def test_a_wildcard_leaves_out_access_reviews(answer):
    text = review({"apiVersion": "authorization.k8s.io/v1", "kind": "SubjectAccessReview", "metadata": {}},
                  resource="subjectaccessreviews")
    assert not patch_of(answer(text, rule("r", on("*", group="*"), LABEL)))
    assert patch_of(answer(text, rule("r", on("*", group="authorization.k8s.io"), LABEL)))


def test_exact_policy_skips_a_converted_request(answer):
    text = review(widget(), requestResource={"group": "shop.example.com", "version": "v2", "resource": "widgets"})
    assert patch_of(answer(text, rule("r", WIDGETS, LABEL)))
    assert not patch_of(answer(text, rule("r", WIDGETS, LABEL, match={"matchPolicy": "Exact"})))


def test_edge_values_are_moved_intact(answer):
    got = answer(recorded("widget-create-edge-values"),
                 rule("r", WIDGETS, {"jsonPatch": [{"op": "copy", "from": "/spec", "path": "/copy"}]}))
    assert patch_of(got) == [add("/copy",
                                 json.loads(recorded("widget-create-edge-values"))["request"]["object"]["spec"])]


def test_rules_run_by_name_and_see_earlier_changes(answer):
    second = rule("b", WIDGETS, {"mergePatch": {"spec": {"n": 2}}},
                  match={"objectSelector": {"matchLabels": {"a": "b"}}})
    first = rule("a", WIDGETS, LABEL, {"mergePatch": {"spec": {"n": 1}}})
    assert add("/spec/n", 2) in patch_of(answer(review(widget()), second, first))


FAILING = [LABEL, {"jsonPatch": [{"op": "remove", "path": "/spec/absent"}]}]


def test_an_error_denies_and_names_the_rule(answer):
    response = answer(review(widget()), rule("broken", WIDGETS, *FAILING), status=1)["response"]
    assert not response["allowed"] and "patch" not in response
    assert response["status"]["message"] == (
        "rule broken: mutation 2 (jsonPatch): operation 1 (remove /spec/absent): nothing is there")


def test_an_ignored_error_undoes_only_its_rule_and_warns(answer):
    got = answer(review(widget()), rule("broken", WIDGETS, *FAILING, failurePolicy="Ignore"),
                 rule("a", WIDGETS, {"defaults": {"spec": {"n": 1}}}))
    assert patch_of(got) == [add("/spec/n", 1)]
    assert got["response"]["warnings"][0].startswith("rule broken was skipped")


def test_an_ignored_error_keeps_what_came_after_a_rule_that_did_not_apply(answer):
    got = answer(review(widget()),
                 rule("a", WIDGETS, LABEL, failurePolicy="Ignore", matchConditions=[{"expression": "false"}]),
                 rule("b", WIDGETS, {"defaults": {"spec": {"n": 1}}}),
                 rule("c", WIDGETS, LABEL, failurePolicy="Ignore", matchConditions=[{"expression": "false"}]),
                 *(rule(name, WIDGETS, *FAILING, failurePolicy="Ignore") for name in "de"))
    assert patch_of(got) == [add("/spec/n", 1)] and len(got["response"]["warnings"]) == 2


def test_a_lookup_without_a_cluster_denies(answer):
    got = answer(review(widget()), rule("r", WIDGETS, LABEL, match={"namespaceSelector": {"matchLabels": {"a": "b"}}}),
                 status=1)
    assert "no cluster credentials" in got["response"]["status"]["message"]


def test_a_label_that_the_server_would_refuse_is_the_rules_error(answer):
    got = answer(review(widget()), rule("r", WIDGETS, {"mergePatch": {"metadata": {"labels": {"a": 1}}}}), status=1)
    assert got["response"]["status"]["message"].startswith("rule r: a must be a string")
