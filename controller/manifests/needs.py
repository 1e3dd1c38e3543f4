"""Finds the values that an environment needs from outside the repository."""

from collections import defaultdict

from controller.manifests.loading import load_one
from controller.model.desired import SourceTree
from controller.model.environment import Config, Environment
from controller.model.errors import InvalidInput, Location
from controller.model.frozen import frozen
from controller.planning.testing import tests_of

# Tried in order, until a variable's field takes one.
_STAND_INS = ("https://stand-in.invalid", "stand-in", "5000", "1", "true", "POST")


@frozen()
class Needs:
    secrets: list[str]  # their variables
    stand_ins: dict[str, str]  # for each variable that toolsync.yaml does not give, a value that passes validation
    complete: bool  # false if the manifests have other errors, which can hide more
    has_tests: bool = False  # whether an agent has tests that this platform can run


def needs_of(tree: SourceTree, config: Config, environment: Environment) -> Needs:
    """Load the environment, with a stand-in for each variable that the loader misses, until it is valid."""
    if not tree.manifest_paths()[0]:
        return Needs([], {}, complete=True)
    tried: dict[str, int] = {}
    places: dict[str, set[Location]] = defaultdict(set)
    while True:
        stand_ins = {name: _STAND_INS[index] for name, index in sorted(tried.items())}
        try:
            desired = load_one(tree, config, environment, stand_ins, check_references=False)
        except InvalidInput as error:
            problems = error.problems
        else:
            secrets = sorted(secret.variable for secret in desired.secrets)
            return Needs(secrets, stand_ins, complete=True, has_tests=any(map(tests_of, desired.agents)))
        for problem in problems:
            if problem.missing_variable:
                places[problem.missing_variable].add(problem.location)
        if missing := places.keys() - tried.keys():
            tried |= dict.fromkeys(missing, 0)
            continue
        faulty = {problem.location for problem in problems}
        unfit = [name for name, index in tried.items() if places[name] & faulty and index + 1 < len(_STAND_INS)]
        if not unfit:
            return Needs([], stand_ins, complete=False)
        # Of the variables that share a line, as in ${base}/x?key=${key}, one moves on at a time.
        for name in sorted(unfit, key=tried.__getitem__):
            if places[name] & faulty:
                tried[name] += 1
                faulty -= places[name]
