"""Conversions with no cluster: the format, the protocol, and test cases."""
import json
from pathlib import Path

import pytest

from harness.base import UPSTREAM, free_port, load_yaml
from harness.client import Client
from harness.cluster import new
from harness.gates import FOLDER, FULL, carrying, conversion, conversion_review, definition, gate
from harness.grapnel import on, rule, run
from harness.openapi import call
from harness.reviews import recorded

GATES = FOLDER / "gates.yaml"
OLD = {"hostPort": "a:80"}


def answer(config, review, status=0):
    text = review if isinstance(review, str) else json.dumps(review)
    return json.loads(run("review", "-c", config, "convert", "-", stdin=text, status=status).stdout)["response"]


def convert(obj, version, config=GATES):
    converted, = answer(config, conversion_review(version, obj))["convertedObjects"]
    return converted


def failure(config, review):
    response = answer(config, review, status=1)
    assert response["result"]["status"] == "Failure" and "convertedObjects" not in response
    return response["result"]["message"]


def with_spoke(**fields):
    document = conversion()
    document["spec"]["versions"] = [{"name": "v1alpha1", **fields}]
    return document


def with_spec(**fields):
    document = conversion()
    document["spec"].update(fields)
    return document


def suite(*cases):
    usual = {"name": "c", "expect": {"object": {"kind": "Gate"}}}
    return new("grapnel/v1", "Test", "t", spec={"cases": [{**usual, **case} for case in cases]})


@pytest.mark.parametrize("name, spec, annotations", [
    ("create", {"host": "a", "port": 80}, {}),
    ("list", {"hostPort": "b:1"}, {"annotations": {"hub.grapnel/spec.tls": "false"}})])
def test_recorded_requests_are_answered_by_the_server_and_offline(serve, name, spec, annotations):
    review = json.loads(recorded(f"gate-convert-{name}"))
    request = review["request"]
    original, = request["objects"]
    expected = {"uid": request["uid"], "result": {"status": "Success"}, "convertedObjects": [{
        "apiVersion": request["desiredAPIVersion"], "kind": "Gate", "spec": spec,
        "metadata": {**original["metadata"], **annotations}}]}
    assert call(serve(GATES).client, "POST", "/convert?timeout=30s", review)["response"] == expected
    assert answer(GATES, review) == expected


def test_the_shared_sample_passes():
    sample = Path(UPSTREAM or "/nonexistent", "samples/rules/conversion.yaml")
    if not sample.exists():
        pytest.skip("needs GRAPNEL_UPSTREAM_DATA")
    assert run("test", sample).stdout.endswith("1 passed, 0 failed\n")


def test_spokes_go_through_the_hub_and_each_carries_what_it_lacks():
    hub = gate("v1", spec=FULL, status={"ready": True, "peers": 2}, annotations={"theirs": "x"})
    alpha = convert(hub, "v1alpha1")
    assert (alpha["spec"], alpha["status"]) == ({**OLD, "limits": {"rate": 5}}, {"ready": True})
    assert alpha["metadata"]["annotations"] == {"theirs": "x", **carrying({
        "spec.tls": "false", "spec.routes": '[{"path":"/x"}]', "spec.limits.burst": "9", "status.peers": "2"})}

    beta = convert(alpha, "v1beta1")
    assert beta["spec"] == {"host": "a", "port": 80, "tls": False, "routes": [{"prefix": "/x"}]}
    assert beta["metadata"]["annotations"] == {"theirs": "x", **carrying({"spec.limits": '{"rate":5,"burst":9}'})}
    assert answer(GATES, conversion_review("v1", alpha, hub, beta))["convertedObjects"] == [hub] * 3
    assert answer(GATES, conversion_review("v1"))["convertedObjects"] == []


def test_an_absent_field_leaves_no_annotation_and_a_stale_one_does_not_bring_it_back():
    stale = gate("v1", spec={"host": "a", "port": 80}, annotations=carrying({"spec.tls": "false"}))
    assert convert(stale, "v1alpha1") == gate("v1alpha1", spec=OLD)


