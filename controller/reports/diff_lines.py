"""An action's changes as the lines of a diff."""

from collections.abc import Iterator

from controller.model.public import PublicAction, PublicChange
from controller.reports import phrases
from controller.reports.text_diff import line_changes


def diff_lines(action: PublicAction) -> Iterator[str]:
    for change in action.changes:
        yield from _change_lines(action, change)


def _change_lines(action: PublicAction, change: PublicChange) -> Iterator[str]:
    path, before, after = change.path, change.before, change.after
    if change.origin == "console":
        yield f"# {path} was edited in the console"
    if action.kind == "agent":
        lost, gained = phrases.reference_moves(change)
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
                yield f"{sign} {path}: {phrases.entry_text(path, value)}"
