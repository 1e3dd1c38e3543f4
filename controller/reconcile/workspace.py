"""The .toolsync/ folder: backups, locks, known accounts and the sandbox's data. No plan ever depends on it."""

import json
import os
import textwrap
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from itertools import accumulate
from pathlib import Path
from typing import TYPE_CHECKING

from controller.documents.writing import file_stem, manifest_text, to_yaml
from controller.model.desired import MAIN_LIST
from controller.model.environment import Environment
from controller.model.errors import SetupError
from controller.model.observed import AgentRow, RemoteTool
from controller.model.values import Definition
from controller.reconcile.references import SavedReferences
from controller.tool_types.pulling import Pullable

if TYPE_CHECKING:
    from filelock import BaseFileLock

BACKUP_MARK = "# A backup by toolsync"
_HEADER = f"{BACKUP_MARK}, with real values. `toolsync restore NAME` puts it back without its credentials.\n"
# Later manifests say nothing about what such a write took away, so a restore has to look at the platform.
DELETED_MARK = "# The apply deleted this tool.\n"
UNKNOWN_FIELDS_MARK = "# The apply changed fields that toolsync does not know.\n"
BESIDE_MARK = "# The platform also held this, which no manifest can:\n"
REFERENCES_FILE = "references.json"
# An inline tool's backup ends in .yaml, and may have any name.
SETTINGS_FILE = "settings.yml"


class Workspace:
    def __init__(self, root: Path) -> None:
        self.root = root
        self._locks: dict[str, BaseFileLock] = {}

    def folder(self, *parts: str) -> Path:
        path = self.root.joinpath(*parts)
        # A repository could commit such a link, to have a pipeline write backups elsewhere.
        if any(each.is_symlink() for each in accumulate(Path(*parts).parts, Path.joinpath, initial=self.root)):
            raise SetupError(f"{path} goes through a link; remove the link")
        try:
            self.root.mkdir(mode=0o700, parents=True, exist_ok=True)
            self._keep_out_of_git()
            path.mkdir(mode=0o700, parents=True, exist_ok=True)
        except OSError as error:
            raise SetupError(f"cannot write to {path} ({error.strerror}); set TOOLSYNC_STATE_DIR") from None
        return path

    def _keep_out_of_git(self) -> None:
        """Make `*` the last rule of the folder's .gitignore, since the last rule that matches decides."""
        file = self.root / ".gitignore"
        # Git does not follow such a link.
        if file.is_symlink():
            file.unlink(missing_ok=True)
        rules = file.read_bytes() if file.exists() else b""
        if rules.rstrip(b"\n").rpartition(b"\n")[2] != b"*":
            with file.open("ab") as end:
                end.write(b"\n*\n" if rules else b"*\n")

    def backups(self, environment: Environment) -> "Backups":
        return Backups(self, environment)

    def backup_runs(self, environment: str) -> list[Path]:
        """Return the folder of each run that saved backups, newest first."""
        return sorted((self.root / "backups" / environment).glob("[0-9]*Z"), reverse=True)

    @contextmanager
    def lock(self, environment: str) -> Iterator[None]:
        """Keep other applies out. The operating system holds the lock, so it ends with its process.

        The thread that holds it can take it again.
        """
        # Imported here because a plan never needs it.
        from filelock import FileLock, Timeout

        lock = self._locks.setdefault(environment, FileLock(self.folder("locks") / f"{environment}.lock"))
        try:
            lock.acquire(blocking=False)
        except Timeout:
            raise SetupError(f"another apply to '{environment}' is running in this project; wait for it") from None
        except OSError as error:
            raise SetupError(f"cannot lock {lock.lock_file} ({error.strerror}); set TOOLSYNC_STATE_DIR") from None
        try:
            yield
        finally:
            lock.release()


class Backups:
    """One run's backups: each tool, prompt and agent's references, saved before it is overwritten or deleted."""

    def __init__(self, workspace: Workspace, environment: Environment) -> None:
        self._workspace = workspace
        self._block = environment.platform.name
        self._parts = ("backups", environment.name, datetime.now(UTC).strftime("%Y%m%dT%H%M%S.%fZ"))
        self.folder: Path | None = None

    def save(self, tool: RemoteTool, successor: Definition | None) -> None:
        """`successor` is what the tool is about to become, or None if it is to be deleted."""
        name = f"{file_stem(tool.name)}.{file_stem(tool.id)}.yaml"
        if tool.kind != "tool":
            body = {key: value for key, value in tool.definition.items() if key != "name"}
            manifest = {"kind": tool.kind.capitalize(), "name": tool.name, self._block: body}
            mark = DELETED_MARK if successor is None else ""
            return self._write(name, _HEADER + mark + to_yaml(json.loads(json.dumps(manifest))), f"{tool.kind}s")
        unknown = tool.tool_type.unknown_fields
        if successor is None:
            mark = DELETED_MARK
        else:
            mark = "" if unknown(tool.definition) == unknown(successor) else UNKNOWN_FIELDS_MARK
        return self._write(name, _backup_text(tool, mark))

    def save_references(self, agent: AgentRow, references: SavedReferences) -> None:
        self._write(
            REFERENCES_FILE,
            f"{json.dumps(references.model_dump(exclude_defaults=True), indent=2)}\n",
            _folder_of(agent),
        )

    def save_settings(self, agent: AgentRow, block: Definition) -> None:
        """`block` has the old value of each setting that is about to change, and of all that is owned with one."""
        plain = json.loads(json.dumps({"kind": "Agent", "name": agent.name, self._block: block}))
        self._write(SETTINGS_FILE, _HEADER + to_yaml(plain), _folder_of(agent))

    def save_inline(self, agent: AgentRow, list_name: str, tool: RemoteTool) -> None:
        self._write(
            f"{_own_stem(list_name.removeprefix(MAIN_LIST), tool.name)}.yaml", _backup_text(tool), _folder_of(agent)
        )

    def save_prompt(self, agent: AgentRow, path: str, text: str) -> None:
        self._write(prompt_backup_name(path), text, _folder_of(agent))

    def _write(self, name: str, text: str, *below: str) -> None:
        self.folder = self._workspace.folder(*self._parts)
        path = self._workspace.folder(*self._parts, *below) / name
        try:
            with open(path, "wb", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
                file.write(text.encode(errors="backslashreplace"))
        except OSError as error:
            raise SetupError(f"its backup could not be written to {path} ({error.strerror})") from None


def _folder_of(agent: AgentRow) -> str:
    return f"{file_stem(agent.name)}.{file_stem(agent.id)}"


def prompt_backup_name(path: str) -> str:
    return f"{_own_stem(path)}.md"


def _own_stem(*names: str) -> str:
    """Return a file name that no other names give, since one backup must not replace another."""
    name = ".".join(filter(None, names))
    stem = file_stem(name)
    return stem if stem == name else f"{stem}.{zlib.crc32(name.encode(errors='backslashreplace')):08x}"


def _backup_text(tool: RemoteTool, mark: str = "") -> str:
    text = _HEADER + mark + manifest_text(Pullable.of(tool.tool_type).manifest(tool.definition))
    # A platform can hold more than any manifest can, such as a file's comments or a tool's mock answers.
    if tool.text:
        text += textwrap.indent(to_yaml({"The platform's own file": tool.text}), "# ", bool)
    if tool.stored_with:
        text += BESIDE_MARK + textwrap.indent(to_yaml(tool.stored_with), "# ", bool)
    return text
