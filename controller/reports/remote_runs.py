"""The results of tests that ran on a platform, as text, JSON and JUnit."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import asdict
from typing import Any

from controller.model.errors import count
from controller.model.public import RemoteRun
from controller.reports.escaping import safe_line


def _credits(runs: Sequence[RemoteRun]) -> float | None:
    known = [run.credits for run in runs if run.credits is not None]
    return sum(known) if known else None


def runs_summary(runs: Sequence[RemoteRun]) -> str:
    used = _credits(runs)
    cost = "the platform did not say what they cost" if used is None else f"credits used: {used:,.10g}"
    return f"{sum(run.passed for run in runs):,} of {count(len(runs), 'test run')} passed; {cost}."


def runs_text(runs: Sequence[RemoteRun], paint: Callable[..., str]) -> str:
    lines = []
    for run in runs:
        verdict = paint("pass", "green") if run.passed else paint(run.status.upper(), "red", "bold")
        lines.append(f"{verdict}  {paint(run.agent, 'bold')}: {paint(run.test)}")
        # A pass says why too, since in the sandbox that is a rule and no real verdict.
        texts = (
            {"reason": run.reason.partition("\n")[0]} if run.passed else {"reason": run.reason, "answer": run.answer}
        )
        for label, text in texts.items():
            if not text:
                continue
            for index, line in enumerate(text.split("\n")):
                lines.append(f"      {paint(f'{label * (index == 0):6} │', 'dim')} {paint(line)}")
    style = "green" if all(run.passed for run in runs) else "red"
    return "\n".join([*lines, "", paint(runs_summary(runs), style, "bold")])


def runs_document(runs: Sequence[RemoteRun]) -> dict[str, Any]:
    passed = sum(run.passed for run in runs)
    return {"passed": passed, "failed": len(runs) - passed, "creditsUsed": _credits(runs), "runs": [*map(asdict, runs)]}


def runs_junit(runs: Sequence[RemoteRun]) -> bytes:
    """Return a suite for each agent. A run without a verdict is an error, since a skipped one would show as green."""
    # Imported here, so that a plan does not pay for it.
    from xml.etree.ElementTree import Element, SubElement, indent, tostring

    def counts(some: Sequence[RemoteRun]) -> dict[str, str]:
        failures, passes = (sum(run.status == status for run in some) for status in ("failed", "passed"))
        return {"tests": str(len(some)), "failures": str(failures), "errors": str(len(some) - failures - passes)}

    by_agent = defaultdict(list)
    for run in runs:
        by_agent[run.agent].append(run)
    root = Element("testsuites", counts(runs))
    for agent, own in by_agent.items():
        suite = SubElement(root, "testsuite", counts(own), name=_in_xml(agent))
        for run in own:
            case = SubElement(suite, "testcase", classname=_in_xml(agent), name=_in_xml(run.test))
            if not run.passed:
                tag, message = "failure" if run.status == "failed" else "error", _in_xml(run.reason or run.status)
                SubElement(case, tag, type=run.status, message=message).text = _in_xml(run.answer)
    indent(root)
    return bytes(tostring(root, encoding="utf-8", xml_declaration=True))


def _in_xml(text: str) -> str:
    """XML cannot hold a control character, even as an entity."""
    return "\n".join(map(safe_line, text.split("\n"))).replace("\ufffe", "").replace("\uffff", "")
