"""Decides what the block of each pulled agent says, and what the links in any block mean."""

from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property
from typing import Any

from controller.editing.blocks import BlockDraft
from controller.editing.layers import Place
from controller.editing.pull.merging import PastAgent, Side
from controller.editing.pull.state import AgentTarget, Pull
from controller.model.desired import TEST_REFS, Tool
from controller.model.errors import some
from controller.model.links import Directory, Link, renamed_links
from controller.model.settings import SettingsShape
from controller.model.values import Definition, differing_paths, dig, is_blank
from controller.planning.links import directory_of, with_bodies


class SettingsPull:
    def __init__(self, pull: Pull, targets: Sequence[AgentTarget]) -> None:
        self._pull, self._targets = pull, targets
        self._current_names = pull.declared.desired.current_names

    def directory(self) -> Directory:
        """Return what each name means, as far as the pull has decided it."""
        pull = self._pull
        names = {("tool", key): name for key, name in pull.names.by_id.items()} | pull.names.items
        manifests = {target.agent_id: target.draft.agent for target in self._targets if target.agent_id}
        kinds, desired = pull.declared.environment.platform.kinds, pull.declared.desired
        live = directory_of(kinds, desired, pull.observed, (), manifests)
        declared = defaultdict(list)
        for (kind, item_id), name in names.items():
            declared[kind, name].append(item_id)
        others = {key: [each for each in ids if (key[0], each) not in names] for key, ids in live.ids.items()}
        return Directory(others | declared, live.id_keys)

    @cached_property
    def final(self) -> Directory:
        """What each name will mean once the pull is written."""
        return self.directory()

    def linked(self, item: Tool, directory: Directory) -> Tool:
        """Return an item of today or of a commit with ids in place of its links."""
        return with_bodies(item, lambda body: directory.with_ids(self._current(body)))

    def draft(self, shape: SettingsShape, kind: str, block: Definition) -> BlockDraft:
        draft = BlockDraft(shape, kind, block, self._pull.declared, self._pull.drafter, self.final.with_names)
        draft.follow_renames(self._pull.names.followed)
        return draft

    def block_of(self, target: AgentTarget) -> BlockDraft | None:
        pull, agent = self._pull, target.draft.agent
        shape = pull.declared.environment.platform.agent_settings
        if not (shape and (agent.settings or pull.extent.settings)):
            return None
        block = self.draft(shape, "agent", agent.settings)
        if target.head and target.whole:
            live = self.final.with_names(target.head.settings)
            if TEST_REFS in live and (TEST_REFS in agent.settings or pull.extent.settings):
                live[TEST_REFS] = self._tests(target, target.head.settings[TEST_REFS], block.after().get(TEST_REFS, ()))
            self._merge(target, block, live)
            if pull.extent.settings:
                block.adopt(shape.adopted(shape.adoptable(live)) or {})
        block.settle()
        block.note_left_out(pull.editor, target.draft.about)
        return block

    def _tests(self, target: AgentTarget, attached: Sequence[str], listed: Sequence[Link]) -> list[Link]:
        """Return an agent's tests as links: those that exist, and the listed ones that an apply has yet to create."""
        directory, items = self.final, self._pull.declared.desired.items
        own = {ids[0]: link for link in listed if len(ids := directory.ids_of(link)) == 1}
        named = (own.get(each) or directory.with_names(each) for each in attached)
        links = [each if isinstance(each, Link) else Link("test", each) for each in named]
        if dead := [link.name for link in links if not directory.ids_of(link)]:
            detail = f"{TEST_REFS}: {some(dead)} is attached but no longer exists, so an apply would detach it"
            self._pull.editor.note("skipped", target.draft.about, detail)
        declared = {item.name for item in items if item.kind == "test"}
        coming = [link for link in listed if link.name in declared and not directory.ids_of(link)]
        return [*filter(directory.ids_of, links), *coming]

    def _merge(self, target: AgentTarget, block: BlockDraft, live: Definition) -> None:
        ours, places = block.after(), defaultdict(list)
        past = target.past
        blocks = [self._named(each.settings) for each in past.versions] if past else []
        for place in block.shape.differing_places(ours, live):
            if past and any(block.shape.agrees(each, live, place) for each in blocks):
                places["here"].append(place)
            else:
                places[self._side(block.shape, place, ours, live, past) if past else "platform"].append(place)
        for place in places["platform"]:
            block.take(place, live)
        if manifest := target.draft.manifest:
            self._pull.note_kept(manifest, [block.label(place) for place in places["here"]])
            changes = tuple(block.shown(place, dig(live, *place)) for place in places["both"])
            self._pull.note_conflicts(manifest, [change.path for change in changes], changes)

    def _side(self, shape: SettingsShape, place: Place, ours: Definition, live: Definition, past: PastAgent) -> Side:
        """Return which side changed a setting whose live value no commit declared."""
        if not past.always_owned(shape, place):
            # No revision holds a shared setting, so an old one shows today's value.
            if place in shape.shared or not past.revisions:
                if is_blank(dig(live, *place)):
                    return "here"
            elif not any(shape.agrees(ours, self._named(each), place) for each in past.revisions):
                before = live if past.deployed is None else self._named(past.deployed)
                return "here" if _are_alike(before, live, place) else "both"
        committed = self._named(past.head.settings) if past.head else {}
        is_committed = shape.owns(committed, place) and _are_alike(committed, ours, place)
        return "platform" if is_committed else "both"

    def _named(self, settings: Definition) -> Definition:
        """Return the settings of a commit or a revision with the names that the pull gives."""
        named: Definition = self.final.with_names(self._current(settings))
        return named

    def _current(self, value: Any) -> Any:
        return self._pull.names.followed(renamed_links(value, "tool", self._current_names))


def _are_alike(left: Definition, right: Definition, place: Place) -> bool:
    sides = dig(left, *place), dig(right, *place)
    return next(differing_paths(*sides), None) is None
