"""The HTTPS server, with no cluster."""
import json
import os
import re
import signal
import socket
import ssl
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness.base import eventually, free_port
from harness.client import Client, tls_context
from harness.grapnel import on, patch_of, rule, run, write_config
from harness.reviews import recorded, review

POD = recorded("pod-create-mutating")


def labelling(value="one", **spec):
    return rule(f"label-{value}", on("pods"), {"labels": {value: "x"}}, **spec)


def labels_added(client, path="/mutate"):
    return [op["path"].split("/")[-1] for op in patch_of(client.send("POST", path, POD).json)]


@pytest.fixture
def server(serve, config):
    return serve(config(labelling()))


@pytest.mark.parametrize("method, path, body, content_type, code, cause", [
    ("POST", "/mutate", '{"a": }', "application/json", 400, "line 1, column 7: expected a value"),
    ("POST", "/observe", "", "application/json", 400, "ends too early"),
    ("POST", "/mutate", POD.replace('"f:args":{}', '"f:args":{,}'), "application/json", 400, "expected a key"),
    ("POST", "/validate", "[]", "application/json", 400, "expected an AdmissionReview"),
    ("POST", "/mutate", POD.replace("admission.k8s.io/v1", "admission.k8s.io/v1beta1"), "application/json", 400,
     "admission.k8s.io/v1"),
    ("POST", "/mutate", POD.replace('"uid"', '"id"', 1), "application/json", 400, "no request.uid"),
    ("POST", "/mutate", POD.replace('"CREATE"', '"PATCH"'), "application/json", 400, "request.operation"),
    ("POST", "/mutate", POD.replace('"object"', '"thing"'), "application/json", 400, "request.object"),
    ("POST", "/mutate", POD, "text/plain", 415, "application/json"),
    ("GET", "/mutate", None, "", 405, "takes POST"),
    ("POST", "/healthz", "{}", "application/json", 405, "takes GET"),
    ("POST", "/nowhere", "{}", "application/json", 404, "/nowhere"),
], ids=lambda value: str(value)[:12])
def test_bad_requests(server, method, path, body, content_type, code, cause):
    reply = server.client.send(method, path, body, {"Content-Type": content_type})
    assert (reply.status, reply.json["kind"], reply.json["code"]) == (code, "Status", code)
    assert cause in reply.json["message"]
    assert labels_added(server.client) == ["one"]


def test_an_oversized_body_is_refused_and_not_stored(server):
    announced = server.client.connect()
    announced.request("POST", "/mutate", headers={"Content-Length": str((40 << 20) + 1)})
    assert announced.getresponse().status == 413
    chunked = server.client.connect()
    chunked.request("POST", "/mutate", (b" " * (1 << 20) for _ in range(41)), {"Content-Type": "application/json"})
    assert chunked.getresponse().status == 413
    assert server.client.send("POST", "/mutate", POD.ljust(40 << 20)).status == 200


def test_a_client_that_is_still_sending_gets_its_refusal(serve, config):
    """The body is more than the sockets buffer, and little enough to be sent while the server lingers."""
    reply = serve(config(labelling()), "--max-body=1Mi").client.send("POST", "/mutate", b" " * (8 << 20))
    assert reply.status == 413 and "--max-body" in reply.json["message"]


def test_routes_split_by_failure_policy(serve, config):
    client = serve(config(labelling("closed"), labelling("open", failurePolicy="Ignore"))).client
    assert labels_added(client, "/mutate/fail?timeout=3s") == ["closed"]
    assert labels_added(client, "/mutate/ignore") == ["open"]
    assert labels_added(client) == ["closed", "open"]
    assert set(client.send("POST", "/validate", POD).json["response"]) == {"uid", "allowed"}


