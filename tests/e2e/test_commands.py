"""The commands that need no cluster."""
import json
import re
import subprocess

import pytest
import yaml
from cryptography import x509
from cryptography.hazmat.primitives.asymmetric import ed25519

from harness import pki
from harness.base import ROOT, load_yaml
from harness.grapnel import handler, on, rule, run
from harness.reviews import recorded

RULE = """\
apiVersion: grapnel/v1
kind: Rule
metadata: {name: team}
spec:
  matchConstraints:
    resourceRules:
    - {apiGroups: [""], apiVersions: [v1], resources: [pods], operations: [CREATE]}
  mutations:
  - labels: {team: platform}
  - annotations: {note: "café"}
"""


def test_every_command_has_help_and_is_documented():
    names = re.findall(r"^  (\w+)", run("--help").stdout.split("Commands:")[1].split("Handlers:")[0], re.M)
    manual = (ROOT / "docs/reference/commands.md").read_text() + (ROOT / "docs/reference/limits.md").read_text()
    assert {"serve", "check", "review", "patch", "reconcile", "sweep", "certs", "manifests"} <= set(names)
    for name in names:
        text = run(name, "--help").stdout
        assert text.startswith(f"Usage: grapnel {name} ") and f"`{name}" in manual
        assert [flag for flag in re.findall(r"^  ... (--[\w-]+)", text, re.M) if flag not in manual] == []
    assert re.fullmatch(r"grapnel \d+\.\d+\.\d+\n", run("--version").stdout)


@pytest.mark.parametrize("words, message", [
    ("", "Usage:"),
    ("chekc", "did you mean check?"),
    ("check", "--config PATH is required"),
    ("check --confg x", "did you mean --config?"),
    ("check -c", "-c needs a value"),
    ("check -c absent.yaml", "absent.yaml: No such file"),
    ("check -c x y", 'unexpected argument "y"'),
    ("serve -c x --tls-dir x --resync 5", "--resync must be a duration"),
    ("serve -c x --tls-dir x --queue-length 2000000", "from 1 to 1000000"),
    ("patch diff a", "expected diff|apply A B"),
    ("patch --type strategic diff a b", "must be json|merge"),
    ("manifests -c x --url http://a", "must start with https://"),
    ("certs --dir x --host a,b", "neither a DNS name nor an IP"),
])
def test_bad_usage(words, message, tmp_path):
    done = run(*words.split(), status=2, cwd=tmp_path)
    assert message in done.stderr and not done.stdout and not list(tmp_path.iterdir())


def test_flags_come_from_the_environment_unless_given(tmp_path):
    (tmp_path / "a.yaml").write_text(RULE)
    assert run("check", GRAPNEL_CONFIG=tmp_path).stdout == "ok: 0 handlers, 1 rule\n"
    run("check", "-c", tmp_path, GRAPNEL_CONFIG="absent")


@pytest.mark.parametrize("old, new, message", [
    ("mutations:", "mutatons:", '8: unknown field "mutatons"; did you mean "mutations"?'),
    ("grapnel/v1", "grapnel/v2", '1: unknown value "grapnel/v2"; did you mean "grapnel/v1"?'),
    ("name: team", "name: Team", '3: "Team" cannot be a name'),
    ("[CREATE]", "[create]", '7: unknown value "create"; did you mean "CREATE"?'),
    ("[pods]", "[Pod]", '7: "Pod" is not a resource'),
    ("[pods]", "pods", "7: resources must be a list"),
    ('[""]', "[apps/v1]", '7: "apps/v1" is not an API group'),
    ("platform", "1.10", "9: team must be a string, not a number; put it in quotes"),
    ("platform", "a b", '9: "a b" cannot be the value of label team'),
    ("  - annotations", "    annotations", "9: each mutation does exactly one thing"),
    ("labels: {team: platform}", "jsonPatch: [{op: add, path: a, value: 1}]", "9: path: a JSON pointer"),
    ("labels: {team: platform}", "listItem: {list: 'a[0]', item: x}", '9: "a[0]" is not a path'),
    ("labels: {team: platform}", "listItem: {list: a, key: name, item: {x: 1}}", "9: the item has no name"),
    ("  - annotations", "  mutations:\n  - annotations", "10: the key mutations is repeated"),
    ("  mutations", "\tmutations", "8: found character that cannot start any token; indent with spaces"),
    ("kind: Rule", "kind: Handler", '3: unknown handler "team"'),
])
def test_a_mistake_names_its_line(tmp_path, old, new, message):
    (tmp_path / "r.yaml").write_text(RULE.replace(old, new))
    assert f"r.yaml:{message}" in run("check", "-c", tmp_path / "r.yaml", status=2).stderr


@pytest.mark.parametrize("document, warning", [
    (rule("r", on("pods", operations=["DELETE"]), {"labels": {"a": "b"}}), "a DELETE cannot be mutated"),
    (rule("r", on("deployments", group="apps"), {"mergePatch": {"spec": {"replicas": 5}}}), "/scale"),
    (rule("r", on("pods"), {"labels": {"a": "b"}},
          match={"namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": "kube-system"}}}), "is exempt"),
])
def test_traps_are_warned_of(config, document, warning):
    assert re.search(rf"config.yaml:\d+: warning: .*{warning}", run("check", "-c", config(document)).stderr)


def test_every_mistake_is_reported_at_once(tmp_path):
    (tmp_path / "a.yaml").write_text(RULE.replace("[CREATE]", "[MAKE]").replace("labels", "lables") + "---\n" + RULE)
    (tmp_path / "b.yml").write_text("[")
    lines = run("check", "-c", ".", status=2, cwd=tmp_path).stderr.splitlines()
    assert sorted(line.split(": ")[0] for line in lines) == ["./a.yaml:14", "./a.yaml:7", "./a.yaml:9", "./b.yml:2"]


