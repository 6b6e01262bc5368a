"""forEach, children, waitFor, adopt, keep, delete and finalizers, and what a user is told when they fail."""
import json
import re

import pytest

from harness.base import dig, eventually
from harness.capi import PAUSED, conditions
from harness.cluster import ApiError, b64, new, owner, pod
from harness.crds import crd
from harness.grapnel import on, rule, run, write_config
from harness.proxy import RESET, status
from harness.reviews import widget

pytestmark = pytest.mark.controllers

WIDGETS = on("widgets", group="shop.example.com")
WANTED = {"objectSelector": {"matchLabels": {"wanted": "yes"}}}
READY = {"condition": {"type": "Ready", "status": True, "reason": "Done"}}
FINALIZER = "rules.grapnel/r"


def config_map(name="c", namespace=None, **data):
    return new("v1", "ConfigMap", name, namespace, data=data)


def account(name="a"):
    return new("v1", "ServiceAccount", name)


def each(path="spec.items", **more):
    return {"forEach": {"list": path, "as": "item"}, "create": config_map("${item}"), **more}


def effects(*items, name="r", **spec):
    return rule(name, WIDGETS, match=WANTED, effects=list(items), **spec)


def children(cluster, namespace):
    return {o["metadata"]["name"] for kind in ("ConfigMap", "ServiceAccount")
            for o in cluster.list("v1", kind, namespace) if "grapnel/rule" in o["metadata"].get("labels", {})}


def writes(answer):
    return [(action["verb"], action["name"]) for action in answer["actions"]]


@pytest.fixture
def make(cluster, namespace):
    return lambda name="w", **spec: cluster.create(widget(name, namespace, spec, labels={"wanted": "yes"}))


def test_for_each_follows_its_list(cluster, namespace, install, make):
    setup, trigger = install(effects(each(when="item != 'no'"))), make(items=["a", "no", "b"])
    for items, left in (["a", "no", "b"], {"a", "b"}), (["b", "c"], {"b", "c"}), (None, set()):
        cluster.patch(trigger, {"spec": {"items": items}})
        setup.reconcile(trigger)
        assert children(cluster, namespace) == left


@pytest.mark.parametrize("change, message", [
    ({"items": None}, "gave null, not a list"), ({"items": "a"}, "not a list"), ({"items": [{}]}, "forEach[0]"),
    ({"items": ["x", "x"]}, "two items create"), ({"items": list("stuv")}, "more than 3 children")])
def test_a_failed_expression_or_a_limit_removes_nothing(cluster, namespace, install, make, change, message):
    setup = install(effects(each("${object.spec.?items}"), {"create": account(), "when": "object.spec.on"}, READY))
    trigger = make(items=["b"], on=True)
    setup.reconcile(trigger)
    cluster.patch(trigger, {"spec": {**change, "on": False}})
    assert message in setup.reconcile(trigger, "--max-children=3", status=1)["message"]
    assert children(cluster, namespace) == {"a", "b"}
    state, reason, text = conditions(cluster.get(trigger), "status", "reason", "message")["Ready"]
    assert (state, reason) == ("Unknown", "EffectFailed") and message in text
    assert [(e["type"], e["message"]) for e in cluster.events(trigger)] == [("Warning", text)]
    assert setup.reconcile(trigger, "--max-children=3", status=1)["actions"] == []


def test_the_limit_never_blocks_deletion(cluster, namespace, install, make):
    setup, trigger = install(effects(each(), finalizer=True)), make(items=list("abc"))
    setup.reconcile(trigger)
    cluster.delete(trigger)
    setup.reconcile(trigger, "--max-children=1")
    assert not cluster.get(trigger) and not children(cluster, namespace)


def test_a_pass_that_runs_out_of_time_goes_on_at_once(cluster, namespace, install, make):
    server = install(effects(each())).serve("--resync=0", "--backoff=1h", "--pass-timeout=1s", "--kube-api-qps=40")
    server.wait_for_watches(1)
    make(items=[f"c{i}" for i in range(150)])
    eventually(lambda: len(children(cluster, namespace)) == 150)
    assert "out of time" in server.log


