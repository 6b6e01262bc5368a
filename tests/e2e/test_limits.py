"""Each limit refuses by name, and input that is large or hostile costs only its own request."""
import contextlib
import http.client
import json
import resource
import socket
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness.base import eventually
from harness.cluster import new, pod
from harness.grapnel import handler, is_sanitized, on, patch_of, rule, run
from harness.kubekey import kk_cluster
from harness.reviews import review, widget

WIDGETS = on("widgets", group="shop.example.com")
READS_ALL = rule("reads-all", WIDGETS, {"labels": {"same": "${object == oldObject}"}})
HEAD = b"POST /mutate HTTP/1.1\r\nHost: x\r\nContent-Type: application/json\r\nContent-Length: %d\r\n\r\n"
ASKING = HEAD.replace(b"Host:", b"Expect: 100-continue\r\nHost:")


@pytest.fixture
def capped(serve, config):
    return lambda documents, *flags: serve(config(*documents), "--threads=2", "--resync=0", *flags).cap()


def post(server, obj, old=None, path="/mutate", **fields):
    query = "?timeout=30s" if is_sanitized() else ""  # or the time could run out before the limit that is tested
    return server.client.send("POST", path + query, review(obj, old, **fields))


def still_answers(server):
    return patch_of(post(server, widget()).json) == [
        {"op": "add", "path": "/metadata/labels", "value": {"same": "false"}}]


def open_socket(server, cleanup):
    connection = server.client.connect()
    connection.connect()
    return cleanup.enter_context(connection.sock)


def is_closed(sock):
    sock.setblocking(False)
    try:
        return sock.recv(1) == b""
    except ConnectionError:
        return True
    except OSError:
        return False


@pytest.mark.parametrize("flags, depth, refused", [
    ([], 10_013, False), ([], 10_014, True), (["--max-depth=9"], 7, True)])
def test_depth(capped, flags, depth, refused):
    server = capped([READS_ALL], *flags)
    text = review(widget(spec="NEST"), widget(spec="NEST")).replace('"NEST"', "[" * depth + "]" * depth)
    reply = server.client.send("POST", "/mutate", text)
    assert (reply.status, b"--max-depth" in reply.body) == ((400, True) if refused else (200, False))


@pytest.mark.parametrize("path", ["/mutate", "/observe"])
def test_small_texts_for_huge_values_share_one_budget(capped, path):
    """Unbounded, each of these would take over 2 GB."""
    server = capped([READS_ALL], "--read-timeout=1h")  # a body waits while its thread parses another
    text = review(widget(spec="MANY")).replace('"MANY"', "[" + "{}," * 10_000_000 + "{}]")
    with ThreadPoolExecutor(4) as pool:
        replies = [pool.submit(server.client.send, "POST", path, text) for _ in range(4)]
        assert still_answers(server)
    assert {(r.result().status, "--max-memory" in r.result().json["message"]) for r in replies} == {(500, True)}
    assert post(server, widget(spec=[{}] * 300_000)).status == 200  # so all that they held was given back


def test_what_mutations_add_counts_too(capped):
    server = capped([rule("r", WIDGETS, {"forEach": {"list": "spec.l", "mutations": [
        {"defaults": {f"k{i}": {} for i in range(50)}}]}}, failurePolicy="Ignore")], "--max-memory=16Mi")
    assert post(server, widget(spec={"l": [{}] * 100})).status == 200
    reply = post(server, widget(spec={"l": [{}] * 10_000}))
    assert reply.status == 500 and "--max-memory" in reply.json["message"]


@pytest.mark.parametrize("expression", [
    "object.spec.letters.findAll('a*b|a')",
    "object.spec.items.all(i, object.spec[?object.spec.letters].orValue(true))",
    "object.spec.items.all(i, object.spec.items.all(j, true))",
    "object.spec.items.map(i, object.spec.items)",
    "object.spec.items.map(i, object.spec.letters)",
    "object.spec.items.map(i, {object.spec.letters: 1})",
    "cel.bind(u, url(object.spec.path), object.spec.items.all(i, u == u))",
])
def test_cost(capped, expression):
    server = capped([rule("r", WIDGETS, {"defaults": {"spec": {"letters": "${%s}" % expression}}})])
    spec = {"letters": "a" * 1_000_000, "items": [0] * 100_000, "path": "/" + "%41" * 300_000}
    response = post(server, widget(spec=spec)).json["response"]
    assert not response["allowed"] and "--max-cost" in response["status"]["message"]


