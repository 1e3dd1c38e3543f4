"""Judges a whole plan by its routes: what to warn of, which actions go together, and in what order."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cache

from controller.model.errors import some
from controller.model.observed import Head, RemoteAgent
from controller.model.patterns import selects
from controller.model.plan import Action, Plan, Publish, Write, among
from controller.model.public import Advice
from controller.planning.acceptance import Acceptance
from controller.planning.agents import rewritten
from controller.planning.inline import swaps
from controller.planning.routes import (
    Break,
    Callee,
    Routes,
    Toolbox,
    breaks,
    signature_changes,
    standing_breaks,
    written,
)
from controller.planning.situation import Situation


def paired(plan: Plan, situation: Situation) -> Plan:
    """Note on each agent's write the writes, blocked or not, of the tools that it will call."""
    if not among(plan.actions, Publish):
        return plan
    writes = among(plan.actions, Write)
    keys, later = {write.key for write in writes}, situation.toolbox.after(writes)

    def noted(action: Action) -> Action:
        if not isinstance(action, Publish):
            return action
        called = dict.fromkeys(callee.key for callee in Routes(_intended(action), later).callees)
        return replace(action, tool_writes=tuple(filter(keys.__contains__, called)), swaps=tuple(swaps(action, later)))

    return replace(plan, actions=tuple(map(noted, plan.actions)))


def changed_signatures(plan: Plan, situation: Situation) -> Iterator[Advice]:
    """Warn of each change that can break a tool's callers, whether or not any instructions show that it would."""
    for write in among(plan.actions, Write):
        if write.previous and write.definition:
            users = f" (used by {some(write.agents, 3)})" if write.agents else ""
            for code, part, what, _ in signature_changes(Callee(write.previous), written(write)):
                message = f"'{write.name}' {what}, which can break its callers{users}"
                yield Advice(code, message, tools=(write.name,), subject=f"{write.name} {part}")


def broken_routes(plan: Plan, situation: Situation) -> Iterator[Advice]:
    """Warn of what the pending actions would break. An agent that they leave alone is not looked at."""
    pending = {action.key: action for action in plan.actions if action.status == "pending"}
    if not pending:
        return
    later = situation.toolbox.after(among(pending.values(), Write))
    publishes = {action.agent.row.id: action for action in among(pending.values(), Publish)}
    for agent in plan.observed.agents.values():
        publish = publishes.get(agent.row.id)
        for head in agent.heads:
            if agent.row.archived or not (publish or later.writes_for(head)):
                continue
            before, after = Routes(head, situation.toolbox), Routes(_intended(publish) if publish else head, later)
            found, causes = breaks(before, after), _causes(before, after, publish)
            # It is being created, now or by a run that was cut off, so it has no callers yet.
            if head.is_bare and situation.policy.environment.create_agents:
                found = [each for each in found if each.code != "variable-newly-required"]
            if publish:
                found += [*standing_breaks(before, after), *_never_named(publish, before, after, situation)]
            if publish and situation.policy.environment.sandbox:
                found = [_excused(each, publish, after) for each in found]
            for each in found:
                keys = causes(each) if each.sure or each.keys else []
                yield Advice(
                    each.code,
                    each.told_of(agent.row.name),
                    tools=tuple(pending[key].name for key in keys if key in later.landed),
                    agent_id=agent.row.id,
                    subject=each.subject,
                    only_warns=each.only_warns,
                    harmful=frozenset(keys if each.sure and not each.only_warns else ()),
                )


def _excused(found: Break, publish: Publish, after: Routes) -> Break:
    """The embedded sandbox lacks the references that a manifest leaves to the console, so their absence is no proof."""
    if found.code != "prompt-names-removed-tool" or found.keys:
        return found
    manifest, lists = publish.manifest, after.by_place[found.place].lists
    is_left = selects(manifest.keep, found.subject, exact=found.subject) or not manifest.tool_refs.keys() >= {*lists}
    return replace(found, sure=False) if is_left else found


