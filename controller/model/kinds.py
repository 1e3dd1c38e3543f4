"""The kinds of thing that a platform's library holds, and the links by which one names another."""

from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

from controller.model.public import Verb
from controller.model.tool_shape import ToolShape


@dataclass(frozen=True)
class Kind:
    """What toolsync may do with one kind. Its calls are in the client's `Store` of the same name."""

    shape: ToolShape
    """How its items are compared and masked. Each type of tool has a shape of its own."""
    verbs: tuple[Verb, ...] = ()
    """With none, its items are only looked up by name. Only tools are pruned, so elsewhere a delete is of a copy."""
    id_key: str = ""
    """The key under which the platform takes one of its ids, where it does not take the id alone."""


class Link(NamedTuple):
    """A mapping such as {tool: NAME}, which stands for that item's id."""

    kind: str
    name: str

    @classmethod
    def of(cls, value: Any, kinds: Collection[str]) -> "Link | None":
        if not (isinstance(value, dict) and len(value) == 1):
            return None
        ((kind, name),) = value.items()
        return cls(kind, name) if kind in kinds and isinstance(name, str) else None


def links_in(value: Any, kinds: Collection[str]) -> Iterator[Link]:
    if link := Link.of(value, kinds):
        yield link
    elif isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from links_in(item, kinds)


def mapped(value: Any, turn: Callable[[Any], Any]) -> Any:
    """Return a copy in which each part that `turn` gives something for is replaced, outermost first."""
    if (turned := turn(value)) is not None:
        return turned
    if isinstance(value, dict):
        return {key: mapped(item, turn) for key, item in value.items()}
    return [mapped(item, turn) for item in value] if isinstance(value, list) else value
