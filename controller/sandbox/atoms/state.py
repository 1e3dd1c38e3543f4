"""One organization's tools, secrets and agents, and the switches that decide how it behaves.

A config or a tool is never changed in place, so responses may share them. The fields of the dataclasses, in camel
case, are the keys of the stored file.
"""

from collections import Counter, deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from typing import Annotated, Any, TypeVar

from pydantic import BeforeValidator, Field, WrapSerializer

from controller.sandbox.atoms.readings import Readings
from controller.sandbox.protocol import JsonObject, StandIn, typed

# A time that cannot be shown as a date would otherwise fail some later request.
Time = Annotated[float, Field(ge=0, lt=datetime(9999, 1, 1, tzinfo=UTC).timestamp())]
T = TypeVar("T")
# Stored as a list.
ById = Annotated[
    dict[str, T],
    BeforeValidator(lambda rows: {row["id"]: row for row in rows}),
    WrapSerializer(lambda held, dumped: list(dumped(held).values())),
]


@dataclass(frozen=True)
class User:
    id: str
    name: str


KEY_USER = User("6a0000000000000000000001", "Sandbox User")


@dataclass(frozen=True)
class Secret:
    id: str
    name: str
    created_at: Time
    value: Annotated[str, Field(exclude=True)] = field(default="", repr=False)


@dataclass(frozen=True)
class Config:
    prompt: str = ""
    tool_refs: list[str] = field(default_factory=list)
    inline_tools: list[JsonObject] = field(default_factory=list)
    playbooks: JsonObject | None = None
    global_prompt: str = ""
    settings: JsonObject = field(default_factory=dict)
    """Those that were written, without defaults."""

    def each_playbook(self) -> list[JsonObject]:
        return self._entries("playbooks")

    def _entries(self, group: str) -> list[JsonObject]:
        entries = (self.playbooks or {}).get(group)
        return [entry for entry in entries if isinstance(entry, dict)] if isinstance(entries, list) else []

    def with_prompts(self, change: Callable[[str], str], playbook_id: str | None = None) -> "Config":
        """Return the config with every prompt changed, or only that of one playbook."""

        def changed(entry: Any) -> Any:
            if not isinstance(entry, dict):
                return entry
            chosen = isinstance(entry.get("prompt"), str) if playbook_id is None else entry.get("id") == playbook_id
            return entry | {"prompt": change(entry.get("prompt", ""))} if chosen else entry

        playbooks = self.playbooks
        if playbooks and isinstance(playbooks.get("playbooks"), list):
            playbooks = playbooks | {"playbooks": list(map(changed, playbooks["playbooks"]))}
        return replace(self, prompt=self.prompt if playbook_id else change(self.prompt), playbooks=playbooks)

    def references(self) -> set[str]:
        """Return every toolId, _id or name by which this config refers to a library tool."""
        playbooks = self.playbooks or {}
        found = [self.tool_refs, *(playbooks.get(key) for key in _TOP_LEVEL_REFERENCES)]
        for group in ("playbooks", "verifications"):
            for entry in self._entries(group):
                found += [entry.get("toolRefs"), entry.get("triggerToolRefs")]
        return set(_texts(found))


def _read_config(stored: JsonObject) -> JsonObject:
    config = dict(stored)
    settings = typed(config.get("settings", {}), dict)
    typed(settings.get("language", {}), dict)
    if first_message := config.pop("firstMessage"):
        config["settings"] = settings | {"firstMessage": first_message}
    return config


def _write_config(config: Config, dumped: Callable[[Config], JsonObject]) -> JsonObject:
    """Return the stored form, in which the first message has a key of its own, as in files without other settings."""
    stored = dumped(config)
    stored["firstMessage"] = stored["settings"].pop("firstMessage", "")
    return {key: value for key, value in stored.items() if value or key != "settings"}


_TOP_LEVEL_REFERENCES = ("globalToolRefs", "entityListTool", "entityDetailTool")


def _texts(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, list):
        for item in value:
            yield from _texts(item)


