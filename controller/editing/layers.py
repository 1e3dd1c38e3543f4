"""Decides where an edit goes in a manifest that has layers. A template or a spec is never edited."""

import json
from collections.abc import Iterator, Mapping
from copy import deepcopy
from dataclasses import field
from functools import cached_property
from typing import Any

from controller.documents.parsing import MappingNode, free_form, is_null
from controller.documents.splicing import HOLDS_VARIABLE, Unsafe
from controller.documents.variables import has_variable, variables_in, with_stand_ins
from controller.documents.writing import Verbatim
from controller.manifests.deriving import REQUEST_KEYS
from controller.manifests.revising import Edit
from controller.model.frozen import frozen
from controller.model.links import mapped
from controller.model.numerals import json_text
from controller.model.values import ABSENT, as_mapping, origin_of
from controller.platforms import is_platform

Place = tuple[str, ...]
# The keys of an agent's manifest under which it lists tools.
_LISTS = ("toolRefs", "playbooks")


@frozen()
class Layers:
    """One manifest in one environment, before variables are filled in."""

    environment: str
    own: MappingNode  # as it stands in its file
    inherited: MappingNode  # its spec and its templates
    shared: MappingNode  # those, and the manifest without its override
    merged: MappingNode
    source: object  # its `from`, which the layers above no longer have
    is_shared: bool = False  # another real environment gets the manifest
    local_keys: frozenset[str] = frozenset()  # those whose edits such an environment must not get
    local_tools: frozenset[str] = frozenset()  # those that another of the manifest's environments lacks
    renamed: Mapping[str, str] = field(default_factory=dict)  # the new names of an agent's tools, by the old ones
    settings: Mapping[Place, bool] = field(default_factory=dict)  # the places to edit in a block, and if each is local

    def placed(self, edit: Edit) -> Edit:
        """Turn an edit of the merged manifest into one of its own text. Raises Unsafe."""
        old, new = self.edited(edit)
        sides = {
            key: (old.get(key, ABSENT), new.get(key, ABSENT)) for key in (*edit, *_LISTS, *_blocks(old), "overrides")
        }
        return {key: (before, after) for key, (before, after) in sides.items() if before != after}

    def edited(self, edit: Edit) -> tuple[dict[str, Any], dict[str, Any]]:
        """Return the manifest's own keys before and after an edit. Raises Unsafe."""
        old = with_stand_ins(free_form(self.own, as_spelt=True))
        new = with_renames(deepcopy(old), self.renamed)
        for key, change in edit.items():
            for place, before, after in self._changes((key,), *change):
                is_override = self._is_overridden(place) or self._stays_here(place, before, after)
                target = ("overrides", self.environment, *place) if is_override else place
                below = _at(self.shared if is_override else self.inherited, place)
                if _at(self.own, target) is not ABSENT:
                    _put(old, target, None if before is ABSENT else before)
                elif below is not ABSENT and after is not ABSENT and self._varies(place, below):
                    # A copy would have this environment's value, which may be a credential, in every environment.
                    raise Unsafe(HOLDS_VARIABLE)
                if after is ABSENT and below is not ABSENT:
                    after = None
                elif after is ABSENT and place in self.settings:
                    # A collection stays owned when its last entry goes.
                    as_mapping(_at(new, target[:-1])).pop(target[-1], None)
                    continue
                _put(new, target, Verbatim(after) if place == ("code",) and isinstance(after, str) else after)
        return old, new

    def _stays_here(self, place: Place, before: Any, after: Any) -> bool:
        """Tell whether a change, or a part of it, must not reach the other environments."""
        if place[0] in self.local_keys:
            return True
        if self._is_in_block(place):
            return any(self.settings.get(place[:end]) for end in range(len(place) + 1))
        if isinstance(before, dict) and isinstance(after, dict):
            return any(
                self._stays_here((*place, key), before.get(key, ABSENT), after.get(key, ABSENT))
                for key in {**before, **after}
            )
        if place[0] in _LISTS:
            old, new = {self.renamed.get(name, name) for name in _references(before)}, set(_references(after))
            return bool((self.is_shared and old - new) or (new - old) & self.local_tools)
        if not self.is_shared:
            return False
        if place[-1] == "url" and isinstance(after, str):
            return origin_of("" if before is ABSENT else before) != origin_of(after)
        return place == ("enabled",) and after is False

    def _changes(self, place: Place, before: Any, after: Any) -> Iterator[tuple[Place, Any, Any]]:
        """Yield the changes key by key, as deep as the layers merge."""
        is_layered = isinstance(_at(self.inherited, place), dict) or isinstance(self._override(place), dict)
        is_layered = is_layered or (not self._is_in_block(place) and self._stays_here(place, before, after))
        merges = is_layered and place != ("auth",) and isinstance(_at(self.merged, place), dict)
        merges = merges and all(side is ABSENT or isinstance(side, dict) for side in (before, after))
        if place not in self._above_settings and (
            not merges or (after is ABSENT and not place[-1].endswith("headers"))
        ):
            yield place, before, after
        else:
            old, new = as_mapping(before), as_mapping(after)
            for key in {**old, **new}:
                sides = [side.get(key, ABSENT) for side in (old, new)]
                if key not in old or key not in new or json_text(sides[0]) != json_text(sides[1]):
                    yield from self._changes((*place, key), *sides)

    @cached_property
    def _above_settings(self) -> set[Place]:
        return {place[:end] for place in self.settings for end in range(1, len(place))}

    def _is_in_block(self, place: Place) -> bool:
        return place[:1] in self._above_settings

    def _varies(self, place: Place, below: Any) -> bool:
        """Tell whether an inherited value holds a variable, or may hold one from `from` that was encoded on the way."""
        if place[0] in REQUEST_KEYS and self.source:
            request = json.dumps([self.shared.get(key) for key in REQUEST_KEYS])
            if not set(variables_in(json.dumps(self.source))) <= set(variables_in(request)):
                return True
        return _holds_variable(place, below)

    def _override(self, place: Place) -> Any:
        return _at(self.own, ("overrides", self.environment, *place))

    def _is_overridden(self, place: Place) -> bool:
        """Tell whether the override gives this value, or is alone in giving a mapping that holds it."""
        source = self._override(("from",))
        if isinstance(source, dict) and _at(self.own, place) is ABSENT:
            # What the spec gives for this environment alone must not be copied to the others.
            is_whole = not source.keys() <= {"server", "fixed"}
            if is_whole or place[0] in (REQUEST_KEYS if "fixed" in source else ("url",)):
                return True
        holders = (place[:depth] for depth in range(1, len(place)))
        return self._override(place) is not ABSENT or any(
            self._override(each) is not ABSENT and not isinstance(_at(self.shared, each), dict) for each in holders
        )


