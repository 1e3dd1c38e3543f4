"""What the parts of a pull share: what was asked for, what both sides hold, and the names that tools will have."""

import glob
import re
import shlex
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

from controller.documents.writing import is_writable
from controller.editing.agents import AgentDraft
from controller.editing.declared import Declared, Manifest
from controller.editing.drafts import Drafter
from controller.editing.editor import Editor
from controller.editing.pull.history import Past
from controller.editing.pull.merging import PastAgent
from controller.manifests.blocks import item_kinds
from controller.model.errors import SetupError, did_you_mean, some
from controller.model.frozen import frozen
from controller.model.links import renamed_links
from controller.model.observed import Head, Observed
from controller.model.patterns import selects
from controller.model.public import PublicChange
from controller.planning.library import Library
from controller.platforms import platform_of


@frozen()
class Extent:
    """What a pull takes. With no `patterns`, it takes every tool and agent."""

    patterns: Sequence[str] = ()
    prompts: bool = False  # also those that no manifest declares
    settings: bool = False  # likewise
    inline: bool = False
    secrets_as_vars: bool = False
    overwrite: Sequence[str] = ()  # the patterns for which the platform's side is taken throughout
    spelt: Collection[str] = ()  # the names that were given in full

    def takes(self, *names: str) -> bool:
        return not self.patterns or selects(self.patterns, *names)

    def overwrites(self, *names: str) -> bool:
        return selects(self.overwrite, *names)

    def brings_back(self, name: str) -> bool:
        """Tell whether a manifest that was removed here is to be written again."""
        return name in self.spelt or self.overwrites(name)

    def resolved(self, declared: Declared, observed: Observed) -> "Extent":
        """Return it with each name that exists meaning itself. Raise if a pattern selects nothing of ours."""
        given = [*self.patterns, *self.overwrite] if self.patterns else []
        patterns, overwrite = (_patterns(each, declared, observed) for each in (given, self.overwrite))
        return replace(self, patterns=patterns, overwrite=overwrite, spelt=set(given))


def _patterns(entries: Sequence[str], declared: Declared, observed: Observed) -> list[str]:
    others = [*(row.name for row in observed.agent_rows if not row.archived), *(each.name for each in declared.agents)]
    kinds = item_kinds(platform_of(declared.environment))
    items = [each.name for kind in kinds for each in observed.library.get(kind, ())]
    others += [*items, *(each.name for each in declared.items)]
    known = dict.fromkeys([*(tool.name for tool in observed.tools), *(each.name for each in declared.tools)])
    ours = [*others, *(name for name in known if not declared.foreign_reason(name))]
    known |= dict.fromkeys(others)
    # A leading "!" of a name goes in a set, with a character that no name holds.
    patterns = [re.sub(r"^!", "[\0!]", glob.escape(each)) if each in known else each for each in entries]
    for name, pattern in zip(entries, patterns, strict=True):
        if pattern.startswith("!") or any(selects([pattern], each) for each in ours):
            continue
        if theirs := next((each for each in known if selects([pattern], each)), None):
            reason = declared.foreign_reason(theirs)
            raise SetupError(f"'{name}' selects only other teams' tools, such as '{theirs}': {reason}")
        remedy = did_you_mean(name, known, "pull without a name to get them all")
        for agent in observed.agents.values():
            if agent.head and any(tool.name == name for tool in agent.head.inline_tools):
                remedy = f"that is an inline tool, so name its agent, '{agent.row.name}', with --inline"
        raise SetupError(f"environment '{declared.environment.name}' has no tool or agent '{name}'; {remedy}")
    if patterns and not any(selects(patterns, each) for each in known):
        raise SetupError(f"{some(entries)} leaves nothing to pull; to take all but some names, start with '*'")
    return patterns


