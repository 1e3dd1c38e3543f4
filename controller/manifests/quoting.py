"""Which of a user's words a message may repeat. A stray comma or colon can turn part of a credential into a key."""

import re
from collections.abc import Sequence

from controller.model.plan import dotted

_NAME = re.compile(r"[\w$ .-]{1,64}")
# Three digits in a long word, or letter case that changes more often than in camelCase.
_RANDOM_LOOKING = re.compile(r"(?=[^\W_]{8})(?:[^\W\d_]*\d){3}|(?:[A-Z]+[a-z]{1,2}){4}|[^\W_]{28}|(?i:bearer|basic) ")


def _is_showable(word: str) -> bool:
    return bool(_NAME.fullmatch(word)) and not _RANDOM_LOOKING.search(word)


def quoted(word: str) -> str:
    return f"'{word}'" if _is_showable(word) else "on this line"


def quoted_path(place: Sequence[str | int]) -> str:
    steps = tuple(step if isinstance(step, int) or _is_showable(step) else "…" for step in place)
    return f"'{dotted(steps)}'"
