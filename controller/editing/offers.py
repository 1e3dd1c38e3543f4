"""Turns a foreign file into candidates for `toolsync import`, one for each of its tools."""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from controller.documents.files import MemoryTree
from controller.documents.schema import validate
from controller.documents.variables import STAND_IN, has_variable, with_stand_ins
from controller.documents.writing import escaped, to_inline
from controller.editing.declared import Declared
from controller.editing.drafts import CannotDeclare, Drafter, accepts_name, are_alike, drafted_document, inline_manifest
from controller.editing.portable import adopted_manifest
from controller.editing.secrets import CredentialVariables, ways_to_show
from controller.importing.candidates import (
    Candidate,
    credential_variable,
    is_api_key,
    secrets_of,
    take_auth,
    undescribed,
)
from controller.importing.operations import derive, fitted, shortened, tool_name
from controller.importing.spec import Operation, Refused, Spec
from controller.model.environment import Config
from controller.model.errors import Problem, some
from controller.model.frozen import frozen
from controller.model.observed import RemoteTool
from controller.model.settings import SettingsShape
from controller.model.values import Definition, dotted, leaves
from controller.platforms.base import Platform
from controller.redaction.scrubbing import masked_names
from controller.tool_types.api_body import PLACEHOLDER
from controller.tool_types.loading import Loadable
from controller.tool_types.pulling import Pullable

LITERAL_ID = "the id {} stays literal, at {}; it may hold in one account only"


@frozen()
class Offer:
    """A tool that a file holds. It is worked out only if it is asked for."""

    name: str
    candidate: Callable[[], Candidate]
    aliases: Sequence[str | None] = ()  # what else the user may call it
    kind: str = "tool"


def offered(candidate: Candidate) -> Offer:
    return Offer(candidate.name, lambda: candidate)


@frozen()
class Server:
    given: str  # as typed, perhaps with a ${variable}
    filled: str


def operation_offers(
    spec: Spec, link: str | None, server: Server | None, platforms: Sequence[Platform]
) -> Iterator[Offer]:
    """`link` is the spec's path as `from` gives it. Without one, the manifests are plain."""
    operations = spec.operations()
    for operation, name in zip(operations, _distinct([tool_name(each) for each in operations]), strict=True):
        candidate = partial(_from_operation, operation, name, link, server, platforms)
        yield Offer(name, candidate, (operation.id, operation.route))
    for path, refusal in spec.unreadable_paths().items():
        yield offered(Candidate(path, reason=str(refusal)))


def _distinct(names: Sequence[str]) -> Iterator[str]:
    taken, repeats = set(names), Counter[str]()
    for name in names:
        free = name
        while name in repeats and free in taken:
            repeats[name] += 1
            free = shortened(f"{name}_{repeats[name]}")
        repeats.setdefault(name, 1)
        taken.add(free)
        yield free


def _from_operation(
    operation: Operation, name: str, link: str | None, server: Server | None, platforms: Sequence[Platform]
) -> Candidate:
    source: dict[str, Any] = {"openapi": link or "FILE", "operation": operation.selector}
    hint = f", in a manifest with `from: {to_inline(escaped(source))}`"
    attempt = partial(derive, operation, server=server.filled if server else None)
    try:
        derived = fitted(attempt, platforms)
        # A spec may list its key as an input, and the model is never asked for one.
        url = server.given if server else derived.fields["url"]
        sent = PLACEHOLDER.findall(_outside_body(derived.fields))
        asked = {spelling: own for own, spelling in derived.inputs.inputs.items() if own in sent}
        if keys := {each: credential_variable(url, own) for each, own in asked.items() if is_api_key(each)}:
            derived = fitted(partial(attempt, fixed=keys), platforms)
    except Refused as refusal:
        return Candidate(name, reason=str(refusal), hint=hint)
    fields: dict[str, Any] = {"type": "api_call", **derived.fields}
    if link:
        source |= {"server": with_stand_ins(server.given)} if server else {}
        fields = {"from": source | ({"fixed": keys} if keys else {})}
    elif server and has_variable(server.given):
        rest = fields["url"].removeprefix(server.filled.rstrip("/"))
        fields["url"] = with_stand_ins(server.given.rstrip("/")) + rest
    warnings = [f"{cause}; {remedy} [{code}]" for code, cause, remedy in derived.warnings]
    if derived.fields["description"] == operation.route:
        warnings.append(undescribed("its method and path"))
    return Candidate(
        name,
        fields,
        list(dict.fromkeys(derived.lost)),
        secrets_of(derived.fields),
        optional_inputs=derived.optional_inputs,
        warnings=warnings,
        derived=None if link else derived.inputs,
        hint=hint,
    )


def _outside_body(fields: Definition) -> str:
    return " ".join([*fields.get("headers", {}).values(), *(row["value"] for row in fields.get("queryParams", ()))])


