"""toolsync export"""

from collections import Counter
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from controller.cli import options
from controller.cli.output import say, tell
from controller.cli.project import Project
from controller.model.desired import Desired, Tool
from controller.model.errors import SetupError
from controller.model.wording import count, some
from controller.planning.code_advice import not_carried_over
from controller.planning.merge import intended
from controller.planning.redaction import catalogue_entries
from controller.reports.catalogue import catalogue
from controller.targets.kore.tool_file import path_of, write_tool


class ExportFormat(StrEnum):
    KORE = "kore"
    MARKDOWN = "markdown"


def export(
    export_format: Annotated[
        ExportFormat,
        typer.Option("--format", case_sensitive=False, help="kore: a tool file per code tool. markdown: a catalogue."),
    ],
    out: Annotated[Path, typer.Option(metavar="DIR", help="Where to write.")],
    directory: options.Directory = options.HERE,
    env: options.Env = None,
    var: options.Variables = None,
) -> None:
    """Write the manifests in another form, offline."""
    project = Project.open(directory, var)
    environment = project.environment(env)
    desired = project.load(environment)
    if export_format is ExportFormat.KORE:
        files = _tool_files(desired)
    else:
        files = {"tools.md": catalogue(environment.name, catalogue_entries(desired))}
    for name, text in files.items():
        _write(out, name, text)
        say(f"wrote {out / name}")
    say(f"Exported {count(len(files), 'file')}.", "bold")


def _tool_files(desired: Desired) -> dict[str, str]:
    tools: list[Tool] = [tool for tool in desired.every_tool if tool.type == "code_tool"]
    spellings = Counter(tool.name.lower() for tool in tools)
    if clashes := [tool.name for tool in tools if spellings[tool.name.lower()] > 1]:
        raise SetupError(f"{some(clashes)} would share a file where letter case is ignored; rename one")
    # Kore.ai's Git sync would put the placeholder in place of the real code.
    if partial := [tool.name for tool in tools if tool.ignore]:
        raise SetupError(f"the manifests of {some(partial)} use 'ignore', so they do not hold the whole tool")
    for advice in not_carried_over(tools):
        tell(f"{advice.message} [{advice.code}]", "warning", "yellow")
    return {path_of(tool.name): write_tool(intended(tool, None)) for tool in tools}


def _write(out: Path, name: str, text: str) -> None:
    path = out / name
    try:
        if any(each.is_symlink() for each in (path, path.parent) if each != out):
            raise SetupError(f"{path} goes through a link; remove the link")
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text, encoding="utf-8", newline="\n")
    except OSError as error:
        raise SetupError(f"cannot write {path} ({error.strerror})") from None
