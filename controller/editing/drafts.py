"""Drafts a remote tool's manifest. A field that holds a credential, or that the loader refuses, is ignored instead."""

import json
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from copy import deepcopy
from dataclasses import dataclass, field, replace
from typing import Any

from pydantic import ValidationError

from controller.documents.files import Document
from controller.documents.parsing import parse
from controller.documents.variables import STAND_IN, Filler
from controller.documents.writing import is_writable, manifest_text
from controller.editing.secrets import CredentialVariables
from controller.model.desired import Secret, Tool
from controller.model.errors import InvalidInput, some
from controller.model.intended import differing_fields, intended
from controller.model.observed import RemoteTool
from controller.model.tool_shape import WITHHELD, ToolShape
from controller.model.values import Definition, FieldPath, same
from controller.redaction.spans import RandomLooking
from controller.tool_types.api_schema import runs_together
from controller.tool_types.pulling import Pullable

Part = tuple[str, ...]


@dataclass
class ToolDraft:
    """A manifest that has yet to be written. `ignored` holds, by field, the parts that are left to the platform."""

    tool_type: Pullable
    values: Definition
    ignored: dict[str, list[Part]] = field(default_factory=dict)

    def entries(self, name: str) -> list[str]:
        return [".".join((name, *part)) for part in self.ignored.get(name, ())]

    def withhold(self, name: str, parts: Collection[Part] = ((),)) -> None:
        # Such a header's name holds its value, which an `ignore` entry would repeat.
        is_telling = name == "headers" and any(runs_together(key) for part in parts for key in part)
        if () in parts or is_telling or not is_writable(list(parts)):
            self.values.pop(name, None)
            self.ignored[name] = [()]
        elif parts:
            self.values[name] = self.tool_type.without_parts(name, self.values[name], parts)
            self.ignored[name] = [*self.ignored.get(name, ()), *parts]

    def manifest(self, name: str, pinned: str | None = None) -> dict[str, Any]:
        tool_type = self.tool_type
        assert tool_type.schema
        required = {each.alias for each in tool_type.schema.model_fields.values() if each.is_required()}
        manifest = {"type": tool_type.name, "name": name, **({"id": pinned} if pinned else {})}
        for key in tool_type.defaults:
            if self.values.get(key) not in (None, {}, []) or key in required:
                manifest.setdefault(key, self.values.get(key, WITHHELD))
        manifest = tool_type.drafted(manifest, self.values)
        ignore = [entry for key in tool_type.defaults for entry in self.entries(key)]
        return {**manifest, "ignore": ignore} if ignore else manifest


