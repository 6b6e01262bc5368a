"""What rules cost a real API server as controllers, and how soon they notice a change."""
import contextlib
import time
from concurrent.futures import ThreadPoolExecutor

from harness import crds
from harness.base import dig, eventually
from harness.cluster import ApiError, b64, new, pod
from harness.grapnel import Install, on, parse_metrics, rule
from harness.proxy import Proxy
from harness.reviews import review, widget

from .cluster import start_cluster
from .measure import cpu_us, memory_mb

WIDGETS = on("widgets", group="shop.example.com")
LONG = 900


def three_children(name="r", **spec):
    return rule(name, WIDGETS, **spec, effects=[
        *({"create": new("v1", "ConfigMap", "${object.metadata.name}-" + name + n, data={"a": "b"})} for n in "012"),
        {"condition": {"type": "Ready", "status": True, "reason": "Done"}}])


def cluster_with_widgets(bench):
    cluster = start_cluster(bench)
    cluster.install_crds([crds.crd("shop.example.com", "v1", "Widget"), *crds.examples()])
    return cluster


def create_all(cluster, objects):
    with ThreadPoolExecutor(4) as pool:
        return list(pool.map(cluster.create, objects))


def seconds_until(change, check):
    change()
    started = time.monotonic()
    eventually(check)
    return time.monotonic() - started


class Fleet:
    """One server, and ever more triggers in one namespace."""

    def __init__(self, bench):
        self.cluster, self.count = cluster_with_widgets(bench), 0
        setup = Install(self.cluster, bench.folder, [three_children()])
        self.server = bench.own(setup.serve("--resync=1h")).wait_for_watches(1)

    def requests(self, **labels):
        return self.server.total("grapnel_kube_requests_total", **labels)

    def wait_until_quiet(self, passes):
        eventually(lambda: self.server.passes() >= passes and not self.server.total("grapnel_queue_depth") and
                   self.server.total("grapnel_watch_events_total", event="change") >= 3 * self.count, LONG)

    def grow_to(self, count):
        passes = self.server.passes() + count - self.count
        create_all(self.cluster, [widget(f"w{i}", "default") for i in range(self.count, count)])
        self.count = count
        self.wait_until_quiet(passes)

    def sweep(self):
        passes = self.server.passes() + self.count
        self.server.reload()
        self.wait_until_quiet(passes)

    def check(self):
        assert len(self.cluster.list("v1", "ConfigMap", "default")) == 3 * self.count
        assert [dig(w, "status", "conditions")[0]["status"] for w in self.cluster.list(
            "shop.example.com/v1", "Widget")] == ["True"] * self.count

    def objects_read(self):
        """Those that the API server says it went through for lists, and one for each GET."""
        metrics = parse_metrics(self.cluster.client.send("GET", "/metrics").body.decode())
        return self.requests(method="GET") + sum(
            value for name, value in metrics.items()
            if "_list_fetched_objects_total" in name and ("widgets" in name or "configmaps" in name))

    def objects_read_by(self, work):
        before = self.objects_read()
        work()
        return self.objects_read() - before


def burst(bench):
    fleet = Fleet(bench)
    servers = fleet.cluster.server, fleet.cluster.etcd
    requests, cpu, started = fleet.requests(), sum(cpu_us(s.pid) for s in servers), time.monotonic()
    fleet.grow_to(500)
    seconds, cpu = time.monotonic() - started, sum(cpu_us(s.pid) for s in servers) - cpu
    bench.report.target("500 triggers of 3 children: requests for each", (fleet.requests() - requests) / 500, 6,
                        f"in {seconds:.1f} s, with {cpu / 1e6:.1f} s of CPU in the API server and etcd, and "
                        f"{memory_mb(fleet.server.pid, 'VmRSS'):.0f} MB resident")
    fleet.check()


def many_triggers(bench):
    fleet = Fleet(bench)

    def private_mb():
        """Free memory goes back to the kernel every two seconds, so this is the least of some readings."""
        return min(time.sleep(0.5) or memory_mb(fleet.server.pid, "RssAnon") for _ in range(6))
    fleet.grow_to(100)
    small_mb = private_mb()
    read = []
    for count in 200, 2000:
        before = fleet.count
        read.append((fleet.objects_read_by(lambda: fleet.grow_to(count)) * count / (count - before),
                     fleet.objects_read_by(fleet.sweep)))
    for work, (few, many) in zip(("a burst", "a quiet sweep"), zip(*read)):
        bench.report.target(f"2,000 triggers over 200: objects read in {work}", many / few, 15,
                            f"{many:,.0f} against {few:,.0f}")

    fleet.grow_to(10_000)
    fleet.sweep()
    large_mb = private_mb()
    bench.report.target("10,000 triggers: private MB above 100", large_mb - small_mb, 10,
                        f"{large_mb:.1f} against {small_mb:.1f}")
    fleet.check()


def idle_sweeps(bench):
    cluster = cluster_with_widgets(bench)
    proxy = bench.stack.enter_context(contextlib.closing(Proxy(cluster)))
    create_all(cluster, [widget(f"w{i}", "default") for i in range(400)])
    rules = [three_children(f"r{i}", match={"objectSelector": {"matchLabels": {"for": f"r{i}"}}}) for i in range(10)]
    setup = Install(cluster, bench.folder, rules, api_url=proxy.url)
    setup.run("sweep")
    lists = [r for r in proxy.seen("GET") if "limit=" in r.path]
    bench.report.target("ten rules that match none of 400: LISTs in a sweep", len(lists), 30, "by grapnel sweep")

    replicas = [bench.own(setup.start("--resync=1s", replica=True)) for _ in range(2)]

    def periodic_sweeps():
        return [server.total("grapnel_sweeps_total") - 1 for server in replicas]
    eventually(lambda: max(periodic_sweeps()) >= 10)
    counts = periodic_sweeps()
    bench.report.target("two replicas: periodic sweeps over one's", sum(counts) / max(counts), 1,
                        f"{max(counts):.0f} and {min(counts):.0f}")


