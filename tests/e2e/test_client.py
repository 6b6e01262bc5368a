"""Credentials, and how the client takes an API server's refusals."""
import json
import os
import shutil
import subprocess
import time

import pytest
import yaml

from harness import pki
from harness.base import BINARY, clean_environment
from harness.cluster import b64, new
from harness.crds import INFRA
from harness.grapnel import handler, on, patch_of, rule, run
from harness.proxy import status
from harness.reviews import review, widget
from harness.socks import Socks

LOOKING_UP = rule("r", on("widgets", group="shop.example.com"), {"labels": {"a": "b"}},
                  match={"namespaceSelector": {"matchExpressions": [{"key": "x", "operator": "DoesNotExist"}]}})


@pytest.fixture
def sweep(config):
    return lambda *flags, **options: run("sweep", "-c", config(handler("npn")), *flags, **options)


@pytest.fixture
def kubeconfig(cluster, tmp_path):
    def write(user=None, path="kubeconfig", **cluster_fields):
        content = cluster.kubeconfig(cluster.token)
        content["users"][0]["user"] = user or content["users"][0]["user"]
        content["clusters"][0]["cluster"].update({k.replace("_", "-"): v for k, v in cluster_fields.items()})
        (tmp_path / path).parent.mkdir(exist_ok=True)
        (tmp_path / path).write_text(json.dumps(content))
        return tmp_path / path
    return write


def test_files_merge_and_paths_are_relative_to_their_file(cluster, sweep, tmp_path):
    for name in "ab":
        (tmp_path / name).mkdir()
    shutil.copy(cluster.ca, tmp_path / "a/ca.pem")
    pki.issue(tmp_path / "b", "me", cluster.authority, groups=["system:masters"])
    (tmp_path / "a/config").write_text(yaml.safe_dump({
        "current-context": "x",
        "clusters": [{"name": "c", "cluster": {"server": cluster.url + "/", "certificate-authority": "ca.pem"}}]}))
    (tmp_path / "b/config").write_text(yaml.safe_dump({
        "current-context": "loses", "clusters": [{"name": "c", "cluster": {"server": "loses"}}],
        "contexts": [{"name": "x", "context": {"cluster": "c", "user": "u"}}],
        "users": [{"name": "u", "user": {"client-certificate": "me.crt", "client-key": "../b/me.key"}}]}))
    files = f"{tmp_path}/a/config:{tmp_path}/absent:{tmp_path}/b/config"
    assert sweep(KUBECONFIG=files).stdout.startswith("0 objects")
    assert 'no context is named "y"' in sweep("--context=y", KUBECONFIG=files, status=2).stderr


def test_where_credentials_come_from(sweep, kubeconfig, tmp_path):
    assert "no cluster credentials" in sweep(status=2).stderr
    good, bad = kubeconfig(path=".kube/config"), kubeconfig({"token": "wrong"})
    sweep(HOME=tmp_path)
    assert "401" in sweep(HOME=tmp_path, KUBECONFIG=bad, status=1).stderr
    sweep("--kubeconfig", good, KUBECONFIG=bad)


def test_in_cluster_credentials(cluster, config, tmp_path):
    if subprocess.run(["unshare", "-rm", "true"], capture_output=True).returncode:
        pytest.skip("mount namespaces are not allowed here")
    (tmp_path / "token").write_text(cluster.token)
    script = ('mount -t tmpfs none /var/run && D=/var/run/secrets/kubernetes.io/serviceaccount && mkdir -p $D && '
              'cp "$1" "$2" $D && shift 2 && exec "$@"')
    done = subprocess.run(
        ["unshare", "-rm", "sh", "-c", script, "-", tmp_path / "token", cluster.ca, BINARY, "sweep", "-c",
         config(handler("npn"))], capture_output=True, text=True,
        env=clean_environment(KUBERNETES_SERVICE_HOST="127.0.0.1", KUBERNETES_SERVICE_PORT=cluster.port))
    assert done.stdout.startswith("0 objects") and done.returncode == 0, done.stderr


def test_the_server_is_verified(cluster, sweep, kubeconfig, tmp_path):
    stranger = b64(pki.issue(tmp_path, "stranger")[0].read_bytes())
    assert "certificate" in sweep(KUBECONFIG=kubeconfig(certificate_authority_data=stranger), status=1).stderr
    by_name = f"https://localhost:{cluster.port}"
    assert "certificate" in sweep(KUBECONFIG=kubeconfig(server=by_name), status=1).stderr
    sweep(KUBECONFIG=kubeconfig(server=by_name, tls_server_name="127.0.0.1"))
    sweep(KUBECONFIG=kubeconfig(certificate_authority_data="", insecure_skip_tls_verify=True))


@pytest.mark.parametrize("proxy_url, variables, is_used", [
    ("socks5://{}", {}, True), ("SOCKS5://ada:secret@{}", {}, True), ("socks5h://{}", {}, True),
    ("socks5://{}", {"no_proxy": "*"}, True), ("", {"HTTPS_PROXY": "socks5://{}"}, True),
    ("", {"https_proxy": "socks5://{}"}, True), ("", {"ALL_PROXY": "socks5://{}"}, True),
    ("", {"HTTPS_PROXY": "socks5://{}", "NO_PROXY": "*"}, False), ("", {"http_proxy": "socks5://{}"}, False)])
def test_a_socks_proxy_resolves_the_servers_name(cluster, sweep, kubeconfig, cleanup, proxy_url, variables, is_used):
    """libcurl takes any name under localhost for loopback, so no name server is asked even if this fails."""
    socks = Socks(cluster.port)
    cleanup.callback(socks.close)
    inherited = {name: "" for name in os.environ if name.lower().endswith("_proxy")}
    path = kubeconfig(server=f"https://api.localhost:{cluster.port}", tls_server_name="127.0.0.1",
                      proxy_url=proxy_url.format(socks.address))
    sweep(KUBECONFIG=path, **{**inherited, **{name: url.format(socks.address) for name, url in variables.items()}})
    assert set(socks.destinations) == ({"api.localhost"} if is_used else set())


