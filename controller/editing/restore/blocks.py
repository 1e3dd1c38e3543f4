"""Works out the block after which an apply makes saved settings live."""

from typing import Any

from controller.editing.blocks import BlockDraft
from controller.editing.declared import Manifest
from controller.editing.drafts import Drafter
from controller.editing.editor import Editor
from controller.model.settings import SettingsShape, overlap
from controller.model.values import Definition, dig


def restored_block(
    editor: Editor,
    manifest: Manifest[Any],
    block: Definition,
    shape: SettingsShape,
    saved: Definition,
    live: Definition,
    secrets_as_vars: bool,
) -> BlockDraft:
    """`block` is what the manifest says now, and `live` what the platform does, if that is known."""
    body = (manifest.name, shape.showing(editor.declared.environment.harmless), saved)
    variables = editor.add_variables((), (), [body]) if secrets_as_vars else None
    drafter = Drafter(editor.declared.desired.secrets, (), variables)
    draft = BlockDraft(shape, manifest.kind, block, editor.declared, drafter)
    units = list(shape.owned_paths(saved))
    for place in shape.differing_places(block, saved):
        if any(overlap(place, unit) for unit in units):
            draft.take(place, saved)
    # A backup has null for a setting that was unset, and an apply has to clear that.
    draft.adopt(shape.part_of(shape.adopted(saved) or {}, units))
    # An apply leaves alone the keys of an entry that the manifest does not write, and those may have changed since.
    later = shape.part_of(shape.overlaid(draft.after(), live)[0], units) if live else saved
    for place in dict.fromkeys([*shape.differing_places(saved, later), *shape.differing_places(later, saved)]):
        if shape.unit_of(place) != place or isinstance(dig(saved, *place), list):
            draft.put(place, _exactly(dig(saved, *place), dig(later, *place)))
    draft.settle()
    return draft


def _exactly(saved: Any, later: Any) -> Any:
    """Return the saved value with null for each key that it lacks, and without its other nulls."""
    if type(saved) is dict:
        held = later if type(later) is dict else {}
        keys = (key for key in {**saved, **held} if saved.get(key) is not None or held.get(key) is not None)
        return {key: _exactly(saved.get(key), held.get(key)) for key in keys}
    if isinstance(saved, list):
        held_items = later if isinstance(later, list) and len(later) == len(saved) else [None] * len(saved)
        return list(map(_exactly, saved, held_items))
    return saved
