"""Drafts the block of a manifest from a vendor's own body."""

from typing import Any

from controller.documents.variables import STAND_IN
from controller.documents.writing import Quoted
from controller.editing.secrets import CredentialVariables
from controller.model.settings import SettingsShape
from controller.model.values import Definition, FieldPath, leaves, map_leaves


def without_unset(shape: SettingsShape, value: Any, path: FieldPath = ()) -> Any:
    """Leave out each null, and each mapping that would clear what is under it. An empty collection stays."""
    if isinstance(value, list):
        return [without_unset(shape, item, (*path, index)) for index, item in enumerate(value)]
    if not isinstance(value, dict):
        return value
    items = {key: without_unset(shape, item, (*path, key)) for key, item in value.items() if item is not None}
    return {
        key: item
        for key, item in items.items()
        if item != {} or (*path, key) in shape.collections or shape.unit_of((*path, key)) != (*path, key)
    }


def with_variables(shape: SettingsShape, block: Definition, variables: CredentialVariables) -> Definition:
    """Put in a variable for each credential. One for text is quoted, so that a PIN does not come back as a number."""
    texts = {path for path, leaf in leaves(block) if isinstance(leaf, str)}

    def quoted(path: FieldPath, leaf: Any) -> Any:
        return Quoted(leaf) if path in texts and STAND_IN.fullmatch(leaf) else leaf

    return {key: map_leaves(variables.hidden(shape, key, value), quoted, (key,)) for key, value in block.items()}
