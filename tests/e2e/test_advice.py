"""What `check` says of rules that load but cannot work, and that a real cluster bears it out."""
import re

import pytest

from harness.base import dig, eventually
from harness.cluster import ApiError, new, pod
from harness.crds import OPEN, crd
from harness.grapnel import handler, on, rule, run, write_config
from harness.reviews import widget

RBAC = "rbac.authorization.k8s.io"
WIDGETS = on("widgets", group="shop.example.com")
NEW_PODS = on("pods", operations=["CREATE"])
JOBS = on("jobs", group="batch")
TRUE = [{"expression": "true"}]
READY = [{"condition": {"type": "Ready", "status": True, "reason": "Checked"}}]
POLICY = {"name": "c", "apiVersion": "v1", "kind": "ConfigMap", "objectName": "policy"}
READS_POLICY = [{"expression": "lookups.c != null"}]
DELETES = on("secrets", operations=["DELETE"])


def cleaning_up(wait_for):
    return rule("r", WIDGETS, lookups=[POLICY, {**POLICY, "name": "c_2", "optional": True}],
                finalizer={"waitFor": wait_for})


def json_patch(op, path, when=None, **more):
    return {"jsonPatch": [{"op": op, "path": path, **more}], **({"when": when} if when else {})}


def merging(**spec):
    return {"mergePatch": {"spec": spec}}


def each_container(*mutations):
    return {"forEach": {"list": "spec.containers", "as": "c", "mutations": list(mutations)}}


def creating(*objects, **effect):
    return rule("r", WIDGETS, effects=[{"create": obj, **effect} for obj in objects])


def binding(name, kind="ClusterRole"):
    return new(f"{RBAC}/v1", "RoleBinding", "b", roleRef={"apiGroup": RBAC, "kind": kind, "name": name},
               subjects=[{"kind": "User", "name": "ada"}])


