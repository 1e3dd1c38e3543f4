"""The CI files that `toolsync init --ci` writes, and what the user must set up for them."""

import os
import re
from collections import Counter
from collections.abc import Iterable, Mapping
from enum import StrEnum
from importlib.resources import files
from pathlib import Path

import jinja2

from controller.manifests.config import choose_environment
from controller.manifests.needs import Needs, needs_of
from controller.model.desired import shell_name
from controller.model.environment import Config, Environment
from controller.model.errors import SetupError, SourceError
from controller.model.frozen import frozen
from controller.sources.directory import Directory
from controller.sources.git import git

_GITLAB_ENTRY = ".gitlab-ci.yml"

# The deployed branch has its own rule, or a merge request from it would stop its deploys.
_MERGE_CHECKS = """\
toolsync's jobs create a merge request pipeline, and GitLab takes that as the merge check.
Your other jobs may run only in branch pipelines, so a merge request could pass while they fail.
Put this in {entry}, and check that jobs with their own `rules` or `only` run for merge requests:

workflow:
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event"
    - if: $CI_COMMIT_BRANCH == "{branch}"
    - if: $CI_COMMIT_BRANCH && $CI_OPEN_MERGE_REQUESTS && $CI_PIPELINE_SOURCE == "push"
      when: never
    - when: always"""

_PLAIN_PATH = r"[A-Za-z0-9_.][A-Za-z0-9_./-]*"

_HOST = r"[A-Za-z0-9][A-Za-z0-9.-]*(:[0-9]+)?"

_SSH_USER = r"[A-Za-z0-9_][A-Za-z0-9_.-]*@"

_PATH_AND_REF = r"/[A-Za-z0-9_.~%+/-]+(@[A-Za-z0-9_][A-Za-z0-9_.+/-]*)?"


class Host(StrEnum):
    GITHUB = "github"
    GITLAB = "gitlab"


_BACKUP_LIMITS = {
    Host.GITHUB: "For a day, whoever can read the repository can: GitHub has no narrower setting. "
    "A public repository keeps none.",
    Host.GITLAB: "Maintainers can, and so can other jobs' tokens. They expire after a day, "
    "except the newest while the project keeps its latest artifacts.",
}


