"""Marks the warnings that someone has accepted, and turns the others into blocks where their level says so."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property

from controller.model.codes import CODES
from controller.model.desired import Agent, Desired, Tool
from controller.model.environment import Policy
from controller.model.plan import Action, Delete, Publish, action_key
from controller.model.public import Advice

_IF_MEANT = "; if that is meant, "


class Acceptance:
    def __init__(self, desired: Desired, agents: Mapping[str, Agent], policy: Policy) -> None:
        """`agents` has the manifests by each agent's id."""
        self._desired = desired
        self._agents = agents
        self._policy = policy

    @cached_property
    def _tools(self) -> Mapping[str, Sequence[Tool]]:
        tools = defaultdict(list)
        for tool in (*self._desired.tools, *self._desired.items):
            tools[tool.name].append(tool)
        return tools

    def shown(self, warnings: Sequence[Advice]) -> tuple[Advice, ...]:
        """Mark the accepted warnings. Of those that say the same, the one with the most evidence stays."""
        distinct: dict[object, Advice] = {}
        for index, each in enumerate(warnings):
            key = (each.code, each.subject, each.agent_id) if each.subject else index
            if key not in distinct or (each.harmful and not distinct[key].harmful):
                distinct[key] = each
        for each in warnings:
            if each.subject and each.agent_id and each.harmful:
                distinct.pop((each.code, each.subject, None), None)
        return tuple(replace(each, accepted=True) if self._accepts(each) else each for each in distinct.values())

    def _accepts(self, warning: Advice) -> bool:
        agent = self._agents.get(warning.agent_id or "")
        if warning.code in self._policy.accept or (agent and warning.code in agent.accept):
            return True
        tools = [tool for name in warning.tools for tool in self._tools.get(name, ())]
        return bool(tools) and all(warning.code in tool.accept for tool in tools)

    def with_tolerated(self, action: Action) -> Action:
        """Tell an agent's write which of the breaks that it may find at the last moment would not have blocked it."""
        if not isinstance(action, Publish):
            return action
        environment = self._policy.environment
        waived = () if environment.blocks_harm else CODES.keys() - environment.fail_on
        return replace(action, tolerated=self._policy.accept.union(action.manifest.accept, waived))

    def blocked(self, actions: Sequence[Action], warnings: Iterable[Advice]) -> Iterator[Action]:
        """Block each action that is sure to do harm, or has a warning that `failOn` lists, unless that is accepted."""
        environment = self._policy.environment
        keys: dict[str, list[str]] = defaultdict(list)
        for action in actions:
            if action.kind == "tool" and not (isinstance(action, Delete) and action.copy_of):
                keys[action.name].append(action.key)
        by_key = {action.key: action for action in actions}
        failing: dict[str, list[Advice]] = defaultdict(list)
        for warning in warnings:
            blocked = set(warning.harmful if environment.blocks_harm and CODES[warning.code].blocks else ())
            if warning.code in environment.fail_on and not warning.only_warns:
                blocked.update(key for name in warning.tools for key in keys[name])
                if warning.agent_id and not warning.tools:
                    blocked.update(by_key.keys() & {warning.agent_id, action_key("agent", "", warning.agent_id)})
            if blocked and not self._accepts(warning):
                for key in blocked & by_key.keys():
                    if not self._accepts(_about(warning, by_key[key])):
                        failing[key].append(warning)
        return (_blocked(by_key[key], found) for key, found in failing.items())


def _about(warning: Advice, action: Action) -> Advice:
    """Narrow a warning to one action, since it may cover several of which only some accept it."""
    if action.kind == "agent":
        return replace(warning, agent_id=action.remote_id or action.key)
    return replace(warning, tools=(action.name,))


def _blocked(action: Action, warnings: Sequence[Advice]) -> Action:
    """The reason gives the first cause, and the step that lifts them all."""
    codes = sorted({*action.blocked_by, *(warning.code for warning in warnings)})
    harm = next((warning for warning in warnings if action.key in warning.harmful), None)
    what = harm.message if harm else f"failOn stops it: {warnings[0].message}"
    if action.status != "pending":
        what, is_ours, _ = (action.reason or "").partition(_IF_MEANT)
        if not (is_ours and action.blocked_by):
            return replace(action, blocked_by=tuple(codes))
    flags = " ".join(f"--accept {code}" for code in codes)
    manifest = "" if action.verb == "delete" else f"add 'accept: [{', '.join(codes)}]' to its manifest, or "
    reason = f"{what}{_IF_MEANT}{manifest}apply with '{flags}'"
    return replace(action, status="blocked", reason=reason, blocked_by=tuple(codes))


def waivers(desired: Desired, fail_on: frozenset[str]) -> list[list[str]]:
    """Return the blocks that the manifests lift, in a form for the digest."""
    accepting = [(tool.kind, tool.name, tool.accept) for tool in (*desired.tools, *desired.items)]
    accepting += [("agent", agent.label, agent.accept) for agent in desired.agents]
    return sorted([kind, name, code] for kind, name, codes in accepting for code in codes & fail_on)
