"""Audits of stored objects: `sweep --audit`, `serve --audit-interval`, and the rights for both."""
import contextlib
import json
import re
import signal
import subprocess
from xml.etree import ElementTree

import pytest

from harness.base import BINARY, clean_environment, eventually, load_yaml
from harness.client import Reply
from harness.cluster import new
from harness.grapnel import is_sanitized, on, rule, run, write_config
from harness.kubelet import InCluster, can_unshare
from harness.proxy import status
from harness.reviews import widget

WIDGETS = on("widgets", group="shop.example.com")
EVERYTHING = on("*", group="*")
OFTEN = "--audit-interval=300ms"


def checking(name, target=WIDGETS, expression="object.spec.n < 10", **spec):
    return rule(name, target, validations=[{"expression": expression, "message": "too many"}], **spec)


def marked(name, target, namespace):
    """Fails only this test's objects."""
    return checking(name, target, "false", match={"objectSelector": {"matchLabels": {"test": namespace}}})


def audit(cluster, config, *flags, status=1):
    return run("sweep", "--audit", "-c", config, "--kubeconfig", cluster.admin_kubeconfig, *flags, status=status)


def found(done):
    return sorted((f["kind"], f["by"]) for f in json.loads(done.stdout))


def violations(server):
    pattern = re.compile(r'grapnel_violations{rule="(.*)",namespace="(.*)"}')
    return {match.groups(): value for key, value in server.metrics().items() if (match := pattern.fullmatch(key))}


def audits(server, result="ok"):
    return server.total("grapnel_audits_total", result=result)


def wait_for_audit(server, result="ok"):
    """For one that began after this call."""
    before = audits(server, result)
    eventually(lambda: audits(server, result) >= before + 2)


@pytest.fixture
def things(cluster, namespace):
    labels = {"test": namespace}
    made = [cluster.create(obj) for obj in (
        new("v1", "ConfigMap", "c", namespace, labels), new("v1", "Secret", "s", namespace, labels),
        new("v1", "Event", "e", namespace, labels, involvedObject={"namespace": namespace}),
        new("rbac.authorization.k8s.io/v1", "Role", "r", namespace, labels), widget("w", namespace, labels=labels))]
    yield
    for obj in made:
        cluster.delete(obj)


@pytest.mark.parametrize("target, kinds", [
    (EVERYTHING, ["ConfigMap", "Role", "Widget"]),
    (on("*/*"), ["ConfigMap"]),
    (on("*", group="shop.example.com"), ["Widget"]),
    (on("roles", "secrets", group="*"), ["Role", "Secret"]),
    ([EVERYTHING, on("events", "configmaps")], ["ConfigMap", "Event", "Role", "Widget"]),
])
def test_a_wildcard_is_expanded(cluster, namespace, things, config, target, kinds):
    done = audit(cluster, config(marked("r", target, namespace)), "-o", "json")
    assert found(done) == [(kind, "rule r") for kind in kinds]


def test_a_wildcard_reads_no_secret_and_nothing_that_is_excluded(cluster, namespace, things, config, proxy):
    excluding = checking("r", EVERYTHING, "true", match={"excludeResourceRules": [WIDGETS]})
    done = run("sweep", "--audit", "-c", config(excluding), "--kubeconfig",
               cluster.write_kubeconfig("proxied", cluster.token, proxy.url))
    assert done.stderr.count("Secrets and Events are not audited through a wildcard") == 1
    assert len(proxy.seen("GET", "/configmaps")) == 1 and not proxy.writes
    assert not [part for part in ("/secrets", "/events?", "/widgets", "/componentstatuses") if proxy.seen("GET", part)]


def test_a_rule_that_names_secrets_does_not_show_them_to_a_wildcard(cluster, namespace, things, config):
    rules = config(marked("all", on("*"), namespace), marked("named", on("secrets"), namespace))
    assert found(audit(cluster, rules, "-o", "json")) == [("ConfigMap", "rule all"), ("Secret", "rule named")]


def test_a_group_whose_server_is_down_leaves_the_rest_audited(cluster, namespace, things, config, proxy):
    proxy.fail("GET", "/apis/shop.example.com/v1", status(503))
    done = run("sweep", "--audit", "-o", "json", "-c", config(marked("r", EVERYTHING, namespace)), "--kubeconfig",
               cluster.write_kubeconfig("proxied", cluster.token, proxy.url), status=1)
    assert [kind for kind, _ in found(done)] == ["ConfigMap", "Role"]
    assert "discover shop.example.com/v1" in done.stderr and "1 resource could not be listed" in done.stderr


