"""Marks the warnings that someone has accepted, and turns the others that `failOn` lists into blocks."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from operator import attrgetter

from controller.model.desired import Agent, Desired, Policy, Secret, Tool
from controller.model.observed import AgentRow
from controller.model.plan import Action
from controller.model.public import Advice
from controller.planning.agents import manifests_by_id


class Acceptance:
    def __init__(self, desired: Desired, rows: Iterable[AgentRow], policy: Policy) -> None:
        self._desired = desired
        self._policy = policy
        self._tools: dict[str, list[Tool]] = defaultdict(list)
        for tool in desired.tools:
            self._tools[tool.name].append(tool)
        self._agents = manifests_by_id(desired.agents, rows)

    def of_files(self) -> Iterator[Advice]:
        """Yield the warnings of the offline checks, each tied to the manifest that it is about."""
        ids = {agent.label: agent_id for agent_id, agent in self._agents.items()}
        desired = self._desired
        manifests: list[Tool | Agent | Secret] = [*desired.tools, *desired.agents, *desired.secrets, *desired.skipped]
        manifests = sorted(manifests, key=attrgetter("location")) if desired.warnings else []
        for problem in desired.warnings:
            above = bisect_right(manifests, problem.location, key=attrgetter("location"))
            owner = manifests[above - 1] if above else None
            if owner and owner.location.path != problem.location.path:
                owner = None
            tools = (owner.name,) if isinstance(owner, Tool) else ()
            agent_id = ids.get(owner.label) if isinstance(owner, Agent) else None
            yield Advice(problem.warning_code, str(problem), tools=tools, agent_id=agent_id)

    def shown(self, warnings: Sequence[Advice]) -> tuple[Advice, ...]:
        """Mark the accepted warnings. Of two that say the same of a prompt, the later stays."""
        distinct = {
            (each.code, each.agent_id, each.mention) if each.agent_id and each.mention else index: each
            for index, each in enumerate(warnings)
        }
        return tuple(replace(each, accepted=True) if self._accepts(each) else each for each in distinct.values())

    def _accepts(self, warning: Advice) -> bool:
        agent = self._agents.get(warning.agent_id or "")
        if warning.code in self._policy.accept or (agent and warning.code in agent.accept):
            return True
        tools = [tool for name in warning.tools for tool in self._tools.get(name, ())]
        return bool(tools) and all(warning.code in tool.accept for tool in tools)

    def guard(self, actions: Sequence[Action], warnings: Iterable[Advice]) -> list[Action]:
        """Block each action that has a listed warning which nobody has accepted."""
        failing: dict[tuple[str, str | None], list[Advice]] = defaultdict(list)
        for warning in warnings:
            if warning.code in self._policy.environment.fail_on and not self._accepts(warning):
                for name in warning.tools:
                    # One warning may cover several tools, of which only some accept it.
                    if not self._accepts(replace(warning, tools=(name,))):
                        failing["tool", name].append(warning)
                if warning.agent_id and not warning.tools:
                    failing["agent", warning.agent_id].append(warning)

        def guard(action: Action) -> Action:
            found = failing.get((action.kind, action.remote_id if action.kind == "agent" else action.name))
            return action.block(_reason(action, found)) if found and not action.duplicate else action

        return list(map(guard, actions))


def _reason(action: Action, warnings: Sequence[Advice]) -> str:
    codes = sorted({warning.code for warning in warnings})
    flags = " ".join(f"--accept {code}" for code in codes)
    manifest = "" if action.verb == "delete" else f"add 'accept: [{', '.join(codes)}]' to its manifest, or "
    what = warnings[0].message
    return f"failOn stops it: {what}; if that is meant, {manifest}apply with '{flags}'"


def waivers(desired: Desired, fail_on: frozenset[str]) -> list[list[str]]:
    """Return the blocks that the manifests lift, in a form for the digest."""
    accepting = [("tool", tool.name, tool.accept) for tool in desired.tools]
    accepting += [("agent", agent.label, agent.accept) for agent in desired.agents]
    return sorted([kind, name, code] for kind, name, codes in accepting for code in codes & fail_on)
