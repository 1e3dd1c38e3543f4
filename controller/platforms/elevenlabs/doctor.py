"""Checks an ElevenLabs workspace against what toolsync assumes of it. Trial writes touch one throwaway tool alone."""

import secrets
from contextlib import closing, suppress
from dataclasses import replace

from controller.http.api import Connection
from controller.http.pacing import Retries, until_sent, watch
from controller.model.desired import MAIN_LIST
from controller.model.errors import Interrupted, Rejected, Unavailable, UnknownOutcome, count
from controller.model.observed import RemoteTool
from controller.model.public import Diagnosis
from controller.model.values import Definition
from controller.platforms.client import mismatch
from controller.platforms.doctor import FAILURES, NEEDS_WRITE, Checklist, Question, public_cause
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
    "defaults": Question(
        NEEDS_WRITE,
        {"present": "an unset field is filled in", "null": "an unset field is null", "absent": "it is left out"},
    ),
    "response_mocks": Question(
        NEEDS_WRITE,
        {"kept": "an update without them keeps them", "cleared": "an update clears them, so toolsync sends them back"},
    ),
    "deprecated_twins": Question(
        NEEDS_WRITE, {"linked": "a deprecated field follows its successor", "independent": "each is stored apart"}
    ),
    "post_without_body": Question(
        NEEDS_WRITE,
        {"accepted": "a POST webhook needs no body schema", "refused": "a POST webhook needs a body schema"},
    ),
    "dependent_agents": Question(f"only a use of every kind could tell; {_EITHER}"),
    "draft_exists": Question("only a teammate's draft could tell; a later publish of one shows as drift"),
    "header_placeholders": Question("only a live call could tell"),
    "repeated_secret": Question(
        f"only a write to the secrets could tell; {_EITHER}", {"allowed": "secrets can share a name"}
    ),
}


def examine(connection: Connection, *, account_id: str | None, write: bool) -> Diagnosis:
    client = ElevenLabsClient(connection, account_id)
    clock = client.api.clock
    checklist = Checklist(clock, _QUESTIONS, write=write)
    trial = _Trial(client, checklist)
    with closing(client):
        try:
            with suppress(Interrupted):
                _read(client, checklist, account_id)
                if write and checklist.passed("workspace") and checklist.passed("tool list"):
                    trial.run()
                elif write:
                    checklist.note("create", "skipped", "nothing was written, because a check that it needs failed")
        finally:
            trial.clean_up()
    leftover = trial.name if trial.may_exist else None
    return Diagnosis(checklist.checks, checklist.readings, leftover, clock.stop.is_set(), checklist.account_id)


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
    # Last, since a refusal of this call, which needs a permission of its own, may stop every later one.
    with checklist.checking("workspace"):
        try:
            checklist.account_id = client.account_id()
        except FAILURES as error:
            if account_id:
                raise
            checklist.note("workspace", "warning", public_cause(error))
            client.close()
        if account_id is None:
            checklist.note("workspace", "warning", "not compared; give a real environment its organizationId")
        elif account_id == checklist.account_id:
            checklist.note("workspace", "ok", "matches organizationId")
        else:
            checklist.note("workspace", "failed", "the key belongs to another one than organizationId names")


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


class _Trial:
    """The life of the throwaway tool, which no agent ever gets."""

    def __init__(self, client: ElevenLabsClient, checklist: Checklist) -> None:
        self.name = f"toolsync_doctor_{secrets.token_hex(6)}"
        self.may_exist = False
        self._tools, self._clock, self._checklist = client.tools, client.api.clock, checklist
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

    def _send(self, definition: Definition, old: RemoteTool | None = None) -> RemoteTool:
        tool_id = self._tool.id if self._tool else None
        return until_sent(lambda: self._tools.send(tool_id, definition, old), self._clock)

    def _listed(self) -> RemoteTool | None:
        return next((tool for tool in self._tools.list() if tool.name == self.name), None)

    def _create(self) -> None:
        checklist, self.may_exist = self._checklist, True
        try:
            tool = self._tool = self._send(self._definition)
        except Rejected:
            self.may_exist = False
            raise
        self._compare("create", tool, self._definition)
        unset = tool.definition.get("execution_mode", ...)
        checklist.settle("defaults", "absent" if unset is ... else "null" if unset is None else "present")
        if not checklist.is_settled("tool_list"):
            checklist.settle("tool_list", "current" if self._listed() else "late")

    def _update(self, tool: RemoteTool) -> None:
        checklist = self._checklist
        changed = {**self._definition, "description": "Changed.", "pre_tool_speech": "force"}
        mocked = self._send(changed, replace(tool, stored_with={MOCKS: [{"mock_result": "ok"}]}))
        self._compare("update", mocked, changed)
        linked = mocked.definition.get("force_pre_tool_speech")
        checklist.settle("deprecated_twins", "linked" if linked else "independent")
        if mocked.stored_with:
            checklist.settle("response_mocks", "kept" if self._send(changed).stored_with else "cleared")
        try:
            self._send({**changed, "api_schema": {**self._definition["api_schema"], "method": "POST"}})
            checklist.settle("post_without_body", "accepted")
        except Rejected as error:
            if error.status not in (400, 422):
                raise
            checklist.settle("post_without_body", "refused")

    def _compare(self, check: str, stored: RemoteTool, sent: Definition) -> None:
        whole = mismatch(stored, sent) is None
        self._checklist.note(
            check, "ok" if whole else "failed", f"the tool read back {'whole' if whole else 'changed'}"
        )

    def clean_up(self) -> None:
        if not self.may_exist:
            return
        # A request to stop must not stop the clean-up.
        stopping = self._clock.stop.is_set()
        self._clock.stop.clear()
        try:
            self._remove()
            self.may_exist = False
            self._checklist.note("clean-up", "ok", "no throwaway tool is left")
        except (*FAILURES, Interrupted) as error:
            self._checklist.note("clean-up", "failed", public_cause(error))
        finally:
            if stopping:
                self._clock.stop.set()

    def _remove(self) -> None:
        tool = self._tool or watch(self._listed, self._clock)
        retries = Retries(self._clock)
        while tool and self._tools.read(tool.id):
            try:
                self._tools.delete(tool)
                if self._tools.read(tool.id):
                    raise UnknownOutcome("the tool is still there after its delete")
            except Unavailable as error:
                retries.wait(error)
