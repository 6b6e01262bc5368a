"""What `try` costs on many manifests."""
import json
import time

import yaml

from harness.grapnel import run

from .measure import POD, RULES, interleaved

MANY, FEW = 20000, 2000


def many_manifests(bench):
    pod = json.loads(POD.read_text())["request"]["object"]
    for key in "managedFields", "generateName", "ownerReferences":
        pod["metadata"].pop(key, None)
    pod["metadata"]["name"] = "NAME"
    text = "---\n" + yaml.safe_dump(pod)
    for count in MANY, FEW:
        (bench.folder / str(count)).mkdir()
        for start in range(0, count, 1000):
            (bench.folder / f"{count}/{start}.yaml").write_text(
                "".join(text.replace("NAME", f"pod-{i}") for i in range(start, start + 1000)))

    def seconds(rules, count):
        started = time.perf_counter()
        printed = run("try", "-c", RULES / rules, bench.folder / str(count), status=None).stdout
        spent = time.perf_counter() - started
        assert printed.splitlines()[-1].startswith(f"{count} objects: ")
        return spent
    rounds = min(bench.rounds, 3)
    many, few = interleaved(rounds, lambda: seconds("one-label.yaml", MANY), lambda: seconds("one-label.yaml", FEW))
    bench.report.target(f"try on {MANY:,} Pods: seconds", many, 5, f"{len(text)} bytes of YAML each")
    bench.report.target(f"try: time for each of {MANY:,} Pods, over {FEW:,}", many / MANY / (few / FEW), 1.5,
                        f"{few:.2f} s for {FEW:,}")
    twenty, = interleaved(rounds, lambda: seconds("twenty.yaml", FEW))
    bench.report.figure(f"try on {FEW:,} Pods with twenty rules", f"{twenty:.2f} s")
