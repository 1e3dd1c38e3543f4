"""Judges the last calm run: all is in sync, or the run names what is not, and the sandbox bears each cause out."""

import re
from dataclasses import replace

from tests.simulation import verdicts
from tests.simulation.prompts import same_text
from tests.simulation.repository import MAIN
from tests.simulation.routes import CODES, as_declared, breaks_in, switched_on
from tests.simulation.settings import VOICE, Key
from tests.simulation.sync import gaps
from tests.simulation.verdicts import Violation


def judge_convergence(simulation, run):
    adapter, commit = simulation.adapter, run.commit
    if run.result is None:
        if not adapter.cannot_be_read(run.error):
            raise Violation(verdicts.CONVERGES, run.error)
        simulation.counts["ends: blocked by an account that cannot be read"] += 1
        return
    stuck = [action for action in run.result.actions if action.status != "done"]
    for action in stuck:
        cause = _cause(simulation, action)
        if not (cause and cause(simulation, run, action)):
            raise Violation(verdicts.CONVERGES, f"{action.name}: {action.reason}")
        simulation.counts[f"ends: blocked by {cause.__name__.strip('_').replace('_', ' ')}"] += 1
    named = {handle for action in stuck for handle in (action.name, commit.old_names.get(action.name)) if handle}
    for gap in gaps(adapter, simulation.environment, run):
        if not (gap.name in named or gap.tools & named or adapter.is_invisible(commit, gap)):
            raise Violation(verdicts.CONVERGES, f"nothing names {gap}")
    for name in commit.tools.keys() - named:
        _judge_twins(simulation, run, adapter.named(name))
    simulation.counts["ends: in sync"] += not stuck


def _cause(simulation, action):
    """Return the check of the reason that an action gives."""
    if simulation.environment.fail_on.intersection(action.blocked_by):
        return _fail_on
    if set(CODES).intersection(action.blocked_by):
        return _a_route_that_would_break
    if "agent-may-exist" in action.blocked_by:
        return _an_agent_with_its_prompt
    return next((cause for sign, cause in (_CAUSES | simulation.adapter.causes).items() if sign in action.reason), None)


def _judge_twins(simulation, run, twins):
    """No exact copy of the declared tool remains, and a twin that differs is named."""
    forms = [tool.essence for tool in twins]
    warned = " ".join(warning.message for warning in run.result.warnings)
    if len(twins) > 1:
        copies = forms.count(simulation.adapter.essence(run.commit.definition(twins[0].name)))
        if copies > 1 or not all(tool.id in warned for tool in twins):
            raise Violation(verdicts.NO_DUPLICATE, f"{len(twins)} tools are named {twins[0].name}")
        simulation.counts["ends: warned of a twin that differs"] += 1


def _fail_on(simulation, run, action):
    return set(action.blocked_by) <= {warning.code for warning in run.result.warnings}


def _a_route_that_would_break(simulation, run, action):
    """A commit that breaks nothing goes through whole, unless a part of it is stuck for a reason of another kind."""
    adapter, routes = simulation.adapter, simulation.adapter.routes()
    causes = {_cause(simulation, each) for each in run.result.actions if each.status != "done"}
    others = causes - {_a_route_that_would_break, _another_action}
    commit = run.commit if adapter.shows_prompts() else replace(run.commit, prompts={})
    whole = as_declared(routes, commit, adapter.offer)
    # A tool that is off is meant to come back, so what it offers may be kept for it.
    return others or any(breaks_in(form(whole)) - breaks_in(form(routes)) for form in (list, switched_on))


def _an_external_tool_that_is_missing_or_repeated(simulation, run, action):
    return any(len(simulation.adapter.named(name)) != 1 for name in run.commit.externals)


def _a_user_of_the_tool(simulation, run, action):
    return any(f"'{agent}'" in action.reason for agent in simulation.adapter.holders(action.id))


def _twins_that_differ(simulation, run, action):
    adapter = simulation.adapter
    twins = adapter.named(action.name) or adapter.named(run.commit.old_names.get(action.name))
    return any(tool.essence != twins[0].essence for tool in twins)


def _twins_under_the_old_name(simulation, run, action):
    return len(simulation.adapter.named(run.commit.old_names.get(action.name))) > 1


def _another_action(simulation, run, action):
    awaited = re.search(r"waits for (\w+) '(\w+)'", action.reason).groups()
    return any((each.kind, each.name) == awaited and each.status != "done" for each in run.result.actions)


def _the_delete_limit(simulation, run, action):
    names = [tool.name for tool in simulation.adapter.tools().values()]
    spare = len(names) - len(run.commit.tools.keys() & set(names))
    count, limit = map(int, re.search(r"(\d+) deletes? and the limit is (\d+)", action.reason).groups())
    environment = simulation.environment
    renamed = () if environment.platform.renames_in_place else run.commit.old_names.values()
    unwanted = sum(run.commit.prunes(environment, name) or name in renamed for name in names)
    return environment.max_deletes is None and limit < count <= min(spare, unwanted)


def _agents_named(simulation, action):
    return list(simulation.adapter.agents().values()).count(action.name)


def _a_missing_agent(simulation, run, action):
    return not (simulation.environment.create_agents or _agents_named(simulation, action))


def _two_agents_of_one_name(simulation, run, action):
    return _agents_named(simulation, action) > 1


def _an_agent_with_its_prompt(simulation, run, action):
    others = [route for route in simulation.adapter.routes() if route.place[0] not in run.commit.agents]
    return any(same_text(route.text, run.commit.prompt((action.name, MAIN))) for route in others)


def _a_held_edit(simulation, run, action):
    """Only the settings that it names are checked. A run of an older commit leaves values that pass for a person's."""
    adapter = simulation.adapter
    named = {setting for setting, path in adapter.layout.paths.items() if f"{adapter.name}.{path}" in action.reason}
    in_use = any(route.text or route.held for route in adapter.routes() if route.place[0] == action.name)
    if in_use and Key(VOICE) not in dict(adapter.settings())[action.name]:
        # Nothing shows whether a person chose the platform's default.
        named.discard(VOICE)
    edited = all((action.name, setting) in simulation.ledger.edited_settings for setting in named)
    return simulation.environment.on_drift == "hold" and (edited or simulation.has_raced)


_CAUSES = {
    "in the console; keep that with": _a_held_edit,
    "no active agent has this name": _a_missing_agent,
    "agents have this name": _two_agents_of_one_name,
    "still used by": _a_user_of_the_tool,
    "different tools could be it": _twins_that_differ,
    "also has an old name": _twins_under_the_old_name,
    "the external tool": _an_external_tool_that_is_missing_or_repeated,
    "it waits for": _another_action,
    "and the limit is": _the_delete_limit,
}
