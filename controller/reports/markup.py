"""Markdown in which foreign text stays text: no HTML, link, mention, emoji or fence of its own."""

import re
from collections.abc import Sequence

from controller.reports.inert import inert, visible

_TOKEN = re.compile(
    r"`(?P<command>toolsync [^`]{1,300})`(?P<mark>[.,;]?)(?= |$)|(?P<quoted>'[^']{1,100}'\)?[.,;:?]?(?= |$))|[^ ]+"
)
_PLAIN_WORD = re.compile(r"·|\(?(?:(?![a-fA-F]{7})[^\W\d_]+(?:['-][^\W\d_]+)*|\d{1,3}(?:,\d{3})*)\)?[.,;:?]?")
_QUOTED_WORD = re.compile(r"'(?P<word>[^']+)'(?P<after>\)?[.,;:?]?)")
_TRAILING_MARK = re.compile(r"(?P<word>.+?)(?P<after>[,;]?)")


def clipped(text: str, most: int) -> str:
    return text if len(text) <= most else f"{text[:most]}… (cut {len(text) - most:,} characters)"


def code(text: str) -> str:
    """Hosts add no links or mentions inside a code span."""
    safe = inert(text)
    ticks = "`" * (_longest_ticks(safe) + 1)
    return f"{ticks} {safe} {ticks}" if len(ticks) > 1 or not safe.strip() else f"`{safe}`"


def prose(text: str) -> str:
    """A sentence that holds foreign text. Whatever is not an ordinary word becomes a code span."""

    def word(match: re.Match[str]) -> str:
        if match["command"]:
            return code(match["command"]) + match["mark"]
        if match["quoted"] is None and _PLAIN_WORD.fullmatch(match[0]):
            return match[0]
        parts = _QUOTED_WORD.fullmatch(match[0]) or _TRAILING_MARK.fullmatch(match[0])
        return f"{code(parts['word'])}{parts['after']}" if parts else code(match[0])

    return _TOKEN.sub(word, inert(text))


def html_code(text: str) -> str:
    """For use inside an HTML element, where Markdown is not read."""
    return "<code>" + re.sub(r"[^\w .-]", lambda match: f"&#{ord(match[0])};", inert(text)) + "</code>"


def fenced(language: str, lines: Sequence[str], *, verbatim: bool = False) -> str:
    """`verbatim` is for text that people will copy out of a file: only control characters are spelt out."""
    if verbatim:
        body = "\n".join("\t".join(map(visible, line.split("\t"))) for line in lines)
    else:
        body = "\n".join(inert(line.expandtabs(4)) for line in lines)
    fence = "`" * max(3, _longest_ticks(body) + 1)
    return f"{fence}{language}\n{body}\n{fence}"


def _longest_ticks(text: str) -> int:
    return max(map(len, re.findall("`+", text)), default=0)
