"""Runs the git program."""

import os
import signal
import subprocess
from contextlib import suppress
from pathlib import Path

from controller.model.credentials import replace_in_text
from controller.model.errors import SourceError
from controller.model.public import MASK

# A hook or an alias may have exported these for another repository.
_REPOSITORY_VARIABLES = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_OBJECT_DIRECTORY", "GIT_COMMON_DIR")


def git_environment() -> dict[str, str]:
    inherited = {name: value for name, value in os.environ.items() if name not in _REPOSITORY_VARIABLES}
    return {**inherited, "GIT_TERMINAL_PROMPT": "0", "GIT_OPTIONAL_LOCKS": "0", "GIT_LITERAL_PATHSPECS": "1"}


def git(directory: Path, *arguments: str, timeout: float = 60) -> bytes:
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
    with process:
        try:
            output, complaint = process.communicate(timeout=timeout)
        except subprocess.TimeoutExpired:
            raise SourceError(f"git {arguments[0]} did not end within {timeout:g} s") from None
        finally:
            if process.returncode is None:
                # The whole group, because ssh or a remote helper would otherwise live on.
                with suppress(ProcessLookupError):
                    os.killpg(process.pid, signal.SIGKILL)
    if process.returncode:
        said = replace_in_text(" ".join(complaint.decode(errors="replace").split()), lambda _: MASK)
        raise SourceError(f"git {arguments[0]} failed: {said[:500]}")
    return output


def head_commit(directory: Path) -> str | None:
    """None outside a repository, before its first commit, and without git."""
    try:
        return git(directory, "rev-parse", "--verify", "HEAD").decode().strip()
    except SourceError:
        return None
