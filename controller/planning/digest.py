"""A fingerprint of what a plan would do, over the real values."""

import hashlib
import json
from collections.abc import Sequence

from controller.model.config import Environment
from controller.model.plan import Action


def digest(environment: Environment, actions: Sequence[Action]) -> str:
    content = [
        [
            action.key,
            action.verb,
            action.status,
            action.remote.definition if action.remote else None,
            action.definition,
            [[change.path, change.before, change.after] for change in action.changes if action.kind == "agent"],
            {
                name: [sorted([each.name, each.id or ""] for each in edit.attach), sorted(edit.detach)]
                for name, edit in action.edits.items()
            },
        ]
        for action in sorted(actions, key=lambda action: action.key)
    ]
    scope: list[object] = [environment.name, environment.platform.name, environment.account_id, environment.sandbox]
    # A plan that was reviewed as blocked by one of these must not pass once the setting is gone.
    scope += [environment.suspend, environment.max_deletes, environment.on_drift]
    return hashlib.sha256(json.dumps([scope, content], sort_keys=True).encode()).hexdigest()
