"""Checks an Atoms account against what toolsync assumes of it. The checks in this module only read."""

from collections.abc import Sequence
from contextlib import closing, suppress
from typing import Any

from controller.http.api import Api, Connection, need, segment
from controller.model.errors import Rejected, count
from controller.model.observed import AgentRow
from controller.model.public import Diagnosis
from controller.model.regex import regex
from controller.model.values import dig, records
from controller.platforms.atoms import configs
from controller.platforms.atoms.agent_experiments import AgentExperiments, flat_config, note_read_back
from controller.platforms.atoms.agents import AgentReader, Branch, is_multi
from controller.platforms.atoms.client import AtomsApi, AtomsSecrets, AtomsTools
from controller.platforms.atoms.experiments import Experiments
from controller.platforms.doctor import NEEDS_WRITE, Checklist, Question, by_trial

QUESTIONS = {
    "tool_list": by_trial(
        whole="a new tool shows in the next list",
        paged="the tool list comes in pages",
        lagging="a new tool shows only after a while; toolsync waits for it",
    ),
    "patch": by_trial(
        replace="an update replaces the definition",
        merge="an update keeps the fields that it leaves out",
        deep="an update merges nested objects, so remove a header in the console",
    ),
    "headers": by_trial(
        as_sent="headers stay in the form that was sent", filled="headersArray is filled in from headers"
    ),
    "empty_body": by_trial(accepted="an empty requestBody clears it", refused="an empty requestBody is refused"),
    "adds_defaults": Question(
        NEEDS_WRITE, {True: "a stored tool gains fields that were not sent", False: "a tool is stored as it was sent"}
    ),
    "basic_username": by_trial(
        secret="auth.username must look like a secret's name", plain="auth.username may be any text"
    ),
    "agent_page_cap": Question("needs more agents than fit on one page"),
    "active_version": Question(
        "needs an agent that was published more than once",
        {
            "follows": "activeVersionId is the live head",
            "lags": "activeVersionId can trail the live head; toolsync goes by the head",
        },
    ),
    "references": Question(
        "needs an open draft that changes a single-prompt agent's library tools",
        {
            "resolved": "toolRefs show in revisions and in a draft's diff",
            "hidden_in_draft": "toolRefs show only once published; toolsync checks them then",
            "hidden": "toolRefs show neither in revisions nor in a draft's diff",
        },
    ),
    "list_diff": Question(
        "needs an open draft whose diff shows a changed list",
        {"whole": "a diff gives one change for a list", "per_index": "a diff gives one change for each position"},
    ),
    "draft_without_tools": by_trial(
        keeps="a draft write without tools keeps the inline ones",
        empties="a draft write without tools removes the inline ones",
    ),
    "draft_without_prompt": by_trial(
        accepted="a draft write needs no prompt", refused="a draft write needs the prompt"
    ),
    "draft_without_type": by_trial(accepted="a draft write needs no type", refused="a draft write needs its type"),
    "stored_prompt": by_trial(
        as_sent="a prompt is stored as it was sent", trimmed="a prompt loses the whitespace at its ends"
    ),
    "expected_revision_zero": by_trial(
        guards="expectedRevision 0 guards a draft's first write",
        refused="a draft's first write can have no precondition",
    ),
    "prompt_read_back": Question(
        "needs a published single-prompt agent that has a prompt",
        {
            "resolved": "a revision shows its prompt in workflow_prompt",
            "flat_only": "a prompt shows only in the agent's flat _resolvedConfig",
        },
    ),
    "console_save": Question("only a save in the console could tell"),
    "head": Question("one publish cannot tell; toolsync is right under either"),
    "repeated_secret": Question("only a write to the vault could tell; toolsync is right under either"),
}

# A tool must not be made in the wrong account, nor where it could not be found again.
_NEEDED_TO_WRITE = ("key", "organization", "tool list")

_PAGE_SIZE = 50
_PAGING_FIELDS = {"hasMore", "hasNextPage", "nextCursor", "nextPage"}

