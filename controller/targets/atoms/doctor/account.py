"""The key, its organization, and the three listings. Only reads."""

from controller.model.observed import AgentRow
from controller.model.wording import count
from controller.targets.atoms.agents import AgentReader
from controller.targets.atoms.library import ToolLibrary
from controller.targets.findings import Findings
from controller.targets.http import Api
from controller.targets.shapes import dig, need

_PAGE_SIZE = 50
_PAGING_FIELDS = {"hasMore", "hasNextPage", "nextCursor", "nextPage"}


def check_key(api: Api, findings: Findings, account_id: str | None) -> None:
    with findings.checking("key"):
        answer = api.call("GET", "/user")
        findings.note("key", "ok", "accepted")
        with findings.checking("user"):
            need(str, answer, "data", "_id", of="GET /user")
            findings.note("user", "ok", "has an id, by which toolsync knows its own drafts")
        with findings.checking("organization"):
            actual = need(str, answer, "data", "organizationId", of="GET /user")
            if account_id is None:
                findings.note("organization", "warning", "not compared; give a real environment its organizationId")
            elif actual == account_id:
                findings.note("organization", "ok", "matches organizationId")
            else:
                findings.note("organization", "failed", "the key belongs to another one than organizationId names")
        return
    for name in ("user", "organization"):
        findings.note(name, "skipped", "GET /user failed")


def check_tools(api: Api, findings: Findings) -> None:
    with findings.checking("tool list"):
        answer = api.call("GET", "/tool")
        data = answer.get("data")
        holders = [
            each for each in (answer, data, answer.get("pagination"), answer.get("meta")) if isinstance(each, dict)
        ]
        totals = [holder.get(key) for holder in holders for key in ("total", "totalCount")]
        short = isinstance(data, list) and any(isinstance(total, int) and total > len(data) for total in totals)
        if short or any(holder.keys() & _PAGING_FIELDS for holder in holders):
            findings.settle("tool_list", "paged")
        tools = ToolLibrary(api).tools()
        if findings.is_settled("tool_list"):
            findings.note("tool list", "warning", "whole today, but toolsync will stop once it outgrows one page")
        if any(tool.updated_at is None for tool in tools):
            findings.note("tool list", "warning", "a tool has no readable updatedAt, so its drift cannot be dated")
        findings.note("tool list", "ok", f"{count(len(tools), 'tool')}, no sign of paging")


def check_secrets(api: Api, findings: Findings) -> None:
    with findings.checking("secret list"):
        findings.note("secret list", "ok", count(len(ToolLibrary(api).secrets()), "secret"))


def check_agent_lists(api: Api, findings: Findings) -> list[AgentRow]:
    """Gives the active agents, oldest first."""
    reader = AgentReader(api)
    rows: list[AgentRow] = []
    with findings.checking("agent list"):
        rows = reader.rows(archived=False)
        page = api.call("GET", f"/agent?page=1&offset={_PAGE_SIZE}&sortField=createdAt&sortOrder=asc")
        size = len(need(list, page, "data", "agents", of="the agent list"))
        if 0 < size < dig(page, "data", "total"):
            findings.settle("agent_page_cap", size, f"a page holds {count(size, 'agent')} when asked for {_PAGE_SIZE}")
        findings.note("agent list", "ok", count(len(rows), "agent"))
    with findings.checking("archived agents"):
        findings.note("archived agents", "ok", f"{len(reader.rows(archived=True)):,} listed")
    return rows
