"""Tests of agents: what the server makes of a test's body, and a run, in which a fixed rule stands in for the model."""

import re
from dataclasses import replace
from typing import Annotated, Any, Literal, TypeVar

from pydantic import BaseModel, Field, ValidationError

from controller.sandbox.elevenlabs.agents import ACCESS, accepted, check_references
from controller.sandbox.elevenlabs.contract import TOOL_TYPES, InvalidError, require
from controller.sandbox.elevenlabs.settings import PARTS, PROMPT, mapping_at
from controller.sandbox.elevenlabs.workspace import (
    KEY_USER,
    Agent,
    AgentTest,
    Branch,
    Invocation,
    Verdict,
    Workspace,
    tool_ids_in,
)
from controller.sandbox.protocol import JsonObject

RULE = (
    "This is the sandbox's rule and no real verdict: a test passes unless the prompt lacks a text that its success "
    "conditions put in double quotes, or its tool is not attached (or is, with verify_absence)."
)
ANSWER = "The sandbox runs no model, so this text stands in for the agent's answer."
MOST_INVOCATIONS = 100
_CREDITS_PER_RUN = 1


class _Body(BaseModel, strict=True, extra="allow"):
    pass


class _Turn(_Body):
    role: Literal["user", "agent"]
    time_in_call_secs: int
    message: str | None = None
    tool_calls: list[JsonObject] = []
    tool_results: list[JsonObject] = []
    interrupted: bool = False


class _Success(_Body):
    response: str
    type: Literal["success"]


class _Failure(_Body):
    response: str
    type: Literal["failure"]


class _Parameter(_Body):
    path: str
    eval: JsonObject


class _ReferencedTool(_Body):
    id: str
    type: Literal["system", "webhook", "client", "workflow", "api_integration_webhook", "mcp", "code"]


class _ToolCall(_Body):
    parameters: list[_Parameter] = []
    referenced_tool: _ReferencedTool | None = None
    verify_absence: bool = False
    workflow_node_transition: JsonObject | None = None


class _Mocking(_Body):
    mocking_strategy: Literal["all", "selected", "none"] = "none"
    fallback_strategy: Literal["call_real_tool", "raise_error"] = "raise_error"
    mocked_tool_ids: list[str] = []


class _Mock(_Body):
    mock_result: str
    parameter_conditions: list[_Parameter] = []
    is_error: bool = False


class _Test(_Body):
    name: str
    type: Literal["llm", "tool", "simulation"] = "llm"
    chat_history: list[_Turn] = []
    dynamic_variables: JsonObject = {}
    from_conversation_metadata: JsonObject | None = None
    conversation_initiation_source: str | None = None
    environment: str | None = None
    parent_folder_id: str | None = Field(None, exclude=True)


class _LlmTest(_Test):
    success_condition: str = ""
    success_examples: list[_Success] = []
    failure_examples: list[_Failure] = []


class _ToolTest(_Test):
    tool_call_parameters: _ToolCall | None = None
    check_any_tool_matches: bool | None = None


class _Simulation(_Test):
    success_condition: str | None = None
    success_conditions: list[str] = []
    simulation_scenario: str = ""
    simulation_max_turns: int = 5
    simulation_environment: str | None = None
    tool_mock_config: _Mocking = _Mocking()
    tool_mock_overrides: dict[str, list[_Mock]] = {}
    evaluation_model: str | None = None
    simulated_user_model: str | None = None


class _Wanted(_Body):
    test_id: str


class _Start(_Body):
    tests: Annotated[list[_Wanted], Field(min_length=1)]
    name: str | None = None
    agent_config_override: JsonObject | None = None
    repeat_count: Annotated[int, Field(ge=1, le=50)] = 1


_TYPES: dict[str, type[_Test]] = {"llm": _LlmTest, "tool": _ToolTest, "simulation": _Simulation}
_B = TypeVar("_B", bound=_Body)


def _parsed(model: type[_B], sent: JsonObject) -> _B:
    try:
        return model.model_validate(sent)
    except ValidationError as error:
        first = error.errors()[0]
        raise InvalidError(("body", *first["loc"]), first["msg"]) from None


def accept_test(sent: JsonObject) -> JsonObject:
    """Return a test's body as it is stored, with every default, or raise InvalidError."""
    test = _parsed(_TYPES.get(str(sent.get("type")), _LlmTest), sent)
    return test.model_dump(exclude=set(test.model_extra or ()))


def find_test(workspace: Workspace, test_id: str) -> AgentTest:
    test = workspace.tests.get(test_id)
    if test is None or test.body["type"] == "folder":
        raise workspace.missing("test", test_id)
    return test


def write_test(workspace: Workspace, sent: JsonObject, old: AgentTest | None = None) -> AgentTest:
    body = accept_test(sent)
    if workspace.readings.tools_of_tests == "checked":
        tool = mapping_at(body, "tool_call_parameters.referenced_tool")
        named = [tool["id"]] if tool.get("type") in TOOL_TYPES else []
        mocked = mapping_at(body, "tool_mock_config").get("mocked_tool_ids", [])
        check_references(workspace, {"tool_ids": [*named, *mocked, *body.get("tool_mock_overrides", ())]})
    return workspace.put_test(body, old)


def show_test(test: AgentTest) -> JsonObject:
    return {"id": test.id, **test.body, "access_info": ACCESS}


