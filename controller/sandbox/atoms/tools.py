"""The tool library: /tool."""

from controller.sandbox.atoms.answers import RefusedError, object_body, success, timestamp
from controller.sandbox.atoms.definitions import stored_definition
from controller.sandbox.atoms.organization import Organization
from controller.sandbox.atoms.validation import check_definition
from controller.sandbox.wire import JsonObject, Request, Response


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
    return _created(organization, _find(organization, tool_id)["definition"])


def update_tool(organization: Organization, request: Request, tool_id: str) -> Response:
    previous = _find(organization, tool_id)
    sent = _sent_definition(organization, request)
    tool = redefine(organization, tool_id, stored_definition(sent, organization.readings, previous["definition"]))
    _delay_listing(organization, tool_id, previous)
    return success(tool)


def delete_tool(organization: Organization, request: Request, tool_id: str) -> Response:
    tool = _find(organization, tool_id)
    if any(handle in organization.references for handle in (tool_id, tool["_id"], tool["definition"].get("name"))):
        raise RefusedError(400, "An agent still references this tool")
    remove(organization, tool_id)
    _delay_listing(organization, tool_id, tool)
    return success("Tool deleted successfully")


def add(organization: Organization, definition: JsonObject, tool_id: str | None = None) -> JsonObject:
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


def redefine(organization: Organization, tool_id: str, definition: JsonObject) -> JsonObject:
    changed = {"type": definition.get("type"), "definition": definition, "updatedAt": timestamp(organization.clock())}
    organization.tools[tool_id] = organization.tools[tool_id] | changed
    organization.mark_changed()
    return organization.tools[tool_id]


def remove(organization: Organization, tool_id: str) -> None:
    del organization.tools[tool_id]
    organization.mark_changed()


def _created(organization: Organization, definition: JsonObject) -> Response:
    tool = add(organization, definition)
    _delay_listing(organization, tool["toolId"], None)
    return success(tool, 201)


def _find(organization: Organization, tool_id: str) -> JsonObject:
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