def with_renames(manifest: dict[str, Any], renamed: Mapping[str, str]) -> dict[str, Any]:
    """Rename tools in an agent's lists and blocks, those of its overrides too, and return the manifest."""

    def turn(part: Any) -> Any:
        name = part.get("tool") if isinstance(part, dict) and len(part) == 1 else None
        return {"tool": renamed[name]} if isinstance(name, str) and name in renamed else None

    for layer in (manifest, *as_mapping(manifest.get("overrides")).values()):
        for key in _LISTS:
            for names in _lists(_at(layer, (key,))):
                names[:] = [renamed.get(name, name) if isinstance(name, str) else name for name in names]
        for key in _blocks(layer):
            layer[key] = mapped(layer[key], turn)
    return manifest


def _blocks(layer: Any) -> list[str]:
    return [key for key in as_mapping(layer) if is_platform(key)]


def _lists(value: Any) -> Iterator[list[Any]]:
    if isinstance(value, list):
        yield value
    elif isinstance(value, dict):
        for item in value.values():
            yield from _lists(item)


def _references(value: Any) -> Iterator[str]:
    return (name for names in _lists(value) for name in names)


def _holds_variable(place: Place, value: Any) -> bool:
    is_verbatim = place[-1] in ("code", "prompt") and not is_platform(place[0])
    return not is_verbatim and not is_null(value) and has_variable(json.dumps(value))


def _at(node: Any, place: Place) -> Any:
    for key in place:
        node = as_mapping(node).get(key, ABSENT)
    return node


def _put(node: dict[str, Any], place: Place, value: Any) -> None:
    """Set a value, or remove it together with the mappings that this leaves empty."""
    key = place[0]
    if place[1:]:
        inner = node[key] if isinstance(node.get(key), dict) else {}
        _put(inner, place[1:], value)
        value = inner or ABSENT
    if value is ABSENT:
        node.pop(key, None)
    else:
        node[key] = value
