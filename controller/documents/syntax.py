"""Explains a syntax error by what stands at its position. No message quotes the line, which may hold a credential."""

import json
import re

import yaml

from controller.documents.slips import invisible_in, invisible_in_structure
from controller.model.regex import regex

# A line's number, a cause and its remedy.
Explanation = tuple[int, str, str]

FINISH_MERGE = "finish the Git merge that left this marker"
RETYPE = "remove it, or type a plain space in its place"
NO_TAGS = ("YAML reads a leading '!' as a tag, and toolsync has none", "quote the value")
# YAML keeps these for itself at the start of a value, as in `Accept: */*`.
_STARTS_WITH_SIGN = regex(r"(?:: |- |\[) *+([*&](?![\w-]++(?:$|[ ,\]}]))|[@%`]|[|>](?![-+\d]*+ *+(?:#|$)))")


def too_deep(max_depth: int) -> tuple[str, str]:
    return f"nested deeper than {max_depth} levels", "flatten it"


def explain_json(text: str, error: json.JSONDecodeError) -> Explanation:
    if character := invisible_in(text[error.pos : error.pos + 1]):
        return error.lineno, f"not valid JSON: this line holds {character}", RETYPE
    cause = f"not valid JSON: {error.msg.lower().removesuffix(' at')} at column {error.colno}"
    remedy = _leftover_remedy(text.split("\n")[error.lineno - 1])
    return error.lineno, cause, remedy or "JSON takes double quotes, and no comments or trailing commas"


def explain_yaml(text: str, error: yaml.MarkedYAMLError, max_depth: int) -> Explanation:
    stop = error.problem_mark.index if error.problem_mark else 0
    start = error.context_mark.index if error.context_mark else stop
    scanned = text[text.rfind("\n", 0, stop) + 1 : stop + 1]
    # A token without an end, such as an open quote, is at fault where it starts. A tab or an escape is where it stands.
    is_unfinished = isinstance(error, yaml.scanner.ScannerError) and not re.search(r"[\t\\]", scanned)
    number = text.count("\n", 0, start if is_unfinished else stop) + 1
    # The scanner looks ahead within a line, and so can meet its own depth limit before we meet ours.
    if sum(map(scanned.count, "[{")) - sum(map(scanned.count, "]}")) > max_depth:
        return number, *too_deep(max_depth)
    if text.startswith("!", start) and "\n" not in text[start:stop]:
        return number, *NO_TAGS
    lines = text.split("\n")
    # The scanner reads on past such a character, and stumbles a line later.
    for suspect in range(max(number - 1, 1), number + 1):
        if character := invisible_in_structure(lines[suspect - 1]):
            remedy = RETYPE
            if ":\N{NO-BREAK SPACE}" in lines[suspect - 1]:
                remedy = f"replace the no-break space after the colon on line {suspect} with a plain one"
            return suspect, f"not valid YAML: this line holds {character}", remedy
    at_colon = start == stop and text.startswith(":", stop)
    return number, f"not valid YAML: {error.problem}", _yaml_remedy(lines, number, at_colon=at_colon)


def _yaml_remedy(lines: list[str], number: int, *, at_colon: bool) -> str:
    line = lines[number - 1]
    if remedy := _leftover_remedy(line):
        return remedy
    if line.lstrip(" ")[:1].isspace():
        return "indent with plain spaces, not tabs or no-break spaces"
    for suspect in range(number, max(number - 3, 0), -1):
        if re.search(r"\w #(?:\S|.*[\]}]$)", lines[suspect - 1]):
            return f"quote the value on line {suspect}, as ' #' starts a comment"
    if match := _STARTS_WITH_SIGN.search(line):
        return f"put quotes around a value that starts with '{match[1]}'"
    if "{{" in line or "${" in line:
        return "quote a value that holds {{…}} or ${…}"
    if at_colon:
        return "quote a value that holds ': ', or line this key up with its neighbours"
    return "check the indentation, quotes and brackets here"


def _leftover_remedy(line: str) -> str | None:
    if line.startswith("======="):
        return FINISH_MERGE
    return "remove the Markdown fence" if line.startswith("```") else None
