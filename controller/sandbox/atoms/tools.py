"""The tool library (/tool) and the write-only vault of secrets (/secret)."""

from typing import Any

from controller.sandbox.atoms.contract import (
    SECRET,
    RefusedError,
    check,
    check_definition,
    object_body,
    success,
    timestamp,
)
from controller.sandbox.atoms.readings import Readings
from controller.sandbox.atoms.state import Organization, Secret
from controller.sandbox.protocol import JsonObject, Request, Response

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


def list_tools(organization: Organization, request: Request) -> Response:
    reading = organization.readings.tool_list
    tools = _lagging_list(organization) if reading == "lagging" else list(organization.tools.values())
    if reading == "paged":
        size = organization.tool_page_size
        return success(tools[:size], hasMore=len(tools) > size, total=len(tools))
    return success(tools)


def create_tool(organization: Organization, request: Request) -> Response:
    definition = stored_definition(_sent_definition(organization, request), organization.readings)
    return _created(organization, definition)


def duplicate_tool(organization: Organization, request: Request, tool_id: str) -> Response:
    return _created(organization, _find_tool(organization, tool_id)["definition"])


def update_tool(organization: Organization, request: Request, tool_id: str) -> Response:
    previous = _find_tool(organization, tool_id)
    sent = _sent_definition(organization, request)
    tool = redefine_tool(organization, tool_id, stored_definition(sent, organization.readings, previous["definition"]))
    _delay_listing(organization, tool_id, previous)
    return success(tool)


def delete_tool(organization: Organization, request: Request, tool_id: str) -> Response:
    tool = _find_tool(organization, tool_id)
    if any(handle in organization.references for handle in (tool_id, tool["_id"], tool["definition"].get("name"))):
        raise RefusedError(400, "An agent still references this tool")
    remove_tool(organization, tool_id)
    _delay_listing(organization, tool_id, tool)
    return success("Tool deleted successfully")


def add_tool(organization: Organization, definition: JsonObject, tool_id: str | None = None) -> JsonObject:
    record_id = organization.new_id()
    now = timestamp(organization.clock())
    tool_id = tool_id or f"tool_{organization.last_serial:024d}"
    organization.tools[tool_id] = {
        "_id": record_id,
        "toolId": tool_id,
        "organizationId": organization.organization_id,
        "type": definition.get("type"),
        "definition": definition,
        "createdAt": now,
        "updatedAt": now,
    }
    return organization.tools[tool_id]


def redefine_tool(organization: Organization, tool_id: str, definition: JsonObject) -> JsonObject:
    changed = {"type": definition.get("type"), "definition": definition, "updatedAt": timestamp(organization.clock())}
    organization.tools[tool_id] = organization.tools[tool_id] | changed
    organization.mark_changed()
    return organization.tools[tool_id]


def remove_tool(organization: Organization, tool_id: str) -> None:
    del organization.tools[tool_id]
    organization.mark_changed()


def _created(organization: Organization, definition: JsonObject) -> Response:
    tool = add_tool(organization, definition)
    _delay_listing(organization, tool["toolId"], None)
    return success(tool, 201)


def _find_tool(organization: Organization, tool_id: str) -> JsonObject:
    if tool_id not in organization.tools:
        raise RefusedError(400, "No tool has this id")
    return organization.tools[tool_id]


def _sent_definition(organization: Organization, request: Request) -> JsonObject:
    body = object_body(request)
    if "definition" not in body:
        raise RefusedError(400, "definition: is required")
    definition: JsonObject = body["definition"]
    check_definition(definition, organization.readings)
    return definition


def _delay_listing(organization: Organization, tool_id: str, previous: JsonObject | None) -> None:
    if organization.readings.tool_list == "lagging":
        organization.unlisted_writes.append((organization.clock() + organization.list_lag, tool_id, previous))


def _lagging_list(organization: Organization) -> list[JsonObject]:
    now = organization.clock()
    writes = organization.unlisted_writes
    while writes and writes[0][0] <= now:
        writes.popleft()
    shown: dict[str, JsonObject | None] = dict(organization.tools)
    for shows_at, tool_id, previous in reversed(writes):
        if shows_at > now:
            shown[tool_id] = previous
    return [tool for tool in shown.values() if tool]


def stored_definition(sent: JsonObject, readings: Readings, previous: JsonObject | None = None) -> JsonObject:
    """Return what the platform stores for a definition that was sent, under these readings."""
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


def list_secrets(organization: Organization, request: Request) -> Response:
    return success([_secret_view(secret) for secret in organization.secrets.values()])


def create_secret(organization: Organization, request: Request) -> Response:
    body = object_body(request)
    check(SECRET, body)
    if organization.readings.repeated_secret == "refused" and body["name"] in organization.secret_names:
        raise RefusedError(400, f"A secret named {body['name']} already exists")
    return success(_secret_view(add_secret(organization, body["name"], body["value"])), 201)


def delete_secret(organization: Organization, request: Request, secret_id: str) -> Response:
    if secret_id not in organization.secrets:
        raise RefusedError(400, "No secret has this id")
    name = organization.secrets.pop(secret_id).name
    organization.secret_names[name] -= 1
    if not organization.secret_names[name]:
        del organization.secret_names[name]
    organization.mark_changed()
    return success("Secret deleted successfully")


def add_secret(organization: Organization, name: str, value: str) -> Secret:
    secret = Secret(organization.new_id(), name, organization.clock(), value)
    organization.secrets[secret.id] = secret
    organization.secret_names[name] += 1
    return secret


def _secret_view(secret: Secret) -> JsonObject:
    created = timestamp(secret.created_at)
    return {"_id": secret.id, "name": secret.name, "createdAt": created, "updatedAt": created}