@dataclass
class PulledNames:
    """The names by which manifests will refer to the remote tools after the pull."""

    library: Library
    by_id: dict[str, str] = field(default_factory=dict)
    renamed: dict[str, str] = field(default_factory=dict)
    pulled: set[str] = field(default_factory=set)
    homes: dict[str, set[str]] = field(default_factory=dict)  # the other environments that know each name
    unfit: dict[str, set[str]] = field(default_factory=dict)  # those whose platform cannot hold a new manifest
    pins: dict[str, str] = field(default_factory=dict)  # by remote id, the id as its manifest gives it
    ambiguous: set[str] = field(default_factory=set)  # the names that several pinned tools have
    items: dict[tuple[str, str], str] = field(default_factory=dict)  # `by_id` for the further kinds, by kind and id
    renamed_items: dict[str, dict[str, str]] = field(default_factory=dict)  # `renamed` for them, by kind

    def followed(self, value: Any) -> Any:
        """Return a value in which each link has its new name."""
        for kind, renamed in {"tool": self.renamed, **self.renamed_items}.items():
            value = renamed_links(value, kind, renamed)
        return value

    def add_ids(self, real_others: Collection[str]) -> None:
        """Let agents list each pinned id like a name, but not in another real account, where it means nothing."""
        uses = Counter(self.by_id[remote_id] for remote_id in self.pins)
        self.ambiguous = {name for name, number in uses.items() if number > 1}
        for remote_id, pin in self.pins.items():
            name = self.by_id[remote_id]
            self.homes[pin] = self.homes[name].difference(real_others)
            self.unfit[pin] = self.unfit.get(name, set())
            if name in self.pulled:
                self.pulled.add(pin)

    def of(self, reference: str) -> list[str]:
        """Return what a list may say to mean this reference: names, and then pinned ids."""
        ids = [tool.id for tool in self.library.resolve(reference) if tool.id in self.by_id]
        return [*(self.by_id[each] for each in ids), *(self.pins[each] for each in ids if each in self.pins)]

    def best_of(self, reference: str, elsewhere: Collection[str]) -> list[str]:
        """Return `of` without an ambiguous name, if these environments can all do with the id."""
        entries = self.of(reference)
        exact = [each for each in entries if each not in self.ambiguous]
        return exact if exact and self.homes[exact[0]].issuperset(elsewhere) else entries

    def is_kept(self, reference: str, keep: Sequence[str], listed: Collection[str]) -> bool:
        names = [self.by_id.get(tool.id, tool.name) for tool in self.library.resolve(reference)]
        return selects(keep, *(name for name in names if name not in listed), exact=reference)

    def keep_entry(self, reference: str, listed: Collection[str]) -> str:
        tools = self.library.resolve(reference)
        name = self.by_id.get(tools[0].id, tools[0].name) if tools else ""
        is_usable = name.strip() and name.isprintable() and is_writable(name) and not name.startswith("!")
        # A pattern does not count for a name that the list itself gives.
        return glob.escape(name) if is_usable and name not in listed else reference


@dataclass(eq=False)
class AgentTarget:
    """An agent whose manifest the pull may edit or create."""

    draft: AgentDraft
    head: Head | None = None
    agent_id: str = ""
    whole: bool = False  # else only its references to the pulled tools may change
    past: PastAgent | None = None  # None if the platform's side is taken throughout
    only_here: bool = False  # a new manifest that no other environment may get
    moved: dict[str, list[str]] = field(default_factory=dict)  # the inline tools that it gives up, by list

    @property
    def elsewhere(self) -> tuple[str, ...]:
        return self.draft.manifest.elsewhere if self.draft.manifest else ()


@frozen()
class Pull:
    editor: Editor
    observed: Observed
    past: Past
    extent: Extent
    drafter: Drafter
    names: PulledNames

    @property
    def declared(self) -> Declared:
        return self.editor.declared

    @cached_property
    def credentials(self) -> set[str]:
        """Those in any of the account's tools, which a prompt might repeat."""
        heads = (agent.head for agent in self.observed.agents.values() if agent.head)
        tools = (*self.observed.tools, *(tool for head in heads for tool in head.inline_tools))
        managed = (tool for tool in tools if tool.tool_type.is_managed)
        return {
            each for tool in managed for each in tool.tool_type.credentials(tool.definition, (), self.observed.secrets)
        }

    def add_name(self, name: str, manifest: Mapping[str, Any], *, only_here: bool) -> None:
        """Record which other environments will know a new tool."""
        unfit = self.names.unfit[name] = set() if only_here else self.declared.cannot_hold(manifest)
        self.names.homes[name] = self.declared.homes["tool", name] if only_here else set(self.declared.others) - unfit

    def note_kept(self, manifest: Manifest[Any], labels: Sequence[str]) -> None:
        """Note the values that stay because only the project changed them."""
        if labels:
            self.editor.note("kept", manifest, f"{some(labels, 10)}: changed here, and not deployed yet")

    def note_conflicts(
        self, manifest: Manifest[Any], labels: Sequence[str], changes: tuple[PublicChange, ...] = ()
    ) -> None:
        """Note the values that stay because both sides changed them."""
        if labels:
            remedy = f"settle it by hand, or take the platform's side with --overwrite {shlex.quote(manifest.name)}"
            detail = f"{some(labels, 10)}: changed both here and on the platform; {remedy}"
            self.editor.note("left", manifest, detail, changes)

    def note_removed(self, kind: str, name: str, *, was_changed: bool = False) -> None:
        """Note that something gets no manifest, because the project has removed the one that it had."""
        cause = "its manifest was removed here" + (", and it was changed on the platform" if was_changed else "")
        detail = f"{cause}; to get it back, pull with --overwrite {shlex.quote(name)}"
        self.editor.note("left" if was_changed else "kept", f"{kind} {name}", detail)

    def note_passed_over(self, kind: str, name: str, reason: str) -> None:
        """Note that something can get no manifest. That is left to the user only if they asked for it by name."""
        self.editor.note("left" if name in self.extent.spelt else "skipped", f"{kind} {name}", reason)
