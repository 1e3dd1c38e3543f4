"""Turns a tool in the vendor's form into a portable call, so that `toolsync test` can render and send its request."""

import json
import re
from collections.abc import Mapping
from typing import Any
from urllib.parse import quote_plus

from controller.model.values import Definition, as_text, dig, records
from controller.platforms.elevenlabs.arguments import as_one_object
from controller.platforms.elevenlabs.schema import DEFAULT_SECONDS, LITERAL_TYPES, is_fixed, kind_of, sources_of
from controller.platforms.elevenlabs.translation import BEARER_SUFFIX, FORM
from controller.tool_types.rehearsing import Rehearsal


def rehearsal(config: Definition, arguments: Mapping[str, Any], variables: Mapping[str, Any]) -> Rehearsal:
    api = config.get("api_schema") or {}
    path = {"properties": api.get("path_params_schema"), "required": list(api.get("path_params_schema") or ())}
    query, body = api.get("query_params_schema") or {}, api.get("request_body_schema")
    parameters = [
        {**shape, "name": name, "required": name in asked["required"]}
        for asked in map(_asked, (path, query, body or {}, config.get("parameters") or {}))
        for name, shape in asked["properties"].items()
    ]
    call = {"name": config["name"], "llmParameters": parameters}
    if config["type"] == "client":
        return Rehearsal({**call, "type": "client_tool"})
    template = _Template({**(dig(config, "dynamic_variables", "dynamic_variable_placeholders") or {}), **variables})
    in_path = dict(template.members(path, arguments))
    headers, auths = _headers(api)
    call |= {
        "type": "api_call",
        "method": api.get("method") or "GET",
        "url": re.sub(r"(?<!\{)\{([^{}]+)\}", lambda match: in_path.get(match[1], match[0]), api.get("url", "")),
        "timeout": 1000 * (config.get("response_timeout_secs") or DEFAULT_SECONDS),
        "headers": headers,
        "queryParams": [{"key": key, "value": value} for key, value in template.members(query, arguments)],
        "responseVariables": [
            {"variableName": each["dynamic_variable"], "jsonPath": _json_path(each["value_path"])}
            for each in records(config.get("assignments"))
        ],
    }
    if body is not None:
        is_form = api.get("content_type") == FORM
        if "content-type" not in map(str.lower, headers):
            headers["Content-Type"] = FORM if is_form else "application/json"
        call["requestBody"] = template.form(body, arguments) if is_form else template.json(body, arguments)
    return Rehearsal(call, template.values, auths)


def _asked(schema: Definition) -> Definition:
    """Return the part of an object's schema that the model fills in."""
    shapes = {key: _shape(each) for key, each in (schema.get("properties") or {}).items() if not is_fixed(each)}
    shapes = {key: shape for key, shape in shapes.items() if shape.get("properties") != {}}
    return {"type": "object", "properties": shapes, "required": schema.get("required") or []}


def _shape(schema: Definition) -> Definition:
    kind = kind_of(schema)
    if isinstance(kind, list):
        kind = next((each for each in kind if each in LITERAL_TYPES), "string")
    if kind == "union":
        return _asked(as_one_object(schema))
    if kind == "object":
        return _asked(schema) if schema.get("properties") else {"type": kind}
    if kind == "array":
        return {"type": kind, "items": _shape(schema.get("items") or {"type": "string"})}
    return {"type": kind, "enum": schema.get("enum")}


class _Template:
    """Writes each value as a placeholder, and gathers what the placeholders stand for."""

    def __init__(self, variables: Mapping[str, Any]) -> None:
        self.values = dict(variables)

    def members(self, schema: Definition, given: Mapping[str, Any]) -> list[tuple[str, str]]:
        """Return the key and the text of each member of a path, a query or a form. An array repeats its key."""
        found = []
        for key, each in (schema.get("properties") or {}).items():
            values = each.get("constant_value") if is_fixed(each) else given.get(key)
            if isinstance(values, list):
                found += [(key, self._text(key, {}, value)) for value in values]
            else:
                found.append((key, self._text(key, each, given.get(key))))
        return [(key, text) for key, text in found if text]

    def form(self, schema: Definition, given: Mapping[str, Any]) -> str:
        return "&".join(f"{quote_plus(key)}={quote_plus(text, '{}')}" for key, text in self.members(schema, given))

    def json(self, schema: Definition, given: Any) -> str:
        members = (
            (key, self._json_value(key, each, dig(given, key), key in (schema.get("required") or ())))
            for key, each in (schema.get("properties") or {}).items()
        )
        return "{" + ", ".join(f"{json.dumps(key, ensure_ascii=False)}: {text}" for key, text in members if text) + "}"

    def _json_value(self, key: str, schema: Definition, given: Any, required: bool) -> str | None:
        tag = schema.get("discriminator", "")
        for branch in records(schema.get("any_of")):
            if dig(branch, "properties", tag, "enum") == [dig(given, tag)]:
                schema = branch
        if schema.get("is_omitted"):
            return None
        if "constant_value" in sources_of(schema):
            return json.dumps(schema["constant_value"], ensure_ascii=False)
        if not is_fixed(schema) and schema.get("properties"):
            text = self.json(schema, given)
            return text if required or given is not None or text != "{}" else None
        if not is_fixed(schema) and isinstance(given, list):
            items = (self._json_value(key, schema.get("items") or {}, item, True) for item in given)
            return f"[{', '.join(filter(None, items))}]"
        placeholder = self._text(key, schema, given)
        return f'"{placeholder}"' if placeholder and schema.get("type") == "string" else placeholder

    def _text(self, key: str, schema: Definition, given: Any) -> str | None:
        if schema.get("is_omitted"):
            return None
        if "constant_value" in sources_of(schema):
            return as_text(schema["constant_value"])
        if is_fixed(schema):
            return f"{{{{{schema.get('dynamic_variable') or key}}}}}"
        if given is None:
            return None
        # Keys repeat at different depths, and may equal a variable's name.
        name = f"argument.{len(self.values)}"
        self.values[name] = given
        return f"{{{{{name}}}}}"


def _headers(api: Definition) -> tuple[dict[str, str], list[dict[str, str]]]:
    """What only the workspace knows becomes a placeholder, so no request is sent without it."""
    headers = {"Authorization": "{{auth_connection}}"} if api.get("auth_connection") else {}
    auths = []
    for name, value in (api.get("request_headers") or {}).items():
        if not isinstance(value, dict):
            headers[name] = as_text(value)
        elif secret := value.get("secret"):
            auth = {"type": "api_key", "location": "header", "name": name, "value": secret.removesuffix(BEARER_SUFFIX)}
            auths.append({**auth, "prefix": "Bearer " if secret.endswith(BEARER_SUFFIX) else ""})
        else:
            headers[name] = f"{{{{{value.get('variable_name') or value.get('env_var_label') or name}}}}}"
    return headers, auths


def _json_path(value_path: str) -> str:
    return "$" + "".join(f"[{step if step.isdecimal() else json.dumps(step)}]" for step in value_path.split("."))
