"""`try` and audit give the answers that a real API server and kubectl give."""
import copy
import json

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from harness.base import DATA, eventually, load_yaml
from harness.cluster import ApiError, b64, new, pod
from harness.dry_run import differences, without_made_up_values
from harness.grapnel import on, rule, run, write_config

CONTEXT = DATA / "manifests/context.yaml"
UNTIDY = DATA / "manifests/untidy.yaml"
ANY_POD = rule("any", on("pods"), validations=[{"expression": "true"}])
CREATED_PODS = on("pods", operations=["CREATE"])


def checking(name, target, expression, **spec):
    return rule(name, target, validations=[{"expression": expression}], **spec)


def results(config, namespace, *objects, flags=()):
    return json.loads(run("try", "-c", config, "-n", namespace, "-o", "json", *flags, "-", status=None,
                          stdin="".join(map(json.dumps, objects))).stdout)


def manifests_in(path, namespace):
    objects = [o for document in load_yaml(path.read_text()) for o in document.get("items", [document])]
    return [{**o, "metadata": {**o["metadata"], "namespace": namespace}} for o in objects]


def differences_from_dry_run(cluster, manifest, result):
    real = without_made_up_values(cluster.create(manifest, dry_run=True), manifest)
    return differences(real, result["object"], result["name"])


def test_objects_come_out_as_from_a_dry_run(cluster, namespace, config, cleanup, tmp_path):
    context = manifests_in(CONTEXT, namespace)
    cluster.install_crds(context[-1:])
    cleanup.callback(cluster.delete, context[-1])
    for obj in context[:-1]:
        cleanup.callback(cluster.delete, cluster.create(obj))

    manifests = manifests_in(UNTIDY, namespace)
    tried = results(config(ANY_POD), namespace, *manifests,
                    flags=["--resources", write_config(tmp_path / "context.yaml", context)])
    assert len(tried) == len(manifests) > 25

    def check():
        assert [line for pair in zip(manifests, tried) for line in differences_from_dry_run(cluster, *pair)] == []
        return True
    eventually(check, ignoring=(AssertionError, ApiError))  # the plugins read the context through caches
    assert [note for result in tried for note in result.get("notes", [])] == [
        "the API server drops the unknown field spec.hostNetwrok; did you mean hostNetwork?",
        "the API server drops the unknown field spec.legs"]


def test_quantities_are_written_as_the_server_writes_them(cluster, namespace, config):
    values = [0, 1, 0.1, 1500, 2000, 1e9, "0Mi", "1.5", "100m", "1000m", "0.0001", "1.5Gi", "0.1Ki", "0.5Ki", "1024Ki",
              "1025Ki", "1000Ki", "1000M", "12e6", "12e5", "1E3", "1.5e-3", "2E", "1024Pi", "100u", "5.", ".5G",
              1.125, "0.125", "1.500", "+1"]
    quota = new("v1", "ResourceQuota", "q", namespace, spec={
        "hard": {f"requests.hugepages-{i + 1}Mi": value for i, value in enumerate(values)}})
    assert differences_from_dry_run(cluster, quota, *results(config(ANY_POD), namespace, quota)) == []


SIDECAR = {"name": "side", "image": "side", "args": [], "env": None, "colour": "red",
           "resources": {"limits": {"cpu": 0.25}}}


