"""The options that several commands share."""

import re
from collections.abc import Sequence
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from controller.documents.variables import VARIABLE_NAME
from controller.model.errors import SetupError


class PlanFormat(StrEnum):
    TEXT = "text"
    JSON = "json"
    MARKDOWN = "markdown"


class ReportFormat(StrEnum):
    TEXT = "text"
    JSON = "json"


HERE = Path()

Directory = Annotated[
    Path,
    typer.Option("-C", "--directory", metavar="DIR", show_default=False, help="The project's root. Default: here."),
]
Env = Annotated[str | None, typer.Option("--env", "-e", metavar="NAME", help="An environment in toolsync.yaml.")]
Variables = Annotated[
    list[str] | None, typer.Option("--var", metavar="NAME=VALUE", help="A value for ${NAME}. Can be repeated.")
]
Format = Annotated[PlanFormat, typer.Option("--format", case_sensitive=False, help="The form of the result.")]
Report = Annotated[ReportFormat, typer.Option("--format", case_sensitive=False, help="The form of the result.")]
AllowDeletes = Annotated[
    int | None,
    typer.Option("--allow-deletes", metavar="N", min=0, help="Lift maxDeletes, if N is the plan's exact count."),
]
Overwrite = Annotated[
    list[str] | None,
    typer.Option("--overwrite", metavar="NAME", help="Discard a console edit that onDrift holds. Can be repeated."),
]
Accept = Annotated[
    list[str] | None,
    typer.Option("--accept", metavar="CODE", help="Acknowledge a warning, so that it blocks nothing. Can be repeated."),
]
Only = Annotated[
    list[str] | None,
    typer.Option("--only", metavar="PATTERN", help="Take only these names and what they need. Can be repeated."),
]


def assigned(assignments: Sequence[str] | None) -> dict[str, str]:
    """Return the variables that --var gave."""
    variables = {}
    for assignment in assignments or ():
        name, equals, value = assignment.partition("=")
        if not equals or not re.fullmatch(VARIABLE_NAME, name):
            raise SetupError("--var takes name=value, with a name of letters, digits, '_' and '-'")
        variables[name] = value
    return variables
