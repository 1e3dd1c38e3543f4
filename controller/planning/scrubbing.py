"""Takes known credentials out of free text, since vendors echo requests in their errors."""

import json
from collections import defaultdict
from collections.abc import Iterable
from urllib.parse import quote, unquote

from controller.model.credentials import replace_in_text
from controller.model.public import MASK

# Masking shorter values would shred ordinary words, and they are too short to be credentials.
_SHORTEST = 4


class Scrubber:
    def __init__(self, values: Iterable[str]) -> None:
        self._spellings = {form for value in values for form in _spellings(value) if len(form) >= _SHORTEST}
        self._lengths: dict[str, set[int]] = defaultdict(set)
        for spelling in self._spellings:
            self._lengths[spelling[:_SHORTEST]].add(len(spelling))

    def scrub(self, text: str) -> str:
        pieces = []
        hidden_until = 0
        for start, character in enumerate(text):
            lengths = self._lengths.get(text[start : start + _SHORTEST], ())
            length = max((each for each in lengths if text[start : start + each] in self._spellings), default=0)
            if start >= hidden_until:
                pieces.append(MASK if length else character)
            hidden_until = max(hidden_until, start + length)
        return "".join(pieces)


def scrub_echo(text: str, values: Iterable[str]) -> str:
    """For a vendor's message, which may also quote credentials that were not in the request."""
    return replace_in_text(Scrubber(values).scrub(text), lambda _: MASK)


def _spellings(value: str) -> set[str]:
    forms = {value, value.strip(), unquote(value), quote(value, safe="", errors="replace")}
    scheme, _, token = value.partition(" ")
    if scheme.lower() in ("bearer", "basic", "token"):
        forms.add(token)
    # A request body is JSON inside JSON, and an error may quote that once more.
    for _ in range(3):
        forms |= {json.dumps(form, ensure_ascii=escaped)[1:-1] for form in forms for escaped in (True, False)}
    return forms
