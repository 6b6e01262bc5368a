"""The limits on what a rule may hold, make, look up and wait for. Each process here has a cap on memory and CPU."""
import contextlib
import json
import threading

import pytest

from harness.base import PATIENCE, eventually
from harness.client import Reply
from harness.cluster import new
from harness.grapnel import on, rule, run
from harness.reviews import review, widget

WIDGETS = on("widgets", group="shop.example.com")
JSON = {"Content-Type": "application/json"}


def with_variables(count):
    variables = [{"name": f"v{i}", "expression": f"variables.v{i - 1} + 1" if i else "0"} for i in range(count)]
    return rule("r", WIDGETS, variables=variables, validations=[{"expression": f"variables.v{count - 1} > 0"}])


def with_named_effects(count):
    return rule("r", WIDGETS, effects=[{"name": f"e{i}", "create": new("v1", "ConfigMap", f"c{i}")}
                                       for i in range(count)])


def try_widget(rules, spec, status):
    return run("try", "-c", rules, "-", stdin=json.dumps(widget(spec=spec)), status=status, capped=True)


@pytest.mark.parametrize("make, most, message", [(with_variables, 256, "at most 256 variables and lookups"),
                                                 (with_named_effects, 64, "at most 64 effects with names")])
def test_the_names_in_a_rule(config, make, most, message):
    assert "1 allowed" in try_widget(config(make(most)), {}, 0).stdout
    for count in most + 1, 5000:
        assert message in try_widget(config(make(count)), {}, 2).stderr


def test_children(config):
    child = new("v1", "ConfigMap", "c${item}", data={"text": "x" * 2000})
    rules = config(rule("r", WIDGETS, effects=[{"forEach": {"list": "spec.l", "as": "item"}, "create": child}]))
    assert try_widget(rules, {"l": list(range(1000))}, 0).stdout.count("would apply ConfigMap") == 1000
    said = try_widget(rules, {"l": list(range(200_000))}, 1).stdout
    assert "more than 1000 children for one object (--max-children)" in said and "would apply" not in said


@pytest.mark.parametrize("pattern, message", [
    (r"\w{0,1000}" * 65, "--max-cost"),  # RE2 would take many seconds to compile this one, or the next
    ("a?" * 90_000, "--max-cost"),
    (r"\pL{1000}", "failed"),
    ("a{65536}", "number too big"),
    ("b{1,65535}", "failed"),
    ("(" * 8 + "a" + "{1000})" * 8, "is too large"),
    ("(" + r"\pL" * 100 + "a{1000}){90}", "is too large"),
    (r"(?:(?:|){20}){20}\H\B", "--max-cost"),
    ("(" * 1001 + ")" * 1001, "too deeply nested"),
], ids=["ranges", "options", "classes", "count", "range", "nested", "copies", "backtracking", "depth"])
def test_a_pattern_from_a_request(config, pattern, message):
    rules = config(rule("r", WIDGETS, validations=[{"expression": "'a'.matches('^' + object.spec.pattern + '$')"}]))
    assert message in try_widget(rules, {"pattern": pattern}, 1).stdout


def test_a_long_repeat_that_fails_at_its_end_is_paid_for(config):
    rules = config(rule("r", WIDGETS, validations=[{"expression": r"!object.spec.text.matches(r'\S{20000}')"}]))
    assert "--max-cost" in try_widget(rules, {"text": ("a" * 19_999 + " ") * 50}, 1).stdout


def test_a_long_pattern_under_pcre2_reads_a_long_text_whole(config):
    """Pieces of it would end inside a character."""
    expression = "!object.spec.text.matches(r'" + "x" * 6000 + r"\R')"
    rules = config(rule("r", WIDGETS, validations=[{"expression": expression}]))
    assert "1 allowed" in try_widget(rules, {"text": "€" * 340_000}, 0).stdout


