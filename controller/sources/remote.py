"""A branch of a Git remote, fetched into a bare cache that can be thrown away at any time."""

import shutil
import threading
from pathlib import Path

from controller.model.errors import SourceError, SourceTimeout
from controller.sources.git import THIS_REPOSITORY, git

_FETCHED = "refs/toolsync/tip"


def remote_tip(
    directory: Path, remote: str, branch: str, *, timeout: float = 60, stop: threading.Event | None = None
) -> str:
    reference = f"refs/heads/{branch}"
    listing = git(directory, "ls-remote", "--", remote, reference, timeout=timeout, stop=stop)
    for line in listing.decode(errors="replace").splitlines():
        commit_id, _, name = line.partition("\t")
        if name == reference:
            return commit_id
    raise SourceError(f"the remote has no branch '{branch}'; push it, or name another")


class RemoteBranch:
    def __init__(self, url: str, branch: str, cache: Path, *, timeout: float, stop: threading.Event) -> None:
        self.cache = cache
        # Git runs in the cache, where a relative path would mean something else.
        self._url = str(Path(url).resolve()) if ":" not in url else url
        self._branch = branch
        self._timeout = timeout
        self._stop = stop

    def tip(self) -> str:
        return remote_tip(Path(self.cache.anchor), self._url, self._branch, timeout=self._timeout, stop=self._stop)

    def fetch(self) -> str:
        """The commit that the branch has now. Call it after `tip`, which shows that the remote answers."""
        try:
            return self._fetch()
        except SourceTimeout:
            raise
        except SourceError:
            # A stale lock or a damaged object: starting afresh mends them all.
            self.discard()
            return self._fetch()

    def discard(self) -> None:
        shutil.rmtree(self.cache, ignore_errors=True)

    def _fetch(self) -> str:
        if not (self.cache / "HEAD").exists():
            git(Path(self.cache.anchor), "init", "--quiet", "--bare", "--template=", str(self.cache))
        # The URL may hold a token, so it is never stored as a remote. Housekeeping must not outlive the fetch.
        settings = ("-c", "gc.autoDetach=false", "-c", "maintenance.autoDetach=false")
        fetch = ("fetch", "--quiet", "--no-tags", "--no-write-fetch-head", "--", self._url)
        refspec = f"+refs/heads/{self._branch}:{_FETCHED}"
        git(self.cache, THIS_REPOSITORY, *settings, *fetch, refspec, timeout=self._timeout, stop=self._stop)
        return git(self.cache, THIS_REPOSITORY, "rev-parse", "--verify", f"{_FETCHED}^{{commit}}").decode().strip()
