"""What rules depend on is noticed with no sweep, at little cost, and through faults."""
import json
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness.base import PATIENCE, dig, eventually, load_yaml
from harness.client import Reply
from harness.cluster import ApiError, b64, new, pod
from harness.crds import crd
from harness.grapnel import on, rule, write_config
from harness.proxy import RESET
from harness.reviews import review, widget

pytestmark = pytest.mark.controllers

WIDGETS = on("widgets", group="shop.example.com")
SOURCE = {"name": "source", "apiVersion": "v1", "kind": "Secret", "objectName": "source", "optional": True}
COPY = {"create": new("v1", "ConfigMap", "${object.metadata.name}",
                      data={"n": "${lookups.source.?data.?n.orValue('none')}"})}


def copying(**lookup):
    return rule("r", WIDGETS, lookups=[{**SOURCE, **lookup}], effects=[COPY])


def source(namespace, n):
    return new("v1", "Secret", "source", namespace, data={"n": b64(n)})


def wait_for_copy(cluster, namespace, n, name="w"):
    wanted = b64(n) if n else "none"
    eventually(lambda: dig(cluster.get(new("v1", "ConfigMap", name, namespace)), "data", "n") == wanted)


def noted(cluster, obj):
    return dig(cluster.get(obj), "metadata", "annotations", "noted")


def noting(expression, target=WIDGETS, **spec):
    return rule("r", target, effects=[{"mutate": [{"annotations": {"noted": "${%s}" % expression}}]}], **spec)


def rights(setup, resource):
    role = next(o for o in load_yaml(setup.manifests) if o["kind"] == "ClusterRole")
    return {(verb, name) for r in role["rules"] if resource in r["resources"] for verb in r["verbs"]
            for name in r.get("resourceNames", [None])}


@pytest.mark.parametrize("place", ["beside", "kube-system"])
def test_a_looked_up_object_is_followed_from_birth_to_death(cluster, namespace, install, proxy, place):
    where = {} if place == "beside" else {"namespace": place}
    setup = install(copying(**where), via=proxy)
    setup.serve("--resync=0").wait_for_watches(2)
    cluster.create(widget("w", namespace))
    wait_for_copy(cluster, namespace, None)
    for n in "1", "2":
        secret = cluster.apply(source(where.get("namespace", namespace), n))
        wait_for_copy(cluster, namespace, n)
    cluster.delete(secret)
    wait_for_copy(cluster, namespace, None)
    assert rights(setup, "secrets") == {(verb, "source") for verb in ("get", "list", "watch")}
    assert all("as=PartialObjectMetadata;" in r.headers["accept"] for r in proxy.watches)


def test_watch_false_needs_no_right_to_watch(install):
    assert rights(install(copying(watch=False)), "secrets") == {("get", "source")}


def test_a_list_wakes_only_the_triggers_that_it_concerns(cluster, namespace, install):
    lookup = {"name": "mine", "apiVersion": "v1", "kind": "Secret",
              "labelSelector": {"matchLabels": {"for": "${object.metadata.name}"}}}
    server = install(noting("lookups.mine.map(s, s.metadata.name).join(',')", lookups=[lookup])).serve("--resync=0")
    server.wait_for_watches(1)
    a, b, other = (cluster.create(widget(name, namespace)) for name in ("a", "b", "other"))
    eventually(lambda: [noted(cluster, o) for o in (a, b, other)] == [""] * 3)
    secret = cluster.create(new("v1", "Secret", "s", namespace, labels={"for": "a"}))
    eventually(lambda: noted(cluster, a) == "s")
    cluster.set_metadata(secret, labels={"for": "b"})
    eventually(lambda: (noted(cluster, a), noted(cluster, b)) == ("", "s"))

    server.wait_until_quiet()  # while a pass is listing, any change of the kind makes it run again
    before = server.passes()
    for i in range(40):
        cluster.create(new("v1", "Secret", f"unrelated-{i}", namespace))
    cluster.delete(secret)
    eventually(lambda: noted(cluster, b) == "")
    assert server.passes() - before < 10


def test_a_namespaces_label_reaches_its_triggers_and_the_next_review(cluster, namespace, install):
    in_gold = {"namespaceSelector": {"matchLabels": {"tier": "gold"}}}
    child = new("v1", "ConfigMap", "c", namespace)
    install(rule("effect", WIDGETS, match=in_gold, effects=[{"create": child}]),
            rule("verdict", on("secrets"), validations=[
                {"expression": "!has(namespaceObject.metadata.labels.tier)", "message": "closed"}])
            ).serve("--resync=0", "--lookup-ttl=1h").wait_for_watches(2)
    cluster.create(widget("w", namespace))
    secret = new("v1", "Secret", "s", namespace)
    cluster.create(secret, dry_run=True)

    cluster.set_metadata(new("v1", "Namespace", namespace), labels={"tier": "gold"})
    eventually(lambda: cluster.get(child))
    with pytest.raises(ApiError, match="closed"):
        cluster.create(secret, dry_run=True)
    cluster.set_metadata(new("v1", "Namespace", namespace), labels={"tier": None})
    eventually(lambda: not cluster.get(child))


