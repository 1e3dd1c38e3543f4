"""The daemon's routes, and the server that answers them on a background thread."""

import asyncio
import secrets
import socket
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import cast

import uvicorn
from prometheus_client import CONTENT_TYPE_LATEST
from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import HTMLResponse, PlainTextResponse, Response
from starlette.routing import Route
from uvicorn.protocols.http.h11_impl import H11Protocol

from controller.daemon.access import authorize
from controller.daemon.page import Page
from controller.daemon.status import Metrics, StatusBoard
from controller.daemon.webhook import authenticate
from controller.model.errors import SetupError
from controller.reports.json_plan import to_json

# With the backlog, it leaves a pass enough of the usual 1,024 file descriptors.
MAX_CONNECTIONS = 400
IDLE_SECONDS = 30.0
_BACKLOG = 200


def build_app(
    board: StatusBoard, metrics: Metrics, *, webhook_secret: str, hurry: Callable[[], None], status_token: str = ""
) -> Starlette:
    """Return the routes. The plain functions run in a thread pool, so that a large page holds up no probe."""
    view = Page(board)

    async def health(_: Request) -> Response:
        return _text("ok")

    async def readiness(_: Request) -> Response:
        # It stays ready through later failures, or the webhook of the commit that mends them could not reach it.
        return _text("ok") if board.status.last_planned else _text("no pass has reached the platform yet", 503)

    def prometheus(_: Request) -> Response:
        return Response(metrics.text(), media_type=CONTENT_TYPE_LATEST)

    def status(request: Request) -> Response:
        authorize(request, status_token, listener=request.app.state.listener)
        return Response(to_json(board.document()), media_type="application/json")

    def page(request: Request) -> Response:
        authorize(request, status_token, listener=request.app.state.listener)
        nonce = secrets.token_urlsafe()
        html = view.render(nonce, request.query_params.get("since"), request.query_params.get("filter", ""))
        own = f"style-src 'nonce-{nonce}'; script-src 'nonce-{nonce}'"
        policy = f"default-src 'none'; {own}; img-src data:; connect-src 'self'"
        return HTMLResponse(html.encode(errors="replace"), headers={"Content-Security-Policy": policy})

    async def webhook(delivery: Request) -> Response:
        await authenticate(delivery, webhook_secret)
        # The body is not parsed: only the remote says what the branch holds.
        hurry()
        return _text("accepted", 202)

    return Starlette(
        routes=[
            Route("/", page),
            Route("/healthz", health),
            Route("/readyz", readiness),
            Route("/metrics", prometheus),
            Route("/status", status),
            Route("/webhook", webhook, methods=["POST"]),
        ]
    )


def _text(message: str, status: int = 200) -> Response:
    return PlainTextResponse(f"{message}\n", status)


class _Connection(H11Protocol):
    """A connection that ends when it falls silent or when room is needed. uvicorn's own would stay for ever."""

    _deadline: asyncio.TimerHandle

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._deadline = self.loop.call_later(IDLE_SECONDS, transport.abort)
        live = [cast(_Connection, each) for each in self.connections if not each.transport.is_closing()]
        if len(live) > MAX_CONNECTIONS:
            # The one that has been silent longest goes, because the newcomer may be a health probe.
            min(live, key=lambda each: each._deadline.when()).transport.abort()

    def data_received(self, data: bytes) -> None:
        self._deadline.cancel()
        self._deadline = self.loop.call_later(IDLE_SECONDS, self.transport.abort)
        super().data_received(data)

    def connection_lost(self, exc: Exception | None) -> None:
        self._deadline.cancel()
        super().connection_lost(exc)

    def shutdown(self) -> None:
        # A slow upload must not hold up the daemon's exit.
        self.transport.abort()


@contextmanager
def serving(app: Starlette, address: str) -> Iterator[str]:
    """Serve the app in the background and yield its URL. An address without a host listens on loopback."""
    host, _, port = address.rpartition(":")
    host = host.strip("[]") or "127.0.0.1"
    if not port.isdecimal() or int(port) > 65535:
        raise SetupError("--listen takes HOST:PORT, such as 127.0.0.1:8080")
    try:
        listener = socket.create_server((host, int(port)), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        cause = str(error.strerror).partition(" (while")[0]
        raise SetupError(f"cannot listen on {address} ({cause}); choose another with --listen") from None
    # A request tells only the address that it reached, which can be loopback on a listener for every address.
    app.state.listener = listener.getsockname()[0]
    config = uvicorn.Config(
        app,
        loop="asyncio",
        http=_Connection,
        ws="none",
        lifespan="off",
        workers=1,
        backlog=_BACKLOG,
        timeout_graceful_shutdown=5,
        log_config=None,
        log_level="error",
        proxy_headers=False,
        server_header=False,
        headers=[("Cache-Control", "no-store"), ("X-Content-Type-Options", "nosniff")],
    )
    server = uvicorn.Server(config)
    thread = threading.Thread(target=server.run, args=([listener],), name="web", daemon=True)
    thread.start()
    try:
        yield f"http://{f'[{host}]' if ':' in host else host}:{listener.getsockname()[1]}"
    finally:
        server.should_exit = True
        thread.join()
