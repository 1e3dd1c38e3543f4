"""Splits a copied curl command into its words, for a POSIX shell or for Windows' cmd. Nothing is expanded.

An escape whose meaning depends on the shell, or on its version, is refused unless the shell is beyond doubt.
"""

import re
import shlex

from controller.importing.spec import Refused
from controller.model.regex import regex

_MOST_CHARACTERS = 256 * 1024
_POSIX = regex(
    r"""(?P<joint>[\\^`][ \t]*+(?:\n(?:>>?[ ])?|\Z))|(?P<escape>\\.)|(?P<single>'[^']*+')"""
    r"""|(?P<double>"(?:[^"\\]|\\.)*+")|(?P<comment>(?<!\S)\#[^\n]*+)|(?P<dollar>\$')"""
    r"""|(?P<foreign>`|\^[^\w\s]|(?<!\S)--%)|(?P<end>\||&&|[;&](?!\S)|(?<!\S)\d?>)""",
    re.DOTALL,
)
# A browser that copies for cmd puts a caret before each special character, inside quotes too.
_FOR_CMD = regex(r"""[ \n]\^"|\^[&%{]|\^\\\^""")
# How a Windows program splits its command line: only backslashes before a quote are escapes.
_ARGUMENT = regex(r'(?:(?:\\\\)*+\\"|\\++|"(?:(?:\\\\)*+\\"|\\++|""|[^"\\])*+"|[^\s"\\])++|"')
_PIECE = regex(r'(\\*+)"|\\++|[^"\\]++')
_AFTER = regex(r"\|\|?|&&?|\d?>.*")
_UNCLOSED = ("the command has a quote that is never closed", "copy the whole command")
_WINDOWS = (
    "the command has an escape that Windows' shells read in their own ways",
    "copy it for bash, or put each value in '…' without its escapes",
)


def curl_words(text: str, lost: list[str]) -> list[str]:
    """Return the words that a shell would give curl."""
    if len(text) > _MOST_CHARACTERS:
        raise Refused("the command is longer than 256 KiB", "shorten its data")
    text = re.sub(r"\r\n?", "\n", text.removeprefix("\ufeff"))
    text = re.sub(r"^```\w*+$", "", text, flags=re.MULTILINE)
    tokens = list(_POSIX.finditer(text))
    # Cmd has neither single quotes nor these ways to continue a line.
    before = _FOR_CMD.search(text)
    is_cmd = before and not any(
        each["single"] or (each["joint"] or "^")[0] != "^"
        for each in tokens
        if each.start() < before.start() or before[0][-1] != '"'
    )
    words, rest = _cmd_words(text) if is_cmd else _posix_words(text, tokens)
    if rest:
        lost.append("what the shell does after curl")
    words = words[1:] if words[:1] in (["$"], ["%"]) else words
    if not words or words[0].lower() not in ("curl", "curl.exe"):
        raise Refused("the command does not start with curl", "keep only the curl command")
    if not {"curl", "curl.exe"}.isdisjoint(rest):
        raise Refused("there is more than one curl command", "import one at a time")
    return words[1:]


def _cmd_words(text: str) -> tuple[list[str], list[str]]:
    """Return the command's words, and those that follow it."""
    text = re.sub(r"\A(?:\s|#[^\n]*+)*+", "", text)
    line = re.sub(r"\^(?:[ \t]*+\n(?=.)|\s*+\Z)?(.?)", r"\1", text, flags=re.DOTALL)
    found = _ARGUMENT.findall(line)
    if '"' in found:
        raise Refused(*_UNCLOSED)
    end = next((at for at, each in enumerate(found) if _AFTER.fullmatch(each)), len(found))
    return list(map(_unquoted, found[:end])), found[end:]


def _unquoted(argument: str) -> str:
    pieces, is_open, closed_at = [], False, -1
    for match in _PIECE.finditer(argument):
        if match[1] is None:
            pieces.append(match[0])
            continue
        pairs, is_escaped = divmod(len(match[1]), 2)
        is_doubled = match[0] == '"' and match.start() == closed_at
        pieces.append("\\" * pairs + '"' * (is_escaped or is_doubled))
        if not is_escaped:
            is_open, closed_at = not is_open, match.end() if is_open else -1
    return "".join(pieces)


def _posix_words(text: str, tokens: list[re.Match[str]]) -> tuple[list[str], list[str]]:
    end = next((each.start() for each in tokens if each["end"]), len(text))
    tokens = [each for each in tokens if each.start() < end]
    if any(each["dollar"] for each in tokens):
        raise Refused("the command is quoted with $'…'", "quote its values with plain '…'")
    if _has_windows_escape(text, tokens):
        raise Refused(*_WINDOWS)
    pieces, done = [], 0
    for match in tokens:
        kept = "" if match["joint"] or match["comment"] else match[0]
        if match["double"]:
            # shlex would keep these backslashes, which a shell removes.
            kept = re.sub(r"\\(.)", lambda m: {"\n": "", "$": "$", "`": "`"}.get(m[1], m[0]), kept, flags=re.DOTALL)
        pieces += [text[done : match.start()].replace("\xa0", " "), kept]
        done = match.end()
    try:
        return shlex.split("".join(pieces) + text[done:end].replace("\xa0", " ")), text[end:].split()
    except ValueError:
        raise Refused(*_UNCLOSED) from None


def _has_windows_escape(text: str, tokens: list[re.Match[str]]) -> bool:
    joints = {each[0][0] for each in tokens if each["joint"]}
    is_windows = bool(joints - {"\\"} or re.search(r"^\W*+curl\.exe", text, re.MULTILINE))
    may_be_cmd = "\\" not in joints and not any(each["single"] for each in tokens)
    for match in tokens:
        quoted = match["single"] or match["double"]
        if match["foreign"] or (is_windows and match["escape"] and match[0] != '\\"'):
            return True
        # Two quotes in a row are one quote there, and nothing in a POSIX shell.
        if quoted and text.startswith(quoted[0], match.end()):
            return True
        # Older versions of PowerShell need \" for a quote, and newer ones pass the backslash on.
        if match["single"] and re.search(r'\\"' if is_windows else r"""^'[\s{\[]++\\\"""", quoted):
            return True
        if match["double"]:
            if "`" in re.sub(r"\\.", "", quoted, flags=re.DOTALL) or (may_be_cmd and re.search(r"\^[^\w\s]", quoted)):
                return True
            if is_windows and re.search(r"\\[\\$`]", quoted):
                return True
    return False
