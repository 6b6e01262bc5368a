"""Paths, ports, polling and child processes."""
import contextlib
import os
import random
import signal
import socket
import subprocess
import time
from pathlib import Path

import yaml

ROOT = Path(__file__).resolve().parents[2]
DATA = ROOT / "tests/data"
BINARY = os.environ.get("GRAPNEL_BINARY") or str(ROOT / "build/grapnel")
UPSTREAM = os.environ.get("GRAPNEL_UPSTREAM_DATA")
SOAK = bool(os.environ.get("GRAPNEL_SOAK"))
SEED = int(os.environ.get("GRAPNEL_SEED", "1"))
WORKER = int(os.environ.get("PYTEST_XDIST_WORKER", "gw0")[2:])
PATIENCE = int(os.environ.get("GRAPNEL_PATIENCE", "60"))
_ports_given = set()


def free_port():
    """Below the range that outgoing connections use, and apart from other workers'."""
    while True:
        port = 20000 + WORKER % 6 * 2000 + random.SystemRandom().randrange(2000)
        with socket.socket() as probe, contextlib.suppress(OSError):
            probe.bind(("127.0.0.1", port))
            if port not in _ports_given:
                _ports_given.add(port)
                return port


def eventually(check, timeout=PATIENCE, ignoring=(AssertionError,), longest_pause=0.1):
    """Polls until check returns something true, and returns that."""
    deadline = time.monotonic() + timeout
    pause = 0.005
    while True:
        try:
            result = check()
            assert result, f"still {result!r} after {timeout} s"
            return result
        except (AssertionError, *ignoring):
            if time.monotonic() > deadline:
                raise
        time.sleep(pause)
        pause = min(pause * 1.5, longest_pause)


def sample(cases, count):
    """All of a long matrix under ./dev soak; otherwise a seeded part of it."""
    cases = list(cases)
    return cases if SOAK or len(cases) <= count else random.Random(SEED).sample(cases, count)


def load_yaml(text):
    return [d for d in yaml.load_all(text, Loader=yaml.CSafeLoader) if d]


def dig(value, *keys):
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value


def clean_environment(**extra):
    """Without the developer's own cluster, cloud and grapnel settings."""
    kept = {k: v for k, v in os.environ.items() if not k.startswith(("GRAPNEL_", "KUBE", "OCI_"))}
    sanitizers = {f"{name}SAN_OPTIONS": "exitcode=86" for name in ("A", "UB", "T")}
    sanitizers["ASAN_OPTIONS"] += " intercept_tls_get_addr=0"  # see ./dev
    sanitizers["TSAN_OPTIONS"] += f" suppressions={DATA}/races.supp"
    return {**kept, **sanitizers, "HOME": "/nonexistent", **{k: str(v) for k, v in extra.items()}}


class Process:
    """A child that logs to a file, and does not outlive the thread that started it."""

    def __init__(self, argv, log, env=None, **options):
        self.log_path = Path(log)
        with open(log, "wb") as out:
            self.popen = subprocess.Popen(
                ["setpriv", "--pdeathsig=KILL", *map(str, argv)], stdin=options.pop("stdin", subprocess.DEVNULL),
                stdout=out, stderr=out, env=env or clean_environment(), process_group=0, **options)
        self.pid = self.popen.pid

    @property
    def log(self):
        return self.log_path.read_text(errors="replace")

    def wait_for(self, check, timeout=90):
        def alive_and_ready():
            if self.popen.poll() is not None:
                raise RuntimeError(f"{self.popen.args[2]} exited with {self.popen.returncode}:\n{self.log[-3000:]}")
            return check()
        return eventually(alive_and_ready, timeout, ignoring=(OSError,))

    def stop(self, how=signal.SIGKILL):
        self.popen.send_signal(how)
        return self.popen.wait(60)
