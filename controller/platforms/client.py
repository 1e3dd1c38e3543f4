"""The calls that a platform provides.

A client holds no rule of safety. It reads whole lists or raises, and it sends each write once. The write path in
`controller.reconcile` decides whether it may, and confirms, backs up, retries and reads back.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from typing import NoReturn, Protocol

from controller.http.api import Connection
from controller.model.changes import describe
from controller.model.errors import PlatformError, ToolsyncError, UnexpectedAnswer, some
from controller.model.frozen import frozen
from controller.model.observed import AgentRow, Dependent, Draft, Head, RemoteAgent, RemoteTool
from controller.model.plan import Write
from controller.model.public import Advice, Diagnosis
from controller.model.values import Definition, FieldPath, dotted
from controller.platforms.base import LOOKED_UP


class Store(ABC):
    """One kind of the library, such as the tools or the secrets. Each default is the careful one."""

    batch_size = 1
    """How many items one call of `write` takes."""
    one_at_a_time = False
    """Whether the platform refuses a write while another is under way."""
    creates_overwrite = True
    """Whether a create could replace an item of the same name."""
    may_refuse_twins = False
    """Whether a refused create may only mean that someone else has just made the same item."""
    cannot_delete: str | None = None
    """Why this connection may not delete, if it may not."""
    reads_by_id = False
    """Whether it has `read`, which then has the last word over a list that may be late or leave items out."""
    lists_dependents = False
    """Whether `dependents` asks the platform."""

    @abstractmethod
    def list(self) -> Sequence[RemoteTool]:
        """Return every item. A failed or partial read raises PlatformError, and never passes for a short list."""

    def write(self, batch: Sequence[Write]) -> Sequence[RemoteTool | PlatformError | None]:
        """Create or update these items, and return for each what is now stored, or None if the answer does not say.

        A failure of one item is returned in its place. One of the whole batch is raised.
        """
        raise PlatformError("toolsync only looks this kind up")

    def delete(self, item: RemoteTool) -> None:
        """Raise Blocked if the platform says that the item is in use."""
        raise PlatformError("toolsync never deletes this kind")

    def read(self, item_id: str) -> RemoteTool | None:
        """Return one item as it is now, or None if there is none. Needed only with `reads_by_id`."""
        raise PlatformError("this platform gives this kind only as a list")

    def dependents(self, item: RemoteTool) -> Sequence[Dependent]:
        """Return the item's users, where the platform keeps a list of them. Each one blocks a delete."""
        return ()


class LookUp(Store):
    """A kind that is only listed, so that a link can name one of its items."""

    def __init__(self, kind: str, names: Callable[[], Iterable[tuple[str, str]]]) -> None:
        """`names` gives the id and the name of each item."""
        self._kind, self._names = kind, names

    def list(self) -> Sequence[RemoteTool]:
        return [RemoteTool(LOOKED_UP.shape, key, {"name": name}, kind=self._kind) for key, name in self._names()]


@frozen()
class Revision:
    """What to make of an agent. Its `tool_refs`, `prompts`, `replaceable` tools and `settings` go live at once."""

    intent: Head
    label: str  # for the platform's own history of the agent
    hidden: Sequence[str]  # the credentials in the agent, to pass with each write
    owns: Callable[[Draft], bool]  # tells whether a draft holds nobody else's work, so that it may be discarded
    unmet: Callable[[Definition], Sequence[str]]  # gives the paths at which some settings are not as declared


class Publisher(ABC):
    """Writes one agent. The write path calls `read`, `stage` and `send`, and starts over if an outcome is in doubt."""

    stages = False
    """Whether it writes to a draft, and itself refuses to send one that is not what it staged.

    If not, the write path reads the agent once more just before `send`.
    """

    @abstractmethod
    def read(self, *, once: bool = False) -> RemoteAgent:
        """Return the agent as it is once any earlier write has ended. With `once`, fail rather than wait."""

    def stage(self, revision: Revision) -> None:
        """Prepare the write, without callers meeting it."""
        return

    def abandon(self, error: ToolsyncError) -> NoReturn:
        """Take back what was staged, and raise the error."""
        raise error

    @abstractmethod
    def send(self, revision: Revision) -> Head:
        """Make the revision live on the branch that was read last, and return the head that then serves."""


