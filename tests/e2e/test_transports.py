"""One suite over HTTPS, FastCGI behind nginx, and CGI behind lighttpd; then what is special to each."""
import contextlib
import json
import os
import re
import shutil
import signal
import socket
import ssl
import subprocess
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from urllib.parse import quote

import pytest

from harness import pki, web
from harness.base import BINARY, ROOT, clean_environment, eventually, free_port
from harness.cluster import ApiError, new, pod
from harness.grapnel import Daemon, Install, handler, naming, on, patch_of, rule, run, write_config
from harness.openapi import call
from harness.reviews import recorded, review, widget

WIDGETS = on("widgets", group="shop.example.com")
LABEL = rule("label", on("pods"), {"labels": {"team": "platform"}})
RULES = [
    LABEL,
    rule("cap", WIDGETS, validations=[{"expression": "object.spec.n <= int(lookups.cap.data.n)",
                                       "message": "too many"}],
         lookups=[{"name": "cap", "apiVersion": "v1", "kind": "ConfigMap", "objectName": "cap"}]),
    rule("env", WIDGETS, effects=[{"create": new("v1", "ConfigMap", "${object.metadata.name}-env")}]),
    rule("seen", on("configmaps"), {"annotations": {"seen": "${request.namespace + lookups.ns.kind}"}},
         lookups=[{"name": "ns", "apiVersion": "v1", "kind": "Namespace", "objectName": "default"}]),
]
DLOPENED = ["libcrypto.so.3", "libcurl.so.4", "libgnutls.so.30", "libmicrohttpd.so.12", "libpcre2-8.so.0"]
PATCH_WIDGETS = [{"apiGroups": ["shop.example.com"], "resources": ["widgets"], "verbs": ["patch"]}]


@pytest.fixture
def folder(cleanup):
    """A socket's path must be short."""
    path = Path(cleanup.enter_context(tempfile.TemporaryDirectory(prefix="grapnel-")))
    run("certs", "--dir", path / "tls", "--host", "127.0.0.1")
    pki.issue(path, "clients")
    return path


@pytest.fixture(params=["https", "fastcgi", "cgi"])
def served(request, cluster, folder, cleanup):
    """The install, with `front` as what callers reach."""
    cgi = request.param == "cgi"
    setup = Install(cluster, folder, RULES, *(["--cgi"] if cgi else []), prefix="/grapnel" if cgi else "")
    cleanup.callback(setup.close)
    setup.transport, setup.clients = request.param, pki.issue(setup.folder, "clients")
    if request.param == "https":
        setup.front = setup.start("--client-ca", setup.clients[0])
    elif cgi:
        setup.front = web.lighttpd(setup.folder, setup.port, setup.config, setup.kubeconfig)
        cleanup.callback(setup.front.stop)
    else:
        setup.servers.append(web.responder(setup.folder, setup.config, "--kubeconfig", setup.kubeconfig))
        setup.front = web.nginx(setup.folder, setup.port)
        cleanup.callback(setup.front.stop)
    setup.register()
    yield setup
    assert "Sanitizer" not in setup.front.log and "runtime error" not in setup.front.log
    setup.unregister()


def test_admission_and_side_effects(served, cluster, namespace):
    assert cluster.create(pod("p", namespace))["metadata"]["labels"] == {"team": "platform"}
    large = cluster.create(new("v1", "ConfigMap", "cap", namespace, data={"n": "3", "filler": "é<" * 300_000}))
    assert cluster.set_metadata(large, annotations=None)["metadata"]["annotations"] == {"seen": f"{namespace}Namespace"}
    with pytest.raises(ApiError, match="rule cap: too many"):
        cluster.create(widget("w", namespace, {"n": 4}))
    cluster.create(widget("w", namespace, {"n": 3}))
    child = new("v1", "ConfigMap", "w-env", namespace)
    observed = any("/observe" in w["clientConfig"]["url"] for r in served.registrations for w in r["webhooks"])
    assert observed == (served.transport != "cgi")
    if not observed:
        assert not cluster.get(child)
        served.run("sweep")
    eventually(lambda: cluster.get(child))


