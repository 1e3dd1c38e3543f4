"""From a project's files to what each environment should hold."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from controller.manifests.declarations import Declarations
from controller.manifests.documents import Document, read_documents
from controller.manifests.nodes import is_null
from controller.manifests.ownership import Claims, neighbours
from controller.manifests.quoting import quoted
from controller.model.config import Config, Environment
from controller.model.desired import Desired
from controller.model.errors import InvalidInput
from controller.model.limits import MAX_PROBLEMS
from controller.model.problems import Problem
from controller.model.source import SourceTree
from controller.model.wording import did_you_mean


def load(
    tree: SourceTree, config: Config, environments: Sequence[Environment], variables: Mapping[str, str]
) -> dict[str, Desired]:
    """Raises InvalidInput with every error at once."""
    file_problems: list[Problem] = []
    problems: list[Problem] = []
    declarations = [Declarations(tree, environment, variables, problems) for environment in environments]
    claims = {other.name: Claims(other) for environment in environments for other in neighbours(config, environment)}
    collectors: list[Declarations | Claims] = [*declarations, *claims.values()]
    errors = counted = 0
    for document in read_documents(tree, file_problems):
        only = _environments_of(document, config, problems)
        for collector in collectors:
            if only is None or collector.environment.name in only:
                collector.add(document)
        errors += sum(not problem.warning_code for problem in problems[counted:])
        counted = len(problems)
        if errors > MAX_PROBLEMS:
            break
    whole = errors <= MAX_PROBLEMS and all(problem.warning_code for problem in file_problems)
    loaded = {each.environment.name: each.finish(whole=whole) for each in declarations}
    for environment in environments:
        for other in neighbours(config, environment):
            problems += claims[other.name].conflicts(environment, loaded[environment.name])
    found = sorted({*file_problems, *problems})
    if any(not problem.warning_code for problem in found):
        raise InvalidInput([problem for problem in found if not problem.warning_code])
    return {name: replace(desired, warnings=tuple(found)) for name, desired in loaded.items()}


def load_one(tree: SourceTree, config: Config, environment: Environment, variables: Mapping[str, str]) -> Desired:
    return load(tree, config, [environment], variables)[environment.name]


def _environments_of(document: Document, config: Config, problems: list[Problem]) -> list[str] | None:
    """None means everywhere. A value of the wrong shape also gives None, so that the schema reports it."""
    names = document.node.get("environments")
    if is_null(names) or not isinstance(names, list) or not all(isinstance(name, str) for name in names):
        return None
    if not names:
        remedy = "name at least one, or remove the key to mean all"
        problems.append(Problem(document.at("environments"), "an empty 'environments' could mean all or none", remedy))
    unknown = [(index, name) for index, name in enumerate(names) if name not in config.environments]
    for index, name in unknown[: MAX_PROBLEMS + 1]:
        remedy = did_you_mean(name, config.environments, "add it to toolsync.yaml")
        problems.append(Problem(document.at("environments", index), f"there is no environment {quoted(name)}", remedy))
    return names
