"""The in-cluster install: its manifests, its certificates, and its removal."""
import contextlib
import json
import re
import ssl
import subprocess
import threading

import pytest

from harness import pki
from harness.backup import lose, restore
from harness.base import BINARY, ROOT, eventually, load_yaml
from harness.cluster import ApiError, b64, new, pod
from harness.grapnel import handler, on, rule, run
from harness.kubelet import InCluster, can_unshare

LABEL = rule("label", on("pods"), {"labels": {"team": "platform"}})
QUICK = "--arg=--poll=200ms", "--arg=--ca-overlap=2s"
NPN_FINALIZER = "grapnel/npn"
WIDGETS = on("widgets", group="shop.example.com")
LOOKUP = rule("look", WIDGETS, {"labels": {"a": "${lookups.c.kind}"}},
              lookups=[{"name": "c", "apiVersion": "v1", "kind": "ConfigMap", "objectName": "c"}])
runs_replicas = pytest.mark.skipif(not can_unshare(), reason="user namespaces are turned off here")


@pytest.fixture
def in_cluster(cluster, tmp_path, cleanup):
    return lambda *documents, flags=QUICK: cleanup.enter_context(
        contextlib.closing(InCluster(cluster, tmp_path, documents, *flags)))


def label_of(cluster, namespace):
    return cluster.create(pod("p", namespace), dry_run=True)["metadata"].get("labels", {}).get("team")


def wait_for_label(cluster, namespace, team="platform"):
    eventually(lambda: label_of(cluster, namespace) == team, ignoring=(ApiError,))


def served_certificate(replica):
    host, port = replica.address.split(":")
    return ssl.get_server_certificate((host, int(port)))


class SteadyWrites(threading.Thread):
    def __init__(self, cluster, namespace):
        super().__init__()
        self.write, self.results, self.done = lambda: label_of(cluster, namespace), [], threading.Event()
        self.start()

    def run(self):
        while not self.done.wait(0.002):
            try:
                self.results.append(self.write())
            except ApiError as error:
                self.results.append(str(error))

    def close(self):
        self.done.set()
        self.join()

    def let_some_through(self):
        count = len(self.results)
        eventually(lambda: len(self.results) > count + 20)


def test_the_manifests_are_accepted_and_pass_the_restricted_level(cluster, in_cluster):
    setup = in_cluster(LABEL, handler("cnr", reconcile=True), flags=["--image=example.com/g:1", "--mount-secret=oci"])
    assert not setup.apply("--validate=strict").stderr
    kinds = [o["kind"] for o in setup.objects]
    assert kinds[0] == "Namespace" and all("Webhook" in kind for kind in kinds[-2:])
    assert setup.bundles() == {""} and not setup.secret()
    cluster.set_metadata(setup.stored("Namespace"), labels={"pod-security.kubernetes.io/enforce": "restricted"})
    deployment = setup.stored("Deployment")["spec"]
    replica = new("v1", "Pod", "p", setup.namespace, spec=deployment["template"]["spec"])
    eventually(lambda: cluster.client.send("POST", cluster.path(replica, False) + "?dryRun=All",
                                           pod("p", setup.namespace)).status == 403)
    assert cluster.create(replica)["spec"]["containers"][0]["image"] == "example.com/g:1"  # while grapnel is down
    assert deployment["replicas"] == 2
    account = f"--as=system:serviceaccount:{setup.namespace}:{setup.name}"
    for verdict, *words in [("yes", "patch", f"secrets/{setup.name}-tls"), ("no", "get", "secrets/other"),
                            ("no", "create", "secrets"), ("no", "patch", "mutatingwebhookconfigurations/other"),
                            ("yes", "patch", f"mutatingwebhookconfigurations/{setup.name}")]:
        assert cluster.kubectl("auth", "can-i", *words, account, "-n", setup.namespace,
                               check=False).stdout == f"{verdict}\n"


