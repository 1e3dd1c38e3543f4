"""Reads the parts of an answer that toolsync relies on, and names the part when the contract is not kept."""

from datetime import UTC, datetime
from typing import Any, TypeVar
from urllib.parse import quote

from controller.model.errors import UnexpectedAnswer

T = TypeVar("T")
_WORDS: dict[type, str] = {dict: "an object", list: "a list", str: "text", int: "a number"}


def dig(value: Any, *path: str) -> Any:
    for step in path:
        value = value.get(step) if isinstance(value, dict) else None
    return value


def need(kind: type[T], value: Any, *path: str, of: str) -> T:
    found = dig(value, *path)
    if not isinstance(found, kind):
        raise UnexpectedAnswer(f"{'.'.join(path) or 'an entry'} of {of} is not {_WORDS[kind]}; run `toolsync doctor`")
    return found


def timestamp(value: Any) -> datetime | None:
    try:
        moment = datetime.fromisoformat(value)
    except (TypeError, ValueError):
        return None
    return moment if moment.tzinfo else moment.replace(tzinfo=UTC)


def segment(identifier: str) -> str:
    return quote(identifier, safe="")
