"""Warnings about an `api_call` or a `client_tool` that is valid, but probably not what was meant."""

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import Any

from controller.documents.files import Document
from controller.documents.parsing import is_null, misread_number
from controller.documents.slips import invisible_in
from controller.model.desired import Tool
from controller.model.errors import Problem, closest
from controller.model.regex import regex
from controller.model.values import FieldPath, as_mapping, whole
from controller.redaction.credentials import evident_credentials
from controller.redaction.names import is_sensitive_name, reads_as_secret_name
from controller.redaction.scrubbing import quoted
from controller.tool_types.api_body import PLACEHOLDER, STRING_OR_PLACEHOLDER, json_fault
from controller.tool_types.api_schema import AUTH_FIELDS, EITHER_TYPES_FIELDS, FIELD_DEFAULTS
from controller.tool_types.loading import any_literal

_PLACEHOLDER = regex(r"\{\{\s*([\w.-]+)\s*\}\}")

# Each check is compared with every parameter.
_MOST_SPELLING_CHECKS = 20

_LOOKS_LIKE_JSON = regex(r"""\s*(?:\{(?!\{\s*\w|%)|\[\s*(?:[\[{"']|-?\d+\s*,|\Z)|"[^"]*"\s*:)""")
_COLON = regex(r"\s*:")
_REQUEST_FIELDS = ("url", "headers", "queryParams", "requestBody")

SYSTEM_VARIABLES = {
    *("call_id", "user_number", "agent_number", "conversation_type", "agent_gender"),
    *("current_date", "current_time", "current_day", "timezone", "default_language", "supported_languages"),
}


def lint_call(tool: Tool, written: Document) -> Iterator[Problem]:
    for field, value in written.node.items():
        foreign = field in EITHER_TYPES_FIELDS and field.removesuffix("Array") not in FIELD_DEFAULTS[tool.type]
        if foreign and not is_null(value):
            cause = f"'{field}' has no effect on a tool of type {tool.type}, and is not sent"
            yield Problem(written.at(field), cause, "remove it", "field-without-effect")
    if place := misread_number(written.node.get("extra"), padded_too=True):
        cause = "YAML reads this value as a number, which is sent without its last zeros"
        yield Problem(written.at("extra", *place), cause, "quote it if it is text, or drop them", "zeros-dropped")
    if tool.type == "api_call":
        yield from _incomplete_request(tool, written)
        yield from _literal_credentials(tool, written)
        yield from _placeholders(tool, written)
        yield from _invisible_in_placeholders(tool, written)
        yield from _json_body(tool, written)
        yield from _stray_auth_fields(tool, written)
    for index, parameter in enumerate(tool.definition.get("llmParameters", ())):
        if parameter.get("values") and parameter["type"] != "enum":
            cause = f"the values of '{parameter['name']}' have no effect"
            location = written.at("llmParameters", index, "values")
            yield Problem(location, cause, "make its type enum, or remove them", "field-without-effect")


def _incomplete_request(tool: Tool, written: Document) -> Iterator[Problem]:
    missing = [field for field in ("url", "method") if field not in tool.definition and field not in tool.ignore]
    if missing:
        cause = f"'{tool.name}' has no {' or '.join(missing)}, so it cannot make a request"
        yield Problem(written.at(), cause, "add what is missing", "incomplete-request")
    if not tool.definition.get("url", "{{").lower().startswith(("https://", "http://", "{{")):
        yield Problem(written.at("url"), "the url has no scheme", "start it with https://", "incomplete-request")


def _literal_credentials(tool: Tool, written: Document) -> Iterator[Problem]:
    node = written.node
    places: list[tuple[tuple[str | int, ...], tuple[str, ...], Any]] = [
        ((field,), (field,), node[field]) for field in ("url", "requestBody") if field in node
    ]
    # Most headers are masked to be safe, but only one named like a credential is worth a warning.
    places += [(("headers", key), ("", key), value) for key, value in as_mapping(node.get("headers")).items()]
    for field in ("headersArray", "queryParams"):
        if isinstance(node.get(field), list):
            pairs = enumerate(node[field])
            places += [((field, index), ("", pair.get("key", "")), pair.get("value")) for index, pair in pairs]
    for place, path, value in places:
        if (_text_has_credential if isinstance(value, str) else _has_credential)(path, value):
            name = path[-1] if is_sensitive_name(path[-1]) else place[0]
            remedy = "use 'auth' with a vault secret, or leave the field to the platform with 'ignore'"
            cause = f"the field {quoted(str(name))} seems to hold a credential"
            yield Problem(written.at(*place), cause, remedy, "literal-credential")
    secret = "".join(tool.tool_type.secrets(tool.definition))
    if re.search(r"[A-Za-z0-9]{20}", secret) and not reads_as_secret_name(secret):
        remedy = "give the name of a vault secret instead"
        yield Problem(written.at("auth"), "the field 'auth' seems to hold a credential", remedy, "literal-credential")


