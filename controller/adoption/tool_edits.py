"""The edits that make an existing manifest say what its remote tool says."""

import json
from collections.abc import Collection
from copy import deepcopy
from dataclasses import replace
from typing import Any

from controller.adoption.declared import Declared, Written
from controller.adoption.tool_drafts import Draft, Drafter, differing_fields
from controller.manifests.common_schema import ToolManifest
from controller.manifests.documents import Document
from controller.manifests.editing import Edit, Revision
from controller.manifests.nodes import is_null
from controller.manifests.splicing import ABSENT, HOLDS_VARIABLE
from controller.manifests.variables import has_variable
from controller.manifests.writing import is_writable
from controller.model.credentials import credentials_in
from controller.model.definitions import known_fields, records, without_nulls
from controller.model.desired import Definition, Tool
from controller.model.observed import RemoteTool
from controller.model.plan import Action, Plan
from controller.model.public import PublicChange
from controller.planning.changes import describe
from controller.planning.compare import canonical, joined_headers, same
from controller.planning.merge import intended
from controller.planning.redaction import redact

_MOST_TRIALS = 32


class ToolEditor:
    """Edits are labelled by the field that they settle."""

    def __init__(self, tool: Tool, written: Written, remote: RemoteTool, declared: Declared, drafter: Drafter) -> None:
        self.tool, self.written, self.remote = tool, written, remote
        self.revision = Revision(self._proves)
        self.differing = differing_fields(tool, remote)
        self._declared, self._drafter = declared, drafter
        self.code_file: tuple[str, str] | None = None  # its path and new text
        self._result = tool
        self._ignore = list(tool.ignore)
        draft = drafter.draft(remote) if self.differing else None
        for name in self.differing:
            if name in tool.extra:
                self._take_extra(name)
            elif name in ("language", "code") and self._has_code_file and "language" in self.differing:
                self.revision.refuse([name], "its codeFile is in another language")
            elif name != "name":
                self._take(name, draft or Draft({}, {name: [()]}))

    def pin(self) -> None:
        self.revision.edits["id"] = {"id": (ABSENT, self.remote.id)}

    def rename(self) -> None:
        edit: Edit = {"name": (self.tool.name, self.remote.name)}
        if self.remote.name in self.tool.renamed_from:
            old = list(self.written.filled["renamedFrom"])
            edit["renamedFrom"] = (old, [name for name in old if name != self.remote.name] or ABSENT)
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
        if tool.type == "code_tool" and (self.code_file or "code" not in tool.definition):
            code = self.code_file[1] if self.code_file else self.tool.definition["code"]
            tool = replace(tool, definition={**tool.definition, "code": code})
        sides = (canonical(side, tool.extra) for side in (intended(tool, self.remote), self.remote.definition))
        action = Action("tool", tool.name, "update", changes=describe(*sides))
        return redact(Plan("", "", (action,), secret_names=self._drafter.secret_names)).actions[0].changes

    def _proves(self, document: Document, labels: Collection[str]) -> bool:
        manifest = self._declared.read(document)
        if not isinstance(manifest, ToolManifest):
            return False
        self._result = self._drafter.tool(manifest)
        settled = {*labels, *(self.tool.extra.keys() & self.differing if "extra" in labels else ())}
        return "ignore" in self.revision.refused or settled.isdisjoint(differing_fields(self._result, self.remote))

    def _take(self, name: str, draft: Draft) -> None:
        ours, theirs = self.tool.definition, self.remote.definition
        if name == "auth" and name in draft.ignored and self._is_rotation():
            self.revision.refuse([name], "the platform uses an earlier version of the secret")
            return
        withheld = draft.entries(name)
        standing = dict.fromkeys(entry for entry in self.tool.ignore if entry.partition(".")[0] == name)
        # What the manifest already says, such as a token from a variable, stays managed.
        target = _carrying({"type": self.tool.type, name: draft.values.get(name)}, ours, [*withheld, *standing])
        new = [entry for entry in withheld if entry not in standing]
        # Each trial reads the whole field, so a long list is tried in a bounded number of groups.
        size = 1 + len(new) // _MOST_TRIALS
        groups = (new[start : start + size] for start in range(0, len(new), size))
        differing = (group for group in groups if not _agree(name, _carrying(theirs, ours, group), theirs))
        needed = [entry for group in differing for entry in group]
        stored = self._drafter.as_stored(target)
        entries = next(
            (each for each in (needed, new) if _agree(name, _carrying(stored, theirs, [*standing, *each]), theirs)),
            [name],
        )
        if has_variable(json.dumps(_carrying({}, self.written.document.node, entries))):
            self.revision.refuse([name], HOLDS_VARIABLE)
            return
        self.ignore(*entries)
        before, after = (self._drafter.as_declared(canonical(side)).get(name) for side in (ours, stored))
        if name not in entries and not same(before, after):
            if name == "code" and self._has_code_file:
                self.code_file = (self.tool.code_location.path, f"{after}\n")
            else:
                self.revision.edits[name] = self._edit(name, before, after, draft.values.get(name))

    @property
    def _has_code_file(self) -> bool:
        return not is_null(self.written.filled.get("codeFile"))

    def _is_rotation(self) -> bool:
        return _agree("auth", self._drafter.as_declared(self.tool.definition), self.remote.definition)

    def _edit(self, name: str, before: Any, after: Any, drafted: Any) -> Edit:
        if name == "headers":
            return self._header_edit(after or {})
        if name == "code":
            return {name: (before, f"{after}\n")}
        if name == "parameters":
            return {name: self._parameter_edit(before or [], after or [])}
        default = known_fields(self.tool.type)[name]
        if isinstance(default, int):
            # A switch or a number that returns to its default stays in the file, beside its comment.
            return {name: (default if before is None else before, default if after is None else after)}
        written = self.written.filled.get(name)
        as_text = isinstance(drafted, str) or (isinstance(written, str) and not is_null(written))
        if name == "requestBody" and as_text and isinstance(after, dict | list):
            multiline = isinstance(written, str) and "\n" in written.strip()
            after = json.dumps(after, ensure_ascii=False, indent=2 if multiline else None)
        return {name: (ABSENT if before is None else before, ABSENT if after is None else after)}

    def _parameter_edit(self, before: list[Definition], after: list[Definition]) -> tuple[Any, Any]:
        """`required` is edited under the name that the manifest gives it."""
        spelt = {
            str(each.get("name")) for each in records(self.written.filled.get("parameters")) if "isMandatory" in each
        }

        def as_spelt(parameter: Definition) -> Definition:
            if parameter["name"] not in spelt:
                return parameter
            rest = {key: value for key, value in parameter.items() if key != "required"}
            return {**rest, "isMandatory": bool(parameter.get("required"))}

        return list(map(as_spelt, before)) or ABSENT, list(map(as_spelt, after)) or ABSENT

    def _header_edit(self, after: dict[str, str]) -> Edit:
        filled = self.written.filled
        mapping = dict(filled["headers"]) if isinstance(filled.get("headers"), dict) else {}
        rows = [{"key": row["key"], "value": row.get("value", "")} for row in records(filled.get("headersArray"))]
        known = {*mapping, *(row["key"] for row in rows)}
        new = {key: value for key, value in after.items() if key not in known}
        new_mapping = {key: after[key] for key in mapping if key in after}
        new_rows = [{**row, "value": after[row["key"]]} for row in rows if row["key"] in after]
        if rows and not mapping:
            new_rows += [{"key": key, "value": value} for key, value in new.items()]
        else:
            new_mapping |= new
        forms: Edit = {"headers": (mapping, new_mapping), "headersArray": (rows, new_rows)}
        return {key: (old, new or ABSENT) for key, (old, new) in forms.items() if old != new}

    def _take_extra(self, name: str) -> None:
        value = self.remote.definition.get(name)
        private = credentials_in((name,), value, self._drafter.secret_names)
        if not private and is_writable(value) and value == without_nulls(value):
            before, after = self.revision.edits.get("extra", {}).get("extra", (self.tool.extra, self.tool.extra))
            after = {**({} if after is ABSENT else after), name: value}
            after = {key: item for key, item in after.items() if item is not None}
            self.revision.edits["extra"] = {"extra": (before, after or ABSENT)}
        elif has_variable(json.dumps(self.written.document.node.get("extra", {}).get(name))):
            self.revision.refuse([name], HOLDS_VARIABLE)
        else:
            self.ignore(name)


def _carrying(base: Definition, source: Definition, entries: Collection[str]) -> Definition:
    """`base`, with the parts that `entries` name taken from `source`."""
    base = {key: value for key, value in base.items() if value is not None}
    if "type" in base and any(entry.startswith("headers") for entry in entries):
        base = {**base, "headers": joined_headers(base), "headersArray": None}
    return intended(Tool(deepcopy(base), ignore=tuple(entries)), RemoteTool("", source))


def _agree(name: str, left: Definition, right: Definition) -> bool:
    return same(canonical(left).get(name), canonical(right).get(name))
