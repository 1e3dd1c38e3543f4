"""One `apply` by a fresh process: the real reconciler and client, in virtual time, one request at a time."""

import re
from collections import Counter
from functools import cache

from greenlet import greenlet

from controller.cli.output import ExitStatus, exit_status
from controller.http.pacing import Clock
from controller.model.errors import ToolsyncError
from controller.planning.public import redact
from controller.sandbox.transport import SandboxTransport
from tests.support.memory import InMemory

_KINDS = {
    "list": "GET /tool",
    "create": "POST /tool",
    "update": "PATCH /tool/.*",
    "delete": "DELETE /tool/.*",
    "secret": "POST /secret",
    "branches": "GET .*/branches",
    "branch": "GET .*/branches/[^/]+",
    "revision": "GET .*/revisions/.*",
    "read draft": "GET .*/draft",
    "diff": "GET .*/diff",
    "write draft": "PUT .*/draft",
    "discard": "DELETE .*/draft",
    "publish": "POST .*/publish",
}


@cache
def kind_of(method, path):
    return next((kind for kind, pattern in _KINDS.items() if re.fullmatch(pattern, f"{method} {path}")), "other")


class Killed(BaseException):
    """Nothing in the product may catch it, as nothing catches SIGKILL."""


class VirtualClock(Clock):
    def __init__(self, simulation):
        super().__init__()
        self._simulation = simulation
        self.slept = 0.0

    def now(self):
        return self._simulation.now

    def sleep(self, seconds):
        # Rounding would otherwise swallow the last instant of a wait, again and again.
        seconds = max(seconds, 1e-6)
        self.slept += seconds
        self._simulation.wait(seconds)


class Run:
    def __init__(self, simulation, commit, mishaps=()):
        self._simulation = simulation
        self.commit = commit
        self.mishaps = mishaps
        self.clock = VirtualClock(simulation)
        self.requests = Counter()
        self.fault, self.faults_left = None, 0
        # All three stay None if it is killed.
        self.status = self.result = self.error = None
        self._greenlet = greenlet(self._apply)

    @property
    def ended(self):
        return self._greenlet.dead

    def advance(self):
        """Go on until just before its next request."""
        self._greenlet.switch()

    def handle(self, request):
        """The transport takes this object for the sandbox."""
        self._greenlet.parent.switch()
        return self._simulation.serve(self, request)

    def _apply(self):
        reconciler = InMemory(self._simulation.environment, self.clock, SandboxTransport(self))
        try:
            self.result = redact(reconciler.applied(self.commit.desired()))
            self.status = exit_status(self.result)
        except ToolsyncError as error:
            self.status, self.error = ExitStatus.ERROR, str(error)
        except Killed:
            pass
