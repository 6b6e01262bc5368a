"""Rules with expressions and effects, behind a real API server."""
import json

import pytest

from harness.base import eventually
from harness.capi import PAUSED, conditions
from harness.cluster import ApiError, new, owner
from harness.grapnel import on, rule
from harness.reviews import review, widget

pytestmark = pytest.mark.controllers

WIDGETS = on("widgets", group="shop.example.com")
ENV = {"create": new("v1", "ConfigMap", "${object.metadata.name}-env", data={"n": "${string(object.spec.n)}"})}
EXPRESSIONS = """
object.spec.n == 3 && object.spec.n < 3.5 && object.spec.f == 0.5
object.spec.absent == 1 || true
object.spec.absent == 1
object.spec.n / 0 == 1
object.spec.n + 9223372036854775807 > 0
!has(object.spec.absent) && object.spec.?absent.?x.orValue(4) == 4
object.spec.l.exists_one(x, x > 2) && object.spec.l.all(i, x, x == i + 1)
object.spec.l.sum() == 6 && object.spec.l.isSorted() && object.spec.l.max() == 3
object.spec.l.transformList(i, x, x > 1, x * 2) == [4, 6]
object.spec.l[3] == 1
sets.contains(object.spec.l, [1, 3]) && !sets.intersects(object.spec.l, [7])
object.spec.s.size() == 8 && object.spec.s.indexOf('b') == 2 && object.spec.s.upperAscii() == 'éAB-12-3'
object.spec.s.findAll('[0-9]+') == ['12', '3'] && object.spec.s.matches('^é')
object.spec.s.matches('^ab')
'%s=%d'.format([object.spec.s, object.spec.n]).split('=')[1] == '3'
quantity('1.5Gi').isGreaterThan(quantity('1500M')) && quantity('50k').add(20).asInteger() == 50020
quantity(object.spec.s).isInteger()
isQuantity('1K')
url('https://u@a.example:80/b c?x=1&x=2').getEscapedPath() == '/b%20c' && url('/?x=1&x=2').getQuery()['x'] == ['1', '2']
url('https://[::1]:80/').getHostname() == '::1' && !isURL('../a')
cidr('10.1.2.3/8').containsIP('10.9.9.9') && string(cidr('10.1.2.3/8').masked()) == '10.0.0.0/8'
isIP('::ffff:c0a8:1')
timestamp('2024-03-31T01:30:00Z').getHours('Europe/Berlin') == 3 && duration('90m') > duration('1h')
request.operation == 'CREATE' && oldObject == null && namespaceObject.metadata.name == request.namespace
""".strip().splitlines()


def test_verdicts_agree_with_the_api_servers_own(cluster, namespace, install, cleanup):
    api = "admissionregistration.k8s.io/v1"
    rules = [rule(f"e{i}", WIDGETS, validations=[{"expression": e}], validationActions=["Warn"], failurePolicy="Ignore")
             for i, e in enumerate(EXPRESSIONS)]
    policy = {"matchConstraints": {"resourceRules": [WIDGETS]}, "validations": [
        {"expression": e, "message": f"e{i}:"} for i, e in enumerate(EXPRESSIONS)]}
    for obj in (new(api, "ValidatingAdmissionPolicy", "p", spec=policy),
                new(api, "ValidatingAdmissionPolicyBinding", "p",
                    spec={"policyName": "p", "validationActions": ["Warn"]})):
        cleanup.callback(cluster.delete, cluster.create(obj))
    obj = widget("w", namespace, {"n": 3, "f": 0.5, "l": [1, 2, 3], "s": "éab-12-3"})
    theirs = eventually(lambda: cluster.create(obj, dry_run=True) and cluster.warnings)
    ours = json.loads(install(*rules).run("review", "validate", "-", stdin=review(obj)).stdout)["response"]["warnings"]

    def verdict(warnings, false, error):
        return "false" if any(false in w for w in warnings) else "error" if any(error in w
                                                                                for w in warnings) else "true"
    expected = [verdict(theirs, f" e{i}:", f"'{e}' resulted in error") for i, e in enumerate(EXPRESSIONS)]
    assert [verdict(ours, f"e{i}: failed", f"e{i} was skipped") for i in range(len(rules))] == expected
    assert (expected.count("error"), expected.count("false")) == (5, 3)


