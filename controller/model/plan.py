"""A plan with its real values. Only `PublicPlan` may be shown."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import field, replace
from datetime import datetime
from typing import Any, Self, TypeVar

from controller.model.desired import Agent, Tool
from controller.model.frozen import frozen
from controller.model.links import Directory
from controller.model.observed import Head, Observed, RemoteAgent, RemoteTool
from controller.model.public import Advice, ChangeForm, Origin, RemoteRun, Status, Verb
from controller.model.settings import SettingsShape
from controller.model.shapes import Harmless
from controller.model.tool_shape import ToolShape
from controller.model.values import Definition, FieldPath


@frozen(slots=True)
class Change:
    path: FieldPath
    before: Any
    after: Any
    origin: Origin = "unknown"
    form: ChangeForm = "value"


@frozen()
class Action:
    """What every step of a plan has. A subclass adds what the step writes; without one, it can only be blocked."""

    kind: str
    name: str
    verb: Verb
    remote_id: str | None = None
    status: Status = "pending"
    reason: str | None = None
    needs: tuple[str, ...] = ()  # keys of the actions that must be done first
    changes: tuple[Change, ...] = ()
    agents: tuple[str, ...] = ()  # the live agents that it reaches
    origin: Origin = "unknown"
    blocked_by: tuple[str, ...] = ()  # the codes of the warnings that block it
    final: bool = False  # it was tried, and would end alike until something changes
    test_runs: tuple[RemoteRun, ...] = ()

    @property
    def key(self) -> str:
        return action_key(self.kind, self.name, self.remote_id)

    def block(self, reason: str) -> Self:
        """Return the action as blocked. One that is blocked already keeps its first reason."""
        return replace(self, status="blocked", reason=reason) if self.status == "pending" else self

    def after(self, keys: Iterable[str]) -> Self:
        """Return the action, waiting for these others too."""
        needs = tuple(dict.fromkeys([*self.needs, *keys]))
        return self if needs == self.needs else replace(self, needs=needs)


def action_key(kind: str, name: str, remote_id: str | None = None) -> str:
    return f"{kind} id {remote_id}" if remote_id else f"{kind} name {name}"


@frozen(kw_only=True)
class Write(Action):
    """Creates or updates something in the library: a tool, a secret, or an item of another kind."""

    declared: Tool
    definition: Definition = field(default_factory=dict)  # empty where a plan cannot know what is sent
    remote: RemoteTool | None = None
    replaces: tuple[RemoteTool, ...] = ()  # the old tools of a create that stands for a rename
    takes_over: RemoteTool | None = None  # for the create of a staged rename, the tool whose fields it inherits
    directory: Directory | None = None  # for an item that may hold links

    @property
    def previous(self) -> RemoteTool | None:
        """What callers have met so far, also where a staged rename makes a new tool."""
        return self.remote or self.takes_over

    @property
    def tool_type(self) -> ToolShape:
        return self.declared.tool_type


@frozen(kw_only=True)
class Delete(Action):
    remote: RemoteTool
    copy_of: str | None = None  # for an exact copy, the id of the tool that stays
    successor: str | None = None  # for the old tool of a staged rename, the new name


@frozen(slots=True)
class Attachment:
    name: str
    id: str | None  # None until this plan has created the tool
    old_names: tuple[str, ...] = field(default=(), compare=False)
    pinned: str | None = field(default=None, compare=False)  # the id in its manifest

    @property
    def key(self) -> str:
        """The key of the tool's write, if the plan has one."""
        return action_key("tool", self.name, self.id or self.pinned)


@frozen(slots=True)
class ListEdit:
    """A change to one of an agent's lists. It is no whole list, so a reference added since the plan is kept."""

    attach: tuple[Attachment, ...] = ()
    detach: tuple[str, ...] = ()


@frozen(slots=True)
class Swap:
    """How a library tool differs from the inline tool that it replaces."""

    path: FieldPath
    tool_type: ToolShape
    changes: tuple[Change, ...]


@frozen()
class OwnedSettings:
    """What an agent's block declares, changed or not."""

    shape: SettingsShape
    declared: Definition  # with ids for its links
    directory: Directory


@frozen(kw_only=True)
class Publish(Action):
    """Gives an agent one new revision. For a create, `agent` is a bare one whose id is the action's key."""

    manifest: Agent
    agent: RemoteAgent
    head: Head
    edits: Mapping[str, ListEdit] = field(default_factory=dict)
    prompts: Mapping[str, str] = field(default_factory=dict)  # the new texts, by prompt_path()
    # The inline tools that give way to library tools, by the name of the list that they stand beside.
    inline: Mapping[str, tuple[RemoteTool, ...]] = field(default_factory=dict)
    settings: OwnedSettings | None = None
    peers: tuple[str, ...] = ()  # keys of the creates of the agents that it links to, and of theirs in turn
    swaps: tuple[Swap, ...] = ()
    tool_writes: tuple[str, ...] = ()  # keys of the writes of the tools that it will call
    mends: tuple[str, ...] = ()  # keys of the writes that break the agent until this has landed
    tolerated: frozenset[str] = frozenset()  # the codes of the warnings that do not block it
    is_tested: bool = False  # its tests must pass first

    @property
    def setting_changes(self) -> list[Change]:
        """Each path starts with the name of the block."""
        return [change for change in self.changes if change.form == "setting"]

    @property
    def attachments(self) -> list[Attachment]:
        return [each for edit in self.edits.values() for each in edit.attach]


A = TypeVar("A", bound=Action)


def among(actions: Iterable[Action], kind_of_action: type[A]) -> list[A]:
    return [action for action in actions if isinstance(action, kind_of_action)]


@frozen()
class Plan:
    environment: str
    digest: str
    actions: tuple[Action, ...] = ()
    warnings: tuple[Advice, ...] = ()
    declared: Mapping[str, int] = field(default_factory=dict)  # how many of each kind
    unmanaged: int = 0
    skipped: tuple[str, ...] = ()
    secret_names: frozenset[str] = frozenset()  # known to be names, so safe to show
    harmless: Harmless = field(default_factory=Harmless)
    observed: Observed = field(default_factory=Observed)
    manifests: Mapping[str, Agent] = field(default_factory=dict)  # of the declared agents, by each agent's id
    superseded: str | None = None  # says which commit overtook the apply, which then left the rest pending
    note: str | None = None  # what is still to do on the platform before callers meet a write
    only: tuple[str, ...] = ()  # the patterns that narrowed it
    left_out: int = 0  # how many actions of the whole plan they left out


@frozen(slots=True)
class PastTool:
    tool: Tool
    replaced_at: datetime | None  # when a commit changed or removed it; None if the last commit still has it


@frozen()
class Deploy:
    """The last revision that toolsync gave an agent."""

    head: Head
    since: Sequence[Agent]  # the agent's manifests, from the newest back to that of the deployed commit


# A secret's name, and the scheme and host that a tool sends it to.
Send = tuple[str, str]


@frozen()
class History:
    """What earlier commits declared for the things that a plan changes, newest first, by the key of each action."""

    tools: Mapping[str, Sequence[PastTool]] = field(default_factory=dict)
    agents: Mapping[str, Sequence[Agent]] = field(default_factory=dict)
    deploys: Mapping[str, Deploy] = field(default_factory=dict)  # read only where a guard needs it
    complete: bool = True
    damaged: bool = False  # incomplete because the repository could not be read
    oldest: datetime | None = None  # the time of the last commit that was read
    # What all tools sent from each time on. It is read only if a secret is to go to a new host.
    sends: Sequence[tuple[datetime, frozenset[Send]]] = ()
