"""Turns the links in a manifest, such as {tool: NAME}, into ids, and ids into links for a reader."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

from controller.model.desired import Desired
from controller.model.errors import did_you_mean, some
from controller.model.kinds import Kind, Link, links_in, mapped
from controller.model.observed import Observed
from controller.model.plan import Write, action_key
from controller.model.values import leaves
from controller.planning.matching import Match


class Directory:
    """Knows which item each name means once a plan is done."""

    def __init__(
        self, kinds: Mapping[str, Kind], desired: Desired, observed: Observed, matches: Iterable[Match]
    ) -> None:
        self._kinds = kinds
        self._stored_names = {name: stored for each in desired.secrets for name, stored in each.stored_names.items()}
        # An item that the plan has yet to create has the key of its create for an id.
        self._ids: dict[Link, list[str]] = defaultdict(list)
        for match in matches:
            tool = match.tool
            self._ids[Link(tool.kind, tool.name)].append(
                match.winner.id if match.winner else action_key(tool.kind, tool.name, tool.id)
            )
        self._ids |= {Link("tool", each.name): [each.id] for each in desired.externals if each.id}
        declared = {*self._ids}
        taken = {(link.kind, each) for link, ids in self._ids.items() for each in ids}
        for kind, items in observed.library.items():
            for item in items:
                if Link(kind, item.name) not in declared and (kind, item.id) not in taken:
                    self._ids[Link(kind, item.name)].append(item.id)
        for name in (each.stored_name + suffix for each in desired.secrets for suffix in each.needed):
            self._ids.setdefault(Link("secret", name), [action_key("secret", name)])
        self._links = {ids[0]: link for link, ids in self._ids.items() if len(ids) == 1}

    def ids_of(self, link: Link) -> list[str]:
        name = self._stored_names.get(link.name, link.name) if link.kind == "secret" else link.name
        return self._ids.get(Link(link.kind, name), [])

    def obstacle(self, value: Any) -> str | None:
        """Return which link in a value means no item, or several."""
        for link in links_in(value, self._kinds):
            ids = self.ids_of(link)
            if len(ids) > 1:
                return f"{len(ids)} {link.kind}s are named '{link.name}' ({some(ids)}); give the id of one instead"
            if not ids:
                names = (each.name for each in self._ids if each.kind == link.kind)
                return f"no {link.kind} is named '{link.name}'; {did_you_mean(link.name, names, 'create it first')}"
        return None

    def creates(self, value: Any) -> list[str]:
        """Return the keys of the creates that a value's links wait for. Any other id is the key of no action."""
        return [each for link in links_in(value, self._kinds) for each in self.ids_of(link)]

    def with_ids(self, value: Any) -> Any:
        def turn(part: Any) -> Any:
            link = Link.of(part, self._kinds)
            if link is None or len(ids := self.ids_of(link)) != 1:
                return None
            key = self._kinds[link.kind].id_key
            return {key: ids[0]} if key else ids[0]

        return mapped(value, turn)

    def with_names(self, value: Any) -> Any:
        def turn(part: Any) -> Any:
            key, text = next(iter(part.items())) if isinstance(part, dict) and len(part) == 1 else ("", part)
            link = self._links.get(text) if isinstance(text, str) else None
            # Where a platform knows an item by its name alone, that name could be any text.
            if link and text != link.name and key == self._kinds[link.kind].id_key:
                return {link.kind: link.name}
            return None

        return mapped(value, turn)

    def write_for(self, match: Match) -> Write | None:
        """Return the write that an item with links needs, if any."""
        item = match.tool
        extra = {path: self.with_ids(value) for path, value in item.extra.items()}
        linked = replace(item, definition=self.with_ids(item.definition), extra=extra)
        write = replace(match, tool=linked, blocked=match.blocked or self.obstacle(item.definition)).write
        if write is None:
            return None
        names = self.with_names
        changes = tuple(replace(each, before=names(each.before), after=names(each.after)) for each in write.changes)
        return replace(write, changes=changes).after(self.creates(item.definition))


def with_created(value: Any, created: Mapping[str, str]) -> Any:
    """Put in the ids of the items that a run has made. `created` has them by the key of each create."""
    return mapped(value, lambda part: created.get(part) if isinstance(part, str) else None)


def texts_in(value: Any) -> set[str]:
    """Return every key and text in a value, since an id can be anywhere in it."""
    return {each for path, leaf in leaves(value) for each in (*path, leaf) if isinstance(each, str)}