SELECTED = {"objectSelector": {"matchLabels": {"app": "d"}}}


def test_a_scale_is_seen_in_spite_of_a_selector(cluster, namespace, install):
    by_index = noting("object['spec']['replicas']", on("deployments", group="apps"), match=SELECTED)
    install(by_index).serve("--resync=0")
    cluster.kubectl("-n", namespace, "create", "deployment", "d", "--image=app:1", "--replicas=0")
    deployment = new("apps/v1", "Deployment", "d", namespace)
    eventually(lambda: noted(cluster, deployment) == "0")
    cluster.kubectl("-n", namespace, "scale", "deployment/d", "--replicas=2")
    eventually(lambda: noted(cluster, deployment) == "2")


def test_a_custom_kinds_scale_is_seen(cluster, namespace, install, cleanup):
    pools = crd("example.com", "v1", "Pool")
    pools["spec"]["versions"][0]["subresources"]["scale"] = {"specReplicasPath": ".spec.size",
                                                             "statusReplicasPath": ".status.size"}
    cluster.install_crds([pools])
    cleanup.callback(cluster.delete, pools)
    install(noting("object.spec.size", on("pools", group="example.com"), match=SELECTED)).serve("--resync=0")
    pool = cluster.create(new("example.com/v1", "Pool", "p", namespace, labels={"app": "d"}, spec={"size": 1}))
    eventually(lambda: noted(cluster, pool) == "1")
    cluster.patch(pool, {"spec": {"replicas": 3}}, "scale")
    eventually(lambda: noted(cluster, pool) == "3")


@pytest.mark.parametrize("expression, subresource, value", [
    ("object.spec.?nodeName.orValue('')", "binding", "n1"),
    ("object.spec.?ephemeralContainers[?0].?name.orValue('')", "ephemeralcontainers", "debug"),
    ("object.spec.containers[0].resources.requests.cpu.replace('1m', '')", "resize", "2"),
    ("object['status'].?podIP.orValue('')", "status", "192.0.2.1")])
def test_a_pods_subresources_are_seen(cluster, namespace, install, expression, subresource, value):
    install(noting(expression, on("pods"), match=SELECTED)).serve("--resync=0")
    made = pod("p", namespace, labels={"app": "d"})
    made["spec"]["containers"][0]["resources"] = {"requests": {"cpu": "1m"}}
    cluster.create(made)
    eventually(lambda: noted(cluster, made) == "")
    if subresource == "binding":
        cluster.call("POST", f"{cluster.path(made)}/binding", new("v1", "Binding", "p", target={"name": value}))
    else:
        cluster.call("PATCH", f"{cluster.path(made)}/{subresource}", {
            "ephemeralcontainers": {"spec": {"ephemeralContainers": [{"name": value, "image": "a"}]}},
            "resize": {"spec": {"containers": [{"name": "app", "resources": {"requests": {"cpu": value}}}]}},
            "status": {"status": {"podIP": value}}}[subresource], "application/strategic-merge-patch+json")
    eventually(lambda: noted(cluster, made) == value)


def test_text_that_only_looks_like_a_status_registers_nothing(install):
    setup = install(rule("r", on("secrets"), effects=[{"create": new("v1", "ConfigMap", "a.status")}]))
    assert "/status" not in setup.manifests and "observe-subresources" not in setup.manifests


EXPIRED = Reply(200, {}, json.dumps({"type": "ERROR", "object": {"kind": "Status", "code": 410, "message": "old"}}
                                    ).encode() + b"\n")


@pytest.mark.parametrize("fault", ["drop", "410", "restart", "reload"])
def test_no_change_is_lost(cluster, namespace, install, proxy, fault):
    """Nothing is registered, so the watches are all that there is."""
    setup = install(copying(), via=proxy)
    cluster.apply(source(namespace, "1"))
    far = cluster.namespace()
    for where in namespace, far:
        cluster.create(widget("w", where))
    server = setup.start("--resync=0").wait_for_watches(2)
    for where in namespace, far:
        server.caller(cluster.token).send("POST", "/v1/reconcile", {
            "apiVersion": "shop.example.com/v1", "kind": "Widget", "namespace": where, "name": "w"})
    wait_for_copy(cluster, namespace, "1")

    proxy.held = True
    cluster.apply(source(namespace, "2"))
    cluster.delete(new("v1", "ConfigMap", "w", far))
    if fault == "410":
        lists = len(proxy.requests)
        proxy.watch_fault = lambda r: EXPIRED if not [
            x for x in proxy.requests[lists:] if x.path.startswith(r.path.partition("?")[0] + "?")] else None
    if fault == "restart":
        cluster.restart_api_server(proxy.cut_watches)
    if fault == "reload":
        write_config(setup.config, [copying(), rule("more", on("pods"), {"labels": {"a": "b"}})])
        eventually(lambda: server.total("grapnel_reloads_total", what="configuration", result="ok"))
    else:
        proxy.cut_watches()
    proxy.held = False

    wait_for_copy(cluster, namespace, "2")
    wait_for_copy(cluster, far, None)
    lists = server.wait_for_watches(2).total("grapnel_watch_events_total", event="list")
    assert lists == 2 if fault in ("drop", "reload") else lists >= 4


