"""Runs the daemon's passes on a timer. A push or a changed file only makes the next pass start sooner."""

import gc
import logging
import threading
import traceback
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import field, replace
from datetime import UTC, datetime, timedelta
from pathlib import Path

import watchfiles

from controller.daemon.passes import Activity, Passes, PassRecord
from controller.daemon.uncommitted import without_blame
from controller.http.pacing import Clock
from controller.manifests.config import choose_environment, load_config
from controller.model.desired import CONFIG_FILE, MANIFEST_FOLDER, Desired, SourceTree
from controller.model.environment import Environment
from controller.model.errors import Interrupted, InvalidInput, SetupError, SourceError, ToolsyncError, Unavailable
from controller.model.frozen import frozen
from controller.planning.public import inventory, redact, unread_agents
from controller.reconcile.source import OnEnvironment, Selection, Snapshot, Source

log = logging.getLogger("toolsync")

_FIRST_RETRY = 5.0
_LONGEST_BACK_OFF = 300.0
# Lets a burst of events end, so that it costs one pass.
_SHORTEST_REST = 0.1
_STOP_CHECK_SECONDS = 0.2
_MOST_PROBLEMS_SHOWN = 20


class CannotStart(SetupError):
    """The daemon was started with a wrong environment or without its key, which waiting does not mend."""


@frozen()
class CheckedSelection(Selection):
    """Checks the environment and its key against the first toolsync.yaml that can be read.

    Once they have passed, a fault in either comes from a change to the source, and the next change may mend it.
    """

    connect: Callable[[Environment], None]
    _passed: threading.Event = field(default_factory=threading.Event)

    def load(self, tree: SourceTree, on_environment: OnEnvironment | None = None) -> tuple[Environment, Desired]:
        if not self._passed.is_set():
            config = load_config(tree)
            try:
                self.connect(choose_environment(config, self.environment))
            except SetupError as error:
                raise CannotStart(str(error)) from None
            self._passed.set()
        return super().load(tree, on_environment)


class Loop:
    def __init__(
        self,
        source: Source,
        passes: Passes,
        clock: Clock,
        *,
        interval: float,
        observers: Sequence[Callable[[PassRecord], None]],
        on_activity: Callable[[Activity], None] = lambda _: None,
    ) -> None:
        self._source = source
        self._passes = passes
        self._clock = clock
        self._interval = interval
        self._observers = observers
        self._on_activity = on_activity
        self._hurried = threading.Event()
        self._failures = 0
        self._failed_version: str | None = None
        self._retry_at = 0.0
        self.gave_up = False

    def hurry(self) -> None:
        self._hurried.set()

    def run(self) -> None:
        while not self._clock.stop.is_set():
            self.step()
            if self.gave_up:
                return
            # The command line makes collections rare, for the sake of a single pass. Between passes one costs nothing.
            gc.collect()
            self._rest()

    def step(self) -> PassRecord | None:
        """Run a pass if one is due. It never raises."""
        self._on_activity(Activity(True, datetime.now(UTC), self._interval))
        try:
            return self._pass()
        finally:
            backing_off = self._retry_at - self._clock.now() if self._failed_version else 0
            wait = timedelta(seconds=backing_off if backing_off > 0 else self._interval)
            self._on_activity(Activity(False, datetime.now(UTC) + wait, self._interval))

    def _pass(self) -> PassRecord | None:
        self._hurried.clear()
        started = self._clock.now()
        record = PassRecord(datetime.now(UTC), 0, None)
        snapshot = None
        try:
            snapshot = self._source.read()
            if snapshot.version == self._failed_version and started < self._retry_at:
                return None
            record = replace(record, uncommitted=self._source.uncommitted(), suspended=snapshot.environment.suspend)
            plan = self._passes.run(snapshot, uncommitted=bool(record.uncommitted))
            if plan.superseded:
                self.hurry()
                # What was left undone belongs to the next pass.
                tried = tuple(action for action in plan.actions if action.status in ("done", "failed"))
                if not any(action.status == "done" for action in tried):
                    return None
                plan = replace(plan, actions=tried)
            public = without_blame(redact(plan)) if record.uncommitted else redact(plan)
            holdings = inventory(snapshot.desired, plan)
            record = replace(record, plan=public, inventory=holdings, unread_agents=unread_agents(plan))
            record = replace(record, clues=self._passes.clues(snapshot, plan))
            worth_retrying = any(action.status == "failed" and not action.final for action in plan.actions)
        except Interrupted:
            return None
        except Exception as error:
            record = replace(record, error=_describe(error), error_kind=_kind(error))
            if snapshot is None:
                record = replace(record, uncommitted=self._source.uncommitted())
            worth_retrying = True
            self.gave_up = isinstance(error, CannotStart)
        if snapshot:
            self._schedule(snapshot, failed=worth_retrying)
        version = snapshot.version if snapshot else self._source.commit
        record = replace(record, seconds=self._clock.now() - started, commit=self._source.commit, version=version)
        for observer in self._observers:
            try:
                observer(record)
            except Exception as error:
                log.error("A pass could not be reported: %s", _describe(error))
        return record

    def _schedule(self, snapshot: Snapshot, *, failed: bool) -> None:
        """Set when a failed pass is retried.

        The source is still read at every interval, and a new commit ends the wait.
        """
        self._failures = self._failures + 1 if snapshot.version == self._failed_version else 1
        self._failed_version = snapshot.version if failed else None
        longest = max(self._interval, min(_LONGEST_BACK_OFF, 16 * self._interval))
        wait = min(self._interval, _FIRST_RETRY) * 2 ** min(self._failures - 1, 16)
        self._retry_at = self._clock.now() + min(wait, longest)

    def _rest(self) -> None:
        now = self._clock.now()
        retry_due = self._failed_version is not None and self._retry_at > now
        until = min(now + self._interval, self._retry_at) if retry_due else now + self._interval
        while not self._clock.stop.is_set() and (left := until - self._clock.now()) > 0:
            if self._hurried.wait(min(left, _STOP_CHECK_SECONDS)):
                self._clock.stop.wait(_SHORTEST_REST)
                return


