"""The endpoints for the user, tools, secrets, documents, MCP servers, agents and their tests."""

import json
from collections.abc import Sequence
from dataclasses import replace
from typing import TypeVar

from controller.sandbox.elevenlabs import testing
from controller.sandbox.elevenlabs.agents import ACCESS, create, show, summarize, update
from controller.sandbox.elevenlabs.contract import RefusedError, accept, present, require
from controller.sandbox.elevenlabs.workspace import KEY_USER, Agent, Branch, Invocation, Tool, Workspace
from controller.sandbox.protocol import JsonObject, Request

T = TypeVar("T")

_MOST_BRANCHES = 100
_SECRETS_ON_A_SHORT_PAGE = 2
_FEW_VERSIONS = 3
_NO_ROUTE = (404, "not_found", "There is no such route")


def answer(workspace: Workspace, request: Request) -> JsonObject:
    """Return the body of a 200, or raise RefusedError."""
    match request.method, request.path.removesuffix("/").split("/")[1:]:
        case "GET", ["v1", "user"]:
            return {"user_id": KEY_USER, "workspace_id": workspace.workspace_id}
        case "GET", ["v1", "convai", "tools"]:
            return _list_tools(workspace, request)
        case "POST", ["v1", "convai", "tools"]:
            return _write_tool(workspace, request, None)
        case "GET", ["v1", "convai", "tools", tool_id]:
            return _show_tool(workspace, _tool(workspace, tool_id))
        case "PATCH", ["v1", "convai", "tools", tool_id]:
            return _write_tool(workspace, request, _tool(workspace, tool_id))
        case "DELETE", ["v1", "convai", "tools", tool_id]:
            return _delete_tool(workspace, request, _tool(workspace, tool_id))
        case "GET", ["v1", "convai", "tools", tool_id, "dependent-agents"]:
            return _list_dependents(workspace, request, _tool(workspace, tool_id))
        case "GET", ["v1", "convai", "secrets"]:
            return _list_secrets(workspace, request)
        case "POST", ["v1", "convai", "secrets"]:
            return _create_secret(workspace, request)
        case "GET", ["v1", "convai", "knowledge-base"]:
            return _list_documents(workspace, request)
        case "GET", ["v1", "convai", "mcp-servers"]:
            return _list_mcp_servers(workspace)
        case "POST", ["v1", "convai", "agents", "create"]:
            return {"agent_id": create(workspace, _body(request)).id}
        case "GET", ["v1", "convai", "agents"]:
            return _list_agents(workspace, request)
        case "GET", ["v1", "convai", "agents", agent_id] if "version_id" in request.query:
            return _show_version(workspace, request, _agent(workspace, agent_id))
        case "GET" | "PATCH", ["v1", "convai", "agents", agent_id]:
            agent = _agent(workspace, agent_id)
            branch = _branch(workspace, agent, request.query.get("branch_id"))
            if request.method == "PATCH":
                update(workspace, agent, branch, _body(request))
            return _show_agent(workspace, request, agent, branch)
        case "GET", ["v1", "convai", "agents", agent_id, "branches"]:
            return _list_branches(workspace, request, _agent(workspace, agent_id))
        case "GET", ["v1", "convai", "agents", agent_id, "branches", branch_id]:
            agent = _agent(workspace, agent_id)
            return _show_branch(workspace, agent, _branch(workspace, agent, branch_id))
        case "GET", ["v1", "convai", "agents", agent_id, "branches", branch_id, "procedures"]:
            return _list_procedures(_branch(workspace, _agent(workspace, agent_id), branch_id))
        case _, ["v1", "convai", *path]:
            return _answer_about_tests(workspace, request, path)
    raise RefusedError(*_NO_ROUTE)