def _causes(before: Routes, after: Routes, publish: Publish | None) -> Callable[[Break], list[str]]:
    """Return a function that gives the keys of the actions without which a break would not come about."""
    own = [publish.key] if publish else []

    @cache
    def without(key: str) -> set[tuple[Break, bool, bool]]:
        head, toolbox = (before.head, after.toolbox) if key in own else (after.head, after.toolbox.without(key))
        return {(each, each.sure, each.only_warns) for each in breaks(before, Routes(head, toolbox))}

    def causes(found: Break) -> list[str]:
        suspects = [*own, *sorted(found.keys & after.toolbox.landed.keys())]
        if len(suspects) < 2:
            return suspects
        return [key for key in suspects if (found, found.sure, found.only_warns) not in without(key)] or suspects

    return causes


def _never_named(publish: Publish, before: Routes, after: Routes, situation: Situation) -> Iterator[Break]:
    # The embedded sandbox's agents have no prompt but a declared one.
    if situation.policy.environment.sandbox and not after.head.instructions:
        return
    held = {identity for callee in before.callees for identity in (callee.tool.id, callee.tool.name)}
    listed = _listed(publish, situation, publish.manifest.tool_refs) if publish.manifest.prompts else set()
    # A model knows when to use a built-in tool, such as the one that ends the call.
    callees = {callee.tool.name: callee for callee in after.callees if callee.tool not in after.head.built_in}
    for name, callee in callees.items():
        is_new = held.isdisjoint((callee.tool.id, name))
        if (is_new or name in listed) and not any(route.names(name) for route in after.by_place.values()):
            was_so = not (is_new or any(route.names(name) for route in before.by_place.values()))
            message = f"{{route}} never names '{name}', so it may not call it"
            yield Break("prompt-never-names-tool", "the prompt", name, message, sure=False, only_warns=was_so)


def _listed(publish: Publish, situation: Situation, lists: Iterable[str]) -> set[str]:
    names = situation.matching.desired.pinned_names
    return {names.get(entry, entry) for name in lists for entry in publish.manifest.tool_refs.get(name, ())}


def hidden_tools(plan: Plan, situation: Situation) -> Iterator[Action | Advice]:
    """Warn of each tool that loses to an inline one, if an agent's manifest lists it or the plan writes it."""
    agents = [each for each in plan.observed.agents.values() if each.head and each.head.inline_tools]
    publishes = {action.agent.row.id: action for action in among(plan.actions, Publish)}
    keys = {action.key for action in plan.actions}
    acceptance = Acceptance(situation.matching.desired, plan.manifests, situation.policy)
    later = situation.toolbox.after(among(plan.actions, Write)) if agents else None
    for agent in agents:
        if agent.row.archived or not (agent.head and later):
            continue
        publish = publishes.get(agent.row.id) or _without_changes(plan, agent, agent.head)
        routes = Routes(_intended(publish) if publish else agent.head, later).by_place.values()
        for route, name in [(each, name) for each in routes for name in each.hidden]:
            message = f"agent '{agent.row.name}' has an inline tool named '{name}', which wins over the library's"
            message += "; set 'replaceInline: true' on the agent, or remove it in the console"
            advice = Advice("inline-tool-hides-library-tool", message, agent_id=agent.row.id, subject=name)
            if publish and name in _listed(publish, situation, route.lists):
                yield (advice := replace(advice, harmful=frozenset([publish.key])))
                # What is declared is not live, so there must be an action to block even with nothing to write.
                if publish.key not in keys:
                    yield from acceptance.blocked([publish], [advice])
            elif route.hidden[name].key in later.landed:
                yield replace(advice, tools=(name,))


def _without_changes(plan: Plan, agent: RemoteAgent, head: Head) -> Publish | None:
    manifest = plan.manifests.get(agent.row.id)
    if manifest is None:
        return None
    name = manifest.name or agent.row.name
    return Publish("agent", name, "update", agent.row.id, manifest=manifest, agent=agent, head=head)


