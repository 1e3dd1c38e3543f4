"""Serve a sandbox over HTTP."""

import socket
import socketserver
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any
from urllib.parse import parse_qsl, unquote

from controller.sandbox.gateway import Sandbox
from controller.sandbox.protocol import Request, Response

MAX_BODY_BYTES = 16 * 1024 * 1024
TRICKLE_SECONDS = 60
TRICKLE_PAUSE_SECONDS = 0.05
SHUTDOWN_POLL_SECONDS = 0.02


@contextmanager
def serve(sandbox: Sandbox, *, host: str = "127.0.0.1", port: int = 0) -> Iterator[str]:
    """Answer on background threads until the block ends. Yields the origin."""
    with _Server(sandbox, host, port) as server:
        thread = threading.Thread(target=server.serve_forever, args=(SHUTDOWN_POLL_SECONDS,), daemon=True)
        thread.start()
        try:
            yield f"http://{f'[{host}]' if ':' in host else host}:{server.server_address[1]}"
        finally:
            # This wakes the listener before its next poll, on systems that allow it.
            with suppress(OSError):
                server.socket.shutdown(socket.SHUT_RDWR)
            server.shutdown()
            server.hang_up()
            thread.join()


class _Server(ThreadingHTTPServer):
    request_queue_size = 1024

    def __init__(self, sandbox: Sandbox, host: str, port: int) -> None:
        self.sandbox = sandbox
        self.stopping = threading.Event()
        self._connections: set[socket.socket] = set()
        self.address_family = socket.AF_INET6 if ":" in host else socket.AF_INET
        super().__init__((host, port), _Handler)

    def server_bind(self) -> None:
        # HTTPServer's own version looks the host's name up, which can take seconds.
        socketserver.TCPServer.server_bind(self)

    def process_request(self, request: Any, client_address: Any) -> None:
        self._connections.add(request)
        super().process_request(request, client_address)

    def shutdown_request(self, request: Any) -> None:
        self._connections.discard(request)
        super().shutdown_request(request)

    def hang_up(self) -> None:
        """End kept-alive connections, which would otherwise go on being served."""
        self.stopping.set()
        for connection in self._connections.copy():
            with suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)


class _Handler(BaseHTTPRequestHandler):
    server: _Server
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self) -> None:
        # A client may leave at any moment; that is no fault of the server.
        with suppress(OSError):
            super().handle()

    def log_message(self, format: str, *args: Any) -> None:
        """Stay silent: the sandbox has its own log."""

    def _exchange(self) -> None:
        length = self.headers.get("content-length", "0").strip()
        if "transfer-encoding" in self.headers or not length.isdecimal():
            self._refuse(411, "A valid Content-Length is required")
        elif len(length) > 18 or int(length) > MAX_BODY_BYTES:
            self._refuse(413, "The request's body is too large")
        elif len(body := self.rfile.read(int(length))) < int(length):
            self.close_connection = True
        else:
            path, _, query = self.path.partition("?")
            headers = {name.lower(): value for name, value in self.headers.items()}
            parameters = dict(parse_qsl(query, keep_blank_values=True))
            self._send(self.server.sandbox.handle(Request(self.command, unquote(path), parameters, headers, body)))

    do_GET = do_POST = do_PUT = do_PATCH = do_DELETE = _exchange  # noqa: N815

    def _refuse(self, status: int, message: str) -> None:
        # The unread body would be taken for the next request.
        self.close_connection = True
        self._send(self.server.sandbox.failure(status, message))

    def _send(self, response: Response) -> None:
        if response.drop:
            self.close_connection = True
            return
        content = response.content
        headers = {"content-length": str(len(content)), **response.wire_headers}
        if self.close_connection:
            headers["connection"] = "close"
        phrase = self.responses.get(response.status, ("",))[0]
        lines = [f"HTTP/1.1 {response.status} {phrase}", *(f"{name}: {value}" for name, value in headers.items())]
        head = ("\r\n".join(lines) + "\r\n\r\n").encode("latin-1")
        if response.trickle:
            self.wfile.write(head)
            self._trickle(content)
        else:
            self.wfile.write(head + content)

    def _trickle(self, content: bytes) -> None:
        slow_bytes = int(TRICKLE_SECONDS / TRICKLE_PAUSE_SECONDS)
        for byte in content[:slow_bytes]:
            if self.server.stopping.wait(TRICKLE_PAUSE_SECONDS):
                self.close_connection = True
                return
            self.wfile.write(bytes([byte]))
        self.wfile.write(content[slow_bytes:])
