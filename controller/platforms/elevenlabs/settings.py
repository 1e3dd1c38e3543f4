"""Where an ElevenLabs agent keeps its ids, collections, credentials and routes."""

from collections.abc import Collection
from dataclasses import replace
from typing import Any, ClassVar

from controller.model.desired import MAIN_LIST, TEST_REFS, prompt_path
from controller.model.observed import Head, Reference, Scope
from controller.model.settings import Places, SettingChange, without_path
from controller.model.shapes import Replace
from controller.model.values import EMPTY, Definition, FieldPath, as_mapping, dig, mappings_in, one_or_many
from controller.platforms.elevenlabs.variables import variables_of
from controller.platforms.settings import Settings
from controller.redaction.credentials import in_data

PROMPT = prompt_path(MAIN_LIST)
ID_KEYS = ("tool_id", "tool_ids", "additional_tool_ids", "referenced_tool_ids", "follow_up_tool_id")
PROCEDURE = "a procedure"
# A read gives more top-level keys than a write takes, and the vendor keeps adding some.
WRITTEN_KEYS = ("conversation_config", "workflow", "platform_settings", "tags")
# The platform fills it in.
SHARE_TOKEN = ("platform_settings", "auth", "shareable_token")
_TEXT_KEYS = ("prompt", "additional_prompt", "content")
_MAIN = "conversation_config.agent.prompt"
_ALL_BRANCHES = "all branches"
_ENTRIES: Definition = {"*": {}}
_OF_THE_SERVER = (
    "agent_id",
    "version_id",
    "branch_id",
    "main_branch_id",
    "metadata",
    "access_info",
    "phone_numbers",
    "whatsapp_accounts",
    "default_hold_audio_url",
    "procedures",
    "version_description",
    "platform_settings.archived",
    "platform_settings.safety",
    "platform_settings.testing.referenced_tests_ids",
    "platform_settings.queueing_config.hold_audio",
)


