"""Serves the routes on background threads."""

import socket
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from flask import Flask
from waitress import wasyncore
from waitress.server import create_server

from controller.daemon.web import MAX_WEBHOOK_BYTES
from controller.model.errors import SetupError


@contextmanager
def serving(app: Flask, address: str) -> Iterator[str]:
    """Yields the URL. An address without a host stays on loopback."""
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
