"""What a project declares for one environment, with each manifest's place and what it means to the others."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from functools import cached_property
from typing import Any, Generic, TypeVar

from controller.documents.files import Document, MemoryTree, path_beside
from controller.documents.parsing import MappingNode
from controller.documents.text import decode
from controller.editing.drafts import drafted_document
from controller.editing.layers import Layers
from controller.manifests.checks import neighbours
from controller.manifests.finding import read_documents
from controller.manifests.loading import load_one
from controller.manifests.resolving import Resolver
from controller.manifests.templates import Templates, is_template
from controller.manifests.translating import without_keys
from controller.model.desired import MAIN_LIST, Agent, External, Secret, Tool, playbook_list
from controller.model.environment import Config, Environment
from controller.model.errors import Problem
from controller.model.frozen import frozen
from controller.model.values import one_or_many
from controller.redaction.looks import telling_spans

Item = TypeVar("Item")


@frozen()
class Manifest(Generic[Item]):
    """Something that is declared, with the text that declares it."""

    item: Item
    kind: str
    name: str
    document: Document
    merged: Document  # with its spec, its templates and its override
    filled: MappingNode  # with its variables too
    elsewhere: tuple[str, ...]  # the other environments that get it

    @property
    def subject(self) -> str:
        return f"{self.kind} {self.name}"

    @property
    def path(self) -> str:
        return self.document.path

    @property
    def position(self) -> tuple[str, int]:
        return self.document.path, self.document.index


def prompt_holders(node: Mapping[str, Any]) -> dict[str, Mapping[str, Any]]:
    """Return, by list, each mapping of an agent's manifest that can give a prompt."""
    playbooks = node["playbooks"].items() if isinstance(node.get("playbooks"), dict) else ()
    return {MAIN_LIST: node} | {playbook_list(key): each for key, each in playbooks if isinstance(each, dict)}


def _file_keys(node: Mapping[str, Any]) -> Iterator[tuple[tuple[str, ...], int, str]]:
    """Yield each file that a manifest names for its code or a prompt, after its key's place and its position there."""
    if "codeFile" in node:
        yield ("codeFile",), 0, str(node["codeFile"])
    for name, holder in prompt_holders(node).items():
        if "promptFile" in holder:
            place = (*(() if name == MAIN_LIST else name.split(".", 1)), "promptFile")
            yield from ((place, at, str(given)) for at, given in enumerate(one_or_many(holder["promptFile"])))


