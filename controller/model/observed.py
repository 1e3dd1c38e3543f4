"""What was read from the platform."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime

from controller.model.desired import Definition

# Each parameter's name, its type, and whether it is required.
Signature = frozenset[tuple[str, str, bool]]
ReferenceLists = Mapping[str, tuple[str, ...]]


@dataclass(frozen=True, slots=True)
class RemoteTool:
    id: str
    definition: Definition
    record_id: str = ""  # a second id, by which playbooks may refer to it
    account_id: str = ""
    created_at: datetime | None = None
    updated_at: datetime | None = None

    @property
    def name(self) -> str:
        return str(self.definition.get("name") or "")

    @property
    def type(self) -> str:
        return str(self.definition.get("type") or "")


@dataclass(frozen=True, slots=True)
class Reference:
    """A mention of a tool that toolsync never rewrites."""

    target: str  # a tool's id, record id or name
    place: str  # completes "agent X uses it in …"


@dataclass(frozen=True)
class Head:
    """The revision that serves an agent's calls."""

    revision_id: str
    lists: ReferenceLists
    fixed: tuple[Reference, ...] = ()
    prompt: str = ""
    inline_tools: tuple[Definition, ...] = ()
    signatures: Mapping[str, Signature] = field(default_factory=dict)  # as a Kore.ai agent repeats them


@dataclass(frozen=True)
class Draft:
    """Unpublished edits on the live branch."""

    lists: ReferenceLists
    references_only: bool
    own: bool  # every edit is by the key's user
    publishing: bool = False
    editors: tuple[str, ...] = ()
    fixed: tuple[Reference, ...] = ()


@dataclass(frozen=True, slots=True)
class AgentRow:
    """An agent as a listing shows it."""

    id: str
    name: str
    workflow: str = "single_prompt"
    archived: bool = False
    active_revision_id: str | None = None


@dataclass(frozen=True)
class RemoteAgent:
    row: AgentRow
    head: Head | None = None
    draft: Draft | None = None
    elsewhere: tuple[Reference, ...] = ()  # on branches that are not live


@dataclass(frozen=True)
class Observed:
    tools: tuple[RemoteTool, ...] = ()
    secrets: frozenset[str] = frozenset()
    agent_rows: tuple[AgentRow, ...] = ()
    agents: Mapping[str, RemoteAgent] = field(default_factory=dict)  # by id; only those that the plan needs
    cannot_delete: str | None = None  # why this connection may not delete tools
