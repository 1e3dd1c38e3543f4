"""Turns a change of value into the smallest changes of text, keeping the file's comments and layout."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from difflib import SequenceMatcher
from typing import Any, Literal

from controller.documents.composing import Composer, OpenNode
from controller.documents.parsing import NULLS
from controller.documents.variables import escape, has_variable
from controller.documents.writing import Verbatim, escaped, to_inline, to_yaml
from controller.model.frozen import frozen
from controller.model.numerals import json_text
from controller.model.regex import regex
from controller.model.values import ABSENT

_COMMENT = regex(r"#[^\r\n]*")
_INDICATOR = regex(r"(?:\s|#[^\r\n]*+|[&!]\S*+)*+[-:]")
# A node starts at its anchor or tag, and comments may stand between those and its content.
_PROPERTIES = r"(?:[&!]\S*+(?:\s|#[^\r\n]*+)*+)*+"
_BLOCK_HEADER = regex(rf"{_PROPERTIES}[|>](?P<flags>[-+\d]*)")
_BEFORE_CONTENT = regex(rf"{_PROPERTIES}(?:[|>][^\n]*)?")

HOLDS_VARIABLE = "it holds a variable"
IS_SHARED = "it is shared through an anchor"

_LINE_END = regex(r"\r?\n|\Z")
_NEXT_INDENT = regex(r"[\r\n]*( *)")
_INDENT = regex(r"[ \t]*")


@dataclass(eq=False, slots=True)
class Region:
    """The part of a file's text that one value takes up."""

    kind: Literal["scalar", "mapping", "list", "alias"]
    start: int
    end: int
    text: str = ""
    style: str = ""  # a scalar's quote or block indicator
    flow: bool = False
    anchor: str | None = None  # for an alias, the anchor that it names
    children: list["Region"] = field(default_factory=list)  # in a mapping, keys and values take turns

    def walk(self) -> Iterator["Region"]:
        yield self
        for child in self.children:
            yield from child.walk()

    def values(self) -> dict[str, "Region"]:
        if self.kind != "mapping":
            return {}
        return {key.text: value for key, value in zip(self.children[::2], self.children[1::2], strict=True)}

    @property
    def is_null(self) -> bool:
        return self.kind == "scalar" and not self.style and self.text in NULLS


@frozen(slots=True)
class Member:
    """A key with its value, or an item of a list."""

    start: int
    lead: int  # just after its colon or dash
    value: Region
    key: Region | None = None


class Layout:
    """Where each value and each comment stands in a file's text."""

    def __init__(self, path: str, text: str) -> None:
        composer = _RegionComposer(path, text)
        self.text, self.is_json = text, composer.is_json
        roots: list[Region] = [region for region, _ in composer.documents()]
        regions = [region for root in roots for region in root.walk()]
        lists = (root.children if root.kind == "list" else [root] for root in roots)
        self.manifests = [region for listed in lists for region in listed if not region.is_null]
        self.aliased = {region.anchor for region in regions if region.kind == "alias"}
        self._comments = list(_comments(text, [region for region in regions if region.kind == "scalar"]))

    def comments(self, start: int, end: int) -> list[tuple[int, str]]:
        return self._comments[bisect_left(self._comments, (start,)) : bisect_left(self._comments, (end,))]

    def entries(self, region: Region) -> list[Member]:
        if region.kind == "mapping":
            pairs = zip(region.children[::2], region.children[1::2], strict=True)
            return [Member(self._key_start(key), self._past_indicator(key.end), value, key) for key, value in pairs]
        if region.flow:
            return [Member(item.start, item.start, item) for item in region.children]
        leads = map(self._past_indicator, [region.start, *(item.end for item in region.children)])
        return [Member(lead - 1, lead, item) for item, lead in zip(region.children, leads, strict=False)]

    def _key_start(self, key: Region) -> int:
        """Return where a key starts, including the "? " that YAML puts before a long or multi-line key."""
        return key.start - 2 if self.text.endswith("? ", 0, key.start) else key.start

    def _past_indicator(self, position: int) -> int:
        match = _INDICATOR.match(self.text, position)
        return match.end() if match else position


