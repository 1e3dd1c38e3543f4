"""The terminal: results on stdout, progress and messages on stderr, signals, and the exit status."""

import logging
import os
import signal
import sys
import threading
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from enum import IntEnum
from pathlib import Path
from types import FrameType
from typing import TYPE_CHECKING, Any, TextIO

from controller.cli.options import PlanFormat, assigned
from controller.http.pacing import Clock
from controller.model.desired import MAX_PROBLEMS
from controller.model.errors import Problem, SetupError, did_you_mean
from controller.model.public import PublicPlan
from controller.reports.json_plan import plan_document, to_json
from controller.reports.text import TextReport


class ExitStatus(IntEnum):
    DONE = 0
    ERROR = 1
    PENDING = 2
    BLOCKED = 3


def exit_status(plan: PublicPlan, *, detailed: bool = False) -> ExitStatus:
    statuses = plan.statuses()
    if statuses["failed"] or statuses["skipped"]:
        return ExitStatus.ERROR
    if statuses["blocked"] and not plan.superseded:
        return ExitStatus.BLOCKED
    return ExitStatus.PENDING if detailed and statuses["pending"] else ExitStatus.DONE


def report_for(stream: TextIO) -> TextReport:
    wanted = os.environ.get("FORCE_COLOR") or (stream.isatty() and os.environ.get("TERM") != "dumb")
    return TextReport(colour=bool(wanted) and not os.environ.get("NO_COLOR"))


def show(text: str, stream: TextIO | None = None) -> None:
    """Print text as it is. The caller must have escaped it, as a report does."""
    stream = stream or sys.stdout
    try:
        stream.write(f"{text}\n")
        stream.flush()
    except OSError as error:
        silence(stream)
        # A reader that has had enough, as `head` has, neither stops the work nor changes its status.
        if not isinstance(error, BrokenPipeError):
            raise SetupError(f"cannot write the output ({error.strerror})") from None


def silence(stream: TextIO) -> None:
    """Send a broken stream to the null device, so that Python does not fail again when it flushes at exit."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())


def say(message: str, *styles: str) -> None:
    """Print one line of a result to stdout, escaped."""
    show(report_for(sys.stdout).paint(message, *styles))


def tell(message: str, label: str = "") -> None:
    """Print one message to stderr, escaped."""
    report, style = report_for(sys.stderr), {"error": "red", "blocked": "magenta"}.get(label, "yellow")
    show((f"{report.paint(f'{label}:', style, 'bold')} " if label else "") + report.paint(message), sys.stderr)


def from_here(path: Path) -> Path:
    """Return a path as it is best shown: relative to the working directory, if it is inside that."""
    return path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path


class _Announcer(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        tell(record.getMessage(), "waiting")


@contextmanager
def telling_of_waits() -> Iterator[None]:
    """Print on stderr what a run announces while it waits."""
    log, handler = logging.getLogger("toolsync"), _Announcer()
    log.addHandler(handler)
    try:
        yield
    finally:
        log.removeHandler(handler)


def tell_problems(problems: Iterable[Problem]) -> None:
    """Print each problem on a line that starts with path:line:, so that editors can jump to it."""
    report = report_for(sys.stderr)
    for number, problem in enumerate(problems):
        if number == MAX_PROBLEMS:
            tell(f"Only the first {MAX_PROBLEMS:,} are shown.")
            break
        line = report.paint(f"{problem.cause}; {problem.remedy}")
        if code := problem.warning_code:
            line = report.paint("warning: ", "yellow") + line + report.paint(f" [{code}]", "dim")
        show(report.paint(f"{problem.location}: ", "bold") + line, sys.stderr)


def show_plan(plan: PublicPlan, plan_format: PlanFormat) -> None:
    if plan_format is PlanFormat.JSON:
        show(to_json(plan_document(plan)))
    elif plan_format is PlanFormat.MARKDOWN:
        # Imported here, so that a run which prints text never pays for it.
        from controller.reports.markdown import plan_markdown

        show(plan_markdown(plan))
    else:
        show(report_for(sys.stdout).plan(plan))


if TYPE_CHECKING:
    from rich.progress import Progress

_QUIET_SECONDS = 0.5


class ProgressBar:
    """A progress bar on a terminal, for work that turns out to be long."""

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


def warn_of_idle_flags(assignments: Sequence[str] | None, used: Collection[str]) -> None:
    for name in assigned(assignments):
        if name not in used:
            tell(f"no manifest uses --var {name}; {did_you_mean(name, used, 'check its name')}", "warning")


@contextmanager
def handling_signals(on_interrupt: Any, on_terminate: Any) -> Iterator[None]:
    previous = signal.signal(signal.SIGINT, on_interrupt), signal.signal(signal.SIGTERM, on_terminate)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, previous[0])
        signal.signal(signal.SIGTERM, previous[1])


def stopping_gently(clock: Clock) -> AbstractContextManager[None]:
    """Let the calls under way finish at a first SIGINT or SIGTERM. A second one ends the process."""

    def request_stop(number: int, frame: FrameType | None) -> None:
        signal.signal(number, signal.SIG_DFL)
        # The code that this handler interrupts may hold the event's lock, so setting it here could wait for ever.
        setter = threading.Thread(target=clock.stop.set)
        setter.start()
        setter.join(0.1)

    return handling_signals(request_stop, request_stop)