def test_a_map_that_held_only_lacked_fields_goes_and_comes_back_with_them(config):
    path = config(with_spoke(lacks=["spec.a.b.c", "spec.a.d", "spec.e"]))
    hub = gate("v1", spec={"a": {"b": {"c": 1}, "d": {}}})
    old = convert(hub, "v1alpha1", path)
    assert old == gate("v1alpha1", spec={}, annotations=carrying({"spec.a.b.c": "1", "spec.a.d": "{}"}))
    assert convert(old, "v1", path) == hub
    assert convert({**old, "spec": {"a": {"x": 2}}}, "v1", path)["spec"] == {"a": {"x": 2, "b": {"c": 1}, "d": {}}}
    assert convert({**old, "spec": {"a": 1}}, "v1", path)["spec"] == {"a": 1}


def test_a_value_that_is_too_deep_for_the_api_server_is_dropped(serve):
    deep = carrying({"spec.routes": "[" * 9999 + "]" * 9999})
    review = conversion_review("v1", gate("v1alpha1", spec={}, annotations=deep))
    assert call(serve(GATES).cap().client, "POST", "/convert", review)["response"]["convertedObjects"] == [
        gate("v1", spec={})]


@pytest.mark.parametrize("path, text", [
    ("spec.routes", "["), ("spec.routes", ""), ("spec.routes", '"x"'), ("spec.routes", '[{"other":1}]'),
    ("spec.host", '"other"'), ("metadata.name", '"other"')])
def test_an_annotation_can_set_only_lacked_fields_and_a_bad_one_fails_nothing(serve, path, text):
    server = serve(FOLDER)
    review = conversion_review("v1", gate("v1alpha1", spec=OLD,
                                          annotations=carrying({"spec.tls": "false", path: text})))
    assert call(server.client, "POST", "/convert", review)["response"]["convertedObjects"] == [
        gate("v1", spec={"host": "a", "port": 80, "tls": False})]
    assert server.total("grapnel_hook_results_total", phase="convert", result="warned") == 1


def test_a_path_that_cannot_be_a_key_has_a_hash_that_never_changes(config):
    path = config(with_spoke(lacks=["/spec/a.b", "spec.a.b", "spec." + "c" * 59]))
    hub = gate("v1", spec={"a.b": 1, "a": {"b": 2}, "c" * 59: 3})
    old = convert(hub, "v1alpha1", path)
    assert old["metadata"]["annotations"] == carrying({
        "e36adc748d33b9b5": "1", "spec.a.b": "2", "224b15f32b7a2f81": "3"})
    assert convert(old, "v1", path) == hub


def test_the_annotation_outweighs_what_to_hub_fills_in(config):
    path = config(with_spoke(lacks=["/spec/a.b"], toHub=[{"defaults": {"spec": {"a.b": 1}}}]))
    assert convert(gate("v1alpha1", spec={}), "v1", path)["spec"] == {"a.b": 1}
    for value in 0, None:
        hub = gate("v1", spec={"a.b": value})
        assert convert(convert(hub, "v1alpha1", path), "v1", path) == hub


def test_the_partial_objects_of_a_server_side_apply_convert():
    for fields in {}, {"metadata": {}}, {"spec": {}}:
        assert convert({"apiVersion": "example.com/v1alpha1", "kind": "Gate", **fields}, "v1beta1") == {
            "apiVersion": "example.com/v1beta1", "kind": "Gate", **fields}


def test_apply_merges_by_the_new_versions_schema(config):
    path = config(with_spoke(toHub=[{"apply": {"spec": {"limits": {"burst": 1}}}}]), definition())
    assert convert(gate("v1alpha1", spec={"limits": {"rate": 2}}), "v1", path)["spec"] == {
        "limits": {"rate": 2, "burst": 1}}
    path = config(with_spoke(toHub=[{"apply": {"spec": OLD}}]), definition())
    assert "not declared in schema" in failure(path, conversion_review("v1", gate("v1alpha1")))