@pytest.mark.parametrize("value", ["${object.spec.items}", "-${object.spec.letters}"])
def test_filling_a_template_costs_for_each_item(capped, value):
    each = {"list": "spec.items", "mutations": [{"defaults": {"a": value}}]}
    server = capped([rule("r", WIDGETS, {"forEach": each})])
    reply = post(server, widget(spec={"letters": "a" * 1_000_000, "items": [{"a": 0}] * 100_000}))
    assert "--max-cost" in reply.json["response"]["status"]["message"]


def test_a_costly_review_leaves_its_thread_and_stops_at_its_callers_timeout(serve, config, cleanup):
    costly = [rule(f"r{n}", WIDGETS, validations=[{"expression": "object.spec.l.all(a, object.spec.l.all(b, b >= 0))"}])
              for n in range(1000)]
    server = serve(config(*costly, READS_ALL), "--threads=1").cap()
    connection = cleanup.enter_context(contextlib.closing(server.client.connect()))
    connection.request("POST", "/validate?timeout=8s", review(widget(spec={"l": list(range(700))})),
                       {"Content-Type": "application/json"})
    for _ in range(20):
        assert still_answers(server)
    assert server.total("grapnel_http_requests_total", route="/validate") == 0
    message = json.load(connection.getresponse())["response"]["status"]["message"]
    assert message.count("rule r") == 1 and "the time that the caller allows ran out" in message


def test_mutations_that_are_skipped_for_time_cost_no_more_time(serve, config):
    """To copy the object for each of them would take many times the timeout."""
    costly = [rule(f"r{n}", WIDGETS, {"labels": {"n": "${size(object.spec.l)}"}}, {"defaults": {"spec": {"l": []}}},
                   {"forEach": {"list": "spec.l", "mutations": [{"defaults": {"a": 1}}]}}, failurePolicy="Ignore")
              for n in range(2000)]
    server = serve(config(*costly)).cap()
    answer = server.client.send("POST", "/mutate?timeout=1s", review(widget(spec={"l": [{"n": 1}] * 20_000}))).json
    assert "the time that the caller allows ran out" in answer["response"]["warnings"][0]
    assert server.total("grapnel_http_request_duration_seconds_sum", route="/mutate") < 4


def test_the_cost_and_alias_flags(tmp_path):
    assert run("eval", "lists.range(100).size()", "--max-cost=10000").stdout == "100\n"
    assert "budget of 100 (--max-cost)" in run("eval", "lists.range(100).size()", "--max-cost=100", status=1).stderr
    (tmp_path / "a.yaml").write_text("a: &a [1, 2, 3]\nb: [*a, *a]\n")
    arguments = "eval", "size(object.b)", "--object", tmp_path / "a.yaml"
    assert run(*arguments, "--max-aliases=8").stdout == "2\n"
    assert "a.yaml:2: aliases expand to over 7 values (--max-aliases)" in run(
        *arguments, "--max-aliases=7", status=2).stderr
    (tmp_path / "a.yaml").write_text(f"a: &a\n  ? {'k' * 100_000}\n  : 1\nb: [{'*a, ' * 4000}]\n")
    assert "(--max-aliases)" in run(*arguments, status=2, capped=True).stderr
    assert "at most 10016" in run("eval", "1", "--max-depth=10017", status=2).stderr


def test_long_lists_take_linear_time(capped, tmp_path):
    """At this length, comparing each item with each would run into the cap."""
    count = 60_000
    (tmp_path / "kubeconfig").write_text(json.dumps({
        "current-context": "x", "contexts": [{"name": "x", "context": {"cluster": "c"}}],
        "clusters": [{"name": "c", "cluster": {"server": "https://127.0.0.1:1"}}]}))
    server = capped([rule("r", on("pods"), {"labels": {"a": "b"}}), handler("kkmachine", reconcile=False),
                     handler("mesh", reconcile=False)], "--kubeconfig", tmp_path / "kubeconfig")
    pods = [pod("p", "shop") for _ in "ab"]
    for one, prefix in zip(pods, "ab"):
        one["spec"]["containers"][0]["env"] = [{"name": f"{prefix}{i}"} for i in range(count)]
    assert len(patch_of(post(server, *pods, resource="pods").json)) == 1
    clusters = [kk_cluster("shop", [{"address": f"{prefix}{i}"} for i in range(count)]) for prefix in "ab"]
    assert post(server, *clusters, resource="kkclusters").json["response"]["allowed"]
    table = new("servicemesh.oci.oracle.com/v1beta1", "VirtualServiceRouteTable", "t", "shop",
                spec={"virtualService": {"id": "x"}, "routeRules": [{"tcpRoute": {}}] * count * 2})
    reply = post(server, table, path="/validate", resource="virtualserviceroutetables")
    assert len(reply.json["response"]["warnings"]) == 100


