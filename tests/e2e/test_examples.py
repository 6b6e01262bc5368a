"""Each shipped example, against what Kubernetes and kubectl do with it."""
import pytest

from harness.base import ROOT, dig, eventually, load_yaml
from harness.cluster import ApiError, b64, new, pod
from harness.crds import crd

pytestmark = pytest.mark.controllers

GOOD = "quay.io/app:1"


def example(name):
    return [d for d in load_yaml((ROOT / f"deploy/examples/{name}.yaml").read_text()) if d["kind"] == "Rule"][0]


def pod_with(namespace, image=GOOD, name="p", labels=None, **spec):
    made = pod(name, namespace, labels=labels)
    made["spec"]["containers"][0]["image"] = image
    made["spec"].update(spec)
    return made


def workload(kind, namespace, labels, **spec):
    template = {"metadata": {"labels": labels}, "spec": pod_with(namespace)["spec"]}
    return new("apps/v1", kind, "w", namespace,
               spec={"selector": {"matchLabels": labels}, "template": template, **spec})


def set_image(cluster, namespace, image):
    return cluster.kubectl("-n", namespace, "set", "image", "pod/p", f"app={image}", check=False)


def debug(cluster, namespace, image, name="debug"):
    return cluster.kubectl("-n", namespace, "debug", "p", f"--image={image}", "--profile=baseline", "-c", name,
                           check=False)


@pytest.mark.parametrize("name, bad, message", [("no-latest-tag", "quay.io/app:latest", "pin each image"),
                                                ("registry-allow-list", "docker.io/app:1", "docker.io/app:1")])
def test_no_kubectl_command_gets_round_an_image_rule(cluster, namespace, install, name, bad, message):
    older = cluster.create(pod_with(namespace, bad, "older"))
    install(example(name)).serve()
    with pytest.raises(ApiError, match=message):
        cluster.create(pod_with(namespace, bad))
    with pytest.raises(ApiError, match=message):
        cluster.create(pod_with(namespace, volumes=[{"name": "v", "image": {"reference": bad}}]))
    cluster.create(pod_with(namespace))
    assert message in set_image(cluster, namespace, bad).stderr
    assert message in debug(cluster, namespace, bad).stderr
    assert set_image(cluster, namespace, "quay.io/app:2").returncode == 0
    assert debug(cluster, namespace, GOOD).returncode == 0
    assert cluster.set_metadata(older, labels={"a": "b"})["metadata"]["labels"] == {"a": "b"}


def test_registry_mirror(cluster, namespace, install):
    older = cluster.create(pod_with(namespace, name="older"))
    install(example("registry-mirror")).serve()
    made = cluster.create(pod_with(namespace))
    assert made["spec"]["containers"][0]["image"] == f"mirror.example.com/{GOOD}"
    for done in set_image(cluster, namespace, "a:2"), debug(cluster, namespace, "b:1"), debug(cluster, namespace,
                                                                                              "c:1", "second"):
        assert done.returncode == 0, done.stderr
    spec = cluster.get(made)["spec"]
    assert [c["image"] for c in spec["containers"] + spec["ephemeralContainers"]] == [
        "mirror.example.com/a:2", "mirror.example.com/b:1", "mirror.example.com/c:1"]
    assert cluster.set_metadata(older, labels={"a": "b"})["spec"] == older["spec"]  # a new image would restart it


def test_namespace_labels_keeps_a_pod_in_its_replica_set(cluster, install):
    namespace = cluster.namespace(**{"example.com/team": "pay", "example.com/tier": "gold"})
    install(example("namespace-labels")).serve()
    replicas = cluster.create(workload("ReplicaSet", namespace, {"example.com/team": "cart"}, replicas=2))
    eventually(lambda: dig(cluster.get(replicas), "status", "fullyLabeledReplicas") == 2, timeout=20)
    assert [p["metadata"]["labels"] for p in cluster.list("v1", "Pod", namespace)] == 2 * [
        {"example.com/team": "cart", "example.com/tier": "gold"}]


def test_namespace_labels_adds_no_label_that_a_selector_rules_out(cluster, install):
    namespace = cluster.namespace(**{"example.com/team": "pay", "example.com/tier": "gold"})
    install(example("namespace-labels")).serve()
    replicas = workload("ReplicaSet", namespace, {"app": "a"}, replicas=1)
    replicas["spec"]["selector"]["matchExpressions"] = [{"key": "example.com/tier", "operator": "DoesNotExist"}]
    cluster.create(replicas)
    eventually(lambda: dig(cluster.get(replicas), "status", "fullyLabeledReplicas") == 1, timeout=20)
    assert [p["metadata"]["labels"] for p in cluster.list("v1", "Pod", namespace)] == [
        {"app": "a", "example.com/team": "pay"}]


