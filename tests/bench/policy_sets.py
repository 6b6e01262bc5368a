"""What a review costs under whole sets of policies, as their authors wrote them."""
import json
import re

from harness.base import UPSTREAM
from harness.grapnel import write_config
from harness.suites import entries, pod_security_entries

from . import own_policies
from .measure import POD, Work, cpu_in_turns, memory_mb
from .reviews import ask, edited_pod

NAMES_THE_HOST = re.compile("host('s)?.namespace")
NEEDS_A_LOOKUP = re.compile(r"\b(resource|http|image|globalContext)\.[A-Z]|namespaceObject|namespaceSelector")


def kyverno_pod_security():
    return [entry["policy"][0] for entry in pod_security_entries()]


def gatekeeper_templates():
    """Each template with its first constraint."""
    first = {}
    for entry in entries("gatekeeper.jsonl"):
        first.setdefault(entry["policy"][0]["metadata"]["name"], entry["policy"][:2])
    return [document for pair in first.values() for document in pair]


def kyverno_without_lookups():
    policies = {document["metadata"]["name"]: document
                for entry in entries("kyverno-validate-*.jsonl") for document in entry["policy"]}
    return [policy for policy in policies.values() if not NEEDS_A_LOOKUP.search(json.dumps(policy))]


# The public set, ours in its place, the most CPU over nginx's, and the most private memory.
SETS = {"Kyverno's Pod Security": (kyverno_pod_security, lambda: own_policies.for_kyverno(16), 3.5, 8),
        "Gatekeeper's templates": (gatekeeper_templates, own_policies.for_gatekeeper, 6, 8),
        "Kyverno's, without lookups": (kyverno_without_lookups, lambda: own_policies.for_kyverno(100), 8, 12)}


def findings(server, body_file):
    """What the answer holds against the Pod, whatever the policies' actions are."""
    response = ask(server, "/validate", body_file)["response"]
    return json.dumps([response.get(key) for key in ("status", "warnings", "auditAnnotations")])


def check_answers(bench, server):
    on_host = edited_pod(bench, "on-host.json", lambda spec: spec.update(hostPID=True))
    assert not NAMES_THE_HOST.search(findings(server, POD))
    assert NAMES_THE_HOST.search(findings(server, on_host))


def policy_sets(bench):
    for index, (name, (public, own, most_cpu, most_memory)) in enumerate(SETS.items()):
        documents = public() if UPSTREAM else own()
        title = name if UPSTREAM else f"ours, for {name}"
        count = sum(document["kind"] != "ConstraintTemplate" for document in documents)
        server = bench.serve(write_config(bench.folder / f"set-{index}.yaml", documents))
        check_answers(bench, server)
        ours, floor = cpu_in_turns(bench, *(Work(s, "/validate", POD) for s in (server, bench.nginx)))
        bench.report.target(f"{title}: CPU over nginx's", ours / floor, most_cpu,
                            f"{ours:.1f} µs, nginx {floor:.1f}; {count} policies")
        bench.report.target("  private MB", memory_mb(server.pid, "RssAnon"), most_memory, "after that load")