def test_a_failure_skips_only_what_mentions_it(cluster, namespace, install, make):
    setup = install(effects(
        {"name": "first", "create": new("v1", "Secret", "${object.spec.name}")},
        {"create": config_map("second", of="${children.first.metadata.name}")},
        {"create": account("${object.spec.n}")}))
    trigger = make(n="one")
    cluster.patch(trigger, {"spec": {"name": "good"}})
    setup.reconcile(trigger)
    cluster.patch(trigger, {"spec": {"name": "BAD", "n": "two"}})
    answer = setup.reconcile(trigger, "--explain", status=1)
    assert writes(answer) == [("apply", "two"), ("delete", "one")]
    assert answer["explanations"] == [{"by": "rule r", "text": "effect 2 is skipped, because effect first failed"}]
    assert cluster.get(new("v1", "Secret", "good", namespace)) and "second" in children(cluster, namespace)
    assert "BAD" not in cluster.events(trigger)[0]["message"]  # the rule handles Secrets


@pytest.mark.parametrize("reply", [status(409), status(429, {"Retry-After": "0"}), status(500), RESET],
                         ids=["409", "429", "500", "reset"])
def test_a_passing_failure_changes_no_condition(cluster, install, make, proxy, reply):
    setup, trigger = install(effects({"create": config_map(n="${object.spec.n}")}, READY), via=proxy), make(n="1")
    setup.reconcile(trigger)
    before = cluster.patch(trigger, {"spec": {"n": "2"}})
    proxy.fail("PATCH", "/configmaps/", reply)
    setup.reconcile(trigger, status=1)
    assert cluster.get(trigger) == before


def test_wait_for_neither_writes_nor_removes(cluster, namespace, install, make):
    setup = install(effects(
        {"name": "gated", "waitFor": "object.spec.go",
         "create": config_map("${object.spec.name}", n="${object.spec.n}")},
        {"create": new("v1", "ServiceAccount", "after", annotations={"n": "${children.gated.data.n}"})},
        {"mutate": [{"annotations": {"seen": "${children.gated.?data.?n.orValue('none')}"}}]}))
    trigger = make(go=False)
    assert "effect gated waits for object.spec.go" in setup.reconcile(trigger)["message"]
    assert not children(cluster, namespace) and cluster.get(trigger)["metadata"]["annotations"] == {"seen": "none"}
    cluster.patch(trigger, {"spec": {"go": True, "name": "c", "n": "1"}})
    assert writes(setup.reconcile(trigger)) == [("apply", "c"), ("apply", "after"), ("patch", "w")]
    for change in {"go": False, "n": "2"}, {"name": "other"}:
        cluster.patch(trigger, {"spec": change})
        assert {name for _, name in writes(setup.reconcile(trigger))} <= {"w"}
        assert children(cluster, namespace) == {"c", "after"}


def test_a_condition_goes_with_its_when_and_spares_those_of_others(cluster, install, make):
    setup, trigger = install(effects({**READY, "when": "object.spec.on"})), make(on=True)
    setup.reconcile(trigger)
    cluster.patch(trigger, {"spec": {"on": False}})
    setup.reconcile(trigger)
    assert conditions(cluster.get(trigger)) == {}
    cluster.set_status(trigger, conditions=[{"type": "Ready", "status": "False", "reason": "Theirs"}])
    assert setup.reconcile(trigger)["actions"] == []


def test_a_failure_leaves_no_condition_behind_once_the_rule_stops_matching(cluster, install, make):
    setup, trigger = install(effects({"create": config_map("${object.spec.absent}")}, READY)), make()
    setup.reconcile(trigger, status=1)
    assert conditions(cluster.set_metadata(trigger, labels=None)) == {"Ready": ("Unknown", "EffectFailed")}
    setup.reconcile(trigger)
    assert conditions(cluster.get(trigger)) == {}


@pytest.mark.parametrize("sync", ["Always", "Once"])
def test_adopt(cluster, namespace, install, make, sync):
    theirs, trigger = cluster.create(config_map("c", namespace, a="theirs", b="theirs")), make()
    adopting = {"create": config_map(a="ours"), "adopt": True, "sync": sync}
    install(effects(adopting, name="earlier-name")).reconcile(trigger)
    setup = install(effects(adopting))
    setup.reconcile(trigger)
    stored = cluster.get(theirs)
    assert (stored["metadata"]["uid"], stored["data"]) == (
        theirs["metadata"]["uid"], {"a": "ours" if sync == "Always" else "theirs", "b": "theirs"})
    assert stored["metadata"]["labels"]["grapnel/rule"] == "r"
    assert stored["metadata"]["ownerReferences"] == [owner(trigger)]
    assert setup.reconcile(trigger)["actions"] == []


