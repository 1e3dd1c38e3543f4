"""How a definition that was sent becomes the one that is stored."""

from typing import Any

from controller.sandbox.atoms.readings import Readings
from controller.sandbox.wire import JsonObject

_DEFAULTS: JsonObject = {
    "enabled": True,
    "timeout": 5000,
    "queryParams": [],
    "llmParameters": [],
    "responseVariables": [],
    "auth": {"type": "none"},
    "timeoutMs": 1000,
    "expectsResponse": True,
    "fillerPhrases": [],
    # Not a field of the vendor's: it stands for any that the vendor adds and no client knows yet.
    "schemaVersion": 1,
}


def stored_definition(sent: JsonObject, readings: Readings, previous: JsonObject | None = None) -> JsonObject:
    definition = _with_both_header_forms(sent) if readings.headers == "filled" else sent
    if previous and readings.patch == "merge":
        definition = previous | definition
    elif previous and readings.patch == "deep":
        definition = _merged_deeply(previous, definition)
    return _with_defaults(definition) if readings.adds_defaults else definition


def _with_both_header_forms(definition: JsonObject) -> JsonObject:
    headers, pairs = definition.get("headers"), definition.get("headersArray")
    if isinstance(headers, dict) and pairs is None:
        return definition | {"headersArray": [{"key": key, "value": value} for key, value in headers.items()]}
    if isinstance(pairs, list) and headers is None:
        return definition | {"headers": {pair["key"]: pair["value"] for pair in pairs}}
    return definition


def _merged_deeply(old: Any, new: Any) -> Any:
    if isinstance(old, dict) and isinstance(new, dict):
        return old | {key: _merged_deeply(old.get(key), value) for key, value in new.items()}
    return new


def _with_defaults(definition: JsonObject) -> JsonObject:
    filled = definition | {key: value for key, value in _DEFAULTS.items() if key not in definition}
    if isinstance(parameters := filled["llmParameters"], list):
        filled["llmParameters"] = [
            parameter | {"required": parameter.get("required", False)} if isinstance(parameter, dict) else parameter
            for parameter in parameters
        ]
    return filled
