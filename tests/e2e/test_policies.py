"""Other engines' policies: loading them, their semantics and wording, and what is refused."""
import json

import pytest

from harness.base import dig, eventually, load_yaml
from harness.cluster import new, pod
from harness.crds import crd
from harness.grapnel import on, patch_of, rule, run, write_config
from harness.policies import (CONFIG_MAPS, KYVERNO, PODS, applying, binding, constraint, in_tree, kinds, kyverno,
                              mutating, patching, policy_exception, template)
from harness.reviews import patched, review

SETTINGS = new("v1", "ConfigMap", "settings", "shop", data={"a": "1"})
HAS_TEAM = "'team' in object.metadata.?labels.orValue({})"
NAMED_APP = "object.spec.containers.all(c, c.name == 'app')"
ADD_LABEL = applying("Object{metadata: Object.metadata{labels: {'a': 'b'}}}")


def workload(kind, containers=("app",), namespace="shop", **metadata):
    spec = {"template": {"metadata": metadata, "spec": {"containers": [{"name": c, "image": "i"} for c in containers]}}}
    if kind == "CronJob":
        spec = {"jobTemplate": {"spec": spec}}
    api_version = "batch/v1" if "Job" in kind else "v1" if kind == "ReplicationController" else "apps/v1"
    return new(api_version, kind, "web", namespace, spec=spec)


@pytest.fixture
def ask(config, tmp_path):
    def send(documents, obj, old=None, phase="validate", resources=(), resource=None, **fields):
        stored = write_config(tmp_path / "resources.yaml", [{"apiVersion": "v1", "kind": "List", "items": resources}])
        text = review(obj, old, resource or (obj or old)["kind"].lower() + "s", **fields)
        done = run("review", phase, "-", "-c", config(*documents), "--resources", stored, stdin=text, status=None)
        assert done.stdout, done.stderr
        return json.loads(done.stdout)["response"]
    return send


def denial(response):
    return dig(response, "status", "message")


def registered(path, *flags):
    objects = load_yaml(run("manifests", "-c", path, *flags).stdout)
    return [webhook for o in objects for webhook in o.get("webhooks", []) if "rules" in webhook]


def rights(path):
    role, = (o for o in load_yaml(run("manifests", "-c", path).stdout) if o["kind"] == "ClusterRole")
    return {(resource, verb, name) for r in role["rules"] for resource in r["resources"] for verb in r["verbs"]
            for name in r.get("resourceNames", [None]) if "webhook" not in resource}


def test_in_tree_failures_and_annotations_reach_the_audit_log(ask):
    policy = in_tree("p", CONFIG_MAPS, "true", {"expression": "false", "message": 'a "b"'}, "1 > 2", auditAnnotations=[
        {"key": "name", "valueExpression": "object.metadata.name"}, {"key": "none", "valueExpression": "null"}])
    response = ask([policy, binding("b", "p", ["Audit"])], SETTINGS)
    assert response["allowed"] and "warnings" not in response
    common = {"policy": "p", "binding": "b", "validationActions": ["Audit"]}
    assert json.loads(response["auditAnnotations"].pop("validation_failure")) == [
        {"message": 'a "b"', "expressionIndex": 1, **common},
        {"message": "failed expression: 1 > 2", "expressionIndex": 2, **common}]
    assert response["auditAnnotations"] == {"p_name": "settings"}


def test_params_beside_a_policy_need_no_cluster(ask, config):
    policy = in_tree("p", CONFIG_MAPS, {"expression": "false", "messageExpression": "params.data.a"},
                     paramKind={"apiVersion": "v1", "kind": "ConfigMap"})
    bound = binding("p", paramRef={"name": "limits", "parameterNotFoundAction": "Deny"})
    anywhere, in_shop, in_bar = (new("v1", "ConfigMap", "limits", n, data={"a": str(n)}) for n in (None, "shop", "bar"))
    assert denial(ask([policy, bound, anywhere], SETTINGS, resources=[in_shop])).endswith("denied request: None")
    assert denial(ask([policy, bound, in_bar], SETTINGS, resources=[in_shop])).endswith("denied request: shop")
    assert rights(config(policy, bound, anywhere)) == set()
    assert rights(config(policy, bound, in_bar)) == {("configmaps", v, "limits") for v in ("get", "list", "watch")}