class Drafter:
    def __init__(
        self,
        secrets: Iterable[Secret],
        vault: Collection[str],
        variables: CredentialVariables | None = None,
        is_written: Callable[[str], bool] = lambda _: False,
    ) -> None:
        """With `variables`, a credential is drafted as its variable wherever that gives the same tool.

        A value that only looks random is not withheld if it `is_written` in the project already.
        """
        self._is_written = is_written
        self.random_looking: dict[str, list[str]] = {}  # by tool, the fields in which such a value was withheld
        self.unreadable: dict[str, list[str]] = {}  # by tool, the fields that were withheld as no manifest can say them
        self.variables = variables
        self.stored_names = {name: stored for secret in secrets for name, stored in secret.stored_names.items()}
        self.declared_names = {stored: name for name, stored in self.stored_names.items()}
        self.secret_names = frozenset({*vault, *self.declared_names})

    def draft(self, remote: RemoteTool) -> ToolDraft | None:
        """Return a draft of all but the tool's name, or None if no manifest can describe the tool."""
        tool_type = Pullable.of(remote.tool_type)
        form = tool_type.canonical(remote.definition)
        draft = ToolDraft(tool_type, dict(self.as_declared(tool_type, form)))
        suspected = []
        for name, value in form.items():
            if name != "name":
                found = tool_type.credentials(value, (name,), self.secret_names)
                random_looking = {each for each in found if isinstance(each, RandomLooking)}
                written = set(filter(self._is_written, random_looking))
                if random_looking - written:
                    suspected.append(name)
                if set(found) - written:
                    draft.withhold(name, self._credential_parts(tool_type, name, value, written))
                draft.withhold(name, list(tool_type.masked_parts(name, draft.values.get(name))))
        before = {name: list(parts) for name, parts in draft.ignored.items()}
        for name in form:
            if name != "name" and not is_writable(draft.values.get(name)):
                draft.withhold(name)
        for name in tool_type.unusable_fields(form):
            draft.withhold(name)
        while faults := self._faults(draft, remote):
            if not all(_give_way(draft, name, parts, remote) for name, parts in faults.items()):
                return None
        unreadable = [name for name, parts in draft.ignored.items() if parts != before.get(name)]
        for name in list(draft.ignored):
            options = self._with_variables(draft, name, form.get(name), remote)
            draft = next((each for each in options if not self._faults(each, remote)), draft)
        if withheld := [name for name in suspected if name in draft.ignored]:
            self.random_looking[remote.name] = withheld
        self.unreadable[remote.name] = [name for name in unreadable if name in draft.ignored]
        return draft

    def _with_variables(self, draft: ToolDraft, name: str, value: Any, remote: RemoteTool) -> Iterator[ToolDraft]:
        """Yield the drafts that have variables in place of a field's `ignore` entries, the most readable first."""
        tool_type, variables = draft.tool_type, self.variables
        credentials = tool_type.credentials(value, (name,), self.secret_names)
        is_telling = name == "headers" and any(map(runs_together, value or ()))
        if not (variables and credentials) or is_telling or not is_writable(value):
            return
        rest = {key: parts for key, parts in draft.ignored.items() if key != name}
        option = ToolDraft(tool_type, {**draft.values, name: value}, dict(rest))
        option.withhold(name, list(tool_type.masked_parts(name, value)))
        left = option.values.get(name)
        if left and variables.covers(tool_type.credentials(left, (name,), self.secret_names)):
            left = self.as_declared(tool_type, {name: left})[name]
            option.values[name] = variables.hidden(tool_type, name, left, self.secret_names | self.stored_names.keys())
            yield option
        # Only in a body that is written as text can a variable stand for a number.
        text = remote.definition.get(name)
        if isinstance(text, str) and not isinstance(value, str) and name not in option.ignored:
            hidden = variables.hidden(tool_type, name, text)
            is_clean = not any(each in STAND_IN.sub("", hidden) for each in credentials)
            if is_clean and variables.covers(tool_type.credentials(text, (name,))):
                yield ToolDraft(tool_type, {**draft.values, name: hidden}, rest)

    def as_declared(self, tool_type: ToolShape, definition: Definition) -> Definition:
        """Return the definition with each secret under the name of its manifest, without a version."""
        return tool_type.with_secret_names(definition, self.declared_names)

    def as_stored(self, tool: Tool) -> Tool:
        """Return the tool with each secret under its name in the vault."""
        return replace(tool, definition=tool.tool_type.with_secret_names(tool.definition, self.stored_names))

    def _credential_parts(self, tool_type: Pullable, name: str, value: Any, written: Collection[str]) -> list[Part]:
        tool_type = tool_type.showing(tool_type.harmless._replace(values=tool_type.harmless.values.union(written)))
        parts = tool_type.credential_parts(name, value)
        if () in parts or tool_type.credentials(tool_type.without_parts(name, value, parts), (name,)):
            return [()]
        return list(dict.fromkeys(parts))

    def _faults(self, draft: ToolDraft, remote: RemoteTool) -> dict[str, list[Part]]:
        tool_type = Pullable.of(remote.tool_type)
        assert tool_type.schema
        document = drafted_document(draft.manifest("draft"))
        if document is None:
            # Only a body can be past the limits on depth and size.
            return {"requestBody": [()]}
        document = Document("", Filler(self.variables.values if self.variables else {}, "").fill(document.node, "", []))
        try:
            manifest = tool_type.schema.model_validate(document.node)
        except ValidationError as error:
            faults: dict[str, list[Part]] = {}
            for item in error.errors():
                name, *rest = (*item["loc"], *item.get("ctx", {}).get("at", ())) or ("",)
                faults.setdefault(str(name), []).append((str(rest[0]),) if name == "headers" and rest else ())
            return faults
        tool = self.as_stored(tool_type.build(manifest, document, []))
        return {name: [()] for name in differing_fields(tool, remote) if name != "name"}


def accepts_name(remote: RemoteTool) -> bool:
    name = remote.definition.get("name")
    schema = Pullable.of(remote.tool_type).schema
    assert schema
    try:
        schema.model_validate({"name": name})
    except ValidationError as error:
        return is_writable(name) and not any(item["loc"][:1] == ("name",) for item in error.errors())
    return True


def _give_way(draft: ToolDraft, name: str, parts: list[Part], remote: RemoteTool) -> bool:
    if name == "type" or name not in remote.tool_type.defaults or draft.ignored.get(name) == [()]:
        return False
    if name == "requestBody" and isinstance(draft.values.get(name), dict | list):
        text = remote.definition[name]
        whole = name not in draft.ignored and isinstance(text, str)
        draft.values[name] = text if whole else json.dumps(draft.values[name], ensure_ascii=False)
    else:
        draft.withhold(name, list(dict.fromkeys(parts)))
    return True