def in_running_order(plan: Plan, situation: Situation) -> Plan:
    """Have each tool written before its agents, unless it only takes away what their instructions name."""
    pending = [action for action in plan.actions if action.status == "pending"]
    publishes, handovers = among(pending, Publish), _handovers(plan, situation)
    if not (publishes or handovers):
        return plan
    later = situation.toolbox.after(among(pending, Write))
    mends = {publish.key: _mended_by(publish, situation.toolbox, later) for publish in publishes}
    late = defaultdict(list)
    for publish in publishes:
        for key in mends[publish.key]:
            late[key].append(publish.key)
    for key, first in handovers:
        if first in late:
            late[key] = [*late[key], *late[first]]
    for publish in publishes:
        for key in late.keys() & publish.tool_writes:
            if _relies_on(publish, key, later):
                del late[key]

    def waiting(action: Action) -> Action:
        if not isinstance(action, Publish):
            return action.after(late.get(action.key, ()))
        needs = (key for key in dict.fromkeys([*action.needs, *action.tool_writes]) if key not in late)
        return replace(action, needs=tuple(needs), mends=mends.get(action.key, ()))

    actions = sorted(map(waiting, plan.actions), key=lambda action: (action.verb == "delete", action.key in late))
    by_key = {action.key: action for action in actions}
    for key, first in handovers:
        # Where each of two tools relies on the other, no order is right, and they must not wait for ever.
        if not _waits_for(by_key, first, key):
            by_key[key] = by_key[key].after([first])
    return replace(plan, actions=tuple(by_key.values()))


def _handovers(plan: Plan, situation: Situation) -> list[tuple[str, str]]:
    """Return the keys of each two updates of one agent's tools, of which the second must land first.

    One starts to use a variable or stops setting it, and the other starts to set it or stops using it.
    """
    if not plan.observed.agents:
        return []
    updates = [each for each in among(plan.actions, Write) if each.status == "pending" and each.kind == "tool"]
    opened, closed = defaultdict(set), defaultdict(set)
    for write in updates:
        if write.remote and write.definition:
            (old_uses, old_sets), (uses, sets) = map(_uses_and_sets, (Callee(write.remote), written(write)))
            opened[write.key] = (uses - old_uses) | (old_sets - sets)
            closed[write.key] = (sets - old_sets) | (old_uses - uses)
    if not (any(opened.values()) and any(closed.values())):
        return []
    later, pairs = situation.toolbox.after(updates), set[tuple[str, str]]()
    for head in (head for agent in plan.observed.agents.values() for head in agent.heads):
        keys = later.writes_for(head)
        closers = defaultdict(list)
        for key in keys:
            for variable in closed[key]:
                closers[variable].append(key)
        pairs.update((key, first) for key in keys for each in opened[key] for first in closers[each] if first != key)
    return sorted(pairs)


def _uses_and_sets(callee: Callee) -> tuple[set[str], set[str]]:
    return (set(callee.variables), set(callee.results)) if callee.is_enabled else (set(), set())


def _waits_for(actions: Mapping[str, Action], key: str, other: str) -> bool:
    waiting, seen = [key], set[str]()
    while waiting and other not in seen:
        if (each := waiting.pop()) not in seen and each in actions:
            seen.add(each)
            waiting += actions[each].needs
    return other in seen


def _mended_by(publish: Publish, now: Toolbox, later: Toolbox) -> tuple[str, ...]:
    """Return the keys of the writes that would break an agent for as long as its own write has not landed."""
    if not later.writes_for(publish.head):
        return ()
    before, between = Routes(publish.head, now), Routes(publish.head, later)
    lasting = {each for each in breaks(before, Routes(_intended(publish), later)) if each.sure}
    passing = (each for each in breaks(before, between) if each.sure and each not in lasting)
    causes = _causes(before, between, None)
    return tuple(dict.fromkeys(key for each in passing for key in causes(each)))


def _relies_on(publish: Publish, key: str, later: Toolbox) -> bool:
    """Tell whether an agent's new instructions use something that only this write of a tool gives."""
    head = _intended(publish)
    found = breaks(Routes(head, later), Routes(head, later.without(key)))
    return any(each.sure and each.code != "variable-newly-required" for each in found)


def _intended(publish: Publish) -> Head:
    return rewritten(publish.head, publish, {})


def fresh_breaks(publish: Publish, head: Head, actions: Sequence[Action], toolbox: Toolbox) -> list[Break]:
    """Return the harm that a write would do to an agent which has changed since the plan, beyond what that knew of."""
    writes = among(actions, Write)
    before = toolbox.after(each for each in writes if each.status == "done")
    after = toolbox.after(each for each in writes if each.status in ("done", "pending"))

    def harm(start: Head) -> list[Break]:
        found = breaks(Routes(start, before), Routes(rewritten(start, publish, {}), after))
        return [each for each in found if each.sure and not (each.only_warns or each.code in publish.tolerated)]

    known = set(harm(publish.head))
    return [each for each in harm(head) if each not in known]
