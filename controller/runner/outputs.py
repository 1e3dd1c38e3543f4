"""What of a code tool's result goes to the agent, and what to artifacts."""

import re
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from controller.model.desired import Definition
from controller.model.trials import Trial
from controller.model.wording import count, some
from controller.runner.errors import RunFailed
from controller.runner.values import parsed_if_json, type_name

_ROOT = "tool.output"
_STEP = re.compile(r"\.(?P<key>[^.\[\]]+)|\[(?P<index>[0-9]+)\]")


def routed(trial: Trial, definition: Definition) -> Trial:
    if not definition.get("outputs"):
        return replace(trial, agent=trial.output, artifacts=trial.output if definition["includeInArtifacts"] else None)
    agent, artifacts, faults = {}, {}, []
    parsed = parsed_if_json(trial.output)
    for output in definition["outputs"]:
        wants_the_text = output["path"] == _ROOT and output["type"] == "string" and not isinstance(parsed, str)
        try:
            value = _picked(trial.output if wants_the_text else parsed, output)
        except RunFailed as fault:
            faults.append(f"output '{output['name']}': {fault}")
            continue
        if output["routing"] != "artifacts":
            agent[output["name"]] = value
        if output["routing"] != "agent":
            artifacts[output["name"]] = value
    return replace(trial, agent=agent, artifacts=artifacts, error="; ".join(faults) or None)


def _picked(value: Any, output: Mapping[str, str]) -> Any:
    path = output["path"]
    for step in _STEP.finditer(path, len(_ROOT)):
        if isinstance(value, dict) and step["key"] in value:
            value = value[step["key"]]
        elif isinstance(value, list) and step["index"] and int(step["index"]) < len(value):
            value = value[int(step["index"])]
        else:
            raise RunFailed(f"nothing is at {path} ({path[: step.start()]} {_described(value)})")
    if type_name(value) != output["type"]:
        raise RunFailed(f"{path} has the type {type_name(value)}, not {output['type']}")
    return value


def _described(value: Any) -> str:
    if isinstance(value, dict):
        return f"has {some(list(value), 10) or 'no fields'}"
    return f"has {count(len(value), 'item')}" if isinstance(value, list) else f"has the type {type_name(value)}"
