"""What the server makes of an agent's settings: how a write merges, what it rewrites, and the defaults in answers.

Only what was written is stored. The tables hold a sample of the vendor's settings, at each depth that has some.
"""

from collections.abc import Iterator
from copy import deepcopy
from typing import Any

from controller.sandbox.elevenlabs.contract import Location, RefusedError, require
from controller.sandbox.elevenlabs.readings import Readings
from controller.sandbox.protocol import JsonObject

PARTS = ("conversation_config", "platform_settings", "workflow")
SHARED = ("auth", "call_limits", "privacy")
"""The keys of `platform_settings` that all branches share."""
PROMPT = "conversation_config.agent.prompt"
DEFAULT_VOICE = "cjVigY5qzO86Huf0OWal"

_USER_MAPS = ("data_collection", "language_presets", "dynamic_variable_placeholders", "request_headers")
_READ_ONLY = {
    "platform_settings": "safety",
    "platform_settings.auth": "shareable_token",
    "platform_settings.queueing_config": "hold_audio",
}
_BUILT_IN_TOOLS = "end_call language_detection transfer_to_agent transfer_to_number skip_turn voicemail_detection"
_DEFAULTS: dict[str, JsonObject] = {
    "conversation_config": {"asr": {}, "turn": {}, "tts": {}, "conversation": {}, "language_presets": {}, "agent": {}},
    "conversation_config.asr": {"quality": "high", "provider": "scribe_realtime", "keywords": []},
    "conversation_config.turn": {"turn_timeout": 7.0, "turn_eagerness": "normal", "speculative_turn": False},
    "conversation_config.tts": {
        "model_id": "eleven_flash_v2",
        "voice_id": DEFAULT_VOICE,
        "supported_voices": [],
        "stability": 0.5,
        "speed": 1.0,
        "similarity_boost": 0.8,
        "pronunciation_dictionary_locators": [],
    },
    "conversation_config.conversation": {"text_only": False, "max_duration_seconds": 600},
    "conversation_config.language_presets.*": {"overrides": {}, "first_message_translation": None},
    "conversation_config.agent": {"first_message": "", "language": "en", "dynamic_variables": {}, "prompt": {}},
    "conversation_config.agent.dynamic_variables": {"dynamic_variable_placeholders": {}},
    PROMPT: {
        "prompt": "",
        "llm": "gemini-2.5-flash",
        "temperature": 0.0,
        "max_tokens": -1,
        "tool_ids": [],
        "built_in_tools": {},
        "mcp_server_ids": [],
        "native_mcp_server_ids": [],
        "knowledge_base": [],
        "custom_llm": None,
        "rag": {},
    },
    f"{PROMPT}.rag": {"enabled": False, "max_vector_distance": 0.6},
    f"{PROMPT}.custom_llm": {"model_id": None, "api_key": None, "request_headers": {}, "api_type": "chat_completions"},
    f"{PROMPT}.knowledge_base.*": {"usage_mode": "auto"},
    f"{PROMPT}.built_in_tools": dict.fromkeys(_BUILT_IN_TOOLS.split()),
    f"{PROMPT}.built_in_tools.*": {"type": "system", "description": "", "response_timeout_secs": 20, "assignments": []},
    f"{PROMPT}.built_in_tools.transfer_to_agent.params.transfers.*": {"delay_ms": 0, "transfer_message": None},
    "platform_settings": {"evaluation": {}, "data_collection": {}, "auth": {}, "call_limits": {}, "privacy": {}},
    "platform_settings.evaluation": {"criteria": []},
    "platform_settings.evaluation.criteria.*": {"type": "prompt", "use_knowledge_base": False},
    "platform_settings.data_collection.*": {"description": "", "enum": None, "dynamic_variable": ""},
    "platform_settings.auth": {"enable_auth": False, "allowlist": [], "require_origin_header": False},
    "platform_settings.call_limits": {"agent_concurrency_limit": -1, "daily_limit": 100000, "bursting_enabled": True},
    "platform_settings.privacy": {
        "record_voice": True,
        "retention_days": -1,
        "delete_transcript_and_pii": False,
        "delete_audio": False,
    },
    "platform_settings.testing": {"attached_tests": []},
    "platform_settings.testing.attached_tests.*": {"workflow_node_id": None},
    "workflow": {"nodes": {}, "edges": {}, "prevent_subagent_loops": False},
    "workflow.edges.*": {"forward_condition": None, "backward_condition": None, "reroutes": []},
    "workflow.nodes.*": {"position": {}, "edge_order": []},
    "workflow.nodes.*.position": {"x": 0.0, "y": 0.0},
    "workflow.nodes.*.additional_knowledge_base.*": {"usage_mode": "auto"},
    "workflow.nodes.*.tools.*": {"schema_overrides": None},
}
_SPEAKS: JsonObject = {
    "conversation_config": {},
    "additional_prompt": "",
    "additional_knowledge_base": [],
    "additional_tool_ids": [],
}
_NODE_DEFAULTS: dict[str, JsonObject] = {
    "end": {"outcome": "success"},
    "tool": {"tools": []},
    "override_agent": {**_SPEAKS, "entry_behavior": "auto", "allow_interruptions_on_entry": True},
    "say": {**_SPEAKS, "label": "", "wait_for_speech_completion": True, "wait_for_user_response": False},
    "standalone_agent": {
        "delay_ms": 0,
        "enable_transferred_agent_first_message": False,
        "preserve_client_tts_overrides": False,
        "preserve_voice_settings": False,
    },
    "phone_number": {
        "custom_sip_headers": [],
        "transfer_type": "conference",
        "sip_refer_play_dialtone": True,
        "provider_configs": [],
    },
}
_OTHER_KEYS = {
    "conversation_config": "vad",
    "conversation_config.asr": "user_input_audio_format",
    "conversation_config.turn": """initial_wait_time silence_end_call_timeout spelling_patience turn_model
        retranscribe_on_turn_timeout interruption_ignore_terms interruption_ignore_term_languages soft_timeout_config
        merge_with_default_ignore_terms transcribe_on_disabled_interruptions noisy_environment_detection
        noisy_environment_message""",
    "conversation_config.tts": """expressive_mode suggested_audio_tags agent_output_audio_format clone_strength gain_db
        optimize_streaming_latency text_normalisation_type enable_phoneme_tags audio_effects""",
    "conversation_config.agent": """hinglish_mode disable_first_message_interruptions max_conversation_duration_message
        text_behavior_overrides subagent_config""",
    PROMPT: """reasoning_effort service_tier thinking_budget enable_reasoning_summary tool_ids_strict timezone tools
        enable_parallel_tool_calls ignore_default_personality backup_llm_config cascade_timeout_seconds""",
    "platform_settings": """widget data_collection_scopes analysis_items overrides workspace_overrides testing archived
        guardrails summary_language auto_translate_transcript_to_app_language queueing_config trust_context
        analysis_llm topic_discovery sentiment_analysis alerting""",
}
KNOWN_KEYS = {place: {*_DEFAULTS[place], *keys.split()} for place, keys in _OTHER_KEYS.items()}
"""Every key of these mappings that the SDK's types know."""
_REQUIRED = {
    f"{PROMPT}.knowledge_base.*": ("type", "name", "id"),
    f"{PROMPT}.built_in_tools.*": ("name", "params"),
    f"{PROMPT}.custom_llm": ("url",),
    "platform_settings.testing.attached_tests.*": ("test_id",),
    "workflow.nodes.*": ("type",),
    "workflow.nodes.*.additional_knowledge_base.*": ("type", "name", "id"),
    "workflow.edges.*": ("source", "target"),
}
_ID_KEYS = {
    **dict.fromkeys(("tool_id", "tool_ids", "additional_tool_ids", "follow_up_tool_id"), "tool"),
    **dict.fromkeys(("knowledge_base", "additional_knowledge_base"), "document"),
    **dict.fromkeys(("mcp_server_ids", "native_mcp_server_ids"), "mcp_server"),
    "agent_id": "agent",
    "secret_id": "secret",
}


