"""The manifests that a project has before a pull, each with its place in its file."""

from collections import Counter, defaultdict
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any

from controller.manifests.code import path_beside
from controller.manifests.common_schema import AgentManifest, Manifest, ToolManifest
from controller.manifests.documents import Document, choose_schema, read_documents
from controller.manifests.loading import load_one
from controller.manifests.nodes import MappingNode
from controller.manifests.ownership import neighbours
from controller.manifests.snapshot import Snapshot
from controller.manifests.validation import validate
from controller.manifests.variables import Filler
from controller.model.config import Config, Environment
from controller.model.problems import Problem


@dataclass(frozen=True, slots=True)
class Written:
    document: Document
    index: int  # among the manifests of its file
    filled: MappingNode
    elsewhere: tuple[str, ...]  # the other environments that get it


class Declared:
    def __init__(
        self, snapshot: Snapshot, config: Config, environment: Environment, variables: Mapping[str, str]
    ) -> None:
        self.snapshot, self.config, self.environment, self.variables = snapshot, config, environment, variables
        self.desired = load_one(snapshot, config, environment, variables)
        self.others = tuple(name for name in config.environments if name != environment.name)
        self.neighbours = neighbours(config, environment)
        # In the order of `desired`.
        self.tools: list[Written] = []
        self.agents: list[Written] = []
        # The other environments that declare each kind and name. An old name or a pinned id is a "claim".
        self.homes: dict[tuple[str, str], set[str]] = defaultdict(set)
        # For each manifest with a `codeFile`, the paths that it names in any environment.
        self.code_files: list[set[str]] = []
        seen: Counter[str] = Counter()
        for document in read_documents(snapshot, []):
            self._add(document, seen[document.path])
            seen[document.path] += 1

    def fill(self, document: Document, environment: Environment | None = None) -> MappingNode:
        environment = environment or self.environment
        filler = Filler({**environment.variables, **self.variables}, environment.name)
        return filler.fill(document.node, document.path, [])

    def read(self, document: Document) -> Manifest | None:
        """None if it is invalid."""
        problems: list[Problem] = []
        filled = Document(document.path, self.fill(document))
        schema = choose_schema(filled, problems)
        return validate(schema, filled.node, filled.path, problems) if schema else None

    def any_real(self, names: Collection[str]) -> bool:
        """An id means nothing on another account. The embedded sandbox makes up whatever is pinned."""
        return any(not self.config.environments[name].sandbox for name in names)

    def is_neighbours(self, kind: str, *names: str) -> bool:
        """Whether another environment on the same account owns it."""
        return any(
            other.name in self.homes.get((kind, name), ()) or (kind == "tool" and other.prunes(name))
            for other in self.neighbours
            for name in names
        )

    def _code_path(self, document: Document, environment: str) -> str:
        given = str(self.fill(document, self.config.environments[environment])["codeFile"])
        return path_beside(document, given)

    def _add(self, document: Document, index: int) -> None:
        only: Any = document.node.get("environments")
        names = only if isinstance(only, list) else list(self.config.environments)
        elsewhere = tuple(name for name in self.others if name in names)
        if "codeFile" in document.node:
            self.code_files.append({self._code_path(document, name) for name in names})
        for name in elsewhere:
            node = self.fill(document, self.config.environments[name])
            kind = "tool" if "type" in node else str(node.get("kind")).strip().lower()
            old_names = node["renamedFrom"] if isinstance(node.get("renamedFrom"), list) else []
            self.homes[kind, str(node.get("name"))].add(name)
            for claimed in (*old_names, node.get("id")):
                self.homes["claim", str(claimed)].add(name)
        if self.environment.name not in names:
            return
        written = Written(document, index, self.fill(document), elsewhere)
        schema = choose_schema(Document(document.path, written.filled), [])
        platform = self.environment.platform
        if schema and issubclass(schema, ToolManifest) and schema.tool_type in platform.tool_types:
            self.tools.append(written)
        elif schema is AgentManifest and platform.holds_agents:
            self.agents.append(written)
