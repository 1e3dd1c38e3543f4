"""How two texts differ, by word or by line."""

import re
from collections.abc import Iterator, Sequence
from difflib import SequenceMatcher
from typing import Literal

Sign = Literal[" ", "-", "+"]

# Matching takes time that grows with the product of the two lengths. Past this, the middle is shown as replaced.
_MOST_COMPARISONS = 250_000
_CONTEXT_LINES = 2
_CONTEXT_CHARACTERS = 60


def word_changes(before: str, after: str) -> list[tuple[Sign, str]]:
    old, new = (re.findall(r"\w+|\s+|.", text) for text in (before, after))
    runs = [(sign, "".join(tokens)) for sign, tokens in _runs(old, new)]
    edge = _CONTEXT_CHARACTERS
    return [
        (sign, f"{text[:edge]} … {text[-edge:]}" if sign == " " and len(text) > 3 * edge else text)
        for sign, text in runs
    ]


def line_changes(before: str, after: str) -> Iterator[tuple[Sign, str]]:
    runs = _runs(before.split("\n"), after.split("\n"))
    for index, (sign, lines) in enumerate(runs):
        leading = _CONTEXT_LINES if index else 0
        trailing = _CONTEXT_LINES if index + 1 < len(runs) else 0
        if sign == " " and len(lines) > leading + trailing + 1:
            lines = [*lines[:leading], "…", *lines[len(lines) - trailing :]]
        yield from ((sign, line) for line in lines)


def _runs(old: Sequence[str], new: Sequence[str]) -> list[tuple[Sign, Sequence[str]]]:
    shortest = min(len(old), len(new))
    start = next((index for index in range(shortest) if old[index] != new[index]), shortest)
    end = next((index for index in range(shortest - start) if old[-1 - index] != new[-1 - index]), shortest - start)
    left, right = old[start : len(old) - end], new[start : len(new) - end]
    runs: list[tuple[Sign, Sequence[str]]] = [(" ", old[:start])]
    blocks = []
    if len(left) * len(right) <= _MOST_COMPARISONS:
        matches = SequenceMatcher(None, left, right, autojunk=len(right) > 200).get_matching_blocks()
        # A lone space between two changed words would only chop the change up.
        blocks = [block for block in matches if "".join(left[block.a : block.a + block.size]).strip()]
    at_left = at_right = 0
    for a, b, size in [*blocks, (len(left), len(right), 0)]:
        runs += [("-", left[at_left:a]), ("+", right[at_right:b]), (" ", left[a : a + size])]
        at_left, at_right = a + size, b + size
    return [run for run in (*runs, (" ", old[len(old) - end :])) if run[1]]
