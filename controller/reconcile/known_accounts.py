"""Remembers the account that each environment was first written to, as SSH remembers a host. No plan depends on it."""

from collections.abc import Iterable
from pathlib import Path

from controller.model.desired import CONFIG_FILE
from controller.model.environment import Environment
from controller.model.errors import Rejected, SetupError, Unauthorized, Unavailable, UnexpectedAnswer
from controller.model.observed import RemoteTool
from controller.reconcile.account import Account
from controller.reconcile.workspace import Workspace


class KnownAccount:
    def __init__(self, workspace: Workspace, environment: Environment, account: Account) -> None:
        self._workspace, self._environment, self._account = workspace, environment, account
        # A rehearsal against a sandbox on this machine says nothing about the real account.
        self._name = f"{environment.name}.{environment.platform.name}{'.local' if account.is_local else ''}"
        self._first: Path | None = None

    def confirm(self, tools: Iterable[RemoteTool]) -> None:
        """Raise SetupError if the key belongs to another account than earlier writes went to. Else remember it."""
        environment = self._environment
        if environment.sandbox:
            return
        path = self._workspace.folder("accounts") / self._name
        known = _read(path)
        try:
            # An id in toolsync.yaml was checked when the plan was made, and is the way to move.
            found = environment.account_id or self._account_of_key(tools)
        except Unavailable:
            if known:
                raise
            return
        if not found or found == known:
            return
        if known and not environment.account_id:
            setting = environment.platform.account_setting
            noun = setting.removesuffix("Id")
            raise SetupError(
                f"the key in {environment.api_key_variable} belongs to {noun} {found}, but environment "
                f"'{environment.name}' was written to {known} before, so nothing was written; use that {noun}'s key, "
                f'or to move, put `{setting}: "{found}"` under the environment in {CONFIG_FILE}'
            )
        _write(path, found)
        self._first = None if known else path

    def forget_if_new(self) -> None:
        """Undo `confirm` after a run in which no write landed, since its key may have been the wrong one."""
        if self._first:
            self._first.unlink(missing_ok=True)

    def _account_of_key(self, tools: Iterable[RemoteTool]) -> str | None:
        """Return None if the key may not read its account. A tool may name its own, which saves a request."""
        client = self._account.client
        try:
            return next((tool.account_id for tool in tools if tool.account_id), None) or client.account_id()
        except (Unauthorized, Rejected, UnexpectedAnswer):
            # Not every platform tells a missing permission from a bad key, after which a client stops calling.
            client.close()
            return None


def _read(path: Path) -> str:
    # A repository could commit a link, to have some other file's content shown in a pipeline's log.
    if path.is_symlink() or not path.exists():
        return ""
    try:
        return path.read_text(encoding="utf-8", errors="replace").strip()
    except OSError as error:
        raise SetupError(f"cannot read {path} ({error.strerror}); remove it") from None


def _write(path: Path, account_id: str) -> None:
    staged = path.with_name(f"{path.name}.new")
    try:
        staged.unlink(missing_ok=True)
        staged.write_text(f"{account_id}\n", encoding="utf-8")
        staged.replace(path)
    except OSError as error:
        raise SetupError(f"cannot write to {path} ({error.strerror}); set TOOLSYNC_STATE_DIR") from None
