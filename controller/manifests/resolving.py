"""Turns a document into the tool, agent or secret that it declares for one environment.

Every reader of manifests goes through `Resolver`: a plan, `pull`, `test`, the Git history and the check on shared
accounts. A new way to write a manifest therefore needs adding only here.
"""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from functools import cache, partial

from controller.documents.files import Derived, Document
from controller.documents.parsing import MappingNode, is_null
from controller.documents.schema import invisible_characters, validate
from controller.documents.variables import Filler, Variables
from controller.manifests.agents import agent_of, invisible_in_playbooks
from controller.manifests.blocks import ItemManifest, block_of, item_kinds, item_of, misspelt_blocks
from controller.manifests.deriving import derived, implied
from controller.manifests.flaws import flaws_in
from controller.manifests.schemas import (
    AgentManifest,
    ExternalManifest,
    SecretManifest,
    classify,
    is_external,
)
from controller.manifests.templates import Merger, Templates, is_template
from controller.manifests.translating import translated, without_keys
from controller.model.desired import TEST_REFS, Agent, Desired, External, Secret, SourceTree, Tool, is_plain_secret_name
from controller.model.environment import Environment
from controller.model.errors import InvalidInput, Location, Problem, refuse
from controller.model.frozen import frozen
from controller.model.links import Link, links_in, renamed_links
from controller.model.values import as_mapping
from controller.platforms import is_platform, platform_named, platform_of
from controller.platforms.base import Platform
from controller.tool_types.base import NO_SECRET_NAME
from controller.tool_types.loading import Loadable
from controller.tool_types.manifest import Manifest, ToolManifest
from controller.tool_types.portable import portable_type

_REFERENCES = ("kind", "type", "id", "toolRefs")
# What is on the platform may really be spelt with an invisible character, so these get only a warning.
_REMOTE_NAMES = ("name", "renamedFrom", "keep", "ignore")


@frozen(slots=True)
class Declaration:
    """One manifest, resolved for one environment."""

    written: Document  # with its spec, its templates and its override merged in
    filled: Document  # with its variables filled in
    item: Tool | External | Agent | Secret | None = None  # None if the manifest is invalid
    held: bool = False  # whether the environment's platform can hold it


@frozen(slots=True)
class Identity:
    """Identifies what a manifest declares, even if the rest of it is invalid or needs a variable that is not set."""

    kind: str
    name: str
    id: str | None
    old_names: tuple[str, ...]
    held: bool
    shared: bool  # an agent that leaves some of its references to others
    external: bool = False


def environments_of(document: Document) -> list[str] | None:
    """Return the environments that a manifest is limited to. A value of the wrong shape is left to the schema."""
    names = document.node.get("environments")
    return names if isinstance(names, list) and all(isinstance(name, str) for name in names) else None


