"""Advice that only code tools on Kore.ai need."""

from collections.abc import Callable, Iterator, Sequence

from controller.model.desired import Definition, Tool
from controller.model.observed import Signature
from controller.model.plan import Action, Advice
from controller.model.wording import some
from controller.planning.code_form import code_parameters
from controller.planning.reach import Reach


def _has_long_description(tool: Definition) -> bool:
    return any("\n" in each.get("description", "").strip() for each in (tool, *tool["parameters"]))


_LOSSES: dict[str, Callable[[Definition], object]] = {
    "has no place for outputs and their routing, so agents get the complete result of": lambda tool: (
        tool.get("outputs") or tool.get("includeInArtifacts")
    ),
    "has no list of values, so a string's description names the choices in": lambda tool: any(
        parameter["type"] == "enum" for parameter in tool["parameters"]
    ),
    "takes a description on one line, so lines are joined in": _has_long_description,
}


def not_carried_over(tools: Sequence[Tool]) -> Iterator[Advice]:
    code_tools = [tool for tool in tools if tool.type == "code_tool"]
    for loss, applies in _LOSSES.items():
        if names := [tool.name for tool in code_tools if applies(tool.definition)]:
            yield Advice("not-carried-over", f"Kore.ai's tool file {loss} {some(names)}")


def stale_signatures(actions: Sequence[Action], reach: Reach) -> Iterator[Advice]:
    for action in actions:
        if action.definition and action.definition["type"] == "code_tool":
            signature = signature_of(code_parameters(action.definition.get("parameters")))
            for agent in reach.of(action):
                if agent.head and agent.head.signatures.get(action.name, signature) != signature:
                    stale = f"agent '{agent.row.name}' repeats a signature of '{action.name}' that no longer fits"
                    yield Advice("stale-signature", f"{stale}; update it under the agent's TOOLS")


def signature_of(parameters: Sequence[Definition]) -> Signature:
    return frozenset(
        (each["name"], "string" if each["type"] == "enum" else each["type"], bool(each.get("required")))
        for each in parameters
    )
