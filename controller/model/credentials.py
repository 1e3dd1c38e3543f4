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
_TOKEN_SHAPE = re.compile(r"(?=.*\d)[\w+/=-]{20,}")
_CODE_LITERAL = re.compile(r"(?:(?:bearer|basic|token) +)?(?!(?:bearer|basic|token)\b)[\w.~+/=:%!@#*^$-]{4,}", re.I)
_CONVENTIONAL_NAME = re.compile(r"[A-Z]{1,16}\d{0,2}(?:_(?:[A-Z]{1,16}\d{0,2}|\d{1,4}))*")
_PROSE_FIELDS = frozenset(
    {"type", "name", "description", "llmParameters", "responseVariables", "fillerPhrases", "outputs"}
)


def is_sensitive_name(name: str) -> bool:
    return bool(_SENSITIVE_NAME.search(name) or _SENSITIVE_NAME.search(_WORD_BOUNDARY.sub("_", name)))


def label_of(record: dict[str, Any]) -> str | None:
    """In a record like {key: api_key, value: …}, the field that says what the value is."""
    return next((field for field in ("key", "name") if "value" in record and isinstance(record.get(field), str)), None)


def is_literal(text: str) -> bool:
    return bool(text.strip()) and not _PLACEHOLDERS_ONLY.fullmatch(text.strip())


def reads_as_secret_name(text: str, known: Collection[str] = ()) -> bool:
    """People paste tokens where a secret's name belongs, and many tokens are valid names."""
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


def replace_credentials(path: FieldPath, value: Any, replace: Replace, secret_names: Collection[str] = ()) -> Any:
    """Copy the value found at `path` of a tool, with each credential in it replaced."""
    if path[:1] == ("parameters",):
        return _with_defaults_replaced(path, value, replace)
    if isinstance(value, dict):
        label = None if path in ((), ("auth",), ("headers",)) else label_of(value)
        # In a body, "key" may just as well be an API key.
        shown = label if path[:1] != ("requestBody",) else None
        return {
            key: item
            if key == shown
            else replace_credentials(
                (*path, value[label] if label and key == "value" else key), item, replace, secret_names
            )
            for key, item in value.items()
        }
    if isinstance(value, list):
        return [replace_credentials(path, item, replace, secret_names) for item in value]
    if value is None or isinstance(value, bool) or not path:
        return value
    names = [step for step in path if isinstance(step, str)]
    if names[0] in _PROSE_FIELDS:
        return value
    if names[0] == "code":
        return replace_in_text(str(value), replace, is_code=True)
    if names[0] == "auth":
        holds_name = names[-1] not in ("type", "name", "location")
        if names[-1] == "username":
            # Usually plain text, but some APIs take their key here.
            holds_name = bool(_TOKEN_SHAPE.fullmatch(str(value)))
        return replace(str(value)) if holds_name and not reads_as_secret_name(str(value), secret_names) else value
    in_header = any(name.lower() in ("headers", "headersarray") for name in names[:-1])
    sensitive = names[-1].lower() not in _HARMLESS_HEADERS if in_header else any(map(is_sensitive_name, names))
    if sensitive and is_literal(str(value)):
        return replace(str(value))
    return replace_in_text(value, replace) if isinstance(value, str) else value


def _with_defaults_replaced(path: FieldPath, value: Any, replace: Replace) -> Any:
    """Of a code tool's parameter, only the default can hold a credential."""
    if "default" in path[2:]:
        return replace_credentials(("default", *path[1:]), value, replace)
    if len(path) == 1 and isinstance(value, list):
        named = [(each.get("name") if isinstance(each, dict) else "", each) for each in value]
        return [_with_defaults_replaced((*path, str(name)), each, replace) for name, each in named]
    if len(path) == 2 and isinstance(value, dict) and "default" in value:
        return {**value, "default": _with_defaults_replaced((*path, "default"), value["default"], replace)}
    return value


def credentials_in(path: FieldPath, value: Any, secret_names: Collection[str] = ()) -> list[str]:
    found: list[str] = []

    def note(text: str) -> str:
        found.append(text)
        return text

    replace_credentials(path, value, note, secret_names)
    return found