@pytest.mark.parametrize("rules", [
    [rule("side", CREATED_PODS, {"listItem": {"list": "spec.containers", "key": "name", "item": SIDECAR}},
          reinvocationPolicy="Never"),
     rule("sees", CREATED_PODS, {"labels": {"policy": "${object.spec.containers[1].imagePullPolicy}"}},
          failurePolicy="Ignore")],
    [rule("counts", CREATED_PODS, {"annotations": {"runs": "${object.metadata.?annotations.?runs.orValue('')}x"}})],
    [rule("counts", CREATED_PODS, {"annotations": {"runs": "${object.metadata.?annotations.?runs.orValue('')}x"}}),
     rule("later", CREATED_PODS, {"labels": {"a": "b"}}, failurePolicy="Ignore")],
    [rule("sees", CREATED_PODS, {"annotations": {
        "seen": "${has(object.metadata.uid)} ${size(object.status)} ${size(object.spec.tolerations)}"}})],
], ids=["defaults-between-webhooks", "not-reinvoked", "reinvoked", "before-storage"])
def test_mutations_come_out_as_in_a_cluster(cluster, namespace, install, rules):
    setup = install(*rules)
    setup.serve()
    manifest = pod("p", namespace)
    result, = results(setup.config, namespace, manifest)
    assert result["steps"] and not result["warnings"]
    assert differences_from_dry_run(cluster, manifest, result) == []


def test_verdicts_are_the_clusters(cluster, namespace, install):
    setup = install(
        checking("init", on("pods"), "!has(object.spec.initContainers) || size(object.spec.initContainers) == 0"),
        checking("made-up", [on("pods", "services", "namespaces"), on("jobs", group="batch")],
                 "object.metadata.name == request.name && has(object.metadata.uid) && "
                 "timestamp(object.metadata.creationTimestamp) > timestamp('2020-01-01T00:00:00Z')"),
        checking("address", on("services"), "object.spec.clusterIP != 'None'"),
        checking("qos", on("pods"), "object.status.qosClass == 'BestEffort'"),
        checking("own", on("namespaces"), "request.namespace == object.metadata.labels['kubernetes.io/metadata.name']"),
        checking("key", on("secrets"), "!('key' in object.data)"))
    setup.serve()
    spec = pod("p", None)["spec"]
    init = [{"name": "init", "image": "init:1"}]
    limited = [{**init[0], "resources": {"limits": {"cpu": 1}}}]
    cases = [(True, new("v1", "Pod", "p", namespace, spec={**spec, "initContainers": None})),
             (False, new("v1", "Pod", "p", namespace, spec={**spec, "initContainers": init})),
             (True, new("v1", "Pod", "p", "kube-system", spec={**spec, "initContainers": init})),
             (False, new("v1", "Pod", "p", namespace, spec={"containers": limited})),
             (True, {**pod("p", None), "metadata": {"generateName": "p-", "namespace": namespace}}),
             (True, new("v1", "Service", "s", namespace, spec={"ports": [{"port": 80}]})),
             (False, new("v1", "Service", "s", namespace, spec={"clusterIP": "None"})),
             (True, new("v1", "Namespace", "another")),
             (False, new("v1", "Secret", "s", namespace, stringData={"key": "k"}))]

    def is_admitted(manifest):
        try:
            return bool(cluster.create(manifest, dry_run=True))
        except ApiError as refusal:
            assert "denied the request" in refusal.message
            return False
    expected, manifests = zip(*cases)
    assert tuple(map(is_admitted, manifests)) == expected
    assert tuple(result["allowed"] for result in results(setup.config, namespace, *manifests)) == expected


TEMPLATE = {"metadata": {"labels": {"a": "b"}}, "spec": pod("p", None)["spec"]}
WORKLOAD = {"selector": {"matchLabels": {"a": "b"}}, "template": TEMPLATE}
RELABELLED = {"template": {"metadata": {"labels": {"c": "d"}}}}
ANNOTATED = {"metadata": {"annotations": {"a": "b"}}}
JOB = {"template": {**TEMPLATE, "spec": {**TEMPLATE["spec"], "restartPolicy": "Never"}}}
BALANCED = {"type": "LoadBalancer", "externalTrafficPolicy": "Local", "ports": [{"port": 80}]}
GENERATION = "object.metadata.generation"
SPEC = "object.spec.map(key, key + '=' + '%s'.format([object.spec[key]])).sort()"