def test_calls_and_who_may_make_them(served, cluster, namespace):
    cluster.create(new("v1", "ConfigMap", "cap", namespace, data={"n": "3"}))
    body, front = naming(cluster.create(widget("w", namespace, {"n": 1}))), served.front

    def reconcile(client, status, query=""):
        return call(client, "POST", "/v1/reconcile" + query, body, status)
    reconcile(front.client, 401)
    reconcile(front.caller("wrong"), 401)
    reconcile(front.caller(cluster.token_with([])), 403)
    caller = front.caller(cluster.token_with(PATCH_WIDGETS))
    assert "dryRun=All" in reconcile(caller, 400, "?dryRun=yes")["message"]
    reconcile(caller, 200)  # its write comes back as a review that needs a lookup
    assert cluster.get(new("v1", "ConfigMap", "w-env", namespace))["metadata"]["annotations"]["seen"]

    def holder(name, issuer=served.clients, **options):
        return front.caller(certificate=pki.issue(served.folder, name, issuer, **options))
    reconcile(holder("root", groups=["system:masters"]), 200)
    tricky = "eve,O=system:masters/O=system:masters"
    assert tricky in reconcile(holder("eve", common_name=tricky), 403)["message"]
    for stranger in (holder("other", pki.issue(served.folder, "foreign"), groups=["system:masters"]),
                     holder("server", groups=["system:masters"], usages=[pki.SERVER])):
        with contextlib.suppress(ssl.SSLError, ConnectionError):  # a web server may refuse the handshake
            assert stranger.send("POST", "/v1/reconcile", body).status in (400, 401)
    pem = (served.folder / "root.crt").read_text()
    for dash in "-_":
        claimed = {dash.join(["SSL", "CLIENT", k]): v for k, v in {"VERIFY": "SUCCESS", "CERT": quote(pem)}.items()}
        assert front.client.send("POST", "/v1/reconcile", body, claimed).status == 401


def test_errors_are_statuses(served):
    client = served.front.client
    for method, path, body, headers, code in [
            ("POST", "/mutate", "{", {}, 400), ("POST", "/absent", "{}", {}, 404), ("GET", "/mutate", None, {}, 405),
            ("POST", "/mutate", "{}", {"Content-Type": "text/plain"}, 415), ("POST", "/v1/patch", "{}", {}, 401)]:
        reply = client.send(method, path, body, headers)
        assert (reply.status, reply.json["kind"], reply.json["code"]) == (code, "Status", code)
    assert reply.headers["WWW-Authenticate"] == "Bearer"
    assert (client.send("GET", "/readyz").body, client.send("HEAD", "/readyz").status) == (b"ok\n", 200)
    assert client.send("GET", "/healthz?--version").body == b"ok\n"


def labels_from(front):
    reply = front.client.send("POST", "/mutate", review(pod("p", "shop"), resource="pods"))
    return reply.status == 200 and patch_of(reply.json)[0]["value"]


@pytest.fixture
def front(folder, cleanup):
    server = web.nginx(folder, free_port())
    cleanup.callback(server.stop)
    return server


def test_fastcgi_reloads_and_keeps_its_socket_to_itself(folder, front, config, cleanup):
    path = config(LABEL)
    web.responder(folder, path).stop()  # leaves a stale socket
    daemon = web.responder(folder, path, "--max-body=8Ki", "--read-timeout=3s")
    cleanup.callback(daemon.finish)
    assert (folder / "fastcgi.sock").stat().st_mode & 0o777 == 0o660
    assert "in use" in run("serve", "-c", path, "--fastcgi", folder / "fastcgi.sock", status=1).stderr
    assert "--max-body" in front.client.send("POST", "/mutate", " " * 900_000).json["message"]
    for junk in b"", b"GET / HTTP/1.0\r\n\r\n", b"\1\1\0\1\0\x08\0\0\0\1\0\0\0\0\0\0":
        with socket.socket(socket.AF_UNIX) as peer, contextlib.suppress(ConnectionResetError):
            peer.settimeout(30)
            peer.connect(str(folder / "fastcgi.sock"))
            peer.sendall(junk)
            while peer.recv(4096):
                continue
    assert labels_from(front) == {"team": "platform"}
    config(rule("label", on("pods"), {"labels": {"team": "other"}}))
    eventually(lambda: labels_from(front) == {"team": "other"})


