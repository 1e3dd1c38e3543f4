"""Tells whether a text, such as a prompt, names a tool."""

import html
import re
from collections.abc import Iterable
from functools import lru_cache

_ESCAPE = re.compile(r"\\+([!-/:-@\[-`{-~])?|&#?\w{1,32};")
# A script without spaces, such as Chinese, sets a name in Latin letters straight between its own words.
_LATIN = "0-9a-z_À-ÖØ-öø-ɏ"
_WORD = re.compile(rf"[{_LATIN}]+|[^\W{_LATIN}]+")


def names_tool(text: str, name: str) -> bool:
    """Tell whether the text has the name as a whole word, in any letter case, and through Markdown's escapes.

    A text is indexed once, so asking it for many names in a row takes time in proportion to the text plus the names.
    """
    plain, words = _indexed(text)
    name = name.casefold()
    parts = _WORD.findall(name)
    if not (parts and words.issuperset(parts)):
        return False
    return parts == [name] or re.search(rf"(?<![{_LATIN}])(_*){re.escape(name)}\1(?![{_LATIN}])", plain) is not None


class ToolNames:
    """Finds which of many names a text has, without trying each of them."""

    def __init__(self, names: Iterable[str]) -> None:
        self._by_word: dict[str, list[str]] = {}
        for name in names:
            self._by_word.setdefault(max(_WORD.findall(name.casefold()), key=len, default=""), []).append(name)

    def named_in(self, text: str) -> list[str]:
        candidates = (name for word in _indexed(text)[1] for name in self._by_word.get(word, ()))
        return sorted(name for name in candidates if names_tool(text, name))


@lru_cache(maxsize=256)
def _indexed(text: str) -> tuple[str, frozenset[str]]:
    plain = _ESCAPE.sub(lambda found: found[1] or html.unescape(found[0]), text).casefold()
    words = set(_WORD.findall(plain))
    # Underscores around a word, or at one end of a phrase, are emphasis.
    return plain, frozenset(words | {word.strip("_") for word in words})
