"""Marks the warnings that someone has accepted, and turns the others into blocks where their level says so."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace

from controller.model.codes import CODES
from controller.model.desired import Desired, Policy, Tool
from controller.model.observed import AgentRow
from controller.model.plan import Action, action_key
from controller.model.public import Advice
from controller.planning.agents import manifests_by_id


class Acceptance:
    def __init__(self, desired: Desired, rows: Iterable[AgentRow], policy: Policy) -> None:
        self._policy = policy
        self._tools: dict[str, list[Tool]] = defaultdict(list)
        for tool in desired.tools:
            self._tools[tool.name].append(tool)
        self._agents = manifests_by_id(desired.agents, rows)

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
        """Block each action that is sure to do harm, or has a warning that `failOn` lists, unless that is accepted."""
        environment = self._policy.environment
        keys: dict[str, list[str]] = defaultdict(list)
        for action in actions:
            if action.kind == "tool" and not action.duplicate:
                keys[action.name].append(action.key)
        by_key = {action.key: action for action in actions}
        failing: dict[str, list[Advice]] = defaultdict(list)
        for warning in warnings:
            blocked = set(warning.harmful if environment.blocks_harm and CODES[warning.code].blocks else ())
            if warning.code in environment.fail_on:
                blocked.update(key for name in warning.tools for key in keys[name])
                if warning.agent_id and not warning.tools:
                    blocked.add(action_key("agent", "", warning.agent_id))
            if blocked and not self._accepts(warning):
                for key in blocked & by_key.keys():
                    if not self._accepts(_about(warning, by_key[key])):
                        failing[key].append(warning)
        return [_blocked(action, failing[action.key]) if action.key in failing else action for action in actions]


def _about(warning: Advice, action: Action) -> Advice:
    """Narrow a warning to one action, since it may cover several of which only some accept it."""
    if action.kind == "agent":
        return replace(warning, agent_id=action.remote_id)
    return replace(warning, tools=(action.name,))


def _blocked(action: Action, warnings: Sequence[Advice]) -> Action:
    codes = sorted({warning.code for warning in warnings})
    flags = " ".join(f"--accept {code}" for code in codes)
    manifest = "" if action.verb == "delete" else f"add 'accept: [{', '.join(codes)}]' to its manifest, or "
    harm = next((warning for warning in warnings if action.key in warning.harmful), None)
    what = harm.message if harm else f"failOn stops it: {warnings[0].message}"
    reason = f"{what}; if that is meant, {manifest}apply with '{flags}'"
    return replace(action.block(reason), blocked_by=tuple(codes))


def waivers(desired: Desired, fail_on: frozenset[str]) -> list[list[str]]:
    """Return the blocks that the manifests lift, in a form for the digest."""
    accepting = [("tool", tool.name, tool.accept) for tool in desired.tools]
    accepting += [("agent", agent.label, agent.accept) for agent in desired.agents]
    return sorted([kind, name, code] for kind, name, codes in accepting for code in codes & fail_on)
