"""Kore.ai as a `Target`."""

import threading
from collections.abc import Mapping, Sequence

from controller.model.credentials import credentials_in
from controller.model.diagnosis import Diagnosis
from controller.model.errors import Interrupted, PlatformError, Rejected, Unavailable, UnexpectedAnswer
from controller.model.limits import MAX_KORE_FILE_BYTES
from controller.model.observed import AgentRow, RemoteAgent, RemoteTool
from controller.model.plan import Action
from controller.targets.http import Connection
from controller.targets.kore.archive import Export, read_export
from controller.targets.kore.deleting import TOKEN_VARIABLE, Deleter
from controller.targets.kore.operations import Operations
from controller.targets.kore.tool_file import path_of, write_tool
from controller.targets.settling import write_under_way
from controller.targets.verifying import shortfall

_MOST_FILES = 500


class KoreTarget:
    def __init__(self, connection: Connection, project_id: str, token: str | None) -> None:
        self.clock = connection.clock
        self.operations = Operations(connection, project_id)
        self.deleter = Deleter(connection, project_id, token) if token else None
        self._project_id = project_id
        self._export = Export({}, {}, {}, wrapped=False)
        # The platform runs one import at a time.
        self._importing = threading.Lock()

    def export(self) -> Export:
        self._export = read_export(self.operations.export())
        return self._export

    def list_tools(self) -> Sequence[RemoteTool]:
        return list(self.export().tools.values())

    def account_id(self) -> str:
        """Every call names the project, so a key of another one is refused by the platform itself."""
        return self._project_id

    def list_secrets(self) -> frozenset[str]:
        return frozenset()

    def list_agents(self, *, archived_too: bool) -> Sequence[AgentRow]:
        """From the same export as the last list of tools."""
        return [agent.row for agent in self._export.agents.values()]

    def read_agent(self, row: AgentRow, *, every_branch: bool) -> RemoteAgent:
        return self._export.agents[row.id]

    def cannot_delete(self) -> str | None:
        return None if self.deleter else f"Kore.ai deletes only with a user's token; set {TOKEN_VARIABLE}"

    def create_secret(self, name: str, value: str) -> None:
        raise PlatformError("toolsync keeps no secrets on Kore.ai")

    def rewrite_references(self, action: Action, created: Mapping[str, str], label: str) -> None:
        raise PlatformError("toolsync never changes an agent on Kore.ai")

    def batches(self, writes: Sequence[Action]) -> Sequence[Sequence[Action]]:
        return [writes[start : start + _MOST_FILES] for start in range(0, len(writes), _MOST_FILES)]

    def write_tools(self, batch: Sequence[Action]) -> Sequence[str | PlatformError]:
        with self._importing:
            if self.clock.stop.is_set():
                raise Interrupted("interrupted")
            files: dict[str, tuple[str, str]] = {}
            failures: dict[str, PlatformError] = {}
            for action in batch:
                try:
                    files[action.name] = self._file(action)
                except PlatformError as error:
                    failures[action.name] = error
            hidden = [each for action in batch for each in credentials_in((), action.definition)]
            with write_under_way():
                failures |= self._import(files, hidden) if files else {}
                unsettled = any(name not in failures or isinstance(failures[name], Unavailable) for name in files)
                stored = self.export().tools if unsettled else {}
        return [_outcome(action, stored.get(action.name), failures.get(action.name)) for action in batch]

    def delete_tool(self, tool: RemoteTool) -> None:
        assert self.deleter
        self.deleter.delete(tool.name)

    def diagnose(self, *, account_id: str | None, write: bool) -> Diagnosis:
        # Imported here, so that no other command pays for it.
        from controller.targets.kore.doctor import examine

        return examine(self.operations, self.deleter, self.clock, write=write)

    def close(self) -> None:
        self.operations.close()
        if self.deleter:
            self.deleter.close()

    def _file(self, action: Action) -> tuple[str, str]:
        assert action.definition
        name = action.definition["name"]
        if action.remote and action.remote.name != name:
            raise PlatformError("Kore.ai cannot rename a tool; use 'renamedFrom' instead of 'id'")
        path, previous = self._export.files.get(name, (path_of(name), None))
        if previous is None and path in self._export.paths:
            raise PlatformError(f"{path} holds a tool of another name; rename that file in the console")
        text = write_tool(action.definition, previous)
        if len(text.encode(errors="replace")) > MAX_KORE_FILE_BYTES:
            raise PlatformError("its tool file is larger than 1 MB, the platform's limit")
        return path, text

    def _import(self, files: Mapping[str, tuple[str, str]], hidden: Sequence[str]) -> dict[str, PlatformError]:
        """The failures, by tool. No limit on the whole request is published, so one that is too large is halved."""
        try:
            self.operations.import_files(dict(files.values()), hidden)
        except PlatformError as error:
            if not (isinstance(error, Rejected) and error.status == 413 and len(files) > 1):
                return dict.fromkeys(files, error)
            items = list(files.items())
            half = len(items) // 2
            return self._import(dict(items[:half]), hidden) | self._import(dict(items[half:]), hidden)
        return {}


def _outcome(action: Action, stored: RemoteTool | None, failure: PlatformError | None) -> str | PlatformError:
    """What the platform holds afterwards also settles an import whose answer was lost."""
    assert action.definition and action.declared
    if stored is None:
        return failure or UnexpectedAnswer("the import completed, but the next export does not have the tool")
    missing = shortfall(stored, action.definition, action.declared.extra)
    return (failure or missing) if missing else stored.id
