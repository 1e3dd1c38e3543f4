"""Runs the git program, with the user's own credential set-up."""

import os
import signal
import subprocess
import threading
import time
from contextlib import suppress
from pathlib import Path

from controller.model.credentials import credentials_in
from controller.model.errors import Interrupted, SourceError, SourceTimeout
from controller.model.scrubbing import scrub_echo

# A hook or an alias may have exported these for another repository.
_REPOSITORY_VARIABLES = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_OBJECT_DIRECTORY", "GIT_COMMON_DIR")
_STOP_CHECK_SECONDS = 0.2
# Left to search, git would refuse a bare repository under `safe.bareRepository`, and pass from a damaged one to
# whatever repository is above it.
THIS_REPOSITORY = "--git-dir=."


def git_environment() -> dict[str, str]:
    inherited = {name: value for name, value in os.environ.items() if name not in _REPOSITORY_VARIABLES}
    return {**inherited, "GIT_TERMINAL_PROMPT": "0", "GIT_OPTIONAL_LOCKS": "0"}


def git(directory: Path, *arguments: str, timeout: float = 60, stop: threading.Event | None = None) -> bytes:
    verb = next(each for each in arguments if not each.startswith("-") and "=" not in each)
    try:
        process = subprocess.Popen(
            ["git", *arguments],
            cwd=directory,
            env=git_environment(),
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            start_new_session=True,
        )
    except OSError as error:
        raise SourceError(f"cannot run git ({error.strerror}); install it") from None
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
