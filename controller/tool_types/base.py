"""The `ToolType` protocol, with safe defaults."""

import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from copy import copy, deepcopy
from dataclasses import dataclass
from functools import partial
from operator import methodcaller
from typing import Annotated, Any, ClassVar, Self
from urllib.parse import unquote

from pydantic.alias_generators import to_snake

from controller.documents.files import Document
from controller.documents.schema import matching
from controller.model.desired import Definition, FieldPath, Harmless, SourceTree, Tool
from controller.model.errors import Problem, did_you_mean
from controller.model.observed import RemoteTool
from controller.model.plan import dotted
from controller.model.values import ABSENT, EMPTY, comparable, dig, in_order_of, records, same, without_nulls
from controller.redaction.credentials import (
    Rule,
    credentials_in,
    evident_credentials,
    in_data,
    in_everything,
    in_pairs,
    in_secret_name,
    is_harmless,
    label_of,
)
from controller.redaction.names import ID_NAME, holds_headers
from controller.redaction.platform_masks import is_mask, texts_with_masks
from controller.redaction.scrubbing import quoted
from controller.redaction.spans import RandomLooking, Replace
from controller.tool_types.manifest import ToolManifest

# What `pull` writes for a required field whose value it withholds.
PLACEHOLDER = "(set on the platform)"

_ORIGIN = re.compile(r"(?P<scheme>[A-Za-z]+://)?(?P<authority>[^/\\?#]*)")

SecretName = Annotated[
    str,
    matching(
        r"[A-Za-z0-9_]+",
        "this is not the name of a vault secret",
        "give a name of letters, digits and underscores, and never the value itself",
    ),
]


# One `extra` of a manifest: its path in the tool, its place in the file, its content, and the keys known there.
_Extra = tuple[FieldPath, FieldPath, Definition, Collection[str]]


@dataclass(frozen=True)
class Nested:
    """A field that has fields of its own: a mapping, or, with a `key`, a list of records named by that field."""

    fields: tuple[str, ...]
    key: str | None = None


@dataclass(frozen=True)
class Rehearsal:
    """One call of a vendor's own type of tool, in the portable terms that `toolsync test` can run."""

    definition: Definition  # of an api_call or a client_tool
    values: Mapping[str, Any] | None = None  # of its placeholders, besides the case's own
    auths: Sequence[Mapping[str, str]] = ()  # each as in `auth`; an api_key may have a `prefix` for its value


