"""The one form in which both sides are compared. Absent, empty and default are equal."""

import json
from collections.abc import Collection
from typing import Any

from controller.model.definitions import AUTH_FIELDS, known_fields, records
from controller.model.desired import Definition
from controller.model.limits import MAX_DEPTH
from controller.planning.code_form import code_parameters, one_line, trimmed_code

_EMPTY: tuple[Any, ...] = (None, "", [], {})


def canonical(definition: Definition, extra_fields: Collection[str] = ()) -> Definition:
    """Only known fields and `extra_fields` take part, so what the platform adds is no drift."""
    form: Definition = {}
    tool_type = str(definition.get("type"))
    normalizers = _CODE_NORMALIZERS if tool_type == "code_tool" else _NORMALIZERS
    for field, default in known_fields(tool_type).items():
        value = joined_headers(definition) if field == "headers" else definition.get(field)
        if value is not None and field in normalizers:
            value = normalizers[field](value)
        if value not in _EMPTY and value != default:
            form[field] = value
    for field in extra_fields:
        if definition.get(field) not in _EMPTY:
            form[field] = _comparable(definition[field])
    return form


def same(left: Any, right: Any) -> bool:
    """Equality as JSON has it: Python alone takes 1 for true."""
    return bool(left == right) and json.dumps(left, sort_keys=True) == json.dumps(right, sort_keys=True)


def joined_headers(definition: Definition) -> dict[str, Any]:
    """`headers` and `headersArray` as one map. A name with several values lists them, and equals no manifest."""
    given = definition.get("headers")
    pairs = [(pair.get("key"), pair.get("value")) for pair in records(definition.get("headersArray"))]
    values: dict[str, list[Any]] = {}
    for key, value in [*(given.items() if isinstance(given, dict) else ()), *pairs]:
        for text in map(_text, value if isinstance(value, list) else [value]):
            if _text(key).strip() and text not in values.setdefault(str(key), []):
                values[str(key)].append(text)
    return {key: texts[0] if len(texts) == 1 else texts for key, texts in values.items()}


def parsed_body(body: Any) -> Any:
    """A JSON object or array as data; any other body as it is."""
    try:
        value = json.loads(body, parse_constant=_refuse) if isinstance(body, str) else body
        return _whole_numbers(value) if isinstance(value, dict | list) else body
    except (ValueError, RecursionError):
        return body


def _comparable(value: Any) -> Any:
    try:
        return _whole_numbers(value)
    except ValueError:
        return value


def _refuse(constant: str) -> None:
    raise ValueError(constant)


def _whole_numbers(value: Any, depth: int = 0) -> Any:
    """JSON does not tell 1.0 from 1, and a platform may give back either."""
    if depth > 2 * MAX_DEPTH:
        raise ValueError("too deep to compare as data")
    if isinstance(value, dict):
        return {key: _whole_numbers(item, depth + 1) for key, item in value.items()}
    if isinstance(value, list):
        return [_whole_numbers(item, depth + 1) for item in value]
    if isinstance(value, float) and abs(value) == float("inf"):
        raise ValueError("too large to compare as data")
    return int(value) if isinstance(value, float) and value.is_integer() else value


def _text(value: Any) -> str:
    return value if isinstance(value, str) else "" if value is None else json.dumps(value)


def _parameters(value: Any) -> list[Definition]:
    parameters = []
    for given in records(value):
        parameter: Definition = {field: _text(given.get(field)).strip() for field in ("name", "type", "description")}
        if parameter["type"] == "enum" and isinstance(given.get("values"), list):
            parameter["values"] = [_text(choice) for choice in given["values"]]
        if given.get("required"):
            parameter["required"] = True
        parameters.append(parameter)
    return parameters


def _pairs(value: Any, name: str, content: str) -> list[Definition]:
    # The console leaves blank rows behind.
    return [{name: _text(row[name]), content: _text(row.get(content))} for row in records(value) if row.get(name)]


def _auth(value: Any) -> Any:
    scheme = value.get("type") or "none" if isinstance(value, dict) else "none"
    if scheme == "none":
        return None
    given = {"location": "header", **{key: item for key, item in value.items() if item not in _EMPTY}}
    return {field: given[field] for field in ("type", *AUTH_FIELDS.get(str(scheme), ())) if field in given}


_NORMALIZERS: dict[str, Any] = {
    "description": lambda value: _text(value).strip(),
    "method": lambda value: _text(value).upper(),
    "timeout": _comparable,
    "timeoutMs": _comparable,
    "llmParameters": _parameters,
    "queryParams": lambda value: _pairs(value, "key", "value"),
    "responseVariables": lambda value: _pairs(value, "variableName", "jsonPath"),
    "requestBody": parsed_body,
    "auth": _auth,
}
_CODE_NORMALIZERS: dict[str, Any] = {
    "description": one_line,
    "parameters": lambda value: _comparable(code_parameters(value)),
    "code": trimmed_code,
}
