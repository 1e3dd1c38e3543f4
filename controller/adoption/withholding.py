"""Takes credentials out of a tool's fields, by the narrowest `ignore` entries that cover them."""

from collections.abc import Collection, Iterator
from copy import deepcopy
from typing import Any

from controller.model.credentials import credentials_in, replace_credentials
from controller.planning.compare import same

Part = tuple[str, ...]


def credential_parts(field: str, value: Any, secret_names: Collection[str]) -> list[Part]:
    """The empty part is the whole field."""
    if not credentials_in((field,), value, secret_names):
        return []
    parts: list[Part] = [()]
    if field == "headers":
        parts = [(key,) for key, text in value.items() if credentials_in((field, key), text)]
    elif field == "queryParams":
        parts = [(row["key"],) for row in value if credentials_in((field,), [row])]
    elif field == "requestBody":
        parts = list(_masked_parts((), value, replace_credentials((field,), value, lambda text: f"{text}*")))
    if () in parts or credentials_in((field,), without(field, value, parts), secret_names):
        return [()]
    return list(dict.fromkeys(parts))


def without(field: str, value: Any, parts: Collection[Part]) -> Any:
    if field == "headers":
        # `ignore` takes a header's name in any letter case.
        names = {part[0].lower() for part in parts}
        return {key: text for key, text in value.items() if key.lower() not in names}
    if field == "queryParams":
        keys = set(parts)
        return [row for row in value if (row["key"],) not in keys]
    rest = deepcopy(value)
    for part in parts:
        holder = rest
        for step in part[:-1]:
            holder = holder[step]
        del holder[part[-1]]
    return rest


def _masked_parts(part: Part, value: Any, masked: Any) -> Iterator[Part]:
    differing = [key for key in value if not same(value[key], masked[key])] if isinstance(value, dict) else []
    # An entry is a dotted path, so it cannot lead into a list or name a key that holds a dot.
    if not differing or any("." in key or not key.strip() for key in differing):
        yield part
        return
    for key in differing:
        yield from _masked_parts((*part, key), value[key], masked[key])
