"""Turns a plan into what may be shown: the masked plan, the catalogue of tools, and the daemon's inventory."""

import json
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property

from controller.model.desired import NONE_HARMLESS, Desired, Harmless
from controller.model.observed import Head
from controller.model.plan import Action, Change, Plan, action_key, dotted
from controller.model.public import MASK, CatalogueEntry, Holding, PublicAction, PublicChange, PublicPlan
from controller.model.tool_shape import ToolShape
from controller.planning.agents import candidate_rows, edited
from controller.planning.library import Library
from controller.redaction.credentials import masked
from controller.redaction.looks import telling_spans
from controller.redaction.prose import credentials_in_prose, masked_prose
from controller.redaction.scrubbing import Scrubber
from controller.redaction.spans import RandomLooking, replaced

_LONGEST_REASON = 1500


class _Hidden:
    """What a plan masks in its changes, to keep it out of the rest too. It is gathered only once a text needs it."""

    def __init__(self, plan: Plan) -> None:
        self._plan = plan

    @cached_property
    def in_actions(self) -> set[str]:
        return set(_credentials(self._plan))

    @cached_property
    def in_any_tool(self) -> set[str]:
        names = self._plan.secret_names
        tools = (tool for tool in self._plan.observed.tools if tool.tool_type.is_managed)
        return self.in_actions.union(*(tool.tool_type.credentials(tool.definition, (), names) for tool in tools))

    @cached_property
    def scrubber(self) -> Scrubber:
        return Scrubber(self.in_actions)

    @cached_property
    def _words(self) -> set[str]:
        return {each[span.start : span.end] for each in self.in_actions for span in telling_spans(each)}

    def masked_message(self, text: str) -> str:
        """Mask a warning or a reason. A random-looking word that no change holds is an id or a commit, and stays."""

        def mask(word: str) -> str:
            return word if isinstance(word, RandomLooking) and word not in self._words else MASK

        return replaced(text, telling_spans(text), mask)


def redact(plan: Plan) -> PublicPlan:
    hidden = _Hidden(plan)
    variants: dict[str, int] = {}
    return PublicPlan(
        environment=plan.environment,
        digest=plan.digest,
        actions=tuple(_public_action(action, plan, hidden, variants) for action in plan.actions),
        warnings=tuple(replace(each, message=hidden.masked_message(each.message)) for each in plan.warnings),
        declared=plan.declared,
        unmanaged=plan.unmanaged,
        skipped=plan.skipped,
        superseded=plan.superseded,
        only=plan.only,
        left_out=plan.left_out,
        note=plan.note if any(action.status in ("pending", "done") for action in plan.actions) else None,
    )


def catalogue_entries(desired: Desired) -> list[CatalogueEntry]:
    users = defaultdict(list)
    for agent in desired.agents:
        for name in {name for names in agent.lists.values() for name in names}:
            users[name].append(agent.label)
    secret_names = {name for secret in desired.secrets for name in secret.stored_names.values()}
    entries = []
    for tool in sorted((each.as_written for each in desired.every_tool), key=lambda tool: tool.name):
        fields = tool.tool_type.replace_credentials((), tool.tool_type.described(tool.definition), masked, secret_names)
        entries.append(CatalogueEntry(fields, tuple(users[tool.name])))
    for external in sorted(desired.externals, key=lambda each: each.name):
        fields = {"name": external.name, "type": "external", "description": "Another team manages this tool."}
        entries.append(CatalogueEntry(fields, tuple(users[external.name])))
    return entries


def _public_action(action: Action, plan: Plan, hidden: _Hidden, variants: dict[str, int]) -> PublicAction:
    reason = action.reason and hidden.masked_message(action.reason)
    if reason and action.status == "failed":
        # Cut after scrubbing, or the first half of a credential would survive.
        reason = hidden.scrubber.scrub(reason)
        reason = reason if len(reason) <= _LONGEST_REASON else f"{reason[: _LONGEST_REASON - 200]} … {reason[-200:]}"
    return PublicAction(
        kind=action.kind,
        name=action.name,
        action=action.verb,
        id=action.remote_id,
        status=action.status,
        reason=reason,
        changes=tuple(_public_change(action, change, plan, hidden, variants) for change in action.changes),
        agents=action.agents,
        origin=action.origin,
        duplicate=action.duplicate,
        renamed_from=action.takes_over.name if action.takes_over else None,
        renamed_to=action.successor,
        blocked_by=action.blocked_by,
    )


