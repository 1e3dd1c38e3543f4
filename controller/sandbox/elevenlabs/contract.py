"""What the server makes of a `tool_config`: its rules, the defaults that it fills in, and the form of its answers."""

import re
from collections.abc import Iterator
from copy import deepcopy
from typing import Any

from controller.sandbox.elevenlabs.readings import Readings
from controller.sandbox.protocol import JsonObject, Response

Location = tuple[str | int, ...]

_EVERY_TOOL: JsonObject = {
    "response_timeout_secs": 20,
    "interruption_mode": "allow",
    "disable_interruptions": False,
    "pre_tool_speech": "auto",
    "force_pre_tool_speech": False,
    "execution_mode": "immediate",
    "tool_error_handling_mode": "auto",
    "tool_call_sound": None,
    "tool_call_sound_behavior": "auto",
    "assignments": [],
    "dynamic_variables": {"dynamic_variable_placeholders": {}},
}
_EVERY_PROPERTY: JsonObject = {"description": "", "dynamic_variable": "", "is_omitted": False}
_DEFAULTS: dict[str, JsonObject] = {
    "webhook": {**_EVERY_TOOL, "follow_redirects": False, "follow_redirects_allowed_domains": []},
    "client": {**_EVERY_TOOL, "parameters": None, "expects_response": False},
    "assignment": {"source": "response", "sanitize": False, "preserve_native_type": False},
    "variables": {"dynamic_variable_placeholders": {}},
    "api": {
        "method": "GET",
        "content_type": "application/json",
        "request_headers": {},
        "path_params_schema": {},
        "auth_resolved_params": [],
        "query_params_schema": None,
        "request_body_schema": None,
        "response_body_schema": None,
        "response_filter": None,
        "auth_connection": None,
    },
    "query": {"required": []},
    "literal": {
        **_EVERY_PROPERTY,
        "constant_value": "",
        "is_system_provided": False,
        "enum": None,
        "allowed_values": None,
        "allowed_values_dynamic_variable": "",
    },
    "object": {
        **_EVERY_PROPERTY,
        "properties": {},
        "required": [],
        "constant_value": None,
        "required_constraints": None,
        "additional_properties": None,
    },
    "array": {**_EVERY_PROPERTY, "constant_value": None, "items": {"type": "string", "description": "Array element"}},
    "union": {"description": ""},
}
_REQUIRED: dict[str, dict[str, type]] = {
    "webhook": {"name": str, "description": str, "api_schema": dict},
    "client": {"name": str, "description": str},
    "assignment": {"dynamic_variable": str, "value_path": str},
    "api": {"url": str},
    "query": {"properties": dict},
    "union": {"any_of": list, "discriminator": str},
}
_CHOICES = {
    "interruption_mode": ("allow", "disable_during_tool", "disable_during_tool_and_turn"),
    "pre_tool_speech": ("auto", "force", "off"),
    "execution_mode": ("immediate", "post_tool_speech", "async"),
    "tool_error_handling_mode": ("auto", "summarized", "passthrough", "hide"),
    "tool_call_sound_behavior": ("auto", "always"),
    "method": ("GET", "POST", "PUT", "PATCH", "DELETE"),
    "content_type": ("application/json", "application/x-www-form-urlencoded"),
    "source": ("response",),
}
_TWINS = {
    "interruption_mode": ("disable_interruptions", ("disable_during_tool", "disable_during_tool_and_turn")),
    "pre_tool_speech": ("force_pre_tool_speech", ("force",)),
}
"""Each setting's deprecated flag, and the values that the flag stands for."""
_LITERAL_TYPES = ("string", "number", "integer", "boolean")
_SOURCES = ("description", "dynamic_variable", "is_system_provided", "is_omitted")
_HEADER_REFERENCES = (["secret_id"], ["variable_name"], ["env_var_label"])
_DEEPEST = 100
TOOL_TYPES = ("webhook", "client")


class RefusedError(Exception):
    def __init__(self, status: int, code: str, message: str) -> None:
        super().__init__(message)
        self.response = Response(status, {"detail": {"code": code, "message": message, "param": None}})


class InvalidError(RefusedError):
    """A 422, whose detail is a list."""

    def __init__(self, location: Location, message: str) -> None:
        super().__init__(422, "invalid", f"{'.'.join(map(str, location))}: {message}")
        self.response.body = {"detail": [{"loc": list(location), "msg": message, "type": "value_error"}]}


def require(condition: object, location: Location, message: str) -> None:
    if not condition:
        raise InvalidError(location, message)


