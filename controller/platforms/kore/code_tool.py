"""A code tool as Kore.ai's tool file can hold it, and warnings about what that form loses."""

import json
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any, ClassVar

from controller.model.desired import Tool
from controller.model.errors import some
from controller.model.observed import Signature
from controller.model.public import Advice
from controller.model.regex import regex
from controller.model.values import Definition, comparable, dig, records
from controller.tool_types.code_tool import CodeTool

# No syntax is published for a list of values, so a string's description names them.
_CHOICES_LEAD = "Allowed values: "
_BREAK = regex(r"[\s\x00-\x1f\x7f]+")


def one_line(text: Any) -> str:
    """Join the lines of a description, since no syntax is published for one of several lines."""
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
            "schema": _parameter_schema(given),
        }
        default = {} if given.get("default") is None else {"default": given["default"]}
        parameters.append({key: item for key, item in parameter.items() if item} | default)
    return parameters


def _parameter_schema(parameter: Definition) -> Any:
    """Return the JSON Schema of a parameter. For a list of objects, a manifest may describe just one of them."""
    schema = json_schema(parameter.get("schema"))
    of_one_item = parameter.get("type") == "object[]" and dig(schema, "type") == "object"
    return {"type": "array", "items": schema} if of_one_item else schema


def json_schema(shape: Any) -> Any:
    """Return a shape with `date` and `string[]` spelt as JSON Schema has them."""
    if not isinstance(shape, dict):
        return shape
    kind = str(shape.get("type"))
    if kind.endswith("[]"):
        outer = {key: shape[key] for key in ("description", "required") if not isinstance(shape.get(key, []), list)}
        item = {key: value for key, value in shape.items() if key not in outer} | {"type": kind.removesuffix("[]")}
        return {"type": "array", **outer, "items": json_schema(item)}
    schema = {**shape, "type": "string", "format": "date"} if kind == "date" else dict(shape)
    if "items" in shape:
        schema["items"] = json_schema(shape["items"])
    if isinstance(shape.get("properties"), dict):
        schema["properties"] = {name: json_schema(field) for name, field in shape["properties"].items()}
    return schema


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


def _has_long_description(tool: Definition) -> bool:
    return any("\n" in each.get("description", "").strip() for each in (tool, *tool["parameters"]))


def not_carried_over(tools: Sequence[Tool], shipped: Mapping[str, str]) -> Iterator[Advice]:
    """`shipped` has, by its tool's name, the key of each action that writes new code."""
    code_tools = [tool for tool in tools if tool.type == "code_tool"]
    for loss, applies in _LOSSES.items():
        if found := [tool for tool in code_tools if applies(tool.definition)]:
            names = tuple(tool.name for tool in found)
            exposed = [tool.name for tool in found if applies is _has_routing and _withholds(tool.definition)]
            harmful = frozenset(shipped[name] for name in exposed if name in shipped)
            message = f"Kore.ai's tool file {loss} {some(names)}"
            if harmful:
                message += "; have the code return only what the model may see, and remove 'outputs'"
            yield Advice("not-carried-over", message, tools=names, harmful=harmful)


def _has_routing(tool: Definition) -> bool:
    return bool(tool.get("outputs") or tool.get("includeInArtifacts"))


def _withholds(tool: Definition) -> bool:
    """Tell whether a tool's outputs route less than its whole result to the model."""
    routed = [each["path"] for each in tool.get("outputs", ()) if each["routing"] != "artifacts"]
    return bool(tool.get("outputs")) and "tool.output" not in routed


def signature_of(parameters: Sequence[Definition]) -> Signature:
    return frozenset(
        (each["name"], "string" if each["type"] == "enum" else each["type"], bool(each.get("required")))
        for each in parameters
    )


class KoreCodeTool(CodeTool):
    """Both sides are compared in the form of the tool file, so what that form loses is no drift."""

    normalizers: ClassVar = {
        "description": one_line,
        "parameters": lambda value: comparable(code_parameters(value)),
        "code": trimmed_code,
    }


KORE_CODE_TOOL = KoreCodeTool("code_tool")


_LOSSES: dict[str, Callable[[Definition], object]] = {
    "has no place for outputs and their routing, so agents get the complete result of": _has_routing,
    "has no list of values, so a string's description names the choices in": lambda tool: any(
        parameter["type"] == "enum" for parameter in tool["parameters"]
    ),
    "takes a description on one line, so lines are joined in": _has_long_description,
}
