"""The .toolsync/ folder: backups, locks and the sandbox's data. No plan ever depends on it."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from controller.model.errors import SetupError


class Workspace:
    def __init__(self, root: Path) -> None:
        self.root = root

    def folder(self, *parts: str) -> Path:
        path = self.root.joinpath(*parts)
        # A repository could commit such a link, to have a pipeline write backups elsewhere.
        if any(each.is_symlink() for each in (path, *path.parents) if each.is_relative_to(self.root)):
            raise SetupError(f"{path} goes through a link; remove the link")
        try:
            if not (self.root / ".gitignore").exists():
                self.root.mkdir(mode=0o700, parents=True, exist_ok=True)
                (self.root / ".gitignore").write_text("*\n")
            path.mkdir(mode=0o700, parents=True, exist_ok=True)
        except OSError as error:
            raise SetupError(f"cannot write to {path} ({error.strerror}); set TOOLSYNC_STATE_DIR") from None
        return path

    @contextmanager
    def lock(self, environment: str) -> Iterator[None]:
        """Held by the operating system, so it dies with its process."""
        # Imported here because a plan never needs it.
        from filelock import FileLock, Timeout

        lock = FileLock(self.folder("locks") / f"{environment}.lock")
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