def test_the_installs_rights_cover_a_wildcard_but_for_secrets(cluster, namespace, things, install):
    setup = install(marked("r", EVERYTHING, namespace), flags=["--audit"])
    done = setup.run("sweep", "--audit", "-o", "json", status=1)
    assert [kind for kind, _ in found(done)] == ["ConfigMap", "Role"]
    assert re.search("a wildcard matches a resource that is not audited: .*widgets", done.stderr)
    assert "cannot list resource \"configmaps\"" not in done.stderr
    account = f"--as=system:serviceaccount:grapnel-system:{setup.name}"
    assert cluster.kubectl("auth", "can-i", "list", "secrets", "-A", account, check=False).stdout == "no\n"
    assert "rule r matches every resource" in run("manifests", "--audit", "-c", setup.config).stderr


def test_an_audit_needs_the_rights_that_its_flag_grants(cluster, namespace, install):
    cluster.create(widget("w", namespace, {"n": 10}))
    without = install(checking("r"))
    done = without.run("sweep", "--audit", "-o", "sarif", status=1)
    assert "forbidden" in done.stderr
    assert not json.loads(done.stdout)["runs"][0]["invocations"][0]["executionSuccessful"]
    suite, = ElementTree.fromstring(without.run("sweep", "--audit", "-o", "junit", status=1).stdout)
    assert suite.get("errors") == "1"
    assert "may not list widgets" in run("check", "--cluster", "--audit", "-c", without.config, "--name", without.name,
                                         "--kubeconfig", cluster.admin_kubeconfig, status=1).stdout

    setup = install(checking("r"), checking("updates", on("secrets", operations=["UPDATE"]), "true"), flags=["--audit"])
    assert found(setup.run("sweep", "--audit", "-o", "json", status=1)) == [("Widget", "rule r")]
    role = next(o for o in load_yaml(setup.manifests) if o["kind"] == "ClusterRole")
    assert [r for r in role["rules"] if "list" in r["verbs"]] == [
        {"apiGroups": ["shop.example.com"], "resources": ["widgets"], "verbs": ["list"]}]


def test_an_interval_without_the_rights_is_refused(config):
    assert "add that" in run("manifests", "-c", config(checking("r")), "--arg=--audit-interval=1h", status=2).stderr


def test_an_audit_prints_each_report(cluster, namespace, config):
    bad = cluster.create(widget("bad", namespace, {"n": 10}))
    cluster.create(widget("good", namespace, {"n": 1}))
    rules = config(checking("r"))
    result, = json.loads(audit(cluster, rules, "-o", "sarif").stdout)["runs"][0]["results"]
    assert result["locations"][0]["physicalLocation"]["artifactLocation"]["uri"] == (
        f"cluster/{namespace}/shop.example.com/Widget/bad")
    suites = ElementTree.fromstring(audit(cluster, rules, "-o", "junit").stdout)
    assert [s.get("failures") for s in suites] == ["1", "0"]
    reports = load_yaml(audit(cluster, rules, "-o", "policyreport").stdout)
    assert [r["results"][0]["result"] for r in reports] == ["fail", "pass"]
    assert reports[0]["scope"]["uid"] == bad["metadata"]["uid"]


def serve_widgets(proxy, count):
    """Each is in a namespace of its own, and violates the rule."""
    def page(request, _):
        if "/widgets?" not in request.path:
            return None
        start = int((re.search(r"continue=(\d+)", request.path) or "00")[1])
        end = min(start + 1000, count)
        body = {"metadata": {"continue": str(end) if end < count else ""},
                "items": [widget("w", f"n{i}", {"n": 10}, uid=f"{i:036}") for i in range(start, end)]}
        return Reply(200, {"Content-Type": "application/json"}, json.dumps(body).encode())
    proxy.fault = page


@pytest.mark.skipif(is_sanitized(), reason="a sanitizer has its own malloc")
@pytest.mark.parametrize("flags", [[], ["-o", "json"], ["-o", "sarif"]])
def test_an_audit_keeps_nothing_for_each_object(cluster, config, proxy, flags):
    kubeconfig = cluster.write_kubeconfig("proxied", cluster.token, proxy.url)

    def peak_kb(count):
        serve_widgets(proxy, count)
        pages, peaks = proxy.fault, []

        def measure(request, forward):
            with open(f"/proc/{process.pid}/status") as text:
                peaks.append(int(re.search(r"VmHWM:\s*(\d+)", text.read())[1]))
            return pages(request, forward)
        proxy.fault = measure
        process = subprocess.Popen([BINARY, "sweep", "--audit", "-c", config(checking("r")), "--kubeconfig", kubeconfig,
                                    *flags], env=clean_environment(), stdout=subprocess.DEVNULL, stderr=subprocess.PIPE)
        assert process.communicate(timeout=300)[1].decode() == f"{count} objects: {count} findings\n"
        return peaks[-1]
    assert peak_kb(40_000) < peak_kb(4_000) + 1024


