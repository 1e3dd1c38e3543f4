"""The one step from a plan to a plan that may be shown."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import cache

from controller.model.credentials import credentials_in, replace_credentials
from controller.model.desired import Desired
from controller.model.plan import Action, Change, Plan, dotted
from controller.model.public import MASK, CatalogueEntry, PublicAction, PublicChange, PublicPlan
from controller.model.scrubbing import Scrubber
from controller.planning.compare import canonical

_LONGEST_REASON = 1500


def redact(plan: Plan) -> PublicPlan:
    scrubber = cache(lambda: Scrubber(_credentials(plan)))
    return PublicPlan(
        environment=plan.environment,
        digest=plan.digest,
        actions=tuple(_public_action(action, plan, scrubber) for action in plan.actions),
        warnings=plan.warnings,
        declared=plan.declared,
        unmanaged=plan.unmanaged,
        skipped=plan.skipped,
    )


def catalogue_entries(desired: Desired) -> list[CatalogueEntry]:
    users = defaultdict(list)
    for agent in desired.agents:
        for name in {name for names in agent.lists.values() for name in names}:
            users[name].append(agent.label)
    secret_names = {secret.stored_name for secret in desired.secrets}
    entries = []
    for tool in sorted(desired.every_tool, key=lambda tool: tool.name):
        # The canonical form of a code tool lacks what only the v1 form can take.
        fields = tool.definition if tool.type == "code_tool" else canonical(tool.definition)
        masked = replace_credentials((), fields, lambda _: MASK, secret_names)
        entries.append(CatalogueEntry(masked, tuple(users[tool.name])))
    return entries


def _public_action(action: Action, plan: Plan, scrubber: Callable[[], Scrubber]) -> PublicAction:
    reason = action.reason
    if reason and action.status == "failed":
        # Cut after scrubbing, or the first half of a credential would survive.
        reason = scrubber().scrub(reason)
        reason = reason if len(reason) <= _LONGEST_REASON else f"{reason[: _LONGEST_REASON - 200]} … {reason[-200:]}"
    return PublicAction(
        kind=action.kind,
        name=action.name,
        verb=action.verb,
        remote_id=action.remote_id,
        status=action.status,
        reason=reason,
        changes=tuple(_public_change(action, change, plan) for change in action.changes),
        agents=action.agents,
        origin=action.origin,
        duplicate=action.duplicate,
    )


def _public_change(action: Action, change: Change, plan: Plan) -> PublicChange:
    before, after = change.before, change.after
    only_reordered = change.path in (("queryParams",), ("parameters",))
    if action.kind == "tool" and not only_reordered:
        before, after = (
            replace_credentials(change.path, side, lambda _: MASK, plan.secret_names) for side in (before, after)
        )
    return PublicChange(dotted(change.path), before, after, change.origin)


def _credentials(plan: Plan) -> Iterator[str]:
    for action in plan.actions:
        extra = action.declared.extra if action.declared else ()
        for definition in (action.definition, action.remote.definition if action.remote else None):
            if definition:
                yield from credentials_in((), canonical(definition, extra), plan.secret_names)
