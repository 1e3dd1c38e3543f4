"""Narrows a plan to what `--only` names and what that needs.

The whole plan is made and guarded first. A selection only leaves actions out, and never one that keeps a route whole.
"""

import hashlib
import json
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from controller.model.desired import Agent, Desired
from controller.model.environment import Policy
from controller.model.errors import SetupError, did_you_mean
from controller.model.patterns import selects
from controller.model.plan import Action, Delete, Plan, Publish, Write, action_key, among
from controller.model.public import Advice
from controller.planning.acceptance import waivers
from controller.planning.credentials import unused_versions
from controller.planning.library import Library, all_references, with_reach
from controller.planning.planner import digest


def normalized(patterns: Iterable[str]) -> tuple[str, ...]:
    """Return the patterns in one order, unless an exclusion makes their order matter."""
    given = (patterns,) if isinstance(patterns, str) else tuple(patterns)
    return given if any(each.startswith("!") for each in given) else tuple(sorted(set(given)))


class Selector:
    def __init__(self, whole: Plan, desired: Desired, policy: Policy) -> None:
        self._whole = whole
        self._desired = desired
        self._policy = policy
        self._library = Library(whole.observed.tools)
        self._agents = whole.manifests
        self._secrets = {name: secret.name for secret in desired.secrets for name in secret.stored_names.values()}
        by_key = {action_key("tool", tool.name): tool.name for tool in desired.tools}
        # The delete that ends a rename waits for the create, also when an earlier run has made that.
        deletes = among(whole.actions, Delete)
        self._new_names = {action.key: by_key[key] for action in deletes for key in action.needs if key in by_key}

    def check(self) -> None:
        """Refuse a pattern that matches nothing, since a typing error would ship too little or too much."""
        desired, patterns = self._desired, self._policy.only
        names = {name for action in self._whole.actions for name in self._names(action)}
        manifests = (*desired.every_tool, *desired.agents, *desired.secrets, *desired.items, *desired.skipped)
        names |= {each.label if isinstance(each, Agent) else each.name for each in manifests}
        names |= {each.name for each in desired.externals}
        names |= {row.name for row in self._whole.observed.agent_rows if row.id in self._agents}
        for pattern in patterns:
            bare = pattern.removeprefix("!")
            if not any(selects([bare], name, exact=name) for name in names):
                remedy = did_you_mean(bare, sorted(names), "give the name of a tool, an agent or a secret")
                raise SetupError(f"--only '{pattern}' matches nothing that is declared or planned; {remedy}")
        if not any(selects(patterns, name, exact=name) for name in names):
            raise SetupError(f"--only '{patterns[-1]}' leaves nothing selected; to exclude, put --only '*' before it")

    def narrowed(self, unwaived: Plan) -> Plan:
        """Return the selection. `unwaived` is the whole plan as it is without the flags that lift a guard."""
        whole, keys = self._whole, self._keys(unwaived)
        actions = [action for action in whole.actions if action.key in keys]
        return replace(
            whole,
            digest=self._digest([action for action in unwaived.actions if action.key in keys]),
            # An agent that is left out does not gain its new tools.
            actions=tuple(with_reach(actions, whole.observed.agents.values(), self._library)),
            warnings=tuple(self._warnings(actions, [action for action in whole.actions if action.key not in keys])),
            only=self._policy.only,
            left_out=len(whole.actions) - len(actions),
        )

    def _names(self, action: Action) -> list[str]:
        """Return the names that a user may know the subject of an action by."""
        names: list[object] = [action.name, self._new_names.get(action.key)]
        if isinstance(action, Write):
            names += [action.previous and action.previous.name, self._secrets.get(action.name)]
        elif manifest := self._agents.get(action.remote_id or ""):
            names += [manifest.label, self._whole.observed.agents[action.remote_id or ""].row.name]
        return [name for name in names if isinstance(name, str)]

    def _keys(self, unwaived: Plan) -> set[str]:
        actions, links = self._whole.actions, self._links()
        # A blocked tool brings its agents too, and a gated agent its tests, so that a flag selects what was reviewed.
        for publish in among(unwaived.actions, Publish):
            links[publish.key] += publish.needs
            for key in publish.mends:
                links[key].append(publish.key)
        waiting = [each.key for each in actions if selects(self._policy.only, *self._names(each), exact=each.name)]
        keys: set[str] = set()
        while waiting:
            if (key := waiting.pop()) not in keys:
                keys.add(key)
                waiting += links.get(key, ())
        return keys

    def _links(self) -> defaultdict[str, list[str]]:
        """Return, for each action's key, the keys that come along with it."""
        actions = self._whole.actions
        links = defaultdict(list, {action.key: list(action.needs) for action in actions})
        writes = among(actions, Write)
        giving_up = {each.remote.name: each.key for each in writes if each.remote and each.remote.name != each.name}
        renamed = set(self._new_names.values())
        for action in actions:
            renames = [self._new_names.get(action.key)]
            if isinstance(action, Write):
                renames.append(action.name if action.name in renamed else None)
                if action.name in giving_up:
                    links[action.key].append(giving_up[action.name])
            elif isinstance(action, Publish):
                links[action.key] += [*action.tool_writes, *action.peers]
                for key in action.mends:
                    links[key].append(action.key)
                held = (tool for each in all_references(action.agent) for tool in self._library.resolve(each.target))
                renames += [self._new_names.get(action_key("tool", tool.name, tool.id)) for tool in held]
            # Any part of a rename brings all of it: the create, the agents that hold the old tool, and the delete.
            for name in filter(None, renames):
                links[action.key].append(f"rename {name}")
                links[f"rename {name}"].append(action.key)
        return links

    def _digest(self, actions: Sequence[Action]) -> str:
        """Return a fingerprint in which what is left out counts only through the status of what is not."""
        environment = self._policy.environment
        subjects = {(action.kind, name) for action in actions for name in self._names(action)}
        waived = [each for each in waivers(self._desired, environment.fail_on) if tuple(each[:2]) in subjects]
        content = [self._policy.only, digest(environment, actions, waived)]
        return hashlib.sha256(json.dumps(content).encode()).hexdigest()

    def _warnings(self, selected: Sequence[Action], left_out: Sequence[Action]) -> Iterator[Advice]:
        """Yield the warnings, but for those that only concern what is left out."""
        tools = {each.name for each in left_out if each.kind == "tool"} - {each.name for each in selected}
        agents = {each.remote_id or each.key for each in left_out if each.kind == "agent"}
        # A tool that is left out goes on using its old secret.
        unused = {each.message for each in unused_versions(self._desired, self._whole.observed, selected)}
        for warning in self._whole.warnings:
            elsewhere = tools.issuperset(warning.tools) if warning.tools else warning.agent_id in agents
            if not elsewhere and (warning.code != "unused-secret" or warning.message in unused):
                yield warning