def test_the_gauge_follows_the_objects_and_the_rules(cluster, namespace, install):
    other = cluster.namespace()
    made = [cluster.create(widget(name, place, {"n": n}))
            for name, place, n in [("a", namespace, 10), ("b", namespace, 20), ("c", namespace, 1), ("d", other, 10)]]
    smaller = checking("smaller", expression="object.spec.n < 15")
    setup = install(checking("small", validationActions=["Audit"]), smaller, flags=["--audit"])
    server = setup.start(OFTEN)
    eventually(lambda: violations(server) == {("small", namespace): 2, ("small", other): 1, ("smaller", namespace): 1})
    assert server.total("grapnel_audit_last_success_timestamp_seconds") and not server.total("grapnel_audit_failing")
    assert not server.total("grapnel_hook_results_total") and "violation" not in server.log

    cluster.delete(made[3])
    eventually(lambda: violations(server) == {("small", namespace): 2, ("smaller", namespace): 1})
    write_config(setup.config, [smaller])
    eventually(lambda: violations(server) == {("smaller", namespace): 1})


def test_a_failed_audit_shows_and_does_not_look_like_a_cure(cluster, namespace, install, proxy):
    cluster.create(widget("w", namespace, {"n": 10}))
    held = cluster.create(new("v1", "ConfigMap", "c", namespace, {"test": namespace}))
    setup = install(checking("a"), marked("b", on("configmaps"), namespace), via=proxy, flags=["--audit"])
    server = setup.start(OFTEN)
    eventually(lambda: violations(server) == {("a", namespace): 1, ("b", namespace): 1})

    proxy.fail("GET", "/widgets", status(500))
    cluster.delete(held)
    wait_for_audit(server, "error")
    assert violations(server) == {("a", namespace): 1} and server.total("grapnel_audit_failing") == 1
    assert "audit failed" in server.log and not proxy.writes
    proxy.fault = None
    eventually(lambda: server.total("grapnel_audit_failing") == 0)


def test_the_series_are_bounded_and_still_add_up(install, proxy):
    serve_widgets(proxy, 10_500)
    server = install(checking("r"), via=proxy, flags=["--audit"]).start("--audit-interval=1h").cap()
    series = eventually(lambda: violations(server))
    assert len(series) == 10_001 and series["r", "_other"] == 500 and sum(series.values()) == 10_500


def test_a_replica_that_is_cut_off_from_the_lease_drops_its_series(cluster, namespace, install, proxy):
    cluster.create(widget("w", namespace, {"n": 10}))
    server = install(checking("r"), via=proxy, flags=["--audit"]).start(OFTEN)
    eventually(lambda: violations(server))
    proxy.lease_fault = lambda *_: status(500)
    eventually(lambda: not violations(server) and server.total("grapnel_audit_failing") == 1)
    proxy.lease_fault = lambda *_: status(403)
    eventually(lambda: violations(server) and "cannot use the Lease, so this replica audits" in server.log)


@pytest.mark.skipif(not can_unshare(), reason="user namespaces are turned off here")
def test_one_of_two_replicas_audits_under_the_installs_rights(cluster, namespace, tmp_path, cleanup):
    cluster.create(widget("w", namespace, {"n": 10}))
    expected = {("r", namespace): 1}
    setup = cleanup.enter_context(contextlib.closing(
        InCluster(cluster, tmp_path, [checking("r")], "--audit", "--arg=--audit-interval=2s", "--arg=--poll=200ms")))
    setup.apply()
    replicas = [setup.start().wait_until_ready(), setup.start(behind_service=False).wait_until_ready()]
    holder = eventually(lambda: next((r for r in replicas if violations(r) == expected), None))
    standby, = (r for r in replicas if r is not holder)
    wait_for_audit(holder)
    assert not violations(standby) and not audits(standby) and "cannot use the Lease" not in holder.log
    setup.run("check", "--cluster")

    holder.popen.send_signal(signal.SIGSTOP)
    try:
        eventually(lambda: violations(standby) == expected)
    finally:
        holder.popen.send_signal(signal.SIGCONT)
    eventually(lambda: not violations(holder) and not holder.total("grapnel_audit_last_success_timestamp_seconds"))
    standby.finish()
    eventually(lambda: violations(holder) == expected)

    role = setup.stored("ClusterRole")
    cluster.patch(role, {"rules": [r for r in role["rules"] if "list" not in r["verbs"]]})
    eventually(lambda: "may not list widgets" in setup.run("check", "--cluster", status=None).stdout)
    holder.finish()
    setup.run("uninstall")
    assert not setup.stored("ClusterRole") and not cluster.list("coordination.k8s.io/v1", "Lease", setup.namespace)
