"""What was read from the platform."""

from collections.abc import Iterable, Mapping
from dataclasses import field
from datetime import datetime, timedelta

from controller.model.desired import MAIN_LIST, prompt_path, same_prompt
from controller.model.frozen import frozen
from controller.model.tool_shape import ToolShape
from controller.model.values import Definition, differing_paths, dotted

# Each parameter's name, its type, and whether it is required.
Signature = frozenset[tuple[str, str, bool]]
ReferenceLists = Mapping[str, tuple[str, ...]]
# Pairs of a prompt_path() and a text. One path can have several.
PromptTexts = frozenset[tuple[str, str]]
INLINE_TOOLS = "inlineTools"


@frozen(slots=True)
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
    stored_with: Definition = field(default_factory=dict)  # what a write sends back beside the definition
    kind: str = "tool"
    is_brief: bool = False  # its list gave only its name and type, so the rest takes a `Store.read`

    @property
    def name(self) -> str:
        return str(self.definition.get("name") or "")

    @property
    def type(self) -> str:
        return str(self.definition.get("type") or "")


@frozen(slots=True)
class Reference:
    """A mention of a tool that toolsync never rewrites."""

    target: str  # a tool's id, record id or name
    place: str  # completes "agent X uses it in …"


@frozen(slots=True)
class Dependent:
    """An agent, or one branch of it, that the platform itself counts as a user of a tool."""

    agent_id: str
    agent_name: str  # its id, if the key may not see it
    place: str  # as for a Reference
    branch_id: str = ""


@frozen(slots=True)
class Scope:
    """Where one route of an agent gets its instructions and its tools."""

    place: str = "the prompt"  # completes "… of agent X"
    prompts: tuple[str, ...] = ()  # by prompt_path()
    text: str = ""  # instructions that no manifest declares as a prompt
    inherited: tuple[str, ...] = ()  # the prompts that it reads, though they were written for another route
    lists: tuple[str, ...] = (MAIN_LIST,)
    read_only_refs: tuple[str, ...] = ()  # its references that are in no list
    is_overview: bool = False  # it speaks of other routes' tools, and calls none itself
    inline_tools: tuple[RemoteTool, ...] = ()  # those that only this route has, and no reference can stand in for


@frozen(slots=True)
class UsedVariables:
    """The {{variables}} of an agent's settings, its prompts and its library tools aside."""

    used: frozenset[str] = frozenset()
    assigned: frozenset[str] = frozenset()
    with_placeholder: frozenset[str] = frozenset()


@frozen()
class Head:
    """The revision that serves an agent's calls."""

    revision_id: str
    tool_refs: ReferenceLists
    read_only_refs: tuple[Reference, ...] = ()
    prompts: Mapping[str, str] = field(default_factory=dict)  # those that a manifest can declare, by prompt_path()
    unshown: frozenset[str] = frozenset()  # the paths of those that the platform left out, which count as empty
    # The inline tools that a reference can stand in for, by the name of the list that would hold the reference.
    replaceable: Mapping[str, tuple[RemoteTool, ...]] = field(default_factory=dict)
    built_in: tuple[RemoteTool, ...] = ()  # the inline tools that every route has, and no reference can stand in for
    scopes: tuple[Scope, ...] = ()  # with none, each list and its prompt make a route
    variables: UsedVariables = field(default_factory=UsedVariables)
    signatures: Mapping[str, Signature] = field(default_factory=dict)  # where an agent repeats those of its tools
    settings: Definition = field(default_factory=dict)  # in the form of a manifest's block; empty if they were not read
    unwritable: Mapping[str, str] = field(default_factory=dict)  # the settings that this branch cannot change, with why
    stored_with: Definition = field(default_factory=dict)  # what a write sends back beside the parts above
    branch: str = field(default="", compare=False)  # its name, where several take calls

    @property
    def instructions(self) -> list[str]:
        return list(filter(None, [*self.prompts.values(), *(scope.text for scope in self.scopes)]))

    @property
    def inline_tools(self) -> list[RemoteTool]:
        groups = (*self.replaceable.values(), self.built_in, *(scope.inline_tools for scope in self.scopes))
        return [tool for tools in groups for tool in tools]

    @property
    def targets(self) -> list[str]:
        """Every reference that it holds."""
        return [
            *(each for held in self.tool_refs.values() for each in held),
            *(each.target for each in self.read_only_refs),
        ]

    @property
    def is_bare(self) -> bool:
        """Whether it has neither instructions nor tools, as when it has just been created."""
        return not (any(map(str.strip, self.instructions)) or self.targets)

    def every_scope(self) -> Iterable[Scope]:
        fixed = tuple(each.target for each in self.read_only_refs)
        return self.scopes or [
            Scope(f"the {prompt_path(name)}", (prompt_path(name),), lists=(MAIN_LIST, name), read_only_refs=fixed)
            for name in self.tool_refs or [MAIN_LIST]
        ]

    def differences(self, other: "Head") -> list[str]:
        """Return the parts that toolsync writes in which two heads differ."""
        parts = [] if same_lists(self.tool_refs, other.tool_refs) else [MAIN_LIST]
        for path in sorted({*self.prompts, *other.prompts}):
            if not same_prompt(self.prompts.get(path, ""), other.prompts.get(path, "")):
                parts.append(path)
        if inline_names(self.replaceable) != inline_names(other.replaceable):
            parts.append(INLINE_TOOLS)
        return [*parts, *map(dotted, differing_paths(self.settings, other.settings))]


