"""Reads ElevenLabs' agents, and writes an agent's tools and prompt to the branch that has all of its traffic."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from controller.http.api import need, off_contract, segment
from controller.model.errors import Blocked, PartlyWritten, Rejected, UnexpectedAnswer, UnknownOutcome, some
from controller.model.frozen import frozen
from controller.model.observed import AgentRow, Draft, Head, Reference, RemoteAgent
from controller.model.values import equal, records
from controller.platforms.client import Agents, Publisher, Revision
from controller.platforms.elevenlabs.api import ROOT, ElevenLabsApi
from controller.platforms.elevenlabs.configs import head_of, patch_body, with_generated
from controller.platforms.elevenlabs.settings import SETTINGS

_SAME_SECOND = 2.0
_NUMBER = "seq_no_in_branch"
_WITHOUT_GENERATED = "include_procedure_generated_workflow_elements=false"


@frozen()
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

    def read(self, row: AgentRow, *, every_branch: bool, settings: bool = False) -> RemoteAgent:
        branches = self.branches(row, archived_too=every_branch)
        agent = self.live(row, branches, settings=settings)
        others = [each for each in branches if each.id != agent.branch_id and (every_branch or each.traffic)]
        heads = {branch: head_of(self.config(row, branch.id, settings=settings)) for branch in others}
        also_live = tuple(replace(head, branch=branch.name) for branch, head in heads.items() if branch.traffic)
        idle = [(branch, head) for branch, head in heads.items() if not branch.traffic]
        elsewhere = (Reference(target, branch_place(branch.name)) for branch, head in idle for target in head.targets)
        return replace(agent, elsewhere=tuple(dict.fromkeys(elsewhere)), also_live=also_live)

    def labels(self, agent: RemoteAgent) -> Mapping[str, str]:
        answer = self._api.call("GET", f"{_path(agent.row)}/branches/{segment(agent.branch_id)}")
        numbered = (each for each in records(answer.get("most_recent_versions")) if isinstance(each.get(_NUMBER), int))
        versions = sorted(numbered, key=lambda each: -each[_NUMBER])
        return {str(each.get("id")): str(each.get("version_description") or "") for each in versions}

    def revision(self, agent: RemoteAgent, revision_id: str) -> Head:
        config = self._api.call("GET", f"{_path(agent.row)}?version_id={segment(revision_id)}&{_WITHOUT_GENERATED}")
        if config.get("version_id") != revision_id:
            raise off_contract("an agent was given in another version than the one asked for")
        return head_of(config)

    def create(self, name: str) -> AgentRow:
        # By the vendor's default, anyone who has an agent's id can call it.
        body = {
            "name": name,
            "conversation_config": {"agent": {"prompt": {"prompt": ""}}},
            "platform_settings": {"auth": {"enable_auth": True}},
        }
        answer = self._api.call("POST", f"{ROOT}/agents/create", body, once=True)
        if not isinstance(answer.get("agent_id"), str):
            raise UnknownOutcome("the platform's answer does not show the new agent")
        return AgentRow(answer["agent_id"], name)

    def publisher(self, row: AgentRow, *, settings: bool = False) -> Publisher:
        return _Publisher(self._api, self, row, settings=settings)

    def branches(self, row: AgentRow, *, archived_too: bool = False, once: bool = False) -> Sequence[Branch]:
        path = f"{_path(row)}/branches?include_archived={str(archived_too).lower()}"
        return [*map(_branch, self._api.numbered(path, "an agent's branches", once=once))]

    def live(self, row: AgentRow, branches: Sequence[Branch], *, settings: bool, once: bool = False) -> RemoteAgent:
        """Return the agent as the branch with the most traffic has it, or as main does if none has any."""
        serving = sorted((branch for branch in branches if branch.traffic), key=lambda branch: -branch.traffic)
        branch_id = serving[0].id if serving else ""
        config = self.config(row, branch_id, settings=settings, once=once)
        if not branch_id:
            branch_id = str(config.get("main_branch_id") or config.get("branch_id") or "")
            if config.get("branch_id") not in (None, branch_id):
                config = self.config(row, branch_id, settings=settings, once=once)
        procedures = []
        if branch_id:
            answer = self._api.call("GET", f"{_path(row)}/branches/{segment(branch_id)}/procedures", once=once)
            procedures = records(need(list, answer, "procedures", of="a branch's procedures"))
        head = head_of(config, procedures)
        drafted = any(each.get("has_draft") for each in procedures)
        drafted = drafted or any(branch.has_draft for branch in branches if branch.id == branch_id)
        # toolsync makes no drafts here, so every draft is a person's.
        draft = Draft({}, in_scope=False, own=False) if drafted else None
        # The list's date moves with the main branch alone.
        on_main = len(serving) < 2 and config.get("main_branch_id") in (None, branch_id)
        return RemoteAgent(row, head, draft, branch_id=branch_id, obstacle=_obstacle(serving), follows_mark=on_main)

    def config(self, row: AgentRow, branch_id: str, *, settings: bool, once: bool = False) -> dict[str, Any]:
        """With `settings`, its workflow lacks what procedures generate, which no manifest owns."""
        query = f"{'&' if branch_id else '?'}{_WITHOUT_GENERATED}" if settings else ""
        config: dict[str, Any] = self._api.call("GET", _path(row, branch_id) + query, once=once)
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
                change_mark=self._mark(row.get("updated_at_unix_secs")),
            )
            for page in pages
            for row in need(list, page, "agents", of="the agent list")
        ]

    def _mark(self, changed_at: Any) -> str | None:
        """A date is to the second, so a very recent one could also be that of the next change."""
        is_settled = isinstance(changed_at, int) and abs(self._api.platform_time() - changed_at) > _SAME_SECOND
        return str(changed_at) if is_settled else None


class _Publisher(Publisher):
    def __init__(self, api: ElevenLabsApi, agents: ElevenLabsAgents, row: AgentRow, *, settings: bool) -> None:
        self._api = api
        self._agents = agents
        self._row = row
        self._settings = settings
        self._branches: Sequence[Branch] = ()
        self._found: RemoteAgent
        self._whole_workflow: Any = None
        self._nulls = False

    def read(self, *, once: bool = False) -> RemoteAgent:
        self._branches = self._agents.branches(self._row, once=once)
        self._found = self._agents.live(self._row, self._branches, settings=self._settings, once=once)
        return self._found

    def stage(self, revision: Revision) -> None:
        head = self._found.head
        if head and not equal(revision.intent.settings.get("workflow"), head.settings.get("workflow")):
            self._whole_workflow = self._agents.config(self._row, self._found.branch_id, settings=False).get("workflow")

    def send(self, revision: Revision) -> Head:
        head, branch_id = self._found.head, self._found.branch_id
        assert head
        body = patch_body(head, revision.intent, nulls=self._nulls)
        if "workflow" in body:
            body["workflow"] = with_generated(body["workflow"], head.settings.get("workflow"), self._whole_workflow)
        sent = body | {"version_description": revision.label}
        try:
            answer = self._api.call("PATCH", _path(self._row, branch_id), sent, once=True, hidden=revision.hidden)
        except Rejected as error:
            protected = next((each for each in self._branches if each.id == branch_id and each.protected), None)
            if error.status != 403 or protected is None:
                raise
            remedy = "use an admin's key, or lift the protection in the console"
            raise Blocked(f"its live branch '{protected.name}' is protected; {remedy}") from None
        try:
            # The answer has generated nodes, and may echo what the platform did not keep.
            live = head_of(self._agents.config(self._row, branch_id, settings=True) if self._settings else answer)
        except UnexpectedAnswer as error:
            raise UnknownOutcome(str(error), public=error.public) from None
        left = [SETTINGS.sent(live.settings, revision.intent.settings, nulls=each) for each in (False, True)]
        if self._settings and not self._nulls and left[0] != left[1]:
            # The published types allow no null for an entry, so it is sent only to a map that has proved to be merged.
            self._nulls = True
            raise PartlyWritten("the platform kept an entry that was left out")
        return live


def _path(row: AgentRow, branch_id: str = "") -> str:
    return f"{ROOT}/agents/{segment(row.id)}" + (f"?branch_id={segment(branch_id)}" if branch_id else "")


def _branch(row: Any) -> Branch:
    branch_id = need(str, row, "id", of="a branch")
    traffic = row.get("current_live_percentage") or 0
    if not isinstance(traffic, int | float):
        raise off_contract("current_live_percentage of a branch is not a number")
    protected = row.get("protection_status") not in (None, "writer_perms_required")
    return Branch(branch_id, str(row.get("name") or branch_id), traffic, bool(row.get("draft_exists")), protected)


def _obstacle(serving: Sequence[Branch]) -> str | None:
    if serving and (len(serving) > 1 or serving[0].traffic < 100):
        shares = some([f"'{branch.name}' {branch.traffic:g}%" for branch in serving])
        return f"its traffic is split between branches ({shares}); give one branch all of it in the console"
    return None
