"""Turns a plan into what may be shown: the masked plan, the catalogue of tools, and the daemon's inventory."""

import json
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from functools import cached_property, lru_cache
from typing import Any

from controller.model.desired import TEST_REFS, Desired
from controller.model.observed import Head, RemoteTool
from controller.model.plan import Action, Change, Delete, Plan, Publish, Write, action_key, among
from controller.model.public import MASK, CatalogueEntry, Holding, Origin, PublicAction, PublicChange, PublicPlan
from controller.model.settings import SettingsShape
from controller.model.shapes import NONE_HARMLESS, Harmless, Shape
from controller.model.values import FieldPath, dotted, leaves, map_scalars, mappings_in
from controller.planning.agents import rewritten
from controller.planning.library import Library
from controller.planning.testing import tests_of
from controller.redaction.credentials import masked
from controller.redaction.looks import telling_spans
from controller.redaction.prose import credentials_in_prose, masked_prose
from controller.redaction.scrubbing import Scrubber, masked_names, with_masked_names
from controller.redaction.spans import RandomLooking, replaced

_LONGEST_REASON = 1500
# For an action that does not say what it writes. It masks everything.
_OPAQUE = Shape("")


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
    def from_settings(self) -> Scrubber:
        return unmistakable(self.in_any_tool)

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


def recorded_actions(plan: Plan) -> tuple[PublicAction, ...]:
    """Return the masked actions, with each field of what a delete takes away as a change."""

    def whole(action: Action, shown: PublicAction) -> PublicAction:
        if not isinstance(action, Delete):
            return shown
        remote = action.remote
        fields = remote.tool_type.replace_credentials((), remote.definition, masked, plan.secret_names)
        # A console edit shows in the tool as a whole, and is not traced to a field.
        origin: Origin = "git" if action.origin == "git" else "unknown"
        lost = (PublicChange(key, value, None, origin) for key, value in fields.items() if value is not None)
        return replace(shown, changes=tuple(map(with_masked_names, lost)))

    return tuple(map(whole, plan.actions, redact(plan).actions))


def catalogue_entries(desired: Desired) -> list[CatalogueEntry]:
    users = defaultdict(list)
    pinned = desired.pinned_names
    for agent in desired.agents:
        for name in {pinned.get(entry, entry) for entries in agent.tool_refs.values() for entry in entries}:
            users[name].append(agent.label)
    secret_names = {name for secret in desired.secrets for name in secret.stored_names.values()}
    entries = []
    for tool in sorted((each.as_called for each in desired.every_tool), key=lambda tool: tool.name):
        fields = tool.tool_type.replace_credentials((), tool.tool_type.described(tool.definition), masked, secret_names)
        entries.append(CatalogueEntry(masked_names(fields), tuple(users[tool.name])))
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
    changes = [_public_change(action, change, plan, hidden, variants) for change in action.changes]
    if isinstance(action, Publish):
        for swap in action.swaps:
            shown = (masked_change(swap.tool_type, change, plan.secret_names) for change in swap.changes)
            changes += [replace(each, path=f"{dotted(swap.path)}.{each.path}", origin=action.origin) for each in shown]
    return PublicAction(
        kind=action.kind,
        name=action.name,
        action=action.verb,
        id=action.remote_id,
        status=action.status,
        reason=reason,
        changes=tuple(changes),
        agents=action.agents,
        origin=action.origin,
        duplicate=isinstance(action, Delete) and bool(action.copy_of),
        renamed_from=action.takes_over.name if isinstance(action, Write) and action.takes_over else None,
        renamed_to=action.successor if isinstance(action, Delete) else None,
        blocked_by=action.blocked_by,
        test_runs=action.test_runs,
    )


def _public_change(
    action: Action, change: Change, plan: Plan, hidden: _Hidden, variants: dict[str, int]
) -> PublicChange:
    before, after = change.before, change.after
    if change.form == "value":
        real = json.dumps([before, after], sort_keys=True) if action.verb == "update" else ""
        shown = masked_change(action.tool_type if isinstance(action, Write) else _OPAQUE, change, plan.secret_names)
        variant = variants.setdefault(real, len(variants))
        return replace(shown, variant=variant) if variant else shown
    if change.form == "setting" and change.path[1:] == (TEST_REFS,):
        before, after = (sorted(getattr(each, "name", each) for each in side or ()) for side in (before, after))
        return PublicChange(TEST_REFS, before, after, change.origin, "names")
    if change.form == "names":
        return PublicChange(dotted(change.path), before, after, change.origin, change.form)
    shared_by, variant = "", variants.setdefault(_essence(before, after), len(variants))
    if change.form == "prompt":
        before, after = masked_prompts((before, after), hidden.in_any_tool, plan.harmless)
    else:
        shape = action.settings.shape if isinstance(action, Publish) and action.settings else SettingsShape("")
        path = change.path[1:]
        reached = [path, *(path + inner for inner, _ in leaves(before))]
        shared_by = next(filter(None, map(shape.shared.get, reached)), "")
        before, after = (masked_setting(shape, path, side, hidden.from_settings) for side in (before, after))
    shown = PublicChange(
        dotted(change.path), before, after, change.origin, change.form, shared_by, variant, change.path
    )
    return shown if change.form == "prompt" else with_masked_names(shown)


def _essence(before: Any, after: Any) -> str:
    """Return what two changes have in common if they are the same. Of a text, only the lines that differ count."""
    if isinstance(before, str) and isinstance(after, str):
        before, after = _differing_lines(before, after)
    return json.dumps([before, after], sort_keys=True)


