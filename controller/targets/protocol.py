"""What the reconciler asks of a platform. Whatever only plans is given a `Reader`, which cannot write."""

from collections.abc import Mapping, Sequence
from typing import Protocol

from controller.model.diagnosis import Diagnosis
from controller.model.errors import PlatformError
from controller.model.observed import AgentRow, RemoteAgent, RemoteTool
from controller.model.plan import Action


class Reader(Protocol):
    """A failed or partial read raises PlatformError. It never passes for an empty list."""

    def list_tools(self) -> Sequence[RemoteTool]: ...

    def account_id(self) -> str: ...

    def list_secrets(self) -> frozenset[str]: ...

    def list_agents(self, *, archived_too: bool) -> Sequence[AgentRow]: ...

    def read_agent(self, row: AgentRow, *, every_branch: bool) -> RemoteAgent: ...

    def cannot_delete(self) -> str | None:
        """Why this connection may not delete tools, if it may not."""


class Target(Reader, Protocol):
    """A write returns only once the platform has shown its effect."""

    def create_secret(self, name: str, value: str) -> None: ...

    def batches(self, writes: Sequence[Action]) -> Sequence[Sequence[Action]]:
        """Group creates and updates into calls of `write_tools`."""

    def write_tools(self, batch: Sequence[Action]) -> Sequence[str | PlatformError]:
        """For each action, the tool's id or its own failure. A failure of the whole batch is raised."""

    def rewrite_references(self, action: Action, created: Mapping[str, str], label: str) -> None:
        """`created` gives the ids of the tools that this run made, by name."""

    def delete_tool(self, tool: RemoteTool) -> None: ...

    def diagnose(self, *, account_id: str | None, write: bool) -> Diagnosis:
        """Check the account against what toolsync assumes. A failure is a finding, and is not raised."""

    def close(self) -> None:
        """Drop idle connections. The target stays usable."""
