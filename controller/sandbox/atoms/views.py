"""Agents, branches and revisions in the vendor's JSON."""

from controller.sandbox.atoms.answers import timestamp
from controller.sandbox.atoms.readings import Readings
from controller.sandbox.atoms.records import Agent, Branch, Revision, Scan
from controller.sandbox.wire import JsonObject


def agent_view(agent: Agent, readings: Readings) -> JsonObject:
    active = agent.live_branch.head.id if agent.live_branch else None
    if readings.active_version == "lags":
        active = agent.previous_live_revision_id or active
    return {
        "_id": agent.id,
        "name": agent.name,
        "workflowType": agent.workflow_type,
        "activeVersionId": active,
        "archived": agent.archived,
        "createdAt": timestamp(agent.created_at),
    }


def branch_view(agent: Agent, branch: Branch) -> JsonObject:
    return {
        "branch": {
            "_id": branch.id,
            "agent": agent.id,
            "name": branch.name,
            "isDefault": branch.id == next(iter(agent.branches)),
            "status": "active",
            "headRevisionId": branch.head.id,
            "openDraftId": branch.draft.id if branch.draft else None,
        },
        "isLive": branch.id == agent.live_branch_id,
        "hasOpenDraft": branch.draft is not None,
        "revisionsCount": len(branch.revisions),
        "headRevisionNumber": branch.head.number,
    }


def revision_view(agent: Agent, branch: Branch, revision: Revision) -> JsonObject:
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


def shows_references(readings: Readings, *revisions: Revision) -> bool:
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
