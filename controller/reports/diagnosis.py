"""Renders the result of `toolsync doctor` as text and as JSON. Fields are only ever added to the JSON.

The environment's name is left out, because it may be a customer's.
"""

from collections.abc import Iterator
from platform import python_version
from typing import Any

from controller.model.environment import Environment
from controller.model.errors import count
from controller.model.public import Diagnosis, Reading
from controller.model.release import __version__
from controller.reports.text import TextReport

FORMAT_VERSION = 1
_STATUS_STYLES = {"ok": "green", "warning": "yellow", "failed": "red", "skipped": "dim"}


def diagnosis_document(diagnosis: Diagnosis, environment: Environment, *, write: bool) -> dict[str, Any]:
    return {
        "version": FORMAT_VERSION,
        "toolsync": __version__,
        "python": python_version(),
        "platform": environment.platform.name,
        "sandbox": environment.sandbox,
        "write": write,
        "healthy": diagnosis.healthy,
        "interrupted": diagnosis.interrupted,
        "checks": [{"name": each.name, "status": each.status, "detail": each.detail} for each in diagnosis.checks],
        "readings": [{"name": each.name, "value": each.value, "detail": each.detail} for each in diagnosis.readings],
        "leftoverTool": diagnosis.leftover_tool,
        "leftoverAgent": diagnosis.leftover_agent,
    }


def diagnosis_text(diagnosis: Diagnosis, environment: Environment, report: TextReport, *, write: bool) -> str:
    heading = (
        f"toolsync {__version__}, Python {python_version()}, {environment.platform.title}"
        f"{' (embedded sandbox)' if environment.sandbox else ''}, {'with --write' if write else 'read-only'}"
    )
    sections = {
        "Checks": list(_checks(diagnosis, report)),
        "How the platform behaves": list(_settled(diagnosis, report)),
        "Not determined": list(_undetermined(diagnosis, report)),
    }
    blocks = ["\n".join([report.paint(title, "bold"), *lines]) for title, lines in sections.items() if lines]
    return "\n\n".join([report.paint(heading), *blocks, _verdict(diagnosis, environment, report)])


def _checks(diagnosis: Diagnosis, report: TextReport) -> Iterator[str]:
    width = max((len(check.name) for check in diagnosis.checks), default=0)
    for check in diagnosis.checks:
        status = report.paint(f"{check.status:7}", _STATUS_STYLES[check.status])
        yield f"  {status}  {check.name:{width}}  {report.paint(check.detail)}"


def _settled(diagnosis: Diagnosis, report: TextReport) -> Iterator[str]:
    settled = {_assignment(reading): reading.detail for reading in diagnosis.readings if reading.value is not None}
    width = max(map(len, settled), default=0)
    for assignment, detail in settled.items():
        yield f"  {report.paint(assignment.ljust(width), 'cyan')}  {report.paint(detail)}"


def _assignment(reading: Reading) -> str:
    """Return a reading in the form that `toolsync sandbox --reading` takes."""
    return f"{reading.name}={str(reading.value).lower()}"


def _undetermined(diagnosis: Diagnosis, report: TextReport) -> Iterator[str]:
    names_by_reason: dict[str, list[str]] = {}
    for reading in diagnosis.readings:
        if reading.value is None:
            names_by_reason.setdefault(reading.detail, []).append(reading.name)
    for reason, names in names_by_reason.items():
        yield f"  {', '.join(names)}"
        yield f"      {report.paint(reason, 'dim')}"


def _verdict(diagnosis: Diagnosis, environment: Environment, report: TextReport) -> str:
    failed = [check.name for check in diagnosis.checks if check.status == "failed"]
    warnings = sum(check.status == "warning" for check in diagnosis.checks)
    lines = [report.paint("Interrupted, so this report is incomplete.", "red")] if diagnosis.interrupted else []
    if failed:
        lines.append(report.paint(f"{count(len(failed), 'check')} failed: {', '.join(failed)}.", "red", "bold"))
    if diagnosis.healthy:
        caveat = f" ({count(warnings, 'warning')})" if warnings else ""
        subject = "the embedded sandbox" if environment.sandbox else "this account"
        lines.append(report.paint(f"toolsync can work with {subject}{caveat}.", "green", "bold"))
    return "\n".join([*lines, report.paint("This report holds nothing private, so it is safe to share.", "dim")])
