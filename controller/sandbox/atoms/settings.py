"""An agent's settings: their defaults, how a write merges, and where answers show each.

A config holds only the settings that were written, under the names that a draft write takes.
"""

from typing import Any

from controller.sandbox.atoms.readings import Readings
from controller.sandbox.protocol import JsonObject

DEFAULTS: JsonObject = {
    "firstMessage": "",
    "slmModel": "electron",
    "language": {"default": "en", "supported": ["en"], "switching": {"isEnabled": False, "minWordsForDetection": 2}},
    "synthesizer": {
        "voiceConfig": {"model": "waves_lightning_v3_1", "voiceId": "nyah", "gender": "female"},
        "speed": 1.2,
        "consistency": 0.5,
        "similarity": 0,
        "enhancement": 1,
        "sampleRate": 16000,
    },
    "pronunciationDicts": [],
    "transcriberType": "pulse",
    "globalKnowledgeBaseId": "",
    "customLLMWebSocketUrl": "",
    "defaultVariables": {},
    "preCallAPI": {"isEnabled": False, "url": "", "method": "GET", "timeout": 5, "responseVariables": []},
    "timezone": {"label": "(GMT+0:00) UTC", "offset": 0},
    "allowInterruptions": True,
    "muteUserUntilFirstBotResponse": False,
    "waitForUserToSpeakFirst": False,
    "interruptionBackoffTimer": 0,
    "voiceDetectionConfig": {"confidence": 0.7, "minVolume": 0.6},
    "smartTurnConfig": {"isEnabled": False, "waitTimeInSecs": 3},
    "voiceMailDetectionConfig": {"enabled": False, "endText": ""},
    "backgroundSound": "",
    "denoisingConfig": {"isEnabled": True},
    "redactionConfig": {"isEnabled": False},
    "llmIdleTimeoutConfig": {"chatTimeoutTimeInSecs": 60, "webcallTimeoutTimeInSecs": 20, "maxRetries": 2},
    "sessionTimeoutConfig": {"timeoutTimeInSecs": 1800},
    "postCallAnalyticsConfig": {"dispositionMetrics": []},
    "callDispositionConfig": "",
    "enableStyleGuide": True,
    "speechFormatting": True,
}
SECTIONS = {
    "llm": "slmModel globalKnowledgeBaseId customLLMWebSocketUrl defaultVariables preCallAPI timezone enableStyleGuide",
    "voice": "synthesizer pronunciationDicts speechFormatting",
    "language": "language transcriberType",
    "call_handling": """firstMessage allowInterruptions muteUserUntilFirstBotResponse waitForUserToSpeakFirst
        interruptionBackoffTimer""",
    "detection": "voiceDetectionConfig smartTurnConfig voiceMailDetectionConfig",
    "analytics": "postCallAnalyticsConfig callDispositionConfig",
    "timeouts": "llmIdleTimeoutConfig sessionTimeoutConfig",
    "audio": "backgroundSound denoisingConfig",
    "privacy": "redactionConfig",
    "widget": "",
}
_LIKELY_SECTION = {field: section for section, fields in SECTIONS.items() for field in fields.split()}
_OTHER_SECTION = _LIKELY_SECTION | {
    "firstMessage": "llm",
    "speechFormatting": "llm",
    "transcriberType": "audio",
    "timezone": "language",
    "pronunciationDicts": "language",
    "defaultVariables": "call_handling",
    "preCallAPI": "call_handling",
    "voiceMailDetectionConfig": "call_handling",
    "allowInterruptions": "detection",
}
_UNDOCUMENTED = {
    "synthesizer",
    "pronunciationDicts",
    "globalKnowledgeBaseId",
    "customLLMWebSocketUrl",
    "defaultVariables",
    "timezone",
    "waitForUserToSpeakFirst",
    "interruptionBackoffTimer",
    "voiceMailDetectionConfig",
    "enableStyleGuide",
    "speechFormatting",
}
"""The settings that the vendor does not say are in `_resolvedConfig`."""
_FLAT_LANGUAGE = {"default": "defaultLanguage", "supported": "supportedLanguages", "switching": "languageSwitching"}
_BUILT_IN_TOOLS: dict[str, JsonObject] = {
    "end_call": {},
    "transfer_call": {
        "transferOption": {"type": "cold_transfer"},
        "onHoldMusic": "ringtone",
        "transferOnlyIfHuman": True,
        "detectionTimeout": 30,
    },
    "extract_dynamic_variables": {"variablesExtractionSchema": []},
    "knowledge_base_search": {"fillerPhrases": []},
}


def merged(base: JsonObject, change: JsonObject) -> JsonObject:
    """Return the base with the change: objects merge, None removes a key, and everything else is replaced."""
    result = dict(base)
    for key, value in change.items():
        if value is None:
            result.pop(key, None)
        else:
            result[key] = merged(_as_object(base.get(key)), value) if isinstance(value, dict) else value
    return result


def written(old: JsonObject, body: JsonObject, readings: Readings) -> JsonObject:
    """Return the settings after a write of this body."""
    change = {key: value for key, value in body.items() if key in DEFAULTS}
    replaced = set(change) if readings.nested_object == "replaced" else set()
    if "defaultVariables" in change:
        if readings.clear_variable == "omitted":
            replaced.add("defaultVariables")
        else:
            replaced.discard("defaultVariables")
        if readings.clear_variable == "empty":
            change["defaultVariables"] = {name: text or None for name, text in change["defaultVariables"].items()}
    return merged({key: value for key, value in old.items() if key not in replaced}, change)


def with_defaults(settings: JsonObject) -> JsonObject:
    return merged(DEFAULTS, settings)


def stored_tool(tool: JsonObject) -> JsonObject:
    """Return an inline tool, with the defaults of its type if that is built in."""
    defaults = _BUILT_IN_TOOLS.get(str(tool.get("type")))
    return tool if defaults is None else merged({"enabled": True, **defaults}, tool)


def visible(settings: JsonObject, *, undocumented: bool) -> JsonObject:
    return {key: value for key, value in with_defaults(settings).items() if undocumented or key not in _UNDOCUMENTED}


def flat(settings: JsonObject, readings: Readings) -> JsonObject:
    """Return the settings as `_resolvedConfig` shows them."""
    shown = visible(settings, undocumented=readings.undocumented_settings == "flat")
    return {name: each for key, value in shown.items() for name, each in _renamed(key, value).items()}


def by_section(settings: JsonObject, readings: Readings) -> dict[str, JsonObject]:
    """Return the settings as a revision's `resolvedConfig` shows them."""
    sections: dict[str, JsonObject] = {section: {} for section in SECTIONS}
    for key, value in visible(settings, undocumented=readings.undocumented_settings != "nowhere").items():
        if readings.sections == "likely":
            sections[_LIKELY_SECTION[key]][key] = value
        else:
            sections[_OTHER_SECTION[key]] |= _renamed(key, value)
    return sections


def _renamed(key: str, value: Any) -> JsonObject:
    if key == "language":
        return {name: value[part] for part, name in _FLAT_LANGUAGE.items()}
    return {"modelName" if key == "slmModel" else key: value}


def _as_object(value: Any) -> JsonObject:
    return value if isinstance(value, dict) else {}
