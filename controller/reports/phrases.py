"""The wording and the diffs that the text and Markdown reports share."""

import json
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from difflib import SequenceMatcher
from typing import Any, Literal

from controller.model.errors import count, some
from controller.model.public import PublicAction, PublicChange, PublicPlan, Verb

PAST: dict[Verb, str] = {"create": "created", "update": "updated", "delete": "deleted"}

Sign = Literal[" ", "-", "+"]

# Matching takes time that grows with the product of the two lengths. Past this, the middle is shown as replaced.
_MOST_COMPARISONS = 250_000
_CONTEXT_LINES = 2
_CONTEXT_CHARACTERS = 60


def summary(plan: PublicPlan) -> str:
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
    return f"{opening} {plan.environment}: {', '.join(parts)}."


def notes(plan: PublicPlan) -> list[str]:
    lines = []
    if plan.unmanaged:
        lines.append(f"Not declared, and left alone: {count(plan.unmanaged, 'tool')}.")
    if plan.skipped:
        lines.append(f"Skipped, as this platform cannot hold them: {some(plan.skipped, 8)}.")
    if plan.note:
        lines.append(plan.note)
    return lines


def remarks(action: PublicAction) -> list[str]:
    found = [f"exact copy {action.id}"] if action.duplicate else []
    if action.origin == "console" and not action.changes:
        found.append("written in the console")
    return found


def value_text(value: Any) -> str:
    if isinstance(value, str):
        return value if value.strip() == value and value else json.dumps(value, ensure_ascii=False)
    return json.dumps(value, ensure_ascii=False)


def pair_text(before: Any, after: Any) -> tuple[str, str]:
    """Return the old and the new value as text, in JSON if they would otherwise look alike, as "1" and 1 do."""
    old, new = value_text(before), value_text(after)
    return (old, new) if old != new else (json.dumps(before, ensure_ascii=False), json.dumps(after, ensure_ascii=False))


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


def reference_moves(change: PublicChange) -> tuple[list[str], list[str]]:
    """Return the tools that an agent loses, and those that it gains."""
    before, after = set(change.before), set(change.after)
    return [name for name in change.before if name not in after], [name for name in change.after if name not in before]


def diff_lines(action: PublicAction) -> Iterator[str]:
    for change in action.changes:
        yield from _change_lines(action, change)


def _change_lines(action: PublicAction, change: PublicChange) -> Iterator[str]:
    path, before, after = change.path, change.before, change.after
    if change.origin == "console":
        yield f"# {path} was edited in the console"
    if action.kind == "agent":
        lost, gained = reference_moves(change)
        yield from (f"{sign} {path}: {name}" for sign, names in (("-", lost), ("+", gained)) for name in names)
    elif before == after and type(before) is type(after):
        yield f"! {path}: a masked value changes"
    elif isinstance(before, str) and isinstance(after, str) and "\n" in before + after:
        yield f"  {path}:"
        yield from (f"{sign}   {line}" for sign, line in line_changes(before, after))
    else:
        for sign, value in (("-", before), ("+", after)):
            if isinstance(value, str) and "\n" in value:
                yield f"{sign} {path}:"
                yield from (f"{sign}   {line}" for line in value.split("\n"))
            elif value is not None:
                yield f"{sign} {path}: {entry_text(path, value)}"


def word_changes(before: str, after: str) -> list[tuple[Sign, str]]:
    old, new = (re.findall(r"\w+|\s+|.", text) for text in (before, after))
    runs = [(sign, "".join(tokens)) for sign, tokens in _runs(old, new)]
    edge = _CONTEXT_CHARACTERS
    return [
        (sign, f"{text[:edge]} … {text[-edge:]}" if sign == " " and len(text) > 3 * edge else text)
        for sign, text in runs
    ]


def line_changes(before: str, after: str) -> Iterator[tuple[Sign, str]]:
    runs = _runs(before.split("\n"), after.split("\n"))
    for index, (sign, lines) in enumerate(runs):
        leading = _CONTEXT_LINES if index else 0
        trailing = _CONTEXT_LINES if index + 1 < len(runs) else 0
        if sign == " " and len(lines) > leading + trailing + 1:
            lines = [*lines[:leading], "…", *lines[len(lines) - trailing :]]
        yield from ((sign, line) for line in lines)


def _runs(old: Sequence[str], new: Sequence[str]) -> list[tuple[Sign, Sequence[str]]]:
    shortest = min(len(old), len(new))
    start = next((index for index in range(shortest) if old[index] != new[index]), shortest)
    end = next((index for index in range(shortest - start) if old[-1 - index] != new[-1 - index]), shortest - start)
    left, right = old[start : len(old) - end], new[start : len(new) - end]
    runs: list[tuple[Sign, Sequence[str]]] = [(" ", old[:start])]
    blocks = []
    if len(left) * len(right) <= _MOST_COMPARISONS:
        matches = SequenceMatcher(None, left, right, autojunk=len(right) > 200).get_matching_blocks()
        # A lone space between two changed words would only chop the change up.
        blocks = [block for block in matches if "".join(left[block.a : block.a + block.size]).strip()]
    at_left = at_right = 0
    for a, b, size in [*blocks, (len(left), len(right), 0)]:
        runs += [("-", left[at_left:a]), ("+", right[at_right:b]), (" ", left[a : a + size])]
        at_left, at_right = a + size, b + size
    return [run for run in (*runs, (" ", old[len(old) - end :])) if run[1]]
