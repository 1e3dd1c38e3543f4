"""toolsync init"""

import json
import os
from importlib.resources import files
from pathlib import Path
from typing import Annotated

import typer

from controller.cli import options
from controller.cli.output import say
from controller.cli.pipelines import Host, Pipeline, deployed_environment
from controller.manifests.config import load_config
from controller.manifests.editor_schema import manifest_schema
from controller.model.config import Config
from controller.model.errors import SetupError
from controller.model.source import CONFIG_FILE, MANIFEST_FOLDER
from controller.sources.directory import Directory


def init(
    directory: options.Directory = options.HERE,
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
    pipeline = None
    if ci:
        pipeline = Pipeline.of(ci, directory, deployed_environment(_config(directory), env), branch, source)
    contents = {
        CONFIG_FILE: template("toolsync.yaml"),
        "toolsync.schema.json": json.dumps(manifest_schema(), indent=2) + "\n",
        ".vscode/settings.json": template("vscode-settings.json"),
    }
    # The example names the sandbox environment, so it fits only the configuration that comes with it.
    with_example = not (empty or os.path.lexists(directory / CONFIG_FILE))
    folder = directory / MANIFEST_FOLDER
    if not (os.path.lexists(folder) and any(folder.glob("*"))):
        name, content = ("example.yaml", template("example.yaml")) if with_example else (".gitkeep", "")
        contents[f"{MANIFEST_FOLDER}/{name}"] = content
    root = Path(os.path.realpath(directory))
    wanted = {root / path: content for path, content in contents.items()}
    for path, content in (wanted | (pipeline.files(template) if pipeline else {})).items():
        if _create(path, content):
            say(f"created {os.path.relpath(path, root)}")
        else:
            say(f"kept    {os.path.relpath(path, root)}, which exists already", "dim")
    say("")
    say("Try it:                    toolsync apply")
    say("Adopt an existing account: toolsync pull --env production")
    if pipeline:
        say("")
        say(f"Before the pipeline can deploy {pipeline.branch} to {pipeline.environment.name}:")
        for step in pipeline.next_steps():
            say(f"- {step}")


def template(name: str) -> str:
    return (files("controller.cli") / "templates" / name).read_text(encoding="utf-8")


def _config(directory: Path) -> Config:
    """The configuration that the project will have, read before anything is written."""
    exists = os.path.lexists(directory / CONFIG_FILE)
    return load_config(Directory(directory if exists else Path(__file__).with_name("templates")))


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
