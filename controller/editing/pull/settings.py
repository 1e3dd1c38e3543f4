"""Decides what the block of each pulled agent says."""

from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property

from controller.editing.blocks import BlockDraft
from controller.editing.layers import Place
from controller.editing.pull.merging import PastAgent, Side
from controller.editing.pull.state import AgentTarget, Pull
from controller.model.links import Directory, renamed_links
from controller.model.settings import SettingsShape
from controller.model.values import Definition, differing_paths, dig, is_blank
from controller.planning.links import directory_of


class SettingsPull:
    def __init__(self, pull: Pull, targets: Sequence[AgentTarget]) -> None:
        self._pull, self._targets = pull, targets

    @cached_property
    def _directory(self) -> Directory:
        """What each name will mean once the pull is written."""
        pull, names = self._pull, self._pull.names.by_id
        manifests = {target.agent_id: target.draft.agent for target in self._targets if target.agent_id}
        kinds, desired = pull.declared.environment.platform.kinds, pull.declared.desired
        live = directory_of(kinds, desired, pull.observed, (), manifests)
        tools = defaultdict(list)
        for tool_id, name in names.items():
            tools["tool", name].append(tool_id)
        others = {key: [each for each in ids if key[0] != "tool" or each not in names] for key, ids in live.ids.items()}
        return Directory(others | tools, live.id_keys)

    def block_of(self, target: AgentTarget) -> BlockDraft | None:
        pull, agent = self._pull, target.draft.agent
        shape = pull.declared.environment.platform.agent_settings
        if not (shape and (agent.settings or pull.extent.settings)):
            return None
        block = BlockDraft(shape, "agent", agent.settings, pull.declared, pull.drafter, self._directory.with_names)
        block.follow_renames(pull.names.renamed)
        if target.head and target.whole:
            live = self._directory.with_names(target.head.settings)
            self._merge(target, block, live)
            if pull.extent.settings:
                block.adopt(shape.adopted(shape.adoptable(live)) or {})
        block.settle()
        block.note_left_out(pull.editor, target.draft.about)
        return block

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
        settings = renamed_links(settings, "tool", self._pull.declared.desired.current_names)
        named: Definition = self._directory.with_names(renamed_links(settings, "tool", self._pull.names.renamed))
        return named


def _are_alike(left: Definition, right: Definition, place: Place) -> bool:
    sides = dig(left, *place), dig(right, *place)
    return next(differing_paths(*sides), None) is None
