"""Finds the dynamic variables that an agent's settings read and set. No I/O."""

from typing import Any

from controller.model.mentions import variables_in
from controller.model.observed import Variables
from controller.model.values import as_mapping, dig, leaves

# An edge's expression and a transfer's destination name a variable without braces: by their type, under this key.
_READERS = {"dynamic_variable": "name", "phone_dynamic_variable": "phone_number", "sip_uri_dynamic_variable": "sip_uri"}


def variables_of(conversation: Any, workflow: Any) -> Variables:
    """`conversation` comes without the main prompt and the library's tools, since a write changes those."""
    parts = [conversation, workflow]
    texts = {path: leaf for path, leaf in leaves(parts) if leaf and isinstance(leaf, str)}
    used, assigned = set(variables_in(parts)), set()
    for path, text in texts.items():
        if _READERS.get(texts.get((*path[:-1], "type"), "")) == path[-1]:
            used.add(text)
        elif path[-3::2] in (("assignments", "dynamic_variable"), ("updates", "variable_name")):
            assigned.add(text)
    placeholders = as_mapping(dig(conversation, "agent", "dynamic_variables", "dynamic_variable_placeholders"))
    return Variables(frozenset(used), frozenset(assigned), frozenset(placeholders))