class _RegionComposer(Composer):
    needs_offsets = True

    def scalar(self, event: Any) -> Region:
        start, end = event.start_mark.index, event.end_mark.index
        if event.style in ("|", ">") and (header := _BLOCK_HEADER.match(self.text, start)):
            # The parser's mark lies past the blank lines that follow, which only "+" makes part of the value.
            block = self.text[start:end]
            end = start + len(re.sub(r"\r?\n\Z", "", block) if "+" in header["flags"] else block.rstrip(" \r\n"))
        return Region("scalar", start, end, event.value, event.style or "", anchor=event.anchor)

    def alias(self, event: Any, value: Any) -> Region:
        return Region("alias", event.start_mark.index, event.end_mark.index, anchor=event.anchor)

    def collection(self, frame: OpenNode, end: Any) -> Region:
        start, flow = frame.start.start_mark.index, bool(frame.start.flow_style)
        stop = end.end_mark.index if flow else frame.items[-1].end
        kind: Literal["mapping", "list"] = "mapping" if frame.is_mapping else "list"
        return Region(kind, start, stop, flow=flow, anchor=frame.start.anchor, children=frame.items)


def _comments(text: str, scalars: list[Region]) -> Iterator[tuple[int, str]]:
    """Yield each comment with its offset. Outside a scalar, every "#" starts one."""
    done = 0
    for scalar in [*scalars, Region("scalar", len(text), len(text))]:
        lead = _BEFORE_CONTENT.match(text, scalar.start, scalar.end)
        content = lead.end() if lead else scalar.start
        yield from ((match.start(), match[0]) for match in _COMMENT.finditer(text, done, content))
        done = scalar.end


class Unsafe(Exception):
    """Raised when an edit would lose something, or would change more than its own field."""


@frozen(slots=True)
class Splice:
    start: int
    end: int
    rank: int  # of two insertions at one place, the lower comes first
    text: str


@frozen(slots=True)
class _Addition:
    position: int  # the index of the entry that it goes before
    value: Any
    key: str | None = None


