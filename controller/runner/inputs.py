"""From a case's input to a tool's arguments."""

from collections.abc import Mapping, Sequence
from typing import Any

from controller.model.arguments import fractions, misfits
from controller.model.desired import Tool
from controller.model.wording import did_you_mean, some
from controller.runner.errors import RunFailed


def parameters_of(tool: Tool) -> Sequence[Mapping[str, Any]]:
    return tuple(tool.definition.get("parameters" if tool.type == "code_tool" else "llmParameters", ()))


def arguments_for(tool: Tool, given: Mapping[str, Any]) -> dict[str, Any]:
    """With defaults filled in. A null counts as absent, and an absent optional parameter is left out."""
    parameters = {parameter["name"]: parameter for parameter in parameters_of(tool)}
    known = f"the tool takes {some(list(parameters), 20) or 'none'}"
    faults = [
        f"there is no parameter '{name}' ({did_you_mean(name, parameters, known)})"
        for name in given
        if name not in parameters
    ]
    arguments = {}
    for name, parameter in parameters.items():
        value = parameter.get("default") if given.get(name) is None else given[name]
        if value is not None:
            arguments[name] = value
            faults += misfits(parameter, value, name)
        elif parameter.get("required"):
            faults.append(f"'{name}' is required")
    if faults:
        raise RunFailed(f"the input does not fit: {'; '.join(faults)}")
    return arguments


def fraction_warnings(arguments: Mapping[str, Any]) -> tuple[str, ...]:
    places = (place for name, value in arguments.items() for place in fractions(value, name))
    return tuple(f"'{place}' is a fraction, but Kore.ai describes a number as an integer" for place in places)
