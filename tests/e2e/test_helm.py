"""The chart that `manifests --helm` writes, under real Helm."""
import contextlib
import json
import shutil
import subprocess

import pytest

from harness import crds
from harness.base import ROOT, clean_environment, eventually, load_yaml
from harness.cluster import ApiError, new, pod
from harness.grapnel import handler, on, rule, run
from harness.kubelet import InCluster, can_unshare
from harness.managed import AKS_TERMS, add_terms

needs_helm = pytest.mark.skipif(not shutil.which("helm"), reason="helm is not on PATH; ./dev gets it with micromamba")
runs_replicas = pytest.mark.skipif(not can_unshare(), reason="user namespaces are turned off here")

AWKWARD = '{{ .Release.Name }} {{- fail "x" }} }} <no value> RELEASE-NAMESPACE grapnel-system é\n---\n# Source: x\n'
HOOK = {"apiVersion": "grapnel/v1", "kind": "Rule", "metadata": {"name": "hold"},
        "spec": {"driver": "ClusterAPI", "hook": "BeforeClusterUpgrade", "validations": [{"expression": "true"}]}}
EVERYTHING = {
    "image": "example.com/g:2", "imagePullSecrets": [{"name": "registry"}], "replicas": 3,
    "resources": {"limits": {"memory": "2Gi"}}, "nodeSelector": {"pool": "1"},
    "tolerations": [{"key": "system", "operator": "Exists"}],
    "affinity": {"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [{"topologyKey": "rack"}]}},
    "topologySpreadConstraints": [{"topologyKey": "rack", "maxSkew": 2, "whenUnsatisfiable": "DoNotSchedule"}],
    "priorityClassName": "system-cluster-critical", "port": 9443, "metricsPort": 9080, "hostNetwork": True,
    "registrationAnnotations": {"admissions.enforcer/disabled": "true"},
    "networkPolicy": {"enabled": True, "metricsFrom": [{"namespaceSelector": {"matchLabels": {"a": "b"}}}]},
    "podMonitor": {"enabled": True, "labels": {"release": "prometheus"}}, "alerts": {"enabled": True}}


def labelling(team):
    return rule("label", on("pods"), {"labels": {"team": team}}, {"annotations": {"note": "{{ .Values.image }}"}})


def helm(home, *words, stdin=None, status=0):
    done = subprocess.run(["helm", *map(str, words)], input=stdin, capture_output=True, text=True, timeout=120,
                          env=clean_environment(HOME=home))
    assert done.returncode == status, done.stdout + done.stderr
    return done


def by_identity(objects):
    return {(o["kind"], o["metadata"]["name"]): o for o in objects if o and o["kind"] != "Namespace"}


def contents(folder):
    return {str(path.relative_to(folder)): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


class Release(InCluster):
    """The chart is written with no namespace, so the one in force can only be the release's."""

    def write(self, *documents):
        self.configure(documents)
        self.chart = self.folder / "chart"
        run("manifests", "-c", self.config, "--name", self.name, "--helm", self.chart, *self.flags)

    def helm(self, command, *words, **options):
        return helm(self.folder, *command.split(), "release", *words, "--namespace", self.namespace,
                    "--kubeconfig", self.cluster.admin_kubeconfig, **options)

    def upgrade(self, *words, **values):
        self.helm("upgrade", self.chart, "--install", "--create-namespace", "-f", "-", *words, stdin=json.dumps(values))
        self.manifest = self.helm("get manifest").stdout
        self.objects = list(by_identity(load_yaml(self.manifest)).values())

    def team(self, namespace):
        return self.cluster.create(pod("p", namespace), dry_run=True)["metadata"].get("labels", {}).get("team")

    def wait_for_team(self, namespace, team):
        eventually(lambda: self.team(namespace) == team, ignoring=(ApiError,))


@pytest.fixture
def release(cluster, tmp_path, cleanup):
    return cleanup.enter_context(contextlib.closing(Release(cluster, tmp_path, [], "--arg=--poll=200ms")))


@needs_helm
@pytest.mark.parametrize("namespace, flags, values", [
    ("policy", [], []),
    ("123", ["--name=no", "--audit", "--mount-secret=oci", "--image=example.com/g:1", "--port=10250"], []),
    ("true", ["--cert-manager", "--port=443"], []),
    ("policy", [], ["--cert-manager", "--port=443", "--image=example.com/g:1"]),
])
def test_the_chart_renders_what_manifests_prints(config, tmp_path, namespace, flags, values):
    awkward = rule("awkward", on("pods"), {"annotations": {"a": AWKWARD}},
                   match={"excludeResourceRules": [on("pods", resourceNames=["{{ .Values.port }}"])]},
                   lookups=[{"name": "c", "apiVersion": "v1", "kind": "ConfigMap", "objectName": "{{c}}"}])
    path, chart = config(awkward, HOOK, handler("cnr", reconcile=True)), tmp_path / "chart"
    run("manifests", "-c", path, "--helm", chart, *flags)
    helm(tmp_path, "lint", "--strict", chart)

    settings = ["--set=certManager=true,port=443,image=example.com/g:1"] if values else []
    rendered = by_identity(load_yaml(helm(tmp_path, "template", chart, "-n", namespace, *settings).stdout))
    assert rendered == by_identity(load_yaml(run("manifests", "-c", path, "-n", namespace, *flags, *values).stdout))
    texts = {kind: json.dumps(o) for (kind, _), o in rendered.items()}
    assert "{{ .Values.port }}" in texts["MutatingWebhookConfiguration"] and "<no value>" in texts["ConfigMap"]
    assert f'"{namespace}/' in texts["ExtensionConfig"]


@needs_helm
@pytest.mark.parametrize("values, message", [
    ("replicaCount=3", "replicaCount"), ("port=70000", "port"), ("port=8080", "must differ"),
    ("resources.limit.cpu=1", "limit"), ("networkPolicy.enabled=true,networkPolicy.egress=null", "must allow the API"),
    ("hostNetwork=true,port=10250", "the kubelet's"), ("hostNetwork=true,port=443", "over 1023")])
def test_values_that_could_not_work_are_refused(config, tmp_path, values, message):
    run("manifests", "-c", config(labelling("a")), "--helm", tmp_path / "chart")
    assert message in helm(tmp_path, "template", tmp_path / "chart", "--set", values, status=1).stderr


@needs_helm
def test_every_value_reaches_the_cluster(cluster, release, cleanup):
    monitoring = [crds.crd("monitoring.coreos.com", "v1", kind) for kind in ("PodMonitor", "PrometheusRule")]
    cluster.install_crds(monitoring)
    for crd in monitoring:
        cleanup.callback(cluster.delete, crd)
    release.write(labelling("a"))
    release.upgrade()
    release.upgrade(**EVERYTHING)

    deployment = release.stored("Deployment")["spec"]
    spec, labels = deployment["template"]["spec"], deployment["template"]["metadata"]["labels"]
    container, = spec["containers"]
    for field in ("imagePullSecrets", "nodeSelector", "tolerations", "affinity", "topologySpreadConstraints",
                  "priorityClassName", "hostNetwork"):
        assert spec[field] == EVERYTHING[field]
    assert deployment["replicas"] == 3 and deployment["strategy"]["rollingUpdate"]["maxSurge"] == 0
    assert spec["dnsPolicy"] == "ClusterFirstWithHostNet" and container["image"] == "example.com/g:2"
    assert container["resources"] == {"limits": {"memory": "2Gi"}, "requests": {"cpu": "50m", "memory": "32Mi"}}
    assert {p["name"]: p["containerPort"] for p in container["ports"]} == {"https": 9443, "metrics": 9080}
    assert {"--listen=:9443", "--probe-listen=:9080"} < set(container["args"])
    assert release.stored("MutatingWebhookConfiguration")["metadata"]["annotations"]["admissions.enforcer/disabled"]

    assert release.stored("NetworkPolicy")["spec"] == {
        "podSelector": {"matchLabels": labels}, "policyTypes": ["Ingress", "Egress"], "egress": [{}],
        "ingress": [{"ports": [{"port": "https", "protocol": "TCP"}]},
                    {"ports": [{"port": "metrics", "protocol": "TCP"}],
                     "from": EVERYTHING["networkPolicy"]["metricsFrom"]}]}
    monitor = release.stored("PodMonitor")
    assert monitor["metadata"]["labels"]["release"] == "prometheus"
    assert monitor["spec"]["selector"] == {"matchLabels": labels}
    assert monitor["spec"]["podMetricsEndpoints"][0]["relabelings"] == [
        {"action": "replace", "targetLabel": "job", "replacement": f"grapnel-{release.name}"}]
    assert [release.stored("PrometheusRule")["spec"]] == load_yaml((ROOT / "deploy/prometheus/alerts.yaml").read_text())

    release.helm("uninstall")
    assert [o["kind"] for o in release.objects if cluster.get(o)] == []


@needs_helm
@runs_replicas
def test_install_upgrade_roll_back_and_uninstall(cluster, namespace, release):
    release.write(labelling("first"))
    release.upgrade()
    replica = release.start().wait_until_ready()
    release.wait_for_team(namespace, "first")
    eventually(lambda: release.run("check", "--cluster", status=None).returncode == 0)
    created = cluster.create(pod("p", namespace), dry_run=True)
    assert created["metadata"]["annotations"]["note"] == "{{ .Values.image }}"
    cluster.allow_pods(release.namespace)
    assert release.team(release.namespace) is None

    # With no replica to put them back, the certificates can only have survived. The new rule needs another webhook.
    secret = release.secret()
    release.write(labelling("second"), rule("allow", on("pods"), validations=[{"expression": "true"}]))
    for step, team in (release.upgrade, "second"), (lambda: release.helm("rollback", 1), "first"):
        replica.finish()
        release.replicas.remove(replica)
        step()
        assert release.secret() == secret and release.bundles() == {secret["ca.crt"]}
        replica = release.start().wait_until_ready()
        release.wait_for_team(namespace, team)

    release.helm("uninstall")
    assert [o["kind"] for o in release.objects if cluster.get(o)] == []
    release.wait_for_team(namespace, None)


@needs_helm
@runs_replicas
@pytest.mark.parametrize("how", [[], ["--server-side"]], ids=["client-side", "server-side"])
def test_a_second_apply_shows_no_drift(cluster, namespace, release, how):
    """Argo CD applies what helm template prints, and Flux finds drift with a server-side dry run."""
    release.write(labelling("a"), rule("allow", on("pods"), validations=[{"expression": "true"}]))
    manifest = release.helm("template", release.chart, "--set=networkPolicy.enabled=true").stdout
    release.objects = list(by_identity(load_yaml(manifest)).values())
    cluster.create(new("v1", "Namespace", release.namespace))
    cluster.kubectl("apply", *how, "-f", "-", stdin=manifest)
    release.start().wait_until_ready()
    release.wait_for_team(namespace, "a")
    eventually(lambda: release.bundles() == {release.secret()["ca.crt"]})

    before = [cluster.get(o) for o in release.objects]
    assert cluster.kubectl("diff", *how, "-f", "-", stdin=manifest, check=False).stdout == ""
    cluster.kubectl("apply", *how, "-f", "-", stdin=manifest)
    assert [cluster.get(o) for o in release.objects] == before


@needs_helm
def test_with_the_aks_value_its_enforcer_has_nothing_to_add(cluster, release):
    """Otherwise it takes over each namespaceSelector, and Helm's next server-side apply is a conflict."""
    release.write(labelling("a"))
    release.upgrade(aks=True)
    before = release.stored("MutatingWebhookConfiguration")
    assert add_terms(cluster, before, AKS_TERMS) == before
    release.write(labelling("b"))
    release.upgrade(aks=True)


@needs_helm
@pytest.mark.parametrize("how", [[], ["--server-side"]], ids=["client-side", "server-side"])
def test_after_a_move_from_kubectl_an_upgrade_still_removes_what_is_gone(release, how):
    def guard(**spec):
        return rule("guard", on("pods"), validations=[{"expression": "false"}], **spec)
    release.write(guard(match={"objectSelector": {"matchLabels": {"a": "b"}}}))
    release.apply(*how)
    is_helm_3 = helm(release.folder, "version", "--short").stdout.startswith("v3")
    release.upgrade("--take-ownership", *([] if is_helm_3 else ["--server-side=false"]))

    release.write(guard())
    release.upgrade(port=10250)
    webhooks = release.stored("ValidatingWebhookConfiguration")["webhooks"]
    assert [webhook["objectSelector"] for webhook in webhooks if webhook.get("rules")] == [{}]
    container, = release.stored("Deployment")["spec"]["template"]["spec"]["containers"]
    assert [port["containerPort"] for port in container["ports"]] == [10250, 8080]


@needs_helm
def test_grapnel_uninstall_may_come_before_helms(cluster, release):
    release.write(labelling("a"))
    release.upgrade(networkPolicy={"enabled": True})
    release.run("uninstall")
    assert [o["kind"] for o in release.objects if cluster.get(o)] == ["NetworkPolicy"]
    release.helm("uninstall")
    assert not release.stored("NetworkPolicy")


@needs_helm
def test_a_large_configuration_fits_in_a_release(release):
    rules = [rule(f"r{i}", on("pods"), {"annotations": {f"a{i}": f"{i} " * 200}}) for i in range(600)]
    release.write(*rules)
    release.upgrade()
    assert len(release.stored("ConfigMap")["data"]["config.yaml"]) > 600_000


def test_writing_again_keeps_the_users_files_and_drops_stale_ones(config, tmp_path):
    chart, fresh = tmp_path / "deep/chart", tmp_path / "fresh"
    run("manifests", "-c", config(labelling("a")), "--helm", chart)
    first = contents(chart)

    # As if an earlier release had had another name for this template.
    (chart / "templates/install.yaml").rename(chart / "templates/former.yaml")
    (chart / ".grapnel-files").write_bytes(first[".grapnel-files"].replace(b"/install.yaml", b"/former.yaml"))
    (chart / "values.yaml").write_bytes(first["values.yaml"].replace(b"\n", b"\r\n"))
    mine = {"templates/mine.yaml": b"# mine\n", "production.yaml": b"replicas: 5\n"}
    for name, text in mine.items():
        (chart / name).write_bytes(text)

    for folder in chart, fresh:
        run("manifests", "-c", config(labelling("b")), "--helm", folder)
    assert contents(chart) == {**contents(fresh), **mine}
    assert contents(chart)["Chart.yaml"] != first["Chart.yaml"]  # Flux looks for a new version


@pytest.mark.parametrize("is_chart, name, text, message", [
    (True, "values.yaml", "replicas: 5\n", "values.yaml has text that grapnel did not write"),
    (False, "Chart.yaml", "name: theirs\n", "Chart.yaml has text that grapnel did not write"),
    (True, ".grapnel-files", "../config.yaml: a\n", "outside the chart"),
    (True, ".grapnel-files", "[]\n", "is not a map")])
def test_a_folder_in_which_text_would_be_lost_is_left_as_it_is(config, tmp_path, is_chart, name, text, message):
    chart = tmp_path / "chart"
    chart.mkdir()
    if is_chart:
        run("manifests", "-c", config(labelling("a")), "--helm", chart)
    (chart / name).write_text(text)
    before = contents(chart)
    assert message in run("manifests", "-c", config(labelling("b")), "--helm", chart, status=1).stderr
    assert contents(chart) == before


@pytest.mark.parametrize("flag, message", [
    ("--url=https://a", "neither --url"), ("--crd=a.b", "nor --crd"), ("--arg=--lisen=:1", "did you mean --listen"),
    ("--image=", "--image needs")])
def test_a_chart_that_could_not_work_is_not_written(config, tmp_path, flag, message):
    assert message in run("manifests", "-c", config(labelling("a")), "--helm", tmp_path / "c", flag, status=2).stderr
    assert not (tmp_path / "c").exists()


def test_a_chart_is_not_written_among_the_rules(config, tmp_path):
    folder = config(labelling("a")).parent
    before = contents(folder)
    assert "a folder of its own" in run("manifests", "-c", folder, "--helm", f"{folder}/.", status=2).stderr
    assert contents(folder) == before
