"""Describes one action for the daemon's page: what it is, and how the two sides differ."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import groupby

from rapidfuzz.distance import Postfix, Prefix

from controller.model.frozen import frozen
from controller.model.public import PublicAction, PublicChange
from controller.reports.diffs import Sign, line_changes, readable, reference_moves, word_changes
from controller.reports.phrases import PAST, change_remarks, entry_text, pair_text, remarks
from controller.reports.remote_runs import runs_summary

_CONTEXT = 60
_LONGEST_PIECE = 1500

Piece = tuple[bool, str]  # whether the other side lacks this text, and the text


@frozen(slots=True)
class Line:
    sign: Sign  # "-" is the platform's side, and "+" the project's
    pieces: tuple[Piece, ...]


@frozen(slots=True)
class Field:
    path: str
    remarks: tuple[str, ...]
    lines: tuple[Line, ...]


@frozen(slots=True)
class Card:
    action: PublicAction  # without its changes, which may be too large to keep
    state: str
    remarks: tuple[str, ...]
    fields: tuple[Field, ...]
    cut: bool
    steps: tuple[tuple[str, str], ...] = ()  # a purpose, and its command

    @property
    def kind(self) -> str:
        return f"copy of {self.action.kind}" if self.action.duplicate else self.action.kind


def card_of(action: PublicAction, most_characters: int, *, uncommitted: bool) -> Card:
    found = remarks(action)
    if action.duplicate:
        found = [f"an exact copy with the id {action.id}; the {action.kind} itself stays"]
    elif action.origin == "console" and action.changes and action.action != "delete":
        found.append("edited in the console")
    elif action.origin == "unknown" and uncommitted and action.action != "create":
        found.append("no commit explains the value that was live, which may come from an earlier uncommitted edit")
    if action.test_runs:
        found.append(runs_summary(action.test_runs).removesuffix("."))
    fields, cut = ((), False) if action.duplicate else _fields(action, most_characters)
    return Card(replace(action, changes=()), state_of(action), tuple(found), fields, cut)


def replaces_console_work(action: PublicAction) -> bool:
    return action.origin == "console" and all(change.origin != "git" for change in action.changes)


def state_of(action: PublicAction) -> str:
    if action.status == "done" and action.action == "update" and replaces_console_work(action):
        return "overwritten"
    verb, past = ("remove", "removed") if action.duplicate else (action.action, PAST[action.action])
    state = {"done": past, "pending": f"to {verb}"}.get(action.status, f"{verb} {action.status}")
    return f"copy: {state}" if action.duplicate else state


def _fields(action: PublicAction, room: int) -> tuple[tuple[Field, ...], bool]:
    """Return as much of the diff as fits in so many characters, and whether some was left out."""
    fields: list[Field] = []
    # Prompts come last, so that a diff which is cut still shows the tools.
    for change in sorted(readable(action), key=lambda each: each.form == "prompt"):
        lines: list[Line] = []
        for line in _lines(action, change):
            if room <= 0:
                return (*fields, Field(change.path, tuple(change_remarks(change)), tuple(lines))), True
            lines.append(line)
            room -= _CONTEXT + sum(len(text) for _, text in line.pieces)
        fields.append(Field(change.path, tuple(change_remarks(change)), tuple(lines)))
    return tuple(fields), False


def _lines(action: PublicAction, change: PublicChange) -> Iterator[Line]:
    before, after = change.before, change.after
    if change.form == "names":
        lost, gained = reference_moves(change)
        for names, live, wanted in ((lost, "with", "without"), (gained, "without", "with")):
            if names:
                yield _whole("-", f"{live} {', '.join(names)}")
                yield _whole("+", f"{wanted} {', '.join(names)}")
    elif before == after and type(before) is type(after):
        yield _whole(" ", "A masked value differs.")
    elif change.form == "prompt" and not (before and after):
        yield from (_whole("+" if after else "-", line) for line in (after or before).strip().splitlines())
    elif before is None or after is None:
        if action.action == "update" or before is not None:
            yield Line("-", ((False, "(not set)"),)) if before is None else _whole("-", entry_text(change.path, before))
        if action.action == "update" or after is not None:
            yield Line("+", ((False, "(not set)"),)) if after is None else _whole("+", entry_text(change.path, after))
    elif change.form == "prompt":
        yield from _text_lines(*(side.replace("\r\n", "\n").strip() for side in (before, after)))
    elif isinstance(before, str) and isinstance(after, str) and "\n" in before + after:
        yield from _text_lines(before, after)
    else:
        yield from _compared(*pair_text(before, after))


def _text_lines(before: str, after: str) -> Iterator[Line]:
    for unchanged, group in groupby(line_changes(before, after), key=lambda each: each[0] == " "):
        lines = list(group)
        old, new = ([text for sign, text in lines if sign == side] for side in "-+")
        if unchanged:
            yield from (Line(" ", ((False, _shortened(text, 4 * _CONTEXT)),)) for _, text in lines)
        elif len(old) == len(new):
            for pair in zip(old, new, strict=True):
                yield from _compared(*pair)
        elif old and new:
            yield from _compared("\n".join(old), "\n".join(new))
        else:
            yield from (_whole(sign, text) for sign, text in lines)


def _compared(before: str, after: str) -> Iterator[Line]:
    """Yield both sides with what differs marked, and with long stretches that they share folded."""
    runs = word_changes(before, after)
    for index in reversed(range(len(runs) - 1)):
        (sign, old), (following, new) = runs[index : index + 2]
        # A URL or a blob is one word, however long, and its change may be anywhere in it.
        if (sign, following) == ("-", "+") and min(len(old), len(new)) > _CONTEXT:
            start = old[: Prefix.similarity(old, new)]
            old, new = old[len(start) :], new[len(start) :]
            end = old[len(old) - Postfix.similarity(old, new) :]
            runs[index : index + 2] = [
                (" ", _shortened(start, 3 * _CONTEXT)),
                ("-", old.removesuffix(end)),
                ("+", new.removesuffix(end)),
                (" ", _shortened(end, 3 * _CONTEXT)),
            ]
    sides: tuple[Sign, Sign] = ("-", "+")
    for side in sides:
        pieces, room = [], 2 * _LONGEST_PIECE
        for sign, text in runs:
            if text and sign in (" ", side):
                if room <= 0:
                    pieces.append((False, " … (more changes follow)"))
                    break
                pieces.append((sign == side, _shortened(text, _LONGEST_PIECE)))
                room -= len(pieces[-1][1])
        yield Line(side, tuple(pieces))


def _whole(sign: Sign, text: str) -> Line:
    return Line(sign, ((False, _shortened(text, _LONGEST_PIECE)),))


def _shortened(text: str, most: int) -> str:
    return text if len(text) <= most else f"{text[: most // 2]} … {text[-most // 2 :]}"
