"""A link such as {tool: NAME} stands for that item's id, so that one manifest serves several accounts."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import field
from functools import cached_property
from typing import Any

from controller.model.errors import Location, did_you_mean, some
from controller.model.frozen import frozen
from controller.model.values import leaves, mappings_in

# No value can be read, so nothing shows that two secrets of one name are equal, or which of them is meant.
SECRET_TWINS_REMEDY = (
    "raise the 'version' of its Secret manifest to store it anew, or delete all but one in the console"
)


class Link(dict[str, str]):
    """It is written out, and shown, as the mapping that it was read from."""

    def __init__(self, kind: str, name: str, location: Location | None = None) -> None:
        super().__init__({kind: name})
        self.kind, self.name, self.location = kind, name, location

    def __reduce__(self) -> tuple[Any, ...]:
        return Link, (self.kind, self.name, self.location)


class KeyLink(str):
    """A link that is a mapping's key, and so is written as the name alone."""

    link: Link

    @classmethod
    def to(cls, link: Link) -> "KeyLink":
        key = cls(link.name)
        key.link = link
        return key


class FutureId(str):
    """The key of a create, where a link is to have the new item's id. The same text in a setting is only text."""

    __slots__ = ()


def links_in(value: Any) -> Iterator[Link]:
    for mapping in mappings_in(value):
        if isinstance(mapping, Link):
            yield mapping
        elif KeyLink in map(type, mapping):
            yield from (key.link for key in mapping if isinstance(key, KeyLink))


def mapped(value: Any, turn: Callable[[Any], Any]) -> Any:
    """Return a copy in which each part that `turn` gives something for is replaced, outermost first."""
    if (turned := turn(value)) is not None:
        return turned
    if isinstance(value, Link) or not isinstance(value, dict | list):
        return value
    if isinstance(value, dict):
        return {mapped_key(key, turn): mapped(item, turn) for key, item in value.items()}
    return [mapped(item, turn) for item in value]


def mapped_key(key: Any, turn: Callable[[Any], Any]) -> Any:
    turned = turn(key.link if isinstance(key, KeyLink) else key)
    return KeyLink.to(turned) if isinstance(turned, Link) else turned if isinstance(turned, str) else key


def renamed_links(value: Any, kind: str, names: Mapping[str, str]) -> Any:
    """Return a value with its links of one kind renamed. `names` has the new names by the old ones."""

    def turn(part: Any) -> Link | None:
        is_renamed = isinstance(part, Link) and part.kind == kind and part.name in names
        return Link(kind, names[part.name], part.location) if is_renamed else None

    return mapped(value, turn) if names else value


@frozen()
class Directory:
    """Knows which item each name means. One that a plan has yet to create has the key of its create for an id."""

    ids: Mapping[tuple[str, str], Sequence[str]] = field(default_factory=dict)  # by kind and name
    id_keys: Mapping[str, str] = field(default_factory=dict)  # by kind, where an id is given as {key: id}

    def ids_of(self, link: Link) -> Sequence[str]:
        """A link may also give an id, as it must where a name is ambiguous."""
        ids = self.ids.get((link.kind, link.name)) or [link.name] * ((link.kind, link.name) in self._every_id)
        return [FutureId(each) if each.startswith(f"{link.kind} name ") else each for each in ids]

    @cached_property
    def _every_id(self) -> frozenset[tuple[str, str]]:
        return frozenset((kind, each) for (kind, _), ids in self.ids.items() for each in ids)

    def obstacle(self, value: Any) -> str | None:
        """Return which link in a value means no item, or several."""
        for link in links_in(value):
            ids, at = self.ids_of(link), f"{link.location}: " if link.location else ""
            if len(ids) > 1:
                remedy = SECRET_TWINS_REMEDY if link.kind == "secret" else "give the id of one instead"
                return f"{at}{len(ids)} {link.kind}s are named '{link.name}' ({some(ids)}); {remedy}"
            if not ids:
                names = (name for kind, name in self.ids if kind == link.kind)
                return f"{at}no {link.kind} is named '{link.name}'; {did_you_mean(link.name, names, 'create it first')}"
        return None

    def creates(self, value: Any) -> list[str]:
        """Return the keys of the creates that a value's links wait for."""
        return [str(each) for link in links_in(value) for each in self.ids_of(link) if isinstance(each, FutureId)]

    def with_ids(self, value: Any) -> Any:
        if isinstance(value, Link):
            ids, key = self.ids_of(value), self.id_keys.get(value.kind)
            return value if len(ids) != 1 else {key: ids[0]} if key else ids[0]
        if isinstance(value, dict):
            # Most keys and values are plain text, for which a call would be most of the cost.
            return {
                name if type(name) is str else self._key(name): item if type(item) is str else self.with_ids(item)
                for name, item in value.items()
            }
        return [*map(self.with_ids, value)] if isinstance(value, list) else value

    def _key(self, key: str) -> str:
        return ids[0] if isinstance(key, KeyLink) and len(ids := self.ids_of(key.link)) == 1 else key

    def with_names(self, value: Any) -> Any:
        def turn(part: Any) -> Any:
            given = [each for each in part.items() if each[1] is not None] if isinstance(part, dict) else []
            key, text = given[0] if len(given) == 1 else ("", part)
            link = self._links.get(text) if isinstance(text, str) else None
            return link if link and key == self.id_keys.get(link.kind, "") else None

        return mapped(value, turn)

    @cached_property
    def _links(self) -> Mapping[str, Link]:
        # Where a platform knows an item by its name alone, that name could be any text.
        return {ids[0]: Link(*key) for key, ids in self.ids.items() if len(ids) == 1 and ids[0] != key[1]}


def with_created(value: Any, created: Mapping[str, str]) -> Any:
    """Put in the ids of the items that a run has made. `created` has them by the key of each create."""
    return mapped(value, lambda part: created.get(part) if isinstance(part, FutureId) else None) if created else value


def texts_in(value: Any) -> set[str]:
    """Return every key and text in a value, since an id can be anywhere in it."""
    return {each for path, leaf in leaves(value) for each in (*path, leaf) if isinstance(each, str)}
