"""What was read from the platform."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime, timedelta

from controller.model.desired import Definition
from controller.model.tool_shape import ToolShape

# Each parameter's name, its type, and whether it is required.
Signature = frozenset[tuple[str, str, bool]]
ReferenceLists = Mapping[str, tuple[str, ...]]
# Pairs of a prompt_path() and a text. One path can have several.
PromptTexts = frozenset[tuple[str, str]]


@dataclass(frozen=True, slots=True)
class RemoteTool:
    tool_type: ToolShape
    id: str
    definition: Definition
    record_id: str = ""  # a second id, by which playbooks may refer to it
    account_id: str = ""
    created_at: datetime | None = None
    updated_at: datetime | None = None
    text: str = ""  # its file, on a platform that keeps tools as text
    # Where a rename is a create and a delete, the create marks both tools, so that a later run can finish it.
    replaced_by: str | None = None
    is_replacement: bool = False
    # Its place in a list that runs from oldest to newest, on a platform that gives no dates.
    position: int | None = field(default=None, compare=False)
    beside: Definition = field(default_factory=dict)  # what is stored with the definition, which a write sends back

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


@dataclass(frozen=True, slots=True)
class Dependent:
    """An agent, or one branch of it, that the platform itself counts as a user of a tool."""

    agent_id: str
    agent_name: str  # its id, if the key may not see it
    place: str  # as for a Reference
    branch_id: str = ""


@dataclass(frozen=True)
class Head:
    """The revision that serves an agent's calls."""

    revision_id: str
    lists: ReferenceLists
    fixed: tuple[Reference, ...] = ()
    prompt: str = ""  # all of its instructions together, since any of them can name a tool
    prompts: Mapping[str, str] = field(default_factory=dict)  # those that a manifest can declare, by prompt_path()
    unshown: frozenset[str] = frozenset()  # the paths of those that the platform left out, which count as empty
    inline_tools: tuple[RemoteTool, ...] = ()
    # Those of them that a reference can stand in for, by the name of the list that would hold the reference.
    replaceable: Mapping[str, tuple[RemoteTool, ...]] = field(default_factory=dict)
    signatures: Mapping[str, Signature] = field(default_factory=dict)  # where an agent repeats those of its tools
    # An outline comes from the revision cache. It may lack prompts, and has only the names of its inline tools.
    is_outline: bool = False
    outlined_secrets: frozenset[str] = frozenset()  # the vault's secrets that an outline's inline tools name


@dataclass(frozen=True)
class Draft:
    """Unpublished edits on the live branch."""

    lists: ReferenceLists
    in_scope: bool  # it differs from the head in nothing but its lists, `prompts` and `removed`
    own: bool  # every edit is by the key's user
    publishing: bool = False
    editors: tuple[str, ...] = ()
    fixed: tuple[Reference, ...] = ()
    prompts: PromptTexts = frozenset()  # those that are not the head's, including any that a later edit wrote over
    committed: PromptTexts = frozenset()  # those of them that a commit declared; toolsync fills this in from Git
    removed: frozenset[tuple[str, str]] = frozenset()  # the list and name of each replaceable tool that it lacks


@dataclass(frozen=True, slots=True)
class AgentRow:
    """An agent as a listing shows it."""

    id: str
    name: str
    workflow: str = ""  # the platform's word for this kind of agent
    archived: bool = False
    active_revision_id: str | None = None
    unmanageable: str | None = None  # why toolsync cannot write this agent


@dataclass(frozen=True)
class RemoteAgent:
    row: AgentRow
    head: Head | None = None
    draft: Draft | None = None
    elsewhere: tuple[Reference, ...] = ()  # on branches that are not live
    branch_id: str = ""  # of its head, where a Dependent can name a branch
    obstacle: str | None = None  # why it cannot be written now, which matters only if it has to be
    also_live: tuple[Head, ...] = ()  # the other branches that take calls; with any, there is an obstacle


@dataclass(frozen=True)
class Observed:
    tools: tuple[RemoteTool, ...] = ()
    secrets: frozenset[str] = frozenset()
    agent_rows: tuple[AgentRow, ...] = ()
    agents: Mapping[str, RemoteAgent] = field(default_factory=dict)  # by id; only those that the plan needs
    cannot_delete: str | None = None  # why this connection may not delete tools
    clock_lead: timedelta = field(default=timedelta(), compare=False)  # of the platform's clock over this machine's
    repeated_secrets: frozenset[str] = frozenset()  # the names that several secrets have
