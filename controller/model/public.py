"""Results with every credential masked: a plan, a diagnosis and a local run. Reports accept nothing else."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

from controller.model.errors import Location, ToolsyncError
from controller.model.frozen import frozen
from controller.model.values import FieldPath

MASK = "(masked)"

Verb = Literal["create", "update", "delete"]

Status = Literal["pending", "blocked", "done", "failed", "skipped"]

Origin = Literal["git", "console", "unknown"]

# What changes: a field's value, a list of tools' names, a prompt, or an agent's setting.
ChangeForm = Literal["value", "names", "prompt", "setting"]


@frozen(slots=True)
class Advice:
    code: str
    message: str
    accepted: bool = False  # by a manifest or by --accept
    # What it is about. `failOn` blocks the changes of these tools, or if there are none, the change of the agent.
    tools: tuple[str, ...] = field(default=(), compare=False, repr=False)
    agent_id: str | None = field(default=None, compare=False, repr=False)
    subject: str = field(default="", compare=False, repr=False)  # the same in two warnings that say the same
    only_warns: bool = field(default=False, compare=False, repr=False)  # whatever `failOn` lists
    # The keys of the actions that are sure to do the harm, which it blocks with no setting.
    harmful: frozenset[str] = field(default=frozenset(), compare=False, repr=False)


CheckStatus = Literal["ok", "warning", "failed", "skipped"]
ReadingValue = str | int | bool


@frozen(slots=True)
class PublicChange:
    path: str
    before: Any
    after: Any
    origin: Origin
    form: ChangeForm = field(default="value", compare=False, repr=False)
    shared_by: str = ""  # for a setting that changes more than the agent's live branch, what else it changes
    # Within one plan, changes whose real values are equal have one number. It tells apart those that are masked alike.
    variant: int = field(default=0, compare=False, repr=False)
    steps: FieldPath = field(default=(), compare=False, repr=False)  # of a setting's path, whose keys may hold dots


@frozen(slots=True)
class RemoteRun:
    """The result of running one test on the platform, once."""

    agent: str
    test: str
    status: str  # passed, failed, cancelled, missing or late
    reason: str  # the vendor's, or else why there is no verdict
    answer: str  # what the agent said
    credits: float | None  # None if the platform does not say

    @property
    def passed(self) -> bool:
        return self.status == "passed"


@frozen(slots=True)
class PublicAction:
    kind: str
    name: str
    action: Verb
    id: str | None
    status: Status
    reason: str | None
    changes: tuple[PublicChange, ...]
    agents: tuple[str, ...]
    origin: Origin
    duplicate: bool
    renamed_from: str | None = None  # on the create of a staged rename
    renamed_to: str | None = None  # on its delete
    blocked_by: tuple[str, ...] = ()  # the codes of the warnings that block it
    test_runs: tuple[RemoteRun, ...] = ()  # those that were made before an agent's write

    @property
    def names(self) -> list[str]:
        """What its subject is or was called."""
        old = (change.before for change in self.changes if change.path == "name")
        return [each for each in (self.name, self.renamed_from, self.renamed_to, *old) if isinstance(each, str)]


@frozen(slots=True)
class Holding:
    """Something that an environment manages, whether or not it changes."""

    kind: str
    name: str
    type: str
    related: tuple[str, ...]  # a tool's agents, or an agent's tools
    awaited: tuple[str, ...] = ()  # the agents whose manifests list a tool that they do not hold yet


@frozen(slots=True)
class CatalogueEntry:
    fields: Mapping[str, Any]
    agents: tuple[str, ...]


@dataclass(frozen=True)
class PublicPlan:
    """A plan, or the result of applying one, with the fields of the JSON plan."""

    environment: str
    digest: str
    actions: tuple[PublicAction, ...]
    warnings: tuple[Advice, ...]
    declared: Mapping[str, int]
    unmanaged: int
    skipped: tuple[str, ...]
    superseded: str | None = None
    version: int = 1
    note: str | None = None  # what is still to do on the platform before callers meet these changes
    only: tuple[str, ...] = ()  # the patterns that narrowed it
    left_out: int = 0  # how many actions of the whole plan they left out

    def statuses(self) -> Counter[Status]:
        return Counter(action.status for action in self.actions)


class PlanChanged(ToolsyncError):
    """The plan is no longer the one that was reviewed, so nothing was written. `plan` is the new one."""

    def __init__(self, message: str, plan: PublicPlan) -> None:
        super().__init__(message)
        self.plan = plan


@frozen()
class Check:
    """Whether one thing that toolsync relies on holds."""

    name: str
    status: CheckStatus
    detail: str


@frozen()
class Reading:
    """Which way the platform goes where its contract is silent."""

    name: str
    value: ReadingValue | None  # None without evidence
    detail: str


@frozen()
class Diagnosis:
    """What `doctor` found. Checks and readings hold only toolsync's own words, so they are safe to share."""

    checks: tuple[Check, ...]
    readings: tuple[Reading, ...]
    leftover_tool: str | None = None  # the throwaway tool's name, if it may still exist
    interrupted: bool = False
    account_id: str | None = None  # that the key belongs to; never part of the report
    leftover_agent: str | None = None  # the throwaway agent's name, if it may still be active

    @property
    def healthy(self) -> bool:
        return not self.interrupted and all(check.status != "failed" for check in self.checks)


@frozen()
class Request:
    method: str
    url: str
    headers: Mapping[str, str]
    body: str | None


@frozen()
class Frame:
    """A line of the user's code."""

    location: Location
    text: str


@frozen()
class Difference:
    subject: str
    expected: Any
    got: Any


@frozen()
class Trial:
    """The result of running a tool locally, once."""

    tool: str
    location: Location
    case: str | None = None
    output: Any = None
    agent: Any = None
    artifacts: Any = None
    logs: tuple[str, ...] = ()
    flooded: bool = False  # the code was stopped for the size of its logs
    error: str | None = None
    error_expected: bool = False  # the error holds the case's `expectError`
    frames: tuple[Frame, ...] = ()  # where the error arose, innermost first
    warnings: tuple[str, ...] = ()
    differences: tuple[Difference, ...] = ()
    memory: Mapping[str, Any] = field(default_factory=dict)
    request: Request | None = None
    status: int | None = None  # of a request that was sent

    @property
    def passed(self) -> bool:
        return (self.error is None or self.error_expected) and not self.differences
