"""One case, from its input to its verdict."""

from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import Any

from controller.model.desired import Tool
from controller.model.trials import Difference, Trial
from controller.model.wording import did_you_mean, some
from controller.runner.api import ApiCall, Sender
from controller.runner.code import run_code
from controller.runner.errors import RunFailed
from controller.runner.inputs import arguments_for
from controller.runner.masking import declared_credentials, scrubbed
from controller.runner.values import parsed_if_json, same

_LONGEST_LINE_OF_A_FLOOD = 1000


def run_case(tool: Tool, case: Mapping[str, Any], *, secret_names: Collection[str], sender: Sender | None) -> Trial:
    """The trial is fit to be shown: values are compared first, and masked afterwards."""
    trial = Trial(tool.name, tool.location, case.get("name"))
    credentials = list(declared_credentials(tool, case, secret_names))
    try:
        arguments = arguments_for(tool, case.get("input", {}))
        if tool.type == "code_tool":
            trial = run_code(trial, tool, arguments, case)
        elif tool.type == "api_call":
            trial = ApiCall(tool, secret_names, credentials).run(trial, arguments, case, sender)
        else:
            # The calling application carries out a client_tool, so all there is to show is what it would receive.
            trial = replace(trial, output=arguments)
        if "expect" in case and trial.error is None:
            if tool.type == "api_call" and sender is None and "response" not in case:
                raise RunFailed("'expect' has nothing to be compared with; give the case a 'response', or use --send")
            trial = replace(trial, differences=_differences(trial, tool, case["expect"]))
    except RunFailed as error:
        trial = replace(trial, error=str(error))
    trial = scrubbed(trial, set(credentials))
    # Cut after scrubbing, or the first half of a credential would survive.
    return (
        replace(trial, logs=tuple(line[:_LONGEST_LINE_OF_A_FLOOD] for line in trial.logs)) if trial.flooded else trial
    )


def _differences(trial: Trial, tool: Tool, expected: Any) -> tuple[Difference, ...]:
    if not (tool.definition.get("outputs") or tool.definition.get("responseVariables")):
        got = trial.output if isinstance(expected, str) else parsed_if_json(trial.output)
        return () if same(expected, got) else (Difference("output", expected, got),)
    named = {**trial.agent, **(trial.artifacts or {})}
    known = f"the outputs are {some(list(named), 20)}"
    if not isinstance(expected, dict):
        raise RunFailed(f"'expect' must map the names of outputs to values; {known}")
    for name in expected:
        if name not in named:
            raise RunFailed(f"'expect' names '{name}', which is no output; {did_you_mean(name, named, known)}")
    return tuple(
        Difference(name, value, named[name]) for name, value in expected.items() if not same(value, named[name])
    )
