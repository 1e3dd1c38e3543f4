"""The manifest folder on disk: read once, and written only when everything is worked out."""

import os
import shutil
from collections import Counter
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from secrets import token_hex

from controller.manifests.snapshot import Snapshot
from controller.manifests.writing import file_stem
from controller.model.errors import InvalidInput, SetupError
from controller.model.limits import MAX_FILE_BYTES
from controller.model.source import MANIFEST_FOLDER
from controller.sources import faults
from controller.sources.directory import Directory


class ManifestFolder:
    def __init__(self, tree: Directory) -> None:
        self._root = tree.root
        self._folder = tree.root / MANIFEST_FOLDER
        exists = os.path.lexists(self._folder)
        paths, problems = tree.manifest_paths() if exists else ([], [])
        if problems:
            raise InvalidInput(problems)
        self.snapshot = Snapshot({path: tree.read(path) or b"" for path in paths}, cache(tree.read))
        self._taken = {entry.name.casefold() for entry in self._folder.iterdir()} if exists else set()
        self._uses: Counter[str] = Counter()
        self._new: set[str] = set()

    def new_path(self, name: str, prefix: str = "") -> str:
        stem = prefix + file_stem(name)
        while True:
            self._uses[stem] += 1
            file = f"{stem}.yaml" if self._uses[stem] == 1 else f"{stem}-{self._uses[stem]}.yaml"
            if file not in self._taken:
                self._taken.add(file)
                self._new.add(path := f"{MANIFEST_FOLDER}/{file}")
                return path

    def real_path(self, path: str) -> Path:
        return Path(os.path.realpath(self._root / path))

    def is_linked(self, path: str) -> bool:
        return self.real_path(path) != self._root / path

    def write(self, files: Mapping[str, bytes]) -> None:
        """Every file is staged before the first takes its place, so a full disk leaves the project as it was."""
        if too_large := [faults.too_large(path) for path, content in files.items() if len(content) > MAX_FILE_BYTES]:
            raise InvalidInput(too_large)
        staged: dict[str, Path] = {}
        path = MANIFEST_FOLDER
        try:
            self._folder.mkdir(exist_ok=True)
            for path, content in files.items():
                self._check_untouched(path)
                staged[path] = (self._root / path).with_name(f".pull-{token_hex(8)}")
                with staged[path].open("xb") as file:
                    if path not in self._new:
                        shutil.copymode(self._root / path, staged[path])
                    file.write(content)
            for path in files:
                staged[path].replace(self._root / path)
                del staged[path]
        except OSError as error:
            raise SetupError(f"cannot write {path} ({error.strerror}); fix that, and pull again") from None
        finally:
            for leftover in staged.values():
                leftover.unlink(missing_ok=True)

    def _check_untouched(self, path: str) -> None:
        if self.is_linked(path):
            raise SetupError(f"{path} goes through a link, so nothing was written; replace the link")
        target = self._root / path
        # Asked for a path that it has not seen, the snapshot would read the disk as it is now.
        expected = None if path in self._new else self.snapshot.read(path)
        if (target.read_bytes() if target.exists() else None) != expected:
            raise SetupError(f"{path} changed during the pull, so nothing was written; pull again")