APPEND = json_patch("add", "/spec/containers/-", value={"name": "side"})
JOB_LABEL = merging(template={"metadata": {"labels": {"a": "b"}}})
WARNED = {
    "append": (rule("r", NEW_PODS, APPEND), "adds the item again"),
    "append under an idle guard": (rule("r", NEW_PODS, {**APPEND, "when": "request.name != ''"}), "adds the item"),
    "remove by position": (rule("r", NEW_PODS, json_patch("remove", "/spec/containers/1")), "takes another item"),
    "remove by key": (rule("r", WIDGETS, json_patch("remove", "/spec/a")), "the field is gone"),
    "prefix": (rule("r", NEW_PODS, each_container({"mergePatch": {"image": "m/${c.image}"}})), "its own result"),
    "longer list": (rule("r", WIDGETS, merging(l="${object.spec.?l.orValue([]) + [1]}")), "its own result"),
    "append in an effect": (rule("r", WIDGETS, effects=[{"mutate": [APPEND]}]), "runs on every pass"),
    "volumes": (rule("r", NEW_PODS, merging(volumes=[])), "ServiceAccount plugin"),
    "mounts": (rule("r", NEW_PODS, each_container({"mergePatch": {"volumeMounts": []}})), "ServiceAccount plugin"),
    "tolerations": (rule("r", NEW_PODS, json_patch("add", "/spec/tolerations", value=[])), "DefaultTolerationSeconds"),
    "token": (rule("r", NEW_PODS, merging(automountServiceAccountToken=False)), "mounted the token already"),
    "priority": (rule("r", NEW_PODS, merging(priorityClassName="high")), "Priority plugin"),
    "wildcard": (rule("r", on("*/*", group="*"), validations=TRUE), "blocks nodes, nodes/status, certificates"),
    "nodes": (rule("r", on("nodes"), {"labels": {"a": "b"}}), "keep the cluster from recovering"),
    "leases' namespace": (rule("r", on("configmaps"), validations=TRUE, match={"namespaceSelector": {"matchLabels": {
        "kubernetes.io/metadata.name": "kube-node-lease"}}}), "kube-node-lease is exempt"),
    "webhooks": (rule("r", on("validatingwebhookconfigurations", group="admissionregistration.k8s.io"),
                      validations=TRUE), "never sends"),
    "logs": (rule("r", on("pods/log", operations=["*"]), validations=TRUE), "never sends pods/log"),
    "exec": (rule("r", on("pods/exec"), validations=TRUE), "only as CONNECT"),
    "debug": (rule("r", on("pods/ephemeralcontainers", operations=["CREATE"]), validations=TRUE), "only as UPDATE"),
    "job template": (rule("r", JOBS, JOB_LABEL), "stored Job's template cannot change"),
    "job template in an effect": (rule("r", JOBS, effects=[{"mutate": [JOB_LABEL]}]), "will refuse this"),
    "job with a ttl": (creating(new("batch/v1", "Job", "j", spec={"ttlSecondsAfterFinished": 0}), sync="Once"),
                       "would run for ever"),
    "exact and recreate": (creating(new("v1", "Service", "s"), sync="Exact", recreate=True), "deleted whenever"),
    "create if missing": (rule("r", WIDGETS, lookups=[{**POLICY, "optional": True}], effects=[
        {"create": new("v1", "ConfigMap", "policy"), "when": "lookups.c == null"}]), "use sync: Once"),
    "clean-up needs a lookup": (rule("r", WIDGETS, lookups=[POLICY], finalizer={"waitFor": "has(lookups.c.data)"}),
                                "make the lookup optional"),
    "required lookup": (rule("r", DELETES, lookups=[POLICY], validations=READS_POLICY), "stays Terminating"),
    "object on delete": (rule("r", DELETES, validations=[{"expression": "has(object.data)"}]), "object is null"),
    "no status": (rule("r", on("configmaps"), effects=READY), "configmaps have no status"),
    "no conditions": (rule("r", on("ingresses", group="networking.k8s.io"), effects=READY), "have no conditions"),
    "object in a variable": (rule("r", DELETES, variables=[{"name": "d", "expression": "has(object.data)"}],
                                  validations=[{"expression": "variables.d"}]), "object is null"),
    "webhooks of any group": (rule("r", on("mutatingwebhookconfigurations", group="*"), validations=TRUE),
                              "never sends"),
    "the API server's address": (rule("r", on("endpoints"), validations=TRUE), "blocks endpoints"),
    "one object twice": (creating(new("v1", "ConfigMap", "c"), new("v1", "ConfigMap", "c")), "an earlier effect"),
    "aggregated": (creating(new(f"{RBAC}/v1", "ClusterRole", "c", rules=[], aggregationRule={})), "leave rules out"),
    "computed role": (creating(binding("${object.spec.role}")), "grant grapnel the verb bind"),
    "role": (creating(new(f"{RBAC}/v1", "Role", "c", rules=[{"verbs": ["get"]}])), "escalate on roles"),
    "clean-up reads a lookup": (cleaning_up("lookups.c_2 == null && lookups.c != null"), "make the lookup optional"),
}
SOUND = {
    "append once": rule("r", NEW_PODS, APPEND, reinvocationPolicy="Never"),
    "guarded append": rule("r", NEW_PODS, {**APPEND, "when": "size(object.spec.containers) == 1"}),
    "append with a mark": rule("r", NEW_PODS, APPEND, {"labels": {"done": "x"}},
                               matchConditions=[{"expression": "!object.metadata.?labels.?done.hasValue()"}]),
    "lower case": rule("r", WIDGETS, merging(a="${object.spec.a.lowerAscii()}")),
    "from another field": rule("r", WIDGETS, merging(a="x-${object.spec.ab}")),
    "one more volume": rule("r", NEW_PODS,
                            {"listItem": {"list": "spec.volumes", "key": "name", "item": {"name": "v"}}}),
    "wildcard that is ignored": rule("r", on("*/*", group="*"), validations=TRUE, failurePolicy="Ignore"),
    "wildcard that only warns": rule("r", on("*/*", group="*"), validations=TRUE, validationActions=["Warn"]),
    "exec": rule("r", on("pods/exec", operations=["CONNECT"]), validations=TRUE),
    "new jobs": rule("r", on("jobs", group="batch", operations=["CREATE"]), JOB_LABEL),
    "jobs of another group": rule("r", on("jobs", group="batch.example.com"), JOB_LABEL),
    "optional lookup": rule("r", DELETES, lookups=[{**POLICY, "optional": True}], validations=READS_POLICY),
    "lookup elsewhere": rule("r", DELETES, lookups=[{**POLICY, "namespace": "platform"}], validations=READS_POLICY),
    "old object": rule("r", DELETES, validations=[{"expression": "has(oldObject.data)"}]),
    "clean-up reads another lookup": cleaning_up("lookups.c_2 == null"),
    "literal role": creating(binding("view")),
}