def same_lists(left: ReferenceLists, right: ReferenceLists) -> bool:
    return all(set(left.get(name, ())) == set(right.get(name, ())) for name in {*left, *right})


def inline_names(tools: Mapping[str, Iterable[RemoteTool]]) -> frozenset[tuple[str, str]]:
    return frozenset((name, tool.name) for name, held in tools.items() for tool in held)


@frozen()
class Draft:
    """Unpublished edits on the live branch."""

    tool_refs: ReferenceLists
    in_scope: bool  # it differs from the head only in its references, `prompts`, `removed` and `settings`
    own: bool  # every edit is by the key's user
    publishing: bool = False
    editors: tuple[str, ...] = ()
    read_only_refs: tuple[Reference, ...] = ()
    prompts: PromptTexts = frozenset()  # those that are not the head's, including any that a later edit wrote over
    committed: PromptTexts = frozenset()  # those of them that a commit declared; toolsync fills this in from Git
    removed: frozenset[tuple[str, str]] = frozenset()  # the list and name of each replaceable tool that it lacks
    settings: Definition | None = None  # where they are not the head's


@frozen(slots=True)
class AgentRow:
    """An agent as a listing shows it."""

    id: str
    name: str
    workflow: str = ""  # the platform's word for this kind of agent
    archived: bool = False
    change_mark: str | None = None  # differs once the agent has changed, as its live revision's id or a date does
    unmanageable: str | None = None  # why toolsync cannot write this agent


@frozen()
class RemoteAgent:
    row: AgentRow
    head: Head | None = None
    draft: Draft | None = None
    elsewhere: tuple[Reference, ...] = ()  # on branches that are not live
    branch_id: str = ""  # of its head
    obstacle: str | None = None  # why it cannot be written now, which matters only if it has to be
    also_live: tuple[Head, ...] = ()  # the other branches that take calls; with any, there is an obstacle
    follows_mark: bool = True  # whether its row's `change_mark` would show a change of these heads

    @property
    def heads(self) -> tuple[Head, ...]:
        """The head of every branch that takes calls."""
        return (self.head, *self.also_live) if self.head else ()

    @property
    def is_publishing(self) -> bool:
        return bool(self.draft and self.draft.publishing)


@frozen()
class Observed:
    library: Mapping[str, tuple[RemoteTool, ...]] = field(default_factory=dict)  # by kind; only those that were read
    agent_rows: tuple[AgentRow, ...] = ()
    agents: Mapping[str, RemoteAgent] = field(default_factory=dict)  # by id; only those that the plan needs
    cannot_delete: str | None = None  # why this connection may not delete tools
    clock_lead: timedelta = field(default=timedelta(), compare=False)  # of the platform's clock over this machine's

    @property
    def tools(self) -> tuple[RemoteTool, ...]:
        return self.library.get("tool", ())

    @property
    def secrets(self) -> frozenset[str]:
        return frozenset(secret.name for secret in self.library.get("secret", ()))

    @property
    def inline_tools(self) -> list[RemoteTool]:
        return [tool for agent in self.agents.values() for head in agent.heads for tool in head.inline_tools]
