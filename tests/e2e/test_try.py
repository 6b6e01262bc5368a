"""What `try` and `test` read, and that they never pass in silence. These need no cluster."""
import json

import pytest
import yaml

from harness.base import eventually, load_yaml
from harness.cluster import new, pod
from harness.grapnel import on, rule, run, write_config
from harness.reviews import recorded

PINNED = rule("pinned", on("pods"), validations=[
    {"expression": "object.spec.containers.all(c, !c.image.endsWith(':latest'))", "message": "pin each image"}])
NEVER = [{"expression": "false", "message": "never"}]
GOOD = pod("good", "shop")
BAD = new("v1", "Pod", "bad", "shop", spec={"containers": [{"name": "app", "image": "app:latest"}]})
TEMPLATE = {"metadata": {"labels": {"app": "web"}}, "spec": BAD["spec"]}


def stream(*objects):
    return yaml.safe_dump_all(objects)


def tried(config, *objects, flags=(), status=0):
    return run("try", "-c", config, *flags, "-", stdin=stream(*objects), status=status)


def results(config, *objects, flags=(), status=0):
    return json.loads(tried(config, *objects, flags=("-o", "json", *flags), status=status).stdout)


def write(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(content if isinstance(content, str) else stream(content))
    return folder


def suite(*cases, **spec):
    return new("grapnel/v1", "Test", "t", spec={"cases": [{"name": f"c{i}", **c} for i, c in enumerate(cases)], **spec})


@pytest.mark.parametrize("text", ["", "# Source: a.yaml\n---\n", "null", '{"apiVersion": "v1", "kind": "List"}',
                                  '{"apiVersion": "v1", "kind": "PodList", "items": null}', stream(PINNED)])
@pytest.mark.parametrize("flags", [(), ("-o", "json")])
def test_no_objects_is_an_error(config, text, flags):
    done = run("try", "-c", config(PINNED), *flags, "-", stdin=text, status=2)
    assert "there are no objects to try" in done.stderr and not done.stdout


def test_try_reads_subfolders_and_says_what_it_passes_over(config, tmp_path):
    out = write(tmp_path / "out", {
        "web/Chart.yaml": "apiVersion: v2\nname: web\n", "web/values.yaml": "kind: Deployment\nreplicas: 2\n",
        "web/kustomization.yaml": "apiVersion: kustomize.config.k8s.io/v1beta1\nkind: Kustomization\n",
        "web/settings.json": "{ // not even JSON\n[", "web/templates/pod.yaml": GOOD,
        "web/charts/db/templates/pod.yml": BAD, ".git/pod.yaml": BAD})
    (out / "web/charts/loop").symlink_to(out)
    (tmp_path / "empty").mkdir()
    done = run("try", "-c", config(PINNED), out, tmp_path / "empty", status=1)
    assert done.stdout.endswith("Pod shop/good: allowed\n2 objects: 1 allowed, 1 denied\n")
    assert [line.removeprefix(f"{tmp_path}/").split(", since")[0] for line in done.stderr.splitlines()] == [
        "out/.git: note: it is hidden, so it is read only if you name it",
        "out/web/Chart.yaml: note: skipped", "out/web/kustomization.yaml:1: note: skipped",
        "out/web/settings.json: note: skipped", "out/web/values.yaml: note: skipped", "empty: note: no object is here"]


@pytest.mark.parametrize("text, message", [
    ("kind: Pod\nmetadata: {name: p}\n", "a.yaml:1: the object has no apiVersion or kind"),
    (stream(BAD) + "---\nreplicas: 2\n", "a.yaml:11: the object has no apiVersion or kind"),
    ("apiVersion: v1\nkind: List\nitems: [{metadata: {name: p}}]", "a.yaml:1: item 1: the object has no apiVersion"),
    (json.dumps([BAD]), "a.yaml:1: expected an object, not a list"),
    ("apiVersion: v1\nkind: Pod\nmetadata:\n  name: {{ .Release.Name }}\n", "try the output of `helm template`"),
])
def test_a_broken_manifest_in_a_folder_is_not_passed_over(config, tmp_path, text, message):
    folder = write(tmp_path / "in", {"sub/a.yaml": text, "b.yaml": GOOD})
    assert message in run("try", "-c", config(PINNED), folder, status=2).stderr


def test_the_last_line_counts_and_names_the_rules_that_matched_nothing(config):
    label = {"labels": {"a": "b"}}
    rules = config(
        PINNED, rule("typo", on("pod"), label), rule("updates", on("pods", operations=["UPDATE"]), label),
        rule("selective", on("pods"), label, match={"objectSelector": {"matchLabels": {"no": "such"}}}),
        rule("picky", on("pods"), label, matchConditions=[{"name": "never", "expression": "false"}]),
        rule("first", on("pods"), label,
             matchConditions=[{"name": "bare", "expression": "!has(object.metadata.labels)"}]),
        rule("effect", on("pods"), effects=[{"create": new("v1", "ConfigMap", "c")}]))
    last = ("3 objects: 1 allowed, 1 denied, 1 exempt; "
            "no object matched rule picky, rule selective, rule typo, rule updates")
    objects = GOOD, BAD, pod("p", "kube-system")
    assert tried(rules, *objects, status=1).stdout.splitlines()[-1] == last
    for form, read in ("json", json.loads), ("yaml", load_yaml):
        done = tried(rules, *objects, flags=("-o", form), status=1)
        assert [r["allowed"] for r in read(done.stdout)] == [True, False, True]
        assert done.stderr.splitlines()[-1] == last


def test_quiet_prints_only_violations(config):
    rules = config(PINNED, rule("label", on("pods"), {"labels": {"a": "b"}}),
                   rule("warns", on("secrets"), validations=NEVER, validationActions=["Warn"]))
    done = tried(rules, GOOD, BAD, new("v1", "Secret", "s"), flags=["--quiet"], status=1)
    assert done.stdout == ("Pod shop/bad: DENIED\n  rule pinned: pin each image\n"
                           "Secret default/s: allowed\n  rule warns: never\n")
    assert done.stderr == "3 objects: 2 allowed, 1 denied\n"
    assert tried(rules, GOOD, flags=["-q"]).stdout == ""
    assert results(rules, GOOD, flags=["-q"]) == []
    assert [r["name"] for r in results(rules, GOOD, BAD, flags=["-q"], status=1)] == ["Pod shop/bad"]


def test_the_bound_on_memory_is_for_each_object(config):
    done = run("try", "-c", config(PINNED), "--max-memory=1Mi", "-o", "json", "-", stdin=json.dumps(GOOD) * 3000)
    assert done.stderr == "3000 objects: 3000 allowed, 0 denied\n"


def test_a_diff_has_each_change_with_the_two_lines_before_it(config):
    sidecar = {"name": "side", "image": "side:1"}
    rules = config(rule("r", on("pods", operations=["CREATE"]), {"jsonPatch": [
        {"op": "remove", "path": "/metadata/labels/d"}, {"op": "add", "path": "/spec/containers/-", "value": sidecar},
        {"op": "replace", "path": "/spec/containers/0/image", "value": "app:2"}]}, reinvocationPolicy="Never"))
    manifest = new("v1", "Pod", "p", labels=dict.fromkeys("abcde", "v"),
                   spec={**GOOD["spec"], "automountServiceAccountToken": False})
    assert run("try", "-c", rules, "-", stdin=json.dumps(manifest)).stdout.splitlines()[2:-1] == [
        "          b: v", "          c: v", "    -     d: v",
        "        containers:", "        - name: app", "    -     image: app:1", "    +     image: app:2",
        "          terminationMessagePolicy: File", "          imagePullPolicy: IfNotPresent",
        "    +   - name: side", "    +     image: side:1"]


def in_namespaces(**labels):
    return rule("some", on("pods"), validations=NEVER, match={"namespaceSelector": {"matchLabels": labels}})


def test_a_namespace_selector_that_cannot_be_decided_is_said_so(config, tmp_path):
    rules = config(in_namespaces(tier="prod"))
    text = tried(rules, GOOD).stdout
    assert "note: rule some: its namespaceSelector cannot be decided, so the Namespace shop is taken" in text
    assert "; 1 with a namespaceSelector that cannot be decided; no object matched rule some\n" in text
    assert results(rules, GOOD)[0]["undecided"] == ["rule some"]

    write(tmp_path, {"ns.yaml": new("v1", "Namespace", "shop")})
    assert "decided" not in tried(rules, GOOD, flags=["--resources", tmp_path / "ns.yaml"]).stdout
    by_name = config(in_namespaces(**{"tier": "prod", "kubernetes.io/metadata.name": "other"}))
    assert "decided" not in tried(by_name, GOOD).stdout

    tests = config(in_namespaces(tier="prod"), suite({"object": GOOD, "expect": {"allowed": True}}))
    text = run("test", tests).stdout
    assert "namespaceSelector cannot be decided" in text
    assert text.endswith("1 passed, 0 failed; no case matched rule some\n")


def test_a_namespace_counts_wherever_it_is_among_the_manifests(config):
    rules = config(in_namespaces(tier="prod"), rule("tier", on("namespaces"), {"labels": {"tier": "prod"}}))
    first, second = results(rules, GOOD, new("v1", "Namespace", "shop"), status=1)
    assert (first["name"], first["allowed"], second["name"]) == ("Pod shop/good", False, "Namespace shop")
    assert "undecided" not in first


def test_what_is_exempt_offline_is_what_the_registrations_leave_out(config):
    rules = config(rule("none", [on("pods", "namespaces"), on("*", group="admissionregistration.k8s.io")],
                        validations=NEVER))
    registration = load_yaml(run("manifests", "-c", rules, "-n", "ours", "--url", "https://a.example").stdout)[-1]
    exempt = registration["webhooks"][0]["namespaceSelector"]["matchExpressions"][0]["values"]
    assert len(exempt) == 3
    objects = [o for name in exempt for o in (pod("p", name), new("v1", "Namespace", name))] + [registration]
    assert all(r["exempt"] and r["allowed"] for r in results(rules, *objects, flags=["--own-namespace", "ours"]))
    assert "Pod ours/p: DENIED" in tried(rules, pod("p", "ours"), status=1).stdout
    assert tried(rules, pod("p", "grapnel-system")).stdout.startswith(
        "Pod grapnel-system/p: exempt\n  note: the namespace grapnel-system is exempt from grapnel's webhooks\n")
    run("test", config(PINNED, suite({"object": {**BAD, "metadata": {"name": "p", "namespace": "kube-system"}},
                                      "expect": {"allowed": True}})))


@pytest.mark.parametrize("api_version, kind, spec", [
    *(("apps/v1", kind, {"template": TEMPLATE}) for kind in ("Deployment", "ReplicaSet", "StatefulSet", "DaemonSet")),
    ("v1", "ReplicationController", {"template": TEMPLATE}), ("batch/v1", "Job", {"template": TEMPLATE}),
    ("batch/v1", "CronJob", {"jobTemplate": {"spec": {"template": TEMPLATE}}})])
def test_a_workload_whose_pods_would_be_denied_gets_a_note(config, api_version, kind, spec):
    workload = new(api_version, kind, "web", spec=spec)
    assert tried(config(PINNED), workload).stdout == (
        f"{kind} default/web: allowed\n  note: its Pods would be denied: rule pinned: pin each image\n"
        "1 object: 1 allowed, 0 denied; 1 whose Pods would be denied\n")
    assert results(config(PINNED), workload, flags=["--quiet"])[0]["pods"]["allowed"] is False

    mends = rule("mends", on("pods"),
                 {"jsonPatch": [{"op": "add", "path": "/spec/containers/0/image", "value": "a:1"}]})
    by_controllers = rule("owned", on("pods"), validations=[
        {"expression": "request.userInfo.username.endsWith('-controller') && has(object.metadata.ownerReferences)"}])
    assert "note" not in tried(config(PINNED, mends, by_controllers), workload).stdout


@pytest.mark.parametrize("expression, note", [("object.metadata.labels.team", "failed, so the plain message is used: "),
                                              ("''", "gave no text")])
def test_a_message_expression_that_fails_is_shown(config, expression, note):
    rules = config(rule("r", on("pods"), validations=[{**NEVER[0], "messageExpression": expression}]))
    assert f"  rule r: never\n  note: rule r: its messageExpression {note}" in tried(rules, GOOD, status=1).stdout


OCTOPUS = new("sea.example.com/v1", "Octopus", "inky", spec={"legs": 2})
OCTOPODES = new("apiextensions.k8s.io/v1", "CustomResourceDefinition", "octopodes.sea.example.com", spec={
    "group": "sea.example.com", "scope": "Cluster", "names": {"kind": "Octopus", "plural": "octopodes"},
    "versions": [{"name": "v1", "served": True, "storage": True, "schema": {"openAPIV3Schema": {
        "type": "object", "properties": {"spec": {"type": "object", "properties": {
            "arms": {"type": "integer", "default": 8}}}}}}}]})
ARMS = rule("arms", on("octopodes", group="sea.example.com"), validations=[
    {"expression": "object.spec != {'arms': 8}", "message": "too many"}])


def test_a_kind_is_guessed_only_if_nothing_describes_it(config, tmp_path):
    text = tried(config(ARMS), OCTOPUS).stdout
    assert "note: Octopus is guessed to be the resource octopuses" in text and "no object matched rule arms" in text

    crd = write(tmp_path, {"crds/deep/crd.yaml": OCTOPODES}) / "crds"
    for objects, flags in [([OCTOPUS, OCTOPODES], []), ([OCTOPUS], ["--crds", crd]), ([OCTOPUS], ["--resources", crd]),
                           ([OCTOPUS], ["-R", "-c", crd])]:
        assert tried(config(ARMS), *objects, flags=flags, status=1).stdout.startswith(
            "Octopus inky: DENIED\n  rule arms: too many\n  note: the API server drops the unknown field spec.legs\n")

    assert tried(config(PINNED), new("storage.k8s.io/v1", "VolumeAttachment", "v")).stdout.startswith(
        "VolumeAttachment v: allowed\n1 object")
    assert "is known in policy/v1, but not in policy/v1beta1" in tried(
        config(PINNED), new("policy/v1beta1", "PodDisruptionBudget", "b")).stdout


def test_cases_know_the_crds_that_they_are_given(config, tmp_path):
    denied = {"object": OCTOPUS, "expect": {"message": "too many"}}
    run("test", config(ARMS, suite({**denied, "resources": [OCTOPODES]}, {**denied, "expect": {"allowed": True}})))
    tests = config(ARMS, suite(denied))
    run("test", tests, status=1)
    crd = write(tmp_path, {"crd.yaml": OCTOPODES}) / "crd.yaml"
    run("test", tests, "--crds", crd)
    run("test", tests, crd)
    write(tmp_path, {"rules.yaml": ARMS, "t.yaml": suite(denied, config=["rules.yaml", "crd.yaml"])})
    run("test", tmp_path / "t.yaml")


def test_a_value_of_the_wrong_type_is_named(config):
    wrong = new("v1", "Pod", "p", spec={"containers": [
        {"name": "a", "image": "a:1", "env": [{"name": "A", "value": 5}], "resources": {"limits": {"cpu": "1 core"}}}]})
    assert results(config(PINNED), wrong)[0]["notes"] == [
        "the API server would refuse it: spec.containers[0].env[0].value must be a string, not a number",
        "the API server would refuse it: spec.containers[0].resources.limits.cpu must be a quantity, not this text"]


def test_a_lookup_finds_the_latest_of_each_name_as_the_server_stores_it(config, tmp_path):
    def secret(name, namespace="shop", **labels):
        return new("v1", "Secret", name, namespace, labels=labels, stringData={"k": "v"})
    lookup = {"name": "s", "apiVersion": "v1", "kind": "Secret", "labelSelector": {"matchLabels": {"a": "b"}}}
    found = "${lookups.s.map(s, s.metadata.name + s.data.k).join(' ')}"
    rules = config(rule("r", on("pods"), {"annotations": {"found": found}}, lookups=[lookup]))
    write(tmp_path, {"r.yaml": stream(secret("given", a="b"), secret("relabelled", a="b"), secret("far", "x", a="b"))})
    *_, result = results(rules, secret("relabelled"), secret("twice", a="b"), secret("twice", a="b"), GOOD,
                         flags=["--resources", tmp_path / "r.yaml"])
    assert result["object"]["metadata"]["annotations"]["found"] == "givendg== twicedg=="


def test_test_reads_subfolders(tmp_path):
    failing = suite({"object": BAD, "expect": {"allowed": True}}, config=["../../rules.yaml"])
    write(tmp_path, {"rules.yaml": PINNED, "a/b/test.yaml": failing, "chart/templates/x.yaml": "a: {{ .Values.a }}\n",
                     "other/test.yaml": new("cli.example.io/v1alpha1", "Test", "theirs", policies=[])})
    done = run("test", tmp_path, status=1)
    assert done.stdout.endswith("0 passed, 1 failed\n")
    assert "x.yaml: note: skipped" in done.stderr and "skipped, since this Test is of cli.example.io" in done.stderr

    assert "no document of kind Test" in run("test", tmp_path / "other", status=2).stderr
    write(tmp_path, {"a/typo.yaml": {**failing, "kind": "Tests"}, "a/broken.yaml": "apiVersion: grapnel/v1\n]"})
    complaints = run("test", tmp_path, status=2).stderr
    assert "typo.yaml:2: only a Test has cases" in complaints and "broken.yaml:2: " in complaints


@pytest.mark.parametrize("spec, passes", [
    ({"volumes": [{"name": "scratch"}], "tolerations": None, "dnsPolicy": None, "hostPID": False}, True),
    ({"containers": [{"resources": {"limits": {"cpu": 0.5}, "requests": None}, "volumeMounts": []}]}, True),
    ({"dnsPolicy": "ClusterFirst", "volumes": [{"projected": {}}, {}]}, True),
    ({"volumes": None}, False), ({"volumes": []}, False), ({"hostname": None}, False), ({"hostPID": True}, False),
    ({"dnsPolicy": "None"}, False), ({"containers": [{"resources": {"limits": {"cpu": 1}}}]}, False),
    ({"containers": [{"resources": {"limits": None}}]}, False),
])
def test_a_case_need_not_foresee_what_the_server_adds(config, spec, passes):
    limited = {"containers": [{"name": "a", "image": "a:1", "resources": {"limits": {"cpu": 0.5}}}]}
    mutations = ({"listItem": {"list": "spec.volumes", "key": "name", "item": {"name": "scratch", "emptyDir": {}}}},
                 {"mergePatch": {"spec": {"hostname": "h", "hostPID": False}}})
    case = {"object": new("v1", "Pod", "p", spec=limited), "expect": {"object": {"spec": spec}}}
    run("test", config(rule("r", on("pods", operations=["CREATE"]), *mutations), suite(case)), status=int(not passes))


@pytest.mark.parametrize("command", [["check"], ["manifests"], ["try", "-"], ["review", "validate", "/dev/null"],
                                     ["sweep"], ["reconcile", "pod", "p"], ["uninstall"]], ids=lambda words: words[0])
def test_a_skipped_subfolder_is_named_and_recursive_reads_it(tmp_path, command):
    write(tmp_path, {"a.yaml": PINNED, "team/b.yaml": "kind: Rule\n]", "docs/README.md": ""})

    def complaints(*flags, **env):
        return run(*command, "-c", tmp_path, *flags, stdin=stream(GOOD), status=None, **env).stderr
    assert [line for line in complaints().splitlines() if str(tmp_path) in line] == [
        f"{tmp_path}/team: note: this subfolder is skipped; --recursive reads it"]
    for text in complaints("--recursive"), complaints(GRAPNEL_RECURSIVE="true"), complaints("-c", tmp_path / "team"):
        assert "team/b.yaml:2: " in text and "is skipped" not in text


def test_a_suite_can_test_the_subfolders_of_its_configuration(tmp_path):
    write(tmp_path, {"rules/a.yaml": rule("other", on("secrets"), validations=NEVER), "rules/team/b.yaml": PINNED,
                     "t.yaml": suite({"object": BAD, "expect": {"allowed": False}}, config=["rules"])})
    assert "rules/team: note: this subfolder is skipped" in run("test", tmp_path / "t.yaml", status=1).stderr
    run("test", tmp_path / "t.yaml", "--recursive")


def test_a_server_follows_the_subfolders_of_a_mounted_config_map(serve, tmp_path):
    """As a kubelet lays it out and updates it."""
    mount = tmp_path / "mount"

    def publish(version, message):
        (mount / version / "team").mkdir(parents=True)
        write_config(mount / version / "team/r.yaml",
                     [rule("r", on("pods"), validations=[{"expression": "false", "message": message}])])
        (mount / "..next").symlink_to(version)
        (mount / "..next").replace(mount / "..data")

    def answer():
        reply = server.client.send("POST", "/validate", recorded("pod-create-validating"))
        return reply.json["response"]["status"]["message"]
    publish("..1", "one")
    (mount / "team").symlink_to("..data/team")
    (mount / "again").symlink_to(".")
    assert run("manifests", "-c", mount, "-R").stdout.count("message: one") == 1
    server = serve(mount, "--recursive")
    assert answer() == "rule r: one"
    publish("..2", "two")
    eventually(lambda: answer() == "rule r: two")


def requiring(expression, target=on("pods"), **more):
    return rule("r", target, validations=[{"expression": expression, "message": "no"}], **more)


SCALER = new("autoscaling/v1", "HorizontalPodAutoscaler", "h", "shop", spec={"maxReplicas": 30})


@pytest.mark.parametrize("document, manifest, cure, note", [
    (requiring("object.spec.priority < 1000"), {**GOOD, "spec": {**GOOD["spec"], "priorityClassName": "high"}},
     new("scheduling.k8s.io/v1", "PriorityClass", "high", value=5000), "the PriorityClass high is taken to have"),
    (requiring("namespaceObject.metadata.?labels.env.orValue('') != 'prod'"), GOOD,
     new("v1", "Namespace", "shop", labels={"env": "prod"}), "namespaceObject is taken to be a Namespace shop"),
    (requiring("object.spec.maxReplicas < 3", on("horizontalpodautoscalers", group="autoscaling", apiVersions=["v2"])),
     SCALER, {**SCALER, "apiVersion": "autoscaling/v2"}, "a cluster would convert the object to v2"),
])
def test_a_verdict_that_rests_on_a_guess_says_so(config, document, manifest, cure, note):
    assert note in tried(config(document), manifest).stdout
    is_replaced = cure["kind"] == manifest["kind"]
    cured = tried(config(document), cure, *[manifest] * (not is_replaced), status=1).stdout
    assert "DENIED" in cured and note not in cured


def test_the_last_line_counts_an_object_in_another_version(config):
    newer = requiring("false", on("horizontalpodautoscalers", group="autoscaling", apiVersions=["v2"]))
    assert tried(config(newer), SCALER).stdout.splitlines()[-1] == (
        "1 object: 1 allowed, 0 denied; 1 that a cluster would convert for a rule; no object matched rule r")


def test_a_request_has_its_options_and_the_groups_that_its_user_implies(config):
    rules = config(requiring("request.options.kind == 'CreateOptions' && request.userInfo.groups == "
                             "['dev', 'system:serviceaccounts', 'system:serviceaccounts:a', 'system:authenticated']"))
    tried(rules, GOOD, flags=["--as", "system:serviceaccount:a:b", "--as-group", "dev"])
    tried(rules, GOOD, status=1)


def test_a_workload_whose_pods_would_be_audited_is_a_violation(config):
    deployment = new("apps/v1", "Deployment", "web", "shop", spec={"template": TEMPLATE})
    shown = tried(config(requiring("false", validationActions=["Audit"])), deployment, flags=["--quiet"]).stdout
    assert "its Pods would be audited: rule r: no" in shown


def test_hidden_manifests_are_named(config, tmp_path):
    folder = write(tmp_path / "all", {"a.yaml": GOOD, ".k8s/b.yaml": BAD, "sub/.c.yaml": BAD, ".git/HEAD": "ref"})
    said = run("try", "-c", config(PINNED), folder).stderr.replace(f"{folder}/", "").splitlines()
    assert [line.partition(": note: it is hidden")[0] for line in said] == [".k8s", "sub/.c.yaml"]
