"""What `doctor --write` does with prompts: it makes a throwaway agent, publishes one on it, and archives it."""

from contextlib import suppress
from functools import partial
from typing import Any

from controller.http.api import Api, need, off_contract, segment
from controller.http.pacing import scan_polls
from controller.model.desired import same_prompt
from controller.model.errors import Rejected
from controller.model.observed import AgentRow
from controller.model.values import dig, records
from controller.platforms.atoms.agents import AgentReader, Branch
from controller.platforms.atoms.configs import Config
from controller.platforms.atoms.experiments import AtomsThrowaway
from controller.platforms.doctor import Checklist, unless_refused

_CHECK = "prompt write"
# The whitespace at its ends shows trimming, and the brackets and the inner trailing space show escaping.
_PROMPT = "  You are a test agent. \nSay [goodbye] politely, then use end_call.\n\n"
_TOOLS = [{"type": "end_call", "name": "end_call", "description": "End the call.", "enabled": True}]
_TYPE = {"type": "single_prompt"}


def note_read_back(checklist: Checklist, flat: str, config: Config) -> None:
    """Compare a revision's prompt, where toolsync infers it to be, with the documented flat one."""
    inferred = dig(config, "workflow_prompt", "prompt")
    if isinstance(inferred, str) and same_prompt(inferred, flat):
        checklist.note("prompts", "ok", "read back from resolvedConfig.workflow_prompt.prompt")
        if not checklist.is_settled("prompt_read_back"):
            checklist.settle("prompt_read_back", "resolved")
    else:
        checklist.note("prompts", "warning", "not where toolsync expects them in a revision; declare no prompt yet")
        checklist.settle("prompt_read_back", "flat_only")


def flat_config(api: Api, agent_id: str, query: str) -> dict[str, Any]:
    answer = api.call("GET", f"/agent/{segment(agent_id)}?{query}")
    return need(dict, answer, "data", "_resolvedConfig", of="an agent")


class AgentExperiments(AtomsThrowaway):
    noun, check = "agent", "agent clean-up"

    def _create(self) -> AgentRow:
        body = {
            "name": self.name,
            "description": "Made by toolsync doctor. Safe to archive.",
            "workflowType": "single_prompt",
            "allowInboundCall": False,
        }
        answer = self._make(partial(self._api.call, "POST", "/agent", body, once=True))
        agent_id = need(str, answer, "data", of="a new agent")
        # Whatever the answer meant, no other agent may be written or archived.
        if dig(self._api.call("GET", f"/agent/{segment(agent_id)}"), "data", "name") != self.name:
            raise off_contract("the id of a new agent names another agent")
        self._ids = {agent_id}
        return AgentRow(id=agent_id, name=self.name, workflow="single_prompt", archived=False, change_mark=None)

    def _listed(self) -> set[str]:
        rows = need(list, self._api.call("GET", f"/agent?search={self.name}"), "data", "agents", of="the agent list")
        return {need(str, row, "_id", of="an agent") for row in records(rows) if row.get("name") == self.name}

    def _take_away(self) -> bool:
        for agent_id in self._ids:
            # 409 is also the answer for an agent that is archived already, and the list tells which it is.
            archive = partial(self._api.call, "DELETE", f"/agent/{segment(agent_id)}/archive", repeatable=True)
            unless_refused(archive, [409])
        return self._is_gone()

    def run(self) -> None:
        checklist = self._checklist
        with checklist.checking(_CHECK):
            try:
                row = self._create()
            except Rejected as error:
                if self.may_exist:
                    raise
                # toolsync itself never creates an agent, so a plan or a key that forbids it is no fault.
                checklist.note(_CHECK, "skipped", f"no throwaway agent could be made (HTTP {error.status})")
                return
            branch = next((each for each in AgentReader(self._api).branches(row) if each.live), None)
            if branch is None:
                checklist.note(_CHECK, "skipped", "the throwaway agent has no live branch")
                return
            self._write_first(branch)
            for experiment in (self._leave_fields_out, self._publish):
                with checklist.checking(_CHECK):
                    experiment(branch)

    def _write_first(self, branch: Branch) -> None:
        guarded = partial(self._write, branch, expectedRevision=0)
        written = unless_refused(guarded, (400, 409, 422))
        if written is None:
            written = self._write(branch)
            self._checklist.settle("expected_revision_zero", "refused")
        # To be accepted is not yet to guard: the same write must now fail on the open draft.
        elif unless_refused(partial(guarded, {"prompt": "You are another test agent."}), [409]) is None:
            self._checklist.settle("expected_revision_zero", "guards")
        else:
            self._checklist.leave_open("expected_revision_zero", "it is accepted, but guards nothing")
            written = self._write(branch)
        stored = self._draft(branch, written).get("prompt")
        if stored in (_PROMPT, _PROMPT.strip()):
            self._checklist.settle("stored_prompt", "as_sent" if stored == _PROMPT else "trimmed")

    def _leave_fields_out(self, branch: Branch) -> None:
        settle = self._checklist.settle
        # Each refused write differs in one field alone from the first, which was accepted.
        for reading, body in (
            ("draft_without_type", {"singlePromptConfig": _whole()}),
            ("draft_without_prompt", _TYPE | {"singlePromptConfig": {"tools": _TOOLS, "toolRefs": []}}),
        ):
            write = partial(self._api.call, "PUT", f"{branch.path}/draft", body, repeatable=True)
            settle(reading, "refused" if unless_refused(write, tries=2) is None else "accepted")
        if self._draft(branch, self._write(branch)).get("tools"):
            with suppress(Rejected):
                written = self._write(branch, {"prompt": _PROMPT, "toolRefs": []})
                settle("draft_without_tools", "keeps" if self._draft(branch, written).get("tools") else "empties")

    def _publish(self, branch: Branch) -> None:
        checklist, reader = self._checklist, AgentReader(self._api)
        self._write(branch)
        self._api.call("POST", f"{branch.path}/draft/publish", {"label": "toolsync doctor"})
        polls = scan_polls(self._api.clock)
        while (now := reader.reread(branch)).head_id == branch.head_id:
            state = reader.draft_state(now)
            if (state and state.scan_failure) or next(polls, "over") == "over":
                checklist.note(_CHECK, "warning", "a draft took the prompt, but its security scan did not pass in time")
                return
        flat = flat_config(self._api, branch.agent_id, f"versionId={segment(now.head_id or '')}")
        if not same_prompt(str(flat.get("prompt")), _PROMPT) or not flat.get("tools"):
            checklist.note(_CHECK, "failed", "a published prompt and its tools do not read back as they were sent")
            return
        checklist.note(_CHECK, "ok", "a prompt and tools went live in one revision of a throwaway agent")
        note_read_back(checklist, _PROMPT, reader.config(now))

    def _write(self, branch: Branch, config: dict[str, Any] | None = None, **fields: Any) -> Any:
        body = {**_TYPE, "singlePromptConfig": config or _whole(), **fields}
        # Sent twice, a guarded write would conflict with itself and pass for refused.
        return self._api.call("PUT", f"{branch.path}/draft", body, repeatable=not fields)

    def _draft(self, branch: Branch, written: Any) -> dict[str, Any]:
        draft_id = need(str, written, "data", "draftId", of="a draft write")
        return flat_config(self._api, branch.agent_id, f"draftId={segment(draft_id)}")


def _whole() -> dict[str, Any]:
    return {"prompt": _PROMPT, "tools": _TOOLS, "toolRefs": []}
