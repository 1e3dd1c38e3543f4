"""What `doctor --write` does: it makes one throwaway tool, tries the contract's unknowns on it, and removes it."""

from abc import abstractmethod
from contextlib import suppress
from functools import partial
from typing import Any

from controller.http.api import Api, need, segment
from controller.http.pacing import PATIENT, retried, watch
from controller.model.errors import PlatformError, Unavailable
from controller.model.observed import RemoteTool
from controller.model.values import Definition, records
from controller.platforms.atoms.client import AtomsTools
from controller.platforms.client import mismatch
from controller.platforms.doctor import Checklist, Throwaway, unless_refused

_KEPT, _DROPPED = "X-Doctor-Kept", "X-Doctor-Dropped"
_FIRST: Definition = {
    "headers": {_KEPT: "1", _DROPPED: "1"},
    "queryParams": [{"key": "doctor", "value": "1"}],
    "requestBody": '{"doctor": 1}',
}


class AtomsThrowaway(Throwaway):
    """One whose create may have lost its answer, so that only a list can give its id."""

    def __init__(self, api: Api, checklist: Checklist) -> None:
        super().__init__(checklist)
        self._api = api
        self._ids: set[str] = set()

    def _try_removal(self) -> bool:
        # A client that has met a 401 sends nothing more until it is closed.
        self._api.close()
        self._ids = self._ids or watch(lambda: self._listed() or None, self._clock) or set()
        if not self._ids:
            detail = f"the {self.noun} {self.name} never showed; remove it if it turns up"
            self._checklist.note(self.check, "warning", detail)
        return not self._ids or self._take_away()

    def _is_gone(self) -> bool:
        return bool(watch(lambda: not self._listed() or None, self._clock))

    @abstractmethod
    def _listed(self) -> set[str]:
        """Return the ids under which the platform lists it."""

    @abstractmethod
    def _take_away(self) -> bool:
        """Return whether it is gone afterwards."""


class Experiments(AtomsThrowaway):
    def _definition(self, **fields: Any) -> Definition:
        return {
            "type": "api_call",
            "name": self.name,
            "description": "Made by toolsync doctor. Safe to delete.",
            "enabled": False,
            "method": "POST",
            "url": "https://toolsync-doctor.invalid/",
            **fields,
        }

    def _patch(self, **fields: Any) -> Definition:
        """Update the tool, and return what the platform then holds."""
        (tool_id,) = self._ids
        body = {"definition": self._definition(**fields)}
        answer = self._api.call("PATCH", f"/tool/{segment(tool_id)}", body, repeatable=True)
        return need(dict, answer, "data", "definition", of="an updated tool")

    def _listed(self) -> set[str]:
        return {tool.id for tool in AtomsTools(self._api).list() if tool.name == self.name}

    def _take_away(self) -> bool:
        acknowledged = set()
        for tool_id in self._ids:
            with suppress(PlatformError):
                self._api.call("DELETE", f"/tool/{segment(tool_id)}", repeatable=True)
                acknowledged.add(tool_id)
        if acknowledged != self._ids:
            # A list that lags could lack the tool only because it has yet to show it.
            self._clock.sleep(sum(PATIENT))
        with suppress(PlatformError):
            return self._is_gone()
        return acknowledged == self._ids

    def run(self) -> None:
        checklist = self._checklist
        with checklist.checking("create"):
            tool = self._make(partial(AtomsTools(self._api).send, "POST", "/tool", self._definition(**_FIRST)))
            self._ids = {tool.id}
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
        wanted = self._definition(**_FIRST, timeout=2000)
        stored = retried(lambda: AtomsTools(self._api).update(tool, wanted), self._clock, Unavailable)
        if fault := mismatch(stored, wanted):
            raise fault

    def _learn_stored_form(self, stored: Definition) -> None:
        added = stored.keys() - self._definition(**_FIRST).keys() - {"headersArray"}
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
        if not at_once and not watch(lambda: tool.id in self._listed() or None, self._clock):
            checklist.note("new tool listed", "failed", f"not within {sum(PATIENT):g} s, so apply could make it twice")
            return
        checklist.note("new tool listed", "ok", "at once" if at_once else "within a few seconds")
        if at_once is not None and not checklist.is_settled("tool_list"):
            checklist.settle("tool_list", "whole" if at_once else "lagging")

    def _leave_fields_out(self) -> None:
        before = self._patch(**_FIRST)
        after = self._patch(headers={_KEPT: "2"}, headersArray=[{"key": _KEPT, "value": "2"}])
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
        self._patch(requestBody=_FIRST["requestBody"])
        stored = self._unless_refused(requestBody="")
        if stored is None:
            self._checklist.settle("empty_body", "refused")
        elif stored.get("requestBody"):
            self._checklist.leave_open("empty_body", "an empty requestBody is accepted, but the old one stays")
        else:
            self._checklist.settle("empty_body", "accepted")

    def _use_plain_username(self) -> None:
        no_secret = self.name.upper()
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
        return unless_refused(partial(self._patch, **fields), tries=2)