def shared_lookups(bench):
    cluster = start_cluster(bench)

    def ingress(name, host):
        paths = [{"path": "/", "pathType": "Prefix", "backend": {"service": {"name": "web", "port": {"number": 80}}}}]
        return new("networking.k8s.io/v1", "Ingress", name, "default",
                   spec={"rules": [{"host": f"{host}.example.com", "http": {"paths": paths}}]})
    create_all(cluster, [ingress(f"i{i}", f"h{i}") for i in range(5000)])
    server = bench.own(Install(cluster, bench.folder, [
        rule("unique", on("ingresses", group="networking.k8s.io"), lookups=[
            {"name": "all", "apiVersion": "networking.k8s.io/v1", "kind": "Ingress", "allNamespaces": True,
             "labelSelector": {}}], validations=[
            {"expression": "!lookups.all.exists(i, i.spec.rules.exists(r, r.host == object.spec.rules[0].host))",
             "message": "taken"}]),
        rule("other", on("pods"), validations=[{"expression": "namespaceObject != null"}])]).start("--lookup-ttl=2s"))
    server.wait_for_watches(2)

    def timed(obj, resource):
        started = time.monotonic()
        answer = server.client.send("POST", "/validate", review(obj, resource=resource)).json["response"]
        return dig(answer, "status", "message"), time.monotonic() - started
    timed(pod("p", "kube-system"), "pods")
    with ThreadPoolExecutor(32) as pool:
        reviews = [pool.submit(timed, ingress("new", f"h{i}" if i % 2 else "free"), "ingresses") for i in range(32)]
        eventually(lambda: server.total("grapnel_lookups_total", result="miss") == 2)
        _, other_s = timed(pod("p", "default"), "pods")
        answers, times = zip(*(r.result() for r in reviews))
    wrong = sum(answer != expected for answer, expected in zip(answers, [None, "rule unique: taken"] * 16))
    listings = server.total("grapnel_lookups_total", result="miss") - 2
    bench.report.target("32 reviews of 5,000 Ingresses at once: listings", listings, 1,
                        f"the last took {max(times):.2f} s")
    bench.report.target("  those that fail", wrong, 0, "half are denied, as they should be")
    bench.report.target("  another review's time, over theirs", other_s / min(times), 0.5, f"{other_s * 1000:.0f} ms")


def reactions(bench):
    cluster = cluster_with_widgets(bench)
    secret = cluster.create(new("v1", "Secret", "source", "kube-system", data={"n": b64("1")}))
    create_all(cluster, [new("v1", "Namespace", f"n{i}", labels={"copy": "yes"}) for i in range(200)])
    child = new("apps/v1", "Deployment", "d", "default", spec={
        "replicas": 1, "selector": {"matchLabels": {"a": "b"}},
        "template": {"metadata": {"labels": {"a": "b"}}, "spec": pod("p", "default")["spec"]}})
    bench.own(Install(cluster, bench.folder, [
        rule("copy", on("namespaces"), match={"objectSelector": {"matchLabels": {"copy": "yes"}}}, lookups=[
            {"name": "source", "apiVersion": "v1", "kind": "Secret", "namespace": "kube-system",
             "objectName": "source"}],
             effects=[{"create": new("v1", "Secret", "copy", data="${lookups.source.data}")}]),
        rule("app", WIDGETS, effects=[
            {"name": "d", "create": child},
            {"condition": {"type": "Ready", "status": "${ready(children.d)}", "reason": "Checked"}}]),
        rule("closed", on("configmaps"), validations=[{"expression": "!has(namespaceObject.metadata.labels.closed)"}]),
    ]).serve("--resync=1h", "--lookup-ttl=1h")).wait_for_watches(4)
    trigger = cluster.create(widget("w", "default"))

    def copies():
        return [s["data"]["n"] for s in cluster.list("v1", "Secret") if s["metadata"]["name"] == "copy"]

    def is_refused():
        with contextlib.suppress(ApiError):
            return not cluster.create(new("v1", "ConfigMap", "c", "default"), dry_run=True)
        return True
    eventually(lambda: len(copies()) == 200 and cluster.get(child) and not is_refused())
    for name, limit, change, check in [
        ("a child's status to its trigger's condition", 2,
         lambda: cluster.set_status(child, observedGeneration=1, replicas=1, updatedReplicas=1, readyReplicas=1,
                                    availableReplicas=1),
         lambda: dig(cluster.get(trigger), "status", "conditions")[0]["status"] == "True"),
        ("a child's scale to its repair", 2, lambda: cluster.patch(child, {"spec": {"replicas": 5}}, "scale"),
         lambda: cluster.get(child)["spec"]["replicas"] == 1),
        ("a namespace's label to the next verdict", 2,
         lambda: cluster.set_metadata(new("v1", "Namespace", "default"), labels={"closed": "yes"}), is_refused),
        ("a Secret to its 200 copies", 10, lambda: cluster.patch(secret, {"data": {"n": b64("2")}}),
         lambda: copies() == [b64("2")] * 200),
    ]:
        bench.report.target(f"from {name}: s", seconds_until(change, check), limit, "with no sweep")
