"""How a platform describes its vendor's files, so that users can put them among their manifests as they are."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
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


@dataclass(frozen=True)
class Index:
    """A list of files that a vendor's CLI keeps beside them. It declares nothing, and is passed over."""

    key: str  # its only key, which holds the rows
    file_key: str  # the key of a row that names a file

    def fits(self, node: Mapping[str, Any]) -> bool:
        rows = node.get(self.key)
        if len(node) != 1 or not isinstance(rows, list):
            return False
        return all(isinstance(row, dict) and isinstance(row.get(self.file_key), str) for row in rows)
