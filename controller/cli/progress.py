"""A progress bar on a terminal, for work that turns out to be long."""

import sys
import threading
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from rich.progress import Progress

_QUIET_SECONDS = 0.5


class ProgressBar:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._bar: Progress | None = None
        self._timer: threading.Timer | None = None
        self._done = 0

    def begin(self, activity: str, total: int) -> None:
        self._done = 0
        if sys.stderr.isatty():
            self._timer = threading.Timer(_QUIET_SECONDS, self._appear, (activity, total))
            self._timer.start()

    def advance(self) -> None:
        with self._lock:
            self._done += 1
            if self._bar:
                self._bar.update(self._bar.task_ids[0], completed=self._done)

    def end(self) -> None:
        if self._timer:
            self._timer.cancel()
            self._timer.join()
        if self._bar:
            self._bar.stop()
        self._bar = self._timer = None

    def _appear(self, activity: str, total: int) -> None:
        # Imported here, so that short work does not pay for it.
        from rich.console import Console
        from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeElapsedColumn

        columns = ("{task.description}", BarColumn(), MofNCompleteColumn(), TimeElapsedColumn())
        bar = Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False)
        with self._lock:
            bar.add_task(activity, total=total, completed=self._done)
            bar.start()
            self._bar = bar
