"""Lists of name patterns, as in `prune` and `keep`."""

from collections.abc import Sequence
from fnmatch import fnmatchcase


def selects(patterns: Sequence[str], *names: str, exact: str | None = None) -> bool:
    """Tell whether the patterns select a thing that has these names. The last that matches decides, and `!` excludes.

    `exact` is an id, which only an entry that spells it out can match.
    """
    for entry in reversed(patterns):
        pattern = entry.removeprefix("!")
        if pattern == exact or any(fnmatchcase(name, pattern) for name in names):
            return pattern == entry
    return False
