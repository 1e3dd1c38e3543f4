"""The settings of an Atoms agent: the fields of a draft, and the built-in tools."""

from collections.abc import Iterator
from dataclasses import replace

from controller.model.mentions import variables_in
from controller.model.observed import Head, RemoteTool, UsedVariables
from controller.model.settings import Places
from controller.model.values import Definition, FieldPath, as_mapping, dig, leaves, records
from controller.platforms.settings import Settings
from controller.tool_types.base import ToolType

BUILT_IN_TYPES = ("end_call", "transfer_call", "extract_dynamic_variables", "knowledge_base_search")
_NOT_IN_A_DRAFT = ("description", "avatarUrl", "visibleToEveryone", "telephonyProductId", "allowInboundCall")
_OF_THE_SERVER = ("_id", "workflowType", "type", "expectedRevision", "globalPrompt", "customLLMWebSocketUrl")


class _AgentSettings(Settings):
    collections = Places(["defaultVariables", "preCallAPI.headers", "preCallAPI.queryParams", "preCallAPI.body.**"])
    # The platform may replace a field whole and fill in its defaults, so none is sent in part.
    sent_whole = Places(["*"])
    ids = Places({"globalKnowledgeBaseId": "document", "tools.knowledgeBaseId": "document"})
    built_in_tools = Places(["tools"])
    read_only = Places(
        {
            "name": "give 'name' at the top of the manifest",
            "prompt": "give 'prompt' or 'promptFile' at the top of the manifest",
            "toolRefs": "give 'toolRefs' at the top of the manifest",
            "playbooks": "give 'playbooks' at the top of the manifest",
            "singlePromptConfig": "give 'prompt' and 'toolRefs' at the top of the manifest, and 'tools' in this block",
            **dict.fromkeys(_NOT_IN_A_DRAFT, "it is in no revision, so set it in the console"),
            **dict.fromkeys(_OF_THE_SERVER, ""),
        }
    )
    requests = Places(["defaultVariables", "preCallAPI.headers", "preCallAPI.queryParams", "preCallAPI.body"])

    def faults(self, declared: Definition) -> Iterator[tuple[FieldPath, str, str]]:
        tools = declared.get("tools") or []
        for index, tool in enumerate(tools if isinstance(tools, list) else [None]):
            if dig(tool, "type") not in BUILT_IN_TYPES or not dig(tool, "name"):
                cause = f"'tools' lists built-in tools, each with a 'name' and a 'type' of {', '.join(BUILT_IN_TYPES)}"
                yield ("tools", index), cause, "give any other tool a manifest, and list it under 'toolRefs'"

    def outlined(self, head: Head) -> Head:
        others = (tool for tool in head.built_in if tool.type not in BUILT_IN_TYPES)
        own = (RemoteTool(ToolType(str(tool.get("type"))), "", tool) for tool in records(head.settings.get("tools")))
        return replace(head, built_in=(*others, *own), variables=variables_of(head.settings))


SETTINGS = _AgentSettings("atoms")


def variables_of(settings: Definition) -> UsedVariables:
    # The call before a conversation sets its response variables, and a built-in tool those that it extracts.
    assigned = (
        leaf
        for path, leaf in leaves(settings)
        if path[-1:] == ("variableName",) or path[-3::2] == ("variablesExtractionSchema", "name")
    )
    placeholders = frozenset(as_mapping(settings.get("defaultVariables")))
    return UsedVariables(variables_in(settings), frozenset(map(str, assigned)), placeholders)