def test_params_in_a_file_get_their_kinds_defaults_and_scope(ask):
    schema = {"type": "object", "properties": {"spec": {"type": "object", "properties": {
        "enforce": {"type": "boolean", "default": True}}}}}
    documents = [
        in_tree("p", CONFIG_MAPS, "!has(params.spec.enforce) || !params.spec.enforce",
                paramKind={"apiVersion": "x.io/v1", "kind": "Limit"}),
        binding("p", paramRef={"name": "l", "parameterNotFoundAction": "Allow"}),
        crd("x.io", "v1", "Limit", "Cluster", schema), new("x.io/v1", "Limit", "l", "stray", spec={})]
    assert "failed expression" in denial(ask(documents, SETTINGS))


def variables(**expressions):
    return [{"name": name, "expression": expression} for name, expression in expressions.items()]


def test_each_constraint_has_its_own_constants(ask):
    named = template("Named", "variables.anyObject.metadata.name in variables.lowered",
                     variables=variables(lowered="variables.params.names.map(n, n.lowerAscii())"),
                     schema={"type": "object", "properties": {"names": {"type": "array", "items": {"type": "string"}}}})
    bound = [constraint("Named", name.lower(), parameters={"names": [name]}) for name in ("SETTINGS", "OTHER")]
    assert denial(ask([named, *bound], SETTINGS)).startswith("[other] ")


def test_variables_that_only_look_constant_are_worked_out_for_each_request(serve, config):
    """The clock moves, and the other two are more than a load spends on constants."""
    policy = kyverno("p", CONFIG_MAPS, {"expression": "variables.sum < 0", "messageExpression": "variables.text"},
                     validationActions=["Deny"], variables=variables(
                         now="string(time.now())", sum="lists.range(50000).sum()",
                         text="string(variables.sum) + ' at ' + variables.now"))
    server = serve(config(policy))

    def message():
        return denial(server.client.send("POST", "/validate", review(SETTINGS, resource="configmaps")).json["response"])
    first = message()
    assert "1249975000 at 2" in first
    eventually(lambda: message() != first)


def test_a_load_compiles_no_computed_pattern(config):
    slow = variables(slow=r"['a'].exists(p, 'x'.matches(p + r'\pL{200}'))")
    policy = in_tree("p", CONFIG_MAPS, "variables.slow", variables=slow)
    run("check", "-c", config(policy, *(binding(f"b{i}", "p") for i in range(1000))), capped=True)


def test_a_constant_that_fails_counts_only_where_it_is_used(ask):
    def judged(expression):
        return ask([in_tree("p", CONFIG_MAPS, expression, variables=variables(bad="{'a': 1}.b")), binding("p")],
                   SETTINGS)
    assert judged("true || variables.bad == 1")["allowed"]
    assert "no such key: b" in denial(judged("variables.bad == 1"))


def test_rules_on_one_pod_template_each_see_it_whole(serve, config):
    """Each gets a Pod of its own, which may lie where an earlier rule's did."""
    reads = ["object.metadata.labels.a == 'b'", "object.spec.containers[0].name == 'app'", "!has(object.metadata.spec)",
             "object.metadata.name == 'web' && !has(object.name)", "request.kind.kind == 'Pod' && object.kind == 'Pod'"]
    rules = [rule(f"r{i}", PODS, podTemplates=True, validations=[{"expression": f"!({text})", "message": "seen"}])
             for i, text in enumerate(reads * 4)]
    text = review(workload("Deployment", labels={"a": "b"}), resource="deployments")
    assert denial(serve(config(*rules)).client.send("POST", "/validate", text).json["response"]).count("seen") == 20