def _answer_about_tests(workspace: Workspace, request: Request, path: list[str]) -> JsonObject:
    match request.method, path:
        case "GET", ["agent-testing"]:
            tests = [each for each in workspace.tests.values() if request.query.get("search", "") in each.body["name"]]
            page, paging = _page(request, tests[::-1], workspace.page_cap)
            return {"tests": [testing.summarize_test(each) for each in page], **paging}
        case "POST", ["agent-testing", "create"]:
            return {"id": testing.write_test(workspace, _body(request)).id}
        case "GET", ["agent-testing", test_id]:
            return testing.show_test(testing.find_test(workspace, test_id))
        case "PUT", ["agent-testing", test_id]:
            old = testing.find_test(workspace, test_id)
            return testing.show_test(testing.write_test(workspace, _body(request), old))
        case "DELETE", ["agent-testing", test_id]:
            del workspace.tests[testing.find_test(workspace, test_id).id]
            workspace.change_count += 1
            return {}
        case "POST", ["agents", agent_id, "run-tests"]:
            agent, body = _agent(workspace, agent_id), _body(request)
            return testing.start(workspace, agent, _branch(workspace, agent, body.get("branch_id")), body)
        case "GET", ["test-invocations"]:
            return _list_invocations(workspace, request)
        case "GET", ["test-invocations", invocation_id]:
            return testing.show_invocation(_invocation(workspace, invocation_id), workspace.clock())
        case "POST", ["test-invocations", invocation_id, "cancel"]:
            testing.cancel(workspace, _invocation(workspace, invocation_id))
            return {}
    raise RefusedError(*_NO_ROUTE)


def _body(request: Request) -> JsonObject:
    body: JsonObject = request.json
    require(isinstance(body, dict), ("body",), "Input should be an object")
    return body


def _is_set(request: Request, flag: str) -> bool:
    return request.query.get(flag, "").lower() in ("true", "1")


def _number(request: Request, name: str, default: int) -> int:
    text = request.query.get(name, str(default))
    require(text.isdecimal() and len(text) < 10, ("query", name), "Input is not valid")
    return int(text)


def _page(request: Request, items: Sequence[T], cap: int) -> tuple[Sequence[T], JsonObject]:
    """Return one page, and the fields that lead to the next. A cursor is a position, so a delete can shift a page."""
    size, start = _number(request, "page_size", 30), _number(request, "cursor", 0)
    require(1 <= size <= 100, ("query", "page_size"), "Input should be from 1 to 100")
    end = start + min(size, cap)
    return items[start:end], {"has_more": end < len(items), "next_cursor": str(end) if end < len(items) else None}


def _tool(workspace: Workspace, tool_id: str) -> Tool:
    if tool_id not in workspace.tools:
        raise workspace.missing("tool", tool_id)
    return workspace.tools[tool_id]


def _show_tool(workspace: Workspace, tool: Tool) -> JsonObject:
    return {
        "id": tool.id,
        "tool_config": present(tool.config, workspace.readings),
        "access_info": ACCESS,
        "usage_stats": {"total_calls": 0, "avg_latency_secs": 0.0},
        "response_mocks": tool.response_mocks or None,
    }


def _list_tools(workspace: Workspace, request: Request) -> JsonObject:
    prefix = request.query.get("search", "")
    tools = [tool for tool in workspace.listed_tools() if tool.config["name"].startswith(prefix)]
    if request.query.get("sort_by") == "name":
        tools.sort(key=lambda tool: tool.config["name"])
    if request.query.get("sort_direction") != "asc":
        tools.reverse()
    page, paging = _page(request, tools, workspace.page_cap)
    return {"tools": [_show_tool(workspace, tool) for tool in page], **paging}


def _write_tool(workspace: Workspace, request: Request, old: Tool | None) -> JsonObject:
    body = _body(request)
    config = accept(body.get("tool_config"), workspace.readings)
    config.setdefault("large_result_handling", old.config.get("large_result_handling") if old else {"enabled": True})
    kept = old.response_mocks if old and workspace.readings.response_mocks == "kept" else []
    mocks = kept if body.get("response_mocks") is None else body["response_mocks"]
    require(isinstance(mocks, list), ("body", "response_mocks"), "Input should be a valid list")
    tool = Tool(old.id, config, mocks, old.shared) if old else Tool(workspace.new_id("tool"), config, mocks)
    workspace.put_tool(tool)
    return _show_tool(workspace, tool)


