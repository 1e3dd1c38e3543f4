"""What edits that were made for one environment mean for the others."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence

from controller.documents.files import Document, MemoryTree
from controller.editing.declared import Declared
from controller.manifests.finding import file_documents, read_documents
from controller.manifests.loading import load_one
from controller.model.desired import Agent, Secret, Tool
from controller.model.environment import Environment
from controller.model.errors import InvalidInput, Problem, SetupError, some

# A manifest, what it declares, and the cause for which each of some environments cannot hold it.
Limit = tuple[Document, str, dict[str, str]]


def limits(
    declared: Declared, result: MemoryTree, changed: Collection[str], unfit: Mapping[str, Collection[str]]
) -> list[Limit]:
    """Return each tool or secret that does not fit somewhere, and each agent that lists such a tool or an `unfit` one.

    Raise if a real environment would lose a manifest that it has. An edit for that should have gone under `overrides`.
    """
    if not declared.foreign:
        return []
    documents = list(read_documents(result, []))
    earlier = {each.position: each.document for each in declared.tools}
    missing = defaultdict(set, {name: set(environments) for name, environments in unfit.items()})
    found: list[Limit] = []
    for document in documents:
        old = earlier.get((document.path, document.index))
        is_new = document.path not in declared.snapshot.files
        item = declared.read(document) if document.path in changed and (old or is_new) else None
        if isinstance(item, Secret) and (causes := declared.refusals(document)):
            found.append((document, f"secret {item.name}", causes))
        elif isinstance(tool := item, Tool):
            known = declared.refusals(old) if old else {}
            if causes := {name: cause for name, cause in declared.refusals(document).items() if name not in known}:
                for entry in filter(None, (tool.name, tool.id)):
                    missing[entry].update(causes)
                found.append((document, f"tool {tool.name}", causes))
    if any(missing.values()):
        for document in documents:
            if "kind" in document.node and isinstance(agent := declared.read(document), Agent):
                listed, served = (tool for each in agent.tool_refs.values() for tool in each), declared.served(document)
                causes = {name: f"it lists {tool}" for tool in listed for name in missing[tool] if name in served}
                if causes and declared.environment.name in served:
                    found.append((document, f"agent {agent.label}", causes))
    for document, subject, causes in found:
        if document.path in declared.snapshot.files and declared.real(causes):
            losers = ", ".join(sorted(causes))
            raise SetupError(f"nothing was written, as {losers} would lose {subject}: {min(causes.values())}")
    return found


def check_loads(declared: Declared, result: MemoryTree) -> None:
    """Raise if the edited project is invalid in an environment in which it was valid."""

    def errors(snapshot: MemoryTree, environment: Environment) -> Sequence[Problem]:
        try:
            load_one(snapshot, declared.config, environment, declared.variables, check_references=not declared.awaited)
        except InvalidInput as error:
            return error.problems
        return ()

    for environment in declared.config.environments.values():
        # Another environment may need variables that this run lacks.
        if (found := errors(result, environment)) and not errors(declared.snapshot, environment):
            raise SetupError(f"nothing was written, as the edited manifests would be invalid: {found[0]}")


def reached(declared: Declared, result: MemoryTree, changed: Collection[str]) -> Iterator[str]:
    """Yield a sentence on each other real environment that gets a changed file."""
    others = declared.real(declared.others)
    if not others:
        return
    found: dict[str, set[str]] = defaultdict(set)
    for paths in declared.named_files:
        for name, path in paths.items():
            if path in changed:
                found[name].add(path)
    for path in set(changed).intersection(result.manifest_paths()[0]):
        old = file_documents(declared.snapshot, path, []) if path in declared.snapshot.files else []
        for index, document in enumerate(file_documents(result, path, [])):
            if old and old[index].node == document.node:
                continue
            for name in declared.real_holders(document):
                is_same = old and declared.as_seen_from(name, old[index]) == declared.as_seen_from(name, document)
                found[name].update([] if is_same else [path])
    for name in filter(found.__contains__, others):
        if found[name]:
            yield f"This also changes environment {name}, through {some(sorted(found[name]))}. Read its plan too."
        else:
            yield f"Environment {name} gets the same manifests, and stays as it is."