@pytest.mark.parametrize("holder", ["controller", "rule", "trigger", "exempt", "exempt namespace"])
def test_what_is_never_adopted(cluster, namespace, install, make, holder):
    target = {"exempt": new("v1", "ServiceAccount", "default", "kube-system"),
              "exempt namespace": new("v1", "Namespace", "kube-system")}.get(holder, config_map("c", namespace))
    adopting, trigger = {"create": target, "adopt": True}, make()
    setup = install(effects(adopting), *([effects(adopting, name="other")] if holder == "rule" else []))
    if holder == "controller":
        cluster.create({**target, "metadata": {**target["metadata"], "ownerReferences": [owner(make("boss"), True)]}})
    if holder in ("rule", "trigger"):
        setup.reconcile(make("first") if holder == "trigger" else trigger, status=None)
    before = cluster.get(target)
    assert "adopted" in setup.reconcile(trigger, status=1)["message"] and cluster.get(target) == before


def test_a_trigger_is_never_its_own_child(cluster, namespace, install):
    other = cluster.namespace()
    setup = install(rule("r", on("configmaps"), match=WANTED, effects=[
        {"forEach": {"list": "${['%s', '%s']}" % (namespace, other), "as": "place"}, "adopt": True,
         "create": config_map("c", "${place}")}]))
    source = cluster.create(new("v1", "ConfigMap", "c", namespace, labels={"wanted": "yes"}))
    for _ in range(2):
        assert "it is the trigger" in setup.reconcile(source, status=1)["message"]
    assert cluster.get(source) == source and children(cluster, other) == {"c"}


def test_a_taken_name_is_reported_where_others_would_wait_for_the_child(cluster, namespace, install, make):
    cluster.create(config_map("c", namespace))
    once, trigger = {"create": config_map(), "sync": "Once"}, make()
    assert not writes(install(effects(once)).reconcile(trigger))
    assert "is not this rule's" in install(effects({**once, "name": "c"})).reconcile(trigger, status=1)["message"]


@pytest.mark.parametrize("message, made_anew", [("change freeze", set()), ("data is immutable", {"recreated"})])
def test_a_freeze_on_updates_is_not_got_round(cluster, namespace, install, make, cleanup, message, made_anew):
    setup = install(effects({"create": config_map("immutable-images", v="${object.spec.v}")},
                            {"create": config_map("recreated", v="${object.spec.v}"), "recreate": True}))
    trigger, probe = make(v="1"), cluster.create(config_map("probe", namespace))
    setup.reconcile(trigger)
    for kind, spec in ("ValidatingAdmissionPolicy", {
            "matchConstraints": {"resourceRules": [on("configmaps", operations=["UPDATE"])], "namespaceSelector": {
                "matchLabels": {"kubernetes.io/metadata.name": namespace}}},
            "validations": [{"expression": "false", "message": message}]}), (
            "ValidatingAdmissionPolicyBinding", {"policyName": namespace, "validationActions": ["Deny"]}):
        cleanup.callback(cluster.delete, cluster.create(new("admissionregistration.k8s.io/v1", kind, namespace,
                                                            spec=spec)))

    def is_frozen():
        try:
            cluster.patch(probe, {"data": {"a": "b"}})
        except ApiError as error:
            return message in str(error)
    eventually(is_frozen)
    cluster.patch(trigger, {"spec": {"v": "2"}})
    assert {name for verb, name in writes(setup.reconcile(trigger, status=1)) if verb == "delete"} == made_anew


@pytest.mark.parametrize("through_variable", [False, True])
def test_a_condition_can_be_set_just_once(cluster, install, make, through_variable):
    unset = "!object.?status.?conditions.orValue([]).exists(c, c.type == 'Ready')"
    setup = install(effects({**READY, "when": "variables.unset" if through_variable else unset},
                            variables=[{"name": "unset", "expression": unset}]))
    trigger = make()
    setup.reconcile(trigger)
    assert [c["reason"] for c in cluster.get(trigger)["status"]["conditions"]] == ["Done"]
    assert not writes(setup.reconcile(trigger))


