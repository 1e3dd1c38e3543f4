"""ElevenLabs Agents, written from the vendor's published contract."""

from typing import TYPE_CHECKING, ClassVar

from pydantic import Field

from controller.documents.schema import Section, Text
from controller.model.desired import Environment
from controller.platforms.base import Client, Platform
from controller.platforms.elevenlabs.tool_types import CLIENT, WEBHOOK

if TYPE_CHECKING:
    from controller.http.api import Connection


class ElevenLabsSettings(Section):
    organization_id: Text | None = Field(None, description="Refuse a key of any other organization or workspace.")


class ElevenLabs(Platform):
    name = "elevenlabs"
    title = "ElevenLabs"
    base_url = "https://api.elevenlabs.io"
    variable_prefix = "ELEVENLABS_"
    rate_limit = 10
    tool_types: ClassVar = {each.name: each for each in (WEBHOOK, CLIENT)}
    settings = ElevenLabsSettings
    account_setting = "organizationId"
    renames_in_place = writes_agents = writes_prompts = holds_secrets = True
    creates_overwrite = False
    stand_in = "controller.sandbox.elevenlabs.platform:ElevenLabsPlatform"

    def open(self, connection: "Connection", environment: Environment) -> Client:
        from controller.platforms.elevenlabs.client import ElevenLabsClient

        return ElevenLabsClient(connection)
