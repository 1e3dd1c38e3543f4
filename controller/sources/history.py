"""The commits that changed a project, along the first parents, newest first."""

import os
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

from controller.model.errors import SourceError
from controller.sources.commit import Commit
from controller.sources.git import THIS_REPOSITORY, git
from controller.sources.objects import Objects


@dataclass(frozen=True)
class Lineage:
    git_dir: Path
    tip: str
    project_path: str = ""
    shallow: bool = False

    def commits(self) -> Iterator[tuple[Commit, datetime]]:
        """Each with the time at which it was committed. A commit can be read until the next is taken."""
        folder = "/".join(name for name in self.project_path.split("/") if name not in ("", "."))
        only = [f":(top,literal){folder}"] if folder else []
        listing = git(self.git_dir, THIS_REPOSITORY, "rev-list", "--first-parent", "--timestamp", self.tip, "--", *only)
        with closing(Objects(self.git_dir)) as objects:
            for line in listing.decode().splitlines():
                seconds, commit_id = line.split()
                yield Commit(objects, commit_id, self.project_path), datetime.fromtimestamp(int(seconds), UTC)


def lineage_of(directory: Path) -> Lineage | None:
    """None outside a repository, before its first commit, and without git."""
    try:
        answer = git(directory, "rev-parse", "--is-shallow-repository", "--absolute-git-dir", "--show-prefix", "HEAD")
    except SourceError:
        return None
    shallow, git_dir, prefix, tip = os.fsdecode(answer).split("\n")[:4]
    return Lineage(Path(git_dir), tip, prefix, shallow == "true")
