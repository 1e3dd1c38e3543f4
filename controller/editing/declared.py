"""The manifests that a project has before a pull, each with its place in its file."""

import re
from collections import defaultdict
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from controller.documents.files import Document, MemoryTree, path_beside, read_documents
from controller.documents.parsing import MappingNode, decode
from controller.editing.drafts import drafted_document
from controller.editing.layers import Layers
from controller.manifests.checks import neighbours
from controller.manifests.loading import load_one
from controller.manifests.resolving import Resolver
from controller.manifests.templates import Templates, is_template
from controller.manifests.translating import without_keys
from controller.model.desired import MAIN_LIST, Agent, Config, Environment, External, Secret, Tool, playbook_list
from controller.model.errors import Problem
from controller.redaction.looks import telling_spans


@dataclass(frozen=True, slots=True)
class Written:
    document: Document
    merged: Document  # with its spec, its templates and its override
    filled: MappingNode
    elsewhere: tuple[str, ...]  # the other environments that get it


def prompt_holders(node: Mapping[str, Any]) -> dict[str, Mapping[str, Any]]:
    """Return, by list, each mapping of an agent's manifest that can give a prompt."""
    playbooks = node["playbooks"].items() if isinstance(node.get("playbooks"), dict) else ()
    return {MAIN_LIST: node} | {playbook_list(key): each for key, each in playbooks if isinstance(each, dict)}


