"""Our own writes that a listing may not show yet. Without them, a pass right after another would make duplicates."""

from collections.abc import Sequence

from controller.model.observed import RemoteTool
from controller.targets.clock import Clock
from controller.targets.settling import PATIENT


class RecentWrites:
    def __init__(self, clock: Clock) -> None:
        self._clock = clock
        self._writes: dict[str, tuple[float, RemoteTool | None]] = {}

    def note(self, tool_id: str, tool: RemoteTool | None) -> None:
        """None stands for a delete."""
        self._writes[tool_id] = (self._clock.now() + sum(PATIENT), tool)

    def added_to(self, listing: Sequence[RemoteTool]) -> Sequence[RemoteTool]:
        tools = {tool.id: tool for tool in listing}
        for tool_id, (expires, written) in list(self._writes.items()):
            if self._clock.now() > expires or _shows(tools.get(tool_id), written):
                del self._writes[tool_id]
            elif written:
                tools[tool_id] = written
            else:
                del tools[tool_id]
        return list(tools.values())


def _shows(listed: RemoteTool | None, written: RemoteTool | None) -> bool:
    if listed and written:
        return not (listed.updated_at and written.updated_at and listed.updated_at < written.updated_at)
    return listed is written
