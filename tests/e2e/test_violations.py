"""What admission leaves behind: counts, log lines, and the annotation that names who changed an object."""
import json

import pytest

from harness.base import eventually
from harness.cluster import Cluster, new
from harness.grapnel import Install, on, patch_of, rule, run
from harness.reviews import review, widget

WIDGETS = on("widgets", group="shop.example.com")
RESULTS = "grapnel_hook_results_total"


def failing(name, *actions, target=WIDGETS, expression="false", **spec):
    return rule(name, target, validations=[{"expression": expression, "message": f"{name} objects"}],
                validationActions=list(actions), **spec)


def lines(server, message="violation"):
    return [line for line in server.events() if line["msg"] == message]


def results(server, name):
    return {result: count for result in ("ok", "denied", "error", "warned", "audited", "excepted")
            if (count := server.total(RESULTS, rule=name, result=result))}


def test_each_action_is_counted_and_logged(serve, config):
    server = serve(config(failing("deny", "Deny", "Audit"), failing("warn", "Warn", "Audit"), failing("audit", "Audit"),
                          failing("pass", "Deny", expression="true")), "--log-format=json")
    server.client.send("POST", "/validate", review(widget('a\n"b'), userInfo={"username": "ada"}))
    assert [results(server, name) for name in ("deny", "warn", "audit", "pass")] == [
        {"denied": 1}, {"warned": 1}, {"audited": 1}, {"ok": 1}]
    assert [{k: v for k, v in line.items() if k not in ("time", "msg")} for line in lines(server)] == [
        {"level": "info", "in": f"rule {name}", "rule": name, "actions": actions, "operation": "CREATE",
         "resource": "widgets", "namespace": "shop", "name": 'a\n"b', "user": "ada", "message": f"{name} objects"}
        for name, actions in [("audit", "Audit"), ("deny", "Deny,Audit"), ("warn", "Warn,Audit")]]


def test_a_line_names_a_generated_object_and_a_dry_run(serve, config):
    server = serve(config(failing("r", "Warn")), "--log-format=json")
    server.client.send("POST", "/validate", review(widget("", generateName="web-"), dryRun=True))
    assert [(line["name"], line["dry_run"]) for line in lines(server)] == [("web-", "true")]


def test_a_review_that_moves_to_another_thread_counts_once(cluster, namespace, install):
    lookups = [{"name": "c", "apiVersion": "v1", "kind": "ConfigMap", "objectName": "absent", "optional": True}]
    server = install(failing("a", "Warn"), failing("b", "Audit", expression="lookups.c != null", lookups=lookups)
                     ).serve("--log-format=json", "--lookup-ttl=0")
    cluster.create(widget(namespace=namespace))
    assert [(line["rule"], line["user"]) for line in lines(server)] == [("a", "admin"), ("b", "admin")]
    assert (results(server, "a"), results(server, "b")) == ({"warned": 1}, {"audited": 1})


def test_a_message_that_could_quote_a_secret_is_not_logged(cluster, namespace, install):
    cluster.create(new("v1", "Secret", "s", namespace, stringData={"k": "hunter2"}))
    lookups = [{"name": "s", "apiVersion": "v1", "kind": "Secret", "objectName": "s"}]
    server = install(
        rule("judges", on("secrets"), validations=[{"expression": "false", "messageExpression": "object.data.k"}]),
        rule("reads", WIDGETS, lookups=lookups,
             validations=[{"expression": "false", "messageExpression": "lookups.s.data.k"}]),
        failing("errs", "Deny", expression="int(object.spec.k) == 1"),
        flags=["--calls"]).start("--log-format=json", "--admission-client-name=admin")
    caller = server.caller(cluster.token)
    secret = new("v1", "Secret", "t", namespace, data={"k": "aHVudGVyMg=="})
    for body in review(secret, resource="secrets"), review(widget(namespace=namespace, spec={"k": "hunter2"})):
        assert "aHVudGVyMg" in caller.send("POST", "/validate", body).json["response"]["status"]["message"]
    assert [line["rule"] for line in lines(server)] == ["judges", "reads"]
    assert [line["rule"] for line in lines(server, "admission failed")] == ["errs"]
    assert "hunter2" not in server.log and "aHVudGVyMg" not in server.log


