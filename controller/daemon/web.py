"""The daemon's routes, and the server that answers them on background threads."""

import hashlib
import hmac
import secrets
import socket
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from flask import Flask, Request, Response, render_template, request
from prometheus_client import CONTENT_TYPE_LATEST
from waitress import wasyncore
from waitress.server import create_server

from controller.daemon.status import Metrics, StatusBoard, rows_of
from controller.model.errors import SetupError
from controller.reports.json_plan import to_json
from controller.reports.phrases import notes

MAX_WEBHOOK_BYTES = 2**20


def build_app(board: StatusBoard, metrics: Metrics, *, webhook_secret: str, hurry: Callable[[], None]) -> Flask:
    app = Flask("toolsync", static_folder=None, template_folder=Path(__file__).parent)
    app.config["MAX_CONTENT_LENGTH"] = MAX_WEBHOOK_BYTES
    app.jinja_env.trim_blocks = app.jinja_env.lstrip_blocks = True

    @app.get("/healthz")
    def health() -> Response:
        return _text("ok")

    @app.get("/readyz")
    def readiness() -> Response:
        # It stays ready through later failures, or the webhook of the commit that mends them could not reach it.
        return _text("ok") if board.status.last_planned else _text("no pass has reached the platform yet", 503)

    @app.get("/metrics")
    def prometheus() -> Response:
        return Response(metrics.text(), content_type=CONTENT_TYPE_LATEST)

    @app.get("/status")
    def status() -> Response:
        return Response(to_json(board.status.document()), mimetype="application/json")

    @app.get("/")
    def page() -> Response:
        now, nonce = board.status, secrets.token_urlsafe()
        record = now.last_planned
        tables = {f"{kind}s": rows_of(record, kind) for kind in ("tool", "agent", "secret")}
        remarks = notes(record.plan) if record and record.plan else []
        html = render_template("page.html", status=now, nonce=nonce, notes=remarks, **tables)
        response = Response(html.encode(errors="replace"), mimetype="text/html")
        allowed = f"style-src 'nonce-{nonce}'; script-src 'nonce-{nonce}'; img-src data:"
        response.headers["Content-Security-Policy"] = f"default-src 'none'; {allowed}"
        return response

    @app.post("/webhook")
    def webhook() -> Response:
        if not webhook_secret:
            return _text("TOOLSYNC_WEBHOOK_SECRET is not set, so webhooks are refused", 403)
        if not _is_authentic(request, webhook_secret.encode(errors="surrogateescape")):
            return _text("the signature or token is missing or wrong", 401)
        # The body is not read further: only the remote says what the branch holds.
        hurry()
        return _text("accepted", 202)

    @app.after_request
    def never_stale(response: Response) -> Response:
        response.headers.update({"Cache-Control": "no-store", "X-Content-Type-Options": "nosniff"})
        return response

    return app


def _is_authentic(delivery: Request, secret: bytes) -> bool:
    signature = f"sha256={hmac.new(secret, delivery.get_data(), hashlib.sha256).hexdigest()}".encode()
    return any(
        hmac.compare_digest(delivery.headers.get(header, "").encode("latin-1", "replace"), expected)
        for header, expected in (("X-Hub-Signature-256", signature), ("X-Gitlab-Token", secret))
    )


def _text(message: str, status: int = 200) -> Response:
    return Response(f"{message}\n", status, mimetype="text/plain")


@contextmanager
def serving(app: Flask, address: str) -> Iterator[str]:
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
    channels: dict[int, Any] = {}
    server: Any = create_server(
        app, map=channels, sockets=[listener], max_request_body_size=MAX_WEBHOOK_BYTES + 1, channel_timeout=30, ident=""
    )
    stop = threading.Event()

    def serve() -> None:
        while not stop.is_set():
            wasyncore.loop(timeout=1, map=channels, count=1)

    thread = threading.Thread(target=serve, name="web", daemon=True)
    thread.start()
    try:
        yield f"http://{f'[{host}]' if ':' in host else host}:{listener.getsockname()[1]}"
    finally:
        stop.set()
        server.pull_trigger()
        thread.join()
        server.task_dispatcher.shutdown()
        wasyncore.close_all(channels)