@dataclass
class Scan:
    started_at: Time
    ends_at: Time
    failure: str | None
    """The verdict is fixed at the start, so that it does not depend on when someone looks."""
    state: str = "running"
    """running, passed, failed or cancelled."""


@dataclass
class Revision:
    id: str
    config: Annotated[Config, BeforeValidator(_read_config), WrapSerializer(_write_config)]
    author: User
    created_at: Time
    draft_revision: int | None = None
    """Set until the revision is committed."""
    number: int | None = None
    """Set once it is committed."""
    label: str | None = None
    changed_sections: list[str] = field(default_factory=list)
    scan: Scan | None = None


@dataclass
class Draft:
    id: str
    edits: list[Revision] = field(default_factory=list)

    @property
    def latest(self) -> Revision:
        return self.edits[-1]

    @property
    def scan_state(self) -> str | None:
        return self.latest.scan.state if self.latest.scan else None


@dataclass
class Branch:
    id: str
    name: str
    revisions: list[Revision] = field(default_factory=list)
    draft: Draft | None = None
    head_shows_at: Annotated[float, Field(exclude=True)] = 0
    """Until then, answers name the revision before the head."""

    def shown_head(self, now: float) -> Revision:
        return self.revisions[-2] if now < self.head_shows_at else self.head

    @property
    def head(self) -> Revision:
        return self.revisions[-1]

    @property
    def working_config(self) -> Config:
        return (self.draft.latest if self.draft else self.head).config

    def find_revision(self, revision_id: str) -> Revision | None:
        candidates = [*self.revisions, *(self.draft.edits if self.draft else ())]
        return next((revision for revision in reversed(candidates) if revision.id == revision_id), None)


@dataclass
class Agent:
    id: str
    name: str
    workflow_type: str
    created_at: Time
    archived: bool = False
    hidden: bool = False
    """The API key cannot see the agent, but its references still prevent a tool's deletion."""
    branches: ById[Branch] = field(default_factory=dict)
    live_branch_id: str | None = None
    previous_live_revision_id: str | None = None
    details: JsonObject = field(default_factory=dict)
    """The fields, such as `description`, that are in no revision."""

    @property
    def live_branch(self) -> Branch | None:
        return self.branches[self.live_branch_id] if self.live_branch_id else None


class Organization(StandIn):
    def __init__(self, readings: Readings, organization_id: str, clock: Callable[[], float]) -> None:
        super().__init__(clock)
        self.readings = readings
        self.organization_id = organization_id
        self.scan_seconds: float = 0
        self.scan_failure: str | None = None
        self.freeze = False
        self.echo_requests = False
        self.head_lag: float = 10
        self.list_lag: float = 2
        self.tool_page_size = 2

        self.last_serial = 0
        self.tools: dict[str, JsonObject] = {}
        self.secrets: dict[str, Secret] = {}
        self.secret_names: Counter[str] = Counter()
        self.documents: dict[str, str] = {}
        """The names of knowledge bases, by id."""
        self.agents: dict[str, Agent] = {}
        # When each recent write starts to show in a lagging list, and what shows until then.
        self.unlisted_writes: deque[tuple[float, str, JsonObject | None]] = deque()
        # A heap of (end, agent id, branch id).
        self.scan_queue: list[tuple[float, str, str]] = []
        self.references = ReferenceIndex()

    def mark_changed(self) -> None:
        self.change_count += 1

    def new_id(self) -> str:
        self.last_serial += 1
        self.mark_changed()
        return f"6b{self.last_serial:022x}"


class ReferenceIndex:
    """The tools that branch heads and open drafts refer to, so that a delete need not visit every agent."""

    def __init__(self) -> None:
        self._by_branch: dict[str, set[str]] = {}
        self._holders: Counter[str] = Counter()

    def update(self, branch: Branch) -> None:
        held = branch.head.config.references()
        if branch.draft:
            held |= branch.draft.latest.config.references()
        self._holders.subtract(self._by_branch.get(branch.id, ()))
        self._holders.update(held)
        self._by_branch[branch.id] = held

    def __contains__(self, reference: object) -> bool:
        return isinstance(reference, str) and self._holders[reference] > 0
