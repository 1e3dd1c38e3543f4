"""Judges the last calm run: all is in sync, or the run names what is not, and the sandbox bears each cause out."""

import re

from tests.simulation import verdicts
from tests.simulation.account import agent_named, content_of, essence, holders, name_of, prunable, tools_named
from tests.simulation.ledger import PERSON
from tests.simulation.sync import gaps, is_invisible
from tests.simulation.verdicts import Violation


def judge_convergence(simulation, run):
    platform, commit = simulation.platform, run.commit
    if run.result is None:
        if not ("only part of the tool list" in run.error and platform.readings.tool_list == "paged"):
            raise Violation(verdicts.CONVERGES, run.error)
        simulation.counts["ends: blocked by a paged list"] += 1
        return
    stuck = [action for action in run.result.actions if action.status != "done"]
    for action in stuck:
        cause = next((cause for sign, cause in _CAUSES.items() if sign in action.reason), None)
        if not (cause and cause(simulation, run, action)):
            raise Violation(verdicts.CONVERGES, f"{action.name}: {action.reason}")
        simulation.counts[f"ends: blocked by {cause.__name__.strip('_').replace('_', ' ')}"] += 1
    named = {handle for action in stuck for handle in (action.name, commit.old_names.get(action.name)) if handle}
    for gap in gaps(platform, simulation.environment, commit):
        if not (gap.name in named or gap.tools & named or is_invisible(platform, commit, gap)):
            raise Violation(verdicts.CONVERGES, f"nothing names {gap}")
    for name in commit.tools.keys() - named:
        _judge_twins(simulation, run, tools_named(platform, name))
    simulation.counts["ends: in sync"] += not stuck


def _judge_twins(simulation, run, twins):
    """No exact copy of the declared tool remains, and a twin that differs is named."""
    forms = [essence(tool["definition"]) for tool in twins]
    warned = " ".join(warning.message for warning in run.result.warnings)
    if len(twins) > 1:
        copies = forms.count(essence(run.commit.definition(name_of(twins[0]))))
        if copies > 1 or not all(tool["toolId"] in warned for tool in twins):
            raise Violation(verdicts.NO_DUPLICATE, f"{len(twins)} tools are named {name_of(twins[0])}")
        simulation.counts["ends: warned of a twin that differs"] += 1


def _a_draft(simulation, run, action):
    branch = agent_named(simulation.platform, action.name).live_branch
    # A write of ours that crossed a teammate's publish holds the old head's content, and passes for a person's.
    crossed = content_of(branch.working_config) != content_of(branch.head.config)
    return crossed or any(edit.actor is PERSON for edit in simulation.ledger.edits_in(branch))


def _a_user_of_the_tool(simulation, run, action):
    return any(f"'{agent.name}'" in action.reason for agent in holders(simulation.platform, action.id))


def _an_unseen_user_of_the_tool(simulation, run, action):
    platform = simulation.platform
    return any(
        agent.hidden
        or platform.readings.references == "hidden"
        or (platform.readings.references == "hidden_in_draft" and agent.live_branch.draft)
        for agent in holders(platform, action.id)
    )


def _twins_that_differ(simulation, run, action):
    platform = simulation.platform
    twins = tools_named(platform, action.name) or tools_named(platform, run.commit.old_names.get(action.name))
    return any(essence(tool["definition"]) != essence(twins[0]["definition"]) for tool in twins)


def _another_action(simulation, run, action):
    awaited = re.search(r"waits for (\w+) '(\w+)'", action.reason).groups()
    return any((each.kind, each.name) == awaited and each.status != "done" for each in run.result.actions)


def _the_delete_limit(simulation, run, action):
    names = [name_of(tool) for tool in simulation.platform.tools.values()]
    spare = len(names) - len(run.commit.tools.keys() & set(names))
    count, limit = map(int, re.search(r"(\d+) deletes? and the limit is (\d+)", action.reason).groups())
    environment = simulation.environment
    return environment.max_deletes is None and limit < count <= min(spare, sum(prunable(environment, n) for n in names))


def _a_missing_secret(simulation, run, action):
    return "auth" in run.commit.definition(action.name) and not simulation.platform.secret_names


def _hidden_references(simulation, run, action):
    return simulation.platform.readings.references == "hidden"


def _a_field_that_cannot_be_cleared(simulation, run, action):
    readings, stored = simulation.platform.readings, simulation.platform.tools[action.id]["definition"]
    wanted = run.commit.definition(action.name)
    header = readings.patch == "deep" and stored.get("headers") and "headers" not in wanted
    body = readings.empty_body == "refused" and stored.get("requestBody") and "requestBody" not in wanted
    return header or (body and readings.patch != "replace")


_CAUSES = {
    "unpublished edits": _a_draft,
    "still used by": _a_user_of_the_tool,
    "this key cannot see": _an_unseen_user_of_the_tool,
    "different tools could be it": _twins_that_differ,
    "it waits for": _another_action,
    "and the limit is": _the_delete_limit,
    "neither declared nor in the vault": _a_missing_secret,
    "does not show the toolRefs": _hidden_references,
    "does not hold what was sent": _a_field_that_cannot_be_cleared,
}