def test_default_resources_stays_within_what_a_pod_allows_itself(cluster, namespace, install):
    install(example("default-resources")).serve()
    made = cluster.create(pod_with(namespace))
    assert made["spec"]["containers"][0]["resources"] == {"requests": {"cpu": "50m", "memory": "64Mi"}}
    small = cluster.create(pod_with(namespace, name="small", resources={"limits": {"cpu": "10m", "memory": "16Mi"}}))
    assert small["spec"]["containers"][0]["resources"] == {}


def test_the_sidecar_passes_a_quota_and_pod_security(cluster, install):
    namespace = cluster.namespace(**{"pod-security.kubernetes.io/enforce": "restricted"})
    quota = cluster.create(new("v1", "ResourceQuota", "q", namespace, spec={"hard": {"limits.memory": "1Gi"}}))
    eventually(lambda: dig(cluster.get(quota), "status", "used"))
    install(example("sidecar")).serve()
    asking = pod_with(namespace, labels={"example.com/logs": "ship"})
    asking["spec"]["containers"][0].update(
        resources={"limits": {"memory": "64Mi"}},
        securityContext={"allowPrivilegeEscalation": False, "capabilities": {"drop": ["ALL"]}, "runAsNonRoot": True,
                         "seccompProfile": {"type": "RuntimeDefault"}})
    spec = cluster.create(asking)["spec"]
    assert [c["name"] for c in spec["initContainers"]] == ["log-shipper"]
    for container in spec["containers"] + spec["initContainers"]:
        assert sorted(m["mountPath"] for m in container["volumeMounts"]) == [
            "/logs", "/var/run/secrets/kubernetes.io/serviceaccount"]


def test_required_labels_lets_an_older_deployment_roll_out(cluster, namespace, install):
    older = cluster.create(workload("Deployment", namespace, {"app": "a"}, replicas=0))
    install(example("required-labels")).serve()
    assert "add these labels" in cluster.kubectl("-n", namespace, "rollout", "restart", "deployment/w").stderr
    cluster.set_metadata(older, labels={"team": "a", "app": "a"})
    with pytest.raises(ApiError, match="add these labels: team"):
        cluster.set_metadata(older, labels={"team": None})


def test_namespace_network_policy(cluster, install, cleanup):
    closed, serving = cluster.namespace(), cluster.namespace(**{"example.com/open": "yes"})
    cleanup.callback(cluster.purge, "networking.k8s.io/v1", "NetworkPolicy")
    install(example("namespace-network-policy")).run("sweep")
    guarded = {p["metadata"]["namespace"] for p in cluster.list("networking.k8s.io/v1", "NetworkPolicy")}
    assert closed in guarded and not guarded & {serving, "kube-system", "kube-node-lease"}


def test_namespace_pull_secret_spares_its_source(cluster, install):
    asks = {"example.com/pull-secret": "true"}
    cluster.apply(new("v1", "Namespace", "platform", labels=asks))
    source = cluster.apply(new("v1", "Secret", "pull", "platform", type="kubernetes.io/dockerconfigjson",
                               data={".dockerconfigjson": b64("{}")}))
    namespace = cluster.namespace(**asks)
    setup = install(example("namespace-pull-secret"))
    setup.run("sweep")
    assert cluster.get(new("v1", "Secret", "pull", namespace))["data"] == source["data"]
    cluster.delete(new("v1", "Namespace", namespace))
    setup.run("sweep")
    eventually(lambda: not cluster.get(new("v1", "Namespace", namespace)))
    assert cluster.get(source) == source


def test_config_present_answers_for_a_site_that_names_nothing(cluster, namespace, install, cleanup):
    sites = crd("example.com", "v1", "Site")
    cluster.install_crds([sites])
    cleanup.callback(eventually, lambda: not cluster.get(sites))
    cleanup.callback(cluster.delete, sites)
    cluster.create(new("v1", "ConfigMap", "c", namespace))
    made = [cluster.create(new("example.com/v1", "Site", name, namespace, **fields))
            for name, fields in {"named": {"spec": {"config": "c"}}, "bare": {}}.items()]
    install(example("config-present")).run("sweep")
    assert [cluster.get(site)["status"]["conditions"][0]["reason"] for site in made] == ["Found", "Missing"]


@pytest.mark.parametrize("cascade, stays", [("background", False), ("orphan", True)])
def test_adopt_cluster_secrets(cluster, namespace, install, cascade, stays):
    secret = cluster.create(new("v1", "Secret", "s", namespace, labels={"cluster.x-k8s.io/cluster-name": "reef"}))
    cluster.create(new("cluster.x-k8s.io/v1beta1", "Cluster", "reef", namespace, spec={"paused": False}))
    install(example("adopt-cluster-secrets")).serve()
    eventually(lambda: cluster.get(secret)["metadata"].get("ownerReferences"))
    cluster.kubectl("-n", namespace, "delete", "clusters.cluster.x-k8s.io/reef", f"--cascade={cascade}")
    cluster.wait_for_collector()
    eventually(lambda: bool(cluster.get(secret)) == stays)
