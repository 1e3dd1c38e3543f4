"""Reads a tool as the console's JSON editor shows it, with lists where the API has mappings by name.

A tool whose lists cannot be read is left as it is, and `console_fault` says why.
"""

from typing import Any

from controller.model.values import EMPTY, Definition, as_mapping, dig, mappings_in, records
from controller.platforms.elevenlabs.schema import LITERAL_TYPES, SOURCES
from controller.redaction.scrubbing import quoted

_MEMBERS = ("path_params_schema", "query_params_schema")
_SCHEMAS = ("request_body_schema", "response_body_schema")
# By a property's `value_type`, the key that gives its value. The editor keeps what was typed into the others.
_SOURCE_OF = {
    **dict.fromkeys(("llm_prompt", "llm"), "description"),
    **dict.fromkeys(("constant", "constant_value", "static"), "constant_value"),
    **dict.fromkeys(("dynamic_variable", "dynamic"), "dynamic_variable"),
    **dict.fromkeys(("system_provided", "system"), "is_system_provided"),
    **dict.fromkeys(("omitted", "omit"), "is_omitted"),
}
_HEADER_SOURCES = ("secret_id", "variable_name", "env_var_label")
_HEADER_TYPES = {"secret": "secret_id", "dynamic_variable": "variable_name"}


class _Malformed(Exception):
    """Raised with what is wrong, in the terms of the saved file."""


def is_from_console(tool: Definition) -> bool:
    request = as_mapping(tool.get("api_schema"))
    schemas = mappings_in([tool.get("parameters"), *(request.get(key) for key in (*_MEMBERS, *_SCHEMAS))])
    places = [tool.get("parameters"), *(request.get(key) for key in _MEMBERS)]
    places += [each.get("properties") for each in schemas]
    return (
        any(each == [] or any("id" in row for row in records(each)) for each in places)
        or request.get("request_headers") == []
        or any("type" in row for row in records(request.get("request_headers")))
        or any(isinstance(each.get("value_type"), str) for each in schemas)
        or tool.get("force_pre_tool_speech") in ("auto", "force", "off")
    )


def from_console(tool: Definition) -> Definition:
    """Return a tool in the form that the API takes. One that has it already is returned as it is."""
    try:
        return _tool(tool) if is_from_console(tool) else tool
    except (_Malformed, RecursionError):
        return tool


def console_fault(tool: Definition) -> str | None:
    """Return why `from_console` left a tool as it was, with the remedy."""
    try:
        if is_from_console(tool):
            _tool(tool)
    except (_Malformed, RecursionError) as error:
        cause = str(error) if isinstance(error, _Malformed) else "it is nested too deeply"
        return f"{cause}; correct that in the console's editor, and save the tool again"
    return None


def _tool(tool: Definition) -> Definition:
    # The mocks are no part of a `tool_config`, and an update keeps them.
    found = {key: value for key, value in tool.items() if key != "response_mocks"}
    if isinstance(speech := found.get("force_pre_tool_speech"), str):
        del found["force_pre_tool_speech"]
        found.setdefault("pre_tool_speech", speech)
    if (parameters := found.get("parameters")) is not None:
        found["parameters"] = _property(_as_object(parameters)) if parameters else None
    if isinstance(found.get("api_schema"), dict):
        found["api_schema"] = _request(found["api_schema"])
    return found


def _as_object(value: Any) -> Any:
    return {"type": "object", "properties": value} if isinstance(value, list) else value


def _request(request: Definition) -> Definition:
    found = request | {key: _property(_as_object(request[key])) for key in _SCHEMAS if request.get(key)}
    path, query = (_as_object(request.get(key) or []) for key in _MEMBERS)
    path = _property(path if isinstance(dig(path, "properties"), list) else {"properties": path})
    query = _property(query)
    if isinstance(query, dict):
        query = {key: query[key] for key in ("properties", "required") if key in query}
    found |= {"path_params_schema": path["properties"], "query_params_schema": None if _is_bare(query) else query}
    if isinstance(headers := request.get("request_headers"), list):
        found["request_headers"] = {name: _header(row) for name, row in _by_name(headers, "name", "header").items()}
    if isinstance(connection := found.get("auth_connection"), str):
        found["auth_connection"] = {"auth_connection_id": connection} if connection else None
    return found


def _is_bare(query: Any) -> bool:
    return isinstance(query, dict) and query.get("properties") == {}


def _by_name(rows: list[Any], key: str, noun: str) -> dict[str, Definition]:
    named: dict[str, Definition] = {}
    for row in rows:
        name = dig(row, key)
        if not (name and isinstance(name, str)):
            raise _Malformed(f"a {noun} has no '{key}'")
        if name in named:
            raise _Malformed(f"{quoted(name, 'one name')} is given to two {noun}s")
        named[name] = row
    return named


def _property(given: Any, name: str = "") -> Any:
    if not isinstance(given, dict):
        return given
    source, what = _SOURCE_OF.get(str(given.get("value_type"))), quoted(name, "a parameter")
    if given.get("value_type") and not source:
        raise _Malformed(f"{what} has a 'value_type' that toolsync does not know")
    dropped = {"id", "value_type", *({*SOURCES} - {source} if source else ())}
    found = {
        key: value
        for key, value in given.items()
        if key not in dropped and value not in (None, "") and not (key == "required" and isinstance(value, bool))
    }
    if source and source.startswith("is_"):
        found[source] = True
    if name and source and source not in found and found.get("type") in LITERAL_TYPES:
        raise _Malformed(f"{what} has no '{source}'")
    if found.get("enum") in EMPTY:
        found.pop("enum", None)
    if isinstance(rows := found.get("properties"), list):
        rows = _by_name(rows, "id", "parameter")
    if isinstance(rows, dict):
        found["properties"] = {key: _property(row, key) for key, row in rows.items()}
        required = found.get("required", [])
        if isinstance(required, list):
            marked = [key for key, row in rows.items() if dig(row, "required") is True and key not in required]
            found["required"] = [*required, *marked]
    for key in {"items", "additional_properties"} & found.keys():
        found[key] = _property(found[key])
    if isinstance(found.get("any_of"), list):
        found["any_of"] = list(map(_property, found["any_of"]))
    return found


def _header(row: Definition) -> Any:
    kind = str(row.get("type") or "value")
    if kind == "value" and isinstance(row.get("value"), str):
        return row["value"]
    if (key := _HEADER_TYPES.get(kind)) and (value := row.get(key) or row.get(kind)):
        return {key: value}
    if kind != "value" and (sources := {key: row[key] for key in _HEADER_SOURCES if row.get(key)}):
        return sources
    raise _Malformed(f"{quoted(row['name'], 'a header')} has no text, secret or variable for its value")
