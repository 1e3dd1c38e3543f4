"""Recognizes text that YAML accepts but reads otherwise than it looks: invisible characters, and a '#' in a value."""

import re
import unicodedata

_INVISIBLE = re.compile(
    "[\x85\xa0\xad\u034f\u061c\u115f\u1160\u1680\u17b4\u17b5\u180e\u2000-\u200b\u200e\u200f\u2028-\u202f"
    "\u205f-\u2064\u2066-\u206f\u2800\u3000\u3164\ufeff\uffa0\ufff9-\ufffb\U000e0001\U000e0020-\U000e007f]"
    # Joiners and variation selectors are part of the spelling in many scripts, and of emoji.
    "|(?<![^\x00-\x7f])[\u200c\u200d\ufe00-\ufe0f]"
)
# The parts of a line where YAML needs a plain space: the indentation, a key, and the place after a colon or a dash.
_STRUCTURE = re.compile(r"[^:#]*(?::.?)?")

_COMMENT = re.compile(r"(?P<gap>[ \t]+)#(?P<text>.*)|[ \t]*\n(?P<indent> +)#\d")
_REMARK = re.compile(r"[#!-]|\s*(?:TODO|FIXME|NOTE|XXX|noqa|nosec|yamllint|pragma|gitleaks)\b", re.IGNORECASE)
# Their values are single words, so whatever follows one is a comment.
_WORD_KEYS = frozenset(
    {"type", "kind", "method", "name", "id", "location", "runtime", "target", "onDrift", "version", "enabled"}
    | {"required", "timeout", "timeoutMs", "toolRefs", "renamedFrom", "ignore", "keep", "prune", "environments"}
)
_LITERAL = re.compile(r"true|false|null|[\d.]+", re.IGNORECASE)
_UNFINISHED = re.compile(
    r"\b(?:the|an?|by|with|of|to|and|or|then|its|their|your|press(?:es)?|dial|enter|hit)\Z", re.IGNORECASE
)
_CONTINUATION = re.compile(r" (?:\d+\b(?! ?(?:m?s|sec|min|char))|(?:of|for|and|or|to|from|by|is|key|sign|symbol)\b)")


def invisible_in(text: str) -> str | None:
    """Return the name and code point of the first character that looks like a space, or like nothing."""
    match = None if text.isascii() else _INVISIBLE.search(text)
    return f"{unicodedata.name(match[0], 'NEXT LINE')} (U+{ord(match[0]):04X})" if match else None


def invisible_in_structure(line: str) -> str | None:
    match = _STRUCTURE.match(line)
    return invisible_in(match[0]) if match else None


def is_cut(text: str, start: int, end: int, key: str | None) -> bool:
    """Tell whether the comment after the unquoted value `text[start:end]` reads like the rest of that value."""
    comment = _COMMENT.match(text, end)
    if not comment:
        return False
    value, rest = text[start:end], comment["text"]
    is_words = " " in value
    if comment["indent"]:
        line = text[text.rfind("\n", 0, start) + 1 : start]
        return is_words and len(comment["indent"]) > len(line) - len(line.lstrip(" -"))
    if (value and not is_words and key in _WORD_KEYS) or _REMARK.match(rest):
        return False
    if rest[:1].isdigit():
        return True
    if _LITERAL.fullmatch(value):
        return False
    is_set_apart = comment["gap"] != " "
    if rest[:1].strip():
        return not (is_set_apart and value.endswith((".", "!", "?")))
    # "# " is how a comment starts, so only a sentence that plainly runs through it counts.
    if is_set_apart or not value[-1:].isalpha():
        return False
    return bool(_UNFINISHED.search(value[-20:]) or (is_words and (not rest or _CONTINUATION.match(rest))))
