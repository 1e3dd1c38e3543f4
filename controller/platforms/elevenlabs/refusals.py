"""What the server would refuse in a `tool_config` whose keys all have the right types."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from controller.model.regex import regex
from controller.model.values import Definition, FieldPath, as_mapping, dig, records
from controller.platforms.elevenlabs.schema import (
    DEFAULT_SECONDS,
    LITERAL_TYPES,
    SOURCES,
    HeaderSource,
    PartType,
    Property,
    Query,
    WebhookConfig,
    defaults_of,
    kind_of,
    locate,
    parts,
    sources_of,
)
from controller.redaction.scrubbing import quoted

# The vendor's environment variables are the one kind of {{placeholder}} that a URL may hold.
_ENVIRONMENT_VARIABLE = regex(r"\{\{\s*system__env_\w+\s*\}\}")
_TIMEOUT = ("response_timeout_secs",)
_COMPOUND = ("object", "array", "union")


class Refusal(NamedTuple):
    path: FieldPath  # that of a missing value ends in its key
    cause: str
    remedy: str
    other: FieldPath = ()  # a second value that could mend it, and may be left to the platform


def refusals(shape: PartType, definition: Definition) -> Iterator[Refusal]:
    yield from _webhook_refusals(definition) if shape is WebhookConfig else _client_refusals(definition)
    for path, part, inner in parts(shape, definition):
        if inner is Query and not part.get("properties"):
            yield Refusal((*path, "properties"), "'query_params_schema' has no properties", "add one, or remove it")
        elif inner is HeaderSource and len([value for value in part.values() if value]) != 1:
            yield Refusal(path, "a header needs exactly one source", f"give one of {', '.join(defaults_of(inner))}")
        elif inner is Property:
            yield from _place_refusals(shape, path, kind_of(part))
            yield from _union_refusals(path, part) if kind_of(part) == "union" else _value_refusals(path, part)
        if inner in (Query, Property):
            for name in part.get("required") or ():
                if dig(part, "properties", name, "is_omitted"):
                    place, remedy = (*path, "properties", name, "is_omitted"), "take its name out of 'required'"
                    yield Refusal(place, "a required property cannot be omitted", remedy, (*path, "required"))


def _client_refusals(tool: Definition) -> Iterator[Refusal]:
    seconds, is_async = tool.get(_TIMEOUT[0], DEFAULT_SECONDS), tool.get("execution_mode") == "async"
    if seconds == -1 and not tool.get("expects_response"):
        remedy = "give it 1 to 120 seconds" + ("" if is_async else ", or have it expect a response")
        yield Refusal(_TIMEOUT, "only a tool that expects a response can have no limit", remedy, ("expects_response",))
    elif not (1 <= seconds <= 120 or seconds == -1):
        remedy = "change the number" + (", or write -1 for no limit" if tool.get("expects_response") else "")
        yield Refusal(_TIMEOUT, "a client tool's timeout must be 1 to 120 seconds", remedy)
    if tool.get("expects_response") and is_async:
        yield Refusal(("expects_response",), "an async tool cannot expect a response", "change one of the two settings")


def _webhook_refusals(tool: Definition) -> Iterator[Refusal]:
    yield from _url_refusals(tool.get("api_schema", {}))
    if not 5 <= tool.get(_TIMEOUT[0], DEFAULT_SECONDS) <= 300:
        yield Refusal(_TIMEOUT, "a webhook's timeout must be 5 to 300 seconds", "change the number")
    domains = "follow_redirects_allowed_domains"
    if tool.get("follow_redirects") and not tool.get(domains):
        cause = "redirects are followed only to listed domains"
        yield Refusal(("follow_redirects",), cause, f"list them under '{domains}'", (domains,))


def _url_refusals(request: Definition) -> Iterator[Refusal]:
    at = ("api_schema", "url")
    url = _ENVIRONMENT_VARIABLE.sub("x", request.get("url", ""))
    if not url.strip():
        yield Refusal(at, "'api_schema.url' is missing", "add it")
    elif "{{" in url:
        remedy = "write {name}, and describe it in 'path_params_schema'"
        yield Refusal(at, "ElevenLabs refuses {{name}} in a URL", remedy)
    else:
        used, declared = dict.fromkeys(re.findall(r"\{([^{}]*)\}", url)), request.get("path_params_schema", {})
        for name in used:
            if name not in declared and name not in request.get("auth_resolved_params", ()):
                place = ("api_schema", "path_params_schema", name)
                cause = f"the URL's {quoted(name, 'placeholder')} is not in 'path_params_schema'"
                yield Refusal(place, cause, "describe it there", ("api_schema", "auth_resolved_params"))
        for name in declared:
            if name not in used:
                place = ("api_schema", "path_params_schema", name)
                yield Refusal(place, f"the path parameter {quoted(name)} is not in the URL", "put it there in braces")


def _place_refusals(shape: PartType, path: FieldPath, kind: str) -> Iterator[Refusal]:
    at, literals = (*path, "type"), f"use {', '.join(LITERAL_TYPES)}"
    if path[-1] not in ("items", "additional_properties") and not locate(shape, path)[1]:
        if kind != "object":
            yield Refusal(at, f"'{path[-1]}' must be an object", "write 'type: object' and its 'properties'")
    elif path[1] == "path_params_schema" and kind in _COMPOUND:
        yield Refusal(at, "a path parameter must be a literal", literals)
    elif path[1] == "query_params_schema" and kind in _COMPOUND and (kind != "array" or path[4:]):
        yield Refusal(at, "a query parameter must be a literal, or an array of literals", literals)


def _value_refusals(path: FieldPath, schema: Definition) -> Iterator[Refusal]:
    sources = sources_of(schema)
    if len(sources) > 1:
        yield Refusal(path, f"this value has several sources: {', '.join(sources)}", "keep one")
    elif not sources and kind_of(schema) not in _COMPOUND:
        remedy = f"give it one of {', '.join(SOURCES)}"
        yield Refusal((*path, "constant_value"), "this value has no source", remedy, (*path, "description"))
    for key in ("allowed_values", "allowed_values_dynamic_variable"):
        if schema.get(key) and sources and "description" not in sources:
            remedy = f"remove it, or put a description in place of '{sources[0]}'"
            yield Refusal((*path, key), f"'{key}' limits only a value that the model fills in", remedy)
    if not all(isinstance(each, str) for each in schema.get("enum") or ()):
        yield Refusal((*path, "enum"), "the choices of an 'enum' must be text", "quote them")


def _union_refusals(path: FieldPath, union: Definition) -> Iterator[Refusal]:
    tag, branches = union.get("discriminator"), records(union.get("any_of"))
    if not branches:
        yield Refusal((*path, "any_of"), "a union needs branches", "list its objects under 'any_of'")
    elif not tag:
        remedy = "add 'discriminator', with the name of the property that tells its branches apart"
        yield Refusal((*path, "discriminator"), "a union needs a discriminator", remedy)
    else:
        for index, branch in enumerate(branches):
            held = as_mapping(dig(branch, "properties", tag))
            is_tag = held.get("type") == "string" and len(held.get("enum") or ()) == 1
            if not (is_tag and kind_of(branch) == "object" and tag in (branch.get("required") or ())):
                name = quoted(tag, "the discriminator")
                remedy = f"make it an object that requires {name}, as a string with one 'enum' value"
                yield Refusal((*path, "any_of", index), "this branch cannot be told from the others", remedy)
