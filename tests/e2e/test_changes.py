"""No change of configuration, and no upgrade, refuses a good write or admits one that both configurations deny."""
import base64
import collections
import contextlib
import json
import re
import shlex
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness import crds
from harness.base import BINARY, ROOT, clean_environment, eventually, free_port, load_yaml
from harness.chaos import Service
from harness.cluster import ApiError, new
from harness.grapnel import on, rule, run
from harness.kubelet import InCluster, can_unshare

pytestmark = pytest.mark.skipif(not can_unshare(), reason="user namespaces are turned off here")

REGISTRATIONS = "MutatingWebhookConfiguration", "ValidatingWebhookConfiguration"
WIDGETS = on("widgets", group="shop.example.com")
SCALERS = on("horizontalpodautoscalers", group="autoscaling")
NOT_BAD = [{"expression": "object.metadata.name != 'bad'", "message": "it is bad"}]
SETTINGS = [{"name": "s", "apiVersion": "v1", "kind": "ConfigMap", "objectName": "settings", "fresh": True,
             "watch": False}]
COUNT = {"annotations": {"runs": "${object.metadata.?annotations.runs.orValue('') + 'x'}"}}


def guard(**spec):
    return rule("guard", WIDGETS, **{"validations": NOT_BAD, **spec})


def counted(**spec):
    return [guard(), rule("count", WIDGETS, COUNT, reinvocationPolicy="Never", **spec),
            rule("once", WIDGETS, validations=[{"expression": "object.metadata.annotations.runs == 'x'"}])]


ANYTHING = [{"expression": "true"}]
OTHER = rule("other", WIDGETS, validations=ANYTHING, failurePolicy="Ignore")
MOVED = rule("other", WIDGETS, validations=NOT_BAD, failurePolicy="Ignore")
LOOKING = [{"expression": "lookups.s != null && object.metadata.name != 'bad'", "message": "it is bad"}]

# Each differs from the one before in a way that takes other rights or other webhooks, or moves a check to another.
CONFIGURATIONS = [
    [guard(), OTHER],
    [guard(failurePolicy="Ignore"), OTHER],
    [guard(lookups=SETTINGS, validations=LOOKING)],
    [guard()],
    counted(),
    counted(failurePolicy="Ignore"),
    [guard(lookups=SETTINGS, validations=LOOKING, failurePolicy="Ignore")],
    [guard(), *(rule(v, {**SCALERS, "apiVersions": [v]}, validations=NOT_BAD) for v in ("v1", "v2"))],
    [guard(), OTHER],
    [guard(validations=ANYTHING), MOVED],
    [guard(), OTHER],
]


class Writers:
    """Threads that keep sending good objects and a bad one, and count what came of each."""

    def __init__(self, cluster, namespace):
        self.cluster, self.results, self.done = cluster, collections.Counter(), threading.Event()
        scaler = {"scaleTargetRef": {"apiVersion": "apps/v1", "kind": "Deployment", "name": "d"}, "maxReplicas": 2}
        objects = [new("shop.example.com/v1", "Widget", name, namespace) for name in ("good", "bad")]
        objects.append(new("autoscaling/v2", "HorizontalPodAutoscaler", "scaler", namespace, spec=scaler))
        self.threads = [threading.Thread(target=self.write, args=(obj,)) for obj in objects]
        for thread in self.threads:
            thread.start()

    def write(self, obj):
        while not self.done.wait(0.003):
            try:
                self.cluster.create(obj, dry_run=True)
                result = "admitted"
            except ApiError as error:
                result = "denied" if "it is bad" in error.message else error.message
            self.results[obj["metadata"]["name"], result] += 1

    def close(self):
        self.done.set()
        for thread in self.threads:
            thread.join()

    def check(self):
        self.close()
        assert set(self.results) == {("good", "admitted"), ("scaler", "admitted"), ("bad", "denied")}, self.results


@pytest.fixture
def installed(cluster, namespace, tmp_path, cleanup):
    cluster.create(new("v1", "ConfigMap", "settings", namespace))
    return cleanup.enter_context(contextlib.closing(InCluster(cluster, tmp_path, CONFIGURATIONS[0], "--arg=--poll=1s")))


def start_behind_service(setup, cleanup):
    """The API server has a connection for each webhook, so one write often meets both replicas."""
    replicas = [setup.start(behind_service=False).wait_until_ready() for _ in range(2)]
    service = setup.stored("Service")["spec"]
    ports = [int(replica.address.split(":")[1]) for replica in replicas]
    cleanup.enter_context(contextlib.closing(Service(service["ports"][0]["port"], ports, service["clusterIP"])))
    return replicas


def wait_until_in_force(setup, replicas):
    wanted = setup.stored("ConfigMap")["metadata"]["annotations"]["grapnel/config-hash"]
    for replica in replicas:
        eventually(lambda: replica.total("grapnel_config_info", hash=wanted) == 1)
        assert replica.total("grapnel_config_info") == 1
        eventually(lambda: f'msg="the configuration is in force" hash={wanted}' in replica.log)


