"""The routes under /agent: agents, their branches and revisions, and each branch's one shared draft."""

from dataclasses import replace

from controller.sandbox.atoms import settings, versioning
from controller.sandbox.atoms.contract import (
    DETAILS,
    RefusedError,
    check_agent,
    check_agent_update,
    check_draft_write,
    check_languages,
    check_playbooks,
    check_publish,
    integer_parameter,
    object_body,
    success,
    timestamp,
)
from controller.sandbox.atoms.readings import Readings
from controller.sandbox.atoms.state import KEY_USER, Agent, Branch, Config, Draft, Organization, Revision, Scan
from controller.sandbox.atoms.versioning import changed_fields, compare, resolve
from controller.sandbox.protocol import JsonObject, Request, Response


def list_agents(organization: Organization, request: Request) -> Response:
    page = integer_parameter(request, "page", default=1, minimum=1)
    size = min(integer_parameter(request, "offset", default=10, minimum=1), organization.readings.agent_page_cap)
    archived = request.query.get("archived") == "true"
    search = request.query.get("search", "").casefold()
    agents = [
        agent
        for agent in organization.agents.values()
        if not agent.hidden and agent.archived == archived and search in agent.name.casefold()
    ]
    if request.query.get("sortField") == "name":
        agents.sort(key=lambda agent: agent.name)
    if request.query.get("sortOrder") != "asc":
        agents.reverse()
    rows = [_agent_view(organization, agent) for agent in agents[(page - 1) * size : page * size]]
    return success({"agents": rows, "total": len(agents)})


def create_agent(organization: Organization, request: Request) -> Response:
    body = object_body(request)
    check_agent(body, organization.readings)
    _refuse_repeated_name(organization, body["name"])
    written = settings.written({}, body | {"backgroundSound": None}, organization.readings)
    config = Config(global_prompt=body.get("globalPrompt", ""), settings=written)
    _check_config(organization, Config(), config)
    agent = Agent(organization.new_id(), body["name"], body.get("workflowType", "single_prompt"), organization.clock())
    _set_details(agent, body)
    organization.agents[agent.id] = agent
    versioning.make_live(organization, agent, versioning.add_branch(organization, agent, "Main", config))
    return success(agent.id, 201)


def update_agent(organization: Organization, request: Request, agent_id: str) -> Response:
    agent, body = _find_agent(organization, agent_id), object_body(request)
    check_agent_update(body)
    if body.get("name", agent.name) != agent.name:
        _refuse_repeated_name(organization, body["name"])
    _set_details(agent, body)
    organization.mark_changed()
    return success(agent.id)


def _set_details(agent: Agent, body: JsonObject) -> None:
    agent.name = body.get("name", agent.name)
    agent.details = agent.details | {key: value for key, value in body.items() if key in DETAILS - {"name"}}


def _refuse_repeated_name(organization: Organization, name: str) -> None:
    if organization.readings.repeated_agent == "refused" and any(
        each.name == name for each in organization.agents.values()
    ):
        raise RefusedError(400, "An agent of this name exists")


def _check_config(organization: Organization, old: Config, new: Config) -> None:
    check_languages(new.settings)
    if missing := _document_ids(new) - _document_ids(old) - organization.documents.keys():
        raise RefusedError(400, f"Knowledge base not found: {min(missing)}")


def _document_ids(config: Config) -> set[str]:
    ids = [config.settings.get("globalKnowledgeBaseId"), *(tool.get("knowledgeBaseId") for tool in config.inline_tools)]
    return {str(each) for each in ids if each}


def archive_agent(organization: Organization, request: Request, agent_id: str) -> Response:
    agent = _find_agent(organization, agent_id)
    archived = request.query.get("on") != "false"
    if agent.archived == archived:
        raise RefusedError(409, f"Agent is already {'archived' if archived else 'active'}")
    agent.archived = archived
    organization.mark_changed()
    return Response(200, {"status": True})


