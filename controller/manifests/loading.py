"""Loads what each environment should hold: from a project's files today, and from its earlier commits."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cache, partial
from typing import Protocol

from controller.documents.composing import AliasBudget
from controller.documents.files import Document
from controller.documents.parsing import MappingNode, without_echoes
from controller.manifests.checks import (
    contradictions,
    lacking_target,
    neighbours,
    shared_names,
    trespasses,
    unknown_environments,
    unknown_references,
)
from controller.manifests.config import load_config
from controller.manifests.deriving import Specs
from controller.manifests.finding import file_documents, is_known_to_lack, read_documents
from controller.manifests.resolving import Declaration, Identity, Resolver, desired_of
from controller.manifests.templates import Templates, is_template, templates_in
from controller.model.desired import CONFIG_FILE, MAX_PROBLEMS, Desired, SourceTree, Tool
from controller.model.environment import Config, Environment
from controller.model.errors import InvalidInput, Problem
from controller.model.values import as_mapping, records

_NO_DOCUMENT = Document("", MappingNode(1))


def load(
    tree: SourceTree,
    config: Config,
    environments: Sequence[Environment],
    variables: Mapping[str, str],
    *,
    check_references: bool = True,
    check_targets: bool = False,
) -> dict[str, Desired]:
    """Return what each environment should hold, or raise InvalidInput with every error at once.

    With `check_targets`, a tool that no environment can hold is an error.
    """
    try:
        return _load(tree, config, environments, variables, check_references, check_targets)
    except InvalidInput as error:
        # Imported here, so that a project which loads never pays for it.
        from controller.importing.formats import naming_foreign_files

        raise InvalidInput(list(naming_foreign_files(error.problems, tree.read))) from None


def _load(
    tree: SourceTree,
    config: Config,
    environments: Sequence[Environment],
    variables: Mapping[str, str],
    check_references: bool,
    check_targets: bool,
) -> dict[str, Desired]:
    file_problems: list[Problem] = []
    problems: list[Problem] = []
    templates = Templates.of(tree)
    resolvers = {each.name: Resolver(each, variables, templates) for each in environments}
    declarations: dict[str, list[Declaration]] = {name: [] for name in resolvers}
    # This run's variables are not meant for a neighbour, so only what identifies its manifests is read.
    nearby = {other.name: Resolver(other, {}, templates) for each in environments for other in neighbours(config, each)}
    claims: dict[str, list[Identity]] = {name: [] for name in nearby}
    accepted: dict[str, dict[int, frozenset[str]]] = defaultdict(dict)  # by file, and by a manifest's first line
    errors: set[Problem] = set()
    for document in read_documents(tree, file_problems):
        accepted[document.path][document.node.line] = _accepts(document)
        found = [*unknown_environments(document, config), *templates.problems(document)]
        for name, resolver in resolvers.items():
            if resolver.applies(document):
                accepted[document.path][document.node.line] |= _accepts(resolver.outline(document))
                declaration = resolver.resolve(document, tree, found)
                if check_targets:
                    found += lacking_target(declaration, config)
                declarations[name].append(_slim(declaration))
        for name, resolver in nearby.items():
            if resolver.applies(document):
                claims[name].append(resolver.identify(document))
        problems += found
        # A fault in a template is one error, however many manifests inherit it.
        errors.update(problem for problem in found if not problem.warning_code)
        if len(errors) > MAX_PROBLEMS:
            break
    # Any tool might be declared in a file that could not be read.
    whole = len(errors) <= MAX_PROBLEMS and all(problem.warning_code for problem in file_problems)
    loaded = {name: desired_of(each) for name, each in declarations.items()}
    for environment in environments:
        desired = loaded[environment.name]
        problems += resolvers[environment.name].variables.problems
        problems += [*contradictions(desired), *trespasses(desired, environment)]
        if whole and check_references:
            problems += unknown_references(desired, declarations[environment.name], environment)
        for other in neighbours(config, environment):
            problems += shared_names(environment, desired, other, claims[other.name])
    found = sorted({*config.warnings, *_unaccepted(file_problems, accepted), *problems})
    if any(not problem.warning_code for problem in found):
        raise InvalidInput(without_echoes([problem for problem in found if not problem.warning_code]))
    return {
        name: replace(desired, warnings=tuple(found), variables_used=tuple(sorted(resolvers[name].variables_used)))
        for name, desired in loaded.items()
    }


def _accepts(document: Document) -> frozenset[str]:
    codes = document.node.get("accept")
    return frozenset(str(code).strip().lower() for code in codes) if isinstance(codes, list) else frozenset()


def _unaccepted(problems: list[Problem], accepted: Mapping[str, Mapping[int, frozenset[str]]]) -> Iterator[Problem]:
    """Leave out the parser's warnings that are accepted. It knows only lines, so each goes to the manifest above."""
    starts = {path: sorted(lines) for path, lines in accepted.items()}
    for problem in problems:
        path = problem.location.path
        above = bisect_right(starts.get(path, ()), problem.location.line)
        if not (problem.warning_code and above and problem.warning_code in accepted[path][starts[path][above - 1]]):
            yield problem


def _slim(declaration: Declaration) -> Declaration:
    """Drop a valid tool's nodes, which no later check needs and which would double the memory of a large project."""
    if not isinstance(declaration.item, Tool):
        return declaration
    return Declaration(_NO_DOCUMENT, _NO_DOCUMENT, declaration.item, declaration.held)


def load_one(
    tree: SourceTree, config: Config, environment: Environment, variables: Mapping[str, str], **checks: bool
) -> Desired:
    """Return what one environment should hold. `checks` are the options of `load`."""
    return load(tree, config, [environment], variables, **checks)[environment.name]