class Resolver:
    def __init__(
        self, environment: Environment, variables: Mapping[str, str], templates: Templates, *, lenient: bool = False
    ) -> None:
        """`variables` come from the command line and the process, and win over the environment's own.

        With `lenient`, a variable that is not set stays as it is written. An old commit may need one that is gone.
        """
        self.environment = environment
        self._merger = Merger(templates, environment.name)
        self._specs = templates.specs
        self.variables = Variables(environment, variables)
        self._filler = Filler(self.variables.values, environment.name)
        self._templates = templates
        self._lenient = lenient
        self._given = variables
        self._slips: dict[Location | None, list[Problem]] = defaultdict(list)
        self._files_with_slips: set[str] = set()
        for slip in (*environment.slips, *self.variables.problems):
            self._slips[slip.location].append(slip)

    @property
    def variables_used(self) -> Collection[str]:
        return self.variables.behind(self._filler.used)

    def applies(self, document: Document) -> bool:
        """Tell whether a document declares something in this environment. A template never does."""
        if is_template(document):
            return False
        only = environments_of(self._merger.merge(document, []))
        return only is None or self.environment.name in only

    def merge(self, document: Document, problems: list[Problem] | None = None) -> Document:
        """Return a document with its spec, templates and override merged in. `at` tells who wrote what."""
        problems = [] if problems is None else problems
        merged = self._merger.merge(document, problems)
        if problems or not _derives(merged):
            return merged
        layer, inputs = self._derived(merged, problems)
        return replace(self._merger.over(layer, document), derived=inputs)

    def _derived(self, merged: Document, problems: list[Problem]) -> tuple[MappingNode, Derived | None]:
        return derived(merged, self._specs, self._filler, platform_of(self.environment), self._real(merged), problems)

    def _real(self, document: Document) -> list[Platform]:
        return list(map(platform_named, self.environment.real_platforms(environments_of(document))))

    def _translator(self, merged: Document) -> Platform:
        """Return the platform whose form a tool takes. In another one's, it is skipped here like any such tool."""
        name = merged.derived and merged.derived.platform
        return platform_named(name) if name else platform_of(self.environment)

    def outline(self, document: Document) -> Document:
        """Return a document merged without reading its spec, which gives neither a name nor tests."""
        merged = self._merger.merge(document, [])
        return self._merger.over(implied(merged), document) if _derives(merged) else merged

    def merge_part(self, document: Document, part: Document) -> MappingNode:
        """Return some of a document's keys, merged over what the whole document takes from its spec."""
        merged = self._merger.merge(document, [])
        if not _derives(merged):
            return self._merger.merge(part, []).node
        return self._merger.over(self._derived(merged, [])[0], part).node

    def source_of(self, document: Document) -> object:
        """Return a document's `from`, merged through its templates and its override."""
        return self._merger.merge(document, []).node.get("from")

    def fill(self, written: Document, problems: list[Problem]) -> Document:
        """Return a document merged, and with its variables filled in."""
        merged = self.merge(written)
        if _kind_of(merged) == "tool":
            node = self._filler.fill(merged.node, written.path, problems)
        else:
            with self._filler.using(self._variables_of(merged, problems)):
                node = self._filler.fill(merged.node, written.path, problems, self._blocks(merged))
        return written if node is written.node else replace(written, node=node)

    def _variables_of(self, merged: Document, problems: list[Problem]) -> Mapping[str, str]:
        """Return the environment's variables, with an agent's own over them. Those given for the run win over both."""
        own = {name: text for name, text in as_mapping(merged.node.get("vars")).items() if isinstance(text, str)}
        if not own or _kind_of(merged) != "agent":
            return self.variables.values
        environment, places = self.environment, {name: merged.at("vars", name) for name in own}
        texts = {**environment.variables, **own}
        both = replace(environment, variables=texts, variable_locations={**environment.variable_locations, **places})
        variables = Variables(both, self._given)
        self._filler.used |= variables.behind(own)
        problems += [replace(each, warning_code="") for each in variables.problems if each.location in places.values()]
        return variables.values

    def _agent(self, manifest: AgentManifest, written: Document, filled: Document, tree: SourceTree | None) -> Agent:
        platform, problems = platform_of(self.environment), list[Problem]()
        if manifest.is_empty and manifest.test_refs is None and not (manifest.playbooks or self._blocks(written)):
            remedy = "list its tools, write 'toolRefs: []' for none, or give it a prompt or settings"
            refuse(filled.at("toolRefs"), "the agent has no 'toolRefs'", remedy)
        with self._filler.using(self._variables_of(written, [])):
            fill = partial(self._filler.text, problems=problems) if manifest.vars is not None else None
            agent = agent_of(manifest, filled, tree, platform, fill)
        if problems and not self._lenient:
            raise InvalidInput(problems)
        settings = block_of(filled, platform, platform.agent_settings) if platform.agent_settings else {}
        if manifest.test_refs is not None and "test" in platform.kinds:
            lines = {name: filled.at(TEST_REFS, index) for index, name in enumerate(manifest.test_refs)}
            settings[TEST_REFS] = [Link("test", name, line) for name, line in lines.items()]
        return replace(agent, settings=settings, locate=lambda path: filled.at(*path))

    def identify(self, written: Document) -> Identity:
        outline, platform = self.outline(written), platform_of(self.environment)
        node = self.fill(outline, []).node
        name, pinned, kind, tool_type = (
            "" if is_null(node.get(key)) else str(node[key]) for key in ("name", "id", "kind", "type")
        )
        held = {
            "tool": tool_type.strip().lower() in (*platform.tool_types, *platform.translates),
            "agent": platform.writes_agents,
            "secret": "secret" in platform.kinds,
        }
        # Only a sandbox of another platform has to read the spec to tell.
        if held["tool"] and not platform.nests and all(each.nests for each in self._real(outline)):
            held["tool"] = self._translator(self.merge(written)) is platform
        known = kind.strip().lower() or "tool"
        held.setdefault(known, known in item_kinds(platform))
        old_names = tuple(map(str, node["renamedFrom"])) if isinstance(node.get("renamedFrom"), list) else ()
        if known == "tool" and is_external(node):
            return Identity(known, name, pinned or None, (), held=False, shared=False, external=True)
        return Identity(known, name, pinned or None, old_names, held[known], shared=_keeps_any(node.get("keep")))

    def _blocks(self, document: Document) -> set[str]:
        """Return the keys that are named after a platform, where the manifest may have such a block."""
        kind = _kind_of(document)
        if kind == "agent":
            named = (key for key in document.node if key not in _keys_of(AgentManifest) and is_platform(key))
            return {key for key in named if platform_named(key).agent_settings}
        if kind not in ("tool", "secret"):
            return {key for key in document.node if key not in _keys_of(ItemManifest) and is_platform(key)}
        portable = portable_type(str(document.node.get("type")).strip().lower())
        if not (portable and portable.schema):
            return set()
        unknown = document.node.keys() - _keys_of(portable.schema)
        return {key for key in unknown if is_platform(key) and portable.name in platform_named(key).translates}

    def resolve(self, written: Document, tree: SourceTree | None, problems: list[Problem]) -> Declaration:
        """Return what a document declares, and add its errors and warnings to `problems`.

        Without a `tree`, no file that it names is read.
        """
        platform = platform_of(self.environment)
        unfilled: list[Problem] = []
        faults: list[Problem] = []
        notes: list[Problem] = []
        self._note_slips(written)
        written = self.merge(written, notes)
        filled = self.fill(written, unfilled)
        if errors := [note for note in notes if not note.warning_code]:
            problems += errors
            return Declaration(written, filled)
        blocks = self._blocks(filled)
        if foreign := blocks - {platform.name}:
            # Another platform's block may use variables that only its own environments set.
            unfilled.clear()
            filled = self.fill(without_keys(written, foreign), unfilled)
        if self._lenient:
            unfilled.clear()
        if hidden := [*invisible_characters(filled.node, filled.path, _REFERENCES), *invisible_in_playbooks(filled)]:
            problems += hidden
            return Declaration(written, filled)
        kind = classify(filled, platform, problems)
        if isinstance(kind, Loadable) and platform.translates and platform.name in filled.node.keys() - blocks:
            cause, remedy = f"only a portable tool takes '{platform.name}'", "move its settings to the top level"
            faults.append(Problem(filled.at(platform.name), cause, remedy))
        schema = kind.schema if isinstance(kind, Loadable) else kind
        if schema is AgentManifest:
            misspelt = misspelt_blocks(filled, blocks | _keys_of(schema))
            faults += misspelt.values()
            blocks |= misspelt.keys()
        own = filled.node.without(blocks) if blocks else filled.node
        manifest = validate(schema, own, filled.path, faults) if schema else None
        tool = None
        if isinstance(kind, Loadable) and isinstance(manifest, ToolManifest):
            tool = kind.showing(self.environment.harmless).build(manifest, written, faults)
        if manifest and not platform.takes_any_secret_name:
            faults += _unfit_secret_names(manifest, tool, filled, platform.title)
        # A value that still holds its ${variable} would only be reported a second time.
        unfilled_lines = {problem.location for problem in unfilled}
        problems += unfilled + [fault for fault in faults if fault.location not in unfilled_lines]
        if manifest is None or unfilled or faults:
            return Declaration(written, filled)
        warnings = [*notes, *invisible_characters(filled.node, filled.path, _REMOTE_NAMES, "invisible-character")]
        item: Tool | External | Agent | Secret
        try:
            if isinstance(manifest, AgentManifest):
                item, held = self._agent(manifest, written, filled, tree), platform.writes_agents
            elif isinstance(manifest, ItemManifest):
                item, held = item_of(manifest, filled, platform), manifest.kind.lower() in item_kinds(platform)
            elif isinstance(manifest, ExternalManifest):
                item, held = External(manifest.name, manifest.id, filled.at(), frozenset(manifest.accept)), True
            elif isinstance(manifest, SecretManifest):
                item = Secret(
                    manifest.name, manifest.version, filled.at(), frozenset(manifest.accept), platform.secret_forms
                )
                held = "secret" in platform.kinds
            else:
                assert tool
                if tree:
                    tool_type = Loadable.of(tool.tool_type)
                    tool = tool_type.complete(tool, manifest, written, tree)
                    warnings += tool_type.lint(tool, written)
                if tool.type in (translator := self._translator(written)).translates:
                    tool = translated(tool, filled, written, translator, warnings)
                item, held = tool, tool.type in platform.tool_types
        except InvalidInput as error:
            problems += error.problems
            return Declaration(written, filled)
        problems += [warning for warning in warnings if warning.warning_code not in item.accept]
        flaws = (*warnings, *flaws_in(written, filled, self._slips, self.variables))
        if flaws and isinstance(item, Tool | Agent):
            item = replace(item, flaws=flaws)
        return Declaration(written, filled, item, held)

    def _note_slips(self, document: Document) -> None:
        """Note the parser's warnings about the files that a document may take values from."""
        sources = [document]
        if "extends" in document.node:
            sources += self._templates.with_slips
        for each in sources:
            if each.slips and each.path not in self._files_with_slips:
                self._files_with_slips.add(each.path)
                for slip in each.slips:
                    self._slips[slip.location].append(slip)


