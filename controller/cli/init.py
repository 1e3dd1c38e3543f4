"""`toolsync init`, which starts a project and writes the CI files for `--ci`."""

import json
import os
import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from enum import StrEnum
from importlib.resources import files
from pathlib import Path
from typing import Annotated

import typer

from controller.cli import options
from controller.cli.output import say
from controller.documents.files import MemoryTree
from controller.manifests.config import choose_environment, load_config
from controller.manifests.schemas import manifest_schema
from controller.model.desired import CONFIG_FILE, MANIFEST_FOLDER, Config, Environment
from controller.model.errors import SetupError, SourceError
from controller.platforms import DEFAULT_PLATFORM, platform_named
from controller.platforms.base import Platform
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


def init(
    directory: options.Directory = options.HERE,
    target: Annotated[
        str | None, typer.Option(metavar="PLATFORM", help="The platform, as in toolsync.yaml. The default is atoms.")
    ] = None,
    empty: Annotated[bool, typer.Option("--empty", help="Leave out the example, as before a pull.")] = False,
    ci: Annotated[Host | None, typer.Option(case_sensitive=False, help="Also write pipelines for this host.")] = None,
    source: Annotated[
        str | None, typer.Option(metavar="GIT_URL", help="With --ci: where the jobs install toolsync from, [@REF].")
    ] = None,
    env: Annotated[
        str | None, typer.Option("--env", "-e", metavar="NAME", help="With --ci: the environment to deploy.")
    ] = None,
    branch: Annotated[str, typer.Option(metavar="NAME", help="With --ci: the branch that is deployed.")] = "main",
) -> None:
    """Start a project. Overwrites nothing."""
    if not ci and (source, env, branch) != (None, None, "main"):
        raise SetupError("--source, --env and --branch go with --ci")
    platform = platform_named(DEFAULT_PLATFORM if target is None else target.strip().lower())
    is_new = not os.path.lexists(directory / CONFIG_FILE)
    config_text = _config_text(platform)
    pipeline = None
    if ci or target:
        config = load_config(MemoryTree({CONFIG_FILE: config_text.encode()}) if is_new else Directory(directory))
        if target:
            config = _only_on(platform, config, env)
        if ci:
            pipeline = Pipeline.of(ci, directory, deployed_environment(config, env), branch, source)
    contents = {
        CONFIG_FILE: config_text,
        "toolsync.schema.json": json.dumps(manifest_schema(), indent=2) + "\n",
        ".vscode/settings.json": template("vscode-settings.json"),
    }
    folder = directory / MANIFEST_FOLDER
    if not (os.path.lexists(folder) and any(folder.glob("*"))):
        # The example names the sandbox environment, so it fits only the configuration that comes with it.
        example = (_example(platform) if is_new and not empty else {}) or {".gitkeep": ""}
        contents |= {f"{MANIFEST_FOLDER}/{name}": content for name, content in example.items()}
    root = Path(os.path.realpath(directory))
    wanted = {root / path: content for path, content in contents.items()}
    for path, content in (wanted | (pipeline.files(template) if pipeline else {})).items():
        if _create(path, content):
            say(f"created {os.path.relpath(path, root)}")
        else:
            say(f"kept    {os.path.relpath(path, root)}, which exists already", "dim")
    say("")
    if platform.stand_in:
        say("Try it:                    toolsync apply")
    if is_new and platform.needs_account_id:
        say(f"Name your account:         set {platform.account_setting} in {CONFIG_FILE}")
    say("Adopt an existing account: toolsync pull --env production")
    if pipeline:
        say("")
        say(f"Before the pipeline can deploy {pipeline.branch} to {pipeline.environment.name}:")
        for step in pipeline.next_steps():
            say(f"- {step}")
        if pipeline.host is Host.GITLAB:
            for line in ["", *_MERGE_CHECKS.format(entry=_GITLAB_ENTRY, branch=pipeline.branch).split("\n")]:
                say(line)


def template(name: str) -> str:
    return (files("controller.cli") / "templates" / name).read_text(encoding="utf-8")