def test_a_condition_that_never_settles_is_not_written(cluster, install, make):
    flips = "${!object.?status.?conditions.orValue([]).exists(c, c.status == 'True')}"
    answer = install(effects({"condition": {**READY["condition"], "status": flips}})).reconcile(make(), status=1)
    assert "on every pass" in answer["message"] and not writes(answer)


@pytest.mark.parametrize("in_one_rule", [False, True])
def test_a_failure_does_not_put_a_timer_off(cluster, namespace, install, make, in_one_rule):
    failing = {"create": new("v1", "ServiceAccount", "Not_Valid")}
    timed = {"create": config_map(), "waitFor": "timestamp(object.metadata.creationTimestamp) + duration('3s')"}
    rules = [effects(failing, timed)] if in_one_rule else [effects(failing), effects(timed, name="timed")]
    install(*rules).serve("--resync=0", "--backoff=1h")
    make()
    eventually(lambda: children(cluster, namespace) == {"c"})


def test_a_secret_stays_out_of_events_however_its_kind_is_spelt(cluster, namespace, install, make):
    setup = install(effects({"name": "s", "create": new("v1", "secret", "s", data={"k": b64("hunter2")})},
                            {"condition": {**READY["condition"], "status": "${object.spec[children.s.data.k] == 1}"}}))
    trigger = make(a=1)
    setup.reconcile(trigger, status=1)
    assert cluster.events(trigger) and b64("hunter2") not in json.dumps([cluster.events(trigger), cluster.get(trigger)])


def test_an_evicted_pod_is_released(cluster, namespace, install):
    setup = install(rule("r", on("pods"), match=WANTED, finalizer=True, effects=[{"create": config_map()}]))
    held = cluster.create(pod("p", namespace, labels={"wanted": "yes"}))
    setup.reconcile(held)
    server = setup.serve("--resync=1h")
    eventually(lambda: server.total("grapnel_pass_duration_seconds_count") and not server.total("grapnel_queue_depth"))
    cluster.call("POST", f"{cluster.path(held)}/eviction", new("policy/v1", "Eviction", "p", namespace))
    eventually(lambda: not cluster.get(held) and not children(cluster, namespace))


def test_a_sweep_lets_the_crd_of_held_triggers_go(cluster, namespace, install):
    definition, far = crd("example.com", "v1", "Doomed"), cluster.namespace()
    cluster.install_crds([definition])
    install(rule("r", on(definition["spec"]["names"]["plural"], group="example.com"), finalizer=True,
                 effects=[{"create": config_map("c", far)}])).serve("--resync=1s")
    cluster.create(new("example.com/v1", "Doomed", "d", namespace))
    eventually(lambda: children(cluster, far))
    cluster.delete(definition)
    eventually(lambda: not cluster.get(definition) and not children(cluster, far))


def test_a_kept_child_outlives_everything(cluster, namespace, install, make):
    setup = install(effects(each(keep=True), {"create": config_map("plain")}, finalizer=True))
    trigger = make(items=["a", "b"])
    setup.reconcile(trigger)
    cluster.patch(trigger, {"spec": {"items": ["a"]}})
    setup.reconcile(trigger)
    cluster.delete(trigger)
    setup.run("sweep")
    cluster.wait_for_collector()
    setup.run("sweep")
    assert not cluster.get(trigger) and children(cluster, namespace) == {"a", "b"}


@pytest.mark.parametrize("sync", ["Always", "Once"])
def test_keep_takes_the_owner_from_an_existing_child(cluster, namespace, install, make, sync):
    trigger = make()
    install(effects({"create": config_map(), "sync": sync})).reconcile(trigger)
    install(effects({"create": config_map(), "sync": sync, "keep": True})).reconcile(trigger)
    assert not cluster.get(config_map("c", namespace))["metadata"].get("ownerReferences")


def test_delete_spares_a_trigger_that_changed_meanwhile_or_is_paused(cluster, install, make, proxy):
    setup, trigger = install(effects({"delete": "object", "when": "object.spec.done"}), via=proxy), make(done=True)

    def interfere(request, _):
        if request.method == "DELETE":
            cluster.patch(trigger, {"spec": {"done": False}})
    proxy.fault = interfere
    assert "409" in setup.reconcile(trigger, status=1)["message"]
    proxy.fault = None
    cluster.patch(trigger, {"metadata": {"annotations": {PAUSED: ""}}, "spec": {"done": True}})
    assert setup.reconcile(trigger)["actions"] == []
    cluster.set_metadata(trigger, annotations=None)
    assert writes(setup.reconcile(trigger)) == [("delete", "w")] and not cluster.get(trigger)


