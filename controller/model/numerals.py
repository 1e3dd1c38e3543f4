"""Keeps the spelling of a number in a request's body, where `1.10` may be a version and so is not `1.1`."""

import json
from secrets import token_hex
from typing import Any, Self

from controller.model.regex import regex

_PADDED = regex(r"-?[0-9]+\.[0-9]+0")
# While JSON is written, a numeral is a string that starts with this, which no real value can guess.
_MARK = token_hex(16)
_MARKED = regex(rf'"{_MARK}([^"]+)"')


class Numeral(float):
    """A number that Python would spell in another way. If it ends in spare zeros, only that spelling equals it."""

    text: str

    def __new__(cls, text: str) -> Self:
        numeral = super().__new__(cls, text)
        numeral.text = str(text)
        return numeral

    def __reduce__(self) -> tuple[type[Self], tuple[str]]:
        return type(self), (self.text,)

    def __repr__(self) -> str:
        return self.text

    def __eq__(self, other: object) -> bool:
        return repr(self) == repr(other) if is_padded(self) or is_padded(other) else float(self) == other

    def __ne__(self, other: object) -> bool:
        return not self == other

    def __hash__(self) -> int:
        return hash(float(self))


def number(text: str) -> float:
    """Return the number that a JSON token with a fraction or an exponent stands for, keeping its spelling."""
    return float(text) if repr(float(text)) == text else Numeral(text)


def is_padded(value: object) -> bool:
    """Tell whether this is a number such as 1.10, whose last zeros a float would lose."""
    return isinstance(value, Numeral) and bool(_PADDED.fullmatch(value.text))


def json_text(value: Any, *, ensure_ascii: bool = False, indent: int | None = None, sort_keys: bool = False) -> str:
    """Return a value as JSON, with each number as it was spelt."""
    text = json.dumps(_marked(value), ensure_ascii=ensure_ascii, indent=indent, sort_keys=sort_keys)
    return _MARKED.sub(r"\1", text)


def _marked(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _marked(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_marked(item) for item in value]
    return _MARK + value.text if isinstance(value, Numeral) else value
