"""Keeps from the other real environments the edits that would harm them, and names those that the rest reaches."""

from collections import defaultdict
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace

from controller.documents.editing import Edit, Revision
from controller.documents.files import MemoryTree, file_documents
from controller.documents.splicing import Unsafe
from controller.editing.declared import Declared, Written
from controller.editing.drafts import drafted_document
from controller.editing.layers import Layers


def placement(declared: Declared, written: Written, revision: Revision, renamed: Mapping[str, str]) -> Layers | None:
    """Return the layers that decide where a manifest's edits go, or None if they go to its own keys as they are."""
    document = written.document
    others = declared.real_holders(document)
    if not others and document.node.keys().isdisjoint(("extends", "overrides", "from")):
        return None
    layers = replace(declared.layers(written), is_shared=bool(others), renamed=renamed)
    if not others:
        return layers
    known = declared.faults(document, others)

    def harms(local: frozenset[str]) -> bool:
        trial = replace(layers, local=local)
        edit: Edit = {}
        for each in revision.edits.values():
            # Such an edit is refused when it is made.
            with suppress(Unsafe):
                trial.placed(each)
                edit |= each
        edited = drafted_document(trial.edited(edit)[1])
        return bool(edited and declared.faults(replace(document, node=edited.node), others) - known)

    if not harms(frozenset()):
        return layers
    local = frozenset(revision.changes())
    for key in revision.changes():
        if not harms(local - {key}):
            local -= {key}
    if "name" in local:
        # Agents that all environments share list the tool by one name.
        revision.refuse(["name"], f"{', '.join(others)} cannot hold that name")
    return replace(layers, local=local)


def reached(declared: Declared, result: MemoryTree, changed: Mapping[str, bytes]) -> dict[str, list[str]]:
    """Return, for each other real environment that gets a changed file, those that now say something else to it."""
    if not declared.any_real(declared.others):
        return {}
    found: dict[str, set[str]] = defaultdict(set)
    for paths in (*declared.code_files, *declared.prompt_files):
        for name, path in paths.items():
            if path in changed:
                found[name].add(path)
    for path in changed.keys() & result.manifest_paths()[0]:
        old = file_documents(declared.snapshot, path, []) if path in declared.snapshot.files else []
        for index, document in enumerate(file_documents(result, path, [])):
            if old and old[index].node == document.node:
                continue
            for name in declared.real_holders(document):
                is_same = old and declared.as_seen_from(name, old[index]) == declared.as_seen_from(name, document)
                found[name].update([] if is_same else [path])
    return {name: sorted(found[name]) for name in declared.others if name in found and declared.any_real([name])}
