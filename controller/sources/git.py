"""Runs the git program with the user's own credentials, and fetches a branch into a cache that can be thrown away."""

import os
import shutil
import signal
import subprocess
import threading
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import IO, Any

from controller.model.errors import Interrupted, SourceError, SourceTimeout
from controller.redaction.credentials import credentials_in
from controller.redaction.scrubbing import scrub_echo

# A hook or an alias may have exported these for another repository.
_REPOSITORY_VARIABLES = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_OBJECT_DIRECTORY", "GIT_COMMON_DIR")
_STOP_CHECK_SECONDS = 0.2
# Left to search, git would refuse a bare repository under `safe.bareRepository`, and pass from a damaged one to
# whatever repository is above it.
THIS_REPOSITORY = "--git-dir=."

_FETCHED = "refs/toolsync/tip"


def git_environment() -> dict[str, str]:
    inherited = {name: value for name, value in os.environ.items() if name not in _REPOSITORY_VARIABLES}
    return {**inherited, "GIT_TERMINAL_PROMPT": "0", "GIT_OPTIONAL_LOCKS": "0"}


def searched_from(folder: Path) -> Iterator[Path]:
    """Yield the folders in which git would look for this one's repository, nearest first."""
    ceilings = os.environ.get("GIT_CEILING_DIRECTORIES", "").split(os.pathsep)
    yield folder
    for parent in folder.parents:
        if any(each and os.path.realpath(each) == str(parent) for each in ceilings):
            return
        yield parent


def is_repository(folder: Path) -> bool:
    if not os.path.lexists(f"{folder}/.git"):
        return False
    try:
        return any((folder / ".git").iterdir())
    except OSError:
        # A submodule has a file there, and a folder that cannot be listed is for Git to refuse.
        return True


def start_git(
    directory: Path, *arguments: str, stdin: int | IO[bytes] = subprocess.DEVNULL, stderr: int = subprocess.DEVNULL
) -> subprocess.Popen[bytes]:
    """Start git in a process group of its own, with a pipe for its output."""
    streams: dict[str, Any] = {"stdin": stdin, "stdout": subprocess.PIPE, "stderr": stderr}
    try:
        return subprocess.Popen(
            ["git", *arguments], cwd=directory, env=git_environment(), start_new_session=True, **streams
        )
    except OSError as error:
        raise SourceError(f"cannot run git ({error.strerror}); install it") from None


def git(directory: Path, *arguments: str, timeout: float = 60, stop: threading.Event | None = None) -> bytes:
    """Return what a git command prints, or raise SourceError."""
    verb = next(each for each in arguments if not each.startswith("-") and "=" not in each)
    process = start_git(directory, *arguments, stderr=subprocess.PIPE)
    deadline = time.monotonic() + timeout
    with process:
        try:
            while True:
                with suppress(subprocess.TimeoutExpired):
                    output, complaint = process.communicate(timeout=_STOP_CHECK_SECONDS)
                    break
                if stop and stop.is_set():
                    raise Interrupted("interrupted")
                if time.monotonic() > deadline:
                    raise SourceTimeout(f"git {verb} did not end within {timeout:g} s")
        finally:
            if process.returncode is None:
                # The whole group, because ssh or a remote helper would otherwise live on.
                with suppress(ProcessLookupError):
                    os.killpg(process.pid, signal.SIGKILL)
    if process.returncode:
        said = " ".join(complaint.decode(errors="replace").split())
        raise SourceError(f"git {verb} failed: {scrub_echo(said, credentials_in(('url',), list(arguments)))[:500]}")
    return output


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
        """Fetch the branch and return its commit. Call it after `tip`, which shows that the remote answers."""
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
