"""A write counts once the platform shows it."""

from collections.abc import Collection

from controller.model.desired import Definition
from controller.model.errors import UnexpectedAnswer
from controller.model.observed import RemoteTool
from controller.model.plan import dotted
from controller.model.wording import some
from controller.planning.changes import describe
from controller.planning.compare import canonical, same


def shortfall(tool: RemoteTool, sent: Definition, extra: Collection[str]) -> UnexpectedAnswer | None:
    """An error that names the fields in which the stored tool is not what was sent."""
    stored, wanted = canonical(tool.definition, extra), canonical(sent, extra)
    if same(stored, wanted):
        return None
    fields = some([dotted(change.path) for change in describe(stored, wanted)])
    remedy = "change it in the console, or leave it to the platform with 'ignore'"
    return UnexpectedAnswer(f"the platform accepted the write, but does not hold what was sent in {fields}; {remedy}")
