"""What `list`, `log`, `history` and `diff` report, with every credential masked."""

from datetime import datetime
from typing import Literal

from controller.model.frozen import frozen
from controller.model.public import PublicAction, PublicChange, Verb

State = Verb | Literal["in-sync", "blocked", "external", "duplicate", "unmanaged", "skipped"]


@frozen(slots=True)
class ListedTool:
    name: str
    type: str
    state: State
    id: str | None = None  # None if the platform does not have it
    agents: tuple[str, ...] = ()  # those whose calls can reach it now
    other_uses: tuple[tuple[str, str], ...] = ()  # an agent and a place that takes no calls, such as a draft
    detail: str | None = None


@frozen(slots=True)
class Disparity:
    """How one tool, agent or secret differs between two environments."""

    kind: str
    name: str
    only_in: str | None = None
    changes: tuple[PublicChange, ...] = ()


@frozen(slots=True)
class Authorship:
    commit: str
    date: datetime
    author: str
    subject: str


@frozen(slots=True)
class LogEntry:
    """What one commit did to a tool or an agent. It is "present" where a shallow history starts with it there."""

    authorship: Authorship
    kind: str
    name: str
    action: Verb | Literal["present", "invalid"]
    changes: tuple[PublicChange, ...] = ()


@frozen(slots=True)
class Deployment:
    """One apply in the record of deploys. Its fields' names, and those of its actions, are a stored format."""

    time: datetime
    environment: str
    actions: tuple[PublicAction, ...]
    commit: str | None = None
    subject: str | None = None
    author: str | None = None
    uncommitted: bool = False
    finished: bool = False  # if not, the run was killed or is under way, and a pending action may have been written
    left_out: int = 0  # by --only
    cut: bool = False  # some actions' changes were too large to keep
    note: str | None = None

    @property
    def is_whole(self) -> bool:
        """Whether it left the platform equal to the project."""
        return self.finished and not self.left_out and all(action.status == "done" for action in self.actions)
