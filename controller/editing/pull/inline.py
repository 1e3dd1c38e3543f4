"""Decides which inline tools can move into the library, and drafts their manifests."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from copy import deepcopy
from dataclasses import dataclass
from typing import Any

from controller.documents.writing import is_writable
from controller.editing.declared import Declared
from controller.editing.drafts import Drafter, ToolDraft, accepts_name, differing_fields
from controller.editing.files import Note, Recorder
from controller.editing.pull.names import AgentTarget, ToolNames
from controller.model.desired import MAIN_LIST, FieldPath, Tool
from controller.model.errors import some
from controller.model.observed import RemoteTool
from controller.tool_types.base import PLACEHOLDER


class Unmovable(Exception):
    """Raised, with the reason, when an inline tool has to stay where it is."""


def inline_manifest(tool: RemoteTool, drafter: Drafter) -> dict[str, Any]:
    """Return the manifest of a library tool that can take an inline tool's place. Raises Unmovable.

    Credentials become `ignore` entries, whose values the create takes from the inline tool.
    """
    if masked := [
        name for name, is_credential in tool.tool_type.masked_fields(tool.definition).items() if is_credential
    ]:
        raise Unmovable(f"the platform masks {some(masked)}, which would be lost; create the tool in the console")
    if not accepts_name(tool):
        raise Unmovable("no manifest can have this name; rename it in the console")
    draft = drafter.draft(tool)
    if draft is None:
        raise Unmovable("no manifest can describe it")
    return whole_manifest(tool, draft, drafter)


def whole_manifest(tool: RemoteTool, draft: ToolDraft, drafter: Drafter) -> dict[str, Any]:
    """Return a draft's manifest with the tool's unknown fields, for a tool that is to be created. Raises Unmovable."""
    unknown = tool.tool_type.unknown_fields(tool.definition)
    if not is_writable(list(unknown)):
        raise Unmovable("no manifest can describe it")
    extra, hidden = _sort_unknown(draft, unknown, drafter)
    manifest = deepcopy(draft.manifest(tool.name))
    headers = manifest.get("headers", {})
    # Only the list form of the headers has room for an unknown field.
    rows = tool.tool_type.manifest_fields(tool.definition).get("headersArray", ())
    if rows := [{**row, "value": headers[row["key"]]} for row in rows if row["key"] in headers]:
        manifest["headersArray"] = rows
    manifest = tool.tool_type.with_extra(manifest, extra)
    return {**manifest, "ignore": [*manifest.get("ignore", ()), *hidden]} if hidden else manifest


def _sort_unknown(
    draft: ToolDraft, unknown: Mapping[FieldPath, Any], drafter: Drafter
) -> tuple[dict[FieldPath, Any], list[str]]:
    """Return the unknown fields to write, and the `ignore` entries for those that hold a credential."""
    extra, hidden = {}, []
    tool_type = draft.tool_type
    for path, value in unknown.items():
        name = str(path[-1])
        if value is None:
            continue
        if is_writable(value) and not tool_type.credentials({name: value}, ("extra",), drafter.secret_names):
            extra[path] = value
        elif len(path) == 1:
            extra[path] = PLACEHOLDER
            hidden.append(name)
        elif path[0] in tool_type.defaults:
            draft.withhold(str(path[0]))
        else:
            raise Unmovable(f"an unknown field in its {path[0]} may hold a credential, and 'ignore' cannot name it")
    return extra, hidden


def stands_in_for(tool: RemoteTool, inline: RemoteTool) -> bool:
    """Tell whether a tool has all that the inline one has, credentials and unknown fields included."""
    unknown = inline.tool_type.unknown_fields(inline.definition)
    forms = (inline.tool_type.canonical(each.definition, unknown) for each in (tool, inline))
    return tool.type == inline.type and inline.tool_type.agree(*forms)


@dataclass(frozen=True)
class _Use:
    target: AgentTarget
    list_name: str
    tool: RemoteTool

    @property
    def is_replaced(self) -> bool:
        """Whether the agent's manifest already asks for the move."""
        agent = self.target.agent
        return agent.replace_inline and any(
            self.tool.name in agent.lists.get(key, ()) for key in (self.list_name, MAIN_LIST)
        )


def _uses(target: AgentTarget) -> Iterator[_Use]:
    for list_name, tools in target.head.replaceable.items() if target.head else ():
        yield from (_Use(target, list_name, tool) for tool in tools)


def count_inline(targets: Sequence[AgentTarget]) -> int:
    """Count the inline tools that could move, and that no manifest moves yet."""
    return sum(not use.is_replaced for target in targets if target.whole for use in _uses(target))


