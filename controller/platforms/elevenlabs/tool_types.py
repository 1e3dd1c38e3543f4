"""The tool types `webhook` and `client`, whose definition is the vendor's `tool_config`."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from copy import deepcopy
from dataclasses import replace as changed
from itertools import islice
from typing import Any, ClassVar

from controller.documents.files import Document
from controller.documents.parsing import is_null
from controller.model.desired import MAX_PROBLEMS, Tool
from controller.model.errors import Problem, closest
from controller.model.shapes import Replace
from controller.model.tool_shape import Nested
from controller.model.values import (
    EMPTY,
    Definition,
    FieldPath,
    as_mapping,
    as_text,
    comparable,
    dig,
    dotted,
    in_order_of,
    leaves,
    origin_of,
    records,
    same,
)
from controller.platforms.elevenlabs.arguments import arguments_of
from controller.platforms.elevenlabs.refusals import refusals
from controller.platforms.elevenlabs.rehearsal import rehearsal
from controller.platforms.elevenlabs.schema import (
    DEFAULT_ITEMS,
    INNER,
    OWN_KEYS,
    TWINS,
    ApiSchema,
    ClientConfig,
    DynamicVariables,
    HeaderSource,
    PartType,
    Property,
    Query,
    ToolConfig,
    WebhookConfig,
    defaults_of,
    kind_of,
    locate,
    parts,
    setting,
    typed_constant,
)
from controller.redaction.credentials import credential_label, in_data, in_secret_name, in_unknown_field, is_value_field
from controller.redaction.prose import in_prose
from controller.redaction.scrubbing import quoted
from controller.tool_types.base import ToolType
from controller.tool_types.loading import any_literal
from controller.tool_types.manifest import ToolManifest
from controller.tool_types.rehearsing import Rehearsal

_HEADERS = ("api_schema", "request_headers")
_SUCCESSORS = {switch: name for name, (switch, _) in TWINS.items()}
# These hold names and the platform's own ids.
_NAMING_KEYS = ("name", "required", "dynamic_variable", "variable_name", "secret_id", "auth_connection_id")
# Each is compared with every known key.
_MOST_SPELLING_CHECKS = 50


def _compared(shape: PartType, *first: str) -> Definition:
    defaults = defaults_of(shape)
    names = ("type", "name", "description", *first, *defaults)
    return {name: defaults[name] for name in names if name not in _SUCCESSORS}


def _form(shape: PartType, part: Any) -> Any:
    """Return the known keys of a part that are not at their defaults."""
    if not isinstance(part, dict):
        return part
    form = {}
    for key, default in defaults_of(shape).items():
        value = part.get(key)
        how, inner = INNER.get(shape, {}).get(key, ("", shape))
        if how == "one":
            value = _form(inner, value)
            if key == "items" and value == DEFAULT_ITEMS:
                value = None
        elif how == "numbered":
            value = [_form(inner, row) for row in records(value)]
        elif how == "named" and isinstance(value, dict):
            value = {name: _form(inner, item) for name, item in value.items() if item is not None}
        elif how == "listed":
            value = [_form(inner, row) for row in records(value) if row.get("dynamic_variable")]
        elif key == "constant_value":
            value = typed_constant(part.get("type"), value)
            if value not in (None, ""):
                form[key] = value
        elif key == "description" and isinstance(value, str):
            value = value.strip()
        elif key == "type" and shape is Property:
            value = None if kind_of(part) == "union" else kind_of(part)
        elif key == "enum" and isinstance(value, list):
            value = [as_text(choice) for choice in value]
        else:
            value = comparable(value)
        if key == "method":
            form[key] = as_text(value or default).upper()
        elif value not in EMPTY and value != default and key != "property_kind":
            form[key] = value
    if "secret" in form:
        form.pop("secret_id", None)
    return form


def _leaves(value: Any, path: FieldPath) -> Iterator[tuple[FieldPath, Any]]:
    if isinstance(value, dict) and value:
        for key, item in value.items():
            yield from _leaves(item, (*path, key))
    else:
        yield path, value


def _steps(name: str, part: str, *sides: Definition) -> list[str]:
    """Return the keys that an `ignore` entry names. A key may hold dots, and a header's has no letter case."""
    steps, words = [name], part.split(".") if part else []
    while words:
        fold = str.lower if tuple(steps) == _HEADERS else str
        held = [value for side in sides if isinstance(value := dig(side, *steps), dict)]
        keys = {fold(key): key for value in reversed(held) for key in value}
        length = next((n for n in range(len(words), 1, -1) if fold(".".join(words[:n])) in keys), 1)
        word, words = ".".join(words[:length]), words[length:]
        steps.append(keys.get(fold(word), word))
    return steps


