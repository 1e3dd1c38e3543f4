"""Logs each pass. A state that merely goes on is logged once."""

import logging

from controller.daemon.passes import PassRecord
from controller.reports.phrases import PAST

log = logging.getLogger("toolsync")
_LEVELS = {"failed": logging.ERROR, "blocked": logging.WARNING, "skipped": logging.WARNING, "drifted": logging.WARNING}


class Logbook:
    def __init__(self) -> None:
        self._last: object = None

    def __call__(self, record: PassRecord) -> None:
        state = (record.commit, record.result, record.error or (record.plan and record.plan.digest))
        if state == self._last and not (record.plan and record.plan.statuses()["done"]):
            return
        self._last = state
        for action in record.plan.actions if record.plan else ():
            what = PAST[action.verb] if action.status == "done" else f"{action.status}: {action.verb}"
            note = " (edited in the console)" if action.origin == "console" else ""
            message = f"{what} {action.kind} {action.name}{note}" + (f": {action.reason}" if action.reason else "")
            fields = {"event": "action", "kind": action.kind, "name": action.name, "action": action.verb}
            fields |= {"status": action.status, "origin": action.origin}
            log.log(_LEVELS.get(action.status, logging.INFO), "%s", message, extra={"fields": fields})
        for warning in record.plan.warnings if record.plan else ():
            log.warning("warning: %s", warning.message, extra={"fields": {"event": "warning", "code": warning.code}})
        facts = {"event": "pass", "result": record.result, "commit": record.commit, "seconds": round(record.seconds, 3)}
        log.log(_LEVELS.get(record.result, logging.INFO), "%s", record.summary, extra={"fields": facts})