class VendorExport:
    """A platform's own file, whose tools are drafted as `pull` drafts them."""

    def __init__(self, platform: Platform, definitions: Sequence[Definition], config: Config) -> None:
        self._platform = platform
        environments = config.environments.values()
        home = next((each for each in environments if each.platform is platform), next(iter(environments)))
        self._environment = replace(home, platform=platform)
        self._config = replace(config, environments={home.name: self._environment})
        self._tools: dict[str, list[RemoteTool]] = {}
        for each in definitions:
            tool = RemoteTool(platform.type_of(each).showing(home.harmless), "", each)
            self._tools.setdefault(str(each.get("name") or tool.type), []).append(tool)

    @property
    def tools(self) -> list[RemoteTool]:
        return [tools[0] for tools in self._tools.values()]

    def offers(self, variables: CredentialVariables) -> list[Offer]:
        declared = Declared(MemoryTree({}), self._config, self._environment, variables.values)
        drafter = Drafter((), (), variables)
        return [Offer(name, partial(self._candidate, name, declared, drafter)) for name in self._tools]

    def _candidate(self, name: str, declared: Declared, drafter: Drafter) -> Candidate:
        tool, *twins = self._tools[name]
        if tool.type not in self._platform.tool_types:
            return Candidate(name, reason=f"toolsync does not manage tools of type {tool.type}")
        if fault := self._platform.export_fault(tool.definition):
            return Candidate(name, reason=fault)
        if not are_alike(tool, *twins):
            return Candidate(name, reason="different tools have this name; make them equal, or rename one")
        try:
            if self._platform.translates and accepts_name(tool) and (draft := drafter.draft(tool)):
                manifest = adopted_manifest(draft, name, tool, declared, drafter)
            else:
                manifest = inline_manifest(tool, drafter)
        except CannotDeclare as reason:
            return Candidate(name, reason=str(reason))
        if fault := self._unread(tool, drafter.unreadable.get(tool.name, [])):
            return Candidate(name, reason=fault)
        lost = [f"the value of {entry}, which is under 'ignore'" for entry in manifest.get("ignore", ())]
        # What stands in place of a secret's name may be the credential itself.
        credentials = tool.tool_type.credentials(tool.definition)
        secrets = [each for each in tool.tool_type.secrets(tool.definition) if each not in credentials]
        if drafter.variables and (moved := _with_auth(manifest, drafter.variables)):
            manifest, secrets = moved, [*secrets, *secrets_of(moved)]
        fields = {key: value for key, value in manifest.items() if key != "name"}
        ids = literal_ids(self._platform.agent_settings or SettingsShape(""), fields)
        return Candidate(name, fields, lost, secrets, warnings=[*ways_to_show(tool), *ids])

    def _unread(self, tool: RemoteTool, fields: Sequence[str]) -> str | None:
        """Return what is wrong with a tool's fields. `pull` leaves them to the platform, but here it may have none."""
        schema, problems = Pullable.of(tool.tool_type).schema, list[Problem]()
        remedy = "correct the file, or write this tool by hand"
        # Where a manifest is the vendor's own definition, its schema also sees what a draft passes over.
        if schema and self._platform.translates:
            known = {key: value for key, value in tool.definition.items() if key in tool.tool_type.defaults}
            document = drafted_document({**known, "description": ""})
            if document and (manifest := validate(schema, document.node, "", problems)):
                Loadable.of(tool.tool_type).build(manifest, document, problems if fields else [])
                remedy = problems[0].remedy if problems else remedy
        where = f"{some([repr(each) for each in fields])} cannot be read" if fields else "it cannot be read"
        if problems:
            return f"{where}: {problems[0].cause}; {remedy}"
        return f"{where}; {remedy}" if fields else None


def literal_ids(shape: SettingsShape, fields: Any) -> Iterator[str]:
    for path, leaf in sorted(leaves(fields), key=lambda pair: dotted(pair[0])):
        if leaf and isinstance(leaf, str) and not STAND_IN.search(leaf):
            key = next(step for step in reversed(path) if isinstance(step, str))
            if shape.ids.get(path) or (key.endswith(("_id", "_ids")) and re.search(r"[^\W_]{16}", leaf)):
                yield LITERAL_ID.format(masked_names(leaf), dotted(path))


def _with_auth(manifest: Definition, variables: CredentialVariables) -> Definition | None:
    """Return the manifest with `auth` in place of a header's bearer token or API key, if it has one."""
    host = re.match(r"https?://(?:[^/?#]*@)?([^/?#]+)", str(manifest.get("url")))
    if not host or manifest["type"] != "api_call" or manifest.keys() & {"auth", "headersArray"}:
        return None
    left = variables.revealed(manifest.get("headers", {}))
    auth = take_auth(host[1], left, [], has_user=False)
    # Not every platform that exports can send basic auth from secrets.
    if not auth or auth["type"] == "basic":
        return None
    moved = {**manifest, "headers": {name: manifest["headers"][name] for name in left}, "auth": auth}
    return {key: value for key, value in moved.items() if key != "headers" or value}