def requesting(**fields):
    review = conversion_review("v1")
    review["request"].update(fields)
    return json.dumps(review)


def test_whatever_is_wrong_with_a_request_the_answer_is_a_failure(serve):
    server = serve(GATES).cap()
    for body, message in [
        ("", "read the ConversionReview"), ("{", "read the ConversionReview"), ("[]", "expected a ConversionReview"),
        (recorded("deployment-update"), "expected a ConversionReview of apiextensions.k8s.io/v1"),
        (requesting(uid=1), "no request.uid"), (requesting(desiredAPIVersion=""), "no request.desiredAPIVersion"),
        (requesting(objects={}), "must be a list"), (requesting(objects=[gate("v1"), 1]), "objects[1] must be"),
        (requesting(objects=[new("a.b/v1", "Door", "d")]), 'no Conversion for the kind "Door" in "a.b/v1"'),
        (requesting(objects=[gate("v1"), new("example.com/v1", "Door", "d")]), "Door d: it is not a Gate"),
        (requesting(objects=[gate("v9")]), '"v9" is neither the hub nor among the versions'),
        (requesting(objects=[gate("v1")], desiredAPIVersion="a.b/v1"), "not in the group example.com"),
        (requesting(objects=[gate("v1alpha1", "g", "n", spec={"hostPort": "a"})]),
         "conversion gates.example.com: Gate n/g: toHub of v1alpha1: mutation 1 (mergePatch)"),
        (json.dumps(conversion_review("v1alpha1", gate("v1", spec={"routes": [{"path": "x" * (256 << 10)}]}))),
         "Kubernetes allows 256 KiB"),
        (json.dumps(conversion_review("v1alpha1", gate("v1", spec={"limits": []}))), "goes through a list"),
    ]:
        reply = server.client.send("POST", "/convert", body)
        response = reply.json["response"]
        assert (reply.status, reply.json["kind"], response["result"]["status"]) == (200, "ConversionReview", "Failure")
        assert message in response["result"]["message"]
        assert response["uid"] == "u-1" or '"u-1"' not in body
    assert server.total("grapnel_hook_results_total", handler="conversions", rule="gates.example.com",
                        phase="convert", result="error") == 6


@pytest.mark.parametrize("patch, message", [
    ("{'metadata': {'name': 'h'}}", "changes metadata.name"), ("{'metadata': null}", "changes metadata.name"),
    ("{'metadata': {'finalizers': ['a']}}", "changes metadata.finalizers"), ("{'kind': 'Door'}", "changes kind"),
    ("{'metadata': {'labels': {'a': '!'}}}", "cannot be the value"), ("{'metadata': {'labels': 1}}", "not a map")])
def test_a_computed_change_to_metadata_is_an_error(config, patch, message):
    path = config(with_spoke(toHub=[{"mergePatch": "${%s}" % patch}]))
    assert message in failure(path, conversion_review("v1", gate("v1alpha1")))


def test_the_route_is_open_but_not_over_plain_http(serve):
    port = free_port()
    server = serve(GATES, "--admission-client-name=someone", f"--probe-listen=127.0.0.1:{port}")
    review = conversion_review("v1", gate("v1alpha1"))
    assert call(server.client, "POST", "/convert", review)["response"]["result"] == {"status": "Success"}
    assert Client(f"http://127.0.0.1:{port}").send("POST", "/convert", review).status == 404


def test_long_work_is_counted_once_and_ends_with_the_callers_timeout(serve, config):
    """The requests are small enough to start on an I/O thread."""
    costly = {"labels": {"n": "${size(object.spec.n.map(a, object.spec.n.filter(b, a == b)))}"}}
    server = serve(config(with_spoke(toHub=[costly])))
    objects = [gate("v1alpha1", f"g{i}", spec={"n": list(range(100))}) for i in range(100)]
    response = call(server.client, "POST", "/convert?timeout=30s", conversion_review("v1", *objects))["response"]
    assert [o["metadata"] for o in response["convertedObjects"]] == [
        {"name": f"g{i}", "labels": {"n": "100"}} for i in range(100)]
    assert server.total("grapnel_hook_results_total", phase="convert") == 1

    response = call(server.client, "POST", "/convert?timeout=1ms", conversion_review("v1", *objects))["response"]
    assert "the time that the caller allows ran out" in response["result"]["message"]


