"""The vendor's form of the arrays, objects and unions that a tool takes from a spec or a function's definition."""

from collections.abc import Callable
from typing import Any

from controller.model.values import Definition, comparable, leaves
from controller.tool_types.api_body import PLACEHOLDER

_KEYS = {"variable": "dynamic_variable", "additionalProperties": "additional_properties", "oneOf": "any_of"}


def nested_property(schema: Definition, key: str, fixed: Callable[[str, Any], Definition]) -> Definition:
    """Return the property for a schema in a `Derived`. `fixed` gives that of a key's constant or {{variable}}."""
    if "const" in schema:
        return fixed(key, schema["const"])
    found: Definition = {}
    for word, value in schema.items():
        if word == "properties":
            found[word] = {name: nested_property(each, name, fixed) for name, each in value.items()}
        elif word == "oneOf":
            found[word] = [nested_property(each, key, fixed) for each in value]
        else:
            found[word] = nested_property(value, key, fixed) if isinstance(value, dict) else value
    return {_KEYS.get(word, word): value for word, value in found.items()}


def constant_array(items: list[Any]) -> Definition | None:
    """Return the property that always sends these items, unless one holds a placeholder or a null."""
    texts = (each for path, leaf in leaves(items) for each in (*path, leaf))
    if any(each is None or (isinstance(each, str) and PLACEHOLDER.search(each)) for each in texts):
        return None
    return {"type": "array", "constant_value": comparable(items)}
