"""Writes the manual's pages on commands and on warnings from their definitions in the code. Run it with `make docs`."""

from pathlib import Path

import typer

from controller.cli.main import build_app
from controller.model.codes import CODES

COMMANDS = """\
# Commands

<!-- Written by `make docs`. Edit the help texts in controller/cli/ instead. -->

`toolsync --version` shows the version, and `toolsync --install-completion` sets up shell completion.
[Output](output.md) gives the exit statuses and the JSON forms."""

WARNINGS = """\
# Warnings

<!-- Written by `make docs`. Edit the table in controller/model/codes.py instead. -->

Every warning has a code, for `accept`, `--accept` and `failOn`. [Reviewing a plan](../guides/reviewing.md#warnings)
explains how to use those. A plan gives all of these warnings. `validate` gives those that need no look at the platform,
and `validate --strict` turns them into errors."""


def warnings():
    def table(names, *, blocks):
        rows = [["Code", "Meaning", *(["Blocks when"] * blocks), "`validate` gives it", "In `failOn: true`"]]
        rows.append(["---"] * len(rows[0]))
        for name in names:
            code = CODES[name]
            marks = ["yes" if each else "" for each in (code.offline, code.breaking)]
            rows.append([f"`{name}`", code.meaning, *([code.blocks] * blocks), *marks])
        return "\n".join(f"| {' | '.join(row)} |" for row in rows)

    blocking = [name for name, code in CODES.items() if code.blocks]
    blocks = [
        WARNINGS,
        "## Warnings that can block with no setting",
        table(blocking, blocks=True),
        "## Warnings that block only under failOn",
        table([name for name in CODES if name not in blocking], blocks=False),
    ]
    return "\n\n".join(blocks) + "\n"


def commands():
    blocks = [COMMANDS]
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


PAGES = {"docs/reference/commands.md": commands, "docs/reference/warnings.md": warnings}

if __name__ == "__main__":
    for path, text in PAGES.items():
        (Path(__file__).parents[1] / path).write_text(text())
