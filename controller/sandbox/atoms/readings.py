"""Switches for the behaviour that the vendor has not documented. Each default is the likeliest one."""

from itertools import dropwhile
from typing import Literal

from pydantic import ConfigDict, PositiveInt
from pydantic.dataclasses import dataclass

from controller.sandbox.protocol import choices


@dataclass(frozen=True, kw_only=True, config=ConfigDict(extra="forbid"))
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
    adds_defaults: Literal[True, False] = True
    agent_page_cap: PositiveInt = 50
    sections: Literal["likely", "other"] = "likely"
    undocumented_settings: Literal["flat", "sections", "nowhere"] = "flat"
    nested_object: Literal["replaced", "merged"] = "replaced"
    clear_document: Literal["empty", "null"] = "empty"
    clear_variable: Literal["omitted", "empty", "null"] = "omitted"
    unknown_field: Literal["dropped", "refused"] = "dropped"
    top_level_settings: Literal["follow", "stale"] = "follow"
    unknown_config_id: Literal["error", "active"] = "error"
    repeated_agent: Literal["allowed", "refused"] = "allowed"


# agent_page_cap takes any positive number; these are samples.
ALL_READINGS = choices(Readings) | {"agent_page_cap": (50, 20, 1)}
SETTING_READINGS = dict(dropwhile(lambda reading: reading[0] != "sections", ALL_READINGS.items()))
"""Those from `sections` on, which matter only where an agent's settings are declared or an agent is created."""
READINGS = {name: values for name, values in ALL_READINGS.items() if name not in SETTING_READINGS}
