import argparse
import contextlib
import functools
import re
import sys
import tempfile
from pathlib import Path
from urllib.parse import urlsplit

from harness.grapnel import Server, run

from . import cluster, controllers, conversion, many_rules, offline, peers, policy_sets, reviews, starts, sweep
from .measure import Nginx, Report, pin

PARTS = {part.__name__.replace("_", "-"): part for part in [
    reviews.one_label, reviews.twenty_rules, policy_sets.policy_sets, reviews.growth, many_rules.many_labels,
    many_rules.ignoring_rules, reviews.crowd, cluster.api_server, peers.validating_policies, cluster.stalled_passes,
    cluster.memory, reviews.large_reviews, cluster.side_effect, sweep.many_nodes, starts.connections, starts.gateways,
    starts.start_up, controllers.burst, controllers.many_triggers, controllers.idle_sweeps, controllers.shared_lookups,
    controllers.reactions, offline.many_manifests, conversion.conversions, peers.kyverno_cli]}


class Bench:
    """What one part works with. All that it starts ends with it."""

    def __init__(self, stack, options, report):
        self.stack, self.report, self.rounds, self.seconds = stack, report, options.rounds, options.seconds
        self.folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="grapnel-bench-")))
        run("certs", "--dir", self.folder / "tls", "--host", "127.0.0.1")

    def own(self, process):
        self.stack.callback(process.stop)
        return process

    def pinned(self, process):
        pin(self.own(process).pid)
        return process

    def serve(self, config, *flags):
        return self.pinned(Server(self.folder, config, "--threads=1", *flags))

    @functools.cached_property
    def nginx(self):
        return self.pinned(Nginx(self.folder, self.folder / "tls"))


def main():
    parser = argparse.ArgumentParser(prog="./dev bench", description="Measures grapnel; exits 1 if a target is missed.")
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"any of {', '.join(PARTS)}; else all")
    parser.add_argument("--rounds", type=int, default=9, help="of each pair; the median counts")
    parser.add_argument("--seconds", type=int, default=1, help="of load in each round")
    parser.add_argument("--peer", metavar="URL", help="instead, compare another mutating webhook, on loopback")
    parser.add_argument("--peer-pid", type=int, metavar="PID", help="its process, to pin it and read CPU and memory")
    options = parser.parse_args()
    if set(options.parts) - set(PARTS):
        parser.error(f"the parts are {', '.join(PARTS)}")
    if options.peer and not re.fullmatch(r"localhost|::1|127(\.\d+){3}", urlsplit(options.peer).hostname or ""):
        parser.error("--peer must be a URL on loopback, such as https://127.0.0.1:9443/mutate")
    report, parts = Report(), [PARTS[name] for name in options.parts or ([] if options.peer else PARTS)]
    if options.peer:
        parts.append(functools.partial(reviews.peer, url=options.peer, pid=options.peer_pid))
    for part in parts:
        with contextlib.ExitStack() as stack:
            part(Bench(stack, options, report))
    sys.exit(bool(report.missed))


main()
