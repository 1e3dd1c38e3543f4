"""A project's files, wherever they come from."""

from collections.abc import Sequence
from typing import Protocol

from controller.model.problems import Problem

CONFIG_FILE = "toolsync.yaml"
MANIFEST_FOLDER = "tools.d"
MANIFEST_SUFFIXES = (".yaml", ".yml", ".json")


class SourceTree(Protocol):
    """Paths are relative to the project's root, with forward slashes."""

    def manifest_paths(self) -> tuple[Sequence[str], Sequence[Problem]]:
        """The manifest files in order, and whatever kept the listing from being whole."""

    def read(self, path: str) -> bytes | None:
        """A file's content, or None if there is none. Raises InvalidInput if it may not or cannot be read."""
