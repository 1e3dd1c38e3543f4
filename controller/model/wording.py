"""Small phrases that messages share."""

from collections.abc import Iterable, Sequence
from difflib import get_close_matches
from itertools import islice

# Past this many names, a suggestion for each of many errors would take time that grows with the square of the input.
_MOST_CANDIDATES = 300


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}" if number == 1 else f"{number:,} {noun}s"


def some(names: Sequence[str], most: int = 5) -> str:
    shown = ", ".join(names[:most])
    return shown if len(names) <= most else f"{shown} and {len(names) - most:,} more"


def closest(word: str, candidates: Iterable[str], cutoff: float = 0.7) -> str | None:
    by_folded = {name.casefold()[:100]: name for name in islice(candidates, _MOST_CANDIDATES)}
    found = get_close_matches(word.casefold()[:100], by_folded, n=1, cutoff=cutoff)
    return by_folded[found[0]] if found else None


def did_you_mean(word: str, candidates: Iterable[str], otherwise: str) -> str:
    guess = closest(word, candidates)
    return f"did you mean '{guess}'?" if guess else otherwise