class Declared:
    def __init__(
        self, snapshot: MemoryTree, config: Config, environment: Environment, variables: Mapping[str, str]
    ) -> None:
        self.snapshot, self.config, self.environment, self.variables = snapshot, config, environment, variables
        # A pull is how a tool that an agent already lists gets its manifest.
        desired = self.desired = load_one(snapshot, config, environment, variables, check_references=False)
        self._externals = {each.name for each in desired.externals}
        listed = {name for agent in desired.agents for names in agent.tool_refs.values() for name in names}
        self.awaited = listed - {tool.name for tool in desired.tools} - self._externals - desired.pinned_names.keys()
        self.others = tuple(name for name in config.environments if name != environment.name)
        self._neighbours = neighbours(config, environment)
        platform = environment.platform.name
        self.foreign = tuple(name for name in self.others if config.environments[name].platform.name != platform)
        # The other environments that declare each kind and name. An old name or a pinned id is a "claim".
        self.homes: dict[tuple[str, str], set[str]] = defaultdict(set)
        # For each key that names a code or prompt file, the path that it gives in each environment.
        self.named_files: list[dict[str, str]] = []
        templates = Templates.of(snapshot)
        self._resolvers = {name: Resolver(each, variables, templates) for name, each in config.environments.items()}
        self._here = self._resolvers[environment.name]
        self._documents: dict[str, list[tuple[Document, tuple[str, ...]]]] = defaultdict(list)  # by kind
        for document in read_documents(snapshot, []):
            self._add(document)
        self.tools = self._manifests("tool", [(tool, tool.name) for tool in desired.tools])
        self.agents = self._manifests("agent", [(agent, agent.label) for agent in desired.agents])
        kinds = dict.fromkeys(item.kind for item in desired.items)
        by_kind = (self._manifests(kind, [(e, e.name) for e in desired.items if e.kind == kind]) for kind in kinds)
        self.items = [manifest for each in by_kind for manifest in each]

    def _add(self, document: Document) -> None:
        served = self.served(document)
        named: dict[tuple[tuple[str, ...], int], dict[str, str]] = defaultdict(dict)
        for name in served:
            resolver = self._resolvers[name]
            identity = resolver.identify(document)
            if resolver is not self._here:
                self.homes[identity.kind, identity.name].add(name)
                for claimed in filter(None, (*identity.old_names, identity.id)):
                    self.homes["claim", claimed].add(name)
            elif identity.held:
                self._documents[identity.kind].append((document, tuple(each for each in served if each != name)))
            if any(_file_keys(resolver.outline(document).node)):
                filled = resolver.fill(document, [])
                for place, at, given in _file_keys(filled.node):
                    if place == ("codeFile",) or resolver.environment.platform.writes_prompts:
                        named[place, at][name] = path_beside(filled, given, *place)
        self.named_files += named.values()

    def _manifests(self, kind: str, items: list[tuple[Item, str]]) -> list[Manifest[Item]]:
        return [
            Manifest(item, kind, name, document, self._here.merge(document), self.filled(document), elsewhere)
            for (item, name), (document, elsewhere) in zip(items, self._documents[kind], strict=True)
        ]

    def read(self, document: Document) -> Tool | External | Agent | Secret | None:
        """Return what an edited or drafted manifest declares, or None if it is invalid."""
        return None if is_template(document) else self._here.resolve(document, None, []).item

    def why_invalid(self, document: Document | None) -> list[str]:
        """Return why a drafted manifest is invalid, if it is. None stands for one that is past the loader's limits."""
        if document is None:
            return ["it is too large, or nested too deeply"]
        return [each.cause for each in self._problems(document, self.environment.name) if not each.warning_code]

    def filled(self, document: Document) -> MappingNode:
        return self._here.fill(document, []).node

    def layers(self, manifest: Manifest[Any]) -> Layers:
        document = manifest.document
        parts = (without_keys(document, keys) for keys in (document.node.keys() - {"extends"}, ["overrides"]))
        inherited, shared = (self._here.merge_part(document, each) for each in parts)
        source = self._here.source_of(document)
        return Layers(self.environment.name, document.node, inherited, shared, manifest.merged.node, source)

    def words(self) -> set[str]:
        """Return every word that could name a variable or a secret in the project, in any environment."""
        names = (name for each in self.config.environments.values() for name in each.variables)
        texts = [*self._texts(), *names, *self.variables, *self.variables.values()]
        return {word for text in texts for word in re.findall(r"\w+", text)}

    def spells_out(self, value: str) -> bool:
        """Tell whether a random-looking value stands in the project's files already."""
        return value in self._random_looking

    @cached_property
    def _random_looking(self) -> set[str]:
        named = {path for paths in self.named_files for path in paths.values()}
        code = (tool.definition["code"] for tool in self.desired.tools if tool.code_location.path in named)
        return {text[span.start : span.end] for text in (*self._texts(), *code) for span in telling_spans(text)}

    def _texts(self) -> Iterator[str]:
        yield from (decode(path, content) for path, content in self.snapshot.files.items())
        yield from (value for each in self.config.environments.values() for value in each.variables.values())

    # Other teams and other environments

    def foreign_reason(self, name: str) -> str | None:
        """Return why a tool of this name is another team's, if it is."""
        if name in self._externals:
            return "it is declared as external"
        return None if self.environment.owns(name) else f"it is outside what environment '{self.environment.name}' owns"

    def is_neighbours(self, kind: str, name: str) -> bool:
        """Tell whether another environment on the same account owns this name."""
        return any(
            other.name in self.homes[kind, name] or (kind == "tool" and other.prunes(name))
            for other in self._neighbours
        )

    def must_stay_here(self, kind: str, name: str, remote_id: str = "", *, pinned: bool = False) -> bool:
        """Tell whether a new manifest could harm another environment. A pinned id means nothing in another account."""
        is_claimed = self.homes[kind, name] or self.homes["claim", name] or self.homes["claim", remote_id]
        return bool(is_claimed or self._neighbours or (pinned and self.real(self.others)))

    def real(self, names: Collection[str]) -> list[str]:
        """Return those of these environments that are no sandbox."""
        return [name for name, each in self.config.environments.items() if name in names and not each.sandbox]

    def served(self, document: Document) -> list[str]:
        """Return the environments that get a manifest."""
        return [name for name, resolver in self._resolvers.items() if resolver.applies(document)]

    def real_holders(self, document: Document) -> list[str]:
        """Return the other real environments that get a manifest, and whose platform has its kind and type."""
        resolvers = {name: self._resolvers[name] for name in self.real(self.others)}
        return [name for name, each in resolvers.items() if each.applies(document) and each.identify(document).held]

    def as_seen_from(self, name: str, document: Document) -> MappingNode:
        """Return a manifest merged for another environment, without what is meant for this one's platform alone."""
        merged = self._resolvers[name].merge(document)
        return without_keys(merged, [self.environment.platform.name] if name in self.foreign else []).node

    def faults(self, document: Document, names: Collection[str]) -> set[tuple[str, str]]:
        """Return each of these environments with each cause for which it refuses a manifest, or loses a part of it."""
        problems = ((name, each) for name in names for each in self._problems(document, name))
        return {(name, each.cause) for name, each in problems if each.warning_code in ("", "not-carried-over")}

    def refusals(self, document: Document) -> dict[str, str]:
        """Return, for each environment on another platform in which a manifest is invalid, the first cause."""
        names = set(self.foreign).intersection(self.served(document))
        problems = ((name, each) for name in names for each in reversed(self._problems(document, name)))
        return {name: each.cause for name, each in problems if not each.warning_code}

    def _problems(self, document: Document, environment: str) -> list[Problem]:
        problems: list[Problem] = []
        self._resolvers[environment].resolve(document, None, problems)
        return problems

    def cannot_hold(self, manifest: Mapping[str, Any]) -> set[str]:
        """Return the environments on other platforms that would skip or refuse a new manifest."""
        document = drafted_document(manifest) if self.foreign else None
        return {
            name for name in self.foreign if document and not self._resolvers[name].resolve(document, None, []).held
        }