def test_what_was_installed_without_unsupported_policies_is_uninstalled_so(cluster, in_cluster):
    setup = in_cluster(LABEL, new("kyverno.io/v1", "ClusterPolicy", "old"), flags=["--skip-unsupported"])
    setup.apply()
    assert "--skip-unsupported" in setup.run("uninstall", status=2).stderr
    setup.run("uninstall", "--skip-unsupported")
    assert [obj["kind"] for obj in setup.objects if cluster.get(obj)] == ["Namespace"]


@runs_replicas
def test_no_call_fails_across_renewal_rotation_reload_and_another_apply(cluster, namespace, in_cluster, cleanup):
    setup = in_cluster(LABEL, flags=[*QUICK, "--arg=--tls-lifetime=12s"])
    setup.apply()
    replicas = [setup.start(), setup.start(behind_service=False)]
    for replica in replicas:
        replica.wait_until_ready()
    wait_for_label(cluster, namespace)
    first = setup.secret()
    assert sum(r.log.count("made a CA") for r in replicas) == 1 and setup.bundles() == {first["ca.crt"]}
    writes = cleanup.enter_context(contextlib.closing(SteadyWrites(cluster, namespace)))

    def all_serve_a_newer_certificate(old):
        eventually(lambda: {served_certificate(r) for r in replicas} == {setup.secret()["tls.crt"]} - {old["tls.crt"]})
        writes.let_some_through()
    all_serve_a_newer_certificate(first)
    assert setup.secret()["ca.crt"] == first["ca.crt"]

    cluster.set_metadata(setup.stored("Secret"), annotations={"grapnel/rotate-ca": "now"})
    both = eventually(lambda: "next-ca.crt" in (data := setup.secret()) and data)
    assert both["ca.crt"] == first["ca.crt"] + both["next-ca.crt"]
    setup.apply()
    eventually(lambda: setup.bundles() == {both["next-ca.crt"]})
    all_serve_a_newer_certificate(both)
    assert sorted(setup.secret()) == ["ca.crt", "ca.key", "tls.crt", "tls.key"]

    setup.configure([rule("label", on("pods"), {"labels": {"team": "other"}})])
    setup.apply()
    setup.apply("--server-side", "--force-conflicts")
    eventually(lambda: writes.results[-1] == "other")
    writes.let_some_through()
    assert set(writes.results) == {"platform", "other"} and setup.secret()["ca.crt"] == both["next-ca.crt"]


@runs_replicas
def test_a_ca_is_replaced_when_due_but_not_while_a_registration_lacks_the_new_one(cluster, namespace, in_cluster,
                                                                                  tmp_path):
    setup = in_cluster(LABEL)
    setup.apply()
    old = pki.issue(tmp_path, "old", days=1)  # a quarter of its life is left
    by_hand = "# ours\n" + old[0].read_text().rstrip()  # as "$(cat ca.crt)" gives it
    cluster.patch(setup.stored("Secret"), {"data": {"ca.crt": b64(by_hand), "ca.key": b64(old[1].read_text())}})
    role = setup.stored("ClusterRole")
    cluster.patch(role, {"rules": [{**r, "verbs": ["get"]} for r in role["rules"]]})
    replica = setup.start().wait_until_ready()
    eventually(lambda: replica.total("grapnel_kube_requests_total", code="403") >= 20)  # twice the overlap
    assert setup.secret()["ca.crt"].startswith(by_hand + "\n") and "next-ca.crt" in setup.secret()
    assert replica.total("grapnel_reload_failing", what="certificate") == 1
    setup.apply()
    eventually(lambda: old[0].read_text() not in setup.secret()["ca.crt"])
    wait_for_label(cluster, namespace)
    assert replica.total("grapnel_reload_failing") == 0


@runs_replicas
def test_someone_elses_secret_is_left_alone_and_an_emptied_one_is_filled(cluster, namespace, in_cluster):
    setup = in_cluster(LABEL)
    setup.apply()
    cluster.patch(setup.stored("Secret"), {"data": {"tls.crt": b64("theirs")}})
    replica = setup.start()
    replica.wait_for(lambda: "holds no usable ca.crt" in replica.log)
    assert setup.secret() == {"tls.crt": "theirs"} and "ready" not in replica.log
    for _ in range(2):
        cluster.patch(setup.stored("Secret"), {"data": None})
        eventually(lambda: setup.bundles() == {setup.secret().get("ca.crt")})
        wait_for_label(cluster, namespace)


