"""Renders the results of `list`, `log`, `history` and `diff`, for a terminal and as JSON."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from controller.model.errors import count
from controller.model.public import PublicAction, PublicChange, Verb
from controller.model.views import Deployment, Disparity, ListedTool, LogEntry
from controller.reports.escaping import safe_line
from controller.reports.json_plan import FORMAT_VERSION, action_document
from controller.reports.phrases import deploy_remarks
from controller.reports.text import TextReport

_STATE_STYLES = {
    "in-sync": "green",
    "create": "yellow",
    "update": "yellow",
    "delete": "red",
    "blocked": "magenta",
    "duplicate": "magenta",
    "external": "cyan",
    "unmanaged": "dim",
    "skipped": "dim",
}
_EVENTS = {
    "create": ("+ created", "green"),
    "update": ("~ changed", "yellow"),
    "delete": ("- removed", "red"),
    "present": ("= already declared", "dim"),
    "invalid": ("! invalid manifests hide", "magenta"),
}
# One very long name must not push every other row off the screen.
_WIDEST_COLUMN = 48


def listing_text(environment: str, tools: Sequence[ListedTool], report: TextReport) -> str:
    if not tools:
        return report.paint(f"Environment {environment} has no tools, declared or on the platform.")
    names = Counter(tool.name for tool in tools)
    rows = [("NAME", "STATE", "TYPE"), *((tool.name, tool.state, tool.type or "-") for tool in tools)]
    widths = [min(_WIDEST_COLUMN, max(len(safe_line(cell)) for cell in column)) for column in zip(*rows, strict=True)]
    name, state, kind = widths
    lines = [report.paint(f"{'NAME':{name}}  {'STATE':{state}}  {'TYPE':{kind}}  AGENTS", "dim")]
    for tool, row in zip(tools, rows[1:], strict=True):
        styles = (("bold",), (_STATE_STYLES[tool.state],), ())
        cells = (
            report.paint(cell, *style) + " " * (width - len(safe_line(cell)))
            for cell, style, width in zip(row, styles, widths, strict=True)
        )
        lines.append("  ".join([*cells, report.paint(", ".join(tool.agents) or "-")]))
        remarks = [f"id {tool.id}" if tool.id and names[tool.name] > 1 else None, tool.detail]
        remarks += [f"also used by {agent}, in {place}" for agent, place in tool.other_uses]
        lines += [report.paint(f"    {remark}", "dim") for remark in remarks if remark]
    states = Counter[str](tool.state for tool in tools)
    words = {"in-sync": "in sync", "create": "to create", "update": "to update", "delete": "to delete"}
    tally = ", ".join(f"{states[each]:,} {words.get(each, each)}" for each in _STATE_STYLES if states[each])
    return "\n".join([*lines, "", report.paint(f"{count(len(tools), 'tool')} in {environment}: {tally}.", "bold")])


def listing_document(environment: str, tools: Sequence[ListedTool]) -> dict[str, Any]:
    rows = [
        {
            "name": tool.name,
            "state": tool.state,
            "type": tool.type or None,
            "id": tool.id,
            "agents": list(tool.agents),
            "otherUses": [{"agent": agent, "place": place} for agent, place in tool.other_uses],
            "detail": tool.detail,
        }
        for tool in tools
    ]
    return {"version": FORMAT_VERSION, "environment": environment, "tools": rows}


def log_text(entries: Sequence[LogEntry], report: TextReport) -> str:
    blocks = []
    for entry in entries:
        made, (event, style) = entry.authorship, _EVENTS[entry.action]
        when = report.paint(f"{made.date:%Y-%m-%d %H:%M} UTC  {made.author}", "dim")
        verb: Verb = "update" if entry.action == "update" else "create"
        lines = [
            f"{report.paint(made.commit[:10], 'yellow')}  {when}  {report.paint(made.subject, 'bold')}",
            f"  {report.paint(event, style)} {report.paint(entry.name)}",
            *_change_lines(entry.kind, verb, entry.changes, report),
        ]
        blocks.append("\n".join(lines))
    return "\n\n".join(blocks)


def log_document(environment: str, name: str, entries: Sequence[LogEntry], *, complete: bool) -> dict[str, Any]:
    commits = [
        {
            "commit": entry.authorship.commit,
            "date": entry.authorship.date.isoformat(),
            "author": entry.authorship.author,
            "subject": entry.authorship.subject,
            "kind": entry.kind,
            "name": entry.name,
            "action": entry.action,
            "changes": _changes(entry.changes),
        }
        for entry in entries
    ]
    return {
        "version": FORMAT_VERSION,
        "environment": environment,
        "name": name,
        "complete": complete,
        "commits": commits,
    }


def deployment_text(deployment: Deployment, report: TextReport) -> str:
    commit = (deployment.commit or "no commit")[:10] + " + uncommitted" * deployment.uncommitted
    facts = [f"{deployment.time:%Y-%m-%d %H:%M:%S} UTC", deployment.environment, deployment.author]
    heading = [report.paint(commit, "yellow"), report.paint("  ".join(filter(None, facts)), "dim")]
    lines = ["  ".join([*heading, report.paint(deployment.subject or "", "bold")]).rstrip()]
    lines += [report.paint(f"  {remark}", "yellow") for remark in deploy_remarks(deployment)]
    return "\n".join([*lines, *(f"  {line}" for line in report.deployed(deployment.actions))])


def history_document(deployments: Iterable[Deployment]) -> dict[str, Any]:
    rows = [
        {
            "time": each.time.isoformat(),
            "environment": each.environment,
            "commit": each.commit,
            "subject": each.subject,
            "author": each.author,
            "uncommitted": each.uncommitted,
            "finished": each.finished,
            "leftOut": each.left_out,
            "cut": each.cut,
            "actions": [*map(action_document, each.actions)],
        }
        for each in deployments
    ]
    return {"version": FORMAT_VERSION, "deploys": rows}


def diff_text(names: tuple[str, str], found: Sequence[Disparity], report: TextReport) -> str:
    left, right = names
    if not found:
        return report.paint(f"The manifests of {left} and {right} do not differ.", "bold", "green")
    lines = [report.paint(f"From {left} (-) to {right} (+):", "dim"), ""]
    for each in found:
        sign, style = {None: ("~", "yellow"), left: ("-", "red"), right: ("+", "green")}[each.only_in]
        only = report.paint(f" (only in {each.only_in})", "dim") if each.only_in else ""
        lines.append(f"{report.paint(f'{sign} {each.kind}', style)} {report.paint(each.name, 'bold')}{only}")
        lines += _change_lines(each.kind, "update", each.changes, report)
    tally = ", ".join(count(number, kind) for kind, number in Counter(each.kind for each in found).items())
    return "\n".join([*lines, "", report.paint(f"{left} and {right} differ in {tally}.", "bold")])


def diff_document(names: tuple[str, str], found: Sequence[Disparity]) -> dict[str, Any]:
    rows = [
        {"kind": each.kind, "name": each.name, "onlyIn": each.only_in, "changes": _changes(each.changes)}
        for each in found
    ]
    return {"version": FORMAT_VERSION, "from": names[0], "to": names[1], "differences": rows}


def _changes(changes: Sequence[PublicChange]) -> list[dict[str, Any]]:
    return [{"path": change.path, "before": change.before, "after": change.after} for change in changes]


def _change_lines(kind: str, verb: Verb, changes: Sequence[PublicChange], report: TextReport) -> Iterator[str]:
    action = PublicAction(kind, "", verb, None, "pending", None, tuple(changes), (), "git", duplicate=False)
    return report.changes(action)
