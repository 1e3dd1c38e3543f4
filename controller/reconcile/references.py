"""The backup of an agent's references: which tools each of its lists held before a write."""

from collections.abc import Mapping

from pydantic import BaseModel, ConfigDict

from controller.model.observed import Head
from controller.model.plan import Plan, Publish, Write, among
from controller.planning.library import Library
from controller.planning.matching import are_copies


class _Saved(BaseModel):
    model_config = ConfigDict(defer_build=True)  # most runs save nothing


class SavedReference(_Saved):
    id: str
    name: str | None = None  # None if the library had no such tool
    detached: bool = False
    has_twin: bool = False  # a different tool had its name too


class SavedList(_Saved):
    references: list[SavedReference]
    changed: bool = False
    replaced_inline: list[str] = []  # the inline tools beside it that the same write replaced with library tools


class SavedReferences(_Saved):
    lists: Mapping[str, SavedList]


class ReferenceNames:
    """Names the tools behind references, as the manifests of one plan name them."""

    def __init__(self, plan: Plan) -> None:
        self._library = Library(plan.observed.tools)
        self._renamed = {action.remote.id: action.name for action in among(plan.actions, Write) if action.remote}

    def saved(self, head: Head, write: Publish) -> SavedReferences:
        """Return all of an agent's lists as they are before this write."""
        lists = {}
        for name, references in head.tool_refs.items():
            edit = write.edits.get(name)
            lists[name] = SavedList(
                references=[self._saved(each, detached=bool(edit and each in edit.detach)) for each in references],
                changed=edit is not None,
                replaced_inline=[tool.name for tool in write.inline.get(name, ())],
            )
        return SavedReferences(lists=lists)

    def _saved(self, reference: str, *, detached: bool) -> SavedReference:
        tools = self._library.resolve(reference)
        if not tools:
            return SavedReference(id=reference, detached=detached)
        tool = tools[0]
        has_twin = not all(are_copies(tool, twin) for twin in self._library.named(tool.name) if twin is not tool)
        name = self._renamed.get(tool.id, tool.name)
        return SavedReference(id=tool.id, name=name, detached=detached, has_twin=has_twin)