def merged(obj, patch):
    if not isinstance(patch, dict) or not isinstance(obj, dict):
        return copy.deepcopy(patch)
    return {**obj, **{key: merged(obj.get(key), value) for key, value in patch.items()}}


def signing_request():
    key = ec.generate_private_key(ec.SECP256R1())
    request = x509.CertificateSigningRequestBuilder(x509.Name([])).sign(key, hashes.SHA256())
    return {"request": b64(request.public_bytes(serialization.Encoding.PEM)), "signerName": "example.com/signer",
            "usages": ["client auth"], "username": "someone-else", "groups": ["others"]}


def test_validations_see_what_they_see_in_a_cluster(cluster, namespace, install, cleanup, tmp_path):
    """An update is of the manifest, or with "copied", of what was stored."""
    crd = manifests_in(CONTEXT, None)[-1]
    crd["spec"]["versions"][0]["subresources"] = {}
    cluster.install_crds([crd])
    cleanup.callback(cluster.delete, crd)
    cases = [  # the kind, its fields, the update or None, and what is looked at
        ("apps/v1 Deployment copied", {"spec": WORKLOAD}, {"spec": RELABELLED}, GENERATION),
        ("apps/v1 Deployment", {"spec": WORKLOAD}, ANNOTATED, GENERATION),
        ("apps/v1 StatefulSet copied", {"spec": WORKLOAD}, ANNOTATED, GENERATION),
        ("apps/v1 DaemonSet", {"spec": WORKLOAD}, {"spec": RELABELLED}, "object.metadata.annotations"),
        ("v1 PodTemplate", {"template": TEMPLATE}, RELABELLED, GENERATION),
        ("discovery.k8s.io/v1 EndpointSlice", {"addressType": "IPv4"}, {"metadata": {"labels": {"a": "b"}}},
         GENERATION),
        ("sea.example.com/v1 Octopus", {}, {"status": {"mood": "calm"}}, GENERATION),
        ("sea.example.com/v1 Octopus", {}, ANNOTATED, GENERATION),
        ("v1 Service", {"spec": BALANCED}, ANNOTATED, SPEC),
        ("v1 Service copied", {"spec": BALANCED}, {"spec": {"type": "ClusterIP"}}, SPEC),
        ("v1 Service copied", {"spec": BALANCED}, {"spec": {"type": "ExternalName", "externalName": "a.b"}}, SPEC),
        ("v1 Service", {"spec": BALANCED}, None, "has(object.spec.healthCheckNodePort)"),
        ("v1 Namespace", {}, ANNOTATED, SPEC),
        ("v1 Namespace", {"metadata": {"name": None, "generateName": "c-"}}, None, "size(object.metadata.labels)"),
        ("v1 Pod", {"spec": {**TEMPLATE["spec"], "automountServiceAccountToken": False,
                             "serviceAccountName": "default"}}, ANNOTATED, SPEC),
        ("batch/v1 Job", {"spec": JOB}, None, "size(object.metadata.labels)"),
        ("batch/v1 Job", {"spec": JOB, "metadata": TEMPLATE["metadata"]}, None, "size(object.metadata.labels)"),
        ("certificates.k8s.io/v1 CertificateSigningRequest", {"spec": signing_request()}, None,
         "[object.spec.username == request.userInfo.username, 'others' in object.spec.?groups.orValue([])]"),
    ]
    requests, rules = [], []
    for number, (kind, fields, update, looked_at) in enumerate(cases):
        name = f"{namespace}-{number}"
        manifest = merged(new(*kind.split()[:2], name, namespace, annotations={"case": name}), fields)
        if "/namespaces/" not in cluster.path(manifest, named=False):
            del manifest["metadata"]["namespace"]
        request = {"object": manifest}
        if update:
            old = cluster.create(manifest)
            cleanup.callback(cluster.delete, old)
            request = {"object": merged(old if "copied" in kind else manifest, update), "oldObject": old}
            request["object"]["metadata"]["resourceVersion"] = old["metadata"]["resourceVersion"]
        requests.append(request)
        target = on(cluster.path(manifest, named=False).split("/")[-1], group=kind.split()[0].rpartition("/")[0])
        rules.append(rule(name, target, matchConditions=[
            {"name": "case", "expression": f"object.metadata.?annotations.?case.orValue('') == '{name}'"}],
            validations=[{"expression": "false", "messageExpression": f"'sees %s.'.format([{looked_at}])"}]))
    setup = install(*rules)
    setup.serve()

    def seen_in_cluster(request):
        is_update = "oldObject" in request
        with pytest.raises(ApiError, match=": sees ") as refusal:
            cluster.call("PUT" if is_update else "POST", cluster.path(request["object"], is_update) + "?dryRun=All",
                         request["object"])
        return refusal.value.message.partition(": sees ")[2]
    test = {"apiVersion": "grapnel/v1", "kind": "Test", "metadata": {"name": "t"}, "spec": {"cases": [
        {"name": case[0] + str(number), **request, "expect": {"message": f"sees {seen_in_cluster(request)}"}}
        for number, (case, request) in enumerate(zip(cases, requests))]}}
    done = run("test", write_config(tmp_path / "test.yaml", [*rules, test]), "--crds",
               write_config(tmp_path / "crd.yaml", [crd]))
    assert f"{len(cases)} passed" in done.stdout


