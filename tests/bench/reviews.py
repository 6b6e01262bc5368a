"""What a review costs the server, beside nginx."""
import contextlib
import json
import os
import resource
import ssl
import types
import urllib.request

from harness.base import DATA
from harness.grapnel import Server, on, patch_of, rule, write_config
from harness.reviews import review, widget

from .measure import ONE_LABEL, POD, RULES, Work, cpu_in_turns, cpu_one_by_one, interleaved, load, memory_mb, pin

DEPLOYMENT = DATA / "reviews/deployment-update.json"
# What the ten mutating rules add to the Pod, which has its seccomp profile and requests already.
CHANGED_BY_TEN = {"team", "cost-centre", "created-by", "automountServiceAccountToken", "allowPrivilegeEscalation",
                  "scratch", "spot", "pool"}


def ask(server, path, body_file):
    return server.client.send("POST", path, body_file.read_bytes()).json


def one_label(bench):
    server = bench.serve(RULES / "one-label.yaml")
    for name, body in ("7 KB Pod", POD), ("20 KB Deployment", DEPLOYMENT):
        assert patch_of(ask(server, "/mutate", body)) == ONE_LABEL
        ours, floor = cpu_in_turns(bench, *(Work(s, "/mutate", body) for s in (server, bench.nginx)))
        bench.report.target(f"one label, {name}: CPU over nginx's", ours / floor, 1.75,
                            f"{ours:.1f} µs, nginx {floor:.1f}")


def edited_pod(bench, name, edit):
    edited = json.loads(POD.read_text())
    edit(edited["request"]["object"]["spec"])
    (bench.folder / name).write_text(json.dumps(edited, separators=(",", ":")))
    return bench.folder / name


def check_twenty(bench, server):
    patch = json.dumps(patch_of(ask(server, "/mutate", POD)))
    assert not [word for word in CHANGED_BY_TEN if word not in patch], patch
    assert ask(server, "/validate", POD)["response"]["allowed"]
    on_host = edited_pod(bench, "on-host.json", lambda spec: spec.update(hostPID=True))
    assert "no host namespaces" in ask(server, "/validate", on_host)["response"]["status"]["message"]


def twenty_rules(bench):
    others = write_config(bench.folder / "others.yaml", [
        rule(f"other-{i}", on(f"things{i}", group="example.com"), {"labels": {"a": f"${{object.spec.f{i}}}"}},
             validations=[{"expression": f"object.spec.g{i} > 0"}]) for i in range(1000)])
    server, crowded = bench.serve(RULES / "twenty.yaml"), bench.serve(RULES / "twenty.yaml", "-c", others)
    check_twenty(bench, server)
    check_twenty(bench, crowded)
    for path, most in ("/mutate", 2.2), ("/validate", 3):
        ours, more, floor = cpu_in_turns(bench, *(Work(s, path, POD) for s in (server, crowded, bench.nginx)))
        bench.report.target(f"twenty rules, {path}: CPU over nginx's", ours / floor, most,
                            f"{ours:.1f} µs, nginx {floor:.1f}")
        bench.report.target("  with 1,000 rules for other resources: over that", more / ours, 1.1, f"{more:.1f} µs")


def growth(bench):
    """Were the time quadratic, ten times the input would cost ten times as much for each part of it."""
    def with_variables(count):
        return lambda spec: spec["containers"][0].update(
            env=[{"name": f"VARIABLE_{i:06}", "value": "a value"} for i in range(count)])

    def with_containers(count):
        return lambda spec: spec.update(containers=[{"name": f"c{i}", "image": "app:1"} for i in range(count)])
    servers = [bench.serve(RULES / "twenty.yaml") for _ in range(2)]
    for name, path, edit, count in [("2 MB against 200 KB", "/mutate", with_variables, 4500),
                                    ("10,000 items against 1,000", "/mutate", with_containers, 1000),
                                    ("the same, validated", "/validate", with_containers, 1000)]:
        bodies = [edited_pod(bench, f"{n}.json", edit(n)) for n in (count, count * 10)]
        reply = ask(servers[1], path, bodies[1])
        assert reply["response"]["allowed"], reply
        least = 20_000 if edit is with_containers else len(CHANGED_BY_TEN)
        assert path == "/validate" or len(patch_of(reply)) >= least
        small, large = cpu_one_by_one(bench, path, (servers[0], bodies[0], 10), (servers[1], bodies[1], 1))
        bench.report.target(f"{name}: CPU for each part", large / small / 10, 1.5,
                            f"{large / 1000:.2f} ms against {small / 1000:.2f}")


