"""The rows of the page at `/`."""

from collections import defaultdict
from dataclasses import dataclass
from itertools import islice

from controller.daemon.passes import PassRecord
from controller.model.public import Holding, PublicAction
from controller.reports.diff_lines import diff_lines
from controller.reports.markup import clipped
from controller.reports.phrases import PAST

_MOST_DIFF_LINES = 60
_URGENCY = ("failed", "blocked", "skipped", "pending", "done", "in_sync")


@dataclass(frozen=True)
class Row:
    holding: Holding
    status: str = "in_sync"
    state: str = "in sync"
    reason: str | None = None
    diff: tuple[str, ...] = ()


def rows_of(record: PassRecord | None, kind: str) -> list[Row]:
    """What needs attention comes first."""
    if record is None or record.plan is None:
        return []
    actions = defaultdict(list)
    for action in record.plan.actions:
        actions[action.kind, action.name].append(action)
    rows: list[Row] = []
    for holding in record.inventory:
        if holding.kind == kind:
            rows += [_row(holding, action) for action in actions.pop((holding.kind, holding.name), ())] or [
                Row(holding)
            ]
    return sorted(rows, key=lambda row: _URGENCY.index(row.status))


def _row(holding: Holding, action: PublicAction) -> Row:
    states = {"done": PAST[action.verb], "pending": f"to {action.verb}"}
    lines = [clipped(line, 400) for line in islice(diff_lines(action), _MOST_DIFF_LINES + 1)]
    lines[_MOST_DIFF_LINES:] = ["# cut; /status has the rest"] if len(lines) > _MOST_DIFF_LINES else []
    state = states.get(action.status, f"{action.verb} {action.status}")
    return Row(holding, action.status, state, action.reason, tuple(lines))
