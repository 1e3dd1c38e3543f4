"""The tool library and the vault."""

import threading
from collections.abc import Collection
from typing import Any

from controller.model.credentials import credentials_in
from controller.model.definitions import known_fields, without_nulls
from controller.model.desired import Definition
from controller.model.errors import Blocked, Rejected, UnexpectedAnswer, UnknownOutcome
from controller.model.observed import RemoteTool
from controller.planning.compare import canonical, same
from controller.targets.http import Api
from controller.targets.settling import settle, watch
from controller.targets.shapes import dig, need, segment, timestamp
from controller.targets.verifying import shortfall

# How old a listing may be when a write relies on it. One listing for each write would double a large run.
_FRESH_SECONDS = 2.0
_CHANGED = "someone changed it since the plan, so it was left alone; plan again"


class ToolLibrary:
    def __init__(self, api: Api) -> None:
        self._api = api
        self._listing: dict[str, RemoteTool] = {}
        self._listed_at = float("-inf")
        self._listings_begun = 0
        self._listing_number = 0
        self._lister = threading.Lock()

    def tools(self) -> list[RemoteTool]:
        """A listing begun after this call was. Workers that ask at the same time share one."""
        asked_after = self._listings_begun
        with self._lister:
            if self._listing_number <= asked_after:
                self._list()
            return list(self._listing.values())

    def _list(self) -> None:
        self._listings_begun += 1
        rows = _whole_list(self._api.call("GET", "/tool", urgent=True), "the tool list")
        self._listing = {tool.id: tool for tool in map(_tool, rows)}
        self._listing_number, self._listed_at = self._listings_begun, self._api.clock.now()

    def _changed_since(self, planned: RemoteTool) -> RemoteTool | None:
        """The tool as it is now, if someone has written to it since it was planned against."""
        with self._lister:
            if self._api.clock.now() - self._listed_at > _FRESH_SECONDS:
                self._list()
            listed = self._listing.get(planned.id)
        if listed is None or same(listed.definition, planned.definition):
            return None
        trails = listed.updated_at and planned.updated_at and listed.updated_at < planned.updated_at
        return None if trails else listed

    def create(self, definition: Definition, extra: Collection[str]) -> RemoteTool:
        wanted = canonical(definition, extra)

        def look() -> RemoteTool | None:
            named = [tool for tool in self.tools() if tool.name == definition["name"]]
            equal = [tool for tool in named if same(canonical(tool.definition, extra), wanted)]
            return next(iter(equal or named), None)

        tool = settle(lambda: self.send("POST", "/tool", payload(definition, None)), look, self._api.clock)
        return _verified(tool, definition, extra)

    def update(self, old: RemoteTool, definition: Definition, extra: Collection[str]) -> RemoteTool:
        path = f"/tool/{segment(old.id)}"
        sent = payload(definition, old.definition)

        def write() -> RemoteTool:
            if changed := self._changed_since(old):
                # Another run may have made the very same change.
                if shortfall(changed, definition, extra):
                    raise Blocked(_CHANGED)
                return changed
            try:
                return self.send("PATCH", path, sent, old.definition)
            except Rejected as error:
                if error.status != 400 or sent.get("requestBody") != "":
                    raise
            # An empty body may be refused as not JSON. Leaving it out clears it where an update replaces the whole.
            without_body = {key: value for key, value in sent.items() if key != "requestBody"}
            return self.send("PATCH", path, without_body, old.definition)

        def look() -> RemoteTool | None:
            found = self._find(old.id)
            return found if found and not same(found.definition, old.definition) else None

        return _verified(settle(write, look, self._api.clock), definition, extra)

    def delete(self, tool_id: str, *, planned: RemoteTool | None = None) -> None:
        """With `planned`, only if the tool is still that."""

        def gone() -> bool | None:
            return self._find(tool_id) is None or None

        def write() -> bool:
            if planned and self._changed_since(planned):
                raise Blocked(_CHANGED)
            try:
                self._api.call("DELETE", f"/tool/{segment(tool_id)}")
            except Rejected as error:
                if error.status not in (400, 404):
                    raise
                # The same status means "in use" and "no such tool".
                if not watch(gone, self._api.clock, (0.0, 2.0)):
                    remedy = "an agent that this key cannot see may use it, so detach it in the console"
                    raise Blocked(f"{error}; {remedy}") from None
            return True

        settle(write, gone, self._api.clock)

    def missing(self, tool_ids: Collection[str]) -> list[str]:
        """Those of the ids that the library still lacks after a listing has had time to catch up."""
        absent = list(tool_ids)

        def all_listed() -> bool | None:
            listed = {tool.id for tool in self.tools()}
            absent[:] = [tool_id for tool_id in tool_ids if tool_id not in listed]
            return not absent or None

        if absent:
            watch(all_listed, self._api.clock)
        return absent

    def secrets(self) -> frozenset[str]:
        rows = _whole_list(self._api.call("GET", "/secret"), "the secret list")
        return frozenset(need(str, row, "name", of="a secret") for row in rows)

    def create_secret(self, name: str, value: str) -> None:
        def present() -> bool | None:
            return name in self.secrets() or None

        def write() -> bool:
            try:
                answer = self._api.call("POST", "/secret", {"name": name, "value": value}, hidden=[value])
            except Rejected:
                # Another run may have stored it since the plan.
                if not present():
                    raise
                return True
            if dig(answer, "data", "name") != name:
                raise UnknownOutcome("POST /secret: the answer does not show the secret")
            return True

        settle(write, present, self._api.clock)

    def send(self, method: str, path: str, definition: Definition, old: Definition | None = None) -> RemoteTool:
        hidden = [each for side in (definition, old or {}) for each in credentials_in((), side)]
        answer = self._api.call(method, path, {"definition": definition}, hidden=hidden)
        try:
            return _tool(answer.get("data"))
        except UnexpectedAnswer as error:
            raise UnknownOutcome(f"{method} {path}: {error}") from None

    def _find(self, tool_id: str) -> RemoteTool | None:
        return next((tool for tool in self.tools() if tool.id == tool_id), None)


