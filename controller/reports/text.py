"""Renders a plan, and the result of an apply, for a terminal."""

from collections.abc import Iterable, Iterator, Sequence

from controller.model.errors import count, some
from controller.model.public import MASK, Advice, PublicAction, PublicChange, PublicPlan
from controller.reports import phrases
from controller.reports.diffs import (
    MARKS,
    changes_url,
    line_changes,
    prompt_changes,
    readable,
    reference_moves,
    word_changes,
)
from controller.reports.escaping import safe_line
from controller.reports.grouping import Entry, entries
from controller.reports.remote_runs import runs_summary

_CODES = {"bold": "1", "dim": "2", "red": "31", "green": "32", "yellow": "33", "magenta": "35", "cyan": "36"}
_VERBS = {"create": ("+", "green"), "update": ("~", "yellow"), "delete": ("-", "red")}
_SIGN_STYLES = {" ": "dim", "-": "red", "+": "green"}
_STATUS_STYLES = {"blocked": "magenta", "failed": "red", "skipped": "yellow"}
_LONG_TEXT = 40
_NAMES_IN_A_LINE = 5


class TextReport:
    def __init__(self, *, colour: bool) -> None:
        self._colour = colour

    def paint(self, text: str, *styles: str) -> str:
        """Return the text escaped, and styled if colour is on. All untrusted text must pass through here."""
        safe = safe_line(text)
        return f"\x1b[{';'.join(_CODES[style] for style in styles)}m{safe}\x1b[0m" if self._colour and styles else safe

    def plan(self, plan: PublicPlan) -> str:
        blocks = ["\n".join(self._entry(entry)) for entry in entries(plan.actions)]
        warnings = [self._warning(warning) for warning in plan.warnings if not warning.accepted]
        closing = [*(self.paint(note, "dim") for note in phrases.notes(plan)), self._summary(plan)]
        return "\n\n".join(filter(None, [*blocks, "\n".join(warnings), "\n".join(closing)]))

    def outcome(self, plan: PublicPlan, shown: PublicPlan) -> str:
        """Return what an apply did, without repeating the plan that the reader has just seen."""
        lines = []
        for action in plan.actions:
            subject = f"{action.kind} {self.paint(action.name, 'bold')}"
            if action.status == "done":
                lines.append(f"{self.paint(phrases.PAST[action.action], 'green')} {subject}")
            elif action.status != "pending":
                status = self.paint(f"{action.status:7}", _STATUS_STYLES[action.status], "bold")
                lines.append(f"{status} {subject}: {self.paint(action.reason or '')}")
            if action.test_runs:
                lines.append(f"        {self.paint(runs_summary(action.test_runs), 'dim')}")
        seen = set(shown.warnings)
        lines += [self._warning(warning) for warning in plan.warnings if not (warning in seen or warning.accepted)]
        return "\n".join([*lines, "", *([self.paint(plan.note, "yellow")] if plan.note else []), self._summary(plan)])

    def deployed(self, actions: Iterable[PublicAction]) -> Iterator[str]:
        """Yield the lines of a past apply's actions."""
        for action in actions:
            yield from self._entry(Entry(action), phrases.PAST[action.action] if action.status == "done" else "")

    def _warning(self, warning: Advice) -> str:
        label, code = self.paint("warning:", "yellow", "bold"), self.paint(f"[{warning.code}]", "dim")
        return f"{label} {self.paint(warning.message)} {code}"

    def _summary(self, plan: PublicPlan) -> str:
        statuses = plan.statuses()
        style = "red" if statuses["failed"] else "magenta" if statuses["blocked"] else "green"
        return self.paint(phrases.summary(plan), "bold", *([] if statuses["pending"] else [style]))

    def _entry(self, entry: Entry, verb: str = "") -> Iterator[str]:
        action = entry.action
        sign, style = ("!", "magenta") if action.status == "blocked" else _VERBS[action.action]
        heading = f"{self.paint(f'{sign} {verb or action.action} {action.kind}', style)} "
        heading += self.paint(action.name, "bold")
        if entry.names:
            subject = self.paint(count(len(entry.names), action.kind), "bold")
            yield f"{self.paint(f'{sign} {action.action}', style)} {subject} alike"
            yield from self._listed(f"{action.kind}s:", entry.names)
        else:
            remarks = [*phrases.remarks(action), *([phrases.PARTIAL] if entry.partial else [])]
            yield heading + "".join(self.paint(f" ({remark})", "dim") for remark in remarks)
        if action.reason and action.status in _STATUS_STYLES:
            yield f"    {self.paint(f'{action.status}:', _STATUS_STYLES[action.status])} {self.paint(action.reason)}"
        yield from self.changes(action)
        if entry.names:
            yield from self._listed("reaches:", action.agents)
        elif action.agents:
            yield f"    {self.paint('reaches:', 'cyan')} {self.paint(some(action.agents, 10))}"

    def _listed(self, label: str, names: Sequence[str]) -> Iterator[str]:
        """Yield all the names, a few on each line."""
        for start in range(0, len(names), _NAMES_IN_A_LINE):
            end = start + _NAMES_IN_A_LINE
            margin = " " * len(label) if start else self.paint(label, "cyan")
            yield f"    {margin} {self.paint(', '.join(names[start:end]))}{',' if end < len(names) else ''}"

    def changes(self, action: PublicAction) -> Iterator[str]:
        for change in readable(action):
            first, *rest = self._change(action, change)
            remarks = "".join(self.paint(f"  ({each})", "cyan") for each in phrases.change_remarks(change))
            yield f"    {self.paint(f'{change.path}:', 'dim')} {first}".rstrip() + remarks
            yield from (f"      {line}" for line in rest)

    def _change(self, action: PublicAction, change: PublicChange) -> list[str]:
        before, after = change.before, change.after
        if change.form == "prompt":
            return ["", *self._signed(prompt_changes(before, after))]
        if change.form == "names":
            lost, gained = reference_moves(change)
            moves = [*(("-", name) for name in lost), *(("+", name) for name in gained)]
            return ["", *(self.paint(f"{sign} {name}", _SIGN_STYLES[sign]) for sign, name in moves)]
        if any(isinstance(side, str) and "\n" in side for side in (before, after)):
            return ["", *self._lines(before, after)]
        if action.action == "create":
            return [self.paint(phrases.entry_text(change.path, after))]
        if before is None or after is None:
            sign, value = ("+", after) if before is None else ("-", before)
            return [self.paint(f"{sign} {phrases.entry_text(change.path, value)}", _SIGN_STYLES[sign])]
        old, new = phrases.pair_text(before, after)
        if before == after == MASK:
            return [f"{self.paint(MASK, 'red')} → {self.paint('(masked, changed)', 'green')}"]
        if old == new:
            return [f"{self.paint(phrases.value_text(after))} {self.paint('(the masked value changes)', 'yellow')}"]
        if changes_url(change):
            return ["", *self._signed([("-", old), ("+", new)])]
        if min(len(old), len(new)) > _LONG_TEXT:
            return [self._words(old, new)]
        return [f"{self.paint(old, 'red')} → {self.paint(new, 'green')}"]

    def _lines(self, before: object, after: object) -> list[str]:
        old, new = (side if isinstance(side, str | None) else phrases.value_text(side) for side in (before, after))
        if old is None or new is None:
            changes = [("+" if old is None else "-", line) for line in (old or new or "").split("\n")]
        else:
            changes = [*line_changes(old, new)] if old != new else [(" ", "(a masked value changes)")]
        return self._signed(changes)

    def _signed(self, changes: Iterable[tuple[str, str]]) -> list[str]:
        return [self.paint(f"{'│' if sign == ' ' else sign} {line}", _SIGN_STYLES[sign]) for sign, line in changes]

    def _words(self, before: str, after: str) -> str:
        return "".join(
            self.paint(MARKS[sign].format(text), *([] if sign == " " else [_SIGN_STYLES[sign]]))
            for sign, text in word_changes(before, after)
        )
