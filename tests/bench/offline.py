"""What `try` costs on many manifests."""
import json
import time

import yaml

from harness.cluster import pod
from harness.grapnel import run

from .measure import POD, RULES, interleaved

MANY, FEW = 20000, 2000


def write_copies(folder, manifest, count):
    metadata = {"name": "NAME", "labels": manifest["metadata"]["labels"]}
    text = "---\n" + yaml.safe_dump({**manifest, "metadata": metadata})
    path = folder / f"{len(text)}-{count}.yaml"
    path.write_text("".join(text.replace("NAME", f"pod-{i}") for i in range(count)))
    return path, count


def timing(rules, path, count):
    def seconds():
        started = time.perf_counter()
        printed = run("try", "-c", RULES / rules, path, status=None).stdout
        spent = time.perf_counter() - started
        assert printed.splitlines()[-1].startswith(f"{count} objects: ")
        return spent
    return seconds


def many_manifests(bench):
    """The target is for a Pod with one container. The recorded one has sidecars, probes and volumes."""
    plain, recorded = pod("p", None, labels={"app": "web"}), json.loads(POD.read_text())["request"]["object"]
    many, few, large, twenty = interleaved(
        min(bench.rounds, 3),
        timing("one-label.yaml", *write_copies(bench.folder, plain, MANY)),
        timing("one-label.yaml", *write_copies(bench.folder, plain, FEW)),
        timing("one-label.yaml", *write_copies(bench.folder, recorded, FEW)),
        timing("twenty.yaml", *write_copies(bench.folder, recorded, FEW)))
    bench.report.target(f"try on {MANY:,} Pods: seconds", many, 5, "each is changed, and its diff printed")
    bench.report.target(f"try: time for each of {MANY:,} Pods, over {FEW:,}", many / MANY / (few / FEW), 1.5,
                        f"{few:.2f} s for {FEW:,}")
    bench.report.figure(f"try on {FEW:,} copies of the recorded Pod",
                        f"{large:.2f} s; {twenty:.2f} s with twenty rules")
