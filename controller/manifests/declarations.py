"""Collects one environment's manifests, and checks them against each other."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace

from controller.manifests.code import lint_code, with_code
from controller.manifests.code_schema import CodeToolManifest
from controller.manifests.common_schema import AgentManifest, SecretManifest, ToolManifest
from controller.manifests.documents import Document, choose_schema
from controller.manifests.lint import lint
from controller.manifests.quoting import quoted
from controller.manifests.validation import validate
from controller.manifests.variables import Filler
from controller.model.config import Environment
from controller.model.definitions import AUTH_SECRET_FIELD
from controller.model.desired import MAIN_LIST, Agent, Desired, Secret, Tool, playbook_list
from controller.model.errors import InvalidInput
from controller.model.limits import MAX_PROBLEMS
from controller.model.problems import Location, Problem
from controller.model.source import SourceTree
from controller.model.wording import did_you_mean


class Declarations:
    def __init__(
        self, tree: SourceTree, environment: Environment, variables: Mapping[str, str], problems: list[Problem]
    ) -> None:
        self.environment = environment
        self._tree = tree
        self._filler = Filler({**environment.variables, **variables}, environment.name)
        self._problems = problems
        self._tools: list[Tool] = []
        self._agents: list[Agent] = []
        self._secrets: list[Secret] = []
        self._skipped: list[Tool | Agent | Secret] = []
        self._references: list[tuple[str, Location]] = []
        self._invalid_names: set[str] = set()

    def add(self, written: Document) -> None:
        problems = self._problems
        document = Document(written.path, self._filler.fill(written.node, written.path, unfilled := list[Problem]()))
        schema = choose_schema(document, problems)
        faults: list[Problem] = []
        manifest = validate(schema, document.node, document.path, faults) if schema else None
        # A value that still holds its ${variable} would only be reported a second time.
        unfilled_lines = {problem.location for problem in unfilled}
        problems += unfilled + [fault for fault in faults if fault.location not in unfilled_lines]
        if manifest is None or unfilled:
            self._invalid_names.add(str(document.node.get("name")))
        elif isinstance(manifest, ToolManifest):
            self._add_tool(manifest, written)
        elif isinstance(manifest, AgentManifest):
            self._add_agent(manifest, document)
        elif isinstance(manifest, SecretManifest):
            secret = Secret(manifest.name, manifest.version, document.at())
            (self._secrets if self.environment.platform.holds_secrets else self._skipped).append(secret)

    def _add_tool(self, manifest: ToolManifest, written: Document) -> None:
        tool = Tool(
            manifest.definition(),
            id=manifest.id,
            renamed_from=tuple(dict.fromkeys(manifest.renamed_from)),
            ignore=tuple(manifest.ignore),
            extra=manifest.extra,
            tests=tuple(case.model_dump(exclude_unset=True) for case in manifest.tests),
            location=written.at(),
        )
        if isinstance(manifest, CodeToolManifest):
            try:
                tool = with_code(tool, manifest, written, self._tree)
            except InvalidInput as error:
                self._problems += error.problems
                self._invalid_names.add(tool.name)
                return
        self._problems += lint_code(tool, written) if tool.type == "code_tool" else lint(tool, written)
        if tool.type in self.environment.platform.tool_types:
            self._tools.append(tool)
        else:
            self._skipped.append(tool)

    def _add_agent(self, manifest: AgentManifest, document: Document) -> None:
        places: dict[str, tuple[tuple[str, ...], list[str]]] = {
            playbook_list(playbook): (("playbooks", playbook), names) for playbook, names in manifest.playbooks.items()
        }
        if manifest.tool_refs is not None:
            places = {MAIN_LIST: (("toolRefs",), manifest.tool_refs), **places}
        lists = {name: tuple(dict.fromkeys(names)) for name, (_, names) in places.items()}
        agent = Agent(manifest.name, lists, id=manifest.id, keep=tuple(manifest.keep), location=document.at())
        if not self.environment.platform.holds_agents:
            self._skipped.append(agent)
            return
        self._agents.append(agent)
        for place, names in places.values():
            self._references += [(name, document.at(*place, index)) for index, name in enumerate(names)]

    def finish(self, *, whole: bool) -> Desired:
        """`whole` is false when a file could not be read: any tool might be declared in it."""
        self._problems += [*self._repeats(), *self._stored_name_clashes(), *self._renames()]
        if whole:
            self._problems += self._unknown_references()
        tools = follow_versions(self._tools, self._secrets)
        return replace(self.as_written(), tools=tools, variables_used=tuple(sorted(self._filler.used)))

    def as_written(self) -> Desired:
        return Desired(tuple(self._tools), tuple(self._agents), tuple(self._secrets), tuple(self._skipped))

    def _repeats(self) -> Iterator[Problem]:
        # Manifests may share a name only if each pins its own remote object.
        groups: tuple[tuple[str, list[tuple[str | None, str | None, Location]]], ...] = (
            ("tool", [(tool.name, tool.id, tool.location) for tool in self._tools]),
            ("agent", [(agent.name, agent.id, agent.location) for agent in self._agents]),
            ("secret", [(secret.name, None, secret.location) for secret in self._secrets]),
        )
        for kind, entries in groups:
            by_name: dict[str, tuple[str | None, Location]] = {}
            by_id: dict[str, Location] = {}
            for name, pinned, location in entries:
                if pinned in by_id:
                    yield Problem(location, f"this id is also pinned at {by_id[pinned]}", "keep one manifest")
                elif name in by_name and not (pinned and by_name[name][0]):
                    cause = f"the {kind} {quoted(name or '')} is also declared at {by_name[name][1]}"
                    yield Problem(location, cause, "keep one, or give each its own 'environments'")
                if name:
                    by_name.setdefault(name, (pinned, location))
                if pinned:
                    by_id.setdefault(pinned, location)

    def _stored_name_clashes(self) -> Iterator[Problem]:
        versioned = {secret.stored_name: secret.location for secret in self._secrets if secret.version}
        for secret in self._secrets:
            if not secret.version and secret.name in versioned:
                cause = f"the secret at {versioned[secret.name]} is stored under this name"
                yield Problem(secret.location, cause, "keep one")

    def _renames(self) -> Iterator[Problem]:
        declared = {tool.name: tool.location for tool in self._tools}
        claimed: dict[str, Location] = {}
        for tool in self._tools:
            for old in tool.renamed_from:
                if old in declared:
                    cause = f"renamedFrom names '{old}', which is still declared at {declared[old]}"
                    yield Problem(tool.location, cause, "remove that manifest, or this entry")
                elif old in claimed:
                    cause = f"renamedFrom names '{old}', as does the tool at {claimed[old]}"
                    yield Problem(tool.location, cause, "let one tool take its place")
                claimed.setdefault(old, tool.location)

    def _unknown_references(self) -> Iterator[Problem]:
        declared = dict.fromkeys(tool.name for tool in self._tools)
        renamed = {old: tool.name for tool in self._tools for old in tool.renamed_from}
        skipped = {item.name: item.type for item in self._skipped if isinstance(item, Tool)}
        environment = self.environment
        unknown = [entry for entry in self._references if not (entry[0] in declared or entry[0] in self._invalid_names)]
        for number, (name, location) in enumerate(unknown[: MAX_PROBLEMS + 1]):
            if name in skipped:
                cause = f"'{name}' is a {skipped[name]}, which {environment.platform.title} cannot hold"
                yield Problem(location, cause, "remove the reference")
                continue
            remedy = "declare it, or list it under 'keep' if someone else manages it"
            if name in renamed:
                remedy = f"use its new name, '{renamed[name]}'"
            elif number < 50:
                remedy = did_you_mean(name, declared, remedy)
            yield Problem(location, f"no tool {quoted(name)} is declared for environment '{environment.name}'", remedy)


def follow_versions(tools: Iterable[Tool], secrets: Iterable[Secret]) -> tuple[Tool, ...]:
    stored = {secret.name: secret.stored_name for secret in secrets if secret.version}
    return tuple(_with_stored_names(tool, stored) if stored else tool for tool in tools)


def _with_stored_names(tool: Tool, stored: Mapping[str, str]) -> Tool:
    auth = tool.definition.get("auth", {})
    fields = (*AUTH_SECRET_FIELD.values(), "username")
    followed = {field: stored[auth[field]] for field in fields if auth.get(field) in stored}
    return replace(tool, definition={**tool.definition, "auth": {**auth, **followed}}) if followed else tool