@pytest.mark.parametrize("saved", [
    RULE.replace("\n", "\r\n").encode(), RULE.encode("utf-8-sig"), RULE.encode("utf-16"),
    f"---\n# a comment\n---\n{RULE}...\n".encode(), RULE.rstrip().encode(),
    json.dumps(yaml.safe_load(RULE), indent="\t").encode(),
], ids=["crlf", "bom", "utf-16", "empty-documents", "no-final-newline", "json"])
def test_a_file_as_people_save_it(tmp_path, saved):
    answers = set()
    for content in RULE.encode(), saved:
        (tmp_path / "r.yaml").write_bytes(content)
        answers.add(run("review", "-c", tmp_path, "mutate", "-", stdin=recorded("pod-create-mutating")).stdout)
    assert len(answers) == 1 and "JSONPatch" in answers.pop()


@pytest.mark.parametrize("kind", ["json", "merge"])
def test_patch_round_trip(tmp_path, kind):
    target = {"n": 2**63 - 1, "l": [1, 3], "o": {"k": "v"}}
    (tmp_path / "a").write_text("'n': 1\nl: [1, 2, 3]\ngone: yes\n")
    patch = run("patch", "diff", "--type", kind, tmp_path / "a", "-", stdin=json.dumps(target)).stdout
    assert json.loads(run("patch", "apply", "--type", kind, tmp_path / "a", "-", stdin=patch).stdout) == target


def test_patch_failures(tmp_path):
    (tmp_path / "a").write_text("{}")
    assert "operation 1 (remove /x)" in run("patch", "apply", tmp_path / "a", "-", status=1,
                                            stdin='[{"op": "remove", "path": "/x"}]').stderr
    assert "cannot set a value to null" in run("patch", "diff", "--type=merge", tmp_path / "a", "-", status=1,
                                               stdin='{"x": null}').stderr


def test_certs_signs_with_an_ed25519_ca(tmp_path):
    key = ed25519.Ed25519PrivateKey.generate()
    ca = pki.issue(tmp_path, "ca", days=3650, key=key)[0].read_text()
    run("certs", "--dir", tmp_path, "--host", "127.0.0.1")
    served = x509.load_pem_x509_certificate((tmp_path / "tls.crt").read_bytes())
    key.public_key().verify(served.signature, served.tbs_certificate_bytes)
    assert (tmp_path / "ca.crt").read_text() == ca


def test_certs_renews_only_what_needs_it(tmp_path):
    def files(*hosts):
        run("certs", "--dir", tmp_path / "d", "--host", *hosts)
        return {path.name: path.read_text() for path in (tmp_path / "d").iterdir()}
    first = files("a.example", "::1")
    assert set(first) == {"ca.crt", "ca.key", "tls.crt", "tls.key"}
    assert {(tmp_path / "d" / name).stat().st_mode & 0o777 for name in ("ca.key", "tls.key")} == {0o600}
    assert files("a.example") == first
    wider = files("b.example")
    assert wider["ca.crt"] == first["ca.crt"] and wider["tls.crt"] != first["tls.crt"]

    old_ca = pki.issue(tmp_path / "d", "ca", days=1)[0].read_text()
    renewed = files("b.example")
    assert renewed["ca.crt"].count("BEGIN") == 2 and renewed["ca.crt"].endswith(old_ca)

    (tmp_path / "d/ca.key").unlink()
    assert "restore it" in run("certs", "--dir", tmp_path / "d", "--host", "a", status=2).stderr
    assert (tmp_path / "d/ca.crt").read_text() == renewed["ca.crt"]


def test_manifests_ask_for_no_more_than_is_needed(config):
    def printed(*documents):
        objects = load_yaml(run("manifests", "-c", config(*documents), "--url", "https://a.example/").stdout)
        rights = next(o for o in objects if o["kind"] == "ClusterRole")["rules"]
        return rights, {w["clientConfig"]["url"]: w for o in objects for w in o.get("webhooks", [])}
    selector = {"matchLabels": {"a": "b"}}
    rights, webhooks = printed(rule("r", on("pods"), {"labels": {"a": "b"}}, match={"objectSelector": selector}))
    assert not rights and list(webhooks) == ["https://a.example/mutate/fail"]
    webhook, = webhooks.values()
    assert (webhook["objectSelector"], webhook["reinvocationPolicy"]) == (selector, "IfNeeded")

    rights, webhooks = printed(handler("npn", reconcile=False))
    assert not rights and list(webhooks) == ["https://a.example/validate/fail"]
    rights, webhooks = printed(handler("npn", admission=False))
    webhook, = webhooks.values()
    assert (webhook["failurePolicy"], webhook["sideEffects"]) == ("Ignore", "NoneOnDryRun")
    assert [r["verbs"] for r in rights if "secrets" in r["resources"]] == [["get"]]


@pytest.mark.parametrize("path, line", [("src/json/a.c", "#include <grapnel/kube/client.h>"),
                                        ("src/handlers/a/a.c", '#include "../b/b.h"')])
def test_the_layer_check_catches_a_wrong_include(tmp_path, path, line):
    (tmp_path / "include").mkdir()
    (tmp_path / path).parent.mkdir(parents=True)
    (tmp_path / path).write_text(line + "\n")
    done = subprocess.run([ROOT / "scripts/check-layers.sh", tmp_path], capture_output=True, text=True)
    assert done.returncode == 1 and done.stdout.startswith(f"{path}:1: ")