def test_a_policy_may_have_many_variables(ask):
    variables = [{"name": f"v{i}", "expression": str(i)} for i in range(200)]
    assert ask([in_tree("p", CONFIG_MAPS, "variables.v199 == 199", variables=variables), binding("p")],
               SETTINGS)["allowed"]


@pytest.mark.parametrize("generates", [True, False])
def test_an_action_for_the_in_tree_policy_counts_if_gatekeeper_would_generate_one(ask, generates):
    scoped = constraint("T", "c", enforcementAction="scoped", scopedEnforcementActions=[
        {"action": "deny", "enforcementPoints": [{"name": "vap.k8s.io"}]}])
    assert ask([template("T", "false", generateVAP=generates), scoped], SETTINGS)["allowed"] != generates


def test_a_namespaced_param_is_an_error_for_a_cluster_scoped_object(ask):
    policy = in_tree("p", on("nodes"), "true", paramKind={"apiVersion": "v1", "kind": "ConfigMap"})
    bound = binding("p", actions=["Warn"], paramRef={"name": "limits", "parameterNotFoundAction": "Allow"})
    assert "failed to configure binding: cannot use namespaced paramRef" in denial(
        ask([policy, bound], new("v1", "Node", "n")))


def test_a_binding_narrows_the_registration(config):
    everything = on("*", group="*")
    gold = {"matchLabels": {"tier": "gold"}}
    webhook, = registered(config(in_tree("p", everything, "true"),
                                 binding("p", matchResources={"resourceRules": [PODS], "namespaceSelector": gold})))
    assert [r["resources"] for r in webhook["rules"]] == [["pods"]]
    assert webhook["namespaceSelector"]["matchLabels"] == gold["matchLabels"]


def test_kyverno_stops_at_the_first_failure_and_ignores_only_conditions(ask):
    def policy(*validations, **spec):
        return [kyverno("p", CONFIG_MAPS, *validations, failurePolicy="Ignore", **spec)]
    response = ask(policy("true", "false", {"expression": "false", "message": "later"}), SETTINGS)
    assert (response["status"]["code"], denial(response)) == (
        400, "Policy p failed: CEL expression validation failed at index 1")
    assert denial(ask(policy("object.nope"), SETTINGS)).startswith("Policy p error: no such key: nope")
    assert ask(policy("false", matchConditions=[{"name": "c", "expression": "object.nope"}]), SETTINGS) == {
        "uid": "u-1", "allowed": True}
    assert ask(policy({"expression": "false", "message": "m"}, validationActions=["Warn"]), SETTINGS)["warnings"] == [
        "Policy p failed: m"]


@pytest.mark.parametrize("controllers, denied", [
    (None, {"DaemonSet", "Deployment", "ReplicaSet", "StatefulSet", "Job", "CronJob"}),
    (["cronjobs", "deployments"], {"CronJob", "Deployment"}), ([], set())])
def test_autogen_covers_the_controllers_that_it_is_told_to(ask, config, controllers, denied):
    autogen = {} if controllers is None else {"autogen": {"podControllers": {"controllers": controllers}}}
    policy = kyverno("p", PODS, NAMED_APP, "object.metadata.namespace == 'shop'", **autogen)
    every = "DaemonSet", "Deployment", "ReplicaSet", "StatefulSet", "Job", "CronJob", "ReplicationController"
    assert {kind for kind in every if not ask([policy], workload(kind, ["bad"]))["allowed"]} == denied
    assert all(ask([policy], workload(kind))["allowed"] for kind in denied)
    webhook, = registered(config(policy))
    assert {r["resources"][0] for r in webhook["rules"]} == {"pods", *(kind.lower() + "s" for kind in denied)}


