"""Who wrote what, and when, found by comparing the sandbox's records after each request and each act."""

from collections import defaultdict
from dataclasses import dataclass
from typing import Any

from tests.simulation.routes import breaks_in
from tests.simulation.settings import changed

PERSON = "a person"


@dataclass(frozen=True)
class ToolWrite:
    tick: int
    actor: Any
    tool_id: str
    before: Any
    after: Any
    listed_at: float
    was_held: bool

    @property
    def names(self):
        return {side.name for side in (self.before, self.after) if side}


class Ledger:
    def __init__(self, adapter):
        self._adapter = adapter
        self.tools = adapter.tools()
        self.tick = 0
        self.tool_writes = []
        self._actors = []
        self.routes = adapter.routes()
        # What routes use and lack, and which of those the last record added.
        self._broken = self.newly_broken = frozenset()
        self.agents, self._settings = adapter.agents(), dict(adapter.settings())
        # By name, the tick and the actor of each create of an agent.
        self.agent_creates = defaultdict(list)
        # Each agent's name and setting that a person has changed.
        self.edited_settings = set()
        # By agent's id, the values of settings that a revision of toolsync's has held.
        self.deployed_with = defaultdict(list)

    def record(self, actor):
        """Put all that has changed down to the actor, and return the writes to tools."""
        self.tick += 1
        self._actors.append(actor)
        adapter, tools, known = self._adapter, self._adapter.tools(), len(self.tool_writes)
        lag = adapter.list_lag(actor)
        listed_at = adapter.simulation.now + lag if lag else 0
        for tool_id in self.tools | tools:
            before, after = self.tools.get(tool_id), tools.get(tool_id)
            if not (before and after and before.record is after.record):
                held = after is None and bool(adapter.holders(tool_id))
                self.tool_writes.append(ToolWrite(self.tick, actor, tool_id, before, after, listed_at, held))
        self.tools = tools
        self.routes = adapter.routes()
        broken = breaks_in(self.routes)
        self._broken, self.newly_broken = broken, broken - self._broken
        self._record_agents(actor)
        return self.tool_writes[known:]

    def _record_agents(self, actor):
        agents, settings = self._adapter.agents(), dict(self._adapter.settings())
        for agent_id in agents.keys() - self.agents.keys():
            self.agent_creates[agents[agent_id]].append((self.tick, actor))
        if actor is PERSON:
            for name, values in settings.items():
                self.edited_settings |= {(name, key.setting) for key in changed(self._settings.get(name, {}), values)}
        self.agents, self._settings = agents, settings

    def acted_since(self, tick, *, besides):
        return any(actor is not besides for actor in self._actors[tick:])

    def writes_to(self, tool_id):
        return [write for write in self.tool_writes if write.tool_id == tool_id]
