"""Branches and revisions, on a sample of the agents. Only reads."""

from collections.abc import Sequence
from contextlib import suppress

from controller.model.definitions import records
from controller.model.errors import Rejected
from controller.model.observed import AgentRow
from controller.model.wording import count
from controller.targets.atoms import configs
from controller.targets.atoms.agents import AgentReader, Branch, is_multi
from controller.targets.atoms.doctor.drafts import DraftSurvey
from controller.targets.findings import Findings
from controller.targets.http import Api
from controller.targets.shapes import dig

SAMPLE_SIZE = 20
_BRANCHES_PER_AGENT = 3


class AgentSurvey:
    def __init__(self, api: Api, findings: Findings) -> None:
        self._api = api
        self._findings = findings
        self._reader = AgentReader(api)
        self._drafts = DraftSurvey(api, self._reader, findings)
        self._heads_show_references: list[bool] = []
        self._trailing: list[tuple[AgentRow, Branch]] = []

    def run(self, rows: Sequence[AgentRow]) -> None:
        findings = self._findings
        # The newest agents are the likeliest to use branches and the tool library.
        sample = [row for row in rows if row.workflow != "workflow_graph"][-SAMPLE_SIZE:]
        for row in sample:
            with findings.checking("branches"):
                branches = [branch for branch in self._reader.branches(row) if branch.head_id]
                findings.note("branches", "ok", f"read on {count(len(sample), 'agent')}")
                telling = [branch for branch in branches if branch.live or branch.has_draft]
                for branch in sorted(telling, key=lambda each: not each.live)[:_BRANCHES_PER_AGENT]:
                    self._examine(row, branch)
        with findings.checking("branches"):
            self._confirm_lag()
        findings.note("branches", "skipped", "no agent to read")
        findings.note("revisions", "skipped", "no published revision to read")
        self._conclude_references()
        self._drafts.conclude()

    def _examine(self, row: AgentRow, branch: Branch) -> None:
        multi = is_multi(row)
        with self._findings.checking("revisions"):
            config = self._reader.config(branch)
            configs.head_of(branch.head_id or "", config, multi=multi)
            self._findings.note("revisions", "ok", "each has a resolvedConfig")
            # Playbooks come back as they were written, so they say nothing of workflow_tools.
            if not multi:
                self._heads_show_references.append(configs.shows_references(config, multi=False))
            if branch.has_draft:
                self._drafts.examine(branch, multi=multi)
        if branch.live:
            self._reader.reread(branch)
            self._compare_active_version(row, branch)

    def _compare_active_version(self, row: AgentRow, branch: Branch) -> None:
        if row.active_revision_id != branch.head_id:
            self._trailing += [(row, branch)] if row.active_revision_id else []
        elif not self._findings.is_settled("active_version") and self._has_older_revision(branch):
            self._findings.settle("active_version", "follows")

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
        active = {row.id: row.active_revision_id for row in self._reader.rows(archived=False)}
        for row, branch in self._trailing:
            if active.get(row.id) == row.active_revision_id and self._reader.reread(branch) == branch:
                self._findings.settle("active_version", "lags")
                return

    def _conclude_references(self) -> None:
        findings, in_diffs = self._findings, self._drafts.shows_references
        if any(self._heads_show_references):
            findings.note("references", "ok", "read back from resolvedConfig.workflow_tools.toolRefs")
            if in_diffs is not None:
                findings.settle("references", "resolved" if in_diffs else "hidden_in_draft")
        elif not self._heads_show_references:
            findings.note("references", "skipped", "no single-prompt revision to read")
        elif in_diffs is False:
            findings.settle("references", "hidden")
            findings.note("references", "failed", "they do not read back, so toolsync cannot attach tools to agents")
        else:
            findings.note("references", "warning", "no revision has toolRefs; attach a tool in the console and rerun")
            findings.leave_open("references", "needs a published agent that has a library tool")
