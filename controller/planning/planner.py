"""The one planner that a review, a deploy and the daemon all use."""

import hashlib
import json
from collections.abc import Sequence
from dataclasses import replace

from controller.model.desired import Agent, Environment, Policy, Secret, Tool
from controller.model.observed import Observed
from controller.model.plan import Action, History, Plan
from controller.planning import guards
from controller.planning.acceptance import Acceptance, waivers
from controller.planning.advice import (
    breaking_changes,
    declared_prompt_advice,
    flaws,
    hidden_tools,
    likely_renames,
    prompt_advice,
)
from controller.planning.agents import AgentPlanner, after_rewrite
from controller.planning.credentials import lost_credentials, secrets_to_new_hosts, unused_versions
from controller.planning.inline import guard_inline, inline_sources, with_inline_values
from controller.planning.library import Reach
from controller.planning.origin import held, with_origins
from controller.planning.staging import Staging
from controller.planning.tools import Match, Matching


def plan(matching: Matching, observed: Observed, policy: Policy, history: History | None = None) -> Plan:
    """Return the actions that make the platform match the manifests, in the order in which they run."""
    return judged(drafted(matching, observed), matching, policy, history)


def drafted(matching: Matching, observed: Observed) -> Plan:
    """Return the plan as the guards leave it that no flag lifts. It says which past versions the rest will need."""
    desired, library, environment = matching.desired, matching.library, matching.environment
    agents = observed.agents.values()
    staging = Staging(desired.agents, observed, library)
    matches = staging.matches(final_matches(matching, observed))
    needed = [secret.stored_name + suffix for secret in desired.secrets for suffix in secret.needed]
    secret_names, suffixes = observed.secrets | set(needed), environment.platform.secret_forms

    sources = inline_sources(desired.agents, observed)
    writes = [guards.guard_masks(with_inline_values(match.write, sources)) for match in matches if match.write]
    writes = [
        guards.guard_ignored_fields(guards.guard_secrets(action, secret_names, suffixes, observed.repeated_secrets))
        for action in writes
    ]
    # The embedded sandbox calls nothing, and a pulled project must be able to run there.
    if not environment.sandbox:
        writes = list(map(guards.guard_incomplete_create, writes))
    rewrites = AgentPlanner(matches, library, observed.agents, desired.externals).actions(
        staging.agents(matches), observed.agent_rows
    )
    deletes = list(matching.deletes(matches))
    actions: list[Action] = [
        *(
            Action(
                "secret", each.stored_name + suffix, "create", made_from=(each.forms.get(suffix, ""), each.stored_name)
            )
            for each in desired.secrets
            for suffix in each.needed
            if each.stored_name + suffix not in observed.secrets
        ),
        *staging.in_order(guards.guard_renames(sorted(writes, key=_by_name), agents), sorted(rewrites, key=_by_name)),
        *sorted(deletes, key=_by_name),
    ]
    actions = guards.guard_deletes(guards.block_dependents(guard_inline(actions, matches)), observed, library)
    deleted = {action.remote_id for action in deletes}
    owned = deleted | {remote.id for match in matches for remote in (match.winner, *match.others) if remote}
    return Plan(
        environment=environment.name,
        # Taken before the guards that a flag can lift, so that a reviewed plan stays valid when it is lifted.
        digest=digest(environment, actions, waivers(desired, environment.fail_on)),
        actions=tuple(actions),
        warnings=tuple(matching.leftovers(matches, deleted)),
        declared={"tool": len(desired.tools), "agent": len(desired.agents), "secret": len(desired.secrets)},
        unmanaged=len(library.tools) - len(owned | matching.external_ids),
        skipped=tuple(map(_label, desired.skipped)),
        secret_names=frozenset(secret_names),
        harmless=environment.harmless,
        observed=observed,
    )


def judged(draft: Plan, matching: Matching, policy: Policy, history: History | None) -> Plan:
    """Return a drafted plan with its origins and warnings, and with the guards that a flag can lift."""
    desired, library, observed, environment = matching.desired, matching.library, draft.observed, policy.environment
    actions = with_origins(draft.actions, history, library)
    actions = guards.block_dependents(guards.limit_deletes(actions, len(desired.tools), library, policy))
    if environment.suspend:
        reason = f"environment '{environment.name}' is suspended; remove 'suspend' from toolsync.yaml"
        actions = [action.block(reason) for action in actions]
    reach = Reach(actions, observed.agents.values(), library)
    actions = [reach.noted_on(action) for action in actions]
    acceptance = Acceptance(desired, observed.agent_rows, policy)
    warnings = [
        *secrets_to_new_hosts(replace(draft, actions=tuple(actions)), history, environment.platform.secret_forms),
        *(each for action in actions for each in (*lost_credentials(action, history), *breaking_changes(action))),
        *(likely_renames(actions) if environment.platform.renames_in_place else ()),
        *environment.platform.advise(desired.tools, actions, reach),
        *hidden_tools(actions, reach),
        *declared_prompt_advice(desired, actions, observed, library),
        *prompt_advice(actions, reach, library, sandbox=environment.sandbox),
        *flaws(desired, actions, observed, reach),
        *draft.warnings,
    ]
    actions = guards.block_dependents(acceptance.guard(actions, warnings))
    warnings += unused_versions(desired, observed, actions)
    if environment.on_drift == "hold":
        actions = held(actions, history, library, policy)
    return replace(draft, actions=tuple(actions), warnings=acceptance.shown(warnings))


def final_matches(matching: Matching, observed: Observed) -> Sequence[Match]:
    """Choose between twins by who uses them once this plan is done, so that the next plan chooses alike."""
    matches = matching.told_apart(observed.agents.values())
    if not any(match.others for match in matches):
        return matches
    planner = AgentPlanner(matches, matching.library, observed.agents, matching.desired.externals)
    rewrites = {action.remote_id: action for action in planner.actions(matching.desired.agents, observed.agent_rows)}
    later = matching.told_apart(after_rewrite(agent, rewrites.get(agent.row.id)) for agent in observed.agents.values())
    return [then if then.by_use else now for now, then in zip(matches, later, strict=True)]


def _by_name(action: Action) -> str:
    return action.name


def _label(item: Tool | Agent | Secret) -> str:
    return f"agent {item.label}" if isinstance(item, Agent) else item.name


def digest(environment: Environment, actions: Sequence[Action], waived: Sequence[Sequence[str]] = ()) -> str:
    """Return a fingerprint of what a plan would do. Saved plans hold it, so its input must never change."""
    content = [
        [
            action.key,
            action.verb,
            action.status,
            action.tool_type.aligned(action.remote.definition, action.definition or {}) if action.remote else None,
            action.definition,
            [[change.path, change.before, change.after] for change in action.changes if action.kind == "agent"],
            {
                name: [sorted([each.name, each.id or ""] for each in edit.attach), sorted(edit.detach)]
                for name, edit in action.edits.items()
            },
            *([name, tool.definition] for name, tools in action.inline.items() for tool in tools),
        ]
        for action in sorted(actions, key=lambda action: action.key)
    ]
    scope: list[object] = [environment.name, environment.platform.name, environment.account_id, environment.sandbox]
    # A plan that was reviewed as blocked by one of these must not pass once the setting is gone.
    scope += [environment.suspend, environment.max_deletes, environment.on_drift]
    if environment.fail_on:
        scope += [sorted(environment.fail_on), waived]
    return hashlib.sha256(json.dumps([scope, content], sort_keys=True).encode()).hexdigest()
