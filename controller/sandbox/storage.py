"""Keep a sandbox's state between runs, in one JSON file."""

import json
import os
import tempfile
from pathlib import Path

from controller.sandbox.gateway import Sandbox
from controller.sandbox.protocol import StandIn

FORMAT_VERSION = 1


class SandboxDataError(Exception):
    """The state file cannot be read or written."""


class StoredSandbox(Sandbox):
    def __init__(self, path: Path, platform: StandIn) -> None:
        super().__init__(platform)
        self.path = path
        # Without a file, whatever the platform already holds counts as unsaved.
        self._saved_change_count = platform.change_count if _load(path, platform) else 0

    def save(self) -> None:
        """Write the file if the state has changed since it was read or last written."""
        with self.platform.lock:
            change_count = self.platform.change_count
            if change_count == self._saved_change_count:
                return
            document = {"version": FORMAT_VERSION, "platform": self.platform.name, "state": self.platform.dump()}
            try:
                _replace_file(self.path, json.dumps(document) + "\n")
            except OSError as error:
                raise SandboxDataError(f"{self.path}: cannot save the sandbox: {error.strerror}") from error
            self._saved_change_count = change_count


def _load(path: Path, platform: StandIn) -> bool:
    try:
        content = path.read_bytes()
    except FileNotFoundError:
        return False
    except OSError as error:
        raise SandboxDataError(f"{path}: cannot read the sandbox: {error.strerror}") from error
    try:
        document = json.loads(content)
        if document["version"] > FORMAT_VERSION:
            raise SandboxDataError(
                f"{path}: a newer toolsync wrote this sandbox (format {document['version']}); "
                "upgrade, or delete the file to start empty"
            )
        if document["version"] != FORMAT_VERSION:
            raise ValueError("unknown format")
        if document["platform"] != platform.name:
            raise SandboxDataError(
                f"{path}: this sandbox is for {document['platform']}, not {platform.name}; "
                "delete the file to start empty"
            )
        platform.load(document["state"])
    except (KeyError, TypeError, ValueError, RecursionError) as error:
        raise SandboxDataError(f"{path}: the sandbox's file is damaged; delete it to start empty") from error
    return True


def _replace_file(path: Path, text: str) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    # mkstemp gives mode 0600, which matters because a tool's headers can hold credentials.
    descriptor, name = tempfile.mkstemp(dir=path.parent, prefix=f".{path.name}.")
    temporary = Path(name)
    try:
        with os.fdopen(descriptor, "w", encoding="utf-8") as file:
            file.write(text)
            file.flush()
            os.fsync(file.fileno())
        temporary.replace(path)
    finally:
        temporary.unlink(missing_ok=True)
