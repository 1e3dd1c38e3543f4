"""Manifest files in memory, so that a change can be loaded before it is written."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

from controller.model.problems import Problem
from controller.model.source import MANIFEST_SUFFIXES


@dataclass(frozen=True)
class Snapshot:
    files: Mapping[str, bytes]
    code_files: Callable[[str], bytes | None] = lambda _: None

    def manifest_paths(self) -> tuple[Sequence[str], Sequence[Problem]]:
        return sorted(path for path in self.files if path.lower().endswith(MANIFEST_SUFFIXES)), ()

    def read(self, path: str) -> bytes | None:
        return self.files[path] if path in self.files else self.code_files(path)
