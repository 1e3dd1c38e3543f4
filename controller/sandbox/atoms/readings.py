"""Switches for the behaviour that the vendor has not documented. Each default is the likeliest one."""

from dataclasses import dataclass
from typing import Any, Literal


@dataclass(frozen=True, kw_only=True)
class Readings:
    patch: Literal["replace", "merge", "deep"] = "replace"
    headers: Literal["as_sent", "filled"] = "as_sent"
    empty_body: Literal["accepted", "refused"] = "accepted"
    draft_without_tools: Literal["keeps", "empties"] = "keeps"
    draft_without_prompt: Literal["accepted", "refused"] = "accepted"
    draft_without_type: Literal["accepted", "refused"] = "accepted"
    stored_prompt: Literal["as_sent", "trimmed"] = "as_sent"
    console_save: Literal["as_typed", "escapes"] = "as_typed"
    expected_revision_zero: Literal["refused", "guards"] = "refused"
    prompt_read_back: Literal["resolved", "flat_only"] = "resolved"
    head: Literal["at_once", "trails"] = "at_once"
    references: Literal["resolved", "hidden_in_draft", "hidden"] = "resolved"
    list_diff: Literal["whole", "per_index"] = "whole"
    active_version: Literal["follows", "lags"] = "follows"
    tool_list: Literal["whole", "paged", "lagging"] = "whole"
    basic_username: Literal["plain", "secret"] = "plain"
    repeated_secret: Literal["refused", "allowed"] = "refused"
    adds_defaults: bool = True
    agent_page_cap: int = 50

    def __post_init__(self) -> None:
        # A misspelt reading would silently behave as some other one.
        for name, values in READINGS.items():
            if name != "agent_page_cap" and getattr(self, name) not in values:
                raise ValueError(f"{name} must be one of: {', '.join(map(str, values))}")
        if self.agent_page_cap < 1:
            raise ValueError("agent_page_cap must be at least 1")


# The default comes first. agent_page_cap takes any positive number; these are samples.
READINGS: dict[str, tuple[Any, ...]] = {
    "patch": ("replace", "merge", "deep"),
    "headers": ("as_sent", "filled"),
    "empty_body": ("accepted", "refused"),
    "draft_without_tools": ("keeps", "empties"),
    "draft_without_prompt": ("accepted", "refused"),
    "draft_without_type": ("accepted", "refused"),
    "stored_prompt": ("as_sent", "trimmed"),
    "console_save": ("as_typed", "escapes"),
    "expected_revision_zero": ("refused", "guards"),
    "prompt_read_back": ("resolved", "flat_only"),
    "head": ("at_once", "trails"),
    "references": ("resolved", "hidden_in_draft", "hidden"),
    "list_diff": ("whole", "per_index"),
    "active_version": ("follows", "lags"),
    "tool_list": ("whole", "paged", "lagging"),
    "basic_username": ("plain", "secret"),
    "repeated_secret": ("refused", "allowed"),
    "adds_defaults": (True, False),
    "agent_page_cap": (50, 20, 1),
}
