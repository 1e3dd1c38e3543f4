"""Finds the credentials in a value, and replaces them.

A tool type chooses one of the `in_…` rules below for each of its fields. Masking, scrubbing, lint and `pull` all go
through those rules, so they agree on what a credential is.
"""

import re
from collections.abc import Callable, Collection
from typing import Any

from controller.model.desired import FieldPath
from controller.model.public import MASK

Replace = Callable[[str], str]
# Given a value's path in its tool, the value, and what to put in place of a credential, a rule returns a copy.
Rule = Callable[[FieldPath, Any, Replace], Any]

_HARMLESS_HEADERS = frozenset(
    {"accept", "accept-charset", "accept-encoding", "accept-language", "cache-control", "content-type", "user-agent"}
)
_SENSITIVE_NAME = re.compile(
    r"key|token|secret|passw|passphrase|passcode|pwd|credential|signature|cookie|bearer|jwt|authoriz"
    r"|(?<![a-z])(?:auth|sig|pass|pin|session(?:_?id)?)(?![a-z])",
    re.IGNORECASE,
)
_PLACEHOLDERS_ONLY = re.compile(r"(?:(?:bearer|basic|token) +)?(?:\{\{[^{}]*\}\} *)+", re.IGNORECASE)
# A host ends at "?", "#" or a backslash. Masking past one would hide where a request really goes.
_URL_USER = re.compile(r"""(?<=://)(?:(?P<user>[^\s/:@?#"\\]*+):)?(?P<secret>(?(user)[^\s/"]+|[^\s/?#"\\]+))(?=@)""")
# These services take their token in the path. The ids before it stay readable, since they say whose account is called.
_BEFORE_PATH_TOKEN = (
    r"hooks\.slack\.com/(?:services|workflows|triggers)/(?:\w++/){2,3}",
    r"(?:\w++\.)?discord(?:app)?\.com/api/(?:v\d++/)?webhooks/\d++/",
    r"api\.telegram\.org/bot\d++:",
    r"hooks\.zapier\.com/hooks/catch/\d++/",
    r"hook\.\w++\.make\.com/",
)
_PATH_TOKEN = re.compile(rf"(?P<before>://(?:{'|'.join(_BEFORE_PATH_TOKEN)}))(?P<token>[\w-]++)", re.IGNORECASE)
_NAME_AND_SIGN = re.compile(r"""(?<![\w.%-])(?P<name>[\w.%-]++)(?:\\*+["'])?\]?\s*+(?P<sign>[:=>])(?!//|=)\s*+""")
# A quote that never closes runs to the end, as errors are often cut short.
_VALUE = re.compile(
    r"""\\++"(?P<escaped>(?:[^"\\]++|\\++(?!"))*+)|"(?P<double>(?:[^"\\]|\\.)*+)|'(?P<single>(?:[^'\\]|\\.)*+)"""
    r"""|(?P<bare>(?:(?:bearer|basic|token) +)?(?:\{\{[^{}]*\}\}|[^\s&,;<{}\[\]"'])++)""",
    re.IGNORECASE | re.DOTALL,
)
_ELEMENT_TEXT = re.compile(r"(?P<text><!\[CDATA\[[^\]]*+|[^<]*+)")
_BRACKET_OR_STRING = re.compile(r"""[\[\]{}]|(?<!\\)"(?:[^"\\]|\\.)*+"?""", re.DOTALL)
_WORD_BOUNDARY = re.compile(r"(?<=[a-z])(?=[A-Z])")
TOKEN_SHAPE = re.compile(r"(?=.*\d)[\w+/=-]{20,}")
_CODE_LITERAL = re.compile(r"(?:(?:bearer|basic|token) +)?(?!(?:bearer|basic|token)\b)[\w.~+/=:%!@#*^$-]{4,}", re.I)
_CONVENTIONAL_NAME = re.compile(r"[A-Z]{1,16}\d{0,2}(?:_(?:[A-Z]{1,16}\d{0,2}|\d{1,4}))*")


def is_sensitive_name(name: str) -> bool:
    return bool(_SENSITIVE_NAME.search(name) or _SENSITIVE_NAME.search(_WORD_BOUNDARY.sub("_", name)))


def label_of(record: dict[str, Any]) -> str | None:
    """Return the field that names the value in a record such as {key: api_key, value: …}."""
    return next((field for field in ("key", "name") if "value" in record and isinstance(record.get(field), str)), None)


def is_literal(text: str) -> bool:
    return bool(text.strip()) and not _PLACEHOLDERS_ONLY.fullmatch(text.strip())