def summarize_test(test: AgentTest) -> JsonObject:
    return {
        "id": test.id,
        "name": test.body["name"],
        "type": test.body["type"],
        "entity_type": "folder" if test.body["type"] == "folder" else "test",
        "created_at_unix_secs": test.created_at,
        "last_updated_at_unix_secs": test.updated_at,
        "access_info": ACCESS,
    }


def start(workspace: Workspace, agent: Agent, branch: Branch, sent: JsonObject) -> JsonObject:
    """Judge the tests at once, and keep the verdicts back until the runs have had their time."""
    asked = _parsed(_Start, sent)
    override = asked.agent_config_override
    if override is not None and workspace.readings.partial_override == "refused":
        for key in ("conversation_config", "platform_settings"):
            require(override.get(key) is not None, ("body", "agent_config_override", key), "Field required")
    on_draft = override is None and KEY_USER in branch.drafts and workspace.readings.draft_in_runs == "tested"
    settings = agent.settings(replace(branch, body=branch.drafts[KEY_USER]) if on_draft else branch)
    change = {key: value for key, value in (override or {}).items() if key in PARTS}
    settings = accepted(workspace, settings, change)
    check_references(workspace, change)
    tests = [find_test(workspace, each.test_id) for each in asked.tests]
    invocation = Invocation(
        id=workspace.new_id("suite"),
        name=asked.name,
        agent_id=agent.id,
        branch_id=branch.id,
        version_id=branch.version_id,
        ran_against_draft=on_draft,
        override=override,
        test_ids=[each.id for each in tests],
        test_names=[each.body["name"] for each in tests],
        verdicts=[each.verdict or _judge(each.body, settings) for each in tests],
        repeat_count=asked.repeat_count,
        created_at=int(workspace.clock()),
        ends_at=workspace.clock() + workspace.run_seconds,
    )
    workspace.invocations = [*workspace.invocations, invocation][-MOST_INVOCATIONS:]
    workspace.change_count += 1
    shown = show_invocation(invocation, now=float("-inf"))
    return shown if workspace.readings.started_runs == "listed" else {**shown, "test_runs": []}


def _judge(test: JsonObject, settings: JsonObject) -> Verdict:
    prompt = mapping_at(settings, PROMPT)
    for condition in (test.get("success_condition") or "", *test.get("success_conditions", ())):
        for text in re.findall(r'"([^"]*)"', condition):
            if text not in prompt["prompt"]:
                return Verdict("failed", f'The prompt lacks "{text}".')
    if tool := mapping_at(test, "tool_call_parameters.referenced_tool"):
        is_built_in = bool(mapping_at(prompt, "built_in_tools").get(tool["id"]))
        attached = is_built_in or tool["id"] in tool_ids_in(settings)
        if attached == test["tool_call_parameters"]["verify_absence"]:
            return Verdict("failed", f"The tool {tool['id']} is {'attached' if attached else 'not attached'}.")
    return Verdict("passed")


def cancel(workspace: Workspace, invocation: Invocation) -> None:
    early = workspace.clock() < invocation.ends_at
    invocation.verdicts = [
        Verdict("cancelled") if each.status == "pending" or (early and each.status != "missing") else each
        for each in invocation.verdicts
    ]
    invocation.cancelled, invocation.ends_at = True, min(invocation.ends_at, workspace.clock())
    workspace.change_count += 1


def show_invocation(invocation: Invocation, now: float) -> JsonObject:
    place = {key: getattr(invocation, key) for key in ("agent_id", "branch_id", "version_id", "ran_against_draft")}
    runs = [
        {
            "test_run_id": f"trun_{invocation.id.removeprefix('suite_')}_{position}_{repeat}",
            "test_invocation_id": invocation.id,
            "test_id": invocation.test_ids[position],
            "test_name": invocation.test_names[position],
            **place,
            **_outcome(verdict if now >= invocation.ends_at else Verdict("pending")),
        }
        for position, verdict in enumerate(invocation.verdicts)
        if verdict.status != "missing"
        for repeat in range(invocation.repeat_count)
    ]
    own = {key: getattr(invocation, key) for key in ("id", "name", "created_at", "repeat_count", "cancelled")}
    return {**own, **place, "test_runs": runs}


def _outcome(verdict: Verdict) -> dict[str, Any]:
    if verdict.status in ("pending", "cancelled"):
        return {"status": verdict.status, "condition_result": None, "agent_responses": None, "credits_used": None}
    messages = [verdict.reason, RULE] if verdict.reason else [RULE]
    return {
        "status": verdict.status,
        "condition_result": {
            "result": "success" if verdict.status == "passed" else "failure",
            "rationale": {"summary": " ".join(messages), "messages": messages},
        },
        "agent_responses": [{"role": "agent", "message": verdict.answer or ANSWER, "time_in_call_secs": 0}],
        "credits_used": _CREDITS_PER_RUN,
    }


def summarize_invocation(invocation: Invocation, now: float) -> JsonObject:
    shown = show_invocation(invocation, now)
    runs = shown.pop("test_runs")
    statuses = [each["status"] for each in runs]
    return {
        "created_at_unix_secs": shown.pop("created_at"),
        **shown,
        "title": invocation.title,
        "test_run_count": len(runs),
        **{f"{status}_count": statuses.count(status) for status in ("passed", "failed", "pending", "cancelled")},
        "credits_used": sum(each["credits_used"] or 0 for each in runs),
    }
