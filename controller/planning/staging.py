"""Orders a plan so that no call meets a prompt that names a tool which the plan took away.

A write to a library tool is live at once, and a prompt only when its publish lands. So a rename that a prompt must
follow is staged as a create, the publishes and a delete, and a tool is switched off only after the publishes.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from controller.model.desired import Agent, same_prompt
from controller.model.errors import some
from controller.model.mentions import names_tool
from controller.model.observed import Head, Observed, RemoteTool
from controller.model.patterns import selects
from controller.model.plan import Action, action_key
from controller.planning.agents import candidate_rows, rewritten
from controller.planning.library import Library
from controller.planning.tools import Match, are_copies

_REMOVED = "prompt-names-removed-tool"


@dataclass(frozen=True)
class _Live:
    """A declared agent, with its live revision as it is and with the declared prompts in it."""

    declared: Agent
    name: str
    key: str
    now: Head
    later: Head
    replaced: str  # the live prompts that differ from the declared ones

    def stops_naming(self, name: str) -> bool:
        """Tell whether a prompt that is to be replaced names a tool. One that the platform does not show may."""
        return self.now.unshown != self.later.unshown or (bool(self.replaced) and names_tool(self.replaced, name))


class Staging:
    def __init__(self, agents: Sequence[Agent], observed: Observed, library: Library) -> None:
        self._agents = agents
        self._library = library
        self._live = list(_live_agents(agents, observed)) if any(agent.prompts for agent in agents) else []

    def matches(self, matches: Sequence[Match]) -> Sequence[Match]:
        """Return the matches with each rename staged that has to be, or that an earlier run began in stages."""
        if not self._live:
            return matches
        claimed = {match.winner.id for match in matches if match.winner}
        old_names = {old.name for match in matches for old in (*match.former, _renamed(match)) if old}
        namers = defaultdict(list)
        for live in self._live:
            for name in old_names:
                if live.stops_naming(name):
                    namers[name].append(live.name)

        def staged(match: Match) -> Match:
            former = [old for old in match.former if old.id not in claimed or old is match.winner]
            if match.winner and match.winner.name == match.tool.name:
                left = tuple(old for old in former if self._came_before(old, match.winner, match))
                return replace(match, replaces=left, staged=True) if left and not match.blocked else match
            # A rename that was still under way when the tool was renamed again.
            if former[1:] and not match.tool.id and all(self._came_before(o, former[-1], match) for o in former[:-1]):
                return Match(match.tool, replaces=tuple(former), staged=True)
            old = _renamed(match)
            return _begun(match, old, namers[old.name]) if old and namers[old.name] else match

        return list(map(staged, matches))

    def agents(self, matches: Sequence[Match]) -> Sequence[Agent]:
        """Return the manifests with `keep` and the lists adjusted, so that each agent follows the staged renames."""
        new_names = {old.id: match.tool.name for match in matches if match.staged for old in match.replaces}
        moved = {id(live.declared): self._following(live, new_names) for live in self._live if new_names}
        return [moved.get(id(agent), agent) for agent in self._agents]

    def in_order(self, writes: Sequence[Action], rewrites: Sequence[Action]) -> list[Action]:
        """Return the writes of tools and of agents in running order, each with what it must wait for."""
        switched_off = [action for action in writes if _is_on(action) == (True, False)]
        waits = defaultdict(list)
        for live in self._live:
            for action in switched_off:
                if action.remote and live.stops_naming(action.remote.name) and self._holds(live, action.remote):
                    waits[action.key].append(live.key)
        # An agent may hold these already, and then nothing else makes a prompt that names them wait.
        arriving = [
            action
            for action in writes
            if action.previous and (action.previous.name != action.name or _is_on(action) == (False, True))
        ]

        def waiting(rewrite: Action) -> Action:
            text = "\n".join(rewrite.prompts.values())
            needs = (*rewrite.needs, *(action.key for action in arriving if text and names_tool(text, action.name)))
            return replace(rewrite, needs=tuple(key for key in needs if key not in waits))

        return [
            *(action for action in writes if action.key not in waits),
            *(map(waiting, rewrites) if self._live else rewrites),
            *(replace(action, needs=(*action.needs, *waits[action.key])) for action in writes if action.key in waits),
        ]

    def _came_before(self, old: RemoteTool, new: RemoteTool, match: Match) -> bool:
        """Tell whether `new` was made to replace `old`, rather than that someone gave a tool the old name since."""
        old_since, new_since = (tool.created_at or tool.updated_at for tool in (old, new))
        if old_since and new_since:
            older = (old_since, old.record_id) <= (new_since, new.record_id)
        else:
            older = old.position is not None and new.position is not None and old.position < new.position
        if old.type != new.type or old.name == new.name or not older:
            return False
        if are_copies(old, new):
            return True
        if any(self._holds(live, old) and names_tool(live.now.prompt, old.name) for live in self._live):
            return True
        # An older tool may have been given the name since, or be a twin of one that was renamed in place.
        made = new.created_at
        return made is not None and all(tool.updated_at and tool.updated_at <= made for tool in (old, new))

    def _holds(self, live: _Live, tool: RemoteTool) -> bool:
        return any(not {tool.id, tool.record_id, tool.name}.isdisjoint(held) for held in live.now.lists.values())

    def _following(self, live: _Live, new_names: dict[str, str]) -> Agent:
        agent = live.declared
        lists, keep = dict(agent.lists), list(agent.keep)
        for name, wanted in agent.lists.items():
            for reference in live.now.lists.get(name, ()):
                old = next((tool for tool in self._library.resolve(reference) if tool.id in new_names), None)
                if old is None or reference in agent.keep:
                    continue
                # As in a rename in place, `keep` knows the tool by its new name.
                new = new_names[old.id]
                follows = new in wanted or selects(agent.keep, new, exact=reference)
                if follows and new not in lists[name]:
                    lists[name] = (*lists[name], new)
                needed = follows and old.name.casefold() != new.casefold() and depends_on(live.later, old.name)
                keep.append(reference if needed and _REMOVED not in agent.accept else f"!{reference}")
        return replace(agent, lists=lists, keep=tuple(keep))


def depends_on(head: Head, name: str) -> bool:
    """Tell whether an agent's instructions name a tool, and no inline tool answers to that name."""
    return names_tool(head.prompt, name) and all(tool.name != name for tool in head.inline_tools)


