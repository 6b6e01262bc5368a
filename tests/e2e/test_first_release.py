"""What worked with release 0.1.0 still works, and what it stored still opens. Its side is in data/first-release."""
import base64
import contextlib
import json
import re
import ssl

import pytest

from harness.base import DATA, eventually, load_yaml
from harness.client import Client
from harness.cluster import ApiError, new
from harness.first_certificates import certificate_files
from harness.grapnel import on, rule, run
from harness.kubelet import InCluster, can_unshare
from harness.reviews import recorded, widget

FIRST = DATA / "first-release"


def lines(name):
    return (FIRST / name).read_text().splitlines()


def stored_objects():
    objects = [json.loads(line) for line in lines("stored.jsonl")]
    secret, = (obj for obj in objects if obj["kind"] == "Secret")
    secret["data"] = {name: base64.b64encode(text.encode()).decode() for name, text in certificate_files().items()}
    return objects


def test_each_flag_is_there_with_its_default():
    helps = {}
    for line in lines("flags.txt"):
        flag, default, commands = re.fullmatch(r"((?:-\w, )?--[\w-]+) ?(.*): (.*)", line).groups()
        for command in commands.split():
            if command not in helps:
                helps[command] = run(command, "--help").stdout
            found = re.search(rf"^ +(-\w, )?{flag} .*", helps[command], re.M)
            assert found, f"{command} {flag}"
            if default and flag != "--image":  # which is named after the release
                assert f"(default {default})" in found[0]


def test_each_command_ends_as_it_did():
    for case in map(json.loads, lines("commands.jsonl")):
        done = run(*case["words"], stdin=case.get("stdin", ""), status=None, cwd=FIRST, **case.get("env", {}))
        assert done.returncode == case["status"], done
        if "stdout" in case:
            assert re.sub(r',"auditAnnotations":{"mutated-by":"[^"]*"}', "", done.stdout) == case["stdout"], done


def test_its_examples_pass_all_their_cases():
    done = run("test", FIRST / "examples", FIRST / "patterns.yaml")
    assert done.stdout.endswith("\n22 passed, 0 failed\n")


def test_a_lookup_in_the_namespace_star_loads_with_a_warning(config):
    lookup = {"name": "all", "apiVersion": "v1", "kind": "ConfigMap", "namespace": "*", "labelSelector": {}}
    looks_up = rule("r", on("pods"), lookups=[lookup], validations=[{"expression": "size(lookups.all) == 0"}])
    assert "use allNamespaces: true" in run("check", "-c", config(looks_up)).stderr


def test_its_certificates_are_kept_and_served_from_a_folder(serve, tmp_path):
    folder = tmp_path / "tls"
    folder.mkdir()
    for name, text in certificate_files().items():
        (folder / name).write_text(text)
    run("certs", "--dir", folder, "--host", "first.first-system.svc")
    assert {path.name: path.read_text() for path in folder.iterdir()} == certificate_files()

    run("certs", "--dir", folder, "--host", "127.0.0.1")
    assert (folder / "ca.crt").read_text() == certificate_files()["ca.crt"]
    assert serve(FIRST / "patterns.yaml").client.send("GET", "/healthz").status == 200


def store_again(cluster, objects):
    """Each as it was, with its managers. A uid cannot be chosen, so each mention of one gets the new one."""
    uids = {}
    for recorded_object in objects:
        text = json.dumps(recorded_object)
        for old, renewed in uids.items():
            text = text.replace(old, renewed)
        obj = json.loads(text)
        old = obj["metadata"].pop("uid")
        del obj["metadata"]["resourceVersion"]

        made = cluster.create(obj)
        uids[old] = made["metadata"]["uid"]
        if obj["kind"] == "Widget":
            cluster.set_status(made, **obj["status"])
        if "managedFields" in obj["metadata"]:
            cluster.set_metadata(made, managedFields=obj["metadata"]["managedFields"])


def children(cluster):
    return {child["metadata"]["name"]: child for namespace in ("first-shop", "first-far")
            for child in cluster.list("v1", "ConfigMap", namespace)}


def trigger(name, size=1):
    return widget(name, "first-shop", {"size": size}, labels={"wanted": "yes"})


