"""What `check` says of fields, types and resources."""
import copy
import json
import re

import pytest

from harness.base import ROOT, UPSTREAM
from harness.cluster import CRD, new
from harness.grapnel import on, rule, run, write_config
from harness.suites import public_rules

PODS = on("pods", operations=["CREATE"])
DEPLOYMENTS = on("deployments", group="apps")
WORKLOADS = [PODS, DEPLOYMENTS, on("cronjobs", group="batch")]
BOATS = on("boats", group="harbour.example.com")
SETTINGS = {"name": "c", "apiVersion": "v1", "kind": "ConfigMap", "objectName": "settings"}
TRUE = [{"expression": "true"}]
BOAT_CRD = new(*CRD, "boats.harbour.example.com", spec={
    "group": "harbour.example.com", "scope": "Namespaced", "names": {"kind": "Boat", "plural": "boats"},
    "versions": [{"name": "v1", "served": True, "storage": True, "schema": {"openAPIV3Schema": {
        "type": "object", "properties": {"spec": {"type": "object", "properties": {
            "masts": {"type": "integer"}, "rig": {"type": "string", "enum": ["Sloop", "Ketch"]},
            "hold": {"x-kubernetes-int-or-string": True, "pattern": "^[0-9]+([KMGTPE]i)?$"},
            "extras": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}}}}}}]})


def requiring(expression, target=PODS, **more):
    return rule("r", target, validations=[{"expression": expression}], **more)


def each(expression):
    return requiring(f"object.spec.containers.all(c, {expression})")


def matching(*resources, **target):
    return rule("r", {**on(*resources), **target}, validations=TRUE)


def mutating(*mutations, target=DEPLOYMENTS):
    return rule("r", target, *mutations, reinvocationPolicy="Never")


def in_containers(*mutations):
    return mutating({"forEach": {"list": "spec.containers", "as": "c", "mutations": list(mutations)}}, target=PODS)


def patching(path, value):
    return mutating({"jsonPatch": [{"op": "add", "path": path, "value": value}]})


def creating(api_version, kind, **fields):
    return rule("r", on("namespaces"), effects=[{"create": new(api_version, kind, "x", **fields)}])


def service(**port):
    return creating("v1", "Service", spec={"ports": [port]})


def with_child(expression, **more):
    return rule("r", on("services"), effects=[
        {"name": "web", "create": new("v1", "Service", "x"), **more},
        {"condition": {"type": "Up", "reason": "Seen", "status": f"${{{expression}}}"}}])


