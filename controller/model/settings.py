"""A vendor's own settings, passed through: what is written is owned, and what is absent is left alone."""

import re
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from functools import lru_cache
from itertools import takewhile
from typing import Any, ClassVar, NamedTuple, cast

from controller.model.desired import TEST_REFS, same_prompt
from controller.model.frozen import frozen
from controller.model.links import Link
from controller.model.observed import Head
from controller.model.shapes import Replace, Shape
from controller.model.values import EMPTY, Definition, FieldPath, as_mapping, dig, equal, from_paths, is_blank, same

# Past this many, entries without a name are paired by position, since each pair would cost a comparison.
_MOST_PAIRS = 40_000


class ListEntry(str):
    """In a path, the name or the id of an entry of a list."""

    __slots__ = ()


def is_key(step: object) -> bool:
    """Tell whether a step of a path is a mapping's key, and no entry of a list."""
    return isinstance(step, str) and not isinstance(step, ListEntry)


class Places:
    """Paths of settings, each with a note. In a pattern, * is one key and ** any number. A list takes no step."""

    def __init__(self, patterns: Iterable[str] | Mapping[str, str] = ()) -> None:
        self._notes = patterns if isinstance(patterns, Mapping) else dict.fromkeys(patterns, "")
        self.paths = [tuple(pattern.split(".")) for pattern in self._notes]
        # Typed, since an entry's name equals a key of the same spelling.
        self._found = lru_cache(maxsize=4096, typed=True)(self._find)

    def get(self, path: FieldPath) -> str | None:
        """Return the note of the first pattern that the path fits, or None."""
        return self._found(*path) if self._notes else None

    def __contains__(self, path: FieldPath) -> bool:
        return self.get(path) is not None

    def around(self, path: FieldPath) -> FieldPath | None:
        """Return the outermost of these places that the path is in."""
        return next((path[:end] for end in range(1, len(path) + 1) if path[:end] in self), None)

    def _find(self, *path: str | int) -> str | None:
        text = "".join(f"{step}\0" for step in path if is_key(step))
        match = _compiled(tuple(self._notes)).fullmatch(text)
        return [*self._notes.values()][match.lastindex - 1] if match and match.lastindex else None


@lru_cache(maxsize=1024)
def _compiled(patterns: tuple[str, ...]) -> re.Pattern[str]:
    """Return one expression, with a group for each pattern."""
    wildcards = {"*": "[^\0]*\0", "**": "(?:[^\0]*\0)*"}
    steps = ((wildcards.get(step, f"{re.escape(step)}\0") for step in each.split(".")) for each in patterns)
    return re.compile("|".join(f"({''.join(each)})" for each in steps))


class SettingChange(NamedTuple):
    path: FieldPath
    before: Any
    after: Any


