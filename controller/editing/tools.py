"""The edits that make a tool's manifest say what a remote tool says."""

import json
from collections.abc import Collection
from dataclasses import replace
from functools import partial
from typing import Any

from controller.documents.files import Document
from controller.documents.parsing import is_null
from controller.documents.splicing import HOLDS_VARIABLE
from controller.documents.variables import has_variable
from controller.documents.writing import is_writable
from controller.editing.declared import Declared, Manifest
from controller.editing.drafts import Drafter, ToolDraft, carrying
from controller.editing.editor import ManifestEdit, Text
from controller.manifests.revising import Edit
from controller.model.changes import describe
from controller.model.desired import StoredName, Tool
from controller.model.intended import differing_fields, intended
from controller.model.observed import RemoteTool
from controller.model.plan import Change, Plan, Write
from controller.model.public import PublicChange
from controller.model.values import ABSENT, Definition, FieldPath, as_text, dig, same, without_nulls
from controller.planning.public import redact
from controller.redaction.platform_masks import holds_mask
from controller.tool_types.pulling import Pullable

_MOST_TRIALS = 32
EARLIER_SECRET = "the platform uses an earlier version of the secret"


def masked_changes(tool: Tool, changes: tuple[Change, ...], secret_names: frozenset[str]) -> tuple[PublicChange, ...]:
    """Return a tool's changes as a plan would show them."""
    action = Write("tool", tool.name, "update", changes=changes, declared=tool)
    return redact(Plan("", "", (action,), secret_names=secret_names)).actions[0].changes


