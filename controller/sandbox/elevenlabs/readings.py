"""The ways in which the unknowns of the ElevenLabs contract can be read."""

from typing import Literal

from pydantic import ConfigDict
from pydantic.dataclasses import dataclass

from controller.sandbox.protocol import choices


@dataclass(frozen=True, kw_only=True, config=ConfigDict(extra="forbid"))
class Readings:
    """docs/development/sandbox.md explains each. The first value is the default."""

    response_mocks: Literal["kept", "cleared"] = "kept"
    twins: Literal["independent", "follow"] = "independent"
    defaults: Literal["present", "null", "absent", "more"] = "present"
    order: Literal["as_sent", "reordered"] = "as_sent"
    body_schema: Literal["accepted", "refused"] = "accepted"
    array_constant: Literal["accepted", "refused"] = "accepted"
    delete_in_use: Literal[409, 400] = 409
    error_form: Literal["code", "status"] = "code"
    missing_id: Literal[404, 400] = 404
    dependents: Literal["all", "some"] = "all"
    tool_list: Literal["whole", "shared", "lagging"] = "whole"
    draft_exists: Literal["anyone", "own"] = "anyone"
    repeated_secret: Literal["refused", "allowed"] = "refused"
    secret_list: Literal["whole", "paged"] = "whole"
    archived_list: Literal["only", "included"] = "only"
    main_traffic: Literal[100, 0] = 100
    version_order: Literal["newest_first", "oldest_first"] = "newest_first"
    version_list: Literal["many", "few"] = "many"
    unknown_keys: Literal["kept", "dropped"] = "kept"
    user_maps: Literal["merged", "replaced"] = "merged"
    null_entry: Literal["removes", "refused"] = "removes"
    generated_nodes: Literal["kept", "lost"] = "kept"
    shared_on_idle_branch: Literal["live", "ignored"] = "live"
    language_model: Literal["accepted", "refused"] = "accepted"
    tools_of_tests: Literal["checked", "unchecked"] = "checked"
    partial_override: Literal["accepted", "refused"] = "accepted"
    started_runs: Literal["listed", "empty"] = "listed"
    draft_in_runs: Literal["tested", "ignored"] = "tested"
    invocation_order: Literal["newest_first", "oldest_first"] = "newest_first"


READINGS = choices(Readings)
