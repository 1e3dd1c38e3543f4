"""What earlier commits declared, for the things that a plan changes."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime

from controller.model.desired import Tool


@dataclass(frozen=True, slots=True)
class PastTool:
    tool: Tool
    replaced_at: datetime | None  # when a commit changed or removed it; None if the last commit still has it


@dataclass(frozen=True)
class History:
    """Both maps go by the key of the plan's action."""

    tools: Mapping[str, Sequence[PastTool]] = field(default_factory=dict)
    references: Mapping[str, frozenset[str]] = field(default_factory=dict)  # every tool name that an agent listed
    complete: bool = True
    damaged: bool = False  # incomplete because the repository could not be read