@runs_replicas
def test_a_restored_secret_is_served_and_restored_registrations_are_corrected(cluster, namespace, in_cluster):
    setup = in_cluster(LABEL)
    setup.apply()
    replica = setup.start().wait_until_ready()
    wait_for_label(cluster, namespace)
    backed_up, saved_secret = setup.secret(), setup.stored("Secret")

    lose(cluster, saved_secret)
    setup.apply()
    eventually(lambda: setup.bundles() == {setup.secret().get("ca.crt")} - {backed_up["ca.crt"]})
    replica.finish()
    saved_registration, = lose(cluster, setup.stored("MutatingWebhookConfiguration"))
    lose(cluster, saved_secret)
    restore(cluster, saved_secret)
    restore(cluster, saved_registration)  # with the bundle of the other CA

    replica = setup.start().wait_until_ready()
    wait_for_label(cluster, namespace)
    assert setup.secret() == backed_up and served_certificate(replica) == backed_up["tls.crt"]
    assert backed_up["ca.crt"] in setup.bundles()


@runs_replicas
def test_what_a_reloaded_configuration_lacks_is_reported(cluster, in_cluster):
    setup = in_cluster(LABEL, flags=[*QUICK, "--arg=--check-interval=500ms"])
    assert "is not registered" in setup.run("check", "--cluster", status=1).stdout
    setup.apply()
    assert "has no caBundle (a ready replica" in setup.run("check", "--cluster", status=1).stdout
    replica = setup.start().wait_until_ready()

    def missing():
        found = replica.metrics()
        return [found.get(f'grapnel_cluster_missing{{what="{what}"}}') for what in ("registration", "right", "crd")]
    eventually(lambda: missing() == [0, 0, 0])
    setup.run("check", "--cluster")
    setup.configure([LABEL, LOOKUP, rule("typo", on("podz"), {"labels": {"a": "b"}})])
    cluster.patch(setup.stored("ConfigMap"), {"data": {"config.yaml": "kind: ["}})
    eventually(lambda: replica.total("grapnel_reload_failing", what="configuration"))
    cluster.patch(setup.stored("ConfigMap"),
                  {"data": {"config.yaml": "\ufeff" + setup.config.read_text(), "x.txt": "["}})
    eventually(lambda: missing() == [2, 3, 1])  # the rights are get, list and watch
    for text in replica.log, setup.run("check", "--cluster", status=1).stdout:
        assert all(gap in text for gap in ("needs of widgets", "may not get configmaps", "podz in v1 is not served"))
    setup.configure([LABEL, LOOKUP])
    setup.apply()
    eventually(lambda: missing() == [0, 0, 0])
    assert "may not get configmaps" in setup.run("check", "--cluster", "--as=nobody", status=1).stdout
    cluster.delete(setup.stored("RoleBinding"))
    cluster.delete(setup.stored("Secret"))
    eventually(lambda: all(gap in setup.run("check", "--cluster", status=1).stdout
                           for gap in ("-tls does not exist", "lacks the Secret's CA", "may not patch secrets")))


@runs_replicas
def test_webhooks_keep_working_under_their_first_names(cluster, namespace, in_cluster):
    setup = in_cluster(LABEL)
    setup.apply()
    registration = setup.stored("MutatingWebhookConfiguration")
    assert [w["name"] for w in registration["webhooks"] if "rules" in w] == [f"mutate.policy.{setup.name}.grapnel"]

    renamed = [{**registration["webhooks"][0], "name": f"mutate-fail.{setup.name}.grapnel"}]
    cluster.patch(registration, {"webhooks": renamed})
    setup.start().wait_until_ready()
    wait_for_label(cluster, namespace)
    eventually(lambda: setup.run("check", "--cluster"))


