"""try, test and eval, and the examples."""
import json
import xml.etree.ElementTree as xml

import pytest

from harness.base import ROOT
from harness.cluster import new, pod
from harness.grapnel import on, patch_of, rule, run
from harness.reviews import recorded

EXAMPLES = ROOT / "deploy/examples"


def test_the_examples_pass_their_cases():
    assert run("test", EXAMPLES).stdout.endswith("34 passed, 0 failed\n")
    subfolder, cluster, site = run("check", "--strict", "-c", EXAMPLES).stderr.splitlines()
    assert "controllers: note: this subfolder is skipped" in subfolder
    assert "note: the kind Cluster" in cluster and "note: the resource sites" in site


def test_twenty_rules_run():
    def answer(phase, text, status=0):
        return json.loads(run("review", "-c", ROOT / "tests/bench/rules/twenty.yaml", phase, "-", stdin=text,
                              status=status).stdout)
    assert len(patch_of(answer("mutate", recorded("pod-create-mutating")))) == 8
    answer("validate", recorded("pod-create-validating"))
    denial = answer("validate",
                    recorded("pod-create-validating").replace("512Mi", "9Gi").replace(":3.1.9", ":latest"), 1)
    assert denial["response"]["status"]["message"] == (
        "rule l-no-latest: pin each image; rule r-memory-cap: at most 8Gi a container")


def test_try_takes_lists_and_stand_ins(tmp_path):
    (tmp_path / "ns.json").write_text(json.dumps(new("v1", "Namespace", "shop", labels={"example.com/a": "b"})))
    manifests = "\ufeff---\r\n---\r\n" + json.dumps({"apiVersion": "v1", "kind": "List",
                                                     "items": [pod("p", "shop"), pod("q", None)]})
    words = ("try", "-c", EXAMPLES / "namespace-labels.yaml", "-c", EXAMPLES / "registry-allow-list.yaml",
             "--resources", tmp_path, "-")
    text = run(*words, stdin=manifests, status=1).stdout
    assert "Pod shop/p: DENIED\n  rule namespace-labels: changes it" in text and "+     example.com/a: b" in text
    assert "rule registry-allow-list: not from an allowed registry: app:1" in text
    assert [r["name"] for r in json.loads(run(*words, "-o", "json", stdin=manifests,
                                              status=1).stdout)] == ["Pod shop/p", "Pod default/q"]


def test_a_failing_case_says_why(tmp_path):
    (tmp_path / "t.yaml").write_text((EXAMPLES / "default-resources.yaml").read_text().replace('"2", memory: 64Mi',
                                                                                               '"2", memory: <1'))
    done = run("test", tmp_path / "t.yaml", "--junit", tmp_path / "j.xml", status=1)
    why = 'object.spec.containers[0].resources.requests.memory: expected "<1", got "64Mi"'
    assert why in done.stdout and why in xml.parse(tmp_path / "j.xml").find("testcase/failure").text


def test_a_null_object_in_a_case_is_an_absent_one(config):
    tell = rule("tell", on("pods", operations=["*"]),
                validations=[{"expression": "false", "messageExpression": "request.operation"}])
    cases = [{"name": verb, "object": None, "oldObject": None, side: pod("p", "a"), "expect": {"message": verb}}
             for verb, side in (("CREATE", "object"), ("DELETE", "oldObject"))]
    assert "2 passed" in run("test", config(tell, new("grapnel/v1", "Test", "t", spec={"cases": cases}))).stdout


def test_eval():
    assert json.loads(run("eval", "object.l.map(x, x * 2)", "--object", "-", stdin="l: [1, 2]").stdout) == [2, 4]
    assert "division by zero" in run("eval", "1 / 0", status=1).stderr
    assert run("eval", "1 + objct", status=2).stderr.endswith("    1 + objct\n        ^\n")


CREATE = {"create": new("v1", "ConfigMap", "${variables.v}")}
SECRET = [{"name": "s", "apiVersion": "v1", "kind": "Secret", "objectName": "s"}]


@pytest.mark.parametrize("spec, status, message", [
    ({"variables": [{"name": "v", "expression": "request.name"}], "effects": [CREATE]}, 2, "cannot use request"),
    ({"variables": [{"name": "v", "expression": "variables.v"}], "effects": [CREATE]}, 2, "depends on itself"),
    ({"effects": [CREATE]}, 2, "unknown name variables.v"),
    ({"mutations": [{"mergePatch": {"status": {"a": 1}}}]}, 0, "drops a status"),
    ({"mutations": [{"mergePatch": {"spec": {"a": 1}}}]}, 0, "stored Pod's spec"),
    ({"validations": [{"expression": "object.spec.replicas < 5"}]}, 0, "/scale"),
    ({"lookups": SECRET, "validations": [{"expression": "has(lookups.s.data)"}]}, 0, "--admission-client-name"),
])
def test_check(config, spec, status, message):
    assert message in run("check", "-c", config(rule("r", [on("pods"), on("deployments", group="apps")], **spec)),
                          status=status).stderr