def held(*more, **spec):
    return effects({"create": config_map()}, {"create": account()}, *more, **{"finalizer": True, **spec})


def test_an_older_trigger_is_held_before_its_first_child_and_released_when_it_stops_matching(cluster, install, make):
    setup, trigger = install(held()), make()
    assert writes(setup.reconcile(trigger)) == [("patch", "w"), ("apply", "c"), ("apply", "a")]
    assert cluster.set_metadata(trigger, labels=None)["metadata"]["finalizers"] == [FINALIZER]
    assert writes(setup.reconcile(trigger)) == [("delete", "a"), ("delete", "c"), ("patch", "w")]
    assert "finalizers" not in cluster.get(trigger)["metadata"]


@pytest.mark.parametrize("cascade", ["background", "foreground", "orphan"])
def test_each_kind_of_deletion_ends(cluster, namespace, install, make, cascade):
    far = cluster.namespace()
    install(held({"create": config_map("far", far)})).serve("--resync=0")
    trigger = make()
    eventually(lambda: children(cluster, far))
    cluster.kubectl("replace", "-f", "-", stdin=json.dumps(widget("w", namespace, labels={"wanted": "yes"})))
    assert cluster.get(trigger)["metadata"]["finalizers"] == [FINALIZER]
    cluster.kubectl("-n", namespace, "delete", "widget/w", f"--cascade={cascade}")
    cluster.wait_for_collector()
    assert children(cluster, namespace) == ({"a", "c"} if cascade == "orphan" else set()) and not children(cluster, far)


def test_a_namespace_with_held_triggers_can_be_deleted(cluster, namespace, install, make):
    cluster.create(config_map("source", namespace, a="b"))
    install(held({"create": {**config_map("copy"), "data": "${lookups.source.data}"}},
                 lookups=[{"name": "source", "apiVersion": "v1", "kind": "ConfigMap", "objectName": "source"}])
            ).serve("--resync=0")
    make()
    eventually(lambda: "copy" in children(cluster, namespace))
    cluster.delete(new("v1", "Namespace", namespace))
    eventually(lambda: not cluster.get(new("v1", "Namespace", namespace)))


def test_a_kind_that_is_not_installed_holds_nothing_up(cluster, namespace, install, make):
    monitors = crd("optional.example.com", "v1", "Monitor")
    monitor = new("optional.example.com/v1", "Monitor", "m", namespace)
    setup, trigger = install(held({"create": monitor, "when": "object.spec.on"}, READY)), make(on=False)
    setup.run("sweep")
    assert conditions(cluster.get(trigger)) == {"Ready": ("True", "Done")}

    setup.serve("--resync=0", "--backoff=50ms")
    cluster.patch(trigger, {"spec": {"on": True}})
    eventually(lambda: conditions(cluster.get(trigger)) == {"Ready": ("Unknown", "EffectFailed")})
    cluster.install_crds([monitors])
    eventually(lambda: conditions(cluster.get(trigger)) == {"Ready": ("True", "Done")})
    cluster.delete(monitors)
    eventually(lambda: not cluster.get(monitors))
    cluster.delete(trigger)
    eventually(lambda: not cluster.get(trigger))


def test_a_child_that_is_held_in_deletion_is_not_ready_and_comes_back(cluster, namespace, install, make):
    install(effects({"name": "c", "create": config_map()},
                    {"condition": {**READY["condition"], "status": "${ready(children.c)}"}})).serve("--resync=0")
    trigger = make()
    child = eventually(lambda: cluster.get(config_map("c", namespace)))
    cluster.set_metadata(child, finalizers=["example.com/hold"])
    cluster.delete(child)
    eventually(lambda: conditions(cluster.get(trigger)) == {"Ready": ("False", "Done")})
    cluster.set_metadata(child, finalizers=None)
    eventually(lambda: conditions(cluster.get(trigger)) == {"Ready": ("True", "Done")})
    assert cluster.get(child)["metadata"]["uid"] != child["metadata"]["uid"]


