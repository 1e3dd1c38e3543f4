"""The client for Kore.ai: tools and agents from one export, writes by import, and deletes by the console's routes."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from controller.http.api import Connection, need, off_contract, segment
from controller.model.errors import Blocked, Deferred, PlatformError, Rejected, UnexpectedAnswer, UnknownOutcome
from controller.model.observed import AgentRow, RemoteAgent, RemoteTool
from controller.model.plan import Write
from controller.model.public import Advice
from controller.model.regex import regex
from controller.model.values import dig
from controller.platforms.client import Agents, Client, Store
from controller.platforms.kore.code_tool import KORE_CODE_TOOL
from controller.platforms.kore.operations import Export, KoreApi, Operations, read_export
from controller.platforms.kore.tool_file import marked, path_of, write_tool
from controller.redaction.scrubbing import scrub_echo

TOKEN_VARIABLE = "KORE_API_TOKEN"
# The vendor's limits on an import.
_MOST_FILES = 500
_MOST_FILE_BYTES = 1_000_000
_MOST_WARNINGS = 100
_LONGEST_WARNING = 1000
# A value in the file of a tool that toolsync does not read. Any but the shortest may be a token.
_FOREIGN_VALUE = regex(r"""^ ++(?!type:|description:)[\w.-]++: *+["']?([^\n]{7,}[^\s"'])""", re.MULTILINE)


class KoreClient(Client):
    def __init__(self, connection: Connection, account_id: str | None) -> None:
        token, project_id = connection.other_key(TOKEN_VARIABLE), account_id or "sandbox"
        self._keys = [connection.key, *filter(None, [token])]
        self._project_id = project_id
        self.operations = Operations(connection, project_id)
        self.deleter = Deleter(connection, project_id, token) if token else None
        self._tools = KoreTools(self.operations, self.deleter)
        self.stores = {"tool": self._tools}
        self.agents = KoreAgents(self._tools)

    def account_id(self) -> str:
        # Every call names the project, so the platform itself refuses a key of another one.
        return self._project_id

    def take_warnings(self) -> Sequence[Advice]:
        given, self.operations.warnings = list(self.operations.warnings), {}
        hidden = [*self._keys, *self._tools.credentials()] if given else []
        shown = [scrub_echo(each, hidden)[:_LONGEST_WARNING] for each in given[:_MOST_WARNINGS]]
        shown += [f"the platform gave {len(given) - len(shown):,} more warnings"] if len(given) > len(shown) else []
        return [Advice("platform-warning", each) for each in dict.fromkeys(shown)]

    def close(self) -> None:
        self.operations.warnings.clear()
        self._tools.sent_credentials.clear()
        self.operations.close()
        if self.deleter:
            self.deleter.close()


class KoreTools(Store):
    one_at_a_time = True

    def __init__(self, operations: Operations, deleter: "Deleter | None") -> None:
        self.batch_size = _MOST_FILES
        self.cannot_delete = None if deleter else f"Kore.ai deletes only with a user's token; set {TOKEN_VARIABLE}"
        self.export = Export({}, {}, {}, wrapped=False)
        self.sent_credentials: set[str] = set()
        self._operations = operations
        self._deleter = deleter

    def list(self) -> Sequence[RemoteTool]:
        self.export = read_export(self._operations.export())
        return list(self.export.tools.values())

    def write(self, batch: Sequence[Write]) -> Sequence[PlatformError | None]:
        files: dict[str, str] = {}
        failures: dict[str, PlatformError] = {}
        for action in batch:
            try:
                files |= self._files(action)
            except PlatformError as error:
                failures[action.key] = error
        sent = [each for action in batch for each in (action.definition, *(old.definition for old in action.replaces))]
        if files:
            hidden = [each for tool in sent for each in KORE_CODE_TOOL.credentials(tool)]
            overwritten = (action.remote.definition for action in batch if action.remote)
            self.sent_credentials.update(hidden, *map(KORE_CODE_TOOL.credentials, overwritten))
            self._operations.import_files(files, hidden)
        return [failures.get(action.key) for action in batch]

    def delete(self, item: RemoteTool) -> None:
        assert self._deleter
        self._deleter.delete(item.name)

    def credentials(self) -> Iterator[str]:
        """Yield what a warning could quote from the project's files, and must not show."""
        yield from self.sent_credentials
        for tool in self.export.tools.values():
            if tool.type == KORE_CODE_TOOL.name:
                yield from KORE_CODE_TOOL.credentials(tool.definition)
            else:
                yield from _FOREIGN_VALUE.findall(tool.text)

    def _files(self, action: Write) -> dict[str, str]:
        """Return the tool's file by its path, and for a rename the old tools' files too, marked as replaced."""
        name = action.definition["name"]
        if action.remote and action.remote.name != name:
            raise PlatformError("Kore.ai cannot rename a tool; use 'renamedFrom' instead of 'id'")
        path = self.export.paths.get(name, path_of(name))
        if action.remote is None and path in self.export.taken_paths:
            raise PlatformError(f"{path} holds a tool of another name; rename that file in the console")
        text = write_tool(action.definition, action.remote.text if action.remote else None)
        if action.remote.is_replacement if action.remote else action.declared.renamed_from:
            text = marked(text)
        files = {path: text} | {
            self.export.paths[old.id]: marked(old.text, replaced_by=name) for old in action.replaces
        }
        if any(len(each.encode(errors="replace")) > _MOST_FILE_BYTES for each in files.values()):
            raise PlatformError("its tool file is larger than 1 MB, the platform's limit")
        return files


class KoreAgents(Agents):
    """The agents of the export that last listed the tools."""

    def __init__(self, tools: KoreTools) -> None:
        self._tools = tools

    def list(self, *, archived_too: bool) -> Sequence[AgentRow]:
        return [agent.row for agent in self._tools.export.agents.values()]

    def read(self, row: AgentRow, *, every_branch: bool, settings: bool = False) -> RemoteAgent:
        return self._tools.export.agents[row.id]


class Deleter:
    """Deletes go through the console's own routes, which take a user's token rather than the API key."""

    def __init__(self, connection: Connection, project_id: str, token: str) -> None:
        origin = connection.base_url.copy_with(raw_path=b"/")
        headers = {"authorization": f"Bearer {token}", "origin": str(origin).rstrip("/")}
        self._api = KoreApi(replace(connection, base_url=origin, key=token, key_variable=TOKEN_VARIABLE), headers)
        self._path = f"/api/projects/{segment(project_id)}/tools"
        self._ids: dict[str, str] = {}

    def ids(self, *, once: bool = False) -> dict[str, str]:
        """Return the id of each tool, by name."""
        ids: dict[str, str] = {}
        page = 0
        while True:
            page += 1
            answer = self._api.call("GET", f"{self._path}?page={page}&limit=200", once=once)
            before = len(ids)
            for row in need(list, answer, "data", of="the tool list"):
                ids[need(str, row, "name", of="a listed tool")] = need(str, row, "id", of="a listed tool")
            if not dig(answer, "pagination", "hasMore"):
                return ids
            if len(ids) == before:
                raise off_contract("the pages of the tool list do not add up")

    def delete(self, name: str) -> None:
        if name not in self._ids:
            # The delete relies on a check that was just made, so any wait must go back to that check.
            try:
                self._ids = self.ids(once=True)
            except UnknownOutcome as error:
                raise Deferred(str(error), public=error.public) from None
        tool_id = self._ids.pop(name, None)
        if tool_id is None:
            raise UnexpectedAnswer("the export has this tool, but the tool list does not; run again")
        try:
            self._api.call("DELETE", f"{self._path}/{segment(tool_id)}", once=True)
        except Rejected as error:
            if error.status == 409:
                raise Blocked(f"{error}; something still refers to it, so remove that in the console") from None
            raise

    def close(self) -> None:
        self._ids = {}
        self._api.close()
