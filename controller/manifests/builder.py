"""Builds nodes from a parser's events, within the stated limits."""

from dataclasses import dataclass
from typing import Any, NoReturn

from controller.manifests.nodes import ListNode, MappingNode, Plain
from controller.manifests.quoting import quoted
from controller.model.errors import InvalidInput
from controller.model.limits import MAX_DEPTH, MAX_NODES, MAX_PROBLEMS
from controller.model.problems import Location, Problem

# A long text counts as several nodes, or aliases of it could multiply the work unseen.
_CHARACTERS_PER_NODE = 64


@dataclass
class AliasBudget:
    """Shared by the files of one run, so that many small bombs add up."""

    left: int = MAX_NODES


@dataclass(slots=True)
class _Open:
    node: MappingNode | ListNode
    anchor: str | None
    nodes_before: int
    height: int = 1
    key: str | None = None
    key_line: int = 0
    merge: Any = None


class TreeBuilder:
    def __init__(self, path: str, aliases: AliasBudget) -> None:
        self.documents: list[tuple[Any, int]] = []
        self.problems: list[Problem] = []
        self._path = path
        self._aliases = aliases
        self._open: list[_Open] = []
        self._anchors: dict[str, tuple[Any, int, int]] = {}
        self._nodes = 0

    def refuse(self, line: int, cause: str, remedy: str) -> NoReturn:
        raise InvalidInput([*self.problems, Problem(Location(self._path, line), cause, remedy)])

    def scalar(self, value: str, line: int, anchor: str | None = None) -> None:
        self._count(1, line)
        if anchor:
            self._anchors[anchor] = (value, 1 + len(value) // _CHARACTERS_PER_NODE, 0)
        self._nodes += len(value) // _CHARACTERS_PER_NODE
        self._add(value, line, 0)

    def open(self, node: MappingNode | ListNode, anchor: str | None = None) -> None:
        self._check_place(node.line, 1)
        self._open.append(_Open(node, anchor, self._nodes))
        self._count(1, node.line)

    def close(self) -> None:
        closed = self._open.pop()
        if closed.merge is not None and isinstance(closed.node, MappingNode):
            self._merge(closed.node, closed.merge)
        if closed.anchor:
            self._anchors[closed.anchor] = (closed.node, self._nodes - closed.nodes_before, closed.height)
        self._add(closed.node, closed.node.line, closed.height)

    def alias(self, anchor: str, line: int) -> None:
        if anchor not in self._anchors:
            self.refuse(line, "an alias has no finished anchor before it", "define the anchor, or quote the '*'")
        value, size, height = self._anchors[anchor]
        self._aliases.left -= size
        self._count(size, line)
        if height:
            self._check_place(line, height)
        self._add(value, line, height)

    def _count(self, nodes: int, line: int) -> None:
        self._nodes += nodes
        if self._nodes > MAX_NODES or self._aliases.left < 0:
            self.refuse(line, f"more than {MAX_NODES:,} nodes after aliases", "use fewer aliases, or split the file")

    def _check_place(self, line: int, height: int) -> None:
        if len(self._open) + height > MAX_DEPTH:
            self.refuse(line, f"nested deeper than {MAX_DEPTH} levels", "flatten it")
        if self._open and isinstance(self._open[-1].node, MappingNode) and self._open[-1].key is None:
            self.refuse(line, "YAML reads an unquoted {{…}} as a mapping", 'quote the value, as in "{{id}}"')

    def _add(self, value: Any, line: int, height: int) -> None:
        if not self._open:
            self.documents.append((value, line))
            return
        parent = self._open[-1]
        if height >= parent.height:
            parent.height = height + 1
        node, key = parent.node, parent.key
        if isinstance(node, ListNode):
            node.append(value)
            node.lines.append(line)
            return
        if key is None:
            parent.key, parent.key_line = value, line
            return
        parent.key = None
        if key == "<<" and isinstance(key, Plain) and parent.merge is None:
            parent.merge = value
        elif key in node:
            cause = f"the key {quoted(key)} is repeated, first on line {node.lines[key]}"
            remedy = "keep one, or put '---' between two manifests"
            if len(self.problems) >= MAX_PROBLEMS:
                self.refuse(parent.key_line, cause, remedy)
            self.problems.append(Problem(Location(self._path, parent.key_line), cause, remedy))
        else:
            key = str(key)
            node[key] = value
            node.lines[key] = parent.key_line

    def _merge(self, node: MappingNode, merged: Any) -> None:
        for source in merged if isinstance(merged, list) else [merged]:
            if not isinstance(source, MappingNode):
                self.refuse(node.line, "'<<' merges only mappings", "give it an alias of a mapping")
            for key, value in source.items():
                if key not in node:
                    node[key] = value
                    node.lines[key] = source.lines[key]
