"""What `doctor --write` does: it makes one throwaway tool, tries the contract's unknowns on it, and removes it."""

import secrets
from abc import ABC, abstractmethod
from collections.abc import Callable
from contextlib import closing, suppress
from functools import partial
from typing import Any, TypeVar

from controller.http.api import Api, need, segment
from controller.http.pacing import PATIENT, Retries, until_sent, watch
from controller.model.errors import Deferred, Interrupted, PlatformError, Rejected, Unauthorized, Unavailable
from controller.model.observed import RemoteTool
from controller.model.values import Definition, records
from controller.platforms.atoms.client import AtomsTools
from controller.platforms.client import mismatch
from controller.platforms.doctor import Checklist

T = TypeVar("T")
_REMOVAL_ATTEMPTS = 3
CLEAN_UP = "clean-up"

_KEPT, _DROPPED = "X-Doctor-Kept", "X-Doctor-Dropped"
_FIRST: Definition = {
    "headers": {_KEPT: "1", _DROPPED: "1"},
    "queryParams": [{"key": "doctor", "value": "1"}],
    "requestBody": '{"doctor": 1}',
}


class Throwaway(ABC):
    """Something that doctor makes in the account, and takes away again whatever happens."""

    remedy: str

    def __init__(self, api: Api, open_api: Callable[[], Api]) -> None:
        self.name = f"toolsync_doctor_{secrets.token_hex(6)}"
        self.may_exist = False
        self._api = api
        self._open_api = open_api
        self._ids: set[str] = set()

    def remove(self, checklist: Checklist) -> None:
        """Take it away. A request to stop is put off until that is done."""
        stop, stopped, attempts = self._api.clock.stop, False, 0
        while self.may_exist and attempts < _REMOVAL_ATTEMPTS:
            if stop.is_set():
                stopped = True
                stop.clear()
            # A client that has met a 401 sends nothing more, so each attempt has its own.
            with closing(self._open_api()) as api, suppress(Interrupted):
                with suppress(PlatformError):
                    self._try_removal(api, checklist)
                attempts += 1
        if stopped:
            stop.set()
        if self.may_exist:
            checklist.note(CLEAN_UP, "failed", self.remedy.format(self.name))

    def _create(self, send: Callable[[], T]) -> T:
        """Send the request, but not again after a lost answer, which could make a second one."""
        self.may_exist = True
        try:
            return until_sent(send, self._api.clock)
        except (Rejected, Unauthorized, Deferred, Interrupted):
            self.may_exist = False
            raise

    @abstractmethod
    def _try_removal(self, api: Api, checklist: Checklist) -> None:
        """Clear `may_exist` if it is gone afterwards."""


class ThrowawayTool(Throwaway):
    remedy = "could not remove the tool {}; delete it in the console"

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
        tool = self._create(partial(AtomsTools(self._api).send, "POST", "/tool", self.definition(**fields)))
        self._ids = {tool.id}
        return tool

    def patch(self, **fields: Any) -> Definition:
        """Update the tool, and return what the platform then holds."""
        (tool_id,) = self._ids
        body = {"definition": self.definition(**fields)}
        answer = self._api.call("PATCH", f"/tool/{segment(tool_id)}", body, repeatable=True)
        return need(dict, answer, "data", "definition", of="an updated tool")

    def _try_removal(self, api: Api, checklist: Checklist) -> None:

        def listed() -> set[str]:
            return {tool.id for tool in AtomsTools(api).list() if tool.name == self.name}

        self._ids = self._ids or watch(lambda: listed() or None, api.clock) or set()
        if not self._ids:
            self.may_exist = False
            checklist.note(CLEAN_UP, "warning", f"the tool {self.name} never showed; delete it if it turns up")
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
            checklist.note(CLEAN_UP, "ok", "the throwaway tool was removed")


def _delete(api: Api, tool_id: str) -> bool:
    try:
        api.call("DELETE", f"/tool/{segment(tool_id)}", repeatable=True)
    except PlatformError:
        return False
    return True


