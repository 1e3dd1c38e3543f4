"""A branch's one shared draft: /agent/{id}/branches/{id}/draft."""

from dataclasses import replace

from controller.sandbox.atoms import versioning
from controller.sandbox.atoms.agents import find_branch, open_draft
from controller.sandbox.atoms.answers import RefusedError, object_body, success
from controller.sandbox.atoms.organization import KEY_USER, Organization
from controller.sandbox.atoms.readings import Readings
from controller.sandbox.atoms.records import Branch, Config
from controller.sandbox.atoms.sections import changed_fields, compare, resolve
from controller.sandbox.atoms.validation import check_draft_write, check_publish
from controller.sandbox.atoms.views import revision_view, shows_references
from controller.sandbox.wire import JsonObject, Request, Response


def get_draft(organization: Organization, request: Request, agent_id: str, branch_id: str) -> Response:
    agent, branch = find_branch(organization, agent_id, branch_id)
    history = [
        {
            "revision": revision_view(agent, branch, edit),
            "changedSections": edit.changed_sections,
            "editorName": edit.author.name,
        }
        for edit in reversed(open_draft(branch).edits)
    ]
    return success({"latest": history[0]["revision"], "editCount": len(history), "editHistory": history})


def write_draft(organization: Organization, request: Request, agent_id: str, branch_id: str) -> Response:
    agent, branch = find_branch(organization, agent_id, branch_id)
    body = object_body(request)
    check_draft_write(body, organization.readings)
    if "expectedRevision" in body:
        _refuse_conflict(branch, body, organization.readings)
    config = _written(branch.working_config, body, organization.readings)
    return success(revision_view(agent, branch, versioning.edit_draft(organization, branch, config, KEY_USER)))


def discard_draft(organization: Organization, request: Request, agent_id: str, branch_id: str) -> Response:
    _, branch = find_branch(organization, agent_id, branch_id)
    open_draft(branch)
    versioning.discard_draft(organization, branch)
    return success({"discarded": True})


def publish(organization: Organization, request: Request, agent_id: str, branch_id: str) -> Response:
    agent, branch = find_branch(organization, agent_id, branch_id)
    body = object_body(request)
    check_publish(body)
    draft = open_draft(branch)
    if draft.scan_state == "running":
        raise RefusedError(409, "publish_in_progress", error_type="publish_in_progress")
    if draft.scan_state == "failed":
        raise RefusedError(409, "This draft failed its security scan; edit it before publishing again")
    revision = draft.latest
    revision.label = body.get("label")
    versioning.start_scan(organization, agent, branch, revision)
    if not organization.scan_seconds:
        versioning.finish_due_scans(organization)
    if branch.draft:
        return success({"state": "scanning"}, 202)
    return success({"state": "committed", "revision": revision_view(agent, branch, revision)})


def cancel_publish(organization: Organization, request: Request, agent_id: str, branch_id: str) -> Response:
    _, branch = find_branch(organization, agent_id, branch_id)
    return success({"cancelled": versioning.cancel_scan(organization, branch)})


def _written(config: Config, body: JsonObject, readings: Readings) -> Config:
    single_prompt = body.get("singlePromptConfig", {})
    empties_tools = readings.draft_without_tools == "empties" and "toolRefs" in single_prompt
    return replace(
        config,
        prompt=single_prompt.get("prompt", config.prompt),
        tool_refs=single_prompt.get("toolRefs", config.tool_refs),
        inline_tools=single_prompt.get("tools", [] if empties_tools else config.inline_tools),
        playbooks=body.get("playbooks", config.playbooks),
        global_prompt=body.get("globalPrompt", config.global_prompt),
        first_message=body.get("firstMessage", config.first_message),
    )


def _refuse_conflict(branch: Branch, body: JsonObject, readings: Readings) -> None:
    """Refuse a write that would overwrite a field which has changed since the revision that it expects."""
    expected = body["expectedRevision"]
    if not branch.draft or not 1 <= expected <= len(branch.draft.edits):
        raise RefusedError(409, "base_revision_unavailable")
    base, latest = branch.draft.edits[expected - 1], branch.draft.latest
    changed_since = changed_fields(base.config, latest.config)
    overwritten = changed_fields(latest.config, _written(latest.config, body, readings))
    if conflicts := sorted(changed_since & overwritten):
        show_references = shows_references(readings, latest)
        old, new = (resolve(side.config, show_references=show_references) for side in (base, latest))
        conflict = {"expectedRevision": expected, "latestRevision": latest.draft_revision, "diffs": compare(old, new)}
        raise RefusedError(409, *conflicts, data={"conflict": conflict})