def payload(definition: Definition, old: Definition | None) -> Definition:
    """The whole definition, with explicit empties, so that it is right whether an update replaces or merges."""
    sent = {**known_fields(definition["type"]), **definition}
    for field in ("url", "method", "requestBody"):
        if not sent.get(field) and not (old and old.get(field)):
            sent.pop(field, None)
    if definition["type"] == "api_call":
        # The platform may keep either form, so both are sent alike.
        pairs = [
            {"key": key, "value": value}
            for key, values in sent["headers"].items()
            for value in (values if isinstance(values, list) else [values])
        ]
        sent["headers"] = {pair["key"]: pair["value"] for pair in pairs}
        sent["headersArray"] = pairs
    return dict(without_nulls(sent))


def _verified(tool: RemoteTool, sent: Definition, extra: Collection[str]) -> RemoteTool:
    if error := shortfall(tool, sent, extra):
        raise error
    return tool


def _tool(row: Any) -> RemoteTool:
    definition = need(dict, row, "definition", of="a tool")
    return RemoteTool(
        id=need(str, row, "toolId", of="a tool"),
        definition=definition if definition.get("type") else {**definition, "type": row.get("type")},
        record_id=str(row.get("_id") or ""),
        account_id=str(row.get("organizationId") or ""),
        created_at=timestamp(row.get("createdAt")),
        updated_at=timestamp(row.get("updatedAt")),
    )


def _whole_list(answer: dict[str, Any], what: str) -> list[Any]:
    """No paging is documented. If it ever appears, a first page taken for the whole would cause duplicates."""
    data = answer.get("data")
    shown = len(data) if isinstance(data, list) else 0
    for holder in (answer, data, answer.get("pagination"), answer.get("meta")):
        totals = (dig(holder, key) for key in ("total", "totalCount"))
        more = any(dig(holder, key) for key in ("hasMore", "hasNextPage", "nextCursor", "nextPage"))
        if more or any(isinstance(total, int) and total > shown for total in totals):
            raise UnexpectedAnswer(f"the platform gave only part of {what}, and toolsync will not act on a part")
    return need(list, answer, "data", of=what)