def test_fastcgi_calls_leave_room_for_reviews_and_are_drained(folder, front, install, cluster, proxy):
    setup = install(LABEL, handler("cnr", reconcile=True), via=proxy)
    daemon = web.responder(folder, setup.config, "--kubeconfig", setup.kubeconfig, "--threads=1", "--resync=0",
                           "--check-interval=0")
    body, caller = naming(cluster.create(new("v1", "Node", "n"))), front.caller(cluster.token)
    proxy.fault = lambda request, forward: proxy.released.wait(60) and forward()
    with ThreadPoolExecutor(3) as pool:
        calls = [pool.submit(caller.send, "POST", "/v1/reconcile", body) for _ in range(3)]
        eventually(lambda: len(proxy.requests) == 3)
        assert labels_from(front)
        daemon.popen.send_signal(signal.SIGTERM)
        eventually(lambda: front.client.send("GET", "/healthz").status == 502)
        proxy.released.set()
        assert all(c.result().json.get("code", 200) in (200, 503) for c in calls)
    assert daemon.popen.wait(60) == 0, daemon.log


def test_fastcgi_from_spawn_fcgi(folder, front, config, cleanup):
    daemon = Daemon(["spawn-fcgi", "-n", "-s", folder / "fastcgi.sock", "--", BINARY, "serve", "-c", config(LABEL),
                     "--fastcgi", "-", "--drain-delay=0"], folder).wait_until_ready()
    cleanup.callback(daemon.finish)
    assert labels_from(front)
    assert "no listening socket" in run("serve", "-c", config(LABEL), "--fastcgi", "-", stdin="", status=2).stderr


def test_fastcgi_restarts_on_systemds_socket_without_losing_a_request(folder, front, config):
    unit = (ROOT / "deploy/systemd/grapnel-fastcgi.service").read_text()
    arguments = next(line for line in unit.splitlines() if line.startswith("ExecStart=")).split()[1:]
    with socket.socket(socket.AF_UNIX) as listener, ThreadPoolExecutor(1) as pool:
        listener.bind(str(folder / "fastcgi.sock"))
        listener.listen()
        for _ in range(2):
            waiting = pool.submit(labels_from, front)
            daemon = Daemon(["sh", "-c", 'LISTEN_PID=$$ LISTEN_FDS=1 exec "$@" 3<&0 </dev/null', "sh", BINARY,
                             *arguments],
                            folder, clean_environment(GRAPNEL_CONFIG=config(LABEL)), stdin=listener)
            assert waiting.result()
            daemon.wait_until_ready().finish()


@pytest.mark.skipif(not shutil.which("systemd-analyze"), reason="systemd is not installed")
def test_the_systemd_units_are_valid_and_hardened(tmp_path):
    for unit in (ROOT / "deploy/systemd").glob("grapnel*"):
        (tmp_path / unit.name).write_text(unit.read_text().replace("/usr/local/bin/grapnel", BINARY))
    units = sorted(tmp_path.iterdir())
    for name in "grapnel.service.d", "grapnel-.service.d":
        (tmp_path / name).mkdir()
        shutil.copy(ROOT / "deploy/systemd/hardening.conf", tmp_path / name)
    done = subprocess.run(["systemd-analyze", "verify", "--man=no", *units], capture_output=True, text=True)
    assert done.returncode == 0 and "grapnel" not in done.stderr, done.stderr
    for service in tmp_path.glob("*.service"):
        subprocess.run(["systemd-analyze", "security", "--offline=true", "--threshold=15", service], check=True)


def cgi(body, *arguments, status=0, **variables):
    request = {"GATEWAY_INTERFACE": "CGI/1.1", "REQUEST_METHOD": "POST", "PATH_INFO": "/mutate",
               "CONTENT_TYPE": "application/json", "CONTENT_LENGTH": len(body.encode()), **variables}
    done = run(*arguments, stdin=body, status=status, **request)
    head, _, answer = done.stdout.partition("\n\n")
    return int(head.split()[1]), json.loads(answer), done.stderr