class ToolType:
    """All that toolsync knows of one type of tool.

    An instance of this class itself stands for a type that toolsync does not manage: it has no schema, so no manifest
    can declare it, and all of it but its name is masked. A subclass declares more.
    """

    schema: ClassVar[type[ToolManifest] | None] = None
    defaults: ClassVar[Definition] = {"type": "", "name": "", "description": ""}
    """The fields that are compared, each with the value that counts as absent."""
    uncompared: ClassVar[frozenset[str]] = frozenset()
    """Fields that toolsync knows, and neither compares nor keeps."""
    nested: ClassVar[Mapping[str, Nested]] = {}
    normalizers: ClassVar[Mapping[str, Callable[[Any], Any]]] = {}
    """By field, what makes two spellings of the same value equal."""
    credential_rules: ClassVar[Mapping[str, Rule]] = {}
    """By field, where credentials can be in it. A field of `defaults` that has no rule is masked whole."""
    secret_fields: ClassVar[tuple[str, ...]] = ()
    """The fields that name vault secrets, as dotted paths."""
    partly_ignorable: ClassVar[tuple[str, ...]] = ()
    likeness: ClassVar[tuple[tuple[str, ...], ...]] = (("description",),)
    """Groups of fields whose equality suggests that two tools are one, renamed. The strongest sign comes first."""

    def __init__(self, name: str) -> None:
        self.name = name
        self.harmless = Harmless()

    def showing(self, harmless: Harmless) -> Self:
        """Return this type as it is in a project where these headers and values hold no credential."""
        if harmless == self.harmless:
            return self
        shown = copy(self)
        shown.harmless = harmless
        return shown

    def __eq__(self, other: object) -> bool:
        """What a type shows makes no difference to a tool."""
        return isinstance(other, ToolType) and (type(self), self.name) == (type(other), other.name)

    def __hash__(self) -> int:
        return hash(self.name)

    def __repr__(self) -> str:
        return f"ToolType({self.name!r})"

    # From a manifest to a tool

    def build(self, manifest: ToolManifest, written: Document, problems: list[Problem]) -> Tool:
        """Return the tool that a valid manifest declares, and add what is wrong with its `extra` and `ignore`."""
        definition = manifest.definition()
        parts = list(self._extras(manifest, definition))
        problems += self._misused_keys(manifest, parts, written)
        return Tool(
            self,
            definition,
            id=manifest.id,
            renamed_from=tuple(dict.fromkeys(manifest.renamed_from)),
            ignore=tuple(manifest.ignore),
            create_without=tuple(manifest.create_without),
            extra={(*path, key): value for path, _, part, _ in parts for key, value in part.items()},
            tests=tuple(case.model_dump(exclude_unset=True) for case in manifest.tests),
            location=written.at(),
            accept=frozenset(manifest.accept),
        )

    def complete(self, tool: Tool, manifest: Any, written: Document, tree: SourceTree) -> Tool:
        """Return the tool with whatever it takes from other files of the project. Raises InvalidInput."""
        return tool

    def lint(self, tool: Tool, written: Document) -> Iterator[Problem]:
        """Yield warnings about a valid tool. `written` is its manifest before variables were filled in."""
        yield from ()

    def _extras(self, manifest: ToolManifest, definition: Definition) -> Iterator[_Extra]:
        yield (), (), manifest.extra, {*self.defaults, *self.nested, *definition}
        for name, nested in self.nested.items():
            value = getattr(manifest, to_snake(name))
            parts = value if isinstance(value, list) else [value] if value else []
            labels = record_labels(getattr(part, to_snake(nested.key)) for part in parts) if nested.key else None
            for index, part in enumerate(parts):
                path, place = ((name, labels[index]), (name, index)) if labels else ((name,), (name,))
                yield path, place, part.extra, nested.fields

    def _misused_keys(self, manifest: ToolManifest, parts: Iterable[_Extra], written: Document) -> Iterator[Problem]:
        for _, place, extra, known in parts:
            for key, value in extra.items():
                location = written.at(*place, "extra", key)
                if key in known:
                    yield Problem(location, f"toolsync knows the field '{key}'", "move it out of 'extra'")
                elif value is None or value != without_nulls(value):
                    yield Problem(location, "the platform refuses null", "give a value, or leave the field out")
        for index, path in enumerate(manifest.create_without):
            if path not in manifest.ignore:
                remedy = "list it there too, or remove it here"
                yield Problem(
                    written.at("createWithout", index), f"{quoted(path, 'this entry')} is not in 'ignore'", remedy
                )
        for index, path in enumerate(manifest.ignore):
            name, _, part = path.partition(".")
            location = written.at("ignore", index)
            if name not in self.ignorable(manifest):
                remedy = did_you_mean(name, self.defaults, f"name one of: {', '.join(list(self.defaults)[2:])}")
                yield Problem(location, f"a {self.name} has no field {quoted(name)} to ignore", remedy)
            elif name == "type" or (name == "name" and not manifest.id):
                yield Problem(location, f"'{name}' identifies the tool", "it cannot be ignored")
            elif part and name not in self.partly_ignorable:
                yield Problem(location, f"'{name}' can be ignored only as a whole", f"write '{name}'")
            elif part and (meant := self.misspelt_part(manifest, name, part)):
                yield Problem(location, f"a {self.name} has no {quoted(path)} to ignore", f"did you mean '{meant}'?")

    def ignorable(self, manifest: ToolManifest) -> Collection[str]:
        """Return the fields that this manifest's `ignore` may name."""
        return [*self.defaults, *manifest.extra]

    def misspelt_part(self, manifest: ToolManifest, name: str, part: str) -> str | None:
        """Return the key that was probably meant, if an ignored part of a field nearly names a known one."""
        return None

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
        """Return a definition or form with its records and their choices in the order of `like`.

        That order means nothing, and a platform need not keep it. Records that share a name keep theirs.
        """
        result = dict(definition)
        for name, nested in self.nested.items():
            ours, theirs = definition.get(name), like.get(name)
            if nested.key and ours and theirs and ours != theirs and ours == records(ours):
                model = {str(row.get(nested.key)): row for row in records(theirs)}
                rows = in_order_of(ours, records(theirs), methodcaller("get", nested.key))
                result[name] = [_choices_aligned(row, model.get(str(row.get(nested.key)))) for row in rows]
        return result

    def agree(self, left: Definition, right: Definition) -> bool:
        """Tell whether two forms, or two definitions, are equal but for an order that means nothing."""
        return same(self.aligned(left, right), right)

    def is_enabled(self, definition: Definition) -> bool:
        """Tell whether agents can call the tool. A type that has a switch for this lists `enabled` in `defaults`."""
        return "enabled" not in self.defaults or self.read(definition, "enabled") is not False

    def has_value(self, definition: Definition, name: str, part: str) -> bool:
        """Tell whether a new tool would get a value for an ignored field, or a part of one, from this definition."""
        value = self.read(definition, name)
        return isinstance(self.defaults.get(name), int) or (value not in EMPTY and value != PLACEHOLDER)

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

    def carry(self, definition: Definition, remote: Definition, name: str, parts: Sequence[str]) -> None:
        """Copy an ignored field from the remote tool into `definition`: these parts of it, or else all."""
        definition.pop(name, None)
        if remote.get(name) is not None:
            definition[name] = remote[name]

    def cannot_carry(self, ignore: Sequence[str], definition: Definition, remote: Definition) -> str | None:
        """Return why an update would lose an ignored part, if it would."""
        return None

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

    def has_entries(self, path: FieldPath) -> bool:
        """Tell whether a plan shows a mapping that is added or removed at this path entry by entry."""
        return False

    def stays_whole(self, value: Definition) -> bool:
        """Tell whether a plan shows a mapping in one piece, since one entry says if another is a credential."""
        return bool(label_of(value))

    def by_name(self, name: str, value: Any) -> dict[str, Any]:
        """Return a list of records as a mapping, so that a change can name a record rather than its position."""
        nested = self.nested.get(name)
        if not (nested and nested.key):
            return dict(value or {})
        rests = [{key: item for key, item in row.items() if key != nested.key} for row in value or ()]
        contents = [next(iter(rest.values())) for rest in rests] if len(nested.fields) == 2 else rests
        return dict(zip(record_labels(row[nested.key] for row in value or ()), contents, strict=True))

    # What a tool takes, gives and calls

    def parameters(self, definition: Definition) -> list[Definition]:
        """Return the arguments that the model fills in, each with its `name`, `type`, `required` and `values`."""
        return []

    def results(self, definition: Definition) -> list[str]:
        """Return the names of the variables that a call sets."""
        return []

    def destination(self, definition: Definition) -> str:
        """Return the scheme, host and port that the tool sends requests to, or empty text if it sends none."""
        return ""

    def secrets(self, definition: Definition) -> list[str]:
        """Return the names of the vault secrets that the tool needs."""
        return []

    def secret_places(self, definition: Definition) -> list[str]:
        """Return the names of the headers and query parameters that carry a secret."""
        return []

    def with_secret_names(self, definition: Definition, names: Mapping[str, str]) -> Definition:
        """Return the definition with the secrets that it names renamed."""
        return definition

    def rehearsal(
        self, definition: Definition, arguments: Mapping[str, Any], variables: Mapping[str, Any]
    ) -> Rehearsal | None:
        """Return the call that the platform would make, or None if it cannot be run locally."""
        return None

    def described(self, definition: Definition) -> Definition:
        """Return the fields that a catalogue of tools shows."""
        return self.canonical(definition)

    # Credentials

    def replace_credentials(
        self, path: FieldPath, value: Any, replace: Replace, secret_names: Collection[str] = ()
    ) -> Any:
        """Return a copy of the value at this path of a tool, with each credential in it replaced."""

        def unless_harmless(text: str) -> str:
            return text if is_harmless(text, self.harmless) else replace(text)

        return self._replaced(path, value, unless_harmless, secret_names)

    def _replaced(self, path: FieldPath, value: Any, replace: Replace, secret_names: Collection[str]) -> Any:
        if not path:
            return {key: self._replaced((key,), item, replace, secret_names) for key, item in value.items()}
        name = str(path[0])
        if name in ("type", "name"):
            return value
        is_opaque = self.schema is not None and name not in self.defaults
        rule = self.credential_rules.get(name, in_unknown_field if is_opaque else in_everything)
        if holds_headers(name) and rule in (in_data, in_pairs, in_unknown_field):
            rule = partial(in_data, shows_labels=rule is in_pairs, plain=self.harmless.headers)
        if name in self.secret_fields:
            return rule(path, value, partial(in_secret_name, replace=replace, known=secret_names))
        return rule(path, value, replace)

    def credentials(self, value: Any, path: FieldPath = (), secret_names: Collection[str] = ()) -> list[str]:
        """Return the credentials in a definition, or in the value at this path of one."""
        return credentials_in(path, value, partial(self.replace_credentials, secret_names=secret_names))

    def evident_credentials(self, path: FieldPath, value: Any) -> list[str]:
        """Return only what is surely a credential in the value at this path, or in a definition if the path is empty.

        That leaves out what is masked to be careful: an unknown header, an unparsable body, or a random-looking id.
        """
        return evident_credentials(path, value, self.replace_credentials) if value is not None else []

    def masked_parts(self, name: str, value: Any) -> dict[tuple[str, ...], bool]:
        """Return the parts of a field that show a platform's mask, each with whether it is in a credential's place."""
        # The choices of an enum may well be stars.
        found = [each for each in texts_with_masks(value) if each[0][-2:-1] not in (("values",), ("enum",))]
        if not found or name in ("type", "name"):
            return {}
        hidden = set(filter(is_mask, self.credentials(value, (name,))))
        parts: dict[tuple[str, ...], bool] = {}
        for path, text in found:
            is_credential = text in hidden or any(each in text or each in unquote(text) for each in hidden)
            # Two words allow for "Bearer ****", and leave a sentence about "the card ****1234" alone.
            if is_credential or (len(text.split(maxsplit=2)) <= 2 and is_mask(text)):
                part = self.part_at(name, value, path)
                parts[part] = parts.get(part, False) or is_credential
        return parts

    def masked_fields(self, definition: Definition) -> dict[str, bool]:
        """Return `masked_parts` for a whole tool, unknown fields too, under the names that `ignore` would use."""
        form = self.canonical(definition, self.unknown_fields(definition))
        return {
            ".".join((name, *part)): is_credential or name not in self.defaults
            for name, value in form.items()
            for part, is_credential in self.masked_parts(name, value).items()
        }

    def part_at(self, name: str, value: Any, path: FieldPath) -> tuple[str, ...]:
        """Return the narrowest part of a field that `ignore` can name to cover this path in it. () is all of it."""
        return ()

    # From a remote tool to a manifest

    def manifest(self, definition: Definition) -> Definition:
        """Return a manifest that restores this remote tool whole, with its unknown fields under `extra`."""
        manifest = self.with_extra(self.manifest_fields(definition), self.unknown_fields(definition))
        # A mask restores nothing. Under `ignore`, it is never sent.
        masked = [entry for entry in self.masked_fields(definition) if self._is_ignorable(entry)]
        return {**manifest, "ignore": masked} if masked else manifest

    def with_extra(self, manifest: Definition, fields: Mapping[FieldPath, Any]) -> Definition:
        """Add unknown fields to a manifest, each under the `extra` of the record that holds it, and return it."""
        holders = {path: holder for path, holder, _ in self._holders(manifest)}
        for path, value in fields.items():
            if value is not None:
                holders.get(path[:-1], {}).setdefault("extra", {})[path[-1]] = without_nulls(value)
        return manifest

    def _is_ignorable(self, entry: str) -> bool:
        name, _, part = entry.partition(".")
        return name in self.defaults and (not part or name in self.partly_ignorable)

    def manifest_fields(self, definition: Definition) -> Definition:
        """Return the known fields of a remote tool, as a manifest writes them."""
        return self.canonical(definition)

    def credential_parts(self, name: str, value: Any) -> list[tuple[str, ...]]:
        """Return the narrowest parts of a field that `ignore` can name to cover its credentials. () is all of it."""
        return [()]

    def without_parts(self, name: str, value: Any, parts: Collection[tuple[str, ...]]) -> Any:
        """Return the value of a partly ignorable field without these parts."""
        rest = deepcopy(value)
        for part in parts:
            del dig(rest, *part[:-1])[part[-1]]
        return rest

    def unusable_fields(self, form: Definition) -> list[str]:
        """Return the fields of a remote tool that fit the schema, but that `complete` would refuse."""
        return []

    def drafted(self, manifest: Definition, values: Definition) -> Definition:
        """Return a manifest that `pull` is about to write, with whatever it needs in place of withheld `values`."""
        return manifest

    def edit(self, name: str, before: Any, after: Any, drafted: Any, written: Definition) -> dict[str, tuple[Any, Any]]:
        """Return the keys of the manifest `written` to change, with old and new values, for a field to be `after`."""
        default = self.defaults[name]
        # A switch or a number that returns to its default stays in the file, beside its comment.
        absent = default if isinstance(default, int) else ABSENT
        return {name: (absent if before is None else before, absent if after is None else after)}


