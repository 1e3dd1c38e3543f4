"""What an organization holds. A config or a tool is never changed in place, so answers may share them."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from controller.sandbox.wire import JsonObject


@dataclass(frozen=True)
class User:
    id: str
    name: str


@dataclass(frozen=True)
class Secret:
    id: str
    name: str
    created_at: float
    value: str = field(default="", repr=False)


@dataclass(frozen=True)
class Config:
    prompt: str = ""
    tool_refs: list[str] = field(default_factory=list)
    inline_tools: list[JsonObject] = field(default_factory=list)
    playbooks: JsonObject | None = None
    global_prompt: str = ""
    first_message: str = ""

    def references(self) -> set[str]:
        """Every toolId, _id or name by which this config holds a library tool."""
        playbooks = self.playbooks or {}
        found = [self.tool_refs, *(playbooks.get(key) for key in _TOP_LEVEL_REFERENCES)]
        for group in ("playbooks", "verifications"):
            entries = playbooks.get(group)
            for entry in entries if isinstance(entries, list) else ():
                if isinstance(entry, dict):
                    found += [entry.get("toolRefs"), entry.get("triggerToolRefs")]
        return set(_texts(found))


_TOP_LEVEL_REFERENCES = ("globalToolRefs", "entityListTool", "entityDetailTool")


def _texts(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, list):
        for item in value:
            yield from _texts(item)


@dataclass
class Scan:
    started_at: float
    ends_at: float
    failure: str | None
    """The verdict is fixed at the start, so that it does not depend on when someone looks."""
    state: str = "running"
    """running, passed, failed or cancelled."""


@dataclass
class Revision:
    id: str
    config: Config
    author: User
    created_at: float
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
    created_at: float
    archived: bool = False
    hidden: bool = False
    """The key cannot see it, though its references count."""
    branches: dict[str, Branch] = field(default_factory=dict)
    live_branch_id: str | None = None
    previous_live_revision_id: str | None = None

    @property
    def live_branch(self) -> Branch | None:
        return self.branches[self.live_branch_id] if self.live_branch_id else None
