"""Reads chosen tools and agents out of old commits, forgiving whatever else was wrong with them."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from typing import Protocol

from controller.manifests.config import load_config
from controller.manifests.declarations import Declarations, follow_versions
from controller.manifests.documents import Document, file_documents
from controller.model.config import Environment
from controller.model.desired import Desired
from controller.model.errors import InvalidInput
from controller.model.problems import Problem
from controller.model.source import CONFIG_FILE, SourceTree


class StoredTree(SourceTree, Protocol):
    def blob_id(self, path: str) -> str | None:
        """Equal ids mean equal content."""


@dataclass
class _Recording:
    """Notes each file that is read, so that a result is reused only while all of them stay the same."""

    tree: StoredTree
    ids: dict[str, str | None] = field(default_factory=dict)

    def manifest_paths(self) -> tuple[list[str], list[Problem]]:
        return [], []

    def read(self, path: str) -> bytes | None:
        self.ids[path] = self.tree.blob_id(path)
        return self.tree.read(path)


class PastReader:
    def __init__(self, environment: Environment, variables: Mapping[str, str], wanted: Collection[str]) -> None:
        """`wanted` are the names and ids of interest."""
        self._present = environment
        self._variables = variables
        self._wanted = wanted
        self._environment = environment
        self._config_id: str | None = None
        self._files: dict[str, tuple[dict[str, str | None], Desired]] = {}

    def read(self, tree: StoredTree) -> Desired | None:
        """None if the commit has no project."""
        paths, problems = tree.manifest_paths()
        if problems and not paths:
            return None
        self._follow_config(tree)
        parts = [self._file(tree, path) for path in paths]
        secrets = [secret for part in parts for secret in part.secrets]
        tools = follow_versions([tool for part in parts for tool in part.tools], secrets)
        return Desired(tools, tuple(agent for part in parts for agent in part.agents))

    def _follow_config(self, tree: StoredTree) -> None:
        try:
            config_id = tree.blob_id(CONFIG_FILE)
            if config_id == self._config_id:
                return
            self._config_id = config_id
            # An environment that had another name, or no file, is best read as it is today.
            environment = load_config(tree).environments.get(self._present.name, self._present)
        except InvalidInput:
            return
        if (environment.variables, environment.platform) != (self._environment.variables, self._environment.platform):
            self._files.clear()
        self._environment = environment

    def _file(self, tree: StoredTree, path: str) -> Desired:
        try:
            known = self._files.get(path)
            if known and all(tree.blob_id(each) == blob_id for each, blob_id in known[0].items()):
                return known[1]
            recording = _Recording(tree)
            declarations = Declarations(recording, self._environment, self._variables, [])
            for document in filter(self._matters, file_documents(recording, path, [])):
                declarations.add(document)
        except InvalidInput:
            return Desired()
        self._files[path] = (recording.ids, declarations.as_written())
        return self._files[path][1]

    def _matters(self, document: Document) -> bool:
        node = document.node
        only = node.get("environments")
        if isinstance(only, list) and self._present.name not in only:
            return False
        identities = [str(node.get(key)) for key in ("name", "id")]
        is_secret = str(node.get("kind")).strip().lower() == "secret"
        return is_secret or any(each in self._wanted or "${" in each for each in identities)
