"""Where a credential stands in a text, and how sure it is to be one."""

from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from controller.model.shapes import Replace

# Masking shorter values would shred ordinary words, and they are too short to be credentials.
SHORTEST = 4


class Suspect(str):
    """A text that is masked only to be careful, such as the value of an unknown header. It may hold no credential."""

    __slots__ = ()


class Unparsed(Suspect):
    """A text that is masked whole because it could not be parsed."""

    __slots__ = ()


class RandomLooking(Suspect):
    """A long random value under a harmless name. It may be a token, or only an id."""

    __slots__ = ()


class Span(NamedTuple):
    start: int
    end: int
    kind: type[str] = str
    """`str` for what is evidently a credential, or else a `Suspect`."""


class Finder:
    """Locates many values in one pass, since a search for each would take time that grows with their product."""

    def __init__(self, values: Iterable[str]) -> None:
        self._values = {value for value in values if len(value) >= SHORTEST}
        self._lengths: dict[str, set[int]] = defaultdict(set)
        for value in self._values:
            self._lengths[value[:SHORTEST]].add(len(value))

    def spans(self, text: str) -> list[Span]:
        """Return where the values stand. Those that touch or overlap make one span."""
        found: list[Span] = []
        for start in range(len(text)):
            for length in self._lengths.get(text[start : start + SHORTEST], ()):
                end, done = min(start + length, len(text)), found[-1].end if found else -1
                # What ends inside the last span adds nothing to it.
                if end > done and text[start:end] in self._values:
                    found.append(Span(found.pop().start if start <= done else start, end))
        return found


_SUREST_FIRST = (Unparsed, str, Suspect, RandomLooking)


def replaced(text: str, spans: Iterable[Span], replace: Replace) -> str:
    """Return the text with these spans replaced. Those that overlap become one, of the surest kind among them."""
    merged: list[Span] = []
    for span in sorted(spans, key=lambda span: span[:2]):
        if merged and span.start < merged[-1].end:
            start, end, kind = merged[-1]
            merged[-1] = Span(start, max(end, span.end), min(kind, span.kind, key=_SUREST_FIRST.index))
        elif span.start < span.end:
            merged.append(span)
    pieces: list[str] = []
    done = 0
    for start, end, kind in merged:
        pieces += [text[done:start], replace(kind(text[start:end]))]
        done = end
    return "".join(pieces) + text[done:]
