"""Reads agents: the listing, branches, revisions and drafts."""

import threading
from dataclasses import field, replace
from itertools import dropwhile
from typing import Any

from controller.http.api import Api, need, segment
from controller.http.pacing import SCAN_PATIENCE, scan_polls
from controller.model.errors import Deferred, PlatformError, Rejected, UnexpectedAnswer
from controller.model.frozen import frozen
from controller.model.observed import AgentRow, Draft, Head, Reference, RemoteAgent
from controller.model.values import dig, records
from controller.platforms.atoms import configs
from controller.platforms.atoms.configs import Config
from controller.platforms.atoms.settings import SETTINGS

_PAGE_SIZE = 50
_LISTING_ATTEMPTS = 3
_READ_ATTEMPTS = 5
_GRAPH_AGENT = "it is a workflow_graph agent, whose tools only the console can manage"


@frozen()
class Branch:
    agent_id: str
    id: str
    name: str
    live: bool
    head_id: str | None
    has_draft: bool
    # Whether it counts more revisions than its head's number, or None if the answer does not say.
    counts_past_head: bool | None = field(default=None, compare=False)

    @property
    def path(self) -> str:
        return _branch_path(self.agent_id, self.id)


def _branch_path(agent_id: str, branch_id: str) -> str:
    return f"/agent/{segment(agent_id)}/branches/{segment(branch_id)}"


@frozen()
class DraftEdit:
    """One edit of a draft. Each new draft counts its edits from 1 again, so the draft's id is part of it."""

    draft_id: str | None
    number: int


@frozen()
class DraftState:
    latest: DraftEdit
    own: bool
    covers_an_edit: bool  # a write by the key's user changed the draft after a person's edit
    sections: frozenset[str]  # those that an edit changed, even if the diff does not show how
    editors: tuple[str, ...]
    publishing: bool
    scan_failure: str | None
    superseded: tuple[str, ...]  # the revision ids of the edits whose prompts a later edit may have written over

    @property
    def touches_tools(self) -> bool:
        return configs.TOOLS in self.sections


def is_multi(row: AgentRow) -> bool:
    return row.workflow == "multi_agents"