def in_unknown_field(path: FieldPath, value: Any, replace: Replace) -> Any:
    """For a vendor's field that toolsync does not know. What the vendor calls an id there is not masked by its look."""
    if isinstance(value, dict) and not label_of(value):
        return {key: in_unknown_field((*path, key), item, replace) for key, item in value.items()}
    if isinstance(value, list):
        return [in_unknown_field(path, item, replace) for item in value]
    is_id = bool(path and ID_NAME.search(str(path[-1])))
    return in_data(path, value, lambda text: text if is_id and isinstance(text, RandomLooking) else replace(text))


def intended(tool: Tool, remote: RemoteTool | None) -> Definition:
    """Return what a tool should become: its manifest, with the ignored fields taken from the remote tool."""
    definition = tool.tool_type.with_fields(tool.definition, tool.extra)
    parts: dict[str, list[str]] = defaultdict(list)
    for path in tool.ignore:
        name, _, part = path.partition(".")
        parts[name].append(part)
    if remote:
        for name, named in parts.items():
            tool.tool_type.carry(definition, remote.definition, name, [] if "" in named else named)
    return definition


def in_sync(tool: Tool, remote: RemoteTool) -> bool:
    return tool.tool_type.agree(tool.canonical(intended(tool, remote)), tool.canonical(remote.definition))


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


def origin_of(url: object) -> str:
    """Return a URL's scheme, host and port. A placeholder may stand for the host, so no URL parser is asked."""
    match = _ORIGIN.match(str(url or "").strip())
    return f"{match['scheme'] or ''}{match['authority'].rpartition('@')[2]}".lower() if match else ""
