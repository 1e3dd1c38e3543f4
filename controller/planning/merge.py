"""What a tool should become: its manifest, plus the parts that are the platform's."""

import json
from collections import defaultdict
from collections.abc import Collection, Sequence
from typing import Any

from controller.model.definitions import AUTH_FIELDS, RECORD_KEYS, records, vendor_fields
from controller.model.desired import Definition, Tool
from controller.model.observed import RemoteTool
from controller.planning.compare import canonical, joined_headers, parsed_body, same

_PARAMETER_FIELDS = {"name", "description", "type", "values", "required"}
_RECORD_FIELDS = {
    "llmParameters": _PARAMETER_FIELDS,
    "parameters": {*_PARAMETER_FIELDS, "default", "schema"},
    "queryParams": {"key", "value"},
    "responseVariables": {"variableName", "jsonPath"},
}
_AUTH_FIELDS = {"type", *(field for fields in AUTH_FIELDS.values() for field in fields)}


def intended(tool: Tool, remote: RemoteTool | None) -> Definition:
    """The manifest with its ignored fields taken from the remote tool. On a create they keep their declared values."""
    definition = {**tool.definition, **tool.extra}
    if remote:
        parts: dict[str, list[str]] = defaultdict(list)
        for path in tool.ignore:
            field, _, part = path.partition(".")
            parts[field].append(part)
        for field, named in parts.items():
            _carry(definition, remote.definition, field, [] if "" in named else named)
    return definition


def in_sync(tool: Tool, remote: RemoteTool) -> bool:
    return same(canonical(intended(tool, remote), tool.extra), canonical(remote.definition, tool.extra))


def with_unknown_fields(definition: Definition, remote: Definition) -> Definition:
    """Fields that toolsync does not know survive an update, even one that replaces the whole definition."""
    merged = {**_others(remote, vendor_fields(definition["type"])), **definition}
    for field, key in RECORD_KEYS.items():
        old = {str(record.get(key)): record for record in records(remote.get(field))}
        if old and field in definition:
            merged[field] = [
                {**_others(old.get(str(record.get(key)), {}), _RECORD_FIELDS[field]), **record}
                for record in records(definition[field])
            ]
    old_auth, auth = remote.get("auth"), definition.get("auth")
    if isinstance(old_auth, dict) and isinstance(auth, dict) and old_auth.get("type") == auth.get("type"):
        merged["auth"] = {**_others(old_auth, _AUTH_FIELDS), **auth}
    return merged


def _others(mapping: dict[str, Any], known: Collection[str]) -> dict[str, Any]:
    return {key: value for key, value in mapping.items() if key not in known}


def _carry_query(definition: Definition, remote: Definition, keys: set[str]) -> None:
    rows = [row for row in records(definition.get("queryParams")) if row.get("key") not in keys]
    for index, row in enumerate(row for row in records(remote.get("queryParams")) if row.get("key")):
        if row["key"] in keys:
            rows.insert(index, row)
    definition["queryParams"] = rows


def _carry(definition: Definition, remote: Definition, field: str, parts: Sequence[str]) -> None:
    """Without `parts`, the whole field."""
    if field == "headers":
        names = {part.lower() for part in parts}
        ours = definition.get("headers", {}) if parts else {}
        definition["headers"] = {
            **{key: value for key, value in ours.items() if key.lower() not in names},
            **{key: value for key, value in joined_headers(remote).items() if not parts or key.lower() in names},
        }
    elif not parts:
        definition.pop(field, None)
        if remote.get(field) is not None:
            definition[field] = remote[field]
    elif field == "queryParams":
        _carry_query(definition, remote, set(parts))
    elif isinstance(body := parsed_body(definition.get(field) or "{}"), dict):
        theirs = parsed_body(remote.get(field))
        for part in parts:
            _carry_nested(body, theirs, part.split("."))
        if body or definition.get(field):
            definition[field] = json.dumps(body, ensure_ascii=False)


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
