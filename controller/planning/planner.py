"""The one planner that a review, a deploy and the daemon all use."""

from controller.model.config import Environment, Policy
from controller.model.desired import Agent, Desired, Secret, Tool
from controller.model.observed import Observed
from controller.model.plan import Action, Advice, Plan
from controller.planning import advice, code_advice, guards
from controller.planning.agents import AgentPlanner, after_rewrite
from controller.planning.digest import digest
from controller.planning.library import Library
from controller.planning.match import Match, match_tools
from controller.planning.merge import in_sync
from controller.planning.prompts import hidden_tools, prompt_advice
from controller.planning.reach import Reach
from controller.planning.secrets import secret_actions, unused_versions
from controller.planning.tools import delete_actions, twins_left, write_action


def plan(desired: Desired, observed: Observed, policy: Policy) -> Plan:
    environment = policy.environment
    library = Library(observed.tools)
    agents = observed.agents.values()
    matches = _settled_matches(desired, observed, library, environment)
    secret_names = observed.secrets | {secret.stored_name for secret in desired.secrets}

    writes = [
        guards.guard_ignored_body(guards.guard_carried_credentials(guards.guard_secrets(action, secret_names)))
        for action in filter(None, map(write_action, matches))
    ]
    rewrites = AgentPlanner(matches, library, observed.agents).actions(desired.agents, observed.agent_rows)
    deletes = list(delete_actions(desired, matches, library, environment))
    actions: list[Action] = [
        *secret_actions(desired, observed),
        *guards.guard_renames(sorted(writes, key=_by_name), agents),
        *sorted(rewrites, key=_by_name),
        *sorted(deletes, key=_by_name),
    ]
    actions = guards.guard_deletes(guards.block_dependents(actions), observed, library)
    # Taken before the guards that a flag can lift, so that a reviewed plan stays valid when it is lifted.
    fingerprint = digest(environment, actions)
    actions = guards.block_dependents(guards.limit_deletes(actions, len(desired.tools), library, policy))
    if environment.suspend:
        reason = f"environment '{environment.name}' is suspended; remove 'suspend' from toolsync.yaml"
        actions = [action.block(reason) for action in actions]

    reach = Reach(actions, agents, library)
    actions = [reach.noted_on(action) for action in actions]
    deleted = {action.remote_id for action in deletes}
    owned = deleted | {remote.id for match in matches for remote in (match.winner, *match.others) if remote}
    return Plan(
        environment=environment.name,
        digest=fingerprint,
        actions=tuple(actions),
        warnings=(
            *advice.secrets_to_new_hosts(actions, observed),
            *(each for action in actions for each in advice.breaking_changes(action)),
            *(advice.likely_renames(actions) if environment.platform.renames_in_place else ()),
            *code_advice.stale_signatures(actions, reach),
            *code_advice.not_carried_over(desired.tools),
            *hidden_tools(actions, reach),
            # The embedded sandbox's agents have no prompt.
            *(() if environment.sandbox else prompt_advice(actions, reach, library)),
            *(Advice(problem.warning_code, str(problem)) for problem in desired.warnings),
            *twins_left(matches, deleted),
            *unused_versions(desired, observed, actions),
        ),
        declared={"tool": len(desired.tools), "agent": len(desired.agents), "secret": len(desired.secrets)},
        unmanaged=len(library.tools) - len(owned),
        skipped=tuple(map(_label, desired.skipped)),
        secret_names=frozenset(secret_names),
        observed=observed,
    )


def concerns_other_agents(desired: Desired, library: Library, environment: Environment) -> bool:
    """Whether a tool is to be updated, deleted or told from its twin. Only then are undeclared agents worth reading."""
    matches = match_tools(desired.tools, library, (), environment.platform)
    return any(match.others or (match.winner and not in_sync(match.tool, match.winner)) for match in matches) or any(
        delete_actions(desired, matches, library, environment)
    )


def _settled_matches(desired: Desired, observed: Observed, library: Library, environment: Environment) -> list[Match]:
    """Twins are told apart by who uses them, which this very plan may change. The next plan must choose alike."""
    matches = match_tools(desired.tools, library, observed.agents.values(), environment.platform)
    if not any(match.others for match in matches):
        return matches
    actions = AgentPlanner(matches, library, observed.agents).actions(desired.agents, observed.agent_rows)
    rewrites = {action.remote_id: action for action in actions}
    agents = [after_rewrite(agent, rewrites.get(agent.row.id)) for agent in observed.agents.values()]
    later = match_tools(desired.tools, library, agents, environment.platform)
    return [then if then.by_use else now for now, then in zip(matches, later, strict=True)]


def _by_name(action: Action) -> str:
    return action.name


def _label(item: Tool | Agent | Secret) -> str:
    return f"agent {item.label}" if isinstance(item, Agent) else item.name