@pytest.fixture
def left_behind(cluster, tmp_path, cleanup):
    """The cluster as 0.1.0 left it. While no replica ran, one trigger was deleted and one stopped matching."""
    for name in "first-system", "first-shop", "first-far":
        cluster.create(new("v1", "Namespace", name))
    store_again(cluster, stored_objects())
    cluster.delete(trigger("deleted"))
    cluster.set_metadata(trigger("unwanted"), labels=None)

    setup = cleanup.enter_context(contextlib.closing(InCluster(cluster, tmp_path, [])))
    setup.config, setup.naming = FIRST / "rules.yaml", ("--name", "first", "--namespace", "first-system")
    setup.namespace, setup.objects = "first-system", load_yaml((FIRST / "install.yaml").read_text())
    cluster.kubectl("apply", "-f", FIRST / "install.yaml")
    cluster.wait_for_right("system:serviceaccount:first-system:first", setup.stored("ClusterRole")["rules"][0])
    return setup


def check_stored_objects(cluster, before):
    kept = {"kept-near", "kept-far", "kept-once"}
    left_to_the_collector = {"deleted-near", "deleted-once"}  # which does not run here
    eventually(lambda: set(children(cluster)) - left_to_the_collector == kept)
    for name in kept:
        eventually(lambda: "grapnel/child" in children(cluster)[name]["metadata"]["annotations"])
        then, now = before[name], children(cluster)[name]
        assert (now["metadata"]["uid"], now["data"]) == (then["metadata"]["uid"], then["data"])
        assert now["metadata"].get("ownerReferences") == then["metadata"].get("ownerReferences")


def check_registrations(cluster):
    """With no sweep due, only the webhooks can have caused any of this."""
    assert cluster.create(trigger("fresh"))["metadata"]["labels"]["team"] == "first-shop"
    with pytest.raises(ApiError, match="validate-fail.first.grapnel.* it is too large"):
        cluster.create(trigger("big", 10))
    eventually(lambda: {"fresh-near", "fresh-far", "fresh-once"} < set(children(cluster)))

    cluster.patch(trigger("kept"), {"spec": {"size": 2}})
    eventually(lambda: [children(cluster)[f"kept-{end}"]["data"]["size"] for end in ("near", "far", "once")]
               == ["2", "2", "1"])
    cluster.delete(children(cluster)["kept-far"])
    eventually(lambda: "kept-far" in children(cluster))
    cluster.set_metadata(new("v1", "Node", "first-node"), labels={"c": "d"})
    resource = new("node.katalyst.kubewharf.io/v1alpha1", "CustomNodeResource", "first-node")
    eventually(lambda: cluster.get(resource)["metadata"]["labels"] == {"a": "b", "c": "d"})


def check_routes_and_metrics(replica):
    client = Client(f"https://{replica.address}")
    client.context = ssl.create_default_context(cadata=certificate_files()["ca.crt"])
    client.context.check_hostname = False  # nothing resolves the Service's name here
    series = {name for name in lines("metrics.txt") if not name.startswith("grapnel_build_info")}
    for method, path, status in map(str.split, lines("routes.txt")):
        body = recorded("pod-create-mutating") if method == "POST" else None
        assert client.send(method, path, body).status == int(status), path

    # Which requests a server makes, and how they end, is no promise.
    def without_requests(names):
        return {re.sub(r'="\w+"', "", name) if name.startswith("grapnel_kube_requests") else name for name in names}
    assert without_requests(series) - without_requests(replica.metrics()) == set()
    assert replica.total("grapnel_build_info") == 1


@pytest.mark.skipif(not can_unshare(), reason="user namespaces are turned off here")
def test_todays_program_carries_on_in_its_install(cluster, left_behind):
    before = children(cluster)
    assert len(before) == 9
    replica = left_behind.start().wait_until_ready()
    eventually(lambda: left_behind.bundles() == {certificate_files()["ca.crt"]})
    cluster.wait_for_registrations()

    check_stored_objects(cluster, before)
    check_registrations(cluster)
    check_routes_and_metrics(replica)
    assert left_behind.secret() == certificate_files()

    left_behind.replicas.remove(replica)
    replica.finish()
    left_behind.run("uninstall")
    assert [obj["kind"] for obj in left_behind.objects if cluster.get(obj)] == ["Namespace"]
