"""Keeps two environments on one account from owning the same names, as staging would then overwrite production."""

from collections.abc import Iterator

from controller.manifests.documents import Document
from controller.manifests.nodes import MappingNode
from controller.manifests.variables import Filler
from controller.model.config import Config, Environment
from controller.model.desired import Desired
from controller.model.problems import Problem
from controller.model.wording import some


def neighbours(config: Config, environment: Environment) -> list[Environment]:
    if environment.sandbox or not environment.account_id:
        return []
    account = (environment.platform, environment.account_id)
    others = [each for each in config.environments.values() if each.name != environment.name and not each.sandbox]
    return [each for each in others if (each.platform, each.account_id) == account]


class Claims:
    """The names that a neighbouring environment declares. Its other fields may need variables that this run lacks."""

    def __init__(self, environment: Environment) -> None:
        self.environment = environment
        self._filler = Filler(environment.variables, environment.name)
        self._tools: set[str] = set()
        self._agents: set[str] = set()

    def add(self, document: Document) -> None:
        node = document.node
        identity = MappingNode(node.line)
        identity.update({key: node[key] for key in ("name", "id") if isinstance(node.get(key), str)})
        identity.lines = node.lines
        filled = self._filler.fill(identity, document.path, [])
        if str(node.get("kind")).lower() == "agent":
            if not node.get("keep"):
                self._agents.add(filled.get("id") or filled.get("name", ""))
        elif str(node.get("type")).lower() in self.environment.platform.tool_types:
            self._tools.add(filled.get("name", ""))

    def conflicts(self, environment: Environment, desired: Desired) -> Iterator[Problem]:
        other = self.environment
        names = {name for tool in desired.tools for name in (tool.name, *tool.renamed_from)}
        shared = {name for name in names if name in self._tools or other.prunes(name)}
        shared |= {name for name in self._tools if environment.prunes(name)}
        shared |= self._agents & {agent.id or agent.label for agent in desired.agents}
        if shared:
            first, second = sorted((environment, other), key=lambda each: each.location.line)
            yield Problem(
                second.location,
                f"environments '{first.name}' and '{second.name}' share an account and both own {some(sorted(shared))}",
                "give each its own names, as in ${prefix}name, and prune patterns that match only those",
            )
