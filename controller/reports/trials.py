"""The results of `toolsync test`, as text and as JSON."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import asdict, replace
from typing import Any

from controller.model.errors import count
from controller.model.public import Request, Trial
from controller.reports.text import TextReport

_LABEL_WIDTH = 11
_LONGEST_INLINE = 100
_MOST_LINES_IN_A_SUITE = 40


class TrialReport:
    def __init__(self, report: TextReport) -> None:
        self._paint = report.paint

    def run(self, trial: Trial) -> str:
        """Return the full report of a single run."""
        return "\n".join([*self._results(trial), *self._faults(trial)])

    def case(self, trial: Trial, *, in_full: bool) -> str:
        verdict = self._paint("pass", "green") if trial.passed else self._paint("FAIL", "red", "bold")
        heading = f"{verdict}  {self._paint(trial.tool, 'bold')}" + self._paint(f": {trial.case}" if trial.case else "")
        if not trial.passed:
            heading += self._paint(f"  ({trial.location})", "dim")
        if in_full:
            details = list(self._results(trial))
        else:
            details = [] if trial.passed else [*self._request(trial.request), *self._field("logs", _cut(trial.logs))]
        faults = self._faults(replace(trial, error=None) if trial.error_expected and not in_full else trial)
        return "\n".join([heading, *(f"      {line}" for line in (*details, *faults))])

    def summary(self, trials: Sequence[Trial]) -> str:
        failed = sum(not trial.passed for trial in trials)
        if failed:
            return self._paint(f"{count(failed, 'case')} failed, {len(trials) - failed:,} passed.", "red", "bold")
        return self._paint(f"{count(len(trials), 'case')} passed.", "green", "bold")

    def _results(self, trial: Trial) -> Iterator[str]:
        yield from self._request(trial.request)
        if trial.request and trial.error is None and trial.status is None:
            yield from self._field("", ["Not sent; --send makes the call."], "dim")
        yield from self._field("status", [str(trial.status)] if trial.status else [])
        yield from self._field("logs", trial.logs)
        if trial.output is not None or not (trial.error or trial.request):
            yield from self._field("response" if trial.request else "output", _value_lines(trial.output))
        for label, value in (("agent", trial.agent), ("artifacts", trial.artifacts), ("memory", trial.memory or None)):
            if value is not None:
                yield from self._field(label, _value_lines(value))

    def _faults(self, trial: Trial) -> Iterator[str]:
        for warning in trial.warnings:
            yield from self._field("warning", [warning], "yellow")
        if trial.error is not None:
            place = f"{trial.frames[0].location}: " if trial.frames else ""
            remark, style = (" (as expected)", "dim") if trial.error_expected else ("", "red")
            yield from self._field("error", _cut(f"{place}{trial.error}{remark}".split("\n")), style)
            for index, frame in enumerate(trial.frames):
                yield from self._field(
                    "", [f"from {frame.location}: {frame.text}" if index else f"  {frame.text}"], "dim"
                )
        for difference in trial.differences:
            yield self._paint(f"{difference.subject} differs", "bold")
            yield from self._field("  expected", _cut(_value_lines(difference.expected)), "green")
            yield from self._field("  got", _cut(_value_lines(difference.got)), "red")

    def _request(self, request: Request | None) -> Iterator[str]:
        if request:
            headers = [f"{name}: {value}" for name, value in request.headers.items()]
            body = ["", *request.body.rstrip("\n").split("\n")] if request.body else []
            yield from self._field("request", [f"{request.method} {request.url}", *headers, *body])

    def _field(self, label: str, lines: Sequence[str], *styles: str) -> Iterator[str]:
        for index, line in enumerate(lines):
            margin = self._paint(f"{'' if index else label:{_LABEL_WIDTH}}", "dim")
            yield f"{margin} {self._paint(line, *styles)}".rstrip()


def _value_lines(value: Any) -> list[str]:
    inline = json.dumps(value, ensure_ascii=False)
    return [inline] if len(inline) <= _LONGEST_INLINE else json.dumps(value, ensure_ascii=False, indent=2).split("\n")


def _cut(lines: Sequence[str]) -> Sequence[str]:
    more = len(lines) - _MOST_LINES_IN_A_SUITE
    return lines if more <= 0 else [*lines[:_MOST_LINES_IN_A_SUITE], f"… {count(more, 'more line')}; see --format json"]


def trial_json(trial: Trial) -> str:
    return _dumped(_record(trial))


def suite_json(trials: Sequence[Trial]) -> str:
    passed = sum(trial.passed for trial in trials)
    return _dumped({"passed": passed, "failed": len(trials) - passed, "cases": list(map(_record, trials))})


def _record(trial: Trial) -> dict[str, Any]:
    return {
        "tool": trial.tool,
        "case": trial.case,
        "passed": trial.passed,
        "output": trial.output,
        "agent": trial.agent,
        "artifacts": trial.artifacts,
        "logs": trial.logs,
        "error": f"{trial.frames[0].location}: {trial.error}" if trial.frames else trial.error,
        "errorExpected": trial.error_expected,
        "warnings": trial.warnings,
        "differences": list(map(asdict, trial.differences)),
        "memory": trial.memory,
        "request": trial.request and asdict(trial.request),
        "status": trial.status,
    }


def _dumped(value: Any) -> str:
    """Return the value as JSON, escaped so that a CI runner reads no command in it. It parses to the same value."""
    text = json.dumps(value, indent=2)
    return text.replace("##", "#\\u0023").replace("::", ":\\u003a")