def test_rules_that_build_on_each_other_clean_up_from_the_inside_out(cluster, namespace, install, make):
    far = cluster.namespace()
    app = new("example.com/v1", "App", "inner", namespace)
    install(effects({"create": app}, finalizer=True),
            rule("inner", on("apps", group="example.com"), finalizer=True, effects=[{"create": config_map("c", far)}]),
            rule("only-holds", WIDGETS, finalizer={"waitFor": "has(object.spec.released)"})).serve("--resync=0")
    trigger = make()
    leaf = eventually(lambda: cluster.get(config_map("c", far)))
    cluster.patch(trigger, {"spec": {"unrelated": 1}})
    cluster.set_metadata(leaf, finalizers=["example.com/hold"])
    cluster.delete(trigger)
    eventually(lambda: dig(cluster.get(leaf), "metadata", "deletionTimestamp"))
    assert cluster.get(leaf)["metadata"]["uid"] == leaf["metadata"]["uid"] and cluster.get(app)
    cluster.set_metadata(leaf, finalizers=None)
    eventually(lambda: cluster.get(trigger)["metadata"]["finalizers"] == ["rules.grapnel/only-holds"])
    assert not cluster.get(app)
    cluster.patch(trigger, {"spec": {"released": True}})
    eventually(lambda: not cluster.get(trigger))


def test_a_paused_trigger_gets_no_clean_up(cluster, namespace, install, make):
    setup, trigger = install(held()), make()
    setup.reconcile(trigger)
    cluster.set_metadata(trigger, annotations={PAUSED: ""})
    cluster.delete(trigger)
    assert setup.reconcile(trigger)["actions"] == []


def test_only_an_explicit_false_or_the_logged_command_releases_a_finalizer(cluster, namespace, install, make):
    setup = install(held())
    server = setup.serve()
    first, second = make("first"), make("second")
    write_config(setup.config, [held(finalizer=None)])
    command = eventually(lambda: re.search(r'release="grapnel (.*?)"', server.log))[1].split()
    setup.unregister()
    setup.reconcile(first, status=None)
    assert cluster.get(first)["metadata"]["finalizers"] == [FINALIZER]
    install(held(finalizer=False)).reconcile(first, status=None)
    assert [dig(cluster.get(o), "metadata", "finalizers") for o in (first, second)] == [None, [FINALIZER]]
    run(*command, "--kubeconfig", cluster.admin_kubeconfig)
    assert "finalizers" not in cluster.get(second)["metadata"]


def test_explain_names_what_stopped_each_rule(cluster, namespace, install, make):
    create = {"create": config_map()}
    setup = install(
        rule("a", WIDGETS, match={"objectSelector": {"matchLabels": {"x": "y"}}}, effects=[create]),
        rule("b", WIDGETS, match={"namespaceSelector": {"matchLabels": {"x": "y"}}}, effects=[create]),
        effects(create, name="c", matchConditions=[{"expression": "true"}, {"name": "big", "expression": "1 > 2"}]),
        effects({**create, "when": "has(object.spec.x)"}, name="d"),
        effects({**create, "name": "late", "waitFor": "timestamp('2100-01-01T00:00:00Z')"}, name="e"),
        rule("f", WIDGETS, {"labels": {"a": "b"}, "when": "false"}), rule("g", on("pods"), {"labels": {"a": "b"}}))
    trigger = make()
    in_a_pass = {
        "rule a": "its objectSelector does not match", "rule b": "its namespaceSelector does not match",
        "rule c": "matchCondition big is false: 1 > 2", "rule d": "the when of effect 1 is false: has(object.spec.x)",
        "rule e": "the waitFor of effect late is not met: timestamp('2100-01-01T00:00:00Z') (2100-01-01T00:00:00Z)"}
    assert {e["by"]: e["text"] for e in setup.reconcile(trigger, "--explain")["explanations"]} == in_a_pass
    assert "explanations" not in setup.reconcile(trigger)
    lines = run("try", "-c", setup.config, "--explain", "-", stdin=json.dumps(trigger)).stdout.splitlines()
    assert sorted(line for line in lines if line.startswith("  rule")) == [f"  {by}: {text}" for by, text in {
        **in_a_pass, "rule f": "the when of its labels mutation is false: false",
        "rule g": "its resourceRules leave out this CREATE of widgets in shop.example.com/v1"}.items()]