def test_autogen_nests_a_mutation_in_the_template(ask):
    policy = kyverno("p", PODS, mutations=[applying(
        "Object{spec: Object.spec{containers: object.spec.containers.map(c, Object.spec.containers{"
        "name: c.name, workingDir: '/'})}}")])
    job = workload("CronJob")
    spec = patched(job, patch_of({"response": ask([policy], job, phase="mutate")}))["spec"]["jobTemplate"]["spec"]
    assert spec["template"]["spec"]["containers"] == [{"name": "app", "image": "i", "workingDir": "/"}]


def test_a_failed_mutation_drops_itself_in_tree_and_its_whole_policy_in_kyverno(ask):
    mutations = ADD_LABEL, patching("[JSONPatch{op: 'remove', path: '/data/nope'}]")
    response = ask(mutating("p", CONFIG_MAPS, *mutations, failurePolicy="Ignore"), SETTINGS, phase="mutate")
    assert patch_of({"response": response}) == [{"op": "add", "path": "/metadata/labels", "value": {"a": "b"}}]
    ignoring = kyverno("p", CONFIG_MAPS, mutations=mutations, failurePolicy="Ignore")
    assert ask([ignoring], SETTINGS, phase="mutate") == {"uid": "u-1", "allowed": True}
    failing = kyverno("p", CONFIG_MAPS, mutations=mutations)
    assert denial(ask([failing], SETTINGS, phase="mutate")).startswith("Policy p: ")


def test_a_namespaced_policy_sees_and_reads_only_its_namespace(ask):
    def judged(expression, obj=SETTINGS, target=CONFIG_MAPS):
        return denial(ask([kyverno("p", target, expression, namespace="shop")], obj, resources=[SETTINGS, elsewhere]))
    elsewhere = new("v1", "ConfigMap", "settings", "bar")
    assert judged("false") and not judged("false", elsewhere)
    assert not judged("false", new("v1", "Node", "n"), on("*")) and not judged(
        "false", new("v1", "Namespace", "shop"), on("*"))
    assert not judged("resource.Get('v1', 'configmaps', 'settings').data.a == '1'")
    assert not judged("size(resource.List('v1', 'configmaps').items) == 1")
    for read in ("Get('v1', 'configmaps', 'b' + 'ar', 'settings')", "List('v1', 'configmaps', '')",
                 "Get('v1', 'namespaces', 'shop', 'bar')"):
        assert "a policy in the namespace shop can read only what is in it" in judged(f"resource.{read} != 1 || true")


def test_policy_exceptions_skip_or_widen(ask):
    policy = kyverno("p", PODS, "object.spec.containers.all(c, c.image in exceptions.allowedImages)")
    web, is_web = pod("web", "shop"), "object.metadata.name == 'web'"

    def allows(*exceptions, obj=web):
        return ask([policy, *exceptions], obj)["allowed"]
    assert not allows()
    assert allows(policy_exception("e", policy, is_web)) and allows(policy_exception("e", policy, reportResult="pass"))
    assert not allows(policy_exception("e", policy, is_web), obj=pod("db", "shop"))
    assert not allows(policy_exception("e", policy, is_web, expiresAt="2020-01-01T00:00:00Z"))
    assert not allows(policy_exception("e", policy, is_web, images=["other"]))
    assert allows(policy_exception("e", policy, images=["other"]), policy_exception("f", policy, images=["app:1"]))
    assert not allows(policy_exception("e", policy, "object.nope"))
    assert allows(policy_exception("e", policy, "object.nope"), policy_exception("f", policy))
    assert not allows(policy_exception("e", {**policy, "kind": "MutatingPolicy"}))


def test_a_policy_that_is_off_for_admission_is_not_registered(ask, config):
    policy = kyverno("p", CONFIG_MAPS, "false", evaluation={"admission": {"enabled": False}})
    assert ask([policy], SETTINGS) == {"uid": "u-1", "allowed": True}
    assert registered(config(policy)) == []