@pytest.mark.parametrize("document, message", [
    ({**conversion(), "metadata": {"name": "gates"}}, "has the name of its CRD"),
    ({**conversion(), "spec": None}, "spec"),
    (with_spec(hub=None), "hub"), (with_spec(hub="example.com/v1"), "without the group"),
    (with_spec(hub="v1beta1"), "v1beta1 is the hub"), (with_spec(versions=[{"name": "v2"}] * 2), "listed twice"),
    (with_spec(lookups=[]), "cannot have lookups"), (with_spec(effects=[]), "cannot have effects"),
    (with_spoke(tohub=[]), 'did you mean "toHub"'),
    (with_spoke(lacks=["spec.routes[*].a"]), "inside a list"), (with_spoke(lacks=["/spec/r/0/a"]), "inside a list"),
    (with_spoke(lacks=["metadata.labels"]), "every version has"), (with_spoke(lacks=["spec..a"]), "not a path"),
    (with_spoke(lacks=["spec.a.b", "spec.a"]), "spec.a overlaps spec.a.b"),
    (with_spoke(toHub=[{"labels": {"a": "${request.name}"}}]), "sees only object"),
    (with_spoke(toHub=[{"labels": {"a": "b"}, "when": "oldObject == null"}]), "sees only object"),
    (with_spoke(fromHub=[{"labels": {"a": "${namespaceObject.kind}"}}]), "sees only object"),
    (with_spoke(toHub=[{"labels": {"a": "${string(time.now())}"}}]), "time"),
    (with_spoke(toHub=[{"ownerReference": {"apiVersion": "v1", "kind": "Pod", "name": "p"}}]), "cannot change owners"),
    (with_spoke(toHub=[{"apply": {"spec": {}}}]), "add the CRD to the configuration"),
    (with_spoke(toHub=[{"mergePatch": {"metadata": {"name": "a"}}}]), "cannot change metadata.name"),
    (with_spoke(toHub=[{"mergePatch": {"apiVersion": "a"}}]), "grapnel sets apiVersion")])
def test_a_mistake_is_reported_at_load(config, document, message):
    assert message in run("check", "-c", config(document), status=2).stderr


def test_a_kind_has_one_conversion(config):
    assert "already defined" in run("check", "-c", config(conversion(), conversion()), status=2).stderr
    other = {**conversion(), "metadata": {"name": "doors.example.com"}}
    assert "for this kind too" in run("check", "-c", config(conversion(), other), status=2).stderr


@pytest.mark.parametrize("document, warning", [
    (with_spoke(toHub=[{"labels": {"a": "${object.spec.host}"}}]), "host"),
    (with_spoke(fromHub=[{"labels": {"a": "${object.spec.hostPort}"}}]), "hostPort"),
    (with_spoke(toHub=[{"mergePatch": {"spec": OLD}}]), "hostPort"),
    (with_spoke(fromHub=[{"mergePatch": {"spec": {"tls": True}}}]), "tls"),
    (with_spoke(toHub=[{"mergePatch": {"spec": {"port": "${object.spec.hostPort}"}}}]), "port"),
    (with_spoke(lacks=["spec.tsl"]), "did you mean tls"), (with_spoke(lacks=["spec.routes.path"]), "list"),
    (with_spoke(name="v2"), "no version v2"),
    ({**conversion(), "metadata": {"name": "gate.example.com"}}, "is named gates.example.com")])
def test_types_are_checked_by_version(config, document, warning):
    line, = run("check", "-c", config(document), "--crds", FOLDER / "crd.yaml").stderr.splitlines()
    assert warning in line.partition("warning: ")[2]


def test_a_sound_conversion_has_no_warning():
    done = run("check", "--strict", "-c", FOLDER)
    assert (done.stdout, done.stderr) == ("ok: 0 handlers, 0 rules, 1 conversion\n", "")