@frozen()
class SettingsShape(Shape):
    """A platform declares only where a few things are, so a new setting needs no release. Its name is the block's."""

    collections: ClassVar[Places] = Places()
    """The mappings whose keys the user chooses. Like a list, each is owned whole once it is written."""
    always_merged: ClassVar[Places] = Places()
    """Those of them whose keys the vendor has named, where null is sure to remove an entry."""
    indivisible: ClassVar[Places] = Places()
    """The mappings whose keys are alternatives, so that each changes as one and a write carries none over."""
    sent_whole: ClassVar[Places] = Places()
    """What a write replaces, where it merges everything else."""
    ids: ClassVar[Places] = Places()
    """Where ids are, each with the kind that it is of, or with no note if it stays literal."""
    keyed_by_id: ClassVar[Places] = Places()
    """The collections whose keys are ids, each with their kind. A manifest gives names there."""
    of_the_account: ClassVar[Places] = Places()
    """Where the ids are that have no name, and that mean nothing in another account."""
    built_in_tools: ClassVar[Places] = Places()
    """Where tools are defined in place, each with a `name`."""
    read_only: ClassVar[Places] = Places()
    """What a block may not hold, by its whole path, each with what to write instead, if anything."""
    shared: ClassVar[Places] = Places()
    """What a write changes for more than the agent's live branch, each with for what."""

    def outlined(self, head: Head) -> Head:
        """Return a head with the routes, references and variables that its settings give it."""
        return head

    def faults(self, declared: Definition) -> Iterator[tuple[FieldPath, str, str]]:
        """Yield the place, the cause and the remedy of each thing that a block must not hold, read-only keys aside."""
        yield from ()

    def writable(self, body: Definition) -> Definition:
        """Return a vendor's body without its read-only keys. What is not touched is shared, and not copied."""
        for path in self.read_only.paths:
            body = without_path(body, path)
        return body

    def overlaid(self, declared: Definition, live: Definition) -> tuple[Definition, list[SettingChange]]:
        """Return the live settings with the declared ones over them, and what that changes."""
        found: list[SettingChange] = []
        return self._entries(declared, live, (), found), found

    def _value(self, declared: Any, live: Any, path: FieldPath, found: list[SettingChange]) -> Any:
        if equal(declared, live):
            return live
        if path in self.collections and isinstance(declared, dict | None):
            return self._collection(declared or {}, live, path, found)
        if declared in EMPTY:
            if is_blank(live):
                return live
            # An empty mapping would merge into the live one, and so clear nothing.
            declared = None if declared == {} else declared
        elif self._merges(declared, live, path):
            return self._entries(declared, live, path, found)
        elif isinstance(declared, list) and isinstance(live, list):
            return self._list(declared, live, path, found)
        elif isinstance(declared, str) and isinstance(live, str) and same_prompt(declared, live):
            return live
        found.append(SettingChange(path, live, declared))
        return declared

    def _merges(self, declared: Any, live: Any, path: FieldPath) -> bool:
        """Tell whether a mapping keeps the live keys that it does not write. Those of another type would not fit it."""
        if not isinstance(declared, dict) or isinstance(declared, Link) or not isinstance(live, dict | None):
            return False
        if path in self.indivisible:
            return bool(live) and declared.keys() <= as_mapping(live).keys()
        return not (live and "type" in declared and live.get("type") not in (None, declared["type"]))

    def _entries(self, declared: Definition, live: Any, path: FieldPath, found: list[SettingChange]) -> Any:
        known, held = len(found), live or {}
        values = {key: self._value(value, held.get(key), (*path, key), found) for key, value in declared.items()}
        if len(found) == known:
            return live
        result = held | {key: value for key, value in values.items() if value is not held.get(key)}
        if path in self.indivisible or self.stays_whole(path, result) or self.stays_whole(path, held):
            found[known:] = [SettingChange(path, live, result)]
        return result

    def _collection(self, declared: Definition, live: Any, path: FieldPath, found: list[SettingChange]) -> Any:
        if not isinstance(live, dict) and live not in EMPTY:
            found.append(SettingChange(path, live, declared))
            return declared
        known, held = len(found), as_mapping(live)
        result = {}
        for key in {**held, **declared}:
            new, old = declared.get(key), held.get(key)
            if new is not None:
                result[key] = self._entry(new, old, (*path, key), found)
            elif old is not None:
                found.append(SettingChange((*path, key), old, None))
        return result if len(found) > known else live

    def _entry(self, declared: Any, live: Any, path: FieldPath, found: list[SettingChange]) -> Any:
        """An entry exists even when it is empty, and is added in one piece."""
        if live is None:
            found.append(SettingChange(path, None, declared))
            return declared
        owns_nothing = declared == {} and isinstance(live, dict) and path not in self.collections
        return live if owns_nothing else self._value(declared, live, path, found)

    def _is_another(self, declared: Any, live: Any, path: FieldPath) -> bool:
        """Tell whether an entry of a list has several keys, and only its position in common with a live one."""
        if not isinstance(declared, dict) or len(declared) < 2:
            return False
        return all(
            self._value(value, dig(live, key), (*path, key), []) is not dig(live, key)
            for key, value in declared.items()
        )

    def _list(self, declared: list[Any], live: list[Any], path: FieldPath, found: list[SettingChange]) -> list[Any]:
        pairs, inside = zip(declared, _partners(declared, live), strict=True), list[SettingChange]()
        partners = [None if at is None or self._is_another(new, live[at], (*path, at)) else at for new, at in pairs]
        result = [
            self._entry(new, None if at is None else live[at], (*path, _label(new, index)), inside)
            for index, (new, at) in enumerate(zip(declared, partners, strict=True))
        ]
        gone = sorted(set(range(len(live))).difference(partners))
        inside += [SettingChange((*path, _label(live[at], at)), live[at], None) for at in gone]
        kept = [at for at in partners if at is not None]
        is_named = all(isinstance(_label(each, 0), ListEntry) for each in (*declared, *live))
        has_fields = all(isinstance(each, dict) for each in declared) and partners == list(range(len(live)))
        is_reordered = kept != sorted(kept) and path != (TEST_REFS,)
        if is_reordered or (inside and not (is_named or has_fields)):
            inside = [SettingChange(path, live, result)]
        found += inside
        return result if inside else live

    def differing_places(self, declared: Definition, live: Definition) -> list[tuple[str, ...]]:
        """Return the keys that lead to each difference. A list differs as a whole."""
        paths = (self.missing_part(live, each.path) for each in self.overlaid(declared, live)[1])
        return list(dict.fromkeys(cast(tuple[str, ...], tuple(takewhile(is_key, path))) for path in paths))

    def missing_part(self, live: Definition, path: FieldPath) -> FieldPath:
        """Return the outermost mapping around a path that the settings lack, or the path. Null undoes it as a whole."""
        for end in range(1, len(self.unit_of(path))):
            holds_more = any(each[:end] == path[:end] for each in self.read_only.paths)
            if dig(live, *map(str, path[:end])) is None and not holds_more:
                return path[:end]
        return path

    def agrees(self, declared: Definition, live: Definition, path: FieldPath) -> bool:
        """Tell whether a block owns a path, and has the live value there."""
        part = self.part_of(declared, [path])
        return self.owns(declared, path) and not any(overlap(each.path, path) for each in self.overlaid(part, live)[1])

    def adoptable(self, live: Definition) -> Definition:
        """Return live settings without what only this agent's server could have put there."""
        return live

    def adopted(self, live: Any, path: FieldPath = ()) -> Any:
        """Return live settings as a block declares them: without what is unset, but with each empty collection."""
        if live is None:
            return {} if path in self.collections else None
        if not isinstance(live, dict) or isinstance(live, Link) or self.collections.around(path):
            return _set_keys(live)
        values = {key: self.adopted(value, (*path, key)) for key, value in live.items()}
        # An empty mapping would own, and clear, whatever is put in it later.
        return {key: value for key, value in values.items() if value is not None} or None

    def followed(self, declared: Any, live: Any, path: FieldPath) -> Any:
        """Return a declared value with the least changes after which it matches the live one."""
        found: list[SettingChange] = []
        self._value(declared, live, path, found)
        if declared is not None and not found:
            return declared
        if isinstance(declared, list) and isinstance(live, list):
            ours = dict(zip(_partners(declared, live), declared, strict=True))
            return [self.followed(ours.get(at), entry, (*path, at)) for at, entry in enumerate(live)]
        if declared and live and not isinstance(live, Link) and self._merges(declared, live, path):
            keys = _set_keys(live) if path in self.collections else declared
            return {key: self.followed(declared.get(key), live.get(key), (*path, key)) for key in keys}
        is_in_entry = self.unit_of(path) != path
        return _set_keys(live) if is_in_entry else self.adopted(live, path)

    def sent(self, live: Any, intent: Any, *, nulls: bool, path: FieldPath = (), whole: bool = False) -> Any:
        """Return the body that makes `intent` of `live`: what differs, and all of a collection in which anything does.

        With `nulls`, an entry that is to go is sent as null, for a platform that merges collections too.
        """
        if not (isinstance(intent, dict) and isinstance(live, dict)) or path in self.sent_whole:
            return intent
        whole = whole or path in self.collections
        body = {
            key: self.sent(live.get(key), value, nulls=nulls, path=(*path, key), whole=whole)
            for key, value in intent.items()
            if not equal(value, live.get(key)) or (whole and value is not None)
        }
        if nulls or path in self.always_merged or path in self.indivisible:
            body |= {key: None for key, value in live.items() if key not in intent and value is not None}
        return body

    def unit_of(self, path: FieldPath) -> FieldPath:
        """Return what is owned as one with this path: the outermost collection or list around it, or itself."""
        for end in range(1, len(path)):
            if not is_key(path[end]) or path[:end] in self.collections:
                return path[:end]
        return path

    def part_of(self, settings: Definition, paths: Iterable[FieldPath]) -> Definition:
        """Return a block with the whole units around these paths, and with null for one that is absent."""
        units = dict.fromkeys(tuple(map(str, self.unit_of(path))) for path in paths)
        return from_paths((unit, dig(settings, *unit)) for unit in units)

    def owns(self, declared: Definition, path: FieldPath) -> bool:
        value: Any = declared
        for step in self.unit_of(path):
            if not (isinstance(value, dict) and value):
                return value is not declared
            if step not in value:
                return False
            value = value[step]
        return True

    def owned_paths(self, declared: Any, path: FieldPath = ()) -> Iterator[FieldPath]:
        """Yield each part that a block owns as one."""
        if isinstance(declared, dict) and declared and not isinstance(declared, Link) and path not in self.collections:
            for key, value in declared.items():
                yield from self.owned_paths(value, (*path, key))
        elif path:
            yield path

    def holds_mask(self, value: Any, path: FieldPath) -> bool:
        """Tell whether a credential in the value is only a platform's mask, such as ********."""
        return False

    def is_evident(self, value: Any, path: FieldPath) -> bool:
        """Tell whether the value holds what is surely a credential."""
        return False


