"""Chooses the tools to test, and takes each case from its input to its verdict."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

from controller.manifests.config import choose_environment
from controller.manifests.finding import read_documents
from controller.manifests.loading import load_one
from controller.manifests.resolving import Resolver
from controller.manifests.templates import Templates
from controller.model.desired import Desired, SourceTree, Tool
from controller.model.environment import Config
from controller.model.errors import Location, SetupError, did_you_mean, some
from controller.model.frozen import frozen
from controller.model.public import Trial
from controller.planning.comparing import secret_names
from controller.runner.api import ApiRun, Sender
from controller.runner.code import run_code
from controller.runner.expectations import judged_by_error, output_differences
from controller.runner.values import CannotRun, RunFailed, declared_credentials, scrubbed
from controller.tool_types.code_schema import misfits
from controller.tool_types.portable import portable_types
from controller.tool_types.rehearsing import Rehearsable

_LONGEST_LINE_OF_A_FLOOD = 1000


@frozen()
class Subject:
    tool: Tool
    secret_names: frozenset[str]


def select(
    tree: SourceTree, config: Config, variables: Mapping[str, str], environment: str | None, names: Sequence[str]
) -> list[Subject]:
    first = choose_environment(config, environment or config.default_environment or next(iter(config.environments)))
    subjects = list(_subjects(load_one(tree, config, first, variables)))
    at_hand = {subject.tool.name for subject in subjects}
    if not environment and len(config.environments) > 1 and not (names and at_hand.issuperset(names)):
        # Only environments that add something are loaded, as another may need variables that are not set here.
        for name, locations in _declared_elsewhere(tree, config, first.name, names).items():
            desired = load_one(tree, config, config.environments[name], variables)
            subjects += [subject for subject in _subjects(desired) if subject.tool.location in locations]
    if not names:
        return sorted(subjects, key=lambda subject: subject.tool.location)
    by_name = {subject.tool.name: subject for subject in reversed(subjects)}
    for name in names:
        if name not in by_name:
            where = f" in environment '{environment}'" if environment else ""
            raise SetupError(f"there is no tool '{name}'{where}; {did_you_mean(name, by_name, 'check the name')}")
    return [by_name[name] for name in dict.fromkeys(names)]


def _subjects(desired: Desired) -> Iterator[Subject]:
    names = secret_names(desired)
    return (Subject(tool.as_called, names) for tool in desired.every_tool)


def _declared_elsewhere(tree: SourceTree, config: Config, first: str, names: Sequence[str]) -> dict[str, set[Location]]:
    """Return the manifests that the environment `first` lacks, grouped by the first environment that has each."""
    found: dict[str, set[Location]] = {}
    templates = Templates.of(tree)
    resolvers = {name: Resolver(each, {}, templates) for name, each in config.environments.items()}
    for document in read_documents(tree, []):
        if resolvers[first].applies(document):
            continue
        for name, resolver in resolvers.items():
            if resolver.applies(document) and resolver.outline(document).node.get("type" if names else "tests"):
                found.setdefault(name, set()).add(document.at())
                break
    return found


def run_case(tool: Tool, case: Mapping[str, Any], *, secret_names: Collection[str], sender: Sender | None) -> Trial:
    """Run one case and return its result, masked. Values are compared before they are masked."""
    trial = Trial(tool.name, tool.location, case.get("name"))
    credentials = list(declared_credentials(tool, case, secret_names))
    rehearsal = None
    if isinstance(tool.tool_type, Rehearsable):
        rehearsal = tool.tool_type.rehearsal(tool.definition, case.get("input", {}), case.get("variables", {}))
        portable = portable_types()[rehearsal.definition["type"]].showing(tool.tool_type.harmless)
        tool = replace(tool, tool_type=portable, definition=rehearsal.definition)
    try:
        arguments = arguments_for(tool, case.get("input", {}))
        if tool.type == "code_tool":
            trial = run_code(trial, tool, arguments, case)
        elif tool.type == "api_call":
            trial = ApiRun(tool, secret_names, credentials, rehearsal).run(trial, arguments, case, sender)
        elif tool.type == "client_tool":
            # The calling application carries out a client_tool, so all there is to show is what it would receive.
            trial = replace(trial, output=arguments)
        else:
            raise CannotRun(f"a tool of type {tool.type} cannot be run locally; try it on its platform")
        if "expect" in case and trial.error is None:
            if tool.type == "api_call" and sender is None and "response" not in case:
                raise CannotRun("'expect' has nothing to be compared with; give the case a 'response', or use --send")
            trial = replace(trial, differences=trial.differences + output_differences(trial, tool, case["expect"]))
    except CannotRun as error:
        trial = replace(error.trial or trial, error=str(error))
    except RunFailed as error:
        trial = judged_by_error(replace(trial, error=str(error)), case)
    else:
        trial = judged_by_error(trial, case)
    trial = scrubbed(trial, set(credentials))
    if trial.flooded:
        # Cut after scrubbing, or the first half of a credential would survive.
        return replace(trial, logs=tuple(line[:_LONGEST_LINE_OF_A_FLOOD] for line in trial.logs))
    return trial


def arguments_for(tool: Tool, given: Mapping[str, Any]) -> dict[str, Any]:
    """Return a call's arguments with defaults filled in.

    A null counts as absent, and an absent optional one is left out.
    """
    parameters = {parameter["name"]: parameter for parameter in tool.tool_type.parameters(tool.definition)}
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
