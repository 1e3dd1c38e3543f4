"""Who wrote what, and when, found by comparing the sandbox's records after each request and each act."""

from collections import defaultdict
from dataclasses import dataclass
from typing import Any

from tests.simulation.account import holders, name_of

PERSON = "a person"


@dataclass(frozen=True)
class ToolWrite:
    tick: int
    actor: Any
    tool_id: str
    before: dict | None
    after: dict | None
    listed_at: float
    was_held: bool

    @property
    def names(self):
        return {name_of(side) for side in (self.before, self.after) if side}


@dataclass(frozen=True)
class DraftEdit:
    tick: int
    actor: Any
    before: Any
    after: Any


class Ledger:
    def __init__(self, platform):
        self._platform = platform
        self._tools = dict(platform.tools)
        self._publishes = set()
        self.tick = 0
        self.tool_writes = []
        self.draft_edits = {}
        # Drafts in which a write of toolsync's covered a person's edit.
        self.overwritten = set()
        self.publishes = defaultdict(list)
        self.record(PERSON)

    def record(self, actor):
        self.tick += 1
        self._record_tools(actor)
        for agent in self._platform.agents.values():
            branch = agent.live_branch
            edits = branch.draft.edits if branch.draft else []
            if edits and edits[-1].id not in self.draft_edits:
                before = [branch.head, *edits][-2].config
                self.draft_edits[edits[-1].id] = DraftEdit(self.tick, actor, before, edits[-1].config)
            # A publish counts from the start of its scan.
            for revision in (branch.head, *edits[-1:]):
                if revision.scan and revision.id not in self._publishes:
                    self._publishes.add(revision.id)
                    self.publishes[agent.name].append((self.tick, actor))

    def edits_in(self, branch):
        return [self.draft_edits[revision.id] for revision in branch.draft.edits] if branch.draft else []

    def writes_to(self, tool_id):
        return [write for write in self.tool_writes if write.tool_id == tool_id]

    def _record_tools(self, actor):
        platform = self._platform
        lags = actor is not PERSON and platform.readings.tool_list == "lagging"
        listed_at = platform.clock() + platform.list_lag if lags else 0
        for tool_id in self._tools | platform.tools:
            before, after = self._tools.get(tool_id), platform.tools.get(tool_id)
            if before is not after:
                held = after is None and bool(holders(platform, tool_id))
                self.tool_writes.append(ToolWrite(self.tick, actor, tool_id, before, after, listed_at, held))
        self._tools = dict(platform.tools)
