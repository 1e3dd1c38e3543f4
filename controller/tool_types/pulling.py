"""What `pull`, `restore` and a backup need of a type of tool: the way from a remote tool back to a manifest."""

from collections.abc import Collection, Mapping
from copy import deepcopy
from typing import Any

from controller.model.values import ABSENT, Definition, FieldPath, dig, leaves, without_nulls
from controller.tool_types.loading import Loadable
from controller.tool_types.masking import Masking


class Pullable(Loadable, Masking):
    """It has the loader's part too, since a manifest is written only if it loads as the same tool."""

    def manifest(self, definition: Definition) -> Definition:
        """Return a manifest that restores this remote tool whole, unknown fields included."""
        manifest = self._whole_manifest(definition)
        # A mask restores nothing. Under `ignore`, it is never sent.
        masked = [entry for entry in self.masked_fields(definition) if self._is_ignorable(entry)]
        return {**manifest, "ignore": masked} if masked else manifest

    def _whole_manifest(self, definition: Definition) -> Definition:
        return self.with_extra(self.manifest_fields(definition), self.unknown_fields(definition))

    def with_extra(self, manifest: Definition, fields: Mapping[FieldPath, Any]) -> Definition:
        """Add unknown fields to a manifest, each under the `extra` of the record that holds it, and return it."""
        holders = {path: holder for path, holder, _ in self._holders(manifest)}
        for path, value in fields.items():
            if value is not None:
                holders.get(path[:-1], {}).setdefault("extra", {})[path[-1]] = without_nulls(value)
        return manifest

    def fields_to_adopt(self, definition: Definition) -> dict[FieldPath, Any]:
        """Return the unknown fields that `pull` writes into a new manifest. The rest are left to the platform."""
        return {}

    def ignore_entry(self, path: FieldPath) -> str | None:
        """Return an `ignore` entry that covers an unknown field, and less than all of the known one around it."""
        return None

    def _is_ignorable(self, entry: str) -> bool:
        name, _, part = entry.partition(".")
        return name in self.defaults and (not part or name in self.partly_ignorable)

    def manifest_fields(self, definition: Definition) -> Definition:
        """Return the known fields of a remote tool, as a manifest writes them."""
        return self.canonical(definition)

    def credential_parts(self, name: str, value: Any) -> list[tuple[str, ...]]:
        """Return the narrowest parts of a field that `ignore` can name to cover its credentials. () is all of it."""
        marked = dict(leaves(self.replace_credentials((name,), value, lambda text: f"{text}*")))
        parts = dict.fromkeys(self.part_at(name, value, path) for path, leaf in leaves(value) if marked[path] != leaf)
        return [part for part in parts if not any(part[:length] in parts for length in range(len(part)))]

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
