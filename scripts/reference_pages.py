"""Writes the manual's pages on commands and on warnings from their definitions in the code. Run it with `make docs`."""

import re
from collections import Counter
from pathlib import Path

import typer

from controller.cli.main import build_app
from controller.model.codes import CODES

COMMANDS = """\
# Commands

<!-- Written by `make docs`. Edit the help texts in controller/cli/ instead. -->

`toolsync --version` shows the version, and `toolsync --install-completion` sets up shell completion.
[Output](output.md) gives the exit statuses and the JSON forms. Several commands share these options:"""

WARNINGS = """\
# Warnings

<!-- Written by `make docs`. Edit the table in controller/model/codes.py instead. -->

Every warning has a code, for `accept`, `--accept` and `failOn`. [Reviewing a plan](../guides/reviewing.md#warnings)
explains how to use those. A plan gives all of these warnings. `validate` gives those that need no look at the platform,
and `validate --strict` turns them into errors. `platform-warning` and `unused-secret` are about no action, so they
never block."""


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
    contexts = [
        typer.Context(command, info_name=name, help_option_names=[])
        for name, command in typer.main.get_command(build_app()).commands.items()
    ]
    counts = Counter(record for context in contexts for record in _records(context))
    shared = [record for record, count in counts.items() if count > 1 and record[0].startswith("-")]
    blocks = [COMMANDS, _table(shared)]
    for context in contexts:
        records, name = _records(context), context.info_name
        flags = [f"[{re.search('--[a-z-]+', usage)[0]}]" for usage, meaning in records if (usage, meaning) in shared]
        own = [record for record in records if record not in shared]
        _, *arguments = context.command.collect_usage_pieces(context)
        if any(usage.startswith("-") for usage, _ in own):
            flags.append("[OPTIONS]")
        usage = " ".join(["toolsync", name, *flags, *arguments])
        blocks += [f"## {name}", f"`{usage}`", context.command.help, *([_table(own)] if own else [])]
    return "\n\n".join(blocks) + "\n"


def _records(context):
    """Return the usage and the meaning of each of a command's arguments."""
    return [record for parameter in context.command.params if (record := parameter.get_help_record(context))]


def _table(records):
    rows = (f"| `{_cell(usage)}` | {_cell(meaning)} |" for usage, meaning in records)
    return "\n".join(["| Argument | Meaning |", "|---|---|", *rows])


def _cell(text):
    return " ".join(text.split()).replace("|", "\\|")


PAGES = {"docs/reference/commands.md": commands, "docs/reference/warnings.md": warnings}

if __name__ == "__main__":
    for path, text in PAGES.items():
        (Path(__file__).parents[1] / path).write_text(text())
