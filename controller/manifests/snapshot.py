"""Manifest files in memory, so that a change can be loaded before it is written."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from controller.model.problems import Problem


@dataclass(frozen=True)
class Snapshot:
    files: Mapping[str, bytes]

    def manifest_paths(self) -> tuple[Sequence[str], Sequence[Problem]]:
        return sorted(self.files), ()

    def read(self, path: str) -> bytes | None:
        return self.files.get(path)
