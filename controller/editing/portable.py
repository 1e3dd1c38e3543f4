"""Pulls a tool into a portable manifest, on a platform that has tool types of its own.

The platform proposes the manifest. Only what the loader translates back to the remote tool is written.
"""

import json
from collections.abc import Collection, Mapping
from copy import deepcopy
from dataclasses import replace
from functools import reduce
from itertools import combinations
from typing import Any

from controller.documents.files import Document
from controller.documents.parsing import MappingNode, free_form
from controller.documents.variables import has_variable
from controller.editing.declared import Declared, Manifest
from controller.editing.drafts import (
    CannotDeclare,
    Drafter,
    ToolDraft,
    drafted_document,
    equal,
    with_unknown,
)
from controller.editing.tools import EARLIER_SECRET, ToolEdit
from controller.model.desired import Tool
from controller.model.intended import differing_fields, intended
from controller.model.observed import RemoteTool
from controller.model.values import ABSENT, Definition, records
from controller.platforms import platform_of
from controller.redaction.credentials import masked
from controller.tool_types.api_call import API_CALL
from controller.tool_types.pulling import Pullable

_MOST_KEYS_AT_ONCE = 4
_NOT_PORTABLE = "the portable form cannot say this; undo it in the console, or delete the manifest and pull it by name"
_ONLY_A_CREDENTIAL = "a credential differs, and none is written to Git; set its variable, or list it under 'ignore'"
_NAMES = ("name", "key", "variableName")

# A key of a manifest, or a key of its platform's block.
Key = tuple[str, ...]


def adopted_manifest(
    draft: ToolDraft, name: str, remote: RemoteTool, declared: Declared, drafter: Drafter, pinned: str | None = None
) -> Definition:
    """Return the first manifest of a tool, in the portable form if there is one. Raises CannotDeclare."""
    unknown = draft.tool_type.fields_to_adopt(remote.definition)
    whole = with_unknown(draft, name, unknown, drafter, pinned) if unknown else draft.manifest(name, pinned)
    manifest = portable_manifest(whole, remote, declared, drafter)
    # The platform may hold what the loader refuses, and one such manifest would stop every later command.
    if manifest is whole and (causes := declared.why_invalid(drafted_document(whole))):
        raise CannotDeclare(f"no manifest can describe it: {causes[0]}; change it in the console")
    return manifest


def portable_manifest(manifest: Definition, remote: RemoteTool, declared: Declared, drafter: Drafter) -> Definition:
    """Return the portable form of a drafted manifest if that is the same tool, and otherwise the manifest itself."""
    proposal = _proposal(manifest, {}, remote, declared, drafter)
    document = drafted_document(proposal) if proposal else None
    tool = declared.read(document) if document else None
    if not (proposal and isinstance(tool, Tool)):
        return manifest
    # Ignoring more than the vendor's form does would hide a difference.
    is_same = not differing_fields(drafter.as_stored(tool), remote) and len(tool.ignore) == len(
        manifest.get("ignore", ())
    )
    unknown = Pullable.of(remote.tool_type).fields_to_adopt(remote.definition)
    return proposal if is_same and unknown.keys() <= tool.extra.keys() else manifest


def _proposal(
    manifest: Definition, like: Mapping[str, Any], remote: RemoteTool, declared: Declared, drafter: Drafter
) -> Definition | None:
    platform = platform_of(declared.environment)
    proposal = deepcopy(platform.portable(manifest, like))
    if not proposal:
        return None
    # A vendor's new switch starts out off, in every tool, which must not be the end of the portable form.
    for path, value in Pullable.of(remote.tool_type).fields_to_adopt(remote.definition).items():
        if value is False and all(isinstance(step, str) for step in path):
            *steps, key = (platform.name, *map(str, path))
            reduce(lambda holder, step: holder.setdefault(step, {}), steps, proposal)[key] = False
    return drafter.as_declared(API_CALL, proposal)


def tool_edit(manifest: Manifest[Tool], remote: RemoteTool, declared: Declared, drafter: Drafter) -> ToolEdit:
    """Return the edits to a tool's manifest, in whichever form that is written."""
    return (PortableEdit if manifest.item.portable else ToolEdit)(manifest, remote, declared, drafter)