def accept(sent: Any, readings: Readings) -> JsonObject:
    """Return the config as it is stored, with every default, or raise InvalidError."""
    root = ("body", "tool_config")
    require(isinstance(sent, dict), root, "Input should be an object")
    require(sent.get("type") in TOOL_TYPES, (*root, "type"), "Input should be 'webhook' or 'client'")
    config: JsonObject = deepcopy(sent)
    if readings.twins == "follow":
        _align_twins(config)
    for kind, part, at in _parts(config["type"], config, root):
        require(isinstance(part, dict), at, "Input should be an object")
        require(len(at) < _DEEPEST, at, "The schema is nested too deeply")
        _fill(kind, part, at)
        if kind in TOOL_TYPES:
            _check_tool(part, at)
        elif kind == "api":
            _check_api(part, at, readings)
        elif kind == "query":
            require(part["properties"], (*at, "properties"), "There should be at least 1 property")
        elif kind in ("literal", "object", "array"):
            _check_property(kind, part, at, readings)
    # These rules read a part's members, so they wait until those are checked.
    for kind, part, at in _parts(config["type"], config, root):
        if kind == "union":
            _check_union(part, at)
        elif kind in ("query", "object"):
            _check_members(kind, part, at)
    return config


def present(stored: JsonObject, readings: Readings) -> JsonObject:
    """Return a stored config as an answer shows it."""
    if stored.get("type") not in TOOL_TYPES or (readings.defaults, readings.order) == ("present", "as_sent"):
        return stored
    config = deepcopy(stored)
    for kind, part, _ in list(_parts(config["type"], config, ())):
        if readings.order == "reordered" and kind in ("object", "query"):
            part["required"].reverse()
            part["properties"] = dict(reversed(part["properties"].items()))
        if readings.defaults == "more":
            part.setdefault("future_setting", "auto")
        for key, default in _DEFAULTS[kind].items():
            if readings.defaults == "null" and part[key] == default:
                part[key] = None
            elif readings.defaults == "absent" and part[key] == default:
                del part[key]
    return config


def _parts(kind: str, part: Any, at: Location) -> Iterator[tuple[str, Any, Location]]:
    """Yield each object of a config with its kind. The caller can check and fill one before its members are read."""
    yield kind, part, at
    single = {
        "webhook": {"dynamic_variables": "variables", "api_schema": "api"},
        "client": {"dynamic_variables": "variables", "parameters": "object"},
        "api": {"query_params_schema": "query", "request_body_schema": "object", "response_body_schema": "object"},
        "array": {"items": _kind_of(part.get("items"))},
        "object": {"additional_properties": _kind_of(part.get("additional_properties"))},
    }
    for key, member_kind in single.get(kind, {}).items():
        if part.get(key) is not None:
            yield from _parts(member_kind, part[key], (*at, key))
    if kind in TOOL_TYPES:
        for position, member in enumerate(part["assignments"]):
            yield from _parts("assignment", member, (*at, "assignments", position))
    elif kind == "union":
        for position, member in enumerate(part["any_of"]):
            yield from _parts("object", member, (*at, "any_of", position))
    elif kind in ("api", "query", "object"):
        key = "path_params_schema" if kind == "api" else "properties"
        for name, member in part[key].items():
            yield from _parts("literal" if kind == "api" else _kind_of(member), member, (*at, key, name))


def _kind_of(schema: Any) -> str:
    if not isinstance(schema, dict):
        return "literal"
    if "any_of" in schema and "type" not in schema:
        return "union"
    declared = schema.get("type", "array" if "items" in schema else "object" if "properties" in schema else None)
    return str(declared) if declared in ("object", "array") else "literal"


def _fill(kind: str, part: JsonObject, at: Location) -> None:
    for key, expected in _REQUIRED.get(kind, {}).items():
        require(key in part, (*at, key), "Field required")
        require(isinstance(part[key], expected), (*at, key), f"Input should be a valid {expected.__name__}")
    for key, default in _DEFAULTS[kind].items():
        if part.get(key) is None:
            part[key] = deepcopy(default)
        elif key in _CHOICES:
            require(part[key] in _CHOICES[key], (*at, key), f"Input should be one of {', '.join(_CHOICES[key])}")
        elif default is not None and key != "constant_value":
            require(type(part[key]) is type(default), (*at, key), f"Input should be a valid {type(default).__name__}")


def _align_twins(config: JsonObject) -> None:
    for setting, (flag, values) in _TWINS.items():
        if config.get(flag) is True and config.get(setting) in (None, _EVERY_TOOL[setting]):
            config[setting] = values[0]
        config[flag] = config.get(setting) in values