def large_reviews(bench):
    """Empty objects take the most memory for their text. Each connection goes to another thread."""
    reads_all = rule("reads-all", on("widgets", group="shop.example.com"),
                     {"labels": {"same": "${object == oldObject}"}})
    server = bench.own(Server(bench.folder, write_config(bench.folder / "rules.yaml", [reads_all]), "--threads=8"))
    text = review(widget(spec={"l": [{}] * 466_000}))
    callers = [server.caller() for _ in range(8)]
    for caller in callers:
        assert patch_of(caller.send("POST", "/mutate", text).json)
    bench.report.target("after eight 1.4 MB reviews: resident MB", memory_mb(server.pid, "VmRSS"), 64, "eight threads")
    bench.report.target("  at the peak", memory_mb(server.pid, "VmHWM"), 400, "one review at a time")


def crowd(bench):
    """Half of the crowd is idle, and half sends a byte of its request before each round."""
    resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)
    alone, crowded = (bench.serve(RULES / "one-label.yaml", "--read-timeout=1h", "--idle-timeout=1h") for _ in range(2))
    visitors = [bench.stack.enter_context(contextlib.closing(crowded.client.connect())) for _ in range(1000)]
    for visitor in visitors:
        visitor.connect()
    for visitor in visitors[::2]:
        visitor.send(b"POST /mutate HTTP/1.1\r\nX: ")

    def p99(server):
        for visitor in visitors[::2]:
            visitor.send(b"x")
        assert patch_of(ask(server, "/mutate", POD)) == ONE_LABEL
        return load(server, "/mutate", POD, bench.seconds, connections=4).p99_us
    without, among = interleaved(bench.rounds, lambda: p99(alone), lambda: p99(crowded))
    bench.report.target("p99 among 1,000 slow connections: over p99 without", among / without, 2,
                        f"{among:.0f} µs against {without:.0f}")


def peer(bench, url, pid):
    request = urllib.request.Request(url, POD.read_bytes(), {"Content-Type": "application/json"})
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}),
                                         urllib.request.HTTPSHandler(context=ssl._create_unverified_context()))
    response = json.load(opener.open(request, timeout=30))["response"]
    assert response["uid"] == json.loads(POD.read_text())["request"]["uid"] and response["allowed"], response
    bench.report.figure("the peer's patch", f"{len(patch_of({'response': response}))} operations; grapnel's has 1")
    if pid:
        bench.stack.callback(pin, pid, os.sched_getaffinity(pid))
        pin(pid)
    works = {"peer": Work(types.SimpleNamespace(url=url, pid=pid), "", POD), "nginx": Work(bench.nginx, "/mutate", POD),
             "grapnel, one label": Work(bench.serve(RULES / "one-label.yaml"), "/mutate", POD)}
    rounds = [[work.start(bench.seconds).finish() for work in works.values()] for _ in range(bench.rounds)]
    for (name, work), loads, cpu in zip(works.items(), zip(*rounds), cpu_in_turns(bench, *works.values())):
        middle, process = sorted(loads, key=lambda one: one.requests / one.seconds)[len(loads) // 2], work.server.pid
        costs = f", {cpu:.1f} µs of CPU, {memory_mb(process, 'VmHWM'):.1f} MB peak" if process else ""
        bench.report.figure(name, f"{middle.requests / middle.seconds:.0f} a second, p99 {middle.p99_us:.0f} µs{costs}")