class _AgentSettings(Settings):
    collections = Places(
        [
            "**.built_in_tools",
            "**.language_presets",
            "**.dynamic_variable_placeholders",
            "**.request_headers",
            "**.text_behavior_overrides",
            "**.text_translations",
            "**.schema_overrides",
            "**.params.procedures",
            "platform_settings.data_collection",
            "platform_settings.data_collection_scopes",
            "platform_settings.alerting.monitor_configs",
            "workflow.nodes",
            "workflow.edges",
        ]
    )
    always_merged = Places(["**.built_in_tools"])
    indivisible = Places(["**.custom_llm.api_key", "**.request_headers.*", "**.custom_llm.auth_connection"])
    sent_whole = Places(["workflow"])
    ids = Places(
        {
            **{f"**.{key}": "tool" for key in ID_KEYS},
            "**.knowledge_base.id": "document",
            "**.additional_knowledge_base.id": "document",
            "**.mcp_server_ids": "mcpServer",
            "**.native_mcp_server_ids": "mcpServer",
            "**.agent_id": "agent",
            "**.secret_id": "secret",
            TEST_REFS: "test",
            "**.env_var_label": "",
            "**.variable_name": "",
            "workflow.nodes.*.edge_order": "",
            "workflow.edges.*.source": "",
            "workflow.edges.*.target": "",
        }
    )
    of_the_account = Places(
        f"**.{name}_id"
        for name in (
            *("webhook", "post_call_webhook", "connection", "auth_connection"),
            *("branch", "procedure", "analysis_item", "pronunciation_dictionary"),
        )
    )
    built_in_tools = Places(["**.built_in_tools"])
    read_only = Places(
        {
            "name": "give 'name' at the top of the manifest",
            f"{_MAIN}.prompt": "give 'prompt' or 'promptFile' at the top of the manifest",
            f"{_MAIN}.tool_ids": "list the tools by name under 'toolRefs'",
            f"{_MAIN}.tools": "list library tools under 'toolRefs', and system tools under 'built_in_tools'",
            "platform_settings.testing.attached_tests": "list the tests by name under 'testRefs'",
            TEST_REFS: "give it at the top of the manifest",
            **dict.fromkeys(_OF_THE_SERVER, ""),
        }
    )
    shared = Places(
        {
            "tags": _ALL_BRANCHES,
            **{f"platform_settings.{key}.**": _ALL_BRANCHES for key in ("auth", "call_limits", "privacy")},
            **{
                f"platform_settings.{key}.**": "every agent that has this analysis item"
                for key in ("evaluation.criteria", "data_collection", "analysis_items")
            },
        }
    )
    requests = Places(
        ["**.request_headers", "**.dynamic_variable_placeholders", "**.custom_sip_headers", "**.schema_overrides"]
    )
    secret = Places(["**.shareable_token", "**.custom_llm.api_key", "**.post_dial_digits.value"])
    names = Places(["**.variable_name", "**.env_var_label"])
    outline: ClassVar = {
        "conversation_config": {
            **{key: {} for key in ("asr", "turn", "tts", "conversation", "vad")},
            "language_presets": _ENTRIES,
            "agent": {
                "dynamic_variables": {"dynamic_variable_placeholders": {}},
                "prompt": {
                    **{key: [] for key in ("knowledge_base", "mcp_server_ids", "native_mcp_server_ids")},
                    **{"built_in_tools": _ENTRIES, "custom_llm": {"request_headers": {}}, "rag": {}},
                },
            },
        },
        "platform_settings": {
            **{key: {} for key in ("widget", "overrides", "workspace_overrides", "guardrails")},
            **{key: {} for key in ("auth", "call_limits", "privacy")},
            **{"evaluation": {"criteria": []}, "data_collection": _ENTRIES},
        },
        "workflow": {"nodes": _ENTRIES, "edges": _ENTRIES},
        "tags": [],
    }

    def overlaid(self, declared: Definition, live: Definition) -> tuple[Definition, list[SettingChange]]:
        # A workflow is replaced whole, so it is cleared by an empty one.
        if declared.get("workflow", True) in EMPTY:
            declared = declared | {"workflow": {"nodes": {}, "edges": {}}}
        return super().overlaid(declared, live)

    def _in_request(self, path: FieldPath, value: Any, replace: Replace) -> Any:
        # A dynamic SIP header's value is the name of a variable.
        if path[0] == "custom_sip_headers" and dig(value, "type") == "dynamic":
            return {key: in_data((), item, replace) for key, item in value.items()}
        return super()._in_request(path, value, replace)

    def adoptable(self, live: Definition) -> Definition:
        return without_path({key: live.get(key) for key in (*WRITTEN_KEYS, TEST_REFS)}, SHARE_TOKEN)

    def outlined(self, head: Head) -> Head:
        conversation = as_mapping(head.settings.get("conversation_config"))
        workflow, presets = head.settings.get("workflow"), conversation.get("language_presets")
        follow_ups = texts_at(dig(conversation, "agent", "prompt", "built_in_tools"), ID_KEYS)
        held = {
            "its workflow": texts_at(workflow, ID_KEYS),
            "its voicemail detection": follow_ups,
            "a language preset": texts_at(presets, ID_KEYS),
        }
        references = [Reference(target, place) for place, targets in held.items() for target in targets]
        references += [each for each in head.read_only_refs if each.place not in held]
        scopes = [
            Scope(prompts=(PROMPT,)),
            Scope("the voicemail detection", lists=(), read_only_refs=tuple(follow_ups)),
            *(scope_of(f"workflow node '{key}'", each) for key, each in as_mapping(dig(workflow, "nodes")).items()),
            *(scope_of(f"language preset '{key}'", each) for key, each in as_mapping(presets).items()),
            *(scope for scope in head.scopes if scope.place.startswith("procedure")),
        ]
        variables = variables_of(conversation, workflow)
        return replace(head, read_only_refs=tuple(dict.fromkeys(references)), scopes=tuple(scopes), variables=variables)


SETTINGS = _AgentSettings("elevenlabs")


def scope_of(place: str, part: Any) -> Scope:
    """A node, a procedure or a preset has the agent's prompt and tools, unless it overrides them."""
    own = dig(part, "conversation_config", "agent", "prompt") or dig(part, "overrides", "agent", "prompt")
    # Other nodes call a tool, transfer or hang up, and have no model.
    speaks = dig(part, "type") in (None, "override_agent")
    return Scope(
        place,
        text="\n".join(texts_at(part, _TEXT_KEYS)),
        inherited=(PROMPT,) if speaks and not dig(own, "prompt") else (),
        lists=(MAIN_LIST,) if speaks and dig(own, "tool_ids") is None else (),
        read_only_refs=tuple(texts_at(part, ID_KEYS)),
    )


def texts_at(value: Any, keys: Collection[str]) -> list[str]:
    """Return each text that one of these keys holds, alone or in a list, at any depth."""
    held = (item for part in mappings_in(value) for key in keys if key in part for item in one_or_many(part[key]))
    return [text for text in held if text and isinstance(text, str)]