class OpaqueBody(SettingsShape):
    """A body of which a platform declares nothing. Each key is owned whole, and all but its links are masked."""

    def _value(self, declared: Any, live: Any, path: FieldPath, found: list[SettingChange]) -> Any:
        if same(declared, live) or (declared in EMPTY and live in EMPTY):
            return live
        found.append(SettingChange(path, live, declared))
        return declared

    def adopted(self, live: Any, path: FieldPath = ()) -> Any:
        return live

    def followed(self, declared: Any, live: Any, path: FieldPath) -> Any:
        return live

    def owned_paths(self, declared: Any, path: FieldPath = ()) -> Iterator[FieldPath]:
        return ((key,) for key in declared)

    def replace_credentials(
        self, path: FieldPath, value: Any, replace: Replace, secret_names: Collection[str] = ()
    ) -> Any:
        if isinstance(value, list):
            return [self.replace_credentials(path, item, replace) for item in value]
        if type(value) is dict:
            return {key: self.replace_credentials(path, item, replace) for key, item in value.items()}
        return value if isinstance(value, Link | bool | None) else replace(str(value))


def overlap(left: FieldPath, right: FieldPath) -> bool:
    """Tell whether one path is the other, or inside it."""
    return all(one == other for one, other in zip(left, right, strict=False))