@lru_cache(maxsize=16)  # Many agents often share one prompt.
def _differing_lines(before: str, after: str) -> tuple[Counter[str], Counter[str]]:
    old, new = (Counter(text.strip().splitlines()) for text in (before, after))
    return old - new, new - old


def unmistakable(credentials: Collection[str]) -> Scrubber:
    """Return a scrubber of those credentials that are no ordinary words, and so count wherever they stand."""
    return Scrubber(credentials_in_prose("\n".join(credentials), credentials))


def masked_setting(shape: Shape, path: FieldPath, value: Any, known: Scrubber) -> Any:
    """Return the value at a path of an agent's block, masked, as plain data."""
    shown = shape.replace_credentials(path, value, masked)
    return map_scalars(shown, lambda leaf: known.scrub(leaf) if isinstance(leaf, str) else leaf)


def masked_prompts(texts: Sequence[str], known: Collection[str], harmless: Harmless) -> list[str]:
    """Mask the versions of a prompt. What one of them gives away as a credential is one in the others too."""
    found = [each for text in texts for each in credentials_in_prose(text, known, harmless)]
    return [masked_prose(text, found) for text in texts]


def masked_change(tool_type: Shape, change: Change, secret_names: Collection[str]) -> PublicChange:
    mask = tool_type.replace_credentials
    before, after = (mask(change.path, side, masked, secret_names) for side in (change.before, change.after))
    return with_masked_names(PublicChange(dotted(change.path), before, after, change.origin))


def agent_credentials(head: Head, publish: Publish, harmless: Harmless = NONE_HARMLESS) -> list[str]:
    """Return the credentials that a write to this agent could carry, and so that an error could echo."""
    texts = (*head.instructions, *publish.prompts.values())
    found = [each for text in texts for each in credentials_in_prose(text, (), harmless)]
    # A built-in tool that is among the settings is judged as those are. By itself it would be masked whole.
    among_settings = mappings_in(head.settings) if publish.settings and head.built_in else []
    tools = (tool for tool in head.inline_tools if tool.definition not in among_settings)
    found += [each for tool in tools for each in tool.tool_type.credentials(tool.definition)]
    if owned := publish.settings:
        found += [each for side in (head.settings, owned.declared) for each in owned.shape.credentials(side)]
    return found


def _credentials(plan: Plan) -> Iterator[str]:
    for publish in among(plan.actions, Publish):
        yield from agent_credentials(publish.head, publish, plan.harmless)
    writes = [write for write in among(plan.actions, Write) if write.definition]
    remotes = [
        *(write.previous for write in among(plan.actions, Write)),
        *(each.remote for each in among(plan.actions, Delete)),
    ]
    held: list[Write | RemoteTool] = [*writes, *filter(None, remotes)]
    for each in held:
        form = each.tool_type.canonical(each.definition, each.tool_type.unknown_fields(each.definition))
        yield from each.tool_type.credentials(form, (), plan.secret_names)


def inventory(desired: Desired, plan: Plan) -> tuple[Holding, ...]:
    """Return the names of all that an environment manages, and who uses what, after the done actions of the plan."""
    library = Library(plan.observed.tools)
    done = [action for action in plan.actions if action.status == "done"]
    new_names = {action.key: action.name for action in among(done, Write)}
    publishes = {action.agent.row.id: action for action in among(done, Publish)}

    def name_of(reference: str) -> str:
        tool = next(iter(library.resolve(reference)), None)
        key = action_key("tool", tool.name, tool.id) if tool else reference
        return new_names.get(key, tool.name if tool else reference)

    uses: dict[str, list[str]] = {}
    users: dict[str, list[str]] = defaultdict(list)
    for agent_id, agent in plan.observed.agents.items():
        if not agent.row.archived:
            heads = [rewritten(h, publishes[agent_id], {}) if agent_id in publishes else h for h in agent.heads]
            uses[agent_id] = sorted({name_of(target) for head in heads for target in head.targets})
            for name in uses[agent_id]:
                users[name].append(agent.row.name)

    types = {each.name: each.remote.type for each in among(plan.actions, Delete) if each.kind == "tool"}
    types |= {tool.name: tool.type for tool in desired.tools} | {each.name: "external" for each in desired.externals}
    rows = {id(manifest): plan.observed.agents[agent_id].row for agent_id, manifest in plan.manifests.items()}
    holdings, pinned = [], desired.pinned_names
    awaited: dict[str, list[str]] = defaultdict(list)
    tested: dict[str, list[str]] = defaultdict(list)
    for declared in desired.agents:
        row = rows.get(id(declared))
        name = declared.name or (row.name if row else declared.label)
        held = uses.get(row.id, ()) if row else ()
        for test in tests_of(declared):
            tested[test].append(name)
        holdings.append(Holding("agent", name, row.workflow if row else "", tuple(held)))
        for tool_name in {pinned.get(each, each) for entries in declared.tool_refs.values() for each in entries} - {
            *held
        }:
            awaited[tool_name].append(name)
    return (
        *(
            Holding("tool", name, types[name], tuple(sorted(users[name])), tuple(awaited[name]))
            for name in sorted(types)
        ),
        *holdings,
        *(Holding("secret", each.stored_name + suffix, "", ()) for each in desired.secrets for suffix in each.needed),
        *(Holding(item.kind, item.name, item.type, tuple(tested[item.name])) for item in desired.items),
    )


def unread_agents(plan: Plan) -> int | None:
    """Return how many active agents the plan did not read, or None if it listed no agent."""
    rows = plan.observed.agent_rows
    return sum(not row.archived and row.id not in plan.observed.agents for row in rows) if rows else None
