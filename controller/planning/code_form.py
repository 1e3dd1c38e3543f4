"""A code tool as Kore.ai's tool file can hold it. Both sides are compared in this form."""

import json
import re
from contextlib import suppress
from typing import Any

from controller.model.definitions import records
from controller.model.desired import Definition

# No syntax is published for a list of values, so a string's description names them.
_CHOICES_LEAD = "Allowed values: "
_BREAK = re.compile(r"[\s\x00-\x1f\x7f]+")


def one_line(text: Any) -> str:
    """No syntax is published for a description of several lines."""
    return _BREAK.sub(lambda gap: gap[0] if not gap[0].strip(" ") else " ", str(text or "")).strip()


def trimmed_code(code: Any) -> str:
    lines = str(code).replace("\r\n", "\n").replace("\r", "\n").rstrip().split("\n")
    first = next((index for index, line in enumerate(lines) if line.strip()), 0)
    return "\n".join(lines[first:])


def code_parameters(value: Any) -> list[Definition]:
    parameters = []
    for given in records(value):
        description, choices = one_line(given.get("description")), given.get("values")
        if given.get("type") == "string":
            description, choices = _split_choices(description)
        parameter = {
            "name": given.get("name"),
            "type": "enum" if choices else given.get("type"),
            "description": description,
            "values": choices,
            # In a signature, a default makes a parameter optional.
            "required": bool(given.get("required")) and given.get("default") is None,
            "schema": given.get("schema"),
        }
        default = {} if given.get("default") is None else {"default": given["default"]}
        parameters.append({key: item for key, item in parameter.items() if item} | default)
    return parameters


def described_with_choices(parameter: Definition) -> str:
    choices = f"{_CHOICES_LEAD}{json.dumps(parameter['values'], ensure_ascii=False)}" if "values" in parameter else ""
    # Escaped, so that neither folding nor the search for the lead can change a value.
    choices = re.sub(r"[^\S ]|\x7f", lambda found: f"\\u{ord(found[0]):04x}", choices)
    choices = choices[: len(_CHOICES_LEAD)] + choices[len(_CHOICES_LEAD) :].replace(
        _CHOICES_LEAD, "Allowed values\\u003a "
    )
    return f"{parameter.get('description', '')} {choices}".strip()


def _split_choices(description: str) -> tuple[str, list[str] | None]:
    text, lead, listed = description.rpartition(_CHOICES_LEAD)
    with suppress(ValueError, RecursionError):
        choices = json.loads(listed) if lead else None
        if choices and isinstance(choices, list) and all(isinstance(choice, str) for choice in choices):
            return text.rstrip(), choices
    return description, None
