"""Smallest.ai Atoms, written from the vendor's published contract."""

from typing import Any, ClassVar

from pydantic import Field

from controller.documents.schema import Section, Text
from controller.model.values import Definition
from controller.platforms.atoms.settings import SETTINGS
from controller.platforms.base import LOOKED_UP, SECRET, TOOL, Platform
from controller.platforms.files import Wrapper
from controller.tool_types.api_call import API_CALL, CLIENT_TOOL


class AtomsSettings(Section):
    organization_id: Text | None = Field(None, description="Refuse a key of any other organization.")


class Atoms(Platform):
    name = "atoms"
    title = "Smallest.ai Atoms"
    base_url = "https://api.smallest.ai/atoms/v1"
    variable_prefix = "SMALLEST_"
    rate_limit = 10
    rate_note = "10 on the free plan, 100 on Pro"
    lists_without_effect = True
    kinds: ClassVar = {"tool": TOOL, "secret": SECRET, "document": LOOKED_UP}
    tool_types: ClassVar = {each.name: each for each in (API_CALL, CLIENT_TOOL)}
    settings = AtomsSettings
    account_setting = "organizationId"
    renames_in_place = writes_agents = writes_prompts = creates_agents = True
    agent_settings = SETTINGS
    example_settings = 'firstMessage: "Hello, how can I help?"'
    most_playbook_characters = 30_000
    refuses_deletes_in_use = True
    wrappers = (
        Wrapper("data", ("status",), closed=True),
        Wrapper("definition", ("_id", "toolId", "organizationId", "createdAt", "updatedAt")),
    )
    export_title = "an Atoms agent export"
    export_keys = frozenset({"workflowType", "singlePromptConfig", "workflow_tools", "workflow_prompt"})
    example_type = "api_call"
    client = "controller.platforms.atoms.client:AtomsClient"
    doctor = "controller.platforms.atoms.doctor:examine"
    stand_in = "controller.sandbox.atoms.platform:AtomsPlatform"

    def exported_tools(self, data: Any) -> list[Definition] | None:
        # Each kind of agent keeps its tools in another place, so every depth is searched.
        tools, is_agent, waiting = [], False, [data]
        while waiting:
            value = waiting.pop()
            if isinstance(value, list):
                waiting += reversed(value)
            elif isinstance(value, dict) and str(value.get("type")) in self.tool_types and "name" in value:
                tools.append(value)
            elif isinstance(value, dict):
                is_agent = is_agent or not self.export_keys.isdisjoint(value)
                waiting += reversed(value.values())
        return tools if tools or is_agent else None
