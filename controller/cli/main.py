"""The `toolsync` command: finds the subcommand, and turns errors into messages and exit statuses."""

import gc
import io
import os
import re
import sys
from collections.abc import Callable, Iterable, Sequence
from contextlib import nullcontext
from importlib import import_module
from itertools import pairwise
from pathlib import Path
from typing import Annotated

import typer

from controller.cli.output import ExitStatus, say, silence, tell, tell_problems, telling_of_waits
from controller.model.errors import InvalidInput, SetupError, ToolsyncError, count
from controller.model.release import __version__

# Each command, with the module that holds it, and its function where that has another name.
COMMANDS = {
    "init": "init",
    "validate": "offline",
    "plan": "deploy",
    "apply": "deploy",
    "pull": "account",
    "import": "importing:import_tools",
    "restore": "account",
    "list": "views:list_tools",
    "show": "views",
    "log": "views",
    "history": "views",
    "diff": "views",
    "run": "run",
    "test": "test",
    "export": "offline",
    "schema": "offline",
    "doctor": "account",
    "sandbox": "sandbox",
}


def build_app(commands: Iterable[str] = COMMANDS) -> typer.Typer:
    app = typer.Typer(
        name="toolsync",
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
        context_settings={"help_option_names": ["-h", "--help"]},
    )
    app.callback(invoke_without_command=True)(_toolsync)
    for name in commands:
        module, _, function = COMMANDS[name].partition(":")
        app.command(name)(getattr(import_module(f"controller.cli.{module}"), function or name))
    return app


def _toolsync(
    context: typer.Context,
    version: Annotated[bool, typer.Option("--version", help="Show the version and exit.")] = False,
) -> None:
    """Keep an agent platform's tools equal to the manifests in tools.d/.

    Exit status: 0 done or in sync, 1 error, 2 changes pending (with --detailed-exitcode), 3 blocked.
    """
    if version:
        say(f"toolsync {__version__}")
        raise typer.Exit
    if context.invoked_subcommand is None:
        typer.echo(context.get_help(), err=True)
        raise typer.Exit(ExitStatus.ERROR)


def _check_call(arguments: Sequence[str]) -> None:
    for before, argument in pairwise(["toolsync", *arguments]):
        # An unset variable in a script must not read as a flag left out, such as --env or --if-tip.
        if re.fullmatch(r"(--[\w-]+=)?", argument):
            raise SetupError(f"the value after {(argument or before).partition('=')[0]} is empty; give one")
    command = next((each for each in arguments if each in COMMANDS), None)
    if command and arguments[0].startswith("-") and arguments[0] not in ("-h", "--help", "--version"):
        raise SetupError(f"options go after the command: toolsync {command} {arguments[0].partition('=')[0]} …")
    try:
        Path.cwd()
    except FileNotFoundError:
        raise SetupError("the working directory no longer exists; change to another") from None


def run(arguments: Sequence[str], on_loaded: Callable[[], object] = lambda: None) -> int:
    # Imports are most of an idle run, so only the command that was asked for is loaded.
    app = build_app(arguments[:1] if arguments and arguments[0] in COMMANDS else COMMANDS)
    try:
        on_loaded()
        _check_call(arguments)
        # The daemon has a log of its own.
        with nullcontext() if "run" in arguments[:1] else telling_of_waits():
            status = app(list(arguments), prog_name="toolsync", standalone_mode=False)
    except InvalidInput as error:
        tell_problems(error.problems)
        tell(f"{count(len(error.problems), 'error')}; nothing was written.")
    except ToolsyncError as error:
        tell(str(error), "error")
    except typer.TyperException as error:
        command = f"toolsync {arguments[0]}" if arguments and arguments[0] in COMMANDS else "toolsync"
        message = " ".join(error.format_message().replace("Value error, ", "").split())
        tell(f"{message} (see `{command} --help`)", "error")
    except (typer.Abort, KeyboardInterrupt):
        tell("interrupted", "error")
    else:
        if status in (None, *ExitStatus):
            return int(status or 0)
        # Typer reports Ctrl-C as 130.
        tell("interrupted", "error")
    return ExitStatus.ERROR


def main(on_loaded: Callable[[], object] = lambda: None) -> int:
    """Run the command and return its status. `on_loaded` is called between the command's imports and its work."""
    # Nearly all that a run allocates lives to its end, so frequent collections only stall the limiter's workers.
    gc.set_threshold(100_000, 10, 100)
    # Python gives None for a stream that was closed when it started.
    sys.stdout, sys.stderr = (
        stream or os.fdopen(os.open(os.devnull, os.O_WRONLY), "w") for stream in (sys.stdout, sys.stderr)
    )
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")
    try:
        return run(sys.argv[1:], on_loaded)
    except OSError as error:
        silence(sys.stdout)
        tell(f"{error.filename}: {error.strerror}" if error.filename else str(error.strerror or error), "error")
        return ExitStatus.ERROR
