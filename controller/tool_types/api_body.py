"""A request's body as a template: JSON in which a {{placeholder}} may stand for a whole value, without quotes."""

import json
import re
from secrets import token_hex
from typing import Any

from controller.documents.parsing import Bare
from controller.model.numerals import json_text
from controller.model.regex import regex
from controller.model.values import map_leaves, parsed_body

PLACEHOLDER = regex(r"\{\{\s*(?P<name>[^{}\s\"][^{}\"]*?)\s*\}\}")
# The closing quote is optional, or each quote of an unfinished string would start another search to the end.
STRING_OR_PLACEHOLDER = regex(rf'"(?:[^"\\]|\\.)*+"?|{PLACEHOLDER.pattern}', re.DOTALL)

# While a body is data, an unquoted placeholder is a string that starts with this, which no real body can guess.
_MARK = token_hex(16)
_MARKED = regex(rf'"{_MARK}((?:[^"\\]|\\.)*+)"')


def body_data(body: Any) -> Any:
    """Return a JSON object or array as data, unquoted placeholders included, and any other body as it is."""
    if not isinstance(body, str):
        return parsed_body(body, as_spelt=True)
    quoted = STRING_OR_PLACEHOLDER.sub(lambda match: json.dumps(_MARK + match[0]) if match["name"] else match[0], body)
    data = parsed_body(quoted, as_spelt=True)
    return body if isinstance(data, str) else data


def unquoted_name(value: Any) -> str | None:
    """Return the name of the placeholder, if this value from `body_data` is one that stood without quotes."""
    match = isinstance(value, str) and value.startswith(_MARK) and PLACEHOLDER.fullmatch(value, len(_MARK))
    return match["name"] if match else None


def body_text(data: Any) -> str:
    """Return the text to send for a manifest's mapping, or for what `body_data` gave."""
    marked = map_leaves(data, lambda _, leaf: _MARK + leaf if isinstance(leaf, Bare) else leaf)
    return _MARKED.sub(lambda match: str(json.loads(f'"{match[1]}"')), json_text(marked))


def repeats_a_key(body: str) -> bool:
    """Tell whether a JSON body has an object with the same key twice, of which `body_data` keeps only the last."""
    repeats: list[bool] = []
    filled = STRING_OR_PLACEHOLDER.sub(lambda match: json.dumps(match[0]) if match["name"] else match[0], body)
    json.loads(filled, object_pairs_hook=lambda pairs: repeats.append(len(dict(pairs)) < len(pairs)))
    return any(repeats)


def json_fault(body: str) -> str | None:
    """Return what keeps a body from being JSON once its placeholders are filled in."""
    filled = STRING_OR_PLACEHOLDER.sub(lambda match: "1" * len(match[0]) if match["name"] else match[0], body)
    constants: list[str] = []
    try:
        json.loads(filled, parse_int=len, parse_constant=constants.append)
    except json.JSONDecodeError as error:
        return f"{error.msg.lower().removesuffix(' at')} at line {error.lineno}, column {error.colno} of the body"
    except RecursionError:
        return "it is nested too deeply"
    return f"JSON has no {constants[0]}" if constants else None
