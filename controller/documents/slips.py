"""Recognizes text that is valid but not what was meant: invisible characters, a '#' in a value, a Git conflict."""

import re
import unicodedata
from collections.abc import Callable, Sequence

from controller.model.regex import regex

_INVISIBLE = regex(
    "[\x85\xa0\xad\u034f\u061c\u115f\u1160\u1680\u17b4\u17b5\u180e\u2000-\u200b\u200e\u200f\u2028-\u202f"
    "\u205f-\u2064\u2066-\u206f\u2800\u3000\u3164\ufeff\uffa0\ufff9-\ufffb\U000e0001\U000e0020-\U000e007f]"
    # Joiners and variation selectors are part of the spelling in many scripts, and of emoji.
    "|(?<![^\x00-\x7f])[\u200c\u200d\ufe00-\ufe0f]"
)
# The parts of a line where YAML needs a plain space: the indentation, a key, and the place after a colon or a dash.
_STRUCTURE = regex(r"[^:#]*(?::.?)?")

# One space and a '#', or a line of its own that starts like "#12".
_COMMENT = regex(r" #(?P<next>.{0,2})|[ \t]*\n(?P<indent> +)#\d")
# A number follows the sign, or a placeholder or a variable that stands for one.
_NUMBERED = regex(r"\d|\{\{|\$\{")
# Letters, and all beyond ASCII. A class that lists those takes milliseconds to compile.
_LETTERS = r"[^\x00-@\[-`{-\x7f]++"
_WORD = regex(rf"""[("']?{_LETTERS}(?:'{_LETTERS})?[)"',;:.!?]*""")
_SENTENCE_END = regex(r"""[.!?…。！？।؟][)"'”’»]*\Z""")  # noqa: RUF001
_ABBREVIATION = regex(r"\b(?:e\.g\.|i\.e\.) #|\b(?:no|nr|ex|ref)\. #\d", re.IGNORECASE)
_CREDENTIAL = regex(r"(?:Bearer|Basic|Token) \S+")
# Callers are told to use the key that has this sign.
_KEYPAD_VERBS = ("Press", "Dial", "Enter", "Hit")

_PROSE_KEYS = frozenset({"description", "prompt", "fillerPhrases"})
# These hold names, choices, paths and code, which may have spaces and still are no free text.
_NAME_KEYS = frozenset(
    {"name", "renamedFrom", "extends", "keep", "ignore", "createWithout", "owns", "prune", "values", "enum"}
    | {"operation", "openapi", "promptFile", "code", "codeFile", "jsonPath", "key"}
)
# Below these the user chooses the keys, so a key says nothing of its value.
_DATA_KEYS = frozenset({"vars", "requestBody", "headers", "fixed", "default", "value", "input", "expect", "response"})

# "=======" alone also underlines a Markdown heading, and a line with arrows both ways is a banner.
_CONFLICT = regex(r"^(?:<{7}(?!.*>>>)|>{7}(?!.*<<<))(?: |$)", re.MULTILINE)


def conflict_line(text: str) -> int | None:
    """Return the index of the first line with which Git opened or closed a conflict."""
    match = _CONFLICT.search(text) if "<<<<<<<" in text or ">>>>>>>" in text else None
    return text.count("\n", 0, match.start()) if match else None


def invisible_in(text: str) -> str | None:
    """Return the name and code point of the first character that looks like a space, or like nothing."""
    match = None if text.isascii() else _INVISIBLE.search(text)
    return f"{unicodedata.name(match[0], 'NEXT LINE')} (U+{ord(match[0]):04X})" if match else None


def invisible_in_structure(line: str) -> str | None:
    match = _STRUCTURE.match(line)
    return invisible_in(match[0]) if match else None


def is_cut(value: str, text: str, start: int, end: int, keys: Callable[[], Sequence[str]]) -> bool:
    """Tell whether a '#' cuts short an unquoted value, which stands between `start` and `end` in a file's text.

    Only free text is cut. After a number, a choice, a name, a path, a URL, a whole sentence or two spaces, a '#' starts
    a comment. `keys` gives the keys that lead to the value.
    """
    comment = _COMMENT.match(text, end)
    if not comment:
        return False
    after = comment["next"] or ""
    if comment["indent"]:
        line = text[text.rfind("\n", 0, start) + 1 : start]
        if " " not in value or len(comment["indent"]) <= len(line) - len(line.lstrip(" -")):
            return False
        after = "1"
    if _SENTENCE_END.search(value[-8:]) and not _ABBREVIATION.search(text, max(start, end - 4), end + 3):
        return False
    return _is_free_text(value, after, keys())


def _is_free_text(value: str, after: str, keys: Sequence[str]) -> bool:
    """`after` is the start of what follows the '#'."""
    key = keys[-1] if keys else ""
    is_data = not _DATA_KEYS.isdisjoint(keys)
    runs_on = bool(_NUMBERED.match(after))
    if not value:
        # As in "channel: #general". Elsewhere, as in "timeout: #5000", a value was commented out.
        return (runs_on or after[:1].isalnum()) and (is_data or key in _PROSE_KEYS)
    parts = value.replace("-", " ").split() if runs_on and key in _PROSE_KEYS else value.split()
    if not any(map(_WORD.fullmatch, parts)) or _CREDENTIAL.fullmatch(value):
        return False
    if key in _PROSE_KEYS:
        return True
    if len(parts) > 1 and (is_data or key not in _NAME_KEYS):
        return True
    # What looks like a name is cut only if it runs on, as "Desk #2" does.
    return value in _KEYPAD_VERBS or (runs_on and (is_data or len(parts) > 1 or value.istitle()))