def test_connections_are_kept(server):
    labels_added(server.client)
    first = server.client.local.connection.sock
    labels_added(server.client)
    assert first and server.client.local.connection.sock is first


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
@pytest.mark.parametrize("version, accepted", [("TLSv1_1", False), ("TLSv1_2", True), ("TLSv1_3", True)])
def test_tls_versions(server, version, accepted):
    context = tls_context(server.ca)
    context.set_ciphers("ALL:@SECLEVEL=0")
    context.minimum_version = context.maximum_version = getattr(ssl.TLSVersion, version)
    with socket.create_connection(("127.0.0.1", server.port)) as plain:
        if accepted:
            assert context.wrap_socket(plain, server_hostname="127.0.0.1").version() == version.replace("_", ".")
        else:
            with pytest.raises((ssl.SSLEOFError, ssl.SSLZeroReturnError, ConnectionResetError)):
                context.wrap_socket(plain, server_hostname="127.0.0.1")


def test_ipv6(serve, config):
    try:
        socket.create_server(("::1", 0), family=socket.AF_INET6).close()
    except OSError:
        pytest.skip("this machine has no IPv6 loopback")
    assert labels_added(serve(config(labelling()), host="[::1]").client) == ["one"]


def test_probes_and_metrics(serve, config):
    port = free_port()
    server = serve(config(labelling()), f"--probe-listen=127.0.0.1:{port}")
    plain = Client(f"http://127.0.0.1:{port}")
    assert [plain.send("GET", path).status for path in ("/healthz", "/readyz", "/metrics")] == [200] * 3
    assert plain.send("POST", "/mutate", POD).status == 404
    labels_added(server.client)
    server.client.send("POST", "/mutate", "x")
    metrics = server.metrics()
    assert metrics['grapnel_http_requests_total{route="/mutate",code="2xx"}'] == 1
    assert metrics['grapnel_http_requests_total{route="/mutate",code="4xx"}'] == 1
    assert metrics['grapnel_http_request_duration_seconds_bucket{route="/mutate",le="+Inf"}'] == 2
    assert metrics['grapnel_hook_results_total{handler="rules",rule="label-one",phase="mutate",result="ok"}'] == 1
    assert metrics["grapnel_queue_depth"] == 0
    assert 364 < (metrics["grapnel_certificate_expiry_timestamp_seconds"] - time.time()) / 86400 <= 365


