"""Writes docs/reference/commands.md from the command line's own definitions. Run it with `make docs`."""

import sys

import typer

from controller.cli.main import build_app

INTRODUCTION = """\
# Commands

<!-- Written by `make docs`. Edit the help texts in controller/cli/ instead. -->

`toolsync --version` shows the version, and `toolsync --install-completion` sets up shell completion.
[Output](output.md) gives the exit statuses and the JSON forms."""


def reference():
    blocks = [INTRODUCTION]
    for name, command in typer.main.get_command(build_app()).commands.items():
        context = typer.Context(command, info_name=f"toolsync {name}", help_option_names=[])
        records = filter(None, (parameter.get_help_record(context) for parameter in command.params))
        table = ["| Argument | Meaning |", "|---|---|"]
        table += [f"| `{_cell(usage)}` | {_cell(meaning)} |" for usage, meaning in records]
        blocks += [
            f"## {name}",
            f"`toolsync {name} {' '.join(command.collect_usage_pieces(context))}`",
            command.help,
            "\n".join(table),
        ]
    return "\n\n".join(blocks) + "\n"


def _cell(text):
    return " ".join(text.split()).replace("|", "\\|")


if __name__ == "__main__":
    sys.stdout.write(reference())
