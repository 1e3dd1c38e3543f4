"""Kore.ai's current platform, from the vendor's published contract. It is read by export and written by import."""

from collections.abc import Iterable, Sequence
from typing import ClassVar

from pydantic import Field

from controller.documents.schema import Section, Text
from controller.model.desired import Tool
from controller.model.plan import Action
from controller.model.public import Advice
from controller.platforms.base import Platform
from controller.platforms.kore.code_tool import KORE_CODE_TOOL, not_carried_over
from controller.platforms.kore.v1_code import relies_on_v1


class KoreSettings(Section):
    project_id: Text | None = Field(None, description="For Kore.ai: the project to sync.")


class Kore(Platform):
    name = "kore"
    title = "Kore.ai"
    base_url = "https://agents.kore.ai/api/public"
    variable_prefix = "KORE_"
    tool_types: ClassVar = {KORE_CODE_TOOL.name: KORE_CODE_TOOL}
    settings = KoreSettings
    account_setting = "projectId"
    needs_account_id = True
    refuses_deletes_in_use = True
    write_note = (
        "An import is not a deploy: it changes the project's working copy on Kore.ai. "
        "Callers meet these changes only after you build and deploy a new release there."
    )
    example_type = "code_tool"
    client = "controller.platforms.kore.client:KoreClient"
    doctor = "controller.platforms.kore.doctor:examine"
    stand_in = "controller.sandbox.kore.platform:KorePlatform"

    def advise(self, tools: Sequence[Tool], actions: Sequence[Action]) -> Iterable[Advice]:
        shipped = {
            action.name: action.key
            for action in actions
            if any(change.path[0] in ("code", "language") for change in action.changes)
        }
        return (*not_carried_over(tools, shipped), *relies_on_v1(tools, shipped))
