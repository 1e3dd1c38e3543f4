"""Learns from drafts that happen to be open. Only reads."""

import re
from typing import Any

from controller.model.definitions import records
from controller.targets.atoms.agents import AgentReader, Branch
from controller.targets.findings import Findings
from controller.targets.http import Api
from controller.targets.shapes import dig, segment

_TOOLS_SECTION = "workflow_tools"
_INDEXED = re.compile(r"(?:[tT]oolRefs|tools|playbooks|verifications)[.\[]\d+(?:$|[.\]])")


class DraftSurvey:
    def __init__(self, api: Api, reader: AgentReader, findings: Findings) -> None:
        self._api = api
        self._reader = reader
        self._findings = findings
        self._list_forms: set[str] = set()
        self.shows_references: bool | None = None

    def examine(self, branch: Branch, *, multi: bool) -> None:
        findings = self._findings
        with findings.checking("drafts"):
            state = self._reader.draft_state(branch)
            if state is None:
                return
            findings.note("drafts", "ok", "each has a draftRevision")
            draft = self._api.call("GET", f"{branch.path}/draft").get("data")
            self._check_history(draft)
            with findings.checking("diffs"):
                if self._reader.draft(branch, state, multi=multi) is None:
                    return
                sides = f"a={segment(branch.head_id or '')}&b={segment(branch.id)}:draft"
                answer = self._api.call("GET", f"/agent/{segment(branch.agent_id)}/diff?{sides}")
                findings.note("diffs", "ok", "a draft can be rebuilt from its diff")
                diffs = records(dig(answer, "data", "diffs"))
                self._learn_list_form(diffs)
                # A history and a diff from either side of an edit would seem to disagree.
                if not multi and self._reader.draft_state(branch) == state:
                    self._learn_references(draft, diffs)

    def conclude(self) -> None:
        for name in ("drafts", "edit history", "diffs"):
            self._findings.note(name, "skipped", "no open draft to read")
        if len(self._list_forms) == 1:
            self._findings.settle("list_diff", *self._list_forms)
        elif self._list_forms:
            self._findings.leave_open("list_diff", "both forms occur; toolsync reads either")

    def _check_history(self, draft: Any) -> None:
        history = records(dig(draft, "editHistory"))
        if not history or not all(dig(edit, "revision", "createdBy") or edit.get("editorId") for edit in history):
            detail = "an edit has no author id, so a draft that toolsync left behind may block its agent"
            self._findings.note("edit history", "warning", detail)
        if dig(draft, "editCount") == 1 and dig(draft, "latest", "draftRevision") != 1:
            detail = "a draft's first edit is not draftRevision 1, so changes to agents may be blocked"
            self._findings.note("edit history", "warning", detail)
        self._findings.note("edit history", "ok", "each edit carries its author's id")

    def _learn_list_form(self, diffs: list[dict[str, Any]]) -> None:
        for change in (change for entry in diffs for change in records(entry.get("changes"))):
            if _INDEXED.search(str(change.get("path"))):
                self._list_forms.add("per_index")
            elif isinstance(change.get("oldValue"), list) and isinstance(change.get("newValue"), list):
                self._list_forms.add("whole")

    def _learn_references(self, draft: Any, diffs: list[dict[str, Any]]) -> None:
        entries = [entry for entry in diffs if entry.get("section") == _TOOLS_SECTION]
        if any("toolRefs" in str(change.get("path")) for entry in entries for change in records(entry.get("changes"))):
            self.shows_references = True
            return
        history = records(dig(draft, "editHistory"))
        edits = sum(_TOOLS_SECTION in (edit.get("changedSections") or ()) for edit in history)
        # One edit that changed the section must show in the diff. Two might have cancelled out.
        if edits == 1 and not entries and len(history) == dig(draft, "editCount") and self.shows_references is None:
            self.shows_references = False
