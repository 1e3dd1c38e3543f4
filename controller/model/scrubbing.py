"""Takes known credentials out of free text, since vendors echo requests in their errors."""

import html
import json
import re
from collections import defaultdict
from collections.abc import Iterable
from urllib.parse import quote, quote_plus, unquote

from controller.model.credentials import replace_in_text
from controller.model.public import MASK

# Masking shorter values would shred ordinary words, and they are too short to be credentials.
_SHORTEST = 4
# A longer value is sought piece by piece, which bounds the work per character and catches an echo that was cut short.
_LONGEST = 32


class Scrubber:
    def __init__(self, values: Iterable[str]) -> None:
        forms = {form for value in set(values) for form in _spellings(value) if len(form) >= _SHORTEST}
        self._spellings = {piece for form in forms for piece in _pieces(form)}
        self._lengths: dict[str, set[int]] = defaultdict(set)
        for spelling in self._spellings:
            self._lengths[spelling[:_SHORTEST]].add(len(spelling))

    def scrub(self, text: str) -> str:
        pieces: list[str] = []
        hidden_until = 0
        for start, character in enumerate(text):
            lengths = self._lengths.get(text[start : start + _SHORTEST], ())
            length = max((each for each in lengths if text[start : start + each] in self._spellings), default=0)
            if start >= hidden_until and not (length and pieces[-1:] == [MASK]):
                pieces.append(MASK if length else character)
            hidden_until = max(hidden_until, start + length)
        return "".join(pieces)


def scrub_echo(text: str, values: Iterable[str]) -> str:
    """For a vendor's message, which may also quote credentials that were not in the request."""
    return replace_in_text(Scrubber(values).scrub(text), lambda _: MASK)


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
