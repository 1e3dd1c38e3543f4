"""Reads Git objects through one `git cat-file` process."""

import subprocess
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from controller.model.errors import SourceError
from controller.sources.git import THIS_REPOSITORY, git_environment

FOLDER, LINK, SUBMODULE = "40000", "120000", "160000"


@dataclass(frozen=True, slots=True)
class Entry:
    mode: str
    id: str


class Objects:
    def __init__(self, git_dir: Path) -> None:
        self._git_dir = git_dir
        self._process: subprocess.Popen[bytes] | None = None
        self._trees: dict[str, dict[str, Entry]] = {}

    def tree(self, tree_id: str) -> dict[str, Entry]:
        if tree_id not in self._trees:
            # Neighbouring commits share most of their trees, and distant ones are not read again.
            if len(self._trees) > 5000:
                self._trees.clear()
            self._trees[tree_id] = _entries(self.read(tree_id) or b"", id_bytes=len(tree_id) // 2)
        return self._trees[tree_id]

    def root_of(self, commit: str) -> Entry:
        return Entry(FOLDER, (self.read(commit) or b"").split(maxsplit=2)[1].decode())

    def read(self, object_id: str, *, most_bytes: int | None = None) -> bytes | None:
        """None if it is larger than `most_bytes`."""
        try:
            process = self._process = self._process or subprocess.Popen(
                ["git", THIS_REPOSITORY, "cat-file", "--batch"],
                cwd=self._git_dir,
                env=git_environment(),
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.DEVNULL,
                start_new_session=True,
            )
            assert process.stdin and process.stdout
            process.stdin.write(f"{object_id}\n".encode())
            process.stdin.flush()
            _, _, size = process.stdout.readline().split()
            if most_bytes is not None and int(size) > most_bytes:
                self.close()
                return None
            content = process.stdout.read(int(size) + 1)
            if len(content) == int(size) + 1:
                return content[:-1]
        except (OSError, ValueError):
            pass
        self.close()
        raise SourceError(f"git cannot read the object {object_id}; the repository is damaged or incomplete")

    def close(self) -> None:
        process, self._process = self._process, None
        if process:
            with suppress(BrokenPipeError), process:
                process.kill()


def _entries(content: bytes, *, id_bytes: int) -> dict[str, Entry]:
    entries = {}
    start = 0
    while start < len(content):
        end = content.index(b"\0", start)
        mode, _, name = content[start:end].decode(errors="backslashreplace").partition(" ")
        start = end + 1 + id_bytes
        entries[name] = Entry(mode.lstrip("0"), content[end + 1 : start].hex())
    return entries
