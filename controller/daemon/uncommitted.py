"""Keeps what a followed directory's uncommitted files wrote from being taken for a console edit."""

from dataclasses import replace

from controller.model.desired import Agent, Tool
from controller.model.plan import History, PastTool, Plan, Publish, Write
from controller.model.public import PublicAction, PublicPlan
from controller.planning.origin import overwritten


class UncommittedWrites:
    """The manifest that each tool and agent was last written from, where no commit records it."""

    def __init__(self) -> None:
        self._tools: dict[tuple[str, str], Tool] = {}
        self._agents: dict[str, Agent] = {}

    def learn(self, plan: Plan, *, uncommitted: bool) -> None:
        for action in (each for each in plan.actions if each.status == "done"):
            if isinstance(action, Write):
                self._tools.pop((action.kind, action.name), None)
            self._agents.pop(action.key, None)
            if uncommitted and isinstance(action, Write):
                self._tools[action.kind, action.name] = action.declared
            elif uncommitted and isinstance(action, Publish):
                self._agents[action.key] = action.manifest

    def added_to(self, history: History | None, plan: Plan) -> History | None:
        if history is None:
            return None
        tools, agents = dict(history.tools), dict(history.agents)
        for action in plan.actions:
            if (remote := overwritten(action)) and (tool := self._tools.get((action.kind, remote.name))):
                tools[action.key] = [PastTool(tool, None), *tools.get(action.key, ())]
            elif manifest := self._agents.get(action.key):
                agents[action.key] = [manifest, *agents.get(action.key, ())]
        return replace(history, tools=tools, agents=agents)


def without_blame(plan: PublicPlan) -> PublicPlan:
    """Make console origins unknown, since a value that no commit declared may have come from the uncommitted files."""

    def doubted(action: PublicAction) -> PublicAction:
        changes = (replace(each, origin="unknown") if each.origin == "console" else each for each in action.changes)
        return replace(action, origin="unknown", changes=tuple(changes))

    return replace(plan, actions=tuple(doubted(each) if each.origin == "console" else each for each in plan.actions))
