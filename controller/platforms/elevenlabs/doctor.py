"""Checks an ElevenLabs workspace against what toolsync assumes of it. Trial writes touch one throwaway tool alone."""

import secrets
from contextlib import closing
from dataclasses import replace

from controller.http.api import Connection
from controller.http.pacing import retried, watch
from controller.model.desired import MAIN_LIST
from controller.model.errors import Rejected, count
from controller.model.observed import RemoteTool
from controller.model.public import Diagnosis
from controller.model.values import Definition
from controller.platforms.client import mismatch
from controller.platforms.doctor import FAILURES, Checklist, Question, Throwaway, by_trial, public_cause, unless_refused
from controller.platforms.elevenlabs.api import ROOT
from controller.platforms.elevenlabs.client import MOCKS, ElevenLabsClient

_SAMPLE_SIZE = 20
_EITHER = "toolsync is right under either"
_QUESTIONS = {
    "tool_list": Question(
        "needs --write, or an agent with a tool that the list lacks",
        {
            "current": "a new tool was listed at once",
            "late": "the list trails a write",
            "partial": "the list lacks a tool that exists; share every tool with the key's user",
        },
    ),
    "missing_id": Question(
        "no tool could be asked for", {400: "an unknown id gets 400", 404: "an unknown id gets 404"}
    ),
    "defaults": by_trial(present="an unset field is filled in", null="an unset field is null", absent="it is left out"),
    "response_mocks": by_trial(
        kept="an update without them keeps them", cleared="an update clears them, so toolsync sends them back"
    ),
    "deprecated_twins": by_trial(linked="a deprecated field follows its successor", independent="each is stored apart"),
    "post_without_body": by_trial(
        accepted="a POST webhook needs no body schema", refused="a POST webhook needs a body schema"
    ),
    "dependent_agents": Question(f"only a use of every kind could tell; {_EITHER}"),
    "draft_exists": Question("only a teammate's draft could tell; a later publish of one shows as drift"),
    "header_placeholders": Question("only a live call could tell"),
    "repeated_secret": Question(
        f"only a write to the secrets could tell; {_EITHER}", {"allowed": "secrets can share a name"}
    ),
}


def examine(connection: Connection, *, account_id: str | None, write: bool) -> Diagnosis:
    client, checklist = ElevenLabsClient(connection, account_id), Checklist(connection.clock, _QUESTIONS, write=write)
    trial = _Trial(client, checklist)

    def work() -> None:
        _read(client, checklist, account_id)
        if write and checklist.passed("workspace") and checklist.passed("tool list"):
            trial.run()
        elif write:
            checklist.note("create", "skipped", "nothing was written, because a check that it needs failed")

    with closing(client):
        return checklist.diagnose(work, trial)


def _read(client: ElevenLabsClient, checklist: Checklist, account_id: str | None) -> None:
    listed: set[str] = set()
    with checklist.checking("tool list"):
        listed = {tool.id for tool in client.tools.list()}
        checklist.note("tool list", "ok", f"{count(len(listed), 'tool')}, read to the last page")
        try:
            client.api.call("GET", f"{ROOT}/tools/tool_{secrets.token_hex(14)}")
        except Rejected as error:
            if error.status in (400, 404):
                checklist.settle("missing_id", error.status)
    with checklist.checking("secret list"):
        checklist.note("secret list", "ok", count(len(client.secrets.list()), "secret"))
        if repeated := client.secrets.repeated:
            checklist.settle("repeated_secret", "allowed")
            checklist.note("secret list", "warning", f"{count(len(repeated), 'name')} repeated, which blocks a tool")
    with checklist.checking("agents"):
        _survey(client, checklist, listed)
    with checklist.checking("workspace"):
        try:
            checklist.account_id = client.account_id()
        except FAILURES as error:
            if account_id:
                raise
            checklist.note("workspace", "warning", public_cause(error))
        checklist.note_account("workspace", account_id)


def _survey(client: ElevenLabsClient, checklist: Checklist, listed: set[str]) -> None:
    rows = client.agents.list(archived_too=False)
    agents = [client.agents.read(row, every_branch=False) for row in rows[:_SAMPLE_SIZE]]
    checklist.note("agents", "ok", f"{count(len(rows), 'agent')}, {len(agents)} read")
    if held := sum(bool(agent.draft or agent.obstacle) for agent in agents):
        checklist.note("live branches", "warning", f"a draft or split traffic would block {count(held, 'agent')}")
    used = {tool_id for agent in agents if agent.head for tool_id in agent.head.tool_refs[MAIN_LIST]}
    if checklist.passed("tool list") and any(map(client.tools.read, sorted(used - listed)[:_SAMPLE_SIZE])):
        checklist.settle("tool_list", "partial")
        checklist.note("tool list", "warning", "an agent uses a tool that the list lacks")


class _Trial(Throwaway):
    """The life of the throwaway tool, which no agent ever gets."""

    def __init__(self, client: ElevenLabsClient, checklist: Checklist) -> None:
        super().__init__(checklist)
        self._tools = client.tools
        self._tool: RemoteTool | None = None
        self._definition: Definition = {
            "type": "webhook",
            "name": self.name,
            "description": "A throwaway of toolsync doctor.",
            "api_schema": {"url": "https://example.com/toolsync", "method": "GET"},
        }

    def run(self) -> None:
        with self._checklist.checking("create"):
            self._create()
        if self._tool:
            with self._checklist.checking("update"):
                self._update(self._tool)
            with self._checklist.checking("dependent agents"):
                unused = not self._tools.dependents(self._tool)
                detail = f"a new tool has {'none' if unused else 'some'}"
                self._checklist.note("dependent agents", "ok" if unused else "failed", detail)

    def _listed(self) -> RemoteTool | None:
        return next((tool for tool in self._tools.list() if tool.name == self.name), None)

    def _create(self) -> None:
        checklist = self._checklist
        tool = self._tool = self._make(lambda: self._tools.send(None, self._definition, None))
        checklist.note_read_back("create", whole=mismatch(tool, self._definition) is None)
        unset = tool.definition.get("execution_mode", ...)
        checklist.settle("defaults", "absent" if unset is ... else "null" if unset is None else "present")
        if not checklist.is_settled("tool_list"):
            checklist.settle("tool_list", "current" if self._listed() else "late")

    def _update(self, tool: RemoteTool) -> None:
        def send(definition: Definition, old: RemoteTool | None = None) -> RemoteTool:
            return retried(lambda: self._tools.send(tool.id, definition, old), self._clock)

        checklist = self._checklist
        changed = {**self._definition, "description": "Changed.", "pre_tool_speech": "force"}
        mocked = send(changed, replace(tool, stored_with={MOCKS: [{"mock_result": "ok"}]}))
        checklist.note_read_back("update", whole=mismatch(mocked, changed) is None)
        linked = mocked.definition.get("force_pre_tool_speech")
        checklist.settle("deprecated_twins", "linked" if linked else "independent")
        if mocked.stored_with:
            checklist.settle("response_mocks", "kept" if send(changed).stored_with else "cleared")
        post = {**changed, "api_schema": {**self._definition["api_schema"], "method": "POST"}}
        checklist.settle("post_without_body", "accepted" if unless_refused(lambda: send(post)) else "refused")

    def _try_removal(self) -> bool:
        tool = self._tool or watch(self._listed, self._clock)
        if not (tool and self._tools.read(tool.id)):
            return True
        retried(lambda: self._tools.delete(tool), self._clock)
        return not self._tools.read(tool.id)