def test_gatekeeper_gives_a_line_for_each_violation(ask):
    schema = {"type": "object", "properties": {"least": {"type": "integer", "default": 2}, "word": {"type": "string"}}}
    sizes = template("Sizes", "variables.params != null", {
        "expression": "size(variables.anyObject.data) >= variables.params.least",
        "messageExpression": "'needs ' + string(variables.params.least)"}, schema=schema, failurePolicy="Ignore")
    response = ask([sizes, constraint("Sizes", "a", parameters={"word": "w"}), constraint("Sizes", "b"),
                    constraint("Sizes", "c", parameters={"least": 3}, enforcementAction="warn"),
                    constraint("Sizes", "d", parameters={"least": 4}, enforcementAction="dryrun"),
                    constraint("Sizes", "e", parameters={"least": 5}, enforcementAction="scoped",
                               scopedEnforcementActions=[
                                   {"action": "warn", "enforcementPoints": [{"name": "validation.gatekeeper.sh"}]},
                                   {"action": "deny", "enforcementPoints": [{"name": "audit.gatekeeper.sh"}]}])],
                   SETTINGS)
    assert (response["status"]["code"], denial(response)) == (
        403, "[a] needs 2\n[b] failed expression: variables.params != null")
    assert (response["warnings"], response["auditAnnotations"]) == (["[c] needs 3", "[e] needs 5"], {"d": "needs 4"})


MATCHED = {"map": SETTINGS, "pod": pod("web-1", "shop-eu", labels={"a": "b"}), "node": new("v1", "Node", "n"),
           "space": new("v1", "Namespace", "shop", labels={"kubernetes.io/metadata.name": "shop", "tier": "gold"}),
           "unnamed": {**pod("", ""), "metadata": {"generateName": "web-", "namespace": "bar"}}}


@pytest.mark.parametrize("match, expected", [
    ({}, "map pod node space unnamed"),
    ({"kinds": kinds("Pod") + kinds("Node", group="*")}, "pod node unnamed"),
    ({"kinds": kinds("*", group="apps")}, ""),
    ({"scope": "Cluster"}, "node space"),
    ({"scope": "Namespaced"}, "map pod unnamed"),
    ({"name": "web-*"}, "pod unnamed"),
    ({"name": "*ting*"}, "map"),
    ({"namespaces": ["shop"]}, "map node space"),
    ({"namespaces": ["*-eu", "bar"]}, "pod node unnamed"),
    ({"excludedNamespaces": ["shop*"]}, "node unnamed"),
    ({"excludedNamespaces": ["shop"]}, "pod node unnamed"),
    ({"labelSelector": {"matchLabels": {"a": "b"}}}, "pod"),
    ({"namespaceSelector": {"matchLabels": {"tier": "gold"}}}, "map node space"),
], ids=str)
def test_a_constraints_match(ask, match, expected):
    documents = [template("Never", "false"), constraint("Never", "c", match=match)]
    assert [name for name, obj in MATCHED.items()
            if not ask(documents, obj, resources=[MATCHED["space"]])["allowed"]] == expected.split()


def test_kinds_become_resources_and_an_unknown_one_its_whole_group(ask, config):
    def resources(*more):
        path = config(never, constraint("Never", "c", match={"kinds": entries}), *more)
        return {(r["apiGroups"][0], r["resources"][0]) for w in registered(path) for r in w["rules"]}, run(
            "manifests", "-c", path).stderr
    never, entries = template("Never", "false"), kinds("Pod", "Endpoints") + kinds("Mouse", group="zoo.example.com")
    built_in = {("", r) for r in ("pods", "pods/ephemeralcontainers", "pods/resize", "endpoints")}
    found, said = resources()
    assert found == built_in | {("zoo.example.com", "*")} and "the resource of Mouse in zoo.example.com is not" in said
    documents = [never, constraint("Never", "c", match={"kinds": entries})]
    assert not ask(documents, new("zoo.example.com/v1", "Mouse", "m"), resource="mice")["allowed"]
    assert ask(documents, new("zoo.example.com/v1", "Cat", "c"))["allowed"]

    crd = new("apiextensions.k8s.io/v1", "CustomResourceDefinition", "mice.zoo.example.com", spec={
        "group": "zoo.example.com", "names": {"kind": "Mouse", "plural": "mice"}, "scope": "Cluster",
        "versions": [{"name": "v1", "served": True, "storage": True}]})
    assert resources(crd) == (built_in | {("zoo.example.com", "mice")}, "")


