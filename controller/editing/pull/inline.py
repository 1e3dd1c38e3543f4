"""Decides which inline tools can move into the library, and drafts their manifests."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from typing import Any

from controller.editing.drafts import CannotDeclare, are_alike, inline_manifest, stands_in_for
from controller.editing.editor import Editor
from controller.editing.pull.state import AgentTarget, Pull
from controller.model.desired import MAIN_LIST, Tool
from controller.model.errors import count, some
from controller.model.frozen import frozen
from controller.model.intended import differing_fields
from controller.model.observed import RemoteTool


@frozen()
class _Use:
    target: AgentTarget
    list_name: str
    tool: RemoteTool

    @property
    def is_replaced(self) -> bool:
        """Whether the agent's manifest already asks for the move."""
        agent = self.target.draft.agent
        return agent.replace_inline and any(
            self.tool.name in agent.tool_refs.get(key, ()) for key in (self.list_name, MAIN_LIST)
        )


def _uses(target: AgentTarget) -> Iterator[_Use]:
    if target.head:
        yield from (_Use(target, name, tool) for name, tools in target.head.replaceable.items() for tool in tools)


def hint_at_inline(targets: Sequence[AgentTarget], editor: Editor) -> None:
    """Count the inline tools that could move, and that no manifest moves yet."""
    if number := sum(not use.is_replaced for target in targets if target.whole for use in _uses(target)):
        left = count(number, "inline tool")
        editor.hints.append(f"Not pulled: {left}. To move inline tools to the library, pull with --inline.")


class InlinePull:
    def __init__(self, pull: Pull) -> None:
        self._pull, self._declared, self._names, self._editor = pull, pull.declared, pull.names, pull.editor
        self._manifests: dict[str, dict[str, Any]] = {}
        self._tools: dict[str, list[Tool]] = defaultdict(list)
        for tool in pull.declared.desired.tools:
            for name in (tool.name, *tool.renamed_from):
                self._tools[name].append(tool)
        self._taken = {*pull.names.by_id.values()}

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
            except CannotDeclare as reason:
                if agents := list(dict.fromkeys(use.target.draft.agent.label for use in uses if not use.is_replaced)):
                    self._editor.note("left", f"inline tool {name} of {some(agents)}", str(reason))
        for target in targets:
            if target.whole:
                self._move(target, movable)

    def create(self, moved: Collection[str]) -> None:
        """Write the manifests of the tools that some agent's manifest now replaces."""
        for name, manifest in self._manifests.items():
            if name in moved:
                self._editor.create("tool", name, manifest, only_here=self._declared.must_stay_here("tool", name))
                self._names.pulled.add(name)

    def _admit(self, name: str, uses: Sequence[_Use]) -> None:
        tool, names = uses[0].tool, self._names
        if not are_alike(*(use.tool for use in uses)):
            raise CannotDeclare("they differ, if only in a credential; make them equal, or rename one, in the console")
        if reason := self._declared.foreign_reason(name):
            raise CannotDeclare(reason)
        if self._declared.is_neighbours("tool", name):
            raise CannotDeclare("another environment on this account owns that name")
        if held := names.library.named(name):
            if len(held) > 1 or not stands_in_for(held[0], tool):
                raise CannotDeclare("a different library tool has that name; rename one in the console")
            if names.by_id.get(held[0].id) != name:
                raise CannotDeclare("the library has the same tool, but no manifest of that name; pull that tool too")
        elif written := self._tools.get(name):
            first = written[0]
            is_free = len(written) == 1 and not first.id and name not in self._taken
            if not is_free or first.type != tool.type or differing_fields(first, tool):
                path = first.location.path
                raise CannotDeclare(f"{path} gives that name to a different tool; rename one, or make them equal")
            names.homes[name] = self._declared.homes["tool", name]
        elif name in self._taken:
            raise CannotDeclare("a different tool's manifest has that name; rename one")
        else:
            manifest = self._manifests[name] = inline_manifest(tool, self._pull.drafter)
            self._pull.add_name(name, manifest, only_here=self._declared.must_stay_here("tool", name))

    def _move(self, target: AgentTarget, movable: Collection[str]) -> None:
        assert target.head
        uses = [use for use in _uses(target) if use.tool.name in movable]
        staying = {use.tool.name for use in _uses(target) if use.tool.name not in movable}
        listed = {name for names in target.draft.agent.tool_refs.values() for name in names}
        listed |= {name for held in target.head.tool_refs.values() for each in held for name in self._names.of(each)}
        obstacle = ""
        if not target.draft.agent.replace_inline and (lost := sorted(staying & listed)):
            obstacle = f"replaceInline would also remove {some(lost)}, which has to stay; settle that one first"
        elif not all(self._names.homes[use.tool.name].issuperset(target.elsewhere) for use in uses):
            obstacle = "its manifest serves an environment that cannot get these tools; give it 'environments'"
        if uses and obstacle:
            self._editor.note("left", f"the inline tools of {target.draft.agent.label}", obstacle)
            return
        for use in uses:
            target.moved.setdefault(use.list_name, []).append(use.tool.name)