def test_a_flood_is_counted_whole_and_logged_in_part(serve, config):
    server = serve(config(*(failing(f"r{i}", "Audit") for i in range(500))), "--log-format=json").cap()
    server.client.send("POST", "/validate", review(widget()))
    assert server.total(RESULTS, result="audited") == 500 and 100 <= len(lines(server)) < 500

    def is_told():
        server.client.send("POST", "/validate", review(widget()))
        return lines(server, "too many violations to log")
    assert int(eventually(is_told)[0]["dropped"]) > 0


def test_a_simulation_logs_nothing(config):
    done = run("try", "-c", config(failing("r", "Warn")), "-", stdin=json.dumps(widget()))
    assert "rule r: r objects" in done.stdout and "violation" not in done.stderr


def replacing(item):
    return {"listItem": {"list": "spec.l", "key": "name", "item": item, "ifPresent": "Replace"}}


@pytest.mark.parametrize("mutations, expected", [
    ([{"labels": {"a": "b"}}], "rule r0"),
    ([{"labels": {"has": "it"}}], None),
    ([{"labels": {"a": "b"}}, {"labels": {"a": "b"}}, {"labels": {"has": "it"}}], "rule r0"),
    ([{"labels": {"a": "b"}}, {"labels": {"a": "c"}}], "rule r0, rule r1"),
    ([{"labels": {"a": "b"}}, {"labels": {"a": None}}], None),
    ([{"defaults": {"spec": {"n": 2}}}, {"defaults": {"spec": {"empty": {}}}}], "rule r1"),
    ([{"mergePatch": {"spec": {"n": 1.0}}}, {"mergePatch": {"spec": {"n": None}}}], "rule r1"),
    ([replacing({"v": 1, "name": "x"}), replacing({"v": 2, "name": "x"})], "rule r1"),
    ([{"forEach": {"list": "spec.l", "mutations": [{"defaults": {key: 5}}]}} for key in "vw"], "rule r1"),
    ([{"jsonPatch": [{"op": "test", "path": "/spec/n", "value": 1}]},
      {"jsonPatch": [{"op": "move", "from": "/spec/l/0", "path": "/spec/l/-"}]}], "rule r1"),
    ([{"mergePatch": "${{'spec': {'n': 1}}}"}, {"mergePatch": "${{'spec': {'other': 1}}}"}], "rule r1"),
])
def test_a_patch_names_the_rules_that_changed_the_object(config, mutations, expected):
    rules = config(*(rule(f"r{i}", WIDGETS, mutation) for i, mutation in enumerate(mutations)))
    obj = widget(labels={"has": "it"}, spec={"n": 1, "l": [{"name": "x", "v": 1}, {"name": "y", "v": 1}]})
    answer = json.loads(run("review", "-c", rules, "mutate", "-", stdin=review(obj)).stdout)
    assert answer["response"].get("auditAnnotations") == (expected and {"mutated-by": expected})
    assert bool(patch_of(answer)) == bool(expected)


def named_as_mutators(config, rules, text):
    """Another rule, which always patches, comes last."""
    answer = run("review", "-c", config(*rules), "mutate", "-", stdin=text).stdout
    return json.loads(answer)["response"]["auditAnnotations"]["mutated-by"].split(", ")[:-1]


@pytest.mark.parametrize("mutations, is_named", [
    ([{"labels": {"a": "b"}}, {"annotations": {"a": None}}], True),
    ([{"labels": {"has": "it", "absent": None}}, {"defaults": {"spec": {"n": 2}}}], False),
    ([{"labels": {"has": None}}], True),
    ([{"labels": {"a": "b"}}, {"labels": {"a": None}}], False),
    ([{"labels": {"a": "b"}}, {"labels": {"${'a'}": None}}], False),
    ([{"mergePatch": {"spec": {"n": None}}}, {"defaults": {"spec": {"n": 1}}}], False),
    ([{"mergePatch": {"spec": {"absent": None, "l": [{"name": "x", "v": 1}]}}}], False),
    ([{"mergePatch": {"spec": {"n": {}}}}], True),
    ([{"labels": {"a": "b"}}, {"jsonPatch": [{"op": "remove", "path": "/metadata/labels/a"}]}], False),
    ([{"listItem": {"list": "spec.l", "key": "name", "item": {"name": "x", "v": 1}, "ifPresent": "Merge"}}], False),
    ([{"listItem": {"list": "spec.l", "key": "name", "item": {"name": "x", "v": 2}, "ifPresent": "Merge"}}], True),
    ([{"forEach": {"list": ["spec.l"] * 2, "as": "i", "mutations": [{"mergePatch": {"v": "${-i.v}"}}]}}], False),
    ([{"listItem": {"list": "spec.absent", "item": 1}}], True),
    ([{"forEach": {"list": "spec.l", "mutations": [{"mergePatch": {"v": v}} for v in (2, 1)]}}], False),
    ([{"forEach": {"list": "spec.l", "mutations": [{"mergePatch": {"v": v}}]}} for v in (2, 1)], False),
])
def test_a_rule_is_named_by_the_sum_of_its_mutations(config, mutations, is_named):
    rules = rule("a", WIDGETS, *mutations), rule("z", WIDGETS, {"labels": {"last": "one"}})
    obj = widget(labels={"has": "it"}, spec={"n": 1, "l": [{"name": "x", "v": 1}]})
    assert named_as_mutators(config, rules, review(obj)) == ["rule a"] * is_named


