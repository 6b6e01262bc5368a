"""Every path honours Retry-After, and a write that was never stored costs few reads."""
import contextlib
import time
from email.utils import formatdate

import pytest

from harness import oci
from harness.base import eventually
from harness.client import Reply
from harness.cluster import new
from harness.grapnel import handler, naming, on, patch_of, rule
from harness.proxy import status
from harness.reviews import review, widget

WIDGETS = on("widgets", group="shop.example.com")
CREATES = rule("child", WIDGETS, effects=[{"create": new("v1", "ConfigMap", "${object.metadata.name}-child")}])
WORKERS = 4
OVERLOADED = Reply(429, {"Retry-After": "600", "Content-Type": "text/plain"}, b"Too many requests")


def looking_up(kind):
    return rule(kind.lower(), on(f"{kind.lower()}-readers", group="shop.example.com"),
                {"labels": {"absent": "${string(lookups.it == null)}"}},
                lookups=[{"name": "it", "apiVersion": "v1", "kind": kind, "objectName": "${object.metadata.name}",
                          "optional": True}])


def look_up(server, kind, name, namespace):
    return server.client.send("POST", "/mutate", review(widget(name, namespace),
                                                        resource=f"{kind.lower()}-readers")).json


def observe(server, obj, resource="widgets"):
    assert server.client.send("POST", "/observe", review(obj, resource=resource)).status == 200


def children(cluster, namespace):
    return [c for c in cluster.list("v1", "ConfigMap", namespace) if c["metadata"]["name"].endswith("-child")]


@pytest.mark.parametrize("refusal", [OVERLOADED, status(503, {"Retry-After": "600"}),
                                     status(429, {"Retry-After": "86400"}),
                                     status(429, {"Retry-After": formatdate(time.time() + 86400, usegmt=True)})],
                         ids=["429", "503", "a day", "a date"])
def test_checks_of_a_throttled_kind_stop_and_other_kinds_go_on(install, cluster, namespace, proxy, refusal):
    proxy.fail("GET", "/widgets/", refusal)
    server = install(CREATES, handler("cnr", reconcile=True), via=proxy).start("--resync=0").cap()
    for i in range(200):
        observe(server, widget(f"w{i}", f"{namespace}-{i % 5}", uid=f"u{i}"))
    observe(server, cluster.create(new("v1", "Node", "n")), "nodes")  # its turn comes after theirs
    eventually(lambda: proxy.seen("POST", "customnoderesources"))
    assert 1 <= len(proxy.seen("GET", "/widgets/")) <= WORKERS
    assert server.log.count("asked for a pause") == 1


@pytest.mark.parametrize("code", [429, 503])
@pytest.mark.parametrize("method, part", [("GET", "/widgets/"), ("GET", "/api/v1"), ("PATCH", "/configmaps/")])
def test_work_resumes_after_the_pause_and_not_before(install, cluster, namespace, proxy, code, method, part):
    """The pause is longer than a request may take, so the work goes back to the queue."""
    def is_throttled(request):
        return request.method == method and (request.path == part or (part.endswith("/") and part in request.path))

    def early():
        matching = [request for request in proxy.requests if is_throttled(request)]
        return [request for request in matching if request.arrived < matching[0].arrived + 3]
    proxy.fault = lambda request, _: status(code, {"Retry-After": "3"}) if request in early() else None
    server = install(CREATES, via=proxy).start("--resync=0", "--request-timeout=2s", "--backoff=1ms")
    for i in range(12):
        observe(server, cluster.create(widget(f"w{i}", namespace)))
    eventually(lambda: len(children(cluster, namespace)) == 12)
    assert 1 <= len(early()) <= WORKERS


def test_a_failed_sweep_waits_before_it_lists_anything_again(install, proxy):
    proxy.fail("GET", "/nodes?", status(429, {"Retry-After": "3"}), times=1)
    server = install(handler("cnr", reconcile=True), via=proxy).start("--request-timeout=2s", "--backoff=1ms")
    eventually(lambda: server.total("grapnel_sweeps_total", result="ok"))
    refused, repeated = proxy.seen("GET", "/nodes?")
    assert repeated.arrived - refused.arrived >= 3 and len(proxy.seen("GET", "/customnoderesources?")) == 2


def test_lookups_of_a_throttled_kind_fail_unsent_and_others_go_on(install, namespace, proxy):
    server = install(looking_up("ConfigMap"), looking_up("Service"), via=proxy).start()
    proxy.fail("GET", "/configmaps/", OVERLOADED)
    for i in range(10):
        assert "429 too many" in look_up(server, "ConfigMap", f"c{i}", namespace)["response"]["status"]["message"]
    assert len(proxy.seen("GET", "/configmaps/")) == 1
    assert patch_of(look_up(server, "Service", "s", namespace))


@pytest.mark.parametrize("code", [429, 503])
def test_a_lookup_waits_out_a_short_pause(install, namespace, proxy, code):
    server = install(looking_up("ConfigMap"), via=proxy).start()
    proxy.fail("GET", "/configmaps/", status(code, {"Retry-After": "1"}), times=1)
    assert patch_of(look_up(server, "ConfigMap", "c", namespace))
    refused, repeated = proxy.seen("GET", "/configmaps/")
    assert repeated.arrived - refused.arrived >= 1


