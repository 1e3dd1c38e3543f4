"""ElevenLabs Agents, written from the vendor's published contract."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, ClassVar

from pydantic import Field

from controller.documents.files import Document
from controller.documents.schema import Section, Text
from controller.model.desired import Tool
from controller.model.errors import Problem
from controller.model.kinds import Kind
from controller.model.values import Definition, as_mapping, dig, records
from controller.platforms.base import LOOKED_UP, SECRET, TOOL, Platform, Translation
from controller.platforms.elevenlabs.agent_tests import AGENT_TEST, calls_real_tools
from controller.platforms.elevenlabs.console import console_fault, from_console, is_from_console
from controller.platforms.elevenlabs.exports import INDEXES, exported
from controller.platforms.elevenlabs.portable import portable
from controller.platforms.elevenlabs.settings import SETTINGS
from controller.platforms.elevenlabs.tool_types import CLIENT, WEBHOOK
from controller.platforms.elevenlabs.translation import BEARER_SUFFIX, translate
from controller.platforms.files import Exported, Wrapper


class ElevenLabsSettings(Section):
    organization_id: Text | None = Field(None, description="Refuse a key of any other organization or workspace.")


class ElevenLabs(Platform):
    name = "elevenlabs"
    title = "ElevenLabs"
    base_url = "https://api.elevenlabs.io"
    variable_prefix = "ELEVENLABS_"
    # None is published. A 429 is about concurrency, which this keeps low, and the limiter slows down at the first.
    rate_limit = 20
    lists_without_effect = True
    kinds: ClassVar = {
        "tool": TOOL,
        "secret": replace(SECRET, id_key="secret_id"),
        "test": Kind(AGENT_TEST, ("create", "update")),
        "document": LOOKED_UP,
        "mcpServer": LOOKED_UP,
    }
    tool_types: ClassVar = {each.name: each for each in (WEBHOOK, CLIENT)}
    translates = frozenset({"api_call", "client_tool"})
    nests = True
    # A secret is the whole value of a header.
    secret_forms: ClassVar = {BEARER_SUFFIX: "Bearer "}
    takes_any_secret_name = True
    settings = ElevenLabsSettings
    account_setting = "organizationId"
    account_permission = "the permission user_read"
    renames_in_place = writes_agents = writes_prompts = creates_agents = True
    agent_settings = SETTINGS
    lacks_playbooks = True
    example_settings = 'conversation_config: {agent: {first_message: "Hello, how can I help?"}}'
    wrappers = (
        # The id in an answer holds in one account only. Beside a bare request, it is the user's pin.
        Wrapper("tool_config", ("id", "access_info", "usage_stats", "response_mocks"), ("access_info", "usage_stats")),
        Wrapper("tool_config", ("response_mocks",)),
    )
    indexes = INDEXES
    export_title = "an ElevenLabs export"
    example_type = "api_call"
    client = "controller.platforms.elevenlabs.client:ElevenLabsClient"
    doctor = "controller.platforms.elevenlabs.doctor:examine"
    stand_in = "controller.sandbox.elevenlabs.platform:ElevenLabsPlatform"

    def must_be_sent(self, variable: str) -> bool:
        return not variable.startswith("system__")

    def calls_real_tools(self, test: Definition) -> bool:
        return calls_real_tools(test)

    def translate(self, tool: Tool, written: Document, problems: list[Problem]) -> Translation:
        return translate(tool, written, problems)

    def portable(self, manifest: Definition, like: Mapping[str, Any]) -> Definition:
        return portable(manifest, like)

    def exported(self, kind: str, data: Any) -> Exported | None:
        return exported(kind, data)

    def exported_tools(self, data: Any) -> list[Definition] | None:
        places = (dig(data, "result", "tools"), dig(data, "tools"), data, [data])
        rows = records(next(each for each in places if isinstance(each, list)))
        tools = records([row.get("tool_config", row) for row in rows])
        is_ours = any("tool_config" in row or str(row.get("type")) in self.tool_types for row in rows)
        return list(map(from_console, tools)) if is_ours else None

    def export_fault(self, definition: Definition) -> str | None:
        return console_fault(definition)

    def other_form(self, entry: Definition) -> str | None:
        tool = as_mapping(entry.get("tool_config", entry))
        is_saved = str(tool.get("type")) in self.tool_types and is_from_console(tool)
        return "a tool saved from the JSON editor of ElevenLabs' console" if is_saved else None