def get_agent(organization: Organization, request: Request, agent_id: str) -> Response:
    agent = _find_agent(organization, agent_id, missing_status=400)
    readings = organization.readings
    config = active = agent.live_branch.shown_head(organization.clock()).config if agent.live_branch else Config()
    source: JsonObject = {"_configSource": "active"}
    try:
        if draft_id := request.query.get("draftId"):
            latest = _find_draft(agent, draft_id).latest
            config, source = latest.config, {"_configSource": "draft", "_configRevision": latest.draft_revision}
        elif revision_id := request.query.get("versionId"):
            config, source = _find_side(organization, agent, revision_id).config, {"_configSource": "version"}
    except RefusedError:
        if readings.unknown_config_id == "error":
            raise
    if readings.top_level_settings == "stale" and agent.branches:
        active = next(iter(agent.branches.values())).revisions[0].config
    top_level = settings.visible(active.settings, undocumented=readings.undocumented_settings == "flat")
    flat = {
        "prompt": config.prompt,
        "tools": config.inline_tools,
        "globalPrompt": config.global_prompt,
        **settings.flat(config.settings, readings),
        **({} if config.playbooks is None else {"playbooks": config.playbooks}),
    }
    return success({**_agent_view(organization, agent), **top_level, "_resolvedConfig": flat, **source})


def list_branches(organization: Organization, request: Request, agent_id: str) -> Response:
    agent = _find_agent(organization, agent_id)
    return success({"branches": [_branch_view(organization, agent, branch) for branch in agent.branches.values()]})


def get_branch(organization: Organization, request: Request, agent_id: str, branch_id: str) -> Response:
    return success(_branch_view(organization, *_find_branch(organization, agent_id, branch_id)))


def make_live(organization: Organization, request: Request, agent_id: str, branch_id: str) -> Response:
    agent, branch = _find_branch(organization, agent_id, branch_id)
    versioning.make_live(organization, agent, branch)
    return success(_branch_view(organization, agent, branch))


def list_revisions(organization: Organization, request: Request, agent_id: str, branch_id: str) -> Response:
    agent, branch = _find_branch(organization, agent_id, branch_id)
    limit = integer_parameter(request, "limit", default=20, minimum=1)
    skip = integer_parameter(request, "skip", default=0, minimum=0)
    if limit > 100:
        raise RefusedError(400, "limit: must be 100 at most")
    revisions = branch.revisions[::-1]
    if branch.draft and branch.draft.scan_state in ("running", "failed"):
        revisions.insert(0, branch.draft.latest)
    rows = [_revision_view(agent, branch, revision) for revision in revisions[skip : skip + limit]]
    return success({"revisions": rows, "total": len(revisions)})


def get_revision(
    organization: Organization, request: Request, agent_id: str, branch_id: str, revision_id: str
) -> Response:
    agent, branch = _find_branch(organization, agent_id, branch_id)
    revision = branch.find_revision(revision_id)
    if not revision:
        _find_side(organization, agent, revision_id)
        raise RefusedError(400, "This revision belongs to another branch")
    (resolved,) = _resolved(organization.readings, revision)
    return success({"revision": _revision_view(agent, branch, revision), "resolvedConfig": resolved})


def diff(organization: Organization, request: Request, agent_id: str) -> Response:
    agent = _find_agent(organization, agent_id)
    if not (request.query.get("a") and request.query.get("b")):
        raise RefusedError(400, "a and b are required")
    sides = [_find_side(organization, agent, request.query[name]) for name in ("a", "b")]
    old, new = _resolved(organization.readings, *sides)
    diffs = compare(old, new, per_index=organization.readings.list_diff == "per_index")
    return success({"diffs": diffs, "unchangedSections": [section for section in old if old[section] == new[section]]})


def _find_agent(organization: Organization, agent_id: str, *, missing_status: int = 404) -> Agent:
    agent = organization.agents.get(agent_id)
    if not agent or agent.hidden:
        raise RefusedError(missing_status, "Agent not found")
    return agent


def _find_branch(organization: Organization, agent_id: str, branch_id: str) -> tuple[Agent, Branch]:
    agent = _find_agent(organization, agent_id)
    if branch_id not in agent.branches:
        raise RefusedError(404, "Branch not found")
    return agent, agent.branches[branch_id]


def _open_draft(branch: Branch) -> Draft:
    if not branch.draft:
        raise RefusedError(404, "This branch has no open draft")
    return branch.draft


