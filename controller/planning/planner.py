"""The one planner that a review, a deploy and the daemon all use."""

import hashlib
import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import lru_cache
from operator import attrgetter

from controller.model.desired import Agent, Secret, Tool
from controller.model.environment import Environment, Policy
from controller.model.links import Directory
from controller.model.observed import Observed
from controller.model.plan import Action, Delete, History, Plan, Publish, Write, among
from controller.model.public import Advice
from controller.planning import guards, settings
from controller.planning.acceptance import Acceptance, waivers
from controller.planning.advice import flaws, likely_renames, platform_advice
from controller.planning.agents import AgentPlanner, Roster, after_publish, bare_agent, linked
from controller.planning.callers import broken_routes, changed_signatures, hidden_tools, in_running_order, paired
from controller.planning.credentials import (
    lost_credentials,
    secrets_given_to_agents,
    secrets_to_new_hosts,
    unused_versions,
)
from controller.planning.guards import with_changed, with_dependents_blocked
from controller.planning.inline import inline_sources, with_inline_values
from controller.planning.library import with_reach
from controller.planning.links import directory_of, linked_write
from controller.planning.matching import Match, Matching, match_tools
from controller.planning.origin import console_edits_held, with_origins
from controller.planning.situation import Guard, Situation
from controller.planning.staging import Staging
from controller.planning.testing import gated

# No flag lifts these. They are part of the digest.
FIRM_GUARDS: Sequence[Guard] = (
    guards.forbidden_verbs,
    guards.stored_masks,
    settings.masks_sent_back,
    guards.missing_secrets,
    guards.ignored_fields,
    guards.incomplete_creates,
    guards.names_in_use,
    guards.deletes_in_use,
)
# A flag or a setting lifts these. They come after the digest, so that a reviewed plan stays valid when one is lifted.
LIFTABLE_GUARDS: Sequence[Guard] = (
    guards.too_many_deletes,
    secrets_to_new_hosts,
    secrets_given_to_agents,
    lost_credentials,
    settings.settings_to_new_hosts,
    settings.lost_setting_credentials,
    settings.misspelt_keys,
    settings.agents_that_may_exist,
    changed_signatures,
    likely_renames,
    platform_advice,
    hidden_tools,
    flaws,
    console_edits_held,
    gated,
)
# Only what will run counts for these, so each block can lead to another.
ROUTE_GUARDS: Sequence[Guard] = (guards.half_deployed, broken_routes)

_BY_NAME = attrgetter("name")
_json_text = lru_cache(maxsize=64)(json.dumps)


def plan(matching: Matching, observed: Observed, policy: Policy, history: History | None = None) -> Plan:
    """Return the actions that make the platform match the manifests, in the order in which they run."""
    return judged(drafted(matching, observed), matching, policy, history)


def drafted(matching: Matching, observed: Observed) -> Plan:
    """Return the plan as the firm guards leave it, with its digest. It says which past versions the rest will need."""
    environment = matching.environment
    draft = _guarded(_unguarded(matching, observed), FIRM_GUARDS, Situation(matching, Policy(environment)))
    return replace(draft, digest=digest(environment, draft.actions, waivers(matching.desired, environment.fail_on)))


def judged(draft: Plan, matching: Matching, policy: Policy, history: History | None) -> Plan:
    """Return a drafted plan with its origins, its warnings, and the blocks that can be lifted."""
    situation = Situation(matching, policy, history or History())
    actions = with_origins(draft.actions, history, matching.library)
    actions = with_reach(actions, draft.observed.agents.values(), matching.library)
    planned = _guarded(paired(replace(draft, actions=tuple(actions)), situation), LIFTABLE_GUARDS, situation)
    while True:
        statuses = [action.status for action in planned.actions]
        planned = _guarded(planned, ROUTE_GUARDS, situation)
        if statuses == [action.status for action in planned.actions]:
            break
    planned = in_running_order(_guarded(planned, [guards.suspension], situation), situation)
    warnings = (*planned.warnings, *unused_versions(matching.desired, planned.observed, planned.actions))
    acceptance = Acceptance(matching.desired, planned.manifests, policy)
    actions = list(map(acceptance.with_tolerated, planned.actions))
    return replace(planned, actions=tuple(actions), warnings=acceptance.shown(warnings))


def _guarded(planned: Plan, in_turn: Iterable[Guard], situation: Situation) -> Plan:
    acceptance = Acceptance(situation.matching.desired, planned.manifests, situation.policy)
    for guard in in_turn:
        found = list(guard(planned, situation))
        planned = with_changed(planned, (each for each in found if isinstance(each, Action)))
        if warnings := [each for each in found if isinstance(each, Advice)]:
            planned = with_changed(planned, acceptance.blocked(planned.actions, warnings))
            planned = replace(planned, warnings=(*planned.warnings, *warnings))
    return planned


