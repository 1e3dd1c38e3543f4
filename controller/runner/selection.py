"""Which tools to try, each as one environment declares it."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from controller.manifests.config import choose_environment
from controller.manifests.declarations import follow_versions
from controller.manifests.documents import read_documents
from controller.manifests.loading import load_one
from controller.model.config import Config
from controller.model.desired import Desired, Secret, Tool
from controller.model.errors import SetupError
from controller.model.problems import Location
from controller.model.source import SourceTree
from controller.model.wording import did_you_mean


@dataclass(frozen=True)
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
    secrets = [*desired.secrets, *(each for each in desired.skipped if isinstance(each, Secret))]
    skipped = follow_versions((each for each in desired.skipped if isinstance(each, Tool)), secrets)
    secret_names = frozenset(secret.stored_name for secret in secrets)
    return (Subject(tool, secret_names) for tool in (*desired.tools, *skipped))


def _declared_elsewhere(tree: SourceTree, config: Config, first: str, names: Sequence[str]) -> dict[str, set[Location]]:
    """The manifests that `first` lacks, under the first environment that has each."""
    found: dict[str, set[Location]] = {}
    for document in read_documents(tree, []):
        only = document.node.get("environments")
        wanted = "type" in document.node if names else document.node.get("tests")
        if wanted and isinstance(only, list) and first not in only:
            found.setdefault(next(name for name in config.environments if name in only), set()).add(document.at())
    return found