def test_bytes_in_flight(capped, cleanup):
    server = capped([READS_ALL], "--max-in-flight=1Mi")
    hog = open_socket(server, cleanup)
    hog.sendall(HEAD % (1 << 20) + b" " * ((1 << 20) - 1))

    def refusal():
        """Only announces a body. To send one while the hog's is being read could get the hog refused instead."""
        with contextlib.ExitStack() as stack:
            sock = open_socket(server, stack)
            sock.sendall(ASKING % 100_000)
            reply = stack.enter_context(sock.makefile("rb"))
            code, headers = reply.readline().split()[1], http.client.parse_headers(reply)
            return code != b"100" and (code, headers, json.loads(reply.read(int(headers["Content-Length"]))))
    code, headers, body = eventually(refusal)
    assert code == b"429" and "--max-in-flight" in body["message"] and headers["Retry-After"]
    assert still_answers(server)
    hog.close()
    eventually(lambda: not refusal())
    assert post(server, widget(spec="x" * 100_000)).status == 200


def test_headers(capped):
    server = capped([READS_ALL])
    assert server.client.send("GET", "/healthz", headers={"Authorization": "x" * 15_000}).status == 200
    with contextlib.suppress(ConnectionError):  # the answer may be lost with what was left unread
        assert server.client.send("GET", "/healthz", headers={"Authorization": "x" * 40_000}).status == 431
    assert server.total("grapnel_http_requests_total", route="/healthz") == 1


def test_past_the_connection_limit_the_idlest_goes(capped, cleanup):
    server = capped([READS_ALL], "--max-connections=10")
    idle = [open_socket(server, cleanup) for _ in range(20)]
    assert still_answers(server)
    eventually(lambda: sum(map(is_closed, idle)) >= 11)
    assert is_closed(idle[0]) and not is_closed(idle[-1])
    eventually(lambda: "--max-connections" in server.log)


def test_a_review_under_way_outlasts_older_idle_connections(capped, cleanup):
    server = capped([READS_ALL], "--max-connections=10")
    idle = [open_socket(server, cleanup) for _ in range(9)]
    active, body = open_socket(server, cleanup), review(widget()).encode()
    active.sendall(ASKING % len(body))
    assert b" 100 " in active.recv(4096)
    for _ in range(5):
        open_socket(server, cleanup)
    eventually(lambda: sum(map(is_closed, idle)) >= 5)
    active.sendall(body)
    assert b" 200 " in active.recv(4096)


def test_a_low_limit_on_open_files_lowers_the_connection_limit(serve, config, cleanup):
    server = serve(config(READS_ALL), "--threads=1", "--idle-timeout=1h", wrapper=["prlimit", "--nofile=200:200"])
    for _ in range(300):
        cleanup.enter_context(socket.create_connection(("127.0.0.1", server.port)))
    assert still_answers(server) and "open files" in server.log


@pytest.mark.parametrize("flag, start", [("--read-timeout", b"POST /mutate HTTP/1.1\r\nX: "),
                                         ("--read-timeout", HEAD % 10_000), ("--idle-timeout", b"POS")])
def test_a_drip_does_not_put_off_a_deadline(capped, cleanup, flag, start):
    server = capped([READS_ALL], f"{flag}=3s")
    sock = open_socket(server, cleanup)
    sock.sendall(start)

    def drip():
        try:
            return not sock.send(b"T")
        except OSError:
            return True
    eventually(drip, timeout=20)  # under both defaults
    if flag == "--read-timeout":
        eventually(lambda: flag in server.log)


def test_a_thousand_idle_and_dripping_connections_hold_no_thread(serve, config, cleanup):
    """With one thread and no deadline in sight, any wait for them would be for good."""
    resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)
    server = serve(config(READS_ALL), "--threads=1", "--read-timeout=1h", "--idle-timeout=1h")
    silent = [cleanup.enter_context(socket.create_connection(("127.0.0.1", server.port))) for _ in range(400)]
    for sock in silent[:200]:
        sock.sendall(b"\x16\x03\x01")  # the start of a handshake
    dripping = [open_socket(server, cleanup) for _ in range(600)]
    for i, sock in enumerate(dripping):
        sock.sendall(HEAD % 1_000_000 if i % 2 else b"POST /mutate HTTP/1.1\r\nX: ")
    for _ in range(5):
        for sock in dripping:
            sock.sendall(b"x")
        assert still_answers(server)
    assert not any(map(is_closed, silent + dripping))


