"""The commands that read only the project's files: toolsync validate, export and schema."""

import json
from collections import Counter
from dataclasses import replace
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from controller.cli import options
from controller.cli.options import assigned
from controller.cli.output import say, show, tell, tell_problems, warn_of_idle_flags
from controller.manifests.checks import prompt_warnings
from controller.manifests.loading import load, load_one
from controller.manifests.schemas import config_schema, manifest_schema
from controller.model.desired import Desired, Tool
from controller.model.errors import InvalidInput, SetupError, count, some
from controller.model.intended import intended
from controller.planning.public import catalogue_entries
from controller.project import Checkout
from controller.reports.catalogue import catalogue


def validate(
    directory: options.Directory = options.HERE,
    env: options.Env = None,
    var: options.Variables = None,
    strict: Annotated[bool, typer.Option("--strict", help="Treat warnings as errors.")] = False,
) -> None:
    """Check the manifests for every environment. Offline, and without a key."""
    checkout = Checkout.open(directory, assigned(var))
    environments = [checkout.environment(env)] if env else list(checkout.config.environments.values())
    loaded = load(checkout.tree, checkout.config, environments, checkout.variables, check_targets=True)
    warnings = sorted(
        {warning for desired in loaded.values() for warning in (*desired.warnings, *prompt_warnings(desired))}
    )
    if strict and warnings:
        raise InvalidInput(
            [replace(each, remedy=f"{each.remedy} [{each.warning_code}]", warning_code="") for each in warnings]
        )
    tell_problems(warnings)
    warn_of_idle_flags(var, {name for desired in loaded.values() for name in desired.variables_used})
    for name, desired in loaded.items():
        counts = ", ".join(count(number, kind) for kind, number in desired.counts.items() if number or kind == "tool")
        say(f"{name} is valid: {counts}" + (f"; {len(desired.skipped):,} skipped." if desired.skipped else "."))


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
    checkout = Checkout.open(directory, assigned(var))
    environment = checkout.environment(env)
    desired = load_one(checkout.tree, checkout.config, environment, checkout.variables)
    warn_of_idle_flags(var, desired.variables_used)
    if export_format is ExportFormat.KORE:
        files = _tool_files(desired)
    else:
        files = {"tools.md": catalogue(environment.name, catalogue_entries(desired))}
    for name, text in files.items():
        _write(out, name, text)
        say(f"wrote {out / name}")
    say(f"Exported {count(len(files), 'file')}.", "bold")


def _tool_files(desired: Desired) -> dict[str, str]:
    # Imported here, so that no other command loads this platform.
    from controller.platforms.kore.code_tool import not_carried_over
    from controller.platforms.kore.tool_file import path_of, write_tool

    tools: list[Tool] = [tool for tool in desired.every_tool if tool.type == "code_tool"]
    spellings = Counter(tool.name.lower() for tool in tools)
    if clashes := [tool.name for tool in tools if spellings[tool.name.lower()] > 1]:
        raise SetupError(f"{some(clashes)} would share a file where letter case is ignored; rename one")
    # Kore.ai's Git sync would put the placeholder in place of the real code.
    if partial := [tool.name for tool in tools if tool.ignore]:
        raise SetupError(f"the manifests of {some(partial)} use 'ignore', so they do not hold the whole tool")
    for advice in not_carried_over(tools, {}):
        tell(f"{advice.message} [{advice.code}]", "warning")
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


def schema(
    config: Annotated[bool, typer.Option("--config", help="The schema of toolsync.yaml instead.")] = False,
) -> None:
    """Print the JSON Schema of manifests, for editors."""
    show(json.dumps(config_schema() if config else manifest_schema(), indent=2))