def _live_agents(agents: Sequence[Agent], observed: Observed) -> Iterator[_Live]:
    # An agent that cannot be written today counts too, since its prompt stays as it is.
    for agent, rows in zip(agents, candidate_rows(agents, observed.agent_rows), strict=True):
        remote = observed.agents[rows[0].id] if len(rows) == 1 else None
        # Callers meet every branch that has traffic. The head comes last, as its lists are the ones to be written.
        for head in (*remote.also_live, remote.head) if remote and remote.head else ():
            texts = {
                path: prompt.text
                for path, prompt in agent.prompts.items()
                if path in head.prompts and not same_prompt(head.prompts[path], prompt.text)
            }
            row = rows[0]
            later = rewritten(head, Action("agent", row.name, "update", prompts=texts), {})
            replaced = "\n".join(head.prompts[path] for path in texts)
            yield _Live(agent, row.name, action_key("agent", row.name, row.id), head, later, replaced)


def _renamed(match: Match) -> RemoteTool | None:
    """Return the tool that the match would rename in place."""
    write = match.write
    renames = write and write.remote and write.definition and write.definition["name"] != write.remote.name
    return match.winner if renames else None


def _begun(match: Match, old: RemoteTool, namers: Sequence[str]) -> Match:
    why = f"the live prompt of {some(namers, 3)} names '{old.name}', so the rename needs a new tool"
    if match.tool.id:
        remedy = f"remove 'id' and give 'renamedFrom: [{old.name}]', or first ship prompts without the old name"
        return replace(match, blocked=f"{why}, but its id is pinned; {remedy}")
    if different := [twin.id for twin in match.others if not are_copies(twin, old)]:
        # The run after a crash could not tell which of them was renamed.
        return replace(match, blocked=f"{why}, but {some(different)} also has an old name; rename or delete that first")
    return Match(match.tool, replaces=(*match.others, old), staged=True)


def _is_on(action: Action) -> tuple[bool, bool] | None:
    """Return whether agents can call the tool before an update, and after it."""
    if not (action.remote and action.definition):
        return None
    return action.tool_type.is_enabled(action.remote.definition), action.tool_type.is_enabled(action.definition)