def test_cases_pass(config):
    carried = carrying({"spec.tls": " false "})
    path = config(conversion(), definition(), suite(
        {"object": gate("v1", spec=FULL), "convertTo": "v1alpha1", "expect": {"object": {"spec": {"tls": None}}}},
        {"object": gate("v1alpha1", spec=OLD, annotations=carried), "convertTo": "v1beta1",
         "expect": {"object": {"spec": {"tls": False}}}},
        {"object": gate("v1alpha1", spec={"hostPort": "a"}), "convertTo": "v1", "expect": {"error": "toHub"}}))
    assert run("test", path).stdout.endswith("3 passed, 0 failed\n")


@pytest.mark.parametrize("document, case, message", [
    (conversion(), {"expect": {"object": {"spec": {"hostPort": None}}}}, 'expected null, got "a:80"'),
    (conversion(), {"expect": {"error": "no"}}, "error: expected"),
    (conversion(), {"convertTo": "v3"}, "neither the hub"),
    (conversion(), {"object": new("a.b/v1", "Door", "d")}, "no Conversion"),
    (conversion(), {"object": gate("v1", spec={"host": "a:1", "port": 2})}, "converting back changes the input"),
    (conversion(), {"object": gate("v1", spec={"host": "a:b", "port": 2})}, "converting back failed"),
    (with_spoke(), {}, "the result does not fit v1alpha1")])
def test_cases_fail(config, document, case, message):
    path = config(document, definition(), suite({"object": gate("v1", spec=FULL), "convertTo": "v1alpha1", **case}))
    assert message in run("test", path, status=1).stdout


@pytest.mark.parametrize("case, message", [
    ({}, "needs an object"), ({"object": gate("v1"), "oldObject": gate("v1")}, "oldObject has no part"),
    ({"object": gate("v1"), "expect": {"allowed": True}}, "allowed has no part")])
def test_a_case_cannot_mix_conversion_and_admission(config, case, message):
    assert message in run("test", config(conversion(), suite({"convertTo": "v1beta1", **case})), status=2).stderr


@pytest.mark.parametrize("flags, verbs", [((), ["get", "patch"]), (("--cert-manager",), ["get"])])
def test_the_manifests_never_hold_the_crd_and_grant_rights_only_to_it(flags, verbs):
    done = run("manifests", "-c", FOLDER, *flags)
    objects = {o["kind"]: o for o in load_yaml(done.stdout)}
    assert "CustomResourceDefinition" not in objects and "--crd gates.example.com" in done.stderr
    assert [r for r in objects["ClusterRole"]["rules"] if r["apiGroups"] == ["apiextensions.k8s.io"]] == [{
        "apiGroups": ["apiextensions.k8s.io"], "resources": ["customresourcedefinitions"],
        "resourceNames": ["gates.example.com"], "verbs": verbs}]
    assert load_yaml(objects["ConfigMap"]["data"]["config.yaml"]) == [definition(), conversion()]


def test_an_install_with_no_conversion_has_nothing_to_do_with_crds(config):
    path = config(rule("r", on("pods"), {"labels": {"a": "b"}}))
    assert "customresourcedefinitions" not in run("manifests", "-c", path).stdout
    assert "no Conversion of that name" in run("manifests", "-c", path, "--crd", "r", status=2).stderr


@pytest.mark.parametrize("version, expect, text", [
    ("v1", {"object": {}}, "the object is in v1 already"),
    ("v1alpha1", {"object": {"a": 1}, "error": "e"}, "an object or an error, and not both")])
def test_a_case_that_would_check_nothing_is_refused(config, version, expect, text):
    case = {"name": "c", "object": {"apiVersion": "example.com/v1", "kind": "Gate"}, "convertTo": version,
            "expect": expect}
    path = config({"apiVersion": "grapnel/v1", "kind": "Test", "metadata": {"name": "t"}, "spec": {"cases": [case]}})
    assert text in run("test", path, status=2).stderr
