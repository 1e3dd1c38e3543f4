"""An agent's references, as its manifest says them."""

import glob
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from typing import Any

from controller.adoption.declared import Declared, Written
from controller.manifests.common_schema import AgentManifest
from controller.manifests.documents import Document
from controller.manifests.editing import Edit, Revision
from controller.manifests.splicing import ABSENT
from controller.manifests.writing import is_writable
from controller.model.desired import MAIN_LIST, Agent, playbook_list
from controller.model.observed import ReferenceLists
from controller.model.public import PublicChange
from controller.planning.library import Library


@dataclass
class ToolNames:
    """What manifests call the remote tools, once the pull is done."""

    library: Library
    by_id: dict[str, str] = field(default_factory=dict)
    renamed: dict[str, str] = field(default_factory=dict)
    pulled: set[str] = field(default_factory=set)
    homes: dict[str, set[str]] = field(default_factory=dict)  # the other environments that know each name

    def of(self, reference: str) -> list[str]:
        return [self.by_id[tool.id] for tool in self.library.resolve(reference) if tool.id in self.by_id]

    def is_kept(self, reference: str, keep: Collection[str], listed: Collection[str]) -> bool:
        names = [self.by_id.get(tool.id, tool.name) for tool in self.library.resolve(reference)]
        return reference in keep or any(
            fnmatchcase(name, each) for name in names if name not in listed for each in keep
        )

    def keep_entry(self, reference: str, listed: Collection[str]) -> str:
        tools = self.library.resolve(reference)
        name = self.by_id.get(tools[0].id, tools[0].name) if tools else ""
        # A pattern does not count for a name that the list itself gives.
        return glob.escape(name) if name.strip() and is_writable(name) and name not in listed else reference


def pulled_references(
    agent: Agent, live: ReferenceLists, names: ToolNames, *, elsewhere: Collection[str] = (), whole: bool = True
) -> tuple[dict[str, list[str]], list[str]]:
    """The agent's lists and `keep`. Unless `whole`, only references to the pulled tools change."""
    lists, keep = {}, list(agent.keep)
    for key, written in agent.lists.items():
        listed = [names.renamed.get(name, name) for name in written]
        if key not in live:
            if not whole:
                lists[key] = listed
            continue
        held = {name for reference in live[key] for name in names.of(reference)}
        # A tool that the platform lacks is yet to be created, and attached.
        settled = names.homes if whole else names.pulled
        result = dict.fromkeys(name for name in listed if name in held or name not in settled)
        unnamed = []
        for reference in live[key]:
            known = names.of(reference)
            if not (whole or names.pulled.intersection(known)) or any(name in result for name in known):
                continue
            if known and names.homes[known[0]].issuperset(elsewhere):
                if not names.is_kept(reference, agent.keep, result):
                    result[known[0]] = None
            else:
                unnamed.append(reference)
        keep += [names.keep_entry(each, result) for each in unnamed if not names.is_kept(each, agent.keep, result)]
        lists[key] = list(result)
    return lists, [entry for entry in dict.fromkeys(keep) if entry.strip()]


def reference_fields(lists: Mapping[str, Sequence[str]], keep: Sequence[str]) -> dict[str, Any]:
    playbooks = {key.removeprefix(playbook_list("")): list(names) for key, names in lists.items() if key != MAIN_LIST}
    return {
        **({"toolRefs": list(lists[MAIN_LIST])} if MAIN_LIST in lists else {}),
        **({"playbooks": playbooks} if playbooks else {}),
        **({"keep": list(keep)} if keep else {}),
    }


class AgentEditor:
    def __init__(self, agent: Agent, written: Written, after: Mapping[str, Any], declared: Declared) -> None:
        self.written = written
        self.revision = Revision(self._proves)
        self._declared = declared
        before = reference_fields(agent.lists, agent.keep)
        self._changes: Edit = {
            key: (before.get(key, ABSENT), after.get(key, ABSENT))
            for key in {**before, **after}
            if before.get(key) != after.get(key)
        }
        self.revision.edits = {key: {key: change} for key, change in self._changes.items()}

    def changes_left(self) -> tuple[PublicChange, ...]:
        left = {key: [None if side is ABSENT else side for side in self._changes[key]] for key in self.revision.refused}
        return tuple(PublicChange(key, before, after, "unknown") for key, (before, after) in left.items())

    def _proves(self, document: Document, labels: Collection[str]) -> bool:
        manifest = self._declared.read(document)
        if not isinstance(manifest, AgentManifest):
            return False
        fields = manifest.model_dump(by_alias=True)
        expected = {key: self._changes[key][1] for key in labels}
        return all(not fields[key] if value is ABSENT else fields[key] == value for key, value in expected.items())
