"""Writes the id of the account that was pulled into toolsync.yaml, so that another account's key is refused."""

from collections.abc import Collection
from dataclasses import replace

from controller.documents.editing import Revision, revise
from controller.documents.files import Document
from controller.documents.writing import to_yaml
from controller.editing.files import ManifestFolder, Note, Outcome
from controller.model.desired import CONFIG_FILE, Environment
from controller.model.errors import PlatformError
from controller.model.observed import Observed
from controller.model.values import dig
from controller.platforms.base import Client


def unpinned_account(environment: Environment, observed: Observed, client: Client) -> str | None:
    """Return the id of the key's account, if the environment lacks one and the key may read it."""
    if environment.account_id or environment.sandbox:
        return None
    try:
        return next((tool.account_id for tool in observed.tools if tool.account_id), None) or client.account_id()
    except PlatformError:
        return None


def pin_account(account_id: str, environment: Environment, folder: ManifestFolder, outcome: Outcome) -> None:
    """Add the edited toolsync.yaml to the outcome, with a note. A project without that file gets one."""
    name, platform = environment.name, environment.platform
    key, pinned = platform.account_setting, {name: {platform.account_setting: account_id}}

    def proves(document: Document, _: Collection[str]) -> bool:
        return bool(dig(document.node, "environments", name, key) == account_id)

    revision = Revision(proves, {key: {"environments": ({name: {}}, pinned)}})
    old = folder.snapshot.read(CONFIG_FILE)
    if folder.is_linked(CONFIG_FILE):
        revision.refuse([key], "the file is behind a link")
    elif old is None:
        outcome.files[CONFIG_FILE] = to_yaml({"version": 1, "environments": pinned}).encode()
    elif (new := revise(CONFIG_FILE, old, {0: revision})) != old:
        outcome.files[CONFIG_FILE] = new
    note = Note("pinned", f"environment {name}", CONFIG_FILE, f"{key}: {account_id}; another account's key is refused")
    if revision.refused:
        detail = (
            f"{revision.refused[key]}; add `{key}: {account_id}` yourself, so that another account's key is refused"
        )
        note = replace(note, verb="left", detail=detail)
    elif platform.account_permission:
        note = replace(note, detail=f"{note.detail}, and every key now needs {platform.account_permission}")
    outcome.notes.append(note)
