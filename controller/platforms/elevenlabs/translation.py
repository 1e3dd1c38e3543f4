"""Translates a portable `api_call` or `client_tool` into the vendor's `tool_config`.

A portable request is a template, and the vendor's is a schema in which each value has one source. So each slot of the
template (a place in the path, a query value or a body value) must be one parameter, one variable or one constant.
"""

import re
from collections.abc import Iterable
from math import ceil
from typing import Any
from urllib.parse import parse_qsl

from controller.documents.files import Document
from controller.model.desired import Tool
from controller.model.errors import Problem
from controller.model.numerals import is_padded
from controller.model.regex import regex
from controller.model.tool_shape import WITHHELD
from controller.model.values import MAX_DEPTH, Definition, FieldPath, comparable, dig
from controller.platforms.base import Translation
from controller.platforms.elevenlabs.nested import constant_array, nested_property
from controller.redaction.scrubbing import quoted
from controller.tool_types.api_body import PLACEHOLDER, body_data, repeats_a_key, unquoted_name
from controller.tool_types.api_lint import SYSTEM_VARIABLES

BEARER_SUFFIX = "__BEARER"
FORM = "application/x-www-form-urlencoded"
SYSTEM_EQUALS = {"call_id": "system__conversation_id"}

_NAME = regex(r"[a-zA-Z0-9_-]{1,64}")
_URL = regex(r"(?P<origin>(?:[^/?#]*//)?[^/?#]*)(?P<path>[^?#]*)(?:\?(?P<query>[^#]*))?(?:#.*)?", re.DOTALL)
_FORM_BODY = regex(r"[\w.%\[\]-]+=")
_PATH_STEP = regex(r"""\.([^.\[\]*?@$()'",:\s]+)|\[(\d+)\]|\['([^.'\\]+)'\]|\["([^."\\]+)"\]""")
_PARAMETER_TYPES = {"text": "string", "enum": "string", "number": "number", "boolean": "boolean"}
_CONSTANT_TYPES = {str: "string", bool: "boolean", int: "integer", float: "number"}
_LEAST_WEBHOOK_SECONDS = 5

_HEADERS = "api_schema.request_headers"
_QUERY = "api_schema.query_params_schema"
_BODY = "api_schema.request_body_schema"
# By portable field, the vendor's paths that hold it. The first is its value, and the others go with it.
_PATHS = {
    "name": ("name",),
    "description": ("description",),
    "method": ("api_schema.method",),
    "url": ("api_schema.url", "api_schema.path_params_schema"),
    "headers": (_HEADERS,),
    "queryParams": (_QUERY,),
    "requestBody": (_BODY, "api_schema.content_type"),
    "responseVariables": ("assignments",),
    "timeout": ("response_timeout_secs",),
    "timeoutMs": ("response_timeout_secs",),
    "expectsResponse": ("expects_response",),
    "llmParameters": ("parameters",),
}

# The schema of one value, and whether it is required.
_Slot = tuple[Definition, bool]


def translate(tool: Tool, written: Document, problems: list[Problem]) -> Translation:
    """Return the vendor's form of a portable tool. Add what cannot be translated, or is lost, to `problems`."""
    return _Translator(tool, written, problems).translation()