def _delete_tool(workspace: Workspace, request: Request, tool: Tool) -> JsonObject:
    force = _is_set(request, "force")
    if not force and workspace.uses(tool.id):
        raise RefusedError(workspace.readings.delete_in_use, "tool_in_use", "The tool is used by an agent")
    workspace.remove_tool(tool.id, strip=force)
    return {}


def _list_dependents(workspace: Workspace, request: Request, tool: Tool) -> JsonObject:
    uses = workspace.uses(tool.id)
    if workspace.readings.dependents == "some":
        uses = [
            (agent, branch)
            for agent, branch in uses
            if not agent.archived and branch is agent.branches[0] and tool.id in branch.tool_ids
        ]
    page, paging = _page(request, list({agent.id: agent for agent, _ in uses}.values()), workspace.page_cap)
    known = {"type": "available", "created_at_unix_secs": 0, "access_level": "admin"}
    agents = [
        {"id": each.id, **({"type": "unknown"} if each.hidden else {"name": each.name, **known})} for each in page
    ]
    branches = [
        {
            "agent_id": agent.id,
            "agent_name": agent.name,
            "branch_id": branch.id,
            "branch_name": branch.name,
            "is_main": branch is agent.branches[0],
        }
        for agent, branch in uses
        if not agent.hidden and agent in page
    ]
    return {"agents": agents, "branches": branches, **paging}


def _list_secrets(workspace: Workspace, request: Request) -> JsonObject:
    # The SDK requires this field. toolsync never deletes a secret, so its uses are not worked out.
    rest = {"type": "stored", "used_by": {"tools": [], "agents": [], "others": []}}
    secrets = [{"secret_id": key, "name": name, **rest} for key, name in workspace.secrets.items()]
    paged = workspace.readings.secret_list == "paged"
    if not paged and "page_size" not in request.query:
        return {"secrets": secrets, "next_cursor": None}
    page, paging = _page(request, secrets, _SECRETS_ON_A_SHORT_PAGE if paged else workspace.page_cap)
    return {"secrets": page, "next_cursor": paging["next_cursor"]}


def _create_secret(workspace: Workspace, request: Request) -> JsonObject:
    body = _body(request)
    require(body.get("type") == "new", ("body", "type"), "Input should be 'new'")
    for key in ("name", "value"):
        require(isinstance(body.get(key), str) and body[key], ("body", key), "Input should be a valid string")
    if workspace.readings.repeated_secret == "refused" and body["name"] in workspace.secrets.values():
        raise RefusedError(409, "secret_already_exists", "A secret of this name exists")
    return {"type": "stored", "secret_id": workspace.add_secret(body["name"], body["value"]), "name": body["name"]}


def _list_documents(workspace: Workspace, request: Request) -> JsonObject:
    page, paging = _page(request, list(workspace.documents.items()), workspace.page_cap)
    rest = {
        "type": "text",
        "metadata": {"created_at_unix_secs": 0, "last_updated_at_unix_secs": 0, "size_bytes": 0},
        "supported_usages": ["auto", "prompt"],
        "access_info": ACCESS,
        "dependent_agents": [],
    }
    return {"documents": [{"id": key, "name": name, **rest} for key, name in page], **paging}


def _list_mcp_servers(workspace: Workspace) -> JsonObject:
    config = {"url": "https://mcp.example.com/sse", "transport": "SSE", "approval_policy": "require_approval_all"}
    rest = {"dependent_agents": [], "metadata": {"created_at": 0}}
    servers = [{"id": key, "config": {"name": name, **config}, **rest} for key, name in workspace.mcp_servers.items()]
    return {"mcp_servers": servers}


def _agent(workspace: Workspace, agent_id: str) -> Agent:
    agent = workspace.agents.get(agent_id)
    if agent is None or agent.hidden:
        raise workspace.missing("agent", agent_id)
    return agent


def _branch(workspace: Workspace, agent: Agent, branch_id: str | None) -> Branch:
    for branch in agent.branches:
        if branch_id in (None, branch.id):
            return branch
    raise workspace.missing("branch", str(branch_id))


