"""Reads ElevenLabs' agents, and writes an agent's tools and prompt to the branch that has all of its traffic."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

from controller.http.api import need, off_contract, segment
from controller.model.desired import MAIN_LIST, prompt_path, same_prompt
from controller.model.errors import Blocked, Deferred, Rejected, UnexpectedAnswer, UnknownOutcome, some
from controller.model.observed import AgentRow, Draft, Head, Reference, RemoteAgent
from controller.model.values import dig, records
from controller.planning.agents import foreign_draft_reason, same_lists
from controller.platforms.base import AgentChange, Agents, Publisher
from controller.platforms.elevenlabs.api import PAGE_SIZE, ROOT, ElevenLabsApi

_PROMPT = prompt_path(MAIN_LIST)
_ID_KEYS = ("tool_id", "tool_ids", "additional_tool_ids", "referenced_tool_ids", "follow_up_tool_id")
_TEXT_KEYS = ("prompt", "additional_prompt", "content")


@dataclass(frozen=True)
class Branch:
    id: str
    name: str
    traffic: float  # in percent
    has_draft: bool
    protected: bool


def branch_place(name: str) -> str:
    return f"its branch '{name}'"


class ElevenLabsAgents(Agents):
    def __init__(self, api: ElevenLabsApi) -> None:
        self._api = api

    def list(self, *, archived_too: bool) -> Sequence[AgentRow]:
        active = self._rows(archived=False)
        archived = self._rows(archived=True) if archived_too else []
        # The second listing may hold the active agents as well.
        return [*{row.id: row for row in (*archived, *active)}.values()]

    def read(self, row: AgentRow, *, every_branch: bool) -> RemoteAgent:
        branches = self.branches(row, archived_too=every_branch)
        agent = self.live(row, branches)
        assert agent.head
        serving: list[Reference] = []
        idle: list[Reference] = []
        also_live: list[Head] = []
        for branch in branches:
            if branch.id != agent.branch_id and (every_branch or branch.traffic):
                head = _head(self._config(row, branch.id))
                targets = [*head.lists[MAIN_LIST], *(each.target for each in head.fixed)]
                found = [Reference(target, branch_place(branch.name)) for target in dict.fromkeys(targets)]
                serving += found if branch.traffic else []
                idle += [] if branch.traffic else found
                also_live += [head] if branch.traffic else []
        head = replace(agent.head, fixed=(*agent.head.fixed, *serving))
        return replace(agent, head=head, elsewhere=tuple(idle), also_live=tuple(also_live))

    def publisher(self, row: AgentRow) -> Publisher:
        return _Publisher(self._api, self, row)

    def branches(self, row: AgentRow, *, archived_too: bool = False, once: bool = False) -> Sequence[Branch]:
        query = f"limit={PAGE_SIZE}&include_archived={str(archived_too).lower()}"
        answer = self._api.call("GET", f"{_path(row)}/branches?{query}", once=once)
        found = [*map(_branch, need(list, answer, "results", of="an agent's branches"))]
        if archived_too and len(found) >= PAGE_SIZE:
            # The list has no second page, so archived branches may have crowded out the live one.
            return [*{branch.id: branch for branch in (*found, *self.branches(row))}.values()]
        return found

    def live(self, row: AgentRow, branches: Sequence[Branch], *, once: bool = False) -> RemoteAgent:
        """Return the agent as the branch with the most traffic has it, or as main does if none has any."""
        serving = sorted((branch for branch in branches if branch.traffic), key=lambda branch: -branch.traffic)
        branch_id = serving[0].id if serving else ""
        config = self._config(row, branch_id, once=once)
        if not branch_id:
            branch_id = str(config.get("main_branch_id") or config.get("branch_id") or "")
            if config.get("branch_id") not in (None, branch_id):
                config = self._config(row, branch_id, once=once)
        procedures = []
        if branch_id:
            answer = self._api.call("GET", f"{_path(row)}/branches/{segment(branch_id)}/procedures", once=once)
            procedures = records(need(list, answer, "procedures", of="a branch's procedures"))
        head = _head(config)
        head = replace(head, fixed=tuple(dict.fromkeys([*head.fixed, *_references(procedures, "a procedure")])))
        drafted = any(each.get("has_draft") for each in procedures)
        drafted = drafted or any(branch.has_draft for branch in branches if branch.id == branch_id)
        # toolsync makes no drafts here, so every draft is a person's.
        draft = Draft({}, in_scope=False, own=False) if drafted else None
        return RemoteAgent(row, head, draft, branch_id=branch_id, obstacle=_obstacle(branches, serving))

    def _config(self, row: AgentRow, branch_id: str, *, once: bool = False) -> dict[str, Any]:
        config: dict[str, Any] = self._api.call("GET", _path(row, branch_id), once=once)
        if branch_id and config.get("branch_id") not in (None, branch_id):
            raise off_contract("an agent was given from another branch than the one asked for")
        return config

    def _rows(self, *, archived: bool) -> Sequence[AgentRow]:
        pages = self._api.pages("/agents", "the agent list", archived=str(archived).lower())
        return [
            AgentRow(
                need(str, row, "agent_id", of="an agent"),
                str(row.get("name") or ""),
                archived=bool(row.get("archived", archived)),
            )
            for page in pages
            for row in need(list, page, "agents", of="the agent list")
        ]


class _Publisher(Publisher):
    def __init__(self, api: ElevenLabsApi, agents: ElevenLabsAgents, row: AgentRow) -> None:
        self._api = api
        self._agents = agents
        self._row = row

    def attempt(self, change: AgentChange) -> Head:
        agent = self._agents.live(self._row, self._agents.branches(self._row))
        head = agent.head
        assert head
        intent = change.intent(head, lambda: agent.draft)
        if intent is None:
            return head
        change.confirm()
        # That check may have waited, and the write has no precondition. These reads fail rather than wait again.
        branches = self._agents.branches(self._row, once=True)
        now = self._agents.live(self._row, branches, once=True)
        if reason := now.obstacle or (now.draft and foreign_draft_reason(now.draft)):
            raise Blocked(reason)
        if (now.branch_id, now.head) != (agent.branch_id, head):
            raise Deferred("someone else keeps changing the agent")
        return self._write(change, head, intent, now.branch_id, branches)

    def _write(self, change: AgentChange, head: Head, intent: Head, branch_id: str, branches: Sequence[Branch]) -> Head:
        prompt: dict[str, Any] = {}
        if not same_lists(head.lists, intent.lists):
            prompt["tool_ids"] = list(intent.lists[MAIN_LIST])
        if not same_prompt(head.prompts[_PROMPT], intent.prompts[_PROMPT]):
            prompt["prompt"] = intent.prompts[_PROMPT]
        body = {"conversation_config": {"agent": {"prompt": prompt}}, "version_description": change.label}
        try:
            answer = self._api.call("PATCH", _path(self._row, branch_id), body, once=True, hidden=change.hidden)
        except Rejected as error:
            protected = next((each for each in branches if each.id == branch_id and each.protected), None)
            if error.status != 403 or protected is None:
                raise
            remedy = "use an admin's key, or lift the protection in the console"
            raise Blocked(f"its live branch '{protected.name}' is protected; {remedy}") from None
        try:
            return _head(answer)
        except UnexpectedAnswer as error:
            raise UnknownOutcome(str(error), public=error.public) from None


def _path(row: AgentRow, branch_id: str = "") -> str:
    return f"{ROOT}/agents/{segment(row.id)}" + (f"?branch_id={segment(branch_id)}" if branch_id else "")


def _branch(row: Any) -> Branch:
    branch_id = need(str, row, "id", of="a branch")
    traffic = row.get("current_live_percentage") or 0
    if not isinstance(traffic, int | float):
        raise off_contract("current_live_percentage of a branch is not a number")
    protected = row.get("protection_status") not in (None, "writer_perms_required")
    return Branch(branch_id, str(row.get("name") or branch_id), traffic, bool(row.get("draft_exists")), protected)


def _obstacle(branches: Sequence[Branch], serving: Sequence[Branch]) -> str | None:
    if serving and (len(serving) > 1 or serving[0].traffic < 100):
        shares = some([f"'{branch.name}' {branch.traffic:g}%" for branch in serving])
        return f"its traffic is split between branches ({shares}); give one branch all of it in the console"
    if not serving and len(branches) >= PAGE_SIZE:
        return f"ElevenLabs lists only {PAGE_SIZE} of its branches, and none of those is live; archive some"
    return None


def _head(config: dict[str, Any]) -> Head:
    conversation = need(dict, config, "conversation_config", of="an agent")
    settings = dig(conversation, "agent", "prompt") or {}
    tool_ids, text = dig(settings, "tool_ids") or [], dig(settings, "prompt") or ""
    if not (isinstance(settings, dict) and isinstance(text, str) and isinstance(tool_ids, list)):
        raise off_contract("conversation_config.agent.prompt of an agent has an unknown form")
    # `tools` only repeats the referenced and the built-in tools.
    built_in = [
        settings.get("built_in_tools"),
        [t for t in records(settings.get("tools")) if t.get("type") == "system"],
    ]
    workflow, procedures = config.get("workflow"), config.get("procedures")
    fixed = [
        *_references(workflow, "its workflow"),
        *_references(procedures, "a procedure"),
        *_references(built_in, "its voicemail detection"),
        *_references(conversation.get("language_presets"), "a language preset"),
    ]
    return Head(
        revision_id=str(config.get("version_id") or ""),
        lists={MAIN_LIST: tuple(map(str, tool_ids))},
        fixed=tuple(dict.fromkeys(fixed)),
        prompt="\n".join(filter(None, [text, *_texts_at([workflow, procedures], _TEXT_KEYS)])),
        prompts={_PROMPT: text},
    )


def _references(value: Any, place: str) -> Iterator[Reference]:
    return (Reference(target, place) for target in _texts_at(value, _ID_KEYS) if target)


def _texts_at(value: Any, keys: Sequence[str], *, wanted: bool = False) -> Iterator[str]:
    """Yield each text that one of these keys holds, alone or in a list, at any depth."""
    if isinstance(value, dict):
        for key, item in value.items():
            yield from _texts_at(item, keys, wanted=key in keys)
    elif isinstance(value, list):
        for item in value:
            yield from _texts_at(item, keys, wanted=wanted)
    elif wanted and isinstance(value, str):
        yield value
