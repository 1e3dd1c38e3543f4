"""The calls to Atoms' tool library and vault, and the client that joins them with those to its agents."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from controller.http.api import Api, Connection, need, segment, timestamp
from controller.model.errors import Blocked, PlatformError, Rejected, UnexpectedAnswer, UnknownOutcome
from controller.model.observed import AgentRow, Head, RemoteAgent, RemoteTool
from controller.model.plan import Write
from controller.model.values import Definition, dig, without_nulls
from controller.platforms.atoms import Atoms
from controller.platforms.atoms.agents import AgentReader
from controller.platforms.atoms.publishing import CONFIG_FREEZE, DraftPublisher
from controller.platforms.client import Agents, Client, LookUp, Publisher, Store


class AtomsApi(Api):
    def __init__(self, connection: Connection) -> None:
        super().__init__(connection, {"authorization": f"Bearer {connection.key}"})

    def says_failed(self, envelope: dict[str, Any]) -> bool:
        return envelope.get("status") is False or envelope.get("success") is False

    def is_locked(self, status: int, envelope: dict[str, Any]) -> bool:
        return status == 423 and envelope.get("error_type") != CONFIG_FREEZE


class AtomsClient(Client):
    def __init__(self, connection: Connection, account_id: str | None) -> None:
        self._api = AtomsApi(connection)
        self._reader = AgentReader(self._api)
        self.stores = {
            "tool": AtomsTools(self._api),
            "secret": AtomsSecrets(self._api),
            "document": LookUp("document", self._knowledge_bases),
        }
        self.agents = AtomsAgents(self._api, self._reader)

    def _knowledge_bases(self) -> Iterator[tuple[str, str]]:
        for row in _whole_list(self._api.call("GET", "/knowledgebase"), "the knowledge base list"):
            yield need(str, row, "_id", of="a knowledge base"), str(row.get("name") or "")

    def account_id(self) -> str:
        return need(str, self._reader.user(), "organizationId", of="GET /user")

    def close(self) -> None:
        self._api.close()


class AtomsAgents(Agents):
    def __init__(self, api: Api, reader: AgentReader) -> None:
        self._api = api
        self._reader = reader

    def list(self, *, archived_too: bool) -> Sequence[AgentRow]:
        active = self._reader.rows(archived=False)
        archived = self._reader.rows(archived=True) if archived_too else []
        # The second listing may hold the active agents as well.
        return list({row.id: row for row in (*archived, *active)}.values())

    def read(self, row: AgentRow, *, every_branch: bool, settings: bool = False) -> RemoteAgent:
        return self._reader.read(row, every_branch=every_branch, settings=settings)

    def create(self, name: str) -> AgentRow:
        made = self._api.call("POST", "/agent", {"name": name, "workflowType": "single_prompt"}, once=True).get("data")
        if not isinstance(made, str):
            raise UnknownOutcome("the platform's answer does not show the new agent")
        return AgentRow(made, name, "single_prompt")

    def share(self, row: AgentRow) -> None:
        path = f"/agent/{segment(row.id)}"
        try:
            self._api.call("PATCH", path, {"visibleToEveryone": True}, once=True)
        except Rejected as error:
            if not dig(self._api.call("GET", path), "data", "visibleToEveryone"):
                remedy = "only this key's user sees the agent, so make it visible to everyone in the console"
                raise PlatformError(f"{error}; {remedy}") from None

    def labels(self, agent: RemoteAgent) -> Mapping[str, str]:
        return self._reader.labels(agent)

    def revision(self, agent: RemoteAgent, revision_id: str) -> Head:
        return self._reader.revision(agent, revision_id)

    def publisher(self, row: AgentRow, *, settings: bool = False) -> Publisher:
        return DraftPublisher(self._api, self._reader, row, settings=settings)


class AtomsTools(Store):
    creates_overwrite = False

    def __init__(self, api: Api) -> None:
        self._api = api

    def list(self) -> Sequence[RemoteTool]:
        return list(map(_tool, _whole_list(self._api.call("GET", "/tool", urgent=True), "the tool list")))

    def write(self, batch: Sequence[Write]) -> Sequence[RemoteTool]:
        (action,) = batch
        if action.remote:
            return [self.update(action.remote, action.definition)]
        return [self.send("POST", "/tool", payload(action.definition, None))]

    def update(self, old: RemoteTool, definition: Definition) -> RemoteTool:
        path, sent = f"/tool/{segment(old.id)}", payload(definition, old.definition)
        try:
            return self.send("PATCH", path, sent, old.definition)
        except Rejected as error:
            if error.status != 400 or sent.get("requestBody") != "":
                raise
        # An empty body may be refused as not JSON. Leaving it out clears it where an update replaces the whole.
        without_body = {key: value for key, value in sent.items() if key != "requestBody"}
        return self.send("PATCH", path, without_body, old.definition)

    def delete(self, item: RemoteTool) -> None:
        try:
            self._api.call("DELETE", f"/tool/{segment(item.id)}", once=True)
        except Rejected as error:
            if error.status not in (400, 404):
                raise
            # The same status means "in use" and "no such tool". The write path finds out which.
            remedy = "an agent that this key cannot see may use it, so detach it in the console"
            raise Blocked(f"{error}; {remedy}") from None

    def send(self, method: str, path: str, definition: Definition, old: Definition | None = None) -> RemoteTool:
        hidden = [each for side in (definition, old or {}) for each in Atoms.type_of(side).credentials(side)]
        answer = self._api.call(method, path, {"definition": definition}, once=True, hidden=hidden)
        try:
            return _tool(answer.get("data"))
        except UnexpectedAnswer as error:
            raise UnknownOutcome(f"{method} {path}: {error}", public=error.public) from None


class AtomsSecrets(Store):
    """A tool refers to a secret by its name, so that serves as its id."""

    may_refuse_twins = True

    def __init__(self, api: Api) -> None:
        self._api = api

    def list(self) -> Sequence[RemoteTool]:
        rows = _whole_list(self._api.call("GET", "/secret"), "the secret list")
        return [_secret(name) for name in {need(str, row, "name", of="a secret") for row in rows}]

    def write(self, batch: Sequence[Write]) -> Sequence[RemoteTool | None]:
        (action,) = batch
        answer = self._api.call("POST", "/secret", action.definition, once=True, hidden=[action.definition["value"]])
        return [_secret(action.name) if dig(answer, "data", "name") == action.name else None]


def _secret(name: str) -> RemoteTool:
    return Atoms.item("secret", name, {"name": name})


def payload(definition: Definition, old: Definition | None) -> Definition:
    """Return the whole definition with explicit empties, which is right whether an update replaces or merges."""
    sent = {**Atoms.type_of(definition).defaults, **definition}
    for field in ("url", "method", "requestBody"):
        if not sent.get(field) and not (old and old.get(field)):
            sent.pop(field, None)
    if definition["type"] == "api_call":
        # The platform may keep either form, so both are sent alike.
        rows = {row["key"]: row for row in sent.get("headersArray", ())}
        pairs = [
            {**rows.get(key, {}), "key": key, "value": value}
            for key, values in sent["headers"].items()
            for value in (values if isinstance(values, list) else [values])
        ]
        sent["headers"] = {pair["key"]: pair["value"] for pair in pairs}
        sent["headersArray"] = pairs
    return dict(without_nulls(sent))


def _tool(row: Any) -> RemoteTool:
    definition = need(dict, row, "definition", of="a tool")
    definition = definition if definition.get("type") else {**definition, "type": row.get("type")}
    return RemoteTool(
        tool_type=Atoms.type_of(definition),
        id=need(str, row, "toolId", of="a tool"),
        definition=definition,
        record_id=str(row.get("_id") or ""),
        account_id=str(row.get("organizationId") or ""),
        created_at=timestamp(row.get("createdAt")),
        updated_at=timestamp(row.get("updatedAt")),
    )


def _whole_list(answer: dict[str, Any], what: str) -> list[Any]:
    """Return a list, or raise if it is paged. No paging is documented, and one page would lead to duplicates."""
    data = answer.get("data")
    shown = len(data) if isinstance(data, list) else 0
    for holder in (answer, data, answer.get("pagination"), answer.get("meta")):
        totals = (dig(holder, key) for key in ("total", "totalCount"))
        more = any(dig(holder, key) for key in ("hasMore", "hasNextPage", "nextCursor", "nextPage"))
        if more or any(isinstance(total, int) and total > shown for total in totals):
            cause = f"the platform gave only part of {what}, and toolsync will not act on a part"
            raise UnexpectedAnswer(cause, public=cause)
    return need(list, answer, "data", of=what)
