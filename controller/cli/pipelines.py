"""The CI files that `init --ci` writes.

Every value is checked against a narrow alphabet, because it lands in YAML, shell, Python and the CI's own
expressions, and no one way of quoting serves them all.
"""

import os
import re
from collections.abc import Callable
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path

from controller.manifests.config import choose_environment
from controller.model.config import Config, Environment
from controller.model.errors import SetupError, SourceError
from controller.sources.git import git

_GITLAB_ENTRY = ".gitlab-ci.yml"
_PLAIN_PATH = r"[A-Za-z0-9_.][A-Za-z0-9_./-]*"
_HOST = r"[A-Za-z0-9][A-Za-z0-9.-]*(:[0-9]+)?"
_SSH_USER = r"[A-Za-z0-9_][A-Za-z0-9_.-]*@"
_PATH_AND_REF = r"/[A-Za-z0-9_.~%+/-]+(@[A-Za-z0-9_][A-Za-z0-9_.+/-]*)?"


class Host(StrEnum):
    GITHUB = "github"
    GITLAB = "gitlab"


@dataclass(frozen=True)
class Pipeline:
    host: Host
    repository: Path
    folder: str
    environment: Environment
    branch: str
    source: str | None

    @classmethod
    def of(cls, host: Host, project: Path, environment: Environment, branch: str, source: str | None) -> "Pipeline":
        project = Path(os.path.realpath(project))
        repository = next((each for each in (project, *project.parents) if os.path.lexists(each / ".git")), project)
        folder = project.relative_to(repository).as_posix()
        if not re.fullmatch(_PLAIN_PATH, folder):
            raise SetupError(f"a pipeline cannot name the folder '{folder}'; use letters, digits, _, . and - in it")
        if not re.fullmatch(_PLAIN_PATH, branch) or re.search(r"\.\.|//|(^|/)\.|[./]$|\.lock$", branch):
            raise SetupError("--branch takes a branch's name, of letters, digits, _, ., - and /")
        return cls(host, repository, folder, environment, branch, None if source is None else _git_url(source))

    @property
    def name(self) -> str:
        """Keeps the files, jobs and comments of several projects and environments in one repository apart."""
        prefix = "" if self.folder == "." else f"{self.folder.replace('/', '-')}-"
        return prefix + self.environment.name

    @property
    def path(self) -> str:
        return f"{'.github/workflows' if self.host is Host.GITHUB else '.gitlab'}/toolsync-{self.name}.yml"

    def files(self, template: Callable[[str], str]) -> dict[Path, str]:
        unset_source = "${{ vars.TOOLSYNC_SOURCE }}" if self.host is Host.GITHUB else ""
        values = {
            "NAME": self.name,
            "FOLDER": self.folder,
            "ENVIRONMENT": self.environment.name,
            "KEY": self.environment.api_key_variable,
            "BRANCH": self.branch,
            "SOURCE": self.source or unset_source,
            "INSTALL": template("install.sh").strip(),
        }
        # In one pass, so that a value which looks like a slot stays as it is.
        text = re.sub(r"( *)__([A-Z]+)__", lambda slot: _fill(slot[1], values[slot[2]]), template(f"{self.host}.yml"))
        files = {self.repository / self.path: text}
        if self.host is Host.GITLAB:
            files[self.repository / _GITLAB_ENTRY] = f"include:\n  - local: /{self.path}\n"
        return files

    def next_steps(self) -> list[str]:
        """Call it once the files are written."""
        key = self.environment.api_key_variable
        if self.host is Host.GITHUB:
            steps = [f"Add the repository secret {key}."]
        else:
            steps = [
                f"Add the CI/CD variables {key} and TOOLSYNC_GITLAB_TOKEN, as the top of {self.path} says.",
                f"Add a pipeline schedule for {self.branch}, to reconcile between pushes.",
            ]
            if not _mentions(self.repository / _GITLAB_ENTRY, self.path):
                steps.append(f"Add `- local: /{self.path}` under `include:` in {_GITLAB_ENTRY}.")
        if self._lacks_branch():
            steps.append(f"Create the branch {self.branch}, or remove {self.path} and run init again with --branch.")
        if not self.source:
            steps.append("Set the CI variable TOOLSYNC_SOURCE to the Git URL of toolsync; the jobs fail without it.")
        return steps

    def _lacks_branch(self) -> bool:
        try:
            listing = git(self.repository, "for-each-ref", "--format=%(refname)", "refs/heads", "refs/remotes")
        except SourceError:
            return False
        return bool(listing) and f"/{self.branch}\n".encode() not in listing


def deployed_environment(config: Config, name: str | None) -> Environment:
    """A new project's default is the sandbox, so the default counts only if it is real."""
    real = [each.name for each in config.environments.values() if not each.sandbox]
    if name is None and len(real) > 1 and config.default_environment not in real:
        raise SetupError(f"say which environment the pipeline deploys, with --env: {', '.join(real)}")
    environment = choose_environment(config, real[0] if name is None and len(real) == 1 else name)
    if environment.sandbox:
        raise SetupError(f"'{environment.name}' is a sandbox, which a CI job would forget; name a real one with --env")
    return environment


def _git_url(source: str) -> str:
    """No message repeats the URL, which may hold a token."""
    url = re.sub(rf"^({_SSH_USER}[A-Za-z0-9.-]+):/?", r"ssh://\1/", source.strip().removeprefix("git+"))
    if re.match(r"https?://[^/]*@|\w+://[^/]*:[^/]*@|.*\?", url):
        raise SetupError("--source would be committed, so it must hold no credential or query; use the plain URL")
    if not re.fullmatch(rf"(https://{_HOST}|ssh://({_SSH_USER})?{_HOST}|file://){_PATH_AND_REF}", url):
        raise SetupError("--source takes an https, ssh or file URL, such as https://example.com/you/toolsync.git@v1")
    return f"git+{url}"


def _fill(indent: str, value: str) -> str:
    return indent + value.replace("\n", f"\n{indent}")


def _mentions(file: Path, text: str) -> bool:
    try:
        return text.encode() in file.read_bytes()
    except OSError:
        return False
