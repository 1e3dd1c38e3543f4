"""Which live agents each change reaches. An edit to a library tool is live at once on all of them."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace

from controller.model.observed import RemoteAgent
from controller.model.plan import Action, action_key
from controller.planning.library import Library, live_references


class Reach:
    def __init__(self, actions: Sequence[Action], agents: Iterable[RemoteAgent], library: Library) -> None:
        self._users: dict[str, dict[str, RemoteAgent]] = defaultdict(dict)
        for agent in agents:
            for reference in () if agent.row.archived else live_references(agent):
                for tool in library.resolve(reference.target):
                    self._users[action_key("tool", tool.name, tool.id)][agent.row.id] = agent
        for action in actions:
            for attachment in (each for edit in action.edits.values() for each in edit.attach):
                if action.agent and action.status == "pending":
                    self._users[action_key("tool", attachment.name, attachment.id)][action.agent.row.id] = action.agent

    def of(self, action: Action) -> list[RemoteAgent]:
        """Those that use the tool now, and those that this plan gives it to."""
        return sorted(self._users.get(action.key, {}).values(), key=lambda agent: agent.row.name)

    def noted_on(self, action: Action) -> Action:
        names = tuple(agent.row.name for agent in self.of(action))
        return replace(action, agents=names) if names else action
