"""The ways in which the unknowns of the ElevenLabs contract can be read. Each default is the likeliest one.

The dangerous calls do their real damage. A delete with `force` strips the tool from every agent, and a write to an
agent discards the draft of the key's user and publishes their pending procedure drafts. Some settings are rewritten
without a word: `privacy.delete_*` go false without `retention_days`, and unconditional edges move last. The vendor says
only that a turn model can change the transcriber; here `turn_v3` turns `elevenlabs` into `scribe_realtime`.

Whether the vendor fills in `{{x}}` inside a header's text has no switch, because the sandbox never calls a tool. These
guesses have none either: unknown keys of a `tool_config` are stored; a null takes the field's default; a header may
name a secret that does not exist, but each tool, document, server, agent and secret in a write to an agent must; a
protected branch refuses every write with 403; and `has_draft` shows only the key's own user's drafts. Error codes and
cursors are made up, agents share no analysis items, and only a tool lists its users. A test loses unknown keys at its
top level and its `parent_folder_id`, its `fallback_strategy` defaults to `raise_error`, and it does not keep a tool
from being deleted. The list of tests always includes folders, and filters only by `search`.
"""

from typing import Literal

from pydantic import ConfigDict
from pydantic.dataclasses import dataclass

from controller.sandbox.protocol import choices


@dataclass(frozen=True, kw_only=True, config=ConfigDict(extra="forbid"))
class Readings:
    # `kept` by an update that omits them.
    response_mocks: Literal["kept", "cleared"] = "kept"
    # `follow`: `disable_interruptions` and `interruption_mode` set each other, as do `force_pre_tool_speech` and
    # `pre_tool_speech`.
    twins: Literal["independent", "follow"] = "independent"
    # `present` in answers. `null` or `absent`: a tool's value that is equal to its default is shown so. `more`: every
    # object gains a made-up `future_setting`.
    defaults: Literal["present", "null", "absent", "more"] = "present"
    # `reordered`: `required` and `properties` come back reversed.
    order: Literal["as_sent", "reordered"] = "as_sent"
    # `accepted` with any method. `refused`: POST, PUT or PATCH without one, and GET or DELETE with one, get 422.
    body_schema: Literal["accepted", "refused"] = "accepted"
    # `refused`: `constant_value` on an array gets 422.
    array_constant: Literal["accepted", "refused"] = "accepted"
    delete_in_use: Literal[409, 400] = 409
    # `code`: a failure has `code`, `message`, `param` and `request_id`. `status`: the older form, with `status` and
    # `message`.
    error_form: Literal["code", "status"] = "code"
    missing_id: Literal[404, 400] = 404
    # `all` uses are listed. `some`: only the `tool_ids` of main, on agents that are not archived. Any use still refuses
    # a delete.
    dependents: Literal["all", "some"] = "all"
    # `shared`: leaves out tools that are not shared with the key's user. `lagging`: a write shows after 2 seconds.
    tool_list: Literal["whole", "shared", "lagging"] = "whole"
    # `anyone`: true for any user's draft. `own`: only for that of the key's user.
    draft_exists: Literal["anyone", "own"] = "anyone"
    repeated_secret: Literal["refused", "allowed"] = "refused"
    # `whole`, unless `page_size` is sent. `paged`: 2 at a time.
    secret_list: Literal["whole", "paged"] = "whole"
    # `only`: `archived=true` lists archived agents alone. `included`: it lists every agent.
    archived_list: Literal["only", "included"] = "only"
    # `0`: main shows 0% while it has all the traffic.
    main_traffic: Literal[100, 0] = 100
    # `newest_first` in a branch's `most_recent_versions`.
    version_order: Literal["newest_first", "oldest_first"] = "newest_first"
    # `many`: a branch lists its last 20 versions. `few`: its last 3.
    version_list: Literal["many", "few"] = "many"
    # `kept` in an agent's settings. `dropped` from the top of `conversation_config` and `platform_settings`, and from
    # `asr`, `turn`, `tts`, `agent` and `prompt`, unless the SDK knows them.
    unknown_keys: Literal["kept", "dropped"] = "kept"
    # `merged`: a write merges `data_collection`, `language_presets`, placeholders and headers.
    user_maps: Literal["merged", "replaced"] = "merged"
    # `removes` the key of such a map. `refused` with 422.
    null_entry: Literal["removes", "refused"] = "removes"
    # `kept`: a structured procedure's nodes outlast a workflow that is sent without them.
    generated_nodes: Literal["kept", "lost"] = "kept"
    # `live`: `auth`, `call_limits` and `privacy` change for all, through any branch. `ignored` on a branch without
    # traffic, other than main.
    shared_on_idle_branch: Literal["live", "ignored"] = "live"
    # `refused`: another language than English gets 400 with an English-only `tts.model_id`.
    language_model: Literal["accepted", "refused"] = "accepted"
    # `checked`: a tool that a test expects or mocks must exist when the test is written.
    tools_of_tests: Literal["checked", "unchecked"] = "checked"
    # `refused`: a run's override without `conversation_config` or `platform_settings` gets 422.
    partial_override: Literal["accepted", "refused"] = "accepted"
    # `listed` as `pending` in the answer to their start. `empty`: only a poll lists them.
    started_runs: Literal["listed", "empty"] = "listed"
    # `tested`: a run without an override takes the draft of the key's user, and has `ran_against_draft`.
    draft_in_runs: Literal["tested", "ignored"] = "tested"
    # `newest_first` in the list of invocations.
    invocation_order: Literal["newest_first", "oldest_first"] = "newest_first"


READINGS = choices(Readings)