WARNED = [
    # Fields
    (requiring("has(object.spec.hostNetwrok)"), "a PodSpec has no field hostNetwrok; did you mean hostNetwork?"),
    (requiring("object.spec.?hostnetwork.orValue(false)"), "did you mean hostNetwork?"),
    (requiring("object['spec']['hostPid']"), "did you mean hostPID?"),
    (requiring("'hostIpc' in object.spec"), "did you mean hostIPC?"),
    (requiring("has(oldObject.metadata.label)"), "did you mean labels?"),
    (requiring("has(object.spec.containers)", DEPLOYMENTS), "did you mean template.spec.containers?"),
    (requiring("has(object.spec.template.spec.contaners)", WORKLOADS), "did you mean containers?"),
    (requiring("has(object.labels)"), "did you mean metadata.labels?"),
    (requiring("has(object.spec.image)"), "each item of its containers has one"),
    (requiring("object.spec.containers.image == 'a'"), "containers is a list, so it has no field image"),
    (requiring("has(object.metadata.labels.app.kubernetes.io)"), "write ['a.b']"),
    (requiring("has(object.metadata.lables)", BOATS), "did you mean labels?"),
    (requiring("request.userInfo.user == 'a'"), "use username, uid, groups or extra"),
    (requiring("has(namespaceObject.metadata.lables)"), "did you mean labels?"),
    (requiring("has(object.spec.replica)", on("deployments/scale", group="apps")), "ScaleSpec has no field replica"),
    (requiring("!has(object.automountServiceAccountToken)", on("secrets")), "a Secret has no field automount"),
    (requiring("has(object.spec.replica)", [*WORKLOADS, on("services", "nodes", "persistentvolumes", "limitranges"),
               on("daemonsets", "statefulsets", "replicasets", group="apps"), on("jobs", group="batch")],
               failurePolicy="Ignore"), "did you mean replicas?"),
    # Through macros, variables, lookups and children
    (each("c.securityContext.priviledged"), "did you mean privileged?"),
    (each("c.?ports.orValue([]).exists(i, p, has(p.hostport))"), "did you mean hostPort?"),
    (requiring("object.spec.containers.filter(c, true).map(c, c.resources)[0].limit == {}"), "did you mean limits?"),
    (requiring("cel.bind(s, object.spec, has(s.volume))"), "did you mean volumes?"),
    (requiring("object.spec.?os.optMap(o, o.nam).hasValue()"), "did you mean name?"),
    (requiring("variables.all.all(c, has(c.imag))", variables=[{"name": "all", "expression":
               "object.spec.containers + object.spec.?initContainers.orValue([])"}]), "did you mean image?"),
    (requiring("lookups.c.date.a == ''", lookups=[SETTINGS]), "did you mean data?"),
    (requiring("lookups.l.all(s, has(s.spec.typ))", lookups=[
        {"name": "l", "apiVersion": "v1", "kind": "Service", "labelSelector": {}}]), "did you mean type?"),
    (requiring("true", lookups=[{**SETTINGS, "objectName": "${object.metadata.nam}"}]), "did you mean name?"),
    (with_child("children.web.spec.clusterIp != ''"), "did you mean clusterIP?"),
    (with_child("has(children.web.spec)", forEach={"list": "spec.ports", "as": "p"}), "children.web is a list"),
    (with_child("true", forEach={"list": "${object.spec.ports}", "as": "p"}, when="p.prot > 0"), "did you mean port?"),
    (rule("r", PODS, validations=TRUE, matchConditions=[{"expression": "has(object.spc)"}]), "did you mean spec?"),
    (requiring("!has(request.object.spec.hostNetwrok)"), "did you mean hostNetwork?"),
    (requiring("[object.spec.containers, object.spec.initContainers].flatten().all(c, has(c.nmae))"), "mean name?"),
    # Comparisons
    (requiring("object.kind != 'pod'"), 'kind is never "pod"; did you mean Pod?'),
    (requiring("object.spec.?hostNetwork.orValue('false') == 'false'"), 'gives the string "false" in its place'),
    (each("sets.intersects(c.ports.map(p, p.containerPort), ['22'])"), "containerPort is an integer, and never"),
    (each("string(c.resources.limits.memory) <= '2Gi'"), "memory is a quantity in a string"),
    (each("quantity(c.resources.limits.cpu).isLessThan('1')"), "put the other in quantity()"),
    (requiring("object.spec.hostNetwork == 'true'"), "hostNetwork is a bool, and never equals a string"),
    (requiring("object.metadata.labels.tier != 1"), "so this is always true; add quotes"),
    (requiring("object.spec.?hostPID.orValue(false) == 'false'"), "so this is always false; drop the quotes"),
    (each("c.imagePullPolicy == 'always'"), 'imagePullPolicy is never "always"; did you mean Always?'),
    (each("c.?imagePullPolicy.orValue('') in ['Always', 'IfAbsent']"), 'never "IfAbsent"'),
    (requiring("request.operation == 'PATCH'"), "use CREATE, UPDATE, DELETE or CONNECT"),
    (requiring("'web' in object.spec.containers"), "is a Container, and never equals a string"),
    (requiring("object.spec.priority > '3'"), "priority is an integer, and > cannot compare that with a string"),
    (requiring("object.metadata.creationTimestamp < timestamp(0)"), "put it in timestamp()"),
    (requiring("object.spec.?hostNetwork != true"), "hostNetwork is an optional, and never equals a bool, so this is "
                                                    "always true; add .orValue()"),
    (requiring("object.spec.?a.b == 1", BOATS), "b is an optional"),
    (requiring("object.metadata.?labels.team in ['a']"), "team is an optional"),
    (requiring("object.spec.?nodeName != null"), "use .hasValue()"),
    (requiring("!object.spec.?hostNetwork"), "hostNetwork is an optional here; add .orValue()"),
    (requiring("object.spec.?volumes.all(v, true)"), "volumes is an optional here"),
    (each("c.resources.limits.memory <= '2Gi'"), "memory is a quantity in a string"),
    (each("c.?resources.?limits.?cpu.orValue('') == '1'"), "put it in quantity()"),
    (each("c.resources.limits['cpu'] < 2"), "cpu is a quantity in a string"),
    (each("quantity(c.resources.limits.cpu) < quantity('2')"), "isLessThan()"),
    # Values of the wrong type
    (requiring("object.spec.nodeName"), "expression needs a bool, but nodeName is a string"),
    (each("c.image && true"), "&& needs a bool"),
    (requiring("object.spec.priority.startsWith('1')"), "startsWith cannot take an integer (priority) and a string"),
    (requiring("object.spec.nodeName.hasValue()"), "select it with .?"),
    (requiring("request.userInfo.groups.contains('a')"), "write x in list"),
    (rule("r", PODS, validations=[{"expression": "true", "messageExpression": "'is ' + object.spec.priority"}]),
     "+ cannot take a string and an integer (priority); convert with string()"),
    (mutating({"mergePatch": {"spec": {"minReadySeconds": "3"}}}), "is an integer, not a string; drop the quotes"),
    (mutating({"defaults": {"spec": {"minReadySeconds": "${object.metadata.name}"}}}), "is an integer, not a string"),
    (mutating({"labels": {"a": "${object.spec.selector}"}}), "selector is a LabelSelector, which cannot be made text"),
    (mutating({"labels": {"a": "x-${object.metadata.?name}"}}), "name is an optional here"),
    (in_containers({"defaults": {"imagePullPolicy": "always"}}), "did you mean Always?"),
    (in_containers({"defaults": {"resources": {"limits": {"memory": "1GB"}}}}), '"1GB" is none'),
    (in_containers({"listItem": {"list": "env", "key": "name", "item": {"name": "A", "value": 1}}}),
     "value is a string, not"),
    (patching("/spec/paused", "true"), "paused is a bool, not a string"),
    (service(port="${object.metadata.name}-1"), "port is an integer, not a string"),
    (creating("v1", "Service", spec={"ports": {"port": 80}}), "ports is a list, not an object; put it in [ ]"),
    (creating("v1", "ConfigMap", data={"n": "${size(object.metadata.name)}"}), "put it in string()"),
    (service(port="object.spec.port"), "put an expression in ${ }"),
    (service(port=1.5), "write a whole number"),
    # Paths and created objects
    (service(targetport=80), "a ServicePort has no field targetport; did you mean targetPort?"),
    (mutating({"defaults": {"spec": {"replica": 1}}}), "did you mean replicas?"),
    (mutating({"listItem": {"list": "spec.volumes", "key": "name", "item": {"name": "a"}}}), "template.spec.volumes?"),
    (mutating({"forEach": {"list": "spec.selector", "mutations": [{"defaults": {}}]}}), "not a list"),
    (in_containers({"defaults": {"workingdir": "/"}}), "a Container has no field workingdir"),
    (in_containers({"defaults": {"workingDir": "${c.nam}"}}), "did you mean name?"),
    (in_containers({"labels": {"a": "b"}}), "a Container has no field metadata"),
    (patching("/spec/template/spec/containers/0/imag", "a"), "did you mean image?"),
    (patching("/spec/template/spec/containers/*/image", "a"), "to change each item, use forEach"),
    (patching("/metadata/labels/example.com/team", "a"), "write a / inside a key as ~1"),
    # Resources and kinds
    (matching("pod"), "there is no resource pod in the core group, so this matches nothing; did you mean pods?"),
    (matching("deployments"), 'deployments is in the group "apps"'),
    (matching("deployments", apiGroups=["app"]), 'deployments is in the group "apps"'),
    (matching("ingresses", apiGroups=["networking.k8s.oi"]), 'is in the group "networking.k8s.io"'),
    (matching("roles", apiGroups=["rbac.k8s.io"]), 'roles is in the group "rbac.authorization.k8s.io"'),
    (matching("deployment", apiGroups=["*"]), "did you mean deployments?"),
    (matching("*", apiGroups=["bacth"]), "there is no group bacth; did you mean batch?"),
    (matching("pods/stats"), "did you mean pods/status?"),
    (matching("cronjobs", apiGroups=["batch"], apiVersions=["v1beta1"]), "none of these versions"),
    (rule("r", PODS, validations=TRUE, match={"excludeResourceRules": [on("pod")]}), "did you mean pods?"),
    (requiring("true", lookups=[{**SETTINGS, "kind": "ConfigMpa"}]), "v1 has no kind ConfigMpa; did you mean"),
    (creating("v1", "Deployment"), "Deployment is in apps/v1"),
    (creating("policy/v1beta1", "PodDisruptionBudget"), "has no version v1beta1; use v1"),
    (mutating({"ownerReference": {"apiVersion": "v1", "kind": "Job", "name": "a"}}), "Job is in batch/v1"),
    # Habits from elsewhere
    (mutating({"annotations": {"a": "{{ .Release.Name }}"}}), "{{ }} stays as it is"),
    (rule("r", PODS, validations=[{"expression": "true", "messageExpression": "'${object.metadata.name} is bad'"}]),
     "is not filled in inside a CEL string"),
    (mutating({"mergePatch": {"spec": {"template": {"spec": {"containers": "${[{'name': 'a'}]}"}}}}}), "use listItem"),
    (mutating({"listItem": {"list": "object.spec.l", "item": 1}}, target=BOATS), 'leave out "object"'),
    (patching("/object/spec/replicas", 1), "a path already starts at the object"),
    (mutating({"mergePatch": {"object": {"spec": {}}}}), "a path already starts at the object"),
    (in_containers({"listItem": {"list": "c.args", "item": "-v"}}), 'starts at the item; leave out "c"'),
    (mutating({"annotations": {"a": "{{ request.userInfo.username }}"}}), "{{ }} stays as it is"),
    (creating("v1", "ConfigMap", data={"a": "{{.metadata.name}}"}), "{{ }} stays as it is"),
    (rule("r", PODS, validations=[{"expression": "true", "message": "${object.metadata.name} is bad"}]),
     "use messageExpression"),
    (rule("r", PODS, validations=[{"expression": "true", "message": "{{ name }} is bad"}]), "use messageExpression"),
    (mutating({"mergePatch": {"spec": {"template": {"spec": {"containers": [{"name": "a"}]}}}}}),
     "replaces all of containers with this list; to add or change one item, use listItem with key: name"),
]

