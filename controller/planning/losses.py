"""Finds the credentials that one definition of a tool holds and the next one lacks."""

import re
from collections.abc import Collection, Iterator, Sequence
from typing import Any

from controller.model.changes import describe
from controller.model.observed import RemoteTool
from controller.model.plan import Change
from controller.model.shapes import Shape
from controller.model.tool_shape import ToolShape
from controller.model.values import EMPTY, Definition, FieldPath, dotted

_NO_CREDENTIAL = ("", "bearer", "basic", "token")


def credential_losses(
    tool_type: ToolShape, before: Definition, definition: Definition, extra: Collection[FieldPath] = ()
) -> Iterator[Change]:
    """Yield the changes from a canonical form that take out an evident credential, and put no secret in its place."""
    signed = tool_type.secret_places(definition)
    for change in describe(tool_type, before, tool_type.canonical(definition, extra)):
        held = [each for each in tool_type.evident_credentials(change.path, change.before) if _is_filled(each)]
        if len(held) > credential_count(tool_type, change.path, change.after) + _secrets_in_place(change, signed):
            yield change


def lost_with_inline(inline: RemoteTool, successor: RemoteTool) -> list[str]:
    """Return what an inline tool holds and its successor lacks. No commit has it, so any masked value counts."""
    shape, later = inline.tool_type, successor.tool_type
    signed = later.secret_places(successor.definition)
    unknown, known = shape.unknown_fields(inline.definition), later.unknown_fields(successor.definition)
    kept = set(later.credentials(later.canonical(successor.definition, known)))
    lost = ["its 'auth'"] if shape.secrets(inline.definition) and not later.secrets(successor.definition) else []
    for field in describe(shape, {}, shape.canonical(inline.definition, unknown)):
        missing = set(filter(_is_filled, shape.credentials(field.after, field.path))) - kept
        was_there = Change(field.path, field.after, None)
        if field.path[0] not in shape.secret_fields and len(missing) > _secrets_in_place(was_there, signed):
            lost.append(f"a credential in {dotted(field.path)}")
    fields = (path for path, value in unknown.items() if value not in EMPTY and known.get(path) in EMPTY)
    return [*lost, *(f"the field {dotted(path)}" for path in fields)]


def _secrets_in_place(change: Change, signed: Sequence[str]) -> int:
    """Count the headers and query parameters at a change's path that now carry a secret."""
    steps = [str(step).lower() for step in change.path[-2:]]
    return sum(
        name.lower() in steps or bool(re.search(rf"[?&]{re.escape(name)}=", str(change.before), re.IGNORECASE))
        for name in signed
    )


def credential_count(shape: Shape, path: FieldPath, value: Any) -> int:
    return 0 if value is None else sum(map(_is_filled, shape.credentials(value, path)))


def _is_filled(credential: str) -> bool:
    return credential.strip().lower() not in _NO_CREDENTIAL
