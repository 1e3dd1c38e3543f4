"""The way back from a `tool_config` to a portable manifest.

What has no portable form is passed over here. `pull` translates the result again, and so finds out what is missing.
"""

import json
import re
from collections.abc import Iterator, Mapping
from typing import Any
from urllib.parse import parse_qsl, quote_plus

from controller.documents.parsing import Bare
from controller.model.values import EMPTY, Definition, as_mapping, as_text, dig, records
from controller.platforms.elevenlabs.schema import DEFAULT_SECONDS
from controller.platforms.elevenlabs.translation import BEARER_SUFFIX, FORM, SYSTEM_EQUALS
from controller.tool_types.api_body import PLACEHOLDER, body_data, body_text

_TYPES = {"string": "text", "number": "number", "boolean": "boolean"}
# By type: its portable type, the key of its timeout, and that key's default and largest value, in seconds.
_KINDS = {"webhook": ("api_call", "timeout", 5, 30), "client": ("client_tool", "timeoutMs", 1, 60)}
# The keys that never go into the block: a tool's substance, which another platform must not get half of.
_SUBSTANCE = {"api_schema", "parameters", "assignments", "expects_response", "response_timeout_secs"}
_KEPT = ("name", "id", "description")
_IGNORABLE = {
    r"description": "description",
    r"name": "name",
    r"api_schema\.url": "url",
    r"api_schema\.request_headers": "headers",
    r"api_schema\.request_headers\.(.+)": "headers",
    r"api_schema\.query_params_schema\.properties\.([^.]+)(?:\.constant_value)?": "queryParams",
    r"api_schema\.request_body_schema((?:\.properties\.[^.]+)+)(?:\.constant_value)?": "requestBody",
}

# A place in the request: its portable field, and the keys that lead to it.
Slot = tuple[str, ...]


def portable(manifest: Definition, like: Mapping[str, Any]) -> Definition:
    """Return the portable manifest nearest to one in the vendor's form, with the parameter names that `like` has."""
    kind, timeout_key, default, most = _KINDS[manifest["type"]]
    result = {"type": kind, **{key: manifest[key] for key in _KEPT if key in manifest}}
    block = {key: value for key, value in manifest.items() if key not in {*_SUBSTANCE, *result, "ignore"}}
    ignore = [_ignore_entry(entry) for entry in manifest.get("ignore", ())]
    slots = _Slots(like, ignore)
    if kind == "api_call":
        result |= _request(as_mapping(manifest.get("api_schema")), slots)
        result["responseVariables"] = [_response_variable(each) for each in records(manifest.get("assignments"))]
    else:
        slots.fill(("llmParameters",), manifest.get("parameters"))
        result["expectsResponse"] = None if manifest.get("expects_response") else False
        block |= {key: manifest[key] for key in ("assignments",) if key in manifest}
    seconds = manifest.get("response_timeout_secs", DEFAULT_SECONDS)
    nearest = min(max(seconds, default), most) if isinstance(seconds, int) and seconds > 0 else most
    if nearest != default:
        result[timeout_key] = nearest * 1000
    if nearest != seconds:
        block["response_timeout_secs"] = seconds
    result |= {"llmParameters": list(slots.parameters.values()), "elevenlabs": block, "ignore": ignore}
    return {key: value for key, value in result.items() if value not in EMPTY}


class _Slots:
    """Turns the vendor's schemas into templates, and gathers the parameters that those use."""

    def __init__(self, like: Mapping[str, Any], ignore: list[str]) -> None:
        self.parameters: dict[str, Definition] = {}
        self._names = dict(_placeholders(like))
        self._ignore = set(ignore)

    def fill(self, slot: Slot, schema: Any) -> dict[str, Any]:
        """Return, by key, the value of each property of an object."""
        required = dig(schema, "required")
        values = {
            key: self.value((*slot, key), as_mapping(each), required=isinstance(required, list) and key in required)
            for key, each in as_mapping(dig(schema, "properties")).items()
            if ".".join((*slot, key)) not in self._ignore
        }
        return {key: value for key, value in values.items() if value is not None}

    def value(self, slot: Slot, schema: Definition, *, required: bool) -> Any:
        kind = str(schema.get("type") or ("object" if "properties" in schema else "string"))
        if kind == "object":
            return self.fill(slot, schema)
        if schema.get("constant_value") not in EMPTY:
            return schema["constant_value"]
        if variable := schema.get("dynamic_variable"):
            return _variable(variable)
        if kind not in _TYPES or not schema.get("description"):
            return None
        name = self._names.get(slot, slot[-1])
        if name in self.parameters:
            name = "_".join(slot[1:] if len(slot) > 2 else slot)
        choices = {"type": "enum", "values": schema["enum"]} if schema.get("enum") else {}
        parameter = {"name": name, "description": schema["description"], "type": _TYPES[kind], **choices}
        self.parameters[name] = parameter | ({"required": True} if required else {})
        return (str if kind == "string" else Bare)(f"{{{{{name}}}}}")


