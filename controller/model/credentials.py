"""Which parts of a tool hold a credential. Masking, scrubbing and warnings all ask here."""

import re
from collections.abc import Callable, Collection
from typing import Any

from controller.model.plan import FieldPath

Replace = Callable[[str], str]

_HARMLESS_HEADERS = frozenset(
    {"accept", "accept-charset", "accept-encoding", "accept-language", "cache-control", "content-type", "user-agent"}
)
_SENSITIVE_NAME = re.compile(
    r"key|token|secret|passw|passphrase|passcode|pwd|credential|signature|cookie|bearer|jwt|authoriz"
    r"|(?<![a-z])(?:auth|sig|pass|pin|session(?:_?id)?)(?![a-z])",
    re.IGNORECASE,
)
_PLACEHOLDERS_ONLY = re.compile(r"(?:(?:bearer|basic|token) +)?(?:\{\{[^{}]*\}\} *)+", re.IGNORECASE)
_URL_USER = re.compile(r"(?<=://)(?:(?P<user>[^\s/:@]*):)?(?P<secret>[^\s/]+)(?=@)")
_NAME_AND_SIGN = re.compile(r"""(?<![\w.%-])(?P<name>[\w.%-]++)(?:\\*+["'])?\]?\s*+(?P<sign>[:=>])(?!//|=)\s*+""")
_VALUE = re.compile(
    r"""\\+"(?P<escaped>[^"]*?)\\+"|"(?P<double>(?:[^"\\]|\\.)*+)"|'(?P<single>(?:[^'\\]|\\.)*+)'"""
    r"""|(?P<bare>(?:(?:bearer|basic|token) +)?(?:\{\{[^{}]*\}\}|[^\s&,;<{}\[\]"'])++)"""
    r"""|(?P<nested>\[[^\[\]]*+\]|\{(?:[^{}]|\{\{[^{}]*\}\})*+\})""",
    re.IGNORECASE,
)
_CONVENTIONAL_NAME = re.compile(r"[A-Z]{1,16}\d{0,2}(?:_(?:[A-Z]{1,16}\d{0,2}|\d{1,4}))*")
_PROSE_FIELDS = frozenset({"type", "name", "description", "llmParameters", "responseVariables", "fillerPhrases"})


def is_sensitive_name(name: str) -> bool:
    return bool(_SENSITIVE_NAME.search(name))


def is_literal(text: str) -> bool:
    return bool(text.strip()) and not _PLACEHOLDERS_ONLY.fullmatch(text.strip())


def reads_as_secret_name(text: str, known: Collection[str] = ()) -> bool:
    """People paste tokens where a secret's name belongs, and many tokens are valid names."""
    return text in known or bool(_CONVENTIONAL_NAME.fullmatch(text))


def replace_in_text(text: str, replace: Replace) -> str:
    """Replace a URL's password, and each value under a sensitive name in a query, a form, XML or near-JSON."""

    def user_part(match: re.Match[str]) -> str:
        if not is_literal(match["secret"]):
            return match[0]
        return ("" if match["user"] is None else f"{match['user']}:") + replace(match["secret"])

    text = _URL_USER.sub(user_part, text)
    pieces: list[str] = []
    done = 0
    for label in _NAME_AND_SIGN.finditer(text):
        if label.start() < done or not is_sensitive_name(label["name"]):
            continue
        value = _VALUE.match(text, label.end())
        if value and value.lastgroup and is_literal(value[value.lastgroup]):
            start, end = value.span(value.lastgroup)
            pieces += [text[done:start], replace(text[start:end])]
            done = end
    return "".join(pieces) + text[done:]


def replace_credentials(path: FieldPath, value: Any, replace: Replace, secret_names: Collection[str] = ()) -> Any:
    """Copy the value found at `path` of a tool, with each credential in it replaced."""
    if isinstance(value, dict):
        if isinstance(value.get("key"), str) and "value" in value and path[:1] != ("requestBody",):
            return {**value, "value": replace_credentials((*path, value["key"]), value["value"], replace)}
        return {key: replace_credentials((*path, key), item, replace, secret_names) for key, item in value.items()}
    if isinstance(value, list):
        return [replace_credentials(path, item, replace, secret_names) for item in value]
    if value is None or isinstance(value, bool) or not path:
        return value
    names = [step for step in path if isinstance(step, str)]
    if names[0] in _PROSE_FIELDS:
        return value
    if names[0] == "auth":
        holds_name = names[-1] not in ("type", "name", "location", "username")
        return replace(str(value)) if holds_name and not reads_as_secret_name(str(value), secret_names) else value
    in_header = any(name.lower() in ("headers", "headersarray") for name in names[:-1])
    sensitive = names[-1].lower() not in _HARMLESS_HEADERS if in_header else any(map(is_sensitive_name, names))
    if sensitive and is_literal(str(value)):
        return replace(str(value))
    return replace_in_text(value, replace) if isinstance(value, str) else value


def credentials_in(path: FieldPath, value: Any, secret_names: Collection[str] = ()) -> list[str]:
    found: list[str] = []

    def note(text: str) -> str:
        found.append(text)
        return text

    replace_credentials(path, value, note, secret_names)
    return found
