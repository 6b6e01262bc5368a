import argparse
import contextlib
import functools
import sys
import tempfile
from pathlib import Path

from harness.grapnel import Server, run

from . import reviews, sweep
from .measure import Nginx, Report, pin

PARTS = {part.__name__.replace("_", "-"): part for part in [reviews.one_label, sweep.many_nodes]}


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
    parser.add_argument("--rounds", type=int, default=5, help="of each pair; the median counts")
    parser.add_argument("--seconds", type=int, default=1, help="of load in each round")
    options = parser.parse_args()
    if set(options.parts) - set(PARTS):
        parser.error(f"the parts are {', '.join(PARTS)}")
    report = Report()
    for name in options.parts or PARTS:
        with contextlib.ExitStack() as stack:
            PARTS[name](Bench(stack, options, report))
    sys.exit(bool(report.missed))


main()
