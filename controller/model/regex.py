"""`regex`: a regular expression that is compiled when it is first used.

A run uses few of toolsync's patterns, and Python would otherwise compile them all at each start.
"""

import re
from typing import Any, cast


def regex(pattern: str, flags: int = 0) -> re.Pattern[str]:
    """Return what `re.compile` would. Call its methods, since the functions of `re` do not take it."""
    return cast("re.Pattern[str]", Uncompiled(pattern, flags))


class Uncompiled:
    def __init__(self, pattern: str, flags: int) -> None:
        self.pattern = pattern
        self._flags = flags

    def __getattr__(self, name: str) -> Any:
        # Once it is set, Python finds it without coming here.
        setattr(self, name, found := getattr(re.compile(self.pattern, self._flags), name))
        return found
