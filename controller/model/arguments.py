"""Whether a value fits a parameter. Defaults in a manifest and the input of a local run are checked alike."""

from collections.abc import Iterator, Mapping
from typing import Any

_TYPES: dict[str, tuple[tuple[type, ...], str]] = {
    "text": ((str,), "text"),
    "string": ((str,), "text"),
    "enum": ((str,), "text"),
    "number": ((int, float), "a number"),
    "boolean": ((bool,), "true or false"),
    "object": ((dict,), "an object"),
}


def misfits(shape: Mapping[str, Any], value: Any, name: str) -> Iterator[str]:
    """`shape` is a parameter, or a field of its schema. The messages never repeat the value."""
    python_types, words = _TYPES[shape["type"]]
    choices = shape.get("values") or shape.get("enum")
    if type(value) not in python_types:
        yield f"'{name}' must be {words}"
    elif choices and shape["type"] in ("enum", "string") and value not in choices:
        yield f"'{name}' must be one of {', '.join(choices)}"
    elif isinstance(value, dict):
        schema = shape.get("schema", shape)
        fields = schema["properties"]
        yield from (f"'{name}' has no field '{key}'" for key in value if key not in fields)
        listed = schema["required"] if isinstance(schema.get("required"), list) else ()
        for key, field in fields.items():
            if value.get(key) is not None:
                yield from misfits(field, value[key], f"{name}.{key}")
            elif key in listed or field.get("required") is True:
                yield f"'{name}.{key}' is required"


def fractions(value: Any, name: str) -> Iterator[str]:
    """The places that hold a fraction, where Kore.ai describes a number as an integer."""
    if isinstance(value, float) and not value.is_integer():
        yield name
    elif isinstance(value, dict):
        for key, item in value.items():
            yield from fractions(item, f"{name}.{key}")