def _config_text(platform: Platform) -> str:
    note = f": {platform.rate_note}" if platform.rate_note else ""
    settings = f"rateLimit: {platform.rate_limit:g} # requests a second{note}"
    if platform.needs_account_id:
        settings = f"{platform.account_setting}: replace-me # with yours\n{settings}"
    values = {"TARGET": platform.name, "KEY": Environment(platform).api_key_variable, "SETTINGS": settings}
    sandbox = _fill(template("toolsync-sandbox.in"), values) if platform.stand_in else "environments:\n"
    return f"version: 1\n{sandbox}{_fill(template('toolsync-production.in'), values)}"


def _example(platform: Platform) -> dict[str, str]:
    """Return the files of an example that applies to the platform's sandbox, if it has both."""
    if not (platform.example_type and platform.stand_in):
        return {}
    tool = template(f"example-{platform.example_type}.yaml")
    if not (platform.writes_agents and platform.writes_prompts):
        return {"example.yaml": tool}
    return {"example.yaml": f"{tool}---\n{template('example-agent.yaml')}", "example.md": template("example.md")}


def _only_on(platform: Platform, config: Config, chosen: str | None) -> Config:
    """Return the configuration with only this platform's environments, so that `--target` is never ignored."""
    kept = {name: each for name, each in config.environments.items() if each.platform is platform}
    if not kept:
        raise SetupError(f"{CONFIG_FILE} exists, and init keeps it; add an environment with 'target: {platform.name}'")
    if chosen in config.environments.keys() - kept.keys():
        raise SetupError(f"the environment '{chosen}' is not on {platform.title}; leave out --target or --env")
    default = config.default_environment
    return replace(config, environments=kept, default_environment=default if default in kept else None)


def _create(path: Path, content: str) -> bool:
    if os.path.lexists(path):
        return False
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("x", encoding="utf-8") as file:
            file.write(content)
    except OSError as error:
        raise SetupError(f"cannot create {path} ({error.strerror})") from None
    return True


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
        """Return a name that keeps this pipeline's files, jobs and comments apart from others in the repository."""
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
        files = {self.repository / self.path: _fill(template(f"{self.host}.yml"), values)}
        if self.host is Host.GITLAB:
            files[self.repository / _GITLAB_ENTRY] = f"include:\n  - local: /{self.path}\n"
        return files

    def next_steps(self) -> list[str]:
        """Return what the user has left to set up. Call it after the files are written."""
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
    """Return the environment that the pipeline deploys. The default one is passed over if it is a sandbox."""
    real = [each.name for each in config.environments.values() if not each.sandbox]
    if name is None and len(real) > 1 and config.default_environment not in real:
        raise SetupError(f"say which environment the pipeline deploys, with --env: {', '.join(real)}")
    environment = choose_environment(config, real[0] if name is None and len(real) == 1 else name)
    if environment.sandbox:
        raise SetupError(f"'{environment.name}' is a sandbox, which a CI job would forget; name a real one with --env")
    return environment


def _git_url(source: str) -> str:
    """Return `--source` as a Git URL. No error repeats it, because it may hold a token."""
    url = re.sub(rf"^({_SSH_USER}[A-Za-z0-9.-]+):/?", r"ssh://\1/", source.strip().removeprefix("git+"))
    if re.match(r"https?://[^/]*@|\w+://[^/]*:[^/]*@|.*\?", url):
        raise SetupError("--source would be committed, so it must hold no credential or query; use the plain URL")
    if not re.fullmatch(rf"(https://{_HOST}|ssh://({_SSH_USER})?{_HOST}|file://){_PATH_AND_REF}", url):
        raise SetupError("--source takes an https, ssh or file URL, such as https://example.com/you/toolsync.git@v1")
    return f"git+{url}"


def _fill(text: str, values: dict[str, str]) -> str:
    """Fill each __SLOT__ at its own indent. It takes one pass, so a value that looks like a slot stays as it is."""
    return re.sub(r"( *)__([A-Z]+)__", lambda slot: slot[1] + values[slot[2]].replace("\n", f"\n{slot[1]}"), text)


def _mentions(file: Path, text: str) -> bool:
    try:
        return text.encode() in file.read_bytes()
    except OSError:
        return False
