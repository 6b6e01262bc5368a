"""What it costs to begin: a connection, a gateway's request, a process."""
import socket
import statistics
import time

from harness import pki, web
from harness.base import BINARY, Process, free_port
from harness.client import Client
from harness.grapnel import patch_of

from .measure import ONE_LABEL, POD, RULES, Work, cpu_in_turns, cpu_us, interleaved
from .reviews import ask

CONFIG = RULES / "one-label.yaml"


def connections(bench):
    def rate(server):
        client, before = Client(server.url, bench.folder / "tls/ca.crt"), cpu_us(server.pid)
        for _ in range(200):
            assert client.send("POST", "/mutate", POD.read_bytes(), {"Connection": "close"}).status == 200
        return 200e6 / (cpu_us(server.pid) - before)
    server = bench.serve(CONFIG)
    ours, floor = interleaved(bench.rounds, lambda: rate(server), lambda: rate(bench.nginx))
    bench.report.figure("new TLS connections for a second of CPU", f"{ours:.0f}, nginx {floor:.0f}")


def gateways(bench):
    pki.issue(bench.folder, "clients")
    responder = bench.pinned(web.responder(bench.folder, CONFIG, "--threads=1"))
    nginx = bench.pinned(web.nginx(bench.folder, free_port()))
    lighttpd = bench.pinned(web.lighttpd(bench.folder, free_port(), CONFIG, "/nonexistent"))
    assert patch_of(ask(nginx, "/mutate", POD)) == patch_of(ask(lighttpd, "/mutate", POD)) == ONE_LABEL
    fastcgi, cgi = cpu_in_turns(bench, Work(nginx, "/mutate", POD, behind=[responder]),
                                Work(lighttpd, "/mutate", POD, connections=1))
    bench.report.figure("FastCGI: CPU of grapnel and nginx", f"{fastcgi:.0f} µs")
    bench.report.figure("CGI: CPU of grapnel and lighttpd", f"{cgi / 1000:.1f} ms")


def start_up(bench):
    def once():
        port, started = free_port(), time.perf_counter()
        process = bench.own(Process([BINARY, "serve", "-c", RULES / "twenty.yaml", "--tls-dir", bench.folder / "tls",
                                     f"--listen=127.0.0.1:{port}"], bench.folder / "start.log"))
        while process.popen.poll() is None and time.perf_counter() < started + 10:
            with socket.socket() as probe:
                if probe.connect_ex(("127.0.0.1", port)) == 0:
                    return time.perf_counter() - started
        raise AssertionError(process.log)
    bench.report.figure("start-up with twenty rules, until it listens",
                        f"{statistics.median(once() for _ in range(bench.rounds)) * 1000:.0f} ms")