@pytest.mark.parametrize("document, reason", [
    (template("OnlyRego"), "it has only Rego"),
    (new("kyverno.io/v1", "ClusterPolicy", "old"), "deprecated format"),
    (new("kyverno.io/v1", "Policy", "old", "shop"), "deprecated format"),
    (new("mutations.gatekeeper.sh/v1", "Assign", "a"), "Gatekeeper's mutators"),
    (new(KYVERNO, "ImageValidatingPolicy", "i"), "does not verify images"),
    (new(KYVERNO, "GeneratingPolicy", "g"), "a create effect"),
    (new(KYVERNO, "DeletingPolicy", "d"), "a delete effect"),
    (new(KYVERNO, "ValidatingPolicey", "d"), "grapnel runs ValidatingPolicy"),
    (kyverno("m", PODS, mutations=[ADD_LABEL], evaluation={"mutateExisting": {"enabled": True}}), "a mutate effect"),
    (kyverno("j", PODS, "true", evaluation={"mode": "JSON"}), "not about admission"),
    (kyverno("f", PODS, "image.GetMetadata('a').digest != ''"), "it uses image.GetMetadata"),
    (kyverno("f", PODS, "object.metadata.name.frobnicate()"), "it uses frobnicate"),
    (in_tree("f", PODS, "authorizer.path('/').check('get').allowed()"), "it uses authorizer"),
], ids=lambda value: value if isinstance(value, str) else value["kind"])
def test_what_does_not_run_is_refused_by_name(config, document, reason):
    path = config(kyverno("good", PODS, "true", validationActions=["Audit"]), document)
    checked = run("check", "-c", path, status=2)
    assert checked.stdout == "runs: ValidatingPolicy good (it denies nothing)\n"
    refusal, summary = checked.stderr.splitlines()
    assert refusal.startswith(f"{path}:") and f" {document['kind']} " in refusal and reason in refusal
    assert summary == "1 document is not supported; --skip-unsupported runs the rest without it"
    assert reason in run("manifests", "-c", path, status=2).stderr

    assert "1 policy of other engines" in run("check", "-c", path, "--skip-unsupported").stdout
    printed = run("manifests", "-c", path, "--skip-unsupported")
    stored, = (o["data"]["config.yaml"] for o in load_yaml(printed.stdout) if o["kind"] == "ConfigMap")
    assert reason in printed.stderr and [d["metadata"]["name"] for d in load_yaml(stored)] == ["good"]


