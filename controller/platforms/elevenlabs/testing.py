"""The calls that keep ElevenLabs' tests, and those that run them."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import UTC, datetime
from typing import Any

from controller.http.api import need, segment
from controller.model.errors import PlatformError, Rejected, UnknownOutcome
from controller.model.observed import Head, RemoteAgent, RemoteTool
from controller.model.plan import Write
from controller.model.values import Definition, dig, records, without_nulls
from controller.platforms.client import Invocation, RunReport, Store, Tester
from controller.platforms.elevenlabs import ElevenLabs
from controller.platforms.elevenlabs.agent_tests import AGENT_TEST
from controller.platforms.elevenlabs.agents import ElevenLabsAgents
from controller.platforms.elevenlabs.api import ROOT, ElevenLabsApi
from controller.platforms.elevenlabs.configs import attachments_of, patch_body, with_generated

_TESTS = "/agent-testing"


class ElevenLabsTests(Store):
    creates_overwrite = False
    reads_by_id = True

    def __init__(self, api: ElevenLabsApi) -> None:
        self._api = api
        self._folders: dict[str, str | None] = {}  # by test; only the list shows them

    def list(self) -> Sequence[RemoteTool]:
        pages = self._api.pages(_TESTS, "the test list")
        rows = (row for page in pages for row in need(list, page, "tests", of="the test list"))
        by_id = {need(str, row, "id", of="a test"): row for row in rows}
        tests = {key: row for key, row in by_id.items() if "folder" not in (row.get("type"), row.get("entity_type"))}
        self._folders = {key: row.get("folder_parent_id") for key, row in tests.items()}
        return [_brief(key, row) for key, row in tests.items()]

    def read(self, item_id: str) -> RemoteTool | None:
        try:
            body = self._api.call("GET", f"{ROOT}{_TESTS}/{segment(item_id)}")
        except Rejected as error:
            if error.status in (400, 404):
                return None
            raise
        need(str, body, "name", of="a test")
        return ElevenLabs.item("test", item_id, {"type": "llm"} | AGENT_TEST.body.writable(body))

    def write(self, batch: Sequence[Write]) -> Sequence[RemoteTool | None]:
        (action,) = batch
        test_id = action.remote_id if action.remote else None
        method, path = ("PUT", segment(test_id)) if test_id else ("POST", "create")
        # A write replaces the test, so what it leaves out is cleared.
        body = without_nulls(action.definition | {"parent_folder_id": self._folders.get(test_id or "")})
        answer = self._api.call(method, f"{ROOT}{_TESTS}/{path}", body, once=True, hidden=AGENT_TEST.credentials(body))
        try:
            return [self.read(test_id or need(str, answer, "id", of="a new test"))]
        except PlatformError as error:
            raise UnknownOutcome(str(error), public=error.public) from None


def _brief(test_id: str, row: Definition) -> RemoteTool:
    test = ElevenLabs.item("test", test_id, {"name": row.get("name"), "type": row.get("type")})
    seconds = row.get("last_updated_at_unix_secs")
    is_dated = isinstance(seconds, int) and 0 < seconds < 2**33
    return replace(test, is_brief=True, updated_at=datetime.fromtimestamp(seconds or 0, UTC) if is_dated else None)


class ElevenLabsTester(Tester):
    def __init__(self, api: ElevenLabsApi, agents: ElevenLabsAgents) -> None:
        self._api = api
        self._agents = agents

    def start(
        self, agent: RemoteAgent, intent: Head | None, tests: Sequence[str], repeat: int, hidden: Sequence[str]
    ) -> str:
        assert agent.head
        entries = [entry for test in tests for entry in attachments_of(agent.head, test)]
        body = {"tests": without_nulls(entries), "repeat_count": repeat}
        if agent.branch_id:
            body["branch_id"] = agent.branch_id
        if intent:
            body["agent_config_override"] = self._override(agent, agent.head, intent)
        path = f"{ROOT}/agents/{segment(agent.row.id)}/run-tests"
        answer = self._api.call("POST", path, body, once=True, hidden=hidden)
        if not (answer.get("id") and isinstance(answer["id"], str)):
            raise UnknownOutcome(f"POST {path}: the answer does not show the run")
        return answer["id"]

    def _override(self, agent: RemoteAgent, head: Head, intent: Head) -> Definition:
        body = patch_body(head, intent, nulls=False)
        # The vendor's spec requires both, though its SDK does not.
        override = {key: body.get(key, {}) for key in ("conversation_config", "platform_settings")}
        if "workflow" in body:
            whole = self._agents.config(agent.row, agent.branch_id, settings=False).get("workflow")
            override["workflow"] = with_generated(body["workflow"], head.settings.get("workflow"), whole) or {}
        return override

    def look(self, invocation_id: str) -> Invocation:
        answer = self._api.call("GET", _invocation(invocation_id))
        runs = need(list, answer, "test_runs", of="a run of tests")
        parts = records([answer, *runs])
        return Invocation(
            tuple(map(_verdict, runs)),
            revision_ids=frozenset(str(part["version_id"]) for part in parts if part.get("version_id")),
            branch_ids=frozenset(str(part["branch_id"]) for part in parts if part.get("branch_id")),
            met_a_draft=any(part.get("ran_against_draft") for part in parts),
            is_cancelled=bool(answer.get("cancelled")),
        )

    def cancel(self, invocation_id: str) -> bool:
        return self._api.last_word("POST", f"{_invocation(invocation_id)}/cancel")


def _invocation(invocation_id: str) -> str:
    return f"{ROOT}/test-invocations/{segment(invocation_id)}"


def _verdict(run: Any) -> RunReport:
    status, rationale = need(str, run, "status", of="a test's run"), dig(run, "condition_result", "rationale")
    if status == "passed" and dig(run, "condition_result", "result") not in (None, "success"):
        status = "failed"
    messages = dig(rationale, "messages")
    reasons = [dig(rationale, "summary"), *(messages if isinstance(messages, list) else ())]
    answer = []
    for turn in records(run.get("agent_responses")):
        calls = (f"(calls {call.get('tool_name')})" for call in records(turn.get("tool_calls")))
        if said := " ".join(map(str, filter(None, [turn.get("message"), *calls]))):
            answer.append(said if turn.get("role") in (None, "agent") else f"({turn['role']}: {said})")
    return RunReport(
        need(str, run, "test_id", of="a test's run"),
        status,
        reason="\n".join(dict.fromkeys(str(each) for each in reasons if each)),
        answer="\n".join(answer),
        credits=run["credits_used"] if isinstance(run.get("credits_used"), int | float) else None,
        run_id=str(run.get("test_run_id") or ""),
    )
