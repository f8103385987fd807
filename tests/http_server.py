"""An HTTP server on loopback that serves one file, and injects faults."""

import hashlib
import threading
from contextlib import contextmanager
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, HTTPServer
from random import Random

CONTENT = Random(0).randbytes(1000)


def compute_checksum(content):
    return f"sha256:{hashlib.sha256(content).hexdigest()}"


@dataclass
class Fault:
    """How one response differs from a correct one."""

    status: int | None = None
    disconnect_after: int | None = None
    """The number of body bytes sent before the connection closes."""
    content: bytes | None = None


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        server = self.server
        server.request_count += 1
        fault = server.faults.pop(0) if server.faults else Fault()
        if fault.status:
            self.send_error(fault.status)
            return
        content = server.content if fault.content is None else fault.content
        self.send_response(200)
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        self.wfile.write(content[: fault.disconnect_after])

    def log_message(self, *arguments):
        pass


@contextmanager
def run_server():
    """Yield a server of `content` at `url`. Each request consumes one of `faults`, and increments `request_count`."""
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.url = f"http://127.0.0.1:{server.server_port}/corpus.txt"
        server.content, server.faults, server.request_count = CONTENT, [], 0
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
