"""Settles the unknowns about tools, on the throwaway tool alone."""

from typing import Any

from controller.model.definitions import records
from controller.model.desired import Definition
from controller.model.errors import Rejected, Unavailable
from controller.model.observed import RemoteTool
from controller.targets.atoms.doctor.throwaway import Throwaway
from controller.targets.atoms.library import ToolLibrary
from controller.targets.findings import Findings
from controller.targets.http import Api
from controller.targets.settling import PATIENT

_KEPT, _DROPPED = "X-Doctor-Kept", "X-Doctor-Dropped"
_FIRST: Definition = {
    "headers": {_KEPT: "1", _DROPPED: "1"},
    "queryParams": [{"key": "doctor", "value": "1"}],
    "requestBody": '{"doctor": 1}',
}


class Experiments:
    def __init__(self, api: Api, throwaway: Throwaway, findings: Findings) -> None:
        self._api = api
        self._throwaway = throwaway
        self._findings = findings

    def run(self) -> None:
        findings = self._findings
        with findings.checking("create"):
            tool = self._throwaway.create(**_FIRST)
            if tool.definition.get("enabled") is not False:
                findings.note("create", "failed", "the platform did not keep the tool disabled")
            findings.note("create", "ok", "made a disabled throwaway tool")
        if not findings.passed("create"):
            findings.note("update", "skipped", "no throwaway tool to update")
            return
        self._learn_stored_form(tool.definition)
        with findings.checking("new tool listed"):
            self._time_listing(tool)
        with findings.checking("update"):
            ToolLibrary(self._api).update(tool, self._throwaway.definition(**_FIRST, timeout=2000), ())
            findings.note("update", "ok", "an update as apply sends it reads back the same")
        for experiment in (self._leave_fields_out, self._empty_the_body, self._use_plain_username):
            with findings.checking("update"):
                experiment()

    def _learn_stored_form(self, stored: Definition) -> None:
        added = stored.keys() - self._throwaway.definition(**_FIRST).keys() - {"headersArray"}
        self._findings.settle("adds_defaults", bool(added))
        if stored.get("headers") == _FIRST["headers"]:
            self._findings.settle("headers", "filled" if records(stored.get("headersArray")) else "as_sent")

    def _time_listing(self, tool: RemoteTool) -> None:
        findings = self._findings
        try:
            # Only once: the wait before a second try could outlast the lag.
            rows = records(self._api.call("GET", "/tool", once=True).get("data"))
            at_once = any(row.get("toolId") == tool.id for row in rows)
        except Unavailable:
            at_once = None
        if not at_once and ToolLibrary(self._api).missing([tool.id]):
            findings.note("new tool listed", "failed", f"not within {sum(PATIENT):g} s, so apply could make it twice")
            return
        findings.note("new tool listed", "ok", "at once" if at_once else "within a few seconds")
        if at_once is not None and not findings.is_settled("tool_list"):
            findings.settle("tool_list", "whole" if at_once else "lagging")

    def _leave_fields_out(self) -> None:
        before = self._throwaway.patch(**_FIRST)
        after = self._throwaway.patch(headers={_KEPT: "2"}, headersArray=[{"key": _KEPT, "value": "2"}])
        held_both = before.get("queryParams") and _DROPPED in (before.get("headers") or {})
        headers = after.get("headers") or {}
        if not held_both or headers.get(_KEPT) != "2":
            return
        if after.get("queryParams"):
            self._findings.settle("patch", "deep" if _DROPPED in headers else "merge")
        elif _DROPPED not in headers:
            self._findings.settle("patch", "replace")

    def _empty_the_body(self) -> None:
        # A refusal is evidence only beside an accepted write that differs in nothing else.
        self._throwaway.patch(requestBody=_FIRST["requestBody"])
        stored = self._unless_refused(requestBody="")
        if stored is None:
            self._findings.settle("empty_body", "refused")
        elif stored.get("requestBody"):
            self._findings.leave_open("empty_body", "an empty requestBody is accepted, but the old one stays")
        else:
            self._findings.settle("empty_body", "accepted")

    def _use_plain_username(self) -> None:
        no_secret = self._throwaway.name.upper()
        auth = {"type": "basic", "username": no_secret, "password": no_secret}
        if self._unless_refused(auth=auth) is None:
            self._findings.leave_open("basic_username", "basic auth was refused without a secret from the vault")
            return
        plain = {**auth, "username": "doctor@example.invalid"}
        stored = self._unless_refused(auth=plain)
        if stored is None:
            self._findings.settle("basic_username", "secret")
        elif (stored.get("auth") or {}).get("username") == plain["username"]:
            self._findings.settle("basic_username", "plain")

    def _unless_refused(self, **fields: Any) -> Definition | None:
        """A refusal counts only if it repeats."""
        for _ in range(2):
            try:
                return self._throwaway.patch(**fields)
            except Rejected as error:
                if error.status not in (400, 422):
                    raise
        return None