class InlinePull:
    def __init__(self, declared: Declared, names: ToolNames, drafter: Drafter, recorder: Recorder) -> None:
        self._declared, self._names, self._drafter, self._recorder = declared, names, drafter, recorder
        self._manifests: dict[str, dict[str, Any]] = {}
        self._tools: dict[str, list[Tool]] = defaultdict(list)
        for tool in declared.desired.tools:
            for name in (tool.name, *tool.renamed_from):
                self._tools[name].append(tool)
        self._taken = {*names.by_id.values()}

    def choose(self, targets: Sequence[AgentTarget]) -> None:
        """Note on each agent the tools that it moves, and list those that have to stay."""
        by_name: dict[str, list[_Use]] = defaultdict(list)
        for use in (use for target in targets for use in _uses(target)):
            # A move that is declared already decides whose credentials the library tool gets.
            if use.target.whole or use.is_replaced:
                by_name[use.tool.name].append(use)
        movable = set()
        for name, uses in sorted(by_name.items()):
            try:
                self._admit(name, uses)
                movable.add(name)
            except Unmovable as reason:
                if agents := list(dict.fromkeys(use.target.agent.label for use in uses if not use.is_replaced)):
                    self._recorder.note(Note("left", f"inline tool {name} of {some(agents)}", detail=str(reason)))
        for target in targets:
            if target.whole:
                self._move(target, movable)

    def create(self, moved: Collection[str]) -> None:
        """Write the manifests of the tools that some agent's manifest now replaces."""
        for name, manifest in self._manifests.items():
            if name in moved:
                self._recorder.create("tool", name, manifest, only_here=self._is_only_here(name))
                self._names.pulled.add(name)

    def _admit(self, name: str, uses: Sequence[_Use]) -> None:
        tool, names = uses[0].tool, self._names
        if not all(stands_in_for(tool, use.tool) and stands_in_for(use.tool, tool) for use in uses[1:]):
            raise Unmovable("they differ, if only in a credential; make them equal, or rename one, in the console")
        if reason := self._declared.foreign_reason(name):
            raise Unmovable(reason)
        if self._declared.is_neighbours("tool", name):
            raise Unmovable("another environment on this account owns that name")
        if held := names.library.named(name):
            if len(held) > 1 or not stands_in_for(held[0], tool):
                raise Unmovable("a different library tool has that name; rename one in the console")
            if names.by_id.get(held[0].id) != name:
                raise Unmovable("the library has the same tool, but no manifest of that name; pull that tool too")
        elif written := self._tools.get(name):
            first = written[0]
            if (
                len(written) > 1
                or first.id
                or name in self._taken
                or first.type != tool.type
                or differing_fields(first, tool)
            ):
                raise Unmovable(
                    f"{first.location.path} gives that name to a different tool; rename one, or make them equal"
                )
            names.homes[name] = self._declared.homes["tool", name]
        elif name in self._taken:
            raise Unmovable("a different tool's manifest has that name; rename one")
        else:
            self._manifests[name] = inline_manifest(tool, self._drafter)
            if self._is_only_here(name):
                names.homes[name] = set(self._declared.homes["tool", name])
            else:
                names.unfit[name] = self._declared.cannot_hold(self._manifests[name])
                names.homes[name] = set(self._declared.others) - names.unfit[name]

    def _is_only_here(self, name: str) -> bool:
        declared = self._declared
        return bool(declared.neighbours or declared.homes.get(("tool", name)) or declared.homes.get(("claim", name)))

    def _move(self, target: AgentTarget, movable: Collection[str]) -> None:
        assert target.head
        uses = [use for use in _uses(target) if use.tool.name in movable]
        staying = {use.tool.name for use in _uses(target) if use.tool.name not in movable}
        listed = {name for names in target.agent.lists.values() for name in names}
        listed |= {name for held in target.head.lists.values() for each in held for name in self._names.of(each)}
        obstacle = ""
        if not target.agent.replace_inline and (lost := sorted(staying & listed)):
            obstacle = f"replaceInline would also remove {some(lost)}, which has to stay; settle that one first"
        elif not all(self._names.homes[use.tool.name].issuperset(target.elsewhere) for use in uses):
            obstacle = "its manifest serves an environment that cannot get these tools; give it 'environments'"
        if uses and obstacle:
            self._recorder.note(Note("left", f"the inline tools of {target.agent.label}", detail=obstacle))
            return
        for use in uses:
            target.moved.setdefault(use.list_name, []).append(use.tool.name)