@pytest.mark.parametrize("name", WARNED)
def test_check_warns(config, name):
    document, message = WARNED[name]
    assert message in run("check", "-c", config(document)).stderr


@pytest.mark.parametrize("name", SOUND)
def test_a_sound_rule_draws_no_warning(config, name):
    said = run("check", "--strict", "-c", config(SOUND[name])).stderr
    assert [line for line in said.splitlines() if not re.search(": note: .* checked", line)] == []


@pytest.mark.controllers
def test_the_priority_plugin_is_as_the_warning_says(cluster, namespace, install):
    cluster.apply(new("scheduling.k8s.io/v1", "PriorityClass", "high", value=7))
    warned = install(WARNED["priority"][0])
    warned.serve()
    with pytest.raises(ApiError, match="priority"):
        cluster.create(pod("p", namespace))
    warned.unregister()
    mended = install(rule("r", NEW_PODS, merging(priorityClassName="high", priority=None, preemptionPolicy=None),
                          reinvocationPolicy="Never"))
    assert mended.run("check").stderr == ""
    mended.serve()
    assert cluster.create(pod("p", namespace))["spec"]["priority"] == 7


@pytest.mark.controllers
@pytest.mark.parametrize("spec", [{"template": {"spec": {"hostname": "h"}}}, {"completions": 3},
                                  {"managedBy": "example.com/queue"}, {"backoffLimitPerIndex": 1}], ids=min)
def test_a_job_that_is_older_than_a_mutation_can_be_resumed(cluster, namespace, install, spec):
    template = {"spec": {**pod("p", None)["spec"], "restartPolicy": "Never"}}
    made = cluster.create(new("batch/v1", "Job", "j", namespace, spec={"template": template, "suspend": True}))
    install(rule("r", JOBS, merging(**spec))).serve()
    cluster.patch(made, {"spec": {"suspend": False}})
    eventually(lambda: cluster.list("v1", "Pod", namespace))


@pytest.mark.controllers
@pytest.mark.parametrize("kind, field", [("ConfigMap", "data"), ("Secret", "data"), ("Secret", "stringData")])
def test_an_immutable_object_that_is_older_than_a_mutation_can_be_labelled(cluster, namespace, install, kind, field):
    fixed = cluster.create(new("v1", kind, "fixed", namespace, immutable=True))
    other = cluster.create(new("v1", kind, "other", namespace))
    install(rule("r", on(f"{kind.lower()}s"), {"defaults": {field: {"a": "Yg=="}}})).serve()
    assert "data" not in cluster.set_metadata(fixed, labels={"a": "b"})
    assert "a" in cluster.set_metadata(other, labels={"a": "b"})["data"]


@pytest.mark.controllers
@pytest.mark.parametrize("kind", ["ClusterRole", "Role"])
def test_a_literal_role_can_be_bound_and_no_other(cluster, namespace, install, kind):
    cluster.create(new(f"{RBAC}/v1", "Role", "view", namespace,
                       rules=[{"apiGroups": [""], "resources": ["secrets"], "verbs": ["get"]}]))
    setup = install(creating(binding("view", kind)))
    setup.reconcile(cluster.create(widget("w", namespace)))
    assert dig(cluster.get(new(f"{RBAC}/v1", "RoleBinding", "b", namespace)), "roleRef", "kind") == kind
    refused = cluster.kubectl("-n", namespace, "create", "rolebinding", "x", "--clusterrole=admin", "--user=ada",
                              f"--as=system:serviceaccount:grapnel-system:{setup.name}", check=False)
    assert "attempting to grant RBAC permissions not currently held" in refused.stderr


def check_cluster(cluster, setup, config=None, status=0):
    return run("check", "--cluster", "-c", config or setup.config, "--name", setup.name,
               "--kubeconfig", cluster.admin_kubeconfig, status=status).stdout


def test_check_reports_a_role_that_may_not_be_bound(cluster, install, config):
    setup = install(creating(binding("view")))
    setup.register()
    check_cluster(cluster, setup)
    assert "may not bind clusterroles in rbac.authorization.k8s.io edit" in check_cluster(
        cluster, setup, config(creating(binding("edit"))), status=1)


def typed(**properties):
    return {"type": "object", "properties": properties}