def _unfit_secret_names(manifest: object, tool: Tool | None, filled: Document, platform: str) -> list[Problem]:
    """Return an error for each name of a secret that only a platform with no rule for them would take."""
    places: dict[tuple[str, ...], str] = {("name",): manifest.name} if isinstance(manifest, SecretManifest) else {}
    if tool:
        names = tool.tool_type.secrets(tool.definition)
        places = {("auth", key): each for key, each in as_mapping(tool.definition.get("auth")).items() if each in names}
    cause, remedy = NO_SECRET_NAME
    unfit = (place for place, name in places.items() if not is_plain_secret_name(name))
    return [Problem(filled.at(*place), f"on {platform}, {cause}", remedy) for place in unfit]


def desired_of(declarations: Sequence[Declaration]) -> Desired:
    """Gather the valid manifests, with each tool naming its secrets by the version that is declared."""
    secrets = [each.item for each in declarations if isinstance(each.item, Secret)]
    stored = {name: full for secret in secrets if secret.version for name, full in secret.stored_names.items()}
    held: list[Tool | Agent | Secret] = []
    skipped: list[Tool | Agent | Secret] = []
    for declaration in declarations:
        item = declaration.item
        if stored and isinstance(item, Tool):
            item = _with_secret_names(item, stored)
        elif stored and isinstance(item, Agent) and item.settings:
            item = replace(item, settings=renamed_links(item.settings, "secret", stored))
        if item and not isinstance(item, External):
            (held if declaration.held else skipped).append(item)
    tools = tuple(item for item in held if isinstance(item, Tool) and item.kind == "tool")
    has_forms = any(secret.forms for secret in secrets)
    used = {name for tool in tools for name in tool.tool_type.secrets(tool.definition)} if has_forms else set()
    agents = tuple(item for item in held if isinstance(item, Agent))
    items = tuple(item for item in held if isinstance(item, Tool) and item.kind != "tool")
    if has_forms:
        bodies = [*(agent.settings for agent in agents), *(item.definition for item in items)]
        used |= {link.name for link in links_in(bodies) if link.kind == "secret"}
    return Desired(
        tools,
        agents,
        tuple(_as_needed(item, used) for item in held if isinstance(item, Secret)),
        tuple(skipped),
        externals=tuple(each.item for each in declarations if isinstance(each.item, External)),
        items=items,
    )