@frozen()
class Pipeline:
    host: Host
    repository: Path
    folder: str
    environments: list[Environment]  # in the order of promotion
    branch: str
    source: str | None
    keeps_backups: bool
    needs: Mapping[str, Needs]  # of each of the project's environments
    default_environment: str | None

    def __post_init__(self) -> None:
        if not re.fullmatch(_PLAIN_PATH, self.folder):
            raise SetupError(
                f"a pipeline cannot name the folder '{self.folder}'; use letters, digits, _, . and - in it"
            )
        if not re.fullmatch(_PLAIN_PATH, self.branch) or re.search(r"\.\.|//|(^|/)\.|[./]$|\.lock$", self.branch):
            raise SetupError("--branch takes a branch's name, of letters, digits, _, ., - and /")
        for environment in self.environments:
            seen: dict[str, str] = {}
            for name in self.needs[environment.name].stand_ins:
                if (other := seen.setdefault(shell_name(name).upper(), name)) != name:
                    raise SetupError(f"a CI host cannot tell the variables '{other}' and '{name}' apart; rename one")

    @classmethod
    def of(
        cls,
        host: Host,
        project: Path,
        config: Config,
        environments: list[Environment],
        *,
        branch: str,
        source: str | None,
        keeps_backups: bool,
    ) -> "Pipeline":
        project = Path(os.path.realpath(project))
        repository = next((each for each in (project, *project.parents) if os.path.lexists(each / ".git")), project)
        folder = project.relative_to(repository).as_posix()
        url = None if source is None else _git_url(source)
        needs = {name: needs_of(Directory(project), config, each) for name, each in config.environments.items()}
        default = config.default_environment or (environments[0].name if len(needs) == 1 else None)
        return cls(host, repository, folder, environments, branch, url, keeps_backups, needs, default)

    @property
    def name(self) -> str:
        """Return a name that keeps this pipeline's files, jobs and comments apart from others in the repository."""
        return self.prefix + "-".join(each.name for each in self.environments)

    @property
    def path(self) -> str:
        return f"{'.github/workflows' if self.host is Host.GITHUB else '.gitlab'}/toolsync-{self.name}.yml"

    @property
    def prefix(self) -> str:
        return "" if self.folder == "." else f"{self.folder.replace('/', '-')}-"

    @property
    def promotes(self) -> bool:
        return len(self.environments) > 1

    @property
    def apply_jobs(self) -> list[str]:
        """The name of each environment's job."""
        names = [each.name for each in self.environments]
        if self.host is Host.GITLAB:
            return [f"toolsync apply {self.name}" + (f" to {name}" if self.promotes else "") for name in names]
        ids = (name if re.fullmatch(r"[A-Za-z0-9_-]+", name) else number for number, name in enumerate(names, 1))
        return [f"apply-{each}" for each in ids] if self.promotes else ["apply"]

    @property
    def every_variable(self) -> list[str]:
        return sorted({shell_name(name) for each in self.needs.values() for name in each.stand_ins})

    def files(self) -> dict[Path, str]:
        files = {self.repository / self.path: rendered(f"{self.host}.yml", pipeline=self)}
        if self.host is Host.GITLAB:
            files[self.repository / _GITLAB_ENTRY] = f"include:\n  - local: /{self.path}\n"
        return files

    def state_folder(self, name: str, environment: Environment) -> str:
        return Path(self.folder, ".toolsync", name, environment.name).as_posix()

    def command(self, environment: Environment) -> str:
        # An unset variable reaches a job as empty text, which must not be deployed.
        return _toolsync(dict.fromkeys(self.needs[environment.name].stand_ins, "?set this CI variable"))

    def runs_tests(self, environment: Environment) -> bool:
        """Tell whether the agents' tests must pass in this environment before a commit is promoted from it."""
        return environment is not self.environments[-1] and self.needs[environment.name].has_tests

    def checks(self, command: str, folder_variable: str) -> str:
        """Return the lines that run `validate` or `test`, with a stand-in for each value that the job is not given."""

        def line(names: Iterable[str], option: str = "") -> str:
            defaults = {name: f"-{text}" for each in names for name, text in self.needs[each].stand_ins.items()}
            return f'{_toolsync(defaults)} {command} -C "${folder_variable}"{option}'

        if not self.promotes and command == "validate":
            return line(self.needs)
        if not self.promotes and self.default_environment:
            return line([self.default_environment])
        return "\n".join(line([each.name], f' --env "{each.name}"') for each in self.environments)

    def secrets(self, environment: Environment) -> list[str]:
        return self.needs[environment.name].secrets

    def variables(self, environment: Environment) -> list[str]:
        return [shell_name(name) for name in self.needs[environment.name].stand_ins]

    def gitlab_variables(self) -> list[str]:
        first, *later = self.environments
        # A wildcard could also match the next environment, as prod* does production.
        scope = f"scopes {first.name} and {first.name}/plan" if later else f"scope {first.name}*"
        lines = [
            f"{', '.join([first.api_key_variable, *self.variables(first)])}: masked, with the environment {scope}",
            f"TOOLSYNC_GITLAB_TOKEN: masked, with the scope {first.name}/plan; an access token with Reporter and `api`",
        ]
        for each in self.environments:
            own = [each.api_key_variable, *self.variables(each)] if each in later else []
            if names := own + self.secrets(each):
                lines.append(f"{', '.join(names)}: masked and protected, with the scope {each.name}")
        return lines

    def next_steps(self) -> list[str]:
        """Return what the user has left to set up. Call it after the files are written."""
        steps = self._github_steps() if self.host is Host.GITHUB else self._gitlab_steps()
        if not all(self.needs[each.name].complete for each in self.environments):
            steps.append("Fix what `toolsync validate` reports: until then, secrets and variables may be missing here.")
        if any(map(self.runs_tests, self.environments)) and not _mentions(self.repository / self.path, "test --remote"):
            steps.append(f"Remove {self.path} and run init again, so that agents' tests run before a promotion.")
        if self.keeps_backups:
            steps.append(f"Mind who can download the backups, which hold credentials. {_BACKUP_LIMITS[self.host]}")
        if self._lacks_branch():
            steps.append(f"Create the branch {self.branch}, or remove {self.path} and run init again with --branch.")
        if not self.source:
            steps.append("Set the CI variable TOOLSYNC_SOURCE to the Git URL of toolsync; the jobs fail without it.")
        return steps

    def _github_steps(self) -> list[str]:
        steps = []
        for each in self.environments:
            if each is not self.environments[0]:
                steps.append(
                    f"Give the GitHub environment {each.name} required reviewers, and limit it to {self.branch}. "
                    "Without reviewers, GitHub deploys it unapproved."
                )
            place = f"to the GitHub environment {each.name}" if self.promotes else "to the repository"
            secrets, variables = [each.api_key_variable, *self.secrets(each)], self.variables(each)
            steps.append(f"Add {place} the secret{'s' * (len(secrets) > 1)} {', '.join(secrets)}.")
            if variables:
                steps.append(
                    f"Add {place}, as a secret if it is a credential, else as a variable: {', '.join(variables)}."
                )
            if absent := [
                name for name in secrets + variables if not _mentions(self.repository / self.path, f"{name}:")
            ]:
                steps.append(f"Remove {self.path} and run init again, or edit it to pass {', '.join(absent)}.")
        return steps

    def _gitlab_steps(self) -> list[str]:
        steps = [f"Under CI/CD variables, add {line}." for line in self.gitlab_variables()]
        steps += [
            f"Protect the environment {each.name}, or anyone who can merge to {self.branch} can start its job."
            for each in self.environments[1:]
        ]
        steps.append(
            f"Add a pipeline schedule for {self.branch}, to reconcile {self.environments[0].name} between pushes."
        )
        if not _mentions(self.repository / _GITLAB_ENTRY, self.path):
            steps.append(f"Add `- local: /{self.path}` under `include:` in {_GITLAB_ENTRY}.")
        return steps

    def merge_checks(self) -> str:
        return _MERGE_CHECKS.format(entry=_GITLAB_ENTRY, branch=self.branch)

    def _lacks_branch(self) -> bool:
        try:
            listing = git(self.repository, "for-each-ref", "--format=%(refname)", "refs/heads", "refs/remotes")
        except SourceError:
            return False
        return bool(listing) and f"/{self.branch}\n".encode() not in listing


