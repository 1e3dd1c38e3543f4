"""Reads a large JSON or YAML file that others wrote into plain values, with YAML 1.2's types and no line numbers."""

import json
import math
from collections.abc import Callable
from typing import Any

from controller.documents.composing import TYPE_TAGS, Composer, OpenNode
from controller.documents.parsing import Plain, typed
from controller.documents.syntax import explain_json, too_deep
from controller.documents.text import decode
from controller.model.desired import MAX_SPEC_BYTES
from controller.model.errors import Location, refuse
from controller.model.regex import regex
from controller.model.values import one_or_many, records

Hook = Callable[[dict[str, Any]], dict[str, Any]]

_MAY_BE_TYPED = frozenset("0123456789+-.~nNtTfF") | {""}
_ESCAPED_SURROGATE = regex(r"\\u[dD][89a-fA-F]")
_ESCAPE = regex(r"\\(?:u(?i:d[89ab][0-9a-f]{2})\\u(?i:d[c-f][0-9a-f]{2})|(u(?i:d[89a-f][0-9a-f]{2}))|.)")
# Text that was once decoded wrongly leaves these in descriptions, and libyaml would refuse the whole file.
_CONTROL = regex("[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\ufffe\uffff]")


def load_data(path: str, content: bytes, on_mapping: Hook | None = None) -> Any:
    """Return a file's value, or raise InvalidInput. Keys are always text, and the last of a repeated key wins."""
    if len(content) > MAX_SPEC_BYTES:
        refuse(Location(path), f"the file is larger than {MAX_SPEC_BYTES // 2**20} MiB", "split it")
    return _DataComposer(path, _without_lone_surrogates(decode(path, content)), on_mapping).value()


class _DataComposer(Composer):
    def __init__(self, path: str, text: str, on_mapping: Hook | None) -> None:
        super().__init__(path, text)
        self._on_mapping = on_mapping

    def value(self) -> Any:
        try:
            # No positions are needed, so the json module can do it all, and many times faster.
            return json.loads(
                self.text, object_hook=self._on_mapping, parse_constant=str, parse_float=_float, strict=False
            )
        except RecursionError:
            self.refuse(1, *too_deep(self.max_depth))
        except json.JSONDecodeError as error:
            if self.is_json:
                self.refuse(*explain_json(self.text, error))
        except ValueError:
            self.refuse(1, "a number has thousands of digits", "quote it")
        self.text = _for_libyaml(self.text)
        documents = [(value, line) for value, line in self.documents() if value is not None]
        if len(documents) > 1:
            self.refuse(documents[1][1], "the file holds several YAML documents", "give each a file of its own")
        return documents[0][0] if documents else None

    def scalar(self, event: Any) -> Any:
        value = event.value
        is_typed = event.tag in TYPE_TAGS if event.tag else not event.style
        return typed(Plain(value)) if is_typed and value[:1] in _MAY_BE_TYPED and not self.awaits_key else value

    def collection(self, frame: OpenNode, end: Any) -> Any:
        if not frame.is_mapping:
            return frame.items
        # An unquoted {{x}} in an example makes a key that is no text. Nothing could name it, so it is left out.
        pairs = zip(frame.items[::2], frame.items[1::2], strict=True)
        mapping = {str(key): value for key, value in pairs if not isinstance(key, (dict, list))}
        if isinstance(mapping.get("<<"), (dict, list)):
            inherited: dict[str, Any] = {}
            for source in records(one_or_many(mapping.pop("<<"))):
                inherited |= {key: value for key, value in source.items() if key not in inherited}
            mapping = inherited | mapping
        return self._on_mapping(mapping) if self._on_mapping else mapping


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
