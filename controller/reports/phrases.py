"""The wording that the text and Markdown reports share."""

import shlex
from collections import Counter
from collections.abc import Sequence
from typing import Any

from controller.model.errors import count, some
from controller.model.numerals import json_text
from controller.model.public import PublicAction, PublicChange, PublicPlan, Verb
from controller.model.views import Deployment
from controller.reports.remote_runs import runs_summary

PAST: dict[Verb, str] = {"create": "created", "update": "updated", "delete": "deleted"}
PARTIAL = "besides what it shares above"


def summary(plan: PublicPlan) -> str:
    left_out = f"; {count(plan.left_out, 'change')} left out by --only" if plan.left_out else ""
    if left_out and not plan.actions:
        return f"Nothing selected needs a change in {plan.environment}{left_out}."
    if not plan.actions:
        held = [count(number, kind) for kind, number in plan.declared.items() if number]
        return f"Environment {plan.environment} is in sync: {', '.join(held) or 'nothing is declared'}."
    tally = Counter((action.status, action.action) for action in plan.actions)
    statuses = plan.statuses()
    parts = [f"{tally['pending', verb]:,} to {verb}" for verb in PAST if tally["pending", verb]]
    parts += [f"{tally['done', verb]:,} {PAST[verb]}" for verb in PAST if tally["done", verb]]
    parts += [f"{statuses[status]:,} {status}" for status in ("failed", "skipped", "blocked") if statuses[status]]
    executed = statuses["done"] or statuses["failed"] or statuses["skipped"]
    opening = "Plan for" if not executed else "Applied to" if statuses["done"] == len(plan.actions) else "Unfinished in"
    return f"{opening} {plan.environment}: {', '.join(parts)}{left_out}."


def only_flags(patterns: Sequence[str]) -> str:
    return " ".join(f"--only {shlex.quote(pattern)}" for pattern in patterns)


def notes(plan: PublicPlan) -> list[str]:
    lines = [f"Selected, with what they need: {some(plan.only, 8)}."] if plan.only else []
    if accepted := [warning.code for warning in plan.warnings if warning.accepted]:
        lines.append(f"Accepted, and not shown: {count(len(accepted), 'warning')} ({some(sorted(set(accepted)))}).")
    if plan.unmanaged:
        lines.append(f"Not declared, and left alone: {count(plan.unmanaged, 'tool')}.")
    if plan.skipped:
        lines.append(f"Skipped, as this platform cannot hold them: {some(plan.skipped, 8)}.")
    if runs := [run for action in plan.actions for run in action.test_runs]:
        lines.append(runs_summary(runs))
    if plan.note:
        lines.append(plan.note)
    return lines


def deploy_remarks(deployment: Deployment) -> list[str]:
    found = []
    if not deployment.finished:
        found.append("This run was cut off or is under way, so a change that is not marked as done may be live.")
    elif any(action.status == "pending" for action in deployment.actions):
        found.append("A newer commit overtook this run, which left the rest to that one's.")
    if deployment.left_out:
        found.append(f"{count(deployment.left_out, 'change')} left out by --only.")
    if deployment.cut:
        found.append("Some values were too large to keep.")
    return found


def remarks(action: PublicAction) -> list[str]:
    found = [f"exact copy {action.id}"] if action.duplicate else []
    if action.renamed_from:
        found.append(f"renamed from {action.renamed_from}, in stages because a live prompt has that name")
    if action.renamed_to:
        found.append(f"renamed to {action.renamed_to}, and goes once its agents have moved")
    if action.origin == "console" and (action.action == "delete" or not action.changes):
        found.append("written in the console")
    return found


def change_remarks(change: PublicChange) -> list[str]:
    found = ["edited in the console"] if change.origin == "console" else []
    return [*found, f"shared by {change.shared_by}"] if change.shared_by else found


def value_text(value: Any) -> str:
    if isinstance(value, str):
        return value if value.strip() == value and value else json_text(value)
    return json_text(value)


def pair_text(before: Any, after: Any) -> tuple[str, str]:
    """Return the old and the new value as text, in JSON if they would otherwise look alike, as "1" and 1 do."""
    old, new = value_text(before), value_text(after)
    return (old, new) if old != new else (json_text(before), json_text(after))


def entry_text(path: str, value: Any) -> str:
    """Return an added or removed value as text. Common records, such as parameters, are described in words."""
    if isinstance(value, dict) and path.startswith(("llmParameters.", "parameters.")) and "type" in value:
        traits = [str(value["type"]), *(["required"] if value.get("required") else [])]
        if value.get("values"):
            traits[0] += f" ({', '.join(map(str, value['values']))})"
        traits += [f"{key} {value_text(value[key])}" for key in ("default", "schema") if key in value]
        return ", ".join(traits) + (f" · {value['description']}" if value.get("description") else "")
    if isinstance(value, dict) and path == "auth":
        return " ".join(map(value_text, value.values()))
    return value_text(value)
