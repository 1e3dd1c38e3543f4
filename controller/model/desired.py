"""What the manifests declare for one environment."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from controller.model.problems import Location, Problem

# A tool in the vendor's own field names.
Definition = dict[str, Any]

# An agent holds its references in lists. This one is its own; the others are named by playbook_list().
MAIN_LIST = "toolRefs"
NOWHERE = Location("")


def playbook_list(playbook_id: str) -> str:
    return f"playbooks.{playbook_id}"


@dataclass(frozen=True, slots=True)
class Tool:
    definition: Definition
    id: str | None = None
    renamed_from: tuple[str, ...] = ()
    ignore: tuple[str, ...] = ()
    extra: Mapping[str, Any] = field(default_factory=dict)
    tests: tuple[Mapping[str, Any], ...] = ()
    location: Location = NOWHERE
    code_location: Location = NOWHERE  # of a code tool's first line of code

    @property
    def name(self) -> str:
        return str(self.definition["name"])

    @property
    def type(self) -> str:
        return str(self.definition["type"])


@dataclass(frozen=True, slots=True)
class Agent:
    name: str | None
    lists: Mapping[str, tuple[str, ...]]  # tool names; a list that is absent is left alone
    id: str | None = None
    keep: tuple[str, ...] = ()
    location: Location = NOWHERE

    @property
    def label(self) -> str:
        return self.name or self.id or ""


@dataclass(frozen=True, slots=True)
class Secret:
    name: str
    version: int | None = None
    location: Location = NOWHERE

    @property
    def stored_name(self) -> str:
        return self.name if self.version is None else f"{self.name}_V{self.version}"


@dataclass(frozen=True)
class Desired:
    tools: tuple[Tool, ...] = ()
    agents: tuple[Agent, ...] = ()
    secrets: tuple[Secret, ...] = ()
    skipped: tuple[Tool | Agent | Secret, ...] = ()  # declared here, but the target cannot hold them
    warnings: tuple[Problem, ...] = ()
    variables_used: tuple[str, ...] = ()

    @property
    def every_tool(self) -> tuple[Tool, ...]:
        """Whether or not the target can hold it."""
        return (*self.tools, *(item for item in self.skipped if isinstance(item, Tool)))
