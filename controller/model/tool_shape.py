"""`ToolShape`: what the planner and the write path know of a type of tool."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from copy import deepcopy
from operator import methodcaller
from typing import Any, ClassVar

from controller.model.frozen import frozen
from controller.model.mentions import variables_in
from controller.model.shapes import Shape
from controller.model.values import EMPTY, Definition, FieldPath, comparable, dotted, in_order_of, records

# What `pull` writes for a required field whose value it withholds.
WITHHELD = "(set on the platform)"


@frozen()
class Nested:
    """A field that has fields of its own: a mapping, or, with a `key`, a list of records named by that field."""

    fields: tuple[str, ...]
    key: str | None = None


class ToolShape(Shape, ABC):
    """A tool has fields that toolsync knows, which a subclass declares, and may have others, which an update keeps."""

    defaults: ClassVar[Definition] = {"type": "", "name": "", "description": ""}
    """The fields that are compared, each with the value that counts as absent."""
    uncompared: ClassVar[frozenset[str]] = frozenset()
    """Fields that toolsync knows, and neither compares nor keeps."""
    nested: ClassVar[Mapping[str, Nested]] = {}
    normalizers: ClassVar[Mapping[str, Callable[[Any], Any]]] = {}
    """By field, what makes two spellings of the same value equal."""
    secret_fields: ClassVar[tuple[str, ...]] = ()
    """The fields that name vault secrets, as dotted paths."""
    partly_ignorable: ClassVar[tuple[str, ...]] = ()
    likeness: ClassVar[tuple[tuple[str, ...], ...]] = (("description",),)
    """Groups of fields whose equality suggests that two tools are one, renamed. The strongest sign comes first."""
    parameters_field: ClassVar[str] = ""
    """The field that lists what the model fills in, if one does."""

    @property
    @abstractmethod
    def is_managed(self) -> bool:
        """Whether a manifest can declare a tool of this type."""

    # Comparing and merging

    def canonical(self, definition: Definition, extra: Collection[FieldPath] = ()) -> Definition:
        """Return the form in which definitions are compared. Absent, empty and default values are all left out.

        Of the fields that toolsync does not know, only those in `extra` take part, so what a platform adds is no drift.
        """
        form: Definition = {}
        for name, default in self.defaults.items():
            value = self.read(definition, name)
            if value is not None and name in self.normalizers:
                value = self.normalizers[name](value)
            if value not in EMPTY and value != default:
                form[name] = value
        holders = {path: holder for path, holder, _ in self._holders(definition)} if extra else {}
        for path in extra:
            if (value := holders.get(path[:-1], {}).get(str(path[-1]))) not in EMPTY:
                form[dotted(path)] = comparable(value)
        return form

    def aligned(self, definition: Definition, like: Definition) -> Definition:
        result = dict(definition)
        for name, nested in self.nested.items():
            ours, theirs = definition.get(name), like.get(name)
            if nested.key and ours and theirs and ours != theirs and ours == records(ours):
                model = {str(row.get(nested.key)): row for row in records(theirs)}
                rows = in_order_of(ours, records(theirs), methodcaller("get", nested.key))
                result[name] = [_choices_aligned(row, model.get(str(row.get(nested.key)))) for row in rows]
        return result

    def read(self, definition: Definition, name: str) -> Any:
        """Return the value of a field. A type overrides this where the vendor has two ways to write one field."""
        return definition.get(name)

    def unknown_fields(self, definition: Definition) -> dict[FieldPath, Any]:
        """Return the fields that toolsync does not know, at any depth, by path."""
        return {
            (*path, key): value
            for path, holder, known in self._holders(definition)
            for key, value in holder.items()
            if key not in known
        }

    def with_fields(self, definition: Definition, fields: Mapping[FieldPath, Any]) -> Definition:
        """Return a copy that also has these fields, except where the record that would hold one is gone."""
        result = deepcopy(definition) if any(len(path) > 1 for path in fields) else dict(definition)
        holders = {path: holder for path, holder, _ in self._holders(result)} if fields else {}
        for path, value in fields.items():
            holders.get(path[:-1], {}).setdefault(str(path[-1]), value)
        return result

    def merged(self, definition: Definition, remote: Definition) -> Definition:
        """Return what an update sends: the definition, with the remote tool's unknown fields kept."""
        return self.with_fields(definition, self.unknown_fields(remote))

    def _holders(self, definition: Definition) -> Iterator[tuple[FieldPath, Definition, Collection[str]]]:
        """Yield each mapping of a definition whose keys toolsync knows, with its path and those keys."""
        yield (), definition, {*self.defaults, *self.nested, *self.uncompared}
        for name, nested in self.nested.items():
            value = definition.get(name)
            if nested.key:
                rows = records(value)
                for label, row in zip(record_labels(row.get(nested.key) for row in rows), rows, strict=True):
                    yield (name, label), row, nested.fields
            elif isinstance(value, dict):
                yield (name,), value, nested.fields

    # Fields that are left to the platform

    def has_value(self, definition: Definition, name: str, part: str) -> bool:
        """Tell whether a new tool would get a value for an ignored field, or a part of one, from this definition."""
        value = self.read(definition, name)
        return isinstance(self.defaults.get(name), int) or (value not in EMPTY and value != WITHHELD)

    def carry(self, definition: Definition, remote: Definition, name: str, parts: Sequence[str]) -> None:
        """Copy an ignored field from the remote tool into `definition`: these parts of it, or else all."""
        definition.pop(name, None)
        if remote.get(name) is not None:
            definition[name] = remote[name]

    def cannot_carry(self, ignore: Sequence[str], definition: Definition, remote: Definition) -> str | None:
        """Return why an update would lose an ignored part, if it would."""
        return None

    # Showing a change

    def outlines(self, before: Definition, after: Definition) -> tuple[Definition, Definition]:
        names = dict.fromkeys([*self.defaults, *after, *before])
        old, new = ({name: form.get(name) for name in names} for form in super().outlines(before, after))
        for name, default in self.defaults.items():
            if self._is_collection(name):
                entries = self.by_name(name, old[name]), self.by_name(name, new[name])
                _spell_out_required(*entries)
                old[name], new[name] = entries
            elif before and isinstance(default, int):
                old[name], new[name] = before.get(name, default), after.get(name, default)
        return old, new

    def has_entries(self, path: FieldPath) -> bool:
        return len(path) == 1 and self._is_collection(str(path[0]))

    def _is_collection(self, name: str) -> bool:
        return bool(self.nested[name].key) if name in self.nested else self.defaults.get(name) == {}

    def by_name(self, name: str, value: Any) -> dict[str, Any]:
        """Return a list of records as a mapping, so that a change can name a record rather than its position."""
        nested = self.nested.get(name)
        if not (nested and nested.key):
            return dict(value or {})
        rests = [{key: item for key, item in row.items() if key != nested.key} for row in value or ()]
        contents = [next(iter(rest.values())) for rest in rests] if len(nested.fields) == 2 else rests
        return dict(zip(record_labels(row[nested.key] for row in value or ()), contents, strict=True))

    def described(self, definition: Definition) -> Definition:
        """Return the fields that a catalogue of tools shows."""
        return self.canonical(definition)

    # What a tool takes, gives and calls

    def is_enabled(self, definition: Definition) -> bool:
        """Tell whether agents can call the tool. A type that has a switch for this lists `enabled` in `defaults`."""
        return "enabled" not in self.defaults or self.read(definition, "enabled") is not False

    def parameters(self, definition: Definition) -> list[Definition]:
        """Return the arguments that the model fills in, each with its `name`, `type`, `required` and `values`."""
        return records(definition.get(self.parameters_field)) if self.parameters_field else []

    def results(self, definition: Definition) -> list[str]:
        """Return the names of the variables that a call sets."""
        return []

    def variables(self, definition: Definition) -> frozenset[str]:
        """Return the names of the variables that a call reads."""
        return variables_in(definition) - {str(each.get("name")) for each in self.parameters(definition)}

    def destination(self, definition: Definition) -> str:
        """Return the scheme, host and port that the tool sends requests to, or empty text if it sends none."""
        return ""

    def secret_places(self, definition: Definition) -> list[str]:
        """Return the names of the headers and query parameters that carry a secret."""
        return []

    # Credentials

    @abstractmethod
    def evident_credentials(self, path: FieldPath, value: Any) -> list[str]:
        """Return only what is surely a credential in the value at this path, or in a definition if the path is empty.

        That leaves out what is masked to be careful: an unknown header, an unparsable body, or a random-looking id.
        """

    @abstractmethod
    def masked_fields(self, definition: Definition) -> dict[str, bool]:
        """Return the parts that show a platform's mask, as `ignore` names them, and if each may be a credential."""


def record_labels(names: Iterable[object]) -> list[str]:
    """Return the records' names, with its position added to each that repeats an earlier one."""
    labels: dict[str, None] = {}
    for index, name in enumerate(map(str, names)):
        labels[f"{name} #{index + 1}" if name in labels else name] = None
    return list(labels)


def _choices_aligned(record: Any, like: Any) -> Any:
    """Return a parameter with its choices, and those of its schema at any depth, in the order of `like`."""
    if not (isinstance(record, dict) and isinstance(like, dict)) or record == like:
        return record
    result = dict(record)
    for key, value in record.items():
        other = like.get(key)
        if key in ("values", "enum", "required") and isinstance(value, list) and isinstance(other, list):
            result[key] = in_order_of(value, other)
        elif key != "default":
            result[key] = _choices_aligned(value, other)
    return result


def _spell_out_required(old: Definition, new: Definition) -> None:
    """Have a parameter that becomes required or optional change between false and true."""
    for name in old.keys() & new.keys():
        rows = records([old[name], new[name]])
        for row in rows:
            if any("required" in each for each in rows):
                row["required"] = bool(row.get("required"))
