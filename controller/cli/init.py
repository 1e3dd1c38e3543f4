"""`toolsync init`, which starts a project and writes the CI files for `--ci`."""

import json
import os
from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer

from controller.cli import options
from controller.cli.output import say
from controller.cli.pipelines import Host, Pipeline, deployed_environment, promoted_environments, rendered, template
from controller.documents.files import MemoryTree
from controller.documents.misnamed import refuse_misnamed_config
from controller.manifests.config import load_config
from controller.manifests.schemas import manifest_schema
from controller.model.desired import CONFIG_FILE, MANIFEST_FOLDER
from controller.model.environment import Config, Environment
from controller.model.errors import SetupError
from controller.platforms import DEFAULT_PLATFORM, platform_named
from controller.platforms.base import Platform
from controller.sources.directory import Directory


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
    promote: Annotated[
        str | None,
        typer.Option(metavar="ENV,ENV", help="With --ci: deploy these in order, each after the first on approval."),
    ] = None,
    keep_backups: Annotated[
        bool, typer.Option("--keep-backups", help="With --ci: keep backups, which hold credentials, as an artifact.")
    ] = False,
) -> None:
    """Start a project. Overwrites nothing."""
    if not ci and (source, env, branch, promote, keep_backups) != (None, None, "main", None, False):
        raise SetupError("--source, --env, --branch, --promote and --keep-backups go with --ci")
    if env is not None and promote is not None:
        raise SetupError("--promote names the environments, so leave out --env")
    platform = platform_named(DEFAULT_PLATFORM if target is None else target.strip().lower())
    is_new = not os.path.lexists(directory / CONFIG_FILE)
    refuse_misnamed_config(Directory(directory), has_config=not is_new)
    config_text = rendered(CONFIG_FILE, platform=platform, key=Environment(platform).api_key_variable)
    pipeline, ci_files = None, {}
    if ci or target:
        config = load_config(MemoryTree({CONFIG_FILE: config_text.encode()}) if is_new else Directory(directory))
        eligible = _only_on(platform, config, env) if target else config
        if ci:
            chosen = (
                [deployed_environment(eligible, env)] if promote is None else promoted_environments(config, promote)
            )
            if foreign := [each.name for each in chosen if each.name not in eligible.environments]:
                raise SetupError(f"the environment '{foreign[0]}' is not on {platform.title}; leave out --target")
            pipeline = Pipeline.of(
                ci, directory, config, chosen, branch=branch, source=source, keeps_backups=keep_backups
            )
            ci_files = pipeline.files()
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
    for path, content in (wanted | ci_files).items():
        if _create(path, content):
            say(f"created {os.path.relpath(path, root)}")
        else:
            say(f"kept    {os.path.relpath(path, root)}, which exists already", "dim")
    _ignore_saved_plan(root / ".gitignore")
    say("")
    if platform.stand_in:
        say("Try it:                    toolsync apply")
    if is_new and platform.needs_account_id:
        say(f"Name your account:         set {platform.account_setting} in {CONFIG_FILE}")
    say("Adopt an existing account: toolsync pull --env production")
    if pipeline:
        say("")
        targets = ", then ".join(each.name for each in pipeline.environments)
        say(f"Before the pipeline can deploy {pipeline.branch} to {targets}:")
        for step in pipeline.next_steps():
            say(f"- {step}")
        if pipeline.host is Host.GITLAB:
            for line in ["", *pipeline.merge_checks().split("\n")]:
                say(line)


def _example(platform: Platform) -> dict[str, str]:
    """Return the files of an example that applies to the platform's sandbox, if it has both."""
    if not (platform.example_type and platform.stand_in):
        return {}
    tool = template(f"example-{platform.example_type}.yaml")
    if not (platform.writes_agents and platform.writes_prompts):
        return {"example.yaml": tool}
    agent = template("example-agent.yaml")
    if platform.example_settings:
        agent += f"{platform.name}: # the vendor's own settings\n  {platform.example_settings}\n"
    return {"example.yaml": f"{tool}---\n{agent}", "example.md": template("example.md")}


def _only_on(platform: Platform, config: Config, chosen: str | None) -> Config:
    """Return the configuration with only this platform's environments, so that `--target` is never ignored."""
    kept = {name: each for name, each in config.environments.items() if each.platform is platform}
    if not kept:
        raise SetupError(f"{CONFIG_FILE} exists, and init keeps it; add an environment with 'target: {platform.name}'")
    if chosen in config.environments.keys() - kept.keys():
        raise SetupError(f"the environment '{chosen}' is not on {platform.title}; leave out --target or --env")
    default = config.default_environment
    return replace(config, environments=kept, default_environment=default if default in kept else None)


def _ignore_saved_plan(gitignore: Path) -> None:
    """Have Git ignore the plan that the manual's commands save, and keep any rules that the file has."""
    rule = "/plan.json"  # anchored, because a manifest may have that name too
    if _create(gitignore, f"{rule}\n"):
        say("created .gitignore")
        return
    try:
        # Git reads no .gitignore that is a link, or that is in UTF-16.
        if gitignore.is_symlink() or b"\0" in (rules := gitignore.read_bytes()):
            say(f"kept    .gitignore, which Git cannot read; mend it, and add {rule}")
        elif not any(line.strip().lstrip(b"!*/") == b"plan.json" for line in rules.splitlines()):
            newline = b"\r\n" if b"\r\n" in rules else b"\n"
            with gitignore.open("ab") as file:
                file.write((newline if rules and not rules.endswith(b"\n") else b"") + rule.encode() + newline)
            say(f"added   {rule} to .gitignore")
    except OSError as error:
        say(f"kept    .gitignore ({error.strerror}); add {rule} to it")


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
