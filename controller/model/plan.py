"""A plan with its real values. Only `PublicPlan` may be shown."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Literal

from controller.model.desired import Definition, Tool
from controller.model.observed import Observed, RemoteAgent, RemoteTool

Kind = Literal["tool", "agent", "secret"]
Verb = Literal["create", "update", "delete"]
Status = Literal["pending", "blocked", "done", "failed", "skipped"]
Origin = Literal["git", "console", "unknown"]
FieldPath = tuple[str | int, ...]


def dotted(path: FieldPath) -> str:
    return "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in path).removeprefix(".")


@dataclass(frozen=True, slots=True)
class Change:
    path: FieldPath
    before: Any
    after: Any
    origin: Origin = "unknown"


@dataclass(frozen=True, slots=True)
class Attachment:
    name: str
    id: str | None  # None until this plan has created the tool


@dataclass(frozen=True, slots=True)
class ListEdit:
    """A difference rather than a whole list, so that a reference added since the plan is not dropped unseen."""

    attach: tuple[Attachment, ...] = ()
    detach: tuple[str, ...] = ()


@dataclass(frozen=True, slots=True)
class Action:
    kind: Kind
    name: str
    verb: Verb
    remote_id: str | None = None
    status: Status = "pending"
    reason: str | None = None
    changes: tuple[Change, ...] = ()
    agents: tuple[str, ...] = ()  # the live agents that it reaches
    needs: tuple[str, ...] = ()  # keys of the actions that must be done first
    origin: Origin = "unknown"
    final: bool = False  # it failed, and would fail again until something changes
    # For a tool:
    declared: Tool | None = None
    remote: RemoteTool | None = None
    definition: Definition | None = None
    duplicate: bool = False  # a delete of an exact copy, which loses nothing
    # For an agent:
    agent: RemoteAgent | None = None
    edits: Mapping[str, ListEdit] = field(default_factory=dict)

    @property
    def key(self) -> str:
        return action_key(self.kind, self.name, self.remote_id)

    def block(self, reason: str) -> "Action":
        """The first reason stands."""
        return replace(self, status="blocked", reason=reason) if self.status == "pending" else self


def action_key(kind: Kind, name: str, remote_id: str | None = None) -> str:
    return f"{kind} id {remote_id}" if remote_id else f"{kind} name {name}"


@dataclass(frozen=True, slots=True)
class Advice:
    code: str
    message: str


@dataclass(frozen=True)
class Plan:
    environment: str
    digest: str
    actions: tuple[Action, ...] = ()
    warnings: tuple[Advice, ...] = ()
    declared: Mapping[Kind, int] = field(default_factory=dict)
    unmanaged: int = 0
    skipped: tuple[str, ...] = ()
    secret_names: frozenset[str] = frozenset()  # known to be names, so safe to show
    observed: Observed = field(default_factory=Observed)