def _kind(error: Exception) -> str:
    """Name the broad kind of an error, since one outage shows itself in several ways."""
    return next(
        kind for kind in (Unavailable, SourceError, InvalidInput, type(error)) if isinstance(error, kind)
    ).__name__


def _describe(error: Exception) -> str:
    if isinstance(error, InvalidInput):
        hidden = len(error.problems) - _MOST_PROBLEMS_SHOWN
        lines = [*map(str, error.problems[:_MOST_PROBLEMS_SHOWN]), *([f"… and {hidden:,} more"] if hidden > 0 else [])]
        return "\n".join(["The manifests are invalid, so nothing was written.", *lines])
    if isinstance(error, ToolsyncError):
        return str(error)
    # The message of an error that nobody foresaw could hold anything, so only its kind and place are given.
    frame = traceback.extract_tb(error.__traceback__)[-1]
    return f"unexpected {type(error).__name__} in {frame.name}, line {frame.lineno}; please report this"


@contextmanager
def watching(root: Path, on_change: Callable[[], None], depends_on: Callable[[Path], bool]) -> Iterator[None]:
    """Call `on_change` when the project changes. `depends_on` knows the files that manifests name."""
    root = root.resolve()
    stop = threading.Event()

    def matters(_: watchfiles.Change, path: str) -> bool:
        # A Kubernetes ConfigMap changes by swapping its `..data` link.
        top = Path(path).relative_to(root).parts[:1] if Path(path).is_relative_to(root) else ()
        return top in ((CONFIG_FILE,), (MANIFEST_FOLDER,), ("..data",)) or depends_on(Path(path))

    def watch() -> None:
        try:
            for _ in watchfiles.watch(root, watch_filter=matters, stop_event=stop, ignore_permission_denied=True):
                on_change()
        except (OSError, RuntimeError) as error:
            log.warning("File events are off (%s). Changes are still found at each interval.", error)

    thread = threading.Thread(target=watch, name="watcher", daemon=True)
    thread.start()
    try:
        yield
    finally:
        stop.set()
        thread.join()
