"""Switches for the behaviour that the vendor has not documented. Each default is the likeliest one."""

from dataclasses import dataclass
from typing import Any, Literal


@dataclass(frozen=True, kw_only=True)
class Readings:
    tools_alone: Literal["accepted", "refused"] = "accepted"
    merge: Literal["replaces", "keeps_properties"] = "replaces"
    archive: Literal["flat", "wrapped"] = "flat"
    download: Literal["same_origin", "other_origin"] = "same_origin"
    comments: Literal["kept", "dropped"] = "kept"

    def __post_init__(self) -> None:
        # A misspelt reading would silently behave as some other one.
        for name, values in READINGS.items():
            if getattr(self, name) not in values:
                raise ValueError(f"{name} must be one of: {', '.join(values)}")


# The default comes first.
READINGS: dict[str, tuple[Any, ...]] = {
    "tools_alone": ("accepted", "refused"),
    "merge": ("replaces", "keeps_properties"),
    "archive": ("flat", "wrapped"),
    "download": ("same_origin", "other_origin"),
    "comments": ("kept", "dropped"),
}