SOUND = [
    requiring("has(object.spec.template) || has(object.spec.containers) || has(object.spec.jobTemplate)", WORKLOADS),
    requiring("object.spec.?hostNetwork == optional.of(true) || object.spec.?os == oldObject.spec.?os"),
    requiring("object.spec.nodeName != null && oldObject == null && object.spec.priority > 0.5"),
    requiring("object.metadata.labels.anything == object.metadata.annotations['a/b']"),
    requiring("object.kind in ['Pod', 'Rollout'] && request.options.dryRun == [] && object.spec.?priority.orValue('') "
              "!= ''"),
    in_containers({"listItem": {"list": "args", "item": "--template={{.metadata.name}}"}}),
    requiring("dyn(object.spec).newerField == 1"),
    requiring("variables.mode == 'strict'", variables=[{"name": "mode", "expression": "'lax'"}]),
    requiring("object.spec.?restartPolicy.orValue('unset') in ['unset', '', 'Never']"),
    requiring("(object.spec.containers + object.spec.ephemeralContainers).all(c, has(c.targetContainerName))"),
    requiring("object.spec.ports.all(p, p.targetPort == 80 || p.targetPort == 'web')", on("services")),
    requiring("object.spec.ports.all(p, type(p.targetPort) == string ? p.targetPort.size() < 9 : p.targetPort > 9)",
              on("services")),
    requiring("object.spec.claimRef.namespace != ''", on("persistentvolumes")),
    each("c.resources.limits.memory == c.resources.requests.memory && c.resources.limits.?cpu.orValue('') != ''"),
    each("quantity(c.resources.limits.memory).isLessThan(quantity('2Gi'))"),
    matching("pods", "deployments", "jobs", "ingresses",
             apiGroups=["", "apps", "batch", "extensions", "networking.k8s.io"]),
    matching("cronjobs", apiGroups=["batch"], apiVersions=["v1", "v1beta1"]),
    mutating({"labels": {"n": "${object.spec.replicas}", "gone": None}}, {"mergePatch": {"spec": {"paused": None}}}),
    mutating({"defaults": {"spec": {"minReadySeconds": "${object.spec.?replicas}"}}}),
    in_containers({"defaults": {"resources": {"limits": {"cpu": 0.5, "memory": "${quantity('1Gi')}"}}}}),
    patching("/metadata/labels/${object.metadata.name}", "a"),
    patching("/spec/template/spec/containers/-", {"name": "a"}),
    creating("v1", "ConfigMap", labels={"n": 1}, data={"alert": "{{ $labels.pod }} and {{ .Data.key }}"}),
    creating("v1", "Secret", stringData={"port": 80}),
    requiring("has(lookups.c.data)", lookups=[{**SETTINGS, "kind": "configmaps"}]),
]