def test_an_item_is_replaced_by_one_that_differs_only_for_expressions(config):
    rules = rule("a", WIDGETS, replacing({"name": "x", "v": 1})), rule("z", WIDGETS, {"labels": {
        "next": "${object.spec.l[0].v + 1}"}})
    assert named_as_mutators(config, rules, review(widget(spec={"l": [{"name": "x", "v": 1.0}]}))) == []


def test_a_rule_whose_change_to_an_immutable_field_was_left_out_is_not_named(config):
    rules = (rule("a", on("configmaps"), {"mergePatch": {"data": {"k": "new"}}}),
             rule("z", on("configmaps"), {"labels": {"last": "one"}}))
    for immutable, named in (True, []), (False, ["rule a"]):
        obj = new("v1", "ConfigMap", "c", "default", data={"k": "old"}, immutable=immutable)
        assert named_as_mutators(config, rules, review(obj, obj, "configmaps")) == named


def test_a_rule_whose_change_was_left_out_of_a_release_is_not_named(config):
    rules = (rule("a", WIDGETS, {"labels": {"a": "b"}}),
             rule("z", WIDGETS, {"listItem": {"list": "metadata.finalizers", "item": "example.com/hold"}}))
    old, released = widget(), widget()
    old["metadata"]["finalizers"] = ["example.com/hold"]
    assert named_as_mutators(config, rules, review(released, old)) == []


def test_a_rule_whose_change_was_undone_by_its_failure_is_not_named(config):
    broken = rule("a", WIDGETS, {"labels": {"x": "y"}}, {"labels": {"z": "${object.spec.absent}"}},
                  failurePolicy="Ignore")
    answer = run("review", "-c", config(broken, rule("b", WIDGETS, {"labels": {"a": "b"}})), "mutate", "-",
                 stdin=review(widget())).stdout
    assert json.loads(answer)["response"]["auditAnnotations"] == {"mutated-by": "rule b"}


def test_the_annotation_reaches_the_api_servers_audit_log(tmp_path, cleanup):
    policy, log = tmp_path / "policy.json", tmp_path / "audit.log"
    policy.write_text(json.dumps({"apiVersion": "audit.k8s.io/v1", "kind": "Policy", "rules": [
        {"level": "Metadata", "verbs": ["create"], "resources": [{"resources": ["configmaps"]}]}]}))
    cluster = Cluster(tmp_path / "cluster", [f"--audit-policy-file={policy}", f"--audit-log-path={log}"])
    cleanup.callback(cluster.stop)
    setup = Install(cluster.wait(), tmp_path, [
        rule(name, on("configmaps"), {"labels": {label: "yes"}})
        for name, label in [("first", "a"), ("idle", "a"), ("long." + "x" * 58, "b")]])
    cleanup.callback(setup.close)
    setup.serve()
    cluster.create(new("v1", "ConfigMap", "seen", "default"))

    def annotations():
        events = [json.loads(line) for line in log.read_text().splitlines() if line.endswith("}")]
        return [e["annotations"] for e in events if e["stage"] == "ResponseComplete" and
                e["objectRef"].get("name") == "seen"]
    webhook = next(r for r in setup.registrations if r["kind"].startswith("Mutating"))["webhooks"][0]["name"]
    assert eventually(annotations)[0][f"{webhook}/mutated-by"] == "rule first, rule long." + "x" * 58