SAMPLE_SIZE = 20
_BRANCHES_PER_AGENT = 3

_TOOLS_SECTION = "workflow_tools"
_INDEXED = regex(r"(?:[tT]oolRefs|tools|playbooks|verifications)[.\[]\d+(?:$|[.\]])")


def examine(connection: Connection, *, account_id: str | None, write: bool) -> Diagnosis:
    api, checklist = AtomsApi(connection), Checklist(connection.clock, QUESTIONS, write=write)
    tool, agent = Experiments(api, checklist), AgentExperiments(api, checklist)

    def work() -> None:
        check_key(api, checklist, account_id)
        check_tools(api, checklist)
        with checklist.checking("secret list"):
            checklist.note("secret list", "ok", count(len(AtomsSecrets(api).list()), "secret"))
        AgentSurvey(api, checklist).run(check_agent_lists(api, checklist))
        if write:
            _write(tool, agent, checklist)

    with closing(api):
        return checklist.diagnose(work, tool, agent)


def _write(tool: Experiments, agent: AgentExperiments, checklist: Checklist) -> None:
    if unmet := next((name for name in _NEEDED_TO_WRITE if not checklist.passed(name)), None):
        checklist.note("create", "skipped", f"nothing was written, because the {unmet} check failed")
        return
    tool.run()
    if checklist.passed("agent list"):
        agent.run()
    else:
        checklist.note("prompt write", "skipped", "no agent was made, because the agent list check failed")


def check_key(api: Api, checklist: Checklist, account_id: str | None) -> None:
    with checklist.checking("key"):
        answer = api.call("GET", "/user")
        checklist.note("key", "ok", "accepted")
        with checklist.checking("user"):
            need(str, answer, "data", "_id", of="GET /user")
            checklist.note("user", "ok", "has an id, by which toolsync knows its own drafts")
        with checklist.checking("organization"):
            checklist.account_id = need(str, answer, "data", "organizationId", of="GET /user")
            checklist.note_account("organization", account_id)
        return
    for name in ("user", "organization"):
        checklist.note(name, "skipped", "GET /user failed")


def check_tools(api: Api, checklist: Checklist) -> None:
    with checklist.checking("tool list"):
        answer = api.call("GET", "/tool")
        data = answer.get("data")
        holders = [
            each for each in (answer, data, answer.get("pagination"), answer.get("meta")) if isinstance(each, dict)
        ]
        totals = [holder.get(key) for holder in holders for key in ("total", "totalCount")]
        short = isinstance(data, list) and any(isinstance(total, int) and total > len(data) for total in totals)
        if short or any(holder.keys() & _PAGING_FIELDS for holder in holders):
            checklist.settle("tool_list", "paged")
        tools = AtomsTools(api).list()
        if checklist.is_settled("tool_list"):
            checklist.note("tool list", "warning", "whole today, but toolsync will stop once it outgrows one page")
        if any(tool.updated_at is None for tool in tools):
            checklist.note("tool list", "warning", "a tool has no readable updatedAt, so its drift cannot be dated")
        checklist.note("tool list", "ok", f"{count(len(tools), 'tool')}, no sign of paging")


def check_agent_lists(api: Api, checklist: Checklist) -> list[AgentRow]:
    """Return the active agents, oldest first."""
    reader = AgentReader(api)
    rows: list[AgentRow] = []
    with checklist.checking("agent list"):
        rows = reader.rows(archived=False)
        page = api.call("GET", f"/agent?page=1&offset={_PAGE_SIZE}&sortField=createdAt&sortOrder=asc")
        size = len(need(list, page, "data", "agents", of="the agent list"))
        if 0 < size < dig(page, "data", "total"):
            checklist.settle("agent_page_cap", size, f"a page holds {count(size, 'agent')} when asked for {_PAGE_SIZE}")
        checklist.note("agent list", "ok", count(len(rows), "agent"))
    with checklist.checking("archived agents"):
        checklist.note("archived agents", "ok", f"{len(reader.rows(archived=True)):,} listed")
    return rows