def test_metacontroller_gets_children_waits_and_timers(cluster, namespace, install):
    server = install(new("grapnel/v1", "Rule", "r", spec={"driver": "Metacontroller", "effects": [
        {"name": "first", "create": config_map()},
        {"create": new("v1", "Secret", "s", stringData={"uid": "${children.first.metadata.uid}"})},
        {"create": account(), "waitFor": "timestamp('2100-01-01T00:00:00Z')"}]})).start()

    def sync(*observed):
        return server.caller(cluster.token).send("POST", "/metacontroller/r/sync", {
            "parent": widget("w", namespace), "children": {o["kind"]: {"x": o} for o in observed}}).json
    assert [c["kind"] for c in sync()["children"]] == ["ConfigMap"]
    answer = sync({**config_map(), "metadata": {"name": "c", "namespace": namespace, "uid": "u"}},
                  new("v1", "ServiceAccount", "a", namespace))
    assert [c["kind"] for c in answer["children"]] == ["ConfigMap", "Secret", "ServiceAccount"]
    assert answer["children"][1]["data"] == {"uid": b64("u")} and answer["resyncAfterSeconds"] > 1e9


CREATE = {"create": config_map()}
DRIVEN = {"driver": "Metacontroller", "matchConstraints": None}
LOOKUP = {"name": "x", "apiVersion": "v1", "kind": "ConfigMap"}


@pytest.mark.parametrize("spec, message", [
    ({"effects": [{**CREATE, "when": "ready(children.b)"}, {**CREATE, "name": "b"}]}, "only to the effects below"),
    ({"effects": [{**CREATE, "name": "a", "when": "ready(children.a)"}]}, "only to the effects below"),
    ({"effects": [{**CREATE, "name": "a"}], "validations": [{"expression": "ready(children.a)"}]}, "effects below"),
    ({"effects": [{**CREATE, "name": "a"}, {"create": account(), "name": "a"}]}, "named a too"),
    ({"effects": [{**CREATE, "name": "a-b"}]}, "cannot be named in an expression"),
    ({"effects": [{**READY, "keep": True}]}, "keep goes only with create"),
    ({"effects": [{"delete": "object"}]}, "needs when or waitFor"),
    ({"effects": [{"delete": "children", "when": "true"}]}, "children"),
    ({"effects": [each("a ${object.spec.items}")]}, "one ${expression} alone"),
    ({"effects": [{**CREATE, "cluster": "Workload"}]}, "needs finalizer"),
    ({"effects": [{**CREATE, "keep": True, "recreate": True}]}, "recreate cannot go with keep"),
    ({"effects": [{"create": new("v1", "PersistentVolumeClaim", "c"), "sync": "Exact", "recreate": True}]},
     "as soon as it is bound"),
    ({"effects": [CREATE], "finalizer": "yes please"}, "finalizer is true, false"),
    ({"effects": [CREATE], "finalizer": True, **DRIVEN}, "remove finalizer"),
    ({"effects": [{**CREATE, "adopt": True}], **DRIVEN}, "cannot honour adopt"),
    ({"effects": [{"delete": "object", "when": "true"}], **DRIVEN}, "cannot honour delete"),
    ({"effects": [CREATE], "lookups": [{**LOOKUP, "allNamespaces": True, "objectName": "a"}]}, "goes with labelSel")])
def test_mistakes_are_refused_at_load(config, spec, message):
    assert message in run("check", "-c", config(rule("r", WIDGETS, **spec)), status=2).stderr


def test_an_item_called_children_shadows_the_new_name(config):
    mutation = {"forEach": {"list": "spec.items", "as": "children",
                            "mutations": [{"mergePatch": {"b": "${children.a}"}}]}}
    path = config(rule("r", WIDGETS, effects=[{**CREATE, "name": "a"}, {"mutate": [mutation]}]))
    result, = json.loads(run("try", "-c", path, "-o", "json", "-",
                             stdin=json.dumps(widget(spec={"items": [{"a": 1}]}))).stdout)
    assert result["effects"][1]["patch"]["spec"] == {"items": [{"a": 1, "b": 1}]}


def test_check_warns_of_a_mutation_that_adds_a_finalizer(config):
    adding = rule("r", WIDGETS, {"listItem": {"list": "metadata.finalizers", "item": "example.com/x"}})
    assert "never removes a finalizer that a mutation adds" in run("check", "-c", config(adding)).stderr