@pytest.mark.parametrize("documents, status, text", [
    ([in_tree("p", PODS, "false")], 0, "warning: ValidatingAdmissionPolicy p has no binding here, so it does nothing"),
    ([template("Never", "false")], 0, "warning: ConstraintTemplate never has no constraint here"),
    ([in_tree("p", PODS, "false"), binding("b", "q")], 0, "warning: the policy q is not here"),
    ([constraint("Never", "c")], 2, "no ConstraintTemplate here has the kind Never"),
    ([template("OnlyRego"), constraint("OnlyRego", "c")], 2, "OnlyRego c is not supported: its template onlyrego is"),
    ([template("T", "true", schema={"type": "object", "properties": {"n": {"type": "integer"}}}),
      constraint("T", "c", parameters={"n": "1"})], 2, "n must be an integer, not a string"),
    ([kyverno("p", PODS, "true", validationAction="Deny")], 2, 'did you mean "validationActions"'),
    ([kyverno("p", PODS, "1 +")], 2, "1 +"),
    ([kyverno("p", PODS, "object.spec.contaners == []")], 0, "did you mean containers"),
    ([{**kyverno("p", PODS, "true"), "apiVersion": "kyverno.oi/v1"}], 2, 'unknown value "kyverno.oi/v1"'),
    ([template("T", "true"), {**constraint("T", "c"), "apiVersion": "constraint.gatekeeper.sh/v1beta1"}], 2,
     'did you mean "constraints.gatekeeper.sh/v1beta1"'),
    ([kyverno("p", PODS, "true"), new("x.io/v1", "Rule", "r")], 0, "note: Rule r is no policy"),
    ([new("json.kyverno.io/v1alpha1", "ValidatingPolicy", "j")], 2, "is not supported: it is for kyverno-json"),
    ([kyverno("p", PODS, "true", namespace="kube-system")], 0, "kube-system is exempt"),
    ([template("T", "true"), constraint("T", "c", match={"namespaces": ["kube-system"]})], 0, "kube-system is exempt"),
    ([template("T", "true"), constraint("T", "c", match={"kinds": kinds("PodExecOptions")})], 0, "matches no request"),
    ([template("T", "true"), constraint("T", "c", match={"kinds": kinds("Service", group="serving.knative.dev")})], 0,
     "manifests registers all of that group"),
    ([in_tree("p", on("validatingwebhookconfigurations", group="admissionregistration.k8s.io"), "true"), binding("p")],
     0, "never sends webhook configurations"),
    ([kyverno("p", PODS, "true")] * 2, 2, "ValidatingPolicy p is already defined"),
    ([kyverno("p", PODS, "true"), pod("sample", "shop")], 0, "note: Pod shop/sample is no policy"),
    ([rule("r", PODS, {"labels": {"a": "b"}}), pod("sample", "shop")], 2, 'unknown value "Pod"'),
    ([kyverno("p", PODS, "true"), {**rule("r", PODS), "kind": "Rul"}], 2, 'did you mean "Rule"'),
    ([kyverno("p", PODS, "resource.List('v1', object.kind, '') != 1")], 0, "manifests cannot derive the right"),
])
def test_check_names_the_cause(config, documents, status, text):
    assert text in run("check", "-c", config(*documents), status=status).stderr


def test_what_manifests_stores_gives_the_same_install(config, tmp_path):
    """The documents come as kubectl get prints them."""
    policy = kyverno("k", PODS, "resource.Get('v1', 'configmaps', 'shop', 'limits') != null")
    documents = [
        policy, policy_exception("e", policy, "resource.List('v1', 'services', '').items == []"),
        in_tree("v", PODS, "true", paramKind={"apiVersion": "v1", "kind": "ConfigMap"}), SETTINGS,
        binding("v", paramRef={"name": "settings", "namespace": "shop"}), binding("w", "v", ["Warn"]),
        *mutating("m", PODS, ADD_LABEL), template("Never", "false"), constraint("Never", "c"), constraint("Never", "d"),
        rule("k", PODS, {"labels": {"a": "b"}})]
    exported = [{**d, "metadata": {**d["metadata"], "uid": "1", "managedFields": [{}]}, "status": {}}
                for d in documents[:-1]]
    path = config({"apiVersion": "v1", "kind": "List", "items": exported}, documents[-1])
    assert rights(path) == {("configmaps", v, "limits") for v in ("get", "list", "watch")} | {
        ("services", "list", None), ("services", "watch", None)}

    printed = run("manifests", "-c", path).stdout
    stored, = (o["data"]["config.yaml"] for o in load_yaml(printed) if o["kind"] == "ConfigMap")
    assert len(load_yaml(stored)) == len(documents) and "managedFields" not in stored
    (again := tmp_path / "again.yaml").write_text(stored)
    assert run("manifests", "-c", again).stdout == printed


def test_manifests_says_when_a_plain_apply_would_fail(config):
    policies = [kyverno(f"p{i}", PODS, {"expression": "true", "message": "m" * 3000}) for i in range(90)]
    assert "add --server-side" in run("manifests", "-c", config(*policies)).stderr
    assert run("manifests", "-c", config(*policies[:60])).stderr == ""