def wait_for_ca(setup):
    eventually(lambda: setup.bundles() == {setup.secret().get("ca.crt")})
    setup.cluster.wait_for_registrations()


@pytest.mark.parametrize("how, changes", [((), CONFIGURATIONS[1:]), (("--server-side",), CONFIGURATIONS[5:-2])],
                         ids=["client-side", "server-side"])
def test_no_change_has_a_bad_moment(cluster, namespace, installed, cleanup, how, changes):
    installed.apply(*how)
    replicas = start_behind_service(installed, cleanup)
    wait_for_ca(installed)

    writers = cleanup.enter_context(contextlib.closing(Writers(cluster, namespace)))
    for documents in changes:
        installed.configure(documents)
        installed.apply(*how)
        wait_until_in_force(installed, replicas)
    writers.check()


@pytest.fixture
def refusal(cluster, namespace):
    def refusal(name):
        try:
            cluster.create(new("shop.example.com/v1", "Widget", name, namespace), dry_run=True)
        except ApiError as error:
            return error.message
        return ""
    return refusal


@pytest.mark.parametrize("flags", [[], ["--arg=--lane-threads=1"]], ids=["waiting", "with a full queue"])
def test_denials_stand_while_the_api_server_does_not_answer_grapnel(cluster, installed, cleanup, refusal, flags):
    port = free_port()
    link = cleanup.enter_context(contextlib.closing(Service(port, [int(cluster.port)])))
    installed.flags = flags
    installed.configure([guard(failurePolicy="Ignore")])
    installed.apply()
    replica = installed.start(api_port=port).wait_until_ready().cap()
    wait_for_ca(installed)

    link.flowing.clear()
    with ThreadPoolExecutor(40) as writers:
        assert all("it is bad" in message for message in writers.map(refusal, ["bad"] * 40))
    assert replica.total("grapnel_hook_results_total", result="denied") == 40
    assert not refusal("good")


def test_a_check_that_moves_is_not_missed_if_a_slower_replica_answers_its_new_webhook(cluster, installed, refusal):
    installed.flags = ["--arg=--poll=1m"]
    installed.configure([guard(), OTHER])
    installed.apply()
    replica = installed.start().wait_until_ready()
    wait_for_ca(installed)
    installed.configure([guard(validations=ANYTHING), MOVED])
    installed.apply()
    assert "it is bad" in refusal("bad")
    assert replica.total("grapnel_reloads_total", what="configuration", result="ok") == 1

    # The slower replica would allow the write there, which is the same as not to be called.
    registration = installed.stored("ValidatingWebhookConfiguration")
    registration["webhooks"] = [w for w in registration["webhooks"] if w["failurePolicy"] == "Fail"]
    cluster.kubectl("replace", "-f", "-", stdin=json.dumps(registration))
    cluster.wait_for_registrations()
    assert "it is bad" in refusal("bad")


def test_a_denial_gives_its_own_reason_when_the_old_rules_right_is_gone(cluster, installed, refusal):
    installed.flags = ["--arg=--poll=1m"]
    installed.configure([guard(lookups=SETTINGS, validations=LOOKING)])
    installed.apply()
    account = f"system:serviceaccount:{installed.namespace}:{installed.name}"
    reading = {"apiGroups": [""], "resources": ["configmaps"], "verbs": ["get"], "resourceNames": ["settings"]}
    cluster.wait_for_right(account, reading)
    installed.start().wait_until_ready()
    wait_for_ca(installed)

    installed.configure([guard()])
    installed.apply()
    cluster.wait_for_right(account, reading, allowed=False)
    assert refusal("bad").endswith("it is bad")


def test_a_replica_that_starts_on_an_outdated_mount_never_goes_by_it(installed, refusal, tmp_path):
    installed.configure([guard(validations=ANYTHING)])
    installed.apply()
    installed.mount(tmp_path / "outdated")
    installed.configure([guard()])
    installed.apply()
    replica = installed.start(mounted=tmp_path / "outdated").wait_until_ready()
    wait_for_ca(installed)

    assert "it is bad" in refusal("bad")
    wait_until_in_force(installed, [replica])
    assert replica.log.count("is in force") == 1


def test_a_configuration_is_loaded_once_even_if_its_config_map_goes_and_comes_back(cluster, installed):
    def is_failing():
        return replica.total("grapnel_reload_failing", what="configuration")

    installed.flags = ["--arg=--poll=200ms"]
    installed.configure([rule("odd", on("pods", operations=["DELETE"]), {"labels": {"a": "b"}})])
    installed.apply()
    replica = installed.start().wait_until_ready()
    config_map = next(o for o in installed.objects if o["kind"] == "ConfigMap")
    cluster.delete(config_map)
    eventually(is_failing)
    cluster.create(config_map)
    eventually(lambda: not is_failing())
    assert "a DELETE cannot be mutated" in replica.log and "has warnings" not in replica.log  # as each reload would log


