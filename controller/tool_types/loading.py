"""What the manifest loader needs of a type of tool: its schema, the tool that a manifest declares, and warnings."""

from collections.abc import Collection, Iterable, Iterator
from functools import cache
from typing import Any, ClassVar

from pydantic.alias_generators import to_snake

from controller.documents.files import Document
from controller.documents.variables import has_variable
from controller.model.desired import SourceTree, Tool
from controller.model.errors import Problem, did_you_mean
from controller.model.tool_shape import ToolShape, record_labels
from controller.model.values import Definition, FieldPath, without_nulls
from controller.redaction.scrubbing import quoted
from controller.tool_types.manifest import ToolManifest

# One `extra` of a manifest: its path in the tool, its place in the file, its content, and the keys known there.
_Extra = tuple[FieldPath, FieldPath, Definition, Collection[str]]
_attribute = cache(to_snake)


class Loadable(ToolShape):
    schema: ClassVar[type[ToolManifest] | None] = None

    @property
    def is_managed(self) -> bool:
        return self.schema is not None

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
            value = getattr(manifest, _attribute(name))
            parts = value if isinstance(value, list) else [value] if value else []
            if not any(part.extra for part in parts):
                continue
            labels = record_labels(getattr(part, _attribute(nested.key)) for part in parts) if nested.key else None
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


def any_literal(credentials: Iterable[str]) -> bool:
    """Tell whether one of these credentials is written out in its manifest, and is no ${variable}."""
    return any(not (has_variable(each) or each.endswith("$")) for each in credentials)
