"""Renders a plan as JSON. Fields are only ever added to this format."""

from typing import Any

from controller.model.numerals import json_text
from controller.model.public import PublicAction, PublicPlan
from controller.reports.remote_runs import runs_document

FORMAT_VERSION = 1


def plan_document(plan: PublicPlan) -> dict[str, Any]:
    return {
        "version": FORMAT_VERSION,
        "environment": plan.environment,
        "digest": plan.digest,
        "actions": [action_document(action) for action in plan.actions],
        "warnings": [
            {"code": warning.code, "message": warning.message, **({"accepted": True} if warning.accepted else {})}
            for warning in plan.warnings
        ],
        "unmanaged": plan.unmanaged,
        "skipped": list(plan.skipped),
        **({"only": list(plan.only), "leftOut": plan.left_out} if plan.only else {}),
        **({"note": plan.note} if plan.note else {}),
        **({"superseded": True} if plan.superseded else {}),
    }


def superseded_document(environment: str) -> dict[str, Any]:
    return {**plan_document(PublicPlan(environment, "", (), (), {}, 0, ())), "digest": None, "superseded": True}


def to_json(document: Any) -> str:
    # A CI runner takes "##[" for a command anywhere in its log. The escape reads back as the same text.
    text = json_text(document, ensure_ascii=True, indent=2)
    return text.replace("##[", "#\\u0023[").replace("##vso[", "#\\u0023vso[")


def action_document(action: PublicAction) -> dict[str, Any]:
    return {
        "kind": action.kind,
        "name": action.name,
        "action": action.action,
        "status": action.status,
        "reason": action.reason,
        "changes": [
            {"path": change.path, "before": change.before, "after": change.after, "origin": change.origin}
            | ({"sharedBy": change.shared_by} if change.shared_by else {})
            for change in action.changes
        ],
        "agents": list(action.agents),
        "id": action.id,
        "origin": action.origin,
        **({"renamedFrom": action.renamed_from} if action.renamed_from else {}),
        **({"renamedTo": action.renamed_to} if action.renamed_to else {}),
        **({"blockedBy": list(action.blocked_by)} if action.blocked_by else {}),
        **({"tests": runs_document(action.test_runs)} if action.test_runs else {}),
    }
