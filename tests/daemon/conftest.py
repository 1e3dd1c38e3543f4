import json
import threading
from contextlib import ExitStack
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from controller.connections import Connections
from controller.daemon.loop import Loop
from controller.daemon.notices import Notifier
from controller.daemon.passes import FollowedDirectory, Passes
from controller.daemon.status import Metrics, StatusBoard
from controller.daemon.web import build_app, serving
from controller.http.pacing import Clock
from controller.project import with_process_variables
from controller.reconcile.source import GitSource, Selection
from controller.reconcile.workspace import Workspace
from controller.sources.git import RemoteBranch

INTERVAL = 10


class Daemon:
    """The daemon's parts, with the test in the timer's place."""

    def __init__(self, world, state, stack, *, git=False, path=".", writes=True, notify=None, git_timeout=30, var=()):
        self._world, self._stack = world, stack
        clock, workspace, selection = Clock(), Workspace(state), Selection(None, with_process_variables(dict(var)))
        self.clock = clock
        self.cache = workspace.folder("git") / "cache"
        remote = RemoteBranch(world.root.as_uri(), "main", self.cache, timeout=git_timeout, stop=clock.stop)
        source = GitSource(remote, path, selection) if git else FollowedDirectory(world.root, selection)
        connections = Connections(workspace, clock)
        self.board, self.metrics = StatusBoard("apply" if writes else "detect", workspace), Metrics(connections.traffic)

        observers = [self.board, self.metrics, *([Notifier(notify)] if notify else [])]
        passes = Passes(source, connections.for_snapshot, workspace, clock, writes=writes)
        self.loop = Loop(
            source, passes, clock, interval=INTERVAL, observers=observers, on_activity=self.board.show_activity
        )
        self.hurried = 0

    def tick(self):
        """The result of the pass after the next interval, or None if none ran."""
        self._world.clock.skip(INTERVAL)
        self.record = self.loop.step()
        return self.record and self.record.result

    def listen(self, secret="", *, token=""):
        def hurry():
            self.hurried += 1

        app = build_app(self.board, self.metrics, webhook_secret=secret, hurry=hurry, status_token=token)
        return self._stack.enter_context(serving(app, "127.0.0.1:0"))


@pytest.fixture
def start(world, tmp_path):
    with ExitStack() as stack:
        yield lambda **options: Daemon(world, tmp_path / "state", stack, **options)


@pytest.fixture
def slack():
    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            text = json.loads(self.rfile.read(int(self.headers["content-length"])))["text"]
            if server.status == 200:
                server.messages.append(text)
            self.send_response(server.status)
            self.end_headers()

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.messages, server.status, server.url = [], 200, f"http://127.0.0.1:{server.server_port}/hook"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()