def patched(old: Any, sent: Any, readings: Readings, at: Location = ("body",)) -> Any:
    """Return the value after a PATCH, which shares nothing with `sent`."""
    if not isinstance(sent, dict):
        return deepcopy(sent)
    is_user_map = at[-1] in _USER_MAPS
    replaced = at == ("body", "workflow") or (is_user_map and readings.user_maps == "replaced")
    result = dict(old) if isinstance(old, dict) and not replaced else {}
    place = ".".join(map(str, at[1:]))
    for key, value in sent.items():
        is_unknown = key not in KNOWN_KEYS.get(place, sent)
        if is_user_map and value is None:
            require(readings.null_entry == "removes", (*at, key), "Input should not be null")
            result.pop(key, None)
        elif key != _READ_ONLY.get(place) and not (is_unknown and readings.unknown_keys == "dropped"):
            result[key] = patched(result.get(key), value, readings, (*at, key))
    return result


def check(body: JsonObject, readings: Readings) -> None:
    """Raise RefusedError unless each setting has the type of its default, and each entry what it requires."""
    for place, defaults in _DEFAULTS.items():
        for at, part in _found(body, place):
            may_be_null = not place.startswith("workflow") and isinstance(at[-1], str)
            require(isinstance(part, dict) or (part is None and may_be_null), at, "Input should be an object")
            if part is None:
                continue
            for key in _REQUIRED.get(place, ()):
                require(part.get(key) is not None, (*at, key), "Field required")
            for key, default in defaults.items():
                fits = default is None or part.get(key) is None or _kind(part[key]) == _kind(default)
                require(fits, (*at, key), f"Input should be a valid {_kind(default)}")
    at = ("body", *PROMPT.split("."))
    settings = mapping_at(body, PROMPT)
    require(isinstance(settings.get("prompt"), str), (*at, "prompt"), "Input should be a valid string")
    require(is_texts(settings.get("tool_ids")), (*at, "tool_ids"), "Input should be a list of strings")
    is_english = mapping_at(body, "conversation_config.agent").get("language") in (None, "en")
    model = mapping_at(body, "conversation_config.tts").get("model_id")
    if (
        readings.language_model == "refused"
        and not is_english
        and model in (None, "eleven_flash_v2", "eleven_turbo_v2")
    ):
        raise RefusedError(400, "invalid_conversation_config", "This language needs a multilingual tts.model_id")