def test_validations(cluster, namespace, install):
    held = cluster.create(widget("held", namespace, {"n": 9}, finalizers=["example.com/x"]))
    cap = [{"expression": "object.spec.?replicas.orValue(0) <= 5", "message": "at most 5"}]
    setup = install(
        rule("cap", on("deployments", "deployments/scale", group="apps"), validations=cap),
        rule("small", WIDGETS, {"labels": {"name": "${object.metadata.name}"}}, validations=[
            {"expression": "object.spec.n < 5", "messageExpression": "'n is ' + string(object.spec.n)",
             "reason": "Forbidden"},
            {"expression": "object.spec.n < 8"}]),
        rule("audited", WIDGETS, validations=[{"expression": "false", "message": "noted"}],
             validationActions=["Audit"]))
    server = setup.serve()
    cluster.kubectl("create", "deployment", "d", "--image=app:1", "-n", namespace)
    assert "at most 5" in cluster.kubectl("scale", "deployment/d", "--replicas=9", "-n", namespace, check=False).stderr
    with pytest.raises(ApiError, match=r"^403.*n is 9; rule small: failed expression: object.spec.n \\u003c 8"):
        cluster.create(widget("w", namespace, {"n": 9}))
    with pytest.raises(ApiError, match="rule small: .*no such key: name"):
        cluster.create({**widget(), "metadata": {"generateName": "web-", "namespace": namespace}})
    with pytest.raises(ApiError, match="rule small: .*cannot be the value of label name"):
        cluster.create(widget("w" * 64, namespace, {"n": 1}))
    assert server.client.send("POST", "/validate",
                              review(held)).json["response"]["auditAnnotations"] == {"audited": "noted"}
    audit = setup.run("sweep", "--audit", "-o", "json", "--kubeconfig", cluster.admin_kubeconfig, status=1).stdout
    assert [f["by"] for f in json.loads(audit) if f["name"] == "held"] == ["rule audited", "rule small"]
    cluster.delete(held)
    with pytest.raises(ApiError):
        cluster.patch(held, {"metadata": {"finalizers": None}, "spec": {"n": 10}})
    cluster.set_metadata(held, finalizers=None)


def test_a_created_objects_whole_life(cluster, namespace, install):
    install(rule("env", WIDGETS, match={"objectSelector": {"matchLabels": {"env": "on"}}}, effects=[ENV]),
            rule("deny", WIDGETS, validations=[{"expression": "object.metadata.name != 'denied'"}])).serve("--resync=0")
    child = new("v1", "ConfigMap", "w-env", namespace)
    cluster.create(widget("rehearsed", namespace, {"n": 1}, labels={"env": "on"}), dry_run=True)
    with pytest.raises(ApiError):
        cluster.create(widget("denied", namespace, {"n": 1}, labels={"env": "on"}))
    trigger = cluster.create(widget("w", namespace, {"n": 1}, labels={"env": "on"}))
    made = eventually(lambda: cluster.get(child))["metadata"]
    assert made["ownerReferences"] == [owner(
        trigger)] and made["labels"]["grapnel/trigger"] == trigger["metadata"]["uid"]
    for disturb, n in [(lambda: cluster.patch(trigger, {"spec": {"n": 2}}), "2"),
                       (lambda: cluster.patch(child, {"data": {"n": "edited"}}), "2"),
                       (lambda: cluster.delete(child), "2")]:
        disturb()
        eventually(lambda: (cluster.get(child) or {}).get("data") == {"n": n})
    assert {c["metadata"]["name"] for c in cluster.list("v1", "ConfigMap", namespace)} - {"kube-root-ca.crt"} == {
        "w-env"}
    cluster.set_metadata(trigger, labels=None)
    eventually(lambda: not cluster.get(child))


def test_what_effects_leave_alone(cluster, namespace, install, proxy):
    far = cluster.namespace()
    setup = install(rule("env", WIDGETS, effects=[ENV, {"create": new("v1", "Secret", "s", far, stringData={"a": "b"}),
                                                        "sync": "Once"}]),
                    via=proxy)
    trigger, child = cluster.create(widget("w", namespace, {"n": 1})), new("v1", "ConfigMap", "w-env", namespace)

    def squat(request, _):
        if request.method == "PATCH" and "configmaps" in request.path:
            proxy.fault = None
            cluster.create({**child, "data": {"n": "theirs"}})
    proxy.fault = squat
    setup.reconcile(trigger, status=1)
    assert "is not this rule's" in setup.reconcile(trigger, status=1)["message"]
    assert cluster.get(child)["data"] == {"n": "theirs"}
    cluster.delete(child)
    setup.reconcile(trigger)
    secret = cluster.patch(new("v1", "Secret", "s", far), {"data": None})
    assert setup.reconcile(trigger)["actions"] == [] and "ownerReferences" not in secret["metadata"]
    cluster.patch(trigger, {"spec": {"n": None}})
    assert "no such key: n" in setup.reconcile(trigger, status=1)["message"] and cluster.get(child)
    cluster.set_metadata(trigger, annotations={PAUSED: ""})
    assert setup.reconcile(trigger)["message"] == "paused"
    cluster.delete(trigger)
    setup.run("sweep")
    assert not cluster.get(secret)


