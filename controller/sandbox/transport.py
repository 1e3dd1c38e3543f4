"""Reach a sandbox from httpx without a socket."""

from urllib.parse import parse_qsl

import httpx

from controller.sandbox.gateway import Sandbox
from controller.sandbox.protocol import Request


class SandboxTransport(httpx.BaseTransport):
    def __init__(self, sandbox: Sandbox) -> None:
        self.sandbox = sandbox

    def handle_request(self, request: httpx.Request) -> httpx.Response:
        query = dict(parse_qsl(request.url.query.decode(), keep_blank_values=True))
        headers = dict(request.headers.items())
        response = self.sandbox.handle(Request(request.method, request.url.path, query, headers, request.read()))
        if response.drop:
            raise httpx.ReadError("The sandbox closed the connection without an answer.", request=request)
        # A stream, as from a socket: given `content`, httpx would refuse a later `iter_raw`.
        return httpx.Response(response.status, headers=response.wire_headers, stream=httpx.ByteStream(response.content))

    def close(self) -> None:
        """Many clients share one transport, so none of them may close it."""
