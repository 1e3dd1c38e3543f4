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
from controller.manifests.finding import file_documents, read_documents
from controller.manifests.resolving import Declaration, Identity, Resolver, desired_of
from controller.manifests.templates import Templates, is_template, templates_in
from controller.model.desired import CONFIG_FILE, MAX_PROBLEMS, Config, Desired, Environment, SourceTree, Tool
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
    return replace(declaration, written=_NO_DOCUMENT, filled=_NO_DOCUMENT)


def load_one(
    tree: SourceTree, config: Config, environment: Environment, variables: Mapping[str, str], **checks: bool
) -> Desired:
    """Return what one environment should hold. `checks` are the options of `load`."""
    return load(tree, config, [environment], variables, **checks)[environment.name]


class StoredTree(SourceTree, Protocol):
    id: str

    def changed_since(self, commit_id: str) -> set[str] | None:
        """Return which of the paths listed or looked up so far may differ from that commit's. None if any may."""

    def blob_id(self, path: str) -> str | None:
        """Return the id of a file's content, or None if there is no such file. Equal ids mean equal content."""


@dataclass
class _Recording:
    """Notes each file that is read, so that a result is reused only while all of them stay the same."""

    tree: StoredTree
    ids: dict[str, str | None] = field(default_factory=dict)

    def manifest_paths(self) -> tuple[list[str], list[Problem]]:
        return [], []

    def read(self, path: str) -> bytes | None:
        self.ids[path] = ""  # no file has this id, so a refusal is never reused
        self.ids[path] = self.tree.blob_id(path)
        return self.tree.read(path)


@dataclass(frozen=True)
class _PastFile:
    """What a file declared, and what that depended on."""

    declarations: list[Declaration]
    ids: Mapping[str, str | None]
    templates: list[Document] | None  # None if they make no difference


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
        self._config_id: str | None = None
        self._all_templates: list[Document] = []
        self._files: dict[str, _PastFile] = {}
        self._templates: dict[str, tuple[str | None, list[Document]]] = {}  # by file, with the id of its content
        self._last_commit = ""
        self._declared: dict[str, list[Declaration]] = {}  # only the files that declare something wanted
        self._readers: dict[str, set[str]] = defaultdict(set)  # for each file, the manifests that have read it
        self._heirs: set[str] = set()
        # Heirs that declare nothing wanted, and will not unless a template comes to identify them.
        self._bystanders: set[str] = set()
        self._refused: set[str] = set()
        self._unsearched: set[str] = set()  # the files that may have changed since templates were looked for

    def read(self, tree: StoredTree) -> Desired | None:
        """Return what the commit declares of the wanted names, or None if it has no project."""
        paths, problems = tree.manifest_paths()
        if problems and not paths:
            return None
        self._follow_config(tree)
        templates = cache(partial(self._find_templates, tree, paths))
        specs = Specs(tree)
        resolver = Resolver(self._environment, self._variables, Templates(templates, specs), lenient=True)
        listed = set(paths)
        for path in sorted(self._stale(tree, listed, templates)):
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
        if self._bystanders and any(map(_identifies, templates())):
            self._files.clear()
            self._bystanders.clear()
            changed = None
        if changed is None:
            return listed | self._declared.keys()
        stale = changed.union(self._refused, *(self._readers.get(path, ()) for path in changed))
        return stale | self._heirs if self._heirs and templates() is not before else stale

    def _find_templates(self, tree: StoredTree, paths: Sequence[str]) -> list[Document]:
        """Return a commit's templates. While they stay the same, so does the list object that holds them."""
        listed, aliases = set(paths), AliasBudget()
        for path in sorted(self._unsearched):
            known = self._templates.pop(path, None)
            with suppress(InvalidInput):
                if path in listed:
                    blob_id = tree.blob_id(path)
                    is_same = known and known[0] == blob_id
                    self._templates[path] = known if known and is_same else (blob_id, templates_in(tree, path, aliases))
                self._unsearched.remove(path)
        holders = sorted(path for path, (_, found) in self._templates.items() if found)
        templates = [template for path in holders for template in self._templates[path][1]]
        if list(map(id, templates)) != list(map(id, self._all_templates)):
            self._all_templates = templates
        return self._all_templates

    def _follow_config(self, tree: StoredTree) -> None:
        try:
            config_id = tree.blob_id(CONFIG_FILE)
            if config_id == self._config_id:
                return
            self._config_id = config_id
            # An environment that had another name, or no file, is best read as it is today.
            environment = load_config(tree).environments.get(self._present.name, self._present)
        except InvalidInput:
            return
        if (environment.variables, environment.platform) != (self._environment.variables, self._environment.platform):
            self._files.clear()
            self._last_commit = ""
        self._environment = environment

    def _file(
        self, tree: StoredTree, path: str, resolver: Resolver, templates: Callable[[], list[Document]], specs: Specs
    ) -> list[Declaration]:
        try:
            known = self._files.get(path)
            if (
                known
                and all(tree.blob_id(each) == blob_id for each, blob_id in known.ids.items())
                and (known.templates is None or known.templates is templates())
            ):
                return known.declarations
            recording, uses = _Recording(tree), specs.uses
            documents = file_documents(recording, path, [])
            wanted = [each for each in documents if not is_template(each) and self._matters(resolver.identify(each))]
            declarations = [resolver.resolve(each, recording, []) for each in wanted if resolver.applies(each)]
            if specs.uses != uses:
                recording.ids |= {each: tree.blob_id(each) for each in specs.files}
        except InvalidInput:
            self._refused.add(path)
            return []
        inherits = any("extends" in document.node for document in documents)
        if inherits and not wanted and not any(map(_identifies, templates())):
            self._bystanders.add(path)
            inherits = False
        self._files[path] = _PastFile(declarations, recording.ids, templates() if inherits else None)
        for each in recording.ids:
            self._readers[each].add(path)
        if inherits:
            self._heirs.add(path)
        if "" in recording.ids.values():
            self._refused.add(path)
        return declarations

    def _matters(self, identity: Identity) -> bool:
        wanted = self._wanted
        return wanted is None or identity.kind == "secret" or identity.name in wanted or identity.id in wanted
