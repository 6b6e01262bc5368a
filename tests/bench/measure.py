"""Loading a server and reading what it cost."""
import itertools
import json
import os
import re
import signal
import statistics
import subprocess
import time
from dataclasses import dataclass
from pathlib import Path

from harness.base import DATA, Process, free_port
from harness.client import Client
from harness.cluster import b64

RULES = Path(__file__).parent / "rules"
CORES = sorted(os.sched_getaffinity(0))
SERVER_CORE, CLIENT_CORE = CORES[0], CORES[-1]
TURN_S = 0.05
ONE_LABEL = [{"op": "add", "path": "/metadata/labels/example.com~1team", "value": "platform"}]
PATCH = b64(json.dumps(ONE_LABEL))
POD = DATA / "reviews/pod-create-mutating.json"


def answer(uid, **more):
    return json.dumps({"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview",
                       "response": {"uid": uid, "allowed": True, **more}}, separators=(",", ":"))


def tasks(pid):
    return list(Path(f"/proc/{pid}/task").iterdir())


def pin(pid, cores=(SERVER_CORE,)):
    for task in tasks(pid):
        os.sched_setaffinity(int(task.name), cores)


def cpu_us(pid):
    """User and kernel time of all its threads, and of the children that it has waited for."""
    children = sum(map(int, Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[13:15]))
    return (sum(int((task / "schedstat").read_text().split()[0]) for task in tasks(pid)) / 1000 +
            children * 1e6 / os.sysconf("SC_CLK_TCK"))


def memory_mb(pid, field):
    return int(re.search(rf"{field}:\s+(\d+)", Path(f"/proc/{pid}/status").read_text())[1]) * 1024 / 1e6


class Nginx(Process):
    """The floor: TLS and HTTP, with a fixed reply.

    /canned is for the API server, which wants its uid back. Only a mirror makes nginx read the body."""

    def __init__(self, folder, tls_dir):
        port = free_port()
        self.url = f"https://127.0.0.1:{port}"
        temporary = "".join(f"{name}_temp_path {folder}/nginx-temp;" for name in
                            ("client_body", "proxy", "fastcgi", "uwsgi", "scgi"))
        (folder / "nginx.conf").write_text(f"""
            daemon off; master_process off; pid {folder}/nginx.pid; events {{}}
            http {{ access_log off; keepalive_requests 100000000; client_max_body_size 0; {temporary}
              map $request_body $uid {{ '~"uid":"([^"]+)"' $1; }}
              server {{ listen 127.0.0.1:{port} ssl; ssl_protocols TLSv1.3; default_type application/json;
                ssl_certificate {tls_dir}/tls.crt; ssl_certificate_key {tls_dir}/tls.key;
                location / {{ return 200 '{answer("x")}'; }}
                location /canned {{ client_body_buffer_size 64k; mirror /; empty_gif; error_page 405 = @canned; }}
                location @canned {{ return 200 '{answer("$uid", patchType="JSONPatch", patch=PATCH)}'; }} }} }}""")
        super().__init__(["nginx", "-e", "stderr", "-c", folder / "nginx.conf"], folder / "nginx.log")
        self.wait_for(lambda: Client(self.url, tls_dir / "ca.crt").send("POST", "/", "{}").status == 200)


@dataclass
class Load:
    requests: int
    seconds: float
    cpu_us: float  # for each request
    p99_us: float


@dataclass
class Work:
    server: object
    path: str
    body_file: Path
    connections: int = 16
    behind: tuple = ()  # processes whose CPU counts too

    def spent(self):
        return sum(cpu_us(process.pid) for process in (self.server, *self.behind)) if self.server.pid else float("nan")

    def start(self, seconds):
        self.before = self.spent()
        self.wrk = subprocess.Popen(
            ["taskset", "-c", str(CLIENT_CORE), "wrk", "-t1", f"-c{self.connections}", f"-d{seconds}s", "--timeout=10s",
             "-s", Path(__file__).parent / "post.lua", self.server.url + self.path, "--", self.body_file],
            stdout=subprocess.PIPE, text=True)
        return self

    def finish(self):
        output = self.wrk.communicate()[0]
        requests, failures, duration_us, p99_us = map(float, re.search(r"^RESULT (.*)", output, re.M)[1].split())
        assert requests and not failures, output
        return Load(int(requests), duration_us / 1e6, (self.spent() - self.before) / requests, p99_us)


def load(server, path, body_file, seconds, **options):
    return Work(server, path, body_file, **options).start(seconds).finish()


def cpu_in_turns(bench, *works):
    """The median CPU for a request of each. A shared machine's speed changes from one second to the
    next, so within a round only one client runs at a time, for TURN_S. Each needs its own server."""
    def one_round():
        clients = [work.start(bench.seconds * len(works)).wrk for work in works]
        try:
            for turn in itertools.takewhile(lambda _: all(c.poll() is None for c in clients), itertools.cycle(clients)):
                for client in clients:
                    client.send_signal(signal.SIGCONT if client is turn else signal.SIGSTOP)
                time.sleep(TURN_S)
        finally:
            for client in clients:
                client.send_signal(signal.SIGCONT)
        return [work.finish().cpu_us for work in works]
    return [statistics.median(column) for column in zip(*(one_round() for _ in range(bench.rounds)))]


def cpu_one_by_one(bench, path, *turns):
    """As cpu_in_turns, for reviews that would outlast a turn. Those would share the core with the next server's, and
    one that is held up for 10 ms starts again on a worker. A turn is a server, a body's file and a count."""
    def measurement(server, body_file, count):
        caller, body = server.caller(), body_file.read_bytes()

        def measure():
            before = cpu_us(server.pid)
            for _ in range(count):
                assert caller.send("POST", path, body).status == 200
            return (cpu_us(server.pid) - before) / count
        return measure
    return interleaved(bench.rounds * 5, *(measurement(*turn) for turn in turns))


def interleaved(rounds, *measurements):
    """The median of each measurement, taken in turns so that all see the same machine."""
    return [statistics.median(column) for column in zip(*([measure() for measure in measurements]
                                                          for _ in range(rounds)))]


class Report:
    def __init__(self):
        self.missed = []

    def figure(self, name, text):
        print(f"       {name:<52} {text}", flush=True)

    def target(self, name, value, limit, text):
        print(f"{'ok' if value <= limit else 'MISSED':<6} {name:<52} {value:.2f} (at most {limit:g}): {text}",
              flush=True)
        if value > limit:
            self.missed.append(name)