def test_once_keeps_the_users_data_when_the_trigger_is_made_anew(cluster, namespace, install):
    secret = new("v1", "Secret", "s", namespace, stringData={"port": "${object.spec.n}", "blank": ""})
    setup = install(rule("r", WIDGETS, effects=[{"create": secret, "sync": "Once"}]))
    trigger = cluster.create(widget("w", namespace, {"n": 5}))
    setup.reconcile(trigger)
    assert cluster.get(secret)["data"] == {"port": "NQ==", "blank": ""}
    cluster.patch(secret, {"data": {"port": "Nw=="}})
    cluster.kubectl("delete", "widget/w", "-n", namespace, "--cascade=orphan")
    trigger = cluster.create(widget("w", namespace, {"n": 6}))
    setup.reconcile(trigger)
    stored = cluster.get(secret)
    assert (stored["data"]["port"], stored["metadata"]["ownerReferences"]) == ("Nw==", [owner(trigger)])


@pytest.mark.parametrize("edit", [{"podSelector": {"matchLabels": {"none": "at-all"}}},
                                  {"ingress": [{"from": [{"podSelector": {}, "namespaceSelector": {}}]}]}])
def test_an_addition_to_a_created_object_is_put_right(cluster, namespace, install, edit):
    policy = new("networking.k8s.io/v1", "NetworkPolicy", "p", namespace,
                 spec={"podSelector": {}, "ingress": [{"from": [{"podSelector": {}}]}]})
    setup, trigger = install(rule("r", WIDGETS, effects=[{"create": policy}])), cluster.create(widget("w", namespace))
    setup.reconcile(trigger)
    wanted = cluster.set_metadata(policy, annotations={"theirs": "x"})["spec"]
    assert setup.reconcile(trigger)["actions"] == []
    cluster.patch(policy, {"spec": edit})
    setup.reconcile(trigger)
    assert cluster.get(policy)["spec"] == wanted and setup.reconcile(trigger)["actions"] == []


@pytest.mark.parametrize("spec, message", [
    ({"matchConditions": [{"expression": "!has(object.metadata.labels)"}],
      "effects": [ENV, {"mutate": [{"labels": {"done": "yes"}}]}]}, "would remove the ConfigMap"),
    ({"lookups": [{"name": "all", "apiVersion": "v1", "kind": "ConfigMap", "labelSelector": "${{'a': 'b'}}"}],
      "effects": [{**ENV, "when": "size(lookups.all) >= 0"}]}, "a map with matchLabels"),
    ({"effects": [{"create": new("v1", "Secret", "s", stringData={"a": "${object.spec}"})}]}, "must be text"),
])
def test_effects_that_cannot_be_meant_write_nothing(cluster, namespace, install, spec, message):
    answer = install(rule("r", WIDGETS, **spec)).reconcile(cluster.create(widget("w", namespace, {"n": 1})), status=1)
    assert message in answer["message"] and not answer["actions"]


def test_mutate_has_the_right_to_write_a_status(cluster, namespace, install):
    trigger = cluster.create(widget("w", namespace))
    install(rule("r", WIDGETS, effects=[{"mutate": [{"mergePatch": {"status": {"seen": True}}}]}])).reconcile(trigger)
    assert cluster.get(trigger)["status"] == {"seen": True}


def test_no_rule_holds_an_object_that_is_being_deleted(cluster, namespace, install):
    hold = {"listItem": {"list": "metadata.finalizers", "item": "example.com/x"}}
    install(rule("r", WIDGETS, hold, validations=[{"expression": "!has(object.metadata.deletionTimestamp) || "
                                                                 "has(object.spec.n)"}])).serve()
    for name, spec in ("typed", {"optional": {"text": ""}}), ("edited", {"n": 1}):
        held = cluster.create(widget(name, namespace))
        cluster.delete(held)
        cluster.patch(held, {"metadata": {"finalizers": None}, "spec": spec})
        assert not cluster.get(held)