@runs_replicas
def test_the_cert_manager_variant_is_wired_up(cluster, namespace, in_cluster, tmp_path):
    """This test does cert-manager's part."""
    setup = in_cluster(LABEL, flags=["--cert-manager"])
    setup.apply(without=("Issuer", "Certificate"))
    named = {(o["kind"], o["metadata"]["name"]): o for o in setup.objects}
    assert not any(kind == "Secret" for kind, _ in named)
    for registration in setup.objects[-2:]:
        source = registration["metadata"]["annotations"]["cert-manager.io/inject-ca-from"].split("/")
        certificate = named["Certificate", source[1]]["spec"]
        assert source[0] == setup.namespace
    authority = named["Issuer", certificate["issuerRef"]["name"]]["spec"]["ca"]["secretName"]
    root = next(o["spec"] for o in setup.objects if o.get("spec", {}).get("secretName") == authority)
    assert root["isCA"] and named["Issuer", root["issuerRef"]["name"]]["spec"] == {"selfSigned": {}}
    run("certs", "--dir", tmp_path / "tls", "--host", *certificate["dnsNames"])
    data = {path.name: b64(path.read_text()) for path in (tmp_path / "tls").iterdir()}
    cluster.create(new("v1", "Secret", certificate["secretName"], setup.namespace, data=data))
    registration = setup.objects[-2]
    registration["webhooks"][0]["clientConfig"]["caBundle"] = data["ca.crt"]
    cluster.apply(registration)
    setup.start()
    wait_for_label(cluster, namespace)


@runs_replicas
def test_the_images_files_are_enough(cluster, namespace, in_cluster, tmp_path):
    if b"san.so" in subprocess.check_output(["ldd", BINARY]):
        pytest.skip("a sanitizer needs /proc")
    subprocess.run([ROOT / "scripts/gather-image.sh", BINARY, tmp_path / "image"], check=True)
    berlin = "${string(timestamp('2024-07-01T00:00:00Z').getHours('Europe/Berlin'))}"
    setup = in_cluster(rule("label", on("pods"), {"labels": {"team": berlin}}))
    setup.apply()
    setup.start(image=tmp_path / "image")
    wait_for_label(cluster, namespace, "2")


@runs_replicas
def test_the_image_reads_utf16(tmp_path):
    if b"san.so" in subprocess.check_output(["ldd", BINARY]):
        pytest.skip("a sanitizer needs /proc")
    image = tmp_path / "image"
    subprocess.run([ROOT / "scripts/gather-image.sh", BINARY, image], check=True)
    (image / "rules.yaml").write_text(json.dumps(LABEL), encoding="utf-16")
    in_image = ["unshare", "--map-root-user", f"--root={image}"]
    subprocess.run([*in_image, "/usr/local/bin/grapnel", "check", "-c", "/rules.yaml"], check=True)


