"""The actions that fill the vault. Nothing deletes a secret: the vault could not give it back."""

import re
from collections.abc import Iterator, Sequence

from controller.model.definitions import secret_of
from controller.model.desired import Desired
from controller.model.observed import Observed
from controller.model.plan import Action, Advice


def unversioned(stored_name: str) -> str:
    return re.sub(r"_V\d+$", "", stored_name)


def secret_actions(desired: Desired, observed: Observed) -> list[Action]:
    names = dict.fromkeys(secret.stored_name for secret in desired.secrets)
    return [Action("secret", name, "create") for name in names if name not in observed.secrets]


def unused_versions(desired: Desired, observed: Observed, actions: Sequence[Action]) -> Iterator[Advice]:
    if not desired.secrets:
        return
    replaced = {action.remote_id for action in actions if action.kind == "tool" and action.status == "pending"}
    definitions = [
        *(tool.definition for tool in observed.tools if tool.id not in replaced),
        *(action.definition for action in actions if action.definition),
        *(tool for agent in observed.agents.values() if agent.head for tool in agent.head.inline_tools),
    ]
    used = {*map(secret_of, definitions), *(secret.stored_name for secret in desired.secrets)}
    families = {secret.name for secret in desired.secrets}
    for name in sorted(observed.secrets):
        if name not in used and unversioned(name) in families:
            advice = "delete it in the console, unless an agent's inline tool needs it"
            yield Advice("unused-secret", f"no library tool will use the old secret {name}; {advice}")
