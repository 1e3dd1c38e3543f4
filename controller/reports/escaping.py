"""Keeps text from manifests and platforms from acting on a terminal, a CI runner or a Markdown page."""

import re
from collections.abc import Sequence

from controller.model.regex import regex

# Invisible characters count too: a model reads what a reviewer cannot see. Joiners stay, as many scripts need them.
_CONTROLS = regex(
    r"[\x00-\x1f\x7f-\x9f\u061c\u200b\u200e\u200f\u2028-\u202e\u2060-\u2069\ud800-\udfff\ufeff\U000e0000-\U000e007f]"
)
# GitHub takes "::name" at the start of a line, and "##[name]" anywhere. Azure takes "##vso[".
_RUNNER_COMMAND = regex(r"^(\s*):(?=:)|(#)(?=#(?:vso)?\[)|(:)(?=:[a-z-]+(?:::| \w+=))")

_TOKEN = regex(
    r"`(?P<command>toolsync [^`]{1,300})`(?P<mark>[.,;]?)(?= |$)|(?P<quoted>'[^']{1,100}'\)?[.,;:?]?(?= |$))|[^ ]+"
)
_PLAIN_WORD = regex(r"·|\(?(?:(?![a-fA-F]{7})[^\W\d_]+(?:['-][^\W\d_]+)*|\d{1,3}(?:,\d{3})*)\)?[.,;:?]?")
_QUOTED_WORD = regex(r"'(?P<word>[^']+)'(?P<after>\)?[.,;:?]?)")
_TRAILING_MARK = regex(r"(?P<word>.+?)(?P<after>[,;]?)")


def visible(text: str) -> str:
    """Return the text on one line, with its control characters spelt out."""
    return _CONTROLS.sub(lambda match: match[0].encode("unicode_escape").decode(), text)


def safe_line(text: str) -> str:
    """Return the text on one line, escaped so that neither a terminal nor a CI runner reads a command in it."""
    if text.isascii() and text.isprintable() and "::" not in text and "##" not in text:
        return text
    return _RUNNER_COMMAND.sub(lambda match: f"{match[0]}\\", visible(text))


def clipped(text: str, most: int) -> str:
    return text if len(text) <= most else f"{text[:most]}… (cut {len(text) - most:,} characters)"


def code(text: str) -> str:
    """Return the text as a Markdown code span, inside which GitHub and GitLab add no links or mentions."""
    safe = safe_line(text)
    ticks = "`" * (_longest_ticks(safe) + 1)
    return f"{ticks} {safe} {ticks}" if len(ticks) > 1 or not safe.strip() else f"`{safe}`"


def prose(text: str) -> str:
    """Return a sentence with untrusted text as safe Markdown. Whatever is not an ordinary word becomes a code span."""

    def word(match: re.Match[str]) -> str:
        if match["command"]:
            return code(match["command"]) + match["mark"]
        if match["quoted"] is None and _PLAIN_WORD.fullmatch(match[0]):
            return match[0]
        parts = _QUOTED_WORD.fullmatch(match[0]) or _TRAILING_MARK.fullmatch(match[0])
        return f"{code(parts['word'])}{parts['after']}" if parts else code(match[0])

    return _TOKEN.sub(word, safe_line(text))


def html_code(text: str) -> str:
    """Return the text as a <code> element, for use inside HTML, where Markdown is not read."""
    return "<code>" + re.sub(r"[^\w .-]", lambda match: f"&#{ord(match[0])};", safe_line(text)) + "</code>"


def fenced(language: str, lines: Sequence[str], *, verbatim: bool = False) -> str:
    """Return the lines as a fenced code block.

    With `verbatim`, for text that people copy, only control characters are escaped.
    """
    if verbatim:
        body = "\n".join("\t".join(map(visible, line.split("\t"))) for line in lines)
    else:
        body = "\n".join(safe_line(line.expandtabs(4)) for line in lines)
    fence = "`" * max(3, _longest_ticks(body) + 1)
    return f"{fence}{language}\n{body}\n{fence}"


def _longest_ticks(text: str) -> int:
    return max(map(len, re.findall("`+", text)), default=0)
