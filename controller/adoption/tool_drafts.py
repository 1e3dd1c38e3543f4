"""A remote tool as a manifest. The real schema and the planner judge each one; what they refuse is ignored instead."""

import json
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

from pydantic import ValidationError

from controller.adoption.withholding import Part, credential_parts, without
from controller.manifests.code import compiles
from controller.manifests.common_schema import ToolManifest
from controller.manifests.documents import TOOL_SCHEMAS
from controller.manifests.parsing import parse
from controller.manifests.variables import Filler
from controller.manifests.writing import escaped, is_writable, to_yaml
from controller.model.definitions import AUTH_SECRET_FIELD, known_fields
from controller.model.desired import Definition, Secret, Tool
from controller.model.errors import InvalidInput
from controller.model.observed import RemoteTool
from controller.planning.compare import canonical, same
from controller.planning.merge import intended

_PLACEHOLDER = "(set on the platform)"
# If such a tool is ever created from its manifest, it must fail loudly.
_NO_CODE = {
    "python": 'raise NotImplementedError("The code is set on the platform.")',
    "javascript": 'throw new Error("The code is set on the platform.");',
}


@dataclass
class Draft:
    """`ignored` holds, by field, the parts that are left to the platform."""

    values: Definition
    ignored: dict[str, list[Part]] = field(default_factory=dict)

    def entries(self, name: str) -> list[str]:
        return [".".join((name, *part)) for part in self.ignored.get(name, ())]

    def withhold(self, name: str, parts: Collection[Part] = ((),)) -> None:
        if () in parts or not is_writable(list(parts)):
            self.values.pop(name, None)
            self.ignored[name] = [()]
        elif parts:
            self.values[name] = without(name, self.values[name], parts)
            self.ignored[name] = [*self.ignored.get(name, ()), *parts]

    def manifest(self, name: str, pinned: str | None = None) -> dict[str, Any]:
        tool_type = self.values["type"]
        required = {each.alias for each in TOOL_SCHEMAS[tool_type].model_fields.values() if each.is_required()}
        manifest = {"type": tool_type, "name": name, **({"id": pinned} if pinned else {})}
        for key in known_fields(tool_type):
            if self.values.get(key) not in (None, {}, []) or key in required:
                manifest.setdefault(key, self.values.get(key, _PLACEHOLDER))
        if tool_type == "code_tool":
            manifest["code"] = f"{self.values.get('code') or _NO_CODE.get(str(manifest['language']), _PLACEHOLDER)}\n"
        ignore = [entry for key in known_fields(tool_type) for entry in self.entries(key)]
        return {**manifest, "ignore": ignore} if ignore else manifest


class Drafter:
    def __init__(self, secrets: Iterable[Secret], vault: Collection[str]) -> None:
        self._stored = {secret.name: secret.stored_name for secret in secrets}
        self._declared = {stored: name for name, stored in self._stored.items()}
        self.secret_names = frozenset({*vault, *self._declared})

    def draft(self, remote: RemoteTool) -> Draft | None:
        """Without its name. None if no manifest can describe the tool."""
        form = canonical(remote.definition)
        draft = Draft(self.as_declared(form))
        for name, value in form.items():
            if name != "name":
                draft.withhold(name, credential_parts(name, value, self.secret_names))
                if not is_writable(draft.values.get(name)):
                    draft.withhold(name)
        if remote.type == "code_tool" and not ("code" in form and compiles(form.get("language"), form["code"])):
            draft.withhold("code")
        while faults := self._faults(draft, remote):
            if not all(_give_way(draft, name, parts, remote) for name, parts in faults.items()):
                return None
        return draft

    def as_declared(self, definition: Definition) -> Definition:
        return _with_secrets(definition, self._declared)

    def as_stored(self, definition: Definition) -> Definition:
        return _with_secrets(definition, self._stored)

    def tool(self, manifest: ToolManifest) -> Tool:
        definition = self.as_stored(manifest.definition())
        return Tool(definition, id=manifest.id, ignore=tuple(manifest.ignore), extra=manifest.extra)

    def _faults(self, draft: Draft, remote: RemoteTool) -> dict[str, list[Part]]:
        try:
            documents, _ = parse("draft.yaml", manifest_text(draft.manifest("draft")).encode())
            manifest = TOOL_SCHEMAS[remote.type].model_validate(Filler({}, "").fill(documents[0][0], "", []))
        except InvalidInput:
            # Only a body can be past the limits on depth and size.
            return {"requestBody": [()]}
        except ValidationError as error:
            faults: dict[str, list[Part]] = {}
            for item in error.errors():
                name, *rest = (*item["loc"], *item.get("ctx", {}).get("at", ())) or ("",)
                faults.setdefault(str(name), []).append((str(rest[0]),) if name == "headers" and rest else ())
            return faults
        assert isinstance(manifest, ToolManifest)
        return {name: [()] for name in differing_fields(self.tool(manifest), remote) if name != "name"}


def accepts_name(remote: RemoteTool) -> bool:
    name = remote.definition.get("name")
    try:
        TOOL_SCHEMAS[remote.type].model_validate({"name": name})
    except ValidationError as error:
        return is_writable(name) and not any(item["loc"][:1] == ("name",) for item in error.errors())
    return True


def differing_fields(tool: Tool, remote: RemoteTool) -> list[str]:
    ours, theirs = canonical(intended(tool, remote), tool.extra), canonical(remote.definition, tool.extra)
    return [name for name in {**theirs, **ours} if not same(ours.get(name), theirs.get(name))]


def manifest_text(manifest: Mapping[str, Any]) -> str:
    # Variables are never filled in inside code, so nothing there needs escaping.
    return to_yaml({key: value if key == "code" else escaped(value) for key, value in manifest.items()})


def _give_way(draft: Draft, name: str, parts: list[Part], remote: RemoteTool) -> bool:
    if name == "type" or name not in known_fields(remote.type) or draft.ignored.get(name) == [()]:
        return False
    if name == "requestBody" and isinstance(draft.values.get(name), dict | list):
        text = remote.definition[name]
        whole = name not in draft.ignored and isinstance(text, str)
        draft.values[name] = text if whole else json.dumps(draft.values[name], ensure_ascii=False)
    else:
        draft.withhold(name, list(dict.fromkeys(parts)))
    return True


def _with_secrets(definition: Definition, names: Mapping[str, str]) -> Definition:
    auth = definition.get("auth")
    if not isinstance(auth, dict):
        return dict(definition)
    holders = (*AUTH_SECRET_FIELD.values(), "username")
    renamed = {key: names[auth[key]] for key in holders if isinstance(auth.get(key), str) and auth[key] in names}
    return {**definition, "auth": {**auth, **renamed}}