def drafted_document(manifest: Mapping[str, Any]) -> Document | None:
    """Return a manifest as the loader will find it once it is written, or None if it is past the loader's limits."""
    try:
        return Document("draft.yaml", parse("draft.yaml", manifest_text(manifest).encode())[0][0][0])
    except InvalidInput:
        return None


def carrying(tool_type: ToolShape, base: Definition, source: Definition, entries: Collection[str]) -> Definition:
    """Return `base`, with the parts that these `ignore` entries name taken from `source`."""
    return intended(Tool(tool_type, deepcopy(base), ignore=tuple(entries)), RemoteTool(tool_type, "", source))


def equal(left: Any, right: Any) -> bool:
    """Compare two values as JSON does. Either may be ABSENT."""
    return left is right or same(left, right)


class CannotDeclare(Exception):
    """Raised, with the reason, when no manifest can stand for a tool."""


def inline_manifest(tool: RemoteTool, drafter: Drafter) -> dict[str, Any]:
    """Return the manifest of a library tool that can take an inline tool's place. Raises CannotDeclare.

    Credentials become `ignore` entries, whose values the create takes from the inline tool.
    """
    if masked := [name for name, is_secret in tool.tool_type.masked_fields(tool.definition).items() if is_secret]:
        raise CannotDeclare(f"the platform masks {some(masked)}, which would be lost; create the tool in the console")
    if not accepts_name(tool):
        raise CannotDeclare("no manifest can have this name; rename it in the console")
    draft = drafter.draft(tool)
    if draft is None:
        raise CannotDeclare("no manifest can describe it")
    return whole_manifest(tool, draft, drafter)


def whole_manifest(tool: RemoteTool, draft: ToolDraft, drafter: Drafter) -> dict[str, Any]:
    """Return the manifest of a tool that is to be created, with its unknown fields. Raises CannotDeclare."""
    # Only the list form of the headers has room for an unknown field.
    rows = draft.tool_type.manifest_fields(tool.definition).get("headersArray", ())
    return with_unknown(draft, tool.name, tool.tool_type.unknown_fields(tool.definition), drafter, header_rows=rows)


def with_unknown(
    draft: ToolDraft,
    name: str,
    unknown: Mapping[FieldPath, Any],
    drafter: Drafter,
    pinned: str | None = None,
    header_rows: Iterable[Definition] = (),
) -> dict[str, Any]:
    """Return a draft's manifest with these unknown fields. Raises CannotDeclare."""
    if not is_writable(list(unknown)):
        raise CannotDeclare("no manifest can describe it")
    extra, hidden = _sort_unknown(draft, unknown, drafter)
    manifest = deepcopy(draft.manifest(name, pinned))
    headers = manifest.get("headers", {})
    if rows := [{**row, "value": headers[row["key"]]} for row in header_rows if row["key"] in headers]:
        manifest["headersArray"] = rows
    manifest = draft.tool_type.with_extra(manifest, extra)
    return {**manifest, "ignore": [*manifest.get("ignore", ()), *hidden]} if hidden else manifest


def _sort_unknown(
    draft: ToolDraft, unknown: Mapping[FieldPath, Any], drafter: Drafter
) -> tuple[dict[FieldPath, Any], list[str]]:
    """Return the unknown fields to write, and the `ignore` entries for those that hold a credential."""
    extra, hidden = {}, []
    tool_type = draft.tool_type
    for path, value in unknown.items():
        name = str(path[-1])
        if value is None:
            continue
        is_private = tool_type.credentials({name: value}, ("extra",), drafter.secret_names)
        if is_writable(value) and not (is_private or tool_type.masked_parts("extra", value)):
            extra[path] = value
        elif len(path) == 1:
            extra[path] = WITHHELD
            hidden.append(name)
        elif entry := tool_type.ignore_entry(path):
            hidden.append(entry)
        elif path[0] in tool_type.defaults:
            draft.withhold(str(path[0]))
        else:
            raise CannotDeclare(f"an unknown field in its {path[0]} may hold a credential, and 'ignore' cannot name it")
    return extra, list(dict.fromkeys(hidden))


def stands_in_for(tool: RemoteTool, inline: RemoteTool) -> bool:
    """Tell whether a tool has all that the inline one has, credentials and unknown fields included."""
    unknown = inline.tool_type.unknown_fields(inline.definition)
    forms = (inline.tool_type.canonical(each.definition, unknown) for each in (tool, inline))
    return tool.type == inline.type and inline.tool_type.agree(*forms)


def are_alike(first: RemoteTool, *others: RemoteTool) -> bool:
    return all(stands_in_for(first, other) and stands_in_for(other, first) for other in others)
