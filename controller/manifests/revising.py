"""Edits manifests inside a file, and checks each edit by parsing the result."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from controller.documents.files import Document, MemoryTree
from controller.documents.splicing import IS_SHARED, Layout, Region, Splice, Splicer, Unsafe
from controller.documents.text import encode_like, line_end_of, to_text
from controller.manifests.finding import file_documents
from controller.model.values import ABSENT, as_mapping, same

_UNPROVEN = "it cannot be edited safely as it is written"

# A manifest's keys, each with its value before and after. They are edited together or not at all.
Edit = dict[str, tuple[Any, Any]]


@dataclass
class ManifestEdits:
    """The edits to one manifest. Each moves from `edits` to `refused`, with a reason, if it cannot be made."""

    proves: Callable[[Document, Collection[str]], bool]  # given the result and the labels of the edits in it
    edits: dict[str, Edit] = field(default_factory=dict)
    refused: dict[str, str] = field(default_factory=dict)
    placed: Callable[[Edit], Edit] = dict  # from an edit of what the manifest means to one of its own keys

    def refuse(self, labels: Iterable[str], reason: str) -> None:
        for label in list(labels):
            self.edits.pop(label, None)
            self.refused[label] = reason

    def changes(self) -> Edit:
        return combined(self.edits.values())


def combined(edits: Iterable[Edit]) -> Edit:
    """Return these edits as one. Several may change different parts of one key's mapping."""
    result: Edit = {}
    for edit in edits:
        for key, (before, after) in edit.items():
            result[key] = before, _with_both(before, result[key][1], after) if key in result else after
    return result


def _with_both(base: Any, first: Any, second: Any) -> Any:
    if base is second or (ABSENT not in (base, second) and same(base, second)):
        return first
    if not (isinstance(first, dict) and isinstance(second, dict)):
        return second
    sides = as_mapping(base), first, second
    values = {key: _with_both(*(side.get(key, ABSENT) for side in sides)) for key in {**first, **second}}
    return {key: value for key, value in values.items() if value is not ABSENT}


def revise(path: str, content: bytes, revisions: Mapping[int, ManifestEdits]) -> bytes:
    """Return the file with the edits made. `revisions` is keyed by each manifest's position in the file."""
    text = to_text(content)
    newline = line_end_of(text)
    # Whole lines are simpler to splice, so a last line without an end borrows one.
    borrowed = "" if text.endswith("\n") else newline
    layout = Layout(path, text + borrowed)
    splicer, old = Splicer(layout), _documents(path, content)
    for index, revision in revisions.items():
        for label, edit in list(revision.edits.items()):
            try:
                list(_splices(splicer, layout.manifests[index], old[index], revision.placed(edit)))
            except Unsafe as reason:
                revision.refuse([label], str(reason))
    while pending := {index: revision for index, revision in revisions.items() if revision.edits}:
        splices = [
            splice
            for index, revision in pending.items()
            for splice in _splices(splicer, layout.manifests[index], old[index], revision.placed(revision.changes()))
        ]
        result = encode_like(content, _spliced(layout.text, splices, newline).removesuffix(borrowed))
        failed = _unproven(old, _documents(path, result), pending)
        if not failed:
            return result
        for index in failed:
            pending[index].refuse(pending[index].edits, _UNPROVEN)
    return content


def _documents(path: str, content: bytes) -> list[Document]:
    problems: list[Any] = []
    documents = file_documents(MemoryTree({path: content}), path, problems)
    return documents if all(problem.warning_code for problem in problems) else []


def _splices(splicer: Splicer, manifest: Region, document: Document, edit: Edit) -> Iterator[Splice]:
    # Inside the vendor's wrapper, a key may stand in the definition, beside it, or in both.
    holders = [manifest]
    for key in document.wrappers:
        holders.append(holders[-1].values().get(key, Region("alias", 0, 0)))
    inner = holders[-1]
    if inner.kind != "mapping":
        raise Unsafe(IS_SHARED)
    own = {key for holder in holders for key in holder.values()}
    if any(key in document.node and key not in own for key in edit):
        raise Unsafe(IS_SHARED)
    for holder in holders:
        present = holder.values()
        changes = {key: change for key, change in edit.items() if key in present}
        if holder is inner:
            changes |= {key: (ABSENT, after) for key, (_, after) in edit.items() if key not in own}
        if changes:
            yield from splicer.mapping(holder, changes, verbatim="code")


def _spliced(text: str, splices: Iterable[Splice], newline: str) -> str:
    pieces, done = [], 0
    for splice in sorted(splices, key=lambda each: (each.start, each.end, each.rank)):
        pieces += [text[done : splice.start], splice.text.replace("\n", newline)]
        done = max(done, splice.end)
    return "".join(pieces) + text[done:]


def _unproven(old: list[Document], new: list[Document], pending: Mapping[int, ManifestEdits]) -> list[int]:
    if len(old) != len(new) or any(old[at].node != new[at].node for at in range(len(old)) if at not in pending):
        return list(pending)

    def holds(index: int, revision: ManifestEdits) -> bool:
        before, after = old[index].node, new[index].node
        untouched = {*before, *after} - revision.placed(revision.changes()).keys()
        return all(before.get(key) == after.get(key) for key in untouched) and revision.proves(
            new[index], revision.edits
        )

    return [index for index, revision in pending.items() if not holds(index, revision)]
