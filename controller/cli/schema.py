"""toolsync schema"""

import json
from typing import Annotated

import typer

from controller.cli.output import show
from controller.manifests.editor_schema import config_schema, manifest_schema


def schema(
    config: Annotated[bool, typer.Option("--config", help="The schema of toolsync.yaml instead.")] = False,
) -> None:
    """Print the JSON Schema of manifests, for editors."""
    show(json.dumps(config_schema() if config else manifest_schema(), indent=2))