def test_impersonation_is_not_dropped(cluster, sweep, kubeconfig):
    assert 'User "ada" cannot list' in sweep(KUBECONFIG=kubeconfig({"token": cluster.token, "as": "ada"}),
                                             status=1).stderr


def test_an_exec_plugin_runs_once(cluster, sweep, kubeconfig, tmp_path):
    plugin = tmp_path / "plugin"
    plugin.write_text(f'#!/bin/sh\necho "$KUBERNETES_EXEC_INFO" >>{tmp_path}/calls\n'
                      'printf \'{"kind": "ExecCredential", "status": {"token": "%s"}}\' "$1$REST"\n')
    plugin.chmod(0o755)
    how = {"apiVersion": "client.authentication.k8s.io/v1", "command": "./plugin", "args": [cluster.token[:5]],
           "env": [{"name": "REST", "value": cluster.token[5:]}], "provideClusterInfo": True}
    sweep(KUBECONFIG=kubeconfig({"exec": how}))
    assert json.loads((tmp_path / "calls").read_text())["spec"]["cluster"]["server"] == cluster.url
    assert "argument 1 is not a string" in sweep(KUBECONFIG=kubeconfig({"exec": {**how, "args": [1]}}), status=1).stderr
    missing = kubeconfig({"exec": {"command": "no-such-plugin", "installHint": "Get it there."}})
    assert "No such file or directory. Get it there." in sweep(KUBECONFIG=missing, status=1).stderr


def test_a_plugins_failure_is_seen_under_a_parent_that_ignores_children(kubeconfig, config):
    failing = kubeconfig({"exec": {"apiVersion": "client.authentication.k8s.io/v1", "command": "false"}})
    sweep = BINARY, "sweep", "-c", config(handler("cnr", reconcile=True))
    done = subprocess.run(["env", "--ignore-signal=CHLD", *sweep],
                          capture_output=True, text=True, env=clean_environment(KUBECONFIG=failing))
    assert "exited with status 1" in done.stderr


def test_a_token_file_rotates_and_connections_are_kept(cluster, proxy, namespace, serve, config, kubeconfig, tmp_path):
    (tmp_path / "token").write_text("expired\n")
    server = serve(config(LOOKING_UP), "--lookup-ttl=0", "--lane-threads=1", "--log-level=debug",
                   "--kubeconfig", kubeconfig({"tokenFile": "token"}, server=proxy.url))
    text = review(widget("w", namespace))
    assert "401" in server.client.send("POST", "/mutate", text).json["response"]["status"]["message"]
    (tmp_path / "token").write_text(cluster.token + "\n")
    for _ in range(3):
        assert patch_of(server.client.send("POST", "/mutate", text).json)
    peers = [request.peer for request in proxy.seen("GET", f"/namespaces/{namespace}")]
    assert len(peers) >= 3 and len(set(peers)) == 1
    assert cluster.token not in server.log


def test_a_rewritten_kubeconfig_brings_new_credentials_but_no_other_server(
        cluster, proxy, namespace, serve, config, kubeconfig):
    server = serve(config(LOOKING_UP), "--kubeconfig", kubeconfig({"token": "expired"}))

    def allowed():
        return server.client.send("POST", "/mutate", review(widget("w", namespace))).json["response"]["allowed"]
    assert not allowed()
    kubeconfig(server=proxy.url)
    assert not allowed() and not proxy.requests
    kubeconfig()
    assert allowed()


def test_a_stalled_lookup_holds_up_no_other_review(proxy, namespace, serve, config, kubeconfig):
    server = serve(config(LOOKING_UP), "--threads=1", "--kubeconfig", kubeconfig(server=proxy.url))
    answers = []

    def meanwhile(request, _):
        answers.append(server.client.send("POST", "/mutate", review(widget(), resource="others")).status)
    proxy.fault = meanwhile
    assert patch_of(server.client.send("POST", "/mutate", review(widget("w", namespace))).json)
    assert set(answers) == {200}


def test_throttling_is_waited_out(proxy, sweep, kubeconfig):
    times = []

    def throttle(request, _):
        if "ocimachines" in request.path:
            times.append(time.monotonic())
            return status(429, {"Retry-After": "1"}) if len(times) == 1 else None
    proxy.fault = throttle
    sweep(KUBECONFIG=kubeconfig(server=proxy.url))
    assert len(times) == 2 and times[1] - times[0] >= 1


def test_every_call_has_a_deadline(proxy, sweep, kubeconfig):
    proxy.fault = lambda *_: proxy.stall()
    assert "no reply in time" in sweep("--request-timeout=200ms", KUBECONFIG=kubeconfig(server=proxy.url),
                                       status=1).stderr


def test_lists_are_paged_and_survive_an_expired_token(cluster, proxy, namespace, sweep, kubeconfig):
    for i in range(5):
        cluster.create(new(f"{INFRA}/v1beta2", "OCIMachine", f"m{i}", namespace, spec={}))
    expired = []

    def small_pages(request, _):
        request.path = request.path.replace("limit=2500", "limit=2")
        if "continue=" in request.path and not expired:
            expired.append(request)
            return status(410, metadata={"continue": request.path.split("continue=")[1]})
    proxy.fault = small_pages
    assert sweep(KUBECONFIG=kubeconfig(server=proxy.url)).stdout == "5 objects, 0 writes, 0 failed\n"
    assert len(proxy.seen("GET", "limit=2")) == 4