def test_the_queue_is_bounded(install, proxy):
    server = install(handler("cnr", reconcile=True), via=proxy).start("--queue-length=10", "--resync=0")
    for i in range(50):
        assert post(server, new("v1", "Node", f"n{i}"), path="/observe", resource="nodes").json["response"]["allowed"]
    assert server.total("grapnel_queue_depth") <= 10 and server.total("grapnel_queue_dropped_total") >= 36
    assert server.log.count("--queue-length") == 1


def test_reviews_that_wait_on_a_lookup_are_bounded(install, cluster, namespace, proxy):
    lookup = {"name": "c", "apiVersion": "v1", "kind": "ConfigMap", "objectName": "a", "optional": True}
    server = install(rule("r", WIDGETS, {"labels": {"absent": "${lookups.c == null}"}}, lookups=[lookup]),
                     rule("plain", on("pods"), {"labels": {"a": "b"}}), via=proxy).start("--lane-threads=1")
    held = threading.Event()
    with contextlib.ExitStack() as stack:
        connections = [stack.enter_context(contextlib.closing(server.client.connect())) for _ in range(70)]
        for connection in connections:  # handshakes first, so that all is sent well within one lookup's time
            connection.connect()
        proxy.fault = lambda *_: held.wait(60) and None
        stack.callback(held.set)
        for connection in connections:
            connection.request("POST", "/mutate", review(widget(namespace=namespace)),
                               {"Content-Type": "application/json"})
        eventually(lambda: server.total("grapnel_http_requests_total", code="4xx") >= 5)
        assert patch_of(post(server, pod("p", "shop"), resource="pods").json)
        held.set()
        replies = [(reply.status, json.load(reply)) for reply in (c.getresponse() for c in connections)]
    refused = [body["message"] for code, body in replies if code == 429]
    assert len(refused) in (5, 6) and all("--lane-threads" in message for message in refused)
    assert {code for code, _ in replies} == {200, 429} and patch_of(post(server, widget(namespace=namespace)).json)


def test_a_pass_that_runs_out_of_time_is_retried(install, cluster, proxy):
    cluster.create(new("v1", "Node", "n"))
    proxy.fault = lambda request, _: proxy.stall() if request.is_write else None
    server = install(handler("cnr", reconcile=True), via=proxy).start(
        "--pass-timeout=1s", "--request-timeout=1h", "--backoff=10ms")
    eventually(lambda: len(proxy.writes) >= 2)
    assert "--pass-timeout" in server.log
    proxy.fault = None
    eventually(lambda: cluster.list("node.katalyst.kubewharf.io/v1alpha1", "CustomNodeResource"))


def test_an_upstream_reply(install, cluster, namespace):
    for name, size in ("small", 10), ("large", 200_000):
        cluster.create(new("v1", "ConfigMap", name, namespace, data={"a": "x" * size}))
    server = install(rule("r", WIDGETS, {"labels": {"size": "${size(lookups.c.data.a)}"}}, lookups=[
        {"name": "c", "apiVersion": "v1", "kind": "ConfigMap", "objectName": "${object.metadata.name}"}])).start(
            "--max-reply=100Ki")
    assert post(server, widget("small", namespace)).json["response"]["allowed"]
    assert "--max-reply" in post(server, widget("large", namespace)).json["response"]["status"]["message"]