def test_a_reload_starts_and_ends_watches(cluster, namespace, install):
    setup = install(copying())
    write_config(setup.config, [noting("'a'")])
    server = setup.serve("--resync=1h")
    cluster.create(widget("w", namespace))
    write_config(setup.config, [copying()])
    server.wait_for_watches(2)
    cluster.apply(source(namespace, "1"))
    wait_for_copy(cluster, namespace, "1")
    write_config(setup.config, [noting("'a'")])
    server.wait_for_watches(0)


def test_without_the_right_to_watch_all_works_as_it_did(cluster, namespace, install):
    setup = install(copying())
    setup.revoke("watch")
    server = setup.serve("--resync=1h")
    cluster.create(widget("w", namespace))
    wait_for_copy(cluster, namespace, None)
    cluster.apply(source(namespace, "1"))
    cluster.delete(new("v1", "ConfigMap", "w", namespace))
    wait_for_copy(cluster, namespace, "1")
    eventually(lambda: server.log.count("cannot watch, so") == 2)
    missing = setup.run("check", "--cluster", "--name", setup.name, "--kubeconfig", cluster.admin_kubeconfig, status=1)
    assert "may not watch configmaps" in missing.stdout + missing.stderr

    cluster.apply(next(o for o in load_yaml(setup.manifests) if o["kind"] == "ClusterRole"))
    cluster.apply(source(namespace, "2"))
    wait_for_copy(cluster, namespace, "2")


def three_children(name="r", **spec):
    return rule(name, WIDGETS, **spec, effects=[
        *({"create": new("v1", "ConfigMap", "${object.metadata.name}-" + name + str(i))} for i in range(3)),
        {"condition": {"type": "Ready", "status": True, "reason": "Done"}}])


def lists_of(proxy, resource):
    return [r for r in proxy.seen("GET") if r.path.partition("?")[0].endswith(f"/{resource}")]


def writes_in(proxy, namespace):
    """Earlier tests may have left children elsewhere."""
    return len([r for r in proxy.writes if namespace in r.path])


def test_a_new_trigger_costs_no_list_and_no_second_pass(cluster, namespace, install, proxy):
    install(three_children(), via=proxy).serve("--resync=0").wait_for_watches(1)
    proxy.requests.clear()
    made = [cluster.create(widget(f"w{i}", namespace)) for i in range(20)]
    eventually(lambda: all(dig(cluster.get(o), "status", "conditions") for o in made))

    last = new("v1", "ConfigMap", "w0-r0", namespace)
    cluster.delete(last)  # its event comes after those of all the creates
    eventually(lambda: cluster.get(last))
    reads = [r.path.split("/")[-2] for r in proxy.seen("GET", namespace) if r.status == 200]
    assert (reads, writes_in(proxy, namespace), lists_of(proxy, "configmaps")) == (["widgets"] * 21, 81, [])


@pytest.mark.parametrize("how", ["serve", "sweep"])
def test_a_sweep_lists_each_kind_once(cluster, namespace, install, proxy, how):
    for i in range(20):
        cluster.create(widget(f"w{i}", namespace))
    unmatched = {"objectSelector": {"matchLabels": {"none": "such"}}}
    setup = install(three_children(), *(three_children(f"u{i}", match=unmatched) for i in range(5)), via=proxy)
    if how == "sweep":
        setup.run("sweep")
    else:
        setup.start("--resync=1h")
    eventually(lambda: writes_in(proxy, namespace) == 80)
    assert len(lists_of(proxy, "widgets")) == len(lists_of(proxy, "configmaps")) == 1


def test_one_replica_takes_the_periodic_sweeps_and_another_takes_over(cluster, install):
    setup = install(three_children())
    replicas = [setup.start("--resync=1s", replica=True) for _ in range(2)]

    def sweeps(server):
        return server.total("grapnel_sweeps_total")
    eventually(lambda: max(map(sweeps, replicas)) >= 5)
    idle, holder = sorted(replicas, key=sweeps)
    assert sweeps(idle) == 1
    holder.stop()
    eventually(lambda: sweeps(idle) >= 3)

    lease = new("coordination.k8s.io/v1", "Lease", setup.name, "grapnel-system")
    setup.servers.remove(idle)
    idle.finish()
    assert not cluster.get(lease)["spec"].get("holderIdentity")
    setup.run("uninstall", "--name", setup.name, "--kubeconfig", cluster.admin_kubeconfig)
    assert not cluster.get(lease)


