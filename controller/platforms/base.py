"""What a platform provides: the `Platform` that declares its facts, and the `Client` that makes its calls.

A client holds no rule of safety. It reads whole lists or raises, and it sends each write once. The shared write path in
`controller.reconcile.writes` confirms, backs up, retries and reads back.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar, Literal, Protocol

from controller.documents.files import Document
from controller.documents.schema import Section
from controller.model.desired import Definition, Environment, FieldPath, Tool
from controller.model.errors import PlatformError, Problem, UnexpectedAnswer, some
from controller.model.observed import AgentRow, Dependent, Draft, Head, RemoteAgent, RemoteTool
from controller.model.plan import Action, dotted
from controller.model.public import Advice, Diagnosis
from controller.planning.changes import describe
from controller.planning.library import Reach
from controller.platforms.files import Index, Wrapper
from controller.tool_types.base import ToolType

if TYPE_CHECKING:
    from controller.http.api import Connection


class Tools(Protocol):
    """The tool library."""

    batch_size: int
    """How many tools one call of `write` takes."""
    one_at_a_time: bool
    """Whether the platform refuses a write while another is under way."""
    cannot_delete: str | None
    """Why this connection may not delete tools, if it may not."""
    reads_by_id: bool = False
    """Whether it has `read`, which then has the last word over a list that may be late or leave tools out."""
    lists_dependents: bool = False
    """Whether `dependents` asks the platform."""

    def list(self) -> Sequence[RemoteTool]:
        """Return every tool. A failed or partial read raises PlatformError, and never passes for a short list."""

    def write(self, batch: Sequence[Action]) -> Sequence[RemoteTool | PlatformError | None]:
        """Create or update these tools, and return for each what is now stored, or None if the answer does not say.

        A failure of one tool is returned in its place. One of the whole batch is raised.
        """

    def delete(self, tool: RemoteTool) -> None:
        """Raise Blocked if the platform says that the tool is in use."""

    def read(self, tool_id: str) -> RemoteTool | None:
        """Return one tool as it is now, or None if there is none. Needed only with `reads_by_id`."""
        raise PlatformError("this platform gives its tools only as a list")

    def dependents(self, tool: RemoteTool) -> Sequence[Dependent]:
        """Return the tool's users, where the platform keeps a list of them. Each one blocks a delete."""
        return ()


class AgentChange(Protocol):
    """The change to one agent, with the checks that its publisher must make."""

    label: str
    """For the platform's own history of the agent."""

    hidden: Sequence[str]
    """The credentials in the agent's prompts and inline tools, to pass with each write."""

    def intent(self, head: Head, draft: Callable[[], Draft | None]) -> Head | None:
        """Given the agent as it is now, return what it is to become, or None if it is that. Raises Blocked.

        Publish the result's `lists`, and whichever of its `prompts` and `replaceable` tools differ, all at once.
        """

    def owns(self, draft: Draft) -> bool:
        """Tell whether a draft holds nobody else's work, so that it may be discarded."""

    def confirm(self) -> None:
        """Raise if the change must not go live any more. Call it as late as possible before the write that does."""


class Publisher(Protocol):
    """Writes one agent."""

    def attempt(self, change: AgentChange) -> Head:
        """Read the agent, write the change once, and return the head that is then live.

        After Deferred or UnknownOutcome it is called again, so it starts by reading.
        """


# Given a key that names one immutable revision, a way to read it, and whether it is live, it returns the revision.
Recall = Callable[[str, Callable[[], Head], bool], Head]


class Agents(Protocol):
    def list(self, *, archived_too: bool) -> Sequence[AgentRow]:
        """Return every agent. It is called after `Tools.list`, so it may come from the same answer."""

    def read(self, row: AgentRow, *, every_branch: bool) -> RemoteAgent: ...

    def read_recalling(self, row: AgentRow, recall: Recall) -> RemoteAgent:
        """Read every branch, and get through `recall` each revision that can never change."""
        return self.read(row, every_branch=True)

    def publisher(self, row: AgentRow) -> Publisher:
        """Needed only on a platform that declares `writes_agents`."""
        raise PlatformError("toolsync never changes an agent on this platform")


class Secrets(Protocol):
    """The vault. Values can be written, and never read."""

    def list(self) -> frozenset[str]: ...

    def create(self, name: str, value: str) -> bool:
        """Return whether the answer shows the new secret."""

    def repeated(self) -> frozenset[str]:
        """Return the names that several secrets had in the last listing."""
        return frozenset()


class Client(ABC):
    """One connection to one account."""

    tools: Tools
    agents: Agents | None = None
    secrets: Secrets | None = None

    @abstractmethod
    def account_id(self) -> str:
        """Return the id of the account that the key belongs to."""

    @abstractmethod
    def diagnose(self, *, account_id: str | None, write: bool) -> Diagnosis:
        """Check the account against what toolsync assumes. A failure is reported in the result, and not raised."""

    def take_warnings(self) -> Sequence[Advice]:
        """Return the warnings that the platform has given since the last call, with credentials removed."""
        return ()

    @abstractmethod
    def close(self) -> None:
        """Drop idle connections. The client stays usable."""