def check(*documents, flags=(), status=0):
    text = "\n---\n".join(json.dumps(document, indent=1) for document in documents)
    return run("check", "-c", "-", *flags, stdin=text, status=status).stderr


def warnings_in(said):
    return [line for line in said.splitlines() if ": warning: " in line]


@pytest.mark.parametrize("document, expected", WARNED, ids=[f"{n} {case[1][:40]}" for n, case in enumerate(WARNED)])
def test_a_mistake_draws_one_warning(document, expected):
    warning, = warnings_in(check(document))
    assert expected in warning


@pytest.mark.parametrize("document", SOUND, ids=range(len(SOUND)))
def test_a_sound_rule_draws_nothing(document):
    assert check(document, flags=["--strict"]) == ""


def test_a_warning_has_its_line_and_fails_only_a_strict_check(tmp_path):
    path = tmp_path / "rules.yaml"
    path.write_text("""\
apiVersion: grapnel/v1
kind: Rule
metadata: {name: r}
spec:
  matchConstraints:
    resourceRules:
    - {apiGroups: [""], apiVersions: [v1], resources: [services], operations: [CREATE]}
  validations:
  - expression: has(object.spec.typ) && object.spec.typ != ''
  effects:
  - create:
      apiVersion: v1
      kind: ConfigMap
      metadata: {name: a}
      data:
        sound: ${object.spec.type}
        misspelt: ${object.spec.clusterIp}
""")
    lenient, strict = run("check", "-c", path), run("check", "--strict", "-c", path, status=1)
    assert re.findall(r"rules.yaml:(\d+): warning", lenient.stderr) == ["9", "17"] and lenient.stdout.startswith("ok")
    assert strict.stderr == lenient.stderr + "grapnel: 2 warnings, and --strict allows none\n" and not strict.stdout