def _toolsync(when_empty: Mapping[str, str]) -> str:
    """Return the shell words that start toolsync with these variables, each with its ${…:?error} or ${…:-default}."""
    given = [f'"TOOLSYNC_VAR_{name}=${{{shell_name(name)}:{then}}}"' for name, then in when_empty.items()]
    return " ".join(["env", *given, "toolsync"] if given else ["toolsync"])


def deployed_environment(config: Config, name: str | None) -> Environment:
    """Return the environment that the pipeline deploys. The default one is passed over if it is a sandbox."""
    real = [each.name for each in config.environments.values() if not each.sandbox]
    if name is None and len(real) > 1 and config.default_environment not in real:
        raise SetupError(f"say which environment the pipeline deploys, with --env: {', '.join(real)}")
    environment = choose_environment(config, real[0] if name is None and len(real) == 1 else name)
    return _real(environment, "--env")


def promoted_environments(config: Config, listed: str) -> list[Environment]:
    """Return the environments that `--promote` lists, in its order."""
    names = [name.strip() for name in listed.split(",")]
    if len(names) < 2 or not all(names):
        raise SetupError("--promote takes two or more environments in order, such as staging,production")
    environments = [_real(choose_environment(config, name), "--promote") for name in names]
    # Both hosts would take names that differ only in case for one environment.
    if repeated := [name for name, count in Counter(map(str.lower, names)).items() if count > 1]:
        raise SetupError(f"--promote names '{repeated[0]}' more than once; list each environment once")
    return environments


def _real(environment: Environment, option: str) -> Environment:
    if environment.sandbox:
        cause = f"'{environment.name}' is a sandbox, which a CI job would forget"
        raise SetupError(f"{cause}; name a real one with {option}")
    return environment


def _git_url(source: str) -> str:
    """Return `--source` as a Git URL. No error repeats it, because it may hold a token."""
    url = re.sub(rf"^({_SSH_USER}[A-Za-z0-9.-]+):/?", r"ssh://\1/", source.strip().removeprefix("git+"))
    if re.match(r"https?://[^/]*@|\w+://[^/]*:[^/]*@|.*\?", url):
        raise SetupError("--source would be committed, so it must hold no credential or query; use the plain URL")
    if not re.fullmatch(rf"(https://{_HOST}|ssh://({_SSH_USER})?{_HOST}|file://){_PATH_AND_REF}", url):
        raise SetupError("--source takes an https, ssh or file URL, such as https://example.com/you/toolsync.git@v1")
    return f"git+{url}"


def template(name: str) -> str:
    return (files("controller.cli") / "templates" / name).read_text(encoding="utf-8")


def rendered(name: str, **values: object) -> str:
    """Render a template. Jinja's usual braces are GitHub's too, so square brackets take their place."""
    jinja = jinja2.Environment(
        variable_start_string="[[",
        variable_end_string="]]",
        block_start_string="[%",
        block_end_string="%]",
        trim_blocks=True,
        keep_trailing_newline=True,
        undefined=jinja2.StrictUndefined,
    )
    return jinja.from_string(template(f"{name}.jinja")).render(values, script=lambda each: template(each).strip())


def _mentions(file: Path, text: str) -> bool:
    try:
        return text.encode() in file.read_bytes()
    except OSError:
        return False