class Declared:
    def __init__(
        self, snapshot: MemoryTree, config: Config, environment: Environment, variables: Mapping[str, str]
    ) -> None:
        self.snapshot, self.config, self.environment, self.variables = snapshot, config, environment, variables
        # A pull is how a tool that an agent already lists gets its manifest.
        self.desired = load_one(snapshot, config, environment, variables, check_references=False)
        listed = {name for agent in self.desired.agents for names in agent.lists.values() for name in names}
        self.awaited = (
            listed - {tool.name for tool in self.desired.tools} - {each.name for each in self.desired.externals}
        )
        self._externals = {each.name for each in self.desired.externals}
        self.others = tuple(name for name in config.environments if name != environment.name)
        self.neighbours = neighbours(config, environment)
        platform = environment.platform.name
        self.foreign = tuple(name for name in self.others if config.environments[name].platform.name != platform)
        # In the order of `desired`.
        self.tools: list[Written] = []
        self.agents: list[Written] = []
        # The other environments that declare each kind and name. An old name or a pinned id is a "claim".
        self.homes: dict[tuple[str, str], set[str]] = defaultdict(set)
        # For each manifest with a `codeFile`, the path that it names in each environment.
        self.code_files: list[dict[str, str]] = []
        # For each `promptFile` key, the path that it names in each environment.
        self.prompt_files: list[dict[str, str]] = []
        self.templates = Templates.of(snapshot)
        self._resolvers = {
            name: Resolver(each, variables, self.templates) for name, each in config.environments.items()
        }
        for document in read_documents(snapshot, []):
            self._add(document)

    def read(self, document: Document) -> Tool | External | Agent | Secret | None:
        """Return what an edited or drafted manifest declares, or None if it is invalid."""
        return (
            None if is_template(document) else self._resolvers[self.environment.name].resolve(document, None, []).item
        )

    def layers(self, written: Written) -> Layers:
        document, resolver = written.document, self._resolvers[self.environment.name]
        parts = (without_keys(document, keys) for keys in (document.node.keys() - {"extends"}, ["overrides"]))
        inherited, shared = (resolver.merge_part(document, each) for each in parts)
        return Layers(
            self.environment.name, document.node, inherited, shared, written.merged.node, resolver.source_of(document)
        )

    def foreign_reason(self, name: str) -> str | None:
        """Return why a tool of this name is another team's, if it is."""
        if name in self._externals:
            return "it is declared as external"
        return None if self.environment.owns(name) else f"it is outside what environment '{self.environment.name}' owns"

    def served(self, document: Document) -> list[str]:
        """Return the environments that get a manifest."""
        return [name for name, resolver in self._resolvers.items() if resolver.applies(document)]

    def real_holders(self, document: Document) -> list[str]:
        """Return the other real environments that get a manifest, and whose platform has its kind and type."""
        resolvers = {name: self._resolvers[name] for name in self.others if self.any_real([name])}
        return [name for name, each in resolvers.items() if each.applies(document) and each.identify(document).held]

    def as_seen_from(self, name: str, document: Document) -> MappingNode:
        """Return a manifest merged for another environment, without what is meant for this one's platform alone."""
        merged = self._resolvers[name].merge(document)
        return without_keys(merged, [self.environment.platform.name] if name in self.foreign else []).node

    def faults(self, document: Document, names: Collection[str]) -> set[tuple[str, str]]:
        """Return each of these environments with each cause for which it refuses a manifest, or loses a part of it."""
        found: set[tuple[str, str]] = set()
        for name in names:
            problems: list[Problem] = []
            self._resolvers[name].resolve(document, None, problems)
            found.update((name, each.cause) for each in problems if each.warning_code in ("", "not-carried-over"))
        return found

    def refusals(self, document: Document) -> dict[str, str]:
        """Return, for each environment on another platform in which a manifest is invalid, the first cause."""
        causes = {}
        for name in set(self.foreign).intersection(self.served(document)):
            problems: list[Problem] = []
            if self._resolvers[name].resolve(document, None, problems).item is None:
                causes[name] = next(each.cause for each in problems if not each.warning_code)
        return causes

    def cannot_hold(self, manifest: Mapping[str, Any]) -> set[str]:
        """Return the environments on other platforms that would skip or refuse a new manifest."""
        document = drafted_document(manifest) if self.foreign else None
        return {
            name for name in self.foreign if document and not self._resolvers[name].resolve(document, None, []).held
        }

    def filled(self, document: Document) -> MappingNode:
        return self._resolvers[self.environment.name].fill(document, []).node

    def words(self) -> set[str]:
        """Return every word that could name a variable or a secret in the project, in any environment."""
        texts = [decode(path, content) for path, content in self.snapshot.files.items()]
        for variables in (self.variables, *(each.variables for each in self.config.environments.values())):
            texts += [*variables, *variables.values()]
        return {word for text in texts for word in re.findall(r"\w+", text)}

    def spells_out(self, value: str) -> bool:
        """Tell whether a random-looking value stands in the project's files already."""
        return value in self._random_looking

    @cached_property
    def _random_looking(self) -> set[str]:
        texts = [decode(path, content) for path, content in self.snapshot.files.items()]
        texts += [value for each in self.config.environments.values() for value in each.variables.values()]
        code_files = {path for paths in self.code_files for path in paths.values()}
        texts += [tool.definition["code"] for tool in self.desired.tools if tool.code_location.path in code_files]
        return {text[span.start : span.end] for text in texts for span in telling_spans(text)}

    def any_real(self, names: Collection[str]) -> bool:
        """Tell whether any of these environments is a real account, on which a pinned id would mean nothing."""
        return any(not self.config.environments[name].sandbox for name in names)

    def is_neighbours(self, kind: str, *names: str) -> bool:
        """Tell whether another environment on the same account owns any of these names."""
        return any(
            other.name in self.homes.get((kind, name), ()) or (kind == "tool" and other.prunes(name))
            for other in self.neighbours
            for name in names
        )

    def _add(self, document: Document) -> None:
        resolvers = {name: resolver for name, resolver in self._resolvers.items() if resolver.applies(document)}
        elsewhere = tuple(name for name in self.others if name in resolvers)
        code_files: dict[str, str] = {}
        prompt_files: dict[str, dict[str, str]] = defaultdict(dict)
        for name, resolver in resolvers.items():
            merged = resolver.outline(document).node
            if "codeFile" not in merged and not any("promptFile" in each for each in prompt_holders(merged).values()):
                continue
            filled = resolver.fill(document, [])
            if "codeFile" in filled.node:
                code_files[name] = path_beside(filled, str(filled.node["codeFile"]), "codeFile")
            for key, holder in prompt_holders(filled.node).items():
                if "promptFile" in holder and resolver.environment.platform.writes_prompts:
                    place = () if key == MAIN_LIST else key.split(".", 1)
                    prompt_files[key][name] = path_beside(filled, str(holder["promptFile"]), *place, "promptFile")
        self.code_files += [code_files] if code_files else []
        self.prompt_files += prompt_files.values()
        for name in elsewhere:
            identity = resolvers[name].identify(document)
            self.homes[identity.kind, identity.name].add(name)
            for claimed in (*identity.old_names, identity.id):
                self.homes["claim", str(claimed)].add(name)
        if here := resolvers.get(self.environment.name):
            identity = here.identify(document)
            if identity.held and identity.kind != "secret":
                written = Written(document, here.merge(document), here.fill(document, []).node, elsewhere)
                (self.tools if identity.kind == "tool" else self.agents).append(written)