class Agents(ABC):
    @abstractmethod
    def list(self, *, archived_too: bool) -> Sequence[AgentRow]:
        """Return every agent. It is called after the tools were listed, so it may come from the same answer."""

    @abstractmethod
    def read(self, row: AgentRow, *, every_branch: bool, settings: bool = False) -> RemoteAgent:
        """With `settings`, each head has those. It may have them anyway."""

    def create(self, name: str) -> AgentRow:
        """Make an agent with neither instructions nor tools. Needed only on a platform that `creates_agents`."""
        raise PlatformError("toolsync never creates an agent on this platform")

    def share(self, row: AgentRow) -> None:
        """Let the whole account see an agent, on a platform that shows a new one only to the key's user."""
        return

    def labels(self, agent: RemoteAgent) -> Mapping[str, str]:
        """Return the labels of the live branch's recent revisions by their ids, newest first."""
        return {}

    def revision(self, agent: RemoteAgent, revision_id: str) -> Head:
        """Return one of the revisions that `labels` gave."""
        raise PlatformError("this platform keeps no history of an agent")

    def publisher(self, row: AgentRow, *, settings: bool = False) -> Publisher:
        """Needed only on a platform that declares `writes_agents`."""
        raise PlatformError("toolsync never changes an agent on this platform")


@frozen()
class RunReport:
    """One run of one test, in the vendor's words. Only the status `passed` is a pass, and only `pending` is awaited."""

    test_id: str
    status: str
    reason: str = ""
    answer: str = ""
    credits: float | None = None
    run_id: str = ""


@frozen()
class Invocation:
    """The runs that were started together, and what the platform says that they ran against."""

    runs: tuple[RunReport, ...] = ()
    revision_ids: frozenset[str] = frozenset()
    branch_ids: frozenset[str] = frozenset()
    met_a_draft: bool = False  # or else an override
    is_cancelled: bool = False


class Tester(ABC):
    """Runs the items of the kind `test`. The write path waits, and judges the result."""

    @abstractmethod
    def start(
        self, agent: RemoteAgent, intent: Head | None, tests: Sequence[str], repeat: int, hidden: Sequence[str]
    ) -> str:
        """Start these tests on the agent's branch, with any `intent` in place of its head. Return their id."""

    @abstractmethod
    def look(self, invocation_id: str) -> Invocation: ...

    @abstractmethod
    def cancel(self, invocation_id: str) -> bool:
        """Try once, even after a request to stop, and return whether it worked."""


class Client(ABC):
    """One connection to one account."""

    stores: Mapping[str, Store]
    """One for each of the platform's `kinds`."""
    agents: Agents | None = None
    tester: Tester | None = None

    @abstractmethod
    def __init__(self, connection: Connection, account_id: str | None) -> None: ...

    @abstractmethod
    def account_id(self) -> str:
        """Return the id of the account that the key belongs to."""

    def take_warnings(self) -> Sequence[Advice]:
        """Return the warnings that the platform has given since the last call, with credentials removed."""
        return ()

    @abstractmethod
    def close(self) -> None:
        """Drop idle connections. The client stays usable."""


class Examination(Protocol):
    def __call__(self, connection: Connection, *, account_id: str | None, write: bool) -> Diagnosis:
        """Check an account against what toolsync assumes. A failure is reported in the result, and not raised."""


def not_as_declared(paths: Sequence[str]) -> str:
    """Return the end of a message that names every setting which does not read back."""
    remedy = "the platform may not know a key, rewrite a value or never show it, so correct or remove each"
    return f"it does not hold what is declared in {some(paths, 50)}; {remedy}"


def mismatch(item: RemoteTool, sent: Definition, extra: Collection[FieldPath] = ()) -> UnexpectedAnswer | None:
    """Return an error that names the fields in which the stored item is not what was sent, if there are any."""
    sides = item.definition, item.tool_type.over(sent, item.definition)
    stored, wanted = (item.tool_type.canonical(side, extra) for side in sides)
    if item.tool_type.agree(stored, wanted):
        return None
    fields = some([dotted(change.path) for change in describe(item.tool_type, stored, wanted)])
    cause = "the platform accepted the write, but does not hold what was sent"
    remedy = "change it in the console, or leave it to the platform with 'ignore'"
    return UnexpectedAnswer(f"{cause} in {fields}; {remedy}", public=cause)
