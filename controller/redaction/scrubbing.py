"""Keeps credentials out of free text: a vendor's error that echoes a request, or a message that quotes a manifest."""

import html
import json
import re
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any
from urllib.parse import quote, quote_plus, unquote

from controller.model.public import PublicChange
from controller.model.regex import regex
from controller.model.values import dotted
from controller.redaction.credentials import masked
from controller.redaction.formats import Reader
from controller.redaction.looks import issued_keys, may_hold_issued_key, telling_spans
from controller.redaction.spans import Finder, replaced

# A longer value is sought piece by piece, which bounds the work per character and catches an echo that was cut short.
_LONGEST = 32

_NAME = regex(r"(?=.{1,64}\Z)@?[\w$ .-]+(?:\[[\w.-]*\])*")
# Three digits in a long word, or letter case that changes more often than in camelCase.
_RANDOM_LOOKING = regex(r"(?=[^\W_]{8})(?:[^\W\d_]*\d){3}|(?:[A-Z]+[a-z]{1,2}){4}|[^\W_]{28}|(?i:bearer|basic) ")


class Scrubber:
    def __init__(self, values: Iterable[str]) -> None:
        self._finder = Finder(piece for value in set(values) for form in _spellings(value) for piece in _pieces(form))

    def scrub(self, text: str) -> str:
        return replaced(text, self._finder.spans(text), masked)


def scrub_echo(text: str, values: Iterable[str]) -> str:
    """Mask these values in a vendor's message, and whatever else in it looks like a credential."""
    text = Scrubber(values).scrub(text)
    return replaced(text, [*Reader().plain(text), *issued_keys(text)], masked)


def masked_names(value: Any) -> Any:
    """Mask the issued keys that the rules for values leave: those in a mapping's key, a name or a placeholder."""
    if isinstance(value, dict):
        shown: dict[str, Any] = {}
        for key, item in value.items():
            name = masked_names(key)
            shown[f"{name} {len(shown) + 1}" if name in shown else name] = masked_names(item)
        return shown
    if isinstance(value, list):
        return list(map(masked_names, value))
    keys = list(issued_keys(value)) if isinstance(value, str) else []
    return replaced(value, keys, masked) if keys else value


def with_masked_names(change: PublicChange) -> PublicChange:
    """Return a change whose values are masked already, with `masked_names` applied to them and to its path."""
    parts = [change.path, change.before, change.after, *change.steps]
    if not may_hold_issued_key(repr(parts)):
        return change
    path, before, after, *steps = masked_names(parts)
    return replace(change, path=path, before=before, after=after, steps=tuple(steps))


def _pieces(form: str) -> list[str]:
    return [*(form[start : start + _LONGEST] for start in range(0, len(form) - _LONGEST, _LONGEST)), form[-_LONGEST:]]


def _spellings(value: str) -> set[str]:
    forms = {
        value,
        value.strip(),
        unquote(value),
        *(encode(value, safe="", errors="replace") for encode in (quote, quote_plus)),
    }
    scheme, _, token = value.strip().partition(" ")
    if scheme.lower() in ("bearer", "basic", "token"):
        forms.add(token.strip())
    forms |= {html.escape(form, quote=quotes) for form in forms for quotes in (True, False)}
    forms |= {json.dumps(form, ensure_ascii=only_ascii)[1:-1] for form in forms for only_ascii in (True, False)}
    # An echo may escape quotes and backslashes any number of times, but it leaves what lies between them alone.
    return forms | {part for form in forms for part in re.split(r"""\\[nrt]|[\\"'\n\r\t]""", form)}


def is_showable(word: str) -> bool:
    """Tell whether a word reads as a name, and as no part of a credential."""
    return bool(_NAME.fullmatch(word)) and not _RANDOM_LOOKING.search(word) and not any(telling_spans(word))


def quoted(word: str, otherwise: str = "on this line") -> str:
    """Return a user's word for a message, unless it may be part of a credential that a stray colon made a key."""
    return f"'{word}'" if is_showable(word) else otherwise


def quoted_path(place: Sequence[str | int]) -> str:
    steps = tuple(step if isinstance(step, int) or is_showable(step) else "…" for step in place)
    return f"'{dotted(steps)}'"
