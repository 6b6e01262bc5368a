"""What a review costs the server, beside nginx."""
from harness.base import DATA
from harness.grapnel import patch_of

from .measure import RULES, interleaved, load, memory_mb

POD = DATA / "reviews/pod-create-mutating.json"


def one_label(bench):
    server = bench.serve(RULES / "one-label.yaml")
    assert patch_of(server.client.send("POST", "/mutate", POD.read_bytes()).json) == [
        {"op": "add", "path": "/metadata/labels/example.com~1team", "value": "platform"}]
    ours, floor = interleaved(bench.rounds, lambda: load(server, "/mutate", POD, bench.seconds).cpu_us,
                              lambda: load(bench.nginx, "/mutate", POD, bench.seconds).cpu_us)
    bench.report.target("one label, 7 KB Pod: CPU over nginx's", ours / floor, 3, f"{ours:.1f} µs, nginx {floor:.1f}")
    bench.report.target("private memory under that load, MB", memory_mb(server.pid, "RssAnon"), 8,
                        f"{memory_mb(server.pid, 'VmRSS'):.1f} MB resident in all")