class AgentSurvey:
    def __init__(self, api: Api, checklist: Checklist) -> None:
        self._api = api
        self._checklist = checklist
        self._reader = AgentReader(api)
        self._list_forms: set[str] = set()
        self._diffs_show_references: bool | None = None
        self._heads_show_references: list[bool] = []
        self._trailing: list[tuple[AgentRow, Branch]] = []

    def run(self, rows: Sequence[AgentRow]) -> None:
        checklist = self._checklist
        # The newest agents are the likeliest to use branches and the tool library.
        sample = [row for row in rows if row.workflow != "workflow_graph"][-SAMPLE_SIZE:]
        for row in sample:
            with checklist.checking("branches"):
                branches = [branch for branch in self._reader.branches(row) if branch.head_id]
                checklist.note("branches", "ok", f"read on {count(len(sample), 'agent')}")
                telling = [branch for branch in branches if branch.live or branch.has_draft]
                for branch in sorted(telling, key=lambda each: not each.live)[:_BRANCHES_PER_AGENT]:
                    self._examine(row, branch)
        with checklist.checking("branches"):
            self._confirm_lag()
        checklist.note("branches", "skipped", "no agent to read")
        checklist.note("revisions", "skipped", "no published revision to read")
        checklist.note("prompts", "skipped", "no published prompt to read")
        self._conclude_references()
        self._conclude_drafts()

    def _examine(self, row: AgentRow, branch: Branch) -> None:
        multi = is_multi(row)
        with self._checklist.checking("revisions"):
            config = self._reader.config(branch)
            configs.head_of(branch.head_id or "", config, multi=multi)
            self._checklist.note("revisions", "ok", "each has a resolvedConfig")
            # Playbooks come back as they were written, so they say nothing of workflow_tools.
            if not multi:
                self._heads_show_references.append(configs.shows_references(config, multi=False))
            if branch.live:
                self._check_prompts(branch, config, multi=multi)
            if branch.has_draft:
                self._examine_draft(branch, multi=multi)
        if branch.live:
            self._reader.reread(branch)
            self._compare_active_version(row, branch)

    def _check_prompts(self, branch: Branch, config: configs.Config, *, multi: bool) -> None:
        with self._checklist.checking("prompts"):
            if multi:
                if any(each.get("prompt") for each in records(dig(config, "playbooks", "playbooks", "playbooks"))):
                    self._checklist.note("prompts", "ok", "read back from resolvedConfig")
                return
            flat = flat_config(self._api, branch.agent_id, f"versionId={segment(branch.head_id or '')}").get("prompt")
            if isinstance(flat, str) and flat.strip():
                note_read_back(self._checklist, flat, config)

    def _compare_active_version(self, row: AgentRow, branch: Branch) -> None:
        if row.change_mark != branch.head_id:
            self._trailing += [(row, branch)] if row.change_mark else []
        elif not self._checklist.is_settled("active_version") and self._has_older_revision(branch):
            self._checklist.settle("active_version", "follows")

    def _has_older_revision(self, branch: Branch) -> bool:
        """Without one, an id that lags would equal the head too."""
        # Nothing else in toolsync lists revisions, so a refusal is no failure.
        with suppress(Rejected):
            answer = self._api.call("GET", f"{branch.path}/revisions?limit=5")
            newest_first = [revision.get("_id") for revision in records(dig(answer, "data", "revisions"))]
            return branch.head_id in newest_first[:-1]
        return False

    def _confirm_lag(self) -> None:
        """A publish between the listing and the read of a branch looks like lag, until both are read again."""
        if not self._trailing:
            return
        active = {row.id: row.change_mark for row in self._reader.rows(archived=False)}
        for row, branch in self._trailing:
            if active.get(row.id) == row.change_mark and self._reader.reread(branch) == branch:
                self._checklist.settle("active_version", "lags")
                return

    def _conclude_references(self) -> None:
        checklist, in_diffs = self._checklist, self._diffs_show_references
        if any(self._heads_show_references):
            checklist.note("references", "ok", "read back from resolvedConfig.workflow_tools.toolRefs")
            if in_diffs is not None:
                checklist.settle("references", "resolved" if in_diffs else "hidden_in_draft")
        elif not self._heads_show_references:
            checklist.note("references", "skipped", "no single-prompt revision to read")
        elif in_diffs is False:
            checklist.settle("references", "hidden")
            checklist.note("references", "failed", "they do not read back, so toolsync cannot attach tools to agents")
        else:
            checklist.note("references", "warning", "no revision has toolRefs; attach a tool in the console and rerun")
            checklist.leave_open("references", "needs a published agent that has a library tool")

    def _examine_draft(self, branch: Branch, *, multi: bool) -> None:
        checklist = self._checklist
        with checklist.checking("drafts"):
            state = self._reader.draft_state(branch)
            if state is None:
                return
            checklist.note("drafts", "ok", "each has a draftRevision")
            draft = self._api.call("GET", f"{branch.path}/draft").get("data")
            self._check_history(draft)
            with checklist.checking("diffs"):
                if self._reader.draft(branch, state, multi=multi) is None:
                    return
                sides = f"a={segment(branch.head_id or '')}&b={segment(branch.id)}:draft"
                answer = self._api.call("GET", f"/agent/{segment(branch.agent_id)}/diff?{sides}")
                checklist.note("diffs", "ok", "a draft can be rebuilt from its diff")
                diffs = records(dig(answer, "data", "diffs"))
                self._learn_list_form(diffs)
                # A history and a diff from either side of an edit would seem to disagree.
                if not multi and self._reader.draft_state(branch) == state:
                    self._learn_references(draft, diffs)

    def _conclude_drafts(self) -> None:
        for name in ("drafts", "edit history", "diffs"):
            self._checklist.note(name, "skipped", "no open draft to read")
        if len(self._list_forms) == 1:
            self._checklist.settle("list_diff", *self._list_forms)
        elif self._list_forms:
            self._checklist.leave_open("list_diff", "both forms occur; toolsync reads either")

    def _check_history(self, draft: Any) -> None:
        history = records(dig(draft, "editHistory"))
        if not history or not all(dig(edit, "revision", "createdBy") or edit.get("editorId") for edit in history):
            detail = "an edit has no author id, so a draft that toolsync left behind may block its agent"
            self._checklist.note("edit history", "warning", detail)
        if dig(draft, "editCount") == 1 and dig(draft, "latest", "draftRevision") != 1:
            detail = "a draft's first edit is not draftRevision 1, so changes to agents may be blocked"
            self._checklist.note("edit history", "warning", detail)
        self._checklist.note("edit history", "ok", "each edit carries its author's id")

    def _learn_list_form(self, diffs: list[dict[str, Any]]) -> None:
        for change in (change for entry in diffs for change in records(entry.get("changes"))):
            if _INDEXED.search(str(change.get("path"))):
                self._list_forms.add("per_index")
            elif isinstance(change.get("oldValue"), list) and isinstance(change.get("newValue"), list):
                self._list_forms.add("whole")

    def _learn_references(self, draft: Any, diffs: list[dict[str, Any]]) -> None:
        entries = [entry for entry in diffs if entry.get("section") == _TOOLS_SECTION]
        if any("toolRefs" in str(change.get("path")) for entry in entries for change in records(entry.get("changes"))):
            self._diffs_show_references = True
            return
        history = records(dig(draft, "editHistory"))
        edits = sum(_TOOLS_SECTION in (edit.get("changedSections") or ()) for edit in history)
        # One edit that changed the section must show in the diff. Two might have cancelled out.
        if edits == 1 and not entries and len(history) == dig(draft, "editCount"):
            self._diffs_show_references = bool(self._diffs_show_references)
