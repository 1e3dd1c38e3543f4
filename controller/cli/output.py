"""Results go to stdout; progress and messages go to stderr."""

import os
import sys
from collections.abc import Iterable
from enum import IntEnum
from typing import TextIO

from controller.model.errors import SetupError
from controller.model.limits import MAX_PROBLEMS
from controller.model.problems import Problem
from controller.model.public import PublicPlan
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
    if statuses["blocked"]:
        return ExitStatus.BLOCKED
    return ExitStatus.PENDING if detailed and statuses["pending"] else ExitStatus.DONE


def report_for(stream: TextIO) -> TextReport:
    wanted = os.environ.get("FORCE_COLOR") or (stream.isatty() and os.environ.get("TERM") != "dumb")
    return TextReport(colour=bool(wanted) and not os.environ.get("NO_COLOR"))


def show(text: str, stream: TextIO | None = None) -> None:
    """For text that a report has already made safe."""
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
    """Python would otherwise complain once more when it flushes the stream at exit."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())


def say(message: str, *styles: str) -> None:
    """One line of a result."""
    show(report_for(sys.stdout).paint(message, *styles))


def tell(message: str, label: str = "", style: str = "red") -> None:
    """One line for stderr."""
    report = report_for(sys.stderr)
    show((f"{report.paint(f'{label}:', style, 'bold')} " if label else "") + report.paint(message), sys.stderr)


def tell_problems(problems: Iterable[Problem]) -> None:
    """Each line starts with path:line:, so that editors and terminals can jump to it."""
    report = report_for(sys.stderr)
    for number, problem in enumerate(problems):
        if number == MAX_PROBLEMS:
            tell(f"Only the first {MAX_PROBLEMS:,} are shown.")
            break
        line = report.paint(f"{problem.location}: ", "bold")
        line += report.paint("warning: ", "yellow") if problem.warning_code else ""
        line += report.paint(f"{problem.cause}; {problem.remedy}")
        show(line + (report.paint(f" [{problem.warning_code}]", "dim") if problem.warning_code else ""), sys.stderr)
