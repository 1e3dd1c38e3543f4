"""Why a source refuses a file, in the same words for a directory and for a commit."""

from collections.abc import Sequence

from controller.model.limits import MAX_FILE_BYTES
from controller.model.problems import Location, Problem
from controller.model.source import MANIFEST_FOLDER


def missing_folder(remedy: str) -> Problem:
    return Problem(Location(MANIFEST_FOLDER), "there is no such folder", remedy)


def too_large(path: str) -> Problem:
    return Problem(Location(path), f"the file is larger than {MAX_FILE_BYTES // 2**20} MiB", "split it")


def not_a_file(path: str) -> Problem:
    return Problem(Location(path), "this is not a regular file", "remove it")


def leaves_project(path: str) -> Problem:
    return Problem(Location(path), "this link leaves the project", "put the file itself here")


def broken_link(path: str) -> Problem:
    return Problem(Location(path), "this link leads nowhere", "mend it or remove it")


def is_private(parts: Sequence[str]) -> bool:
    """Credentials live in such places (.git/config, .env). Kubernetes' own `..data` folders are not among them."""
    return any(part.startswith(".") and not part.startswith("..") for part in parts)