def _request(api: Definition, slots: _Slots) -> Definition:
    url = as_text(api.get("url"))
    for key, schema in as_mapping(api.get("path_params_schema")).items():
        value = slots.value(("url", key), as_mapping(schema), required=True)
        url = url.replace(f"{{{key}}}", as_text(value))
    query = slots.fill(("queryParams",), api.get("query_params_schema"))
    body = slots.fill(("requestBody",), api.get("request_body_schema"))
    headers, auth = _headers(as_mapping(api.get("request_headers")))
    is_form = api.get("content_type") == FORM
    if is_form and "content-type" not in map(str.lower, headers):
        headers["Content-Type"] = FORM
    return {
        "method": api.get("method") or "GET",
        "url": url,
        "auth": auth,
        "headers": headers,
        "queryParams": [{"key": key, "value": str(as_text(value))} for key, value in query.items()],
        "requestBody": _form(body) if is_form else _json(body),
    }


def _json(body: Definition) -> Definition | str:
    """Return the body as a mapping, or as text if a placeholder in it stands without quotes."""
    text = body_text(body)
    return body if text == json.dumps(body, ensure_ascii=False) else text


def _form(body: Definition) -> str:
    texts = {key: as_text(value) for key, value in body.items()}
    return "&".join(
        f"{quote_plus(key)}={text if PLACEHOLDER.fullmatch(text) else quote_plus(text)}" for key, text in texts.items()
    )


def _headers(given: Definition) -> tuple[dict[str, str], Definition]:
    headers: dict[str, str] = {}
    auth: Definition = {}
    for name, value in given.items():
        secret = dig(value, "secret")
        if isinstance(value, str):
            headers[name] = value
        elif variable := dig(value, "variable_name"):
            headers[name] = _variable(variable)
        elif isinstance(secret, str) and name == "Authorization" and secret.endswith(BEARER_SUFFIX):
            auth = {"type": "bearer", "token": secret.removesuffix(BEARER_SUFFIX)}
        elif secret:
            auth = auth or {"type": "api_key", "name": name, "location": "header", "value": secret}
    return headers, auth


def _variable(name: Any) -> str:
    ours = next((ours for ours, theirs in SYSTEM_EQUALS.items() if theirs == name), name)
    return f"{{{{{ours}}}}}"


def _response_variable(assignment: Definition) -> Definition:
    steps = as_text(assignment.get("value_path")).split(".")
    path = "".join(f"[{step}]" if step.isdecimal() else f".{step}" for step in steps)
    return {"variableName": assignment.get("dynamic_variable"), "jsonPath": f"${path}"}


def _ignore_entry(entry: str) -> str:
    for pattern, field in _IGNORABLE.items():
        if match := re.fullmatch(pattern, entry):
            part = match[1] if match.groups() else ""
            steps = part.split(".")[2::2] if field == "requestBody" else [part]
            return ".".join(filter(None, (field, *steps)))
    return entry


def _placeholders(manifest: Mapping[str, Any]) -> Iterator[tuple[Slot, str]]:
    """Yield each query or body slot of a portable manifest that one of its parameters fills, with that name."""
    names = {as_text(each.get("name")) for each in records(manifest.get("llmParameters"))}
    query = dict(parse_qsl(as_text(manifest.get("url")).partition("?")[2]))
    query |= {as_text(row.get("key")): as_text(row.get("value")) for row in records(manifest.get("queryParams"))}
    body = body_data(manifest.get("requestBody"))
    pending: list[tuple[Slot, Any]] = [
        (("queryParams",), query),
        (("requestBody",), dict(parse_qsl(body)) if isinstance(body, str) else body),
    ]
    for slot, value in pending:
        if isinstance(value, dict):
            pending += [((*slot, key), item) for key, item in value.items()]
        elif isinstance(value, str) and (match := PLACEHOLDER.search(value)) and match["name"] in names:
            yield slot, match["name"]
