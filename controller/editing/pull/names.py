"""What the parts of a pull tell each other: the tools' names, and the agents that get a manifest."""

import glob
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field

from controller.documents.writing import is_writable
from controller.editing.declared import Written
from controller.editing.pull.merging import PastAgent
from controller.model.desired import Agent
from controller.model.observed import Head
from controller.model.patterns import selects
from controller.planning.library import Library


@dataclass
class ToolNames:
    """The names by which manifests will refer to the remote tools after the pull."""

    library: Library
    by_id: dict[str, str] = field(default_factory=dict)
    renamed: dict[str, str] = field(default_factory=dict)
    pulled: set[str] = field(default_factory=set)
    awaited: Collection[str] = ()  # listed by an agent before any manifest declared them, so yet to be attached
    homes: dict[str, set[str]] = field(default_factory=dict)  # the other environments that know each name
    unfit: dict[str, set[str]] = field(default_factory=dict)  # those whose platform cannot hold a new manifest

    def of(self, reference: str) -> list[str]:
        return [self.by_id[tool.id] for tool in self.library.resolve(reference) if tool.id in self.by_id]

    def is_kept(self, reference: str, keep: Sequence[str], listed: Collection[str]) -> bool:
        names = [self.by_id.get(tool.id, tool.name) for tool in self.library.resolve(reference)]
        return selects(keep, *(name for name in names if name not in listed), exact=reference)

    def keep_entry(self, reference: str, listed: Collection[str]) -> str:
        tools = self.library.resolve(reference)
        name = self.by_id.get(tools[0].id, tools[0].name) if tools else ""
        # A pattern does not count for a name that the list itself gives.
        usable = (
            name.strip()
            and name.isprintable()
            and is_writable(name)
            and name not in listed
            and not name.startswith("!")
        )
        return glob.escape(name) if usable else reference


@dataclass(eq=False)
class AgentTarget:
    """An agent whose manifest the pull may edit or create."""

    agent: Agent  # as declared; for a new manifest, with empty lists
    head: Head | None
    written: Written | None = None
    whole: bool = True  # false if only its references to the pulled tools may change
    only_here: bool = False  # a new manifest that no other environment may get
    moved: dict[str, list[str]] = field(default_factory=dict)  # the inline tools that it gives up, by list
    past: PastAgent | None = None  # None if the platform's side is taken throughout

    @property
    def elsewhere(self) -> tuple[str, ...]:
        return self.written.elsewhere if self.written else ()


@dataclass(frozen=True)
class Wanted:
    """The tools and agents that the user asked for."""

    patterns: Sequence[str] = ()  # with none, all are wanted
    spelt: Collection[str] = ()  # the names that were given in full
    overwritten: Sequence[str] = ()  # the patterns for which the platform's side is taken throughout

    def takes(self, *names: str) -> bool:
        return not self.patterns or selects(self.patterns, *names)

    def overwrites(self, *names: str) -> bool:
        return selects(self.overwritten, *names)

    def brings_back(self, name: str) -> bool:
        """Tell whether a manifest that was removed here is to be written again."""
        return name in self.spelt or self.overwrites(name)
