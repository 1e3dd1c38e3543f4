"""How a platform describes its vendor's files, so that users can put them among their manifests, or import them."""

from collections.abc import Mapping, Sequence
from dataclasses import field
from typing import Any

from controller.model.frozen import frozen
from controller.model.values import Definition


@frozen()
class Wrapper:
    """A mapping that a vendor puts around a definition, as in a request or an answer."""

    key: str  # holds the definition, or the next wrapper
    dropped: tuple[str, ...] = ()  # the vendor's keys beside it; any other is taken as a key of the manifest
    marks: tuple[str, ...] = ()  # if there are any, one of these keys must stand beside it
    closed: bool = False  # whether only the dropped keys may stand beside it

    def fits(self, node: Mapping[str, Any]) -> bool:
        if self.closed and not node.keys() <= {self.key, *self.dropped}:
            return False
        return isinstance(node.get(self.key), dict) and (not self.marks or any(mark in node for mark in self.marks))


@frozen()
class Index:
    """A list of files that a vendor's CLI keeps beside them. It declares nothing, and is passed over."""

    key: str  # its only key, which holds the rows
    file_key: str  # the key of a row that names a file
    kind: str = "tool"  # of the items in those files
    folder: str = "configs"  # where the CLI puts them
    per_environment: str | None = None  # the key of a row that has several files instead, which `import` refuses

    @property
    def file(self) -> str:
        return f"{self.key}.json"

    def fits(self, node: Mapping[str, Any]) -> bool:
        rows = node.get(self.key)
        if len(node) != 1 or not isinstance(rows, list):
            return False
        return all(
            isinstance(row, dict) and (isinstance(row.get(self.file_key), str) or self.per_environment in row)
            for row in rows
        )


@frozen()
class Exported:
    """What one file of a vendor's CLI holds."""

    kind: str
    name: str
    body: Definition = field(default_factory=dict)  # a tool's definition, or else the manifest's block
    id: str | None = None
    reason: str | None = None  # why it cannot be imported, with the remedy
    lost: Sequence[str] = ()  # phrases for the user, each about something that no manifest can hold
    prompt: str = ""
    tool_ids: Sequence[str] | None = None  # None if the file says nothing of an agent's tools
    tools: Sequence[Definition] = ()  # those that an agent's file holds whole
    test_ids: Sequence[str] | None = None  # None if the file says nothing of an agent's tests
