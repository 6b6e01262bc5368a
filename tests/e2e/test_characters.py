"""Any text that JSON can hold survives the YAML that grapnel sends and prints."""
import json

from harness.base import load_yaml
from harness.cluster import new
from harness.grapnel import on, rule, run
from harness.reviews import widget

CHARACTERS = [chr(code) for code in [*range(0xa1), 0x2028, 0x2029, 0xd7ff, 0xe000, 0xfeff, 0xfffd, 0xfffe, 0xffff,
                                     0x10000, 0x1f600, 0x1ffff, 0x10ffff]]
LOOKALIKES = ["", "null", "~", "<<", "=", "yes", "1e3", "0x1F", "1_000", "1:30", "2001-01-01", "---", "a\n---\nb\n"]
TEXTS = [form.format(c) for c in CHARACTERS for form in ("{}", "a {} b", "{0}a\n{0}\n")] + LOOKALIKES
LONG_KEYS = ["k" * 1023, "k" * 5000, "\x7f" * 166, "\x7f" * 200, "é" * 1100]
KEYS = {text: 1 for text in TEXTS + LONG_KEYS if "\0" not in text}
PAYLOAD = {"values": TEXTS, "keys": KEYS, "in a list": [{"a\0b": 1}], "numbers": [2**63 - 1, 1e21, 1e-7, -0.5]}
WIDGETS = on("widgets", group="shop.example.com")


def test_an_applied_object_is_stored_as_it_was_computed(cluster, namespace, install):
    child = new("shop.example.com/v1", "Widget", "copy", spec={"payload": "${object.spec.payload}"})
    setup = install(rule("copy", WIDGETS, match={"objectSelector": {"matchLabels": {"copy": "me"}}},
                         effects=[{"create": child}]))
    trigger = cluster.create(widget("w", namespace, {"payload": PAYLOAD}, labels={"copy": "me"}))
    assert [action["verb"] for action in setup.reconcile(trigger)["actions"]] == ["apply"]
    assert cluster.get(widget("copy", namespace))["spec"]["payload"] == PAYLOAD
    assert setup.reconcile(trigger)["actions"] == []


def test_what_try_prints_reads_back_the_same(config, tmp_path):
    (tmp_path / "w.json").write_text(json.dumps(widget(spec=PAYLOAD)))
    rules = config(rule("label", WIDGETS, {"labels": {"a": "b"}}))
    printed = run("try", "-c", rules, tmp_path / "w.json", "-o", "yaml").stdout
    assert load_yaml(printed)[0]["object"]["spec"] == PAYLOAD
    assert not set(printed) & set("\x85\u2028\u2029")  # line breaks in YAML 1.1, but not in 1.2


def test_the_configuration_that_manifests_prints_is_the_one_it_read(cluster, tmp_path):
    written = rule("default", WIDGETS, {"defaults": {"spec": {"values": TEXTS}}})
    (tmp_path / "rules.yaml").write_text(json.dumps(written))
    printed = run("manifests", "-c", tmp_path / "rules.yaml", "--image", "grapnel:test").stdout
    config_map, = (document for document in printed.split("\n---\n") if "\nkind: ConfigMap\n" in document)
    read = json.loads(cluster.kubectl("create", "--dry-run=client", "-o", "json", "-f", "-", stdin=config_map).stdout)
    assert load_yaml(read["data"]["config.yaml"]) == [written]
