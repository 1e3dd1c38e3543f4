"""The vendors' tool fields, and their defaults."""

import re
from collections.abc import Collection
from typing import Any

from controller.model.desired import Definition

_ORIGIN = re.compile(r"(?P<scheme>[A-Za-z]+://)?(?P<authority>[^/\\?#]*)")
_COMMON: Definition = {"type": "", "name": "", "description": ""}
FIELD_DEFAULTS: dict[str, Definition] = {
    "api_call": {
        **_COMMON,
        "enabled": True,
        "method": "",
        "url": "",
        "timeout": 5000,
        "auth": {"type": "none"},
        "headers": {},
        "queryParams": [],
        "requestBody": "",
        "llmParameters": [],
        "responseVariables": [],
    },
    "client_tool": {
        **_COMMON,
        "enabled": True,
        "timeoutMs": 1000,
        "expectsResponse": True,
        "fillerPhrases": [],
        "llmParameters": [],
    },
    # Its outputs are missing here, as the platform has no place for them.
    "code_tool": {**_COMMON, "language": "", "timeout": 5000, "memoryMb": 128, "parameters": [], "code": ""},
}

ATOMS_FIELDS = frozenset({"headersArray", *FIELD_DEFAULTS["api_call"], *FIELD_DEFAULTS["client_tool"]})
KORE_FIELDS = frozenset({"outputs", "includeInArtifacts", *FIELD_DEFAULTS["code_tool"]})

# Lists of records, with the field that names each record.
RECORD_KEYS = {"llmParameters": "name", "parameters": "name", "queryParams": "key", "responseVariables": "variableName"}

AUTH_FIELDS = {
    "none": (),
    "bearer": ("token",),
    "api_key": ("name", "location", "value"),
    "basic": ("username", "password"),
}
AUTH_SECRET_FIELD = {"bearer": "token", "api_key": "value", "basic": "password"}


def known_fields(tool_type: str) -> Definition:
    return FIELD_DEFAULTS.get(tool_type, _COMMON)


def vendor_fields(tool_type: str) -> Collection[str]:
    """Every field that toolsync has an opinion on. Atoms mixes those of its two types."""
    return KORE_FIELDS if tool_type == "code_tool" else ATOMS_FIELDS


def records(value: Any) -> list[dict[str, Any]]:
    """The mappings in a list that came from the platform, whatever else it holds."""
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []


def secret_of(definition: Definition) -> str | None:
    """The vault secret that a tool's auth needs. A basic username may be plain text, so it does not count."""
    auth = definition.get("auth")
    if not isinstance(auth, dict):
        return None
    name = auth.get(AUTH_SECRET_FIELD.get(str(auth.get("type")), ""))
    return str(name) if name else None


def host_of(definition: Definition) -> str:
    """Where a tool's request goes, with scheme and port. A placeholder may stand for it, so no URL parser is asked."""
    match = _ORIGIN.match(str(definition.get("url") or "").strip())
    return f"{match['scheme'] or ''}{match['authority'].rpartition('@')[2]}".lower() if match else ""


def without_nulls(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: without_nulls(item) for key, item in value.items() if item is not None}
    return [without_nulls(item) for item in value if item is not None] if isinstance(value, list) else value