def test_mutate_waits_for_an_owner_and_conditions_follow_lookups(cluster, namespace, install):
    found = {"status": "${size(lookups.teams) > 0}", "reason": "Checked"}
    setup = install(rule(
        "r", WIDGETS, lookups=[{"name": "teams", "apiVersion": "v1", "kind": "ConfigMap", "labelSelector": "team"}],
        effects=[{"mutate": [{"ownerReference": {"apiVersion": "v1", "kind": "ConfigMap", "name": "team"}}]},
                 {"condition": {"type": "New", **found}},
                 {"condition": {"type": "Old", "style": "ClusterAPI", **found}}]))
    trigger = cluster.create(widget("w", namespace))
    setup.serve("--backoff=20ms")
    eventually(lambda: conditions(cluster.get(trigger), "status", "severity", "observedGeneration") == {
        "New": ("False", None, 1), "Old": ("False", "Error", None)})
    team = cluster.create(new("v1", "ConfigMap", "team", namespace, labels={"team": "a"}))
    eventually(lambda: conditions(cluster.get(trigger)) == {"New": ("True", "Checked"), "Old": ("True", "Checked")})
    eventually(lambda: cluster.get(trigger)["metadata"].get("ownerReferences") == [owner(team)])
    assert setup.reconcile(trigger)["actions"] == []


def test_endless_effects_are_stopped(cluster, namespace, install):
    trigger = cluster.create(widget("w", namespace, {"n": 1}))
    growing = install(rule("r", WIDGETS,
                           effects=[{"mutate": [{"mergePatch": {"spec": {"n": "${object.spec.n + 1}"}}}]}]))
    answer = growing.reconcile(trigger, status=1)
    assert "without end" in answer["message"] and not answer["actions"]
    breeding = install(rule("r", WIDGETS, effects=[{"create": widget("${object.metadata.name}x", namespace)}]))
    for _ in range(3):
        breeding.run("sweep")
    assert len(cluster.list(trigger["apiVersion"], "Widget")) == 2


def test_secrets_feed_admission_only_behind_a_named_client(install):
    setup = install(rule("r", WIDGETS, {"annotations": {"a": "${lookups.s.type}"}},
                         lookups=[{"name": "s", "apiVersion": "v1", "kind": "Secret", "objectName": "s"}]))
    assert "anyone may call" in setup.run("serve", "--listen=127.0.0.1:0", "--tls-dir", setup.folder / "tls",
                                          status=2).stderr
    setup.start("--admission-client-name=apiserver")


def test_metacontroller(cluster, namespace, install):
    def driven(name, **spec):
        return new("grapnel/v1", "Rule", name, spec={"driver": "Metacontroller", **spec})
    setup = install(driven("deco", mutations=[{"labels": {"tier": "gold", "old": None}}],
                           effects=[{**ENV, "sync": "Once"}]),
                    driven("comp", effects=[ENV, {"condition": {"type": "Made", "status": True, "reason": "R"}}]))
    server, parent = setup.start(), {**widget("w", namespace, {"n": 1}, labels={"old": "x"}), "status": {"theirs": 1}}
    assert not any(r["webhooks"] for r in setup.registrations)
    child = new("v1", "ConfigMap", "w-env", namespace, data={"n": "1"})

    def hook(path, status=200, token=cluster.token, **body):
        reply = server.caller(token).send("POST", f"/metacontroller/{path}", body)
        assert reply.status == status, reply.body
        return reply.json
    assert hook("deco/sync", object=parent, attachments={}) == {"labels": {"old": None, "tier": "gold"},
                                                                "attachments": [child]}
    edited = {**child, "data": {"n": "edited"}}
    for key in "w-env", f"{namespace}/w-env":
        observed = {"ConfigMap.v1": {key: edited}}
        assert hook("deco/sync", object=parent, attachments=observed)["attachments"] == [edited]
        assert hook("deco/finalize", object=parent, attachments=observed, finalizing=True) == {"attachments": [],
                                                                                               "finalized": False}
    answer = hook("comp/sync", parent=parent, children={})
    assert (answer["children"], answer["status"]["theirs"], conditions(answer)) == ([child], 1, {"Made": ("True", "R")})
    assert hook("comp/finalize", parent=parent, children={"ConfigMap.v1": {}}, finalizing=True)["finalized"]
    hook("comp/sync", 500, parent={**parent, "spec": {}})
    hook("deco/sync", 500, parent=parent)
    hook("absent/sync", 404, parent=parent)
    hook("comp/sync", 403, cluster.token_with([]), parent=parent)

    cluster.create(new("v1", "ServiceAccount", "local", namespace))
    cluster.kubectl("create", "rolebinding", "local", "-n", namespace, "--clusterrole=cluster-admin",
                    f"--serviceaccount={namespace}:local")
    local = cluster.account_token(namespace, "local")
    eventually(lambda: not cluster.kubectl("auth", "can-i", "patch", "widgets", "-n", namespace,
                                           f"--as=system:serviceaccount:{namespace}:local", check=False).returncode)
    hook("comp/sync", 200, local, parent=parent)
    hook("comp/sync", 403, local, parent={**parent, "apiVersion": "v1", "kind": "Node"})
