"""Picks an api_call's response variables."""

import re
from dataclasses import replace
from typing import Any

from controller.model.desired import Definition
from controller.model.trials import Trial
from controller.runner.errors import RunFailed

# items.0.id, which JSONPath itself writes as items[0].id. Quoted keys are matched only to be passed over.
_DOTTED_INDEX = re.compile(r"""'[^']*'|"[^"]*"|\[\?.*\]|(?<!\.)\.(?P<index>\d+)(?=[.\[]|$)""")


def with_response(trial: Trial, definition: Definition, response: Any) -> Trial:
    picked, faults = {}, []
    variables = definition.get("responseVariables", ())
    for variable in variables:
        try:
            picked[variable["variableName"]] = _found(variable["jsonPath"].strip(), response)
        except RunFailed as fault:
            faults.append(f"response variable '{variable['variableName']}': {fault}")
    return replace(trial, output=response, agent=picked if variables else response, error="; ".join(faults) or None)


def _found(path: str, response: Any) -> Any:
    import jsonpath

    rooted = path if path.startswith("$") else f"${path}" if path.startswith(("[", ".")) else f"$.{path}"
    try:
        query = jsonpath.compile(_DOTTED_INDEX.sub(lambda m: f"[{m['index']}]" if m["index"] else m[0], rooted))
        # The library would parse a text as JSON.
        matches = ([response] if rooted == "$" else []) if isinstance(response, str) else query.findall(response)
    except (jsonpath.JSONPathError, RecursionError, OverflowError, TypeError, ValueError, re.error):
        raise RunFailed(f"{path} is not a valid JSONPath") from None
    if not matches:
        raise RunFailed(f"nothing is at {path} in the response")
    return matches[0] if isinstance(query, jsonpath.JSONPath) and query.singular_query() else matches
