"""What `list`, `log` and `diff` report, with every credential masked."""

from dataclasses import dataclass
from datetime import datetime
from typing import Literal

from controller.model.public import PublicChange, Verb

State = Verb | Literal["in-sync", "blocked", "external", "duplicate", "unmanaged", "skipped"]


@dataclass(frozen=True, slots=True)
class ListedTool:
    name: str
    type: str
    state: State
    id: str | None = None  # None if the platform does not have it
    agents: tuple[str, ...] = ()  # those whose calls can reach it now
    other_uses: tuple[tuple[str, str], ...] = ()  # an agent and a place that takes no calls, such as a draft
    detail: str | None = None


@dataclass(frozen=True, slots=True)
class Disparity:
    """How one tool, agent or secret differs between two environments."""

    kind: str
    name: str
    only_in: str | None = None
    changes: tuple[PublicChange, ...] = ()


@dataclass(frozen=True, slots=True)
class Authorship:
    commit: str
    date: datetime
    author: str
    subject: str


@dataclass(frozen=True, slots=True)
class LogEntry:
    """What one commit did to a tool or an agent. It is "present" where a shallow history starts with it there."""

    authorship: Authorship
    kind: str
    name: str
    action: Verb | Literal["present", "invalid"]
    changes: tuple[PublicChange, ...] = ()
