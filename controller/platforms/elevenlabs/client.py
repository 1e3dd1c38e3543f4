"""The calls to ElevenLabs' tool library and secrets, and the client that joins them with those to its agents."""

import math
import sys
import threading
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from controller.http.api import Connection, need, off_contract, segment
from controller.model.errors import Blocked, Rejected, UnexpectedAnswer, UnknownOutcome
from controller.model.observed import Dependent, RemoteTool
from controller.model.plan import Write
from controller.model.values import Definition, dig, records
from controller.platforms.client import Client, LookUp, Store
from controller.platforms.elevenlabs import ElevenLabs
from controller.platforms.elevenlabs.agents import ElevenLabsAgents, branch_place
from controller.platforms.elevenlabs.api import ROOT, ElevenLabsApi
from controller.platforms.elevenlabs.testing import ElevenLabsTester, ElevenLabsTests

MOCKS = "response_mocks"
# The position of a tool that did not come from the list, which most often has yet to show it.
_NEWEST = sys.maxsize
_SHARED_SECONDS = 2.0


class ElevenLabsClient(Client):
    def __init__(self, connection: Connection, account_id: str | None) -> None:
        self._workspace_id: str | None = None
        self.api = ElevenLabsApi(connection)
        self.secrets = ElevenLabsSecrets(self.api)
        self.tools = ElevenLabsTools(self.api, self.secrets)
        self.stores = {
            "tool": self.tools,
            "secret": self.secrets,
            "test": ElevenLabsTests(self.api),
            "document": LookUp("document", self._documents),
            "mcpServer": LookUp("mcpServer", self._servers),
        }
        self.agents: ElevenLabsAgents = ElevenLabsAgents(self.api)
        self.tester = ElevenLabsTester(self.api, self.agents)

    def _documents(self) -> Iterator[tuple[str, str]]:
        for page in self.api.pages("/knowledge-base", "the document list"):
            for row in need(list, page, "documents", of="the document list"):
                yield need(str, row, "id", of="a document"), str(row.get("name") or "")

    def _servers(self) -> Iterator[tuple[str, str]]:
        for row in need(list, self.api.call("GET", f"{ROOT}/mcp-servers"), "mcp_servers", of="the MCP server list"):
            yield need(str, row, "id", of="an MCP server"), str(dig(row, "config", "name") or "")

    def account_id(self) -> str:
        if self._workspace_id is None:
            try:
                found = self.api.call("GET", "/v1/user").get("workspace_id")
            except Rejected as error:
                cause = "the key's workspace cannot be checked"
                raise UnexpectedAnswer(f"{cause}: {error}", public=f"{cause}, as {error.public}") from None
            if not (found and isinstance(found, str)):
                raise off_contract("the key's workspace cannot be checked, as GET /v1/user gives no workspace_id")
            self._workspace_id = found
        return self._workspace_id

    def close(self) -> None:
        self.secrets.forget()
        self.api.close()


class ElevenLabsSecrets(Store):
    """The workspace's secrets. It also turns their ids into names and back, from one listing for a whole run."""

    may_refuse_twins = True

    def __init__(self, api: ElevenLabsApi) -> None:
        self._api = api
        self._lock = threading.RLock()
        self.forget()

    def forget(self) -> None:
        self._names: dict[str, str] = {}  # by id
        self._ids: dict[str, str] = {}
        self.repeated: frozenset[str] = frozenset()
        self._dangling: set[str] = set()
        self._shared_until = -math.inf

    def list(self) -> Sequence[RemoteTool]:
        with self._lock:
            # The listing that has just served to read the tools serves once more.
            if self._api.clock.now() > self._shared_until:
                self._read()
            self._shared_until = -math.inf
            return [ElevenLabs.item("secret", key, {"name": name}) for key, name in self._names.items()]

    def write(self, batch: Sequence[Write]) -> Sequence[RemoteTool | None]:
        (action,) = batch
        body = {"type": "new", **action.definition}
        answer = self._api.call("POST", f"{ROOT}/secrets", body, once=True, hidden=[body["value"]])
        if answer.get("name") != action.name or not isinstance(answer.get("secret_id"), str):
            return [None]
        with self._lock:
            self._keep({**self._names, answer["secret_id"]: action.name})
        return [ElevenLabs.item("secret", answer["secret_id"], {"name": action.name})]

    def named(self, header: Definition) -> Definition:
        """Return a header's value with its secret's name added, unless that would not lead back to the same id."""
        secret_id = header.get("secret_id")
        if not isinstance(secret_id, str):
            return header
        with self._lock:
            if secret_id not in self._names and secret_id not in self._dangling:
                if self._api.clock.now() > self._shared_until:
                    self._read()
                    self._shared_until = self._api.clock.now() + _SHARED_SECONDS
                self._dangling.add(secret_id)
            name = self._names.get(secret_id)
            return header if name is None or name in self.repeated else {**header, "secret": name}

    def identified(self, header: Definition) -> Definition:
        """Return a header's value with its secret's id. Raises Blocked unless exactly one secret has the name."""
        name = header.get("secret")
        if not isinstance(name, str):
            return header
        with self._lock:
            if name not in self._ids:
                self._read()
            if name in self.repeated or name not in self._ids:
                raise Blocked(f"someone deleted its secret {name} since the plan, or made a second; plan again")
            return {"secret_id": self._ids[name]}

    def _read(self) -> None:
        pages = self._api.pages("/secrets", "the secret list", whole_by_default=True, include_dependencies="false")
        rows = [row for page in pages for row in need(list, page, "secrets", of="the secret list")]
        self._keep({need(str, row, "secret_id", of="a secret"): need(str, row, "name", of="a secret") for row in rows})

    def _keep(self, names: dict[str, str]) -> None:
        self._names, self._ids = names, {name: secret_id for secret_id, name in names.items()}
        self.repeated = frozenset(name for name, times in Counter(names.values()).items() if times > 1)