def test_logs_are_structured_and_hold_no_body(serve, config):
    failing = rule("r", on("secrets"), {"jsonPatch": [{"op": "test", "path": "/data/k", "value": ""}]})
    server = serve(config(failing), "--log-level=debug", "--log-format=json")
    text = review({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": 'a\n"b'}, "data": {"k": "hunter2"}},
                  resource="secrets")
    for body in text, text[:-1]:
        server.client.send("POST", "/mutate", body, {"Authorization": "Bearer hunter2"})
    lines = [json.loads(line) for line in server.log.splitlines()]
    assert "hunter2" not in server.log
    assert [(line["in"], line["name"]) for line in lines if line["level"] == "warn"] == [("rule r", 'a\n"b')]


def swap(folder, target):
    """As the kubelet updates a mounted Secret or ConfigMap."""
    (folder / "..data_tmp").symlink_to(target)
    os.replace(folder / "..data_tmp", folder / "..data")


def mount(folder, target):
    folder.mkdir()
    swap(folder, target)
    for name in os.listdir(target):
        (folder / name).symlink_to(f"..data/{name}")
    return folder


def test_the_certificate_reloads_and_a_bad_one_does_not(serve, config, tmp_path):
    for name in "abc":
        run("certs", "--dir", tmp_path / name, "--host", "127.0.0.1")
    server = serve(config(labelling()), tls_dir=mount(tmp_path / "tls", tmp_path / "a"))
    assert labels_added(server.client)

    def serves(name):
        return Client(server.url, tmp_path / name / "ca.crt").send("GET", "/healthz").status == 200
    for name in "bc":
        swap(tmp_path / "tls", tmp_path / name)
        eventually(lambda: serves(name), ignoring=(ssl.SSLError,))
    (tmp_path / "a/tls.key").write_text((tmp_path / "b/tls.key").read_text())
    swap(tmp_path / "tls", tmp_path / "a")
    eventually(lambda: "the key does not belong to the certificate" in server.log)
    assert serves("c")
    assert server.total("grapnel_reload_failing", what="certificate") == 1  # over the very first connection


def test_the_configuration_reloads_and_a_bad_one_does_not(serve, tmp_path):
    for name, document in {"a": labelling("a"), "b": labelling("b"), "bad": labelling("c", mutation=[])}.items():
        (tmp_path / name).mkdir()
        write_config(tmp_path / name / "rules.yaml", [document])
    server = serve(mount(tmp_path / "config", tmp_path / "a"))
    swap(tmp_path / "config", tmp_path / "b")
    eventually(lambda: labels_added(server.client) == ["b"])
    swap(tmp_path / "config", tmp_path / "bad")
    eventually(lambda: "stays in service" in server.log and "rules.yaml:" in server.log)
    (tmp_path / "bad/rules.yaml").write_text("")
    server.reload()
    eventually(lambda: "no Handler or Rule" in server.log)
    assert labels_added(server.client) == ["b"]


def test_a_configuration_that_found_no_memory_is_tried_again(serve, config):
    server = serve(config(labelling()), "--max-memory=1Mi", "--poll=1ms")
    config(rule("large", on("pods"), {"defaults": {"spec": {"items": [{}] * 20_000}}}))
    eventually(lambda: server.log.count("than --max-memory allows") > 1)
    assert labels_added(server.client) == ["one"]


def test_a_removed_rule_leaves_the_metrics_and_one_that_stays_keeps_its_counts(serve, config):
    def rules():
        return set(re.findall(r'rule="([^"]+)"', " ".join(server.metrics())))

    server = serve(config(labelling("stays"), labelling("first")), "--check-interval=1m")
    for count, name in enumerate(["second", "first"], 1):
        labels_added(server.client)
        config(labelling("stays"), labelling(name))
        server.reload()
        eventually(lambda: rules() == {"label-stays", f"label-{name}"})
        assert server.total("grapnel_hook_results_total", rule="label-stays") == count
        assert server.total("grapnel_hook_results_total", rule=f"label-{name}") == 0


def test_a_drain_fails_no_call(serve, config):
    server = serve(config(labelling()), "--drain-delay=10s")
    stop = threading.Event()

    def keep_calling(fresh_connections):
        count = 0
        while not stop.is_set():
            assert labels_added(Client(server.url, server.ca) if fresh_connections else server.client) == ["one"]
            count += 1
        return count

    slow = server.client.connect()
    slow.request("POST", "/mutate", POD[:100], {"Content-Type": "application/json", "Content-Length": len(POD)})
    with ThreadPoolExecutor() as pool:
        callers = [pool.submit(keep_calling, fresh) for fresh in (True, False)]
        try:
            server.popen.send_signal(signal.SIGTERM)
            eventually(lambda: server.client.send("GET", "/readyz").status == 503)
            before = server.total("grapnel_http_requests_total", route="/mutate")
            eventually(lambda: server.total("grapnel_http_requests_total", route="/mutate") > before + 10)
            assert server.client.send("GET", "/healthz").headers["Connection"] == "close"
        finally:
            stop.set()
        assert all(caller.result() for caller in callers)

    def refuses():
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", server.port)) != 0
    eventually(refuses)
    slow.send(POD[100:].encode())
    assert slow.getresponse().status == 200
    assert server.popen.wait(30) == 0


def test_start_up_errors(server, config, tmp_path):
    arguments = "serve", "-c", config(labelling()), "--listen", f"127.0.0.1:{server.port}", "--tls-dir"
    assert "Address already in use" in run(*arguments, server.tls_dir, status=1).stderr
    assert "tls.crt: No such file" in run(*arguments, tmp_path, status=2).stderr
    config(labelling(failurePolicy="ignore"))
    assert "config.yaml:" in run(*arguments, server.tls_dir, status=2).stderr