@pytest.mark.parametrize("filler", ["escaped", "numbers"])
def test_the_largest_review_that_the_api_server_sends(install, cluster, namespace, filler):
    """It takes a request of 3 MiB, over a stored object of half that, and writes each < as six bytes."""
    def spec(size):
        return {"x": "<" * (size // 6 if size < 2 << 20 else size) if filler == "escaped" else [0] * (size // 2)}
    stored = cluster.create(widget(namespace=namespace, spec=spec(1_500_000)))
    setup = install(READS_ALL)
    if is_sanitized():
        setup.with_longest_timeout()
    setup.serve()
    stored["metadata"].pop("managedFields", None)
    result = cluster.call("PUT", cluster.path(stored) + "?dryRun=All", {**stored, "spec": spec((3 << 20) - 1000)})
    assert result["metadata"]["labels"] == {"same": "false"}


HOSTILE = ["../../secrets/s", "..", "a?watch=true", "a#b", "a%2Fb", "a\nlevel=error", "a\0b", "a,b!=c", "a b"]


def test_text_from_objects_stays_text(install, cluster, namespace, proxy):
    cluster.create(new("v1", "ConfigMap", "a", namespace))
    lookup = {"name": "c", "apiVersion": "v1", "kind": "ConfigMap", "watch": False}
    ways = {"name": {"objectName": "${object.spec.text}"},
            "namespace": {"objectName": "a", "namespace": "${request.namespace + object.spec.text.substring(1)}"},
            "selector": {"labelSelector": {"matchLabels": {"k": "${object.spec.text}"}}},
            "computed-selector": {"labelSelector": "${'k=' + object.spec.text}"}}
    server = install(*(rule(way, WIDGETS, lookups=[{**lookup, **how}], validations=[{"expression": "lookups.c != 1"}])
                       for way, how in ways.items()), via=proxy).start("--log-level=debug")
    series = None
    for text in HOSTILE:
        response = post(server, widget(text, namespace, {"text": text}), path="/validate").json["response"]
        assert all(f"rule {way}: " in response["status"]["message"] for way in ways), response
        series = series or set(server.metrics())
    assert [name for name in set(server.metrics()) - series if not name.startswith("grapnel_kube_requests")] == []
    for request in proxy.requests:
        assert request.path == "/api/v1" or (request.path.count("/") == 6 and not set("?# \n") & set(request.path))
        assert request.status != 200 or request.path == "/api/v1"
    assert all(line.startswith("time=") for line in server.log.splitlines())


@pytest.mark.parametrize("selector", ["k=${object.spec.text}", "${object.spec.key}=${object.spec.text}"])
def test_a_selector_in_text_takes_no_expression(config, selector):
    lookups = [{"name": "c", "apiVersion": "v1", "kind": "ConfigMap", "labelSelector": selector}]
    rules = config(rule("r", WIDGETS, lookups=lookups, validations=[{"expression": "size(lookups.c) == 0"}]))
    assert "use matchLabels" in run("check", "-c", rules, status=2).stderr


def test_an_audit_keeps_each_finding_on_its_line(install, cluster, namespace):
    cluster.create(widget(namespace=namespace, spec={"text": "a\nWidget forged\x1b[2J\x9b2J"}))
    setup = install(rule("r", WIDGETS, validations=[{"expression": "false", "messageExpression": "object.spec.text"}]))
    lines = run("sweep", "--audit", "-c", setup.config, "--kubeconfig", cluster.admin_kubeconfig, status=1).stdout
    assert len(lines.splitlines()) == 2 and lines.replace("\n", "").isprintable()


def test_try_keeps_a_name_on_its_line(config, tmp_path):
    (tmp_path / "w.json").write_text(json.dumps(widget("a\nWidget forged\x1b[2J")))
    rules = config(rule("r", WIDGETS, validations=[{"expression": "false",
                                                    "messageExpression": "object.metadata.name"}]))
    lines = run("try", "-c", rules, tmp_path / "w.json", status=1).stdout
    assert [line.split()[0] for line in lines.splitlines()] == ["Widget", "rule", "note:", "1"]
    assert lines.replace("\n", "").isprintable()


def test_reloads_under_load(serve, config, tmp_path):
    """Every answer comes wholly from one configuration."""
    def versions(n):
        return config(*(rule(name, WIDGETS, {"labels": {name: f"${{'v{n}'.find('[0-9]+')}}"}}) for name in "ab"))
    server, done = serve(versions(0), "--threads=4"), threading.Event()

    def keep_asking(fresh):
        seen = set()
        while not done.is_set():
            client = server.caller() if fresh else server.client
            labels = patch_of(client.send("POST", "/mutate", review(widget())).json)[0]["value"]
            assert labels["a"] == labels["b"]
            seen.add(labels["a"])
        return seen
    with ThreadPoolExecutor(4) as pool:
        askers = [pool.submit(keep_asking, i == 0) for i in range(4)]
        try:
            for n in range(1, 31):
                versions(n)
                server.reload()  # the certificate too
                eventually(lambda: patch_of(post(server, widget()).json)[0]["value"]["a"] == str(n))
        finally:
            done.set()
    assert len(set.union(*(asker.result() for asker in askers))) > 10