def test_the_newest_default_class_is_taken(config, tmp_path):
    def storage_class(name, year):
        made = new("storage.k8s.io/v1", "StorageClass", name, provisioner="example.com/disks",
                   annotations={"storageclass.kubernetes.io/is-default-class": "true"})
        return merged(made, {"metadata": {"creationTimestamp": f"{year}-01-01T00:00:00Z"}})
    classes = [storage_class("c", 2025), storage_class("b", 2025), storage_class("a", 2024), storage_class("d", 2024)]
    result, = results(config(ANY_POD), "shop", new("v1", "PersistentVolumeClaim", "c", spec={}),
                      flags=["--resources", write_config(tmp_path / "classes.yaml", classes)])
    assert result["object"]["spec"]["storageClassName"] == "b"


def as_json(name, **more):
    return json.dumps(new("v1", "ConfigMap", name, **more))


def as_yaml(name):
    return f"apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: {name}\n"


def as_list(kind, *items, **more):
    return json.dumps({"apiVersion": "v1", "kind": kind, "items": [json.loads(item) for item in items], **more})


TWO = as_yaml("a") + "---\n" + as_yaml("b")
FORMS = {
    "joined-json": as_json("a") + as_json("b"),
    "json-lines": f"{as_json('a')}\nnull\n{as_json('b')}\n",
    "json-after-yaml": f"{as_yaml('a')}---\n{as_json('b')}",
    "list": as_list("List", as_json("a"), as_json("b")),
    "typed-list": as_list("ConfigMapList", '{"metadata": {"name": "a"}}'),
    "named-list": as_list("ConfigMapList", as_json("a"), metadata={"name": "x"}),
    "empty-documents": f"---\n# Source: a\n---\n\n---\n{TWO}...\n---\n~\n---\n",
    "comment-on-the-dashes": TWO.replace("---", "---# Source: b"),
    "crlf": TWO.replace("\n", "\r\n"),
    "marks": "\ufeff" + TWO.replace("---\n", "---\n\ufeff"),
    "utf-16": TWO.encode("utf-16"),
    "utf-16-be": ("\ufeff" + TWO).encode("utf-16-be"),
    "latin-1": (as_yaml("a") + "data: {a: café} # café\n").encode("latin-1"),
    "tags": as_yaml("a") + "data: {a: !ours b, b: !!binary aGk=, c: !!str 1, d: 2001-01-01}\n",
    "repeats-and-merges": as_yaml("a") + "  labels: &l {a: b}\ndata: {<<: *l, c: d, c: e}\n",
}