def test_uninstall_leaves_nothing_stuck(cluster, namespace, in_cluster):
    setup = in_cluster(LABEL, handler("npn"), handler("etcd", reconcile=True), handler("mesh", reconcile=True))
    machines = [cluster.create(new("infrastructure.cluster.x-k8s.io/v1beta2", "OCIMachine", name, namespace, spec={}))
                for name in ("going", "staying")]
    cluster.set_metadata(machines[0], finalizers=[NPN_FINALIZER])
    cluster.set_metadata(machines[1], finalizers=["example.com/theirs", NPN_FINALIZER])
    cluster.delete(machines[0])
    setup.apply()
    cluster.wait_for_registrations()
    labels = setup.stored("Deployment")["spec"]["template"]["metadata"]["labels"]
    cluster.allow_pods(setup.namespace)
    running = cluster.create(pod("replica", setup.namespace, labels=labels))
    foreign = cluster.create(new("v1", "ConfigMap", f"{setup.name}-mine", setup.namespace))
    cluster.set_metadata(setup.stored("Service"), labels=None)

    assert "no install is named other" in setup.run("uninstall", "--name=other", status=1).stderr
    assert f"is in namespace {setup.namespace}" in setup.run("uninstall", "-n=other", "--force", status=1).stderr
    planned = setup.run("uninstall", "--dry-run").stdout
    assert re.findall(r"^\w+ (\w+)", planned, re.M)[:5] == [
        "ValidatingWebhookConfiguration", "MutatingWebhookConfiguration", "Deployment", "OCIMachine", "OCIMachine"]
    assert all(cluster.get(o) for o in setup.objects + machines)
    eventually(lambda: "replica has not stopped" in setup.run("uninstall", "--timeout=3s", status=1).stderr)
    assert cluster.get(machines[0]) and not setup.stored("Deployment")
    cluster.delete(running)
    setup.run("uninstall")
    assert [o["kind"] for o in setup.objects if cluster.get(o)] == ["Namespace", "Service"] and cluster.get(foreign)
    assert not cluster.get(machines[0])
    assert cluster.get(machines[1])["metadata"]["finalizers"] == ["example.com/theirs"]
    assert label_of(cluster, namespace) is None
    cluster.set_metadata(machines[1], finalizers=[NPN_FINALIZER])
    assert "patch OCIMachine" in setup.run("uninstall", "--force").stdout


@pytest.mark.parametrize("words, message", [
    ("--arg=--lisen=:1", "did you mean --listen"), ("--arg=--tls-dir=/x", "exactly one of"), ("--cgi", "need --url"),
    ("--url=https://a --cert-manager", "drop --url"), ("--mount-secret=../x", "a Secret's name"),
    ("--arg=--listen=:9443", "cannot change --listen"), ("--arg=--drain-delay=1m", "grace period"),
    ("--name=1st", "start with a letter"), ("--arg=--ca-overlap=1s", "at least 3 times"),
    ("--arg=--help", "would not start")])
def test_an_install_that_could_not_work_is_refused(config, words, message):
    done = run("manifests", "-c", config(LABEL), *words.split(), status=2)
    assert message in done.stderr and not done.stdout


def test_the_config_map_holds_the_same_configuration(config):
    tricky = rule("r", on("pods"), {"annotations": {"on": "yes", "n": "1.10", "text": "é: #\n\ttwo \n", "gone": None}})
    objects = load_yaml(run("manifests", "-c", "-", stdin=json.dumps(tricky)).stdout)
    assert load_yaml(next(o for o in objects if o["kind"] == "ConfigMap")["data"]["config.yaml"]) == [tricky]
    huge = rule("r", on("pods"), {"annotations": {"a": "x" * (1 << 20)}})
    assert "a ConfigMap holds 1 MiB" in run("manifests", "-c", config(huge), status=2).stderr


def test_the_kustomize_base_is_what_manifests_prints():
    base = ROOT / "deploy/kustomize"
    printed = run("manifests", "-c", base / "rules.yaml").stdout
    assert (base / "install.yaml").read_text() == printed
    built = load_yaml(subprocess.check_output(["kubectl", "kustomize", base]))
    assert sorted(built, key=lambda o: o["kind"]) == sorted(load_yaml(printed), key=lambda o: o["kind"])


@pytest.mark.parametrize("typed, offered", [
    ("un", ["uninstall"]), ("serve --tls-s", ["--tls-secret"]), ("patch --type ", ["json", "merge"]),
    ("review m", ["mutate", "metacontroller"]),
    ("try -o ", ["yaml", "json", "sarif", "junit", "policyreport"]),
    ("check -c ", [])])
def test_bash_completion(typed, offered):
    script = ('. "$0"; COMP_WORDS=("$@") COMP_CWORD=$(($# - 1)); _grapnel "$1" "${@: -1}" "${@: -2:1}";'
              'echo "${COMPREPLY[@]}"')
    assert subprocess.check_output(["bash", "-c", script, ROOT / "deploy/completion/grapnel", BINARY,
                                    *typed.split(" ")], text=True).split() == offered
