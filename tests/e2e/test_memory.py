"""Memory that large work took goes back to the kernel, whichever thread did it. The benchmark has the targets."""
import contextlib
import json
import re
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from harness import web
from harness.base import eventually, free_port
from harness.cluster import new
from harness.grapnel import is_sanitized, on, rule, run
from harness.reviews import review, widget

pytestmark = pytest.mark.skipif(is_sanitized(), reason="a sanitizer has its own malloc")

WIDGETS = on("widgets", group="shop.example.com")
READS_ALL = rule("reads-all", WIDGETS, {"labels": {"same": "${object == oldObject}"}})
KEPT_MB = 16  # for code that has been paged in, open connections, and the part of each stack that stays


def filled_with(item, size=1_400_000):
    return "[" + ",".join([item] * (size // (len(item) + 1))) + "]"


SHAPES = {
    "objects": filled_with("{}"),
    "chains": filled_with("[" * 100 + "]" * 100),
    "strewn": filled_with("[" + "{}," * 150 + ",".join(json.dumps("x" * n) for n in range(24, 136, 16)) + "]"),
    "deep": '{"a":' * 9990 + "1" + "}" * 9990,
}


def megabytes(server, field):
    return int(re.search(rf"{field}:\s*(\d+) kB", Path(f"/proc/{server.pid}/status").read_text())[1]) / 1024


@contextlib.contextmanager
def memory_comes_back(server):
    before = megabytes(server, "VmRSS")
    yield

    def is_back():
        assert megabytes(server, "VmRSS") < before + KEPT_MB
        return True
    eventually(is_back)


def send_in_turn(front, path, shape, count=8, namespace="shop"):
    """Each on a connection of its own, so that they come to different threads."""
    text = review(widget(namespace=namespace, spec={"l": "SHAPE"})).replace('"SHAPE"', shape)
    callers = [front.caller() for _ in range(count)]
    for caller in callers:
        assert caller.send("POST", path, text).json["response"]["allowed"]
    front.open_connections = callers  # an API server does not hang up either


@pytest.mark.parametrize("path, shape", [("/mutate", "objects"), ("/observe", "objects"), ("/mutate", "chains"),
                                         ("/mutate", "strewn")])
def test_large_reviews(serve, config, path, shape):
    server = serve(config(READS_ALL), "--threads=8")
    with memory_comes_back(server):
        send_in_turn(server, path, SHAPES[shape], count=1)
        peak_of_one = megabytes(server, "VmHWM")
        send_in_turn(server, path, SHAPES[shape])
    assert megabytes(server, "VmHWM") < 2 * peak_of_one


def test_middling_reviews_on_many_threads(serve, config):
    server = serve(config(READS_ALL), "--threads=16")
    with memory_comes_back(server):
        send_in_turn(server, "/observe", filled_with("{}", 150_000), count=32)


def test_the_stack_that_deep_values_took(serve, config):
    server = serve(config(READS_ALL), "--threads=16")
    with memory_comes_back(server):
        send_in_turn(server, "/mutate", SHAPES["deep"], count=32)


def test_what_expressions_allocate(serve, config):
    doubling = "object.spec.l.map(text, text + text + text + text).size() > 0"
    server = serve(config(rule("r", WIDGETS, validations=[{"expression": doubling}])), "--threads=16")
    with memory_comes_back(server):
        send_in_turn(server, "/validate", filled_with(json.dumps("x" * 1000)), count=32)


def test_under_fastcgi(config, cleanup):
    folder = Path(cleanup.enter_context(tempfile.TemporaryDirectory(prefix="grapnel-")))  # a socket's path is short
    run("certs", "--dir", folder / "tls", "--host", "127.0.0.1")
    (folder / "clients.crt").write_text((folder / "tls/ca.crt").read_text())
    server = web.responder(folder, config(READS_ALL), "--threads=8")
    cleanup.callback(server.finish)
    front = web.nginx(folder, free_port())
    cleanup.callback(front.stop)
    with memory_comes_back(server), ThreadPoolExecutor(4) as pool:  # threads start only when requests overlap
        list(pool.map(lambda _: send_in_turn(front, "/mutate", filled_with("{}", 300_000), count=2), range(4)))
        send_in_turn(front, "/mutate", SHAPES["objects"], count=4)


def test_a_large_lookup_leaves_the_cache(install, cluster, namespace):
    cluster.create(widget("large", namespace, {"l": [{}] * 330_000}))
    lookup = {"name": "large", "apiVersion": "shop.example.com/v1", "kind": "Widget", "objectName": "large"}
    server = install(rule("r", WIDGETS, {"labels": {"size": "${string(size(lookups.large.spec.l))}"}},
                          lookups=[lookup])).start()
    with memory_comes_back(server):
        send_in_turn(server, "/mutate", "[]", count=1, namespace=namespace)


def test_passes_over_large_objects(install, cluster, namespace):
    child = new("v1", "ConfigMap", "${object.metadata.name}", data={"size": "${string(size(object.spec.l))}"})
    server = install(rule("r", WIDGETS, effects=[{"create": child}])).serve("--resync=0", "--backoff=50ms")
    with memory_comes_back(server):
        for i in range(4):
            cluster.create(widget(f"w{i}", namespace, {"l": [{}] * 200_000}))
        eventually(lambda: len(cluster.list("v1", "ConfigMap", namespace)) >= 4)


def test_a_load_keeps_nothing_of_variables_that_are_not_constant(serve, config):
    def resident(count):
        variables = [{"name": "v", "expression": f"lists.range({count}).map(i, [i]).size() + size(object.spec)"}]
        rules = [rule(f"r{i}", on("widgets"), variables=variables, validations=[{"expression": "variables.v > 0"}])
                 for i in range(200)]
        return megabytes(serve(config(*rules)), "VmRSS")
    assert resident(1000) < resident(1) + 5