def _unguarded(matching: Matching, observed: Observed) -> Plan:
    desired, library, environment = matching.desired, matching.library, matching.environment
    roster, platform = Roster(desired.agents, observed.agent_rows), environment.platform
    creating = roster.missing if environment.create_agents else []
    bare = [bare_agent(manifest.label) for manifest in creating]
    manifests = roster.manifests | {agent.row.id: each for agent, each in zip(bare, creating, strict=True)}
    observed = replace(observed, agents={**observed.agents, **{agent.row.id: agent for agent in bare}})
    staging = Staging(manifests, observed.agents, library, platform.agent_settings)
    matches = staging.matches(final_matches(matching, observed, manifests))
    kinds = (kind for kind in platform.kinds if any(item.kind == kind for item in desired.items))
    others = [match_tools(desired, observed.library.get(kind, ()), environment, kind) for kind in kinds]
    directory = Directory()
    if others or any(agent.settings for agent in desired.agents):
        every_match = [*matches, *(match for each in others for match in each.matches)]
        directory = directory_of(platform.kinds, desired, observed, every_match, manifests)
    shape = platform.agent_settings and platform.agent_settings.showing(environment.harmless)
    planner = AgentPlanner(matches, library, desired.externals, shape, directory)
    agents = [
        *linked(list(planner.actions(staging.manifests(matches), observed.agents))),
        *(Action("agent", each.label, "update").block(why) for each, why in roster.unmatched if each not in creating),
    ]
    sources = inline_sources(desired, manifests, observed.agents)
    deletes = sorted(matching.deletes(matches), key=_BY_NAME)
    copies = [delete for each in others for delete in each.deletes(each.matches)]
    actions = [
        *_secret_creates(desired.secrets, observed, environment),
        *sorted((with_inline_values(match.write, sources) for match in matches if match.write), key=_BY_NAME),
        *filter(None, (linked_write(match, directory) for each in others for match in each.matches)),
        *sorted(agents, key=lambda action: (action.verb != "create", action.name)),
        *copies,
        *deletes,
    ]
    deleted = {action.remote_id for action in deletes}
    owned = deleted | {remote.id for match in matches for remote in (match.winner, *match.others) if remote}
    return Plan(
        environment=environment.name,
        digest="",
        actions=with_dependents_blocked(actions),
        warnings=(
            *matching.leftovers(matches, deleted),
            *(advice for each in others for advice in each.leftovers(each.matches, {c.remote_id for c in copies})),
        ),
        declared=desired.counts,
        unmanaged=len(library.tools) - len(owned | matching.external_ids),
        skipped=tuple(map(_label, desired.skipped)),
        secret_names=observed.secrets | {action.name for action in actions if action.kind == "secret"},
        harmless=environment.harmless,
        observed=observed,
        manifests=manifests,
    )


def _secret_creates(secrets: Iterable[Secret], observed: Observed, environment: Environment) -> Iterator[Write]:
    stored = observed.secrets
    for name in (secret.stored_name + suffix for secret in secrets for suffix in secret.needed):
        if name not in stored:
            declared = Tool(environment.platform.kinds["secret"].shape, {"name": name}, kind="secret")
            yield Write("secret", name, "create", declared=declared)


def final_matches(matching: Matching, observed: Observed, manifests: Mapping[str, Agent]) -> Sequence[Match]:
    """Choose between twins by who uses them once this plan is done, so that the next plan chooses alike."""
    matches = matching.told_apart(observed.agents.values())
    if not any(match.others for match in matches):
        return matches
    actions = AgentPlanner(matches, matching.library, matching.desired.externals).actions(manifests, observed.agents)
    publishes = {action.agent.row.id: action for action in among(actions, Publish)}
    later = matching.told_apart(after_publish(agent, publishes.get(key)) for key, agent in observed.agents.items())
    return [then if then.by_use else now for now, then in zip(matches, later, strict=True)]


def _label(item: Tool | Agent | Secret) -> str:
    return f"agent {item.label}" if isinstance(item, Agent) else item.name


def digest(environment: Environment, actions: Sequence[Action], waived: Sequence[Sequence[str]] = ()) -> str:
    """Return a fingerprint of what a plan would do. Saved plans hold it, so its input must never change."""
    content = [[each.key, each.verb, each.status, *_content(each)] for each in sorted(actions, key=attrgetter("key"))]
    scope: list[object] = [environment.name, environment.platform.name, environment.account_id, environment.sandbox]
    # A plan that was reviewed as blocked by one of these must not pass once the setting is gone.
    scope += [environment.suspend, environment.max_deletes, environment.on_drift]
    if environment.test_before_publish:
        scope.append("testBeforePublish")
    if environment.fail_on:
        scope += [sorted(environment.fail_on), waived]
    fingerprint = hashlib.sha256()
    for piece in _json_pieces([scope, content]):
        fingerprint.update(piece.encode())
    return fingerprint.hexdigest()


def _json_pieces(value: object) -> Iterator[str]:
    """Yield the value as JSON with sorted keys, in pieces, so that a prompt which agents share is encoded once."""
    if isinstance(value, list) and value:
        for index, item in enumerate(value):
            yield ", " if index else "["
            yield from _json_pieces(item)
        yield "]"
    else:
        yield _json_text(value) if isinstance(value, str) else json.dumps(value, sort_keys=True)


def _content(action: Action) -> list[object]:
    if isinstance(action, Write):
        before = action.remote and action.tool_type.aligned(action.remote.definition, action.definition)
        return [before, action.definition or None, [], {}]
    if isinstance(action, Delete):
        return [action.remote.definition, None, [], {}]
    changes = [[change.path, change.before, change.after] for change in action.changes]
    if not isinstance(action, Publish):
        return [None, None, changes, {}]
    edits = {
        name: [sorted([each.name, each.id or ""] for each in edit.attach), sorted(edit.detach)]
        for name, edit in action.edits.items()
    }
    return [None, None, changes, edits, *([name, t.definition] for name, tools in action.inline.items() for t in tools)]
