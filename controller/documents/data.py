"""Reads a large JSON or YAML file that others wrote into plain values, with YAML 1.2's types and no line numbers."""

import json
import math
import re
from collections.abc import Callable
from typing import Any, NoReturn

import yaml

from controller.documents.parsing import Plain, decode, free_form
from controller.model.desired import MAX_SPEC_BYTES
from controller.model.errors import InvalidInput, Location, Problem

MAX_DATA_DEPTH = 200
MAX_ALIASED_NODES = 5_000_000

Hook = Callable[[dict[str, Any]], dict[str, Any]]

_TOO_DEEP = (f"nested deeper than {MAX_DATA_DEPTH} levels", "flatten it")
_MAY_BE_TYPED = frozenset("0123456789+-.~nNtTfF") | {""}
_TYPED_TAGS = frozenset(f"tag:yaml.org,2002:{name}" for name in ("int", "float", "bool", "null"))
_ESCAPED_SURROGATE = re.compile(r"\\u[dD][89a-fA-F]")
_ESCAPE = re.compile(r"\\(?:u(?i:d[89ab][0-9a-f]{2})\\u(?i:d[c-f][0-9a-f]{2})|(u(?i:d[89a-f][0-9a-f]{2}))|.)")
# Text that was once decoded wrongly leaves these in descriptions, and libyaml would refuse the whole file.
_CONTROL = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\ufffe\uffff]")


def load_data(path: str, content: bytes, on_mapping: Hook | None = None) -> Any:
    """Return a file's value, or raise InvalidInput. Keys are always text, and the last of a repeated key wins."""
    if len(content) > MAX_SPEC_BYTES:
        _refuse(path, None, f"the file is larger than {MAX_SPEC_BYTES // 2**20} MiB", "split it")
    text = _without_lone_surrogates(decode(path, content))
    try:
        return json.loads(text, object_hook=on_mapping, parse_constant=str, parse_float=_float, strict=False)
    except RecursionError:
        _refuse(path, None, *_TOO_DEEP)
    except json.JSONDecodeError as error:
        if path.lower().endswith(".json"):
            _refuse(path, error.lineno, f"not valid JSON: {error.msg}", "correct it, or export the file again")
    except ValueError:
        _refuse(path, None, "a number has thousands of digits", "quote it")
    try:
        return _load_yaml(path, _for_libyaml(text), on_mapping)
    except yaml.MarkedYAMLError as error:
        # Only the parser's own words are used: its full message quotes the line, which may hold a credential.
        line = error.problem_mark.line + 1 if error.problem_mark else None
        if "nesting depth" in str(error.problem):
            _refuse(path, line, *_TOO_DEEP)
        _refuse(path, line, f"not valid YAML: {error.problem}", "correct it, or export the file again")


def _refuse(path: str, line: int | None, cause: str, remedy: str) -> NoReturn:
    raise InvalidInput([Problem(Location(path, line) if line else Location(path), cause, remedy)]) from None


def _float(text: str) -> float | str:
    return number if math.isfinite(number := float(text)) else text


def _without_lone_surrogates(text: str) -> str:
    """Replace each half of an emoji that was cut in two, since it could be neither printed nor sent."""
    if not _ESCAPED_SURROGATE.search(text):
        return text
    return _ESCAPE.sub(lambda match: "\\ufffd" if match[1] else match[0], text)


def _for_libyaml(text: str) -> str:
    """Rewrite what YAML 1.2 or a spec's generator allows, and libyaml does not."""
    if _ESCAPED_SURROGATE.search(text):
        text = _ESCAPE.sub(lambda match: json.loads(f'"{match[0]}"') if len(match[0]) == 12 else match[0], text)
    # To libyaml, Unicode's line and paragraph separators end a line.
    return _CONTROL.sub("\ufffd", text).replace("\u2028", " ").replace("\u2029", " ")


def _load_yaml(path: str, text: str, on_mapping: Hook | None) -> Any:
    next_event: Any = yaml.CSafeLoader(text).get_event
    # A mapping gathers its keys and values in turn, as a list does its items.
    items: list[Any] = []
    is_mapping = False
    outer: list[tuple[list[Any], bool, str | None, int, int]] = []
    anchors: dict[str, tuple[Any, int, int]] = {}
    nodes = aliased = deepest = 0
    while event := next_event():
        kind = type(event)
        if kind is yaml.ScalarEvent:
            value = event.value
            is_typed = event.tag in _TYPED_TAGS if event.tag else not event.style
            if is_typed and value[:1] in _MAY_BE_TYPED and not (is_mapping and len(items) % 2 == 0):
                value = free_form(Plain(value))
            if event.anchor:
                anchors[event.anchor] = (value, 1 + len(event.value) // 64, 0)
            nodes += 1 + len(event.value) // 64
        elif kind is yaml.MappingStartEvent or kind is yaml.SequenceStartEvent:
            outer.append((items, is_mapping, event.anchor, nodes, deepest))
            items, is_mapping, deepest = [], kind is yaml.MappingStartEvent, len(outer)
            nodes += 1
            if deepest > MAX_DATA_DEPTH:
                _refuse(path, event.start_mark.line + 1, *_TOO_DEEP)
            continue
        elif kind is yaml.MappingEndEvent or kind is yaml.SequenceEndEvent:
            value = _mapping(items, on_mapping) if is_mapping else items
            items, is_mapping, anchor, nodes_before, deepest_before = outer.pop()
            if anchor:
                anchors[anchor] = (value, nodes - nodes_before, deepest - len(outer))
            deepest = max(deepest, deepest_before)
        elif kind is yaml.AliasEvent:
            line = event.start_mark.line + 1
            if event.anchor not in anchors:
                _refuse(path, line, "an alias has no finished anchor before it", "use a $ref, or quote the '*'")
            value, size, height = anchors[event.anchor]
            nodes, aliased, deepest = nodes + size, aliased + size, max(deepest, len(outer) + height)
            if aliased > MAX_ALIASED_NODES:
                _refuse(path, line, f"aliases expand to more than {MAX_ALIASED_NODES:,} nodes", "use $ref instead")
            if deepest > MAX_DATA_DEPTH:
                _refuse(path, line, *_TOO_DEEP)
        else:
            continue
        items.append(value)
    documents = [each for each in items if each is not None]
    if len(documents) > 1:
        _refuse(path, None, "the file holds several YAML documents", "give each a file of its own")
    return documents[0] if documents else None


def _mapping(items: list[Any], on_mapping: Hook | None) -> dict[str, Any]:
    # An unquoted {{x}} in an example makes a key that is no text. Nothing could name it, so it is left out.
    pairs = zip(items[::2], items[1::2], strict=True)
    mapping = {str(key): value for key, value in pairs if not isinstance(key, dict | list)}
    if isinstance(mapping.get("<<"), dict | list):
        merged = mapping.pop("<<")
        inherited: dict[str, Any] = {}
        for source in merged if isinstance(merged, list) else [merged]:
            for key, value in source.items() if isinstance(source, dict) else ():
                inherited.setdefault(key, value)
        mapping = inherited | mapping
    return on_mapping(mapping) if on_mapping else mapping