class StoredTree(SourceTree, Protocol):
    id: str

    def changed_since(self, commit_id: str) -> set[str] | None:
        """Return which of the paths listed or looked up so far may differ from that commit's. None if any may."""


@dataclass(eq=False, repr=False)
class _Recording:
    """Notes each file that is read, so that a manifest is read again when one of them changes."""

    tree: SourceTree
    paths: set[str] = field(default_factory=set)

    def manifest_paths(self) -> tuple[list[str], list[Problem]]:
        return [], []

    def read(self, path: str) -> bytes | None:
        self.paths.add(path)
        return self.tree.read(path)


def _identifies(template: Document) -> bool:
    """Tell whether a template can change the name or the id of a manifest that extends it."""
    layers = records(list(as_mapping(template.node.get("overrides")).values()))
    return "id" in template.node or any("id" in each or "name" in each for each in layers)


class PastReader:
    """Reads chosen tools and agents out of old commits, and passes over whatever else was wrong with those."""

    def __init__(self, environment: Environment, variables: Mapping[str, str], wanted: Collection[str] | None) -> None:
        """Prepare to read the tools and agents whose names or ids are in `wanted`, or else all of them."""
        self._present = environment
        self._variables = variables
        self._wanted = wanted
        self._environment = environment
        self._all_templates: list[Document] = []
        self._templates: dict[str, list[Document]] = {}  # by file
        self._last_commit = ""
        self._declared: dict[str, list[Declaration]] = {}  # only the files that declare something wanted
        self._readers: dict[str, set[str]] = defaultdict(set)  # for each file, the manifests that have read it
        self._heirs: set[str] = set()
        # Heirs that declare nothing wanted, and will not unless a template comes to identify them.
        self._bystanders: set[str] = set()
        self._refused: set[str] = set()  # those that met a limit, which other files may have used up
        self._unsearched: set[str] = set()  # the files that may have changed since templates were looked for

    def read(self, tree: StoredTree) -> Desired | None:
        """Return what the commit declares of the wanted names, or None if it has no project."""
        paths, problems = tree.manifest_paths()
        if problems and not paths:
            return None
        listed, specs = set(paths), Specs(tree)
        templates = cache(partial(self._find_templates, tree, listed))
        stale = self._stale(tree, listed, templates)
        resolver = Resolver(self._environment, self._variables, Templates(templates, specs), lenient=True)
        for path in sorted(stale):
            self._refused.discard(path)
            self._declared.pop(path, None)
            if path in listed and (declarations := self._file(tree, path, resolver, templates, specs)):
                self._declared[path] = declarations
        self._last_commit = tree.id
        return desired_of([each for path in sorted(self._declared) for each in self._declared[path]])

    def _stale(self, tree: StoredTree, listed: set[str], templates: Callable[[], list[Document]]) -> set[str]:
        """Return the manifests that may declare something else than in the commit that was read last."""
        changed = tree.changed_since(self._last_commit)
        self._unsearched |= listed | self._templates.keys() if changed is None else changed
        before = self._all_templates
        if (changed is None or CONFIG_FILE in changed) and self._follow_config(tree):
            changed = None
        if self._bystanders and any(map(_identifies, templates())):
            self._bystanders.clear()
            changed = None
        if changed is None:
            return listed | self._declared.keys()
        stale = changed.union(self._refused, *(self._readers.get(path, ()) for path in changed))
        return stale | self._heirs if self._heirs and templates() is not before else stale

    def _find_templates(self, tree: StoredTree, listed: set[str]) -> list[Document]:
        """Return a commit's templates. While they stay the same, so does the list object that holds them."""
        aliases = AliasBudget()
        for path in sorted(self._unsearched):
            self._templates.pop(path, None)
            if path in listed and (found := templates_in(tree, path, aliases)):
                self._templates[path] = found
        self._unsearched.clear()
        templates = [template for path in sorted(self._templates) for template in self._templates[path]]
        if list(map(id, templates)) != list(map(id, self._all_templates)):
            self._all_templates = templates
        return self._all_templates

    def _follow_config(self, tree: StoredTree) -> bool:
        """Take over a commit's settings of the environment, and tell whether manifests mean something else by them."""
        before = self._environment
        with suppress(InvalidInput):
            # An environment that had another name, or no file, is best read as it is today.
            environments = load_config(tree).environments if tree.read(CONFIG_FILE) else {}
            self._environment = environments.get(self._present.name, self._present)
        now = self._environment
        return (before.variables, before.platform, before.project) != (now.variables, now.platform, now.project)

    def _file(
        self, tree: StoredTree, path: str, resolver: Resolver, templates: Callable[[], list[Document]], specs: Specs
    ) -> list[Declaration]:
        recording, uses = _Recording(tree), specs.uses
        try:
            if self._wanted is not None and is_known_to_lack(tree, path, self._wanted):
                return []
            documents = file_documents(recording, path, [])
            wanted = [each for each in documents if not is_template(each) and self._matters(resolver.identify(each))]
            declarations = [resolver.resolve(each, recording, []) for each in wanted if resolver.applies(each)]
        except InvalidInput:
            self._refused.add(path)
            return []
        if specs.uses != uses:
            recording.paths.update(specs.files)
        for each in recording.paths:
            self._readers[each].add(path)
        if any("extends" in document.node for document in documents):
            is_heir = wanted or any(map(_identifies, templates()))
            (self._heirs if is_heir else self._bystanders).add(path)
        return declarations

    def _matters(self, identity: Identity) -> bool:
        wanted = self._wanted
        return wanted is None or identity.kind == "secret" or identity.name in wanted or identity.id in wanted