def test_a_replica_that_stops_hands_its_triggers_over(cluster, namespace, install):
    setup = install(noting("lookups.source.?data.?n.orValue('none')", lookups=[SOURCE]))
    leaving = setup.serve("--resync=1h")
    staying = setup.start("--resync=1h", replica=True)
    eventually(lambda: staying.total("grapnel_sweeps_total") == 1)
    trigger = cluster.create(widget("w", namespace))
    eventually(lambda: noted(cluster, trigger) == "none")

    setup.servers.remove(leaving)
    leaving.finish()
    cluster.create(source(namespace, "1"))
    eventually(lambda: noted(cluster, trigger) == b64("1"))


def test_a_lease_that_gets_no_reply_does_not_hold_a_stop_up(install, proxy):
    asked = threading.Event()
    proxy.lease_fault = lambda *_: (asked.set(), proxy.stall())[1]
    setup = install(three_children(), via=proxy)
    server = setup.start("--resync=1h", "--request-timeout=1h")
    assert asked.wait(PATIENCE)
    setup.servers.remove(server)
    server.finish()


def test_replicas_that_cannot_use_the_lease_all_sweep(install):
    setup = install(three_children())
    replicas = [setup.start("--resync=200ms", "--name=other", replica=True) for _ in range(2)]
    eventually(lambda: all(server.total("grapnel_sweeps_total") >= 3 for server in replicas))


def unique(**lookup):
    return rule("unique", WIDGETS, validations=[
        {"expression": "lookups.all.filter(c, c.?data.?host.orValue('') == object.spec.host).size() == 0"}],
        lookups=[{"name": "all", "apiVersion": "v1", "kind": "ConfigMap", "allNamespaces": True,
                  "labelSelector": "hosts", **lookup}])


def is_allowed(server, host):
    return server.client.send("POST", "/validate", review(widget(spec={"host": host}))).json["response"]["allowed"]


def test_reviews_share_one_list_and_hold_up_no_other(cluster, namespace, install, proxy, cleanup):
    taken = cluster.create(new("v1", "ConfigMap", "c", namespace, labels={"hosts": ""},
                               data={"host": "taken", "unread": "x" * 500_000}))
    cleanup.callback(cluster.delete, taken)
    other = rule("other", on("pods"), validations=[{"expression": "namespaceObject != null"}])
    server = install(unique(), other, via=proxy).start("--lane-threads=2", "--lookup-ttl=1h").wait_for_watches(2)
    proxy.requests.clear()
    release = threading.Event()
    cleanup.callback(release.set)
    proxy.fault = lambda request, _: "/configmaps" in request.path and release.wait(PATIENCE) and None
    with ThreadPoolExecutor(32) as pool:
        verdicts = [pool.submit(is_allowed, server, "taken" if i % 2 else "free") for i in range(32)]
        eventually(lambda: lists_of(proxy, "configmaps"))
        assert server.client.send("POST", "/validate", review(pod("p", namespace), resource="pods")).json[
            "response"]["allowed"] and not any(verdict.done() for verdict in verdicts)
        release.set()
        assert [verdict.result() for verdict in verdicts] == [True, False] * 16
    assert len(lists_of(proxy, "configmaps")) == 1
    assert server.total("grapnel_lookups_total", result="miss") == 2
    assert 0 < server.total("grapnel_lookup_cache_bytes") < 10_000

    cluster.patch(taken, {"data": {"host": "free"}})
    eventually(lambda: not is_allowed(server, "free"))


@pytest.mark.parametrize("lookup, flags, lists", [
    ({}, [], 1), ({"fresh": True}, [], 3), ({}, ["--lookup-ttl=0"], 3), ({}, ["--lookup-cache=16"], 3)])
def test_what_passes_the_cache_by(install, proxy, lookup, flags, lists):
    proxy.watch_fault = lambda _: RESET
    server = install(unique(watch=False, **lookup), via=proxy).start("--lookup-ttl=1h", *flags)
    assert all(is_allowed(server, "a") for _ in range(3)) and len(lists_of(proxy, "configmaps")) == lists


def test_the_rate_limit_spaces_requests_out(cluster, namespace, install, proxy):
    for i in range(5):
        cluster.create(widget(f"w{i}", namespace))
    install(three_children(), via=proxy).run("sweep", "--kube-api-qps=10", capped=True)
    assert proxy.requests[-1].arrived - proxy.requests[0].arrived > (len(proxy.requests) - 15) / 10 > 1