def reads_as_secret_name(text: str, known: Collection[str] = ()) -> bool:
    """Tell whether the text is safe to show as a secret's name. People paste tokens where the name belongs."""
    return text in known or bool(_CONVENTIONAL_NAME.fullmatch(text))


def replace_in_text(text: str, replace: Replace, *, is_code: bool = False) -> str:
    """Replace a URL's password or path token, and values under sensitive names in a query, a form, XML or near-JSON.

    In code only literals are replaced, since masking an expression would hide it from review.
    """

    def user_part(match: re.Match[str]) -> str:
        if not is_literal(match["secret"]):
            return match[0]
        return ("" if match["user"] is None else f"{match['user']}:") + replace(match["secret"])

    text = _URL_USER.sub(user_part, text)
    text = _PATH_TOKEN.sub(lambda match: match["before"] + replace(match["token"]), text)
    pieces: list[str] = []
    done = 0
    for label in _NAME_AND_SIGN.finditer(text):
        if label.start() < done or not is_sensitive_name(label["name"]):
            continue
        start, end = _value_span(text, label)
        if is_code:
            end = _literal_end(text, label, start, end)
        if is_literal(text[start:end]):
            pieces += [text[done:start], replace(text[start:end])]
            done = end
    return "".join(pieces) + text[done:]


def _literal_end(code: str, label: re.Match[str], start: int, end: int) -> int:
    """Where the quoted word or the URL's query value at `start` ends; `start` itself for anything else."""
    in_query = code[label.start() - 1 : label.start()] in ("?", "&")
    word = _CODE_LITERAL.match(code, start, end)
    quoted = start > label.end()
    return word.end() if word and (in_query or (quoted and word.end() == end)) else start


def _value_span(text: str, label: re.Match[str]) -> tuple[int, int]:
    start = label.end()
    in_element = label["sign"] == ">" and text[label.start() - 1 : label.start()] in ("<", ":", "/")
    value = (_ELEMENT_TEXT if in_element else _VALUE).match(text, start)
    if value and value.lastgroup:
        return value.span(value.lastgroup)
    if not text.startswith(("[", "{"), start):
        return start, start
    depth = 0
    for token in _BRACKET_OR_STRING.finditer(text, start):
        depth += (token[0] in ("[", "{")) - (token[0] in ("]", "}"))
        if not depth:
            return start, token.end()
    return start, len(text)


def masked(_: str) -> str:
    return MASK


def in_prose(path: FieldPath, value: Any, replace: Replace) -> Any:
    """For a field that holds no credential, such as a description."""
    return value


def in_everything(path: FieldPath, value: Any, replace: Replace) -> Any:
    """For a field of which nothing is known: every value in it counts as a credential."""
    if isinstance(value, dict):
        return {key: in_everything(path, item, replace) for key, item in value.items()}
    if isinstance(value, list):
        return [in_everything(path, item, replace) for item in value]
    return value if value is None or isinstance(value, bool) else replace(str(value))


def in_code(path: FieldPath, value: Any, replace: Replace) -> Any:
    """For source code."""
    return replace_in_text(value, replace, is_code=True) if isinstance(value, str) else in_data(path, value, replace)


def in_pairs(path: FieldPath, value: Any, replace: Replace) -> Any:
    """For a list of {key, value} records, whose keys are known to be names."""
    return in_data(path, value, replace, shows_labels=True)


def in_data(path: FieldPath, value: Any, replace: Replace, *, shows_labels: bool = False) -> Any:
    """For a URL, headers, a body or other free-form data: a value counts by the names that lead to it."""
    if isinstance(value, dict):
        label = None if path == ("headers",) else label_of(value)
        return {
            key: item
            if key == label and shows_labels
            else in_data((*path, value[label] if label and key == "value" else key), item, replace)
            for key, item in value.items()
        }
    if isinstance(value, list):
        return [in_data(path, item, replace, shows_labels=shows_labels) for item in value]
    if value is None or isinstance(value, bool):
        return value
    names = [step for step in path if isinstance(step, str)]
    in_header = any(name.lower() in ("headers", "headersarray") for name in names[:-1])
    sensitive = names[-1].lower() not in _HARMLESS_HEADERS if in_header else any(map(is_sensitive_name, names))
    if sensitive and is_literal(str(value)):
        return replace(str(value))
    return replace_in_text(value, replace) if isinstance(value, str) else value


def credentials_in(path: FieldPath, value: Any, rule: Rule = in_data) -> list[str]:
    """Return the credentials that a rule finds in the value."""
    found: list[str] = []

    def note(text: str) -> str:
        found.append(text)
        return text

    rule(path, value, note)
    return found