def _has_credential(path: FieldPath, value: Any) -> bool:
    return any_literal(evident_credentials(path, value))


# Most tools of a project send the same headers.
_text_has_credential = lru_cache(maxsize=64)(_has_credential)


def _placeholders(tool: Tool, written: Document) -> Iterator[Problem]:
    definition = tool.definition
    parameters = {parameter["name"]: index for index, parameter in enumerate(definition["llmParameters"])}
    used = {name: field for field in _REQUEST_FIELDS for name in _PLACEHOLDER.findall(str(definition.get(field, "")))}
    unused = {name: index for name, index in parameters.items() if name not in used}
    known = parameters.keys() | SYSTEM_VARIABLES
    strangers = [(name, field) for name, field in used.items() if name not in known]
    for name, field in strangers[:_MOST_SPELLING_CHECKS]:
        meant = closest(name, parameters, cutoff=0.8)
        if meant:
            unused.pop(meant, None)
            cause = f"{{{{{name}}}}} is not a parameter"
            # The parameter may be what is new. A platform may keep the placeholder's name without its braces.
            spellings = {found[0] for found in _PLACEHOLDER.finditer(str(definition[field])) if found[1] == name}
            signs = (*spellings, whole(name), whole(meant))
            yield Problem(written.at(field), cause, f"did you mean '{meant}'?", "misspelt-placeholder", signs=signs)
    if not any(path.partition(".")[0] in _REQUEST_FIELDS and "." not in path for path in tool.ignore):
        for name, index in unused.items():
            remedy = f"put {{{{{name}}}}} in the request, or remove the parameter"
            location = written.at("llmParameters", index)
            yield Problem(location, f"the parameter '{name}' is not used", remedy, "unused-parameter")


def _invisible_in_placeholders(tool: Tool, written: Document) -> Iterator[Problem]:
    definition = tool.definition
    texts = {
        "url": [definition.get("url", "")],
        "headers": definition["headers"].values(),
        "queryParams": [pair["value"] for pair in definition["queryParams"]],
        "requestBody": [definition["requestBody"]],
    }
    for field, values in texts.items():
        if all(map(str.isascii, values)):
            continue
        names = "".join(match[0] for value in values for match in PLACEHOLDER.finditer(value))
        if character := invisible_in(definition.get("url", "") if field == "url" else names):
            cause = f"{'the url' if field == 'url' else 'a placeholder'} holds {character}"
            signs = tuple({each for value in values for each in value if invisible_in(each)})
            yield Problem(written.at(field), cause, "remove it", "invisible-character", signs=signs)


def _json_body(tool: Tool, written: Document) -> Iterator[Problem]:
    body = tool.definition["requestBody"]
    if not body.strip():
        return
    location = written.at("requestBody")
    headers = {name.lower(): value.lower() for name, value in tool.definition["headers"].items()}
    media_type = PLACEHOLDER.sub("", headers.get("content-type", ""))
    is_json = re.search(r"[/+]json\s*(?:;|$)", media_type) if media_type else _LOOKS_LIKE_JSON.match(body)
    if not is_json:
        return
    signs = (whole(body), *map(whole, (value for value in tool.definition["headers"].values() if "json" in value)))
    if flaw := json_fault(body):
        remedy = "mend it, write it as a mapping, or give the Content-Type that it has"
        yield Problem(location, f"the requestBody is not valid JSON: {flaw}", remedy, "broken-json", signs=signs)
        return
    types = {parameter["name"]: parameter["type"] for parameter in tool.definition["llmParameters"]}
    for token in STRING_OR_PLACEHOLDER.finditer(body):
        slot = token if token["name"] else PLACEHOLDER.fullmatch(token[0][1:-1])
        if not slot or slot["name"] not in types or _COLON.match(body, token.end()):
            continue
        name, kind = slot["name"], types[slot["name"]]
        if token["name"] and kind in ("text", "enum"):
            cause = f"the {kind} parameter '{name}' stands without quotes, so the body may not be JSON"
            signs = (whole(body), whole(name), whole(name) + whole("type"))
            yield Problem(location, cause, f'write "{{{{{name}}}}}"', "placeholder-type", signs=signs)
        elif not token["name"] and kind in ("number", "boolean"):
            remedy = f"write {{{{{name}}}}} without quotes, or make its type text"
            yield Problem(location, f"the {kind} parameter '{name}' is sent as text", remedy, "placeholder-type")


def _stray_auth_fields(tool: Tool, written: Document) -> Iterator[Problem]:
    if "auth" in tool.definition:
        scheme = tool.definition["auth"]["type"]
        given = [field for field, value in written.node.get("auth", {}).items() if not is_null(value)]
        stray = [field for field in given if field not in ("type", "extra", *AUTH_FIELDS[scheme])]
        if stray:
            cause = f"auth of type {scheme} does not use {', '.join(stray)}"
            yield Problem(written.at("auth", stray[0]), cause, "remove what it does not use", "field-without-effect")
