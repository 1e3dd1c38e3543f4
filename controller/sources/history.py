"""The commits that changed a project, along the first parents, newest first."""

from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

from controller.model.errors import SourceError
from controller.sources.commit import Commit
from controller.sources.git import git
from controller.sources.objects import Objects


@dataclass(frozen=True)
class Lineage:
    repository: Path
    tip: str
    project_path: str = ""
    shallow: bool = False

    def commits(self) -> Iterator[tuple[Commit, datetime]]:
        """Each with the time at which it was committed. A commit can be read until the next is taken."""
        only = [f":(top,literal){self.project_path}"] if self.project_path.strip("./") else []
        listing = git(self.repository, "rev-list", "--first-parent", "--timestamp", self.tip, "--", *only)
        with closing(Objects(self.repository)) as objects:
            for line in listing.decode().splitlines():
                seconds, commit_id = line.split()
                yield Commit(objects, commit_id, self.project_path), datetime.fromtimestamp(int(seconds), UTC)


def lineage_of(directory: Path) -> Lineage | None:
    """None outside a repository, before its first commit, and without git."""
    try:
        answer = git(directory, "rev-parse", "--is-shallow-repository", "--show-prefix", "HEAD")
    except SourceError:
        return None
    shallow, prefix, tip = answer.decode(errors="replace").split("\n")[:3]
    return Lineage(directory, tip, prefix, shallow == "true")