@pytest.mark.parametrize("form", FORMS)
def test_try_reads_what_kubectl_reads(cluster, config, tmp_path, form):
    path = tmp_path / "manifest"
    path.write_bytes(FORMS[form] if isinstance(FORMS[form], bytes) else FORMS[form].encode())
    read = cluster.kubectl("create", "--dry-run=client", "--validate=false", "-f", path,
                           "-o", r'jsonpath={.metadata.name} {.data}{"\n"}').stdout
    theirs = [(name, json.loads(data or "null")) for name, data in (line.split(" ", 1) for line in read.splitlines())]
    ours = json.loads(run("try", "-c", config(ANY_POD), "-o", "json", path).stdout)
    assert theirs and [(r["object"]["metadata"]["name"], r["object"].get("data")) for r in ours] == theirs


def audit(cluster, config, status):
    return run("sweep", "--audit", "-o", "json", "-c", config, "--kubeconfig", cluster.admin_kubeconfig, status=status)


@pytest.mark.parametrize("target, message", [
    (on("pod"), "rule r: pod in * is not served"),
    (on("deployments", "gadgets", group="apps"), "rule r: gadgets in apps/* is not served"),
    (on("deployments", group="apps", apiVersions=["v1beta1"]), "rule r: deployments in apps/v1beta1 is not served"),
    (on("pods/exe", apiVersions=["v1"]), "rule r: pods/exe in v1 is not served"),
    (on("gadgets", apiGroups=["apps", "batch"]), "rule r: gadgets in apps/* is not served"),
])
def test_an_audit_fails_on_a_resource_that_is_not_served(cluster, config, target, message):
    done = audit(cluster, config(checking("r", target, "true")), 1)
    assert message in done.stderr and json.loads(done.stdout) == []


def test_check_does_not_take_a_singular_for_a_served_resource(cluster, config):
    done = run("check", "--cluster", "-c", config(checking("r", on("pod"), "true")), "--kubeconfig",
               cluster.admin_kubeconfig, status=1)
    assert "pod in v1 is not served" in done.stdout


def test_an_audit_says_what_it_checked(cluster, namespace, config, cleanup):
    labels = {"audited": namespace}
    for place in namespace, "kube-system":
        cleanup.callback(cluster.delete, cluster.create(new("v1", "PodTemplate", "t", place, labels, template={
            "spec": pod("p", None)["spec"]})))
    templates = on("podtemplates", apiGroups=["apps", ""], apiVersions=["v0", "v1"])
    done = audit(cluster, config(checking("all", templates, "false"),
                                 checking("none", templates, "false", match={"objectSelector": {
                                     "matchLabels": {"no": "such"}}})), 1)
    assert [finding["namespace"] for finding in json.loads(done.stdout)] == [namespace]
    assert done.stderr.splitlines()[-1] == "2 objects: 1 finding, 1 exempt; no object matched rule none"
    audit(cluster, config(checking("all", templates, "true")), 0)


@pytest.mark.parametrize("document", [rule("r", on("pods"), {"labels": {"a": "b"}}),
                                      checking("r", on("*", group="absent.example.com"), "false")])
def test_an_audit_with_nothing_to_check_is_an_error(cluster, config, document):
    assert "there is nothing to audit" in audit(cluster, config(document), 2).stderr


@pytest.mark.parametrize("target, reason", [
    (on("podtemplates", operations=["UPDATE"]), "the operations leave out CREATE"),
    (on("pods/exec", operations=["CONNECT"]), "a subresource has no stored objects"),
    (on("bindings"), "they are never stored"),
])
def test_an_audit_says_what_it_cannot_judge(cluster, config, target, reason):
    alone = audit(cluster, config(checking("r", target, "false")), 2).stderr
    assert reason in alone and "there is nothing to audit" in alone
    assert reason in audit(cluster, config(checking("r", target, "false"), checking("s", on("pods"), "true")), 0).stderr