def _find_draft(agent: Agent, draft_id: str) -> Draft:
    for branch in agent.branches.values():
        if branch.draft and branch.draft.id == draft_id:
            return branch.draft
    raise RefusedError(404, "Draft not found")


def _find_side(organization: Organization, agent: Agent, reference: str) -> Revision:
    if reference.endswith(":draft"):
        _, branch = _find_branch(organization, agent.id, reference.removesuffix(":draft"))
        return _open_draft(branch).latest
    for branch in agent.branches.values():
        if revision := branch.find_revision(reference):
            return revision
    raise RefusedError(404, "Revision not found")


def get_draft(organization: Organization, request: Request, agent_id: str, branch_id: str) -> Response:
    agent, branch = _find_branch(organization, agent_id, branch_id)
    history = [
        {
            "revision": _revision_view(agent, branch, edit),
            "changedSections": edit.changed_sections,
            "editorName": edit.author.name,
        }
        for edit in reversed(_open_draft(branch).edits)
    ]
    return success({"latest": history[0]["revision"], "editCount": len(history), "editHistory": history})


def write_draft(organization: Organization, request: Request, agent_id: str, branch_id: str) -> Response:
    agent, branch = _find_branch(organization, agent_id, branch_id)
    body = object_body(request)
    check_draft_write(body, organization.readings)
    if "expectedRevision" in body:
        _refuse_conflict(branch, body, organization.readings)
    config = _written(branch, body, organization.readings)
    _check_config(organization, branch.working_config, config)
    return success(_revision_view(agent, branch, versioning.edit_draft(organization, branch, config, KEY_USER)))


def discard_draft(organization: Organization, request: Request, agent_id: str, branch_id: str) -> Response:
    _, branch = _find_branch(organization, agent_id, branch_id)
    _open_draft(branch)
    versioning.discard_draft(organization, branch)
    return success({"discarded": True})


def publish(organization: Organization, request: Request, agent_id: str, branch_id: str) -> Response:
    agent, branch = _find_branch(organization, agent_id, branch_id)
    body = object_body(request)
    check_publish(body)
    draft = _open_draft(branch)
    if draft.scan_state == "running":
        raise RefusedError(409, "publish_in_progress", error_type="publish_in_progress")
    if draft.scan_state == "failed":
        raise RefusedError(409, "This draft failed its security scan; edit it before publishing again")
    revision = draft.latest
    if agent.workflow_type == "multi_agents":
        check_playbooks(revision.config)
    revision.label = body.get("label")
    versioning.start_scan(organization, agent, branch, revision)
    if not organization.scan_seconds:
        versioning.finish_due_scans(organization)
    if branch.draft:
        return success({"state": "scanning"}, 202)
    return success({"state": "committed", "revision": _revision_view(agent, branch, revision)})


def restore(organization: Organization, request: Request, agent_id: str, branch_id: str, revision_id: str) -> Response:
    agent, branch = _find_branch(organization, agent_id, branch_id)
    old = branch.find_revision(revision_id)
    if not old:
        raise RefusedError(404, "Revision not found")
    if not old.scan or old.scan.state != "passed":
        raise RefusedError(403, "This revision never passed a security scan")
    revision = versioning.restore(organization, agent, branch, old)
    return success({"state": "committed", "revision": _revision_view(agent, branch, revision)})


def cancel_publish(organization: Organization, request: Request, agent_id: str, branch_id: str) -> Response:
    _, branch = _find_branch(organization, agent_id, branch_id)
    return success({"cancelled": versioning.cancel_scan(organization, branch)})


def _written(branch: Branch, body: JsonObject, readings: Readings) -> Config:
    config, single_prompt = branch.working_config, body.get("singlePromptConfig", {})
    empties_tools = readings.draft_without_tools == "empties" and "toolRefs" in single_prompt
    tools = single_prompt.get("tools", [] if empties_tools else config.inline_tools)
    if readings.adds_defaults:
        # A tool that is sent back as it was read must not show as a change.
        untouched = [*config.inline_tools, *branch.head.config.inline_tools]
        tools = [tool if tool in untouched else settings.stored_tool(tool) for tool in tools]
    return replace(
        config,
        prompt=single_prompt.get("prompt", config.prompt),
        tool_refs=single_prompt.get("toolRefs", config.tool_refs),
        inline_tools=tools,
        playbooks=body.get("playbooks", config.playbooks),
        global_prompt=body.get("globalPrompt", config.global_prompt),
        settings=settings.written(config.settings, body, readings),
    )


