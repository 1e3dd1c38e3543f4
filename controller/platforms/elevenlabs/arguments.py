"""What the model fills in of a `tool_config`'s schemas."""

from collections.abc import Iterator
from typing import Any

from controller.model.values import Definition, as_mapping, as_text, dig, records
from controller.platforms.elevenlabs.schema import DEFAULT_ITEMS, is_fixed, kind_of


def arguments_of(schema: Any, prefix: str = "") -> Iterator[Definition]:
    """Yield what the model fills in of an object's properties, those inside others under dotted names."""
    required = dig(schema, "required") or ()
    for name, each in as_mapping(dig(schema, "properties")).items():
        if isinstance(each, dict) and not is_fixed(each):
            yield from _argument(each, f"{prefix}{name}", is_required=name in required)


def _argument(schema: Definition, name: str, *, is_required: bool) -> Iterator[Definition]:
    if kind_of(schema) == "union":
        schema = as_one_object(schema)
    inside = list(arguments_of(schema, f"{name}."))
    if kind_of(schema) == "array":
        inside += _argument(as_mapping(schema.get("items")) or DEFAULT_ITEMS, f"{name}[]", is_required=False)
    if inside or not schema.get("properties"):
        kind = "enum" if schema.get("enum") else as_text(kind_of(schema))
        found = {"name": name, "type": kind, "description": schema.get("description", ""), "required": is_required}
        yield {**found, "values": schema["enum"]} if schema.get("enum") else found
        yield from inside


def as_one_object(union: Definition) -> Definition:
    """Return an object with the properties of all branches. It requires what each of them does."""
    branches, properties = records(union.get("any_of")), dict[str, Any]()
    for branch in branches:
        for name, each in as_mapping(branch.get("properties")).items():
            first = properties.setdefault(name, each)
            if ours := dig(first, "enum"):
                theirs = dig(each, "enum")
                properties[name] = {**first, "enum": theirs and [*ours, *(one for one in theirs if one not in ours)]}
    required = [name for name in properties if all(name in (each.get("required") or ()) for each in branches)]
    return {**union, "properties": properties, "required": required}
