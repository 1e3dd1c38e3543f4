"""The one tool that `doctor --write` makes, and its removal."""

import secrets
from collections.abc import Callable
from contextlib import closing, suppress
from typing import Any

from controller.model.desired import Definition
from controller.model.errors import Deferred, Interrupted, PlatformError, Rejected, Unauthorized
from controller.model.observed import RemoteTool
from controller.targets.atoms.library import ToolLibrary
from controller.targets.findings import Findings
from controller.targets.http import Api
from controller.targets.settling import PATIENT, watch
from controller.targets.shapes import need, segment

_REMOVAL_ATTEMPTS = 3
_CHECK = "clean-up"


class Throwaway:
    def __init__(self, api: Api, open_api: Callable[[], Api]) -> None:
        self.name = f"toolsync_doctor_{secrets.token_hex(6)}"
        self.may_exist = False
        self._api = api
        self._open_api = open_api
        self._ids: set[str] = set()

    def definition(self, **fields: Any) -> Definition:
        return {
            "type": "api_call",
            "name": self.name,
            "description": "Made by toolsync doctor. Safe to delete.",
            "enabled": False,
            "method": "POST",
            "url": "https://toolsync-doctor.invalid/",
            **fields,
        }

    def create(self, **fields: Any) -> RemoteTool:
        """Not sent again after a lost answer, which could make a second tool."""
        self.may_exist = True
        try:
            tool = ToolLibrary(self._api).send("POST", "/tool", self.definition(**fields))
        except (Rejected, Unauthorized, Deferred, Interrupted):
            self.may_exist = False
            raise
        self._ids = {tool.id}
        return tool

    def patch(self, **fields: Any) -> Definition:
        """Gives what the platform then holds."""
        (tool_id,) = self._ids
        body = {"definition": self.definition(**fields)}
        answer = self._api.call("PATCH", f"/tool/{segment(tool_id)}", body, repeatable=True)
        return need(dict, answer, "data", "definition", of="an updated tool")

    def remove(self, findings: Findings) -> None:
        """Puts off a request to stop until it is done."""
        stop, stopped, attempts = self._api.clock.stop, False, 0
        while self.may_exist and attempts < _REMOVAL_ATTEMPTS:
            if stop.is_set():
                stopped = True
                stop.clear()
            # A client that has met a 401 sends nothing more, so each attempt has its own.
            with closing(self._open_api()) as api, suppress(Interrupted):
                with suppress(PlatformError):
                    self._try_removal(api, findings)
                attempts += 1
        if stopped:
            stop.set()
        if self.may_exist:
            findings.note(_CHECK, "failed", f"could not remove the tool {self.name}; delete it in the console")

    def _try_removal(self, api: Api, findings: Findings) -> None:
        library = ToolLibrary(api)

        def listed() -> set[str]:
            return {tool.id for tool in library.tools() if tool.name == self.name}

        self._ids = self._ids or watch(lambda: listed() or None, api.clock) or set()
        if not self._ids:
            self.may_exist = False
            findings.note(_CHECK, "warning", f"the tool {self.name} never showed; delete it if it turns up")
            return
        acknowledged = [_delete(api, tool_id) for tool_id in self._ids]
        if not all(acknowledged):
            # A list that lags could lack the tool only because it has yet to show it.
            api.clock.sleep(sum(PATIENT))
        try:
            gone = bool(watch(lambda: not listed() or None, api.clock))
        except PlatformError:
            gone = all(acknowledged)
        if gone:
            self.may_exist = False
            findings.note(_CHECK, "ok", "the throwaway tool was removed")


def _delete(api: Api, tool_id: str) -> bool:
    try:
        api.call("DELETE", f"/tool/{segment(tool_id)}", repeatable=True)
    except PlatformError:
        return False
    return True
