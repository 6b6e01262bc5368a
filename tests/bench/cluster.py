"""What shows only with a real API server."""
import contextlib
import json
import statistics
import time

from harness import crds
from harness.base import eventually, load_yaml
from harness.cluster import ApiError, Cluster, new
from harness.grapnel import Install, handler, on, patch_of, rule
from harness.proxy import Proxy
from harness.reviews import review

from . import policies
from .measure import ONE_LABEL, POD, RULES, Nginx, interleaved, load, memory_mb, pin
from .reviews import ask, check_twenty

IN_TREE = "--feature-gates=MutatingAdmissionPolicy=true", f"--runtime-config={policies.API}=true"
ONE, TWENTY = (load_yaml((RULES / name).read_text()) for name in ("one-label.yaml", "twenty.yaml"))

# The token's volume has a random name, and Pods that two engines mutated are compared whole.
NO_TOKEN_MOUNTS = "--disable-admission-plugins=ServiceAccount"


def start_cluster(bench, flags=()):
    return bench.own(Cluster(bench.folder / "cluster", (NO_TOKEN_MOUNTS, *flags))).wait()


def only_in(namespace):
    return {"matchLabels": {"kubernetes.io/metadata.name": namespace}}


def install_variants(bench, cluster):
    """All are in force at once, each for a namespace of its own, so that they can take turns request by request."""
    for namespace, rules in ("rule", ONE), ("rules", TWENTY[:10]):
        setup = Install(cluster, bench.folder, rules)
        bench.own(setup.start())
        webhook = setup.registrations[0]["webhooks"][0]
        webhook["namespaceSelector"] = only_in(namespace)
        cluster.apply(setup.registrations[0])
    nginx = bench.own(Nginx(setup.folder, setup.folder / "tls"))
    webhook.update(namespaceSelector=only_in("canned"))
    webhook["clientConfig"]["url"] = nginx.url + "/canned"
    cluster.apply({**setup.registrations[0], "metadata": {"name": "canned"}})
    for namespace, expressions in ("policy", policies.TEN[:1]), ("policies", policies.TEN):
        for i, expression in enumerate(expressions):
            for obj in policies.policy_and_binding(f"{namespace}-{i}", expression, only_in(namespace)):
                cluster.create(obj)


def api_server(bench):
    cluster, names = start_cluster(bench, IN_TREE), ["none", "canned", "rule", "policy", "rules", "policies"]
    install_variants(bench, cluster)
    pod = json.loads(POD.read_text())["request"]["object"]
    pod["metadata"] = {"name": "p", **{k: pod["metadata"][k]
                                       for k in ("labels", "annotations") if k in pod["metadata"]}}
    body = json.dumps(pod).encode()

    def create(namespace):
        return cluster.call("POST", f"/api/v1/namespaces/{namespace}/pods?dryRun=All", body)

    def result(namespace):
        made = create(namespace)
        made["spec"]["volumes"].sort(key=lambda volume: volume["name"])
        return json.dumps([made["metadata"]["labels"], made["metadata"].get("annotations"), made["spec"]],
                          sort_keys=True).replace(f'-{namespace}"', '"')

    def timed(namespace):
        started = time.perf_counter()
        create(namespace)
        return (time.perf_counter() - started) * 1000
    for name in names:
        cluster.create(new("v1", "Namespace", name))
    eventually(lambda: result("none") != result("canned") == result("rule") == result("policy") != result("rules") ==
               result("policies"), ignoring=(ApiError,))
    none, canned, one, policy, ten, in_tree = interleaved(bench.rounds * 100, *(lambda n=n: timed(n) for n in names))
    bench.report.target("API server, one rule: ms over a canned reply", one - canned, 0.5,
                        f"on {none:.2f} ms it adds {one - none:.2f}, canned {canned - none:.2f}, "
                        f"a policy {policy - none:.2f}")
    bench.report.target("API server, ten rules: share of what ten policies add", (ten - none) / (in_tree - none), 1 / 3,
                        f"{ten - none:.2f} ms against {in_tree - none:.2f}")


def stalled_passes(bench):
    cluster = start_cluster(bench)
    proxy = bench.stack.enter_context(contextlib.closing(Proxy(cluster)))
    proxy.fault = lambda *_: proxy.stall()
    setup = Install(cluster, bench.folder, [*ONE, handler("cnr", reconcile=True)], api_url=proxy.url)
    flags = "--threads=1", "--resync=0", "--request-timeout=10m", "--pass-timeout=10m"
    free, stalled = (bench.own(setup.start(*flags, replica=True)) for _ in range(2))
    for i in range(1000):
        stalled.client.send("POST", "/observe", review(new("v1", "Node", f"n{i}"), resource="nodes"))
    eventually(lambda: len(proxy.requests) >= 4)
    for server in free, stalled:
        pin(server.pid)
        assert patch_of(ask(server, "/mutate", POD)) == ONE_LABEL
    without, waiting = interleaved(bench.rounds, *(
        lambda s=s: load(s, "/mutate", POD, bench.seconds, connections=4).p99_us for s in (free, stalled)))
    assert stalled.total("grapnel_queue_depth") > 900
    bench.report.target("p99 while passes are stalled: over p99 without", waiting / without, 2,
                        f"{waiting:.0f} µs against {without:.0f}")


def memory(bench):
    cluster = start_cluster(bench)
    cluster.install_crds(crds.management("v1beta1"))
    handlers = [handler(name, reconcile=True) for name in ("npn", "etcd", "kkmachine", "cnr")]
    setup = Install(cluster, bench.folder,
                    [*TWENTY, *handlers, handler("mesh", reconcile=True, endpoint="http://127.0.0.1:1")])
    for i in range(200):
        cluster.create(new("v1", "Node", f"n{i}"))
    server = bench.own(setup.start("--resync=5s", "--check-interval=10m"))
    check_twenty(bench, server)
    eventually(lambda: server.total("grapnel_sweeps_total", result="ok") >= 3)
    reviews, sizes = 0, []
    while reviews < 1_100_000:
        reviews += sum(load(server, path, POD, 2).requests for path in ("/mutate", "/validate"))
        sizes.append(memory_mb(server.pid, "RssAnon"))
    bench.report.target("all handlers on, under load: private MB", max(sizes), 8,
                        f"{memory_mb(server.pid, 'VmRSS'):.1f} MB resident in all")
    bench.report.target(f"  growth over {reviews:,} reviews, MB", sizes[-1] - sizes[0], 0.5, f"from {sizes[0]:.1f}")


def side_effect(bench):
    cluster = start_cluster(bench)
    setup = Install(cluster, bench.folder, [rule("r", on("serviceaccounts"), effects=[
        {"create": new("v1", "ConfigMap", "${object.metadata.name}")}])])
    bench.own(setup.serve("--resync=0"))
    connection = cluster.client.connect()
    connection.request("GET", "/api/v1/namespaces/default/configmaps?watch=true&resourceVersion=0",
                       headers=cluster.client.headers)
    events = connection.getresponse()

    def once(name):
        cluster.create(new("v1", "ServiceAccount", name, "default"))
        stored = time.perf_counter()
        assert json.loads(events.readline())["object"]["metadata"]["name"] == name
        return (time.perf_counter() - stored) * 1000
    bench.report.figure("from a stored write to its side effect",
                        f"{statistics.median(once(f'a{i}') for i in range(bench.rounds * 10)):.0f} ms")