class ElevenLabsTools(Store):
    creates_overwrite = False
    reads_by_id = lists_dependents = True

    def __init__(self, api: ElevenLabsApi, secrets: ElevenLabsSecrets) -> None:
        self._api = api
        self._secrets = secrets

    def list(self) -> Sequence[RemoteTool]:
        pages = self._api.pages("/tools", "the tool list", urgent=True, sort_by="created_at", sort_direction="asc")
        rows = (row for page in pages for row in need(list, page, "tools", of="the tool list"))
        # Pages can overlap while the list changes, and a tool must not pass for its own twin.
        by_id = {need(str, row, "id", of="a tool"): row for row in rows}
        return [self._tool(row, position) for position, row in enumerate(by_id.values())]

    def read(self, item_id: str) -> RemoteTool | None:
        try:
            return self._tool(self._api.call("GET", _path(item_id), urgent=True))
        except Rejected as error:
            if error.status in (400, 404):
                return None
            if error.status != 403:
                raise
        # It exists, and is not shared with the key's user.
        hidden = {"type": "hidden", "name": item_id}
        return RemoteTool(ElevenLabs.type_of(hidden), item_id, hidden, position=_NEWEST)

    def write(self, batch: Sequence[Write]) -> Sequence[RemoteTool]:
        (action,) = batch
        return [self.send(action.remote_id if action.remote else None, action.definition, action.previous)]

    def send(self, tool_id: str | None, definition: Definition, old: RemoteTool | None = None) -> RemoteTool:
        """Update the tool of this id, or else create one. It gets the response mocks of `old`."""
        method, path = ("PATCH", _path(tool_id)) if tool_id else ("POST", f"{ROOT}/tools")
        beside = old.stored_with if old else {}
        body = {"tool_config": _with_headers(definition, self._secrets.identified), **beside}
        sides = (definition, old.definition if old else {})
        hidden = [each for side in sides for each in ElevenLabs.type_of(side).credentials(side)]
        answer = self._api.call(method, path, body, once=True, hidden=hidden)
        try:
            return self._tool(answer)
        except UnexpectedAnswer as error:
            raise UnknownOutcome(f"{method} {path}: {error}", public=error.public) from None

    def delete(self, item: RemoteTool) -> None:
        try:
            self._api.call("DELETE", _path(item.id), once=True, any_answer=True)
        except Rejected as error:
            if error.status not in (400, 404, 409):
                raise
            # The same status can mean "in use" and "no such tool". The write path finds out which.
            raise Blocked(f"{error}; an agent or a branch may still use it, so detach it in the console") from None

    def dependents(self, item: RemoteTool) -> Sequence[Dependent]:
        what = "a tool's dependent agents"
        try:
            pages = [*self._api.pages(f"/tools/{segment(item.id)}/dependent-agents", what)]
        except Rejected as error:
            if error.status in (400, 404) and self.read(item.id) is None:
                return ()
            raise
        agents = [_dependent_agent(row) for page in pages for row in need(list, page, "agents", of=what)]
        branches = [_dependent_branch(row) for page in pages for row in records(page.get("branches"))]
        return [*dict.fromkeys([*agents, *branches])]

    def _tool(self, row: Any, position: int = _NEWEST) -> RemoteTool:
        definition = _with_headers(need(dict, row, "tool_config", of="a tool"), self._secrets.named)
        return RemoteTool(
            tool_type=ElevenLabs.type_of(definition),
            id=need(str, row, "id", of="a tool"),
            definition=definition,
            position=position,
            stored_with={MOCKS: row[MOCKS]} if row.get(MOCKS) else {},
        )


def _path(tool_id: str) -> str:
    return f"{ROOT}/tools/{segment(tool_id)}"


def _with_headers(definition: Definition, turn: Callable[[Definition], Definition]) -> Definition:
    """Return a definition in which `turn` has replaced each header's value that is not plain text."""
    headers = dig(definition, "api_schema", "request_headers")
    if not isinstance(headers, dict):
        return definition
    turned = {name: turn(value) if isinstance(value, dict) else value for name, value in headers.items()}
    return {**definition, "api_schema": {**definition["api_schema"], "request_headers": turned}}


def _dependent_agent(row: Any) -> Dependent:
    agent_id, name = str(dig(row, "id") or "unknown"), dig(row, "name")
    place = "a place that only ElevenLabs reports" if name else "a configuration that this key cannot see"
    return Dependent(agent_id, str(name or agent_id), place)


def _dependent_branch(row: Definition) -> Dependent:
    agent_id, branch_id = str(row.get("agent_id") or "unknown"), str(row.get("branch_id") or "unknown")
    place = branch_place(str(row.get("branch_name") or branch_id))
    return Dependent(agent_id, str(row.get("agent_name") or agent_id), place, branch_id)
