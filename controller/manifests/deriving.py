"""Turns a manifest's `from` into the keys that it stands for, which become the manifest's lowest layer."""

import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from threading import Lock
from typing import TYPE_CHECKING, Any

from controller.documents.files import Derived, Document, path_beside, stays_in_project
from controller.documents.parsing import MappingNode, Typed, as_node, is_null
from controller.documents.schema import validate
from controller.documents.variables import Filler, variables_in
from controller.model.desired import SourceTree
from controller.model.errors import InvalidInput, Location, Problem, refuse
from controller.model.values import map_scalars
from controller.platforms.base import Platform
from controller.redaction.scrubbing import quoted
from controller.tool_types.api_call import API_CALL
from controller.tool_types.manifest import Derivation, FromSpec

if TYPE_CHECKING:
    from controller.importing.operations import DerivedTool
    from controller.importing.spec import Spec

# The keys in which `server` and `fixed` end up.
REQUEST_KEYS = ("url", "queryParams", "headers", "requestBody")
_MOST_KEPT = 8


@dataclass(eq=False, repr=False)
class _Parsed:
    """A spec, or why it is refused, with the content of every file that it has read."""

    reader: "Specs"
    files: dict[str, bytes | InvalidInput | None] = field(default_factory=dict)
    spec: "Spec | Exception | None" = None

    def read(self, path: str) -> bytes | None:
        content = self.files[path] = self.reader.content(path)
        if isinstance(content, InvalidInput):
            raise content.with_traceback(None)
        return content


# One run loads a project several times, as a pull does, and from many commits. Parsing is by far the slowest step.
_kept: dict[str, _Parsed] = {}
_lock = Lock()


class Specs:
    """The specs of one tree. Each is read when a manifest first needs it, and parsed only if its content is new."""

    def __init__(self, tree: SourceTree) -> None:
        self.files: dict[str, bytes | InvalidInput | None] = {}
        self.uses = 0
        self._tree = tree
        self._parsed: dict[str, _Parsed] = {}

    def content(self, path: str) -> bytes | InvalidInput | None:
        if path not in self.files:
            try:
                self.files[path] = self._tree.read(path) if stays_in_project(path) else None
            except InvalidInput as error:
                self.files[path] = error
        return self.files[path]

    def derive(
        self,
        path: str,
        source: FromSpec,
        at: Location,
        platforms: Sequence[Platform],
        *,
        has_auth: bool,
        keeps_arrays: bool,
    ) -> "DerivedTool":
        """Return what an operation gives, or raise InvalidInput with the reason placed `at` the manifest's `from`."""
        # Imported here, so that a project without `from` never pays for it.
        from controller.importing.operations import derive, fitted
        from controller.importing.spec import Refused, Spec

        self.uses += 1
        if self.content(path) is None:
            refuse(at, f"there is no file {path}", "give 'openapi' relative to the file that names it")
        with _lock:
            parsed = self._current(path)
            try:
                parsed.spec = parsed.spec or Spec(path, parsed.read)
            except Refused as refusal:
                parsed.spec = refusal
            try:
                if isinstance(parsed.spec, Exception):
                    raise parsed.spec.with_traceback(None)
                operation = parsed.spec.find(source.operation)
                attempt = partial(
                    derive, operation, server=source.server, inputs=source.inputs, fixed=source.fixed, has_auth=has_auth
                )
                return fitted(attempt, platforms, keeps_arrays=keeps_arrays)
            except Refused as refusal:
                refuse(at, refusal.cause, refusal.remedy)

    def _current(self, path: str) -> _Parsed:
        """Return the last parse of a spec if this tree has the same files, and otherwise one that is yet to be made."""
        parsed = self._parsed.get(path) or _kept.get(path)
        if parsed is None or any(self.content(each) != content for each, content in parsed.files.items()):
            parsed = _Parsed(self)
        # Sharing this tree's copies frees the others, and makes the next comparison one of identity.
        parsed.reader, parsed.files = self, {each: self.files[each] for each in parsed.files}
        _kept.pop(path, None)
        _kept[path] = self._parsed[path] = parsed
        if len(_kept) > _MOST_KEPT:
            del _kept[next(iter(_kept))]
        return parsed


def implied(merged: Document) -> MappingNode:
    """Return the part of the lowest layer that is known without reading the spec."""
    line = merged.node.lines["from"]
    return MappingNode(line, {"type": API_CALL.name}, {"type": line})


def derived(
    merged: Document, specs: Specs, filler: Filler, here: Platform, real: Sequence[Platform], problems: list[Problem]
) -> tuple[MappingNode, Derived | None]:
    """Return the lowest layer of a manifest whose other layers are merged. Each value has the line of `from`.

    `here` is this environment's platform, and `real` are those of the real environments that get the manifest.
    """
    node, line, at = merged.node, merged.node.lines["from"], merged.at("from")
    given = node.without(node.keys() - {"from", "type"})
    faults: list[Problem] = []
    filled = filler.fill(given, merged.path, faults)
    manifest = None if faults else validate(Derivation, filled, merged.path, faults)
    problems += faults
    if manifest is None:
        return implied(merged), None
    source, has_body = manifest.source, not is_null(node.get("requestBody"))
    try:
        if manifest.type not in (None, API_CALL.name):
            refuse(at, f"only a tool of type {API_CALL.name} can take 'from'", "remove 'type', or 'from'")
        path, keeps_arrays = _spec_path(merged, source.openapi), "requestBody" in node or not here.nests
        result = specs.derive(path, source, at, real, has_auth="auth" in node, keeps_arrays=keeps_arrays)
    except InvalidInput as error:
        problems += error.problems
        return implied(merged), None
    problems += [
        Problem(at, cause, remedy, code)
        for code, cause, remedy in result.warnings
        if not (code == "empty-body" and has_body)
    ]
    used = variables_in(json.dumps([node["from"].get(key) for key in ("server", "fixed")]))
    names = {value: name for name in used if (value := filler.variables.get(name))}
    layer = implied(merged)
    for key, value in result.fields.items():
        layer.put(key, as_node(_as_parsed(value, names if key in REQUEST_KEYS else {}), line), line)
    return layer, result.inputs


def _spec_path(merged: Document, given: str) -> str:
    path, at = path_beside(merged, given, "from", "openapi"), merged.at("from")
    if "://" in given:
        refuse(at, "'openapi' is a URL, and toolsync fetches nothing", "save the spec in the project, and name that")
    if not stays_in_project(path):
        refuse(at, f"the spec {quoted(given)} is outside the project, or hidden", "copy it into a folder like specs/")
    return path


def _as_parsed(value: Any, names: Mapping[str, str]) -> Any:
    """Return data with its scalars as the parser would give them, had someone written it in a manifest."""
    return map_scalars(
        value,
        lambda scalar: _written(scalar, names) if isinstance(scalar, str) else Typed(json.dumps(scalar)),
        lambda key: _written(key, {}),
    )


def _written(text: str, names: Mapping[str, str]) -> str:
    """Return what filling in variables turns into `text`.

    A value in `names` becomes its variable again, so that it is neither taken for a literal credential nor pulled.
    """
    values = (rf"(?<!\$){re.escape(value)}" for value in sorted(names, key=len, reverse=True))
    written = re.sub(
        "|".join([*values, r"\$\{"]), lambda found: f"${{{names[found[0]]}}}" if found[0] in names else "$${", text
    )
    return text if written == text else written
