"""The tool types `api_call`, which makes an HTTP request, and `client_tool`, which the calling application runs."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from itertools import takewhile
from typing import Any, ClassVar

from controller.documents.files import Document
from controller.documents.parsing import is_null
from controller.model.desired import Tool
from controller.model.errors import Problem
from controller.model.numerals import json_text
from controller.model.shapes import Replace
from controller.model.tool_shape import Nested
from controller.model.values import (
    ABSENT,
    EMPTY,
    Definition,
    FieldPath,
    as_mapping,
    as_text,
    comparable,
    dig,
    origin_of,
    parsed_body,
    records,
    same,
)
from controller.redaction.credentials import Rule, in_data, in_everything, in_pairs
from controller.redaction.names import TOKEN_SHAPE
from controller.redaction.platform_masks import holds_mask
from controller.redaction.prose import in_prose
from controller.tool_types.api_body import body_data, body_text
from controller.tool_types.api_lint import lint_call
from controller.tool_types.api_schema import (
    AUTH_FIELDS,
    AUTH_SECRET_FIELD,
    EITHER_TYPES_FIELDS,
    FIELD_DEFAULTS,
    ApiCallManifest,
    ClientToolManifest,
)
from controller.tool_types.base import ToolType
from controller.tool_types.manifest import ToolManifest


def _in_auth(path: FieldPath, value: Any, replace: Replace) -> Any:
    if isinstance(value, dict):
        return {key: _in_auth((*path, key), item, replace) for key, item in value.items()}
    # A username is usually plain text, but some APIs take their key there.
    is_plain = path[-1] == "username" and not TOKEN_SHAPE.fullmatch(str(value))
    return value if is_plain or path[-1] in ("type", "name", "location") else in_everything(path, value, replace)


def joined_headers(definition: Definition) -> dict[str, Any]:
    """Return `headers` and `headersArray` as one map. A name with several values gets a list of them."""
    pairs = [(pair.get("key"), pair.get("value")) for pair in records(definition.get("headersArray"))]
    values: dict[str, list[Any]] = {}
    for key, value in [*as_mapping(definition.get("headers")).items(), *pairs]:
        for text in map(as_text, value if isinstance(value, list) else [value]):
            if as_text(key).strip() and text not in values.setdefault(str(key), []):
                values[str(key)].append(text)
    return {key: texts[0] if len(texts) == 1 else texts for key, texts in values.items()}


def _parameters(value: Any) -> list[Definition]:
    parameters = []
    for given in records(value):
        parameter: Definition = {field: as_text(given.get(field)).strip() for field in ("name", "type", "description")}
        if parameter["type"] == "enum" and isinstance(given.get("values"), list):
            parameter["values"] = [as_text(choice) for choice in given["values"]]
        if given.get("required"):
            parameter["required"] = True
        parameters.append(parameter)
    return parameters


def _pairs(value: Any, name: str, content: str) -> list[Definition]:
    # The console leaves blank rows behind.
    return [{name: as_text(row[name]), content: as_text(row.get(content))} for row in records(value) if row.get(name)]


def _auth(value: Any) -> Any:
    scheme = value.get("type") or "none" if isinstance(value, dict) else "none"
    if scheme == "none":
        return None
    given = {"location": "header", **{key: item for key, item in value.items() if item not in EMPTY}}
    return {field: given[field] for field in ("type", *AUTH_FIELDS.get(str(scheme), ())) if field in given}


def _carry_query(definition: Definition, remote: Definition, keys: set[str]) -> None:
    rows = [row for row in records(definition.get("queryParams")) if row.get("key") not in keys]
    for index, row in enumerate(row for row in records(remote.get("queryParams")) if row.get("key")):
        if row["key"] in keys:
            rows.insert(index, row)
    definition["queryParams"] = rows


def _carry_nested(ours: dict[str, Any], theirs: Any, steps: list[str]) -> None:
    key, rest = steps[0], steps[1:]
    present = isinstance(theirs, dict) and key in theirs
    if not rest:
        if present:
            ours[key] = theirs[key]
        else:
            ours.pop(key, None)
    elif isinstance(ours.get(key, {}), dict):
        inner = ours.get(key, {})
        _carry_nested(inner, theirs[key] if present else None, rest)
        if inner:
            ours[key] = inner


def _header_edit(after: dict[str, str], filled: Definition) -> dict[str, tuple[Any, Any]]:
    by_name = as_mapping(filled.get("headers"))
    rows = [{"key": row["key"], "value": row.get("value", "")} for row in records(filled.get("headersArray"))]
    known = {*by_name, *(row["key"] for row in rows)}
    new = {key: value for key, value in after.items() if key not in known}
    new_by_name = {key: after[key] for key in by_name if key in after}
    new_rows = [{**row, "value": after[row["key"]]} for row in rows if row["key"] in after]
    if rows and not by_name:
        new_rows += [{"key": key, "value": value} for key, value in new.items()]
    else:
        new_by_name |= new
    forms: dict[str, tuple[Any, Any]] = {"headers": (by_name, new_by_name), "headersArray": (rows, new_rows)}
    return {key: (old, new or ABSENT) for key, (old, new) in forms.items() if old != new}


class ClientTool(ToolType):
    schema: ClassVar[type[ToolManifest]] = ClientToolManifest
    defaults = FIELD_DEFAULTS["client_tool"]
    # The vendor mixes the fields of its two types.
    uncompared = EITHER_TYPES_FIELDS
    nested: ClassVar[Mapping[str, Nested]] = {
        "llmParameters": Nested(("name", "description", "type", "values", "required"), key="name")
    }
    normalizers: ClassVar[Mapping[str, Callable[[Any], Any]]] = {
        "description": lambda value: as_text(value).strip(),
        "timeoutMs": comparable,
        "llmParameters": _parameters,
    }
    credential_rules: ClassVar[Mapping[str, Rule]] = dict.fromkeys(defaults, in_prose)
    parameters_field = "llmParameters"

    def lint(self, tool: Tool, written: Document) -> Iterator[Problem]:
        return lint_call(tool, written)


class ApiCall(ClientTool):
    """It takes its arguments as a client tool does, and adds a request."""

    schema = ApiCallManifest
    defaults = FIELD_DEFAULTS["api_call"]
    nested: ClassVar = {
        **ClientTool.nested,
        "queryParams": Nested(("key", "value"), key="key"),
        "headersArray": Nested(("key", "value"), key="key"),
        "responseVariables": Nested(("variableName", "jsonPath"), key="variableName"),
        "auth": Nested(("type", *(field for fields in AUTH_FIELDS.values() for field in fields))),
    }
    normalizers: ClassVar = {
        **ClientTool.normalizers,
        "method": lambda value: as_text(value).upper(),
        "timeout": comparable,
        "queryParams": lambda value: _pairs(value, "key", "value"),
        "responseVariables": lambda value: _pairs(value, "variableName", "jsonPath"),
        "requestBody": parsed_body,
        "auth": _auth,
    }
    credential_rules: ClassVar = {
        **ClientTool.credential_rules,
        **dict.fromkeys(("method", "timeout", "responseVariables"), in_prose),
        **dict.fromkeys(("url", "headers", "requestBody"), in_data),
        **dict.fromkeys(("queryParams", "headersArray"), in_pairs),
        "auth": _in_auth,
    }
    secret_fields = ("auth",)
    partly_ignorable = ("headers", "queryParams", "requestBody")
    likeness = (("url", "method"), ("description",))

    def read(self, definition: Definition, name: str) -> Any:
        return joined_headers(definition) if name == "headers" else definition.get(name)

    def with_fields(self, definition: Definition, fields: Mapping[FieldPath, Any]) -> Definition:
        # Only the list form of the headers has room for more than a name and a value.
        if listed := {path[1] for path in fields if path[0] == "headersArray"}:
            known = {row["key"]: row for row in records(definition.get("headersArray"))}
            listed |= known.keys()
            headers = definition.get("headers", {}).items()
            rows = [{**known.get(key, {}), "key": key, "value": value} for key, value in headers if key in listed]
            definition = {**definition, "headersArray": rows}
        return super().with_fields(definition, fields)

    def merged(self, definition: Definition, remote: Definition) -> Definition:
        same_scheme = dig(definition, "auth", "type") == dig(remote, "auth", "type")
        return super().merged(definition, remote if same_scheme else {**remote, "auth": None})

    def carry(self, definition: Definition, remote: Definition, name: str, parts: Sequence[str]) -> None:
        if name == "headers":
            names = {part.lower() for part in parts}
            ours = definition.get("headers", {}) if parts else {}
            definition["headers"] = {
                **{key: value for key, value in ours.items() if key.lower() not in names},
                **{key: value for key, value in joined_headers(remote).items() if not parts or key.lower() in names},
            }
            rows = {"headersArray": definition.pop("headersArray", None)}
            definition.update(self.with_fields(definition, self.unknown_fields(rows)))
        elif not parts:
            super().carry(definition, remote, name, parts)
        elif name == "queryParams":
            _carry_query(definition, remote, set(parts))
        elif isinstance(body := body_data(definition.get(name) or "{}"), dict):
            theirs = body_data(remote.get(name))
            for part in parts:
                _carry_nested(body, theirs, part.split("."))
            if body or definition.get(name):
                definition[name] = body_text(body)

    def has_value(self, definition: Definition, name: str, part: str) -> bool:
        if not part:
            return super().has_value(definition, name, part)
        if name == "headers":
            return part.lower() in map(str.lower, joined_headers(definition))
        if name == "queryParams":
            return any(row.get("key") == part for row in records(definition.get(name)))
        body = body_data(definition.get(name))
        # A body that is no JSON object has no parts to look for.
        return dig(body, *part.split(".")) is not None if isinstance(body, dict) else bool(body)

    def masked_parts(self, name: str, value: Any) -> dict[tuple[str, ...], bool]:
        parts = super().masked_parts(name, value)
        # A body that is not plain JSON is one text, in which a mask can stand anywhere.
        is_text = name == "requestBody" and isinstance(value, str)
        return {(): False} if is_text and not parts and holds_mask(value) else parts

    def part_at(self, name: str, value: Any, path: FieldPath) -> tuple[str, ...]:
        if name == "headers":
            return (str(path[0]),)
        if name == "queryParams":
            return (value[path[0]]["key"],)
        steps = takewhile(lambda step: isinstance(step, str) and step.strip() and "." not in step, path)
        return tuple(map(str, steps)) if name == "requestBody" else ()

    def cannot_carry(self, ignore: Sequence[str], definition: Definition, remote: Definition) -> str | None:
        part = next((path for path in ignore if path.startswith("requestBody.")), None)
        if part is None:
            return None
        old, new = (body_data(side.get("requestBody") or "{}") for side in (remote, definition))
        if same(old, new) or (isinstance(old, dict) and isinstance(new, dict)):
            return None
        remedy = "ignore 'requestBody' as a whole, or make the body JSON on both sides"
        return f"the ignored {part} would be overwritten, as the body is not a JSON object; {remedy}"

    def results(self, definition: Definition) -> list[str]:
        return [str(variable.get("variableName")) for variable in records(definition.get("responseVariables"))]

    def destination(self, definition: Definition) -> str:
        return origin_of(definition.get("url"))

    def secrets(self, definition: Definition) -> list[str]:
        # A basic username may be plain text, so it does not count.
        name = dig(definition, "auth", AUTH_SECRET_FIELD.get(str(dig(definition, "auth", "type")), ""))
        return [str(name)] if name else []

    def secret_places(self, definition: Definition) -> list[str]:
        name = dig(definition, "auth", "name") if dig(definition, "auth", "type") == "api_key" else "Authorization"
        return [str(name)] if self.secrets(definition) else []

    def with_secret_names(self, definition: Definition, names: Mapping[str, str]) -> Definition:
        given = {key: dig(definition, "auth", key) for key in (*AUTH_SECRET_FIELD.values(), "username")}
        renamed = {key: names[name] for key, name in given.items() if isinstance(name, str) and name in names}
        return {**definition, "auth": {**definition["auth"], **renamed}} if renamed else definition

    def manifest_fields(self, definition: Definition) -> Definition:
        fields = self.canonical(definition)
        if isinstance(definition.get("requestBody"), str) and "requestBody" in fields:
            fields["requestBody"] = definition["requestBody"]
        if rows := [row for row in records(definition.get("headersArray")) if row.keys() - {"key", "value"}]:
            fields["headersArray"] = _pairs(rows, "key", "value")
        return fields

    def without_parts(self, name: str, value: Any, parts: Collection[tuple[str, ...]]) -> Any:
        if name == "headers":
            # `ignore` takes a header's name in any letter case.
            names = {part[0].lower() for part in parts}
            return {key: text for key, text in value.items() if key.lower() not in names}
        if name == "queryParams":
            keys = set(parts)
            return [row for row in value if (row["key"],) not in keys]
        return super().without_parts(name, value, parts)

    def edit(self, name: str, before: Any, after: Any, drafted: Any, written: Definition) -> dict[str, tuple[Any, Any]]:
        if name == "headers":
            return _header_edit(after or {}, written)
        given = written.get(name)
        is_text = isinstance(drafted, str) or (isinstance(given, str) and not is_null(given))
        if name == "requestBody" and is_text and isinstance(after, dict | list):
            multiline = isinstance(given, str) and "\n" in given.strip()
            after = json_text(after, indent=2 if multiline else None)
        return super().edit(name, before, after, drafted, written)


API_CALL = ApiCall("api_call")
CLIENT_TOOL = ClientTool("client_tool")