def _check_tool(config: JsonObject, at: Location) -> None:
    name_fits = re.fullmatch(r"[a-zA-Z0-9_-]{1,64}", config["name"])
    require(name_fits, (*at, "name"), "String should match pattern '^[a-zA-Z0-9_-]{1,64}$'")
    seconds, where = config["response_timeout_secs"], (*at, "response_timeout_secs")
    if config["type"] == "webhook":
        require(5 <= seconds <= 300, where, "Input should be from 5 to 300")
        has_domains = config["follow_redirects_allowed_domains"] or not config["follow_redirects"]
        require(has_domains, (*at, "follow_redirects_allowed_domains"), "Following redirects needs allowed domains")
    else:
        require(seconds == -1 or 1 <= seconds <= 120, where, "Input should be from 1 to 120, or -1")
        require(seconds != -1 or config["expects_response"], where, "A timeout of -1 needs expects_response")
        waits_for_async = config["expects_response"] and config["execution_mode"] == "async"
        require(not waits_for_async, (*at, "expects_response"), "An async tool cannot expect a response")


def _check_api(api: JsonObject, at: Location, readings: Readings) -> None:
    url = re.sub(r"\{\{system__env_\w+\}\}", "", api["url"])
    require("{{" not in url, (*at, "url"), "A path parameter is written {name}, not {{name}}")
    used, described = set(re.findall(r"\{([^{}]*)\}", url)), set(api["path_params_schema"])
    matched = described <= used and all(name in api["auth_resolved_params"] for name in used - described)
    require(matched, (*at, "path_params_schema"), "The path parameters should be those of the URL")
    for name, value in api["request_headers"].items():
        is_reference = isinstance(value, dict) and list(value) in _HEADER_REFERENCES
        text = next(iter(value.values())) if is_reference else value
        require(isinstance(text, str), (*at, "request_headers", name), "Input should be text or a reference")
    if readings.body_schema == "refused":
        fits = (api["request_body_schema"] is None) == (api["method"] in ("GET", "DELETE"))
        require(fits, (*at, "request_body_schema"), "POST, PUT and PATCH need a body, and no other method has one")


def _check_property(kind: str, schema: JsonObject, at: Location, readings: Readings) -> None:
    schema.pop("property_kind", None)
    constant = schema["constant_value"]
    sources = sum(bool(schema.get(key)) for key in _SOURCES) + (constant not in ("", None))
    if kind != "literal":
        require(sources <= 1, at, f"Set at most one of {', '.join(_SOURCES)}, constant_value")
        require(schema.setdefault("type", kind) == kind, (*at, "type"), f"Input should be '{kind}'")
        refused = kind == "array" and constant is not None and readings.array_constant == "refused"
        require(not refused, (*at, "constant_value"), "An array cannot have a constant value")
        return
    # A list of types, such as ["string", "null"], makes a value nullable.
    types = schema["type"] if isinstance(schema.get("type"), list) else [schema.get("type")]
    named = [each for each in types if each != "null"]
    known = named and all(each in _LITERAL_TYPES for each in named)
    require(known, (*at, "type"), f"Input should be one of {', '.join(_LITERAL_TYPES)}")
    require(not isinstance(constant, dict | list), (*at, "constant_value"), "Input should be a single value")
    choices = [] if schema["enum"] is None else schema["enum"]
    only_text = isinstance(choices, list) and all(isinstance(each, str) for each in choices)
    require(only_text, (*at, "enum"), "Input should be a list of strings")
    require(sources == 1, at, f"Set exactly one of {', '.join(_SOURCES)}, constant_value")
    for key in ("allowed_values", "allowed_values_dynamic_variable"):
        require(schema["description"] or not schema[key], (*at, key), "Only a value with a description can be limited")


def _check_members(kind: str, schema: JsonObject, at: Location) -> None:
    for name, member in schema["properties"].items():
        where = (*at, "properties", name)
        is_needed = member.get("is_omitted") and name in schema["required"]
        require(not is_needed, (*where, "is_omitted"), "A required property cannot be omitted")
        value = member["items"] if _kind_of(member) == "array" else member
        require(kind != "query" or _kind_of(value) == "literal", where, "A query holds literals, or arrays of them")


def _check_union(union: JsonObject, at: Location) -> None:
    require(union["any_of"], (*at, "any_of"), "There should be at least 1 branch")
    for position, branch in enumerate(union["any_of"]):
        tag = branch["properties"].get(union["discriminator"], {})
        fits = (
            tag.get("type") == "string" and len(tag["enum"] or ()) == 1 and union["discriminator"] in branch["required"]
        )
        require(fits, (*at, "any_of", position), "Each branch should require the discriminator, with one enum value")
