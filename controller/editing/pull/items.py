"""Decides what the manifests of the library's further kinds, such as tests, are called and what they say."""

from collections import Counter
from dataclasses import replace

from controller.documents.writing import is_writable
from controller.editing.blocks import BlockDraft, BlockEdit, body_of
from controller.editing.declared import Manifest
from controller.editing.editor import ManifestEdit
from controller.editing.pull.merging import merge_tool
from controller.editing.pull.settings import SettingsPull
from controller.editing.pull.state import Pull
from controller.editing.tools import masked_changes
from controller.manifests.blocks import body_shape
from controller.model.desired import Tool
from controller.model.errors import some
from controller.model.intended import in_sync
from controller.model.links import Directory, KeyLink, links_in, texts_in
from controller.model.observed import RemoteTool
from controller.model.plan import action_key
from controller.model.values import ABSENT, Definition, as_mapping, dig, is_blank, leaves
from controller.planning.links import with_bodies
from controller.planning.matching import Match, match_tools
from controller.platforms import platform_of


class ItemPull:
    """Pulls one kind. Any block may link to any item, so every kind settles its names before one takes its bodies."""

    def __init__(self, pull: Pull, kind: str) -> None:
        self._pull, self._editor, self._extent, self._declared = pull, pull.editor, pull.extent, pull.declared
        self._kind, environment = kind, pull.declared.environment
        self._shape = body_shape(platform_of(environment), kind)
        self._manifests = [each for each in pull.declared.items if each.kind == kind]
        self._claimed = {name for each in self._manifests for name in (each.name, *each.item.renamed_from)}
        self._matching = match_tools(pull.declared.desired, pull.observed.library.get(kind, ()), environment, kind)
        self._pulled: list[tuple[Manifest[Tool], RemoteTool]] = []

    def take_names(self, settings: SettingsPull) -> None:
        """Pair each manifest with its item, and follow the renames in the console."""
        names, matches, edits = self._pull.names, self._matching.matches, []
        renames = self._renames(settings)
        for match, manifest in zip(matches, self._manifests, strict=True):
            tool, candidates = manifest.item, renames.get(manifest.name, [])
            remote = match.winner or next(iter(candidates), None)
            if remote:
                names.items[self._kind, remote.id] = tool.name
            if not self._extent.takes(tool.name, remote.name if remote else tool.name):
                continue
            is_new = action_key(self._kind, tool.name) in self._pull.past.uncommitted
            if candidates[1:] or (candidates and is_new and not self._extent.overwrites(tool.name)):
                names.items |= {(self._kind, each.id): tool.name for each in candidates}
                cause = f"it is not on the platform, and may have been renamed to {some([e.name for e in candidates])}"
                self._editor.note("left", manifest, f"{cause}; if so, change its name here, and otherwise apply it")
            elif match.blocked or remote is None:
                detail = match.blocked or "it is not on the platform, so an apply would create it"
                self._editor.note("left" if match.blocked else "skipped", manifest, detail)
            else:
                self._pulled.append((manifest, remote))
                if remote.name != tool.name and (edit := self._renaming(manifest, remote)):
                    edits.append((edit, remote))
        self._editor.edit([edit for edit, _ in edits])
        for edit, remote in edits:
            if edit.revision.edits:
                names.items[self._kind, remote.id] = remote.name
                names.renamed_items.setdefault(self._kind, {})[edit.manifest.name] = remote.name
                self._declared.homes[self._kind, remote.name] = set(edit.manifest.elsewhere)

    def _renames(self, settings: SettingsPull) -> dict[str, list[RemoteTool]]:
        """Return, by name, the undeclared items that equal a missing one in all but the name."""

        def is_alike(match: Match, remote: RemoteTool) -> bool:
            return in_sync(linked[match.tool.name], replace(remote, definition=_named(remote, match.tool.name)))

        matches, directory = self._matching.matches, settings.directory()
        missing = [match for match in matches if not (match.winner or match.blocked)]
        linked = {match.tool.name: settings.linked(match.tool, directory) for match in missing}
        taken = {match.winner.id for match in matches if match.winner}
        undeclared = [
            each
            for each in self._matching.library.tools
            if not (each.id in taken or each.name in self._claimed or self._pull.past.tools.get(each.id))
        ]
        found = {match.tool.name: [each for each in undeclared if is_alike(match, each)] for match in missing}
        claims = Counter(each.id for candidates in found.values() for each in candidates)
        return {name: [each for each in candidates if claims[each.id] == 1] for name, candidates in found.items()}

    def _renaming(self, manifest: Manifest[Tool], remote: RemoteTool) -> ManifestEdit | None:
        tool, edit = manifest.item, ManifestEdit(manifest, self._declared)
        was_declared = any(past.tool.name == remote.name for past in self._pull.past.tools.get(remote.id, ()))
        if (was_declared or remote.name in tool.renamed_from) and not self._extent.overwrites(tool.name, remote.name):
            self._pull.note_kept(manifest, ["name"])
            return None
        # The other environments still have it under its old name.
        old = [*(name for name in tool.renamed_from if name != remote.name), *[tool.name] * bool(manifest.elsewhere)]
        changes = {"name": (tool.name, remote.name), "renamedFrom": (list(tool.renamed_from) or ABSENT, old or ABSENT)}
        edit.revision.edits["name"] = {key: sides for key, sides in changes.items() if sides[0] != sides[1]}
        if remote.name in self._claimed - {*tool.renamed_from} or self._declared.homes[self._kind, remote.name]:
            edit.revision.refuse(["name"], "another manifest has that name")
        self._claimed.add(remote.name)
        return edit

    def take_bodies(self, settings: SettingsPull) -> None:
        remotes, edits = {manifest.position: remote for manifest, remote in self._pulled}, []
        for manifest in self._manifests:
            # Even one that is not pulled must follow the new names of what it links to.
            block = settings.draft(self._shape, self._kind, body_of(manifest.item.definition))
            if remote := remotes.get(manifest.position):
                self._merge(manifest, remote, block, settings)
            block.settle()
            block.note_left_out(self._editor, manifest)
            edit = BlockEdit(manifest, self._declared)
            edit.renamed = self._pull.names.renamed
            edit.add_block(block, self._pull.names.homes)
            if remote or edit.revision.edits:
                edits.append(edit)
        self._editor.edit(edits)
        for remote in self._matching.library.tools:
            is_wanted = self._extent.takes(remote.name) and (self._extent.settings or remote.name in self._extent.spelt)
            if is_wanted and (self._kind, remote.id) not in self._pull.names.items:
                self._create(remote, settings)

    def _merge(self, manifest: Manifest[Tool], remote: RemoteTool, block: BlockDraft, settings: SettingsPull) -> None:
        pull, directory = self._pull, self._with_deleted(settings.final, block.after(), body_of(remote.definition))
        tool = settings.linked(manifest.item, directory)
        is_merged = remote.id in pull.past.tools and not self._extent.overwrites(tool.name, remote.name)
        live = directory.with_names(body_of(remote.definition))
        if is_merged:
            versions = [
                replace(past, tool=settings.linked(past.tool, directory)) for past in pull.past.tools[remote.id]
            ]
            merge = merge_tool(tool, replace(remote, definition=_named(remote, tool.name)), versions)
            kept, conflicts = (masked_changes(tool, each, frozenset()) for each in (merge.kept, merge.conflicts))
            pull.note_kept(manifest, [change.path for change in kept])
            pull.note_conflicts(manifest, [change.path for change in conflicts], conflicts)
            remote = merge.target
        ours, target = block.after(), directory.with_names(body_of(remote.definition))
        for place in block.shape.differing_places(ours, target):
            if is_merged and directory.obstacle(block.shape.part_of(ours, [place])):
                # The platform may have only the dead id of something that the next apply makes again.
                pull.note_conflicts(manifest, [block.label(place)], (block.shown(place, dig(target, *place)),))
            else:
                block.take(place, target)
        if self._extent.settings:
            block.adopt(self._adopted(live))

    def _with_deleted(self, directory: Directory, ours: Definition, remote: Definition) -> Directory:
        """Let the one link that means nothing stand for the one id that nothing has, as after a console's delete."""
        live, shape = directory.with_names(remote), self._shape
        keys = (key for path in shape.keyed_by_id.paths for key in as_mapping(dig(live, *path)))
        dead = {key for key in keys if not isinstance(key, KeyLink)}
        dead |= {leaf for path, leaf in leaves(live) if leaf and isinstance(leaf, str) and shape.ids.get(path)}
        dead -= texts_in(ours) | {each for ids in directory.ids.values() for each in ids}
        missing = {(link.kind, link.name): [*dead] for link in links_in(ours) if not directory.ids_of(link)}
        return replace(directory, ids={**directory.ids, **missing}) if len(dead) == len(missing) == 1 else directory

    def _adopted(self, body: Definition) -> Definition:
        return {key: value for key, value in self._shape.adoptable(body).items() if not is_blank(value)}

    def _create(self, remote: RemoteTool, settings: SettingsPull) -> None:
        pull, declared, kind, name = self._pull, self._declared, self._kind, remote.name
        if declared.is_neighbours(kind, name):
            return pull.note_passed_over(kind, name, "another environment on this account owns it")
        if pull.past.tools.get(remote.id) and not self._extent.brings_back(name):
            return pull.note_removed(kind, name)
        if name in self._claimed and not any(each.item.id and each.name == name for each in self._manifests):
            detail = "another manifest has that name; pin that one with 'id', or rename one in the console"
            return self._editor.note("left", f"{kind} {name}", detail)
        block = settings.draft(self._shape, kind, {"type": remote.type} if remote.type else {})
        block.adopt(self._adopted(settings.final.with_names(body_of(remote.definition))))
        block.settle()
        block.note_left_out(self._editor, f"{kind} {name}", is_needed=True)
        body = block.after()
        tool = Tool(remote.tool_type, {"name": name, **body}, extra={(key,): value for key, value in body.items()})
        if not (
            body and name.strip() and is_writable(name) and in_sync(with_bodies(tool, settings.final.with_ids), remote)
        ):
            return self._editor.note("left", f"{kind} {name}", "no manifest can describe it")
        pinned = name in self._claimed or len(self._matching.library.named(name)) > 1
        is_local = block.local_places(declared.others, pull.names.homes, is_new=True)
        only_here = bool(is_local) or declared.must_stay_here(kind, name, remote.id, pinned=pinned)
        identity = {"kind": kind.capitalize(), "name": name} | ({"id": remote.id} if pinned else {})
        self._editor.create(kind, name, identity | block.spelt(body), only_here=only_here)
        if not only_here:
            declared.homes[kind, name].update(declared.others)
        return None


def _named(remote: RemoteTool, name: str) -> Definition:
    return remote.definition | {"name": name}