def test_a_new_rule_denies_once_it_is_in_force_and_a_moved_one_runs_without_its_webhook(installed, refusal):
    installed.flags = ["--arg=--poll=200ms"]
    installed.configure([guard()])
    installed.apply()
    replica = installed.start().wait_until_ready()
    wait_for_ca(installed)
    assert not refusal("good")

    installed.configure([guard(failurePolicy="Ignore", validations=[{"expression": "false", "message": "none now"}])])
    installed.apply(without=REGISTRATIONS)
    wait_until_in_force(installed, [replica])
    assert "none now" in refusal("good")
    assert replica.total("grapnel_hook_results_total", result="denied") == 1


def apply_as_the_first_release(setup, how):
    setup.configure(counted())
    printed = load_yaml(run("manifests", "-c", setup.config, *setup.naming, *setup.flags).stdout)
    for registration in (o for o in printed if "Webhook" in o["kind"]):
        registration["webhooks"] = [w for w in registration["webhooks"] if "rules" in w]
        for webhook in registration["webhooks"]:
            service = webhook["clientConfig"]["service"]
            service["path"] = service["path"][:-len("-at-01234567")]
            webhook["name"] = f"{service['path'][1:].replace('/', '-')}.{setup.name}.grapnel"
    setup.objects = printed
    setup.cluster.kubectl("apply", *how, "-f", "-", stdin="".join(map(json.dumps, printed)))


def check_upgrade(setup, how, writers):
    setup.apply(*how)
    setup.cluster.wait_for_registrations()
    before = writers.results.total()
    eventually(lambda: writers.results.total() > before + 100)
    writers.check()
    for kind in REGISTRATIONS:
        assert all(".policy." in webhook["name"] for webhook in setup.stored(kind)["webhooks"])


@pytest.mark.parametrize("how", [(), ("--server-side",)], ids=["client-side", "server-side"])
def test_the_registrations_of_the_first_release_are_replaced_with_no_bad_moment(cluster, namespace, installed, cleanup,
                                                                                how):
    apply_as_the_first_release(installed, how)
    start_behind_service(installed, cleanup)
    wait_for_ca(installed)
    installed.run("check", "--cluster")
    check_upgrade(installed, how, cleanup.enter_context(contextlib.closing(Writers(cluster, namespace))))


@pytest.mark.parametrize("how", [(), ("--server-side",)], ids=["client-side", "server-side"])
def test_the_manuals_step_does_the_same_under_cert_manager(cluster, namespace, installed, cleanup, tmp_path, how):
    """This test does cert-manager's part."""
    def inject_ca():
        for kind in REGISTRATIONS:
            registration = installed.stored(kind)
            for webhook in registration["webhooks"]:
                webhook["clientConfig"]["caBundle"] = files["ca.crt"]
            cluster.call("PUT", cluster.path(registration), registration)
        cluster.wait_for_registrations()

    def follow_the_manual():
        blocks = re.findall(r"```sh\n(.*?)```", (ROOT / "docs/how-to/install.md").read_text(), re.S)
        step, = (block for block in blocks if "names.json" in block)
        step = step.replace("configuration/grapnel", f"configuration/{installed.name}")
        step = step.replace("grapnel manifests -c rules.yaml",
                            shlex.join([BINARY, "manifests", "-c", str(installed.config), *installed.naming]))
        environment = clean_environment(KUBECONFIG=cluster.admin_kubeconfig, HOME=tmp_path)
        return subprocess.check_output(["bash", "-eo", "pipefail", "-c", step], env=environment, cwd=tmp_path)

    cert_manager = [crds.crd("cert-manager.io", "v1", kind) for kind in ("Issuer", "Certificate")]
    cluster.install_crds(cert_manager)
    for crd in cert_manager:
        cleanup.callback(cluster.delete, crd)
    installed.flags = ["--cert-manager"]
    apply_as_the_first_release(installed, how)
    run("certs", "--dir", tmp_path / "tls", "--host", f"{installed.name}.{installed.namespace}.svc")
    files = {path.name: base64.b64encode(path.read_bytes()).decode() for path in (tmp_path / "tls").iterdir()}
    cluster.create(new("v1", "Secret", f"{installed.name}-serving", installed.namespace, data=files))
    start_behind_service(installed, cleanup)
    inject_ca()

    writers = cleanup.enter_context(contextlib.closing(Writers(cluster, namespace)))
    assert follow_the_manual().endswith(b"false\n")
    inject_ca()
    assert follow_the_manual().endswith(b"true\n")
    check_upgrade(installed, [*how, "--force-conflicts"] if how else [], writers)