def test_the_depth_of_what_is_applied(serve, config):
    server = serve(config(rule("r", WIDGETS, {"apply": {"spec": {"copy": "${object.spec.deep}"}}}))).cap()

    def answer(depth):
        text = review(widget(spec={"deep": "NEST"})).replace('"NEST"', '{"a":' * depth + "1" + "}" * depth)
        return server.client.send("POST", "/mutate", text).json["response"]
    assert answer(50)["allowed"]
    assert "deep" in answer(9000)["status"]["message"]


def looking_up(**lookup):
    return rule("r", WIDGETS, validations=[{"expression": "lookups.c != null"}],
                lookups=[{"name": "c", "apiVersion": "v1", "kind": "ConfigMap", "watch": False, **lookup}])


@pytest.mark.parametrize("flags, size, room", [([], 1, 512), (["--lookup-cache=1Mi"], 100_000, 10)])
def test_the_cache_drops_the_lookup_that_was_used_longest_ago(install, proxy, flags, size, room):
    found = Reply(200, JSON, json.dumps(new("v1", "ConfigMap", "c", "shop", data={"a": "x" * size})).encode())
    proxy.fault = lambda request, _: found if "/configmaps/" in request.path else None
    server = install(looking_up(objectName="${object.metadata.name}"), via=proxy).start("--lookup-ttl=1h", *flags).cap()

    def count_fetches(*numbers):
        before = server.total("grapnel_lookups_total", result="miss")
        for number in numbers:
            assert server.client.send("POST", "/validate", review(widget(f"w{number}"))).json["response"]["allowed"]
        return server.total("grapnel_lookups_total", result="miss") - before
    assert count_fetches(*range(room), 0) == room
    assert count_fetches(room, 0, 2) == 1
    assert count_fetches(1) == 1


def send_at_once(server, cleanup, bodies):
    """Handshakes come first, so that all is sent well within one review's time."""
    connections = [cleanup.enter_context(contextlib.closing(server.client.connect())) for _ in bodies]
    for connection in connections:
        connection.connect()
    for connection, body in zip(connections, bodies):
        connection.request("POST", "/validate?timeout=30s", body, JSON)
    return connections


def test_reviews_that_wait_for_one_list_are_bounded(install, proxy, cleanup):
    server = install(looking_up(labelSelector="a"), via=proxy).start("--lane-threads=1", "--request-timeout=1h").cap()
    held = threading.Event()
    cleanup.callback(held.set)
    proxy.fault = lambda request, _: "/configmaps" in request.path and held.wait(PATIENCE) and None
    connections = send_at_once(server, cleanup, [review(widget())])
    eventually(lambda: any("/configmaps" in request.path for request in proxy.requests))

    connections += send_at_once(server, cleanup, [review(widget())] * 70)
    eventually(lambda: server.total("grapnel_http_requests_total", code="4xx") >= 5)
    held.set()
    replies = [(reply.status, json.load(reply)) for reply in (c.getresponse() for c in connections)]
    refused = [body["message"] for code, body in replies if code != 200]
    assert len(refused) in (5, 6) and all("--lane-threads" in message for message in refused)


def test_reviews_that_compute_for_long_are_bounded(serve, config, cleanup):
    slow = rule("r", WIDGETS, validations=[{"expression": "object.spec.l.all(a, object.spec.l.all(b, a + b >= 0))"}])
    server = serve(config(slow), "--lane-threads=1", "--max-cost=2000000000").cap()
    cleanup.callback(server.stop)  # it would answer all that it has begun
    hog = review(widget(spec={"l": list(range(60_000))}))  # so large that it goes straight to the pool

    send_at_once(server, cleanup, [hog] * 70)
    eventually(lambda: server.total("grapnel_http_requests_total", code="4xx") >= 5)
    refused = server.client.send("POST", "/validate", hog)
    assert refused.status == 429 and "--lane-threads" in refused.json["message"]
    assert server.client.send("POST", "/validate", review(widget(spec={"l": [1]}))).json["response"]["allowed"]