def test_cgi_needs_no_more_than_its_request_does(config):
    body, path = recorded("pod-create-mutating"), config(*RULES)
    code, answer, log = cgi(body, "--version", GRAPNEL_CONFIG=path, GRAPNEL_KUBECONFIG="/absent")
    assert (code, answer["response"]["allowed"], log) == (200, True, "")
    assert cgi(body + "beyond", GRAPNEL_CONFIG=path, CONTENT_LENGTH=len(body.encode()))[0] == 200
    assert "short of CONTENT_LENGTH" in cgi(body, GRAPNEL_CONFIG=path, CONTENT_LENGTH=99999)[1]["message"]
    assert cgi(body, GRAPNEL_CONFIG=path, GRAPNEL_MAX_BODY="1Ki")[0] == 413
    assert cgi(body, GRAPNEL_CONFIG=path, GRAPNEL_ADMISSION_CLIENT_NAME="apiserver")[0] == 401
    for variables, cause in ({}, "GRAPNEL_SOME_FLAG"), ({"GRAPNEL_CONFIG": "/absent"}, "/absent: No such file"):
        code, answer, log = cgi(body, status=2, **variables)
        assert code == 500 and cause in log and cause not in answer["message"]


def libraries_in(log):
    """Those that the dynamic linker loaded, by what it says under LD_DEBUG=files."""
    return set(re.findall(r"calling init: \S*/(\S+)", log))


def test_a_plain_cgi_review_loads_nothing_for_tls_or_http(config):
    _, answer, log = cgi(recorded("pod-create-mutating"), GRAPNEL_CONFIG=config(*RULES), LD_DEBUG="files")
    assert patch_of(answer) == [{"op": "replace", "path": "/metadata/labels/team", "value": "platform"}]
    assert "libjansson.so.4" in libraries_in(log) and libraries_in(log).isdisjoint(DLOPENED)


def test_cgi_loads_libcurl_for_a_lookup(config, cluster):
    body = review(new("v1", "ConfigMap", "c", "default"), resource="configmaps")
    settings = {"GRAPNEL_CONFIG": config(*RULES), "GRAPNEL_KUBECONFIG": cluster.write_kubeconfig("cgi", cluster.token)}
    code, answer, log = cgi(body, LD_DEBUG="files", **settings)
    assert code == 200, answer
    assert patch_of(answer)[0]["value"] == {"seen": "defaultNamespace"}
    assert "libcurl.so.4" in libraries_in(log)


@pytest.mark.parametrize("soname", DLOPENED)
def test_a_server_that_lacks_a_library_does_not_start(folder, config, soname):
    (folder / "lib").mkdir()
    (folder / "lib" / soname).touch()
    path, spoilt = config(LABEL), {"LD_LIBRARY_PATH": folder / "lib"}
    run("check", "-c", path, **spoilt)
    log = run("serve", "-c", path, "--fastcgi", folder / "fastcgi.sock", status=127, **spoilt).stderr
    assert log.startswith("grapnel: load the library lib") and f"{folder}/lib/{soname}" in log
    assert not (folder / "fastcgi.sock").exists()


def test_cgi_believes_only_a_verified_certificate(tmp_path, config):
    pem = pki.issue(tmp_path, "apiserver", pki.issue(tmp_path, "ca"))[0].read_text()
    settings = {"GRAPNEL_CONFIG": config(LABEL), "GRAPNEL_ADMISSION_CLIENT_NAME": "apiserver", "SSL_CLIENT_CERT": pem}
    for verdict, code in ("SUCCESS", 200), ("GENEROUS", 401), ("FAILED:expired", 401), ("", 401):
        assert cgi(recorded("pod-create-mutating"), SSL_CLIENT_VERIFY=verdict, **settings)[0] == code


def test_cgi_hides_the_callers_headers_from_a_credential_plugin(tmp_path, cluster):
    credential = {"apiVersion": "client.authentication.k8s.io/v1", "kind": "ExecCredential",
                  "status": {"token": cluster.token}}
    kubeconfig = cluster.kubeconfig("")
    kubeconfig["users"][0]["user"] = {"exec": {
        "apiVersion": credential["apiVersion"], "command": "sh", "interactiveMode": "Never",
        "args": ["-c", f"env >{tmp_path}/seen; echo '{json.dumps(credential)}'"]}}
    code, _, _ = cgi('{"type": "merge", "old": {}, "new": {}}', PATH_INFO="/v1/patch", HTTP_PROXY="http://127.0.0.1:1",
                     HTTP_AUTHORIZATION=f"Bearer {cluster.token}", GRAPNEL_CONFIG=write_config(tmp_path / "c", [LABEL]),
                     GRAPNEL_KUBECONFIG=write_config(tmp_path / "k", [kubeconfig]), PATH=os.environ["PATH"])
    assert code == 200 and "HTTP_" not in (tmp_path / "seen").read_text()