class Experiments:
    def __init__(self, api: Api, throwaway: ThrowawayTool, checklist: Checklist) -> None:
        self._api = api
        self._throwaway = throwaway
        self._checklist = checklist

    def run(self) -> None:
        checklist = self._checklist
        with checklist.checking("create"):
            tool = self._throwaway.create(**_FIRST)
            if tool.definition.get("enabled") is not False:
                checklist.note("create", "failed", "the platform did not keep the tool disabled")
            checklist.note("create", "ok", "made a disabled throwaway tool")
        if not checklist.passed("create"):
            checklist.note("update", "skipped", "no throwaway tool to update")
            return
        self._learn_stored_form(tool.definition)
        with checklist.checking("new tool listed"):
            self._time_listing(tool)
        with checklist.checking("update"):
            self._update(tool)
            checklist.note("update", "ok", "an update as apply sends it reads back the same")
        for experiment in (self._leave_fields_out, self._empty_the_body, self._use_plain_username):
            with checklist.checking("update"):
                experiment()

    def _update(self, tool: RemoteTool) -> None:
        wanted, retries = self._throwaway.definition(**_FIRST, timeout=2000), Retries(self._api.clock)
        while True:
            try:
                stored = AtomsTools(self._api).update(tool, wanted)
                break
            except Unavailable as error:
                retries.wait(error)
        if fault := mismatch(stored, wanted):
            raise fault

    def _is_listed(self, tool: RemoteTool) -> bool:
        return any(each.id == tool.id for each in AtomsTools(self._api).list())

    def _learn_stored_form(self, stored: Definition) -> None:
        added = stored.keys() - self._throwaway.definition(**_FIRST).keys() - {"headersArray"}
        self._checklist.settle("adds_defaults", bool(added))
        if stored.get("headers") == _FIRST["headers"]:
            self._checklist.settle("headers", "filled" if records(stored.get("headersArray")) else "as_sent")

    def _time_listing(self, tool: RemoteTool) -> None:
        checklist = self._checklist
        try:
            # Only once: the wait before a second try could outlast the lag.
            rows = records(self._api.call("GET", "/tool", once=True).get("data"))
            at_once = any(row.get("toolId") == tool.id for row in rows)
        except Unavailable:
            at_once = None
        if not at_once and not watch(lambda: self._is_listed(tool) or None, self._api.clock):
            checklist.note("new tool listed", "failed", f"not within {sum(PATIENT):g} s, so apply could make it twice")
            return
        checklist.note("new tool listed", "ok", "at once" if at_once else "within a few seconds")
        if at_once is not None and not checklist.is_settled("tool_list"):
            checklist.settle("tool_list", "whole" if at_once else "lagging")

    def _leave_fields_out(self) -> None:
        before = self._throwaway.patch(**_FIRST)
        after = self._throwaway.patch(headers={_KEPT: "2"}, headersArray=[{"key": _KEPT, "value": "2"}])
        held_both = before.get("queryParams") and _DROPPED in (before.get("headers") or {})
        headers = after.get("headers") or {}
        if not held_both or headers.get(_KEPT) != "2":
            return
        if after.get("queryParams"):
            self._checklist.settle("patch", "deep" if _DROPPED in headers else "merge")
        elif _DROPPED not in headers:
            self._checklist.settle("patch", "replace")

    def _empty_the_body(self) -> None:
        # A refusal is evidence only beside an accepted write that differs in nothing else.
        self._throwaway.patch(requestBody=_FIRST["requestBody"])
        stored = self._unless_refused(requestBody="")
        if stored is None:
            self._checklist.settle("empty_body", "refused")
        elif stored.get("requestBody"):
            self._checklist.leave_open("empty_body", "an empty requestBody is accepted, but the old one stays")
        else:
            self._checklist.settle("empty_body", "accepted")

    def _use_plain_username(self) -> None:
        no_secret = self._throwaway.name.upper()
        auth = {"type": "basic", "username": no_secret, "password": no_secret}
        if self._unless_refused(auth=auth) is None:
            self._checklist.leave_open("basic_username", "basic auth was refused without a secret from the vault")
            return
        plain = {**auth, "username": "doctor@example.invalid"}
        stored = self._unless_refused(auth=plain)
        if stored is None:
            self._checklist.settle("basic_username", "secret")
        elif (stored.get("auth") or {}).get("username") == plain["username"]:
            self._checklist.settle("basic_username", "plain")

    def _unless_refused(self, **fields: Any) -> Definition | None:
        """Return what an update stored, or None if it is refused twice."""
        for _ in range(2):
            try:
                return self._throwaway.patch(**fields)
            except Rejected as error:
                if error.status not in (400, 422):
                    raise
        return None