@pytest.mark.parametrize("kind, schema, has_status, message", [
    ("Bare", OPEN, False, "Bare, which has no /status"),
    ("Plain", typed(spec=OPEN), True, "add status to CRD plains.advice.example.com"),
    ("Narrow", typed(status=typed(phase={"type": "string"})), True, "add status.conditions to"),
    ("Vague", typed(status=typed(conditions={"type": "array", "items": typed()})), True, "add the type and status"),
    ("Fine", typed(status=typed(conditions={"type": "array", "items": OPEN})), True, None),
])
def test_check_reports_a_condition_with_no_place(cluster, namespace, install, kind, schema, has_status, message):
    definition = crd("advice.example.com", "v1", kind, schema=schema)
    if not has_status:
        del definition["spec"]["versions"][0]["subresources"]
    cluster.install_crds([definition])
    made = cluster.create(new("advice.example.com/v1", kind, "x", namespace))
    setup = install(rule("r", on(definition["spec"]["names"]["plural"], group="advice.example.com"), effects=READY))
    setup.register()
    assert (message or "ok: ") in check_cluster(cluster, setup, status=int(bool(message)))
    setup.reconcile(made, status=int(bool(message)))


def test_a_handler_that_is_off_is_reported_and_released(cluster, namespace, install):
    machine = cluster.create(new("infrastructure.cluster.x-k8s.io/v1beta2", "OCIMachine", "m", namespace, spec={}))
    cluster.set_metadata(machine, finalizers=["grapnel/npn"])
    cluster.delete(machine)
    setup = install(rule("r", WIDGETS, validations=TRUE))
    setup.register()
    assert f"such as OCIMachine {namespace}/m, from being deleted" in check_cluster(cluster, setup, status=1)

    def uninstall(*words, status=0):
        return run("uninstall", "--name", setup.name, "--kubeconfig", cluster.admin_kubeconfig, *words, status=status)
    assert "and no rule in the configuration" in uninstall("--only=nnp", "-c", setup.config, status=2).stderr
    assert "no handler has that name; for a rule, give" in uninstall("--only=nnp", status=2).stderr
    uninstall("--only=etcd", "-c", setup.config)
    uninstall("--only=npn", "--dry-run")
    assert cluster.get(machine)
    uninstall("--only=npn")
    assert not cluster.get(machine) and all(cluster.get(r) for r in setup.registrations)
    check_cluster(cluster, setup)


@pytest.mark.parametrize("manager, is_reported", [("grapnel", True), ("manager", False)])
def test_a_finalizer_is_not_reported_while_its_own_controller_runs(cluster, namespace, install, manager, is_reported):
    mesh = cluster.create(new("servicemesh.oci.oracle.com/v1beta1", "Mesh", "m", namespace, spec={
        "compartmentId": "ocid1.compartment.oc1..a", "certificateAuthorities": [{"id": "ocid1.ca.oc1..a"}]}))
    cluster.set_metadata(mesh, finalizers=["finalizers.oci.oracle.com/oci-resources"])
    cluster.patch(mesh, {"status": {"meshId": "ocid1.mesh.oc1..a"}}, f"status?fieldManager={manager}")
    setup = install(handler("mesh", reconcile=False))
    setup.register()
    assert ("handler mesh is off" in check_cluster(cluster, setup, status=int(is_reported))) == is_reported


def test_a_removed_rules_finalizer_is_released_from_a_resource_that_exists(cluster, namespace):
    def release(resource, status=0):
        return run("uninstall", "--only=gone", "--from", resource, "--kubeconfig", cluster.admin_kubeconfig,
                   status=status)
    held = cluster.create(widget("w", namespace, finalizers=["example.com/theirs", "rules.grapnel/gone"]))
    assert "widgets" in release("widgets", status=2).stderr
    release("widgets.shop.example.com")
    assert cluster.get(held)["metadata"]["finalizers"] == ["example.com/theirs"]


def test_a_rules_finalizer_is_released_by_name(cluster, namespace, install, tmp_path):
    held = cluster.create(widget("w", namespace, finalizers=["example.com/theirs", "example.com/ours"]))
    setup = install(rule("r", WIDGETS, {"listItem": {"list": "metadata.finalizers", "item": "example.com/ours"}}))
    refused = write_config(tmp_path / "refused.yaml", [new("kyverno.io/v1", "ClusterPolicy", "old", spec={})])
    run("uninstall", "--only=r", "-c", setup.config, "-c", refused, "--skip-unsupported",
        "--kubeconfig", cluster.admin_kubeconfig)
    assert cluster.get(held)["metadata"]["finalizers"] == ["example.com/theirs"]
