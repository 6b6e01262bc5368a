"""An HTTPS proxy on loopback in front of an API server, which records requests and injects faults."""
import contextlib
import http.server
import json
import select
import socket
import ssl
import struct
import threading
import time
from dataclasses import dataclass, field

from .client import Client, Reply

RESET = "reset"
PASSED_ON = ("authorization", "accept", "content-type", "impersonate-")


@dataclass
class Request:
    method: str
    path: str
    headers: dict
    body: bytes
    peer: tuple
    status: int = 0
    arrived: float = field(default_factory=time.monotonic)

    @property
    def json(self):
        return json.loads(self.body)

    @property
    def is_write(self):
        return self.method != "GET" and "reviews" not in self.path and "/events" not in self.path


def status(code, headers=None, **fields):
    body = {"kind": "Status", "apiVersion": "v1", "status": "Failure", "message": "injected", "code": code, **fields}
    return Reply(code, {"Content-Type": "application/json", **(headers or {})}, json.dumps(body).encode())


class Responder(http.server.BaseHTTPRequestHandler):
    """Hands each request to the server's `answer`, which returns a Reply or RESET."""
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def respond(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        request = Request(self.command, self.path, {k.lower(): v for k, v in self.headers.items()}, body,
                          self.client_address)
        if "watch=true" in request.path:
            reply = self.server.answer_watch(request, self.connection)
        elif "/leases/" in request.path:
            reply = self.server.answer_lease(request)
        else:
            self.server.requests.append(request)
            reply = self.server.answer(request)
        if reply is RESET:
            self.connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
            self.close_connection = True
            return
        request.status = reply.status
        self.send_response(reply.status)
        for name, value in reply.headers.items():
            if name.lower() not in ("content-length", "transfer-encoding", "connection", "date"):
                self.send_header(name, value)
        self.send_header("Content-Length", len(reply.body))
        self.end_headers()
        self.wfile.write(reply.body)

    do_GET = do_POST = do_PUT = do_PATCH = do_DELETE = respond

    def log_message(self, *_):
        pass


class LoopbackServer(http.server.ThreadingHTTPServer):
    request_queue_size = 256

    def __init__(self, certificate=None):
        super().__init__(("127.0.0.1", 0), Responder)
        if certificate:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(*certificate)
            self.socket = context.wrap_socket(self.socket, server_side=True, do_handshake_on_connect=False)
        self.url = f"{'https' if certificate else 'http'}://127.0.0.1:{self.server_address[1]}"
        self.requests = []
        self.released = threading.Event()
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def stall(self):
        """For a fault: answers nothing until the server is released or closed."""
        self.released.wait(120)
        return RESET

    def handle_error(self, request, client_address):
        """Clients are killed and time out on purpose."""

    def close(self):
        self.released.set()
        self.shutdown()
        self.server_close()


class Proxy(LoopbackServer):
    """Set `fault` to a function of (request, forward) that returns a Reply, RESET, or None to pass it on.

    Watches are apart: they are in `watches`, and `watch_fault` is a function of the request alone.
    So is the Lease, which a server polls at times of its own: `lease_fault` is like `fault`."""

    def __init__(self, cluster):
        self.upstream = Client(cluster.url, cluster.ca)
        self.fault = self.watch_fault = self.lease_fault = None
        self.watches, self.cuts, self.held = [], 0, False
        super().__init__(cluster.serving)

    def answer_watch(self, request, client):
        """Passes the stream on, except while it is `held`, until either side ends it or it is cut."""
        self.watches.append(request)
        fault, cuts = self.watch_fault, self.cuts
        if reply := fault and fault(request):
            return reply
        with contextlib.closing(self.upstream.connect()) as upstream, contextlib.suppress(OSError):
            upstream.request("GET", request.path, headers={**self.headers_of(request), "Connection": "close"})
            while cuts == self.cuts and not self.released.is_set():
                ready = select.select([client] if self.held else [client, upstream.sock], [], [], 0.02)[0]
                if client in ready or (ready and not (data := upstream.sock.recv(65536))):
                    break
                if ready:
                    client.sendall(data)
        return RESET

    def cut_watches(self):
        self.cuts += 1

    def headers_of(self, request):
        return {k.title(): v for k, v in request.headers.items() if k.startswith(PASSED_ON)}

    def forward(self, request):
        return self.upstream.send(request.method, request.path, request.body or None, self.headers_of(request))

    def answer_under(self, fault, request):
        return (fault and fault(request, lambda: self.forward(request))) or self.forward(request)

    def answer(self, request):
        return self.answer_under(self.fault, request)

    def answer_lease(self, request):
        return self.answer_under(self.lease_fault, request)

    def fail(self, method, part, reply, times=1 << 30):
        """Answers the next requests whose path has that part."""
        left = [times]

        def fault(request, _):
            if request.method == method and part in request.path and left[0] > 0:
                left[0] -= 1
                return reply
        self.fault = fault

    def seen(self, method, part=""):
        return [r for r in self.requests if r.method == method and part in r.path]

    @property
    def writes(self):
        return [r for r in self.requests if r.is_write]
