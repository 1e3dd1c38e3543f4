"""Compares texts by line and by word, and gives an action's changes as the lines of a diff."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import lru_cache
from itertools import groupby
from typing import Any, Literal

from controller.documents.writing import to_yaml
from controller.model.errors import count
from controller.model.public import PublicAction, PublicChange
from controller.model.regex import regex
from controller.model.values import as_text, from_paths, without_nulls
from controller.reports.phrases import entry_text, pair_text

Sign = Literal[" ", "-", "+"]
MARKS = {" ": "{}", "-": "[-{}-]", "+": "{{+{}+}}"}

# Matching takes a bit of memory for each pair of tokens. Past this, the middle is shown as replaced.
_MOST_COMPARISONS = 400_000_000
_CONTEXT_LINES = 2
_CONTEXT_CHARACTERS = 60
_LONGEST_SETTING_IN_A_LINE = 80
_MOST_LOOSE_SETTINGS = 5
# Below this share of common text, a passage was rewritten, and word marks would only chop it up.
_LEAST_IN_COMMON = 0.3
# A paragraph is often one line. It is wrapped before a page would cut it.
_WRAPPED = regex(r".{1,300}$|.{200,299} |.{300}")
_URL = regex(r"[\w+.-]{1,30}://(?:\{\{[^{}\n]{0,100}\}\}|\S)+")
# A word takes the space before it along, so that spaces alone never count as a match.
# A URL is one word, since marks inside it cannot be read.
_WORD = regex(rf"\s*+(?:{_URL.pattern}|\w+|\S)|\s+")


def changes_url(change: PublicChange) -> bool:
    """Tell whether the value is a URL, or holds one that changes. Such a value is shown whole, before and after."""
    old, new = (_URL.findall(str(side)) for side in (change.before, change.after))
    return change.path.lower().endswith("url") or old != new or old == [change.before]


def reference_moves(change: PublicChange) -> tuple[list[str], list[str]]:
    """Return the tools that an agent loses, and those that it gains."""
    before, after = set(change.before), set(change.after)
    return [name for name in change.before if name not in after], [name for name in change.after if name not in before]


def readable(action: PublicAction) -> list[PublicChange]:
    """Return the changes as a person reads them. A setting that is too long for a line is a text, as a prompt is.

    The settings of a new agent are one such text, in the form of its manifest.
    """
    new = [each for each in action.changes if action.action == "create" and each.steps[1:] and each.form == "setting"]
    folded = {each.steps: each for each in new if not each.shared_by and all(isinstance(s, str) for s in each.steps)}
    if len(folded) <= _MOST_LOOSE_SETTINGS:
        folded = {}
    blocks = from_paths((steps, change.after) for steps, change in folded.items())
    whole = [PublicChange(name, None, _as_text(block), action.origin, "prompt") for name, block in blocks.items()]
    return [*(_spread(change) for change in action.changes if change.steps not in folded), *whole]


def _spread(change: PublicChange) -> PublicChange:
    if change.form != "setting" or not any(map(_is_long, (change.before, change.after))):
        return change
    # What is removed comes with each key that the platform keeps unset.
    before = without_nulls(change.before) if change.after is None else change.before
    return replace(change, before=_as_text(before), after=_as_text(change.after), form="prompt")


def _is_long(value: Any) -> bool:
    text = as_text(value)
    return "\n" in text or (len(text) > _LONGEST_SETTING_IN_A_LINE and " " in text)


def _as_text(value: Any) -> str:
    return to_yaml(value) if isinstance(value, dict | list) else as_text(value)


def diff_lines(action: PublicAction) -> Iterator[str]:
    # Prompts come last, so that a page which cuts a long diff still shows the tools.
    for change in sorted(readable(action), key=lambda change: change.form == "prompt"):
        yield from _change_lines(change)


def _change_lines(change: PublicChange) -> Iterator[str]:
    path, before, after = change.path, change.before, change.after
    if change.origin == "console":
        yield f"# {path} was edited in the console"
    if change.shared_by:
        yield f"# {path} is shared by {change.shared_by}"
    if change.form == "prompt":
        yield f"  {path}:"
        for sign, line in prompt_changes(before, after):
            first, *rest = _WRAPPED.findall(line) or [""]
            yield f"{sign}   {first}"
            yield from (f"{sign} ↳ {piece}" for piece in rest)
    elif change.form == "names":
        lost, gained = reference_moves(change)
        yield from (f"{sign} {path}: {name}" for sign, names in (("-", lost), ("+", gained)) for name in names)
    elif before == after and type(before) is type(after):
        yield f"! {path}: a masked value changes"
    elif change.form == "setting" and None not in (before, after) and not changes_url(change):
        yield f"! {path}: {' → '.join(pair_text(before, after))}"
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


@lru_cache(maxsize=16)  # Many agents often share one prompt.
def prompt_changes(before: str | None, after: str | None) -> tuple[tuple[Sign, str], ...]:
    """Return a line diff with the changed words marked, and with long unchanged stretches folded."""
    old, new = (re.split(r"\r\n?|\n", text.rstrip()) if text and text.strip() else [] for text in (before, after))
    if old == new:
        return ((" ", "(a masked value changes)"),)
    runs = _runs(old, new)
    rows: list[tuple[Sign, str]] = []
    for unchanged, group in groupby(enumerate(runs), key=lambda each: each[1][0] == " "):
        indexes, parts = zip(*group, strict=True)
        sides = dict(parts)
        if len(sides) == 2:
            rows += _marked(sides["-"], sides["+"])
        elif unchanged:
            lines = _context(sides[" "], first=indexes[0] == 0, last=indexes[0] + 1 == len(runs), counted=True)
            rows += [(" ", _folded(line)) for line in lines]
        else:
            rows += [(sign, line) for sign, passage in parts for line in passage]
    return tuple(rows)


def _marked(old: Sequence[str], new: Sequence[str]) -> Iterator[tuple[Sign, str]]:
    """Yield the lines of a replaced passage. Words are matched across lines, since an edit may move the line breaks."""
    before, after = "\n".join(old), "\n".join(new)
    runs = _word_runs(before, after)
    if sum(len(text) for sign, text in runs if sign == " ") <= _LEAST_IN_COMMON * min(len(before), len(after)):
        runs = [("-", before), ("+", after)]
    sides: tuple[Sign, Sign] = ("-", "+")
    for side in sides:
        lines: list[list[tuple[Sign, str]]] = [[]]
        for sign, text in runs:
            if sign in (" ", side):
                first, *rest = text.split("\n")
                lines[-1].append((sign, first))
                lines += [[(sign, piece)] for piece in rest]
        for line in lines:
            if any(sign == " " and text for sign, text in line):
                yield side, _marked_line([run for run in line if run[1]])
            else:
                yield side, "".join(text for _, text in line)


def _marked_line(runs: Sequence[tuple[Sign, str]]) -> str:
    """Of a long line, show only what stands next to its changes, so that a reader need not scroll to find them."""
    return "".join(
        _folded(text, start=index > 0, end=index == 0 or index + 1 < len(runs))
        if sign == " "
        else MARKS[sign].format(text)
        for index, (sign, text) in enumerate(runs)
    )


def word_changes(before: str, after: str) -> list[tuple[Sign, str]]:
    return [(sign, _folded(text) if sign == " " else text) for sign, text in _word_runs(before, after)]


def line_changes(before: str, after: str) -> Iterator[tuple[Sign, str]]:
    runs = _runs(before.split("\n"), after.split("\n"))
    for index, (sign, lines) in enumerate(runs):
        shown = _context(lines, first=index == 0, last=index + 1 == len(runs)) if sign == " " else lines
        yield from ((sign, line) for line in shown)


def _context(lines: Sequence[str], *, first: bool, last: bool, counted: bool = False) -> Sequence[str]:
    """Return those unchanged lines that stand next to a change."""
    leading, trailing = 0 if first else _CONTEXT_LINES, 0 if last else _CONTEXT_LINES
    hidden = len(lines) - leading - trailing
    if hidden <= 1:
        return lines
    fold = f"… {count(hidden, 'unchanged line')}" if counted else "…"
    return [*lines[:leading], fold, *lines[len(lines) - trailing :]]


def _folded(text: str, *, start: bool = True, end: bool = True) -> str:
    """Return a long text as the words at its start, at its end, or both."""
    if len(text) <= 3 * _CONTEXT_CHARACTERS:
        return text
    first, last = text[:_CONTEXT_CHARACTERS], text[-_CONTEXT_CHARACTERS:]
    first, last = first.rpartition(" ")[0] or first, last.partition(" ")[2] or last
    return " ".join([*([first] if start else []), "…", *([last] if end else [])])


def _word_runs(before: str, after: str) -> list[tuple[Sign, str]]:
    runs: list[tuple[Sign, str]] = []
    for sign, words in _runs(_WORD.findall(before), _WORD.findall(after)):
        text = "".join(words)
        if sign == "+" and runs and runs[-1][0] == "-" and text[0].isspace() and text[0] == runs[-1][1][0]:
            # The space before a replaced word stays outside the marks.
            removed = runs.pop()[1]
            kept = runs.pop()[1] if runs else ""
            runs += [(" ", kept + text[0]), ("-", removed[1:])]
            text = text[1:]
        runs.append((sign, text))
    return [run for run in runs if run[1]]


def _runs(old: Sequence[str], new: Sequence[str]) -> list[tuple[Sign, Sequence[str]]]:
    # Imported here, since an idle run compares nothing.
    from rapidfuzz.distance import LCSseq, Postfix, Prefix

    numbers: dict[str, int] = {}
    left, right = ([numbers.setdefault(token, len(numbers)) for token in side] for side in (old, new))
    start = Prefix.similarity(left, right)
    end = Postfix.similarity(left[start:], right[start:])
    left, right = left[start : len(old) - end], right[start : len(new) - end]
    blocks = [(0, 0, start)]
    if len(left) * len(right) <= _MOST_COMPARISONS:
        found = ((start + m.a, start + m.b, m.size) for m in LCSseq.editops(left, right).as_matching_blocks())
        # A lone blank between two changes would only chop the change up.
        blocks += [(a, b, size) for a, b, size in found if "".join(old[a : a + size]).strip()]
    runs: list[tuple[Sign, Sequence[str]]] = []
    at_old = at_new = 0
    for a, b, size in [*blocks, (len(old) - end, len(new) - end, end)]:
        runs += [("-", old[at_old:a]), ("+", new[at_new:b]), (" ", old[a : a + size])]
        at_old, at_new = a + size, b + size
    return [run for run in runs if run[1]]