def _refuse_conflict(branch: Branch, body: JsonObject, readings: Readings) -> None:
    """Refuse a write that would overwrite a field which has changed since the revision that it expects."""
    expected = body["expectedRevision"]
    history = [branch.head, *(branch.draft.edits if branch.draft else ())]
    if not (0 if readings.expected_revision_zero == "guards" else 1) <= expected < len(history):
        raise RefusedError(409, "base_revision_unavailable")
    base, latest = history[expected], history[-1]
    changed_since = changed_fields(base.config, latest.config)
    overwritten = changed_fields(latest.config, _written(branch, body, readings))
    if conflicts := sorted(changed_since & overwritten):
        old, new = _resolved(readings, base, latest)
        conflict = {"expectedRevision": expected, "latestRevision": latest.draft_revision, "diffs": compare(old, new)}
        raise RefusedError(409, *conflicts, data={"conflict": conflict})


def _agent_view(organization: Organization, agent: Agent) -> JsonObject:
    active = agent.live_branch.shown_head(organization.clock()).id if agent.live_branch else None
    if organization.readings.active_version == "lags":
        active = agent.previous_live_revision_id or active
    return {
        "_id": agent.id,
        "name": agent.name,
        "visibleToEveryone": False,
        **agent.details,
        "workflowType": agent.workflow_type,
        "activeVersionId": active,
        "archived": agent.archived,
        "createdAt": timestamp(agent.created_at),
        # A publish may not move it, so nothing may rely on that.
        "updatedAt": timestamp(agent.created_at),
    }


def _branch_view(organization: Organization, agent: Agent, branch: Branch) -> JsonObject:
    head = branch.shown_head(organization.clock())
    return {
        "branch": {
            "_id": branch.id,
            "agent": agent.id,
            "name": branch.name,
            "isDefault": branch.id == next(iter(agent.branches)),
            "status": "active",
            "headRevisionId": head.id,
            "openDraftId": branch.draft.id if branch.draft else None,
        },
        "isLive": branch.id == agent.live_branch_id,
        "hasOpenDraft": branch.draft is not None,
        "revisionsCount": len(branch.revisions),
        "headRevisionNumber": head.number,
    }


def _revision_view(agent: Agent, branch: Branch, revision: Revision) -> JsonObject:
    draft = branch.draft if revision.number is None else None
    scan = revision.scan
    return {
        "_id": revision.id,
        "agent": agent.id,
        "branch": branch.id,
        "status": "draft" if draft else "published",
        "revisionNumber": revision.number,
        "label": revision.label,
        "draftId": draft.id if draft else None,
        "draftRevision": revision.draft_revision,
        "workflowType": agent.workflow_type,
        "securityCheck": _security_check(scan) if scan else None,
        "pendingPublish": _pending_publish(scan) if scan else None,
        "publishedAt": timestamp(scan.ends_at) if scan and not draft else None,
        "createdBy": revision.author.id,
        "createdAt": timestamp(revision.created_at),
    }


def _resolved(readings: Readings, *revisions: Revision) -> list[JsonObject]:
    show_references = _shows_references(readings, *revisions)
    return [resolve(each.config, readings, show_references=show_references) for each in revisions]


def _shows_references(readings: Readings, *revisions: Revision) -> bool:
    if readings.references == "hidden_in_draft":
        return all(revision.number is not None for revision in revisions)
    return readings.references == "resolved"


def _security_check(scan: Scan) -> JsonObject | None:
    if scan.state == "cancelled":
        return None
    running = scan.state == "running"
    return {
        "status": "pending" if running else scan.state,
        "reason": None if running else scan.failure,
        "triggeredAt": timestamp(scan.started_at),
        "completedAt": None if running else timestamp(scan.ends_at),
    }


def _pending_publish(scan: Scan) -> JsonObject | None:
    state = {"running": "active", "cancelled": "cancelled"}.get(scan.state)
    return {"state": state, "startedAt": timestamp(scan.started_at)} if state else None
