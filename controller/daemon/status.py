"""What the daemon shows of itself. The loop writes it, and the web server's threads read it."""

from dataclasses import dataclass, replace
from datetime import datetime
from typing import Any

from controller.daemon.passes import PassRecord, Result
from controller.reports.json_plan import plan_document

_PASSES_KEPT = 20


@dataclass(frozen=True)
class PassSummary:
    started_at: datetime
    seconds: float
    commit: str | None
    result: Result
    summary: str
    times: int = 1  # passes in a row that went alike


@dataclass(frozen=True)
class Status:
    mode: str
    last: PassRecord | None = None
    last_planned: PassRecord | None = None
    last_success: datetime | None = None
    recent: tuple[PassSummary, ...] = ()
    passes: int = 0

    def document(self) -> dict[str, Any]:
        plan = self.last_planned.plan if self.last_planned else None
        return {
            "version": 1,
            "mode": self.mode,
            "environment": plan.environment if plan else None,
            "commit": self.last.commit if self.last else None,
            "result": self.last.result if self.last else None,
            "error": self.last.error if self.last else None,
            "passes": self.passes,
            "lastPassAt": self.last.started_at.isoformat() if self.last else None,
            "lastSuccessAt": self.last_success.isoformat() if self.last_success else None,
            "plan": plan_document(plan) if plan else None,
            "recent": [
                {
                    "startedAt": each.started_at.isoformat(),
                    "seconds": round(each.seconds, 3),
                    "commit": each.commit,
                    "result": each.result,
                    "summary": each.summary,
                    "times": each.times,
                }
                for each in self.recent
            ],
        }


class StatusBoard:
    def __init__(self, mode: str) -> None:
        # Replaced whole, so that a reader never sees half of a pass.
        self.status = Status(mode)

    def __call__(self, record: PassRecord) -> None:
        old = self.status
        entry = PassSummary(record.started_at, record.seconds, record.commit, record.result, record.summary)
        earlier = old.recent
        if (
            earlier
            and record.result != "applied"
            and (earlier[0].commit, earlier[0].summary) == (entry.commit, entry.summary)
        ):
            entry, earlier = replace(entry, times=earlier[0].times + 1), earlier[1:]
        self.status = Status(
            mode=old.mode,
            last=record,
            last_planned=record if record.plan else old.last_planned,
            last_success=old.last_success if record.result == "failed" else record.started_at,
            recent=(entry, *earlier[: _PASSES_KEPT - 1]),
            passes=old.passes + 1,
        )