def test_a_rule_can_expect_a_warning():
    newer = requiring("has(object.spec.newerField) && has(object.spec.hostNetwrok)")
    other = copy.deepcopy(newer)
    other["metadata"] = {"name": "other"}
    newer["metadata"]["annotations"] = {"grapnel/expected-warnings": "no field newerField\n\nsomething else\n"}
    said = warnings_in(check(newer, other))
    assert [re.search(r"no field (\w+)", line)[1] for line in said] == ["hostNetwrok", "newerField", "hostNetwrok"]


@pytest.mark.parametrize("document, expected", [
    (requiring("object.spec.mast > 0", BOATS), "the resource boats in harbour.example.com is unknown"),
    (creating("harbour.example.com/v1", "Boat", spec={"mast": 1}), "the kind Boat in harbour.example.com is unknown"),
    (requiring("has(object.spc)", on("*", group="apps")), "* matches many kinds"),
    (requiring("has(object.comand)", on("pods/exec", operations=["CONNECT"])), "object is not checked"),
    (matching("services", apiGroups=["serving.knative.dev"]), "services in serving.knative.dev is unknown"),
])
def test_what_is_unchecked_is_said_and_is_no_warning(document, expected):
    note, = check(document, flags=["--strict"]).splitlines()
    assert ": note: " in note and expected in note


CUSTOM = [
    (requiring("object.spec.mast > 0", BOATS), "spec has no field mast; did you mean masts?"),
    (requiring("object.spec.rig == 'Yawl'", BOATS), "use Sloop or Ketch"),
    (requiring("object.spec.hold > '1Gi'", BOATS), "hold is a quantity"),
    (requiring("object.spec.extras.anything && has(object.metadata.nam)", BOATS), "did you mean name?"),
    (creating("harbour.example.com/v1", "Boat", spec={"masts": "2"}), "masts is an integer"),
    (matching("boat", apiGroups=["harbour.example.com"]), "did you mean boats?"),
    (matching("boats", apiGroups=["harbor.example.com"]), 'boats is in the group "harbour.example.com"'),
    (rule("r", BOATS, effects=[{"condition": {"type": "A", "status": True, "reason": "B"}}]), "boats have no status"),
]


@pytest.mark.parametrize("document, expected", CUSTOM, ids=range(len(CUSTOM)))
def test_custom_kinds_come_from_crds(tmp_path, document, expected):
    (tmp_path / "chart" / "crds").mkdir(parents=True)
    write_config(tmp_path / "chart" / "crds" / "all.yaml", [{"apiVersion": "v1", "kind": "List", "items": [BOAT_CRD]}])
    test = new("grapnel/v1", "Test", "t", spec={"resources": [BOAT_CRD], "cases": []})
    for said in check(document, flags=["--crds", tmp_path]), check(document, BOAT_CRD), check(document, test):
        warning, = said.splitlines()
        assert expected in warning


