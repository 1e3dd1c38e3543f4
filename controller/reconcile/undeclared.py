"""Finds the settings that the change under review stops declaring. Their live values stay, which may surprise."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace

from controller.manifests.finding import file_documents
from controller.manifests.resolving import Resolver
from controller.manifests.templates import Templates, templates_in
from controller.model.desired import TEST_REFS, Agent, setting_name
from controller.model.environment import Policy
from controller.model.errors import InvalidInput, SourceError, some
from controller.model.plan import Plan, action_key
from controller.model.public import Advice
from controller.planning.acceptance import Acceptance
from controller.reconcile.source import Snapshot
from controller.sources.commit import Commit


class UndeclaredSettings:
    """It asks Git again only once the project or its commit has changed."""

    def __init__(self) -> None:
        self._question: object = None
        self._paths: Mapping[str, Sequence[str]] = {}

    def added_to(self, plan: Plan, snapshot: Snapshot, policy: Policy) -> Plan:
        """Return the plan with a warning for each existing agent that has such settings."""
        agents = {key: agent for key, agent in plan.manifests.items() if key != action_key("agent", agent.label)}
        if not (agents and snapshot.environment.platform.agent_settings):
            return plan
        if (question := (snapshot.version, snapshot.lineage())) != self._question:
            self._question, self._paths = question, _undeclared(snapshot)
        warnings = []
        for key, agent in agents.items():
            if paths := self._paths.get(agent.id or agent.label):
                outcome = "what is live there stays; to change or clear it, declare another value or null"
                message = f"agent '{agent.label}' no longer declares {some(paths)}, so {outcome}"
                warnings.append(Advice("setting-no-longer-declared", message, agent_id=key, only_warns=True))
        shown = Acceptance(snapshot.desired, plan.manifests, policy).shown(warnings)
        return replace(plan, warnings=(*plan.warnings, *shown))


def _undeclared(snapshot: Snapshot) -> dict[str, list[str]]:
    """Return the settings' paths, by each agent's id or else its name."""
    lineage, shape = snapshot.lineage(), snapshot.environment.platform.agent_settings
    if not (lineage and shape):
        return {}
    today = {each: agent for agent in snapshot.desired.agents for each in (agent.name, agent.id) if each}
    found: dict[str, list[str]] = defaultdict(list)
    # A history that cannot be read costs only the warning.
    with suppress(SourceError):
        for commit, changed in lineage.under_review():
            for old in _agents_behind(changed, commit, snapshot):
                if new := today.get(old.id or "") or today.get(old.label):
                    deployed, _ = shape.overlaid(new.settings, old.settings)
                    _, left = shape.overlaid(deployed, new.settings)
                    found[new.id or new.label] += (setting_name((shape.name, *each.path)) for each in left)
    return {key: list(dict.fromkeys(paths)) for key, paths in found.items()}


def _agents_behind(changed: set[str], commit: Commit, snapshot: Snapshot) -> Iterator[Agent]:
    """Yield a commit's agents that these files may bear on. No other file is parsed."""
    paths = changed.intersection(commit.manifest_paths()[0])
    if any(templates_in(commit, path) for path in paths):
        paths.update(agent.location.path for agent in snapshot.desired.agents)
    resolver = Resolver(snapshot.environment, snapshot.variables, Templates.of(commit), lenient=True)
    has_block = re.compile(f"extends|{TEST_REFS}|{re.escape(snapshot.environment.platform.name)}".encode())
    for path in sorted(paths):
        with suppress(InvalidInput):
            # A block is either written there or inherited.
            if not has_block.search(commit.read(path) or b""):
                continue
            for document in file_documents(commit, path, []):
                if resolver.applies(document) and resolver.identify(document).kind == "agent":
                    item = resolver.resolve(document, None, []).item
                    if isinstance(item, Agent):
                        yield item