def _kind_of(document: Document) -> str:
    kind = document.node.get("kind")
    return "tool" if is_null(kind) else str(kind).strip().lower()


def _derives(merged: Document) -> bool:
    """Tell whether this is a tool with a `from`. On anything else, the schema refuses that key."""
    return not is_null(merged.node.get("from")) and _kind_of(merged) == "tool" and not is_external(merged.node)


def _with_secret_names(tool: Tool, stored: Mapping[str, str]) -> Tool:
    if tool.kind != "tool":
        extra = {path: renamed_links(value, "secret", stored) for path, value in tool.extra.items()}
        return replace(tool, definition=renamed_links(tool.definition, "secret", stored), extra=extra)
    portable = tool.portable and _with_secret_names(tool.portable, stored)
    return replace(tool, definition=tool.tool_type.with_secret_names(tool.definition, stored), portable=portable)


def _as_needed(secret: Secret, used: Collection[str]) -> Secret:
    """Keep the forms that tools use. A secret that none uses is declared for the console's sake, and stays plain."""
    needed = tuple(suffix for suffix in ("", *secret.forms) if secret.stored_name + suffix in used)
    return replace(secret, needed=needed) if needed else secret


@cache
def _keys_of(schema: type[Manifest]) -> frozenset[str]:
    return frozenset(schema.keys())


def _keeps_any(keep: object) -> bool:
    return isinstance(keep, list) and any(not str(entry).startswith("!") for entry in keep)