class PortableEdit(ToolEdit):
    """Edits a manifest that the loader translates. A change is kept if all that it alters then matches the platform."""

    def _take_differences(self) -> None:
        self._block = self.declared.environment.platform.name
        self._given = free_form(self.manifest.filled, as_spelt=True)
        self._made: dict[Key, Any] = {}
        self._now = self.tool
        if self._is_rotation():
            self.revision.refuse(["auth"], EARLIER_SECRET)
            return
        old, new = (self._propose(each) for each in (self.tool.definition, self.remote.definition))
        if old and new:
            self._search(old, new)
        fields = self._fields(self._made)
        changes = {key: (self._given.get(key, ABSENT), value) for key, value in fields.items()}
        if changes:
            self.revision.edits[", ".join(changes)] = changes
        self._ignore = list(fields.get("ignore", self._given.get("ignore", ())))
        if left := sorted({str(path[0]) for path in self._distance(self._now)}):
            reason = _ONLY_A_CREDENTIAL if self._differs_only_in_credentials() else _NOT_PORTABLE
            self.revision.refuse([", ".join(left) + " on the platform"], reason)

    def _differs_only_in_credentials(self) -> bool:
        tool = self._now
        forms = (self._form(tool), tool.canonical(self.remote.definition))
        return _differences(*(tool.tool_type.replace_credentials((), form, masked) for form in forms)) <= {("name",)}

    def _propose(self, definition: Definition) -> Definition | None:
        tool = replace(self.remote, definition=definition)
        draft = self._drafter.draft(tool)
        if draft is None:
            return None
        return _proposal(draft.manifest(self.tool.name), self._given, tool, self.declared, self._drafter)

    def _search(self, old: Definition, new: Definition) -> None:
        """Make the smallest changes first: those that keep the manifest's own spelling, then those that do not."""
        given, before, after = map(self._by_key, (self._given, old, new))
        keys = [key for key in {**after, **before} if key[0] not in ("type", "name", "id", "ignore")]
        sides = {key: [side.get(key, ABSENT) for side in (given, before, after)] for key in keys}
        changed = {key for key, (_, was, now) in sides.items() if not equal(was, now)}
        # The block is in the vendor's shape, so a setting that it already has is read straight from the remote tool.
        for key, value in given.items():
            if key[1:] and (followed := self._followed(key[1:], value)) is not value:
                self._try({key: followed})
        for values in ({key: _merged(*each) for key, each in sides.items()}, {key: sides[key][2] for key in keys}):
            for size in range(1, _MOST_KEYS_AT_ONCE + 2):
                open_keys = [key for key in keys if key not in self._made and not equal(values[key], sides[key][0])]
                for group in combinations(open_keys, size if size <= _MOST_KEYS_AT_ONCE else len(open_keys)):
                    if changed.intersection(group) and self._made.keys().isdisjoint(group):
                        self._try({key: values[key] for key in group})
        for entry in new.get("ignore", ()):
            standing = self._made.get(("ignore",), self._given.get("ignore") or [])
            # What comes from a variable stays managed.
            written = json.dumps(self.manifest.merged.node.get(entry.partition(".")[0]))
            if entry not in standing and not (entry in old.get("ignore", ()) and has_variable(written)):
                self._try({("ignore",): [*standing, entry]})

    def _try(self, changes: Mapping[Key, Any]) -> None:
        distance = self._distance(self._now)
        if not distance:
            return
        fields = self._fields({**self._made, **changes})
        values = drafted_document({"name": "draft"} | {key: each for key, each in fields.items() if each is not ABSENT})
        if values is None:
            return
        old = self.manifest.merged.node
        node = MappingNode(old.line)
        node.update({key: value for key, value in old.items() if key not in fields})
        node.update({key: value for key, value in values.node.items() if key in fields})
        node.lines.update(values.node.lines | old.lines)
        tool = self.declared.read(replace(self.manifest.merged, node=node))
        if isinstance(tool, Tool):
            tool = self._drafter.as_stored(tool)
            altered = _differences(self._form(self._now), self._form(tool))
            if (left := self._distance(tool)) < distance and left.isdisjoint(altered):
                self._made |= changes
                self._now = tool

    def _form(self, tool: Tool) -> Definition:
        return tool.tool_type.aligned(
            tool.canonical(intended(tool, self.remote)), tool.canonical(self.remote.definition)
        )

    def _distance(self, tool: Tool) -> set[Key]:
        return _differences(self._form(tool), tool.canonical(self.remote.definition)) - {("name",)}

    def _by_key(self, manifest: Definition) -> dict[Key, Any]:
        keys: dict[Key, Any] = {(key,): value for key, value in manifest.items() if key != self._block}
        return keys | {(self._block, key): value for key, value in (manifest.get(self._block) or {}).items()}

    def _fields(self, changes: Mapping[Key, Any]) -> Definition:
        """Return the new value of each key of the manifest that these changes touch."""
        fields = {key[0]: value for key, value in changes.items() if not key[1:]}
        if settings := {key[1]: value for key, value in changes.items() if key[1:]}:
            block = {**(self._given.get(self._block) or {}), **settings}
            fields[self._block] = {key: value for key, value in block.items() if value is not ABSENT} or ABSENT
        return fields

    def proves(self, document: Document, labels: Collection[str]) -> bool:
        if not super().proves(document, {"name"}.intersection(labels)):
            return False
        was_edited = not {"name", "id", "ignore"}.issuperset(labels)
        return not was_edited or self._distance(self._result) <= self._distance(self._now)


def _differences(left: Any, right: Any, path: Key = ()) -> set[Key]:
    """Return the paths of the innermost values that differ."""
    if equal(left, right):
        return set()
    if not all(side is ABSENT or isinstance(side, dict) for side in (left, right)):
        return {path}
    left, right = ({} if side is ABSENT else side for side in (left, right))
    inner = (_differences(left.get(key, ABSENT), right.get(key, ABSENT), (*path, key)) for key in {*left, *right})
    return set().union(*inner) or {path}


def _merged(given: Any, before: Any, after: Any) -> Any:
    """Return `given` with the change from `before` to `after` made, and the rest as its author wrote it."""
    if equal(before, after):
        return given
    if isinstance(given, list) and given == records(given):
        rows = [side if isinstance(side, list) else [] for side in (given, before, after)]
        named = ({next((str(row[key]) for key in _NAMES if key in row), ""): row for row in side} for side in rows)
        merged = _merged(*named)
        return ABSENT if merged is ABSENT else list(merged.values())
    if not (isinstance(given, dict) and all(side is ABSENT or isinstance(side, dict) for side in (before, after))):
        return after
    if after is ABSENT and given.keys() & _NAMES:
        return ABSENT
    before, after = ({} if side is ABSENT else side for side in (before, after))
    items = {key: _merged(*(side.get(key, ABSENT) for side in (given, before, after))) for key in {**given, **after}}
    return {key: item for key, item in items.items() if item is not ABSENT} or ABSENT
