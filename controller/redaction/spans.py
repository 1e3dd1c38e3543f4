"""Where a credential stands in a text, and how sure it is to be one."""

from collections.abc import Callable, Iterable
from typing import NamedTuple

Replace = Callable[[str], str]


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
