"""Atoms as a `Target`."""

from collections.abc import Mapping, Sequence
from functools import partial

from controller.model.diagnosis import Diagnosis
from controller.model.observed import AgentRow, RemoteAgent, RemoteTool
from controller.model.plan import Action
from controller.targets.atoms.agents import AgentReader
from controller.targets.atoms.library import ToolLibrary
from controller.targets.atoms.publishing import Publisher
from controller.targets.atoms.recent import RecentWrites
from controller.targets.http import Api, Connection
from controller.targets.shapes import need


class AtomsTarget:
    def __init__(self, connection: Connection) -> None:
        self._open_api = partial(Api, connection, {"authorization": f"Bearer {connection.key}"})
        self.api = self._open_api()
        self.library = ToolLibrary(self.api)
        self.agents = AgentReader(self.api)
        self._recent = RecentWrites(connection.clock)

    def list_tools(self) -> Sequence[RemoteTool]:
        return self._recent.added_to(self.library.tools())

    def account_id(self) -> str:
        return need(str, self.agents.user(), "organizationId", of="GET /user")

    def list_secrets(self) -> frozenset[str]:
        return self.library.secrets()

    def list_agents(self, *, archived_too: bool) -> Sequence[AgentRow]:
        active = self.agents.rows(archived=False)
        archived = self.agents.rows(archived=True) if archived_too else []
        # The second listing may hold the active agents as well.
        return list({row.id: row for row in (*archived, *active)}.values())

    def read_agent(self, row: AgentRow, *, every_branch: bool) -> RemoteAgent:
        return self.agents.read(row, every_branch=every_branch)

    def cannot_delete(self) -> str | None:
        return None

    def create_secret(self, name: str, value: str) -> None:
        self.library.create_secret(name, value)

    def batches(self, writes: Sequence[Action]) -> Sequence[Sequence[Action]]:
        return [[action] for action in writes]

    def write_tools(self, batch: Sequence[Action]) -> Sequence[str]:
        (action,) = batch
        assert action.definition and action.declared
        if action.remote:
            tool = self.library.update(action.remote, action.definition, action.declared.extra)
        else:
            tool = self.library.create(action.definition, action.declared.extra)
        self._recent.note(tool.id, tool)
        return [tool.id]

    def rewrite_references(self, action: Action, created: Mapping[str, str], label: str) -> None:
        assert action.agent
        Publisher(self.api, self.agents, self.library, action.agent.row).run(action.edits, created, label)

    def delete_tool(self, tool: RemoteTool) -> None:
        self.library.delete(tool.id, planned=tool)
        self._recent.note(tool.id, None)

    def diagnose(self, *, account_id: str | None, write: bool) -> Diagnosis:
        # Imported here, so that no other command pays for it.
        from controller.targets.atoms.doctor.examination import examine

        return examine(self._open_api, account_id=account_id, write=write)

    def close(self) -> None:
        self.api.close()