def _public_change(
    action: Action, change: Change, plan: Plan, hidden: _Hidden, variants: dict[str, int]
) -> PublicChange:
    before, after = change.before, change.after
    if action.kind == "tool":
        real = json.dumps([before, after], sort_keys=True) if action.verb == "update" else ""
        variant = variants.setdefault(real, len(variants))
        return replace(masked_change(action.tool_type, change, plan.secret_names), variant=variant)
    if dotted(change.path) in action.prompts and action.agent and action.agent.head:
        before, after = masked_prompts((before, after), hidden.in_any_tool, plan.harmless)
    return PublicChange(dotted(change.path), before, after, change.origin)


def masked_prompts(texts: Sequence[str], known: Collection[str], harmless: Harmless) -> list[str]:
    """Mask the versions of a prompt. What one of them gives away as a credential is one in the others too."""
    found = [each for text in texts for each in credentials_in_prose(text, known, harmless)]
    return [masked_prose(text, found) for text in texts]


def masked_change(tool_type: ToolShape, change: Change, secret_names: Collection[str]) -> PublicChange:
    mask = tool_type.replace_credentials
    before, after = (mask(change.path, side, masked, secret_names) for side in (change.before, change.after))
    return PublicChange(dotted(change.path), before, after, change.origin)


def agent_credentials(head: Head, new_prompts: Iterable[str], harmless: Harmless = NONE_HARMLESS) -> list[str]:
    """Return the credentials that a write to this agent could carry, and so that an error could echo."""
    prose = "\n".join([head.prompt, *new_prompts])
    return [
        *credentials_in_prose(prose, (), harmless),
        *(each for tool in head.inline_tools for each in tool.tool_type.credentials(tool.definition)),
    ]


def _credentials(plan: Plan) -> Iterator[str]:
    for action in plan.actions:
        if action.agent and action.agent.head:
            yield from agent_credentials(action.agent.head, action.prompts.values(), plan.harmless)
        for definition in (
            action.definition,
            *(each.definition for each in (action.remote, action.takes_over) if each),
        ):
            if definition:
                form = action.tool_type.canonical(definition, action.tool_type.unknown_fields(definition))
                yield from action.tool_type.credentials(form, (), plan.secret_names)


def inventory(desired: Desired, plan: Plan) -> tuple[Holding, ...]:
    """Return the names of all that an environment manages, and who uses what, after the done actions of the plan."""
    library = Library(plan.observed.tools)
    done = {action.key: action for action in plan.actions if action.status == "done"}
    new_names = {key: action.name for key, action in done.items() if action.kind == "tool"}

    def name_of(reference: str) -> str:
        tool = next(iter(library.resolve(reference)), None)
        key = action_key("tool", tool.name, tool.id) if tool else reference
        return new_names.get(key, tool.name if tool else reference)

    uses: dict[str, list[str]] = {}
    users: dict[str, list[str]] = defaultdict(list)
    for agent in plan.observed.agents.values():
        if agent.head and not agent.row.archived:
            rewrite = done.get(action_key("agent", agent.row.name, agent.row.id))
            lists = edited(agent.head.lists, rewrite.edits if rewrite else {}, {})
            references = [*(each for held in lists.values() for each in held), *(r.target for r in agent.head.fixed)]
            uses[agent.row.id] = sorted(set(map(name_of, references)))
            for name in uses[agent.row.id]:
                users[name].append(agent.row.name)

    undeclared = [action.remote for action in plan.actions if action.verb == "delete" and action.remote]
    types = {tool.name: tool.type for tool in undeclared} | {tool.name: tool.type for tool in desired.tools}
    types |= {each.name: "external" for each in desired.externals}
    holdings = []
    awaited: dict[str, list[str]] = defaultdict(list)
    for declared, rows in zip(desired.agents, candidate_rows(desired.agents, plan.observed.agent_rows), strict=True):
        row = rows[0] if len(rows) == 1 else None
        name = declared.name or (row.name if row else declared.label)
        holdings.append(Holding("agent", name, row.workflow if row else "", tuple(uses.get(row.id, ()) if row else ())))
        for tool_name in {each for names in declared.lists.values() for each in names} - set(holdings[-1].related):
            awaited[tool_name].append(name)
    holdings[:0] = [
        Holding("tool", name, types[name], tuple(sorted(users[name])), tuple(awaited[name])) for name in sorted(types)
    ]
    holdings += [
        Holding("secret", secret.stored_name + suffix, "", ()) for secret in desired.secrets for suffix in secret.needed
    ]
    return tuple(holdings)


def unread_agents(plan: Plan) -> int | None:
    """Return how many active agents the plan did not read, or None if it listed no agent."""
    rows = plan.observed.agent_rows
    return sum(not row.archived and row.id not in plan.observed.agents for row in rows) if rows else None
