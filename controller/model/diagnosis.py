"""What `doctor` found. Every text is toolsync's own, never the account's, so a diagnosis can be made public."""

from dataclasses import dataclass
from typing import Literal

CheckStatus = Literal["ok", "warning", "failed", "skipped"]
ReadingValue = str | int | bool


@dataclass(frozen=True)
class Check:
    """Whether one thing that toolsync relies on holds."""

    name: str
    status: CheckStatus
    detail: str


@dataclass(frozen=True)
class Reading:
    """Which way the platform goes where its contract is silent."""

    name: str
    value: ReadingValue | None  # None without evidence
    detail: str


@dataclass(frozen=True)
class Diagnosis:
    checks: tuple[Check, ...]
    readings: tuple[Reading, ...]
    leftover_tool: str | None = None  # the throwaway tool's name, if it may still exist
    interrupted: bool = False

    @property
    def healthy(self) -> bool:
        return not self.interrupted and all(check.status != "failed" for check in self.checks)