class AgentReader:
    def __init__(self, api: Api) -> None:
        self._api = api
        self._user: dict[str, Any] | None = None
        self._user_lock = threading.Lock()
        # Revisions never change. Only each branch's latest is kept, so that a daemon's memory stays flat.
        self._heads: dict[tuple[str, str], tuple[str, Config]] = {}
        self._known_settings: dict[str, tuple[str, Config]] = {}

    def user(self) -> dict[str, Any]:
        with self._user_lock:
            if self._user is None:
                self._user = need(dict, self._api.call("GET", "/user", urgent=True), "data", of="GET /user")
            return self._user

    def rows(self, *, archived: bool) -> list[AgentRow]:
        for _ in range(_LISTING_ATTEMPTS):
            rows = self._pages(archived)
            if rows is not None:
                return rows
        cause = "the pages of the agent list do not add up to its total, so an agent could be missed"
        raise UnexpectedAnswer(cause, public=cause)

    def _pages(self, archived: bool) -> list[AgentRow] | None:
        """Return None if the list moved while it was read."""
        rows: dict[str, AgentRow] = {}
        totals = set()
        page = 0
        while True:
            page += 1
            query = f"page={page}&offset={_PAGE_SIZE}&sortField=createdAt&sortOrder=asc"
            answer = self._api.call("GET", f"/agent?{query}{'&archived=true' if archived else ''}")
            total = need(int, answer, "data", "total", of="the agent list")
            totals.add(total)
            before = len(rows)
            for given in need(list, answer, "data", "agents", of="the agent list"):
                row = AgentRow(
                    id=need(str, given, "_id", of="an agent"),
                    name=str(given.get("name") or ""),
                    workflow=str(given.get("workflowType") or "single_prompt"),
                    archived=archived,
                    change_mark=given.get("activeVersionId"),
                    unmanageable=_GRAPH_AGENT if given.get("workflowType") == "workflow_graph" else None,
                )
                rows[row.id] = row
            if len(totals) > 1 or (len(rows) == before and len(rows) < total):
                return None
            if len(rows) >= total:
                return list(rows.values())

    def read(self, row: AgentRow, *, every_branch: bool, settings: bool = False) -> RemoteAgent:
        for _ in range(_READ_ATTEMPTS):
            if agent := self._read(row, every_branch, settings):
                return agent
        raise UnexpectedAnswer(f"the draft of agent '{row.name}' is listed, but closed at each read; run again")

    def _read(self, row: AgentRow, every_branch: bool, settings: bool) -> RemoteAgent | None:
        """Return None if the head moved, or a draft closed, while it was read."""
        head = draft = None
        live_id = ""
        elsewhere: list[Reference] = []
        multi = is_multi(row)
        for branch in self.branches(row):
            if branch.head_id is None or not (branch.live or every_branch):
                continue
            if branch.counts_past_head and self.await_head(branch):
                return None
            revision = self.head(branch, multi=multi, settings=settings and branch.live)
            state = self.draft_state(branch) if branch.has_draft else None
            edits = self.draft(branch, state, multi=multi, settings=settings and branch.live) if state else None
            if branch.has_draft and not edits:
                return None
            if branch.live:
                head, draft, live_id = revision, edits, branch.id
                continue
            elsewhere += _held(revision, f"branch '{branch.name}'")
            elsewhere += _held(edits, f"a draft on branch '{branch.name}'") if edits else []
        return RemoteAgent(row, head, draft, tuple(elsewhere), live_id)

    def labels(self, agent: RemoteAgent) -> dict[str, str]:
        answer = self._api.call("GET", f"{_branch_path(agent.row.id, agent.branch_id)}/revisions?limit={_PAGE_SIZE}")
        rows = records(need(list, answer, "data", "revisions", of="a branch's revisions"))
        # The list starts with any that are still being scanned, which no call has met.
        served = dropwhile(lambda row: not agent.head or row.get("_id") != agent.head.revision_id, rows)
        return {str(row.get("_id")): str(row.get("label") or "") for row in served}

    def revision(self, agent: RemoteAgent, revision_id: str) -> Head:
        config = self._resolved(_branch_path(agent.row.id, agent.branch_id), revision_id)
        head = configs.head_of(revision_id, config, multi=is_multi(agent.row))
        if not (agent.head and agent.head.settings):
            return head
        return replace(head, settings=self._settings(agent.row.id, "version", revision_id, config))

    def head(self, branch: Branch, *, multi: bool, settings: bool) -> Head:
        head_id, config = branch.head_id or "", self.config(branch)
        head = configs.head_of(head_id, config, multi=multi)
        if not settings:
            return head
        known = self._known_settings.get(branch.agent_id)
        if known is None or known[0] != head_id:
            known = head_id, self._settings(branch.agent_id, "version", head_id, config)
            self._known_settings[branch.agent_id] = known
        return SETTINGS.outlined(replace(head, settings=known[1]))

    def draft_settings(self, branch: Branch, edit: DraftEdit, config: Config) -> Config:
        return self._settings(branch.agent_id, "draft", edit.draft_id or "", config)

    def _settings(self, agent_id: str, source: str, source_id: str, config: Config) -> Config:
        answer = self._api.call("GET", f"/agent/{segment(agent_id)}?{source}Id={segment(source_id)}").get("data")
        # For an id that it does not know, the platform may answer with the active revision.
        is_active = dig(answer, "_configSource") == "active" and dig(answer, "activeVersionId") == source_id
        if dig(answer, "_configSource") != source and not is_active:
            raise Deferred(f"the platform does not show the settings of {source} {source_id}")
        return configs.settings_of(need(dict, answer, "_resolvedConfig", of="an agent"), config)

    def _resolved(self, branch_path: str, revision_id: str) -> Config:
        answer = self._api.call("GET", f"{branch_path}/revisions/{segment(revision_id)}")
        return need(dict, answer, "data", "resolvedConfig", of="a revision")

    def branches(self, row: AgentRow) -> list[Branch]:
        try:
            answer = self._api.call("GET", f"/agent/{segment(row.id)}/branches")
        except Rejected as error:
            # A workflow_graph agent may be closed to API keys. If one holds a tool, its delete is refused.
            if row.workflow == "workflow_graph" and error.status in (400, 403, 404):
                return []
            raise
        return [_branch(row.id, entry) for entry in need(list, answer, "data", "branches", of="an agent's branches")]

    def reread(self, branch: Branch) -> Branch:
        return _branch(branch.agent_id, self._api.call("GET", branch.path, urgent=True).get("data"))

    def await_head(self, branch: Branch) -> bool:
        """Wait for a revision that has passed its scan but is not the head yet. Return whether there was one."""
        answer = self._api.call("GET", f"{branch.path}/revisions?limit=1")
        newest = next(iter(records(dig(answer, "data", "revisions"))), {})
        if newest.get("_id") == branch.head_id or dig(newest, "securityCheck", "status") != "passed":
            return False
        for _ in scan_polls(self._api.clock):
            if self.reread(branch).head_id != branch.head_id:
                return True
        raise PlatformError(
            f"revision {newest.get('_id')} of agent {branch.agent_id} has passed its scan, "
            f"but is not the head after {SCAN_PATIENCE:.0f} s; run again later"
        )

    def config(self, branch: Branch) -> Config:
        known = self._heads.get((branch.agent_id, branch.id))
        if known and known[0] == branch.head_id:
            return known[1]
        head_id = branch.head_id or ""
        config = self._resolved(branch.path, head_id)
        self._heads[branch.agent_id, branch.id] = (head_id, config)
        return config

    def latest_edit(self, branch: Branch) -> DraftEdit | None:
        """Return the draft's latest edit in exactly one request, so that a write can follow at once."""
        data = self._open_draft(branch)
        return None if data is None else _latest_edit(data)

    def _open_draft(self, branch: Branch) -> dict[str, Any] | None:
        try:
            return need(dict, self._api.call("GET", f"{branch.path}/draft", urgent=True), "data", of="a draft")
        except Rejected as error:
            if error.status == 404:
                return None
            raise

    def draft_state(self, branch: Branch) -> DraftState | None:
        if (data := self._open_draft(branch)) is None:
            return None
        history = records(dig(data, "editHistory"))
        whole_history = bool(history) and len(history) >= (dig(data, "editCount") or 0)
        scan = dig(data, "latest", "securityCheck", "status")
        failed = scan in ("failed", "errored")
        return DraftState(
            latest=_latest_edit(data),
            own=whole_history and all(map(self._is_own, history)),
            sections=frozenset(str(each) for edit in history for each in edit.get("changedSections") or ()),
            covers_an_edit=self._covers_an_edit(history),
            editors=tuple(dict.fromkeys(str(edit["editorName"]) for edit in history if edit.get("editorName"))),
            publishing=not failed and dig(data, "latest", "pendingPublish", "state") == "active",
            superseded=_superseded(history),
            scan_failure=str(dig(data, "latest", "securityCheck", "reason") or scan) if failed else None,
        )

    def draft_config(self, branch: Branch) -> Config | None:
        """Return the draft's configuration, or None if it has closed meanwhile."""
        config = self.config(branch)
        sides = f"a={segment(branch.head_id or '')}&b={segment(branch.id)}:draft"
        try:
            answer = self._api.call("GET", f"/agent/{segment(branch.agent_id)}/diff?{sides}", urgent=True)
        except Rejected:
            if self.reread(branch).has_draft:
                raise
            return None
        return configs.with_diff(config, need(list, answer, "data", "diffs", of="a diff"))

    def draft(self, branch: Branch, state: DraftState, *, multi: bool, settings: bool = False) -> Draft | None:
        config = self.draft_config(branch)
        if config is None:
            return None
        fixed = configs.fixed_references(config, multi=multi)
        head = self.config(branch)
        others, drafted = configs.differences(head, config, multi=multi), None
        explained = set(others)
        if others and settings and state.own:
            try:
                drafted = self.draft_settings(branch, state.latest, config)
            except (Deferred, Rejected):
                if self.reread(branch).has_draft:
                    raise
                return None
            live = self.head(branch, multi=multi, settings=True).settings
            others = configs.unexplained_sections(head, config, live, drafted, multi=multi)
        # An edit that was written over may have been anything, and only the draft's history still holds it.
        in_scope = not (state.covers_an_edit or others)
        # A diff may not show every setting, so the history is the only sign of such an edit.
        if state.sections.difference(explained, configs.WRITTEN_SECTIONS):
            in_scope = False
        # Where drafts hide references, a teammate's edit of them would pass for no edit.
        if state.touches_tools and not state.own and configs.same_tools(head, config):
            in_scope = False
        prompts = configs.edited_prompts(head, config, multi=multi)
        if in_scope:
            for revision_id in state.superseded:
                earlier = self._edit_config(branch, revision_id)
                if earlier is None or not explained.issuperset(configs.differences(head, earlier, multi=multi)):
                    in_scope = False
                    break
                prompts |= configs.edited_prompts(head, earlier, multi=multi)
        return Draft(
            tool_refs=configs.lists_of(config, multi=multi),
            in_scope=in_scope,
            prompts=prompts,
            removed=configs.removed_tools(*(configs.head_of("", side, multi=multi) for side in (head, config))),
            own=state.own,
            settings=drafted,
            publishing=state.publishing,
            editors=state.editors,
            read_only_refs=tuple(Reference(reference.target, "an open draft") for reference in fixed),
        )

    def _edit_config(self, branch: Branch, revision_id: str) -> Config | None:
        """Return the configuration as one edit of the draft left it, or None if the platform does not show that."""
        try:
            answer = self._api.call("GET", f"{branch.path}/revisions/{segment(revision_id)}") if revision_id else None
        except Rejected:
            return None
        config = dig(answer, "data", "resolvedConfig")
        return config if isinstance(config, dict) else None

    def _covers_an_edit(self, history: list[dict[str, Any]]) -> bool:
        """Tell whether the key's user wrote after someone else, or twice to a section of settings."""
        after_theirs = dropwhile(self._is_own, _in_order(history))
        sections = [each for edit in filter(self._is_own, history) for each in edit.get("changedSections") or ()]
        of_settings = [each for each in sections if each not in configs.WRITTEN_SECTIONS]
        covers_theirs = any(self._is_own(edit) and edit.get("changedSections") for edit in after_theirs)
        return covers_theirs or any(of_settings.count(each) > 1 for each in of_settings)

    def _is_own(self, edit: dict[str, Any]) -> bool:
        """Tell whether the key's user made an edit. Only the id counts, since display names can repeat."""
        author = dig(edit, "revision", "createdBy") or edit.get("editorId")
        return bool(author) and author == self.user().get("_id")