class ToolEdit(ManifestEdit):
    """Each edit is labelled with the field that it brings in line."""

    def __init__(self, manifest: Manifest[Tool], remote: RemoteTool, declared: Declared, drafter: Drafter) -> None:
        super().__init__(manifest, declared)
        tool = self.tool = manifest.item
        self.remote, self._drafter = remote, drafter
        self.differing = differing_fields(tool, remote)
        self._result = tool
        self._ignore = list(tool.ignore)
        self._extra = {str(path[0]): value for path, value in tool.extra.items() if len(path) == 1}
        if self.differing:
            self._take_differences()

    def _take_differences(self) -> None:
        tool, draft = self.tool, self._drafter.draft(self.remote)
        for name in self.differing:
            if name in tool.definition and name not in tool.tool_type.defaults and name in self.manifest.filled:
                before = tool.definition[name]
                self.revision.edits[name] = {name: (before, self._followed((name,), before))}
            elif (name,) in tool.extra:
                self._take_extra(name)
            elif name not in tool.tool_type.defaults:
                self.revision.refuse([name], "it is under a nested 'extra'")
            elif name in ("language", "code") and self._has_code_file and "language" in self.differing:
                self.revision.refuse([name], "its codeFile is in another language")
            elif name != "name":
                self._take(name, draft or ToolDraft(Pullable.of(tool.tool_type), {}, {name: [()]}))

    def pin(self) -> None:
        self.revision.edits["id"] = {"id": (ABSENT, self.remote.id)}

    def rename(self) -> None:
        edit: Edit = {"name": (self.tool.name, self.remote.name)}
        if self.remote.name in self.tool.renamed_from:
            old = list(self.manifest.filled["renamedFrom"])
            edit["renamedFrom"] = (old, [name for name in old if name != self.remote.name] or ABSENT)
        elif not self.tool.id and self.declared.real(self.manifest.elsewhere):
            # The other environments still have the tool under its old name.
            edit["renamedFrom"] = (list(self.tool.renamed_from) or ABSENT, [*self.tool.renamed_from, self.tool.name])
        self.revision.edits["name"] = edit

    def ignore(self, *entries: str) -> None:
        self._ignore += entries
        if entries:
            self.revision.edits["ignore"] = {"ignore": (list(self.tool.ignore), self._ignore)}

    @property
    def name(self) -> str:
        return self.remote.name if "name" in self.revision.edits else self.tool.name

    def changes_left(self) -> tuple[PublicChange, ...]:
        tool = self._result if self.revision.edits else self.tool
        if self._has_code_file:
            code = f"{self.texts[0].text}\n" if self.texts else self.tool.definition["code"]
            tool = replace(tool, definition={**tool.definition, "code": code})
        sides = map(tool.canonical, (intended(tool, self.remote), self.remote.definition))
        return masked_changes(tool, describe(tool.tool_type, *sides), self._drafter.secret_names)

    def proves(self, document: Document, labels: Collection[str]) -> bool:
        tool = self.declared.read(document)
        if not isinstance(tool, Tool):
            return False
        self._result = self._drafter.as_stored(tool)
        settled = {*labels, *(self._extra.keys() & self.differing if "extra" in labels else ())}
        return "ignore" in self.revision.refused or settled.isdisjoint(differing_fields(self._result, self.remote))

    def _take(self, name: str, draft: ToolDraft) -> None:
        ours, theirs = self.tool.definition, self.remote.definition
        tool_type = self.tool.tool_type
        names_secrets = any(each.partition(".")[0] == name for each in tool_type.secret_fields)
        if names_secrets and self._is_rotation():
            self.revision.refuse([name], EARLIER_SECRET)
            return
        withheld = draft.entries(name)
        standing = dict.fromkeys(entry for entry in self.tool.ignore if entry.partition(".")[0] == name)
        # What the manifest already says, such as a token from a variable, stays managed.
        variables = self._drafter.variables
        drafted = variables.revealed(draft.values.get(name)) if variables else draft.values.get(name)
        target = self._carrying({"type": self.tool.type, name: drafted}, ours, [*withheld, *standing])
        # An unknown field that the manifest gives in place is compared, but no draft has it.
        written, live = map(tool_type.unknown_fields, (ours, theirs))
        given = {path: written.get(path, dig(ours, *map(str, path))) for path in self.tool.extra if path[0] == name}
        followed = {
            path: self._followed(path, each, live.get(path)) for path, each in given.items() if each is not None
        }
        target = tool_type.with_fields(target, {path: each for path, each in followed.items() if each is not ABSENT})
        new = [entry for entry in withheld if entry not in standing]
        # Each trial reads the whole field, so a long list is tried in a bounded number of groups.
        size = 1 + len(new) // _MOST_TRIALS
        groups = (new[start : start + size] for start in range(0, len(new), size))
        differing = (group for group in groups if not self._agree(name, self._carrying(theirs, ours, group), theirs))
        needed = [entry for group in differing for entry in group]
        stored = self._drafter.as_stored(Tool(tool_type, target)).definition
        entries = next(
            (
                each
                for each in (needed, new)
                if self._agree(name, self._carrying(stored, theirs, [*standing, *each]), theirs)
            ),
            [name],
        )
        if has_variable(json.dumps(self._carrying({}, self.manifest.merged.node, entries))):
            self.revision.refuse([name], HOLDS_VARIABLE)
            return
        self.ignore(*entries)
        before, after = (
            self._drafter.as_declared(tool_type, self.tool.canonical(side)).get(name) for side in (ours, stored)
        )
        after = tool_type.aligned({name: after}, {name: before})[name]
        if name not in entries and not same(before, after):
            if name == "code" and self._has_code_file:
                self.texts.append(Text("code", self.tool.code_location.path, after))
            else:
                edit = Pullable.of(tool_type).edit(name, before, after, drafted, self.manifest.filled)
                self.revision.edits[name] = {key: self._hidden(key, change) for key, change in edit.items()}
                if any(self._exposes(key, *change) for key, change in edit.items()):
                    self.revision.refuse([name], "no variable can hold its credential; pull without --secrets-as-vars")

    def _exposes(self, key: str, before: Any, after: Any) -> bool:
        """Tell whether a change brings in a credential that has no variable, as one spelt with escapes in a text."""
        if not (variables := self._drafter.variables) or key == "code" or after is ABSENT:
            return False
        find = partial(self.tool.tool_type.credentials, path=(key,), secret_names=self._drafter.secret_names)
        return not variables.covers(set(find(after)).difference(() if before is ABSENT else find(before)))

    def _hidden(self, key: str, change: tuple[Any, Any]) -> tuple[Any, Any]:
        """Put variables in place of credentials. It is done on both sides, so that what is unchanged stays."""
        if not (variables := self._drafter.variables) or key == "code":
            return change
        before, after = (
            side if side is ABSENT else variables.hidden(self.tool.tool_type, key, side, self._drafter.secret_names)
            for side in change
        )
        return before, after

    @property
    def _has_code_file(self) -> bool:
        return not is_null(self.manifest.filled.get("codeFile"))

    def _is_rotation(self) -> bool:
        """Tell whether the remote tool has another version of a secret whose version the project declares."""
        ours, theirs = (set(self.tool.tool_type.secrets(each.definition)) for each in (self.tool, self.remote))
        declared = self.tool.tool_type.secrets(self._drafter.as_declared(self.tool.tool_type, self.tool.definition))
        versioned = set(declared) - ours
        forms = self.declared.environment.platform.secret_forms
        return any(
            name in versioned or StoredName.parse(name, forms).unversioned in versioned for name in theirs - ours
        )

    def _followed(self, path: FieldPath, value: Any, theirs: Any = None) -> Any:
        """Return a manifest's value as the platform has it now, unless that would bring in a credential."""
        if theirs is None:
            theirs = dig(self.remote.definition, *map(str, path))
        if isinstance(value, dict) and isinstance(theirs, dict):
            items = {key: self._followed((*path, key), item) for key, item in value.items()}
            return {key: item for key, item in items.items() if item is not ABSENT} or ABSENT
        if theirs is None:
            return ABSENT
        tool_type = self.tool.tool_type
        is_private = tool_type.credentials(theirs, path, self._drafter.secret_names) or holds_mask(as_text(theirs))
        return value if same(value, theirs) or is_private or not is_writable(theirs) else without_nulls(theirs)

    def _take_extra(self, name: str) -> None:
        value = self.remote.definition.get(name)
        private = self.tool.tool_type.credentials(value, (name,), self._drafter.secret_names)
        masked = Pullable.of(self.tool.tool_type).masked_parts(name, value)
        if not (private or masked) and is_writable(value) and value == without_nulls(value):
            before, after = self.revision.edits.get("extra", {}).get("extra", (self._extra, self._extra))
            after = {**({} if after is ABSENT else after), name: value}
            after = {key: item for key, item in after.items() if item is not None}
            self.revision.edits["extra"] = {"extra": (before, after or ABSENT)}
        elif has_variable(json.dumps(self.manifest.merged.node.get("extra", {}).get(name))):
            self.revision.refuse([name], HOLDS_VARIABLE)
        else:
            self.ignore(name)

    def _carrying(self, base: Definition, source: Definition, entries: Collection[str]) -> Definition:
        """Return the known fields of `base`, with the parts that the `ignore` entries name taken from `source`."""
        tool_type = self.tool.tool_type
        fields = {name: tool_type.read(base, name) for name in tool_type.defaults}
        base = {name: value for name, value in fields.items() if value is not None}
        return carrying(tool_type, base, source, entries)

    def _agree(self, name: str, left: Definition, right: Definition) -> bool:
        return self.tool.tool_type.agree(*({name: self.tool.canonical(side).get(name)} for side in (left, right)))