@pytest.mark.parametrize("part, code", [("tokenreviews", 503), ("subjectaccessreviews", 503),
                                        ("customnoderesources", 429)])
def test_callers_who_insist_do_not_reach_the_server(install, cluster, proxy, part, code):
    server = install(handler("cnr", reconcile=False), via=proxy).start()
    proxy.fail("POST", part, OVERLOADED)
    for i in range(10):
        reply = server.caller(cluster.token).send("POST", "/v1/cnr", {"metadata": {"name": f"n{i}"}})
        assert reply.status == code and 300 < int(reply.headers["Retry-After"]) <= 601
    assert len(proxy.seen("POST", part)) == 1


def test_a_write_that_may_have_landed_is_not_sent_again(install, cluster, proxy):
    node = cluster.create(new("v1", "Node", "n"))
    server = install(handler("cnr", reconcile=True), via=proxy).start("--resync=0", "--backoff=1h")
    proxy.fail("POST", "customnoderesources", status(504, {"Retry-After": "1"}), times=1)
    assert server.caller(cluster.token).send("POST", "/v1/reconcile", naming(node)).status == 504
    assert len(proxy.writes) == 1


def test_a_call_for_a_pass_is_told_how_long_the_pause_is(install, cluster, proxy):
    node = cluster.create(new("v1", "Node", "n"))
    server = install(handler("cnr", reconcile=True), via=proxy).start("--resync=0")
    proxy.fail("GET", "/nodes/n", OVERLOADED)
    for _ in range(3):
        reply = server.caller(cluster.token).send("POST", "/v1/reconcile", naming(node))
        assert reply.status == 429 and int(reply.headers["Retry-After"]) == reply.json["requeueAfterSeconds"] > 300
    assert len(proxy.seen("GET", "/nodes/n")) == 1


def test_events_are_dropped_during_their_pause(install, cluster, capi, proxy):
    capi.add_oci_cluster("reef")
    malformed = {"grapnel/npn-max-pod-count": "many"}
    for i in range(8):
        machine = cluster.create(capi.oci_machine(f"m{i}", "reef", malformed, instanceId=f"sample{i}"))
        cluster.set_status(machine, ready=True)
    proxy.fail("POST", "/events", OVERLOADED)
    server = install(handler("npn"), via=proxy).start("--workers=1", "--backoff=1h")
    eventually(lambda: server.log.count("cannot post an Event") >= 8)
    assert len(proxy.seen("POST", "/events")) == 1


def test_a_workload_cluster_has_its_own_pauses(install, cluster, capi, workload, workload_proxy):
    capi.set_kubeconfig("reef", workload.kubeconfig(workload.token, workload_proxy.url))
    capi.add_oci_cluster("reef")
    for i in range(6):
        machine = cluster.create(capi.oci_machine(f"m{i}", "reef", instanceId=f"ocid1.instance.oc1.iad.sample{i}"))
        cluster.set_status(machine, ready=True)
    workload_proxy.fault = lambda *_: OVERLOADED
    server = install(handler("npn")).start("--workers=1")
    eventually(lambda: server.total("grapnel_hook_results_total", phase="reconcile") >= 6)
    assert len(workload_proxy.requests) == 1


@pytest.mark.parametrize("header, seconds", [
    ("90", 90), ("86400", 3600), (formatdate(time.time() + 86400, usegmt=True), 3600)],
    ids=["seconds", "a day", "a date"])
def test_oci_delays_the_object_that_it_refused(install, cluster, namespace, tmp_path, cleanup, header, seconds):
    plane = cleanup.enter_context(contextlib.closing(oci.ControlPlane(tmp_path)))
    refusal = oci.refusal(429, "TooManyRequests")
    refusal.headers["Retry-After"] = header
    plane.fault = lambda _: refusal
    answer = install(plane.handler()).reconcile(cluster.create(oci.samples(namespace)["Mesh"]), status=1)
    assert answer["requeueAfterSeconds"] == seconds


def test_polls_of_the_configuration_pause(install, cluster, namespace, proxy):
    proxy.fail("GET", "/configmaps/", status(429, {"Retry-After": "2"}))
    install(CREATES, via=proxy).start("--resync=0", f"--config-map={namespace}/rules", "--poll=100ms",
                                      "--request-timeout=1s")
    eventually(lambda: len(proxy.seen("GET", "/configmaps/")) >= 2)
    first, second = proxy.seen("GET", "/configmaps/")[:2]
    assert second.arrived - first.arrived >= 2


def test_a_pause_does_not_hold_up_a_stop(install, cluster, proxy):
    proxy.fail("GET", "/nodes?", OVERLOADED)
    server = install(handler("cnr", reconcile=True), via=proxy).start("--request-timeout=1h")
    eventually(lambda: proxy.seen("GET", "/nodes?"))
    server.finish()


def test_the_gap_between_checks_of_a_refused_write_goes_on_doubling(install, namespace, proxy):
    server = install(CREATES, via=proxy).start("--resync=0")
    observe(server, widget("refused", namespace, uid="never-stored"))
    eventually(lambda: len(proxy.seen("GET", "/widgets/refused")) >= 12)
    checks = proxy.seen("GET", "/widgets/refused")
    assert checks[11].arrived - checks[10].arrived >= 4
