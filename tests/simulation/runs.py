"""One `apply` by a fresh process: the real reconciler and client, in virtual time."""

import re
import time
from collections import Counter
from datetime import UTC, datetime
from functools import lru_cache
from threading import current_thread, main_thread
from types import SimpleNamespace
from unittest.mock import patch

from greenlet import greenlet

from controller.cli.output import ExitStatus, exit_status
from controller.http.pacing import Clock
from controller.model.errors import ToolsyncError
from controller.planning.public import redact
from controller.sandbox.transport import SandboxTransport
from tests.support.memory import InMemory


@lru_cache(4096)
def kind_of(adapter_type, method, path):
    kinds = adapter_type.kinds.items()
    return next((kind for kind, pattern in kinds if re.fullmatch(pattern, f"{method} {path}")), "other")


def _hash_of(commits):
    """A commit's hash is its number."""
    return f"{len(commits):040}"


def _lineage(commits, environment):
    """Git's history, newest first. Only prompts and `hold` make a run act on it, so it is spared without them."""
    if environment.on_drift != "hold" and not any(commit.prompts for commit in commits):
        return None
    dated = [(commit, datetime.fromtimestamp(int(commit.made_at), UTC)) for commit in reversed(commits)]

    def commits_since(named):
        return len(commits) - int(named) if int(named) <= len(commits) else None

    return SimpleNamespace(shallow=False, commits=lambda: iter(dated), under_review=tuple, commits_since=commits_since)


def reading_commits():
    """Have the product take a past commit as it is, since it has no files to parse."""
    reader = SimpleNamespace(read=lambda commit: commit.desired())
    return patch("controller.reconcile.history.PastReader", lambda *_, **__: reader)


class Killed(BaseException):
    """Nothing in the product may catch it, as nothing catches SIGKILL."""


class VirtualClock(Clock):
    def __init__(self, simulation):
        super().__init__()
        self._simulation = simulation
        self.slept = 0.0

    def now(self):
        return self._simulation.now

    wall = now

    def sleep(self, seconds):
        # Rounding would otherwise swallow the last instant of a wait, again and again.
        seconds = max(seconds, 1e-6)
        with self._simulation.platform.lock:
            self.slept += seconds
            self._simulation.wait(seconds)


class Run:
    """Its actions go one at a time, and it gives way to its rival before each request."""

    threaded = False

    def __init__(self, simulation, commits, mishaps=(), *, only=(), accept=()):
        self._simulation = simulation
        self.only, self._accept = tuple(only), frozenset(accept)
        self.commits, self.commit = commits, commits[-1]
        self.mishaps = mishaps
        self.clock = VirtualClock(simulation)
        self.requests = Counter()
        self.fault, self.faults_left = None, 0
        # All three stay None if it is killed.
        self.status = self.result = self.error = None
        self.killed = False
        self.conduct = simulation.adapter.conduct_type(simulation, self)
        self._greenlet = greenlet(self._apply)

    @property
    def ended(self):
        return self._greenlet.dead

    def waives(self, code, *names):
        """Tell whether a warning about these tools and agents is not to block."""
        in_manifests = any(self.commit.accepted.get(name) == code for name in names)
        return in_manifests or code in self._accept or not self._simulation.environment.blocks_harm

    def advance(self):
        """Go on until just before its next request."""
        self._greenlet.switch()

    def handle(self, request):
        """The transport takes this object for the sandbox."""
        self._greenlet.parent.switch()
        return self._simulation.serve(self, request)

    def _apply(self):
        environment, commits = self._simulation.environment, self.commits
        reconciler = InMemory(
            environment,
            self.clock,
            SandboxTransport(self),
            parallel=self.threaded,
            commit=_hash_of(commits),
            save_settings=self.conduct.agents.note_backup,
        )
        try:
            flags = {"only": self.only, "accept": self._accept}
            self.result = redact(reconciler.applied(self.commit.desired(), _lineage(commits, environment), **flags))
            self.status = exit_status(self.result)
        except ToolsyncError as error:
            self.status, self.error = ExitStatus.ERROR, str(error)
        except Killed:
            pass


class ThreadedRun(Run):
    """Its actions go to real worker threads, so the order of its requests is up to the operating system."""

    threaded = True

    def handle(self, request):
        # A request to the sandbox never blocks, so one worker would otherwise finish before the next had begun.
        time.sleep(1e-5)
        with self._simulation.platform.lock:
            self._simulation.counts["requests from worker threads"] += current_thread() is not main_thread()
            return self._simulation.serve(self, request)