def _list_agents(workspace: Workspace, request: Request) -> JsonObject:
    wanted = {_is_set(request, "archived")}
    if workspace.readings.archived_list == "included":
        wanted.add(False)
    agents = [each for each in reversed(workspace.agents.values()) if not each.hidden and each.archived in wanted]
    page, paging = _page(request, agents, workspace.page_cap)
    return {"agents": [summarize(each) for each in page], **paging}


def _show_agent(workspace: Workspace, request: Request, agent: Agent, branch: Branch) -> JsonObject:
    flag = "include_procedure_generated_workflow_elements"
    return show(workspace, agent, branch, with_generated=flag not in request.query or _is_set(request, flag))


def _show_version(workspace: Workspace, request: Request, agent: Agent) -> JsonObject:
    wanted = request.query["version_id"]
    for branch in agent.branches:
        for version in branch.versions:
            if version.id == wanted and request.query.get("branch_id") in (None, branch.id):
                as_it_was = replace(branch, version_id=wanted, body=json.loads(version.body_json))
                return _show_agent(workspace, request, agent, as_it_was)
    raise workspace.missing("version", wanted)


def _describe_branch(workspace: Workspace, agent: Agent, branch: Branch) -> JsonObject:
    shows_none = agent.branches[0].traffic == 100 and workspace.readings.main_traffic == 0
    return {
        "id": branch.id,
        "name": branch.name,
        "agent_id": agent.id,
        "description": "",
        "created_at": 0,
        "last_committed_at": branch.versions[-1].committed_at,
        "is_archived": branch.archived,
        "protection_status": "admin_perms_required" if branch.protected else "writer_perms_required",
        "current_live_percentage": float(0 if shows_none else branch.traffic),
    }


def _show_branch(workspace: Workspace, agent: Agent, branch: Branch) -> JsonObject:
    shown = branch.versions[-_FEW_VERSIONS:] if workspace.readings.version_list == "few" else branch.versions
    versions = [
        {
            "id": version.id,
            "agent_id": agent.id,
            "branch_id": branch.id,
            "version_description": version.description,
            "seq_no_in_branch": version.number,
            "time_committed_secs": version.committed_at,
            "parents": {},
        }
        for version in shown
    ]
    if workspace.readings.version_order == "newest_first":
        versions.reverse()
    return {**_describe_branch(workspace, agent, branch), "most_recent_versions": versions}


def _list_branches(workspace: Workspace, request: Request, agent: Agent) -> JsonObject:
    anyone = workspace.readings.draft_exists == "anyone"
    results = [
        {
            **_describe_branch(workspace, agent, branch),
            "draft_exists": bool(branch.drafts) if anyone else KEY_USER in branch.drafts,
        }
        for branch in agent.branches
        if not branch.archived or _is_set(request, "include_archived")
    ]
    limit = _number(request, "limit", _MOST_BRANCHES)
    require(1 <= limit <= _MOST_BRANCHES, ("query", "limit"), f"Input should be from 1 to {_MOST_BRANCHES}")
    page = _number(request, "page", 1)
    require(page >= 1, ("query", "page"), "Input should be at least 1")
    meta = {"total": len(results), "page": page, "page_size": limit}
    return {"meta": meta, "results": results[(page - 1) * limit : page * limit]}


def _list_procedures(branch: Branch) -> JsonObject:
    drafts = branch.procedure_drafts.get(KEY_USER, {})
    procedures = branch.body["procedures"] | drafts
    return {
        "procedures": [{**each, "procedure_id": key, "has_draft": key in drafts} for key, each in procedures.items()]
    }


def _invocation(workspace: Workspace, invocation_id: str) -> Invocation:
    for invocation in workspace.invocations:
        if invocation.id == invocation_id:
            return invocation
    raise workspace.missing("test_invocation", invocation_id)


def _list_invocations(workspace: Workspace, request: Request) -> JsonObject:
    found = [
        each
        for each in workspace.invocations
        if all(request.query.get(key) in (None, getattr(each, key)) for key in ("agent_id", "branch_id", "version_id"))
        and request.query.get("search", "") in each.title
    ]
    if workspace.readings.invocation_order == "newest_first":
        found.reverse()
    page, paging = _page(request, found, workspace.page_cap)
    return {"results": [testing.summarize_invocation(each, workspace.clock()) for each in page], **paging}