def _covers(entries: Collection[str], path: FieldPath) -> bool:
    return any(f"{dotted(path)}.".startswith(f"{entry}.") for entry in entries)


def _credential_label(properties: Definition) -> str | None:
    """Return "api_key" for the properties that send {name: api_key, value: …}, and None for ordinary ones."""
    return credential_label({name: dig(each, "constant_value") for name, each in properties.items()})


_VARIABLE_KEYS = ("dynamic_variable", "variable_name", "allowed_values_dynamic_variable")


class ConfigType(ToolType):
    """What the vendor's two types share. Unknown fields stay where the vendor has them, and need no `extra`."""

    schema: ClassVar[type[ToolConfig]]
    nested: ClassVar = {
        "assignments": Nested(
            ("dynamic_variable", "value_path", "source", "sanitize", "preserve_native_type"), key="dynamic_variable"
        )
    }

    # From a manifest to a tool

    def build(self, manifest: ToolManifest, written: Document, problems: list[Problem]) -> Tool:
        tool = super().build(manifest, written, problems)
        for path, cause, remedy, other in islice(refusals(self.schema, tool.definition), MAX_PROBLEMS + 1):
            if not (_covers(tool.ignore, path) or _covers(tool.ignore, other)):
                problems.append(Problem(written.at(*path), cause, remedy))
        return changed(tool, extra=self.declared_fields(tool.definition))

    def declared_fields(self, definition: Definition) -> dict[FieldPath, Any]:
        """Return the fields that are compared only because a manifest gives them: unknown ones, and secrets' ids."""
        ids = {
            (*path, "secret_id"): part["secret_id"]
            for path, part, shape in parts(self.schema, definition)
            if shape is HeaderSource and part.get("secret_id")
        }
        return {path: value for path, value in self.unknown_fields(definition).items() if value is not None} | ids

    def _extras(self, manifest: ToolManifest, definition: Definition) -> Iterator[Any]:
        yield (), (), manifest.extra, defaults_of(self.schema)

    def ignorable(self, manifest: ToolManifest) -> Collection[str]:
        return [*self.defaults, *_SUCCESSORS, "large_result_handling", *manifest.definition()]

    def misspelt_part(self, manifest: ToolManifest, name: str, part: str) -> str | None:
        definition = manifest.definition()
        steps = _steps(name, part, definition)
        shape, _, rest = locate(self.schema, tuple(steps))
        if rest and rest[0] not in defaults_of(shape) and dig(definition, *steps) is None:
            return closest(str(rest[0]), defaults_of(shape), cutoff=0.8)
        return None

    def lint(self, tool: Tool, written: Document) -> Iterator[Problem]:
        unknown = (
            (path, key, shape)
            for path, part, shape in parts(self.schema, tool.definition)
            for key in part
            if key not in defaults_of(shape) and key != "large_result_handling"
        )
        for path, key, shape in islice(unknown, _MOST_SPELLING_CHECKS):
            if meant := closest(key, shape.keys(), cutoff=0.8):
                cause = f"toolsync does not know the key {quoted(key)}, and sends it as it is"
                yield Problem(written.at(*path, key), cause, f"did you mean '{meant}'?", "misspelt-key")
        for path, value in _leaves(written.node, ()):
            if path[0] not in OWN_KEYS and not is_null(value) and any_literal(self.evident_credentials(path, value)):
                remedy = "use a header with {secret: NAME}, or leave the field to the platform with 'ignore'"
                cause = f"the field {quoted(str(path[-2 if path[-1] == 'constant_value' else -1]))}"
                yield Problem(written.at(*path), f"{cause} seems to hold a credential", remedy, "literal-credential")

    # Comparing and merging

    def read(self, definition: Definition, name: str) -> Any:
        return setting(definition, name)

    def canonical(self, definition: Definition, extra: Collection[FieldPath] = ()) -> Definition:
        known = _form(self.schema, {name: setting(definition, name) for name in self.defaults})
        form = {name: known[name] for name in self.defaults if name in known}
        if not extra:
            return form
        given = self.declared_fields(definition)
        fields = {path: comparable(given[path]) for path in extra if given.get(path) not in EMPTY}
        for path in fields:
            if path[:2] == _HEADERS and path[3:] == ("secret_id",):
                dig(form, *map(str, path[:3])).pop("secret", None)
        return self._with(form, fields, definition)

    def aligned(self, definition: Definition, like: Definition) -> Definition:
        if definition == like:
            return dict(definition)
        result = deepcopy(super().aligned(definition, like))
        models = {path: part for path, part, _ in parts(self.schema, like)}
        for path, part, shape in parts(self.schema, result):
            for key in ("required", "enum"):
                ours, theirs = part.get(key), models.get(path, {}).get(key)
                if shape in (Property, Query) and isinstance(ours, list) and isinstance(theirs, list):
                    part[key] = in_order_of(ours, theirs)
        return result

    def unknown_fields(self, definition: Definition) -> dict[FieldPath, Any]:
        # Taken leaf by leaf, since the server fills in defaults inside an unknown mapping too.
        return {
            leaf: value
            for path, part, shape in parts(self.schema, definition)
            for key in part
            if key not in defaults_of(shape)
            for leaf, value in _leaves(part[key], (*path, key))
        }

    def with_fields(self, definition: Definition, fields: Mapping[FieldPath, Any]) -> Definition:
        return self._with(definition, fields, None)

    def _with(self, definition: Definition, fields: Mapping[FieldPath, Any], source: Definition | None) -> Definition:
        """Add fields to a copy. With a `source`, a missing part is made only if that has nothing but defaults in it."""
        result = deepcopy(definition)
        if not fields:
            return result
        holders = {path: part for path, part, _ in parts(self.schema, result)}
        around = {path[:end] for path in fields for end in range(len(path))}
        for path, part in list(holders.items()):
            if (*path, "items") in around and part.get("type") == "array" and not part.get("items"):
                holders[*path, "items"] = part["items"] = dict(DEFAULT_ITEMS)
        bare = {path for path, part, shape in parts(self.schema, source) if not _form(shape, part)}
        for path, value in fields.items():
            depth = len(path) - len(locate(self.schema, path)[2])
            may_be_made = source is None or path[:depth] in bare or path[:depth] == ("dynamic_variables",)
            if path[:depth] not in holders and may_be_made:
                depth -= 1
            holder: Any = holders.get(path[:depth])
            for step in path[depth:-1]:
                holder = holder.setdefault(step, {}) if isinstance(holder, dict) else None
            if isinstance(holder, dict):
                holder.setdefault(path[-1], value)
        return result

    def merged(self, definition: Definition, remote: Definition) -> Definition:
        ours = {path: part for path, part, _ in parts(self.schema, definition)}
        # What belonged to a property of another type would be refused on the new one.
        retyped = {
            path
            for path, part, shape in parts(self.schema, remote)
            if shape is Property and kind_of(part) != kind_of(ours.get(path, DEFAULT_ITEMS))
        }
        kept = {
            path: value
            for path, value in self.unknown_fields(remote).items()
            if value is not None and path[: -len(locate(self.schema, path)[2])] not in retyped
        }
        return self._with(definition, kept, remote)

    def carry(self, definition: Definition, remote: Definition, name: str, parts: Sequence[str]) -> None:
        name = _SUCCESSORS.get(name, name)
        if not parts:
            for key in (name, *TWINS.get(name, ())[:1]):
                super().carry(definition, remote, key, ())
        for part in parts:
            steps = _steps(name, part, definition, remote)
            if (value := dig(remote, *_steps(name, part, remote))) is not None:
                self._put(definition, remote, steps, value)
            elif isinstance(holder := dig(definition, *steps[:-1]), dict):
                holder.pop(steps[-1], None)

    def _put(self, definition: Definition, remote: Definition, steps: list[str], value: Any) -> None:
        """Set an ignored part, with the objects around it. A property that is added stays required if it was."""
        holder = definition
        for depth, step in enumerate(steps, 1):
            is_last = depth == len(steps)
            if step not in holder:
                is_property = not is_last and self._is_property(steps[:depth])
                # Half a literal is no literal: `cannot_carry` reports it.
                if is_property and steps[depth] != "properties":
                    return
                holder[step] = {"type": "object"} if is_property else {}
                around = steps[: depth - 2]
                if depth > 2 and steps[depth - 2] == "properties" and step in (dig(remote, *around, "required") or ()):
                    owner = dig(definition, *around)
                    owner["required"] = list(dict.fromkeys([*owner.get("required", ()), step]))
            if is_last:
                holder[step] = value
            elif not isinstance(holder := holder[step], dict):
                return

    def _is_property(self, steps: Sequence[str]) -> bool:
        shape, _, rest = locate(self.schema, tuple(steps))
        return shape is Property and not rest

    def cannot_carry(self, ignore: Sequence[str], definition: Definition, remote: Definition) -> str | None:
        for entry in ignore:
            name, _, part = entry.partition(".")
            if part and self.has_value(remote, name, part) and not self.has_value(definition, name, part):
                return f"the ignored {entry} would be lost with what holds it; declare that, or remove the entry"
        return None

    def has_value(self, definition: Definition, name: str, part: str) -> bool:
        steps = _steps(name, part, definition)
        shape, _, rest = locate(self.schema, tuple(steps))
        has_default = len(rest) == 1 and defaults_of(shape).get(str(rest[0])) not in EMPTY
        if has_default or name == "large_result_handling":
            return True
        return dig(definition, *steps) not in EMPTY if part else super().has_value(definition, name, part)

    def has_entries(self, path: FieldPath) -> bool:
        if path[0] == "assignments":
            return super().has_entries(path)
        shape, _, rest = locate(self.schema, path)
        return not rest or (len(rest) == 1 and rest[0] in INNER.get(shape, ()))

    def stays_whole(self, path: FieldPath, value: Definition) -> bool:
        return super().stays_whole(path, value) or bool(_credential_label(value))

    # What a tool takes and gives

    def results(self, definition: Definition) -> list[str]:
        return [str(row.get("dynamic_variable")) for row in records(definition.get("assignments"))]

    def variables(self, definition: Definition) -> frozenset[str]:
        slots = leaves([definition.get("api_schema"), definition.get("parameters")])
        return frozenset(str(leaf) for path, leaf in slots if leaf and path[-1] in _VARIABLE_KEYS)

    def rehearsal(
        self, definition: Definition, arguments: Mapping[str, Any], variables: Mapping[str, Any]
    ) -> Rehearsal:
        return rehearsal(definition, arguments, variables)

    def described(self, definition: Definition) -> Definition:
        form = self.canonical(definition)
        request = {key: form["api_schema"].pop(key) for key in ("url", "method") if dig(form, "api_schema", key)}
        head = {"name": form["name"], "type": self.name, "description": form.get("description", "")}
        fields = {**head, **request, "llmParameters": self.parameters(form), **form}
        return {key: value for key, value in fields.items() if value != {}}

    # Credentials

    def _replaced(self, path: FieldPath, value: Any, replace: Replace, secret_names: Collection[str]) -> Any:
        shape, names, rest = locate(self.schema, path)
        key = rest[0] if rest else None
        if key is None or key in INNER.get(shape, ()):
            if isinstance(value, dict):
                label = _credential_label(value) if key == "properties" else None
                steps = {k: label if label and is_value_field(k) else k for k in value}
                return {k: self._replaced((*path, steps[k]), v, replace, secret_names) for k, v in value.items()}
            if isinstance(value, list) and key:
                return [self._replaced((*path, i), v, replace, secret_names) for i, v in enumerate(value)]
            if path[:2] == _HEADERS:
                return in_data(("headers", *names), value, replace, plain=self.harmless.headers)
            return in_data(names, value, replace)
        if shape is HeaderSource and key == "secret":
            return in_secret_name(value, replace, secret_names)
        if shape is ApiSchema and key == "url":
            return in_data(("url",), value, replace)
        if shape is DynamicVariables or key == "constant_value":
            return in_data(("", *names, *(step for step in rest if step != "constant_value")), value, replace)
        if key in defaults_of(shape):
            return value if key in _NAMING_KEYS else in_prose(path, value, replace)
        return in_unknown_field(("headers", *names) if shape is HeaderSource else (*names, *rest), value, replace)

    def masked_fields(self, definition: Definition) -> dict[str, bool]:
        found = super().masked_fields(definition)
        # An unknown field may hold anything, so stars in one are never taken to be meant.
        for path, value in self.unknown_fields(definition).items():
            if len(path) > 1 and path[0] in self.defaults and self.masked_parts("", value):
                found[".".join(map(str, path if path[0] in self.partly_ignorable else path[:1]))] = True
        return found

    def part_at(self, name: str, value: Any, path: FieldPath) -> tuple[str, ...]:
        if name not in self.partly_ignorable:
            return ()
        steps: list[str] = []
        for step in path:
            # A header is one value, and a constant is one source.
            if not isinstance(step, str) or (name, *steps[:-1]) == _HEADERS or steps[-1:] == ["constant_value"]:
                break
            steps.append(step)
        return tuple(steps)

    # From a remote tool to a manifest

    def manifest_fields(self, definition: Definition) -> Definition:
        return {**self.canonical(definition), "description": as_text(definition.get("description"))}

    def _whole_manifest(self, definition: Definition) -> Definition:
        fields = {path: value for path, value in self.unknown_fields(definition).items() if value is not None}
        manifest = self._with(self.manifest_fields(definition), fields, definition)
        if clashing := {key: manifest.pop(key) for key in sorted(OWN_KEYS) if key in manifest}:
            manifest["extra"] = clashing
        return manifest

    def fields_to_adopt(self, definition: Definition) -> dict[FieldPath, Any]:
        # Any of them may be a setting that someone chose, without which a copy would be another tool.
        fields = {path: value for path, value in self.unknown_fields(definition).items() if value not in EMPTY}
        large = {path: value for path, value in fields.items() if path[0] == "large_result_handling"}
        if large == {("large_result_handling", "enabled"): True}:
            del fields[next(iter(large))]
        return fields

    def ignore_entry(self, path: FieldPath) -> str | None:
        part = self.part_at(str(path[0]), None, path[1:])
        return dotted((path[0], *part)) if part else None

    def with_extra(self, manifest: Definition, fields: Mapping[FieldPath, Any]) -> Definition:
        clashing = {path: value for path, value in fields.items() if path[0] in OWN_KEYS}
        manifest = self.with_fields(manifest, {path: value for path, value in fields.items() if path not in clashing})
        return {**manifest, "extra": self.with_fields({}, clashing)} if clashing else manifest

    def edit(self, name: str, before: Any, after: Any, drafted: Any, written: Definition) -> dict[str, tuple[Any, Any]]:
        edits = super().edit(name, before, after, drafted, written)
        # A switch that is left on would overrule the setting's default.
        if name in TWINS and not same(before, after) and str(written.get(TWINS[name][0])).lower() == "true":
            edits[TWINS[name][0]] = (True, False)
        return edits