def rewrite(body: JsonObject) -> None:
    """Make the changes that the server makes without a word."""
    privacy = mapping_at(body, "platform_settings.privacy")
    if privacy.get("retention_days") in (None, -1):
        privacy |= {key: False for key in privacy if key.startswith("delete_")}
    asr, turn = mapping_at(body, "conversation_config.asr"), mapping_at(body, "conversation_config.turn")
    if (turn.get("turn_model"), asr.get("provider")) == ("turn_v3", "elevenlabs"):
        asr["provider"] = "scribe_realtime"
    unconditional = [
        at[3] for at, kind in _found(body, "workflow.edges.*.forward_condition.type") if kind == "unconditional"
    ]
    for _, order in _found(body, "workflow.nodes.*.edge_order"):
        if order:
            order.sort(key=lambda edge: edge in unconditional)


def fill(body: JsonObject, readings: Readings) -> None:
    """Add the defaults that an answer shows. A setting that was cleared stays null."""
    for node in mapping_at(body, "workflow.nodes").values():
        _set_defaults(node, _NODE_DEFAULTS.get(str(node.get("type")), {}))
        if mapping_at(node, "message").get("type") == "literal":
            node["message"].setdefault("text_translations", {})
    for place, defaults in _DEFAULTS.items():
        grows = readings.defaults == "more" and not place.endswith("built_in_tools")
        for _, part in _found(body, place):
            if isinstance(part, dict):
                _set_defaults(part, {**defaults, "future_setting": "auto"} if grows else defaults)


def references(value: Any, within: str = "") -> Iterator[tuple[str, str]]:
    """Yield the kind and id of each object that these settings name."""
    if isinstance(value, list):
        for member in value:
            yield from references(member, within)
    elif isinstance(value, dict):
        if _ID_KEYS.get(within) == "document":
            yield "document", str(value.get("id"))
        for key, member in value.items():
            yield from references(member, "" if within in _USER_MAPS else key)
    elif value and isinstance(value, str) and within in _ID_KEYS:
        yield _ID_KEYS[within], value


def mapping_at(body: JsonObject, place: str) -> JsonObject:
    """Return the mapping at a dotted path, or a new, empty one."""
    return next((part for _, part in _found(body, place) if isinstance(part, dict)), {})


def is_texts(value: Any) -> bool:
    return isinstance(value, list) and all(isinstance(each, str) for each in value)


def _found(body: JsonObject, place: str) -> list[tuple[Location, Any]]:
    """Return each value at a dotted path, in which `*` is any entry of a list or a mapping."""
    found: list[tuple[Location, Any]] = [(("body",), body)]
    for step in place.split("."):
        found = [((*at, key), part[key]) for at, part in found for key in _keys(part, step)]
    return found


def _keys(part: Any, step: str) -> list[str] | range:
    if isinstance(part, dict):
        return list(part) if step == "*" else [step] if step in part else []
    return range(len(part)) if isinstance(part, list) and step == "*" else []


def _set_defaults(part: JsonObject, defaults: JsonObject) -> None:
    part |= {key: deepcopy(default) for key, default in defaults.items() if key not in part}


def _kind(value: Any) -> str:
    return "number" if type(value) in (int, float) else type(value).__name__