class Splicer:
    """Works out the text changes for an edit.

    `before` is a node's value with variables filled in. New text has Unix line ends.
    """

    def __init__(self, layout: Layout) -> None:
        self._layout = layout
        self._text = layout.text
        self._line_starts = [0, *(match.end() for match in re.finditer("\n", layout.text))]

    def mapping(self, region: Region, changes: Mapping[str, tuple[Any, Any]], verbatim: str = "") -> Iterator[Splice]:
        """Yield the splices that edit a mapping.

        `changes` gives each key's value before and after, and either may be ABSENT. The value of the key that
        `verbatim` names is replaced whole, without regard to variables.
        """
        self._check_own(region)
        entries = self._layout.entries(region)
        places = {entry.key.text: index for index, entry in enumerate(entries) if entry.key}
        removed, added = set(), []
        for key, (before, after) in changes.items():
            # Written as it is, a key with "$${" in it would be the spelling of another key.
            index = places.get(escape(key), None if "$${" in key else places.get(key))
            if index is not None and after is ABSENT:
                removed.add(index)
            elif index is not None and (isinstance(after, Verbatim) or (verbatim and key == verbatim)):
                self._check_own(entries[index].value)
                yield from self._replace(region, entries[index], str(after) if isinstance(after, str) else after)
            elif index is not None:
                yield from self._value(region, entries[index], before, after)
            elif before is not ABSENT and "<<" in places:
                raise Unsafe(IS_SHARED)
            elif before is not ABSENT and any(map(has_variable, places)):
                raise Unsafe(HOLDS_VARIABLE)
            elif after is not ABSENT:
                added.append(_Addition(len(entries), after, key))
        yield from self._rearrange(region, entries, removed, added)

    def _value(self, parent: Region, entry: Member, before: Any, after: Any) -> Iterator[Splice]:
        region = entry.value
        if _spelling(before) == _spelling(after):
            return
        if region.children and after and isinstance(after, dict | list):
            before = type(after)() if before is ABSENT else before
            if region.kind == "mapping" and isinstance(before, dict) and isinstance(after, dict):
                pairs = {key: (before.get(key, ABSENT), after.get(key, ABSENT)) for key in {**before, **after}}
                yield from self.mapping(region, {k: v for k, v in pairs.items() if _spelling(v[0]) != _spelling(v[1])})
                return
            both_lists = isinstance(before, list) and isinstance(after, list)
            if region.kind == "list" and both_lists and len(before) == len(region.children):
                yield from self._list(region, list(before), list(after))
                return
        self._check_disposable(region)
        yield from self._replace(parent, entry, escaped(after))

    def _list(self, region: Region, before: list[Any], after: list[Any]) -> Iterator[Splice]:
        self._check_own(region)
        entries = self._layout.entries(region)
        removed: set[int] = set()
        added: list[_Addition] = []
        matcher = SequenceMatcher(None, list(map(_identity, before)), list(map(_identity, after)))
        for _, start, end, new_start, new_end in matcher.get_opcodes():
            paired = min(end - start, new_end - new_start)
            for step in range(paired):
                yield from self._value(region, entries[start + step], before[start + step], after[new_start + step])
            removed.update(range(start + paired, end))
            added += [_Addition(end, item) for item in after[new_start + paired : new_end]]
        yield from self._rearrange(region, entries, removed, added)

    def _check_own(self, region: Region) -> None:
        if region.anchor in self._layout.aliased:
            raise Unsafe(IS_SHARED)

    def _check_disposable(self, region: Region) -> None:
        for each in region.walk():
            self._check_own(each)
            if has_variable(each.text):
                raise Unsafe(HOLDS_VARIABLE)

    def _replace(self, parent: Region, entry: Member, value: Any) -> Iterator[Splice]:
        region = entry.value
        was_block = region.style in ("|", ">") or (region.kind != "scalar" and not region.flow)
        quote = region.style if region.style in ("'", '"') else ""
        if not parent.flow and not quote:
            end, column = self._line_end(region.end), self._column(entry.start)
            first, *rest = self._block({"k": value}, column, end)[column + 2 : -1].split("\n")
            if region.style in ("|", ">") and not rest and isinstance(value, str) and _fits_block(value):
                first, rest = f" {region.style}-", [" " * (column + 2) + value]
                first, rest = (first, rest) if self._ends_block(end, column) else (f" {to_inline(value)}", [])
            if was_block or rest:
                comments = self._layout.comments(entry.lead, end)
                if comments and comments[0][0] < self._line_end(entry.lead):
                    first += f" {comments.pop(0)[1]}"
                line = self._line_start(entry.start)
                yield Splice(line, line, 1, self._comment_lines(comments, line))
                yield Splice(entry.lead, end, 0, "\n".join([first, *rest]))
                return
        text = self._inline(value, entry, quote, in_flow=parent.flow)
        if region.start == region.end:
            text = (": " if entry.key and entry.lead == entry.key.end else " ") + text
        yield Splice(
            region.start, region.end, -len(self._text), text + self._flow_comments(region.start, region.end, entry)
        )

    def _rearrange(
        self, region: Region, entries: Sequence[Member], removed: set[int], added: Sequence[_Addition]
    ) -> Iterator[Splice]:
        for index in removed:
            for part in filter(None, (entries[index].key, entries[index].value)):
                self._check_disposable(part)
        if removed or added:
            yield from (self._rearrange_flow if region.flow else self._rearrange_block)(entries, removed, added)

    def _rearrange_block(
        self, entries: Sequence[Member], removed: set[int], added: Sequence[_Addition]
    ) -> Iterator[Splice]:
        column = self._column(entries[0].start)
        for index in removed:
            start, end = entries[index].start, self._next_line(entries[index].value.end)
            line = self._line_start(start)
            comments = self._comment_lines(self._layout.comments(start, end), line)
            # The first entry may share its line with the dash of an outer list.
            yield Splice(line, end, 0, comments + (f"{self._text[line:start].rstrip()}\n".lstrip("\n")))
        for addition in added:
            value = escaped([addition.value] if addition.key is None else {addition.key: addition.value})
            neighbour = entries[max(addition.position - 1, 0)].value
            at = self._next_line(neighbour.end) if addition.position else entries[0].start
            if addition.key is None and (neighbour.flow or not isinstance(addition.value, dict)):
                text = f"{' ' * column}- {to_inline(value[0])}\n"
            else:
                text = self._block(value, column, at)
            yield Splice(at, at, -column, text if addition.position else text[column:] + " " * column)

    def _rearrange_flow(
        self, entries: Sequence[Member], removed: set[int], added: Sequence[_Addition]
    ) -> Iterator[Splice]:
        last = entries[-1]
        separator = f",\n{self._indent(last.start)}" if self._starts_line(last) else ", "
        last_kept = max((index for index in range(len(entries)) if index not in removed), default=-1)
        for index in removed:
            if index < last_kept:
                start, end = entries[index].start, entries[index + 1].start
                yield Splice(start, end, 0, self._flow_comments(start, end, last).lstrip(" "))
        tail = [""] if last_kept >= 0 else []
        for addition in added:
            text = self._inline(escaped(addition.value), last, in_flow=True)
            if addition.key is not None:
                text = f"{self._inline(escape(addition.key), last, in_flow=True)}: {text}"
            if addition.position <= last_kept:
                yield Splice(entries[addition.position].start, entries[addition.position].start, 0, text + separator)
            else:
                tail.append(text)
        start, end = entries[last_kept].value.end if last_kept >= 0 else entries[0].start, last.value.end
        yield Splice(start, end, 0, separator.join(tail) + self._flow_comments(start, end, last))

    def _inline(self, value: Any, beside: Member, quote: str = "", *, in_flow: bool) -> str:
        if not self._layout.is_json:
            return to_inline(value, quote, in_flow=in_flow)
        text = json_text(value, indent=2 if self._starts_line(beside) else None)
        return text.replace("\n", f"\n{self._indent(beside.start)}") if "\n" in text else text

    def _block(self, value: Any, column: int, at: int) -> str:
        text = to_yaml(value)
        if re.search(r"\|\d?\+", text) or (re.search(r"\|[-\d]*\n", text) and not self._ends_block(at, column)):
            # A literal text would take in the comments or blank lines that follow it.
            text = f"- {to_inline(value[0])}\n" if isinstance(value, list) else f"{to_inline(value)[1:-1]}\n"
        return "".join(f"{' ' * column}{line}\n" if line else "\n" for line in text[:-1].split("\n"))

    def _ends_block(self, at: int, column: int) -> bool:
        match = _NEXT_INDENT.match(self._text, at)
        return match is None or len(match[1]) <= column

    def _comment_lines(self, comments: Sequence[tuple[int, str]], line: int) -> str:
        return "".join(f"{self._indent(line)}{comment}\n" for _, comment in comments)

    def _flow_comments(self, start: int, end: int, beside: Member) -> str:
        return "".join(f" {text}\n{self._indent(beside.start)}  " for _, text in self._layout.comments(start, end))

    def _line_start(self, position: int) -> int:
        return self._line_starts[bisect_right(self._line_starts, position) - 1]

    def _line_end(self, position: int) -> int:
        match = _LINE_END.search(self._text, position)
        return match.start() if match else position

    def _next_line(self, position: int) -> int:
        return self._text.find("\n", position) + 1

    def _column(self, position: int) -> int:
        return position - self._line_start(position)

    def _indent(self, position: int) -> str:
        match = _INDENT.match(self._text, self._line_start(position))
        return match[0] if match else ""

    def _starts_line(self, entry: Member) -> bool:
        return len(self._indent(entry.start)) == self._column(entry.start)


def _fits_block(text: str) -> bool:
    return text.isprintable() and bool(text) and text == text.strip()


def _spelling(value: Any) -> str:
    return "" if value is ABSENT else json_text(value, sort_keys=True)


def _identity(item: Any) -> str:
    """Return what identifies a list item. A record goes by its name, so that its comments stay with it."""
    names = [item[key] for key in ("name", "key", "variableName") if key in item] if isinstance(item, dict) else []
    return _spelling(names or item)
