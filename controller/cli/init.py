"""toolsync init"""

import json
import os
from importlib.resources import files
from pathlib import Path
from typing import Annotated

import typer

from controller.cli import options
from controller.cli.output import say
from controller.manifests.editor_schema import manifest_schema
from controller.model.errors import SetupError
from controller.model.source import CONFIG_FILE, MANIFEST_FOLDER


def init(
    directory: options.Directory = options.HERE,
    empty: Annotated[bool, typer.Option("--empty", help="Leave out the example, as before a pull.")] = False,
) -> None:
    """Start a project. Overwrites nothing."""
    contents = {
        CONFIG_FILE: template("toolsync.yaml"),
        "toolsync.schema.json": json.dumps(manifest_schema(), indent=2) + "\n",
        ".vscode/settings.json": template("vscode-settings.json"),
    }
    # The example names the sandbox environment, so it fits only the configuration that comes with it.
    with_example = not (empty or os.path.lexists(directory / CONFIG_FILE))
    if not any((directory / MANIFEST_FOLDER).glob("*")):
        name, content = ("example.yaml", template("example.yaml")) if with_example else (".gitkeep", "")
        contents[f"{MANIFEST_FOLDER}/{name}"] = content
    for path, content in contents.items():
        if _create(directory / path, content):
            say(f"created {path}")
        else:
            say(f"kept    {path}, which exists already", "dim")
    say("")
    say("Try it:                    toolsync apply")
    say("Adopt an existing account: toolsync pull --env production")


def template(name: str) -> str:
    return (files("controller.cli") / "templates" / name).read_text(encoding="utf-8")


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
