"""A plan with every credential masked: the only form that reports accept."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from controller.model.plan import Advice, Kind, Origin, Status, Verb

__all__ = ["MASK", "Advice", "CatalogueEntry", "Holding", "PublicAction", "PublicChange", "PublicPlan", "Verb"]

MASK = "(masked)"


@dataclass(frozen=True, slots=True)
class PublicChange:
    path: str
    before: Any
    after: Any
    origin: Origin


@dataclass(frozen=True, slots=True)
class PublicAction:
    kind: Kind
    name: str
    verb: Verb
    remote_id: str | None
    status: Status
    reason: str | None
    changes: tuple[PublicChange, ...]
    agents: tuple[str, ...]
    origin: Origin
    duplicate: bool


@dataclass(frozen=True, slots=True)
class Holding:
    """Something that an environment manages, whether or not it changes."""

    kind: Kind
    name: str
    type: str
    related: tuple[str, ...]  # a tool's agents, or an agent's tools


@dataclass(frozen=True, slots=True)
class CatalogueEntry:
    fields: Mapping[str, Any]
    agents: tuple[str, ...]


@dataclass(frozen=True)
class PublicPlan:
    environment: str
    digest: str
    actions: tuple[PublicAction, ...]
    warnings: tuple[Advice, ...]
    declared: Mapping[Kind, int]
    unmanaged: int
    skipped: tuple[str, ...]

    def statuses(self) -> Counter[Status]:
        return Counter(action.status for action in self.actions)