def without_path(value: Definition, path: Sequence[str]) -> Definition:
    key, inner = path[0], value.get(path[0])
    if len(path) == 1:
        return {each: item for each, item in value.items() if each != key} if key in value else value
    return value | {key: without_path(inner, path[1:])} if isinstance(inner, dict) else value


def _set_keys(value: Any) -> Any:
    """Return a value without the keys that are null."""
    if isinstance(value, dict) and not isinstance(value, Link):
        return {key: _set_keys(item) for key, item in value.items() if item is not None}
    return list(map(_set_keys, value)) if isinstance(value, list) else value


def _label(entry: Any, index: int) -> ListEntry | int:
    name = as_mapping(entry).get("name") or as_mapping(entry).get("id")
    return ListEntry(name) if isinstance(name, str) else index


def _partners(declared: Sequence[Any], live: Sequence[Any]) -> list[int | None]:
    """Return the position of the live entry that each declared one means: by its id, its name, or else its likeness."""
    partners: list[int | None] = [None] * len(declared)
    free = dict(enumerate(live))

    def identity(entry: Any, key: str) -> str | None:
        value = entry.get(key) if isinstance(entry, dict) else entry if key == "id" else None
        return None if value is None else repr(value)

    for key in ("id", "name"):
        known: dict[str | None, list[int]] = {}
        for at, entry in free.items():
            known.setdefault(identity(entry, key), []).append(at)
        for index, entry in enumerate(declared):
            # One that gives an id, and finds none, is a new entry whatever its name.
            is_open = partners[index] is None and (key == "id" or identity(entry, "id") is None)
            if is_open and (name := identity(entry, key)) and known.get(name):
                partners[index] = at = known[name].pop(0)
                del free[at]
    nameless = [
        at
        for at, entry in enumerate(declared)
        if isinstance(entry, dict) and entry.get("id") is entry.get("name") is None
    ]

    def likeness(index: int, at: int) -> tuple[int, bool]:
        equal = sum(as_mapping(free[at]).get(key) == value for key, value in declared[index].items())
        return equal, index == at

    if len(nameless) * len(free) <= _MOST_PAIRS:
        pairs = sorted(((index, at) for index in nameless for at in free), key=lambda p: likeness(*p), reverse=True)
        pairs = [pair for pair in pairs if any(likeness(*pair))]
    else:
        pairs = [(index, index) for index in nameless]
    for index, at in pairs:
        if partners[index] is None and at in free:
            partners[index] = at
            del free[at]
    return partners