def _in_order(history: list[dict[str, Any]]) -> list[dict[str, Any]]:
    return sorted(history, key=lambda edit: dig(edit, "revision", "draftRevision") or 0)


def _superseded(history: list[dict[str, Any]]) -> tuple[str, ...]:
    edits = [
        edit
        for edit in _in_order(history)
        if any(section in configs.PROMPT_SECTIONS for section in edit.get("changedSections") or ())
    ]
    return tuple(str(dig(edit, "revision", "_id") or "") for edit in edits[:-1])


def _latest_edit(data: dict[str, Any]) -> DraftEdit:
    return DraftEdit(dig(data, "latest", "draftId"), need(int, data, "latest", "draftRevision", of="a draft"))


def _held(holder: Head | Draft, place: str) -> list[Reference]:
    listed = [target for references in holder.tool_refs.values() for target in references]
    return [
        Reference(target, place) for target in (*listed, *(reference.target for reference in holder.read_only_refs))
    ]


def _branch(agent_id: str, entry: Any) -> Branch:
    total, head_number = dig(entry, "revisionsCount"), dig(entry, "headRevisionNumber")
    return Branch(
        agent_id=agent_id,
        id=need(str, entry, "branch", "_id", of="a branch"),
        name=str(dig(entry, "branch", "name") or ""),
        live=bool(entry.get("isLive")),
        head_id=dig(entry, "branch", "headRevisionId"),
        has_draft=bool(entry.get("hasOpenDraft") or dig(entry, "branch", "openDraftId")),
        counts_past_head=total > head_number if isinstance(total, int) and isinstance(head_number, int) else None,
    )
