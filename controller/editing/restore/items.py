"""Puts the backup of an item of a further kind, such as a test, into its manifest."""

from contextlib import suppress

from controller.editing.blocks import BlockEdit, body_of
from controller.editing.editor import Editor
from controller.editing.restore.agents import LiveSettings
from controller.editing.restore.backups import ItemBackup, read_block
from controller.editing.restore.blocks import restored_block
from controller.manifests.blocks import body_shape
from controller.model.errors import PlatformError, SetupError, some
from controller.model.links import links_in, renamed_links
from controller.model.values import Definition, differing_paths, dotted
from controller.platforms import platform_of


def restore_item(editor: Editor, backup: ItemBackup, live_settings: LiveSettings, *, secrets_as_vars: bool) -> None:
    """Edit the manifest, and note whatever an apply would still leave unlike the backup."""
    declared, manifest, platform = editor.declared, backup.manifest, platform_of(editor.declared.environment)
    shape, names = body_shape(platform, manifest.kind), declared.desired.current_names
    saved = renamed_links(read_block(backup.path, platform, shape), "tool", names)
    ours = body_of(manifest.item.definition)
    live: Definition = {}
    # The plan that follows a restore says so if the platform cannot be read.
    with suppress(SetupError, PlatformError):
        live = body_of(live_settings(manifest.item))
    # Without the platform, no key that the manifest leaves alone is known to be as it was.
    keys = [path[0] for path in differing_paths(saved, shape.overlaid(ours, live)[0])] if live else [*saved, *ours]
    needed = {str(key): saved.get(str(key)) for key in keys}
    block = restored_block(editor, manifest, ours, shape, needed, live, secrets_as_vars)
    block.note_left_out(editor, manifest, is_needed=True)
    edit = BlockEdit(manifest, editor.declared)
    edit.add_block(block, {name: declared.homes["tool", name] for name in names})
    editor.edit([edit])
    unknown = {link.name for link in links_in(needed) if link.kind == "tool"} - names.keys()
    differing = [*map(dotted, differing_paths(saved, shape.overlaid(block.after(), live)[0]))]
    if backup.name != manifest.name:
        editor.note("left", manifest, f"for name, go back to {backup.name} with 'renamedFrom: [{manifest.name}]'")
    elif unknown and not live:
        editor.note("left", manifest, f"it names {some(sorted(unknown))}, which no manifest declares; restore that too")
    elif differing and not editor.has_left:
        editor.note("left", manifest, f"{some(differing)} could not be written; copy it from {backup.path}")
