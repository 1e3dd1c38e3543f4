"""Where each node and comment of a valid file stands in its text."""

import json
import re
from bisect import bisect_left
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, Literal

import yaml

from controller.manifests.nodes import NULLS

_JSON_TOKEN = re.compile(r'"(?:[^"\\]++|\\.)*+"|[{}\[\]]|[^\s,:{}\[\]"]+')
_COMMENT = re.compile(r"#[^\r\n]*")
_INDICATOR = re.compile(r"(?:\s|#[^\r\n]*+|[&!]\S*+)*+[-:]")
# A node starts at its anchor or tag, and comments may stand between those and its content.
_PROPERTIES = r"(?:[&!]\S*+(?:\s|#[^\r\n]*+)*+)*+"
_BLOCK_HEADER = re.compile(rf"{_PROPERTIES}[|>](?P<flags>[-+\d]*)")
_BEFORE_CONTENT = re.compile(rf"{_PROPERTIES}(?:[|>][^\n]*)?")


@dataclass(eq=False, slots=True)
class Span:
    kind: Literal["scalar", "mapping", "list", "alias"]
    start: int
    end: int
    text: str = ""
    style: str = ""  # a scalar's quote or block indicator
    flow: bool = False
    anchor: str | None = None  # for an alias, the anchor that it names
    children: list["Span"] = field(default_factory=list)  # in a mapping, keys and values take turns

    def walk(self) -> Iterator["Span"]:
        yield self
        for child in self.children:
            yield from child.walk()

    def values(self) -> dict[str, "Span"]:
        pairs = zip(self.children[::2], self.children[1::2], strict=True) if self.kind == "mapping" else ()
        return {key.text: value for key, value in pairs}

    @property
    def is_null(self) -> bool:
        return self.kind == "scalar" and not self.style and self.text in NULLS


@dataclass(frozen=True, slots=True)
class Entry:
    """A key with its value, or an item of a list."""

    start: int
    lead: int  # just after its colon or dash
    value: Span
    key: Span | None = None


class Layout:
    def __init__(self, text: str, *, is_json: bool) -> None:
        self.text = text
        self.is_json = is_json
        roots = _json_spans(text) if is_json else _yaml_spans(text)
        spans = [span for root in roots for span in root.walk()]
        listed = [span for root in roots for span in (root.children if root.kind == "list" else [root])]
        self.manifests = [span for span in listed if not span.is_null]
        self.aliased = {span.anchor for span in spans if span.kind == "alias"}
        self._comments = list(_comments(text, [span for span in spans if span.kind == "scalar"]))

    def comments(self, start: int, end: int) -> list[tuple[int, str]]:
        return self._comments[bisect_left(self._comments, (start,)) : bisect_left(self._comments, (end,))]

    def entries(self, span: Span) -> list[Entry]:
        if span.kind == "mapping":
            pairs = zip(span.children[::2], span.children[1::2], strict=True)
            return [Entry(self._key_start(key), self._past_indicator(key.end), value, key) for key, value in pairs]
        if span.flow:
            return [Entry(item.start, item.start, item) for item in span.children]
        leads = map(self._past_indicator, [span.start, *(item.end for item in span.children)])
        return [Entry(lead - 1, lead, item) for item, lead in zip(span.children, leads, strict=False)]

    def _key_start(self, key: Span) -> int:
        """A very long or multi-line key is written after a question mark."""
        return key.start - 2 if self.text.endswith("? ", 0, key.start) else key.start

    def _past_indicator(self, position: int) -> int:
        match = _INDICATOR.match(self.text, position)
        return match.end() if match else position


def _yaml_spans(text: str) -> list[Span]:
    stack = [Span("list", 0, 0)]
    next_event: Any = yaml.CSafeLoader(text).get_event
    while event := next_event():
        start, end = event.start_mark.index, event.end_mark.index
        if isinstance(event, yaml.CollectionEndEvent):
            closed = stack.pop()
            closed.end = end if closed.flow else closed.children[-1].end
        elif isinstance(event, yaml.CollectionStartEvent):
            span = Span("list", start, end, flow=bool(event.flow_style), anchor=event.anchor)
            span.kind = "mapping" if isinstance(event, yaml.MappingStartEvent) else "list"
            stack[-1].children.append(span)
            stack.append(span)
        elif isinstance(event, yaml.AliasEvent):
            stack[-1].children.append(Span("alias", start, end, anchor=event.anchor))
        elif isinstance(event, yaml.ScalarEvent):
            if event.style in ("|", ">") and (header := _BLOCK_HEADER.match(text, start)):
                # The parser's mark lies past the blank lines that follow, which only "+" makes part of the value.
                block = text[start:end]
                end = start + len(re.sub(r"\r?\n\Z", "", block) if "+" in header["flags"] else block.rstrip(" \r\n"))
            stack[-1].children.append(Span("scalar", start, end, event.value, event.style or "", anchor=event.anchor))
    return stack[0].children


def _json_spans(text: str) -> list[Span]:
    stack = [Span("list", 0, 0)]
    for match in _JSON_TOKEN.finditer(text):
        token = match[0]
        if token in ("}", "]"):
            stack.pop().end = match.end()
        elif token in ("{", "["):
            span = Span("mapping" if token == "{" else "list", *match.span(), flow=True)
            stack[-1].children.append(span)
            stack.append(span)
        else:
            value, style = (json.loads(token), '"') if token[0] == '"' else (token, "")
            stack[-1].children.append(Span("scalar", *match.span(), value, style))
    return stack[0].children


def _comments(text: str, scalars: list[Span]) -> Iterator[tuple[int, str]]:
    """Outside a scalar, every "#" starts one."""
    done = 0
    for scalar in [*scalars, Span("scalar", len(text), len(text))]:
        lead = _BEFORE_CONTENT.match(text, scalar.start, scalar.end)
        content = lead.end() if lead else scalar.start
        yield from ((match.start(), match[0]) for match in _COMMENT.finditer(text, done, content))
        done = scalar.end
