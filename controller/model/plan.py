"""A plan with its real values. Only `PublicPlan` may be shown."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import Any

from controller.model.desired import Definition, FieldPath, Harmless, Tool
from controller.model.observed import Observed, PromptTexts, RemoteAgent, RemoteTool
from controller.model.public import Advice, Kind, Origin, Status, Verb
from controller.model.tool_shape import ToolShape
from controller.model.values import dotted as dotted


@dataclass(frozen=True, slots=True)
class Change:
    path: FieldPath
    before: Any
    after: Any
    origin: Origin = "unknown"


@dataclass(frozen=True, slots=True)
class Attachment:
    name: str
    id: str | None  # None until this plan has created the tool


@dataclass(frozen=True, slots=True)
class ListEdit:
    """A change to one of an agent's lists. It is no whole list, so a reference added since the plan is kept."""

    attach: tuple[Attachment, ...] = ()
    detach: tuple[str, ...] = ()


@dataclass(frozen=True, slots=True)
class Action:
    kind: Kind
    name: str
    verb: Verb
    remote_id: str | None = None
    status: Status = "pending"
    reason: str | None = None
    changes: tuple[Change, ...] = ()
    agents: tuple[str, ...] = ()  # the live agents that it reaches
    needs: tuple[str, ...] = ()  # keys of the actions that must be done first
    origin: Origin = "unknown"
    final: bool = False  # it failed, and would fail again until something changes
    blocked_by: tuple[str, ...] = ()  # the codes of the warnings that block it
    # For a tool:
    declared: Tool | None = None
    remote: RemoteTool | None = None
    definition: Definition | None = None
    copy_of: str | None = None  # for the delete of an exact copy, the id of the tool that stays
    replaces: tuple[RemoteTool, ...] = ()  # the old tools of a create that stands for a rename
    takes_over: RemoteTool | None = None  # for the create of a staged rename, the tool whose fields it inherits
    successor: str | None = None  # for the delete of a staged rename, the new name
    # For a secret:
    made_from: tuple[str, str] | None = None  # the text that goes before a declared secret's value, and its stored name
    # For an agent:
    agent: RemoteAgent | None = None
    edits: Mapping[str, ListEdit] = field(default_factory=dict)
    prompts: Mapping[str, str] = field(default_factory=dict)  # the new texts, by prompt_path()
    declared_prompts: tuple[str, ...] = ()  # the paths of all that its manifest declares, changed or not
    # The inline tools that give way to library tools, by the name of the list that they stand beside.
    inline: Mapping[str, tuple[RemoteTool, ...]] = field(default_factory=dict)

    @property
    def key(self) -> str:
        return action_key(self.kind, self.name, self.remote_id)

    @property
    def previous(self) -> RemoteTool | None:
        """The tool that callers have met so far, also where a staged rename makes a new one."""
        return self.remote or self.takes_over

    @property
    def duplicate(self) -> bool:
        return self.copy_of is not None

    @property
    def tool_type(self) -> ToolShape:
        subject = self.declared or self.remote
        assert subject, "only an action on a tool has a tool type"
        return subject.tool_type

    def block(self, reason: str) -> "Action":
        """Return the action as blocked. One that is blocked already keeps its first reason."""
        return replace(self, status="blocked", reason=reason) if self.status == "pending" else self


def action_key(kind: Kind, name: str, remote_id: str | None = None) -> str:
    return f"{kind} id {remote_id}" if remote_id else f"{kind} name {name}"


@dataclass(frozen=True)
class Plan:
    environment: str
    digest: str
    actions: tuple[Action, ...] = ()
    warnings: tuple[Advice, ...] = ()
    declared: Mapping[Kind, int] = field(default_factory=dict)
    unmanaged: int = 0
    skipped: tuple[str, ...] = ()
    secret_names: frozenset[str] = frozenset()  # known to be names, so safe to show
    harmless: Harmless = field(default_factory=Harmless)
    observed: Observed = field(default_factory=Observed)
    superseded: str | None = None  # says which commit overtook the apply, which then left the rest pending
    note: str | None = None  # what is still to do on the platform before callers meet a write
    only: tuple[str, ...] = ()  # the patterns that narrowed it
    left_out: int = 0  # how many actions of the whole plan they left out


@dataclass(frozen=True, slots=True)
class PastTool:
    tool: Tool
    replaced_at: datetime | None  # when a commit changed or removed it; None if the last commit still has it


# A secret's name, and the scheme and host that a tool sends it to.
Send = tuple[str, str]


@dataclass(frozen=True)
class History:
    """What earlier commits declared for the things that a plan changes, by the key of each action."""

    tools: Mapping[str, Sequence[PastTool]] = field(default_factory=dict)
    references: Mapping[str, frozenset[str]] = field(default_factory=dict)  # every tool name that an agent listed
    prompts: Mapping[str, PromptTexts] = field(default_factory=dict)  # every prompt that an agent was given
    complete: bool = True
    damaged: bool = False  # incomplete because the repository could not be read
    oldest: datetime | None = None  # the time of the last commit that was read
    # Newest first, what all tools sent from each time on. It is read only if a secret is to go to a new host.
    sends: Sequence[tuple[datetime, frozenset[Send]]] = ()
