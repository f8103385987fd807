"""An HTTP server on loopback that serves one file, supports Range requests, and injects faults."""

import hashlib
import threading
from contextlib import contextmanager
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, HTTPServer
from random import Random

from tgbench.corpus.transfer import CHUNK_SIZE

CONTENT = Random(0).randbytes(8 * CHUNK_SIZE)


def compute_checksum(content):
    return f"sha256:{hashlib.sha256(content).hexdigest()}"


@dataclass
class Fault:
    """How one response differs from a correct one."""

    status: int | None = None
    disconnect_after: int | None = None
    """The number of body bytes sent before the connection closes."""
    ignore_range: bool = False
    range_start: int | None = None
    range_size: int | None = None
    content: bytes | None = None


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        server = self.server
        fault = server.faults.pop(0) if server.faults else Fault()
        content = server.content if fault.content is None else fault.content
        etag = f'"{compute_checksum(content)}"'
        offset = int(self.headers.get("Range", "0").removeprefix("bytes=").removesuffix("-"))
        server.offsets.append(offset)
        if fault.ignore_range or self.headers.get("If-Range", etag) != etag:
            offset = 0
        if fault.status or offset >= len(content):
            self.send_error(fault.status or 416)
            return
        start = offset if fault.range_start is None else fault.range_start
        body = content[start:][: fault.range_size]
        self.send_response(206 if offset else 200)
        if offset:
            self.send_header("Content-Range", f"bytes {start}-{start + len(body) - 1}/{len(content)}")
        if server.sends_etag:
            self.send_header("ETag", etag)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body[: fault.disconnect_after])

    def log_message(self, *arguments):
        pass


@contextmanager
def run_server():
    """Yield a server of `content` at `url`. Each request consumes one of `faults`, and appends to `offsets`."""
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.url = f"http://127.0.0.1:{server.server_port}/corpus.txt"
        server.content, server.faults, server.offsets, server.sends_etag = CONTENT, [], [], True
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