@dataclass(frozen=True)
class Translation:
    """A portable tool in a platform's own terms."""

    manifest: Definition
    """The vendor's fields, as a manifest of one of the platform's `tool_types` would give them."""
    ignore: Mapping[str, tuple[str, ...]]
    """For each entry of `ignore`, the entries that mean the same, with the one that holds the value first."""


class Platform(ABC):
    """The facts about one vendor. Each default is the careful one: what is not declared is not done."""

    name: ClassVar[str]
    """The value of `target` in toolsync.yaml."""
    title: ClassVar[str]
    base_url: ClassVar[str]
    variable_prefix: ClassVar[str]
    """The key is read from <prefix>API_KEY, and another address from <prefix>BASE_URL."""
    rate_limit: ClassVar[float] = 1
    rate_note: ClassVar[str | None] = None
    """What the vendor allows, for the comment that `init` writes beside `rateLimit`."""
    tool_types: ClassVar[Mapping[str, ToolType]]
    translates: ClassVar[frozenset[str]] = frozenset()
    """The portable types that `translate` takes. Their manifests may have a block named after this platform."""
    secret_forms: ClassVar[Mapping[str, str]] = {}
    """Secrets that are made from a declared one: by the suffix of the name, the text that goes before the value."""

    settings: ClassVar[type[Section]] = Section
    """The keys that it adds to an environment."""
    account_setting: ClassVar[str]
    """Which of those keys names the account."""
    needs_account_id: ClassVar[bool] = False
    account_permission: ClassVar[str | None] = None
    """What a key needs before `Client.account_id` answers, where not every key has it."""

    renames_in_place: ClassVar[bool] = False
    writes_agents: ClassVar[bool] = False
    writes_prompts: ClassVar[bool] = False
    lacks_playbooks: ClassVar[bool] = False
    """Whether no agent there can have any, so that a manifest which counts on them is refused before any request."""
    holds_secrets: ClassVar[bool] = False
    creates_overwrite: ClassVar[bool] = True
    """Whether a create could replace a tool of the same name."""
    refuses_deletes_in_use: ClassVar[bool] = False
    """Whether it refuses to delete a tool that an agent uses. If not, every agent is read again before a delete."""

    most_prompt_characters: ClassVar[int | None] = None
    most_playbook_characters: ClassVar[int | None] = None
    """The longest prompt that it takes for an agent, and for a playbook, where it has published a limit."""

    write_note: ClassVar[str | None] = None
    """What is still to do before callers meet a write, if anything. Every plan and result with a write says it."""

    wrappers: ClassVar[tuple[Wrapper, ...]] = ()
    """What the vendor puts around a definition that a user may paste into a manifest, the outermost first."""
    indexes: ClassVar[tuple[Index, ...]] = ()
    """The files of the vendor's CLI that may stand among the manifests and declare nothing."""
    export_title: ClassVar[str] = "a platform's export"
    """What to call a file that `exported_tools` knows."""
    export_keys: ClassVar[frozenset[str]] = frozenset()
    """Keys that only such a file has, by which it is known even when it is too large to parse."""

    example_type: ClassVar[Literal["api_call", "code_tool"] | None] = None
    """The type of the example tool that `init` writes."""
    stand_in: ClassVar[str | None] = None
    """Its stand-in for the sandbox, as `module:Class`."""

    @abstractmethod
    def open(self, connection: "Connection", environment: Environment) -> Client:
        """Return a client. Import it in here, so that a command which only reads manifests does not pay for it."""

    def translate(self, tool: Tool, written: Document, problems: list[Problem]) -> Translation:
        """Return a portable tool in the vendor's terms. Needed only on a platform that declares `translates`.

        Add an error to `problems` for what cannot be translated faithfully, and `not-carried-over` for what is lost.
        """
        raise NotImplementedError

    def portable(self, manifest: Definition, like: Mapping[str, Any]) -> Definition | None:
        """Return the portable manifest nearest to one of the platform's own types, if it translates portable tools.

        `like` is the manifest that the tool has so far, if any, for the names that the platform does not keep.
        The result need not be exact: `pull` writes only what translates back to the remote tool.
        """
        return None

    def exported_tools(self, data: Any) -> Sequence[Definition] | None:
        """Return the definitions in a file that this platform wrote, for `import`, or None if it is no such file."""
        return None

    def advise(self, tools: Sequence[Tool], actions: Sequence[Action], reach: Reach) -> Iterable[Advice]:
        """Return the warnings about a plan that only this platform has."""
        return ()

    @classmethod
    def type_of(cls, definition: Definition) -> ToolType:
        """Return the type of a remote tool. One that the platform has not declared is masked and never written."""
        name = str(definition.get("type") or "")
        return cls.tool_types.get(name) or ToolType(name)


def mismatch(tool: RemoteTool, sent: Definition, extra: Collection[FieldPath] = ()) -> UnexpectedAnswer | None:
    """Return an error that names the fields in which the stored tool is not what was sent, if there are any."""
    stored, wanted = (tool.tool_type.canonical(side, extra) for side in (tool.definition, sent))
    if tool.tool_type.agree(stored, wanted):
        return None
    fields = some([dotted(change.path) for change in describe(tool.tool_type, stored, wanted)])
    cause = "the platform accepted the write, but does not hold what was sent"
    remedy = "change it in the console, or leave it to the platform with 'ignore'"
    return UnexpectedAnswer(f"{cause} in {fields}; {remedy}", public=cause)
