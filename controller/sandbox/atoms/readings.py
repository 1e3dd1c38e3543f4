"""Switches for the behaviour that the vendor has not documented. Each default is the likeliest one.

These guesses have no switch: a restore commits at once; editing a draft calls off its running scan; a write to
`playbooks` replaces the whole object; and a draft may reference a tool, and a tool a secret, that does not exist. A
publish checks the limits on playbooks and their auth tools, but lets a playbook pass that has no `prompt` field at all.
A knowledge base that a write adds must exist, but any voice or model is taken. The defaults of settings are a plausible
sample.
"""

from itertools import dropwhile
from typing import Literal

from pydantic import ConfigDict, PositiveInt
from pydantic.dataclasses import dataclass

from controller.sandbox.protocol import choices


@dataclass(frozen=True, kw_only=True, config=ConfigDict(extra="forbid"))
class Readings:
    # `replace`: an update replaces the definition. `merge`: merges its top level. `deep`: merges nested objects too.
    patch: Literal["replace", "merge", "deep"] = "replace"
    # `as_sent`: keeps the form that was sent. `filled`: derives `headers` from `headersArray`, or the reverse.
    headers: Literal["as_sent", "filled"] = "as_sent"
    # `refused`: `requestBody: ""` gets 400.
    empty_body: Literal["accepted", "refused"] = "accepted"
    # `empties`: writing `toolRefs` without `tools` removes the inline tools.
    draft_without_tools: Literal["keeps", "empties"] = "keeps"
    # `refused`: `singlePromptConfig` without `prompt` gets 400.
    draft_without_prompt: Literal["accepted", "refused"] = "accepted"
    # `refused`: `singlePromptConfig` needs `"type": "single_prompt"` beside it.
    draft_without_type: Literal["accepted", "refused"] = "accepted"
    # `trimmed`: a written prompt loses the whitespace at its ends.
    stored_prompt: Literal["as_sent", "trimmed"] = "as_sent"
    # `escapes`: the console's editor escapes `[`, `@` and trailing spaces, also on untouched lines.
    console_save: Literal["as_typed", "escapes"] = "as_typed"
    # `refused`: 409 `base_revision_unavailable`. `guards`: 409 only if a draft has changed the same field.
    expected_revision_zero: Literal["refused", "guards"] = "refused"
    # `resolved`: at `workflow_prompt.prompt` in revisions and diffs. `flat_only`: under a made-up key there; only
    # `_resolvedConfig.prompt` is as expected.
    prompt_read_back: Literal["resolved", "flat_only"] = "resolved"
    # `at_once`: it moves as the draft closes. `trails`: it shows `head_lag` seconds later, 10 by default.
    head: Literal["at_once", "trails"] = "at_once"
    # `resolved`: `toolRefs` show in configs and diffs. `hidden_in_draft`: only once committed. `hidden`: nowhere,
    # though in force.
    references: Literal["resolved", "hidden_in_draft", "hidden"] = "resolved"
    # `whole`: one change for a list. `per_index`: one for each position.
    list_diff: Literal["whole", "per_index"] = "whole"
    # `follows` the live head. `lags`: `activeVersionId` is the head before it.
    active_version: Literal["follows", "lags"] = "follows"
    # `paged`: the first 2, with `hasMore` and `total`. `lagging`: a write shows after 2 seconds.
    tool_list: Literal["whole", "paged", "lagging"] = "whole"
    # `plain`: any text. `secret`: must look like a secret's name.
    basic_username: Literal["plain", "secret"] = "plain"
    repeated_secret: Literal["refused", "allowed"] = "refused"
    # `true`: stores the defaults of both tool types, and a made-up `schemaVersion`, and those of a built-in tool.
    # `false`: stores what was sent.
    adds_defaults: Literal[True, False] = True
    # The most agents on a page.
    agent_page_cap: PositiveInt = 50
    # `likely`: a revision has each setting in the section that its name suggests. `other`: some are in other sections,
    # and the model and languages have their names from `_resolvedConfig`.
    sections: Literal["likely", "other"] = "likely"
    # `flat`: `_resolvedConfig` shows every setting. `sections`: those that the vendor does not list there, such as
    # `synthesizer`, show only in revisions and diffs. `nowhere`: not at all, though in force.
    undocumented_settings: Literal["flat", "sections", "nowhere"] = "flat"
    # `replaced` by a draft write, with defaults filled in again. `merged`, at every depth.
    nested_object: Literal["replaced", "merged"] = "replaced"
    # `empty`: `""` clears `globalKnowledgeBaseId`, and null gets 400. `null`: the reverse.
    clear_document: Literal["empty", "null"] = "empty"
    # `omitted`: `defaultVariables` is replaced. `empty` or `null`: it merges, and that value removes a variable.
    clear_variable: Literal["omitted", "empty", "null"] = "omitted"
    # `dropped` from a draft write that has a known one. `refused` with 400.
    unknown_field: Literal["dropped", "refused"] = "dropped"
    # `follow`: `GET /agent/{id}` repeats the live settings at its top level. `stale`: those of the first revision.
    top_level_settings: Literal["follow", "stale"] = "follow"
    # `error`: an unknown `versionId` or `draftId` gets 404. `active`: it gets the live config, with that
    # `_configSource`.
    unknown_config_id: Literal["error", "active"] = "error"
    # `allowed`: two agents can have one name. `refused` with 400.
    repeated_agent: Literal["allowed", "refused"] = "allowed"


# agent_page_cap takes any positive number; these are samples.
ALL_READINGS = choices(Readings) | {"agent_page_cap": (50, 20, 1)}
SETTING_READINGS = dict(dropwhile(lambda reading: reading[0] != "sections", ALL_READINGS.items()))
"""Those from `sections` on, which matter only where an agent's settings are declared or an agent is created."""
READINGS = {name: values for name, values in ALL_READINGS.items() if name not in SETTING_READINGS}
