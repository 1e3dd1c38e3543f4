"""Finds the dynamic variables that an agent's settings read and set. No I/O."""

from typing import Any

from controller.model.mentions import variables_in
from controller.model.observed import UsedVariables
from controller.model.values import as_mapping, dig, mappings_in, records

# An edge's expression and a transfer's destination name a variable without braces: by their type, under this key.
_READERS = {"dynamic_variable": "name", "phone_dynamic_variable": "phone_number", "sip_uri_dynamic_variable": "sip_uri"}
# The lists whose entries set a variable, each with the key that names it.
_WRITERS = {"assignments": "dynamic_variable", "updates": "variable_name"}


def variables_of(conversation: Any, workflow: Any) -> UsedVariables:
    """`conversation` comes without the main prompt and the library's tools, since a write changes those."""
    used, assigned = set[str](), set[str]()
    for part in mappings_in([conversation, workflow]):
        if isinstance(kind := part.get("type"), str) and kind in _READERS:
            used.update(_names([part], _READERS[kind]))
        for key in _WRITERS.keys() & part.keys():
            assigned.update(_names(part[key], _WRITERS[key]))
    used |= variables_in([conversation, workflow])
    placeholders = as_mapping(dig(conversation, "agent", "dynamic_variables", "dynamic_variable_placeholders"))
    return UsedVariables(frozenset(used), frozenset(assigned), frozenset(placeholders))


def _names(entries: Any, key: str) -> list[str]:
    return [name for entry in records(entries) if (name := entry.get(key)) and isinstance(name, str)]