def test_a_group_may_be_known_only_in_part():
    assert "did you mean boats?" in check(matching("baots", apiGroups=["harbour.example.com"]), BOAT_CRD)
    for document in matching("rowboats", apiGroups=["harbour.example.com"]), creating("harbour.example.com/v1", "Buoy"):
        assert "give its CRD" in check(document, BOAT_CRD, flags=["--strict"])


def test_an_irregular_plural_needs_saying():
    geese = copy.deepcopy(BOAT_CRD)
    geese["spec"]["names"] = {"kind": "Goose", "plural": "geese"}
    lookup = {**SETTINGS, "apiVersion": "harbour.example.com/v1", "kind": "Goose"}
    assert "write resource: geese" in check(requiring("true", lookups=[lookup]), geese)
    assert check(requiring("true", lookups=[{**lookup, "resource": "geese"}]), geese) == ""


def test_a_path_with_no_crd_is_an_error(tmp_path):
    assert "no CustomResourceDefinition is here" in check(SOUND[0], flags=["--crds", tmp_path], status=2)


def test_custom_kinds_come_from_the_cluster(cluster, cleanup):
    cluster.install_crds([BOAT_CRD])
    cleanup.callback(cluster.delete, BOAT_CRD)
    said = check(CUSTOM[0][0], flags=["--cluster", "--kubeconfig", cluster.admin_kubeconfig], status=1)
    assert CUSTOM[0][1] in said and "note" not in said


def test_the_table_has_what_the_server_serves(cluster):
    """A kind that it lacked, or a plural that it had wrong, would draw a warning."""
    versions = [f"{service['spec'].get('group', '')}/{service['spec']['version']}".lstrip("/")
                for service in cluster.list("apiregistration.k8s.io/v1", "APIService")
                if "onstart" in service["metadata"].get("labels", {}).values()]  # the built-in ones
    served = [(version, entry) for version in versions
              for entry in cluster.call("GET", f"/apis/{version}" if "/" in version else "/api/v1")["resources"]
              if "/" not in entry["name"]]
    assert len(served) > 50

    rules = [rule(f"r{n}", PODS, validations=TRUE, lookups=[
        {**SETTINGS, "apiVersion": version, "kind": entry["kind"], "resource": entry["name"]}])
        for n, (version, entry) in enumerate(served)]
    assert check(*rules) == ""


def test_the_examples_draw_no_warning():
    examples = ROOT / "deploy" / "examples"
    run("check", "--strict", "-c", examples, "-c", examples / "controllers", "--crds", examples / "controllers/crds")


@pytest.mark.skipif(not UPSTREAM, reason="needs other projects' policies")
def test_public_policies_draw_a_warning_only_where_they_fail():
    """Other advice is about what a policy matches, and is no concern here. The server's load gives just that."""
    warned, count = set(), 0
    for name, document in public_rules():
        text = json.dumps(document, indent=1)
        said = warnings_in(run("check", "-c", "-", stdin=text, status=None).stderr)
        count += 1
        if said and set(said) - set(run("manifests", "-c", "-", stdin=text, status=None).stderr.splitlines()):
            warned.add(name.partition("/")[2])
    assert count >= 400
    assert warned == {"has-on-string", "non-bool-in-all",  # both are there to show what an error does
                      "best-practices-vpol/require-labels"}  # its message calls string() on a map


def test_eval_refuses_an_optional_compared_with_a_plain_value():
    assert "a is an optional" in run("eval", "{'a': true}.?a == true", status=2).stderr
    assert run("eval", "{'a': true}.?a == optional.of(true) && 1 != 'a'").stdout == "true\n"


def test_a_rule_keeps_its_answer_for_such_a_comparison(tmp_path):
    write_config(tmp_path / "rules.yaml", [requiring("object.spec.?hostNetwork != true")])
    pod = new("v1", "Pod", "p", spec={"hostNetwork": True, "containers": [{"name": "a", "image": "a"}]})
    assert "allowed" in run("try", "-c", tmp_path / "rules.yaml", "-", stdin=json.dumps(pod)).stdout


def test_eval_reads_stdin():
    assert run("eval", "-", stdin="\ufeff1 +\r\n  2 // a comment\r\n").stdout == "3\n"
    assert "not both" in run("eval", "-", "--object", "-", stdin="1", status=2).stderr