class _Translator:
    def __init__(self, tool: Tool, written: Document, problems: list[Problem]) -> None:
        self._tool = tool
        self._given = tool.definition
        self._written = written
        self._problems = problems
        self._type = "webhook" if tool.type == "api_call" else "client"
        self._parameters = {each["name"]: each for each in self._given["llmParameters"]}
        self._derived = written.derived
        self._nested = written.derived.schemas if written.derived else {}
        self._placed: set[str] = set()
        self._keys_in_url: list[str] = []

    def translation(self) -> Translation:
        given = self._given
        if not _NAME.fullmatch(given["name"]):
            cause = "ElevenLabs takes only names of up to 64 ASCII letters, digits, _ and -"
            self._problems.append(Problem(self._written.at("name"), cause, "rename the tool"))
        if not given["enabled"]:
            remedy = "take it out of each agent's 'toolRefs', or limit it with 'environments'"
            self._refuse(("enabled",), "a tool cannot be switched off, so it would stay callable", remedy)
        if given.get("fillerPhrases"):
            remedy = "set 'pre_tool_speech' under 'elevenlabs' to have the agent speak first"
            self._lose(("fillerPhrases",), "there are no filler phrases", remedy)
        for path in self._tool.extra:
            field = ".".join(map(str, path))
            place = ("extra", *path) if len(path) == 1 else path[:1]
            self._lose(
                place,
                f"{quoted(field, 'a field')} under 'extra' is not sent",
                "put its own settings under 'elevenlabs'",
            )
        fields = self._webhook() if self._type == "webhook" else self._client()
        config = {"type": self._type, "name": given["name"], "description": given["description"], **fields}
        return Translation(config, {each: self._paths(index, each) for index, each in enumerate(self._tool.ignore)})

    def _refuse(self, place: FieldPath, cause: str, remedy: str) -> None:
        remedy = f"{remedy}, or write the tool in the vendor's form (type: {self._type})"
        self._problems.append(Problem(self._written.at(*place), f"on ElevenLabs, {cause}", remedy))

    def _lose(self, place: FieldPath, cause: str, remedy: str) -> None:
        self._problems.append(Problem(self._written.at(*place), f"on ElevenLabs, {cause}", remedy, "not-carried-over"))

    def _seconds(self, field: str, least: int) -> int:
        milliseconds: int = self._given[field]
        seconds = max(least, ceil(milliseconds / 1000))
        if seconds * 1000 != milliseconds:
            cause = f"the timeout of {milliseconds} ms becomes {seconds} s"
            self._lose((field,), cause, f"write whole seconds, and at least {least * 1000}")
        return seconds

    def _client(self) -> Definition:
        slots = {name: self._placeholder(("llmParameters",), name, name) for name in self._parameters}
        return {
            "response_timeout_secs": self._seconds("timeoutMs", 1),
            "expects_response": self._given["expectsResponse"],
            **({"parameters": _object(slots)} if slots else {}),
        }

    def _webhook(self) -> Definition:
        given, ignored = self._given, self._tool.ignore
        for field in ("url", "method"):
            if field not in given and field not in ignored:
                self._refuse((), f"a request needs a '{field}'", "add it")
        url = _URL.fullmatch(given.get("url", WITHHELD).strip())
        assert url
        schema = {
            **self._address(url["origin"], url["path"]),
            "method": given.get("method"),
            "request_headers": self._headers(),
            "query_params_schema": self._query(url["query"] or ""),
            **self._body(),
        }
        if not {"url", "queryParams", "requestBody"} & set(ignored):
            for index, name in enumerate(self._parameters):
                if name not in self._placed:
                    cause = f"the parameter {quoted(name)} is left out, as it is not in the path, query or body"
                    self._lose(("llmParameters", index), cause, "put it in the request, or remove it")
        assignments = [
            {"dynamic_variable": each["variableName"], "value_path": self._value_path(index, each["jsonPath"])}
            for index, each in enumerate(given["responseVariables"])
        ]
        return {
            "response_timeout_secs": self._seconds("timeout", _LEAST_WEBHOOK_SECONDS),
            "api_schema": {key: value for key, value in schema.items() if value},
            **({"assignments": assignments} if assignments else {}),
        }

    # Slots

    def _variable(self, place: FieldPath, name: str) -> str:
        if name in SYSTEM_VARIABLES and name not in SYSTEM_EQUALS:
            cause = f"the system variable {{{{{name}}}}} has no equal"
            self._refuse(place, cause, "use a dynamic variable of another name")
        return SYSTEM_EQUALS.get(name, name)

    def _placeholder(self, place: FieldPath, name: str, key: str, *, as_text: bool = False) -> _Slot:
        if name in self._nested and name not in self._placed:
            return self._nested_slot(place, name, key)
        if name not in self._parameters:
            return {"type": "string", "dynamic_variable": self._variable(place, name)}, True
        if name in self._placed:
            cause = f"the parameter {quoted(name)} cannot be in two places, as the model would fill in each apart"
            self._refuse(place, cause, "use it once")
        elif key != name:
            cause = f"the model sees the parameter {quoted(name)} as {quoted(key, 'its key')}"
            self._lose(place, cause, "name the parameter after its key")
        self._placed.add(name)
        literal, required = _parameter_slot(self._parameters[name])
        return {**literal, "type": "string"} if as_text else literal, required

    def _nested_slot(self, place: FieldPath, name: str, key: str) -> _Slot:
        """The manifest's own `llmParameters` can describe such a parameter, and make it optional."""
        self._placed.add(name)
        schema = nested_property(self._nested[name], key, lambda inner, value: self._slot(place, inner, value)[0])
        if name not in self._parameters or "dynamic_variable" in schema:
            return schema, True
        return {**schema, "description": self._parameters[name]["description"]}, self._parameters[name]["required"]

    def _slot(self, place: FieldPath, key: str, value: Any, *, in_json: bool = False, depth: int = 0) -> _Slot:
        label = f"the value of {quoted(key, 'a key on this line')}"
        if PLACEHOLDER.search(key):
            self._refuse(place, "a key cannot hold a placeholder", "give it a fixed name")
        elif isinstance(value, dict) and depth < MAX_DEPTH // 4:
            slots = {
                name: self._slot((*place, name), name, item, in_json=True, depth=depth + 1)
                for name, item in value.items()
            }
            return _object(slots), not slots or any(required for _, required in slots.values())
        elif isinstance(value, dict):
            self._refuse(place, "the body is nested too deeply to be translated", "flatten it")
        elif isinstance(value, list) and self._derived:
            if constant := constant_array(value):
                return constant, True
            remedy = "give it constants under 'fixed'; on ElevenLabs alone, it can also be asked or be one {{variable}}"
            self._refuse(place, f"{label} is an array that holds a placeholder or a null", remedy)
        elif isinstance(value, list):
            self._refuse(place, f"{label} is an array, which cannot be translated", "send single values")
        elif value is None or value == "":
            self._refuse(place, f"{label} cannot be empty or null, which means unset there", "leave the key out")
        elif name := unquoted_name(value):
            return self._placeholder(place, name, key)
        elif isinstance(value, str) and (whole := PLACEHOLDER.fullmatch(value)):
            return self._placeholder(place, whole["name"], key, as_text=in_json)
        elif isinstance(value, str) and PLACEHOLDER.search(value):
            self._refuse(place, f"{label} cannot mix text with a placeholder", "make the placeholder the whole value")
        else:
            return self._constant(place, label, value), True
        return {}, False

    def _constant(self, place: FieldPath, label: str, value: Any) -> Definition:
        if is_padded(value):
            cause = f"on ElevenLabs, {label} is stored as a number, and so sent without its last zeros"
            remedy = "quote it if it is text, or drop them"
            self._problems.append(Problem(self._written.at(*place), cause, remedy, "zeros-dropped"))
        if isinstance(value, float):
            value = comparable(float(value))
        return {"type": _CONSTANT_TYPES[type(value)], "constant_value": value}

    def _pairs(self, pairs: Iterable[tuple[FieldPath, str, Any]]) -> dict[str, _Slot]:
        slots: dict[str, _Slot] = {}
        for place, key, value in pairs:
            if key in slots and self._derived:
                # A query's items are one list by now. The vendor does not say how it would put those of a form.
                cause = f"the array {quoted(key)} is in a form body, where it can have only one item"
                self._refuse(place, cause, "give it one")
            elif key in slots:
                self._refuse(place, f"the key {quoted(key)} cannot be sent twice", "keep one")
            else:
                slots[key] = self._slot(place, key, value)
        return slots

    def _decoded(self, field: str, text: str) -> list[tuple[FieldPath, str, str]]:
        try:
            return [((field,), *pair) for pair in parse_qsl(text, keep_blank_values=True, errors="strict")]
        except UnicodeDecodeError:
            self._refuse((field,), "a percent-encoded value must be UTF-8", "encode it so")
            return []

    # The parts of a request

    def _address(self, origin: str, path: str) -> Definition:
        place = ("url",)
        if PLACEHOLDER.search(origin):
            self._refuse(place, "the url's scheme and host cannot hold a placeholder", "use a ${variable}")
        if re.search("[{}]", PLACEHOLDER.sub("", origin + path)):
            self._refuse(place, "a brace in the url would be read as a parameter", "write {{name}}, or %7B and %7D")
        literals = {}
        for match in PLACEHOLDER.finditer(path):
            name = match["name"]
            literals[name], required = self._placeholder(place, name, name)
            if not required:
                cause = f"the parameter {quoted(name)} becomes required, as it is in the path"
                self._lose(place, cause, "give it 'required: true'")
        return {"url": origin + PLACEHOLDER.sub(r"{\g<name>}", path), "path_params_schema": literals}

    def _query(self, in_url: str) -> Definition | None:
        rows = enumerate(self._given["queryParams"])
        listed = [(("queryParams", index), row["key"], row["value"]) for index, row in rows]
        own = self._decoded("url", in_url)
        self._keys_in_url = [key for _, key, _ in own]
        slots = self._pairs(_with_arrays([*own, *listed]) if self._derived else [*own, *listed])
        return _members(slots) if slots else None

    def _body(self) -> Definition:
        place, text, method = ("requestBody",), self._given["requestBody"].strip(), self._given.get("method")
        headers = {name.lower(): value.lower() for name, value in self._given["headers"].items()}
        media_type = headers.get("content-type", "").partition(";")[0].strip()
        content_type = {"content_type": FORM} if media_type == FORM else {}
        if not text:
            return {"request_body_schema": _object({}), **content_type} if method in ("POST", "PUT", "PATCH") else {}
        data = body_data(text)
        if method in ("GET", "DELETE"):
            remedy = "move its values to 'queryParams'"
            if self._derived:
                remedy = "write 'requestBody: null' if the API works without one"
            self._refuse(place, f"a {method} request cannot have a body", remedy)
        elif isinstance(data, dict) and repeats_a_key(text):
            self._refuse(place, "a key of the body cannot be sent twice", "keep one")
        elif isinstance(data, dict) and (not media_type or media_type.endswith(("/json", "+json"))):
            return {"request_body_schema": self._slot(place, "requestBody", data)[0]}
        elif _FORM_BODY.match(text) and media_type in ("", FORM):
            slots = self._pairs(self._decoded("requestBody", text))
            return {"request_body_schema": _object(slots), "content_type": FORM}
        else:
            cause = "a body must be a JSON object or a form, with the Content-Type of one"
            self._refuse(place, cause, "write it as a mapping")
        return {}

    def _headers(self) -> Definition:
        headers: Definition = {}
        rows = {dig(row, "key"): index for index, row in enumerate(self._written.node.get("headersArray") or ())}
        for name, value in self._given["headers"].items():
            place = ("headersArray", rows[name]) if name in rows else ("headers", name)
            whole = PLACEHOLDER.fullmatch(value.strip())
            if PLACEHOLDER.search(name):
                self._refuse(place, "a header's name cannot hold a placeholder", "give it a fixed name")
            elif whole and whole["name"] in self._parameters:
                cause = f"the model cannot fill in the header {quoted(name)}"
                remedy = "move the parameter to the path, the query or the body"
                if self._derived and (spelling := self._derived.inputs.get(whole["name"])):
                    remedy = f"put '{spelling}' under 'fixed', with a constant or a {{{{variable}}}}"
                self._refuse(place, cause, remedy)
            elif whole:
                headers[name] = {"variable_name": self._variable(place, whole["name"])}
            elif PLACEHOLDER.search(value):
                cause = f"the header {quoted(name)} cannot mix text with a placeholder"
                self._refuse(place, cause, "make the placeholder the whole value")
            else:
                headers[name] = value
        auth = self._given.get("auth", {})
        if auth.get("type") == "basic":
            self._refuse(("auth",), "basic auth needs an 'auth_connection'", "use bearer or api_key auth")
        elif auth.get("location") == "query":
            self._refuse(("auth", "location"), "a secret cannot go in the query", "send it in a header")
        elif signed := self._signed_header():
            secret = auth["token"] + BEARER_SUFFIX if auth["type"] == "bearer" else auth["value"]
            headers = {name: value for name, value in headers.items() if name.lower() != signed.lower()}
            headers[signed] = {"secret": secret}
        return headers

    def _signed_header(self) -> str | None:
        auth = self._given.get("auth", {})
        return "Authorization" if auth.get("type") == "bearer" else auth.get("name")

    def _value_path(self, index: int, json_path: str) -> str:
        path = json_path.strip()
        steps = path[1:] if path.startswith("$") else path if path.startswith((".", "[")) else f".{path}"
        if not steps or _PATH_STEP.sub("", steps):
            cause = "a response path must lead to one value, without wildcards, filters or a key with a dot"
            self._refuse(("responseVariables", index, "jsonPath"), cause, "write it like $.items[0].id")
        return ".".join("".join(groups) for groups in _PATH_STEP.findall(steps))

    # What is left to the platform

    def _paths(self, index: int, entry: str) -> tuple[str, ...]:
        place = ("ignore", index)
        field, _, part = entry.partition(".")
        if field == "headers" and part:
            return (f"{_HEADERS}.{part}",)
        if field == "queryParams" and part:
            return (f"{_QUERY}.properties.{part}",)
        if field == "requestBody" and part:
            return (_BODY + "".join(f".properties.{step}" for step in part.split(".")),)
        signed = self._signed_header()
        if field == "auth" and signed:
            return (f"{_HEADERS}.{signed}",)
        if (field == "auth" and self._given["headers"]) or (field == "headers" and signed):
            cause = "auth is one of the headers, so both 'auth' and 'headers' are left to the platform"
            self._lose(place, cause, "ignore single headers, as in headers.Authorization")
        if field == "auth":
            return (_HEADERS, "api_schema.auth_connection")
        if field == "llmParameters" and self._type == "webhook":
            cause = "parameters are part of the path, query and body, so they cannot be ignored apart"
            self._refuse(place, cause, "ignore those fields")
        if field == "url":
            # The url's own query is kept among the query parameters.
            keys = [f"{_QUERY}.properties.{key}" for key in self._keys_in_url]
            return (*_PATHS[field], *(keys if self._given["queryParams"] else [_QUERY]))
        return _PATHS.get(field, ())


def _with_arrays(pairs: Iterable[tuple[FieldPath, str, str]]) -> list[tuple[FieldPath, str, Any]]:
    """Return a query with the values of each repeated key as one list."""
    found: dict[str, tuple[FieldPath, list[str]]] = {}
    for place, key, value in pairs:
        found.setdefault(key, (place, []))[1].append(value)
    return [(place, key, values if values[1:] else values[0]) for key, (place, values) in found.items()]


def _parameter_slot(parameter: Definition) -> _Slot:
    literal = {"type": _PARAMETER_TYPES[parameter["type"]], "description": parameter["description"]}
    return {**literal, "enum": parameter["values"]} if parameter["type"] == "enum" else literal, parameter["required"]


def _members(slots: dict[str, _Slot]) -> Definition:
    return {
        "properties": {key: schema for key, (schema, _) in slots.items()},
        "required": [key for key, (_, required) in slots.items() if required],
    }


def _object(slots: dict[str, _Slot]) -> Definition:
    return {"type": "object", **_members(slots)}
