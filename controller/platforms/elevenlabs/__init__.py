"""ElevenLabs Agents, written from the vendor's published contract."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, ClassVar

from pydantic import Field

from controller.documents.files import Document
from controller.documents.schema import Section, Text
from controller.model.desired import Definition, Environment, Tool
from controller.model.errors import Problem
from controller.model.values import dig, records
from controller.platforms.base import Client, Platform, Translation
from controller.platforms.elevenlabs.portable import portable
from controller.platforms.elevenlabs.tool_types import CLIENT, WEBHOOK
from controller.platforms.elevenlabs.translation import BEARER_SUFFIX, translate
from controller.platforms.files import Index, Wrapper

if TYPE_CHECKING:
    from controller.http.api import Connection


class ElevenLabsSettings(Section):
    organization_id: Text | None = Field(None, description="Refuse a key of any other organization or workspace.")


class ElevenLabs(Platform):
    name = "elevenlabs"
    title = "ElevenLabs"
    base_url = "https://api.elevenlabs.io"
    variable_prefix = "ELEVENLABS_"
    # None is published. A 429 is about concurrency, which this keeps low, and the limiter slows down at the first.
    rate_limit = 20
    tool_types: ClassVar = {each.name: each for each in (WEBHOOK, CLIENT)}
    translates = frozenset({"api_call", "client_tool"})
    # A secret is the whole value of a header.
    secret_forms: ClassVar = {BEARER_SUFFIX: "Bearer "}
    settings = ElevenLabsSettings
    account_setting = "organizationId"
    account_permission = "permission to read the user"
    renames_in_place = writes_agents = writes_prompts = holds_secrets = True
    lacks_playbooks = True
    creates_overwrite = False
    wrappers = (
        # The id in an answer holds in one account only. Beside a bare request, it is the user's pin.
        Wrapper("tool_config", ("id", "access_info", "usage_stats", "response_mocks"), ("access_info", "usage_stats")),
        Wrapper("tool_config", ("response_mocks",)),
    )
    indexes = (Index("tools", "config"),)
    export_title = "an ElevenLabs export"
    example_type = "api_call"
    stand_in = "controller.sandbox.elevenlabs.platform:ElevenLabsPlatform"

    def translate(self, tool: Tool, written: Document, problems: list[Problem]) -> Translation:
        return translate(tool, written, problems)

    def open(self, connection: "Connection", environment: Environment) -> Client:
        from controller.platforms.elevenlabs.client import ElevenLabsClient

        return ElevenLabsClient(connection)

    def portable(self, manifest: Definition, like: Mapping[str, Any]) -> Definition:
        return portable(manifest, like)

    def exported_tools(self, data: Any) -> list[Definition] | None:
        inline = dig(data, "conversation_config", "agent", "prompt", "tools")
        places = (inline, dig(data, "result", "tools"), dig(data, "tools"), data, [data])
        rows = records(next(each for each in places if isinstance(each, list)))
        tools = records([row.get("tool_config", row) for row in rows])
        is_ours = any("tool_config" in row or str(row.get("type")) in self.tool_types for row in rows)
        return list(tools) if is_ours else None
