"""Tells whether a text, such as a prompt, names a tool, a parameter or a variable."""

import html
import re
from collections.abc import Iterable
from functools import lru_cache
from typing import Any

from controller.model.regex import regex

_ESCAPE = regex(r"\\+([!-/:-@\[-`{-~])?|&#?\w{1,32};")
# A script without spaces, such as Chinese, sets a name in Latin letters straight between its own words.
_LATIN = "0-9a-z_À-ÖØ-öø-ɏ"
_WORD = regex(rf"[{_LATIN}]+|[^\W{_LATIN}]+")
_DISTINCT = regex(r"_|\d.*[^\W\d]|[^\W\d].*\d|[a-z].*[A-Z]|[A-Z].*[A-Z].*[a-z]")
_SENTENCE_END = regex(r"[.!?](?=\s)|[\n。]")
# A line that begins with a plain word in lower case goes on with the sentence above it.
_WRAP = regex(r"\n(?=[ \t]*[a-z]+(?:[ ,.]|$))")
_VARIABLE = regex(r"\{\{\s*([\w.-]+)\s*\}\}")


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


def names_apart(text: str, name: str, others: Iterable[str]) -> bool:
    """Tell whether the text has the name other than inside one of the others, as get-order is in get-order-v2."""
    if not names_tool(text, name):
        return False
    name, plain = name.casefold(), _indexed(text)[0]
    longer = {other for other in map(str.casefold, others) if name in other and other != name}
    for other in sorted(longer, key=len, reverse=True):
        plain = re.sub(rf"(?<![{_LATIN}]){re.escape(other)}(?![{_LATIN}])", " ", plain)
    return not longer or names_tool(plain, name)


def stands_out(text: str, name: str) -> bool:
    """Tell whether the text has the name in a way that cannot be an ordinary word, as `date` or order_id."""
    if not names_tool(text, name):
        return False
    if _DISTINCT.search(name[:200]):
        return True
    # USD is a name where it is spelt so, but NO is not every "no".
    if len(name) > 1 and name.isupper() and re.search(rf"\b{re.escape(name)}\b", text):
        return True
    marked = rf"[`{{]\s?{re.escape(name.casefold())}(?:\s?[`}}]|[(=:][^`\n]{{0,200}}`)"
    return re.search(marked, _indexed(text)[0]) is not None


def names_beside(text: str, name: str, tools: Iterable[str]) -> bool:
    """Tell whether one sentence of the text has both the name and one of the tools."""
    if not names_tool(text, name):
        return False
    plain = _indexed(_WRAP.sub(" ", text))[0]
    return any(
        tool in sentence and names_tool(sentence, tool) and names_tool(sentence, name)
        for tool in {each.casefold() for each in tools}
        for sentence in _SENTENCE_END.split(plain)
    )


def variables_in(value: Any) -> frozenset[str]:
    """Return each {{name}} in a text, or in any text within a mapping or a list."""
    found: set[str] = set()
    waiting = [value]
    while waiting:
        part = waiting.pop()
        if isinstance(part, str):
            if "{" in part:
                found |= _variables(part)
        elif isinstance(part, dict):
            waiting += part.values()
        elif isinstance(part, list | tuple):
            waiting += part
    return frozenset(found)


@lru_cache(maxsize=256)
def _variables(text: str) -> frozenset[str]:
    return frozenset(_VARIABLE.findall(_unescaped(text)))


def _unescaped(text: str) -> str:
    return _ESCAPE.sub(lambda found: found[1] or html.unescape(found[0]), text)


class ToolNames:
    """Finds which of many names a text has, without trying each of them."""

    def __init__(self, names: Iterable[str]) -> None:
        self._by_word: dict[str, list[str]] = {}
        # Many agents often share one prompt.
        self.named_in = lru_cache(maxsize=64)(self._named_in)
        for name in names:
            self._by_word.setdefault(max(_WORD.findall(name.casefold()), key=len, default=""), []).append(name)

    def _named_in(self, text: str) -> list[str]:
        candidates = (name for word in _indexed(text)[1] for name in self._by_word.get(word, ()))
        return sorted(name for name in candidates if names_tool(text, name))


@lru_cache(maxsize=256)
def _indexed(text: str) -> tuple[str, frozenset[str]]:
    plain = _unescaped(text).casefold()
    words = set(_WORD.findall(plain))
    # Underscores around a word, or at one end of a phrase, are emphasis.
    return plain, frozenset(words | {word.strip("_") for word in words})
