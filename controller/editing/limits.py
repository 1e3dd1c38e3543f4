"""Keeps a pulled manifest out of the environments whose platform cannot hold it."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace

from controller.documents.editing import Revision, revise
from controller.documents.files import Document, read_documents
from controller.editing.declared import Declared
from controller.editing.files import Note, Outcome
from controller.editing.pull.names import ToolNames
from controller.manifests.resolving import environments_of
from controller.model.desired import Agent, Tool
from controller.model.errors import SetupError
from controller.model.values import ABSENT


def limit_environments(declared: Declared, names: ToolNames, outcome: Outcome) -> None:
    """Give `environments` to each tool that no longer translates somewhere, and to each agent that lists one.

    An existing manifest is taken only from a sandbox. For a real environment, the edit has gone under `overrides`.
    """
    if not (outcome.files and declared.foreign):
        return
    files = {**declared.snapshot.files, **outcome.files}
    documents = list(read_documents(replace(declared.snapshot, files=files), []))
    earlier = {(each.document.path, each.document.index): each.document for each in declared.tools}
    missing = {name: set(unfit) for name, unfit in names.unfit.items()}
    limits: list[tuple[Document, str, dict[str, str]]] = []
    for document in documents:
        if document.path in outcome.files and isinstance(tool := declared.read(document), Tool):
            old = earlier.get((document.path, document.index))
            if old is None and document.path in declared.snapshot.files:
                continue
            known = declared.refusals(old) if old else {}
            if refusals := {name: cause for name, cause in declared.refusals(document).items() if name not in known}:
                missing.setdefault(tool.name, set()).update(refusals)
                limits.append((document, f"tool {tool.name}", refusals))
    for document in documents if any(missing.values()) else ():
        if "kind" in document.node and isinstance(agent := declared.read(document), Agent):
            listed = (tool for each in agent.lists.values() for tool in each)
            served = declared.served(document)
            causes = {name: f"it lists {tool}" for tool in listed for name in missing.get(tool, ()) if name in served}
            if causes and declared.environment.name in served:
                limits.append((document, f"agent {agent.label}", causes))
    _write(limits, declared, files, outcome)


def _write(
    limits: Sequence[tuple[Document, str, dict[str, str]]],
    declared: Declared,
    files: Mapping[str, bytes],
    outcome: Outcome,
) -> None:
    revisions: dict[str, dict[int, Revision]] = defaultdict(dict)
    for document, subject, causes in limits:
        is_old = document.path in declared.snapshot.files
        if is_old and declared.any_real(causes):
            raise SetupError(
                f"nothing was written, as {', '.join(sorted(causes))} would lose {subject}: {min(causes.values())}"
            )
        staying = [name for name in declared.served(document) if name not in causes]
        edit = {"environments": (environments_of(document) or ABSENT, staying)}
        revisions[document.path][document.index] = Revision(lambda *_: True, {"environments": edit})
        detail = (
            f"limited to {', '.join(staying)}, as {', '.join(sorted(causes))} cannot hold it: {min(causes.values())}"
        )
        outcome.unchanged.discard((document.path, document.index))
        outcome.notes.append(Note("limited", subject, document.path, detail))
    for path, each in revisions.items():
        outcome.files[path] = revise(path, files[path], each)
