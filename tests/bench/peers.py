"""grapnel beside the programs that do the same work: Kyverno's CLI, and the API server's own policies."""
import collections
import json
import re
import resource
import shutil
import statistics
import subprocess
import time

import yaml

from harness.base import BINARY, UPSTREAM, clean_environment, eventually
from harness.cluster import ApiError, new
from harness.grapnel import Install
from harness.policies import PODS, binding, in_tree
from harness.suites import pod_security_entries

from . import pod_checks
from .cluster import only_in, start_cluster
from .measure import POD, interleaved


def write_kyverno_test(folder, entry):
    """Returns the number of cases. Chainsaw's are left out, since Kyverno runs those in a cluster."""
    policy, = entry["policy"]
    cases = [case for case in entry["cases"] if case["from"] == "kyverno-test"]
    names = collections.defaultdict(list)
    for case in cases:
        names[case["object"]["kind"], case["result"]].append(case["object"]["metadata"]["name"])
    test = new("cli.kyverno.io/v1alpha1", "Test", policy["metadata"]["name"],
               policies=["policy.yaml"], resources=["resource.yaml"],
               results=[{"policy": policy["metadata"]["name"], "isValidatingPolicy": True, "kind": kind,
                         "resources": resources, "result": result} for (kind, result), resources in names.items()])

    folder.mkdir(parents=True)
    (folder / "policy.yaml").write_text(yaml.safe_dump(policy))
    (folder / "resource.yaml").write_text(yaml.safe_dump_all(case["object"] for case in cases))
    (folder / "kyverno-test.yaml").write_text(yaml.safe_dump(test))
    return len(cases)


def children_cpu_s():
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def cpu_to_pass(argv, passed_line, cases):
    before = children_cpu_s()
    done = subprocess.run(argv, capture_output=True, encoding="utf-8", env=clean_environment())
    spent = children_cpu_s() - before
    assert done.returncode == 0, done.stdout[-3000:] + done.stderr[-3000:]
    passed = len(re.findall(passed_line, done.stdout, re.M))
    assert passed == cases, f"{argv[0]} passed {passed} of {cases} cases"
    return spent


def kyverno_cli(bench):
    name = "test: percent of the CPU of Kyverno's CLI"
    if not UPSTREAM:
        return bench.report.figure(name, "skipped: Kyverno's tests come from GRAPNEL_UPSTREAM_DATA, which is not set")
    if not shutil.which("kyverno"):
        return bench.report.figure(name, "skipped: kyverno is not on PATH, and installing it needs micromamba or conda")

    folder = bench.folder / "tests"
    counts = [write_kyverno_test(folder / entry["name"], entry) for entry in pod_security_entries()]
    assert counts, f"{UPSTREAM} has no Pod Security policies"
    cases = sum(counts)

    ours = statistics.median(cpu_to_pass([BINARY, "test", folder], r"^ok ", cases) for _ in range(bench.rounds))
    # This takes long enough for one run to be steady. Its own total is more than the cases, since each controller
    # also gets an "Excluded" row for not being a Pod.
    theirs = cpu_to_pass(["kyverno", "test", folder], r"│ Pass +│ Ok ", cases)
    bench.report.target(name, 100 * ours / theirs, 2,
                        f"{ours:.3f} s against {theirs:.1f} s, for {len(counts)} policies and {cases:,} cases")


def policies_for(namespace, count):
    for i, (expression, message) in enumerate(pod_checks.SIXTY[:count]):
        yield in_tree(f"{namespace}-{i}", PODS, {"expression": expression, "message": message},
                      match={"namespaceSelector": only_in(namespace)})
        yield binding(f"{namespace}-{i}")


def install_in_tree(cluster, namespace, count):
    for obj in policies_for(namespace, count):
        cluster.create(obj)


def install_in_grapnel(bench, cluster, namespace, count):
    setup = Install(cluster, bench.folder, list(policies_for(namespace, count)))
    bench.own(setup.start())
    registration, = (r for r in setup.registrations if r.get("webhooks"))
    for webhook in registration["webhooks"]:
        webhook["namespaceSelector"] = only_in(namespace)  # or the other variants would pay for a call to it
    cluster.apply(registration)


def validating_policies(bench):
    """All are in force at once, each for a namespace of its own, so that they can take turns request by request."""
    cluster, counts = start_cluster(bench), list(pod_checks.BREACHES)
    names = ["none", *(f"{engine}-{count}" for count in counts for engine in ("in-tree", "grapnel"))]
    for name in names:
        cluster.create(new("v1", "Namespace", name))
    for count in counts:
        install_in_tree(cluster, f"in-tree-{count}", count)
        install_in_grapnel(bench, cluster, f"grapnel-{count}", count)

    recorded = json.loads(POD.read_text())["request"]["object"]
    pod = new("v1", "Pod", "p", labels=recorded["metadata"]["labels"], annotations=recorded["metadata"]["annotations"],
              spec=recorded["spec"])
    body = json.dumps(pod).encode()

    def create(namespace, manifest):
        cluster.call("POST", f"/api/v1/namespaces/{namespace}/pods?dryRun=All", manifest)

    def denial(namespace, manifest):
        try:
            create(namespace, manifest)
        except ApiError as error:
            return error.message
        return ""

    def timed(namespace):
        started = time.perf_counter()
        create(namespace, body)
        return (time.perf_counter() - started) * 1000

    for count, breach in pod_checks.BREACHES.items():
        bad, (_, message) = {**pod, "spec": {**pod["spec"], **breach}}, pod_checks.SIXTY[count - 1]
        assert not denial("none", bad)
        eventually(lambda: message in denial(f"in-tree-{count}", bad))
        eventually(lambda: message in denial(f"grapnel-{count}", bad))

    ms = dict(zip(names, interleaved(bench.rounds * 30, *(lambda n=n: timed(n) for n in names))))
    for count in counts:
        added = {engine: ms[f"{engine}-{count}"] - ms["none"] for engine in ("in-tree", "grapnel")}
        bench.report.figure(f"API server, validating policies: ms added by {count}",
                            f"in-tree {added['in-tree']:.2f}, grapnel {added['grapnel']:.2f}, on {ms['none']:.2f}")