class Client(ConfigType):
    schema = ClientConfig
    defaults = _compared(ClientConfig, "parameters", "expects_response")
    partly_ignorable = ("parameters", "dynamic_variables")

    def parameters(self, definition: Definition) -> list[Definition]:
        return list(arguments_of(definition.get("parameters")))


class Webhook(ConfigType):
    schema = WebhookConfig
    defaults = _compared(WebhookConfig, "api_schema")
    secret_fields = (".".join(_HEADERS),)
    partly_ignorable = ("api_schema", "dynamic_variables")
    likeness = (("api_schema.url", "api_schema.method"), ("description",))

    def parameters(self, definition: Definition) -> list[Definition]:
        request = definition.get("api_schema")
        in_path = dig(request, "path_params_schema") or {}
        schemas = [dig(request, key) for key in ("query_params_schema", "request_body_schema")]
        return [
            each for held in ({"properties": in_path, "required": in_path}, *schemas) for each in arguments_of(held)
        ]

    def destination(self, definition: Definition) -> str:
        return origin_of(dig(definition, "api_schema", "url"))

    def secrets(self, definition: Definition) -> list[str]:
        return list(dict.fromkeys(str(source["secret"]) for source in _secret_headers(definition)))

    def secret_places(self, definition: Definition) -> list[str]:
        headers = dig(definition, *_HEADERS) or {}
        names = [name for name in headers if dig(headers, name, "secret") or dig(headers, name, "secret_id")]
        return [*names, "Authorization"] if dig(definition, "api_schema", "auth_connection") else names

    def with_secret_names(self, definition: Definition, names: Mapping[str, str]) -> Definition:
        result = deepcopy(definition)
        for source in _secret_headers(result):
            source["secret"] = names.get(source["secret"], source["secret"])
        return result


def _secret_headers(definition: Definition) -> list[Definition]:
    return [source for source in as_mapping(dig(definition, *_HEADERS)).values() if dig(source, "secret")]


WEBHOOK = Webhook("webhook")
CLIENT = Client("client")
