"""Stages a rename that prompts must follow as a create, the agents' writes and a delete.

A new name is live at once, and a prompt only when its publish lands, so neither can go first.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from controller.model.desired import Agent, same_prompt
from controller.model.errors import some
from controller.model.frozen import frozen
from controller.model.mentions import names_apart, names_tool
from controller.model.observed import Head, RemoteAgent, RemoteTool
from controller.model.patterns import selects
from controller.model.settings import SettingsShape
from controller.planning.library import Library, all_references
from controller.planning.matching import Match, are_copies


@frozen()
class _Prompted:
    """A head of a declared agent, as it is and with the declared instructions in it."""

    name: str
    now: Head
    later: Head

    def stops_naming(self, name: str) -> bool:
        """Tell whether a prompt that is to be replaced names a tool. One that the platform does not show may."""
        replaced = set(self.now.instructions) - set(self.later.instructions)
        return self.now.unshown != self.later.unshown or any(names_tool(text, name) for text in replaced)


class Staging:
    def __init__(
        self,
        manifests: Mapping[str, Agent],
        agents: Mapping[str, RemoteAgent],
        library: Library,
        shape: SettingsShape | None = None,
    ) -> None:
        """`manifests` and `agents` are both by the agent's id."""
        self._manifests = manifests
        self._agents = agents
        self._library = library
        self._shape = shape

    def matches(self, matches: Sequence[Match]) -> Sequence[Match]:
        """Return the matches with each rename staged that has to be, or that an earlier run began in stages."""
        if not (
            any(each.prompts or each.settings for each in self._manifests.values())
            and any(m.former or _renamed(m) for m in matches)
        ):
            return matches
        claimed = {match.winner.id for match in matches if match.winner}
        # An agent that cannot be written today counts too, since its prompt stays as it is.
        prompted = [each for agent_id in self._manifests for each in self._prompted(agent_id)]

        def staged(match: Match) -> Match:
            former = [old for old in match.former if old.id not in claimed or old is match.winner]
            if match.winner and match.winner.name == match.tool.name:
                left = tuple(old for old in former if self._came_before(old, match.winner))
                return replace(match, replaces=left, staged=True) if left and not match.blocked else match
            # A rename that was still under way when the tool was renamed again.
            if former[1:] and not match.tool.id and all(self._came_before(old, former[-1]) for old in former[:-1]):
                return Match(match.tool, replaces=tuple(former), staged=True)
            old = _renamed(match)
            namers = [each.name for each in prompted if old and each.stops_naming(old.name)]
            return _begun(match, old, namers) if old and namers else match

        return list(map(staged, matches))

    def manifests(self, matches: Sequence[Match]) -> Mapping[str, Agent]:
        """Return the manifests with `keep` and the lists adjusted, so that each agent follows the staged renames."""
        new_names = {old.id: match.tool.name for match in matches if match.staged for old in match.replaces}
        if not new_names:
            return self._manifests
        return {agent_id: self._following(agent_id, new_names) for agent_id in self._manifests}

    def _prompted(self, agent_id: str) -> Iterator[_Prompted]:
        agent, manifest = self._agents[agent_id], self._manifests[agent_id]
        for head in agent.heads:
            texts = {
                path: prompt.text
                for path, prompt in manifest.prompts.items()
                if path in head.prompts and not same_prompt(head.prompts[path], prompt.text)
            }
            later = replace(head, prompts={**head.prompts, **texts}, unshown=head.unshown.difference(texts))
            if self._shape and manifest.settings:
                settings, _ = self._shape.overlaid(manifest.settings, head.settings)
                later = self._shape.outlined(replace(later, settings=settings))
            yield _Prompted(agent.row.name, head, later)

    def _came_before(self, old: RemoteTool, new: RemoteTool) -> bool:
        """Tell whether `new` was made to replace `old`, rather than that someone gave a tool the old name since."""
        old_since, new_since = (tool.created_at or tool.updated_at for tool in (old, new))
        if old_since and new_since:
            older = (old_since, old.record_id) <= (new_since, new.record_id)
        else:
            older = old.position is not None and new.position is not None and old.position < new.position
        if old.type != new.type or old.name == new.name or not older:
            return False
        if are_copies(old, new) or any(self._awaits_the_swap(agent, old) for agent in self._agents.values()):
            return True
        # An older tool may have been given the name since, or be a twin of one that was renamed in place.
        made = new.created_at
        return made is not None and all(tool.updated_at and tool.updated_at <= made for tool in (old, new))

    def _awaits_the_swap(self, agent: RemoteAgent, old: RemoteTool) -> bool:
        """Tell whether an agent still names the old tool, or holds it in a place that no manifest rewrites."""
        identities = {old.id, old.record_id, old.name}
        held = [each for each in all_references(agent) if each.target in identities]
        manifest = self._manifests.get(agent.row.id)
        if not (held and manifest and agent.head):
            return bool(held)
        declared = [
            each for name in manifest.tool_refs for each in agent.head.tool_refs.get(name, ()) if each in identities
        ]
        return len(held) > len(declared) or depends_on(agent.head, old.name)

    def _following(self, agent_id: str, new_names: Mapping[str, str]) -> Agent:
        agent, prompted = self._manifests[agent_id], next(self._prompted(agent_id), None)
        if prompted is None:
            return agent
        lists, keep = dict(agent.tool_refs), list(agent.keep)
        for name, held in prompted.now.tool_refs.items():
            for reference in held:
                old = next((tool for tool in self._library.resolve(reference) if tool.id in new_names), None)
                if old is None or reference in agent.keep:
                    continue
                new = new_names[old.id]
                if name in agent.tool_refs:
                    # As in a rename in place, `keep` knows the tool by its new name.
                    follows = new in agent.tool_refs[name] or selects(agent.keep, new, exact=reference)
                elif follows := depends_on(prompted.later, new):
                    # The list is the console's, so all that changes in it is what a rename in place would change.
                    keep[:0] = held
                else:
                    continue
                if follows and new not in lists.get(name, ()):
                    lists[name] = (*lists.get(name, ()), new)
                others = [*new_names.values(), *(tool.name for tool in self._library.tools)]
                needed = follows and old.name.casefold() != new.casefold()
                needed = needed and depends_on(prompted.later, old.name, others)
                keep.append(
                    reference if needed and "prompt-names-removed-tool" not in agent.accept else f"!{reference}"
                )
        return replace(agent, tool_refs=lists, keep=tuple(keep))


def depends_on(head: Head, name: str, others: Sequence[str] = ()) -> bool:
    """Tell whether an agent's instructions name a tool, and no inline tool answers to that name."""
    is_named = any(names_apart(text, name, others) for text in head.instructions)
    return is_named and all(tool.name != name for tool in head.inline_tools)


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
